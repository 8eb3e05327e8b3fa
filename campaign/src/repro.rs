//! What a report carries to convince its reader.

use dissent_case::{
    Case, Cell, ResourceId, Verdict,
    report::{ComparedValue, Repro},
};

use crate::{Identity, Judgement, Mismatch};

/// The most values in a report.
const MAX_VALUES: usize = 512;
const MAX_LOG_BYTES: usize = 16 << 10;

/// `case` is the one that the target saw.
pub fn repro(case: &Case, judgement: &Judgement, identity: &Identity) -> Repro {
    let mut caveats = judgement.allowed.assumptions.clone();
    caveats.extend(case.notes.iter().filter(|note| note.starts_with("Lowered")).cloned());
    if judgement.has_own_lanes {
        caveats.push("The allowed values follow the subgroups that the driver was seen to form.".to_owned());
    }
    let differing = |&(position, _): &(usize, &Vec<u8>)| {
        case.resources[position].image().is_some() && judgement.wrong.iter().any(|wrong| wrong.resource.0 == position)
    };
    let images = judgement.outputs.iter().flatten().enumerate().filter(differing);
    let message = match judgement.verdict {
        Verdict::Crash => "",
        _ => judgement.detail.as_str(),
    };
    let log =
        if judgement.log.contains(message) { judgement.log.clone() } else { format!("{}\n{message}", judgement.log) };
    Repro {
        case: judgement.pinned(case).to_string(),
        instructions: case.instruction_count() as u32,
        reference: dissent_interpreter::VERSION,
        culprit: identity.culprit.map(|id| id.0),
        pass: identity.pass.clone(),
        values: compared_values(case, judgement),
        images: images.map(|(position, bytes)| (case.resources[position].name.clone(), bytes.clone())).collect(),
        backtrace: judgement.crash.as_ref().map(|crash| crash.frames.clone()).unwrap_or_default(),
        log: log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..].trim().to_owned(),
        caveats,
    }
}

impl Judgement {
    /// `case` with what is allowed as its expectations, and with the subgroup size that they rest on.
    pub fn pinned(&self, case: &Case) -> Case {
        let watched: Vec<ResourceId> = self.wrong.iter().map(|wrong| wrong.resource).collect();
        let mut case = Case { expectations: self.allowed.to_expectations(case, &watched), ..case.clone() };
        if self.allowed.depends_on_subgroups {
            case.requires.subgroup_sizes = [self.subgroup_size].into();
        }
        case
    }
}

/// The first wrong values, among the right ones of the same resources.
pub fn compared_values(case: &Case, judgement: &Judgement) -> Vec<ComparedValue> {
    let value = |resource: ResourceId, cell: &Cell, actual: String, wrong| ComparedValue {
        resource: case[resource].name.clone(),
        offset: cell.offset,
        step: cell.writer.map(|writer| writer.step),
        invocation: cell.writer.map(|writer| writer.invocation),
        scalar: cell.scalar,
        allowed: cell.allow.show(cell.scalar),
        actual,
        wrong,
    };
    let wrong = &judgement.wrong[..judgement.wrong.len().min(MAX_VALUES / 2)];
    let is_poisoned = matches!(judgement.mismatch, Some(Mismatch::Poisoned(_)));
    let shown = |cell: &Cell, bits| if is_poisoned { "undefined".to_owned() } else { cell.scalar.show(bits) };
    let mut values: Vec<_> =
        wrong.iter().map(|at| (at.resource, value(at.resource, &at.cell, shown(&at.cell, at.actual), true))).collect();
    if let Some(first) = wrong.first() {
        let cells = &judgement.allowed.resources[first.resource.0];
        let start = cells.partition_point(|cell| cell.offset < first.cell.offset).saturating_sub(MAX_VALUES / 8);
        let is_wrong = |cell: &Cell| {
            judgement.wrong.iter().any(|at| at.resource == first.resource && at.cell.offset == cell.offset)
        };
        for cell in cells[start..].iter().take(MAX_VALUES / 2).filter(|cell| !is_wrong(cell)) {
            // A tool's output was interpreted, and gave something that is allowed.
            let read =
                judgement.outputs.as_ref().map(|outputs| cell.scalar.show(cell.read(&outputs[first.resource.0])));
            values.push((
                first.resource,
                value(first.resource, cell, read.unwrap_or_else(|| cell.allow.show(cell.scalar)), false),
            ));
        }
    }
    values.sort_by_key(|(resource, value)| (*resource, value.offset));
    values.into_iter().map(|(_, value)| value).collect()
}
