//! What a case's pipelines, resources and steps need.

use rustc_hash::FxHashSet;

use super::{FormatUse, Limit, Need, Needs};
use crate::{
    Addressing, Argument, Case, Descriptor, Dimension, Filter, Id, Index, Inputs, NdRange, Op, Pipeline, PipelineId,
    ResourceId, Step, Type, feature,
    spirv::{AccessQualifier, Decoration, StorageClass},
    vulkan,
};

pub fn add(case: &Case, indices: &[Index], needs: &mut Needs) {
    for (position, pipeline) in case.pipelines.iter().enumerate() {
        let index = &indices[pipeline.module.0];
        let steps = case.steps.iter().filter(|step| step.pipeline() == Some(PipelineId(position)));
        let (memory, mut seen) = (pipeline.workgroup_memory(index), None);
        for step in steps {
            match step {
                Step::Dispatch { .. } => dispatch(pipeline, index, memory, needs),
                Step::Draw { inputs, attachments, .. } => draw(case, inputs, attachments, needs),
                Step::Kernel { args, range, .. } => kernel(case, index, pipeline, (args, range), memory, needs),
                Step::Copy { .. } => {}
            }
            if let Some(inputs) = step.inputs() {
                needs.limit(Limit::PushConstants, inputs.push_constants.len());
                descriptors(case, index, inputs, needs);
                let shape: Vec<_> =
                    inputs.bindings.iter().map(|bound| (bound.set, bound.binding, bound.element)).collect();
                let shape = Some((shape, inputs.push_constants.is_empty()));
                if seen != shape {
                    unbound(pipeline, index, inputs, needs);
                    seen = shape;
                }
            }
        }
    }
}

fn workgroup(size: [u32; 3], memory: u64, needs: &mut Needs) {
    needs.limit(Limit::WorkgroupInvocations, size.map(u128::from).iter().product::<u128>());
    for (axis, size) in size.into_iter().enumerate() {
        needs.limit(Limit::WorkgroupSize(axis), size);
    }
    needs.limit(Limit::WorkgroupMemory, memory);
}

fn dispatch(pipeline: &Pipeline, index: &Index, memory: u64, needs: &mut Needs) {
    let size = pipeline.workgroup_size(index);
    workgroup(size.unwrap_or([1; 3]), memory, needs);
    if pipeline.full_subgroups {
        needs.feature(feature::FULL_SUBGROUPS);
        needs.0.extend(size.map(|[width, ..]| Need::SubgroupSizeDividing(width)));
    }
}

fn image_use(case: &Case, image: ResourceId, usage: FormatUse, needs: &mut Needs) {
    needs.0.extend(case[image].image().map(|image| Need::Format(image.format, usage)));
}

fn draw(case: &Case, inputs: &Inputs, attachments: &[ResourceId], needs: &mut Needs) {
    needs.limit(Limit::Attachments, attachments.len());
    attachments.iter().for_each(|&image| image_use(case, image, FormatUse::Attachment, needs));
    let is_storage = |descriptor| {
        matches!(descriptor, Descriptor::Storage(_) | Descriptor::StorageTexels(..) | Descriptor::StorageImage(_))
    };
    needs.feature_if(inputs.bindings.iter().any(|bound| is_storage(bound.descriptor)), feature::FRAGMENT_STORES);
}

fn descriptors(case: &Case, index: &Index, inputs: &Inputs, needs: &mut Needs) {
    for bound in &inputs.bindings {
        match bound.descriptor {
            Descriptor::StorageTexels(_, format) | Descriptor::UniformTexels(_, format) => {
                needs.add(Need::Format(format, FormatUse::TexelBuffer));
            }
            Descriptor::StorageImage(image) => image_use(case, image, FormatUse::Storage, needs),
            Descriptor::SampledImage(image) | Descriptor::Combined { image, .. } => {
                image_use(case, image, FormatUse::Sampled, needs);
            }
            _ => {}
        }
        if let Descriptor::Sampler(id) | Descriptor::Combined { sampler: id, .. } = bound.descriptor
            && let Some(sampler) = case[id].sampler()
        {
            needs
                .feature_if(sampler.addressing.contains(&Addressing::MirrorClampToEdge), feature::MIRROR_CLAMP_TO_EDGE);
            let is_clamped = sampler.addressing[..2]
                .iter()
                .all(|mode| matches!(mode, Addressing::ClampToEdge | Addressing::ClampToBorder));
            let is_plain = is_clamped && sampler.min == sampler.mag && sampler.compare.is_none();
            if sampler.addressing.contains(&Addressing::None) || !(sampler.normalized || is_plain) {
                needs.add(Need::Never(format!("a sampler that Vulkan permits in place of {}", case[id].name)));
            }
        }
    }
    let pairs = vulkan::sampled_pairs(index, inputs);
    for &(image_id, sampler_id) in &pairs {
        let Some((image, sampler)) = case[image_id].image().zip(case[sampler_id].sampler()) else { continue };
        if [sampler.mag, sampler.min, sampler.mipmap].contains(&Filter::Linear) {
            needs.add(Need::Format(image.format, FormatUse::Linear));
        }
        let is_flat = image.dimension != Dimension::D3 && image.layers.is_none() && image.levels == 1;
        let has_wrong_border = sampler.addressing.contains(&Addressing::ClampToBorder)
            && vulkan::has_integer_border(case, &pairs, sampler_id) == image.format.encoding.sampled().is_float();
        if !(sampler.normalized || is_flat) || has_wrong_border {
            let (image, sampler) = (&case[image_id].name, &case[sampler_id].name);
            needs.add(Need::Never(format!("a sampler that Vulkan permits for {image} in place of {sampler}")));
        }
    }
}

