//! Records a case's steps in one command buffer, with a full barrier between any two, and runs it.

use std::collections::{BTreeMap, btree_map::Entry};

use ash::vk;
use dissent_case::{Case, Inputs, Outputs, PipelineId, Rect, ResourceId, Step};

use super::{
    Gpu,
    descriptors::{self, Shape},
    objects::Objects,
    pipelines::{self, Compiled, Key},
    resources::{self, Resources, View},
    within,
};
use crate::driver::{Run, need};

/// Images stay in the one layout that serves every use.
const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;
const EVERY_STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::ALL_COMMANDS;

struct Recorder<'a> {
    device: &'a ash::Device,
    commands: vk::CommandBuffer,
    case: &'a Case,
    subgroup_size: u32,
    resources: Resources,
    compiled: BTreeMap<Key, Compiled>,
    objects: Objects<'a>,
}

pub fn run(gpu: &Gpu, case: &Case, subgroup_size: u32) -> Run<Outputs> {
    let (device, commands) = (&gpu.device, gpu.commands);
    let mut objects = Objects::new(gpu);
    let resources = Resources::create(&mut objects, case)?;
    let mut recorder =
        Recorder { device, commands, case, subgroup_size, resources, compiled: BTreeMap::new(), objects };
    let once = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
    unsafe { device.begin_command_buffer(commands, &once) }?;
    recorder.record()?;
    unsafe {
        device.end_command_buffer(commands)?;
        device.queue_submit(gpu.queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], vk::Fence::null())?;
        device.queue_wait_idle(gpu.queue)?;
    }
    Ok(recorder.resources.outputs())
}

