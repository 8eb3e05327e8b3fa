//! Blocks where paths meet. The checksum and some other values reach them in phis, or in variables.

use dissent_case::{Id, Op, Words};

use crate::{
    builder::Builder,
    checksum::SUM,
    place::Place,
    pool::{Scope, Values},
    types::Ty,
    value::{Facts, Spread, Value},
};

#[derive(Clone, Copy)]
pub struct JoinId(usize);

pub struct Join {
    label: Id,
    /// The checksum's first. Each with its variable, unless a phi carries it.
    slots: Vec<(Ty, Option<Place>)>,
    /// The edges so far, each with a value for each slot.
    edges: Vec<(Id, Values)>,
    /// Once the block has begun: the value of each slot in it.
    merged: Values,
}

impl Builder<'_> {
    /// The types of a few values to carry across edges. Some repeat, so that values can change places.
    pub(super) fn carried_types(&mut self) -> Vec<Ty> {
        let mut types: Vec<Ty> = Vec::new();
        for _ in 0..self.dice.pick(&[0, 1, 1, 2, 2, 3]) {
            let repeated = types.last().copied().filter(|_| self.dice.chance(45));
            let ty = repeated.or_else(|| self.recent_type(|_| true)).unwrap_or_else(|| self.any_type());
            types.push(ty);
        }
        types
    }

    pub(super) fn new_join(&mut self, types: &[Ty]) -> JoinId {
        let mut slots = vec![(SUM, None)];
        if self.dice.chance(self.plan.variable_share) {
            let variable = self.frame.sum_variable.unwrap_or_else(|| self.variable(SUM));
            (self.frame.sum_variable, slots[0].1) = (Some(variable), Some(variable));
        }
        for &ty in types {
            slots.push((ty, self.dice.chance(self.plan.variable_share).then(|| self.variable(ty))));
        }
        let label = self.fresh();
        self.frame.joins.push(Join { label, slots, edges: Vec::new(), merged: Values::new() });
        JoinId(self.frame.joins.len() - 1)
    }

    pub(super) fn label_of(&self, join: JoinId) -> Id {
        self.frame.joins[join.0].label
    }

    /// Ordinary values for the slots of a join, from the one at `skipped` on, not counting the checksum.
    pub(super) fn carried(&mut self, join: JoinId, skipped: usize) -> Values {
        (1 + skipped..self.frame.joins[join.0].slots.len())
            .map(|at| self.ordinary(self.frame.joins[join.0].slots[at].0))
            .collect()
    }

    /// Records that the current block, which must end next, may branch to the join with these values.
    pub(super) fn arrive(&mut self, join: JoinId, carried: &[Value]) {
        self.store_carried(join, carried);
        self.record_edge(join, carried);
    }

    /// The first half of arriving, before the current block ends.
    pub(super) fn store_carried(&mut self, join: JoinId, carried: &[Value]) {
        for (at, &value) in [self.frame.sum].iter().chain(carried).enumerate() {
            if let Some(variable) = self.frame.joins[join.0].slots[at].1 {
                self.write(variable, value);
            }
        }
    }

    /// The second half. If the join's block has begun, it must have ended too.
    pub(super) fn record_edge(&mut self, join: JoinId, carried: &[Value]) {
        let values: Values = [self.frame.sum].iter().chain(carried).copied().collect();
        for (at, value) in values.iter().enumerate() {
            let Join { label, slots, merged, .. } = &self.frame.joins[join.0];
            if let (None, Some(phi)) = (slots[at].1, merged.get(at)) {
                self.extend_phi(*label, phi.id, value.id, self.frame.label);
            }
        }
        self.frame.joins[join.0].edges.push((self.frame.label, values));
    }

    /// Ends a scope and the current block with a branch to the join.
    pub(super) fn leave(&mut self, scope: Scope, join: JoinId) {
        let carried = self.carried(join, 0);
        self.close_scope(scope);
        self.arrive(join, &carried);
        self.terminate(Op::Branch, &[self.label_of(join).0]);
    }

    /// Begins the block after all its edges, of which the choice varies by `spread`. The carried values are kept.
    pub(super) fn enter(&mut self, join: JoinId, spread: Spread) {
        let values = self.begin_join(join, false);
        for (at, value) in (1..).zip(values) {
            let incoming: Values = self.frame.joins[join.0].edges.iter().map(|edge| edge.1[at]).collect();
            let spread = incoming.iter().map(|value| value.spread).fold(spread, Spread::max);
            self.keep(value.knowing(Facts::of_all(&incoming)).spreading(spread));
        }
    }

    /// Begins a block to which more edges will come, and gives the carried values.
    pub(super) fn enter_early(&mut self, join: JoinId) -> Values {
        self.begin_join(join, true)
    }

    fn begin_join(&mut self, join: JoinId, expects_more: bool) -> Values {
        self.frame.label = self.label_of(join);
        let Join { slots, edges, .. } = &mut self.frame.joins[join.0];
        let (slots, edges) = (slots.clone(), std::mem::take(edges));
        // A phi of one input is needless, and a known stumbling block.
        let needs_phis = expects_more || edges.len() > 1 || self.dice.flip();
        let mut merged = edges[0].1.clone();
        for (at, &(ty, _)) in slots.iter().enumerate().filter(|(_, slot)| needs_phis && slot.1.is_none()) {
            let args: Words = edges.iter().flat_map(|(from, values)| [values[at].id.0, from.0]).collect();
            merged[at] = Value::ordinary(self.op_with(Op::Phi, ty, &args, &[], &[]).id, ty);
        }
        for (at, &(_, variable)) in slots.iter().enumerate() {
            if let Some(variable) = variable {
                merged[at] = self.read(variable);
            }
        }
        self.frame.sum = merged[0];
        let carried = Values::from_slice(&merged[1..]);
        (self.frame.joins[join.0].edges, self.frame.joins[join.0].merged) = (edges, merged);
        carried
    }
}
