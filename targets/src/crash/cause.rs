//! Reads the last words of a process: assertions, fatal errors and sanitizers' reports.

use super::symbols::{is_runtime_function, without_parameters};

const MAX_CAUSE_CHARS: usize = 200;

/// Messages after which a process ends, with whether the rest of the line tells one bug from another.
const LAST_WORDS: &[(&str, bool)] = &[
    ("LLVM ERROR: ", true),
    ("UNREACHABLE executed", false),
    ("terminate called after throwing an instance of ", true),
    ("*** stack smashing detected", false),
    ("*** buffer overflow detected", false),
    ("SPIR-V parsing FAILED", false),
    ("NIR validation failed", true),
    ("ABORT: ", true),
    ("ASSERT(", true),
];

/// The cause that a log announces, free of what changes from build to build and from case to case.
pub fn announced_cause(log: &str) -> Option<String> {
    let readers = [sanitizer_finding, assertion, panic, last_words];
    let cause = readers.iter().find_map(|read| log.lines().find_map(read))?;
    Some(cause.trim().chars().take(MAX_CAUSE_CHARS).collect())
}

/// `==7==ERROR: AddressSanitizer: heap-use-after-free on address …`, or `a.c:3:5: runtime error: shift exponent 32 …`.
fn sanitizer_finding(line: &str) -> Option<String> {
    if let Some((_, finding)) = line.split_once(": runtime error: ") {
        let words = finding.split(':').next()?.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        return Some(format!("UndefinedBehaviorSanitizer: {}", words.collect::<Vec<_>>().join(" ")));
    }
    let (_, report) = line.split_once("ERROR: ").or_else(|| line.split_once("WARNING: "))?;
    let (sanitizer, finding) = report.split_once(": ").filter(|(name, _)| name.ends_with("Sanitizer"))?;
    let end = [" on ", " (", ":"].iter().filter_map(|stop| finding.find(stop)).min().unwrap_or(finding.len());
    Some(format!("{sanitizer}: {}", &finding[..end]))
}

/// glibc's ``tool: a.c:3: f: Assertion `x' failed.`` and libstdc++'s `… Assertion 'x' failed.`
fn assertion(line: &str) -> Option<String> {
    let (_, rest) = line.split_once("Assertion ")?;
    let (condition, _) = rest.strip_prefix(['`', '\''])?.rsplit_once("' failed")?;
    Some(format!("assertion `{condition}` failed"))
}

/// Rust's `thread 'main' panicked at src/a.rs:3:5:`.
fn panic(line: &str) -> Option<String> {
    let (_, place) = line.strip_prefix("thread '")?.split_once(" panicked at ")?;
    Some(format!("panic in {}", place.split(':').next()?.rsplit('/').next()?))
}

fn last_words(line: &str) -> Option<String> {
    LAST_WORDS.iter().find_map(|&(words, with_rest)| {
        let message = &line[line.find(words)?..];
        Some(if with_rest { without_numbers(message) } else { words.trim_start_matches("*** ").to_owned() })
    })
}

/// Leaves out the addresses and numbered values of LLVM's dumps: `0x55d0c8`, `t42:`, `%7`.
fn without_numbers(message: &str) -> String {
    let is_number = |word: &str| word.trim_start_matches(['t', '%']).starts_with(|c: char| c.is_ascii_digit());
    message.split(' ').filter(|word| !is_number(word)).collect::<Vec<_>>().join(" ")
}

/// The first stack of a sanitizer's report: `#0 0x4f2a in f(int) a.c:3:5`, or `#0 0x4f2a  (/lib/a.so+0x2a)`.
pub fn sanitizer_frames(log: &str) -> Vec<String> {
    let report = log.lines().skip_while(|line| sanitizer_finding(line).is_none()).map(str::trim);
    let stack = report.skip_while(|line| !line.starts_with("#0 ")).take_while(|line| line.starts_with('#'));
    let name = |line: &str| {
        let place = line.split(" (BuildId").next()?.splitn(3, ' ').nth(2)?.trim();
        match place.strip_prefix("in ") {
            Some(named) => Some(without_parameters(named.rsplit_once(' ').map_or(named, |(name, _)| name).trim())),
            None => Some(format!("{}+?", place.rsplit_once('+')?.0.rsplit(['/', '(']).next()?)),
        }
    };
    stack.filter_map(name).filter(|name| !is_runtime_function(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn causes_hold_nothing_of_the_build() {
        let cases = [
            ("lvp: ../nir/nir.c:12: nir_def: Assertion `a->b == 'c'' failed.", "assertion `a->b == 'c'` failed"),
            ("LLVM ERROR: Cannot select: 0x55d0c8: v8f16 = fsin t42", "LLVM ERROR: Cannot select: v8f16 = fsin"),
            ("a.c:3:5: runtime error: shift exponent 32 is big", "UndefinedBehaviorSanitizer: shift exponent is big"),
            ("thread 'main' (7) panicked at /x/src/opt.rs:3:5:", "panic in opt.rs"),
        ];
        for (log, cause) in cases {
            assert_eq!(announced_cause(&format!("noise\n{log}\nmore")).as_deref(), Some(cause));
        }
        assert_eq!(announced_cause("error: line 3: no such id"), None);
    }

    #[test]
    fn a_sanitizer_report_gives_its_first_stack() {
        let log = "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020 at pc 0x4f\nREAD of size 4\n    \
            #0 0x1 in __asan_memcpy (/a+0x1) (BuildId: 12)\n    #1 0x2 in ns::fold(int, char) const /src/a.cc:3:5\n    \
            #2 0x3  (/lib/libx.so+0x2a)\n\nfreed by thread T0 here:\n    #0 0x4 in free (/a+0x4)\n";
        assert_eq!(announced_cause(log).as_deref(), Some("AddressSanitizer: heap-use-after-free"));
        assert_eq!(sanitizer_frames(log), ["ns::fold", "libx.so+?"]);
    }
}
