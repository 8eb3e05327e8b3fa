//! Workers: each target runs in a long-lived child of the current executable.
//!
//! Between the two stands a keeper, which outlives either just long enough to end every process below it.

mod keeper;
mod log;
mod process;
pub(crate) mod protocol;
mod serve;

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use dissent_case::Case;
pub(crate) use keeper::end_children;
pub(crate) use log::last_lines;
use process::{Interruption, Process};
use protocol::{Answer, Probe, Request};

use crate::{
    Error, Outcome, Target, crash,
    target::{Launch, Surroundings},
    tool,
};

const KEEPER_FLAG: &str = "--dissent-keeper";
const WORKER_FLAG: &str = "--dissent-worker";

/// Loading a driver has a limit of its own, wide enough for a debug build under Valgrind.
const START_LIMIT: Duration = Duration::from_secs(120);
/// A worker that has grown by this much since its first run is leaking.
const GROWTH_LIMIT_KIB: u64 = 256 << 10;
/// Drivers also leak what does not show as memory: mappings, descriptors, files.
const RUNS_LIMIT: u32 = 5_000;

static IS_SERVED: AtomicBool = AtomicBool::new(false);

/// Whether this executable can be started as a worker.
pub(crate) fn is_served() -> bool {
    IS_SERVED.load(Ordering::Relaxed)
}

/// The first call in `main`. It does not return in a process that was started as a worker.
pub fn serve_if_worker() {
    let mut args = std::env::args_os().skip(1);
    let status = match args.next() {
        Some(flag) if flag == KEEPER_FLAG => keeper::keep(&args.next().unwrap_or_default()),
        Some(flag) if flag == WORKER_FLAG => serve::serve(),
        _ => return IS_SERVED.store(true, Ordering::Relaxed),
    };
    // SAFETY: `_exit` has no preconditions. It skips the drivers' destructors, which crash or hang often enough.
    unsafe { libc::_exit(status) }
}

pub struct Worker {
    target: Target,
    live: Option<Live>,
    abort: Arc<AtomicBool>,
    cpu_time: Duration,
    log: String,
}

struct Live {
    process: Process,
    runs: u32,
    first_peak_kib: Option<u64>,
}

impl Worker {
    /// The process starts with the first run.
    pub fn new(target: &Target) -> Self {
        Self { target: target.clone(), live: None, abort: Arc::default(), cpu_time: Duration::ZERO, log: String::new() }
    }

    /// Once `flag` is raised, a run in flight ends within a few hundredths of a second with [`Error::Aborted`], and so
    /// does each later one.
    pub fn abort_on(&mut self, flag: Arc<AtomicBool>) {
        self.abort = flag;
    }

    /// Gives the next run a fresh process.
    pub fn restart(&mut self) {
        self.live = None;
    }

    /// The CPU time spent inside the target so far.
    pub fn cpu_time(&self) -> Duration {
        self.cpu_time
    }

    /// What the target printed during the last run: the start and the end, if it was much.
    pub fn log(&self) -> &str {
        &self.log
    }

    pub fn run(&mut self, case: &Case, limit: Duration) -> Result<Outcome, Error> {
        let Some(device) = self.target.device_for(case) else {
            return Ok(Outcome::Unsupported(format!("needs a device of kind {}", case.api)));
        };
        if let Some(lack) = case.unmet(&device) {
            return Ok(Outcome::Unsupported(format!("needs {lack}")));
        }
        let request = Request::Run { case: Cow::Borrowed(case), subgroup_size: device.subgroup_size, limit };
        let mut live = match self.live.take().and_then(Live::if_running) {
            Some(live) => live,
            None => self.start()?,
        };
        let reply = match live.process.ask(&request, limit, &self.abort) {
            Ok(reply) => reply,
            Err(interruption) => return self.interrupted(live.process, interruption),
        };
        self.log = live.process.take_log();
        self.cpu_time += reply.inside;
        let outcome = match reply.answer {
            Answer::Outcome(outcome) => outcome,
            Answer::ToolFailed(failure) => tool::outcome(&failure, &self.log),
            Answer::Objection(message) => return Err(Error::Layers { name: self.name(), message }),
            Answer::Failed(problem) => return Err(Error::Worker { name: self.name(), problem }),
            Answer::Ready | Answer::Probed(_) | Answer::Text(_) => unreachable!("a run is not answered so"),
        };
        live.runs += 1;
        let growth = reply.peak_kib - *live.first_peak_kib.get_or_insert(reply.peak_kib);
        if growth < GROWTH_LIMIT_KIB && live.runs < RUNS_LIMIT && !matches!(outcome, Outcome::DeviceLost(_)) {
            self.live = Some(live);
        }
        Ok(outcome)
    }

