//! Wrong alias analysis, layout and atomics.

use dissent_case::{
    Function, Id, Index, Inst, Op,
    spirv::{Decoration, StorageClass},
};
use dissent_rewrite::Builder;

use super::{Fault, plain, shaped};
use crate::pass::{Pass::*, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    shaped("load-across-partial-store", "a load reused across a store to part of the same variable", Functions(load_across_partial_store)),
    shaped("load-across-call", "a variable's value kept across a call that writes it", Functions(load_across_call)),
    shaped("store-before-dynamic-load", "a store judged dead though a load with a dynamic index may read it", Functions(store_before_dynamic_load)),
    shaped("pointer-argument-by-value", "an inliner that copies a pointer argument in and never out", Insts(pointer_argument_by_value)),
    plain("row-major-ignored", "a square matrix loaded or stored by columns whatever its decoration", Whole(row_major_ignored)),
    plain("private-initializer-lost", "a private variable's initializer replaced by zeros", Whole(private_initializer_lost)),
    plain("copy-memory-dropped", "dead-code elimination that does not know that OpCopyMemory writes", Insts(|_, i| when(i.op == Op::CopyMemory))),
    plain("barrier-dropped", "a barrier judged redundant", Insts(|_, i| when(i.op == Op::ControlBarrier))),
    plain("atomic-max-signedness", "an atomic maximum of the wrong signedness", Insts(|b, i| swap(b, i, Op::AtomicUMax, Op::AtomicSMax))),
    plain("atomic-sub-adds", "an atomic subtraction lowered to an addition without the negation", Insts(|b, i| swap(b, i, Op::AtomicISub, Op::AtomicIAdd))),
];

pub(super) fn strip(b: &mut Builder, decoration: Decoration) {
    b.module.annotations.retain(|inst| inst.op != Op::Decorate || inst.word(1) != decoration as u32);
}

/// The variable or parameter that a pointer leads into.
fn base(index: &Index, mut pointer: Id) -> Id {
    while let Some(chain) = index.def(pointer).filter(|inst| inst.op.name().ends_with("AccessChain")) {
        pointer = chain.arg(0);
    }
    pointer
}

fn same_place(index: &Index, first: Id, second: Id) -> bool {
    let chain = |id| index.def(id).filter(|inst| inst.op.name().ends_with("AccessChain")).map(|inst| &inst.args);
    first == second || chain(first).is_some() && chain(first) == chain(second)
}

/// Forwards each load from the last access to its place in the block, if an instruction that `hides` lies between.
fn forward_across(index: &Index, function: &mut Function, hides: &dyn Fn(&Inst, Id) -> bool) {
    for insts in function.blocks.iter_mut().map(|block| &mut block.insts) {
        for at in (0..insts.len()).rev() {
            let (before, load, pointer) = (&insts[..at], &insts[at], insts[at].arg(0));
            let accesses =
                |inst: &Inst| matches!(inst.op, Op::Load | Op::Store) && same_place(index, inst.arg(0), pointer);
            if load.op == Op::Load
                && let Some(last) = before.iter().rposition(accesses)
                && before[last + 1..].iter().any(|inst| hides(inst, pointer))
            {
                let stale = if before[last].op == Op::Load { before[last].id } else { before[last].arg(1) };
                insts[at] = Inst::new(Op::CopyObject, load.ty, load.id, &[stale.0]);
            }
        }
    }
}

pub(super) fn load_across_partial_store(b: &mut Builder, function: &mut Function) {
    let index = b.index;
    forward_across(index, function, &|inst, pointer| {
        inst.op == Op::Store && base(index, inst.arg(0)) == base(index, pointer)
    });
}

fn load_across_call(b: &mut Builder, function: &mut Function) {
    let is_own =
        |pointer| matches!(b.index.pointer(pointer), Some((StorageClass::Function | StorageClass::Private, _)));
    forward_across(b.index, function, &|inst, pointer| inst.op == Op::FunctionCall && is_own(pointer));
}

fn store_before_dynamic_load(b: &mut Builder, function: &mut Function) {
    let is_dynamic = |pointer| {
        let chain = def(b, pointer, Op::AccessChain)?;
        Some(chain.args[1..].iter().any(|&step| b.index.constant(Id(step)).is_none()))
    };
    for block in &mut function.blocks {
        let mut read = Vec::new();
        for inst in block.insts.iter_mut().rev() {
            let variable = base(b.index, inst.arg(0));
            if inst.op == Op::Load && is_dynamic(inst.arg(0)) == Some(true) {
                read.push(variable);
            } else if inst.op == Op::Store && is_dynamic(inst.arg(0)) == Some(false) && read.contains(&variable) {
                *inst = Inst::effect(Op::Nop, &[]);
            }
        }
        block.insts.retain(|inst| inst.op != Op::Nop);
    }
}

fn pointer_argument_by_value(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::Store)?;
    def(b, base(b.index, inst.arg(0)), Op::FunctionParameter).map(drop)
}

fn row_major_ignored(b: &mut Builder) {
    let index = b.index;
    let is_square = |ty| {
        let column = index.member(ty, 0)?;
        Some(index.def(ty)?.op == Op::TypeMatrix && index.member_count(ty) == index.member_count(column))
    };
    for inst in b.module.annotations.iter_mut().filter(|inst| inst.op == Op::MemberDecorate) {
        if inst.word(2) == Decoration::RowMajor as u32
            && index.member(inst.arg(0), inst.word(1)).and_then(is_square) == Some(true)
        {
            inst.args[2] = Decoration::ColMajor as u32;
        }
    }
}

fn private_initializer_lost(b: &mut Builder) {
    let index = b.index;
    for (position, inst) in index.module.globals.iter().enumerate().rev() {
        if let (Op::Variable, Some((StorageClass::Private, ty))) = (inst.op, index.pointer(inst.id))
            && index.def(inst.arg(1)).is_some_and(|initializer| initializer.op != Op::ConstantNull)
        {
            let null = b.fresh();
            b.module.globals[position].args[1] = null.0;
            b.module.globals.insert(position, Inst::new(Op::ConstantNull, ty, null, &[]));
        }
    }
}
