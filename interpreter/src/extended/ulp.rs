//! The approximate functions of OpenCL.std, by the full profile's "ULP Values for Math Instructions" and by
//! "Edge Case Behavior".

use std::f64::consts::PI;

use dissent_case::{Scalar, spirv::OpenclStd100Op as Cl};

use super::{
    common::{at_ends, ends},
    elementary::{acosh, cospi, monotonic, powr, rootn, sinpi, tanpi, wave},
};
use crate::float::{Env, Format, Order, Real, Unrounded, corners};

/// The allowed error: for singles and doubles, and for halves.
#[derive(Clone, Copy, PartialEq)]
struct Ulps(f64, f64);

/// The edge cases are listed only for the functions without `half_`.
const HALF_FUNCTION: Ulps = Ulps(8192.0, 8192.0);
const POWER: Ulps = Ulps(16.0, 4.0);

impl Ulps {
    /// `None` where a fast-math flag lets the device approximate as it likes.
    fn under(self, env: &Env) -> Option<f64> {
        (env.order != Order::Free).then_some(if env.scalar == Scalar::F16 { self.1 } else { self.0 })
    }
}

/// How a function behaves over a range.
#[derive(Clone, Copy)]
enum Shape {
    /// On each side of zero.
    Monotonic,
    /// A sine wave of this angular frequency.
    Wave(f64),
    /// Rises between poles that are this far apart.
    Branches(f64),
    Irregular,
}

#[derive(Clone, Copy)]
pub struct Unary {
    op: Cl,
    function: fn(f64) -> f64,
    ulps: Ulps,
    shape: Shape,
}

impl Unary {
    pub fn of(op: Cl) -> Option<Self> {
        use Shape::{Branches, Irregular, Monotonic, Wave};
        let (function, ulps, shape): (fn(f64) -> f64, _, _) = match op {
            Cl::acos => (libm::acos, Ulps(4.0, 2.0), Monotonic),
            Cl::acosh => (acosh, Ulps(4.0, 2.0), Monotonic),
            Cl::acospi => (|x| libm::acos(x) / PI, Ulps(5.0, 2.0), Monotonic),
            Cl::asin => (libm::asin, Ulps(4.0, 2.0), Monotonic),
            Cl::asinh => (libm::asinh, Ulps(4.0, 2.0), Monotonic),
            Cl::asinpi => (|x| libm::asin(x) / PI, Ulps(5.0, 2.0), Monotonic),
            Cl::atan => (libm::atan, Ulps(5.0, 2.0), Monotonic),
            Cl::atanh => (libm::atanh, Ulps(5.0, 2.0), Monotonic),
            Cl::atanpi => (|x| libm::atan(x) / PI, Ulps(5.0, 2.0), Monotonic),
            Cl::cbrt => (libm::cbrt, Ulps(2.0, 2.0), Monotonic),
            Cl::cos => (libm::cos, Ulps(4.0, 2.0), Wave(1.0)),
            Cl::cosh => (libm::cosh, Ulps(4.0, 2.0), Monotonic),
            Cl::cospi => (cospi, Ulps(4.0, 2.0), Wave(PI)),
            Cl::degrees => (f64::to_degrees, Ulps(2.0, 2.0), Monotonic),
            Cl::erf => (libm::erf, Ulps(16.0, 4.0), Monotonic),
            Cl::erfc => (libm::erfc, Ulps(16.0, 4.0), Monotonic),
            Cl::exp => (libm::exp, Ulps(3.0, 2.0), Monotonic),
            Cl::exp2 => (libm::exp2, Ulps(3.0, 2.0), Monotonic),
            Cl::exp10 => (|x| libm::pow(10.0, x), Ulps(3.0, 2.0), Monotonic),
            Cl::expm1 => (libm::expm1, Ulps(3.0, 2.0), Monotonic),
            Cl::log => (libm::log, Ulps(3.0, 2.0), Monotonic),
            Cl::log2 => (libm::log2, Ulps(3.0, 2.0), Monotonic),
            Cl::log10 => (libm::log10, Ulps(3.0, 2.0), Monotonic),
            Cl::log1p => (libm::log1p, Ulps(2.0, 2.0), Monotonic),
            Cl::radians => (f64::to_radians, Ulps(2.0, 2.0), Monotonic),
            Cl::rsqrt => (|x| 1.0 / x.sqrt(), Ulps(2.0, 1.0), Monotonic),
            Cl::sin => (libm::sin, Ulps(4.0, 2.0), Wave(1.0)),
            Cl::sinh => (libm::sinh, Ulps(4.0, 2.0), Monotonic),
            Cl::sinpi => (sinpi, Ulps(4.0, 2.0), Wave(PI)),
            Cl::sqrt => (f64::sqrt, Ulps(3.0, 1.5), Monotonic),
            Cl::tan => (libm::tan, Ulps(5.0, 2.5), Branches(PI)),
            Cl::tanh => (libm::tanh, Ulps(5.0, 2.0), Monotonic),
            Cl::tanpi => (tanpi, Ulps(6.0, 2.0), Branches(1.0)),
            Cl::tgamma => (libm::tgamma, Ulps(16.0, 4.0), Irregular),
            Cl::half_cos => (libm::cos, HALF_FUNCTION, Wave(1.0)),
            Cl::half_exp => (libm::exp, HALF_FUNCTION, Monotonic),
            Cl::half_exp2 => (libm::exp2, HALF_FUNCTION, Monotonic),
            Cl::half_exp10 => (libm::exp10, HALF_FUNCTION, Monotonic),
            Cl::half_log => (libm::log, HALF_FUNCTION, Monotonic),
            Cl::half_log2 => (libm::log2, HALF_FUNCTION, Monotonic),
            Cl::half_log10 => (libm::log10, HALF_FUNCTION, Monotonic),
            Cl::half_recip => (f64::recip, HALF_FUNCTION, Monotonic),
            Cl::half_rsqrt => (|x| 1.0 / x.sqrt(), HALF_FUNCTION, Monotonic),
            Cl::half_sin => (libm::sin, HALF_FUNCTION, Wave(1.0)),
            Cl::half_sqrt => (f64::sqrt, HALF_FUNCTION, Monotonic),
            Cl::half_tan => (libm::tan, HALF_FUNCTION, Branches(PI)),
            _ => return None,
        };
        Some(Self { op, function, ulps, shape })
    }

