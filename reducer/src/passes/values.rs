//! Passes over single instructions: remove them, or replace their results.

use dissent_case::{Case, Cfg, Device, Id, Inst, ModuleId, Op};

use crate::{
    draft::Draft,
    extract, locate,
    port::Port,
    search::{Best, Edit, Search},
    sweep::has_effect,
    view::{Site, View, is_data},
};

pub fn dead<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let mut ids: Vec<Id> = view.dead.iter().copied().collect();
    // Users come after what they use, and must go first.
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.into_iter().map(|id| Box::new(move |draft: &mut Draft| _ = draft.kept.remove(&id)) as Edit).collect()
}

fn freezing<'a>(view: &View, chosen: impl Fn(&Inst) -> bool) -> Vec<Edit<'a>> {
    let sites = view.sites().rev().filter(|(_, inst)| chosen(inst));
    sites.map(|(site, _)| Box::new(move |draft: &mut Draft| draft.freeze(site)) as Edit).collect()
}

/// Removes stores, calls, atomics and barriers, but for the store of the wrong value.
pub fn effects<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let shows_bug = |inst: &Inst| {
        view.focus.is_some_and(|writer| inst.op == Op::Store && inst.arg(1) == writer.value && view.writes_output(inst))
    };
    let structural = |inst: &Inst| inst.op.is_terminator() || matches!(inst.op, Op::SelectionMerge | Op::LoopMerge);
    freezing(view, |inst| has_effect(&view.index, inst) && !structural(inst) && !shows_bug(inst))
}

/// Replaces values by the constants that they had.
pub fn freeze<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let wrong = view.focus.map_or(Id::NONE, |writer| writer.value);
    freezing(view, |inst| is_data(&view.index, inst.ty) && inst.id != wrong && Some(inst.id) != locate::root(view))
}

fn forwarding<'a>(site: Site, old: Id, new: Id) -> Edit<'a> {
    Box::new(move |draft| {
        draft.remove(site);
        draft.replace(old, new);
    })
}

/// Replaces a value by an earlier one that was equal to it in the focus: a load by what was stored, a copy by its source.
pub fn same_value<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let graphs: Vec<Cfg> = view.module.functions.iter().map(|f| Cfg::new(f, &view.index.decoder)).collect();
    let seen = |inst: &Inst| view.trace.values(view.id, inst.id);
    let same = |a: &Inst, b: &Inst| {
        let repeats = a.op == b.op && a.args == b.args && a.op != Op::Variable;
        a.ty == b.ty && if seen(a).is_some() { seen(a) == seen(b) } else { repeats }
    };
    let values = || view.sites().filter(|(_, inst)| inst.id.is_some() && !has_effect(&view.index, inst));
    let forwarded = |(site, inst): (Site, &Inst)| {
        let dominates = |earlier: &Site| {
            earlier.function == site.function && graphs[site.function].dominates(earlier.block, site.block)
        };
        let (_, earlier) =
            values().take_while(|(at, _)| *at != site).find(|(at, other)| same(inst, other) && dominates(at))?;
        Some(forwarding(site, inst.id, earlier.id))
    };
    values().rev().filter_map(forwarded).collect()
}

/// Replaces a result by an operand of its type, or by an operand's operand.
pub fn forward<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let index = &view.index;
    let operands =
        |id: Id| index.def(id).filter(|_| !view.is_global(id)).into_iter().flat_map(|inst| index.decoder.ids(inst));
    let mut edits = Vec::new();
    for (site, inst) in view.sites().rev().filter(|(_, inst)| inst.id.is_some()) {
        let mut sources: Vec<Id> = operands(inst.id).collect();
        sources.extend(operands(inst.id).filter(|&operand| index.type_of(operand) != inst.ty).flat_map(operands));
        sources.retain(|&source| index.type_of(source) == inst.ty && source != inst.id && !view.is_global(source));
        sources.dedup();
        edits.extend(sources.into_iter().map(|source| forwarding(site, inst.id, source)));
    }
    edits
}

