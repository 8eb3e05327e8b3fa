//! The floating-point environment of one instruction: what may happen to its operands and to its result.

use dissent_case::{Api, Scalar};

use super::Real;
use super::format::{Direction, Format, Unrounded, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Operands are rounded values.
    Fixed,
    /// The operations that feed this one may skip their rounding.
    Contracted,
    /// Any rearrangement that holds for real numbers.
    Free,
}

/// A result is rounded in one of two directions, which are often the same.
pub type Rounding = [Direction; 2];

pub const EITHER_NEIGHBOUR: Rounding = [Direction::Down, Direction::Up];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    Kept,
    MayFlush,
    /// Results must be flushed, and operands may be.
    Flushed,
}

/// Which special values the compiler must honour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Specials {
    pub nan: bool,
    pub infinity: bool,
    pub signed_zero: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Env {
    pub api: Api,
    pub scalar: Scalar,
    /// The least precision and range that the device may work in.
    pub format: Format,
    pub order: Order,
    /// The result cannot be combined with the instructions that use it.
    pub sealed: bool,
    pub rounding: Rounding,
    pub denormals: Denormals,
    pub specials: Specials,
}

impl Specials {
    pub const ALL: Self = Self { nan: true, infinity: true, signed_zero: true };
    pub const NONE: Self = Self { nan: false, infinity: false, signed_zero: false };

    pub fn and(self, other: Self) -> Self {
        Self {
            nan: self.nan && other.nan,
            infinity: self.infinity && other.infinity,
            signed_zero: self.signed_zero && other.signed_zero,
        }
    }

    /// What is left of `x` for a compiler that ignores the rest.
    #[inline]
    pub fn apply(self, x: Real) -> Option<Real> {
        let is_ignored = !x.is_finite() && ((x.nan && !self.nan) || (x.may_be_infinite() && !self.infinity));
        (!is_ignored).then(|| if self.signed_zero { x } else { x.with_unsigned_zero() })
    }
}

impl Env {
    /// `x` as an instruction without rounding may see it.
    #[inline]
    pub fn input(&self, x: Real) -> Option<Real> {
        if self.format == Format::RELAXED { self.operand(x) } else { self.specials.apply(self.maybe_flushed(x)) }
    }

    /// `x` as arithmetic may see it.
    #[inline]
    pub fn operand(&self, x: Real) -> Option<Real> {
        let is_plain = self.format.holds(x.low) && self.format.holds(x.high);
        self.specials.apply(if is_plain { x } else { self.narrowed(x) })
    }

    fn narrowed(&self, x: Real) -> Real {
        let x = self.maybe_flushed(x);
        let (low, high) = (self.format.round(x.low, Direction::Down), self.format.round(x.high, Direction::Up));
        Real { low, high, ..x }
    }

    #[inline]
    fn is_denormal(&self, number: f64) -> bool {
        number != 0.0 && number.abs() < self.format.min_normal()
    }

    #[inline]
    fn maybe_flushed(&self, x: Real) -> Real {
        if self.denormals != Denormals::Kept && (self.is_denormal(x.low) || self.is_denormal(x.high)) {
            Real { low: x.low.min(0.0), high: x.high.max(0.0), ..x }.with_unsigned_zero()
        } else {
            x
        }
    }

    /// A result that is already representable.
    #[inline]
    pub fn result(&self, x: Real) -> Option<Real> {
        let mut x = self.maybe_flushed(x);
        if self.denormals == Denormals::Flushed {
            x.low = if self.is_denormal(x.low) { -0.0 } else { x.low };
            x.high = if self.is_denormal(x.high) { 0.0 } else { x.high };
        }
        self.specials.apply(if self.sealed { x.leaf() } else { x })
    }

    /// The correctly rounded result of anything from `low` to `high`.
    pub fn rounded(&self, low: Unrounded, high: Unrounded) -> Option<Real> {
        let [one, other] = self.rounding;
        let lowest = self.format.round(low, one);
        let mut x = match self.rounding == EITHER_NEIGHBOUR || one == other {
            true => Real::between(lowest, self.format.round(high, other)),
            false => Real::between(
                lowest.min(self.format.round(low, other)),
                self.format.round(high, one).max(self.format.round(high, other)),
            ),
        };
        // A device may flush what is denormal before rounding.
        if self.denormals != Denormals::Kept && (self.is_denormal(low.near) || self.is_denormal(high.near)) {
            x = x.hull(Real::ZERO);
        }
        self.result(x)
    }

    /// A result within `ulps` of some number in `exact`. The range is finite, and f64 mathematics computed it.
    pub fn within_ulps(&self, exact: Real, ulps: f64) -> Option<Real> {
        // Just above a power of two the error doubles, so an inner point can reach further than the nearer end.
        let error = |end: f64| ulps * self.format.ulp(if exact.is_point() { end } else { 2.0 * end });
        let widest = ulps * self.format.ulp(exact.magnitude());
        let reach = |end: f64| error(end).min(widest) + end.abs() * power_of_two(-51);
        self.spanning(exact.low - reach(exact.low), exact.high + reach(exact.high))
    }

    /// A result that is any representable number from `low` to `high`, or overflows.
    pub fn spanning(&self, low: f64, high: f64) -> Option<Real> {
        let storage = Format::of(self.scalar);
        let inner = [storage.round(low, Direction::Up), storage.round(high, Direction::Down)];
        let mut x = Real::between(inner[0].min(inner[1]), inner[0].max(inner[1])).with_unsigned_zero();
        if high > self.format.max {
            x.high = f64::INFINITY;
            x.low = if self.always_overflows(low) { x.high } else { x.low.min(self.format.max) };
        }
        if low < -self.format.max {
            x.low = f64::NEG_INFINITY;
            x.high = if self.always_overflows(-high) { x.low } else { x.high.max(-self.format.max) };
        }
        self.result(x)
    }

    fn always_overflows(&self, magnitude: f64) -> bool {
        self.rounding == [Direction::Nearest; 2] && magnitude > 2.0 * self.format.max
    }

    /// The environment of the steps of a formula that a precision is "inherited from", which may be rearranged.
    pub fn formula(&self) -> Self {
        let denormals = if self.denormals == Denormals::Kept { Denormals::Kept } else { Denormals::MayFlush };
        let (rounding, specials) = (EITHER_NEIGHBOUR, Specials::NONE);
        Self { order: Order::Free, sealed: false, rounding, denormals, specials, ..*self }
    }

    /// `x` as an operand of this instruction's formula.
    pub fn entering(&self, x: Real) -> Real {
        match self.order {
            Order::Fixed => x.leaf(),
            Order::Contracted => x.with_unrounded().leaf(),
            Order::Free => x,
        }
    }

    /// Vulkan, "Inherited From": as far from `exact` on either side as `formula` can be on one.
    pub fn inherited(&self, formula: Real, exact: Real) -> Option<Real> {
        if !exact.is_finite() {
            return None;
        }
        let error = (exact.low - formula.low).max(formula.high - exact.high).max(0.0);
        let all = exact.widened(error).hull(formula.leaf());
        self.formula().specials.apply(self.spanning(all.low, all.high)?)
    }
}
