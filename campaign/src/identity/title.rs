//! Titles of wrong results, such as "f64 RoundEven: 1.5 gives 1, must be 2".

use dissent_case::{Allow, Atom, Case, Device, Id, Index, ModuleId, Op, Scalar};
use dissent_interpreter::{self as interpreter, Options};

use super::Pattern;
use crate::{Judgement, Mismatch};

/// More operands than this do not fit a title.
const MAX_INPUTS: usize = 3;

pub fn of_wrong_result(case: &Case, device: &Device, judgement: &Judgement, pattern: &Pattern) -> String {
    let Some(wrong) = judgement.wrong.first() else { return format!("{}: {}", pattern.describe(), judgement.detail) };
    let index = Index::new(&case[ModuleId(0)]);
    let culprit = pattern.culprit.and_then(|id| index.def(id)).filter(|_| !pattern.has_control());
    let scalar =
        culprit.and_then(|inst| Atom::of(inst, &index).scalar).map_or(String::new(), |scalar| format!("{scalar} "));
    let is_bool = culprit.is_some_and(|inst| index.scalar(inst.ty) == Some(Scalar::Bool));
    let shown_as = if is_bool && wrong.actual <= 1 { Scalar::Bool } else { wrong.cell.scalar };
    let actual = match judgement.mismatch {
        Some(Mismatch::Poisoned(_)) => "an undefined value".to_owned(),
        _ => shown_as.show(wrong.actual),
    };
    let lead = match wrong.cell.writer.filter(|writer| writer.invocation > 0) {
        Some(writer) => format!("invocation {} ", writer.invocation),
        None => culprit.and_then(|inst| inputs(case, device, judgement, &index, inst.id)).unwrap_or_default(),
    };
    format!("{scalar}{}: {lead}gives {actual}, must be {}", pattern.describe(), wrong.cell.allow.show(shown_as))
}

/// The scalars that the computation of `culprit` starts from, where they are few.
fn inputs(case: &Case, device: &Device, judgement: &Judgement, index: &Index, culprit: Id) -> Option<String> {
    let writer = judgement.wrong.first()?.cell.writer?;
    let options = Options { focus: Some((writer.step, writer.invocation)), ..Options::default() };
    let (_, trace) = interpreter::trace(case, device, &options).ok()?;
    let (mut shown, mut pending) = (Vec::new(), vec![culprit]);
    while let Some(id) = pending.pop() {
        let inst = index.def(id).filter(|inst| inst.op != Op::Phi && shown.len() <= MAX_INPUTS)?;
        if inst.op == Op::Load || inst.op.is_constant() {
            let (scalar, _) = index.shape(inst.ty).filter(|&(_, count)| count == 1 && id != culprit)?;
            let traced = || trace.values(ModuleId(0), id).and_then(|[_, last]| last.first().copied());
            shown.push(index.constant(id).map(Allow::Exact).or_else(traced)?.show(scalar));
        } else {
            // A group operation's first operand is its scope.
            let operands = index
                .decoder
                .ids(inst)
                .skip(usize::from(inst.op == Op::ExtInst || inst.op.name().starts_with("Group")));
            pending.extend(operands.collect::<Vec<_>>().into_iter().rev());
        }
    }
    (1..=MAX_INPUTS).contains(&shown.len()).then(|| shown.join(", ") + " ")
}
