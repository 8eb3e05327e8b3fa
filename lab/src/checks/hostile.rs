//! Legal but hostile changes must raise no alarm, and what they compute must be allowed of the original.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use dissent_case::Case;
use dissent_targets::{Outcome, Validator, Worker};

use super::{Cases, Failure, Subject, invalidity};
use crate::{HOSTILE, Hostile};

const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Report {
    /// For each change, the cases that it altered.
    pub altered: BTreeMap<&'static str, u64>,
    /// The altered cases that ran on the JIT, and the output values compared there.
    pub executed: u64,
    pub values: usize,
    pub failures: Vec<Failure>,
}

/// The JIT of the newest LLVM without optimisation, which leaves the changed code as it is.
pub fn jit() -> Result<Worker> {
    let is_wanted = |name: &str| name.starts_with("llvm-") && name.ends_with("-O0");
    let targets = dissent_targets::discover(&[], &is_wanted)?.targets;
    Ok(Worker::new(targets.last().context("no libLLVM is installed")?))
}

/// Even seeds get every change, one on top of the other. Odd seeds get only one, so that no change hides another.
pub fn run(cases: &Cases, jit: &mut Worker, validator: Option<&Validator>) -> Result<Report> {
    let mut report = Report::default();
    report.altered.extend(HOSTILE.iter().map(|change| (change.name, 0)));
    for seed in cases.seeds() {
        let Some(subject) = cases.judge(seed, cases.generate(seed), &mut report.failures)? else { continue };
        let (first, most) = if seed.is_multiple_of(2) { (0, HOSTILE.len()) } else { (seed as usize / 2, 1) };
        let order = HOSTILE.iter().cycle().skip(first % HOSTILE.len()).take(HOSTILE.len());
        let mut changed = subject.case.clone();
        let applied: Vec<&str> =
            order.filter(|change| apply(change, &mut changed)).take(most).map(|change| change.name).collect();
        if applied.is_empty() {
            continue;
        }
        applied.iter().for_each(|name| *report.altered.entry(name).or_default() += 1);
        let invalid = validator.and_then(|validator| invalidity(validator, &changed));
        let problem = match invalid.or_else(|| subject.objection(&changed)) {
            Some(problem) => Some(problem),
            None => execute(&subject, &changed, jit, &mut report)?,
        };
        if let Some(problem) = problem {
            let versions = [("original", &subject.case), ("hostile", &changed)];
            report.failures.push(cases.failure(
                subject.seed,
                format!("{}: {problem}", applied.join(" ")),
                &versions,
            )?);
        }
    }
    Ok(report)
}

fn apply(change: &Hostile, case: &mut Case) -> bool {
    case.modules.iter_mut().map(|module| change.apply(module)).filter(|&altered| altered).count() > 0
}

fn execute(subject: &Subject, changed: &Case, jit: &mut Worker, report: &mut Report) -> Result<Option<String>> {
    let outputs = match jit.run(changed, TIME_LIMIT)? {
        Outcome::Ran { outputs, .. } => outputs,
        other => return Ok(Some(format!("the JIT gave no output: {other:?}"))),
    };
    report.executed += 1;
    report.values += subject.allowed.checked();
    Ok(subject.allowed.differences(&subject.case, &outputs).first().map(|difference| {
        let (name, cell) = (&subject.case[difference.resource].name, difference.cell);
        let (actual, allowed) = (cell.scalar.show(difference.actual), cell.allow.show(cell.scalar));
        format!("on the JIT, byte {} of {name} holds {actual}; allowed: {allowed}", cell.offset)
    }))
}
