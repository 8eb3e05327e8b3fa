//! The counters that make loops end.

use dissent_case::{Op, Scalar};

use crate::{
    builder::Builder,
    family::integer::COMPARISONS,
    value::{Facts, Grid, Span, Spread, Value},
};

/// `for (i = start; i test bound; i = i step by)`.
pub struct Counter {
    pub start: Value,
    step: (Op, Value),
    test: (Op, Value),
    /// Of the counter at each test, and of nothing stepped past the last.
    facts: Facts,
    pub trips: u32,
}

impl Counter {
    /// One that passes its test at most `most` times, and varies no more than `spread`.
    pub fn draw(b: &mut Builder, most: u32, spread: Spread) -> Self {
        let trips = b.dice.pick(&[2, 1, 2, 3, 3, 4, 4, 5, 8, 17, 33]).min(most);
        match b.dice.below(10) {
            0..4 => Self::constant(b, trips),
            4 if !b.plan.floats.is_empty() => Self::float(b, trips.min(8)),
            _ => Self::dynamic(b, trips, spread),
        }
    }

    /// A trip count that a compiler can work out, and so get wrong.
    fn constant(b: &mut Builder, trips: u32) -> Self {
        let ty = b.int_type().component();
        let start = if b.dice.flip() { 0 } else { b.draw(ty.scalar, Facts::Unknown) };
        let (step, by) =
            (b.dice.pick(&[Op::IAdd, Op::IAdd, Op::ISub]), b.dice.pick(&[1, 1, 1, 2, 3, 7, ty.mask(), ty.mask() - 1]));
        let nth = |n: u32| {
            start.wrapping_add(if step == Op::IAdd { by } else { by.wrapping_neg() }.wrapping_mul(n.into())) & ty.mask()
        };
        let attempts = (0..4).map(|_| {
            (b.dice.pick(COMPARISONS), nth(trips).wrapping_add(b.dice.pick(&[0, 0, 1, u64::MAX])) & ty.mask())
        });
        let ends = |&(test, bound): &(Op, u64)| {
            (0..=trips).position(|n| !holds(test, ty.scalar, nth(n), bound)).is_some_and(|n| n > 0)
        };
        let (test, bound) = attempts.into_iter().find(ends).unwrap_or((Op::INotEqual, nth(trips)));
        let facts = (0..=trips).map(|n| Facts::int(nth(n), nth(n))).reduce(Facts::join).unwrap_or(Facts::Unknown);
        Self {
            start: b.splat(ty, start),
            step: (step, b.splat(ty, by)),
            test: (test, b.splat(ty, bound)),
            facts,
            trips,
        }
    }

    fn dynamic(b: &mut Builder, trips: u32, spread: Spread) -> Self {
        let ty = b.int_type().component();
        let kind = b.dice.below(6);
        let high = if kind == 5 { (1 << trips.min(7)) - 1 } else { trips.into() };
        let low = b.dice.below(2).into();
        let limit = b.steady_int(ty, low, high, spread);
        let [zero, one] = [0, 1].map(|bits| b.splat(ty, bits));
        let (start, step, test) = match kind {
            0..4 => {
                (zero, Op::IAdd, (b.dice.pick(&[Op::ULessThan, Op::SLessThan, Op::SLessThan, Op::INotEqual]), limit))
            }
            4 => (limit, Op::ISub, (b.dice.pick(&[Op::SGreaterThan, Op::UGreaterThan, Op::INotEqual]), zero)),
            _ => (limit, Op::ShiftRightLogical, (Op::INotEqual, zero)),
        };
        Self { start, step: (step, one), test, facts: Facts::int(0, high), trips }
    }

    fn float(b: &mut Builder, trips: u32) -> Self {
        let (ty, by) = (b.float_type().component(), b.dice.pick(&[1.0, 0.5, 0.25]));
        let (end, test) = (by * trips as f32, b.dice.pick(&[Op::FOrdLessThan, Op::FUnordNotEqual]));
        let facts = Facts::Float(Span { low: 0.0, high: end, grid: Some(Grid::new(end.max(1.0), 2)) });
        Self { start: b.real(ty, 0.0), step: (Op::FAdd, b.real(ty, by)), test: (test, b.real(ty, end)), facts, trips }
    }

    pub fn spread(&self) -> Spread {
        self.start.spread.max(self.test.1.spread)
    }

    /// The phi or loaded variable that holds the counter, with what is known of it.
    pub fn current(&self, value: Value) -> Value {
        value.knowing(self.facts).spreading(self.start.spread)
    }

    pub fn stepped(&self, b: &mut Builder, current: Value) -> Value {
        b.binary(self.step.0, current, self.step.1)
    }

    pub fn passes(&self, b: &mut Builder, current: Value) -> Value {
        b.test(self.test.0, current, self.test.1)
    }
}

fn holds(comparison: Op, scalar: Scalar, x: u64, y: u64) -> bool {
    let (unsigned, signed) = (x.cmp(&y), scalar.sign_extend(x).cmp(&scalar.sign_extend(y)));
    match comparison {
        Op::IEqual => unsigned.is_eq(),
        Op::INotEqual => unsigned.is_ne(),
        Op::ULessThan => unsigned.is_lt(),
        Op::ULessThanEqual => unsigned.is_le(),
        Op::UGreaterThan => unsigned.is_gt(),
        Op::UGreaterThanEqual => unsigned.is_ge(),
        Op::SLessThan => signed.is_lt(),
        Op::SLessThanEqual => signed.is_le(),
        Op::SGreaterThan => signed.is_gt(),
        _ => signed.is_ge(),
    }
}
