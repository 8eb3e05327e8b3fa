//! Turns frames into names.

use std::{collections::BTreeMap, path::Path};

use cpp_demangle::{DemangleOptions, Symbol};

use super::Frame;
use crate::elf;

/// Every crash passes through these, so their frames say nothing about the bug.
const RUNTIME_LIBRARIES: &[&str] =
    &["libc.so", "libpthread.so", "libstdc++.so", "libgcc_s.so", "ld-linux", "linux-vdso"];
const RUNTIME_PREFIXES: &[&str] =
    &["__asan", "__ubsan", "__msan", "__tsan", "__sanitizer", "__interceptor", "__libc_start", "_start"];
#[rustfmt::skip]
const RUST_RUNTIME_PREFIXES: &[&str] = &[
    "std::sys::", "std::process::abort", "std::panic", "std::rt::", "core::panicking::", "__rustc::", "rust_panic",
    "rust_begin_unwind", "__rust_",
];

pub fn names(frames: &[Frame]) -> Vec<String> {
    let is_runtime = |frame: &&Frame| RUNTIME_LIBRARIES.iter().any(|name| file_name(&frame.library).starts_with(name));
    let frames: Vec<&Frame> = frames.iter().filter(|frame| !is_runtime(frame)).collect();
    let mut addresses: BTreeMap<&Path, Vec<u64>> = BTreeMap::new();
    for frame in &frames {
        addresses.entry(&frame.library).or_default().push(frame.address);
    }
    let symbols: BTreeMap<_, _> = addresses.iter().map(|(&path, all)| (path, elf::symbols_at(path, all))).collect();
    let name = |frame: &Frame| match symbols[frame.library.as_path()].get(&frame.address) {
        Some(symbol) => demangle(symbol),
        None if frame.library.as_os_str().is_empty() => "generated code+?".to_owned(),
        None => format!("{}+?", unversioned(file_name(&frame.library))),
    };
    frames.into_iter().map(name).filter(|name| !is_runtime_function(name)).collect()
}

pub fn is_runtime_function(name: &str) -> bool {
    RUNTIME_PREFIXES.iter().chain(RUST_RUNTIME_PREFIXES).any(|prefix| name.starts_with(prefix))
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn unversioned(library: &str) -> &str {
    library.find(".so.").map_or(library, |at| &library[..at + ".so".len()])
}

/// Without the suffixes that optimisers give to copies of a function: `.cold`, `.isra.0`, `.llvm.123`.
pub fn demangle(symbol: &str) -> String {
    // Rust's older scheme is C++'s, with a hash as the last name.
    let has_hash = symbol.rsplit_once("17h").is_some_and(|(_, hash)| hash.as_bytes().get(16) == Some(&b'E'));
    if symbol.starts_with("_R") || has_hash {
        return format!("{:#}", backtrace::SymbolName::new(symbol.as_bytes()));
    }
    let plain = symbol.split('.').next().unwrap_or(symbol);
    let options = DemangleOptions::new().no_params().no_return_type();
    let parsed = plain.starts_with("_Z").then(|| Symbol::new(plain).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()).unwrap_or_else(|| plain.to_owned())
}

/// Cuts the last parenthesised list from a demangled name.
pub fn without_parameters(name: &str) -> String {
    let mut depth = 0;
    let opening = name.trim_end_matches(" const").char_indices().rev().find(|&(_, c)| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    });
    opening.filter(|&(_, c)| c == '(').map_or(name, |(at, _)| &name[..at]).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_hold_nothing_of_the_build() {
        assert_eq!(demangle("_ZN3opt4foldEii.cold"), "opt::fold");
        assert_eq!(demangle("_ZN3nak4fold17h0123456789abcdefE.llvm.12"), "nak::fold");
        assert!(is_runtime_function(&demangle("_RNvNtCs1234_3std7process5abort")));
    }
}
