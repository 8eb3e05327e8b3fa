//! What must be remembered of a sum of products to bound it under every evaluation order.
//!
//! Vulkan, "Evaluation of Expressions", lets a compiler rearrange by associativity and distributivity. Every such
//! arrangement evaluates the same polynomial in the leaves. If all its monomials are multiples of one power of two, and
//! their magnitudes add up to few enough bits, no arrangement rounds at all. Otherwise each monomial meets a bounded
//! number of roundings, which bounds the error by a multiple of that same sum.

use super::Real;
use super::format::{Format, exponent, power_of_two};

/// [`Terms`] in two words, which copy faster than narrow fields. Each bound keeps the top bits of its f64, rounded to
/// the safe side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expression {
    /// The size, and below it the slack: the result without any rounding lies this far inside the value's range; if
    /// negative, at most this far outside.
    bounds: u64,
    /// The peak, count, quantum and fraction bits, 16 bits each. 0 for a leaf, whose terms follow from its value.
    counts: u64,
}

const HIGH_HALF: u64 = u64::MAX << 32;

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// The sum of the monomials' magnitudes.
    size: f64,
    /// Bounds any partial product: the largest monomial, with each leaf counted as at least 1.
    peak: f64,
    /// One more than the roundings that a monomial can meet.
    count: u32,
    /// Each monomial is a multiple of 2 to this power.
    quantum: i32,
    /// Each partial product is a multiple of 2 to minus this power, unless it is [`UNKNOWN_BITS`] or more.
    fraction_bits: u32,
}

const UNKNOWN_BITS: u32 = u8::MAX as u32;
const COUNTLESS: u32 = u16::MAX as u32;
/// Zero is a multiple of everything.
const COARSEST: i32 = 4096;

impl Expression {
    pub const LEAF: Self = Self { bounds: 0, counts: 0 };

    #[inline]
    pub fn new(terms: Terms, slack: f64) -> Self {
        let top_bits_up = |number: f64, dropped: u32| number.to_bits().div_ceil(1 << dropped);
        let slack = if slack < 0.0 { top_bits_up(slack, 32) } else { slack.to_bits() >> 32 };
        let counts = [
            top_bits_up(terms.peak, 48) as u16,
            terms.count.min(COUNTLESS) as u16,
            terms.quantum.clamp(-COARSEST, COARSEST) as u16,
            terms.fraction_bits.min(UNKNOWN_BITS) as u16,
        ];
        let counts = counts.into_iter().fold(0, |word, part| word << 16 | u64::from(part));
        Self { bounds: top_bits_up(terms.size, 32) << 32 | slack, counts }
    }

    #[inline]
    pub fn is_leaf(self) -> bool {
        self.counts == 0
    }

    #[inline]
    pub fn slack(self) -> f64 {
        f64::from_bits(self.bounds << 32)
    }

    /// For a range that has been cut, so that its ends no longer tell where the unrounded result is.
    pub fn clipped(self) -> Self {
        if self.slack() > 0.0 { Self { bounds: self.bounds & HIGH_HALF, ..self } } else { self }
    }

    /// For a value that is one of two.
    pub fn either(a: Real, b: Real) -> Self {
        if a.expression.is_leaf() && b.expression.is_leaf() {
            return Self::LEAF;
        }
        let slack = a.expression.slack().min(b.expression.slack()).min(0.0);
        let (a, b) = (Terms::of(a), Terms::of(b));
        Self::new(Terms { size: a.size.max(b.size), count: a.count.max(b.count), ..a.plus(b) }, slack)
    }
}

impl Terms {
    #[inline]
    pub fn of(real: Real) -> Self {
        let Expression { bounds, counts } = real.expression;
        let magnitude = real.magnitude();
        if counts == 0 {
            let quantum = if real.is_point() { lowest_bit(magnitude) } else { -COARSEST };
            let peak = if magnitude > 1.0 { magnitude } else { 1.0 };
            return Self { size: magnitude, peak, count: 1, quantum, fraction_bits: (-quantum).max(0) as u32 };
        }
        Self {
            size: f64::from_bits(bounds & HIGH_HALF),
            peak: f64::from_bits(counts >> 48 << 48),
            count: ((counts >> 32) as u16).into(),
            quantum: ((counts >> 16) as i16).into(),
            fraction_bits: (counts as u16).into(),
        }
    }

    /// The reciprocal of `divisor` as a factor. Its 2.5 ULP count as three roundings, and it may be multiplied out.
    pub fn reciprocal(divisor: Real) -> Self {
        let size = 1.0 / divisor.least_magnitude();
        Self { size, peak: size.max(divisor.magnitude()), count: 4, quantum: -COARSEST, fraction_bits: UNKNOWN_BITS }
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self {
            size: self.size + other.size,
            peak: if self.peak > other.peak { self.peak } else { other.peak },
            count: self.count + other.count,
            quantum: self.quantum.min(other.quantum),
            fraction_bits: self.fraction_bits.max(other.fraction_bits),
        }
    }

    #[inline]
    pub fn times(self, other: Self) -> Self {
        let is_zero = self.size == 0.0 || other.size == 0.0;
        Self {
            size: if is_zero { 0.0 } else { (self.size * other.size).max(f64::MIN_POSITIVE) },
            peak: self.peak * other.peak,
            count: self.count * other.count + 1,
            quantum: self.quantum + other.quantum,
            fraction_bits: self.fraction_bits + other.fraction_bits,
        }
    }

    /// Whether every partial result of every order is finite in `format`.
    #[inline]
    fn stay_finite(self, format: Format) -> bool {
        // Taking a small factor out of a sum leaves one that is larger than the whole.
        let factored = || self.fraction_bits < UNKNOWN_BITS && self.size * self.scale() <= format.max;
        self.size <= format.max
            && self.peak <= format.max
            && (f64::from(self.count) * self.peak <= format.max || factored())
    }

    fn scale(self) -> f64 {
        power_of_two(self.fraction_bits as i32)
    }

    #[inline]
    fn stay_normal(self, format: Format) -> bool {
        self.fraction_bits < UNKNOWN_BITS && self.fraction_bits as i32 <= -format.min_exponent
    }

    /// Whether no order rounds in `format`.
    #[inline]
    pub fn are_exact(self, format: Format) -> bool {
        let fits = self.size <= power_of_two(self.quantum + format.precision) && self.stay_normal(format);
        (fits || self.size == 0.0) && self.stay_finite(format)
    }

    /// How far any order can be from the unrounded result, if each partial result below `tiny` may be lost.
    pub fn error(self, format: Format, tiny: f64) -> Option<f64> {
        let roundings = f64::from(self.count - 1);
        let first_order = roundings * format.epsilon();
        let underflow = if self.stay_normal(format) { 0.0 } else { f64::from(self.count) * tiny * self.peak };
        // (1 + e)^n - 1 is at most ne(1 + ne) while ne is at most 1.
        let error = self.size * (first_order * (1.0 + first_order)) + underflow;
        let is_bounded = self.count < COUNTLESS && first_order <= 1.0;
        (is_bounded && Self { size: self.size + error, ..self }.stay_finite(format)).then_some(error)
    }
}

/// The exponent of the largest power of two that divides `number`.
#[inline]
fn lowest_bit(number: f64) -> i32 {
    if number == 0.0 { COARSEST } else { exponent(number) - 52 + (number.to_bits() | 1 << 52).trailing_zeros() as i32 }
}