impl Recorder<'_> {
    fn record(&mut self) -> Run<()> {
        for (&id, image) in &self.resources.images {
            let first_use = vk::ImageMemoryBarrier::default()
                .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
                .new_layout(LAYOUT)
                .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .image(image.handle)
                .subresource_range(image.whole());
            let (after, flags) = (vk::PipelineStageFlags::TRANSFER, vk::DependencyFlags::empty());
            unsafe {
                self.device.cmd_pipeline_barrier(self.commands, EVERY_STAGE, after, flags, &[], &[], &[first_use])
            };
            self.upload(id);
        }
        for step in &self.case.steps {
            self.barrier();
            match step {
                Step::Dispatch { pipeline, inputs, groups } => self.dispatch(*pipeline, inputs, *groups)?,
                Step::Draw { pipeline, inputs, attachments, rect } => {
                    self.draw(*pipeline, inputs, attachments, *rect)?
                }
                Step::Copy { from, to } => self.copy(*from, *to),
                Step::Kernel { .. } => unreachable!("a checked Vulkan case runs no kernel"),
            }
        }
        self.barrier();
        self.resources.images.keys().for_each(|&id| self.download(id));
        self.barrier_before(vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ);
        Ok(())
    }

    fn barrier(&self) {
        self.barrier_before(EVERY_STAGE, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
    }

    fn barrier_before(&self, stage: vk::PipelineStageFlags, access: vk::AccessFlags) {
        let memory =
            [vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::MEMORY_WRITE).dst_access_mask(access)];
        let flags = vk::DependencyFlags::empty();
        unsafe { self.device.cmd_pipeline_barrier(self.commands, EVERY_STAGE, stage, flags, &memory, &[], &[]) };
    }

    fn upload(&self, id: ResourceId) {
        if let Some(image) = self.resources.images.get(&id) {
            let buffer = self.resources.buffer(id);
            unsafe {
                self.device.cmd_copy_buffer_to_image(self.commands, buffer, image.handle, LAYOUT, &image.regions())
            };
        }
    }

    fn download(&self, id: ResourceId) {
        if let Some(image) = self.resources.images.get(&id).filter(|image| image.is_written) {
            let buffer = self.resources.buffer(id);
            unsafe {
                self.device.cmd_copy_image_to_buffer(self.commands, image.handle, LAYOUT, buffer, &image.regions())
            };
        }
    }

    fn copy(&self, from: ResourceId, to: ResourceId) {
        let all = vk::BufferCopy::default().size(self.case[from].bytes.len() as u64);
        if from != to && all.size > 0 {
            self.download(from);
            self.barrier();
            unsafe {
                self.device.cmd_copy_buffer(
                    self.commands,
                    self.resources.buffer(from),
                    self.resources.buffer(to),
                    &[all],
                )
            };
            self.barrier();
            self.upload(to);
        }
    }

    /// Binds a pipeline, compiled at its first use, and its inputs. Returns its render pass.
    fn bind(
        &mut self,
        pipeline: PipelineId,
        inputs: &Inputs,
        attachments: Option<Vec<vk::Format>>,
    ) -> Run<vk::RenderPass> {
        let Self { device, commands, case, .. } = *self;
        let point =
            if attachments.is_some() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        let compiled = match self.compiled.entry(Key { pipeline, shape: Shape::of(inputs)?, attachments }) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let compiled = pipelines::compile(&mut self.objects, case, new.key(), self.subgroup_size)?;
                new.insert(compiled)
            }
        };
        let (module, layout) = (&case[case[pipeline].module], &compiled.layout);
        let sets = descriptors::sets(&mut self.objects, (case, &self.resources), module, layout, inputs)?;
        unsafe {
            device.cmd_bind_pipeline(commands, point, compiled.handle);
            if !sets.is_empty() {
                device.cmd_bind_descriptor_sets(commands, point, layout.handle, 0, &sets, &[]);
            }
            if !inputs.push_constants.is_empty() {
                device.cmd_push_constants(commands, layout.handle, compiled.stage, 0, &inputs.push_constants);
            }
        }
        Ok(compiled.pass)
    }

    fn dispatch(&mut self, pipeline: PipelineId, inputs: &Inputs, groups @ [x, y, z]: [u32; 3]) -> Run<()> {
        for (count, limit) in groups.into_iter().zip(self.objects.gpu.limits().max_compute_work_group_count) {
            within(count, limit, "maxComputeWorkGroupCount")?;
        }
        self.bind(pipeline, inputs, None)?;
        unsafe { self.device.cmd_dispatch(self.commands, x, y, z) };
        Ok(())
    }

    fn draw(&mut self, pipeline: PipelineId, inputs: &Inputs, attachments: &[ResourceId], rect: Rect) -> Run<()> {
        let Self { device, commands, case, objects: Objects { gpu, .. }, .. } = *self;
        need(gpu.physical.queue.is_some_and(|(_, draws)| draws), || "a graphics queue".into())?;
        let images = || attachments.iter().filter_map(|&id| case[id].image());
        let reach = [rect.x.saturating_add(rect.width), rect.y.saturating_add(rect.height), 1];
        let [width, height, _] = images().next().map_or(reach, |image| image.extent).map(|size| size.max(1));
        within(width, gpu.limits().max_framebuffer_width, "maxFramebufferWidth")?;
        within(height, gpu.limits().max_framebuffer_height, "maxFramebufferHeight")?;
        for varying in &case[pipeline].varyings {
            let most = gpu.limits().max_fragment_input_components.min(gpu.limits().max_vertex_output_components - 4);
            within(4 * (u64::from(varying.location) + 1), most, "maxFragmentInputComponents")?;
        }

        let formats = images().map(|image| resources::format(image.format)).collect::<Run<_>>()?;
        let pass = self.bind(pipeline, inputs, Some(formats))?;
        let views = attachments.iter().map(|id| self.resources.images[id].view(&mut self.objects, View::Attachment));
        let views: Vec<_> = views.collect::<Run<_>>()?;
        let info = vk::FramebufferCreateInfo::default().render_pass(pass).attachments(&views);
        let created = unsafe { device.create_framebuffer(&info.width(width).height(height).layers(1), None) };
        let framebuffer = self.objects.own(created, ash::Device::destroy_framebuffer)?;

        let begin = vk::RenderPassBeginInfo::default().render_pass(pass).framebuffer(framebuffer);
        let viewport = vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0);
        let offset = vk::Offset2D { x: rect.x as i32, y: rect.y as i32 };
        let scissor = vk::Rect2D { offset, extent: vk::Extent2D { width: rect.width, height: rect.height } };
        unsafe {
            let begin = begin.render_area(vk::Extent2D { width, height }.into());
            device.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
            device.cmd_set_viewport(commands, 0, &[viewport]);
            device.cmd_set_scissor(commands, 0, &[scissor]);
            device.cmd_draw(commands, 3, 1, 0, 0);
            device.cmd_end_render_pass(commands);
        }
        Ok(())
    }
}
