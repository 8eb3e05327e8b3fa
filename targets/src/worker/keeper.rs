//! The keeper: it starts the worker, and leaves nothing behind once the worker ends or the parent hangs up.
//!
//! A parent that is killed hangs up too, whichever of its threads started the keeper. As a subreaper, the keeper also
//! inherits the processes that a tool or a wrapper detached.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{self, Command},
    thread,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
    process::{Pid, Resource, Rlimit, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait},
};

use super::WORKER_FLAG;
use crate::{crash::Exit, target::Surroundings};

/// Returns the worker's exit status, as a shell would.
pub fn keep(surroundings: &OsStr) -> i32 {
    try_keep(surroundings).unwrap_or_else(|error| {
        eprintln!("{error}");
        127
    })
}

fn try_keep(surroundings: &OsStr) -> io::Result<i32> {
    let surroundings: Surroundings = serde_json::from_slice(surroundings.as_encoded_bytes())?;
    let _ = rustix::thread::set_name(c"dissent-keeper");
    rustix::process::set_child_subreaper(Some(getpid()))?;
    forbid_core_dumps();
    let scratch = tempfile::Builder::new().prefix("dissent-").tempdir()?;

    let mut words = surroundings.wrapper.iter().map(PathBuf::from).chain([own_path()]);
    let mut command = Command::new(words.next().expect("there is at least our own path"));
    command.args(words).arg(WORKER_FLAG).process_group(0).env("TMPDIR", scratch.path());
    // Leaks at exit are not what a tool is tested for, and would fail each of its runs.
    if std::env::var_os("ASAN_OPTIONS").is_none() {
        command.env("ASAN_OPTIONS", "detect_leaks=0");
    }
    let worker = command.envs(&surroundings.env).spawn().map(|child| Pid::from_child(&child)).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot run {}: {error}", command.get_program().display()))
    })?;

    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: ignoring a signal runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    thread::spawn(move || {
        while poll(&mut [PollFd::new(&io::stdin(), PollFlags::RDHUP)], None) == Err(Errno::INTR) {}
        let _ = kill_process_group(worker, Signal::KILL);
        let _ = kill_process(worker, Signal::KILL);
    });
    let status = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == worker => break status,
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    let _ = kill_process_group(worker, Signal::KILL);
    end_children();
    Ok(Exit::from_raw(status.as_raw()).shell_status())
}

/// The executable's name, for a wrapper to show, unless the file has been replaced.
fn own_path() -> PathBuf {
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or(format!("/proc/{}/exe", process::id()).into())
}

/// A limit of 1 also stops the dumps that are piped to a program; 0 does not.
fn forbid_core_dumps() {
    let limit =
        |bytes| rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(bytes), maximum: Some(bytes) });
    let _ = limit(1).or_else(|_| limit(0));
}

/// Kills and reaps every descendant of a subreaper: each death hands it the next generation.
pub fn end_children() {
    while let Ok(reaped) = wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            if children().filter(|&child| kill_process(child, Signal::KILL).is_ok()).count() == 0 {
                return;
            }
            let _ = wait(WaitOptions::empty());
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let ours = process::id().to_string();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        (after_name.split(|&byte| byte == b' ').nth(2)? == ours.as_bytes()).then_some(pid)
    })
}
