//! The values in scope, and choosing operands among them.

use dissent_case::{Op, Scalar};
use smallvec::SmallVec;

use crate::{
    builder::Builder,
    types::Ty,
    value::{Facts, Grid, Spread, Value},
};

/// How far back an operand is looked for.
const REACH: usize = 48;

pub type Values = SmallVec<[Value; 4]>;

#[derive(Default)]
pub struct Pool {
    /// Each with whether it is loose: nothing that reaches an output has used it yet.
    entries: Vec<(Value, bool)>,
    /// Where the innermost scope starts.
    floor: usize,
}

/// A stretch of code whose values and variables do not dominate what follows it.
#[must_use]
pub struct Scope {
    values: usize,
    places: usize,
    outer_floor: usize,
}

impl Pool {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.entries.truncate(len);
    }

    /// Makes a value available without asking that it reach an output.
    pub fn offer(&mut self, value: Value) {
        self.entries.push((value, false));
    }

    /// The loose values of the innermost scope, which the caller must bring to an output.
    pub fn take_loose(&mut self) -> Vec<Value> {
        self.entries[self.floor..]
            .iter_mut()
            .filter_map(|(value, loose)| std::mem::take(loose).then_some(*value))
            .collect()
    }
}

impl Builder<'_> {
    pub fn open_scope(&mut self) -> Scope {
        let values = self.frame.pool.len();
        Scope {
            values,
            places: self.frame.places.len(),
            outer_floor: std::mem::replace(&mut self.frame.pool.floor, values),
        }
    }

    /// Brings all that the scope computed to an output, and forgets it.
    pub fn close_scope(&mut self, scope: Scope) {
        for place in self.frame.places.split_off(scope.places) {
            self.observe(place);
        }
        self.flush();
        self.frame.pool.truncate(scope.values);
        self.frame.pool.floor = scope.outer_floor;
    }

    /// Lets the values of a loop live on after it, where they vary as much as the ways out of it do.
    pub fn outlive_scope(&mut self, scope: Scope, spread: Spread) {
        for (value, loose) in &mut self.frame.pool.entries[scope.values..] {
            value.spread = value.spread.max(spread);
            *loose |= value.is_settled() && self.dice.chance(30);
        }
        self.frame.pool.floor = scope.outer_floor;
    }

    /// Hands over the result of a row: later rows may use it, and it reaches an output whether they do or not.
    pub fn keep(&mut self, value: Value) {
        let largest = if value.ty.scalar == Scalar::F16 { 1e3 } else { 1e12 };
        if self.probing || !(value.is_settled() || value.span().magnitude() <= largest) {
            self.output(value);
            if self.plan.is_tiny && !self.unsure && value.is_settled() {
                self.frame.pool.offer(value);
            }
        } else {
            self.frame.pool.entries.push((value, true));
        }
    }

    /// A value in scope that is `wanted`, more likely a recent one. It may be an inexact float.
    #[inline]
    pub fn find(&mut self, wanted: impl Fn(Value) -> bool) -> Option<Value> {
        if self.probing && !self.plan.is_tiny {
            return None;
        }
        let pool = &mut self.frame.pool;
        let mut found = None;
        for at in (pool.len().saturating_sub(REACH)..pool.len()).rev() {
            let (value, loose) = pool.entries[at];
            if wanted(value) {
                found = Some(at);
                if !self.dice.chance(if loose { 25 } else { 70 }) {
                    break;
                }
            }
        }
        let at = found?;
        // Many uses lose information, so some used values are observed all the same. An inner scope may never run.
        if at >= pool.floor && !self.dice.chance(self.plan.watch_share) {
            pool.entries[at].1 = false;
        }
        Some(pool.entries[at].0)
    }

    /// A constant or an input of which `facts` hold.
    pub fn source(&mut self, ty: Ty, facts: Facts) -> Value {
        let value = if self.dice.chance(100 - self.plan.constant_share) {
            self.input(ty, facts)
        } else {
            self.constant(ty, facts)
        };
        self.unsure |= !value.is_settled();
        value
    }

    /// A settled value of a type that is `wanted`, or else a new one of the type that `otherwise` draws.
    #[inline]
    pub fn some(&mut self, wanted: impl Fn(Ty) -> bool, otherwise: impl FnOnce(&mut Self) -> Ty) -> Value {
        let known = if self.dice.chance(90) { self.find(|value| wanted(value.ty) && value.is_settled()) } else { None };
        known.unwrap_or_else(|| {
            let ty = otherwise(self);
            self.make(ty)
        })
    }

    pub fn some_int(&mut self) -> Value {
        self.some(Ty::is_int, Self::int_type)
    }

    pub fn some_scalar_int(&mut self) -> Value {
        self.some(|ty| ty.is_int() && ty.count == 1, |b| b.int_type().component())
    }

    /// Exact, or in a probe any float at all.
    pub fn some_float(&mut self) -> Value {
        self.some(Ty::is_float, Self::float_type)
    }

    pub fn some_plain(&mut self) -> Value {
        self.some(Ty::is_plain, Self::plain_type)
    }

    pub fn some_vector(&mut self) -> Value {
        self.some(Ty::is_vector, Self::vector_type)
    }

    /// The type of a recent value that is `wanted`, if there is one.
    pub fn recent_type(&mut self, wanted: impl Fn(Ty) -> bool) -> Option<Ty> {
        let skipped = self.dice.index(3);
        self.frame.pool.entries.iter().rev().take(REACH).map(|entry| entry.0.ty).filter(|&ty| wanted(ty)).nth(skipped)
    }

    /// A settled value of that type; in a probe, a float may be any at all.
    pub fn value(&mut self, ty: Ty) -> Value {
        self.find(|value| value.ty == ty && value.is_settled()).unwrap_or_else(|| self.make(ty))
    }

    /// The same, but as often a constant as the plan says: for all operands but the first.
    pub fn operand(&mut self, ty: Ty) -> Value {
        if self.dice.chance(self.plan.constant_share) {
            let constant = self.constant(ty, self.natural_facts(ty));
            self.unsure |= !constant.is_settled();
            constant
        } else if self.probing && self.dice.chance(80) {
            self.make(ty)
        } else {
            self.value(ty)
        }
    }

    /// `x` and another operand of its type, in either order.
    pub fn operands_with(&mut self, x: Value) -> [Value; 2] {
        let y = self.operand(x.ty);
        if self.dice.chance(25) { [y, x] } else { [x, y] }
    }

    /// A value that may go to memory, an aggregate, a phi or a call.
    pub fn ordinary(&mut self, ty: Ty) -> Value {
        if self.dice.chance(10) {
            self.ordinary_constant(ty)
        } else if ty.scalar.is_float() {
            self.exact(ty, Grid::ordinary(ty.scalar))
        } else {
            self.value(ty)
        }
    }

    fn natural_facts(&self, ty: Ty) -> Facts {
        if self.probing && ty.is_plain() { Facts::Unknown } else { Facts::ordinary(ty.scalar) }
    }

    /// A new value: from others where that is cheap, else from an input.
    fn make(&mut self, ty: Ty) -> Value {
        let facts = self.natural_facts(ty);
        if self.probing && ty.is_plain() {
            return self.source(ty, facts);
        }
        let made = match self.dice.below(10) {
            0 => return self.constant(ty, facts),
            1..7 if !ty.is_plain() => Some(self.assemble(ty)),
            1..6 => self.derive(ty),
            _ => None,
        };
        let value = made.unwrap_or_else(|| self.input(ty, facts));
        self.frame.pool.offer(value);
        value
    }

    /// A matrix or aggregate of ordinary values.
    pub fn assemble(&mut self, ty: Ty) -> Value {
        let parts: Values = (0..self.member_count(ty)).map(|at| self.ordinary(self.member(ty, at))).collect();
        self.construct(ty, &parts)
    }

    fn derive(&mut self, ty: Ty) -> Option<Value> {
        let is_near = |other: Ty| {
            (other.is_plain() && other.scalar == ty.scalar)
                || (other.is_int() && other.count == ty.count && !ty.is_float())
        };
        let x = self.find(|value| value.ty != ty && is_near(value.ty) && value.is_settled())?;
        Some(if x.ty.scalar == ty.scalar {
            let positions: SmallVec<[u32; 16]> = (0..ty.count).map(|_| self.dice.below(x.ty.count.into())).collect();
            self.swizzle(x, &positions)
        } else if ty.is_bool() {
            let (op, y) =
                (self.dice.pick(&[Op::SLessThan, Op::UGreaterThan, Op::SGreaterThanEqual]), self.operand(x.ty));
            self.test(op, x, y)
        } else {
            self.cast(x, ty.scalar)
        })
    }
}
