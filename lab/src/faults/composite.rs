//! Folds of swizzles, inserts and extracts that lose track of a component.

use dissent_case::{Inst, Op, Type, spirv::Decoration};
use dissent_rewrite::Builder;

use super::{Effect, Fault, plain, shaped};
use crate::pass::{Pass::*, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    shaped("shuffle-of-shuffle", "chained swizzles composed in the wrong order", Insts(shuffle_of_shuffle)),
    shaped("shuffle-unequal-sources", "a shuffle's second source counted from the length of the wrong vector", Insts(shuffle_unequal_sources)),
    shaped("extract-of-construct", "an extract from a constructor with vector parts is off by one (SPIRV-Tools 3631)", Insts(extract_of_construct)),
    shaped("extract-of-insert", "an extract forwarded from an insert at another index", Insts(extract_of_insert)),
    shaped("insert-chain", "dead-insert elimination that drops an insert at another index", Insts(insert_chain)),
    shaped("insert-into-null", "an insert into a null constant folds to null", Insts(insert_into_null)),
    plain("dynamic-index-wraps", "a dynamic component index masked as if the vector had two", Insts(dynamic_index_wraps)),
    plain("select-first-condition", "a vector select scalarized with its first condition only", Insts(select_first_condition)),
    plain("any-skips-last", "a reduction over a vector that stops one component early", Insts(any_skips_last)),
    plain("specialization-ignored", "specialization constants frozen at their defaults", Whole(specialization_ignored)),
    shaped("crash-insert-into-null", "a folder that takes the parts of a null aggregate, which has none", Insts(insert_into_null_aggregate)).instead(Effect::Crashes),
];

fn shuffle_of_shuffle(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [first] = operands(b, inst, Op::VectorShuffle)?;
    let (outer, inner) = (&inst.args[2..], def(b, first.id, Op::VectorShuffle)?);
    when(outer.len() == first.count as usize && outer.iter().all(|&position| position < first.count))?;
    let reversed: Option<Vec<u32>> =
        inner.args[2..].iter().map(|&position| outer.get(position as usize).copied()).collect();
    let reversed = reversed?;
    let sources = b.value(inner.arg(0))?.count + b.value(inner.arg(1))?.count;
    when(reversed.iter().all(|&position| position < sources))?;
    edit(b, inst, |copy| copy.args = inner.args[..2].iter().copied().chain(reversed).collect())
}

pub(super) fn shuffle_unequal_sources(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [first, second] = operands(b, inst, Op::VectorShuffle).filter(|[first, second]| first.count > second.count)?;
    edit(b, inst, |copy| {
        let from_second = copy.args[2..].iter_mut().filter(|at| (first.count..u32::MAX).contains(at));
        from_second.for_each(|position| *position -= first.count - second.count);
    })
}

fn extract_of_construct(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [vector] = operands(b, inst, Op::CompositeExtract)?;
    let [first] = inner(b, vector, Op::CompositeConstruct).filter(|[first]| first.count > 1)?;
    when(inst.word(1) >= first.count)?;
    set_word(b, inst, 1, inst.word(1) - 1)
}

pub(super) fn extract_of_insert(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::CompositeExtract)?;
    let insert = def(b, inst.arg(0), Op::CompositeInsert).filter(|insert| insert.args[2..] != inst.args[1..])?;
    let inserted = b.value(insert.arg(0)).filter(|inserted| inserted.ty == inst.ty)?;
    give(b, inst, inserted)
}

fn insert_chain(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::CompositeInsert)?;
    let earlier = def(b, inst.arg(1), Op::CompositeInsert).filter(|earlier| earlier.word(2) > inst.word(2))?;
    set_word(b, inst, 1, earlier.word(1))
}

fn insert_into_null(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::CompositeInsert)?;
    let null = def(b, inst.arg(1), Op::ConstantNull)?.id;
    b.code.push(Inst::new(Op::CopyObject, inst.ty, inst.id, &[null.0]));
    Some(())
}

fn insert_into_null_aggregate(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(matches!(b.index.ty(inst.ty), Type::Struct { .. } | Type::Array { .. }))?;
    insert_into_null(b, inst)
}

fn dynamic_index_wraps(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, index] = operands(b, inst, Op::VectorExtractDynamic).filter(|[vector, _]| vector.count > 2)?;
    let wrapped = b.with_constant(Op::BitwiseAnd, index, 1);
    set_word(b, inst, 1, wrapped.id.0)
}

fn select_first_condition(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [condition, yes, no] = operands(b, inst, Op::Select).filter(|[condition, _, _]| condition.count > 1)?;
    let first = b.component(condition, 0);
    let wrong = b.select(first, yes, no);
    give(b, inst, wrong)
}

fn any_skips_last(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [vector] = operands(b, inst, Op::Any).filter(|[vector]| vector.count > 2)?;
    let no = b.constant(vector.scalar, 0);
    let shortened = b.like(vector, Op::CompositeInsert, &[no.0, vector.id.0, vector.count - 1]);
    set_word(b, inst, 0, shortened.id.0)
}

fn specialization_ignored(b: &mut Builder) {
    super::memory::strip(b, Decoration::SpecId);
}
