//! Bugs of loop transformations, inlining, switch lowering and leaving SSA form.

use dissent_case::{Block, Cfg, Function, Id, Inst, Op, literal_words, spirv::LoopControl};
use dissent_rewrite::Builder;

use super::{Effect, Fault, shaped};
use crate::pass::{Pass::*, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    shaped("phi-swap", "phis copied one after another, so that one reads another's new value", Functions(phi_swap)),
    shaped("loop-exit-value", "a value used after a loop is that of the iteration before", Functions(loop_exit_value)),
    shaped("unroll-trip-count", "an unroller whose trip count is one too many", Functions(unroll_trip_count)),
    shaped("unroll-condition-store", "an unroller that takes a loop's condition to have no side effect", Functions(unroll_condition_store)),
    shaped("continue-as-break", "a continue inside a selection leaves the loop", Functions(continue_as_break)),
    shaped("fallthrough-as-break", "a switch lowered to a chain of selections, without its fallthrough", Functions(fallthrough_as_break)),
    shaped("switch-negative-case", "a case literal with its top bit set never matches", Insts(switch_negative_case)),
    shaped("phi-to-select", "if-conversion that exchanges the arms of a phi of two constants", Insts(phi_to_select)),
    shaped("early-return-value", "return merging that keeps only the value of a function's last return", Functions(early_return_value)),
    shaped("nested-loop-counter", "an inner loop's phi is not started again on each outer iteration", Functions(nested_loop_counter)),
    shaped("crash-one-input-phi", "a pass that takes every phi to have two inputs", Insts(|_, i| when(i.op == Op::Phi && i.args.len() == 2))).instead(Effect::Crashes),
    shaped("hang-switch-in-loop", "a structurizer that never settles on a switch that continues a loop", Functions(switch_that_continues)).instead(Effect::Hangs),
];

/// A loop's header, by position, with its merge block and continue target.
struct Loop {
    header: usize,
    merge: Id,
    next: Id,
    unrolled: bool,
}

fn loops(function: &Function) -> Vec<Loop> {
    let describe = |(header, block): (usize, &Block)| {
        let merge = block.merge().filter(|merge| merge.op == Op::LoopMerge)?;
        let unrolled = merge.word(2) & LoopControl::UNROLL.bits() != 0;
        Some(Loop { header, merge: merge.arg(0), next: merge.arg(1), unrolled })
    };
    function.blocks.iter().enumerate().filter_map(describe).collect()
}

fn phis(block: &Block) -> impl Iterator<Item = &Inst> {
    block.insts.iter().filter(|inst| inst.op == Op::Phi)
}

fn incoming(phi: &Inst, from: u32) -> Option<u32> {
    phi.args.chunks(2).find(|pair| pair[1] == from).map(|pair| pair[0])
}

/// The first block whose conditional branch leaves the loop.
fn condition_block(function: &Function, of: &Loop) -> Option<usize> {
    let leaves = |last: &Inst| last.op == Op::BranchConditional && last.args[1..3].contains(&of.merge.0);
    function.blocks.iter().position(|block| leaves(block.terminator()))
}

pub(super) fn phi_swap(_: &mut Builder, function: &mut Function) {
    for block in &mut function.blocks {
        for at in 0..phis(block).count() {
            let (earlier, rest) = block.insts.split_at_mut(at);
            for pair in rest[0].args.chunks_mut(2) {
                let overwritten = earlier.iter().find(|phi| phi.id.0 == pair[0]);
                pair[0] = overwritten.and_then(|phi| incoming(phi, pair[1])).unwrap_or(pair[0]);
            }
        }
    }
}

fn loop_exit_value(b: &mut Builder, function: &mut Function) {
    let cfg = Cfg::new(function, &b.index.decoder);
    for each in loops(function) {
        let is_back_edge = |from: u32| cfg.dominates(each.header, cfg.positions[&Id(from)]);
        let carried = phis(&function.blocks[each.header]).filter_map(|phi| {
            let next = Id(phi.args.chunks(2).find(|pair| is_back_edge(pair[1]))?[0]);
            (!b.index.def(next)?.op.is_constant()).then_some((next, phi.id))
        });
        let carried: Vec<(Id, Id)> = carried.collect();
        for inst in &mut function.blocks[cfg.positions[&each.merge]].insts {
            b.index.decoder.map_ids(inst, |id| carried.iter().find(|(next, _)| *next == id).map_or(id, |pair| pair.1));
        }
    }
}

fn unroll_trip_count(_: &mut Builder, function: &mut Function) {
    for each in loops(function).iter().filter(|each| each.unrolled) {
        let Some(at) = condition_block(function, each) else { continue };
        let condition = function.blocks[at].terminator().arg(0);
        for inst in function.blocks[at].insts.iter_mut().filter(|inst| inst.id == condition) {
            inst.op = match inst.op {
                Op::SLessThan => Op::SLessThanEqual,
                Op::ULessThan => Op::ULessThanEqual,
                Op::SGreaterThan => Op::SGreaterThanEqual,
                Op::UGreaterThan => Op::UGreaterThanEqual,
                other => other,
            };
        }
    }
}

fn unroll_condition_store(b: &mut Builder, function: &mut Function) {
    for each in loops(function).iter().filter(|each| each.unrolled) {
        let Some(at) = condition_block(function, each) else { continue };
        let header = &function.blocks[each.header];
        if at == each.header || b.index.decoder.successors(header)[..] == [function.blocks[at].label] {
            function.blocks[at].insts.retain(|inst| inst.op != Op::Store);
        }
    }
}

