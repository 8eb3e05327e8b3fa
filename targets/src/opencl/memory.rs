//! A case's buffers, images and samplers on the device.

use std::{ffi::c_void, ptr::null_mut};

use dissent_case::{
    Addressing, Capability, Case, Channels, Dimension, Encoding, Filter, Format, Image, Outputs, ResourceId,
    ResourceKind, Sampler,
};
use opencl3::{
    context::Context,
    error_codes::ClError,
    memory::{self as cl, Buffer, ClMem},
    types::{CL_BLOCKING, cl_image_desc, cl_image_format},
};

use super::Runtime;
use crate::driver::{Run, Stop, need};

pub struct Memory<'a> {
    runtime: &'a Runtime,
    case: &'a Case,
    objects: Vec<Object>,
}

enum Object {
    /// None for an empty one, which a kernel gets as a null pointer.
    Buffer(Option<Buffer<u8>>),
    /// With the size of its region.
    Image(cl::Image, [usize; 3]),
    Sampler(cl::Sampler),
}

const ORIGIN: [usize; 3] = [0; 3];

impl<'a> Memory<'a> {
    pub fn create(runtime: &'a Runtime, case: &'a Case) -> Run<Self> {
        let context = &runtime.context;
        let mut memory = Self { runtime, case, objects: Vec::new() };
        for (position, resource) in case.resources.iter().enumerate() {
            memory.objects.push(match &resource.kind {
                ResourceKind::Buffer { .. } if resource.bytes.is_empty() => Object::Buffer(None),
                // SAFETY: there is no host pointer.
                ResourceKind::Buffer { .. } => Object::Buffer(Some(unsafe {
                    Buffer::create(context, cl::CL_MEM_READ_WRITE, resource.bytes.len(), null_mut())
                }?)),
                ResourceKind::Image(image) => create_image(context, case, image)?,
                ResourceKind::Sampler(sampler) => Object::Sampler(create_sampler(context, sampler)?),
            });
            memory.write(ResourceId(position), resource.bytes.clone())?;
        }
        Ok(memory)
    }

    /// What a kernel takes as its argument.
    pub fn handle(&self, id: ResourceId) -> *mut c_void {
        match &self.objects[id.0] {
            Object::Buffer(buffer) => buffer.as_ref().map_or(null_mut(), ClMem::get),
            Object::Image(image, _) => image.get(),
            Object::Sampler(sampler) => sampler.get(),
        }
    }

    pub fn read(&self, id: ResourceId) -> Run<Vec<u8>> {
        let (queue, mut bytes) = (&self.runtime.queue, vec![0; self.case[id].bytes.len()]);
        // SAFETY: the read blocks, and a checked case has as many bytes as its image.
        match &self.objects[id.0] {
            Object::Buffer(Some(buffer)) => {
                unsafe { queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut bytes, &[]) }?
            }
            Object::Image(image, region) => unsafe {
                queue.enqueue_read_image(
                    image,
                    CL_BLOCKING,
                    ORIGIN.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    bytes.as_mut_ptr().cast(),
                    &[],
                )
            }?,
            _ => return Ok(bytes),
        };
        Ok(bytes)
    }

    pub fn write(&mut self, id: ResourceId, mut bytes: Vec<u8>) -> Run<()> {
        let queue = &self.runtime.queue;
        // SAFETY: the write blocks, and a checked case copies only between resources of one size.
        match &mut self.objects[id.0] {
            Object::Buffer(Some(buffer)) => unsafe { queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, &bytes, &[]) }?,
            Object::Image(image, region) => unsafe {
                queue.enqueue_write_image(
                    image,
                    CL_BLOCKING,
                    ORIGIN.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    bytes.as_mut_ptr().cast(),
                    &[],
                )
            }?,
            _ => return Ok(()),
        };
        Ok(())
    }

    pub fn outputs(&self) -> Run<Outputs> {
        (0..self.objects.len()).map(|position| self.read(ResourceId(position))).collect()
    }
}

