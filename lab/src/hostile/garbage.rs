//! Garbage wherever the specification leaves a value undefined.

use dissent_case::{
    Api, Block, Function, Id, Inst, Op, Scalar, Type,
    spirv::{BuiltIn, Decoration, ExecutionModel, MemorySemantics, Scope, StorageClass},
};
use dissent_rewrite::{Builder, sort_globals};

use crate::pass::*;

/// As a float of any width, this is finite, negative and far from the small numbers of most programs.
const GARBAGE: u64 = 0xdead_beef_dead_deef;

/// A constant of any type of a fixed size that has them.
fn garbage(b: &mut Builder, ty: Id) -> Option<Id> {
    let length = match b.index.ty(ty) {
        Type::Scalar(scalar) => return Some(b.constant(scalar, GARBAGE & scalar.mask())),
        Type::Array { length, .. } => b.index.constant(length)? as u32,
        Type::Vector { .. }
            if def(b, ty, Op::TypeVectorIdEXT).is_some_and(|ty| b.index.constant(ty.arg(1)).is_none()) =>
        {
            return None;
        }
        _ => b.index.member_count(ty)?,
    };
    when(length <= 4096)?;
    let members: Vec<Id> =
        (0..length).map(|position| garbage(b, b.index.member(ty, position)?)).collect::<Option<_>>()?;
    Some(b.composite(ty, &members))
}

pub(super) fn undefined(b: &mut Builder) {
    b.rewrite(&mut |b, inst| match inst.op {
        Op::Undef => {
            let value = garbage(b, inst.ty)?;
            edit(b, inst, |copy| (copy.op, copy.args) = (Op::CopyObject, [value.0].into_iter().collect()))
        }
        Op::VectorShuffle => {
            let last = b.value(inst.arg(0))?.count - 1;
            edit(b, inst, |copy| copy.args[2..].iter_mut().filter(|at| **at == u32::MAX).for_each(|at| *at = last))
        }
        _ => None,
    });
    for (position, inst) in b.index.module.globals.iter().enumerate().filter(|(_, inst)| inst.op == Op::Undef) {
        if let Some(value) = garbage(b, inst.ty) {
            let constant = b.module.globals.iter().rfind(|global| global.id == value).cloned();
            b.module.globals[position] = constant.map_or(inst.clone(), |constant| Inst { id: inst.id, ..constant });
        }
    }
    sort_globals(&mut b.module);
}

pub(super) fn results(b: &mut Builder, inst: &Inst) -> Option<()> {
    let width = u64::from(result_scalar(b, inst)?.width());
    let is_undefined = match inst.op {
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
            let count = b.value(inst.arg(1))?;
            when(constant(b, count.id).is_none_or(|count| count >= width))?;
            b.compare_constant(Op::UGreaterThanEqual, count, width)
        }
        Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
            let &[offset, count] = inst.args.last_chunk()?;
            let [offset, count] = [b.value(Id(offset))?, b.value(Id(count))?].map(|part| b.resize(Scalar::U32, part));
            let end = b.binary(Op::IAdd, offset, count);
            b.compare_constant(Op::UGreaterThan, end, width)
        }
        _ => return None,
    };
    // These would stay on the select, where they are not allowed.
    when(
        ![Decoration::NoSignedWrap, Decoration::NoUnsignedWrap].iter().any(|&flag| b.index.is_decorated(inst.id, flag)),
    )?;
    let right = recompute(b, inst)?;
    let junk = b.splat(right, GARBAGE & right.scalar.mask());
    let result = b.select(is_undefined, junk, right);
    give(b, inst, result)
}

fn uninitialised(b: &Builder, inst: &Inst, class: StorageClass) -> Option<Id> {
    when(inst.op == Op::Variable && inst.args[..] == [class as u32])?;
    Some(b.index.pointer(inst.id)?.1)
}

pub(super) fn variables(b: &mut Builder) {
    b.rewrite(&mut |b, inst| {
        let value = garbage(b, uninitialised(b, inst, StorageClass::Function)?)?;
        edit(b, inst, |copy| copy.args.push(value.0))
    });
    for (position, inst) in b.index.module.globals.iter().enumerate() {
        if let Some(value) = uninitialised(b, inst, StorageClass::Private).and_then(|ty| garbage(b, ty)) {
            b.module.globals[position].args.push(value.0);
        }
    }
    sort_globals(&mut b.module);
}

/// The first invocation writes it, in a function of its own, before a barrier.
pub(super) fn workgroup(b: &mut Builder) {
    let module = b.index.module;
    let entries: Vec<_> = module.entries().collect();
    let [entry] = &entries[..] else { return };
    let is_used = |inst: &&Inst| module.version < dissent_case::Version(1, 4) || entry.interface.contains(&inst.id.0);
    for inst in module.globals.iter().filter(is_used).filter(|_| entry.model != Some(ExecutionModel::Fragment)) {
        if let Some(value) = uninitialised(b, inst, StorageClass::Workgroup).and_then(|ty| garbage(b, ty)) {
            b.store(inst.id, value);
        }
    }
    let mut stores = std::mem::take(&mut b.code);
    if stores.is_empty() {
        return;
    }
    let [function, head, body, end] = [(); 4].map(|()| b.fresh());
    stores.push(Inst::effect(Op::Branch, &[end.0]));
    let api = api_of(module);
    let local = b.builtin(api, BuiltIn::LocalInvocationId, 3);
    let is_zero = b.compare_constant(Op::IEqual, local, 0);
    let is_first = b.shaped(Op::All, Scalar::Bool, 1, &[is_zero.id.0]);
    b.code.push(Inst::effect(Op::SelectionMerge, &[end.0, 0]));
    b.code.push(Inst::effect(Op::BranchConditional, &[is_first.id.0, body.0, end.0]));
    let blocks = [(head, std::mem::take(&mut b.code)), (body, stores), (end, vec![Inst::effect(Op::Return, &[])])];
    let void = b.ty(Op::TypeVoid, &[]);
    let signature = b.ty(Op::TypeFunction, &[void.0]);
    b.module.functions.push(Function {
        def: Inst::new(Op::Function, void, function, &[0, signature.0]),
        params: Vec::new(),
        blocks: blocks.map(|(label, insts)| Block { label, insts }).into(),
    });
    b.emit(Op::FunctionCall, void, &[function]);
    let scope = b.uint(Scope::Workgroup as u32);
    let semantics = b.uint((MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY).bits());
    b.code.push(Inst::effect(Op::ControlBarrier, &[scope.0, scope.0, semantics.0]));
    b.prepend_to(entry.function);
}

/// A kernel's vector of three takes the room of four, and a store may write all of it.
pub(super) fn padding(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::Store && api_of(b.index.module) == Api::OpenCl)?;
    let value = b.value(inst.arg(1)).filter(|value| value.count == 3 && value.scalar != Scalar::Bool)?;
    let (class, _) = b.index.pointer(inst.arg(0))?;
    let junk = b.constant(value.scalar, GARBAGE & value.scalar.mask());
    let padded = b.shaped(Op::CompositeConstruct, value.scalar, 4, &[value.id.0, junk.0]);
    let ty = b.pointer(class, padded.ty);
    let pointer = b.emit(Op::Bitcast, ty, &[inst.arg(0)]);
    edit(b, inst, |copy| copy.args[..2].copy_from_slice(&[pointer.0, padded.id.0]))
}
