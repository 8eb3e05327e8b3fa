//! What killed a process, and where.

mod cause;
mod handler;
mod symbols;
mod trace;
mod unwind;

use std::{fs, ops::Range, path::PathBuf};

pub(crate) use cause::announced_cause;
pub(crate) use handler::print_frames_on_death;
use serde::{Deserialize, Serialize};
pub(crate) use symbols::demangle;
pub(crate) use trace::frames_of_crash;

/// More than a signature needs, and enough for a reader.
const MAX_FRAMES: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    /// The assertion, the sanitizer's finding or the signal, without addresses and line numbers.
    pub cause: String,
    /// Innermost first, without the C runtime's and ours: function names, or `library+?` where there is no symbol.
    pub frames: Vec<String>,
    pub log: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Status(i32),
    Signal(i32),
}

/// An address inside an instruction, as the symbols of `library` count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    /// Empty for code that was generated at run time.
    pub library: PathBuf,
    pub address: u64,
}

/// The code of one file in a process.
pub(crate) struct Mapping {
    pub range: Range<u64>,
    pub file_offset: u64,
    pub path: PathBuf,
}

impl Exit {
    /// From a wait status. Shells and keepers pass on a child's signal as 128 plus its number.
    pub fn from_raw(status: i32) -> Self {
        match libc::WEXITSTATUS(status) {
            _ if libc::WIFSIGNALED(status) => Self::Signal(libc::WTERMSIG(status)),
            code @ 129..160 => Self::Signal(code - 128),
            code => Self::Status(code),
        }
    }

    pub fn shell_status(self) -> i32 {
        match self {
            Self::Status(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Status(code) => write!(f, "exit status {code}"),
            Self::Signal(libc::SIGSEGV) => f.write_str("SIGSEGV"),
            Self::Signal(libc::SIGABRT) => f.write_str("SIGABRT"),
            Self::Signal(libc::SIGBUS) => f.write_str("SIGBUS"),
            Self::Signal(libc::SIGFPE) => f.write_str("SIGFPE"),
            Self::Signal(libc::SIGILL) => f.write_str("SIGILL"),
            Self::Signal(libc::SIGTRAP) => f.write_str("SIGTRAP"),
            Self::Signal(libc::SIGKILL) => f.write_str("SIGKILL"),
            Self::Signal(libc::SIGTERM) => f.write_str("SIGTERM"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

/// Puts together a crash from how a process ended, what it printed, and the frames that were seen from outside.
pub(crate) fn diagnose(exit: Exit, printed: &str, traced: Vec<Frame>) -> Crash {
    let (death, mut log) = handler::split(printed);
    let cause = announced_cause(&log).unwrap_or_else(|| death.signal.map_or(exit, Exit::Signal).to_string());
    let mut frames = cause::sanitizer_frames(&log);
    if frames.is_empty() {
        let places = if traced.is_empty() { &death.frames } else { &traced };
        frames = symbols::names(places);
        if frames.iter().any(|name| name.ends_with("+?")) {
            log += "\nThe stack, for addr2line:";
            log.extend(places.iter().map(|frame| format!("\n  {} {:#x}", frame.library.display(), frame.address)));
        }
    }
    frames.truncate(MAX_FRAMES);
    Crash { cause, frames, log: log.trim_start().to_owned() }
}

/// The executable mappings of files in a process, given by its id or as `self`.
pub(crate) fn mappings(process: &str) -> Vec<Mapping> {
    let maps = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    let parse = |line: &str| {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        fields.next().filter(|permissions| permissions.contains('x'))?;
        let (range, file_offset) = (hex(start)?..hex(end)?, hex(fields.next()?)?);
        Some(Mapping { range, file_offset, path: line[line.find('/')?..].into() })
    };
    String::from_utf8_lossy(&maps).lines().filter_map(parse).collect()
}
