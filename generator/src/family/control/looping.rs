//! Loops of each shape that front ends and optimisers produce.

use dissent_case::{Id, Op, Opcode};

use super::{Exit, JoinId, can_nest, counter::Counter};
use crate::{
    builder::Builder,
    family::memory,
    pool::Values,
    types::Ty,
    value::{Spread, Value},
};

/// How often one instruction may run for one invocation.
pub const MAX_REPEATS: u32 = 48;
/// Of all loops together, for one invocation. Some drivers end loops at 65,535.
pub const MAX_ITERATIONS: u32 = 1500;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// The test is in the header.
    HeaderTest,
    /// The test is in a block of its own after the header, as glslang writes `while`.
    While,
    /// `for (;;) { …; if (!test) break; … }`.
    MiddleTest,
    /// The test is in the continue block.
    DoWhile,
    /// The header is the whole loop.
    OneBlock,
}

pub fn can_loop(b: &Builder) -> bool {
    can_nest(b) && b.frame.repeats * 3 <= MAX_REPEATS && b.iterations < MAX_ITERATIONS
}

impl Builder<'_> {
    /// Statements that no jump leaves, and that stay in one block if `is_straight`.
    fn sealed_statements(&mut self, budget: u32, is_straight: bool) {
        let outer = (self.frame.sealed, self.frame.straight);
        (self.frame.sealed, self.frame.straight) = (true, is_straight);
        self.statements(budget);
        (self.frame.sealed, self.frame.straight) = outer;
    }

    fn loop_merge(&mut self, merge: Id, next: Id) {
        if self.plan.structured {
            let hint = self.control_hint(Op::LoopMerge);
            self.effect(Op::LoopMerge, &[merge.0, next.0, hint]);
        }
    }

    /// Runs `emit` as the inside of a loop.
    fn repeating(&mut self, trips: u32, spread: Spread, emit: impl FnOnce(&mut Self)) {
        let outer = self.frame.repeats;
        self.frame.repeats *= trips;
        self.iterations += self.frame.repeats;
        self.nested(spread, emit);
        self.frame.repeats = outer;
    }
}

struct Loop {
    counter: Counter,
    header: JoinId,
    merge: JoinId,
    /// The counter and the other carried values, as the header has them.
    current: Value,
    others: Values,
}

impl Loop {
    /// Records the edge to the merge block that the current block will end with.
    fn prepare_exit(&self, b: &mut Builder) {
        let carried = b.carried(self.merge, 0);
        b.flush();
        b.arrive(self.merge, &carried);
    }

    /// The values for the next iteration.
    fn next_values(&self, b: &mut Builder) -> Values {
        let mut values = b.carried(self.header, 1);
        for (at, value) in values.iter_mut().enumerate() {
            // Phis that swap must all be read before any is written.
            let neighbour = [at + 1, at.wrapping_sub(1)]
                .into_iter()
                .find_map(|at| self.others.get(at).filter(|other| other.ty == value.ty));
            match (neighbour, b.dice.below(4)) {
                (Some(&neighbour), 1..) => *value = neighbour,
                (_, 2..) if value.ty.is_int() => *value = b.binary(Op::IAdd, self.others[at], *value),
                _ => {}
            }
        }
        values.insert(0, self.counter.stepped(b, self.current));
        values
    }
}

pub fn counted(b: &mut Builder, _: Opcode) {
    let shape = b.dice.pick(&[
        Shape::HeaderTest,
        Shape::While,
        Shape::While,
        Shape::MiddleTest,
        Shape::DoWhile,
        Shape::OneBlock,
    ]);
    let spread = b.branch_spread();
    let counter = Counter::draw(b, MAX_REPEATS / b.frame.repeats - 1, spread);
    let types: Vec<Ty> = [counter.start.ty].into_iter().chain(b.carried_types()).collect();
    let (header, merge) = (b.new_join(&types), b.new_join(&types[1..]));
    let mut initial = b.carried(header, 1);
    initial.insert(0, counter.start);
    b.arrive(header, &initial);
    b.terminate(Op::Branch, &[b.label_of(header).0]);

    let (scope, trips) = (b.open_scope(), counter.trips + 1);
    b.repeating(trips, spread.max(counter.spread()), |b| {
        let mut others = b.enter_early(header);
        let current = counter.current(others.remove(0));
        others.iter().for_each(|&value| b.keep(value));
        b.frame.pool.offer(current);
        let this = Loop { counter, header, merge, current, others };
        if shape == Shape::OneBlock { one_block(b, &this) } else { several_blocks(b, &this, shape) }
    });
    // What the loop computed before its first exit may be used after it, by invocations that left at different times.
    b.outlive_scope(scope, spread.max(b.frame.flow));
    b.enter(merge, spread.max(b.frame.flow));
}

