//! Finds the first value that goes wrong, by showing many values in one run, and makes it the case's only output.

use dissent_case::{Api, Capability, Case, Device, Id, ModuleId, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    draft::Draft,
    port::Port,
    search::Search,
    view::{Site, View},
};

/// How many values one run shows. Stores are what drivers compile slowest.
const PROBES: usize = 32;
const ROUNDS: usize = 8;

pub fn descend(search: &mut Search) {
    for _ in 0..ROUNDS {
        if !search.may_add_ports() || !step(search) {
            return;
        }
    }
}

/// The value whose store is wrong.
pub fn root(view: &View) -> Option<Id> {
    Some(crate::stored_value(&view.index, view.focus?.value)).filter(|root| root.is_some())
}

fn step(search: &mut Search) -> bool {
    let best = search.best();
    let view = best.view(ModuleId(0));
    if view.focus.is_none() {
        return false;
    }
    let root = root(&view);
    let mut values = suspects(&view, root);
    values.retain(|(_, value)| Some(*value) != root && can_store(search.options.device, &view, *value));
    let Some((probe, port)) = showing(&view, &sample(&view, &values, root), false) else { return false };
    let Some(wrong) = search.test(&probe) else { return false };

    let shown = sample(&view, &values, root);
    let resource = port.resource_in(&probe);
    let slots = wrong.iter().filter(|difference| Some(difference.resource) == resource);
    let slots: FxHashSet<usize> = slots.map(|difference| port.slot_at(difference.cell.offset)).collect();
    let mut wrong: Vec<(Site, Id)> =
        (0..shown.len()).filter(|slot| slots.contains(slot)).map(|slot| shown[slot]).collect();
    // A loop's phi comes first, but is wrong only because of what the last iteration fed it.
    wrong.sort_by_key(|&(_, value)| view.index.def(value).is_some_and(|inst| inst.op == Op::Phi));
    wrong.into_iter().take(3).any(|value| {
        showing(&view, &[value], false).is_some_and(|(case, _)| {
            // The port's own instructions must not make a small case grow without end.
            let allowance = if best.case.instruction_count() > 40 { 8 } else { 0 };
            case.instruction_count() < best.case.instruction_count() + allowance && search.adopt(case)
        })
    })
}

/// The scalars and vectors that the focus computed and that may lead to `root`, in the order that they first ran.
fn suspects(view: &View, root: Option<Id>) -> Vec<(Site, Id)> {
    let slice = root.map(|root| upstream(view, root).into_iter().collect::<FxHashSet<Id>>());
    let mut entered = FxHashMap::default();
    view.trace.path().iter().enumerate().for_each(|(time, &label)| _ = entered.entry(label).or_insert(time));
    let mut found: Vec<(Site, Id)> = view
        .sites()
        .filter(|(_, inst)| view.shape(inst.id).is_some() && view.trace.values(view.id, inst.id).is_some())
        .filter(|(_, inst)| !crate::is_bool_plumbing(&view.index, inst) && !view.dead.contains(&inst.id))
        .filter(|(_, inst)| slice.as_ref().is_none_or(|slice| slice.contains(&inst.id)))
        .map(|(site, inst)| (site, inst.id))
        .collect();
    found.sort_by_key(|(site, _)| entered.get(&view.module.functions[site.function].blocks[site.block].label).copied());
    found
}

/// What `root` may depend on, nearest first: through operands, memory, calls, and the branches before a phi.
fn upstream(view: &View, root: Id) -> Vec<Id> {
    let index = &view.index;
    let mut feeds: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    for function in &view.module.functions {
        for block in &function.blocks {
            for inst in block.insts.iter().filter(|inst| crate::sweep::has_effect(index, inst)) {
                let mut feed = |fed: Id| feeds.entry(fed).or_default().extend(index.decoder.ids(inst));
                match inst.op {
                    Op::ReturnValue => feed(function.def.id),
                    Op::BranchConditional | Op::Switch => index.decoder.successors(block).into_iter().for_each(feed),
                    Op::FunctionCall => {
                        view.module
                            .function(inst.arg(0))
                            .iter()
                            .flat_map(|f| &f.params)
                            .for_each(|param| feed(param.id));
                    }
                    _ => {}
                }
                for pointer in index.decoder.ids(inst).filter(|&id| index.pointer(id).is_some()) {
                    let variable = crate::sweep::root_of(index, pointer).map_or(pointer, |inst| inst.id);
                    if !view.writes_output(inst) || inst.op != Op::Store {
                        feeds.entry(variable).or_default().extend(index.decoder.ids(inst).chain([block.label]));
                    }
                }
            }
        }
    }
    let (mut order, mut seen, mut next) = (vec![root], FxHashSet::from_iter([root]), 0);
    while let Some(&id) = order.get(next) {
        let operands = index.def(id).into_iter().flat_map(|inst| index.decoder.ids(inst));
        order.extend(operands.chain(feeds.remove(&id).into_iter().flatten()).filter(|&id| seen.insert(id)));
        next += 1;
    }
    order
}

/// Half of the probes go near the root, and half are spread over the rest. The order of `values` is kept.
fn sample(view: &View, values: &[(Site, Id)], root: Option<Id>) -> Vec<(Site, Id)> {
    let candidates: FxHashSet<Id> = values.iter().map(|&(_, value)| value).collect();
    let nearest = root.map(|root| upstream(view, root)).unwrap_or_default();
    let near: FxHashSet<Id> = nearest.into_iter().filter(|id| candidates.contains(id)).take(PROBES / 2).collect();
    let stride = (values.len() - near.len()).div_ceil(PROBES - near.len()).max(1);
    let mut far = 0..;
    let chosen = |(_, value): &(Site, Id)| near.contains(value) || far.next().is_some_and(|n| n % stride == stride - 1);
    values.iter().copied().filter(chosen).collect()
}

/// The case with `values` written to a new buffer, and without its other outputs unless `keep_outputs`.
pub fn showing(view: &View, values: &[(Site, Id)], keep_outputs: bool) -> Option<(Case, Port)> {
    let mut draft = Draft::new(view);
    let port = show(&mut draft, values, None, keep_outputs)?;
    Some((draft.finish(), port))
}

/// Each value is stored as soon as it is computed, or once `anchor` is.
pub fn show(draft: &mut Draft, values: &[(Site, Id)], anchor: Option<Id>, keep_outputs: bool) -> Option<Port> {
    let view = draft.view;
    draft.kept.clear();
    let shapes: Option<Vec<_>> = values.iter().map(|&(_, value)| view.shape(value)).collect();
    let port = Port::open(draft, "result", &shapes?, true)?;
    port.mark(draft);
    for (slot, &(site, value)) in values.iter().enumerate() {
        let mut code = Vec::new();
        port.store(draft, &mut code, site.function, slot, value);
        draft.insert_after(anchor.unwrap_or(value), code);
    }
    if !keep_outputs {
        let outputs = view.sites().filter(|(_, inst)| inst.op != Op::FunctionCall && view.writes_output(inst));
        outputs.filter(|(_, inst)| view.shape(inst.id).is_none()).for_each(|(site, _)| draft.remove(site));
    }
    Some(port)
}

/// Whether the device can keep this value in a buffer.
pub fn can_store(device: &Device, view: &View, value: Id) -> bool {
    match view.shape(value).map(|(scalar, _)| scalar.width()).filter(|_| view.case.api == Api::Vulkan) {
        Some(8) => device.has(Capability::StorageBuffer8BitAccess),
        Some(16) => device.has(Capability::StorageBuffer16BitAccess),
        _ => true,
    }
}
