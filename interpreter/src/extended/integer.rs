//! The integer functions of both sets.

use dissent_case::{
    Inst, Opcode,
    spirv::{Decoration, GlslStd450Op as Glsl, OpenclStd100Op as Cl},
};

use super::FIRST;
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    stop::Fault,
    value::Value,
};

/// How a function reads its operands, whatever their type says.
#[derive(Clone, Copy)]
struct Reading {
    width: u32,
    is_signed: bool,
}

impl Reading {
    fn read(self, bits: u64) -> i128 {
        let unused = 64 - self.width;
        if self.is_signed { ((bits << unused) as i64 >> unused).into() } else { (bits << unused >> unused).into() }
    }

    /// The least and the greatest number of `width` bits.
    fn limits(self, width: u32) -> [i128; 2] {
        if self.is_signed { [-1 << (width - 1), (1 << (width - 1)) - 1] } else { [0, (1 << width) - 1] }
    }

    fn saturate(self, number: i128) -> i128 {
        let [min, max] = self.limits(self.width);
        number.clamp(min, max)
    }

    fn high_product(self, a: i128, b: i128) -> i128 {
        a.wrapping_mul(b) >> self.width
    }
}

/// The operands that a function is specified for.
#[derive(Clone, Copy, PartialEq)]
enum Domain {
    All,
    OrderedBounds,
    Factors24,
    /// The absolute value under `NoSignedWrap`.
    Negatable,
}

impl Domain {
    /// What takes the place of the result, if the operands are outside.
    fn replacement(self, reading: Reading, [a, b, c]: [i128; 3]) -> Result<Option<Value>> {
        let [min, max] = reading.limits(if self == Self::Factors24 { 24 } else { reading.width });
        Ok(match self {
            Self::OrderedBounds if b > c => Some(Value::Poison),
            Self::Factors24 if a.min(b) < min || a.max(b) > max => Some(Value::Unsettled),
            Self::Negatable if a == min => return Err(Fault::undefined("an absolute value wraps under NoSignedWrap")),
            _ => None,
        })
    }
}

/// A function of fewer than three operands gets its last one again.
type Compute = fn(Reading, [i128; 3]) -> i128;

pub struct Function {
    opcode: Opcode,
    compute: Compute,
}

impl Function {
    pub fn of(opcode: Opcode) -> Option<Self> {
        use Opcode::{Glsl as G, OpenCl as C};
        let compute: Compute = match opcode {
            G(Glsl::SAbs) | C(Cl::s_abs | Cl::u_abs) => |_, [x, ..]| x.abs(),
            G(Glsl::SSign) => |_, [x, ..]| x.signum(),
            G(Glsl::SMin | Glsl::UMin) | C(Cl::s_min | Cl::u_min) => |_, [a, b, _]| a.min(b),
            G(Glsl::SMax | Glsl::UMax) | C(Cl::s_max | Cl::u_max) => |_, [a, b, _]| a.max(b),
            G(Glsl::SClamp | Glsl::UClamp) | C(Cl::s_clamp | Cl::u_clamp) => |_, [x, min, max]| x.max(min).min(max),
            G(Glsl::FindILsb) => |_, [x, ..]| if x == 0 { -1 } else { x.trailing_zeros().into() },
            G(Glsl::FindSMsb | Glsl::FindUMsb) => |_, [x, ..]| significant_bits(x.max(!x)) - 1,
            C(Cl::s_abs_diff | Cl::u_abs_diff) => |_, [a, b, _]| (a - b).abs(),
            C(Cl::s_add_sat | Cl::u_add_sat) => |r, [a, b, _]| r.saturate(a + b),
            C(Cl::s_sub_sat | Cl::u_sub_sat) => |r, [a, b, _]| r.saturate(a - b),
            C(Cl::s_hadd | Cl::u_hadd) => |_, [a, b, _]| (a + b) >> 1,
            C(Cl::s_rhadd | Cl::u_rhadd) => |_, [a, b, _]| (a + b + 1) >> 1,
            C(Cl::s_mul_hi | Cl::u_mul_hi) => |r, [a, b, _]| r.high_product(a, b),
            C(Cl::s_mad_hi | Cl::u_mad_hi) => |r, [a, b, c]| r.high_product(a, b) + c,
            C(Cl::s_mad_sat | Cl::u_mad_sat) => |r, [a, b, c]| r.saturate(a.saturating_mul(b).saturating_add(c)),
            C(Cl::s_mul24 | Cl::u_mul24) => |_, [a, b, _]| a.wrapping_mul(b),
            C(Cl::s_mad24 | Cl::u_mad24) => |_, [a, b, c]| a.wrapping_mul(b).wrapping_add(c),
            C(Cl::s_upsample | Cl::u_upsample) => |r, [high, low, _]| high << r.width | low,
            C(Cl::clz) => |r, [x, ..]| i128::from(r.width) - significant_bits(x),
            C(Cl::ctz) => |r, [x, ..]| x.trailing_zeros().min(r.width).into(),
            C(Cl::popcount) => |_, [x, ..]| x.count_ones().into(),
            C(Cl::rotate) => |r, [x, by, _]| x << (by as u32 % r.width) | x >> (r.width - by as u32 % r.width),
            _ => return None,
        };
        Some(Self { opcode, compute })
    }

