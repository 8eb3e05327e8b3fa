//! A campaign's counts so far.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use dissent_case::{Opcode, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

/// More would only repeat the first ones.
const MAX_FAILURES_KEPT: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub elapsed: Duration,
    pub cases: u64,
    /// By target, in the order of the plan.
    pub verdicts: Vec<BTreeMap<Verdict, u64>>,
    /// How many reductions are under way.
    pub reducing: usize,
    /// The target, verdict and title of each bug that was not known before.
    pub new_bugs: Vec<(String, Verdict, String)>,
    pub failure_count: u64,
    /// The first of them.
    pub failures: Vec<Failure>,
}

/// Something that went wrong in dissent or on the machine. It is never reported as a bug of the target.
#[derive(Clone, Debug)]
pub struct Failure {
    pub target: String,
    pub message: String,
    /// The `.case`, where there is one.
    pub case: Option<String>,
}

pub struct Tally {
    started: Instant,
    jobs: u32,
    counts: Mutex<Counts>,
}

struct Counts {
    progress: Progress,
    opcodes: Vec<FxHashMap<Opcode, u64>>,
    second_looks: Duration,
}

pub struct Reducing<'a>(&'a Tally);

impl Progress {
    pub fn runs(&self) -> u64 {
        self.count(|_| true)
    }

    pub fn count(&self, chosen: impl Fn(Verdict) -> bool) -> u64 {
        self.verdicts
            .iter()
            .flatten()
            .filter(|&(&verdict, _)| verdict != Verdict::Unsupported && chosen(verdict))
            .map(|(_, count)| count)
            .sum()
    }
}

impl Tally {
    pub fn new(targets: usize, jobs: usize) -> Self {
        let progress = Progress { verdicts: vec![BTreeMap::new(); targets], ..Progress::default() };
        let counts = Counts { progress, opcodes: vec![FxHashMap::default(); targets], second_looks: Duration::ZERO };
        Self { started: Instant::now(), jobs: jobs as u32, counts: Mutex::new(counts) }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn progress(&self) -> Progress {
        Progress { elapsed: self.elapsed(), ..self.lock().progress.clone() }
    }

    pub fn opcodes(&self, target: usize) -> BTreeMap<String, u64> {
        self.lock().opcodes[target].iter().map(|(opcode, &count)| (opcode.to_string(), count)).collect()
    }

    pub fn add_case(&self) {
        self.lock().progress.cases += 1;
    }

    pub fn add_run(&self, target: usize, verdict: Verdict, opcodes: &FxHashSet<Opcode>) {
        let mut counts = self.lock();
        *counts.progress.verdicts[target].entry(verdict).or_default() += 1;
        for &opcode in opcodes.iter().filter(|_| verdict.is_judged()) {
            *counts.opcodes[target].entry(opcode).or_default() += 1;
        }
    }

    pub fn add_bug(&self, target: &str, verdict: Verdict, title: &str) {
        self.lock().progress.new_bugs.push((target.to_owned(), verdict, title.to_owned()));
    }

    pub fn add_failure(&self, failure: Failure) {
        let progress = &mut self.lock().progress;
        progress.failure_count += 1;
        if progress.failures.len() < MAX_FAILURES_KEPT {
            progress.failures.push(failure);
        }
    }

    pub fn add_second_look(&self, time: Duration) {
        self.lock().second_looks += time;
    }

    pub fn share_of_second_looks(&self) -> f64 {
        self.lock().second_looks.div_duration_f64(self.elapsed() * self.jobs)
    }

    pub fn reducing(&self) -> Reducing<'_> {
        self.lock().progress.reducing += 1;
        Reducing(self)
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().expect("no panic holds this lock")
    }
}

impl Drop for Reducing<'_> {
    fn drop(&mut self) {
        self.0.lock().progress.reducing -= 1;
    }
}
