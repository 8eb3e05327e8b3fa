//! What a case holds.

mod image;
mod step;

use std::collections::BTreeSet;

pub use image::*;
use serde::{Deserialize, Serialize};
pub use step::*;

use crate::{Cell, Module, Scalar};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Api {
    #[default]
    Vulkan,
    OpenCl,
}

macro_rules! handles {
    ($($name:ident indexes $field:ident of $item:ty;)*) => {$(
        #[doc = concat!("A position in [`Case::", stringify!($field), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub usize);

        impl std::ops::Index<$name> for Case {
            type Output = $item;

            fn index(&self, handle: $name) -> &$item {
                &self.$field[handle.0]
            }
        }

        impl std::ops::IndexMut<$name> for Case {
            fn index_mut(&mut self, handle: $name) -> &mut $item {
                &mut self.$field[handle.0]
            }
        }
    )*};
}

handles! {
    ModuleId indexes modules of Module;
    ResourceId indexes resources of Resource;
    PipelineId indexes pipelines of Pipeline;
}

/// A whole test. Its steps run in order, each finishing before the next starts, and its output is the final content
/// of every buffer and image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub api: Api,
    /// For the reader, a line each: where the case came from, and what was added or lowered.
    pub notes: Vec<String>,
    pub requires: Requirements,
    pub modules: Vec<Module>,
    pub resources: Vec<Resource>,
    pub pipelines: Vec<Pipeline>,
    pub steps: Vec<Step>,
    /// What the file itself says the output must be.
    pub expectations: Vec<Expectation>,
}

/// What a case needs of a device beyond what its modules, resources and steps show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirements {
    /// Names as in [`crate::Device::features`].
    pub features: BTreeSet<String>,
    /// The only subgroup sizes at which the case means something; empty for any.
    pub subgroup_sizes: BTreeSet<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    /// Unique in the case, without white space.
    pub name: String,
    pub kind: ResourceKind,
    /// The content before the first step; empty for a sampler.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ResourceKind {
    /// `element` only says how the bytes are best shown.
    Buffer {
        element: Scalar,
    },
    Image(Image),
    Sampler(Sampler),
}

/// A claim about the final content of a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expectation {
    /// Each cell holds a value that it allows. Other bytes may be anything.
    Holds { resource: ResourceId, cells: Vec<Cell> },
    /// No cell holds a value that it allows.
    Avoids { resource: ResourceId, cells: Vec<Cell> },
    /// The two resources hold the same bytes.
    Same(ResourceId, ResourceId),
}

impl Case {
    /// The size that reports state: the instructions of function bodies, labels included.
    pub fn instruction_count(&self) -> usize {
        self.modules.iter().map(Module::instruction_count).sum()
    }

    pub fn add_resource(&mut self, name: impl Into<String>, kind: ResourceKind, bytes: Vec<u8>) -> ResourceId {
        self.resources.push(Resource { name: name.into(), kind, bytes });
        ResourceId(self.resources.len() - 1)
    }
}

impl Resource {
    pub fn image(&self) -> Option<&Image> {
        if let ResourceKind::Image(image) = &self.kind { Some(image) } else { None }
    }

    pub fn sampler(&self) -> Option<&Sampler> {
        if let ResourceKind::Sampler(sampler) = &self.kind { Some(sampler) } else { None }
    }

    /// The type in which the bytes are best shown.
    pub fn element(&self) -> Scalar {
        match &self.kind {
            ResourceKind::Buffer { element } => *element,
            ResourceKind::Image(image) => image.format.encoding.storage(),
            ResourceKind::Sampler(_) => Scalar::U8,
        }
    }
}
