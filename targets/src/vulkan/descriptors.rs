//! The layout of a step's inputs, and their descriptor sets.

use std::{cell::LazyCell, collections::BTreeMap};

use ash::vk;
use dissent_case::{
    Addressing, BufferView, Case, Descriptor, Filter, Format, Index, Inputs, Module, ResourceId, Sampler, vulkan,
};

use super::{
    objects::Objects,
    resources::{self, Resources, View},
    within,
};
use crate::driver::{Run, need};

/// Steps of one shape can share a pipeline.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// By set and binding: the type and the number of descriptors.
    bindings: BTreeMap<(u32, u32), (vk::DescriptorType, u32)>,
    push_bytes: usize,
}

pub struct Layout {
    pub handle: vk::PipelineLayout,
    sets: Vec<vk::DescriptorSetLayout>,
    sizes: Vec<vk::DescriptorPoolSize>,
}

impl Shape {
    pub fn of(inputs: &Inputs) -> Run<Self> {
        let mut bindings = BTreeMap::new();
        for bound in &inputs.bindings {
            let ty = descriptor_type(&bound.descriptor);
            let (known, count) = bindings.entry((bound.set, bound.binding)).or_insert((ty, 0));
            need(*known == ty, || format!("descriptors of two types at set {}, binding {}", bound.set, bound.binding))?;
            *count = bound.element.saturating_add(1).max(*count);
        }
        Ok(Self { bindings, push_bytes: inputs.push_constants.len() })
    }

    fn count(&self, types: &[vk::DescriptorType]) -> u64 {
        self.bindings.values().filter(|(ty, _)| types.contains(ty)).map(|&(_, count)| u64::from(count)).sum()
    }

    fn check_limits(&self, limits: &vk::PhysicalDeviceLimits) -> Run<()> {
        use vk::DescriptorType as Type;
        #[rustfmt::skip]
        let kinds: [(&[Type], u32, &str); 5] = [
            (&[Type::SAMPLER, Type::COMBINED_IMAGE_SAMPLER], limits.max_per_stage_descriptor_samplers, "Samplers"),
            (&[Type::UNIFORM_BUFFER], limits.max_per_stage_descriptor_uniform_buffers, "UniformBuffers"),
            (&[Type::STORAGE_BUFFER], limits.max_per_stage_descriptor_storage_buffers, "StorageBuffers"),
            (&[Type::STORAGE_IMAGE, Type::STORAGE_TEXEL_BUFFER], limits.max_per_stage_descriptor_storage_images, "StorageImages"),
            (
                &[Type::SAMPLED_IMAGE, Type::COMBINED_IMAGE_SAMPLER, Type::UNIFORM_TEXEL_BUFFER],
                limits.max_per_stage_descriptor_sampled_images, "SampledImages",
            ),
        ];
        for (types, limit, name) in kinds {
            within(self.count(types), limit, &format!("maxPerStageDescriptor{name}"))?;
        }
        for &(set, binding) in self.bindings.keys() {
            within(u64::from(set) + 1, limits.max_bound_descriptor_sets, "maxBoundDescriptorSets")?;
            // Vulkan states no limit, but lets a driver spend memory on every lower number.
            within(binding, u16::MAX.into(), "binding number")?;
        }
        Ok(())
    }

