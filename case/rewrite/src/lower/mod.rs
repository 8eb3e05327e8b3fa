//! Rewrites what a device lacks to core instructions, so that the shape of the case still runs there.

mod gather;
mod long_vector;
mod partitioned;

use dissent_case::{Api, Capability, Case, Device, Id, Index, Module, ModuleId, Op, Pipeline, feature};

use crate::{entry::specialized, trim::trim_where};

/// The case as `device` can take it: long vectors, partitioned subgroup operations and QCOM gathers become core
/// instructions, and what the device lacks and the case does not use is dropped. `None`: there is nothing to do.
/// A module that cannot be lowered stays as it is, so [`Case::unmet`] still has the last word.
pub fn lower(original: &Case, device: &Device) -> Option<Case> {
    let lacks_something = |module: &Module| {
        module.declared_capabilities().any(|capability| !device.has(capability))
            || module.declared_extensions().any(|name| !device.has_extension(&name))
    };
    if original.api != device.api || !original.modules.iter().any(lacks_something) {
        return None;
    }
    let mut case = original.clone();
    for id in (0..case.modules.len()).map(ModuleId).filter(|&id| lacks_something(&original[id])) {
        let mut trimmed = case[id].clone();
        drop_unused(&mut trimmed, device);
        let kept: Vec<Capability> = trimmed.declared_capabilities().collect();
        let dropped: Vec<&str> =
            case[id].declared_capabilities().filter(|c| !kept.contains(c)).map(|c| c.name()).collect();
        if !dropped.is_empty() {
            note(&mut case, format!("Dropped unused capabilities that the device lacks: {}.", dropped.join(", ")));
        }
        case[id] = trimmed;
        if case.api == Api::Vulkan {
            lower_module(&mut case, id, device);
        }
    }
    (case.modules != original.modules).then_some(case)
}

/// The device with what [`lower`] can stand in for.
pub fn with_lowerings(device: &Device) -> Device {
    use Capability::*;
    let mut wider = device.clone();
    if device.api == Api::Vulkan {
        wider.capabilities.extend([LongVectorEXT, ImageGatherLinearQCOM, ImageGatherExtendedModesQCOM]);
        wider.capabilities.extend(device.has(GroupNonUniformShuffle).then_some(GroupNonUniformPartitionedEXT));
        let extensions = ["SPV_EXT_long_vector", "SPV_NV_shader_subgroup_partitioned", "SPV_QCOM_image_processing3"];
        wider.extensions.extend(extensions.map(str::to_owned));
    }
    wider
}

fn drop_unused(module: &mut Module, device: &Device) {
    trim_where(module, &|capability| !device.has(capability), &|name| !device.has_extension(name));
}

fn note(case: &mut Case, text: String) {
    if !case.notes.contains(&text) {
        case.notes.push(text);
    }
}

fn lower_module(case: &mut Case, id: ModuleId, device: &Device) {
    let lacks =
        |case: &Case, capability| !device.has(capability) && case[id].declared_capabilities().any(|c| c == capability);
    let mut lowered = Vec::new();
    // Long vectors go first: the other two then see core types only.
    if lacks(case, Capability::LongVectorEXT)
        && let Some(sized) = fix_vector_sizes(&case[id], case.pipelines.iter().filter(|pipeline| pipeline.module == id))
        && let Some(result) = long_vector::lower(&sized)
    {
        if result.in_uniform_buffer && !case.requires.features.contains(feature::SCALAR_BLOCK_LAYOUT) {
            case.requires.features.insert(feature::UNIFORM_BUFFER_STANDARD_LAYOUT.to_owned());
        }
        case[id] = result.module;
        lowered.push("long vectors to arrays and vectors of at most four components");
    }
    if lacks(case, Capability::GroupNonUniformPartitionedEXT)
        && let Some(module) = partitioned::lower(&case[id], device.subgroup_size)
    {
        // The code is unrolled for this many lanes.
        let sizes = &mut case.requires.subgroup_sizes;
        if sizes.is_empty() {
            sizes.insert(device.subgroup_size);
        } else if sizes.contains(&device.subgroup_size) {
            sizes.retain(|&size| size <= device.subgroup_size);
        }
        case[id] = module;
        lowered.push("partitioned subgroup operations to ballots and shuffles");
    }
    if (lacks(case, Capability::ImageGatherLinearQCOM) || lacks(case, Capability::ImageGatherExtendedModesQCOM))
        && let Some(module) = gather::lower(&case[id])
    {
        case[id] = module;
        lowered.push("each OpImageGatherQCOM to a size query and two of OpImageGather");
    }
    if !lowered.is_empty() {
        drop_unused(&mut case[id], device);
    }
    for what in lowered {
        note(case, format!("Lowered {what}."));
    }
}

/// Gives each specialization constant that sizes a vector the value that the pipelines agree on.
fn fix_vector_sizes<'c>(module: &Module, pipelines: impl Iterator<Item = &'c Pipeline> + Clone) -> Option<Module> {
    let index = Index::new(module);
    let mut fixed = module.clone();
    let counts: Vec<Id> =
        module.globals.iter().filter(|inst| inst.op == Op::TypeVectorIdEXT).map(|ty| ty.arg(1)).collect();
    for constant in fixed.globals.iter_mut().filter(|inst| counts.contains(&inst.id) && inst.op != Op::Constant) {
        let mut values = pipelines.clone().map(|pipeline| specialized(&index, pipeline, constant.id));
        let value = values.next()??;
        if values.any(|other| other != Some(value)) {
            return None;
        }
        *constant.args.first_mut()? = value as u32;
    }
    Some(fixed)
}
