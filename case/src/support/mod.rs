//! What a case needs of a device, and whether a device has it. Drivers check none of this, so a case that reaches
//! one that lacks something would be our false alarm.

mod contents;
mod layout;
mod shape;
mod steps;

use std::{borrow::Cow, fmt};

use crate::{Api, Capability, Case, Device, Format, Index, Version};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Spirv(Version),
    Capability(Capability),
    /// A SPIR-V extension.
    Extension(String),
    /// A name in [`Device::features`].
    Feature(Cow<'static, str>),
    Format(Format, FormatUse),
    /// A limit must reach this value.
    Limit(Limit, i64),
    /// Full subgroups in a workgroup that is this wide.
    SubgroupSizeDividing(u32),
    /// The API forbids what the case does; this is what it would take.
    Never(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FormatUse {
    Sampled,
    Linear,
    Storage,
    Attachment,
    TexelBuffer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    WorkgroupInvocations,
    WorkgroupSize(usize),
    WorkgroupMemory,
    PushConstants,
    Attachments,
    TexelOffset,
    GatherOffset,
}

impl Case {
    /// The first thing that the case needs and `device` lacks, as a phrase that follows "needs".
    pub fn unmet(&self, device: &Device) -> Option<String> {
        if self.api != device.api {
            return Some(format!("a device of kind {}", self.api));
        }
        // An OpenCL driver chooses the size for each kernel, so only a run can tell.
        let (sizes, is_pinned) = (&self.requires.subgroup_sizes, device.universal || self.api == Api::Vulkan);
        if is_pinned && !sizes.is_empty() && !sizes.contains(&device.subgroup_size) {
            return Some(format!("a subgroup size in {sizes:?}"));
        }
        if device.universal
            && device.except.is_empty()
            && !self.pipelines.iter().any(|pipeline| pipeline.full_subgroups)
        {
            return None;
        }
        self.needs().into_iter().find(|need| !need.is_met(device)).map(|need| need.to_string())
    }

    /// Everything that the case needs but its subgroup sizes, sorted: what it states, what its modules declare, and
    /// what their contents and its steps imply.
    pub fn needs(&self) -> Vec<Need> {
        let mut needs = Needs(self.requires.features.iter().map(|name| Need::Feature(name.clone().into())).collect());
        let indices: Vec<Index> = self.modules.iter().map(Index::new).collect();
        for index in &indices {
            contents::add(index, self.api, &mut needs);
        }
        steps::add(self, &indices, &mut needs);
        needs.0.sort();
        needs.0.dedup();
        needs.0
    }
}

impl Device {
    /// The sizes that a universal device can take.
    pub const SUBGROUP_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

    /// The profile under which this device runs `case`. A universal one takes a subgroup size that suits the case.
    pub fn for_case(&self, case: &Case) -> Cow<'_, Self> {
        if !self.universal || case.unmet(self).is_none() {
            return Cow::Borrowed(self);
        }
        let mut others = Self::SUBGROUP_SIZES.into_iter().map(|subgroup_size| Self { subgroup_size, ..self.clone() });
        others.find(|other| case.unmet(other).is_none()).map_or(Cow::Borrowed(self), Cow::Owned)
    }
}

impl Capability {
    /// Whether a module that declares it can tell one subgroup size from another.
    pub fn is_of_subgroups(self) -> bool {
        self.name().starts_with("GroupNonUniform") || self.name().starts_with("Subgroup")
    }
}

struct Needs(Vec<Need>);

impl Needs {
    fn add(&mut self, need: Need) {
        if self.0.last() != Some(&need) {
            self.0.push(need);
        }
    }

    fn feature(&mut self, name: impl Into<Cow<'static, str>>) {
        self.add(Need::Feature(name.into()));
    }

    fn feature_if(&mut self, condition: bool, name: &'static str) {
        if condition {
            self.feature(name);
        }
    }

    fn limit(&mut self, limit: Limit, value: impl TryInto<i64>) {
        self.add(Need::Limit(limit, value.try_into().unwrap_or(i64::MAX)));
    }
}

impl Need {
    pub fn is_met(&self, device: &Device) -> bool {
        let limits = &device.limits;
        match *self {
            Self::SubgroupSizeDividing(width) => width.is_multiple_of(device.subgroup_size),
            Self::Capability(capability) => device.has(capability),
            Self::Extension(ref name) => device.has_extension(name),
            Self::Feature(ref name) => device.has_feature(name),
            _ if device.universal => true,
            Self::Spirv(version) => version <= device.spirv,
            Self::Format(format, usage) => match (device.format(format), usage) {
                (support, FormatUse::Sampled) => support.sampled,
                (support, FormatUse::Linear) => support.linear,
                (support, FormatUse::Storage) => support.storage,
                (support, FormatUse::Attachment) => support.attachment,
                (support, FormatUse::TexelBuffer) => support.texel_buffer,
            },
            Self::Limit(limit, value) => {
                let within = |(low, high): (i32, i32)| (low.into()..=high.into()).contains(&value);
                match limit {
                    Limit::WorkgroupInvocations => value <= limits.workgroup_invocations.into(),
                    Limit::WorkgroupSize(axis) => value <= limits.workgroup_size[axis].into(),
                    Limit::WorkgroupMemory => value <= limits.workgroup_memory.into(),
                    Limit::PushConstants => value <= limits.push_constants.into(),
                    Limit::Attachments => value <= limits.attachments.into(),
                    Limit::TexelOffset => within(limits.texel_offset),
                    Limit::GatherOffset => within(limits.gather_offset),
                }
            }
            Self::Never(_) => false,
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spirv(version) => write!(f, "SPIR-V {version}"),
            Self::Capability(capability) => write!(f, "{capability}"),
            Self::Extension(name) | Self::Never(name) => f.write_str(name),
            Self::Feature(name) => f.write_str(name),
            Self::Format(format, FormatUse::Sampled) => write!(f, "sampled images of {format}"),
            Self::Format(format, FormatUse::Linear) => write!(f, "linear filtering of {format}"),
            Self::Format(format, FormatUse::Storage) => write!(f, "storage images of {format}"),
            Self::Format(format, FormatUse::Attachment) => write!(f, "attachments of {format}"),
            Self::Format(format, FormatUse::TexelBuffer) => write!(f, "texel buffers of {format}"),
            Self::Limit(Limit::WorkgroupInvocations, count) => write!(f, "workgroups of {count} invocations"),
            Self::Limit(Limit::WorkgroupSize(axis), size) => write!(f, "a workgroup size of {size} on axis {axis}"),
            Self::Limit(Limit::WorkgroupMemory, bytes) => write!(f, "{bytes} bytes of workgroup memory"),
            Self::Limit(Limit::PushConstants, bytes) => write!(f, "{bytes} bytes of push constants"),
            Self::Limit(Limit::Attachments, count) => write!(f, "{count} attachments"),
            Self::Limit(Limit::TexelOffset, offset) => write!(f, "a texel offset of {offset}"),
            Self::Limit(Limit::GatherOffset, offset) => write!(f, "a gather offset of {offset}"),
            Self::SubgroupSizeDividing(width) => write!(f, "a subgroup size that divides {width}"),
        }
    }
}
