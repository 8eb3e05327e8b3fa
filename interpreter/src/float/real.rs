//! The set of values that a float may have.

use dissent_case::{Allow, Scalar};

use super::expression::Expression;
use crate::value::Value;

/// Any number from `low` to `high`, or NaN if `nan`. The ends count -0 as below +0; with `low > high` only NaN is left.
///
/// Throughout this crate's float code, `None` in place of a `Real` is a value about which nothing is promised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Real {
    pub low: f64,
    pub high: f64,
    pub nan: bool,
    /// What a reordering compiler can see of how the value was made.
    pub(crate) expression: Expression,
}

impl Real {
    pub const NAN: Self = Self { nan: true, ..Self::between(f64::INFINITY, f64::NEG_INFINITY) };
    /// Zero of either sign.
    pub const ZERO: Self = Self::between(-0.0, 0.0);

    pub const fn between(low: f64, high: f64) -> Self {
        Self { low, high, nan: false, expression: Expression::LEAF }
    }

    pub const fn point(number: f64) -> Self {
        if number.is_nan() { Self::NAN } else { Self::between(number, number) }
    }

    /// What `value`, of type `scalar`, may be. Neither API requires support for signalling NaNs.
    #[inline]
    pub fn of(value: Value, scalar: Scalar) -> Option<Self> {
        match value {
            Value::Real(real) => Some(real),
            Value::Exact(bits) => Self::of_bits(bits, scalar),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn of_bits(bits: u64, scalar: Scalar) -> Option<Self> {
        let number = if scalar == Scalar::F32 { f32::from_bits(bits as u32).into() } else { scalar.to_f64(bits) };
        let is_quiet = || bits >> (super::Format::of(scalar).precision - 2) & 1 == 1;
        (!number.is_nan() || is_quiet()).then(|| Self::point(number))
    }

    /// The value of type `scalar` that says as much as this.
    #[inline]
    pub fn value(self, scalar: Scalar) -> Value {
        self.plain_bits(scalar).map_or(Value::Real(self), Value::Exact)
    }

    /// The bits, if they say as much as this.
    #[inline(always)]
    pub fn plain_bits(self, scalar: Scalar) -> Option<u64> {
        if self.expression.is_leaf() { self.bits(scalar) } else { None }
    }

    #[inline]
    pub fn bits(self, scalar: Scalar) -> Option<u64> {
        (self.low.to_bits() == self.high.to_bits() && !self.nan).then(|| scalar.nearest(self.low))
    }

    pub fn allow(self, scalar: Scalar) -> Allow {
        self.bits(scalar).map_or(Allow::Range { low: self.low, high: self.high, nan: self.nan }, Allow::Exact)
    }

    /// Whether this is one number, whatever the sign of a zero.
    #[inline]
    pub fn is_point(self) -> bool {
        self.low == self.high && !self.nan
    }

    pub fn is_only_nan(self) -> bool {
        self.low > self.high
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        !self.nan && self.magnitude() < f64::INFINITY
    }

    pub fn may_be_infinite(self) -> bool {
        self.low == f64::NEG_INFINITY || self.high == f64::INFINITY
    }

    pub fn contains(self, number: f64) -> bool {
        self.low <= number && number <= self.high
    }

    pub fn is_within(self, low: f64, high: f64) -> bool {
        !self.nan && low <= self.low && self.high <= high
    }

    /// The largest absolute value.
    #[inline]
    pub fn magnitude(self) -> f64 {
        if -self.low > self.high { -self.low } else { self.high.abs() }
    }

    /// The smallest absolute value.
    pub fn least_magnitude(self) -> f64 {
        if self.contains(0.0) { 0.0 } else { self.low.abs().min(self.high.abs()) }
    }

    /// The same set, with nothing left for a compiler to reorder.
    pub fn leaf(self) -> Self {
        Self { expression: Expression::LEAF, ..self }
    }

    /// A set that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self {
            low: std::cmp::min_by(self.low, other.low, f64::total_cmp),
            high: std::cmp::max_by(self.high, other.high, f64::total_cmp),
            nan: self.nan || other.nan,
            expression: Expression::either(self, other),
        }
    }

    /// Lets a zero at either end have both signs.
    #[inline]
    pub fn with_unsigned_zero(self) -> Self {
        let low = if self.low == 0.0 { -0.0 } else { self.low };
        Self { low, high: self.high + 0.0, ..self }
    }

    pub fn widened(self, error: f64) -> Self {
        Self { low: self.low - error, high: self.high + error, ..self.leaf() }
    }

    pub fn abs(self) -> Self {
        if self.is_only_nan() || self.low.is_sign_positive() {
            self
        } else if self.high.is_sign_negative() {
            -self
        } else {
            Self { low: 0.0, high: self.magnitude(), expression: self.expression.clipped(), ..self }
        }
    }

    /// The set under a function that never decreases, and that keeps NaN.
    pub fn map_rising(self, function: impl Fn(f64) -> f64) -> Self {
        if self.is_only_nan() {
            self
        } else {
            Self { low: function(self.low), high: function(self.high), ..self.leaf() }
        }
    }
}

impl std::ops::Neg for Real {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low, ..self }
    }
}
