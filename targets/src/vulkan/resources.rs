//! A case's buffers and images on the device.
//!
//! Each has a buffer that the host sees. An image is filled from its buffer, and copied back when it has been written.

use std::{collections::BTreeMap, ptr, slice};

use ash::vk;
use dissent_case::{
    Case, Channels, Descriptor, Dimension, Format, Image, Outputs, ResourceId,
    vulkan::{self, ImageUsage},
};

use super::{objects::Objects, within};
use crate::driver::{Run, Stop, need};

pub struct Resources {
    /// By resource; a sampler has none.
    buffers: Vec<Option<Buffer>>,
    pub images: BTreeMap<ResourceId, DeviceImage>,
}

struct Buffer {
    handle: vk::Buffer,
    mapped: *const u8,
    size: usize,
}

pub struct DeviceImage {
    pub handle: vk::Image,
    pub is_written: bool,
    shape: Image,
}

/// What a view of an image is for.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Sampled,
    Storage,
    Attachment,
}

pub fn format(format: Format) -> Run<vk::Format> {
    let number = vulkan::format(format).map(|(number, _)| vk::Format::from_raw(number));
    number.ok_or_else(|| Stop::Unsupported(format!("needs the format {format}")))
}

impl Resources {
    pub fn create(objects: &mut Objects, case: &Case) -> Run<Self> {
        use vk::BufferUsageFlags as Usage;
        let usages = vulkan::image_usages(case);
        within(
            case.resources.len() + usages.len(),
            objects.gpu.limits().max_memory_allocation_count,
            "maxMemoryAllocationCount",
        )?;
        let mut buffer_usages = vec![Usage::TRANSFER_SRC | Usage::TRANSFER_DST; case.resources.len()];
        for bound in case.steps.iter().filter_map(|step| step.inputs()).flat_map(|inputs| &inputs.bindings) {
            match bound.descriptor {
                Descriptor::Storage(view) => buffer_usages[view.buffer.0] |= Usage::STORAGE_BUFFER,
                Descriptor::Uniform(view) => buffer_usages[view.buffer.0] |= Usage::UNIFORM_BUFFER,
                Descriptor::StorageTexels(buffer, _) => buffer_usages[buffer.0] |= Usage::STORAGE_TEXEL_BUFFER,
                Descriptor::UniformTexels(buffer, _) => buffer_usages[buffer.0] |= Usage::UNIFORM_TEXEL_BUFFER,
                _ => {}
            }
        }
        let mut resources = Self { buffers: Vec::new(), images: BTreeMap::new() };
        for (resource, usage) in case.resources.iter().zip(buffer_usages) {
            let buffer = (!resource.bytes.is_empty()).then(|| Buffer::create(objects, &resource.bytes, usage));
            resources.buffers.push(buffer.transpose()?);
        }
        for (id, usage) in usages {
            let shape = *case[id].image().expect("a checked case binds images as images");
            resources.images.insert(id, DeviceImage::create(objects, shape, usage)?);
        }
        Ok(resources)
    }

    pub fn buffer(&self, id: ResourceId) -> vk::Buffer {
        self.buffers[id.0].as_ref().expect("a checked case uses no empty buffer").handle
    }

    /// Only once the device has finished.
    pub fn outputs(&self) -> Outputs {
        // SAFETY: the memory is mapped, coherent and idle.
        let bytes = |buffer: &Buffer| unsafe { slice::from_raw_parts(buffer.mapped, buffer.size) }.to_vec();
        self.buffers.iter().map(|buffer| buffer.as_ref().map(bytes).unwrap_or_default()).collect()
    }
}

impl Buffer {
    fn create(objects: &mut Objects, bytes: &[u8], usage: vk::BufferUsageFlags) -> Run<Self> {
        use vk::MemoryPropertyFlags as Memory;
        let device = &objects.gpu.device;
        let info = vk::BufferCreateInfo::default().size(bytes.len() as u64).usage(usage);
        unsafe {
            let handle = objects.own(device.create_buffer(&info, None), ash::Device::destroy_buffer)?;
            let needs = device.get_buffer_memory_requirements(handle);
            let memory = objects.allocate(needs, Memory::HOST_VISIBLE | Memory::HOST_COHERENT, Memory::HOST_CACHED)?;
            device.bind_buffer_memory(handle, memory, 0)?;
            let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast();
            ptr::copy_nonoverlapping(bytes.as_ptr(), mapped, bytes.len());
            Ok(Self { handle, mapped, size: bytes.len() })
        }
    }
}

