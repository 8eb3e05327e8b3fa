//! Mathematical functions in f64 that `libm` lacks, and the images of ranges under functions.

use std::f64::consts::PI;

use crate::float::Real;

/// The image of `x` under a function that only rises or only falls there.
pub fn monotonic(x: Real, function: impl Fn(f64) -> f64) -> Real {
    let first = Real::point(function(x.low));
    if x.low.to_bits() == x.high.to_bits() { first } else { first.hull(Real::point(function(x.high))) }
}

/// Holds the image of `x` under a sine wave of amplitude 1 and the given angular frequency.
pub fn wave(x: Real, function: impl Fn(f64) -> f64, frequency: f64) -> Real {
    // A curve leaves its chord by at most an eighth of the squared length times its second derivative.
    let bulge = ((x.high - x.low) * frequency).powi(2) / 8.0;
    let ends = monotonic(x, function);
    Real::between((ends.low - bulge).max(-1.0), (ends.high + bulge).min(1.0))
}

/// `x` as a whole number of half turns, and what is left: at most a quarter turn either way. Both are exact.
fn half_turns(x: f64) -> (bool, f64) {
    let whole = x.round_ties_even();
    (whole % 2.0 != 0.0, x - whole)
}

pub fn sinpi(x: f64) -> f64 {
    match half_turns(x) {
        (_, 0.0) => 0f64.copysign(x),
        (is_odd, rest) => libm::sin(PI * if is_odd { -rest } else { rest }),
    }
}

pub fn cospi(x: f64) -> f64 {
    let (is_odd, rest) = half_turns(x);
    let size = if rest.abs() < 0.25 { libm::cos(PI * rest) } else { libm::sin(PI * (0.5 - rest.abs())) };
    // Adding zero makes -0 positive.
    (if is_odd { -size } else { size }) + 0.0
}

pub fn tanpi(x: f64) -> f64 {
    match half_turns(x).1 {
        rest if rest.abs() <= 0.25 && rest != 0.0 => libm::tan(PI * rest),
        _ => sinpi(x) / cospi(x),
    }
}

/// `libm` gives a number for some operands far below 1.
pub fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

/// `pow` as the limit of `exp(y * log(x))`.
pub fn powr(x: f64, y: f64) -> f64 {
    let is_indeterminate = (y == 0.0 && (x == 0.0 || x.is_infinite())) || (x == 1.0 && y.is_infinite());
    if x < 0.0 || x.is_nan() || y.is_nan() || is_indeterminate { f64::NAN } else { libm::pow(x.abs(), y) }
}

pub fn rootn(x: f64, n: i32) -> f64 {
    let is_odd = n % 2 != 0;
    if n == 0 || (x < 0.0 && !is_odd) {
        return f64::NAN;
    }
    // The rounding of 1 / n is magnified by the logarithm of the base, so whole powers of two come out first.
    let doublings = if x == 0.0 || !x.is_finite() { 0 } else { libm::ilogb(x) / n };
    let root = libm::scalbn(libm::pow(libm::scalbn(x.abs(), -doublings * n), 1.0 / f64::from(n)), doublings);
    if is_odd { root.copysign(x) } else { root }
}

pub fn logb(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { libm::log2(x.abs()) } else { libm::ilogb(x).into() }
}
