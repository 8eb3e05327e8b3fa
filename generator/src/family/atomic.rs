//! Atomics whose results do not depend on the order of invocations.

use dissent_case::{
    Capability, Op, Opcode, Scalar, Words, feature,
    spirv::{Scope, StorageClass},
};

use super::{Family, always, core, in_kernel, memory::can_synchronize, op_of};
use crate::{
    builder::Builder,
    interface::Table,
    place::{Place, Pointer},
    plan::Stage,
    types::Ty,
    value::{Facts, Value},
};

/// Any number of one of these leave the same value in any order.
const COMMUTATIVE: &[Op] = {
    use Op::*;
    &[
        AtomicIAdd,
        AtomicISub,
        AtomicIIncrement,
        AtomicIDecrement,
        AtomicSMin,
        AtomicUMin,
        AtomicSMax,
        AtomicUMax,
        AtomicAnd,
        AtomicOr,
        AtomicXor,
    ]
};

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |_| 2,
        probes: true,
        rows: &[
            core(COMMUTATIVE, 1, always, total),
            core(COMMUTATIVE, 1, |b| can_synchronize(b) && !b.plan.is_tiny, workgroup_total),
            core(COMMUTATIVE, 1, has_own_memory, alone),
            core(&[AtomicLoad, AtomicStore, AtomicExchange, AtomicCompareExchange], 2, has_own_memory, alone),
            core(&[AtomicFlagTestAndSet, AtomicFlagClear], 1, in_kernel, flag),
        ],
    }
};

/// The atomics of a fragment's helper invocations return nothing defined.
fn has_own_memory(b: &Builder) -> bool {
    b.plan.stage != Stage::Fragment
}

fn atomic_type(b: &mut Builder, feature: &str) -> Ty {
    let ty = b.int_type().component();
    let is_wide =
        ty.width() == 64 && (b.plan.is_kernel() || b.has_feature(feature)) && b.try_require(Capability::Int64Atomics);
    if is_wide { ty } else { ty.with(if ty.scalar.is_signed() { Scalar::I32 } else { Scalar::U32 }) }
}

/// A relaxed atomic, with whatever values it takes. `Store` and `FlagClear` give nothing.
fn atomic(b: &mut Builder, op: Op, pointer: Pointer) -> Option<Value> {
    let scope = if pointer.class == StorageClass::Workgroup { Scope::Workgroup } else { Scope::Device };
    let (scope, relaxed) = (b.uint(scope as u32).id.0, b.uint(0).id.0);
    let mut args = Words::from_slice(&[pointer.id.0, scope, relaxed]);
    match op {
        Op::AtomicLoad
        | Op::AtomicIIncrement
        | Op::AtomicIDecrement
        | Op::AtomicFlagClear
        | Op::AtomicFlagTestAndSet => {}
        Op::AtomicCompareExchange => {
            args.extend([relaxed, b.operand(pointer.ty).id.0, b.int_in(pointer.ty, 0, 2).id.0])
        }
        _ => args.push(b.value(pointer.ty).id.0),
    }
    if !op.has_result() {
        b.effect(op, &args);
        return None;
    }
    Some(b.op_with(op, if op == Op::AtomicFlagTestAndSet { Ty::BOOL } else { pointer.ty }, &args, &[], &[]))
}

/// All invocations update one number, and none looks at what it was.
fn total(b: &mut Builder, op: Opcode) {
    let ty = atomic_type(b, feature::BUFFER_INT64_ATOMICS);
    let place = b.add_member(Table::Totals, ty, Some(Facts::Unknown));
    let pointer = b.pointer_to(place);
    atomic(b, op_of(op), pointer);
}

/// The same in workgroup memory, where the total can be read after a barrier.
fn workgroup_total(b: &mut Builder, op: Opcode) {
    let ty = atomic_type(b, feature::SHARED_INT64_ATOMICS);
    let Some(array) = b.workgroup_array(ty) else { return };
    let place = Place::variable(array, StorageClass::Workgroup, ty);
    let (own, initial) = (b.local_index(), b.value(ty));
    let own = b.pointer_along(place, &[own], ty);
    b.store(own, initial);
    b.barrier();
    let target = b.index_below(b.plan.workgroup_invocations().min(3));
    let target = b.pointer_along(place, &[target], ty);
    atomic(b, op_of(op), target);
    b.barrier();
    let result = b.load(target);
    b.keep(result);
    b.barrier();
}

/// On a number that no other invocation touches, so that what it returns is known.
fn alone(b: &mut Builder, op: Opcode) {
    let ty = atomic_type(b, feature::BUFFER_INT64_ATOMICS);
    let content = if op_of(op) == Op::AtomicCompareExchange { Facts::int(0, 2) } else { Facts::Unknown };
    let place = b.add_member(Table::Outputs, ty, Some(content));
    let pointer = b.pointer_to(place);
    let second = b.dice.chance(30).then(|| b.dice.pick(COMMUTATIVE));
    for op in [op_of(op)].into_iter().chain(second) {
        if let Some(old) = atomic(b, op, pointer) {
            b.keep(old);
        }
    }
}

fn flag(b: &mut Builder, _: Opcode) {
    let place = b.add_member(Table::Outputs, Ty::U32, None);
    let pointer = b.pointer_to(place);
    // Which bits stand for a set flag is the device's choice, so it ends clear.
    for op in [Op::AtomicFlagClear, Op::AtomicFlagTestAndSet, Op::AtomicFlagTestAndSet, Op::AtomicFlagClear] {
        if let Some(was_set) = atomic(b, op, pointer) {
            b.keep(was_set);
        }
    }
}
