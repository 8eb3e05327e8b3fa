//! Integer, bit and logical instructions.

mod arithmetic;
mod bits;
mod combine;
mod compare;
mod dot;

pub use combine::Combine;
use dissent_case::Inst;

use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    memory::Memory,
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    d.first_of(&[arithmetic::decode, bits::decode, compare::decode, dot::decode], inst)
}

/// An instruction that is defined for all bits of its `N` operands.
fn total<const N: usize>(
    d: &mut Decoder,
    inst: &Inst,
    f: impl Fn([u64; N]) -> u64 + Copy + 'static,
) -> Result<Option<Action>> {
    total_or(d, inst, f, |_, values| Value::unknown(values))
}

/// Like [`total`]; `inexact` gives the result where an operand is not exact.
fn total_or<const N: usize>(
    d: &mut Decoder,
    inst: &Inst,
    f: impl Fn([u64; N]) -> u64 + Copy + 'static,
    inexact: impl Fn(&Memory, &[Value]) -> Value + 'static,
) -> Result<Option<Action>> {
    let (result, operands) = (d.result(inst)?, d.operands(inst, 0)?);
    action(move |m| m.map_exact_or(result, operands, f, &inexact))
}

/// An instruction for which `f` knows the result of the usual operands. `unusual` is asked about the rest, and about
/// operands that are not exact.
fn partial<const N: usize>(
    d: &mut Decoder,
    inst: &Inst,
    f: impl Fn([u64; N]) -> Option<u64> + 'static,
    unusual: impl Fn([Value; N]) -> Result<Value> + 'static,
) -> Result<Option<Action>> {
    let (result, operands) = (d.result(inst)?, d.operands(inst, 0)?);
    action(move |m| m.map_partial(result, operands, &f, &unusual))
}

/// For [`partial`]: the result is undefined for unusual operands.
fn undefined_result<const N: usize>(values: [Value; N]) -> Result<Value> {
    Ok(if values.iter().all(|value| value.exact().is_some()) { Value::Poison } else { Value::unknown(&values) })
}
