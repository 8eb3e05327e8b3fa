//! A case in Vulkan's terms, for every host that runs one: our own, and the exported ones.

mod features;

use std::collections::{BTreeMap, BTreeSet};

pub use features::*;

use crate::{
    Addressing, Border, Case, Channels, Descriptor, Encoding, Format, Id, Index, Inputs, Op, Pipeline, ResourceId,
    Scalar, Step, spirv::Decoration,
};

/// A `VkFormat`: its number, and its name without the prefix.
pub fn format(format: Format) -> Option<(i32, String)> {
    use Encoding::*;
    let width = format.encoding.storage().width();
    let (letters, firsts) = match format.channels {
        Channels::R => ("R", [9, 70, 98]),
        Channels::Rg => ("RG", [16, 77, 101]),
        Channels::Rgba => ("RGBA", [37, 91, 107]),
        Channels::Bgra if width == 8 => ("BGRA", [44; 3]),
        Channels::Depth if format.encoding == Unorm16 => return Some((124, "D16_UNORM".into())),
        Channels::Depth if format.encoding == Float32 => return Some((126, "D32_SFLOAT".into())),
        _ => return None,
    };
    let (suffix, step) = match format.encoding {
        Unorm8 | Unorm16 => ("UNORM", 0),
        Snorm8 | Snorm16 => ("SNORM", 1),
        Uint8 | Uint16 => ("UINT", 4),
        Sint8 | Sint16 => ("SINT", 5),
        Float16 => ("SFLOAT", 6),
        Uint32 => ("UINT", 0),
        Sint32 => ("SINT", 1),
        Float32 => ("SFLOAT", 2),
    };
    let channels: String = letters.chars().map(|letter| format!("{letter}{width}")).collect();
    Some((firsts[width as usize / 16] + step, format!("{channels}_{suffix}")))
}

/// A `VkDescriptorType`.
pub fn descriptor_type(descriptor: &Descriptor) -> (i32, &'static str) {
    match descriptor {
        Descriptor::Sampler(_) => (0, "SAMPLER"),
        Descriptor::Combined { .. } => (1, "COMBINED_IMAGE_SAMPLER"),
        Descriptor::SampledImage(_) => (2, "SAMPLED_IMAGE"),
        Descriptor::StorageImage(_) => (3, "STORAGE_IMAGE"),
        Descriptor::UniformTexels(..) => (4, "UNIFORM_TEXEL_BUFFER"),
        Descriptor::StorageTexels(..) => (5, "STORAGE_TEXEL_BUFFER"),
        Descriptor::Uniform(_) => (6, "UNIFORM_BUFFER"),
        Descriptor::Storage(_) => (7, "STORAGE_BUFFER"),
    }
}

/// A `VkSamplerAddressMode`.
pub fn address_mode(addressing: Addressing) -> (i32, &'static str) {
    match addressing {
        Addressing::Repeat => (0, "REPEAT"),
        Addressing::MirroredRepeat => (1, "MIRRORED_REPEAT"),
        Addressing::ClampToEdge | Addressing::None => (2, "CLAMP_TO_EDGE"),
        Addressing::ClampToBorder => (3, "CLAMP_TO_BORDER"),
        Addressing::MirrorClampToEdge => (4, "MIRROR_CLAMP_TO_EDGE"),
    }
}

/// A `VkBorderColor`.
pub fn border_color(border: Border, integer: bool) -> (i32, String) {
    let (number, name) = match border {
        Border::TransparentBlack => (0, "TRANSPARENT_BLACK"),
        Border::OpaqueBlack => (2, "OPAQUE_BLACK"),
        Border::OpaqueWhite => (4, "OPAQUE_WHITE"),
    };
    (number + i32::from(integer), format!("{}_{name}", if integer { "INT" } else { "FLOAT" }))
}

/// How the steps use an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageUsage {
    pub sampled: bool,
    pub storage: bool,
    pub attachment: bool,
}

/// The usage of each resource that some step uses as an image. An image that is only copied can stay a buffer.
pub fn image_usages(case: &Case) -> BTreeMap<ResourceId, ImageUsage> {
    let mut usages: BTreeMap<_, ImageUsage> = BTreeMap::new();
    for step in &case.steps {
        for bound in step.inputs().iter().flat_map(|inputs| &inputs.bindings) {
            match bound.descriptor {
                Descriptor::StorageImage(image) => usages.entry(image).or_default().storage = true,
                Descriptor::SampledImage(image) | Descriptor::Combined { image, .. } => {
                    usages.entry(image).or_default().sampled = true;
                }
                _ => {}
            }
        }
        if let Step::Draw { attachments, .. } = step {
            attachments.iter().for_each(|&image| usages.entry(image).or_default().attachment = true);
        }
    }
    usages
}

/// A pipeline's specialization constants: each id with its bytes. A boolean takes four.
pub fn specialization(pipeline: &Pipeline) -> impl Iterator<Item = (u32, Vec<u8>)> {
    pipeline.specialization.iter().map(|constant| {
        let mut bytes = Vec::new();
        if constant.scalar == Scalar::Bool { Scalar::U32 } else { constant.scalar }.push(constant.bits, &mut bytes);
        (constant.spec_id, bytes)
    })
}

/// Each image with each sampler that a step may sample it through.
pub fn sampled_pairs(index: &Index, inputs: &Inputs) -> BTreeSet<(ResourceId, ResourceId)> {
    let mut pairs = BTreeSet::new();
    let mut has_sampler = false;
    for bound in &inputs.bindings {
        has_sampler |= matches!(bound.descriptor, Descriptor::Sampler(_) | Descriptor::SampledImage(_));
        if let Descriptor::Combined { image, sampler } = bound.descriptor {
            pairs.insert((image, sampler));
        }
    }
    let joins = index.module.body().take_while(|_| has_sampler).filter(|inst| inst.op == Op::SampledImage);
    let joins: BTreeSet<_> = joins.map(|inst| [0, 1].map(|at| binding_of(index, inst.arg(at)))).collect();
    for [image, sampler] in joins {
        // What cannot be traced to its variable may be any.
        let at = |place: Option<(u32, u32)>| {
            let bound = inputs
                .bindings
                .iter()
                .filter(move |bound| place.is_none_or(|place| place == (bound.set, bound.binding)));
            bound.map(|bound| bound.descriptor)
        };
        for descriptor in at(image) {
            let (Descriptor::SampledImage(image) | Descriptor::Combined { image, .. }) = descriptor else { continue };
            pairs.extend(at(sampler).filter_map(|descriptor| match descriptor {
                Descriptor::Sampler(sampler) => Some((image, sampler)),
                _ => None,
            }));
        }
    }
    pairs
}

/// The set and binding that a handle was loaded from.
fn binding_of(index: &Index, mut handle: Id) -> Option<(u32, u32)> {
    for _ in 0..8 {
        let inst = index.def(handle)?;
        match inst.op {
            Op::Load | Op::CopyObject | Op::AccessChain | Op::InBoundsAccessChain | Op::Image => handle = inst.arg(0),
            _ => break,
        }
    }
    index.decoration_word(handle, Decoration::DescriptorSet).zip(index.decoration_word(handle, Decoration::Binding))
}

/// A border colour is either integer or float, and must be what the image is.
pub fn has_integer_border(case: &Case, pairs: &BTreeSet<(ResourceId, ResourceId)>, sampler: ResourceId) -> bool {
    let images = pairs.iter().filter(|pair| pair.1 == sampler).filter_map(|&(image, _)| case[image].image());
    images.into_iter().any(|image| image.format.encoding.sampled().is_int())
}
