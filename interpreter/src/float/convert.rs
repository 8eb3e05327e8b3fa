//! Conversions to and from floats.

use dissent_case::spirv::Decoration;
use dissent_case::{Api, Inst, Op, Scalar};

use super::env::{Denormals, EITHER_NEIGHBOUR, Env, Order};
use super::format::{Direction, Format, Unrounded};
use super::{Real, settle};
use crate::Result;
use crate::decode::Decoder;
use crate::machine::{Action, action};
use crate::stop::Fault;
use crate::value::Value;

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, [source]) = (d.result(inst)?, d.operands(inst, 0)?);
    let (from, to) = (d.floats.env(d.index, inst, source.scalar), d.floats.env(d.index, inst, result.scalar));
    let is_signed = matches!(inst.op, Op::ConvertSToF | Op::ConvertFToS);
    let integer =
        |scalar: Scalar| Scalar::int(scalar.width(), is_signed).ok_or_else(|| Fault::malformed("a conversion"));
    match inst.op {
        Op::ConvertSToF | Op::ConvertUToF => {
            let integer = integer(source.scalar)?;
            action(move |m| m.map(result, [source], |[x]| Ok(settle(from_integer(&to, integer, x), to.scalar, &[x]))))
        }
        Op::ConvertFToS | Op::ConvertFToU => {
            let mode = d.index.decoration_word(inst.id, Decoration::FPRoundingMode);
            let conversion = ToInteger {
                env: from,
                integer: integer(result.scalar)?,
                direction: mode.map_or(Direction::Zero, Direction::from_mode),
                saturates: d.index.is_decorated(inst.id, Decoration::SaturatedConversion),
            };
            action(move |m| m.map(result, [source], |[x]| conversion.apply(x)))
        }
        _ => {
            let specials = from.specials.and(to.specials);
            let (from, mut to) = (Env { specials, ..from }, Env { specials, ..to });
            if inst.op == Op::QuantizeToF16 {
                to = Env { format: Format::F16, rounding: EITHER_NEIGHBOUR, denormals: Denormals::Flushed, ..to };
            }
            let convert = move |x| to.convert(from.operand(Real::of(x, from.scalar)?)?);
            action(move |m| m.map(result, [source], |[x]| Ok(settle(convert(x), to.scalar, &[x]))))
        }
    }
}

fn from_integer(env: &Env, integer: Scalar, value: Value) -> Option<Real> {
    let number = Unrounded::integer(integer.to_int(value.exact()?));
    env.rounded(number, number)
}

impl Env {
    /// A float of another format, correctly rounded to this one.
    pub fn convert(&self, x: Real) -> Option<Real> {
        if x.is_only_nan() {
            return self.result(x);
        }
        // A contraction may skip the rounding of the operand.
        let x = if self.order == Order::Fixed { x } else { x.with_unrounded() };
        let rounded = self.rounded(x.low.into(), x.high.into())?;
        self.result(Real { nan: x.nan, ..rounded })
    }
}

struct ToInteger {
    env: Env,
    integer: Scalar,
    direction: Direction,
    saturates: bool,
}

impl ToInteger {
    fn apply(&self, value: Value) -> Result<Value> {
        let real = Real::of(value, self.env.scalar).and_then(|real| self.env.input(real));
        let max = i128::from(self.integer.mask() >> u32::from(self.integer.is_signed()));
        let min = if self.integer.is_signed() { -max - 1 } else { 0 };
        let ends = real.map(|real| [real.low, real.high].map(|end| self.whole(end)));
        let [low, high] = match real.zip(ends) {
            Some((real, _)) if self.saturates && real.is_only_nan() => [0; 2],
            Some((real, ends)) if self.saturates && !real.nan => ends.map(|end| end.clamp(min, max)),
            Some((real, [low, high])) if !real.nan && min <= low && high <= max => [low, high],
            _ if self.saturates => return Ok(Value::unknown(&[value])),
            // "Out-of-Range Conversions" leaves only the result to the implementation.
            _ if self.env.api == Api::OpenCl => return Ok(Value::Poison),
            Some((real, [low, high])) if !real.nan && (high < min || low > max) => {
                return Err(Fault::undefined(format!("a float does not fit {}", self.integer)));
            }
            _ => return Err(Fault::undecided(format!("a float may not fit {}", self.integer))),
        };
        // A range is compared by the signedness of the type that it is stored as, which need not be ours.
        let reads_alike = low >= 0 && high < 1 << (self.integer.width().min(32) - 1);
        Ok(match low == high {
            true => Value::Exact(low as u64 & self.integer.mask()),
            false if reads_alike => Value::Between(low as i32, high as i32),
            false => Value::Unsettled,
        })
    }

    fn whole(&self, number: f64) -> i128 {
        let whole = match self.direction {
            Direction::Zero => number,
            Direction::Nearest => number.round_ties_even(),
            Direction::Up => number.ceil(),
            Direction::Down => number.floor(),
        };
        if whole.abs() < 1e18 { (whole as i64).into() } else { whole as i128 }
    }
}
