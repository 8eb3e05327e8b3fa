//! From a divergence to a report: count it as a repeat, or confirm, reduce and name it.

mod repeat;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use dissent_case::{
    Case, Verdict,
    report::{Repro, TargetBuild, TargetKind},
};
use repeat::Suspicion;

use crate::{
    Budget, Error, Judgement, Shrunk,
    fuzz::Campaign,
    identify, identity,
    identity::{Pattern, Symptom},
    known::{Bug, Searched},
    pool::Lease,
    repro, shrink,
};

/// The share of a campaign's time that may go to reducing what is probably known. That finds smaller repros, and new
/// bugs that look like old ones.
const SECOND_LOOKS: f64 = 0.04;
/// The same, for a case that only looks like a known bug.
const UNSURE_SECOND_LOOKS: f64 = 0.4;

/// Returns the verdict that stands.
pub fn triage(campaign: &Campaign, mut judge: Lease, original: &Case, first: Judgement) -> Result<Verdict, Error> {
    let (target, family) = (judge.target(), judge.subject().build().family.clone());
    let mut case = first.seen(original).clone();
    let mut judgement = Judgement { lowered: None, ..first };
    let symptom = Symptom::of(&judgement);
    let known = campaign.known.with_symptom(&family, &symptom);
    // Only a second run tells a hang from a busy machine.
    let may_skip_confirmation = judgement.verdict != Verdict::Timeout;
    let mut share = SECOND_LOOKS;
    let suspect = match known.first() {
        Some(bug) if symptom.is_telling => Some(Arc::clone(bug)),
        Some(_) if may_skip_confirmation => match repeat::examine(&mut judge, &case, &judgement, known, target)? {
            Suspicion::Repeat(bug) => Some(bug),
            Suspicion::Likely(bug) => {
                share = UNSURE_SECOND_LOOKS;
                Some(bug).filter(|bug| !bug.hits(target).is_power_of_two())
            }
            Suspicion::New(cleared) => {
                if let Some(cleared) = cleared {
                    (case, judgement) = *cleared;
                }
                None
            }
        },
        _ => None,
    };
    if let Some(bug) = &suspect {
        let is_worth_a_look = !symptom.is_telling || bug.hits(target).is_power_of_two();
        if !campaign.plan.reduce || !is_worth_a_look || campaign.tally.share_of_second_looks() > share {
            bug.count_repeat(target);
            return Ok(judgement.verdict);
        }
    }
    let started = Instant::now();
    let verdict = investigate(campaign, judge, &case, judgement, suspect.as_deref());
    if suspect.is_some() {
        campaign.tally.add_second_look(started.elapsed());
    }
    verdict
}

fn investigate(
    campaign: &Campaign,
    mut judge: Lease,
    case: &Case,
    first: Judgement,
    suspect: Option<&Bug>,
) -> Result<Verdict, Error> {
    let judgement = judge.confirm(case, first)?;
    let (target, verdict) = (judge.target(), judgement.verdict);
    if !verdict.is_divergence() {
        return Ok(verdict);
    }
    let _reducing = campaign.tally.reducing();
    // Without a validator, a reduction could end in an invalid module.
    let may_reduce = campaign.plan.reduce && verdict != Verdict::Flaky && judge.validator().is_some();
    let Shrunk { case, judgement, finished } = match may_reduce {
        true => {
            let budget = Budget { time: campaign.plan.reduce_time, stop: &|| campaign.is_past_grace() };
            // An interrupted reduction still gets its last verdict, and is stored.
            judge.abort_on(&Arc::default());
            let shrunk = shrink(&mut judge, case, &judgement, budget);
            judge.abort_on(&campaign.interrupted);
            shrunk?
        }
        false => Shrunk { case: case.clone(), judgement, finished: false },
    };
    let explained = finished.then(|| explained_by_known(campaign, &judge, &case, &judgement)).flatten();
    if let Some(bug) = if finished { explained.as_deref() } else { suspect } {
        bug.count_repeat(target);
        return Ok(verdict);
    }
    let identity = if finished { identify(&judge, &case, &judgement) } else { identity::unreduced(&judgement) };
    let mut repro = repro(&case, &judgement, &identity);
    if judge.validator().is_none() {
        repro.caveats.push("No spirv-val was found, so the module was neither validated nor reduced.".to_owned());
    }
    let build = judge.subject().build().clone();
    drop(judge);

    let culprit = Some((&case, identity.culprit));
    let (bug, is_new) = campaign.known.add(&build.family, verdict, &identity.signature, &identity.title, culprit);
    let is_smaller = bug.instructions.fetch_min(repro.instructions, Relaxed) > repro.instructions;
    if !is_new && !is_smaller {
        bug.count_repeat(target);
        return Ok(verdict);
    }
    bug.records[target].hits.fetch_add(1, Relaxed);
    let others = if is_new && verdict != Verdict::Flaky { on_others(campaign, target, &case) } else { Vec::new() };
    doubt_the_reference(&mut repro, &build, verdict, &others);
    campaign.report(target, &bug, &identity.title, 1, Some(repro), others)?;
    if is_new {
        campaign.tally.add_bug(&build.name, verdict, &identity.title);
    }
    Ok(verdict)
}

/// Control flow or memory that the reducer could not remove may only carry the error of one instruction to the output. If that
/// instruction is known to go wrong here, and had to stay, this is no new bug.
fn explained_by_known(campaign: &Campaign, judge: &Lease, case: &Case, judgement: &Judgement) -> Option<Arc<Bug>> {
    let mut bugs = campaign.known.with_symptom(&judge.subject().build().family, &Symptom::of(judgement));
    bugs.retain(|bug| bug.trigger.is_plain() && bug.hits(judge.target()) > 0);
    let searched = Searched::new(case);
    bugs.into_iter().find(|bug| !searched.sites(bug).is_empty()).filter(|_| Pattern::of(case, None).is_cluttered())
}

/// Who else is affected.
fn on_others(campaign: &Campaign, finder: usize, case: &Case) -> Vec<(TargetBuild, Verdict)> {
    let others = campaign.plan.subjects.iter().enumerate();
    let others =
        others.filter(|(target, subject)| *target != finder && subject.build().kind != TargetKind::Interpreter);
    let verdict_of = |target| campaign.pool.lease(target)?.judge_twice(case).ok().map(|judgement| judgement.verdict);
    others.filter_map(|(target, subject)| Some((subject.build().clone(), verdict_of(target)?))).collect()
}

fn doubt_the_reference(repro: &mut Repro, finder: &TargetBuild, verdict: Verdict, others: &[(TargetBuild, Verdict)]) {
    let executed = || others.iter().filter(|(build, verdict)| build.kind != TargetKind::Tool && verdict.is_judged());
    let is_unanimous = executed().all(|(_, verdict)| *verdict == Verdict::WrongResult);
    if verdict == Verdict::WrongResult && is_unanimous && executed().any(|(build, _)| build.family != finder.family) {
        repro
            .caveats
            .push("Every target that ran this case disagrees with the reference: suspect the reference.".to_owned());
    }
}
