//! How soon generated cases expose each planted fault.

use anyhow::Result;
use dissent_case::{Case, Index};
use dissent_targets::Validator;

use super::{Cases, Failure, Subject, invalidity};
use crate::{Effect, Fault};

pub struct Search {
    pub fault: &'static Fault,
    /// The cases that the fault changed, up to the first that exposed it.
    pub triggered: u64,
    /// How many cases it took, those of the other API included.
    pub found_after: Option<u64>,
}

pub struct Report {
    pub searches: Vec<Search>,
    /// Faults whose output was not valid. Such a case would find the fault too easily, so it does not count.
    pub failures: Vec<Failure>,
}

/// Gives each case to every fault that is still to be found.
pub fn run(cases: &Cases, faults: &[&'static Fault], validator: &Validator) -> Result<Report> {
    let mut searches: Vec<Search> =
        faults.iter().map(|&fault| Search { fault, triggered: 0, found_after: None }).collect();
    let mut failures = Vec::new();
    for (tried, seed) in (1..).zip(cases.seeds()) {
        let mut open: Vec<&mut Search> = searches.iter_mut().filter(|search| search.found_after.is_none()).collect();
        if open.is_empty() {
            break;
        }
        let case = cases.generate(seed);
        open.retain(|search| search.fault.api == case.api);
        if open.is_empty() {
            continue;
        }
        let Some(subject) = cases.judge(seed, case, &mut failures)? else { continue };
        let indices: Vec<Index> = subject.case.modules.iter().map(Index::new).collect();
        for search in open {
            let Some(faulty) = plant(search.fault, &subject, &indices) else { continue };
            search.triggered += 1;
            if search.fault.effect == Effect::Miscompiles && subject.objection(&faulty).is_none() {
                continue;
            }
            match invalidity(validator, &faulty) {
                None => search.found_after = Some(tried),
                Some(problem) => {
                    let (name, versions) =
                        (search.fault.name, [("original", &subject.case), (search.fault.name, &faulty)]);
                    failures.push(cases.failure(seed, format!("{name}: {problem}"), &versions)?);
                }
            }
        }
    }
    Ok(Report { searches, failures })
}

fn plant(fault: &Fault, subject: &Subject, indices: &[Index]) -> Option<Case> {
    let mut faulty = None;
    for (position, module) in indices.iter().enumerate().filter_map(|(at, index)| Some((at, fault.plant(index)?))) {
        faulty.get_or_insert_with(|| subject.case.clone()).modules[position] = module;
    }
    faulty
}
