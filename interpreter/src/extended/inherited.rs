//! The approximate functions of GLSL.std.450, by Vulkan's table "Precision of GLSL.std.450 Instructions".

use std::f64::consts::{FRAC_PI_2, PI};

use dissent_case::Scalar;

use super::elementary::{monotonic, wave};
use crate::float::{Env, Order, Real, corners, power_of_two};

const ONE: Real = Real::point(1.0);
const HALF: Real = Real::point(0.5);

impl Env {
    /// An entry of the table: for single precision, or for halves and `RelaxedPrecision`.
    fn figure(&self, single: f64, half: f64) -> f64 {
        if self.format.precision > 11 { single } else { half }
    }

    /// `x` as a function sees it. No entry of the table speaks of NaN or infinity.
    fn argument(&self, x: Real) -> Option<Real> {
        self.formula().operand(x).map(Real::leaf)
    }

    fn near(&self, exact: Real, ulps: f64) -> Option<Real> {
        self.formula().within_ulps(Some(exact).filter(|exact| exact.is_finite())?, ulps)
    }

    /// A division inside a formula.
    pub(super) fn quotient(&self, a: Real, b: Real) -> Option<Real> {
        Env { order: Order::Fixed, sealed: true, ..self.formula() }.div(a.leaf(), b.leaf())
    }

    /// `Exp` or `Exp2`.
    pub(super) fn exponential(&self, x: Real, function: fn(f64) -> f64) -> Option<Real> {
        let x = self.argument(x)?;
        let ulps = if self.scalar == Scalar::F16 { 1.0 } else { 3.0 };
        self.near(monotonic(x, function), ulps + 2.0 * x.magnitude())
    }

    /// `Log` or `Log2`.
    pub(super) fn logarithm(&self, x: Real, function: fn(f64) -> f64) -> Option<Real> {
        let x = self.argument(x).filter(|x| x.low > 0.0)?;
        let exact = monotonic(x, function);
        let relative = self.near(exact, 3.0)?;
        if x.high < 0.5 || x.low > 2.0 {
            return Some(relative);
        }
        let absolute = exact.widened(self.figure(power_of_two(-21), power_of_two(-7)));
        let absolute = self.spanning(absolute.low, absolute.high)?;
        Some(if x.is_within(0.5, 2.0) { absolute } else { absolute.hull(relative) })
    }

    pub(super) fn inverse_sqrt(&self, x: Real) -> Option<Real> {
        let x = self.argument(x).filter(|x| x.low > 0.0)?;
        self.near(monotonic(x, |x| 1.0 / x.sqrt()), 2.0)
    }

    pub(super) fn sqrt(&self, x: Real) -> Option<Real> {
        let x = self.argument(x).filter(|x| x.low >= 0.0)?;
        if x.high == 0.0 {
            return Some(Real::ZERO);
        }
        let positive = if x.low > 0.0 { x } else { Real::point(x.high.max(self.format.min_normal())) };
        let root = self.inherited(self.quotient(ONE, self.inverse_sqrt(positive)?)?, monotonic(positive, f64::sqrt))?;
        Some(if x.low > 0.0 { root } else { root.hull(Real::ZERO) })
    }

    pub(super) fn pow(&self, x: Real, y: Real) -> Option<Real> {
        let (x, y) = (self.argument(x)?, self.argument(y)?);
        let formula = self.exponential(self.formula().mul(y, self.logarithm(x, libm::log2)?)?, libm::exp2)?;
        let [low, high] = corners(x, y, |x, y| libm::pow(x, y).into());
        self.inherited(formula, Real::between(low.near, high.near))
    }

    /// `Sin` or `Cos`.
    pub(super) fn sinusoid(&self, x: Real, function: fn(f64) -> f64) -> Option<Real> {
        let x = self.argument(x).filter(|x| x.is_within(-PI, PI))?;
        let range = wave(x, function, 1.0).widened(self.figure(power_of_two(-11), power_of_two(-7)));
        self.spanning(range.low, range.high)
    }