/// Whatever an entry point uses statically must be bound, even if it never runs.
fn unbound(pipeline: &Pipeline, index: &Index, inputs: &Inputs, needs: &mut Needs) {
    let bound: FxHashSet<_> =
        inputs.bindings.iter().map(|bound| (bound.set, bound.binding, u64::from(bound.element))).collect();
    let mut used = None;
    for variable in index.module.globals.iter().filter(|inst| inst.op == Op::Variable) {
        let Some((class, pointee)) = index.pointer(variable.id) else { continue };
        let word = |decoration| index.decoration_word(variable.id, decoration);
        let lack = match (class, word(Decoration::Binding), word(Decoration::Location)) {
            (StorageClass::PushConstant, ..) => inputs.push_constants.is_empty().then(|| "push constants".to_owned()),
            (StorageClass::Input, _, Some(location)) => {
                let is_given = pipeline.varyings.iter().any(|varying| varying.location == location);
                (!is_given).then(|| format!("a value for input location {location}"))
            }
            (_, Some(binding), _) => {
                let set = word(Decoration::DescriptorSet).unwrap_or(0);
                let count = if let Type::Array { length, .. } = index.ty(pointee) {
                    pipeline.array_length(index, length)
                } else {
                    1
                };
                let is_whole = (0..count).all(|element| bound.contains(&(set, binding, element)));
                (!is_whole).then(|| format!("a resource at set {set}, binding {binding}"))
            }
            _ => None,
        };
        if let Some(lack) = lack
            && used.get_or_insert_with(|| statically_used(pipeline, index)).contains(&variable.id)
        {
            needs.add(Need::Never(lack));
        }
    }
}

fn statically_used(pipeline: &Pipeline, index: &Index) -> FxHashSet<Id> {
    let mut pending: Vec<Id> =
        index.module.entries().filter(|entry| entry.name == pipeline.entry).map(|entry| entry.function).collect();
    let mut used = FxHashSet::default();
    while let Some(function) = pending.pop() {
        for inst in index.module.function(function).into_iter().flat_map(|function| function.body()) {
            if inst.op == Op::FunctionCall && !used.contains(&inst.arg(0)) {
                pending.push(inst.arg(0));
            }
            used.extend(index.decoder.ids(inst));
        }
    }
    used
}

fn kernel(
    case: &Case,
    index: &Index,
    pipeline: &Pipeline,
    (args, range): (&[Argument], &NdRange),
    memory: u64,
    needs: &mut Needs,
) {
    let local = args.iter().map(|arg| if let Argument::Local(bytes) = arg { u64::from(*bytes) } else { 0 });
    workgroup(range.local, local.fold(memory, u64::saturating_add), needs);
    let is_uniform = range.global.iter().zip(range.local).all(|(global, local)| global.is_multiple_of(local));
    needs.feature_if(!is_uniform, feature::CL_NON_UNIFORM_WORK_GROUPS);
    let entry = index.module.entries().find(|entry| entry.name == pipeline.entry);
    let Some(function) = entry.and_then(|entry| index.module.function(entry.function)) else { return };
    for (param, arg) in function.params.iter().zip(args) {
        if let (Type::Image(image), &Argument::Resource(resource)) = (index.ty(param.ty), arg) {
            let access = image.access.and_then(AccessQualifier::from_u32);
            let is_read_only = matches!(access, None | Some(AccessQualifier::ReadOnly));
            image_use(case, resource, if is_read_only { FormatUse::Sampled } else { FormatUse::Storage }, needs);
        }
    }
}
