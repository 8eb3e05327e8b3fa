//! Small function variables that are only loaded and stored, at constant indices, live in registers. That is faster.

use dissent_case::{Id, Inst, Op};

use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    registers::{Operand, Reg},
    stop::Fault,
    value::Value,
};

const SCALAR_LIMIT: u64 = 64;

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    if inst.op == Op::Variable {
        return variable(d, inst);
    }
    if !matches!(inst.op, Op::Load | Op::Store | Op::AccessChain | Op::InBoundsAccessChain) {
        return Ok(None);
    }
    let Some(&place) = d.promoted.get(&inst.arg(0)) else { return Ok(None) };
    match inst.op {
        Op::Load => copy(d.result(inst)?, place),
        Op::Store => copy(place, d.operand(inst.arg(1))?),
        _ => {
            let position =
                |&id: &u32| d.constant_bits(Id(id)).and_then(|bits| bits.try_into().ok()).unwrap_or(u32::MAX);
            let path: Vec<u32> = inst.args.iter().skip(1).map(position).collect();
            let part = d.types.part(d.index, place.ty, &path);
            let (first, ty) = part.map_err(|_| Fault::undefined("a constant index is out of bounds"))?;
            let count = d.types.get(ty)?.scalars;
            d.promoted.insert(inst.id, Operand { first: Reg(place.first.0 + first), count, ty, ..place });
            action(|_| Ok(()))
        }
    }
}

fn variable(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let layout = d.pointee(inst.id)?.layout;
    if d.escapes(inst.id)
        || d.types.scalars(layout.ty) > SCALAR_LIMIT
        || d.leaves(layout)?.iter().any(|leaf| leaf.is_relaxed)
    {
        return Ok(None);
    }
    let place = d.allocate(layout.ty)?;
    d.promoted.insert(inst.id, place);
    match inst.args.get(1) {
        Some(&initializer) => copy(place, d.operand(Id(initializer))?),
        None => action(move |m| {
            place.regs().for_each(|reg| m.regs.fill(reg, Value::Poison));
            Ok(())
        }),
    }
}

fn copy(to: Operand, from: Operand) -> Result<Option<Action>> {
    action(move |m| {
        m.copy(to, from);
        Ok(())
    })
}
