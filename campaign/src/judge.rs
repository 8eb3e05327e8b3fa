//! The verdict on one case and one target.

use std::{
    borrow::Cow,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use dissent_case::{Allowed, Case, Device, Difference, LaneMap, Module, Outputs, Step, Verdict};
use dissent_interpreter::{self as interpreter, Options, Stop};
use dissent_targets::{Crash, Error, Invalid, Outcome, Validator, Worker};

use crate::{Mismatch, Subject, refines};

/// How long a target gets for one case, unless the user says otherwise.
pub const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The instructions that the limit is for.
const USUAL_SIZE: usize = 2_500;
/// A run that was late gets this many times as long before it counts as a hang: the machine may have been busy.
const PATIENCE: u32 = 3;

pub struct Judge {
    subject: Subject,
    worker: Option<Worker>,
    validator: Option<Validator>,
    abort: Arc<AtomicBool>,
    pub(crate) limit: Duration,
    /// Takes consecutive invocations to share a subgroup, and saves the run that asks the driver.
    pub(crate) trusts_lanes: bool,
    runs: u64,
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// How many output values were compared.
    pub checked: usize,
    /// The reason, or the target's message. Empty where the wrong values say it all.
    pub detail: String,
    /// The case as the target saw it, where that differs.
    pub lowered: Option<Case>,
    pub subgroup_size: u32,
    /// The driver places invocations in subgroups in a way of its own, which `allowed` follows.
    pub has_own_lanes: bool,
    pub allowed: Allowed,
    pub wrong: Vec<Difference>,
    pub outputs: Option<Outputs>,
    pub mismatch: Option<Mismatch>,
    pub crash: Option<Crash>,
    pub log: String,
    /// The validator's word against the case itself, which then judges nothing.
    pub invalid: Option<Invalid>,
}

impl Judgement {
    pub fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self {
            verdict,
            checked: 0,
            detail: detail.into(),
            lowered: None,
            subgroup_size: 0,
            has_own_lanes: false,
            allowed: Allowed::default(),
            wrong: Vec::new(),
            outputs: None,
            mismatch: None,
            crash: None,
            log: String::new(),
            invalid: None,
        }
    }

    fn stopped(stop: &Stop) -> Self {
        let verdict = if matches!(stop, Stop::Undefined(_)) { Verdict::Undefined } else { Verdict::Unsupported };
        Self::new(verdict, stop.to_string())
    }

    fn agreeing(checked: usize) -> Self {
        match checked {
            0 => Self::new(Verdict::Undefined, "no output value can be compared"),
            _ => Self { checked, ..Self::new(Verdict::Agree, "") },
        }
    }

    fn of_invalid(invalid: Invalid) -> Self {
        let detail = format!("the module is not valid: {invalid}");
        Self { invalid: Some(invalid), ..Self::new(Verdict::Undefined, detail) }
    }

    fn of_outputs(case: &Case, allowed: Allowed, outputs: Outputs) -> Self {
        let (wrong, checked) = (allowed.differences(case, &outputs), allowed.checked());
        let base = match wrong.is_empty() {
            true => Self::agreeing(checked),
            false => Self { checked: checked.max(wrong.len()), ..Self::new(Verdict::WrongResult, "") },
        };
        Self { allowed, wrong, outputs: Some(outputs), ..base }
    }

    /// The case that the target ran, given the one that it was asked to run.
    pub fn seen<'c>(&'c self, original: &'c Case) -> &'c Case {
        self.lowered.as_ref().unwrap_or(original)
    }
}

impl Judge {
    /// Without a validator, divergences are not checked for being the fault of an invalid module.
    pub fn new(subject: impl Into<Subject>, validator: Option<Validator>, limit: Duration) -> Self {
        let subject = subject.into();
        let worker = if let Subject::Target(target) = &subject { Some(Worker::new(target)) } else { None };
        Self { subject, worker, validator, abort: Arc::default(), limit, trusts_lanes: false, runs: 0 }
    }

