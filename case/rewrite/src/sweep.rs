//! Removes the instructions and declarations of a module that nothing uses.

use dissent_case::{
    Cfg, Id, Index, Inst, Module, Op, Type,
    spirv::{BuiltIn, Decoration, StorageClass},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Whether the instruction does more than compute its result.
pub fn has_effect(index: &Index, inst: &Inst) -> bool {
    match inst.op {
        Op::FunctionCall | Op::GroupAsyncCopy => true,
        Op::ExtInst => {
            let writes = |id| index.pointer(id).is_some();
            let loads = dissent_case::Opcode::of(inst, index).to_string().starts_with("vload");
            index.ty(inst.ty) == Type::Void || (!loads && index.decoder.ids(inst).any(writes))
        }
        Op::AtomicLoad => false,
        op => !inst.id.is_some() || op.name().starts_with("Atomic"),
    }
}

/// The variable or parameter that a pointer was derived from.
pub fn root_of<'m>(index: &Index<'m>, pointer: Id) -> Option<&'m Inst> {
    let derives = |inst: &Inst| inst.op.name().ends_with("AccessChain") || inst.op == Op::CopyObject;
    std::iter::successors(index.def(pointer), |inst| index.def(inst.arg(0)).filter(|_| derives(inst))).take(64).last()
}

/// The variable that a store writes, if only loads in the module can show that.
fn local_target(index: &Index, inst: &Inst) -> Option<Id> {
    use StorageClass::*;
    let root = root_of(index, inst.arg(0)).filter(|_| matches!(inst.op, Op::Store | Op::CopyMemory))?;
    let local = matches!(StorageClass::from_u32(root.word(0)), Some(Function | Private | Workgroup));
    (root.op == Op::Variable && local).then_some(root.id)
}

/// By id: whether an entry point, or something in `kept`, needs it.
fn liveness(index: &Index, kept: &FxHashSet<Id>) -> Vec<bool> {
    let module = index.module;
    // What becomes needed once an id is: a function's effects, a variable's stores, a decoration's operands.
    let mut follow: FxHashMap<Id, Vec<&Inst>> = FxHashMap::default();
    for function in &module.functions {
        follow.entry(function.def.id).or_default().extend(&function.params);
        for inst in function.body().filter(|inst| has_effect(index, inst)) {
            follow.entry(local_target(index, inst).unwrap_or(function.def.id)).or_default().push(inst);
        }
    }
    for inst in module.annotations.iter().filter(|inst| inst.op == Op::DecorateId) {
        follow.entry(inst.arg(0)).or_default().push(inst);
    }

    let mut pending: Vec<Id> =
        module.entry_points.iter().map(|entry| entry.arg(1)).chain(kept.iter().copied()).collect();
    let sizes_workgroup = |id| index.decoration_word(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
    pending.extend(module.globals.iter().filter(|g| g.op.is_constant() && sizes_workgroup(g.id)).map(|g| g.id));
    pending.extend(module.execution_modes.iter().flat_map(|mode| index.decoder.ids(mode)));
    let mut live = vec![false; module.bound as usize];
    while let Some(id) = pending.pop() {
        if live.get_mut(id.index()).is_some_and(|live| !std::mem::replace(live, true)) {
            for inst in index.def(id).into_iter().chain(follow.remove(&id).into_iter().flatten()) {
                pending.extend([inst.ty, inst.id].into_iter().chain(index.decoder.ids(inst)).filter(|id| id.is_some()));
            }
        }
    }
    live
}

/// The results that nothing needs, and the labels of unreachable blocks that hold more than a terminator.
pub fn dead_ids(index: &Index) -> FxHashSet<Id> {
    let live = liveness(index, &FxHashSet::default());
    let ids = index.module.insts().map(|inst| inst.id);
    let mut dead: FxHashSet<Id> = ids.filter(|id| id.is_some() && live.get(id.index()) == Some(&false)).collect();
    for function in &index.module.functions {
        let cfg = Cfg::new(function, &index.decoder);
        let blocks = function.blocks.iter().enumerate();
        dead.extend(blocks.filter(|(at, block)| !cfg.is_reached(*at) && block.insts.len() > 1).map(|(_, b)| b.label));
    }
    dead
}

pub fn module(module: &mut Module, kept: &FxHashSet<Id>) {
    let index = Index::new(module);
    let mut live = liveness(&index, kept);
    live.iter_mut().enumerate().for_each(|(id, live)| *live &= index.def(Id(id as u32)).is_some());
    let is_live = |id: Id| live.get(id.index()) == Some(&true);
    let needed =
        |inst: &Inst| if inst.id.is_some() { is_live(inst.id) } else { local_target(&index, inst).is_none_or(is_live) };
    let live_functions = module.functions.iter().filter(|function| is_live(function.def.id));
    let mut body = live_functions.flat_map(|function| function.body()).map(needed).collect::<Vec<_>>().into_iter();

    module.functions.retain(|function| is_live(function.def.id));
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        block.insts.retain(|_| body.next() == Some(true));
    }
    module.globals.retain(|inst| is_live(if inst.op == Op::TypeForwardPointer { inst.arg(0) } else { inst.id }));
    module.imports.retain(|inst| is_live(inst.id));
    module.debug.retain(|inst| !matches!(inst.op, Op::Name | Op::MemberName) || is_live(inst.arg(0)));
    module.interludes.clear();
    for entry in &mut module.entry_points {
        let interface = entry.args.drain(entry.string_end(2)..).filter(|&id| is_live(Id(id))).collect::<Vec<_>>();
        entry.args.extend(interface);
    }
    let groups: Vec<Id> = module.annotations.iter().map(|inst| inst.id).filter(|id| id.is_some()).collect();
    module.annotations.retain_mut(|inst| {
        if matches!(inst.op, Op::GroupDecorate | Op::GroupMemberDecorate) {
            let targets = inst.args[1..].chunks(if inst.op == Op::GroupDecorate { 1 } else { 2 });
            let targets: Vec<u32> = targets.filter(|target| is_live(Id(target[0]))).flatten().copied().collect();
            inst.args.truncate(1);
            inst.args.extend(targets);
        }
        inst.id.is_some() || is_live(inst.arg(0)) || groups.contains(&inst.arg(0))
    });
}

/// Removes each store to a whole variable that a later one in its block overwrites, with no access to memory between
/// them but direct ones to other variables.
pub(crate) fn overwritten_stores(module: &mut Module) {
    let index = Index::new(module);
    let is_own =
        |id| index.def(id).is_some_and(|def| def.op == Op::Variable && def.word(0) == StorageClass::Function as u32);
    let mut dead = Vec::new();
    for block in module.functions.iter().flat_map(|function| &function.blocks) {
        let (mut overwritten, start) = (FxHashSet::default(), dead.len());
        for inst in block.insts.iter().rev() {
            let is_whole_store = inst.op == Op::Store && is_own(inst.arg(0));
            dead.push(is_whole_store && !overwritten.insert(inst.arg(0)));
            for pointer in index.decoder.ids(inst).filter(|_| !is_whole_store) {
                match (index.pointer(pointer), root_of(&index, pointer)) {
                    (Some((StorageClass::Function, _)), Some(root)) if is_own(root.id) => {
                        _ = overwritten.remove(&root.id)
                    }
                    (Some((StorageClass::Function | StorageClass::Generic, _)), _) => overwritten.clear(),
                    _ if inst.op == Op::FunctionCall => overwritten.clear(),
                    _ => {}
                }
            }
        }
        dead[start..].reverse();
    }
    let mut dead = dead.into_iter();
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        block.insts.retain(|_| dead.next() == Some(false));
    }
}
