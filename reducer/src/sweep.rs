//! Removes what nothing uses: bindings, resources, pipelines and modules, and what is in a module.

use dissent_case::{
    Case, Index, Inst, ModuleId, Op, PipelineId, ResourceId, Step,
    spirv::{Decoration, StorageClass},
};
pub use dissent_rewrite::sweep::{dead_ids, has_effect, module, root_of};
use rustc_hash::FxHashSet;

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
