//! Pipelines, and the steps that run them.

use serde::{Deserialize, Serialize};

use super::{Format, ModuleId, PipelineId, ResourceId};
use crate::Scalar;

/// One entry point, compiled once and run by any number of steps. Its execution model says which kind of step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub module: ModuleId,
    pub entry: String,
    pub specialization: Vec<Specialization>,
    /// Vulkan compute: every subgroup is full. The workgroup's x size must be a multiple of the subgroup size.
    pub full_subgroups: bool,
    /// Fragment: the stage's inputs. A case holds no vertex shader; whoever needs one builds it from these.
    pub varyings: Vec<Varying>,
}

impl Pipeline {
    pub fn new(module: ModuleId, entry: impl Into<String>) -> Self {
        Self { module, entry: entry.into(), specialization: Vec::new(), full_subgroups: false, varyings: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Specialization {
    pub spec_id: u32,
    pub scalar: Scalar,
    pub bits: u64,
}

/// The value of a fragment input: affine across the attachments, with w = 1 and depth 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Varying {
    pub location: u32,
    pub scalar: Scalar,
    /// The bits of each component at the attachments' top left corner; all there is to a `Flat` input.
    pub origin: Vec<u64>,
    /// For an interpolated input, what each component gains over the attachments' whole width and whole height.
    pub slopes: Option<[Vec<f32>; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// Runs a Vulkan compute pipeline.
    Dispatch { pipeline: PipelineId, inputs: Inputs, groups: [u32; 3] },
    /// Runs a fragment pipeline once for each pixel of `rect`, without blending, from one front-facing triangle.
    /// Output location `n` goes to `attachments[n]`: 2D images of one size, which keep what is not overwritten.
    Draw { pipeline: PipelineId, inputs: Inputs, attachments: Vec<ResourceId>, rect: Rect },
    /// Runs an OpenCL kernel.
    Kernel { pipeline: PipelineId, args: Vec<Argument>, range: NdRange },
    /// Copies all bytes of a buffer or image to another of the same size.
    Copy { from: ResourceId, to: ResourceId },
}

/// What a Vulkan pipeline reads its resources through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub bindings: Vec<Binding>,
    pub push_constants: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    /// The position in an array of descriptors; 0 for a single one.
    pub element: u32,
    pub descriptor: Descriptor,
}

/// Images are bound whole, with all their levels (storage images: level 0) and layers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Descriptor {
    Storage(BufferView),
    Uniform(BufferView),
    StorageTexels(ResourceId, Format),
    UniformTexels(ResourceId, Format),
    StorageImage(ResourceId),
    SampledImage(ResourceId),
    Sampler(ResourceId),
    Combined { image: ResourceId, sampler: ResourceId },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BufferView {
    pub buffer: ResourceId,
    pub offset: u32,
    /// `None`: to the buffer's end.
    pub size: Option<u32>,
}

impl BufferView {
    pub fn whole(buffer: ResourceId) -> Self {
        Self { buffer, offset: 0, size: None }
    }
}

/// In pixels, from the top left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rect {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Argument {
    /// A global or constant buffer, an image or a sampler.
    Resource(ResourceId),
    /// A scalar, vector or struct, as its bytes in memory.
    Value(Vec<u8>),
    /// That many bytes of uninitialised local memory.
    Local(u32),
}

/// Past `dimensions`, sizes are 1 and offsets 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NdRange {
    pub dimensions: u32,
    pub global: [u32; 3],
    pub local: [u32; 3],
    pub offset: [u32; 3],
}

impl Step {
    pub fn pipeline(&self) -> Option<PipelineId> {
        match self {
            Self::Dispatch { pipeline, .. } | Self::Draw { pipeline, .. } | Self::Kernel { pipeline, .. } => {
                Some(*pipeline)
            }
            Self::Copy { .. } => None,
        }
    }

    pub fn inputs(&self) -> Option<&Inputs> {
        if let Self::Dispatch { inputs, .. } | Self::Draw { inputs, .. } = self { Some(inputs) } else { None }
    }

    pub fn inputs_mut(&mut self) -> Option<&mut Inputs> {
        if let Self::Dispatch { inputs, .. } | Self::Draw { inputs, .. } = self { Some(inputs) } else { None }
    }

    /// Every resource that the step names, with repeats.
    pub fn resources(&self) -> Vec<ResourceId> {
        self.clone().resources_mut().into_iter().map(|resource| *resource).collect()
    }

    pub fn resources_mut(&mut self) -> Vec<&mut ResourceId> {
        match self {
            Self::Dispatch { inputs, .. } => inputs.resources_mut().collect(),
            Self::Draw { inputs, attachments, .. } => inputs.resources_mut().chain(attachments).collect(),
            Self::Kernel { args, .. } => args
                .iter_mut()
                .filter_map(|arg| if let Argument::Resource(resource) = arg { Some(resource) } else { None })
                .collect(),
            Self::Copy { from, to } => vec![from, to],
        }
    }
}

impl Inputs {
    fn resources_mut(&mut self) -> impl Iterator<Item = &mut ResourceId> {
        self.bindings.iter_mut().flat_map(|binding| match &mut binding.descriptor {
            Descriptor::Storage(view) | Descriptor::Uniform(view) => vec![&mut view.buffer],
            Descriptor::StorageTexels(resource, _)
            | Descriptor::UniformTexels(resource, _)
            | Descriptor::StorageImage(resource)
            | Descriptor::SampledImage(resource)
            | Descriptor::Sampler(resource) => vec![resource],
            Descriptor::Combined { image, sampler } => vec![image, sampler],
        })
    }
}
