//! Runs a function of floats on every active lane.

use dissent_case::{Inst, Scalar};
use smallvec::SmallVec;

use super::{Env, Real};
use crate::Result;
use crate::decode::Decoder;
use crate::machine::{Action, action};
use crate::registers::Operand;
use crate::value::Value;

/// The components of a vector or matrix.
pub type Reals = SmallVec<[Option<Real>; 4]>;

/// A result as a value of type `scalar`. One that is not known is poison if any of its `operands` is.
#[inline]
pub fn settle(result: Option<Real>, scalar: Scalar, operands: &[Value]) -> Value {
    result.map_or_else(|| Value::unknown(operands), |real| real.value(scalar))
}

#[inline]
pub fn reals<const N: usize>(values: &[Value; N], scalar: Scalar) -> Option<[Real; N]> {
    let mut reals = [Real::ZERO; N];
    for (real, &value) in reals.iter_mut().zip(values) {
        *real = Real::of(value, scalar)?;
    }
    Some(reals)
}

/// An instruction whose operands, from its argument `first` on, and result are all floats of one type.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub inst: &'a Inst,
    pub first: usize,
    pub env: Env,
}

type Componentwise<const N: usize> = Box<dyn Fn(&Env, [Real; N]) -> Option<Real>>;
type Whole<const N: usize> = Box<dyn Fn(&Env, [&[Option<Real>]; N]) -> Option<Reals>>;

impl<'a> Site<'a> {
    pub fn new(d: &mut Decoder, inst: &'a Inst, first: usize) -> Result<Self> {
        let scalar = d.operand(inst.arg(first))?.scalar;
        Ok(Self { inst, first, env: d.floats.env(d.index, inst, scalar) })
    }

    /// Applies `function` to each component.
    pub fn each<const N: usize>(
        self,
        d: &mut Decoder,
        function: impl Fn(&Env, [Real; N]) -> Option<Real> + 'static,
    ) -> Result<Option<Action>> {
        self.each_boxed(d, Box::new(function))
    }

    fn each_boxed<const N: usize>(self, d: &mut Decoder, function: Componentwise<N>) -> Result<Option<Action>> {
        let (result, operands, env) = (d.result(self.inst)?, d.operands::<N>(self.inst, self.first)?, self.env);
        action(move |m| {
            for (position, to) in (0..).zip(result.regs()) {
                let from = operands.map(|operand| operand.reg(position));
                for lane in m.active.iter().map(|&lane| usize::from(lane)) {
                    let mut reals = [Real::ZERO; N];
                    let read = |(real, &reg): (&mut Real, _)| m.regs.real(reg, lane, env.scalar).map(|x| *real = x);
                    match &reals.iter_mut().zip(&from).try_for_each(read).and_then(|()| function(&env, reals)) {
                        Some(real) => m.regs.set_real(to, lane, real, env.scalar),
                        None => m.regs.set(to, lane, Value::unknown(&from.map(|reg| m.regs.get(reg, lane)))),
                    }
                }
            }
            Ok(())
        })
    }

    /// Applies `function` to whole operands. Components that it leaves out are not known.
    pub fn whole<const N: usize>(
        self,
        d: &mut Decoder,
        function: impl Fn(&Env, [&[Option<Real>]; N]) -> Option<Reals> + 'static,
    ) -> Result<Option<Action>> {
        self.whole_boxed(d, Box::new(function))
    }

    fn whole_boxed<const N: usize>(self, d: &mut Decoder, function: Whole<N>) -> Result<Option<Action>> {
        let (result, env) = (d.result(self.inst)?, self.env);
        let operands: [Operand; N] = d.operands(self.inst, self.first)?;
        action(move |m| {
            let mut inputs: [Reals; N] = std::array::from_fn(|_| Reals::new());
            m.each_lane(|m, lane| {
                let mut unknown = Value::Unsettled;
                for (reals, operand) in inputs.iter_mut().zip(operands) {
                    reals.clear();
                    for value in operand.regs().map(|reg| m.regs.get(reg, lane)) {
                        unknown = if matches!(value, Value::Poison) { value } else { unknown };
                        reals.push(Real::of(value, operand.scalar));
                    }
                }
                let outputs = function(&env, inputs.each_ref().map(|reals| &reals[..])).unwrap_or_default();
                for (position, reg) in result.regs().enumerate() {
                    let output = outputs.get(position).copied().flatten();
                    m.regs.set(reg, lane, output.map_or(unknown, |real| real.value(env.scalar)));
                }
                Ok(())
            })
        })
    }
}
