//! Selections, switches, and the jumps that leave a loop, a switch, a function or the shader early.

use dissent_case::{Capability, Op, Opcode, Words, feature, literal_words};

use super::{Exit, JoinId, can_nest};
use crate::{
    builder::Builder,
    family::op_of,
    plan::Stage,
    pool::Scope,
    types::Ty,
    value::{Facts, Spread, Value},
};

#[derive(Clone, Copy)]
enum Jump {
    To(JoinId),
    Return,
    Discard(Op),
}

/// A way out of the current construct for invocations that have diverged by `spread`.
fn find_jump(b: &mut Builder, spread: Spread) -> Option<Jump> {
    if b.frame.sealed {
        return None;
    }
    let (flow, mut jumps) = (b.frame.flow.max(spread), Vec::new());
    for (outward, exit) in b.frame.exits.iter().rev().take_while(|exit| flow <= exit.flow).enumerate() {
        if outward == 0 || exit.next.is_some() {
            jumps.extend([Jump::To(exit.merge); 3]);
        }
        if let Some(next) = exit.next {
            jumps.extend([Jump::To(next); 5].into_iter().filter(|_| exit.may_continue));
            break;
        }
    }
    if b.frame.exits.iter().all(|exit| flow <= exit.flow) {
        if let Some(signature) = &b.frame.signature {
            jumps.extend((flow <= signature.return_flow).then_some(Jump::Return));
        } else if b.emitted > b.plan.size / 2
            && !b.plan.barriers
            && (flow == Spread::Uniform || !b.plan.wants_uniform_flow() || b.dice.chance(30))
        {
            // Only late in the program, or most of it would run for few invocations.
            jumps.push(Jump::Return);
        }
    }
    (!jumps.is_empty()).then(|| b.dice.pick(&jumps))
}

/// Ends an arm of a selection, with a jump or else at the merge block.
fn end_arm(b: &mut Builder, scope: Scope, jump: Option<Jump>, merge: JoinId) {
    match jump {
        None => return b.leave(scope, merge),
        Some(Jump::To(target)) => return b.leave(scope, target),
        Some(Jump::Return) if b.frame.signature.is_some() => b.return_from_helper(scope),
        Some(Jump::Return) => {
            b.close_scope(scope);
            let outer = b.open_scope();
            b.end_invocation();
            b.close_scope(outer);
        }
        Some(Jump::Discard(op @ Op::DemoteToHelperInvocation)) => {
            b.require(Capability::DemoteToHelperInvocation);
            b.effect(op, &[]);
            b.leave(scope, merge);
        }
        Some(Jump::Discard(op)) => {
            b.close_scope(scope);
            b.terminate(op, &[]);
        }
    }
    b.frame.departed = b.frame.departed.max(b.frame.flow);
}

/// `if`, with or without `else`. `jump` ends the first arm, and `known` is a value that it knows more of.
fn two_ways(b: &mut Builder, condition: Value, jump: Option<Jump>, known: Option<Value>) {
    let types = b.carried_types();
    let (merge, has_else) = (b.new_join(&types), b.dice.chance(if jump.is_some() { 20 } else { 55 }));
    let (first, second) = (b.fresh(), if has_else { b.fresh() } else { b.label_of(merge) });
    if !has_else {
        let carried = b.carried(merge, 0);
        b.arrive(merge, &carried);
    }
    b.selection_merge(b.label_of(merge));
    if known.is_none() && b.dice.chance(25) {
        b.branch_if(condition, second, first)
    } else {
        b.branch_if(condition, first, second)
    }
    let sum = b.frame.sum;
    b.nested(condition.spread, |b| {
        for (label, jump, known) in
            [(first, jump, known), (second, None, None)].into_iter().take(1 + usize::from(has_else))
        {
            (b.frame.label, b.frame.sum) = (label, sum);
            let (scope, size) = (b.open_scope(), b.arm_size());
            if let Some(known) = known {
                b.frame.pool.offer(known);
            }
            b.statements(if jump.is_some() { size / 4 } else { size });
            end_arm(b, scope, jump, merge);
        }
    });
    b.enter(merge, condition.spread);
}

pub fn selection(b: &mut Builder, _: Opcode) {
    let spread = b.branch_spread();
    if spread == Spread::Varying && b.dice.chance(25) {
        // The branch is the guard: a compiler must not hoist a division, shift or load above it.
        let x = b.some_scalar_int();
        let bound = b.dice.pick(&[0, 0, 2, 3, 4, x.ty.width().into()]);
        let (condition, facts) = match bound {
            0 => (b.test_by(Op::INotEqual, x, 0), Facts::int(1, x.ty.mask())),
            _ => (b.test_by(Op::ULessThan, x, bound), Facts::int(0, bound - 1)),
        };
        return two_ways(b, condition, None, Some(x.knowing(facts)));
    }
    let condition = b.condition(spread);
    two_ways(b, condition, None, None);
}

/// Seldom true, so that what follows an exit still runs.
fn rare_condition(b: &mut Builder, spread: Spread) -> Value {
    let facts = Facts::int(0, 3);
    let number = if spread == Spread::Varying { b.input(Ty::U32, facts) } else { b.uniform_input(Ty::U32, facts) };
    let both = [b.condition(spread), b.test_by(Op::IEqual, number, 1)];
    b.op(Op::LogicalAnd, both[0].ty, &both)
}