    /// Whether `y` is the only result that `x` may give.
    fn is_prescribed(&self, env: &Env, x: f64, y: f64) -> bool {
        let is_extreme = y == 0.0 || y.is_infinite();
        match self.op {
            Cl::sqrt if env.scalar == Scalar::F64 => true,
            _ if self.ulps == HALF_FUNCTION => y.is_infinite() && (x == 0.0 || x.is_infinite()),
            Cl::acospi | Cl::erfc if x == 0.0 => false,
            Cl::sinpi | Cl::cospi | Cl::tanpi if is_extreme => true,
            _ => x == 0.0 || x.is_infinite() || (x.abs() == 1.0 && is_extreme),
        }
    }

    pub fn apply(&self, env: &Env, x: Real) -> Option<Real> {
        let x = env.operand(x)?;
        if matches!(self.op, Cl::half_sin | Cl::half_cos | Cl::half_tan) && !x.is_within(-65536.0, 65536.0) {
            return None;
        }
        let mut ulps = self.ulps.under(env)?;
        if env.scalar == Scalar::F64 && matches!(self.op, Cl::tgamma | Cl::erfc | Cl::tanpi) {
            ulps += REFERENCE_ULPS;
        }
        over_range(env, x, ulps, self.shape, &self.function, &|x, y| self.is_prescribed(env, x, y))
    }
}

/// How far our own f64 results of the least accurate functions may be off, beyond what [`Env::within_ulps`] adds.
const REFERENCE_ULPS: f64 = 4.0;

/// The results for an infinitely precise `y`.
fn approximate(env: &Env, y: f64, ulps: f64, is_prescribed: bool) -> Option<Real> {
    if y.is_nan() || (is_prescribed && (y.is_infinite() || Format::of(env.scalar).holds(y))) {
        env.result(Real::point(y))
    } else {
        spread(env, Real::point(y), ulps)
    }
}

/// The results for an infinitely precise range, whose infinite ends stand for numbers too large for f64.
pub fn spread(env: &Env, exact: Real, ulps: f64) -> Option<Real> {
    env.within_ulps(Some(exact).filter(|exact| !exact.nan)?.map_rising(|y| y.clamp(f64::MIN, f64::MAX)), ulps)
}