/// Sends the unconditional branch of block `from` to `to`, unless a use would then lack its definition.
fn redirect(b: &mut Builder, function: &mut Function, from: usize, to: Id) -> Option<()> {
    let cfg = Cfg::new(function, &b.index.decoder);
    let (source, target) = (&function.blocks[from], cfg.positions[&to]);
    let (label, old) = (source.label, *cfg.successors[from].first()?);
    when(source.terminator().op == Op::Branch && source.merge().is_none() && old != target)?;
    when(cfg.predecessors[old].iter().any(|&other| other != from && cfg.is_reached(other)))?;
    when(cfg.dominates(cfg.dominator[target]?, from))?;
    when(phis(&function.blocks[target]).all(|phi| b.index.pointer(phi.id).is_none()))?;
    function.blocks[from].insts.last_mut()?.args[0] = to.0;
    for phi in function.blocks[old].insts.iter_mut().filter(|inst| inst.op == Op::Phi) {
        phi.args = phi.args.chunks(2).filter(|pair| pair[1] != label.0).flatten().copied().collect();
    }
    for phi in function.blocks[target].insts.iter_mut().filter(|inst| inst.op == Op::Phi) {
        phi.args.extend([b.null(phi.ty).0, label.0]);
    }
    Some(())
}

fn branches_to(function: &Function, target: Id) -> Vec<usize> {
    let goes_there = |&at: &usize| *function.blocks[at].terminator() == Inst::effect(Op::Branch, &[target.0]);
    (0..function.blocks.len()).filter(goes_there).collect()
}

fn continue_as_break(b: &mut Builder, function: &mut Function) {
    for each in
        loops(function).iter().filter(|each| function.blocks[each.header].label != each.next).collect::<Vec<_>>()
    {
        if let Some(&from) = branches_to(function, each.next).first() {
            redirect(b, function, from, each.merge);
        }
    }
}

fn fallthrough_as_break(b: &mut Builder, function: &mut Function) {
    let leaving: Vec<Id> =
        function.blocks.iter().filter_map(Block::merge).flat_map(|merge| b.index.decoder.ids(merge)).collect();
    for header in 0..function.blocks.len() {
        let block = &function.blocks[header];
        let Some(merge) = block.merge().filter(|_| block.terminator().op == Op::Switch).map(|merge| merge.arg(0))
        else {
            continue;
        };
        for case in b.index.decoder.successors(block).into_iter().filter(|case| !leaving.contains(case)) {
            for from in branches_to(function, case).into_iter().filter(|&from| from > header) {
                redirect(b, function, from, merge);
            }
        }
    }
}

pub(super) fn switch_negative_case(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [selector] = operands(b, inst, Op::Switch)?;
    let (scalar, top) = (selector.scalar, sign_bit(selector.scalar));
    let cases: Vec<(u64, Id)> = b.index.decoder.switch_cases(inst).collect();
    let mut args = inst.args[..2].to_vec();
    for &(literal, target) in &cases {
        let positive = literal & (top - 1);
        let is_free = cases.iter().all(|&(other, _)| other != positive);
        args.extend(literal_words(scalar, if is_free { positive } else { literal }));
        args.push(target.0);
    }
    b.code.push(Inst::effect(Op::Switch, &args));
    Some(())
}

fn phi_to_select(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::Phi && inst.args.len() == 4 && constant(b, inst.arg(0))? != constant(b, inst.arg(2))?)?;
    edit(b, inst, |copy| copy.args.swap(0, 2))
}

fn early_return_value(b: &mut Builder, function: &mut Function) {
    let ty = function.def.ty;
    let returns =
        function.blocks.iter_mut().filter_map(|block| block.insts.last_mut()).filter(|last| last.op == Op::ReturnValue);
    for early in returns.rev().skip(1).filter(|_| b.index.shape(ty).is_some()).collect::<Vec<_>>() {
        early.args[0] = b.null(ty).0;
    }
}

fn nested_loop_counter(b: &mut Builder, function: &mut Function) {
    let (cfg, all) = (Cfg::new(function, &b.index.decoder), loops(function));
    for inner in &all {
        let holds = |outer: &&Loop| {
            outer.header != inner.header
                && cfg.dominates(outer.header, inner.header)
                && !cfg.dominates(cfg.positions[&outer.merge], inner.header)
        };
        let Some(outer) = all.iter().rfind(holds) else { continue };
        let counters: Vec<(Id, Id)> = phis(&function.blocks[outer.header]).map(|phi| (phi.ty, phi.id)).collect();
        for phi in function.blocks[inner.header].insts.iter_mut().filter(|inst| inst.op == Op::Phi) {
            let stale = counters.iter().find(|(ty, _)| *ty == phi.ty);
            let start = phi.args.chunks_mut(2).find(|pair| !cfg.dominates(inner.header, cfg.positions[&Id(pair[1])]));
            if let (Some((_, stale)), Some(start)) = (stale, start.filter(|pair| constant(b, Id(pair[0])).is_some())) {
                start[0] = stale.0;
            }
        }
    }
}

fn switch_that_continues(b: &mut Builder, function: &mut Function) {
    let continues: Vec<Id> = loops(function).iter().map(|each| each.next).collect();
    let leads_on = |case: Id| {
        let block = function.blocks.iter().find(|block| block.label == case);
        block.is_some_and(|block| b.index.decoder.successors(block).iter().any(|next| continues.contains(next)))
    };
    let is_trigger = |block: &Block| {
        let is_case = |case: &Id| block.merge().is_some_and(|merge| merge.arg(0) != *case);
        block.terminator().op == Op::Switch
            && b.index.decoder.successors(block).into_iter().filter(is_case).any(leads_on)
    };
    if function.blocks.iter().any(is_trigger) {
        function.blocks.clear();
    }
}
