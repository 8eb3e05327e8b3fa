//! The instructions of OpenCL.std, but for those on integers.

use dissent_case::{Inst, Scalar, spirv::OpenclStd100Op as Cl};

use super::{
    FIRST, OfOne, OfTwo,
    elementary::logb,
    geometry::{self, opencl as vectors},
    parts::{self, Second},
    select, transfer,
    ulp::{Binary, Unary, integer_power},
};
use crate::{
    Result,
    decode::Decoder,
    float::{Denormals, Env, Real, Site},
    machine::{Action, action},
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst, op: Cl) -> Result<Option<Action>> {
    match op {
        Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn => transfer::load(d, inst, op),
        Cl::vstoren | Cl::vstore_half | Cl::vstore_halfn | Cl::vstorea_halfn => transfer::store(d, inst, op),
        Cl::vstore_half_r | Cl::vstore_halfn_r | Cl::vstorea_halfn_r => transfer::store(d, inst, op),
        Cl::shuffle | Cl::shuffle2 => select::shuffle(d, inst),
        Cl::select => select::select(d, inst),
        Cl::bitselect => select::bitselect(d, inst),
        Cl::prefetch => action(|_| Ok(())),
        // What is printed is not among a case's outputs, and printing may fail.
        Cl::printf => constant(d, inst, Value::Unsettled),
        Cl::nan => constant(d, inst, Value::Real(Real::NAN)),
        _ => {
            let mut site = Site::new(d, inst, FIRST)?;
            if is_among(op, Cl::half_cos, Cl::half_tan) || is_among(op, Cl::fast_distance, Cl::fast_normalize) {
                site.env.denormals = Denormals::MayFlush;
            }
            arithmetic(d, site, op)
        }
    }
}

fn is_among(op: Cl, first: Cl, last: Cl) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

fn constant(d: &mut Decoder, inst: &Inst, value: Value) -> Result<Option<Action>> {
    let result = d.result(inst)?;
    action(move |m| m.map(result, [], |[]| Ok(value)))
}

fn arithmetic(d: &mut Decoder, site: Site, op: Cl) -> Result<Option<Action>> {
    if let Some(function) = Unary::of(op) {
        return site.each(d, move |env, [x]| function.apply(env, x));
    }
    if let Some(function) = Binary::of(op) {
        return site.each(d, move |env, [a, b]| function.apply(env, a, b));
    }
    if let Some(function) = exact_unary(op) {
        return site.each(d, move |env, [x]| function(env, x));
    }
    if let Some(function) = exact_binary(op) {
        return site.each(d, move |env, [a, b]| function(env, a, b));
    }
    let is_fast = is_among(op, Cl::fast_distance, Cl::fast_normalize);
    match op {
        Cl::fma => site.each(d, Env::fused),
        Cl::mad => site.each(d, Env::multiply_add),
        Cl::fclamp => site.each(d, |env, [x, low, high]| env.clamp(x, low, high)),
        Cl::mix => site.each(d, |env, x| loosely(env, env.mix(x).filter(|_| x[2].is_within(0.0, 1.0)), 1e-3)),
        Cl::smoothstep => site.each(d, |env, operands| loosely(env, env.smooth_step(operands), 1e-5)),
        Cl::ldexp => parts::with_integer(d, site, Env::scale),
        Cl::pown => parts::with_integer(d, site, |env, x, n| integer_power(env, x, n as i32, false)),
        Cl::rootn => parts::with_integer(d, site, |env, x, n| integer_power(env, x, n as i32, true)),
        Cl::ilogb => parts::ilogb(d, site),
        Cl::fract => parts::split(d, site, Second::Pointer, parts::fract),
        Cl::frexp => parts::split(d, site, Second::Pointer, parts::frexp),
        Cl::modf => parts::split(d, site, Second::Pointer, parts::modf),
        Cl::remquo => parts::split(d, site, Second::Pointer, parts::remquo),
        Cl::lgamma_r => parts::split(d, site, Second::Pointer, parts::lgamma_r),
        Cl::sincos => parts::split(d, site, Second::Pointer, |env, [x, _]| {
            Some([Cl::sin, Cl::cos].map(|op| Unary::of(op)?.apply(env, x)))
        }),
        Cl::cross => site.whole(d, geometry::cross),
        Cl::length | Cl::fast_length => site.whole(d, move |env, [x]| vectors::length(env, x, is_fast)),
        Cl::distance | Cl::fast_distance => site.whole(d, move |env, ends| vectors::distance(env, ends, is_fast)),
        Cl::normalize | Cl::fast_normalize => site.whole(d, move |env, [x]| vectors::normalize(env, x, is_fast)),
        // The accuracy of these is the device's choice.
        Cl::native_divide | Cl::native_powr => site.each(d, |_, [_, _]| None),
        _ if op == Cl::lgamma || is_among(op, Cl::native_cos, Cl::native_tan) => site.each(d, |_, [_]| None),
        _ => Ok(None),
    }
}

fn exact_unary(op: Cl) -> Option<OfOne> {
    Some(match op {
        Cl::ceil => |env, x| env.whole(x, f64::ceil),
        Cl::floor => |env, x| env.whole(x, f64::floor),
        Cl::trunc => |env, x| env.whole(x, f64::trunc),
        Cl::round => |env, x| env.whole(x, f64::round),
        Cl::rint => |env, x| env.whole(x, f64::round_ties_even),
        Cl::logb => |env, x| env.result(env.input(x)?.abs().map_rising(logb)),
        Cl::fabs => Env::abs,
        Cl::sign => Env::sign,
        _ => return None,
    })
}

fn exact_binary(op: Cl) -> Option<OfTwo> {
    Some(match op {
        Cl::fmin => Env::min,
        Cl::fmax => Env::max,
        Cl::fmin_common => |env, a, b| env.min(a, b).filter(|_| a.is_finite() && b.is_finite()),
        Cl::fmax_common => |env, a, b| env.max(a, b).filter(|_| a.is_finite() && b.is_finite()),
        Cl::minmag => |env, a, b| env.by_magnitude(a, b, false),
        Cl::maxmag => |env, a, b| env.by_magnitude(a, b, true),
        Cl::fmod => |env, a, b| env.exactly(a, b, libm::fmod),
        Cl::remainder => |env, a, b| env.exactly(a, b, libm::remainder),
        Cl::copysign => Env::copy_sign,
        Cl::fdim => Env::positive_difference,
        Cl::nextafter => Env::next_after,
        Cl::step => Env::step,
        _ => return None,
    })
}

/// A blend has an absolute tolerance for singles, and none stated for the other types.
fn loosely(env: &Env, formula: Option<Real>, tolerance: f64) -> Option<Real> {
    let range = formula.filter(|_| env.scalar == Scalar::F32)?.widened(tolerance);
    env.spanning(range.low, range.high)
}
