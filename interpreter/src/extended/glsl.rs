//! The float instructions of GLSL.std.450.

use std::f64::consts::PI;

use dissent_case::{Inst, Scalar, spirv::GlslStd450Op as Glsl};

use super::{
    FIRST, OfOne, OfTwo, cofactors,
    geometry::{self, glsl as vectors},
    pack::{Field, pack, unpack},
    parts::{self, Second},
};
use crate::{
    Result,
    decode::Decoder,
    float::{Denormals, Env, Site, Specials},
    machine::{Action, action},
    memory::Transfer,
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst, op: Glsl) -> Result<Option<Action>> {
    match op {
        Glsl::PackSnorm4x8 => pack(d, inst, Field::Normalised(Scalar::I8)),
        Glsl::PackUnorm4x8 => pack(d, inst, Field::Normalised(Scalar::U8)),
        Glsl::PackSnorm2x16 => pack(d, inst, Field::Normalised(Scalar::I16)),
        Glsl::PackUnorm2x16 => pack(d, inst, Field::Normalised(Scalar::U16)),
        Glsl::PackHalf2x16 => pack(d, inst, Field::Half),
        Glsl::PackDouble2x32 => pack(d, inst, Field::Word),
        Glsl::UnpackSnorm4x8 => unpack(d, inst, Field::Normalised(Scalar::I8)),
        Glsl::UnpackUnorm4x8 => unpack(d, inst, Field::Normalised(Scalar::U8)),
        Glsl::UnpackSnorm2x16 => unpack(d, inst, Field::Normalised(Scalar::I16)),
        Glsl::UnpackUnorm2x16 => unpack(d, inst, Field::Normalised(Scalar::U16)),
        Glsl::UnpackHalf2x16 => unpack(d, inst, Field::Half),
        Glsl::UnpackDouble2x32 => unpack(d, inst, Field::Word),
        Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => interpolate(d, inst, op),
        _ => {
            let site = Site::new(d, inst, FIRST)?;
            arithmetic(d, Site { env: narrowed(site.env, op), ..site }, op)
        }
    }
}

fn arithmetic(d: &mut Decoder, site: Site, op: Glsl) -> Result<Option<Action>> {
    if let Some(function) = unary(op) {
        return site.each(d, move |env, [x]| env.result(function(env, x)?));
    }
    if let Some(function) = binary(op) {
        return site.each(d, move |env, [a, b]| env.result(function(env, a, b)?));
    }
    match op {
        Glsl::FClamp | Glsl::NClamp => site.each(d, |env, [x, low, high]| env.clamp(x, low, high)),
        Glsl::FMix => site.each(d, Env::mix),
        Glsl::SmoothStep => site.each(d, Env::smooth_step),
        Glsl::Fma => site.each(d, |env, operands| env.result(env.formula().fused(operands.map(|x| env.entering(x)))?)),
        Glsl::Ldexp => parts::with_integer(d, site, parts::glsl_ldexp),
        Glsl::Modf => parts::split(d, site, Second::Pointer, parts::modf),
        Glsl::ModfStruct => parts::split(d, site, Second::Member, parts::modf),
        Glsl::Frexp => parts::split(d, site, Second::Pointer, parts::frexp),
        Glsl::FrexpStruct => parts::split(d, site, Second::Member, parts::frexp),
        Glsl::Length => site.whole(d, vectors::length),
        Glsl::Distance => site.whole(d, vectors::distance),
        Glsl::Cross => site.whole(d, geometry::cross),
        Glsl::Normalize => site.whole(d, vectors::normalize),
        Glsl::FaceForward => site.whole(d, vectors::face_forward),
        Glsl::Reflect => site.whole(d, vectors::reflect),
        Glsl::Refract => site.whole(d, vectors::refract),
        Glsl::Determinant if d.is_example => site.whole(d, cofactors::determinant),
        Glsl::MatrixInverse if d.is_example => site.whole(d, cofactors::inverse),
        // Vulkan states no precision for these.
        Glsl::Determinant | Glsl::MatrixInverse => site.whole(d, |_, [_]| None),
        _ => Ok(None),
    }
}

