//! Checks pipelines, and the steps that run them.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::{Checked, check_same_size, ensure, limits, resource};
use crate::{
    Api, Argument, BufferView, Case, Descriptor, Dimension, Image, Index, Inputs, NdRange, Pipeline, Rect, ResourceId,
    ResourceKind, Step, spirv::ExecutionModel, text::excerpt,
};

/// What a step must agree with in its pipeline's entry point.
pub(super) struct Stage {
    model: ExecutionModel,
    parameters: usize,
    workgroup: [u32; 3],
}

pub(super) fn stage<'c>(case: &'c Case, indices: &[OnceCell<Index<'c>>], pipeline: &Pipeline) -> Checked<Stage> {
    let module = case.modules.get(pipeline.module.0).ok_or("its module is missing")?;
    let (models, kinds): (&[_], _) = match case.api {
        Api::Vulkan => (&[ExecutionModel::GLCompute, ExecutionModel::Fragment], "compute or fragment entry point"),
        Api::OpenCl => (&[ExecutionModel::Kernel], "kernel"),
    };
    let mut entries = module.entries().filter(|entry| entry.name == pipeline.entry);
    let found = entries.find_map(|entry| Some((entry.model.filter(|model| models.contains(model))?, entry.function)));
    let name = excerpt(&pipeline.entry);
    let (model, function) =
        found.ok_or_else(|| format!("the module has no {kinds} named {name} (api {})", case.api))?;
    let body = module.function(function).filter(|function| !function.blocks.is_empty());
    let parameters = body.ok_or_else(|| format!("the entry point {name} has no function"))?.params.len();

    let mut seen = FxHashSet::default();
    for constant in &pipeline.specialization {
        ensure!(seen.insert(constant.spec_id), "SpecId {} is specialized twice", constant.spec_id);
        ensure!(
            constant.bits <= constant.scalar.mask(),
            "SpecId {} has no {} value",
            constant.spec_id,
            constant.scalar
        );
    }
    ensure!(!pipeline.full_subgroups || model == ExecutionModel::GLCompute, "only compute has full subgroups");
    ensure!(pipeline.varyings.is_empty() || model == ExecutionModel::Fragment, "only a fragment shader has varyings");
    for varying in &pipeline.varyings {
        let (location, count) = (varying.location, varying.origin.len());
        ensure!((1..=4).contains(&count), "the varying at location {location} needs 1 to 4 components");
        let suits =
            |slopes: &[Vec<f32>; 2]| varying.scalar.is_float() && slopes.iter().all(|slope| slope.len() == count);
        ensure!(varying.slopes.iter().all(suits), "the slopes at location {location} do not suit the varying");
    }
    let is_compute = model == ExecutionModel::GLCompute;
    let index = || indices[pipeline.module.0].get_or_init(|| Index::new(module));
    let workgroup = is_compute.then(|| pipeline.workgroup_size(index())).flatten();
    Ok(Stage { model, parameters, workgroup: workgroup.unwrap_or([1; 3]) })
}

pub(super) fn check(case: &Case, stages: &[Stage], step: &Step) -> Checked {
    let stage = |pipeline: crate::PipelineId, model| {
        let stage = stages.get(pipeline.0).ok_or("its pipeline is missing")?;
        ensure!(stage.model == model, "the step needs a {model:?} entry point, not a {:?} one", stage.model);
        Ok(stage)
    };
    match step {
        Step::Dispatch { pipeline, inputs, groups } => {
            let workgroup = stage(*pipeline, ExecutionModel::GLCompute)?.workgroup;
            ensure!(!workgroup.contains(&0), "the workgroup size is 0");
            check_invocations(&workgroup)?;
            check_invocations([*groups, workgroup].as_flattened())?;
            check_inputs(case, inputs)
        }
        Step::Draw { pipeline, inputs, attachments, rect } => {
            stage(*pipeline, ExecutionModel::Fragment)?;
            check_invocations(&[rect.width, rect.height])?;
            check_attachments(case, attachments, rect)?;
            check_inputs(case, inputs)
        }
        Step::Kernel { pipeline, args, range } => {
            let wanted = stage(*pipeline, ExecutionModel::Kernel)?.parameters;
            ensure!(args.len() == wanted, "the kernel takes {wanted} arguments, not {}", args.len());
            args.iter().try_for_each(|arg| check_argument(case, arg))?;
            check_range(range)
        }
        Step::Copy { from, to } => check_same_size(case, *from, *to),
    }
}

