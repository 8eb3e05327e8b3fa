//! A campaign: jobs that generate and judge cases, and the bookkeeping that tells the sink.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use dissent_case::{
    Api, Case, Verdict,
    report::{CampaignStatus, Report, Repro, TargetBuild, TargetTally},
};
use dissent_generator::{Config, Profile};
use dissent_targets::Validator;

use crate::{
    Error, Failure, Progress, Sink, Subject,
    known::{Bug, Known, Searched},
    pool::{Lease, Pool},
    steer::steered,
    tally::Tally,
    triage::triage,
};

const PROGRESS_PERIOD: Duration = Duration::from_millis(250);
const STATUS_PERIOD: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Plan {
    pub subjects: Vec<Subject>,
    pub validator: Option<Validator>,
    pub seed: u64,
    pub profile: Profile,
    pub size: Option<u32>,
    pub time: Option<Duration>,
    /// With a count, each case runs on every target that supports it. Without, each target gets cases of its own.
    pub cases: Option<u64>,
    pub jobs: usize,
    pub reduce: bool,
    /// For one reduction.
    pub reduce_time: Duration,
    /// For one run of a target.
    pub limit: Duration,
}

pub struct Summary {
    /// The campaign's key in its reports.
    pub key: String,
    pub progress: Progress,
    /// Spent inside drivers and tools.
    pub target_cpu: Duration,
}

pub(crate) struct Campaign<'a> {
    pub plan: &'a Plan,
    pub pool: Pool<'a>,
    pub known: Known,
    pub tally: Tally,
    pub interrupted: Arc<AtomicBool>,
    sink: &'a dyn Sink,
    key: String,
    started: i64,
    /// The targets that run the profile.
    suited: Vec<usize>,
    next_case: AtomicU64,
    /// Held while a report is sent, so that reports arrive in the order of their numbers.
    next_report: Mutex<u64>,
}

impl Plan {
    /// Fuzzes on every core until it is interrupted.
    pub fn new(subjects: Vec<Subject>, seed: u64, validator: Option<Validator>) -> Self {
        Self {
            subjects,
            validator,
            seed,
            profile: Profile::All,
            size: None,
            time: None,
            cases: None,
            jobs: thread::available_parallelism().map_or(1, usize::from),
            reduce: true,
            reduce_time: Duration::from_secs(120),
            limit: crate::TIME_LIMIT,
        }
    }
}

/// The generator's seed for case `number` of a run. Runs with different seeds share no cases.
pub fn case_seed(seed: u64, number: u64) -> u64 {
    fastrand::Rng::with_seed(seed).u64(..).wrapping_add(number)
}

/// Runs `plan` until it is done or `interrupted` is raised. `watch` is called a few times a second.
pub fn fuzz(
    plan: &Plan,
    sink: &dyn Sink,
    interrupted: &Arc<AtomicBool>,
    watch: &mut dyn FnMut(&Progress),
) -> Result<Summary, Error> {
    let targets = plan.subjects.len();
    let suited: Vec<usize> = (0..targets).filter(|&target| !apis(plan, target).is_empty()).collect();
    if suited.is_empty() {
        return Err(Error::NoTarget(plan.profile));
    }
    let campaign = Campaign {
        plan,
        pool: Pool::new(plan, interrupted),
        known: Known::new(&sink.known_bugs()?, targets),
        tally: Tally::new(targets, plan.jobs),
        interrupted: Arc::clone(interrupted),
        sink,
        key: format!("{:032x}", fastrand::u128(..) ^ u128::from(std::process::id()) << 96),
        started: now(),
        suited,
        next_case: AtomicU64::new(0),
        next_report: Mutex::new(0),
    };
    campaign.tell_sink(false)?;
    let (sender, ends) = mpsc::channel();
    let mut outcome = Ok(());
    thread::scope(|scope| {
        for sender in vec![sender; plan.jobs.max(1)] {
            let campaign = &campaign;
            scope.spawn(move || sender.send(campaign.job()));
        }
        let mut told = Instant::now();
        loop {
            let result = match ends.recv_timeout(PROGRESS_PERIOD) {
                Ok(result) => result,
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(mpsc::RecvTimeoutError::Timeout) if told.elapsed() < STATUS_PERIOD => Ok(()),
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    told = Instant::now();
                    campaign.tell_sink(false)
                }
            };
            if result.is_err() && outcome.is_ok() {
                interrupted.store(true, Relaxed);
                outcome = result;
            }
            watch(&campaign.tally.progress());
        }
    });
    outcome?;
    campaign.tell_sink(true)?;
    Ok(Summary { progress: campaign.tally.progress(), target_cpu: campaign.pool.cpu_time(), key: campaign.key.clone() })
}

fn apis(plan: &Plan, target: usize) -> Vec<Api> {
    let runs = |api: &Api| plan.profile.suits(*api) && plan.subjects[target].device(*api).is_some();
    [Api::Vulkan, Api::OpenCl].into_iter().filter(runs).collect()
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64)
}

