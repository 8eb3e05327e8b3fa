//! Integer dot products.

use dissent_case::{Inst, Op, Scalar};
use smallvec::SmallVec;

use super::arithmetic::Reading;
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let signs = match inst.op {
        Op::SDot | Op::SDotAccSat => [true, true],
        Op::SUDot | Op::SUDotAccSat => [true, false],
        Op::UDot | Op::UDotAccSat => [false, false],
        _ => return Ok(None),
    };
    let (result, vectors) = (d.result(inst)?, d.operands::<2>(inst, 0)?);
    let saturates = matches!(inst.op, Op::SDotAccSat | Op::SUDotAccSat | Op::UDotAccSat);
    let accumulator = if saturates { Some(d.operand(inst.arg(2))?.first) } else { None };
    let is_packed = inst.args.len() > 2 + usize::from(saturates);
    let total = Reading { scalar: result.scalar, is_signed: signs[0] };
    let components = move |side: usize, values: &[Value]| -> Option<SmallVec<[i128; 4]>> {
        let scalar = if is_packed { Scalar::U8 } else { vectors[side].scalar };
        let reading = Reading { scalar, is_signed: signs[side] };
        if is_packed {
            return Some(
                (values.first()?.exact()? as u32).to_le_bytes().iter().map(|&b| reading.of(b.into())).collect(),
            );
        }
        values.iter().map(|value| Some(reading.of(value.exact()?))).collect()
    };
    action(move |m| {
        m.each_lane(|m, lane| {
            let [left, right] = vectors.map(|vector| m.regs.read(vector, lane));
            let start = accumulator.map_or(Value::Exact(0), |reg| m.regs.get(reg, lane));
            let value = match (components(0, &left), components(1, &right), start) {
                (Some(left), Some(right), Value::Exact(start)) => {
                    let products = left.iter().zip(&right);
                    let sum = if saturates {
                        sum_without_overflow(total, products.map(|(a, b)| a.saturating_mul(*b)))
                            .map(|sum| total.clamp(sum + total.of(start)))
                    } else {
                        Some(products.fold(0i128, |sum, (a, b)| sum.wrapping_add(a.wrapping_mul(*b))))
                    };
                    sum.map_or(Value::Poison, |sum| Value::Exact(sum as u64 & result.scalar.mask()))
                }
                _ => Value::unknown(&[Value::unknown(&left), Value::unknown(&right), start]),
            };
            m.regs.set(result.first, lane, value);
            Ok(())
        })
    })
}

/// Only the final accumulation saturates. If a product or a sum in any order overflows, the result is undefined.
fn sum_without_overflow(total: Reading, products: impl Iterator<Item = i128>) -> Option<i128> {
    let (low, high) = products.fold((0i128, 0i128), |(low, high), product| {
        (low.saturating_add(product.min(0)), high.saturating_add(product.max(0)))
    });
    (total.clamp(low) == low && total.clamp(high) == high).then(|| low + high)
}
