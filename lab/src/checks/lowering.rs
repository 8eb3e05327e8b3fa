//! Lowering must keep the meaning of a case, and leave nothing that the device lacks.

use std::collections::BTreeMap;

use anyhow::Result;
use dissent_case::{Api, Capability, Case, Device};
use dissent_targets::Validator;

use super::{Cases, Failure, Subject, invalidity, reference};

/// What is lowered: each capability, with the extension that brings it.
const LOWERED: [(Capability, &str); 4] = [
    (Capability::LongVectorEXT, "SPV_EXT_long_vector"),
    (Capability::GroupNonUniformPartitionedEXT, "SPV_NV_shader_subgroup_partitioned"),
    (Capability::ImageGatherLinearQCOM, "SPV_QCOM_image_processing3"),
    (Capability::ImageGatherExtendedModesQCOM, "SPV_QCOM_image_processing3"),
];

#[derive(Default)]
pub struct Report {
    /// For each capability, the cases that had it.
    pub lowered: BTreeMap<Capability, u64>,
    /// The output values that are checked, before and after.
    pub checked: [usize; 2],
    pub failures: Vec<Failure>,
}

pub fn run(cases: &Cases, validator: &Validator) -> Result<Report> {
    let (mut report, device) = (Report::default(), without_extensions());
    for seed in cases.seeds() {
        let case = cases.generate(seed);
        let declares = |wanted: &Capability| {
            case.modules.iter().any(|module| module.declared_capabilities().any(|c| c == *wanted))
        };
        let present: Vec<Capability> = LOWERED.iter().map(|row| row.0).filter(declares).collect();
        if present.is_empty() {
            continue;
        }
        present.into_iter().for_each(|capability| *report.lowered.entry(capability).or_default() += 1);
        let Some(subject) = cases.judge(seed, case, &mut report.failures)? else { continue };
        let lowered = dissent_rewrite::lower(&subject.case, &device).unwrap_or_else(|| subject.case.clone());
        let problem = (lowered.unmet(&device).map(|lack| format!("still needs {lack}")))
            .or_else(|| invalidity(validator, &lowered))
            .or_else(|| change_of_meaning(&subject, &lowered, &mut report));
        if let Some(problem) = problem {
            report.failures.push(cases.failure(
                seed,
                problem,
                &[("original", &subject.case), ("lowered", &lowered)],
            )?);
        }
    }
    Ok(report)
}

fn change_of_meaning(subject: &Subject, lowered: &Case, report: &mut Report) -> Option<String> {
    match reference(lowered, &subject.device) {
        Ok(allowed) => report.checked[1] += allowed.checked(),
        Err(stop) => return Some(stop.to_string()),
    }
    report.checked[0] += subject.allowed.checked();
    subject.objection(lowered)
}

/// A device with everything but what is lowered.
pub(super) fn without_extensions() -> Device {
    let except = LOWERED.iter().flat_map(|(capability, extension)| [capability.name(), extension]).map(str::to_owned);
    Device { except: except.collect(), ..Device::universal(Api::Vulkan) }
}