impl Campaign<'_> {
    fn is_over(&self) -> bool {
        self.interrupted.load(Relaxed) || self.plan.time.is_some_and(|time| self.tally.elapsed() >= time)
    }

    /// A reduction under way when the time is up gets a little longer, since a cut one cannot be named.
    pub fn is_past_grace(&self) -> bool {
        let grace = |time: Duration| (time / 4).clamp(Duration::from_secs(5), Duration::from_secs(60));
        self.interrupted.load(Relaxed)
            || self.plan.time.is_some_and(|time| self.tally.elapsed() >= time.saturating_add(grace(time)))
    }

    fn job(&self) -> Result<(), Error> {
        while !self.is_over() {
            let number = self.next_case.fetch_add(1, Relaxed);
            match self.plan.cases {
                Some(count) if number >= count => break,
                Some(_) => {
                    let Some(case) = self.generate(number, self.suited[number as usize % self.suited.len()]) else {
                        continue;
                    };
                    let targets =
                        self.suited.iter().filter(|&&target| self.plan.subjects[target].device(case.api).is_some());
                    for judge in targets.take_while(|_| !self.is_over()).filter_map(|&target| self.pool.lease(target)) {
                        self.run(judge, &case)?;
                    }
                }
                None => {
                    let Some(judge) = self.pool.lease_fairest(&self.suited) else { break };
                    if let Some(case) = self.generate(number, judge.target()) {
                        self.run(judge, &case)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// A case that the target at `target` supports.
    fn generate(&self, number: u64, target: usize) -> Option<Case> {
        let (subject, seed) = (&self.plan.subjects[target], case_seed(self.plan.seed, number));
        let apis = apis(self.plan, target);
        let mut rng = fastrand::Rng::with_seed(!seed);
        // Vulkan has four of the five profiles.
        let device = subject.device(*if rng.u8(..5) == 0 { apis.last() } else { apis.first() }?)?;
        // Lowered code is long, so most cases keep to what the driver has.
        let wider = (subject.is_driver() && rng.u8(..4) == 0).then(|| dissent_rewrite::with_lowerings(device));
        let device = Some(wider.as_ref().unwrap_or(device));
        let config = Config { profile: self.plan.profile, size: self.plan.size, device, avoid: &[] };
        let bugs = self.known.of_family(&subject.build().family);
        self.tally.add_case();
        let generated = catch_unwind(AssertUnwindSafe(|| steered(seed, &config, &bugs, target)));
        generated.inspect_err(|_| self.fail(target, format!("the generator panicked on case {number}"), None)).ok()
    }

    /// Only the sink's errors are returned: anything else costs this one case.
    fn run(&self, mut judge: Lease, case: &Case) -> Result<(), Error> {
        let target = judge.target();
        let judged = catch_unwind(AssertUnwindSafe(|| {
            let judgement = judge.judge(case)?;
            if judgement.invalid.is_some() {
                self.fail(target, judgement.detail.clone(), Some(judgement.seen(case)));
            }
            if judgement.verdict.is_divergence() { triage(self, judge, case, judgement) } else { Ok(judgement.verdict) }
        }));
        self.pool.note_run(target, !matches!(judged, Ok(Err(Error::Target(dissent_targets::Error::Start { .. })))));
        match judged {
            Ok(Ok(verdict)) => self.tally.add_run(target, verdict, &Searched::new(case).opcodes()),
            Ok(Err(Error::Target(dissent_targets::Error::Aborted))) => {}
            Ok(Err(Error::Target(error))) => self.fail(target, error.to_string(), Some(case)),
            Ok(Err(error)) => return Err(error),
            Err(_) => self.fail(target, "dissent panicked".to_owned(), Some(case)),
        }
        Ok(())
    }

    fn fail(&self, target: usize, message: String, case: Option<&Case>) {
        let target = self.plan.subjects[target].build().name.clone();
        self.tally.add_failure(Failure { target, message, case: case.map(Case::to_string) });
    }

    pub fn report(
        &self,
        target: usize,
        bug: &Bug,
        title: &str,
        hits: u32,
        repro: Option<Repro>,
        others: Vec<(TargetBuild, Verdict)>,
    ) -> Result<(), Error> {
        let mut number = self.next_report.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let report = Report {
            key: format!("{}.{number}", self.key),
            campaign: Some(self.key.clone()),
            time: now(),
            target: self.plan.subjects[target].build().clone(),
            verdict: bug.verdict,
            signature: bug.signature.clone(),
            title: title.to_owned(),
            hits,
            repro,
            others,
        };
        *number += 1;
        Ok(self.sink.report(&report)?)
    }

    /// Sends the totals, and the repeats that have been counted since the last time.
    fn tell_sink(&self, finished: bool) -> Result<(), Error> {
        for bug in self.known.all() {
            for (target, record) in bug.records.iter().enumerate() {
                if let hits @ 1.. = record.unreported.swap(0, Relaxed) {
                    self.report(target, &bug, &bug.title, hits, None, Vec::new())?;
                }
            }
        }
        let progress = self.tally.progress();
        let tally = |(target, verdicts)| TargetTally {
            target: Subject::build(&self.plan.subjects[target]).clone(),
            verdicts,
            opcodes: self.tally.opcodes(target),
        };
        Ok(self.sink.status(&CampaignStatus {
            key: self.key.clone(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            seed: self.plan.seed,
            profile: self.plan.profile.to_string(),
            started: self.started,
            updated: now(),
            finished,
            cases: progress.cases,
            targets: progress.verdicts.into_iter().enumerate().map(tally).collect(),
        })?)
    }
}