    fn name(&self) -> String {
        self.target.build.name.clone()
    }

    fn start(&mut self) -> Result<Live, Error> {
        let launch = &self.target.launch;
        let (process, reply) = greet(&launch.surroundings, &Request::Open(launch.backend.clone()), &self.abort)
            .map_err(|problem| problem.map_or(Error::Aborted, |problem| Error::Start { name: self.name(), problem }))?;
        self.cpu_time += reply.inside;
        Ok(Live { process, runs: 0, first_peak_kib: None })
    }

    fn interrupted(&mut self, process: Process, interruption: Interruption) -> Result<Outcome, Error> {
        let end = process.end();
        self.cpu_time += end.unreported_cpu;
        self.log = end.log;
        match interruption {
            Interruption::Died => Ok(Outcome::Crashed(crash::diagnose(end.exit, &self.log, Vec::new()))),
            Interruption::Late => Ok(Outcome::TimedOut),
            Interruption::Aborted => Err(Error::Aborted),
            Interruption::Io(error) => Err(Error::Worker { name: self.name(), problem: error.to_string() }),
        }
    }
}

impl Live {
    /// A death between two runs is not the next case's doing.
    fn if_running(self) -> Option<Self> {
        self.process.is_running().then_some(self)
    }
}

/// Asks a driver, in a process of its own, what it offers.
pub(crate) fn probe(launch: &Launch) -> Result<Probe, String> {
    let (_, reply) = greet(&launch.surroundings, &Request::Probe(launch.backend.clone()), &AtomicBool::new(false))
        .map_err(Option::unwrap_or_default)?;
    let Answer::Probed(probe) = reply.answer else { unreachable!("a probe is answered or fails") };
    Ok(probe)
}

/// The first of LLVM's passes that the target's limit keeps from running.
pub(crate) fn first_skipped_pass(target: &Target, case: &Case) -> Option<String> {
    let mut helper = Helper::start(&target.launch.surroundings, &Request::Open(target.launch.backend.clone())).ok()?;
    let subgroup_size = target.device_for(case)?.subgroup_size;
    helper.ask(&Request::NamePass { case: Cow::Borrowed(case), subgroup_size }).ok()?
}

/// A worker that answers questions with text.
pub(crate) struct Helper(Process);

impl Helper {
    pub fn start(surroundings: &Surroundings, load: &Request) -> Result<Self, String> {
        let greeted = greet(surroundings, load, &AtomicBool::new(false));
        greeted.map(|(process, _)| Self(process)).map_err(Option::unwrap_or_default)
    }

    /// After a failure the helper is of no more use.
    pub fn ask(&mut self, request: &Request) -> Result<Option<String>, String> {
        match self.0.ask(request, START_LIMIT, &AtomicBool::new(false)).map(|reply| reply.answer) {
            Ok(Answer::Text(text)) => Ok(text),
            Ok(Answer::Failed(problem)) => Err(problem),
            Err(Interruption::Died) => Err("it crashed".into()),
            _ => Err("it did not answer".into()),
        }
    }
}

/// Starts a process and makes its first request. Fails with the problem, or with none when aborted.
fn greet(
    surroundings: &Surroundings,
    request: &Request,
    abort: &AtomicBool,
) -> Result<(Process, protocol::Reply), Option<String>> {
    let mut process = Process::spawn(surroundings).map_err(|error| format!("cannot start a worker: {error}"))?;
    let with_log = |problem: String, log: &str| match log::last_lines(log, 6) {
        "" => Some(problem),
        lines => Some(format!("{problem}; it printed:\n{lines}")),
    };
    match process.ask(request, START_LIMIT, abort) {
        Ok(protocol::Reply { answer: Answer::Failed(problem) | Answer::Objection(problem), .. }) => {
            Err(with_log(problem, &process.take_log()))
        }
        Ok(reply) => {
            process.take_log();
            Ok((process, reply))
        }
        Err(Interruption::Aborted) => Err(None),
        Err(Interruption::Io(error)) => Err(Some(error.to_string())),
        Err(Interruption::Late) => {
            Err(with_log(format!("it did not answer in {} s", START_LIMIT.as_secs()), &process.take_log()))
        }
        Err(Interruption::Died) => {
            let end = process.end();
            let crash = crash::diagnose(end.exit, &end.log, Vec::new());
            Err(with_log(format!("it ended with {}", crash.cause), &crash.log))
        }
    }
}