    pub fn layout(&self, objects: &mut Objects, stage: vk::ShaderStageFlags) -> Run<Layout> {
        self.check_limits(objects.gpu.limits())?;
        let device = &objects.gpu.device;
        let mut sets = Vec::new();
        for set in 0..self.bindings.keys().next_back().map_or(0, |(last, _)| last + 1) {
            let bindings = self.bindings.range((set, 0)..(set + 1, 0)).map(|(&(_, binding), &(ty, count))| {
                let binding = vk::DescriptorSetLayoutBinding::default().binding(binding);
                binding.descriptor_type(ty).descriptor_count(count).stage_flags(stage)
            });
            let bindings: Vec<_> = bindings.collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let created = unsafe { device.create_descriptor_set_layout(&info, None) };
            sets.push(objects.own(created, ash::Device::destroy_descriptor_set_layout)?);
        }
        let range = vk::PushConstantRange { stage_flags: stage, offset: 0, size: self.push_bytes as u32 };
        let ranges = (range.size > 0).then_some(range);
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(ranges.as_slice());
        let handle =
            objects.own(unsafe { device.create_pipeline_layout(&info, None) }, ash::Device::destroy_pipeline_layout)?;
        let sizes =
            self.bindings.values().map(|&(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
        Ok(Layout { handle, sets, sizes: sizes.collect() })
    }
}

fn descriptor_type(descriptor: &Descriptor) -> vk::DescriptorType {
    vk::DescriptorType::from_raw(vulkan::descriptor_type(descriptor).0)
}

/// Creates the descriptor sets of one step, which runs `module`.
pub fn sets(
    objects: &mut Objects,
    (case, resources): (&Case, &Resources),
    module: &Module,
    layout: &Layout,
    inputs: &Inputs,
) -> Run<Vec<vk::DescriptorSet>> {
    if layout.sets.is_empty() {
        return Ok(Vec::new());
    }
    let (device, limits) = (&objects.gpu.device, objects.gpu.limits());
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(layout.sets.len() as u32).pool_sizes(&layout.sizes);
    let pool =
        objects.own(unsafe { device.create_descriptor_pool(&info, None) }, ash::Device::destroy_descriptor_pool)?;
    let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layout.sets);
    let sets = unsafe { device.allocate_descriptor_sets(&info) }?;

    let pairs = LazyCell::new(|| vulkan::sampled_pairs(&Index::new(module), inputs));
    let sampler = |objects: &mut Objects, id: ResourceId| {
        let sampler = case[id].sampler().expect("a checked case binds samplers as samplers");
        let has_border = sampler.addressing.contains(&Addressing::ClampToBorder);
        create_sampler(objects, sampler, has_border && vulkan::has_integer_border(case, &pairs, id))
    };
    let range = |view: BufferView, alignment: u64, limit: u32, name: &str| {
        let (offset, rest) = (u64::from(view.offset), case[view.buffer].bytes.len() as u32 - view.offset);
        need(offset.is_multiple_of(alignment), || {
            format!("a buffer offset of {offset}, not a multiple of {alignment}")
        })?;
        let size = view.size.unwrap_or(rest);
        within(size, limit, name)?;
        Run::Ok(vk::DescriptorBufferInfo { buffer: resources.buffer(view.buffer), offset, range: size.into() })
    };
    for bound in &inputs.bindings {
        let (mut buffer, mut texels) = (vk::DescriptorBufferInfo::default(), vk::BufferView::null());
        let mut image = vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL);
        match bound.descriptor {
            Descriptor::Storage(view) => {
                let (alignment, most) = (limits.min_storage_buffer_offset_alignment, limits.max_storage_buffer_range);
                buffer = range(view, alignment, most, "maxStorageBufferRange")?;
            }
            Descriptor::Uniform(view) => {
                let (alignment, most) = (limits.min_uniform_buffer_offset_alignment, limits.max_uniform_buffer_range);
                buffer = range(view, alignment, most, "maxUniformBufferRange")?;
            }
            Descriptor::StorageTexels(id, format) | Descriptor::UniformTexels(id, format) => {
                texels = texel_view(objects, resources.buffer(id), case[id].bytes.len(), format)?;
            }
            Descriptor::StorageImage(id) => image.image_view = resources.images[&id].view(objects, View::Storage)?,
            Descriptor::SampledImage(id) => image.image_view = resources.images[&id].view(objects, View::Sampled)?,
            Descriptor::Sampler(id) => image.sampler = sampler(objects, id)?,
            Descriptor::Combined { image: id, sampler: through } => {
                image.image_view = resources.images[&id].view(objects, View::Sampled)?;
                image.sampler = sampler(objects, through)?;
            }
        }
        let (buffer, image, texels) = ([buffer], [image], [texels]);
        let write = vk::WriteDescriptorSet::default()
            .dst_set(sets[bound.set as usize])
            .dst_binding(bound.binding)
            .dst_array_element(bound.element)
            .descriptor_type(descriptor_type(&bound.descriptor));
        let write = match bound.descriptor {
            Descriptor::Storage(_) | Descriptor::Uniform(_) => write.buffer_info(&buffer),
            Descriptor::StorageTexels(..) | Descriptor::UniformTexels(..) => write.texel_buffer_view(&texels),
            _ => write.image_info(&image),
        };
        unsafe { device.update_descriptor_sets(&[write], &[]) };
    }
    Ok(sets)
}

fn texel_view(objects: &mut Objects, buffer: vk::Buffer, bytes: usize, format: Format) -> Run<vk::BufferView> {
    let count = bytes / format.texel_bytes();
    within(count, objects.gpu.limits().max_texel_buffer_elements, "maxTexelBufferElements")?;
    let info = vk::BufferViewCreateInfo::default().buffer(buffer).format(resources::format(format)?);
    let info = info.range((count * format.texel_bytes()) as u64);
    objects.own(unsafe { objects.gpu.device.create_buffer_view(&info, None) }, ash::Device::destroy_buffer_view)
}

fn create_sampler(objects: &mut Objects, sampler: &Sampler, has_integer_border: bool) -> Run<vk::Sampler> {
    let filter = |filter| if filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let [u, v, w] = sampler.addressing.map(|mode| vk::SamplerAddressMode::from_raw(vulkan::address_mode(mode).0));
    let mut info = vk::SamplerCreateInfo::default()
        .mag_filter(filter(sampler.mag))
        .min_filter(filter(sampler.min))
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .border_color(vk::BorderColor::from_raw(vulkan::border_color(sampler.border, has_integer_border).0))
        .compare_enable(sampler.compare.is_some())
        .compare_op(vk::CompareOp::from_raw(sampler.compare.map_or(0, |comparison| comparison as i32)))
        .unnormalized_coordinates(!sampler.normalized);
    // With unnormalised coordinates there is only level 0, and these must say so.
    if sampler.normalized {
        need(sampler.min_lod <= sampler.max_lod, || "a sampler whose least level is above its greatest".into())?;
        let mipmap = vk::SamplerMipmapMode::from_raw(filter(sampler.mipmap).as_raw());
        info = info.mipmap_mode(mipmap).min_lod(sampler.min_lod).max_lod(sampler.max_lod);
    }
    objects.own(unsafe { objects.gpu.device.create_sampler(&info, None) }, ash::Device::destroy_sampler)
}
