//! The shapes of control flow that tell one bug from another.

use std::collections::BTreeSet;

use dissent_case::{
    Cfg, Function, Id, Index, Inst, Op,
    spirv::{FunctionControl, LoopControl},
};

pub fn of(index: &Index) -> BTreeSet<&'static str> {
    let mut shapes: BTreeSet<_> =
        index.module.functions.iter().flat_map(|function| of_function(index, function)).collect();
    // Every other shape has branches of its own.
    if shapes.iter().any(|&shape| shape != "branch") {
        shapes.remove("branch");
    }
    shapes
}

fn of_function(index: &Index, function: &Function) -> Vec<&'static str> {
    let (blocks, graph) = (&function.blocks, Cfg::new(function, &index.decoder));
    let with = |op: Op| function.body().filter(move |inst| inst.op == op);
    let ways_in = |label: Id| {
        graph
            .positions
            .get(&label)
            .map_or(0, |&at| graph.predecessors[at].iter().filter(|&&from| graph.is_reached(from)).count())
    };
    // A kernel's loops need no merge instruction.
    let is_header = |at: &usize| graph.predecessors[*at].iter().any(|&from| graph.dominates(*at, from));
    let loops = (0..blocks.len()).filter(is_header).count().max(with(Op::LoopMerge).count());
    let swaps = |block: &dissent_case::Block| {
        let phis = || block.insts.iter().filter(|inst| inst.op == Op::Phi);
        phis().any(|phi| phis().any(|other| other.id != phi.id && phi.args.contains(&other.id.0)))
    };
    let falls_through = |block: &dissent_case::Block| {
        let is_entered_twice = |case: Id| block.merge().is_some_and(|merge| merge.arg(0) != case) && ways_in(case) > 1;
        block.terminator().op == Op::Switch && index.decoder.successors(block).into_iter().any(is_entered_twice)
    };
    let takes_pointer = |call: &Inst| {
        let local = |id| index.pointer(id).is_some_and(|(class, _)| !super::pattern::is_port(class));
        index.decoder.ids(call).any(local)
    };
    let is_unrolled = |merge: &Inst| merge.word(2) & LoopControl::UNROLL.bits() != 0;
    // It runs once more than the body, which is what unrolling gets wrong.
    let acts_before_test = |header: &dissent_case::Block| {
        let next = Some(header.terminator())
            .filter(|last| last.op == Op::Branch)
            .and_then(|last| graph.positions.get(&last.arg(0)));
        let mut insts = header.insts.iter().chain(next.into_iter().flat_map(|&at| &blocks[at].insts));
        header.merge().is_some_and(|merge| merge.op == Op::LoopMerge && is_unrolled(merge))
            && insts.any(|inst| inst.op == Op::Store || inst.op.name().starts_with("Atomic"))
    };
    let shapes = [
        ("branch", with(Op::BranchConditional).next().is_some()),
        ("loop", loops == 1),
        ("several loops", loops > 1),
        ("Unroll", with(Op::LoopMerge).any(is_unrolled)),
        ("store before the test", blocks.iter().any(acts_before_test)),
        ("phis that swap", blocks.iter().any(swaps)),
        ("one-input phi", with(Op::Phi).any(|phi| phi.args.len() == 2)),
        ("switch", with(Op::Switch).next().is_some()),
        ("fallthrough", blocks.iter().any(falls_through)),
        ("call", with(Op::FunctionCall).next().is_some()),
        ("pointer argument", with(Op::FunctionCall).any(takes_pointer)),
        ("DontInline", function.def.word(0) & FunctionControl::DONT_INLINE.bits() != 0),
        ("early return", with(Op::ReturnValue).count() > 1),
    ];
    shapes.into_iter().filter_map(|(shape, is_there)| is_there.then_some(shape)).collect()
}