    pub(super) fn tan(&self, x: Real) -> Option<Real> {
        let formula = self.quotient(self.sinusoid(x, libm::sin)?, self.sinusoid(x, libm::cos)?)?;
        self.inherited(formula, monotonic(self.argument(x)?, libm::tan))
    }

    fn angle(&self, exact: Real) -> Option<Real> {
        self.near(exact, self.figure(4096.0, 5.0))
    }

    pub(super) fn atan(&self, x: Real) -> Option<Real> {
        self.angle(monotonic(self.argument(x)?, libm::atan))
    }

    pub(super) fn atan2(&self, y: Real, x: Real) -> Option<Real> {
        let (y, x) = (self.argument(y)?, self.argument(x)?);
        // The function is defined through y / x, and jumps across the negative x axis.
        let is_defined = self.quotient(y, x).is_some() && (x.low > 0.0 || !y.contains(0.0));
        self.angle_of(y, x).filter(|_| is_defined)
    }

    fn angle_of(&self, y: Real, x: Real) -> Option<Real> {
        let [low, high] = corners(y, x, |y, x| libm::atan2(y, x).into());
        self.angle(Real::between(low.near, high.near))
    }

    /// `sqrt(x * x + constant)`, or with `-x * x`.
    fn root_of_square(&self, x: Real, negated: bool, constant: f64) -> Option<Real> {
        let square = self.formula().mul(x, x)?;
        self.sqrt(self.formula().add(if negated { -square } else { square }, Real::point(constant))?)
    }

    pub(super) fn asin(&self, x: Real) -> Option<Real> {
        let x = self.argument(x)?;
        let side = self.root_of_square(x, true, 1.0).filter(|side| side.low > 0.0)?;
        self.inherited(self.angle_of(x, side)?, monotonic(x, libm::asin))
    }

    pub(super) fn acos(&self, x: Real) -> Option<Real> {
        let x = self.argument(x)?;
        let side = self.root_of_square(x, true, 1.0).filter(|side| side.low > 0.0)?;
        self.inherited(self.angle_of(side, x)?, monotonic(x, |x| FRAC_PI_2 - libm::asin(x)))
    }

    /// Half of `exp(x) + exp(-x)`, or of their difference.
    fn hyperbolic(&self, x: Real, subtracts: bool) -> Option<Real> {
        let (rising, falling) = (self.exponential(x, libm::exp)?, self.exponential(-x, libm::exp)?);
        self.formula().mul(self.formula().add(rising, if subtracts { -falling } else { falling })?, HALF)
    }

    pub(super) fn sinh(&self, x: Real) -> Option<Real> {
        self.inherited(self.hyperbolic(x, true)?, monotonic(self.argument(x)?, libm::sinh))
    }

    pub(super) fn cosh(&self, x: Real) -> Option<Real> {
        self.inherited(self.hyperbolic(x, false)?, monotonic(self.argument(x)?.abs(), libm::cosh))
    }

    pub(super) fn tanh(&self, x: Real) -> Option<Real> {
        self.inherited(self.quotient(self.sinh(x)?, self.cosh(x)?)?, monotonic(self.argument(x)?, libm::tanh))
    }

    /// `log(x + sqrt(x * x + constant))`, which is `exact`.
    pub(super) fn area(&self, x: Real, constant: f64, exact: fn(f64) -> f64) -> Option<Real> {
        let x = self.argument(x)?;
        let sum = self.formula().add(x, self.root_of_square(x, false, constant)?)?;
        self.inherited(self.logarithm(sum, libm::log)?, monotonic(x, exact))
    }

    pub(super) fn atanh(&self, x: Real) -> Option<Real> {
        let (x, formula) = (self.argument(x)?, self.formula());
        let ratio = self.quotient(formula.add(ONE, x)?, formula.sub(ONE, x)?)?;
        self.inherited(formula.mul(self.logarithm(ratio, libm::log)?, HALF)?, monotonic(x, libm::atanh))
    }
}
