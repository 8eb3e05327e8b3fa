//! Comparisons and classification, and the minimum and maximum that rest on them.

use dissent_case::Op;

use super::Real;
use super::env::{Env, Order};

/// The outcomes of comparing two floats, as a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

impl Relation {
    pub const LESS: Self = Self(LESS);
    pub const EQUAL: Self = Self(EQUAL);

    /// The outcomes for which an instruction gives true.
    pub fn tested_by(op: Op) -> Option<Self> {
        Some(Self(match op {
            Op::FOrdEqual => EQUAL,
            Op::FOrdNotEqual | Op::LessOrGreater => LESS | GREATER,
            Op::FOrdLessThan => LESS,
            Op::FOrdGreaterThan => GREATER,
            Op::FOrdLessThanEqual => LESS | EQUAL,
            Op::FOrdGreaterThanEqual => GREATER | EQUAL,
            Op::FUnordEqual => UNORDERED | EQUAL,
            Op::FUnordNotEqual => UNORDERED | LESS | GREATER,
            Op::FUnordLessThan => UNORDERED | LESS,
            Op::FUnordGreaterThan => UNORDERED | GREATER,
            Op::FUnordLessThanEqual => UNORDERED | LESS | EQUAL,
            Op::FUnordGreaterThanEqual => UNORDERED | GREATER | EQUAL,
            Op::Ordered => LESS | EQUAL | GREATER,
            Op::Unordered => UNORDERED,
            _ => return None,
        }))
    }

    fn possible(a: Real, b: Real) -> Self {
        let when = |holds: bool, outcome: u8| if holds { outcome } else { 0 };
        let ordered = when(a.low < b.high, LESS)
            | when(a.high > b.low, GREATER)
            | when(a.low <= b.high && b.low <= a.high, EQUAL);
        Self(when(!a.is_only_nan() && !b.is_only_nan(), ordered) | when(a.nan || b.nan, UNORDERED))
    }

    /// Whether `a` stands in this relation to `b`, if their ranges decide it.
    pub fn between(self, a: Real, b: Real) -> Option<bool> {
        let possible = Self::possible(a, b).0;
        decided(possible & self.0 != 0, possible & !self.0 != 0)
    }
}

fn decided(may_hold: bool, may_fail: bool) -> Option<bool> {
    (may_hold != may_fail).then_some(may_hold)
}

impl Env {
    pub fn compare(&self, relation: Relation, a: Real, b: Real) -> Option<bool> {
        let (a, b) = (self.input(a)?, self.input(b)?);
        let answer = relation.between(a, b)?;
        let has_terms = !(a.expression.is_leaf() && b.expression.is_leaf());
        if self.order == Order::Free && has_terms && a.is_finite() && b.is_finite() {
            // A compiler may move terms from one side to the other.
            return relation.between(self.formula().sub(a, b)?, Real::ZERO).filter(|&moved| moved == answer);
        }
        Some(answer)
    }

    /// `OpIsNan` and its like.
    pub fn classify(&self, op: Op, x: Real) -> Option<bool> {
        let x = self.input(x)?;
        let has_number = !x.is_only_nan();
        let has_finite = has_number && x.least_magnitude() < f64::INFINITY;
        match op {
            Op::IsNan => decided(x.nan, has_number),
            Op::IsInf => decided(x.may_be_infinite(), x.nan || has_finite),
            Op::IsFinite => decided(has_finite, !x.is_finite()),
            Op::IsNormal => {
                let min_normal = self.format.min_normal();
                decided(has_finite && x.magnitude() >= min_normal, !x.is_finite() || x.least_magnitude() < min_normal)
            }
            _ => decided(x.nan || x.low.is_sign_negative(), x.nan || x.high.is_sign_positive()),
        }
    }

    /// The smaller operand; a NaN counts as missing.
    pub fn min(&self, a: Real, b: Real) -> Option<Real> {
        let (a, b) = (self.input(a)?, self.input(b)?);
        let least = if b.is_only_nan() || (a.high < b.low && !a.nan) {
            a
        } else if a.is_only_nan() || (b.high < a.low && !b.nan) {
            b
        } else if a.nan || b.nan {
            a.hull(b)
        } else {
            let both = a.hull(b);
            let high = a.high.min(b.high);
            // Of two zeros either may be returned.
            if high == both.high { both } else { Real { high, ..both }.with_unsigned_zero() }
        };
        self.result(least)
    }

    pub fn max(&self, a: Real, b: Real) -> Option<Real> {
        self.min(-a, -b).map(|least| -least)
    }

    /// Undefined if the bounds may be the wrong way round.
    pub fn clamp(&self, x: Real, low: Real, high: Real) -> Option<Real> {
        let is_ordered = self.input(low)?.high <= self.input(high)?.low;
        self.min(self.max(x, low)?, high).filter(|_| is_ordered)
    }

    /// 0 where `x` is below `edge`, and 1 elsewhere.
    pub fn step(&self, edge: Real, x: Real) -> Option<Real> {
        let (edge, x) = (self.input(edge)?, self.input(x)?);
        let is_below = self.compare(Relation::LESS, x, edge);
        self.result(is_below.map_or(Real::between(0.0, 1.0), |is_below| Real::point(f64::from(!is_below))))
    }
}
