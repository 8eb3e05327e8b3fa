//! Group and atomic operations on floats, which may combine their operands in any order.

use dissent_case::{Index, Inst, Op, Scalar};

use super::env::{Env, Specials};
use super::{Real, Rules, settle};
use crate::value::Value;

#[derive(Clone, Copy, Debug)]
pub struct Fold {
    env: Env,
    identity: f64,
    combine: fn(&Env, Real, Real) -> Option<Real>,
}

impl Rules {
    pub fn fold(&self, index: &Index, inst: &Inst, scalar: Scalar) -> Fold {
        let env = self.env(index, inst, scalar);
        // Whether the identity takes part is the device's choice, and that decides the sign of a zero.
        let specials = Specials { signed_zero: false, ..env.specials };
        let env = Env { specials, ..env.formula() };
        match inst.op {
            Op::GroupNonUniformFMin | Op::GroupFMin | Op::AtomicFMinEXT => {
                Fold { env, identity: f64::INFINITY, combine: Env::min }
            }
            Op::GroupNonUniformFMax | Op::GroupFMax | Op::AtomicFMaxEXT => {
                Fold { env, identity: f64::NEG_INFINITY, combine: Env::max }
            }
            Op::GroupNonUniformFMul | Op::GroupFMulKHR => Fold { env, identity: 1.0, combine: Env::mul },
            _ => Fold { env, identity: 0.0, combine: Env::add },
        }
    }
}

impl Fold {
    pub fn apply(&self, values: &[Value]) -> Value {
        let Self { env, identity, combine } = self;
        // Some implementations let a NaN win a minimum and some do not, so only numbers are judged.
        let mut reals = values.iter().map(|&value| env.operand(Real::of(value, env.scalar)?).filter(|real| !real.nan));
        let total = match reals.next() {
            None => env.result(Real::point(*identity)),
            Some(first) => first.and_then(|first| reals.try_fold(first, |total, real| combine(env, total, real?))),
        };
        settle(total, env.scalar, values)
    }
}
