//! Bit and logical instructions.

use dissent_case::{Inst, Op};

use super::{partial, total, total_or, undefined_result};
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    match inst.op {
        Op::Not | Op::LogicalNot => total(d, inst, |[a]| !a),
        Op::BitwiseAnd => total(d, inst, |[a, b]| a & b),
        Op::BitwiseOr => total(d, inst, |[a, b]| a | b),
        Op::BitwiseXor | Op::LogicalNotEqual => total(d, inst, |[a, b]| a ^ b),
        Op::LogicalEqual => total(d, inst, |[a, b]| !(a ^ b)),
        Op::LogicalAnd => {
            total_or(d, inst, |[a, b]| a & b, |_, values| Value::decided_by(false, values.iter().copied()))
        }
        Op::LogicalOr => total_or(d, inst, |[a, b]| a | b, |_, values| Value::decided_by(true, values.iter().copied())),
        Op::Any | Op::All => {
            let (result, [vector], decisive) = (d.result(inst)?, d.operands(inst, 0)?, inst.op == Op::Any);
            action(move |m| {
                m.each_lane(|m, lane| {
                    let answer = Value::decided_by(decisive, vector.regs().map(|reg| m.regs.get(reg, lane)));
                    m.regs.set(result.first, lane, answer);
                    Ok(())
                })
            })
        }
        Op::BitCount => total(d, inst, |[a]| a.count_ones().into()),
        Op::BitReverse => {
            let unused = 64 - d.result(inst)?.scalar.width();
            total(d, inst, move |[a]| a.reverse_bits() >> unused)
        }
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => shift(d, inst),
        Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => field(d, inst),
        _ => Ok(None),
    }
}

fn shift(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let scalar = d.result(inst)?.scalar;
    let width = u64::from(scalar.width());
    match inst.op {
        Op::ShiftLeftLogical => partial(d, inst, move |[a, by]| (by < width).then(|| a << by), undefined_result),
        Op::ShiftRightLogical => partial(d, inst, move |[a, by]| (by < width).then(|| a >> by), undefined_result),
        _ => partial(
            d,
            inst,
            move |[a, by]| (by < width).then(|| (scalar.sign_extend(a) >> by) as u64),
            undefined_result,
        ),
    }
}

fn field(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let width = u64::from(d.result(inst)?.scalar.width());
    // The mask of a field, at the lowest bit.
    let ones = move |offset: u64, count: u64| {
        (offset.saturating_add(count) <= width).then(|| u64::MAX.unbounded_shr(64 - count as u32))
    };
    if inst.op == Op::BitFieldInsert {
        let insert = move |[base, insert, offset, count]: [u64; 4]| {
            let field = ones(offset, count)?.unbounded_shl(offset as u32);
            Some(base & !field | insert.unbounded_shl(offset as u32) & field)
        };
        return partial(d, inst, insert, undefined_result);
    }
    let is_signed = inst.op == Op::BitFieldSExtract;
    let extract = move |[base, offset, count]: [u64; 3]| {
        let ones = ones(offset, count)?;
        let field = base.unbounded_shr(offset as u32) & ones;
        Some(if is_signed && field > ones >> 1 { field | !ones } else { field })
    };
    partial(d, inst, extract, undefined_result)
}
