//! Integer arithmetic and conversions.

use dissent_case::{Inst, Op, Scalar, spirv::Decoration};

use super::{partial, total, total_or};
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    registers::Operand,
    stop::Fault,
    value::Value,
};

/// An integer type, and how its bits are read.
#[derive(Clone, Copy)]
pub struct Reading {
    pub scalar: Scalar,
    pub is_signed: bool,
}

impl Reading {
    #[inline]
    pub fn of(self, bits: u64) -> i128 {
        if self.is_signed { self.scalar.sign_extend(bits).into() } else { bits.into() }
    }

    #[inline]
    pub fn clamp(self, number: i128) -> i128 {
        let max = i128::from(self.scalar.mask() >> u32::from(self.is_signed));
        number.clamp(if self.is_signed { -max - 1 } else { 0 }, max)
    }
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let may_not_wrap = matches!(inst.op, Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::ShiftLeftLogical);
    if may_not_wrap {
        let rules =
            [Decoration::NoUnsignedWrap, Decoration::NoSignedWrap].map(|rule| d.index.is_decorated(inst.id, rule));
        if rules.contains(&true) {
            return without_wrapping(d, inst, rules);
        }
    }
    match inst.op {
        Op::IAdd | Op::ISub => {
            let scalar = d.result(inst)?.scalar;
            let signed = move |bits| scalar.sign_extend(bits);
            // An integer that was a pointer is followed, since kernels do arithmetic on such.
            if inst.op == Op::IAdd {
                total_or(
                    d,
                    inst,
                    |[a, b]| a.wrapping_add(b),
                    move |_, values| match *values {
                        [pointer @ Value::Address(_), Value::Exact(bytes)]
                        | [Value::Exact(bytes), pointer @ Value::Address(_)] => pointer.moved(signed(bytes)),
                        _ => Value::unknown(values),
                    },
                )
            } else {
                total_or(
                    d,
                    inst,
                    |[a, b]| a.wrapping_sub(b),
                    move |_, values| match *values {
                        [pointer @ Value::Address(_), Value::Exact(bytes)] => {
                            pointer.moved(signed(bytes).saturating_neg())
                        }
                        [Value::Address(a), Value::Address(b)] if a.region == b.region => {
                            Value::Exact((i64::from(a.offset) - i64::from(b.offset)) as u64 & scalar.mask())
                        }
                        _ => Value::unknown(values),
                    },
                )
            }
        }
        Op::IMul => total(d, inst, |[a, b]| a.wrapping_mul(b)),
        Op::SNegate => total(d, inst, |[a]| a.wrapping_neg()),
        Op::UDiv => partial(d, inst, |[a, b]| a.checked_div(b), |values| unusual_division(values, None)),
        Op::UMod => partial(d, inst, |[a, b]| a.checked_rem(b), |values| unusual_division(values, None)),
        Op::SDiv | Op::SRem | Op::SMod => signed_division(d, inst),
        Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => extended(d, inst),
        Op::UConvert | Op::SConvert | Op::SatConvertSToU | Op::SatConvertUToS => convert(d, inst),
        _ => Ok(None),
    }
}

fn without_wrapping(d: &mut Decoder, inst: &Inst, rules: [bool; 2]) -> Result<Option<Action>> {
    let (op, scalar) = (inst.op, d.result(inst)?.scalar);
    let compute = move |a: u64, b: u64| {
        let under = |is_signed: bool| {
            let reading = Reading { scalar, is_signed };
            let (x, y) = (reading.of(a), reading.of(b));
            let number = match op {
                Op::IAdd => x + y,
                Op::ISub => x - y,
                Op::IMul => x.checked_mul(y)?,
                Op::SNegate => -x,
                _ => x << Some(b).filter(|&amount| amount < scalar.width().into())?,
            };
            (reading.clamp(number) == number).then_some(number as u64)
        };
        if rules == [true; 2] { under(false).and(under(true)) } else { under(rules[1]) }
    };
    let wraps = move |values: &[Value]| match values.iter().find(|value| value.exact().is_none()) {
        Some(value) => Err(value.undecided("an operand of an instruction that must not wrap")),
        None => Err(Fault::undefined("an instruction that must not wrap overflows")),
    };
    if op == Op::SNegate {
        partial(d, inst, move |[a]| compute(a, 0), move |values| wraps(&values))
    } else {
        partial(d, inst, move |[a, b]| compute(a, b), move |values| wraps(&values))
    }
}

fn signed_division(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (op, scalar) = (inst.op, d.result(inst)?.scalar);
    let takes_negatives = op == Op::SDiv || d.has_signed_remainders;
    let least = scalar.sign_extend(1 << (scalar.width() - 1));
    let divide = move |operands: [u64; 2]| {
        let [a, b] = operands.map(|bits| scalar.sign_extend(bits));
        if b == 0 || (a == least && b == -1) || (!takes_negatives && (a < 0 || b < 0)) {
            return None;
        }
        let rest = a % b;
        Some(match op {
            Op::SDiv => a / b,
            Op::SMod if rest != 0 && (rest < 0) != (b < 0) => rest + b,
            _ => rest,
        } as u64)
    };
    partial(d, inst, divide, move |values| unusual_division(values, Some(scalar)))
}

/// What is left once no undefined behaviour is found is an unknown dividend, or Vulkan's negative remainder.
fn unusual_division([dividend, divisor]: [Value; 2], signed: Option<Scalar>) -> Result<Value> {
    let divisor = divisor.decided("a divisor")?;
    if divisor == 0 {
        return Err(Fault::undefined("a division by zero"));
    }
    if let Some(scalar) = signed.filter(|scalar| divisor == scalar.mask())
        && dividend.decided("a dividend over -1")? == 1 << (scalar.width() - 1)
    {
        return Err(Fault::undefined("the least integer is divided by -1"));
    }
    Ok(if dividend.exact().is_some() { Value::Poison } else { Value::unknown(&[dividend]) })
}

/// The instructions whose result is a struct of a low and a high part.
fn extended(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (op, result, operands) = (inst.op, d.result(inst)?, d.operands(inst, 0)?);
    let low = Operand { count: result.count / 2, ..result };
    let parts = [(low, 0), (Operand { first: result.reg(low.count), ..low }, result.scalar.width())];
    let reading = Reading { scalar: result.scalar, is_signed: op == Op::SMulExtended };
    action(move |m| {
        parts.into_iter().try_for_each(|(part, shift)| {
            m.map_exact(part, operands, |[a, b]| match op {
                Op::IAddCarry => ((u128::from(a) + u128::from(b)) >> shift) as u64,
                Op::ISubBorrow if shift == 0 => a.wrapping_sub(b),
                Op::ISubBorrow => u64::from(a < b),
                _ => (reading.of(a).wrapping_mul(reading.of(b)) >> shift) as u64,
            })
        })
    })
}

fn convert(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, [source]) = (d.result(inst)?, d.operands(inst, 0)?);
    let from = Reading { scalar: source.scalar, is_signed: matches!(inst.op, Op::SConvert | Op::SatConvertSToU) };
    let to = Reading { scalar: result.scalar, is_signed: matches!(inst.op, Op::SConvert | Op::SatConvertUToS) };
    let changes_sign = from.is_signed != to.is_signed;
    if changes_sign || d.index.is_decorated(inst.id, Decoration::SaturatedConversion) {
        return total(d, inst, move |[bits]| to.clamp(from.of(bits)) as u64);
    }
    let unused = if from.is_signed { 64 - source.scalar.width() } else { 0 };
    total(d, inst, move |[bits]| ((bits << unused) as i64 >> unused) as u64)
}