/// Replaces the end of a computation that a constant cannot stand for by a load of what it gave.
pub fn feed_in(search: &mut Search) {
    let mut tried = 0;
    while search.may_add_ports() && !search.stopped() {
        let best = search.best();
        let view = best.view(ModuleId(0));
        let candidates = view.sites().rev().filter(|(_, inst)| view.shape(inst.id).is_some() && view.ran(inst.id));
        let values: Vec<(Site, Id)> = candidates.map(|(site, inst)| (site, inst.id)).collect();
        let Some(lanes) = extract::lanes_of(search, &view, &values.iter().map(|value| value.1).collect::<Vec<_>>())
        else {
            return;
        };
        let kept = values.iter().zip(&lanes).skip(tried).position(|(&value, lanes)| {
            let wrong = Some(value.1) == locate::root(&view);
            !wrong && loading(&view, &[value], std::slice::from_ref(lanes)).is_some_and(|case| search.attempt(case))
        });
        let Some(position) = kept else { return };
        tried += position + 1;
    }
}

fn loading(view: &View, values: &[(Site, Id)], lanes: &[Vec<Vec<u64>>]) -> Option<Case> {
    let mut draft = Draft::new(view);
    let varies = lanes.iter().any(|lanes| lanes.iter().any(|lane| *lane != lanes[0]));
    let shapes: Option<Vec<_>> = values.iter().map(|&(_, value)| view.shape(value)).collect();
    let port = Port::open(&mut draft, "input", &shapes?, varies)?;
    for (slot, (&(site, value), lanes)) in values.iter().zip(lanes).enumerate() {
        port.fill(&mut draft, slot, lanes);
        let mut code = Vec::new();
        let loaded = port.load(&mut draft, &mut code, site.function, slot);
        draft.insert_after(value, code);
        draft.replace(value, loaded);
    }
    Some(draft.finish())
}

/// Makes each earlier value in turn the only output. This finds what probes cannot: a crash, or a wrong value that
/// a store next to it cures.
pub fn show_earlier(search: &mut Search) {
    while search.may_add_ports() {
        let best = search.best();
        let view = best.view(ModuleId(0));
        let root = locate::root(&view).filter(|&root| !view.is_global(root));
        let home = view.sites().find(|(_, inst)| Some(inst.id) == root).map(|(site, _)| (site.function, site.block));
        let is_input = |inst: &Inst| view.focus.is_none() && inst.op == Op::Load;
        let values = view.sites().filter(|(_, inst)| view.shape(inst.id).is_some() && !is_input(inst));
        let shown = |(site, inst): (Site, &Inst)| {
            let mut draft = Draft::new(&view);
            let anchor = root.filter(|_| home == Some((site.function, site.block)));
            locate::show(&mut draft, &[(site, inst.id)], anchor, false).map(|_| draft.finish())
        };
        if !values.filter_map(shown).any(|case| search.attempt(case)) {
            return;
        }
    }
}

/// The step of a case that writes `wrong`, with each of `values` loaded from a buffer instead of computed. If that
/// cures the case, those instructions were the cause.
pub fn without_values(case: &Case, wrong: &[dissent_case::Difference], values: &[Id], device: &Device) -> Option<Case> {
    let step = wrong.iter().find_map(|difference| difference.cell.writer).map_or(0, |writer| writer.step as usize);
    let case = crate::with_steps(case, vec![case.steps.get(step)?.clone()]);
    let options = crate::Options { device, keep_interface: false, stop: &|| false };
    let mut never = |_: &Case, _: &dissent_case::Allowed| crate::Answer::Passes;
    let search = Search::new(&case, &[], options, &mut never).ok().filter(Search::may_add_ports)?;
    let best: &Best = &search.best();
    let view = best.view(ModuleId(0));
    let sites = view.sites().filter(|(_, inst)| values.contains(&inst.id) && view.shape(inst.id).is_some());
    let sites: Vec<(Site, Id)> = sites.map(|(site, inst)| (site, inst.id)).collect();
    loading(&view, &sites, &extract::lanes_of(&search, &view, &sites.iter().map(|site| site.1).collect::<Vec<_>>())?)
}
