//! Addition, multiplication, division and remainder.

use dissent_case::{Api, Scalar};

use super::env::{Denormals, Env, Order};
use super::expression::{Expression, Terms};
use super::format::{Direction, Format, Unrounded, power_of_two};
use super::{Real, Specials};

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Plus,
    Times,
}

impl Operator {
    fn unrounded(self, a: f64, b: f64) -> Unrounded {
        if self == Self::Plus { Unrounded::sum(a, b) } else { Unrounded::product(a, b) }
    }

    /// The least and the greatest result for finite operands.
    fn span(self, a: Real, b: Real) -> [Unrounded; 2] {
        match self {
            Self::Plus => [Unrounded::sum(a.low, b.low), Unrounded::sum(a.high, b.high)],
            Self::Times => corners(a, b, Unrounded::product),
        }
    }
}

/// The extremes of a function that is monotonic in each operand.
pub fn corners(a: Real, b: Real, function: impl Fn(f64, f64) -> Unrounded) -> [Unrounded; 2] {
    let mut extremes = [function(a.low, b.low); 2];
    if a.low.to_bits() != a.high.to_bits() || b.low.to_bits() != b.high.to_bits() {
        for corner in [function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)] {
            extremes[0] = if corner.is_below(extremes[0]) { corner } else { extremes[0] };
            extremes[1] = if extremes[1].is_below(corner) { corner } else { extremes[1] };
        }
    }
    extremes
}

/// An IEEE operation with an operand that is NaN, infinite or otherwise singular.
fn singular(a: Real, b: Real, function: impl Fn(f64, f64) -> f64) -> Option<Real> {
    if a.is_only_nan() || b.is_only_nan() {
        return Some(Real::NAN);
    }
    let results = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)].map(|(a, b)| function(a, b));
    let all = results.map(Real::point).into_iter().reduce(Real::hull)?;
    (a.is_point() && b.is_point() && (all.is_point() || all.is_only_nan())).then_some(all)
}

impl Real {
    /// Where the result would be had nothing in its expression been rounded.
    #[inline]
    fn unrounded(self) -> Self {
        let slack = self.expression.slack();
        if slack == 0.0 {
            return self;
        }
        Self { low: (self.low + slack).next_down(), high: (self.high - slack).next_up(), ..self }
    }

    /// The value with or without its last roundings.
    #[inline]
    pub(super) fn with_unrounded(self) -> Self {
        if self.expression.slack() < 0.0 { self.unrounded() } else { self }
    }
}

impl Env {
    pub fn add(&self, a: Real, b: Real) -> Option<Real> {
        self.apply(Operator::Plus, a, b)
    }

    pub fn sub(&self, a: Real, b: Real) -> Option<Real> {
        self.apply(Operator::Plus, a, -b)
    }

    pub fn mul(&self, a: Real, b: Real) -> Option<Real> {
        self.apply(Operator::Times, a, b)
    }

    pub fn negate(&self, x: Real) -> Option<Real> {
        self.result(-self.input(x)?)
    }

    #[inline]
    fn apply(&self, operator: Operator, a: Real, b: Real) -> Option<Real> {
        let (a, b) = (self.entering(self.operand(a)?), self.entering(self.operand(b)?));
        let is_alone = a.expression.is_leaf() && b.expression.is_leaf();
        let plain = |a: f64, b: f64| if operator == Operator::Plus { a + b } else { a * b };
        if !(a.is_finite() && b.is_finite()) {
            return self.result(singular(a, b, plain).filter(|_| is_alone)?);
        }
        let (of_a, of_b) = (Terms::of(a), Terms::of(b));
        let terms = if operator == Operator::Plus { of_a.plus(of_b) } else { of_a.times(of_b) };
        if a.is_point() && b.is_point() && terms.are_exact(self.format) {
            let number = plain(a.low, b.low);
            if number != 0.0 || !is_alone || !self.specials.signed_zero {
                let expression = if self.sealed { Expression::LEAF } else { Expression::new(terms, 0.0) };
                return Some(Real { expression, ..Real::between(number, number).with_unsigned_zero() });
            }
        }
        if is_alone {
            self.rounded_once(operator, a, b, terms)
        } else {
            let [low, high] = operator.span(a.unrounded(), b.unrounded());
            self.rearranged(low.near, high.near, terms)
        }
    }

    fn rounded_once(&self, operator: Operator, a: Real, b: Real, terms: Terms) -> Option<Real> {
        let is_single = a.low.to_bits() == a.high.to_bits() && b.low.to_bits() == b.high.to_bits();
        let [low, high] = if is_single { [operator.unrounded(a.low, b.low); 2] } else { operator.span(a, b) };
        let x = self.rounded(low, high)?;
        if self.sealed {
            return Some(x);
        }
        let (low, high) = (Format::F64.round(low, Direction::Down), Format::F64.round(high, Direction::Up));
        let slack = (low - x.low).min(x.high - high).min(0.0);
        Some(Real { expression: Expression::new(terms, slack), ..x })
    }

    /// The results of all orders of an expression whose unrounded value is from `low` to `high`.
    fn rearranged(&self, low: f64, high: f64, terms: Terms) -> Option<Real> {
        let tiny = if self.denormals == Denormals::Kept { self.format.ulp(0.0) } else { self.format.min_normal() };
        let error = terms.error(self.format, tiny)?;
        let low = self.format.round(Unrounded::sum(low, -error), Direction::Down);
        let high = self.format.round(Unrounded::sum(high, error), Direction::Up);
        let slack = if self.denormals == Denormals::Flushed { error - tiny } else { error };
        self.result(Real { expression: Expression::new(terms, slack), ..Real::between(low, high).with_unsigned_zero() })
    }