impl DeviceImage {
    fn create(objects: &mut Objects, shape: Image, usage: ImageUsage) -> Run<Self> {
        use vk::ImageUsageFlags as Usage;
        let gpu = objects.gpu;
        // Levels are tightly packed, and Vulkan copies depth only from a multiple of 4 bytes.
        let is_aligned = (0..shape.levels).all(|level| shape.level_offset(level).is_multiple_of(4));
        need(is_aligned || shape.format.channels != Channels::Depth, || {
            "depth levels that start at multiples of 4 bytes".into()
        })?;
        let uses = [
            (usage.sampled, Usage::SAMPLED),
            (usage.storage, Usage::STORAGE),
            (usage.attachment, Usage::COLOR_ATTACHMENT),
        ];
        let flags = uses
            .iter()
            .filter(|(is_used, _)| *is_used)
            .fold(Usage::TRANSFER_SRC | Usage::TRANSFER_DST, |all, used| all | used.1);
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::from_raw(shape.dimension as i32))
            .format(format(shape.format)?)
            .extent(extent(shape.extent))
            .mip_levels(shape.levels)
            .array_layers(shape.layers.unwrap_or(1))
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(flags);
        let (instance, physical) = (&gpu.instance.raw, gpu.physical.handle);
        let most = unsafe {
            instance.get_physical_device_image_format_properties(
                physical,
                info.format,
                info.image_type,
                info.tiling,
                flags,
                info.flags,
            )
        };
        let fits = most.is_ok_and(|most| {
            let vk::Extent3D { width, height, depth } = most.max_extent;
            let limits = [width, height, depth, most.max_mip_levels, most.max_array_layers];
            shape
                .extent
                .into_iter()
                .chain([info.mip_levels, info.array_layers])
                .zip(limits)
                .all(|(wanted, most)| wanted <= most)
        });
        let is_volume_array = shape.dimension == Dimension::D3 && shape.layers.is_some();
        need(fits && !is_volume_array, || {
            format!("{} images of {} and size {:?}", shape.dimension, shape.format, shape.extent)
        })?;
        unsafe {
            let handle = objects.own(gpu.device.create_image(&info, None), ash::Device::destroy_image)?;
            let needs = gpu.device.get_image_memory_requirements(handle);
            let memory =
                objects.allocate(needs, vk::MemoryPropertyFlags::empty(), vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
            gpu.device.bind_image_memory(handle, memory, 0)?;
            Ok(Self { handle, is_written: usage.storage || usage.attachment, shape })
        }
    }

    pub fn whole(&self) -> vk::ImageSubresourceRange {
        let is_depth = self.shape.format.channels == Channels::Depth;
        vk::ImageSubresourceRange::default()
            .aspect_mask(if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR })
            .level_count(self.shape.levels)
            .layer_count(self.shape.layers.unwrap_or(1))
    }

    pub fn view(&self, objects: &mut Objects, purpose: View) -> Run<vk::ImageView> {
        let (ty, range) = match (self.shape.dimension, self.shape.layers) {
            _ if purpose == View::Attachment => (vk::ImageViewType::TYPE_2D, self.whole().layer_count(1)),
            (Dimension::D1, None) => (vk::ImageViewType::TYPE_1D, self.whole()),
            (Dimension::D1, Some(_)) => (vk::ImageViewType::TYPE_1D_ARRAY, self.whole()),
            (Dimension::D2, None) => (vk::ImageViewType::TYPE_2D, self.whole()),
            (Dimension::D2, Some(_)) => (vk::ImageViewType::TYPE_2D_ARRAY, self.whole()),
            (Dimension::D3, _) => (vk::ImageViewType::TYPE_3D, self.whole()),
        };
        let info = vk::ImageViewCreateInfo::default()
            .image(self.handle)
            .view_type(ty)
            .format(format(self.shape.format)?)
            .subresource_range(if purpose == View::Sampled { range } else { range.level_count(1) });
        objects.own(unsafe { objects.gpu.device.create_image_view(&info, None) }, ash::Device::destroy_image_view)
    }

    /// Where each level lies in the image's buffer.
    pub fn regions(&self) -> Vec<vk::BufferImageCopy> {
        let vk::ImageSubresourceRange { aspect_mask, layer_count, .. } = self.whole();
        let region = |mip_level| {
            vk::BufferImageCopy::default()
                .buffer_offset(self.shape.level_offset(mip_level) as u64)
                .image_subresource(vk::ImageSubresourceLayers {
                    aspect_mask,
                    mip_level,
                    base_array_layer: 0,
                    layer_count,
                })
                .image_extent(extent(self.shape.level_extent(mip_level)))
        };
        (0..self.shape.levels).map(region).collect()
    }
}

fn extent([width, height, depth]: [u32; 3]) -> vk::Extent3D {
    vk::Extent3D { width, height, depth }
}
