//! Passes over branches, loops and blocks.

use dissent_case::{Block, Cfg, Id, Inst, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{draft::Draft, search::Edit, view::View};

/// A block of the module, by the positions of its function and itself.
#[derive(Clone, Copy)]
struct Place<'a> {
    function: usize,
    at: usize,
    block: &'a Block,
}

fn places<'a>(view: &'a View<'a>) -> impl Iterator<Item = Place<'a>> {
    let functions = view.module.functions.iter().enumerate();
    functions
        .flat_map(|(function, f)| f.blocks.iter().enumerate().map(move |(at, block)| Place { function, at, block }))
}

fn graphs(view: &View) -> Vec<Cfg> {
    view.module.functions.iter().map(|function| Cfg::new(function, &view.index.decoder)).collect()
}

fn forks<'a>(view: &'a View<'a>) -> impl Iterator<Item = Place<'a>> {
    places(view).filter(|place| matches!(place.block.terminator().op, Op::BranchConditional | Op::Switch))
}

fn branch(target: Id) -> Inst {
    Inst::effect(Op::Branch, &[target.0])
}

/// Ends the block with a plain branch, and without its merge instruction if `unmerge`.
fn redirect(draft: &mut Draft, place: Place, target: Id, unmerge: bool) {
    let insts = &mut draft.block(place.function, place.at).insts;
    let last = insts.len() - 1;
    insts[last] = branch(target);
    if unmerge && place.block.merge().is_some() {
        insts[last - 1] = Inst::effect(Op::Nop, &[]);
    }
}

/// Makes the block always go to `target`.
fn folding<'a>(view: &'a View<'a>, place: Place<'a>, target: Id) -> Edit<'a> {
    Box::new(move |draft| {
        let merge = place.block.merge();
        let is_latch = |header: &Block| {
            let back = view.index.decoder.successors(place.block).contains(&header.label) && header.label != target;
            back && header.merge().is_some_and(|merge| merge.op == Op::LoopMerge)
        };
        let headers = &view.module.functions[place.function].blocks[..=place.at];
        if let Some(header) = headers.iter().position(is_latch) {
            detach_continue(draft, Place { at: header, block: &headers[header], ..place });
        }
        if merge.is_some() && place.block.terminator().op == Op::Switch {
            // Breaks may still need the construct; `flatten` removes it where none does.
            let last = draft.block(place.function, place.at).insts.last_mut();
            *last.expect("a terminator") = Inst::effect(Op::Switch, &[place.block.terminator().word(0), target.0]);
        } else {
            redirect(draft, place, target, merge.is_some_and(|merge| merge.op == Op::SelectionMerge));
        }
    })
}

/// Gives a loop that no longer repeats the back edge that the rules ask for, from a block that nothing reaches.
fn detach_continue(draft: &mut Draft, header: Place) {
    let label = draft.editor.fresh();
    let merge = draft.block(header.function, header.at).insts.iter_mut().rfind(|inst| inst.op == Op::LoopMerge);
    if let Some(merge) = merge {
        merge.args[1] = label.0;
        let blocks = &mut draft.editor.module.functions[header.function].blocks;
        blocks.push(Block { label, insts: vec![branch(header.block.label)] });
    }
}

/// Folds the branches that always went one way, and those that never ran.
pub fn never_ran<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let edit = |place: Place<'a>| {
        let mut taken = view.index.decoder.successors(place.block);
        let first = taken[0];
        taken.retain(|target| view.ran(*target));
        taken
            .iter()
            .all(|&target| target == taken[0])
            .then(|| folding(view, place, taken.first().copied().unwrap_or(first)))
    };
    forks(view).filter_map(edit).collect()
}

/// By block, where the focus went from it: the first and the last time.
fn directions(view: &View) -> FxHashMap<Id, [Id; 2]> {
    let homes: FxHashMap<Id, usize> = places(view).map(|place| (place.block.label, place.function)).collect();
    let (mut current, mut found) = (FxHashMap::default(), FxHashMap::default());
    for &label in view.trace.path() {
        let Some(&function) = homes.get(&label) else { continue };
        let entered = view.module.functions[function].blocks[0].label == label;
        if let Some(from) = current.insert(function, label).filter(|_| !entered) {
            found.entry(from).or_insert([label; 2])[1] = label;
        }
    }
    found
}

fn following<'a>(view: &'a View<'a>, time: usize) -> Vec<Edit<'a>> {
    let directions = directions(view);
    let edit = |place: Place<'a>| {
        let targets = view.index.decoder.successors(place.block);
        let target =
            directions.get(&place.block.label).map(|taken| taken[time]).filter(|taken| targets.contains(taken));
        folding(view, place, target.unwrap_or(targets[0]))
    };
    forks(view).filter(|place| view.index.decoder.successors(place.block).len() > 1).map(edit).collect()
}

