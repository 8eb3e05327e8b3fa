//! The control-flow graph of a function. Blocks are named by their position in it.

use rustc_hash::FxHashMap;

use super::{Decoder, Function, Id};

pub struct Cfg {
    pub positions: FxHashMap<Id, usize>,
    /// Without repeats.
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    /// The blocks that the entry reaches, in reverse post-order.
    pub order: Vec<usize>,
    /// The immediate dominator of each reached block; the entry's is itself.
    pub dominator: Vec<Option<usize>>,
}

impl Cfg {
    /// The graph of the branches.
    pub fn new(function: &Function, decoder: &Decoder) -> Self {
        Self::build(function, decoder, false)
    }

    /// The graph that the rules of structured control flow speak of: a header also leads to its merge block and
    /// continue target. In `order`, a construct's blocks come before its continue target, and that before its merge.
    pub fn structural(function: &Function, decoder: &Decoder) -> Self {
        Self::build(function, decoder, true)
    }

    fn build(function: &Function, decoder: &Decoder, structural: bool) -> Self {
        let blocks = &function.blocks;
        let positions: FxHashMap<Id, usize> = blocks.iter().enumerate().map(|(at, block)| (block.label, at)).collect();
        let mut successors = vec![Vec::new(); blocks.len()];
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            let declared = block.merge().filter(|_| structural).into_iter().flat_map(|merge| decoder.ids(merge));
            for &to in declared.chain(decoder.successors(block)).filter_map(|label| positions.get(&label)) {
                if predecessors[to].last() != Some(&from) {
                    successors[from].push(to);
                    predecessors[to].push(from);
                }
            }
        }
        let order = reverse_post_order(&successors);
        let dominator = immediate_dominators(&order, &predecessors);
        Self { positions, successors, predecessors, order, dominator }
    }

    pub fn is_reached(&self, block: usize) -> bool {
        self.dominator[block].is_some()
    }

    /// Whether every path from the entry to `block` passes `ancestor`. A block dominates itself.
    pub fn dominates(&self, ancestor: usize, block: usize) -> bool {
        let up = |&at: &usize| self.dominator[at].filter(|&parent| parent != at);
        std::iter::successors(Some(block), up).any(|at| at == ancestor)
    }
}

fn reverse_post_order(successors: &[Vec<usize>]) -> Vec<usize> {
    let Some(first) = successors.first() else { return Vec::new() };
    let mut seen = vec![false; successors.len()];
    seen[0] = true;
    let (mut stack, mut order) = (vec![(0, first.iter())], Vec::new());
    while let Some((block, rest)) = stack.last_mut() {
        if let Some(&next) = rest.find(|&&next| !seen[next]) {
            seen[next] = true;
            stack.push((next, successors[next].iter()));
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}

/// Cooper, Harvey and Kennedy's iteration to a fixed point.
fn immediate_dominators(order: &[usize], predecessors: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut rank = vec![0; predecessors.len()];
    order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
    let mut dominator = vec![None; predecessors.len()];
    let Some((&entry, rest)) = order.split_first() else { return dominator };
    dominator[entry] = Some(entry);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in rest {
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    let deeper = if rank[a] > rank[b] { &mut a } else { &mut b };
                    *deeper = dominator[*deeper].unwrap_or(entry);
                }
                a
            };
            let found = predecessors[block].iter().copied().filter(|&from| dominator[from].is_some()).reduce(common);
            changed |= std::mem::replace(&mut dominator[block], found) != found;
        }
    }
    dominator
}
