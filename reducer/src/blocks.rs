//! Mends a function after its branches changed: drops unreachable blocks, and keeps merges and phis valid.

use dissent_case::{Block, Cfg, Function, Id, Inst, Op, Words};
use rustc_hash::FxHashSet;

use crate::draft::Draft;

pub fn prune(draft: &mut Draft) {
    for position in 0..draft.editor.module.functions.len() {
        let function = &mut draft.editor.module.functions[position];
        let mut function =
            Function { def: function.def.clone(), params: vec![], blocks: std::mem::take(&mut function.blocks) };
        if !function.blocks.is_empty() {
            let lost = drop_unreachable(&mut function, draft);
            mend_phis(&mut function, draft);
            mend_uses(&function, &lost, draft);
        }
        draft.editor.module.functions[position].blocks = function.blocks;
    }
}

/// Returns the results that went with the blocks.
fn drop_unreachable(function: &mut Function, draft: &Draft) -> FxHashSet<Id> {
    let cfg = Cfg::new(function, &draft.view.index.decoder);
    let mut stays: Vec<bool> = (0..function.blocks.len()).map(|block| cfg.is_reached(block)).collect();
    let mut pending: Vec<usize> =
        (0..stays.len()).filter(|&at| draft.kept.contains(&function.blocks[at].label)).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut stays[block], true) {
            pending.extend(&cfg.successors[block]);
        }
    }

    // A header still names its merge block and continue target, so those stay, empty.
    let mut shells = vec![None; stays.len()];
    for (header, merge) in
        function.blocks.iter().zip(&stays).filter_map(|(b, &stays)| Some((b, b.merge().filter(|_| stays)?)))
    {
        let back_edge =
            (merge.op == Op::LoopMerge).then(|| (merge.arg(1), Inst::effect(Op::Branch, &[header.label.0])));
        for (label, terminator) in [(merge.arg(0), Inst::effect(Op::Unreachable, &[]))].into_iter().chain(back_edge) {
            if let Some(&at) = cfg.positions.get(&label) {
                shells[at] = Some(terminator);
            }
        }
    }

    let mut lost = FxHashSet::default();
    for ((block, stays), shell) in std::mem::take(&mut function.blocks).into_iter().zip(stays).zip(shells) {
        if stays {
            function.blocks.push(block);
        } else {
            lost.extend(block.insts.iter().map(|inst| inst.id).filter(|id| id.is_some()));
            function.blocks.extend(shell.map(|terminator| Block { label: block.label, insts: vec![terminator] }));
        }
    }
    lost
}

/// Gives each phi one value for each predecessor, and puts blocks after their dominators.
fn mend_phis(function: &mut Function, draft: &mut Draft) {
    let cfg = Cfg::new(function, &draft.view.index.decoder);
    let labels: Vec<Id> = function.blocks.iter().map(|block| block.label).collect();
    for (block, predecessors) in function.blocks.iter_mut().zip(&cfg.predecessors) {
        for phi in block.insts.iter_mut().filter(|inst| inst.op == Op::Phi) {
            let parents = || predecessors.iter().map(|&from| labels[from].0);
            let pairs = phi.args.chunks_exact(2).filter(|pair| parents().any(|parent| parent == pair[1]));
            let mut args: Words = pairs.flatten().copied().collect();
            for parent in parents() {
                if !args.iter().skip(1).step_by(2).any(|&known| known == parent) {
                    args.extend([draft.constant_of(phi.id).0, parent]);
                }
            }
            phi.args = args;
        }
    }
    if cfg.dominator.iter().enumerate().any(|(block, dominator)| dominator.is_some_and(|above| above > block)) {
        let order = Cfg::structural(function, &draft.view.index.decoder).order;
        function
            .blocks
            .sort_by_cached_key(|block| order.iter().position(|&at| labels[at] == block.label).unwrap_or(usize::MAX));
    }
}

fn mend_uses(function: &Function, lost: &FxHashSet<Id>, draft: &mut Draft) {
    if lost.is_empty() {
        return;
    }
    let decoder = &draft.view.index.decoder;
    for used in function.body().flat_map(|inst| decoder.ids(inst)).filter(|id| lost.contains(id)) {
        let constant = draft.constant_of(used);
        draft.replace(used, constant);
    }
}