/// Folds each branch the way that the focus last went.
pub fn fold_last<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    following(view, 1)
}

pub fn fold_first<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    following(view, 0)
}

/// Folds a branch any way, or drops one case of a switch.
pub fn fold_any<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    for place in forks(view) {
        edits.extend(view.index.decoder.successors(place.block).into_iter().map(|target| folding(view, place, target)));
        let switch = place.block.terminator();
        let cases = if switch.op == Op::Switch { view.index.decoder.switch_cases(switch).count() } else { 0 };
        for case in 0..cases {
            let words = (switch.args.len() - 2) / cases;
            edits.push(Box::new(move |draft| {
                let last = draft.block(place.function, place.at).insts.last_mut().expect("a terminator");
                last.args.drain(2 + case * words..2 + (case + 1) * words);
            }));
        }
    }
    edits
}

/// Skips a whole selection or loop. Those that do nothing come first, since they can nearly always go.
pub fn bypass<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let graphs = graphs(view);
    let wrong = view.focus.map_or(Id::NONE, |writer| writer.value);
    let mut found = Vec::new();
    for place in places(view) {
        let (cfg, blocks) = (&graphs[place.function], &view.module.functions[place.function].blocks);
        let Some((&end, merge)) = place.block.merge().and_then(|m| Some((cfg.positions.get(&m.arg(0))?, m.arg(0))))
        else {
            continue;
        };
        let inside =
            (0..blocks.len()).filter(|&at| at != place.at && cfg.dominates(place.at, at) && !cfg.dominates(end, at));
        let code: Vec<&Inst> = inside.flat_map(|at| &blocks[at].insts).collect();
        let acts = |inst: &&Inst| {
            !inst.op.is_terminator() && !matches!(inst.op, Op::SelectionMerge | Op::LoopMerge) && !inst.id.is_some()
        };
        let busy = code.iter().any(acts) || blocks[end].insts[0].op == Op::Phi;
        if !wrong.is_some() || code.iter().all(|inst| inst.id != wrong) {
            found.push((busy, Box::new(move |draft: &mut Draft| redirect(draft, place, merge, true)) as Edit));
        }
    }
    found.sort_by_key(|(busy, _)| *busy);
    found.into_iter().map(|(_, edit)| edit).collect()
}

/// Makes a loop run its body once: its back edge leaves instead.
pub fn unloop<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let graphs = graphs(view);
    let edit = |header: Place<'a>| {
        let (cfg, blocks) = (&graphs[header.function], &view.module.functions[header.function].blocks);
        let merge = header.block.merge().filter(|merge| merge.op == Op::LoopMerge)?.arg(0);
        let &at = cfg.predecessors[header.at].iter().find(|&&from| cfg.dominates(header.at, from))?;
        let latch = Place { at, block: &blocks[at], ..header };
        Some(Box::new(move |draft: &mut Draft| {
            redirect(draft, latch, merge, false);
            // The exit test goes too where it is at the top, so that the loop can be flattened and the case shrinks.
            let exits = |block: &Block| view.index.decoder.successors(block).contains(&merge);
            let top = [header.at]
                .into_iter()
                .chain(cfg_successor(view, header))
                .find(|&at| exits(&blocks[at]) && at != latch.at);
            if let Some(top) = top.map(|at| Place { at, block: &blocks[at], ..header }) {
                let onward = view.index.decoder.successors(top.block).into_iter().find(|&target| target != merge);
                onward.into_iter().for_each(|target| redirect(draft, top, target, false));
            }
            remove_merge(draft, header);
        }) as Edit)
    };
    places(view).filter_map(edit).collect()
}

fn cfg_successor(view: &View, place: Place) -> Option<usize> {
    let next = Some(place.block.terminator()).filter(|last| last.op == Op::Branch)?.arg(0);
    view.module.functions[place.function].blocks.iter().position(|block| block.label == next)
}

fn remove_merge(draft: &mut Draft, header: Place) {
    let insts = &mut draft.block(header.function, header.at).insts;
    insts[header.block.insts.len() - 2] = Inst::effect(Op::Nop, &[]);
}

