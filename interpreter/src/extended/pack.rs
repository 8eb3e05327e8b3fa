//! GLSL.std.450's packing of vectors into one scalar, and back.

use dissent_case::{Inst, Op, Scalar};

use super::FIRST;
use crate::{
    Result,
    decode::Decoder,
    float::{Denormals, Env, Format, Real, Rules, settle},
    machine::{Action, action},
    value::Value,
};

/// What each field of a packed scalar holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    /// A normalised number with codes of this type.
    Normalised(Scalar),
    Half,
    /// Half of the bits of a double.
    Word,
}

/// A scaled value this close to the middle between two codes may round to either.
const ROUNDING_MARGIN: f64 = 0.1;

impl Field {
    fn scalar(self) -> Scalar {
        match self {
            Self::Normalised(code) => code,
            Self::Half => Scalar::F16,
            Self::Word => Scalar::U32,
        }
    }

    fn encode(self, rules: &Rules, env: &Env, value: Value) -> Option<u64> {
        match self {
            Self::Normalised(code) => {
                let x = env.formula().operand(Real::of(value, Scalar::F32)?)?;
                let scaled = x.map_rising(|x| x.clamp(if code.is_signed() { -1.0 } else { 0.0 }, 1.0) * largest(code));
                let codes = scaled.widened(ROUNDING_MARGIN).map_rising(f64::round);
                codes.is_point().then(|| code.nearest(codes.low))
            }
            Self::Half => {
                let number = Scalar::F32.to_f64(rules.reinterpreted(Scalar::F32, value).exact()?);
                Format::F16.holds(number).then(|| Scalar::F16.nearest(number))
            }
            Self::Word => value.exact(),
        }
    }

    fn decode(self, env: &Env, bits: u64) -> Value {
        let real = match self {
            Self::Normalised(code) => {
                let ratio = env.quotient(Real::point(code.to_f64(bits)), Real::point(largest(code)));
                ratio.map(|ratio| if code.is_signed() { ratio.map_rising(|x| x.clamp(-1.0, 1.0)) } else { ratio })
            }
            Self::Half => {
                let half = Env { format: Format::F16, denormals: Denormals::MayFlush, ..env.formula() };
                Real::of(Value::Exact(bits), Scalar::F16).and_then(|x| env.input(half.input(x)?))
            }
            Self::Word => return Value::Exact(bits),
        };
        settle(real, Scalar::F32, &[])
    }
}

fn largest(code: Scalar) -> f64 {
    (code.mask() >> u32::from(code.is_signed())) as f64
}

/// A double that passes through an instruction, which may flush it.
fn passed(rules: &Rules, value: Value) -> Value {
    if value.exact().is_some_and(|bits| bits == 0 || f64::from_bits(bits).is_normal()) {
        return value;
    }
    let env = rules.plain_env(Op::ExtInst, Scalar::F64).formula();
    settle(Real::of(value, Scalar::F64).and_then(|x| env.input(x)), Scalar::F64, &[value])
}

pub fn pack(d: &mut Decoder, inst: &Inst, field: Field) -> Result<Option<Action>> {
    let (result, [vector], rules) = (d.result(inst)?, d.operands(inst, FIRST)?, d.floats);
    let (env, width) = (rules.env(d.index, inst, Scalar::F32), field.scalar().width());
    action(move |m| {
        m.each_lane(|m, lane| {
            let values = m.regs.read(vector, lane);
            let packed =
                values.iter().rev().try_fold(0, |bits, &x| Some(bits << width | field.encode(&rules, &env, x)?));
            let packed = packed.map_or_else(|| Value::unknown(&values), Value::Exact);
            m.regs.set(result.first, lane, if field == Field::Word { passed(&rules, packed) } else { packed });
            Ok(())
        })
    })
}

pub fn unpack(d: &mut Decoder, inst: &Inst, field: Field) -> Result<Option<Action>> {
    let (result, [packed], rules) = (d.result(inst)?, d.operands(inst, FIRST)?, d.floats);
    let (env, scalar) = (rules.env(d.index, inst, Scalar::F32), field.scalar());
    action(move |m| {
        m.each_lane(|m, lane| {
            let value = m.regs.get(packed.first, lane);
            let value = if field == Field::Word { passed(&rules, value) } else { value };
            let fields = (0..64).step_by(scalar.width() as usize).map(|shift| match value.bits(packed.scalar) {
                Some(bits) => field.decode(&env, bits >> shift & scalar.mask()),
                None => Value::unknown(&[value]),
            });
            m.regs.write(result, lane, fields);
            Ok(())
        })
    })
}
