//! `RelaxedPrecision` on integers and on moves (SPIR-V, section 2.14). Float arithmetic has its own rules.

use dissent_case::{Id, Inst, Op, Scalar};

use super::{Decoder, Layout};
use crate::{Result, float, machine::Action, registers::Operand, value::Value};

/// A value that has passed through a place of relaxed precision.
pub fn relax(scalar: Scalar, value: Value) -> Value {
    match scalar {
        Scalar::F32 => float::relaxed(value),
        Scalar::I32 | Scalar::U32 if !fits(scalar, value) => Value::unknown(&[value]),
        _ => value,
    }
}

/// Whether an integer survives being cut to 16 bits and extended again.
fn fits(scalar: Scalar, value: Value) -> bool {
    let range = if scalar.is_signed() { -0x8000..0x8000 } else { 0..0x1_0000 };
    value.exact().is_some_and(|bits| range.contains(&scalar.to_int(bits)))
}

/// The signedness with which an instruction reads its integers, where that matters.
fn reading(op: Op) -> &'static [Scalar] {
    match op {
        Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::Not | Op::ShiftLeftLogical => &[],
        Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor | Op::IEqual | Op::INotEqual => &[],
        Op::SDiv | Op::SRem | Op::SMod | Op::ShiftRightArithmetic | Op::SConvert | Op::ConvertSToF => &[Scalar::I32],
        Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan | Op::SGreaterThanEqual => &[Scalar::I32],
        Op::UDiv | Op::UMod | Op::ShiftRightLogical | Op::UConvert | Op::ConvertUToF => &[Scalar::U32],
        Op::ULessThan | Op::ULessThanEqual | Op::UGreaterThan | Op::UGreaterThanEqual => &[Scalar::U32],
        _ => &[Scalar::I32, Scalar::U32],
    }
}

impl Decoder<'_> {
    /// What must follow `inst`, if its result is relaxed.
    pub fn relaxation(&mut self, inst: &Inst) -> Result<Option<Action>> {
        let callee = if inst.op == Op::FunctionCall { inst.arg(0) } else { Id::NONE };
        if !(self.is_relaxed(inst.id) || self.is_relaxed(callee)) || !self.types.get(inst.ty)?.is_plain {
            return Ok(None);
        }
        let (result, leaves) = (self.result(inst)?, self.leaves(Layout::new(inst.ty, false, true))?);
        let is_move = matches!(inst.op, Op::Phi | Op::Load | Op::FunctionCall | Op::FunctionParameter | Op::Select)
            || (Op::VectorExtractDynamic as u32..=Op::Transpose as u32).contains(&(inst.op as u32));
        let mut integers: Vec<Operand> = Vec::new();
        for id in self.index.decoder.ids(inst).filter(|_| !is_move) {
            if matches!(self.index.shape(self.index.type_of(id)), Some((Scalar::I32 | Scalar::U32, _))) {
                integers.push(self.operand(id)?);
            }
        }
        let is_shift = matches!(inst.op, Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic);
        let amount = integers.get(1).copied().filter(|_| is_shift);
        let is_positional =
            matches!(inst.op, Op::BitReverse | Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract);
        let reading = reading(inst.op);
        Ok(Some(Box::new(move |m| {
            m.each_lane(|m, lane| {
                let all = |operand: Operand, holds: &dyn Fn(Value) -> bool| {
                    operand.regs().all(|reg| holds(m.regs.get(reg, lane)))
                };
                let survives = |&operand: &Operand| {
                    all(operand, &|value| reading.iter().chain([&operand.scalar]).all(|&scalar| fits(scalar, value)))
                };
                let is_short = |amount| all(amount, &|value| value.exact().is_some_and(|bits| bits < 16));
                let is_sound = !is_positional && integers.iter().all(survives) && amount.is_none_or(is_short);
                for (reg, leaf) in result.regs().zip(&leaves) {
                    let value = m.regs.get(reg, lane);
                    m.regs.set(reg, lane, if is_sound { relax(leaf.scalar, value) } else { Value::unknown(&[value]) });
                }
                Ok(())
            })
        })))
    }
}