/// The channel order and the channel data type.
pub fn format_numbers(format: Format) -> (u32, u32) {
    let order = match format.channels {
        Channels::R => cl::CL_R,
        Channels::Rg => cl::CL_RG,
        Channels::Rgba => cl::CL_RGBA,
        Channels::Bgra => cl::CL_BGRA,
        Channels::Argb => cl::CL_ARGB,
        Channels::Abgr => cl::CL_ABGR,
        Channels::A => cl::CL_A,
        Channels::Ra => cl::CL_RA,
        Channels::Intensity => cl::CL_INTENSITY,
        Channels::Luminance => cl::CL_LUMINANCE,
        Channels::Depth => cl::CL_DEPTH,
    };
    let data_type = match format.encoding {
        Encoding::Unorm8 => cl::CL_UNORM_INT8,
        Encoding::Snorm8 => cl::CL_SNORM_INT8,
        Encoding::Unorm16 => cl::CL_UNORM_INT16,
        Encoding::Snorm16 => cl::CL_SNORM_INT16,
        Encoding::Uint8 => cl::CL_UNSIGNED_INT8,
        Encoding::Sint8 => cl::CL_SIGNED_INT8,
        Encoding::Uint16 => cl::CL_UNSIGNED_INT16,
        Encoding::Sint16 => cl::CL_SIGNED_INT16,
        Encoding::Uint32 => cl::CL_UNSIGNED_INT32,
        Encoding::Sint32 => cl::CL_SIGNED_INT32,
        Encoding::Float16 => cl::CL_HALF_FLOAT,
        Encoding::Float32 => cl::CL_FLOAT,
    };
    (order, data_type)
}

/// The numbers of the formats that images of one type can have with this access.
pub fn supported_formats(context: &Context, access: u64, image_type: u32) -> Vec<(u32, u32)> {
    let formats = context.get_supported_image_formats(access, image_type).unwrap_or_default();
    formats.iter().map(|format| (format.image_channel_order, format.image_channel_data_type)).collect()
}

fn create_image(context: &Context, case: &Case, image: &Image) -> Run<Object> {
    let [width, height, depth] = image.extent.map(|size| size as usize);
    let (image_type, region) = match (image.dimension, image.layers.map(|layers| layers as usize)) {
        (Dimension::D1, None) => (cl::CL_MEM_OBJECT_IMAGE1D, [width, 1, 1]),
        (Dimension::D1, Some(layers)) => (cl::CL_MEM_OBJECT_IMAGE1D_ARRAY, [width, layers, 1]),
        (Dimension::D2, None) => (cl::CL_MEM_OBJECT_IMAGE2D, [width, height, 1]),
        (Dimension::D2, Some(layers)) => (cl::CL_MEM_OBJECT_IMAGE2D_ARRAY, [width, height, layers]),
        (Dimension::D3, None) => (cl::CL_MEM_OBJECT_IMAGE3D, [width, height, depth]),
        (Dimension::D3, Some(_)) => return Err(Stop::Unsupported("needs arrays of 3d images".into())),
    };
    need(image.levels == 1, || "images with several levels".into())?;
    let numbers @ (image_channel_order, image_channel_data_type) = format_numbers(image.format);
    let allows = |access| supported_formats(context, access, image_type).contains(&numbers);
    let access = [cl::CL_MEM_READ_WRITE, cl::CL_MEM_READ_ONLY].into_iter().find(|&access| allows(access));
    let reads_and_writes =
        case.modules.iter().any(|module| module.declared_capabilities().any(|used| used == Capability::ImageReadWrite));
    let access = access.filter(|_| !reads_and_writes || allows(cl::CL_MEM_KERNEL_READ_AND_WRITE));
    let access = access
        .ok_or_else(|| Stop::Unsupported(format!("needs such {} images of {}", image.dimension, image.format)))?;
    let description = cl_image_desc {
        image_type,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: image.layers.unwrap_or(1) as usize,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    };
    let format = cl_image_format { image_channel_order, image_channel_data_type };
    // SAFETY: both structures are live, and there is no host pointer.
    Ok(Object::Image(unsafe { cl::Image::create(context, access, &format, &description, null_mut()) }?, region))
}

fn create_sampler(context: &Context, sampler: &Sampler) -> Run<cl::Sampler> {
    let addressing = match sampler.addressing[0] {
        Addressing::None => cl::CL_ADDRESS_NONE,
        Addressing::ClampToEdge => cl::CL_ADDRESS_CLAMP_TO_EDGE,
        Addressing::ClampToBorder => cl::CL_ADDRESS_CLAMP,
        Addressing::Repeat => cl::CL_ADDRESS_REPEAT,
        Addressing::MirroredRepeat => cl::CL_ADDRESS_MIRRORED_REPEAT,
        Addressing::MirrorClampToEdge => return Err(Stop::Unsupported("needs mirror-clamp-to-edge addressing".into())),
    };
    let filter = if sampler.mag == Filter::Linear { cl::CL_FILTER_LINEAR } else { cl::CL_FILTER_NEAREST };
    cl::Sampler::create(context, sampler.normalized.into(), addressing, filter)
        .map_err(|error: ClError| Stop::Unsupported(format!("needs a sampler that the driver refuses ({error})")))
}
