//! Compiles compute and fragment pipelines.

use std::ffi::CString;

use ash::vk;
use dissent_case::{Capability, Case, Module, PipelineId, Version, vulkan};

use super::{
    descriptors::{Layout, Shape},
    objects::Objects,
};
use crate::driver::{Run, Stop, need};

/// All that a compiled pipeline depends on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub pipeline: PipelineId,
    pub shape: Shape,
    /// The formats of a fragment pipeline's attachments.
    pub attachments: Option<Vec<vk::Format>>,
}

pub struct Compiled {
    pub handle: vk::Pipeline,
    pub layout: Layout,
    pub stage: vk::ShaderStageFlags,
    /// Null for compute.
    pub pass: vk::RenderPass,
}

pub fn compile(objects: &mut Objects, case: &Case, key: &Key, subgroup_size: u32) -> Run<Compiled> {
    let pipeline = &case[key.pipeline];
    let stage = if key.attachments.is_some() { vk::ShaderStageFlags::FRAGMENT } else { vk::ShaderStageFlags::COMPUTE };
    let is_pinned = pin(objects, case, key.pipeline, stage, subgroup_size)?;
    let layout = key.shape.layout(objects, stage)?;

    let (mut entries, mut data) = (Vec::new(), Vec::new());
    for (constant_id, bytes) in vulkan::specialization(pipeline) {
        entries.push(vk::SpecializationMapEntry { constant_id, offset: data.len() as u32, size: bytes.len() });
        data.extend(bytes);
    }
    let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
    let name = CString::new(pipeline.entry.as_str()).expect("a literal string holds no zero");
    let module = shader(objects, &case[pipeline.module])?;
    let mut shader = vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(&name);
    let mut size =
        vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(subgroup_size);
    if !entries.is_empty() {
        shader = shader.specialization_info(&specialization);
    }
    if is_pinned {
        shader = shader.push_next(&mut size);
    }
    if pipeline.full_subgroups {
        shader = shader.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
    }

    let (created, pass) = match &key.attachments {
        Some(formats) => {
            let pass = render_pass(objects, formats)?;
            let vertex = self::shader(objects, &pipeline.vertex_module())?;
            let vertex =
                vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::VERTEX).module(vertex);
            let info = vk::GraphicsPipelineCreateInfo::default().layout(layout.handle).render_pass(pass);
            (graphics(&objects.gpu.device, info.stages(&[vertex.name(c"main"), shader]), formats.len()), pass)
        }
        None => {
            let info = vk::ComputePipelineCreateInfo::default().stage(shader).layout(layout.handle);
            let created =
                unsafe { objects.gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
            (created, vk::RenderPass::null())
        }
    };
    // Whatever error a compiler picks for giving up, even lack of memory, it is a refusal.
    let handle = match created {
        Ok(handles) => objects.own(Ok(handles[0]), ash::Device::destroy_pipeline)?,
        Err((_, error @ vk::Result::ERROR_DEVICE_LOST)) => return Err(error.into()),
        Err((_, error)) => return Err(Stop::Rejected(format!("creating the pipeline gives VK_{error:?}"))),
    };
    Ok(Compiled { handle, layout, stage, pass })
}

/// Whether to require the subgroup size. It fails where the size matters and the driver would be free to take another.
fn pin(objects: &Objects, case: &Case, pipeline: PipelineId, stage: vk::ShaderStageFlags, size: u32) -> Run<bool> {
    let physical = &objects.gpu.physical;
    let Some(sizes) = physical.sizes else { return Ok(false) };
    let invocations: u32 = case.workgroup_size(pipeline).map_or(1, |axes| axes.iter().product());
    if sizes.required_subgroup_size_stages.contains(stage)
        && invocations.div_ceil(size) <= sizes.max_compute_workgroup_subgroups
    {
        return Ok(true);
    }
    let module = &case[case[pipeline].module];
    let matters = case[pipeline].full_subgroups || module.declared_capabilities().any(Capability::is_of_subgroups);
    // Before SPIR-V 1.6, a pipeline that says nothing gets the device's usual size ("SubgroupSize").
    let is_usual = module.version < Version(1, 6) && size == physical.subgroups.subgroup_size;
    need(is_usual || !matters, || format!("a subgroup size that is pinned to {size} in this stage"))?;
    Ok(false)
}

fn shader(objects: &mut Objects, module: &Module) -> Run<vk::ShaderModule> {
    let words = module.to_words();
    let created =
        unsafe { objects.gpu.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None) };
    objects.own(created, ash::Device::destroy_shader_module)
}

fn render_pass(objects: &mut Objects, formats: &[vk::Format]) -> Run<vk::RenderPass> {
    let layout = vk::ImageLayout::GENERAL;
    let attachment = |&format| {
        vk::AttachmentDescription::default()
            .format(format)
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(vk::AttachmentLoadOp::LOAD)
            .store_op(vk::AttachmentStoreOp::STORE)
            .initial_layout(layout)
            .final_layout(layout)
    };
    let attachments: Vec<_> = formats.iter().map(attachment).collect();
    let references: Vec<_> =
        (0..formats.len() as u32).map(|attachment| vk::AttachmentReference { attachment, layout }).collect();
    let subpasses = [vk::SubpassDescription::default().color_attachments(&references)];
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
    objects.own(unsafe { objects.gpu.device.create_render_pass(&info, None) }, ash::Device::destroy_render_pass)
}

type Created = Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

/// Adds the fixed stages, which do as little as they can.
fn graphics(device: &ash::Device, info: vk::GraphicsPipelineCreateInfo, attachments: usize) -> Created {
    let input = vk::PipelineVertexInputStateCreateInfo::default();
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let raster = vk::PipelineRasterizationStateCreateInfo::default()
        .front_face(vk::FrontFace::COUNTER_CLOCKWISE)
        .line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let writes = vec![
        vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
        attachments
    ];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&writes);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let info = info
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic);
    unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
}
