//! Removes what nothing uses: instructions, declarations, bindings, resources, pipelines and modules.

use dissent_case::{
    Case, Cfg, Id, Index, Inst, Module, ModuleId, Op, PipelineId, ResourceId, Step, Type,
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

pub fn case(case: &mut Case) {
    let pipelines = case.steps.iter_mut().filter_map(|step| match step {
        Step::Dispatch { pipeline, .. } | Step::Draw { pipeline, .. } | Step::Kernel { pipeline, .. } => Some(pipeline),
        Step::Copy { .. } => None,
    });
    keep_named(&mut case.pipelines, pipelines.map(|PipelineId(position)| position).collect());
    let modules = case.pipelines.iter_mut().map(|pipeline| &mut pipeline.module);
    keep_named(&mut case.modules, modules.map(|ModuleId(position)| position).collect());

    for (position, pipeline) in case.pipelines.iter_mut().enumerate() {
        let index = Index::new(&case.modules[pipeline.module.0]);
        let globals = || index.module.globals.iter();
        let word = |inst: &Inst, decoration| index.decoration_word(inst.id, decoration);
        let variables = |class| globals().filter(move |inst| inst.op == Op::Variable && inst.word(0) == class as u32);
        pipeline.specialization.retain(|set| globals().any(|inst| word(inst, Decoration::SpecId) == Some(set.spec_id)));
        // An input may span several locations, or carry them on its members.
        pipeline.varyings.retain(|varying| {
            variables(StorageClass::Input).any(|inst| {
                match index.pointer(inst.id).and_then(|(_, ty)| index.shape(ty)) {
                    Some((scalar, _)) if scalar.width() < 64 => {
                        word(inst, Decoration::Location) == Some(varying.location)
                    }
                    _ => word(inst, Decoration::BuiltIn).is_none(),
                }
            })
        });
        let slot = |inst| Some((word(inst, Decoration::DescriptorSet).unwrap_or(0), word(inst, Decoration::Binding)?));
        let bound: FxHashSet<(u32, u32)> = globals().filter_map(slot).collect();
        let steps = case.steps.iter_mut().filter(|step| step.pipeline() == Some(PipelineId(position)));
        for inputs in steps.filter_map(Step::inputs_mut) {
            inputs.bindings.retain(|binding| bound.contains(&(binding.set, binding.binding)));
            if variables(StorageClass::PushConstant).next().is_none() {
                inputs.push_constants.clear();
            }
        }
    }
    let resources = case.steps.iter_mut().flat_map(Step::resources_mut);
    keep_named(&mut case.resources, resources.map(|ResourceId(position)| position).collect());
}

/// Keeps the items that a handle names, and renumbers the handles.
fn keep_named<T>(items: &mut Vec<T>, handles: Vec<&mut usize>) {
    let mut named: Vec<usize> = handles.iter().map(|handle| **handle).collect();
    named.sort_unstable();
    named.dedup();
    for handle in handles {
        *handle = named.partition_point(|position| position < handle);
    }
    let mut positions = 0..;
    items.retain(|_| positions.next().is_some_and(|position| named.binary_search(&position).is_ok()));
}