/// Removes a construct that has one way in and at most one way out.
pub fn flatten<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let graphs = graphs(view);
    let edit = |place: Place<'a>| {
        let (cfg, merge) = (&graphs[place.function], place.block.merge()?);
        let [only] = cfg.successors[place.at][..] else { return None };
        let exits = cfg.predecessors[*cfg.positions.get(&merge.arg(0))?].iter().filter(|&&from| cfg.is_reached(from));
        let repeats =
            cfg.predecessors[place.at].iter().any(|&from| cfg.is_reached(from) && cfg.dominates(place.at, from));
        let target = view.module.functions[place.function].blocks[only].label;
        (exits.count() <= 1 && !repeats)
            .then(|| Box::new(move |draft: &mut Draft| redirect(draft, place, target, true)) as Edit)
    };
    places(view).filter_map(edit).collect()
}

/// Joins a block to its only predecessor, and leads branches past a block that only branches on.
pub fn join<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let graphs = graphs(view);
    let named: FxHashSet<Id> =
        places(view).filter_map(|p| p.block.merge()).flat_map(|m| view.index.decoder.ids(m)).collect();
    let edit = |place: Place<'a>| {
        let (cfg, label) = (&graphs[place.function], place.block.label);
        let [from] = cfg.predecessors[place.at][..] else { return None };
        let before = &view.module.functions[place.function].blocks[from];
        let continues = |block: &Block| block.merge().is_some_and(|m| m.op == Op::LoopMerge && m.arg(1) == label);
        let is_continue = view.module.functions[place.function].blocks.iter().any(continues);
        if before.terminator().op == Op::Branch && (is_continue || !named.contains(&label)) {
            Some(Box::new(move |draft: &mut Draft| append_to_predecessor(draft, place.function, label)) as Edit)
        } else if place.block.insts.len() == 1 && place.block.terminator().op == Op::Branch && !named.contains(&label) {
            Some(Box::new(move |draft: &mut Draft| skip(draft, place.function, label)) as Edit)
        } else {
            None
        }
    };
    places(view).filter_map(edit).collect()
}

/// The positions of the block `label` and of its predecessor, as earlier edits of this draft have left them.
fn find_edge(draft: &Draft, function: usize, label: Id) -> Option<(usize, usize)> {
    let blocks = &draft.editor.module.functions[function].blocks;
    let from = blocks.iter().position(|block| draft.view.index.decoder.successors(block).contains(&label))?;
    Some((from, blocks.iter().position(|block| block.label == label)?)).filter(|(from, at)| from != at)
}

/// Removes the block at `at`; phis and loops that named it name `heir` from now on.
fn retire(draft: &mut Draft, function: usize, at: usize, heir: Id) -> Block {
    let function = &mut draft.editor.module.functions[function];
    let block = function.blocks.remove(at);
    for inst in function.insts_mut().filter(|inst| matches!(inst.op, Op::Phi | Op::LoopMerge)) {
        draft.view.index.decoder.map_ids(inst, |id| if id == block.label { heir } else { id });
    }
    block
}

fn append_to_predecessor(draft: &mut Draft, function: usize, label: Id) {
    let Some((from, at)) = find_edge(draft, function, label).filter(|(from, at)| from < at) else { return };
    let blocks = &draft.editor.module.functions[function].blocks;
    let (heir, is_header) = (blocks[from].label, blocks[from].merge().is_some());
    let ends_plainly =
        matches!(blocks[at].terminator().op, Op::Branch | Op::BranchConditional) && blocks[at].merge().is_none();
    if blocks[from].terminator().op != Op::Branch || (is_header && !ends_plainly) {
        return;
    }
    let (phis, mut code): (Vec<Inst>, Vec<Inst>) =
        retire(draft, function, at, heir).insts.into_iter().partition(|inst| inst.op == Op::Phi);
    phis.iter().for_each(|phi| draft.replace(phi.id, phi.arg(0)));
    let insts = &mut draft.block(function, from).insts;
    insts.pop();
    if let Some(merge) = insts.pop_if(|_| is_header) {
        code.insert(code.len() - 1, merge);
    }
    insts.extend(code);
}

fn skip(draft: &mut Draft, function: usize, label: Id) {
    let Some((from, at)) = find_edge(draft, function, label) else { return };
    let (decoder, blocks) = (&draft.view.index.decoder, &mut draft.editor.module.functions[function].blocks);
    let [Inst { op: Op::Branch, args, .. }] = &blocks[at].insts[..] else { return };
    let (target, heir) = (Id(args[0]), blocks[from].label);
    if !decoder.successors(&blocks[from]).contains(&target) {
        let last = blocks[from].insts.last_mut().expect("a terminator");
        decoder.map_ids(last, |id| if id == label { target } else { id });
        retire(draft, function, at, heir);
    }
}
