//! Selections, loops, early exits and calls.

mod branch;
mod call;
mod counter;
mod join;
mod looping;

pub use call::{Helper, Signature};
use dissent_case::{Id, Op, Opcode};
pub use join::Join;
use join::JoinId;

use super::{Family, core, integer::COMPARISONS};
use crate::{
    builder::Builder,
    plan::Reconvergence,
    types::Ty,
    value::{Facts, Spread, Value},
};

const MAX_DEPTH: u32 = 6;

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |plan| if plan.theme == crate::Profile::Subgroup { 16 } else { 9 },
        probes: false,
        rows: &[
            core(&[BranchConditional], 10, can_nest, branch::selection),
            core(&[Switch], 3, |b| can_nest(b) && b.may_use(Switch), branch::switch),
            core(&[LoopMerge], 10, looping::can_loop, looping::counted),
            core(&[Branch], 8, |b| can_nest(b) && !b.frame.sealed, branch::early_exit),
            core(&[Branch], 3, |b| looping::can_loop(b) && !b.plan.structured, looping::irreducible),
            core(&[Kill, TerminateInvocation, DemoteToHelperInvocation], 4, branch::can_discard, branch::discard),
            core(&[FunctionCall], 5, |b| b.frame.depth < MAX_DEPTH && b.may_use(FunctionCall), call::call),
        ],
    }
};

/// An enclosing loop or switch.
#[derive(Clone, Copy)]
pub struct Exit {
    merge: JoinId,
    /// A loop's continue target.
    next: Option<JoinId>,
    may_continue: bool,
    /// What its statements take control flow to be. No jump out of it may vary more.
    flow: Spread,
}

fn can_nest(b: &Builder) -> bool {
    !b.frame.straight && b.frame.depth < MAX_DEPTH
}

impl Builder<'_> {
    /// The instructions for one arm or body: mostly few, at times a good part of what is left.
    fn arm_size(&mut self) -> u32 {
        let most = self.dice.pick(&[3, 12, 30, 30, 90, 250]);
        self.dice.below(most)
    }

    /// How far the next branch may diverge.
    fn branch_spread(&mut self) -> Spread {
        match self.dice.chance(self.plan.uniform_share) {
            true if self.plan.reconvergence != Reconvergence::Workgroup && self.dice.flip() => Spread::Subgroup,
            true => Spread::Uniform,
            false => Spread::Varying,
        }
    }

    /// A boolean that varies no more than `spread`.
    fn condition(&mut self, spread: Spread) -> Value {
        let known =
            if self.dice.chance(40) { self.find(|value| value.ty == Ty::BOOL && value.spread <= spread) } else { None };
        if let Some(known) = known {
            return known;
        }
        if self.dice.chance(3) {
            return self.constant(Ty::BOOL, Facts::Unknown);
        }
        let ty = self.int_type().component();
        let x =
            if spread == Spread::Varying { self.some_scalar_int() } else { self.steady_int(ty, 0, ty.mask(), spread) };
        if self.dice.chance(30) {
            let bit = 1 << self.dice.below(3);
            let (masked, op) = (self.binary_by(Op::BitwiseAnd, x, bit), self.dice.pick(&[Op::IEqual, Op::INotEqual]));
            return self.test_by(op, masked, 0);
        }
        let y = if spread == Spread::Varying { self.operand(x.ty) } else { self.constant(x.ty, Facts::Unknown) };
        let op = self.dice.pick(COMPARISONS);
        self.test(op, x, y)
    }

    /// One of the masks of hints for a control instruction, unless it is to be avoided.
    fn control_hint(&mut self, op: Op) -> u32 {
        // The two lowest bits ask for flattening, unrolling or inlining, and against it.
        let hint = self.dice.pick(&[0, 0, 0, 1, 1, 2]);
        if self.avoids_control(op, hint) { u32::from(hint == 0) } else { hint }
    }

    fn selection_merge(&mut self, merge: Id) {
        if self.plan.structured {
            let hint = self.control_hint(Op::SelectionMerge);
            self.effect(Op::SelectionMerge, &[merge.0, hint]);
        }
    }

    fn branch_if(&mut self, condition: Value, yes: Id, no: Id) {
        self.terminate(Op::BranchConditional, &[condition.id.0, yes.0, no.0]);
    }

    /// Runs `emit` one level down, where control flow has diverged by `spread`.
    fn nested<T>(&mut self, spread: Spread, emit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame.flow;
        self.frame.flow = outer.max(spread);
        self.frame.depth += 1;
        let result = emit(self);
        self.frame.depth -= 1;
        self.frame.flow = outer;
        result
    }

    fn may_use(&self, op: Op) -> bool {
        !self.avoids(Opcode::Core(op), None, &[])
    }
}