fn over_range(
    env: &Env,
    x: Real,
    ulps: f64,
    shape: Shape,
    function: &dyn Fn(f64) -> f64,
    is_prescribed: &dyn Fn(f64, f64) -> bool,
) -> Option<Real> {
    if let Some([first, last]) = ends(x) {
        let at = |x: f64| Some(function(x)).and_then(|y| approximate(env, y, ulps, is_prescribed(x, y)));
        return if first.to_bits() == last.to_bits() { at(first) } else { Some(at(first)?.hull(at(last)?)) };
    }
    let at_ends = monotonic(x, function);
    let exact = match shape {
        Shape::Monotonic if x.contains(0.0) => at_ends.hull(monotonic(Real::ZERO, function)),
        Shape::Monotonic if at_ends.is_only_nan() => return env.result(at_ends),
        Shape::Monotonic => at_ends,
        Shape::Wave(frequency) if !at_ends.nan => wave(x, function, frequency),
        Shape::Branches(period) if x.high - x.low < period / 2.0 && function(x.low) <= function(x.high) => {
            Some(at_ends).filter(|range| range.is_finite())?
        }
        _ => return None,
    };
    let result = spread(env, exact, ulps)?;
    Some(Real { nan: x.nan, ..result })
}

/// `pown`, or `rootn`.
pub fn integer_power(env: &Env, x: Real, n: i32, is_root: bool) -> Option<Real> {
    let x = env.operand(x)?;
    if n == 0 {
        return env.result(Real::point(if is_root { f64::NAN } else { 1.0 }));
    }
    let function = |x: f64| if is_root { rootn(x, n) } else { libm::pow(x, n.into()) };
    over_range(env, x, POWER.under(env)?, Shape::Monotonic, &function, &|x, _| x == 0.0)
}

#[derive(Clone, Copy)]
pub struct Binary {
    op: Cl,
    function: fn(f64, f64) -> f64,
    ulps: Ulps,
}

impl Binary {
    pub fn of(op: Cl) -> Option<Self> {
        let (function, ulps): (fn(f64, f64) -> f64, _) = match op {
            Cl::atan2 => (libm::atan2, Ulps(6.0, 2.0)),
            Cl::atan2pi => (|y, x| libm::atan2(y, x) / PI, Ulps(6.0, 2.0)),
            Cl::hypot => (libm::hypot, Ulps(4.0, 2.0)),
            Cl::pow => (libm::pow, POWER),
            Cl::powr => (powr, POWER),
            Cl::half_divide => (|a, b| a / b, HALF_FUNCTION),
            Cl::half_powr => (powr, HALF_FUNCTION),
            _ => return None,
        };
        Some(Self { op, function, ulps })
    }

    fn is_power(&self) -> bool {
        matches!(self.op, Cl::pow | Cl::powr | Cl::half_powr)
    }

    /// Whether the function is monotonic in each operand over these ranges.
    fn is_monotonic(&self, a: Real, b: Real) -> bool {
        match self.op {
            Cl::hypot => true,
            Cl::half_divide => !b.contains(0.0),
            Cl::atan2 | Cl::atan2pi => b.low > 0.0 || !a.contains(0.0),
            _ => a.low > 0.0,
        }
    }

    pub fn apply(&self, env: &Env, a: Real, b: Real) -> Option<Real> {
        let (a, b, ulps) = (env.operand(a)?, env.operand(b)?, self.ulps.under(env)?);
        let (a, b) = if self.op == Cl::hypot { (a.abs(), b.abs()) } else { (a, b) };
        if ends(a).is_some() && ends(b).is_some() {
            let is_edge = |x: f64| x == 0.0 || !x.is_finite();
            let is_prescribed = |a: f64, b: f64| {
                self.ulps != HALF_FUNCTION && (is_edge(a) || is_edge(b) || (self.is_power() && a == 1.0))
            };
            return at_ends(a, b, |a, b| approximate(env, (self.function)(a, b), ulps, is_prescribed(a, b)));
        }
        if !(a.is_finite() && b.is_finite() && self.is_monotonic(a, b)) {
            return None;
        }
        let [low, high] = corners(a, b, |a, b| Unrounded::from((self.function)(a, b)));
        spread(env, Real::between(low.near, high.near), ulps)
    }
}
