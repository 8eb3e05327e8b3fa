//! Reduces a divergence against a target, keeping to the same bug.

use std::time::{Duration, Instant};

use dissent_case::{Allowed, Case, Verdict};
use dissent_reducer::{Answer, Options};
use dissent_targets::Error;

use crate::{Judge, Judgement, identity::Symptom};

/// Every candidate that still hangs costs the whole limit, so candidates get a short one.
const HANG_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub time: Duration,
    /// Once this holds, the best case so far is kept.
    pub stop: &'a dyn Fn() -> bool,
}

pub struct Shrunk {
    pub case: Case,
    pub judgement: Judgement,
    /// Whether no step was left to try.
    pub finished: bool,
}

/// The smallest case found that diverges as `original` does in `judgement`. It has been judged afresh.
pub fn shrink(judge: &mut Judge, original: &Case, judgement: &Judgement, budget: Budget) -> Result<Shrunk, Error> {
    let deadline = Instant::now().checked_add(budget.time);
    let stop = || deadline.is_some_and(|deadline| Instant::now() >= deadline) || (budget.stop)();
    let (case, symptom) = (judgement.seen(original), Symptom::of(judgement));
    // The shortcuts can lose the bug. The second round takes none.
    for is_careful in [false, true] {
        let limit = judge.limit;
        judge.trusts_lanes = !is_careful && !judgement.has_own_lanes;
        if !is_careful && judgement.verdict == Verdict::Timeout {
            judge.limit = limit.min(HANG_LIMIT);
        }
        let reduced = search(judge, case, judgement, &symptom, &stop);
        (judge.limit, judge.trusts_lanes) = (limit, false);
        let Some(reduced) = reduced? else { break };
        judge.restart();
        let last = judge.judge(&reduced.case)?;
        if Symptom::of(&last) == symptom {
            let case = last.seen(&reduced.case).clone();
            return Ok(Shrunk { case, judgement: Judgement { lowered: None, ..last }, finished: reduced.finished });
        }
    }
    Ok(Shrunk { case: case.clone(), judgement: Judgement { lowered: None, ..judgement.clone() }, finished: false })
}

fn search(
    judge: &mut Judge,
    case: &Case,
    judgement: &Judgement,
    symptom: &Symptom,
    stop: &dyn Fn() -> bool,
) -> Result<Option<dissent_reducer::Reduced>, Error> {
    let device = judge.device(case, judgement);
    let mut failure = None;
    let mut predicate = |candidate: &Case, allowed: &Allowed| {
        // A driver may do anything with an invalid module, and a crash costs far more than the validator.
        let is_refused = |judge: &Judge| judge.subject().is_driver() && judge.objection(candidate).is_some();
        if candidate.check().is_err() || candidate.unmet(&device).is_some() || is_refused(judge) {
            return Answer::Passes;
        }
        match judge.judge_defined(candidate, &device, allowed.clone()) {
            Ok(now) if Symptom::of(&now) == *symptom => Answer::Fails(now.wrong),
            Ok(_) => Answer::Passes,
            Err(error) => {
                failure = Some(error);
                Answer::Stop
            }
        }
    };
    let options = Options { device: &device, keep_interface: false, stop };
    let reduced = dissent_reducer::reduce(case, &judgement.wrong, options, &mut predicate).ok();
    failure.map_or(Ok(reduced), Err)
}
