//! Floating-point instructions, computed on the sets of values that the specifications allow.

mod arithmetic;
mod compare;
mod convert;
mod env;
mod expression;
mod fold;
mod format;
mod fragment;
mod lanes;
mod matrix;
mod real;
mod rules;

pub use arithmetic::corners;
pub use compare::Relation;
use dissent_case::{Inst, Op};
pub use env::{Denormals, Env, Order, Specials};
pub use fold::Fold;
pub use format::{Direction, Format, Unrounded, power_of_two};
pub use fragment::{FIXED_FUNCTION_ERROR, derivative, interpolate};
pub use lanes::{Reals, Site, reals, settle};
pub use real::Real;
pub use rules::{Rules, relaxed};

use crate::Result;
use crate::decode::Decoder;
use crate::machine::{Action, action};
use crate::value::Value;

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let site = |d: &mut Decoder| Site::new(d, inst, 0);
    match inst.op {
        Op::FNegate => site(d)?.each(d, |env, [x]| env.negate(x)),
        Op::FAdd => site(d)?.each(d, |env, [a, b]| env.add(a, b)),
        Op::FSub => site(d)?.each(d, |env, [a, b]| env.sub(a, b)),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => site(d)?.each(d, |env, [a, b]| env.mul(a, b)),
        Op::FDiv => site(d)?.each(d, |env, [a, b]| env.div(a, b)),
        Op::FRem => site(d)?.each(d, |env, [a, b]| env.remainder(a, b, f64::trunc)),
        Op::FMod => site(d)?.each(d, |env, [a, b]| env.remainder(a, b, f64::floor)),
        Op::FmaKHR => site(d)?.each(d, Env::fused),
        Op::Dot | Op::OuterProduct | Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix => {
            let site = site(d)?;
            matrix::decode(d, site)
        }
        Op::ConvertFToS | Op::ConvertFToU | Op::ConvertSToF | Op::ConvertUToF | Op::FConvert | Op::QuantizeToF16 => {
            convert::decode(d, inst)
        }
        Op::DPdx | Op::DPdxFine | Op::DPdxCoarse | Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => {
            fragment::decode(d, inst)
        }
        Op::Fwidth | Op::FwidthFine | Op::FwidthCoarse => fragment::decode(d, inst),
        op @ (Op::IsNan | Op::IsInf | Op::IsFinite | Op::IsNormal | Op::SignBitSet) => {
            test(d, inst, move |env, [x]| env.classify(op, x))
        }
        op => match Relation::tested_by(op) {
            Some(relation) => test(d, inst, move |env, [a, b]| env.compare(relation, a, b)),
            None => Ok(None),
        },
    }
}

/// An instruction that asks a question of each component.
fn test<const N: usize>(
    d: &mut Decoder,
    inst: &Inst,
    question: impl Fn(&Env, [Real; N]) -> Option<bool> + 'static,
) -> Result<Option<Action>> {
    let (result, operands) = (d.result(inst)?, d.operands::<N>(inst, 0)?);
    let env = d.floats.env(d.index, inst, operands[0].scalar);
    action(move |m| {
        m.map(result, operands, |values| {
            let answer = reals(&values, env.scalar).and_then(|reals| question(&env, reals));
            Ok(answer.map_or_else(|| Value::unknown(&values), Value::from_bool))
        })
    })
}
