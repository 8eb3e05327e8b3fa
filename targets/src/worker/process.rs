//! The parent's end of a worker.

use std::{
    io::{self, ErrorKind, PipeReader, Read},
    net::Shutdown,
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    net::SendFlags,
};

use super::{
    KEEPER_FLAG,
    log::Log,
    protocol::{self, Reply, Request},
    serve::cpu_of,
};
use crate::{crash::Exit, target::Surroundings};

/// How often the abort flag is looked at.
const TICK: Duration = Duration::from_millis(25);
/// A worker that is stuck in the kernel, on a hung GPU, cannot be killed; the campaign must not wait for it.
const END_LIMIT: Duration = Duration::from_secs(10);
/// What a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Process {
    keeper: Option<libc::pid_t>,
    socket: UnixStream,
    /// The worker's standard output and error, until all writers are gone.
    output: Option<PipeReader>,
    log: Log,
    chunk: Vec<u8>,
    reported_cpu: Duration,
}

pub enum Interruption {
    Died,
    Late,
    Aborted,
    Io(io::Error),
}

pub struct End {
    pub exit: Exit,
    pub log: String,
    pub unreported_cpu: Duration,
}

impl Process {
    pub fn spawn(surroundings: &Surroundings) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let (output, writer) = io::pipe()?;
        socket.set_nonblocking(true)?;
        rustix::io::ioctl_fionbio(&output, true)?;
        // The link still works after an upgrade has replaced the file. A group of its own keeps Ctrl-C away. The socket
        // travels as standard input, the one descriptor that every wrapper hands on and no driver writes to.
        let keeper = Command::new("/proc/self/exe")
            .arg0("dissent")
            .args([KEEPER_FLAG, &serde_json::to_string(surroundings)?])
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?
            .id();
        Ok(Self {
            keeper: Some(keeper as libc::pid_t),
            socket,
            output: Some(output),
            log: Log::default(),
            chunk: vec![0; CHUNK_BYTES],
            reported_cpu: Duration::ZERO,
        })
    }

    pub fn is_running(&self) -> bool {
        !self.wait(PollFlags::RDHUP, Duration::ZERO).is_ok_and(|[socket, _]| socket)
    }

    pub fn ask(&mut self, request: &Request, limit: Duration, abort: &AtomicBool) -> Result<Reply, Interruption> {
        let started = Instant::now();
        let request = protocol::encode(request);
        let (mut unsent, mut received) = (&request[..], Vec::new());
        loop {
            if abort.load(Ordering::Relaxed) {
                return Err(Interruption::Aborted);
            }
            if !unsent.is_empty() {
                match rustix::net::send(&self.socket, unsent, SendFlags::NOSIGNAL) {
                    Ok(sent) => unsent = &unsent[sent..],
                    Err(Errno::AGAIN | Errno::INTR) => {}
                    Err(_) => return Err(Interruption::Died),
                }
            }
            let left = limit.saturating_sub(started.elapsed());
            let interest = if unsent.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
            let [socket, output] = self.wait(interest, left.min(TICK)).map_err(Interruption::Io)?;
            if output {
                self.read_output();
            }
            if socket {
                let open =
                    matches!(self.socket.read_to_end(&mut received), Err(e) if e.kind() == ErrorKind::WouldBlock);
                if let Some(reply) = protocol::decode::<Reply>(&received) {
                    return reply.inspect(|reply| self.reported_cpu = reply.lifetime).map_err(Interruption::Io);
                } else if !open {
                    return Err(Interruption::Died);
                }
            } else if left.is_zero() {
                return Err(Interruption::Late);
            }
        }
    }

    /// Whether the socket and the output are ready.
    fn wait(&self, interest: PollFlags, limit: Duration) -> io::Result<[bool; 2]> {
        let mut fds = vec![PollFd::new(&self.socket, interest)];
        fds.extend(self.output.iter().map(|output| PollFd::new(output, PollFlags::IN)));
        match poll(&mut fds, Timespec::try_from(limit).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok([0, 1].map(|at| fds.get(at).is_some_and(|fd| !fd.revents().is_empty()))),
            Err(error) => Err(error.into()),
        }
    }

    /// One read, so that a flood cannot keep us from the clock.
    fn read_output(&mut self) {
        match self.output.as_mut().map(|output| output.read(&mut self.chunk)) {
            Some(Ok(0)) => self.output = None,
            Some(Ok(count)) => self.log.push(&self.chunk[..count]),
            _ => {}
        }
    }

    /// What was printed since the last call.
    pub fn take_log(&mut self) -> String {
        self.read_output();
        self.log.take()
    }

    pub fn end(mut self) -> End {
        let (exit, cpu) = self.reap();
        End { exit, log: self.take_log(), unreported_cpu: cpu.saturating_sub(self.reported_cpu) }
    }

    /// Hangs up, at which the keeper ends everything below it, and waits for the keeper.
    fn reap(&mut self) -> (Exit, Duration) {
        let unknown = (Exit::Signal(libc::SIGKILL), Duration::ZERO);
        let Some(keeper) = self.keeper.take() else { return unknown };
        let _ = self.socket.shutdown(Shutdown::Write);
        let started = Instant::now();
        while self.is_running() {
            if started.elapsed() > END_LIMIT {
                return unknown;
            }
            if self.wait(PollFlags::RDHUP, TICK).is_ok_and(|[_, output]| output) {
                self.read_output();
            }
        }
        let mut status = 0;
        // SAFETY: a zeroed `rusage` is valid, and both pointers are to live locals.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        while unsafe { libc::wait4(keeper, &mut status, 0, &mut usage) } < 0 {
            if io::Error::last_os_error().kind() != ErrorKind::Interrupted {
                return unknown;
            }
        }
        (Exit::from_raw(status), cpu_of(&usage))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.reap();
    }
}
