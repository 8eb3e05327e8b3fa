//! For a bug that names no wrong value, such as a crash: finds the shortest start of the program that still shows it.

use dissent_case::{Case, Cfg, Id, Inst, ModuleId, Op};
use rustc_hash::FxHashSet;

use crate::{
    draft::Draft,
    locate,
    passes::launch,
    search::Search,
    view::{Site, View},
};

/// Below this size the general passes are as quick.
const LEAST_SIZE: usize = 100;
/// How many of the values that lose their users are kept alive, the latest first.
const KEPT: [usize; 3] = [1, 4, 96];

pub fn shorten(search: &mut Search) {
    let best = search.best();
    if best.focus.is_some() || !search.may_add_ports() || best.case.instruction_count() < LEAST_SIZE {
        return;
    }
    let view = best.view(ModuleId(0));
    let Some((graph, points)) = cut_points(&view) else { return };
    let device = search.options.device;
    let cut = |point: Site, kept: usize| {
        ending_at(&view, &graph, point, kept, &|value| locate::can_store(device, &view, value))
    };
    let first = points.partition_point(|&point| cut(point, KEPT[2]).and_then(|case| search.test(&case)).is_none());
    if let Some(&point) = points.get(first) {
        KEPT.into_iter().filter_map(|kept| cut(point, kept)).any(|case| search.attempt(case));
    }
}

/// The instructions of the entry function that every run to its end passes once.
fn cut_points(view: &View) -> Option<(Cfg, Vec<Site>)> {
    let entry = launch::entry_function(&Draft::new(view))?;
    let function = view.module.functions.iter().position(|function| function.def.id == entry)?;
    let blocks = &view.module.functions[function].blocks;
    let graph = Cfg::new(&view.module.functions[function], &view.index.decoder);
    let end = (0..blocks.len()).rfind(|&at| graph.is_reached(at) && blocks[at].terminator().op == Op::Return)?;
    let loops: Vec<(usize, usize)> = (0..blocks.len())
        .filter_map(|at| {
            Some((at, *graph.positions.get(&blocks[at].merge().filter(|merge| merge.op == Op::LoopMerge)?.arg(0))?))
        })
        .collect();
    let is_on_spine = |block: usize| {
        graph.dominates(block, end)
            && loops.iter().all(|&(header, merge)| !graph.dominates(header, block) || graph.dominates(merge, block))
    };
    let may_precede = |inst: &Inst| !matches!(inst.op, Op::Phi | Op::Variable | Op::BranchConditional | Op::Switch);
    let sites =
        view.sites().filter(|(site, inst)| site.function == function && may_precede(inst) && is_on_spine(site.block));
    let points = sites.map(|(site, _)| site).collect();
    Some((graph, points))
}

/// The case that returns just before `point`, and shows the last `kept` values that nothing uses any more.
fn ending_at(view: &View, graph: &Cfg, point: Site, kept: usize, can_store: &dyn Fn(Id) -> bool) -> Option<Case> {
    let is_before = |site: &Site| match site.block == point.block {
        true => site.inst < point.inst,
        false => graph.is_reached(site.block) && !graph.dominates(point.block, site.block),
    };
    let before = || view.sites().filter(|(site, _)| site.function == point.function && is_before(site));
    let computations = before().filter(|(_, inst)| inst.id.is_some());
    let used: FxHashSet<Id> = computations.flat_map(|(_, inst)| view.index.decoder.ids(inst)).collect();
    let is_loose = |id: Id| view.shape(id).is_some() && !used.contains(&id) && can_store(id);
    let loose: Vec<(Site, Id)> =
        before().rev().map(|(site, inst)| (site, inst.id)).filter(|&(_, id)| is_loose(id)).take(kept).collect();

    let mut draft = Draft::new(view);
    locate::show(&mut draft, &loose, None, kept == KEPT[2])?;
    let insts = &mut draft.block(point.function, point.block).insts;
    insts.truncate(point.inst);
    insts.push(Inst::effect(Op::Return, &[]));
    Some(draft.finish())
}