fn one_block(b: &mut Builder, this: &Loop) {
    let size = b.arm_size();
    b.sealed_statements(size / 2, true);
    let (values, label) = (this.next_values(b), b.frame.label);
    let condition = this.counter.passes(b, this.current);
    this.prepare_exit(b);
    // The header's phis can be extended only once the block has ended.
    b.store_carried(this.header, &values);
    b.loop_merge(b.label_of(this.merge), label);
    b.branch_if(condition, label, b.label_of(this.merge));
    b.record_edge(this.header, &values);
}

fn several_blocks(b: &mut Builder, this: &Loop, shape: Shape) {
    let (next, body, merge) = (b.new_join(&[]), b.fresh(), b.label_of(this.merge));
    if shape != Shape::HeaderTest {
        b.loop_merge(merge, b.label_of(next));
        let first = b.fresh();
        b.continue_in(first);
    }
    // A side effect before the test happens once more than the body does.
    if b.dice.chance(if shape == Shape::HeaderTest { 15 } else { 35 }) {
        memory::update(b, Opcode::Core(Op::Store));
    }
    if shape == Shape::MiddleTest || b.dice.chance(35) {
        let size = b.arm_size();
        b.sealed_statements(size / 2, shape == Shape::HeaderTest || shape == Shape::While);
    }
    if shape == Shape::DoWhile {
        b.flush();
    } else {
        let condition = this.counter.passes(b, this.current);
        if shape == Shape::MiddleTest {
            b.flush();
            let (leave, sum) = (b.fresh(), b.frame.sum);
            b.selection_merge(body);
            b.branch_if(condition, body, leave);
            b.frame.label = leave;
            let scope = b.open_scope();
            b.leave(scope, this.merge);
            b.frame.sum = sum;
        } else {
            this.prepare_exit(b);
            if shape == Shape::HeaderTest {
                b.loop_merge(merge, b.label_of(next));
            }
            b.branch_if(condition, body, merge);
        }
        b.frame.label = body;
    }

    // With no `continue`, the body's values dominate the continue block and can go round without another phi.
    let (scope, size, may_continue) = (b.open_scope(), b.arm_size(), b.dice.chance(45));
    b.frame.exits.push(Exit { merge: this.merge, next: Some(next), may_continue, flow: b.frame.flow });
    b.statements(size + 5);
    b.frame.exits.pop();
    let scope = if may_continue {
        b.leave(scope, next);
        b.open_scope()
    } else {
        b.arrive(next, &[]);
        b.terminate(Op::Branch, &[b.label_of(next).0]);
        scope
    };
    b.enter(next, Spread::Varying);
    if b.dice.chance(25) {
        b.sealed_statements(8, true);
    }
    let values = this.next_values(b);
    if shape == Shape::DoWhile {
        let (condition, carried) = (this.counter.passes(b, this.current), b.carried(this.merge, 0));
        b.close_scope(scope);
        b.arrive(this.merge, &carried);
        b.arrive(this.header, &values);
        b.branch_if(condition, b.label_of(this.header), merge);
    } else {
        b.close_scope(scope);
        b.arrive(this.header, &values);
        b.terminate(Op::Branch, &[b.label_of(this.header).0]);
    }
}

/// A cycle of two blocks that can be entered at either.
pub fn irreducible(b: &mut Builder, _: Opcode) {
    let trips = b.dice.between(2, 6).min(MAX_REPEATS / b.frame.repeats);
    let types: Vec<Ty> = [Ty::U32].into_iter().chain(b.carried_types()).collect();
    let (halves, merge) = ([b.new_join(&types), b.new_join(&types)], b.new_join(&types[1..]));
    let (condition, left) = (b.condition(Spread::Varying), b.int_in(Ty::U32, 1, trips.into()));
    for half in halves {
        let mut initial = b.carried(half, 1);
        initial.insert(0, left);
        b.arrive(half, &initial);
    }
    b.branch_if(condition, b.label_of(halves[0]), b.label_of(halves[1]));
    b.repeating(trips, Spread::Varying, |b| {
        for (half, other) in [(halves[0], halves[1]), (halves[1], halves[0])] {
            let (scope, size) = (b.open_scope(), b.arm_size());
            let mut values = b.enter_early(half);
            let left = b.binary_by(Op::ISub, values.remove(0), 1);
            values.into_iter().for_each(|value| b.keep(value));
            b.sealed_statements(size / 2, false);
            let (goes_on, mut carried) = (b.test_by(Op::INotEqual, left, 0), b.carried(merge, 0));
            b.close_scope(scope);
            b.arrive(merge, &carried);
            carried.insert(0, left);
            b.arrive(other, &carried);
            b.branch_if(goes_on, b.label_of(other), b.label_of(merge));
        }
    });
    b.enter(merge, Spread::Varying);
}