    /// Once `flag` is raised, runs end with [`Error::Aborted`].
    pub fn abort_on(&mut self, flag: &Arc<AtomicBool>) {
        self.abort = Arc::clone(flag);
        self.worker.iter_mut().for_each(|worker| worker.abort_on(Arc::clone(flag)));
    }

    /// A judge with the same settings for another target.
    pub(crate) fn sibling(&self, subject: impl Into<Subject>) -> Self {
        let mut judge = Self::new(subject, self.validator.clone(), self.limit);
        judge.abort_on(&self.abort);
        judge
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn validator(&self) -> Option<&Validator> {
        self.validator.as_ref()
    }

    /// How often the target has been run.
    pub fn runs(&self) -> u64 {
        self.runs
    }

    pub fn cpu_time(&self) -> Duration {
        self.worker.as_ref().map_or(Duration::ZERO, Worker::cpu_time)
    }

    /// Gives the next run a fresh process.
    pub fn restart(&mut self) {
        self.worker.iter_mut().for_each(Worker::restart);
    }

    /// The device under which `judgement` was reached for `case`.
    pub fn device(&self, case: &Case, judgement: &Judgement) -> Device {
        let device = self.subject.device(case.api).cloned().unwrap_or_else(|| Device::universal(case.api));
        Device { subgroup_size: judgement.subgroup_size, ..device }
    }

    /// Like [`Self::judge`], but a divergence must repeat in a fresh worker, or it is flaky.
    pub fn judge_twice(&mut self, case: &Case) -> Result<Judgement, Error> {
        let first = self.judge(case)?;
        self.confirm(case, first)
    }

    pub(crate) fn confirm(&mut self, case: &Case, first: Judgement) -> Result<Judgement, Error> {
        if !first.verdict.is_divergence() || self.worker.is_none() {
            return Ok(first);
        }
        self.restart();
        let (limit, was_late) = (self.limit, first.verdict == Verdict::Timeout);
        self.limit *= if was_late { PATIENCE } else { 1 };
        let second = self.judge(case);
        self.limit = limit;
        let second = second?;
        if was_late || second.verdict.is_divergence() {
            return Ok(second);
        }
        let what = first.crash.as_ref().map_or_else(|| first.verdict.to_string(), |crash| crash.cause.clone());
        Ok(Judgement {
            verdict: Verdict::Flaky,
            detail: format!("{what} once, and not again in a fresh worker"),
            ..first
        })
    }

    pub fn judge(&mut self, original: &Case) -> Result<Judgement, Error> {
        let subject = self.subject.clone();
        let Some(device) = subject.device_for(original) else {
            return Ok(Judgement::new(Verdict::Unsupported, format!("needs a device of kind {}", original.api)));
        };
        let lowered = dissent_rewrite::lower(original, &device);
        let case = lowered.as_ref().unwrap_or(original);
        if let Some(lack) = case.unmet(&device) {
            return Ok(Judgement::new(Verdict::Unsupported, format!("needs {lack}")));
        }
        let judgement = match interpreter::run(case, &device, &Options::default()) {
            Ok(allowed) => self.judge_defined(case, &device, allowed)?,
            Err(stop) => Judgement::stopped(&stop),
        };
        // Test suites expect more than is promised. That is no failure of the reference, and never judges a target.
        let is_open = self.worker.is_none() && judgement.verdict == Verdict::Undefined;
        if let Some(example) = is_open.then(|| interpreter::example(case, &device)).flatten() {
            let checked = interpreter::check_expectations(case, &example).checked;
            let detail = format!("a usual device meets the expectations, though {}", judgement.detail);
            return Ok(Judgement { verdict: Verdict::Agree, checked, detail, lowered, ..judgement });
        }
        Ok(Judgement { lowered, ..judgement })
    }

    /// The verdict on a case that `device` supports, and for which the reference has said what is `allowed`.
    pub(crate) fn judge_defined(&mut self, case: &Case, device: &Device, allowed: Allowed) -> Result<Judgement, Error> {
        // An invalid module can take a real GPU down. Elsewhere the validator is asked only when it matters.
        let is_delicate = self.subject.max_workers().is_some();
        if let Some(invalid) = is_delicate.then(|| self.objection(case)).flatten() {
            return Ok(Judgement::of_invalid(invalid));
        }
        let mut judgement = match self.run(case)? {
            None => held_to_expectations(case, allowed),
            Some(outcome) => self.weigh(case, device, allowed, outcome)?,
        };
        if judgement.subgroup_size == 0 {
            judgement.subgroup_size = device.subgroup_size;
        }
        if judgement.verdict.is_divergence() && self.worker.is_some() {
            if let Some(invalid) = (!is_delicate).then(|| self.objection(case)).flatten() {
                return Ok(Judgement::of_invalid(invalid));
            }
            let printed = self.worker.as_ref().map_or("", Worker::log);
            judgement.log = judgement.crash.as_ref().map_or(printed, |crash| &crash.log).to_owned();
        }
        Ok(judgement)
    }

    /// What the validator holds against the case.
    pub(crate) fn objection(&self, case: &Case) -> Option<Invalid> {
        let validator = self.validator.as_ref()?;
        let verdicts = case.modules.iter().map(|module| validator.check(case, &module.to_bytes()));
        verdicts.filter_map(Result::err).find(|invalid| !invalid.too_new())
    }

    fn run(&mut self, case: &Case) -> Result<Option<Outcome>, Error> {
        self.runs += 1;
        let limit = self.limit_for(case);
        self.worker.as_mut().map(|worker| worker.run(case, limit)).transpose()
    }

    /// Slow is not hung, and compile time grows with the module.
    fn limit_for(&self, case: &Case) -> Duration {
        self.limit.saturating_mul(case.instruction_count().div_ceil(USUAL_SIZE).max(1) as u32)
    }

    fn weigh(&mut self, case: &Case, device: &Device, allowed: Allowed, outcome: Outcome) -> Result<Judgement, Error> {
        let crashed =
            |crash: Crash| Judgement { crash: Some(crash.clone()), ..Judgement::new(Verdict::Crash, crash.cause) };
        let judgement = match outcome {
            Outcome::Ran { outputs, subgroup_size } => {
                return self.weigh_outputs(case, device, allowed, outputs, subgroup_size);
            }
            Outcome::Transformed(modules) => self.weigh_modules((case, &allowed), device, &modules),
            Outcome::Crashed(crash) => crashed(crash),
            Outcome::DeviceLost(log) => crashed(Crash { cause: "device lost".to_owned(), frames: Vec::new(), log }),
            Outcome::TimedOut => Judgement::new(Verdict::Timeout, format!("no answer in {:?}", self.limit_for(case))),
            Outcome::Rejected(message) => Judgement::new(Verdict::Rejected, message),
            Outcome::Unsupported(reason) => Judgement::new(Verdict::Unsupported, reason),
        };
        Ok(Judgement { allowed, ..judgement })
    }

    fn weigh_outputs(
        &mut self,
        case: &Case,
        device: &Device,
        mut allowed: Allowed,
        outputs: Outputs,
        chosen_size: Option<u32>,
    ) -> Result<Judgement, Error> {
        let mut device = Cow::Borrowed(device);
        if let Some(size) = chosen_size.filter(|&size| size != device.subgroup_size && allowed.depends_on_subgroups) {
            device.to_mut().subgroup_size = size;
            if let Some(lack) = case.unmet(&device) {
                return Ok(Judgement::new(Verdict::Unsupported, format!("needs {lack}")));
            }
            allowed = match interpreter::run(case, &device, &Options::default()) {
                Ok(allowed) => allowed,
                Err(stop) => return Ok(Judgement::stopped(&stop)),
            };
        }
        let mut judgement = Judgement::of_outputs(case, allowed, outputs);
        let has_workgroups = case.steps.iter().any(|step| matches!(step, Step::Dispatch { .. } | Step::Kernel { .. }));
        let may_be_the_mapping = judgement.verdict == Verdict::WrongResult && judgement.allowed.depends_on_subgroups;
        if may_be_the_mapping && has_workgroups && self.subject.is_driver() && !self.trusts_lanes {
            judgement = self.with_recorded_lanes(case, &device)?.unwrap_or(judgement);
        }
        Ok(Judgement { subgroup_size: device.subgroup_size, ..judgement })
    }

    /// Which invocations share a subgroup is the driver's choice, so a run that writes it down decides. `None` where
    /// the driver does as the reference assumed.
    fn with_recorded_lanes(&mut self, case: &Case, device: &Device) -> Result<Option<Judgement>, Error> {
        let unknown = || Some(Judgement::new(Verdict::Undefined, "the driver's subgroups could not be recorded"));
        let Some(recording) = dissent_rewrite::record_lanes(case) else { return Ok(unknown()) };
        let Some(Outcome::Ran { mut outputs, .. }) = self.run(&recording.case)? else { return Ok(unknown()) };
        let Some(lanes) = recording.lanes(&outputs) else { return Ok(unknown()) };
        let size = device.subgroup_size;
        let is_consecutive = |map: &LaneMap| map.0.iter().zip(0..).all(|(&place, at)| place == (at / size, at % size));
        if lanes.iter().all(|(_, map)| is_consecutive(map)) {
            return Ok(None);
        }
        outputs.truncate(case.resources.len());
        Ok(Some(match interpreter::run(case, device, &Options { lanes: &lanes, ..Options::default() }) {
            Ok(allowed) => Judgement { has_own_lanes: true, ..Judgement::of_outputs(case, allowed, outputs) },
            Err(stop) => Judgement::stopped(&stop),
        }))
    }

    fn weigh_modules(&self, (case, allowed): (&Case, &Allowed), device: &Device, written: &[Vec<u8>]) -> Judgement {
        let mut changed = case.clone();
        for (module, bytes) in changed.modules.iter_mut().zip(written) {
            let read = Module::from_bytes(bytes);
            if read.as_ref().is_ok_and(|read| read == module) {
                continue;
            }
            match (self.validator.as_ref().and_then(|validator| validator.check(case, bytes).err()), read) {
                (Some(invalid), _) if !invalid.too_new() => {
                    return Judgement::new(Verdict::InvalidOutput, invalid.message);
                }
                (_, Err(error)) => return Judgement::new(Verdict::InvalidOutput, error.to_string()),
                (_, Ok(read)) => *module = read,
            }
        }
        if let Err(invalid) = changed.check() {
            return Judgement::new(
                Verdict::Unsupported,
                format!("the tool's output no longer fits the case: {invalid}"),
            );
        }
        match refines((case, allowed), &changed, device) {
            Ok(compared) => Judgement::agreeing(compared),
            Err(mismatch) => {
                let detail = if matches!(mismatch, Mismatch::Values(_)) { String::new() } else { mismatch.to_string() };
                let (wrong, checked) = (mismatch.differences().to_vec(), allowed.checked());
                Judgement { wrong, checked, mismatch: Some(mismatch), ..Judgement::new(Verdict::WrongResult, detail) }
            }
        }
    }
}

fn held_to_expectations(case: &Case, allowed: Allowed) -> Judgement {
    let standing = interpreter::check_expectations(case, &allowed);
    let judgement = match (standing.failures.first(), standing.unchecked) {
        _ if case.expectations.is_empty() => Judgement::agreeing(allowed.checked()),
        (None, 0) => Judgement::agreeing(standing.checked),
        (None, open) => {
            Judgement::new(Verdict::Undefined, format!("the specification leaves {open} expected values open"))
        }
        (Some(first), _) => {
            let (cell, name) = (first.expected, &case[first.resource].name);
            let detail = format!(
                "{} of the file's own expectations fail; at byte {} of {name} it names {}, and the reference allows {}",
                standing.failures.len(),
                cell.offset,
                cell.allow.show(cell.scalar),
                first.allowed.show(cell.scalar),
            );
            Judgement { checked: standing.checked, ..Judgement::new(Verdict::WrongResult, detail) }
        }
    };
    Judgement { allowed, ..judgement }
}
