//! Generated cases are valid and defined, nearly all their outputs are checked, and a target agrees on them.

use std::{cell::LazyCell, collections::BTreeMap};

use anyhow::Result;
use dissent_campaign::{Judge, Judgement};
use dissent_case::{Allowed, Api, Case, Device, Index, Opcode, Verdict};
use dissent_generator::Config;
use dissent_targets::Validator;

use super::{Cases, Failure, invalidity};

#[derive(Debug, Default)]
pub struct Report {
    pub instructions: usize,
    /// Output values that the cases write, and those among them that are held to something.
    pub written: usize,
    pub checked: usize,
    /// The others, by the instruction that gave them.
    pub unchecked: BTreeMap<Option<Opcode>, usize>,
    pub failures: u64,
}

impl Report {
    fn count(&mut self, case: &Case, allowed: &Allowed) {
        self.written += allowed.cells().count();
        self.checked += allowed.checked();
        let index = LazyCell::new(|| Index::new(&case.modules[0]));
        for (_, cell) in allowed.cells().filter(|(_, cell)| !cell.allow.is_checked()) {
            let source = cell.writer.and_then(|writer| index.def(writer.value));
            *self.unchecked.entry(source.map(|inst| Opcode::of(inst, &index))).or_default() += 1;
        }
    }
}

/// For a driver, cases are narrowed to its device. Otherwise they use every feature, at each subgroup size in turn.
pub fn run(
    cases: &Cases,
    judge: &mut Judge,
    validator: &Validator,
    mut on_failure: impl FnMut(Failure),
) -> Result<Report> {
    let mut report = Report::default();
    let subject = judge.subject().clone();
    let driver =
        [Api::Vulkan, Api::OpenCl].into_iter().find_map(|api| subject.device(api)).filter(|_| subject.is_driver());
    for seed in cases.seeds() {
        let case = match driver {
            Some(device) => generate_for(cases, seed, device),
            None => at_some_subgroup_size(cases, seed),
        };
        report.instructions += case.instruction_count();
        let problem =
            match case.check().err().map(|invalid| invalid.to_string()).or_else(|| invalidity(validator, &case)) {
                Some(problem) => Some(problem),
                None => match judge.judge(&case) {
                    Ok(judgement) => {
                        report.count(judgement.seen(&case), &judgement.allowed);
                        describe(&case, &judgement)
                    }
                    Err(error @ dissent_targets::Error::Layers { .. }) => Some(error.to_string()),
                    Err(error) => return Err(error.into()),
                },
            };
        if let Some(problem) = problem {
            report.failures += 1;
            on_failure(cases.failure(seed, problem, &[(&subject.build().name, &case)])?);
        }
    }
    Ok(report)
}

fn generate_for(cases: &Cases, seed: u64, device: &Device) -> Case {
    dissent_generator::from_seed(
        seed,
        &Config { profile: cases.profile, size: cases.size, device: Some(device), avoid: &[] },
    )
}

fn at_some_subgroup_size(cases: &Cases, seed: u64) -> Case {
    let (case, subgroup_size) = (cases.generate(seed), [8, 4, 16, 8, 32, 4, 64, 8, 16, 128][(seed % 10) as usize]);
    if case.api == Api::OpenCl || case.requires.subgroup_sizes.is_empty() {
        return case;
    }
    let mut case = generate_for(cases, seed, &Device { subgroup_size, ..Device::universal(Api::Vulkan) });
    case.requires.subgroup_sizes.retain(|&size| size == subgroup_size);
    case
}

fn describe(case: &Case, judgement: &Judgement) -> Option<String> {
    let first = judgement.wrong.first().map(|wrong| {
        let (cell, name) = (wrong.cell, &case[wrong.resource].name);
        let source = cell.writer.map(|writer| format!(" from {}", writer.value)).unwrap_or_default();
        format!(
            "{name}[{}]{source} is {}, not {}",
            cell.offset,
            cell.scalar.show(wrong.actual),
            cell.allow.show(cell.scalar)
        )
    });
    let detail = first.unwrap_or_else(|| judgement.detail.clone());
    // A case may be defined and yet write nothing to check: every fragment is discarded, or its one result is free.
    let is_merely_unsettled = judgement.verdict == Verdict::Undefined && !judgement.allowed.resources.is_empty();
    (judgement.verdict != Verdict::Agree && !is_merely_unsettled).then(|| format!("{}: {detail}", judgement.verdict))
}
