//! Float functions that need no approximation, and the blends that both sets define by a formula.

use dissent_case::Api;

use crate::float::{Denormals, Direction, Env, Format, Order, Real, Relation};

/// The operand as single numbers: its two ends, which differ at most in the sign of a zero.
pub fn ends(x: Real) -> Option<[f64; 2]> {
    if x.is_only_nan() { Some([f64::NAN; 2]) } else { x.is_point().then_some([x.low, x.high]) }
}

/// What `function` gives for two single numbers, with each sign that their zeros may have.
pub fn at_ends(a: Real, b: Real, function: impl Fn(f64, f64) -> Option<Real>) -> Option<Real> {
    let ([a, other_a], [b, other_b]) = (ends(a)?, ends(b)?);
    let result = function(a, b)?;
    if a.to_bits() == other_a.to_bits() && b.to_bits() == other_b.to_bits() {
        return Some(result);
    }
    Some(result.hull(function(a, other_b)?).hull(function(other_a, b)?).hull(function(other_a, other_b)?))
}

impl Env {
    pub(super) fn abs(&self, x: Real) -> Option<Real> {
        self.result(self.input(x)?.abs())
    }

    /// `f64::floor` and its like.
    pub(super) fn whole(&self, x: Real, round: fn(f64) -> f64) -> Option<Real> {
        self.result(self.operand(x)?.map_rising(round))
    }

    /// The nearest whole number, where a half may go either way.
    pub(super) fn round_either_way(&self, x: Real) -> Option<Real> {
        let x = self.operand(x)?.leaf();
        let round = |x: f64, at_half: fn(f64) -> f64| if x.fract().abs() == 0.5 { at_half(x) } else { x.round() };
        self.result(Real { low: round(x.low, f64::floor), high: round(x.high, f64::ceil), ..x })
    }

    pub(super) fn sign(&self, x: Real) -> Option<Real> {
        let x = self.input(x)?;
        let signs = x.map_rising(|x| if x == 0.0 { x } else { x.signum() });
        match (x.nan, self.api) {
            (false, _) => self.result(signs),
            (true, Api::Vulkan) => None,
            (true, Api::OpenCl) => self.result(Real { nan: false, ..signs.hull(Real::ZERO) }),
        }
    }

    /// `x - floor(x)`.
    pub(super) fn fraction(&self, x: Real) -> Option<Real> {
        let x = self.operand(x).filter(|x| x.is_finite())?;
        let floor = x.map_rising(f64::floor);
        if !floor.is_point() {
            return self.result(Real::between(-0.0, 1.0));
        }
        self.sub(if x.is_point() { x.leaf() } else { x }, floor).map(Real::leaf)
    }

    pub(super) fn copy_sign(&self, x: Real, sign: Real) -> Option<Real> {
        let (size, sign) = (self.input(x)?.abs().leaf(), self.input(sign)?);
        self.result(match (sign.nan || sign.low.is_sign_negative(), sign.nan || sign.high.is_sign_positive()) {
            (true, true) => size.hull(-size),
            (true, false) => -size,
            (false, _) => size,
        })
    }

    /// `x - y`, or +0 where that is negative.
    pub(super) fn positive_difference(&self, x: Real, y: Real) -> Option<Real> {
        if self.input(x)?.is_only_nan() || self.input(y)?.is_only_nan() {
            return self.result(Real::NAN);
        }
        match self.compare(Relation::LESS, y, x) {
            Some(false) if !(x.nan || y.nan) => self.result(Real::point(0.0)),
            Some(true) => self.sub(x, y),
            _ => self.sub(x, y).map(|difference| difference.hull(Real::ZERO)),
        }
    }

    /// The operand of the larger or the smaller magnitude, and of equal ones the larger or the smaller.
    pub(super) fn by_magnitude(&self, x: Real, y: Real, larger: bool) -> Option<Real> {
        let (x, y) = (self.input(x)?, self.input(y)?);
        let is_less = |a: Real, b: Real| Relation::LESS.between(a.abs(), b.abs());
        match (is_less(x, y), is_less(y, x)) {
            (Some(true), _) => self.result(if larger { y } else { x }),
            (_, Some(true)) => self.result(if larger { x } else { y }),
            (Some(false), Some(false)) if larger => self.max(x, y),
            (Some(false), Some(false)) => self.min(x, y),
            _ => self.result(x.hull(y)),
        }
    }

    /// A function of single numbers whose result is always representable.
    pub(super) fn exactly(&self, a: Real, b: Real, function: fn(f64, f64) -> f64) -> Option<Real> {
        self.result(at_ends(self.input(a)?, self.input(b)?, |a, b| Some(Real::point(function(a, b))))?)
    }

    pub(super) fn next_after(&self, x: Real, toward: Real) -> Option<Real> {
        let format = Format::of(self.scalar);
        let next = at_ends(self.input(x)?, self.input(toward)?, |x, toward| {
            let next = Real::point(match x.partial_cmp(&toward) {
                None => f64::NAN,
                Some(std::cmp::Ordering::Equal) => toward,
                Some(std::cmp::Ordering::Less) => format.round(x.next_up(), Direction::Up),
                Some(std::cmp::Ordering::Greater) => format.round(x.next_down(), Direction::Down),
            });
            // "Edge Case Behavior in Flush To Zero Mode": the denormals may be stepped over.
            let skips = x == 0.0 && next.low != 0.0 && !next.nan && self.denormals != Denormals::Kept;
            Some(if skips { next.hull(Real::point(format.min_normal().copysign(next.low))) } else { next })
        })?;
        self.result(next)
    }

    /// `a * b + c`, with or without the rounding of the product.
    pub(super) fn multiply_add(&self, [a, b, c]: [Real; 3]) -> Option<Real> {
        if self.order == Order::Free {
            return self.fused([a, b, c]);
        }
        let [a, b, c] = [a, b, c].map(|x| self.entering(x));
        let apart = Env { order: Order::Fixed, sealed: true, ..*self };
        Some(self.fused([a, b, c])?.hull(apart.add(apart.mul(a, b)?, c)?))
    }

    pub(super) fn mix(&self, operands: [Real; 3]) -> Option<Real> {
        let ([x, y, a], formula) = (operands.map(|x| self.entering(x)), self.formula());
        let rest = formula.sub(Real::point(1.0), a)?;
        self.result(formula.add(formula.mul(x, rest)?, formula.mul(y, a)?)?)
    }

    pub(super) fn smooth_step(&self, operands: [Real; 3]) -> Option<Real> {
        let ([start, end, x], formula) = (operands.map(|x| self.entering(x)), self.formula());
        let length = formula.sub(end, start).filter(|length| length.low > 0.0)?;
        let t = formula.div(formula.sub(x, start)?, length)?.map_rising(|t| t.clamp(0.0, 1.0));
        let slope = formula.sub(Real::point(3.0), formula.mul(Real::point(2.0), t)?)?;
        self.result(formula.mul(formula.mul(t, t)?, slope)?.leaf())
    }
}
