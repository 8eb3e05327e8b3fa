//! The order in which the blocks of a function run.

use dissent_case::Cfg;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    Block(usize),
    /// Where the lanes that go round a loop wait for the rest of the iteration. It leads to this header.
    Latch(usize),
}

/// For a graph without structure: each loop's blocks together, then its latch, then what follows it. An irreducible
/// loop is headed by the block that a depth-first search enters first.
pub fn loops_first(cfg: &Cfg) -> Vec<Stage> {
    let count = cfg.successors.len();
    let mut rank = vec![usize::MAX; count];
    cfg.order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
    // Inner loops are found first, and from then on their header stands for them.
    let mut outermost: Vec<usize> = (0..count).collect();
    let mut members = vec![Vec::new(); count];
    let mut entries = cfg.predecessors.clone();
    let mut is_header = vec![false; count];
    for &header in cfg.order.iter().rev() {
        let is_inside = |block: &usize| (rank[header]..usize::MAX).contains(&rank[*block]);
        let (mut work, mut outside): (Vec<_>, Vec<_>) = entries[header].drain(..).partition(is_inside);
        is_header[header] = !work.is_empty();
        while let Some(block) = work.pop() {
            let block = find(&mut outermost, block);
            if block != header {
                outermost[block] = header;
                members[header].push(block);
                for from in entries[block].drain(..) {
                    if is_inside(&from) { work.push(from) } else { outside.push(from) }
                }
            }
        }
        members[header].sort_by_key(|&block| rank[block]);
        entries[header] = outside;
    }
    let top = cfg.order.iter().rev().filter(|&&block| outermost[block] == block);
    let mut stack: Vec<Stage> = top.map(|&block| Stage::Block(block)).collect();
    let mut order = Vec::new();
    while let Some(stage) = stack.pop() {
        order.push(stage);
        if let Stage::Block(block) = stage
            && is_header[block]
        {
            stack.push(Stage::Latch(block));
            stack.extend(members[block].iter().rev().map(|&member| Stage::Block(member)));
        }
    }
    order
}

fn find(parents: &mut [usize], mut block: usize) -> usize {
    while parents[block] != block {
        parents[block] = parents[parents[block]];
        block = parents[block];
    }
    block
}