/// Quads may be broken from here on, so no enclosing loop may have relied on them.
pub fn can_discard(b: &Builder) -> bool {
    let is_free = !b.frame.sealed && b.frame.exits.iter().all(|exit| exit.flow == Spread::Varying);
    b.plan.stage == Stage::Fragment
        && b.frame.signature.is_none()
        && can_nest(b)
        && is_free
        && b.emitted > b.plan.size / 3
}

pub fn discard(b: &mut Builder, opcode: Opcode) {
    let op = match op_of(opcode) {
        Op::TerminateInvocation if !(b.since(6) && b.has_feature(feature::TERMINATE_INVOCATION)) => Op::Kill,
        Op::DemoteToHelperInvocation if !b.offers(Capability::DemoteToHelperInvocation) => Op::Kill,
        op => op,
    };
    if b.may_use(op) {
        let condition = rare_condition(b, Spread::Varying);
        two_ways(b, condition, Some(Jump::Discard(op)), None);
    }
}

pub fn early_exit(b: &mut Builder, _: Opcode) {
    let spread = b.branch_spread().min(b.frame.exits.last().map_or(Spread::Varying, |exit| exit.flow));
    let Some(jump) = find_jump(b, spread) else { return };
    let condition = if matches!(jump, Jump::To(_)) { b.condition(spread) } else { rare_condition(b, spread) };
    match jump {
        // A break or continue needs no selection of its own.
        Jump::To(target) if b.dice.chance(30) => {
            let (carried, next) = (b.carried(target, 0), b.fresh());
            b.flush();
            b.arrive(target, &carried);
            b.branch_if(condition, b.label_of(target), next);
            b.frame.label = next;
        }
        _ => two_ways(b, condition, Some(jump), None),
    }
}

pub fn switch(b: &mut Builder, _: Opcode) {
    let (spread, count) = (b.branch_spread(), b.dice.between(1, 4));
    let ty = b.int_type().component();
    let is_dense = b.dice.chance(70);
    let mut selector = b.steady_int(ty, 0, if is_dense { count.into() } else { ty.mask() }, spread);
    let mut literals: Vec<u64> = (0..count.into()).collect();
    literals.rotate_left(b.dice.index(count as usize));
    if !is_dense {
        literals = (0..count + 1).map(|_| b.draw(ty.scalar, Facts::Unknown)).collect();
        literals.sort_unstable();
        literals.dedup();
    }
    let is_exhaustive = is_dense && selector.high() < count.into();
    if is_dense && b.dice.chance(40) {
        // A run of literals across zero, or across the end of the type.
        let edge = b.dice.pick(&[0, 0, ty.mask() >> 1]);
        let base = edge.wrapping_sub(b.dice.between(1, count).into());
        selector = b.binary_by(Op::IAdd, selector, base);
        literals.iter_mut().for_each(|literal| *literal = literal.wrapping_add(base) & ty.mask());
    }

    // Each case has its literals; the default, which has none, is last.
    let mut cases: Vec<Vec<u64>> = Vec::new();
    for literal in literals {
        match cases.last_mut() {
            Some(case) if b.dice.chance(25) => case.push(literal),
            _ => cases.push(vec![literal]),
        }
    }
    let has_default = is_exhaustive || b.dice.chance(60);
    cases.extend(has_default.then(Vec::new));
    let reachable = cases.len() - usize::from(is_exhaustive);
    let types = b.carried_types();
    let merge = b.new_join(&types);
    let mut args = Words::from_slice(&[selector.id.0, b.label_of(merge).0]);
    // Each with whether the case before it falls through to it.
    let mut entries = Vec::new();
    for (at, case) in cases.iter().enumerate() {
        let is_fallen_into = at > 0 && at < reachable && b.dice.chance(35);
        let entry = b.new_join(if is_fallen_into { &types } else { &[] });
        let carried = b.carried(entry, 0);
        b.arrive(entry, &carried);
        entries.push((entry, is_fallen_into));
        for &literal in case {
            args.extend(literal_words(ty.scalar, literal).into_iter().chain([b.label_of(entry).0]));
        }
        if case.is_empty() {
            args[1] = b.label_of(entry).0;
        }
    }
    if !has_default {
        let carried = b.carried(merge, 0);
        b.arrive(merge, &carried);
    }
    b.selection_merge(b.label_of(merge));
    b.terminate(Op::Switch, &args);

    let scattered = b.frame.scattered;
    b.frame.scattered |= selector.spread == Spread::Varying;
    b.nested(spread, |b| {
        b.frame.exits.push(Exit { merge, next: None, may_continue: false, flow: b.frame.flow });
        for at in 0..reachable {
            let (scope, size) = (b.open_scope(), b.arm_size());
            b.enter(entries[at].0, spread);
            b.statements(size / 2);
            b.leave(scope, entries.get(at + 1).filter(|next| next.1).map_or(merge, |next| next.0));
        }
        b.frame.exits.pop();
    });
    if is_exhaustive {
        b.frame.label = b.label_of(entries[reachable].0);
        b.terminate(Op::Unreachable, &[]);
    }
    b.frame.scattered = scattered;
    b.enter(merge, spread.max(b.frame.flow));
}