fn unary(op: Glsl) -> Option<OfOne> {
    Some(match op {
        Glsl::Round => Env::round_either_way,
        Glsl::RoundEven => |env, x| env.whole(x, f64::round_ties_even),
        Glsl::Trunc => |env, x| env.whole(x, f64::trunc),
        Glsl::Floor => |env, x| env.whole(x, f64::floor),
        Glsl::Ceil => |env, x| env.whole(x, f64::ceil),
        Glsl::FAbs => Env::abs,
        Glsl::FSign => Env::sign,
        Glsl::Fract => |env, x| env.formula().fraction(x),
        Glsl::Radians => |env, x| env.times_constant(x, PI / 180.0),
        Glsl::Degrees => |env, x| env.times_constant(x, 180.0 / PI),
        Glsl::Sin => |env, x| env.sinusoid(x, libm::sin),
        Glsl::Cos => |env, x| env.sinusoid(x, libm::cos),
        Glsl::Tan => Env::tan,
        Glsl::Asin => Env::asin,
        Glsl::Acos => Env::acos,
        Glsl::Atan => Env::atan,
        Glsl::Sinh => Env::sinh,
        Glsl::Cosh => Env::cosh,
        Glsl::Tanh => Env::tanh,
        Glsl::Asinh => |env, x| env.area(x, 1.0, libm::asinh),
        Glsl::Acosh => |env, x| env.area(x, -1.0, libm::acosh),
        Glsl::Atanh => Env::atanh,
        Glsl::Exp => |env, x| env.exponential(x, libm::exp),
        Glsl::Exp2 => |env, x| env.exponential(x, libm::exp2),
        Glsl::Log => |env, x| env.logarithm(x, libm::log),
        Glsl::Log2 => |env, x| env.logarithm(x, libm::log2),
        Glsl::Sqrt => Env::sqrt,
        Glsl::InverseSqrt => Env::inverse_sqrt,
        _ => return None,
    })
}

fn binary(op: Glsl) -> Option<OfTwo> {
    Some(match op {
        Glsl::FMin | Glsl::NMin => Env::min,
        Glsl::FMax | Glsl::NMax => Env::max,
        Glsl::Step => Env::step,
        Glsl::Atan2 => Env::atan2,
        Glsl::Pow => Env::pow,
        _ => return None,
    })
}

/// What is left of the float controls for `op`, by the lists in "Precision and Operation of SPIR-V Instructions".
fn narrowed(env: Env, op: Glsl) -> Env {
    let skips_nan = matches!(op, Glsl::NMin | Glsl::NMax | Glsl::NClamp);
    let chooses = skips_nan || matches!(op, Glsl::FMin | Glsl::FMax | Glsl::FClamp | Glsl::FAbs | Glsl::FSign);
    let denormals = match env.denormals {
        Denormals::Kept if chooses || matches!(op, Glsl::Radians | Glsl::Degrees | Glsl::FMix | Glsl::Fma) => {
            Denormals::Kept
        }
        Denormals::Flushed if !matches!(op, Glsl::FSign | Glsl::Frexp | Glsl::FrexpStruct | Glsl::Ldexp) => {
            Denormals::Flushed
        }
        _ => Denormals::MayFlush,
    };
    Env { denormals, specials: if skips_nan { env.specials } else { Specials::NONE }, ..env }
}

/// With one sample in each pixel, the centroid and that sample are at the centre, where inputs are loaded from.
fn interpolate(d: &mut Decoder, inst: &Inst, op: Glsl) -> Result<Option<Action>> {
    let (result, input) = (d.result(inst)?, Transfer::new(d, inst.arg(FIRST), &[])?);
    let sample = if op == Glsl::InterpolateAtSample { d.operand(inst.arg(FIRST + 1))? } else { result };
    action(move |m| {
        input.load(m, result)?;
        m.map(result, [result, sample], |[centre, sample]| {
            Ok(match (op, centre) {
                (Glsl::InterpolateAtSample, _) if sample != Value::Exact(0) => Value::Poison,
                (Glsl::InterpolateAtOffset, Value::Real(_)) => Value::Unsettled,
                _ => centre,
            })
        })
    })
}