fn check_invocations(sizes: &[u32]) -> Checked {
    let count = sizes.iter().fold(1, |count: u64, &size| count.saturating_mul(size.into()));
    ensure!(count <= limits::INVOCATIONS, "the step is past the limit of {} invocations", limits::INVOCATIONS);
    Ok(())
}

fn check_range(range: &NdRange) -> Checked {
    ensure!((1..=3).contains(&range.dimensions), "a range has 1 to 3 dimensions");
    for axis in 0..3 {
        let sizes @ (global, local, _) = (range.global[axis], range.local[axis], range.offset[axis]);
        ensure!(global > 0 && local > 0, "a global or local size is 0");
        ensure!(axis < range.dimensions as usize || sizes == (1, 1, 0), "a size lies past the range's dimensions");
    }
    check_invocations(&range.local)?;
    check_invocations(&range.global)
}

fn check_argument(case: &Case, arg: &Argument) -> Checked {
    let size = match arg {
        Argument::Resource(id) => return resource(case, *id).map(drop),
        Argument::Value(bytes) => bytes.len(),
        Argument::Local(size) => *size as usize,
    };
    ensure!((1..=limits::RESOURCE_BYTES).contains(&size), "an argument cannot have {size} bytes");
    Ok(())
}

fn image(case: &Case, id: ResourceId) -> Checked<&Image> {
    resource(case, id)?.image().ok_or_else(|| format!("{} is not an image", excerpt(&case[id].name)))
}

fn sampler(case: &Case, id: ResourceId) -> Checked {
    resource(case, id)?.sampler().map(drop).ok_or_else(|| format!("{} is not a sampler", excerpt(&case[id].name)))
}

fn check_view(case: &Case, view: BufferView) -> Checked {
    let buffer = resource(case, view.buffer)?;
    ensure!(matches!(buffer.kind, ResourceKind::Buffer { .. }), "{} is not a buffer", excerpt(&buffer.name));
    let end = view.offset as usize + view.size.unwrap_or(1) as usize;
    ensure!(view.size != Some(0) && end <= buffer.bytes.len(), "a binding lies outside {}", excerpt(&buffer.name));
    Ok(())
}

fn check_inputs(case: &Case, inputs: &Inputs) -> Checked {
    ensure!(inputs.push_constants.len().is_multiple_of(4), "push constants come in multiples of 4 bytes");
    let mut seen = FxHashSet::default();
    for binding in &inputs.bindings {
        let slot @ (set, number, _) = (binding.set, binding.binding, binding.element);
        ensure!(seen.insert(slot), "set {set}, binding {number} is bound twice");
        match binding.descriptor {
            Descriptor::Storage(view) | Descriptor::Uniform(view) => check_view(case, view)?,
            Descriptor::StorageTexels(buffer, format) | Descriptor::UniformTexels(buffer, format) => {
                check_view(case, BufferView { buffer, offset: 0, size: Some(format.texel_bytes() as u32) })?;
            }
            Descriptor::StorageImage(id) | Descriptor::SampledImage(id) => image(case, id).map(drop)?,
            Descriptor::Sampler(id) => sampler(case, id)?,
            Descriptor::Combined { image: id, sampler: other } => image(case, id).and(sampler(case, other))?,
        }
    }
    Ok(())
}

fn check_attachments(case: &Case, attachments: &[ResourceId], rect: &Rect) -> Checked {
    let mut seen = FxHashSet::default();
    for &id in attachments {
        let (attachment, name) = (image(case, id)?, excerpt(&case[id].name));
        ensure!(seen.insert(id), "{name} is attached twice");
        ensure!(attachment.dimension == Dimension::D2, "the attachment {name} is not a 2D image");
        ensure!(attachment.extent == image(case, attachments[0])?.extent, "the attachments differ in size");
        let fits = |start: u32, size, axis: usize| start.saturating_add(size) <= attachment.extent[axis];
        ensure!(fits(rect.x, rect.width, 0) && fits(rect.y, rect.height, 1), "the rectangle lies outside {name}");
    }
    Ok(())
}
