//! LLVM's `-opt-bisect-limit`, which names each pass on the standard error stream only.

use std::{
    ffi::CString,
    fs::File,
    io::{self, BufRead, BufReader, Seek},
    os::fd::AsFd,
    ptr::null,
};

use rustix::{
    fs::{MemfdFlags, memfd_create},
    stdio::dup2_stderr,
};

use super::api::Api;

/// The limit at which LLVM neither counts nor names passes.
const UNLIMITED: usize = i32::MAX as usize;

/// Setting the limit also restarts the count.
fn set_limit(api: &Api, limit: usize) {
    let option = CString::new(format!("-opt-bisect-limit={limit}")).expect("a number has no NUL");
    // SAFETY: two strings, as counted.
    unsafe { (api.LLVMParseCommandLineOptions)(2, [c"dissent".as_ptr(), option.as_ptr()].as_ptr(), null()) }
}

/// Compiles under a limit, and also gives the first pass that did not run.
pub fn limited<T>(api: &Api, limit: usize, compile: impl FnOnce() -> T) -> io::Result<(T, Option<String>)> {
    let mut log = File::from(memfd_create("passes", MemfdFlags::CLOEXEC)?);
    let stderr = io::stderr().as_fd().try_clone_to_owned()?;
    dup2_stderr(&log)?;
    set_limit(api, limit.min(UNLIMITED - 1));
    let result = compile();
    set_limit(api, UNLIMITED);
    dup2_stderr(stderr)?;
    log.rewind()?;
    Ok((result, BufReader::new(log).lines().map_while(Result::ok).find_map(|line| skipped_pass(&line))))
}

/// From `BISECT: NOT running pass (7) InstCombinePass on pipeline0`.
fn skipped_pass(line: &str) -> Option<String> {
    let (_, rest) = line.strip_prefix("BISECT: NOT running pass (")?.split_once(") ")?;
    Some(rest.rsplit_once(" on ").map_or(rest, |(pass, _)| pass).to_owned())
}
