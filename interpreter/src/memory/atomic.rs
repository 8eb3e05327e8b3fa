//! Atomic instructions. They order nothing but their own location: see `docs/reference.md`.

use dissent_case::{Id, Inst, Op, Scalar, spirv::Scope};

use super::{
    Memory, Place, StoreId,
    contention::{Atomic, Effect},
    order::{Access, Spread},
};
use crate::{
    Result,
    decode::Decoder,
    float::Fold,
    integer::Combine,
    machine::{Action, action},
    stop::Fault,
    value::Value,
};

#[derive(Clone, Copy)]
enum Update {
    Load,
    Set,
    CompareExchange,
    Combine(Combine),
    Subtract,
    Float(Fold),
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    /// The value that an instruction brings: at a position among its operands, or fixed.
    enum Source {
        At(usize),
        Fixed(u64),
    }
    use Source::{At, Fixed};
    let (update, source) = match inst.op {
        Op::AtomicLoad => (Update::Load, Fixed(0)),
        Op::AtomicStore | Op::AtomicExchange => (Update::Set, At(3)),
        Op::AtomicFlagTestAndSet => (Update::Set, Fixed(1)),
        Op::AtomicFlagClear => (Update::Set, Fixed(0)),
        Op::AtomicCompareExchange => (Update::CompareExchange, At(4)),
        Op::AtomicIIncrement => (Update::Combine(Combine::Add), Fixed(1)),
        Op::AtomicIDecrement => (Update::Subtract, Fixed(1)),
        Op::AtomicIAdd => (Update::Combine(Combine::Add), At(3)),
        Op::AtomicISub => (Update::Subtract, At(3)),
        Op::AtomicSMin => (Update::Combine(Combine::SMin), At(3)),
        Op::AtomicUMin => (Update::Combine(Combine::UMin), At(3)),
        Op::AtomicSMax => (Update::Combine(Combine::SMax), At(3)),
        Op::AtomicUMax => (Update::Combine(Combine::UMax), At(3)),
        Op::AtomicAnd => (Update::Combine(Combine::And), At(3)),
        Op::AtomicOr => (Update::Combine(Combine::Or), At(3)),
        Op::AtomicXor => (Update::Combine(Combine::Xor), At(3)),
        Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => {
            let scalar = d.result(inst)?.scalar;
            (Update::Float(d.floats.fold(d.index, inst, scalar)), At(3))
        }
        _ => return Ok(None),
    };
    let pointer = d.operand(inst.arg(0))?.first;
    let pointee = d.pointee(inst.arg(0))?;
    let (scalar, 1) = d.shape(pointee.layout.ty)? else { return Err(Fault::unsupported("an atomic on a vector")) };
    let scope = match d.scope(inst.arg(1))? {
        Scope::Invocation => Spread::Invocation,
        Scope::Subgroup => Spread::Subgroup,
        Scope::Workgroup => Spread::Workgroup,
        _ => Spread::Device,
    };
    let (operand, fixed, stored) = match source {
        At(position) => (Some(d.operand(inst.arg(position))?.first), 0, inst.arg(position)),
        Fixed(bits) => (None, bits, Id::NONE),
    };
    let stored = if matches!(update, Update::Set) { stored } else { Id::NONE };
    let comparator = if inst.op == Op::AtomicCompareExchange { d.operand(inst.arg(5))?.first } else { pointer };
    let result = if inst.id.is_some() { Some(d.result(inst)?) } else { None };
    let (is_used, is_flag) = (d.is_used(inst.id), matches!(inst.op, Op::AtomicFlagTestAndSet | Op::AtomicFlagClear));
    d.has_hidden_order |= d.constant_bits(inst.arg(2)) != Some(0);
    action(move |m| {
        m.depends_on_subgroups |= scope == Spread::Subgroup;
        m.each_lane(|m, lane| {
            let value = operand.map_or(Value::Exact(fixed), |reg| m.regs.get(reg, lane));
            let place =
                m.memory.locate_scalar(m.regs.get(pointer, lane), scalar, lane, !matches!(update, Update::Load))?;
            let old = m.memory.stores[place.store.0 as usize].get(place.offset, scalar)?;
            let (new, effect) = match update {
                Update::Load => (old, Effect::Load),
                // Which bits stand for a set flag is the device's choice; only a test may look at them.
                Update::Set if is_flag && fixed == 1 => (Value::Between(1, i32::MAX), Effect::Set(value)),
                Update::Set => (value, Effect::Set(value)),
                Update::CompareExchange => compare_exchange(old, m.regs.get(comparator, lane), value),
                Update::Combine(combine) => (combine.values(scalar, old, value), Effect::Commutative(combine)),
                Update::Subtract => {
                    let negated = value.exact().map_or(value, |bits| Value::Exact(bits.wrapping_neg()));
                    (Combine::Add.values(scalar, old, negated), Effect::Commutative(Combine::Add))
                }
                Update::Float(fold) => (fold.apply(&[old, value]), Effect::Other),
            };
            let atomic = Atomic { effect, scalar, scope, is_used };
            let returned = m.memory.apply(Place { coherent: true, ..place }, lane, &atomic, [old, new], stored)?;
            if let Some(result) = result {
                m.regs.set(result.first, lane, if is_flag { flag_state(returned) } else { returned });
            }
            Ok(())
        })
    })
}

fn flag_state(value: Value) -> Value {
    match value {
        Value::Exact(0) => value,
        Value::Between(1, _) => Value::Exact(1),
        _ => Value::unknown(&[value]),
    }
}

fn compare_exchange(old: Value, comparator: Value, value: Value) -> (Value, Effect) {
    match (old, comparator) {
        (Value::Exact(a), Value::Exact(b)) if a == b => (value, Effect::Other),
        (Value::Exact(_), Value::Exact(_)) => (old, Effect::FailedCompare),
        _ => (Value::unknown(&[old, comparator, value]), Effect::Other),
    }
}

impl Memory {
    /// Carries out an atomic that turns `old` into `new`, and gives its result.
    fn apply(&mut self, place: Place, lane: usize, atomic: &Atomic, [old, new]: [Value; 2], id: Id) -> Result<Value> {
        let scalar: Scalar = atomic.scalar;
        if place.store == StoreId::PRIVATE {
            return self.write(place, scalar, lane, new, id).map(|()| old);
        }
        if self.invocations[lane].is_helper {
            return Ok(Value::Poison);
        }
        let settled = self.contention.note(&self.clock, place, lane, atomic)?;
        if atomic.effect == Effect::Load || (atomic.effect == Effect::FailedCompare && settled.stored) {
            self.histories[place.store.0 as usize].note(&self.clock, place, scalar, lane, Access::AtomicRead, None)?;
        } else {
            let new = if settled.stored { new } else { Value::unknown(&[old, new]) };
            self.write_shared(place, scalar, lane, new, id, Access::AtomicWrite)?;
        }
        Ok(if settled.returned { old } else { Value::unknown(&[old]) })
    }
}
