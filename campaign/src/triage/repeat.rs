//! Tells a repeat of a known bug from a new one, without a reduction.

use std::sync::Arc;

use dissent_case::{Case, Id, Op};
use dissent_targets::Error;

use crate::{
    Judge, Judgement,
    identity::Symptom,
    known::{Bug, Searched},
};

pub enum Suspicion {
    /// No known bug fits, or the case still diverges without their triggers: then this is that case.
    New(Option<Box<(Case, Judgement)>>),
    /// Taking this bug's trigger out cures the case.
    Repeat(Arc<Bug>),
    /// The case holds this bug's trigger, but that could not be taken out.
    Likely(Arc<Bug>),
}

/// What to take out of a case to keep it from one bug.
struct Suspect {
    bug: Arc<Bug>,
    values: Vec<Id>,
    /// Hints are dropped where they stand.
    hints: Vec<Op>,
}

/// `bugs` are those with the symptom of `judgement`, and `case` is the one that the target saw.
pub fn examine(
    judge: &mut Judge,
    case: &Case,
    judgement: &Judgement,
    bugs: Vec<Arc<Bug>>,
    target: usize,
) -> Result<Suspicion, Error> {
    let searched = Searched::new(case);
    let suspect = |bug: Arc<Bug>| {
        let sites = searched.sites(&bug);
        let values = sites.iter().filter(|(index, inst)| inst.op != Op::Function && index.shape(inst.ty).is_some());
        let hints = sites.iter().map(|(_, inst)| inst.op).filter(|op| matches!(op, Op::LoopMerge | Op::Function));
        let (values, hints) = match bug.trigger.is_vague() {
            true => Default::default(),
            false => (values.map(|(_, inst)| inst.id).collect(), hints.collect()),
        };
        (!sites.is_empty()).then_some(Suspect { bug, values, hints })
    };
    let mut suspects: Vec<Suspect> = bugs.into_iter().filter_map(suspect).collect();
    suspects.sort_by_key(|suspect| std::cmp::Reverse(suspect.bug.hits(target)));
    let (removable, stuck): (Vec<_>, Vec<_>) =
        suspects.into_iter().partition(|s| !s.values.is_empty() || !s.hints.is_empty());
    let likely = stuck.iter().find(|suspect| suspect.bug.hits(target) > 0).map(|suspect| Arc::clone(&suspect.bug));
    let Some(first) = removable.first() else { return Ok(likely.map_or(Suspicion::New(None), Suspicion::Likely)) };

    let device = judge.device(case, judgement);
    let mut without = |suspects: &[Suspect]| -> Result<Option<(Case, Judgement)>, Error> {
        let values: Vec<Id> = suspects.iter().flat_map(|suspect| &suspect.values).copied().collect();
        let cleared = if values.is_empty() {
            Some(case.clone())
        } else {
            dissent_reducer::without_values(case, &judgement.wrong, &values, &device)
        };
        let Some(mut cleared) = cleared.filter(|cleared| cleared.check().is_ok()) else { return Ok(None) };
        drop_hints(&mut cleared, suspects);
        let verdict = judge.judge(&cleared)?;
        Ok(verdict.verdict.is_judged().then_some((cleared, verdict)))
    };
    match without(&removable)? {
        None => return Ok(Suspicion::Likely(Arc::clone(&first.bug))),
        Some((cleared, now)) if now.verdict.is_divergence() => {
            let likely = likely.filter(|_| Symptom::of(&now) == Symptom::of(judgement));
            return Ok(likely.map_or(Suspicion::New(Some(Box::new((cleared, now)))), Suspicion::Likely));
        }
        Some(_) => {}
    }
    // The shortest run of suspects whose removal cures the case ends with one that is to blame.
    let (mut too_few, mut enough) = (0, removable.len());
    while too_few + 1 < enough {
        let count = if too_few == 0 { 1 } else { too_few.midpoint(enough) };
        let is_cured = without(&removable[..count])?.is_some_and(|(_, now)| !now.verdict.is_divergence());
        *(if is_cured { &mut enough } else { &mut too_few }) = count;
    }
    Ok(Suspicion::Repeat(Arc::clone(&removable[enough - 1].bug)))
}

fn drop_hints(case: &mut Case, suspects: &[Suspect]) {
    let hinted = |op: Op| suspects.iter().any(|suspect| suspect.hints.contains(&op));
    for inst in case.modules.iter_mut().flat_map(|module| module.insts_mut()).filter(|inst| hinted(inst.op)) {
        if inst.op == Op::LoopMerge {
            inst.args.truncate(2);
            inst.args.push(0);
        } else {
            inst.args[0] = 0;
        }
    }
}