    pub fn div(&self, a: Real, b: Real) -> Option<Real> {
        let (a, b) = (self.operand(a)?, self.operand(b)?);
        let is_ieee = self.api == Api::OpenCl && self.order != Order::Free;
        let limit = 1.0 / self.format.min_normal().max(Format::F32.min_normal());
        if !is_ieee && !b.abs().is_within(1.0 / limit, limit) {
            return None;
        }
        if !(a.is_finite() && b.is_finite()) || b.contains(0.0) {
            return self.result(singular(a, b, |a, b| a / b).filter(|_| is_ieee)?);
        }
        let quotients = |a: Real| corners(a, b, |a, b| Unrounded::checked(a / b, [a, b], 0.0));
        if self.order == Order::Free {
            let terms = Terms::of(a).times(Terms::reciprocal(b));
            let [low, high] = quotients(a.unrounded());
            return if terms.are_exact(self.format) {
                Some(Real::ZERO)
            } else {
                self.rearranged(low.near, high.near, terms)
            };
        }
        let [low, high] = quotients(a);
        let exact = Real::between(low.near, high.near);
        match (self.api, self.scalar) {
            _ if a.magnitude() == 0.0 => self.result(exact),
            (Api::OpenCl, Scalar::F64) => self.rounded(low, high),
            _ if !exact.is_finite() => None,
            (Api::OpenCl, Scalar::F16) => self.within_ulps(exact, 1.0),
            _ => self.within_ulps(exact, 2.5),
        }
    }

    /// `OpFRem` with `f64::trunc` and `OpFMod` with `f64::floor`.
    pub fn remainder(&self, x: Real, y: Real, whole: fn(f64) -> f64) -> Option<Real> {
        let (x, y) = (self.operand(x)?.leaf(), self.operand(y)?.leaf());
        if !(x.is_finite() && y.is_finite()) || y.contains(0.0) {
            return None;
        }
        let exact = (x.is_point() && y.is_point()).then(|| {
            let truncated = x.low % y.low;
            let wraps = truncated != 0.0 && (truncated < 0.0) != (y.low < 0.0) && whole(-0.5) == -1.0;
            Unrounded::sum(truncated, if wraps { y.low } else { 0.0 })
        });
        if let Some(exact) = exact.filter(|_| self.api == Api::OpenCl && self.order != Order::Free) {
            return self.rounded(exact, exact).map(Real::with_unsigned_zero);
        }
        let formula = self.formula();
        let times = formula.div(x, y)?.map_rising(whole);
        let rest = formula.sub(x, formula.mul(y, times)?)?;
        match exact {
            Some(exact) if !rest.is_point() => self.inherited(rest, Real::point(exact.near)),
            None if !times.is_point() => self.inherited(rest.widened(y.magnitude()), Real::ZERO),
            _ => self.result(rest),
        }
    }

    /// A sum of products in any order.
    pub fn dot(&self, pairs: impl IntoIterator<Item = (Real, Real)>) -> Option<Real> {
        let formula = self.formula();
        let mut products = pairs.into_iter().map(|(a, b)| formula.mul(self.entering(a), self.entering(b)));
        let first = products.next()?;
        self.result(products.try_fold(first?, |sum, product| formula.add(sum, product?))?)
    }

    /// `a * b + c`, rounded once.
    pub fn fused(&self, operands: [Real; 3]) -> Option<Real> {
        if self.order == Order::Free {
            return self.add(self.formula().mul(operands[0], operands[1])?, operands[2]);
        }
        let [a, b, c] = operands.map(|x| self.operand(x).map(|x| self.entering(x)));
        let [a, b, c] = [a?, b?, c?];
        if [a, b, c].iter().any(|x| x.is_only_nan()) {
            return self.result(Real::NAN);
        }
        let is_finite = [a, b, c].iter().all(|x| x.is_finite());
        if !is_finite && ![a, b, c].iter().all(|x| x.is_point()) {
            return None;
        }
        if !is_finite {
            return self.result(Real::point(a.low.mul_add(b.low, c.low)));
        }
        let with = |c: f64| corners(a, b, |a, b| self.unrounded_fma(a, b, c));
        self.rounded(with(c.low)[0], with(c.high)[1])
    }

    fn unrounded_fma(&self, a: f64, b: f64, c: f64) -> Unrounded {
        if self.format.precision == 53 { a.mul_add(b, c).into() } else { Unrounded::sum(a * b, c) }
    }

    /// `x * 2^power`, correctly rounded.
    pub fn scale(&self, x: Real, power: i64) -> Option<Real> {
        let x = self.operand(x)?;
        if !x.is_finite() {
            return self.result(x.leaf()).filter(|_| x.is_point() || x.is_only_nan());
        }
        let scaled = |number: f64| {
            let near = libm::scalbn(number, power.clamp(-4096, 4096) as i32);
            let vanished = near == 0.0 && number != 0.0;
            Unrounded::checked(near, [number; 2], if vanished { number.signum() } else { 0.0 })
        };
        self.rounded(scaled(x.low), scaled(x.high))
    }

    /// `x` times a constant of which the device has a correctly rounded approximation.
    pub fn times_constant(&self, x: Real, constant: f64) -> Option<Real> {
        let formula = self.formula();
        let factor = Real::point(constant).widened(constant * power_of_two(1 - self.format.precision));
        let product = formula.mul(self.entering(x), factor)?;
        let loose = Env { specials: Specials::NONE, ..*self };
        if x.expression.is_leaf() {
            loose.inherited(product, x.map_rising(|x| x * constant))
        } else {
            loose.result(product)
        }
    }
}
