//! The worker's end: it loads one target and answers requests.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::fd::AsFd,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use dissent_case::Case;
use rustix::process::Signal;

use super::protocol::{self, Answer, Offer, Probe, Reply, Request};
use crate::{crash, target::Backend, tool};

/// A loaded target. It fails only where we or the machine do.
type Runner = Box<dyn FnMut(&Case, Duration) -> Result<Answer, String>>;

pub fn serve() -> i32 {
    let _ = rustix::thread::set_name(c"dissent-worker");
    // For when the keeper itself is killed.
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    // A compiler that eats all memory should cost its worker and not the campaign. A limit on the address space would
    // break GPU drivers.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    crash::print_frames_on_death();
    i32::from(answer_requests().is_err())
}

fn answer_requests() -> io::Result<()> {
    let mut socket = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    // Never dropped: a driver's shutdown is not under test.
    let runner = Box::leak(Box::new(None));
    loop {
        let mut message = vec![0; protocol::HEADER_BYTES];
        socket.read_exact(&mut message)?;
        let length = u64::from_le_bytes(*message.first_chunk().expect("the header was read"));
        (&mut socket).take(length).read_to_end(&mut message)?;
        let request = protocol::decode(&message).ok_or(io::ErrorKind::UnexpectedEof)?;

        let (before, _) = usage();
        let answer = match request {
            Ok(request) => catch_unwind(AssertUnwindSafe(|| answer(request, runner))).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(format!("a bug in dissent: {}", text.unwrap_or("a panic")))
            }),
            Err(error) => Err(format!("the request cannot be read: {error}")),
        };
        let (lifetime, peak_kib) = usage();
        let reply = Reply { answer: answer.unwrap_or_else(Answer::Failed), inside: lifetime - before, lifetime, peak_kib };
        socket.write_all(&protocol::encode(&reply))?;
    }
}

fn answer(request: Request, runner: &mut Option<Runner>) -> Result<Answer, String> {
    match request {
        Request::Probe(backend) => {
            let offers = offers(&backend)?;
            let mut libraries: Vec<_> = crash::mappings("self").into_iter().map(|mapping| mapping.path).collect();
            libraries.dedup();
            Ok(Answer::Probed(Probe { offers, libraries }))
        }
        Request::Open(backend) => {
            *runner = Some(open(backend)?);
            Ok(Answer::Ready)
        }
        Request::Run { case, limit } => runner.as_mut().ok_or("no target is loaded")?(&case, limit),
    }
}

fn offers(backend: &Backend) -> Result<Vec<Offer>, String> {
    match backend {
        _ => Ok(Vec::new()),
    }
}

fn open(backend: Backend) -> Result<Runner, String> {
    Ok(match backend {
        Backend::Tool { command } => Box::new(move |case, limit| tool::run(&command, case, limit)),
        _ => return Err("not built yet".into()),
    })
}

/// The CPU time of this process and the children that it has waited for, and its own peak memory in KiB.
fn usage() -> (Duration, u64) {
    let [own, children] = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|who| {
        // SAFETY: a zeroed `rusage` is valid, and the pointer is to a live local.
        unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        }
    });
    (cpu_of(&own) + cpu_of(&children), own.ru_maxrss as u64)
}

pub fn cpu_of(usage: &libc::rusage) -> Duration {
    [usage.ru_utime, usage.ru_stime].iter().map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)).sum()
}
