//! OpenCL.std. Edge cases follow "Numerical Compliance" in the OpenCL SPIR-V environment.

use std::f64::consts::PI;

use dissent_case::{
    Inst,
    spirv::{FPRoundingMode as Rounding, OpenclStd100Op as Cl},
};

use super::{
    Translator, Value,
    convert::{resize_float, saturate},
    float::{cross, fused, library, library_pair, smooth_step, step, wide_length},
    integer::multiply_high,
};
use crate::ir::{F16, F64, I32, Val};

/// Computes in double precision, and rounds once more.
fn widely<'a>(x: Val<'a>, function: impl FnOnce(Val<'a>) -> Val<'a>) -> Val<'a> {
    function(x.resize(64)).resize(x.ty.width)
}

/// The operand is reduced exactly, before it is multiplied by π.
fn sin_pi(x: Val) -> Val {
    let turn = library("remainder", &[x, x.like(2)]);
    let near = turn.unless(turn.abs().gt(0.5), x.like(1).paired("copysign", turn) - turn);
    (near * PI).unary("sin").unless(near.eq(0), x.like(0).paired("copysign", x))
}

fn cos_pi(x: Val) -> Val {
    ((x.like(0.5) - library("remainder", &[x, x.like(2)]).abs()) * PI).unary("sin")
}

/// `pow` with the exponent 1/n, corrected for the rounding of that quotient.
fn root<'a>(x: Val<'a>, n: Val<'a>) -> Val<'a> {
    let (degree, odd, size) = (n.to_float(64, true), (n & 1).ne(0), x.abs());
    let inverse = x.like(1) / degree;
    let rough = size.paired("pow", inverse);
    let error = fused(-degree, inverse, x.like(1)) / degree * size.unary("log");
    let root = rough.unless(error.is_finite() & rough.is_finite(), fused(rough, error, rough));
    root.unless(odd, root.paired("copysign", x)).unless(n.eq(0) | (x.lt(0) & !odd), f64::NAN)
}

/// `pow` for x ≥ 0, without its special cases for 0, 1 and infinity.
fn positive_power<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    let extreme = x.eq(0) | x.is_infinite();
    let invalid = x.lt(0) | x.compare("uno", y) | (extreme & y.eq(0)) | (x.eq(1) & y.is_infinite());
    x.abs().paired("pow", y).unless(invalid, f64::NAN)
}

fn next_after<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    let bits = x.to_bits();
    let stepped = (bits + x.lt(y).ne(x.is_negative()).select(bits.like(1), -1)).bitcast(x.ty);
    stepped.unless(x.eq(0), x.like(1u64).paired("copysign", y)).unless(x.eq(y), y).unless(x.compare("uno", y), f64::NAN)
}

/// The low seven bits of the quotient that `remainder` used, with its sign. The C library gives only three.
fn quotient_bits<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    let (divisor, negative) = (y.resize(64).abs(), x.is_negative().ne(y.is_negative()));
    let rest = x.resize(64).abs() % (divisor * 128);
    let quotient = (rest / divisor - library("remainder", &[rest, divisor]) / divisor).unary("rint");
    let bits = quotient.to_int(32, true) & 127;
    bits.unless(negative, -bits)
}

/// In double precision, without overflow or underflow on the way.
fn length(x: Val) -> Val {
    let parts = x.resize(64).components();
    parts[1..].iter().fold(parts[0].abs(), |length, &part| library("hypot", &[length, part]))
}

/// Scaled first, as the length itself may be out of range. Infinite components count as 1, and the others then as 0.
fn normalize(x: Val) -> Val {
    let sizes = x.abs().components();
    let largest = sizes[1..].iter().fold(sizes[0], |largest, &size| largest.max(size));
    let scaled = (x / largest).unless(x.is_infinite(), x.like(1).paired("copysign", x));
    (scaled / wide_length(scaled)).unless(x.eq(0).reduce("and"), x)
}