    fn is_signed(&self) -> bool {
        match self.opcode {
            Opcode::Glsl(op) => {
                matches!(op, Glsl::SAbs | Glsl::SSign | Glsl::SMin | Glsl::SMax | Glsl::SClamp | Glsl::FindSMsb)
            }
            // The bits of `s_upsample` are those of `u_upsample`.
            Opcode::OpenCl(op) => matches!(
                op,
                Cl::s_abs
                    | Cl::s_abs_diff
                    | Cl::s_add_sat
                    | Cl::s_sub_sat
                    | Cl::s_hadd
                    | Cl::s_rhadd
                    | Cl::s_min
                    | Cl::s_max
                    | Cl::s_clamp
                    | Cl::s_mul_hi
                    | Cl::s_mad_hi
                    | Cl::s_mad_sat
                    | Cl::s_mul24
                    | Cl::s_mad24
            ),
            Opcode::Core(_) => false,
        }
    }

    fn domain(&self, may_wrap: bool) -> Domain {
        match self.opcode {
            Opcode::Glsl(Glsl::SClamp | Glsl::UClamp) | Opcode::OpenCl(Cl::s_clamp | Cl::u_clamp) => {
                Domain::OrderedBounds
            }
            Opcode::OpenCl(Cl::s_mul24 | Cl::u_mul24 | Cl::s_mad24 | Cl::u_mad24) => Domain::Factors24,
            Opcode::Glsl(Glsl::SAbs) | Opcode::OpenCl(Cl::s_abs) if !may_wrap => Domain::Negatable,
            _ => Domain::All,
        }
    }

    pub fn decode(self, d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
        let result = d.result(inst)?;
        let mut operand = |position: usize| d.operand(inst.arg((FIRST + position).min(inst.args.len() - 1)));
        let operands = [operand(0)?, operand(1)?, operand(2)?];
        let reading = Reading { width: operands[0].scalar.width(), is_signed: self.is_signed() };
        let domain = self.domain(!d.index.is_decorated(inst.id, Decoration::NoSignedWrap));
        let compute = move |bits: [u64; 3]| (self.compute)(reading, bits.map(|bits| reading.read(bits))) as u64;
        if domain == Domain::All {
            return action(move |m| m.map_exact(result, operands, compute));
        }
        action(move |m| {
            m.map(result, operands, |values| {
                let [Value::Exact(a), Value::Exact(b), Value::Exact(c)] = values else {
                    return Ok(Value::unknown(&values));
                };
                let replacement = domain.replacement(reading, [a, b, c].map(|bits| reading.read(bits)))?;
                Ok(replacement.unwrap_or_else(|| Value::Exact(compute([a, b, c]) & result.scalar.mask())))
            })
        })
    }
}

fn significant_bits(number: i128) -> i128 {
    (i128::BITS - number.leading_zeros()).into()
}