fn by_magnitude<'a>(x: Val<'a>, y: Val<'a>, predicate: &str, tie: &str) -> Val<'a> {
    let (a, b) = (x.abs(), y.abs());
    x.ignoring_nan(tie, y).unless(a.compare(predicate, b), x).unless(b.compare(predicate, a), y)
}

/// Each component of `mask` picks one from the sources, counted through all of them.
fn shuffle<'a>(sources: &[Val<'a>], mask: Val<'a>) -> Val<'a> {
    let len = sources[0].ty.len * sources.len() as u32;
    let all = sources[0].shuffle(sources[sources.len() - 1], &(0..len).collect::<Vec<_>>());
    mask.ir.vector(&(mask & (len - 1)).components().into_iter().map(|at| all.at(at)).collect::<Vec<_>>())
}

impl<'a> Translator<'a> {
    /// `inst` holds only the operands.
    pub(super) fn opencl(&self, op: Cl, inst: &Inst) -> Option<Value<'a>> {
        let single = || self.opencl_math(op, inst).or_else(|| self.opencl_integer(op, inst)).map(|val| vec![val]);
        self.opencl_memory(op, inst).or_else(single)
    }

    /// The instructions that take a pointer.
    fn opencl_memory(&self, op: Cl, inst: &Inst) -> Option<Value<'a>> {
        let (x, y, z) = (|| self.arg(inst, 0), || self.arg(inst, 1), || self.arg(inst, 2));
        let padded = matches!(op, Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r);
        let stride = |bytes: u64| if padded { bytes.next_power_of_two() } else { bytes };
        let (first, second) = match op {
            Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn => {
                let ty = self.ty(inst.ty);
                let stored = if op == Cl::vloadn { ty } else { F16.times(ty.len) };
                return Some(vec![y().element(x(), stride(stored.bytes())).load(stored).resize(ty.width)]);
            }
            Cl::vstoren
            | Cl::vstore_half
            | Cl::vstore_half_r
            | Cl::vstore_halfn
            | Cl::vstore_halfn_r
            | Cl::vstorea_halfn
            | Cl::vstorea_halfn_r => {
                let data =
                    if op == Cl::vstoren { x() } else { resize_float(x(), 16, Rounding::from_u32(inst.word(3))?) };
                z().element(y(), stride(data.ty.bytes())).store(data);
                return Some(Vec::new());
            }
            Cl::prefetch => return Some(Vec::new()),
            // What a kernel prints is no part of a case's output.
            Cl::printf => return Some(vec![self.ir.int(0)]),
            Cl::fract => {
                let (x, below_one) = (x(), x().like(1).known()? - 1);
                let (floor, zero) = (x.unary("floor"), x.like(0).paired("copysign", x));
                ((x - floor).min(below_one).unless(x.is_infinite() | x.eq(0), zero).unless(x.is_nan(), x), floor)
            }
            Cl::modf => library_pair("modf", x(), F64),
            Cl::frexp => library_pair("frexp", x(), I32),
            Cl::lgamma_r => {
                let (value, sign) = library_pair("lgamma_r", x(), I32);
                let pole = x().le(0) & x().is_finite() & x().eq(x().unary("floor"));
                (value, sign.unless(pole, 0))
            }
            Cl::sincos => (x().unary("sin"), x().unary("cos")),
            Cl::remquo => (library("remainder", &[x(), y()]), quotient_bits(x(), y())),
            _ => return None,
        };
        let pointer = inst.arg(inst.args.len().checked_sub(1)?);
        self.val(pointer).store(second.extend(self.ty(self.pointee(pointer).ty).width, true));
        Some(vec![first])
    }

    fn opencl_math(&self, op: Cl, inst: &Inst) -> Option<Val<'a>> {
        let (x, y, z) = (self.arg(inst, 0), || self.arg(inst, 1), || self.arg(inst, 2));
        let width = x.ty.width;
        Some(match op {
            Cl::acos | Cl::acosh | Cl::asin | Cl::asinh | Cl::atan | Cl::atanh | Cl::cosh | Cl::sinh | Cl::tanh => {
                library(&format!("{op:?}"), &[x])
            }
            Cl::erf | Cl::erfc | Cl::expm1 | Cl::lgamma | Cl::log1p | Cl::logb | Cl::tgamma => {
                library(&format!("{op:?}"), &[x])
            }
            Cl::atan2 | Cl::hypot | Cl::remainder => library(&format!("{op:?}"), &[x, y()]),
            Cl::ceil | Cl::fabs | Cl::floor | Cl::rint | Cl::round | Cl::trunc => x.unary(&format!("{op:?}")),
            Cl::sin | Cl::half_sin | Cl::native_sin => x.unary("sin"),
            Cl::cos | Cl::half_cos | Cl::native_cos => x.unary("cos"),
            Cl::tan | Cl::half_tan | Cl::native_tan => library("tan", &[x]),
            Cl::exp | Cl::half_exp | Cl::native_exp => x.unary("exp"),
            Cl::exp2 | Cl::half_exp2 | Cl::native_exp2 => x.unary("exp2"),
            Cl::exp10 | Cl::half_exp10 | Cl::native_exp10 => library("pow", &[x.like(10), x]),
            Cl::log | Cl::half_log | Cl::native_log => x.unary("log"),
            Cl::log2 | Cl::half_log2 | Cl::native_log2 => x.unary("log2"),
            Cl::log10 | Cl::half_log10 | Cl::native_log10 => x.unary("log10"),
            Cl::sqrt | Cl::half_sqrt | Cl::native_sqrt => x.unary("sqrt"),
            Cl::rsqrt | Cl::half_rsqrt | Cl::native_rsqrt => widely(x, |x| x.like(1) / x.unary("sqrt")),
            Cl::half_divide | Cl::native_divide => x / y(),
            Cl::half_recip | Cl::native_recip => x.like(1) / x,
            Cl::pow => x.paired("pow", y()),
            Cl::pown => widely(x, |x| x.paired("pow", y().to_float(64, true))),
            Cl::powr | Cl::half_powr | Cl::native_powr => positive_power(x, y()),
            Cl::rootn => widely(x, |x| root(x, y())),
            Cl::cbrt => widely(x, |x| root(x, self.ir.bits(I32.times(x.ty.len), 3))),
            Cl::acospi => widely(x, |x| library("acos", &[x]) / PI),
            Cl::asinpi => widely(x, |x| library("asin", &[x]) / PI),
            Cl::atanpi => widely(x, |x| library("atan", &[x]) / PI),
            Cl::atan2pi => widely(x, |x| library("atan2", &[x, y()]) / PI),
            Cl::sinpi => widely(x, sin_pi),
            Cl::cospi => widely(x, cos_pi),
            Cl::tanpi => widely(x, |x| sin_pi(x) / cos_pi(x)),
            Cl::copysign => x.paired("copysign", y()),
            Cl::fdim => (x - y()).unless(x.le(y()), 0),
            Cl::fma => fused(x, y(), z()),
            Cl::mad => x * y() + z(),
            Cl::fmod => x % y(),
            Cl::fmax | Cl::fmax_common => x.ignoring_nan("maxnum", y()),
            Cl::fmin | Cl::fmin_common => x.ignoring_nan("minnum", y()),
            Cl::fclamp => x.ignoring_nan("maxnum", y()).ignoring_nan("minnum", z()),
            Cl::maxmag => by_magnitude(x, y(), "ogt", "maxnum"),
            Cl::minmag => by_magnitude(x, y(), "olt", "minnum"),
            Cl::ilogb => {
                let component = |x| self.ir.call(I32, "ilogb", &[x]);
                self.ir.vector(&x.resize(64).components().into_iter().map(component).collect::<Vec<_>>())
            }
            Cl::ldexp => library("ldexp", &[x, y()]),
            Cl::nan => self.ir.zero(self.ty(inst.ty)).like(f64::NAN),
            Cl::nextafter => next_after(x, y()),
            Cl::degrees => widely(x, |x| x * (180.0 / PI)),
            Cl::radians => widely(x, |x| x * (PI / 180.0)),
            Cl::mix => x + (y() - x) * z(),
            Cl::step => step(x, y()),
            Cl::smoothstep => widely(z(), |z| smooth_step(x.resize(64), y().resize(64), z)),
            Cl::sign => x.unless(x.gt(0), 1).unless(x.lt(0), -1).unless(x.is_nan(), 0),
            Cl::cross => cross(x, y()),
            Cl::length | Cl::fast_length => length(x).resize(width),
            Cl::distance | Cl::fast_distance => length(x.resize(64) - y().resize(64)).resize(width),
            Cl::normalize | Cl::fast_normalize => widely(x, normalize),
            _ => return None,
        })
    }

    fn opencl_integer(&self, op: Cl, inst: &Inst) -> Option<Val<'a>> {
        let (x, y, z) = (self.arg(inst, 0), || self.arg(inst, 1), || self.arg(inst, 2));
        let (width, signed) = (x.ty.width, format!("{op:?}").starts_with("s_"));
        let (wide, [min, max]) =
            (|x: Val<'a>| x.extend(2 * width, signed), if signed { ["smin", "smax"] } else { ["umin", "umax"] });
        let halve = |x: Val<'a>| x.binary(if signed { "ashr" } else { "lshr" }, 1);
        Some(match op {
            Cl::s_abs => x.abs(),
            Cl::u_abs => x,
            Cl::s_abs_diff | Cl::u_abs_diff => x.paired(max, y()) - x.paired(min, y()),
            Cl::s_add_sat => x.paired("sadd.sat", y()),
            Cl::u_add_sat => x.paired("uadd.sat", y()),
            Cl::s_sub_sat => x.paired("ssub.sat", y()),
            Cl::u_sub_sat => x.paired("usub.sat", y()),
            Cl::s_hadd | Cl::u_hadd => (x & y()) + halve(x ^ y()),
            Cl::s_rhadd | Cl::u_rhadd => (x | y()) - halve(x ^ y()),
            Cl::s_min | Cl::u_min => x.paired(min, y()),
            Cl::s_max | Cl::u_max => x.paired(max, y()),
            Cl::s_clamp | Cl::u_clamp => x.paired(max, y()).paired(min, z()),
            Cl::clz => x.total("ctlz"),
            Cl::ctz => x.total("cttz"),
            Cl::popcount => x.unary("ctpop"),
            Cl::rotate => x.intrinsic("fshl", &[x, y()]),
            Cl::s_mul_hi | Cl::u_mul_hi => multiply_high(x, y(), signed),
            Cl::s_mad_hi | Cl::u_mad_hi => multiply_high(x, y(), signed) + z(),
            Cl::s_mad_sat | Cl::u_mad_sat => saturate(wide(x) * wide(y()) + wide(z()), signed, width, signed),
            Cl::s_mul24 | Cl::u_mul24 => x * y(),
            Cl::s_mad24 | Cl::u_mad24 => x * y() + z(),
            Cl::s_upsample | Cl::u_upsample => (wide(x) << width) | y().resize(2 * width),
            Cl::bitselect => {
                let mask = z().to_bits();
                ((x.to_bits() & !mask) | (y().to_bits() & mask)).bitcast(x.ty)
            }
            Cl::select => x.unless(if x.ty.len == 1 { z().ne(0) } else { z().lt(0) }, y()),
            Cl::shuffle => shuffle(&[x], y()),
            Cl::shuffle2 => shuffle(&[x, y()], z()),
            _ => return None,
        })
    }
}
