//! What the device offers, and declaring what a case takes of it.

use dissent_case::{Capability, Scalar, Version};

use crate::{builder::Builder, plan::Plan};

/// Later than any SPIR-V version: for extensions that never became core.
const NEVER: Version = Version(u8::MAX, 0);

pub fn scalar_capability(scalar: Scalar) -> Option<Capability> {
    match scalar {
        Scalar::U8 | Scalar::I8 => Some(Capability::Int8),
        Scalar::U16 | Scalar::I16 => Some(Capability::Int16),
        Scalar::U64 | Scalar::I64 => Some(Capability::Int64),
        Scalar::F16 => Some(Capability::Float16),
        Scalar::F64 => Some(Capability::Float64),
        Scalar::Bool | Scalar::U32 | Scalar::I32 | Scalar::F32 => None,
    }
}

/// The extension that brings a capability, and the version from which it is core.
fn extension_of(capability: Capability) -> Option<(&'static str, Version)> {
    use Capability::*;
    Some(match capability {
        StorageBuffer16BitAccess
        | UniformAndStorageBuffer16BitAccess
        | StoragePushConstant16
        | StorageInputOutput16 => ("SPV_KHR_16bit_storage", Version(1, 3)),
        VariablePointersStorageBuffer => ("SPV_KHR_variable_pointers", Version(1, 3)),
        DenormPreserve | DenormFlushToZero | SignedZeroInfNanPreserve | RoundingModeRTE | RoundingModeRTZ => {
            ("SPV_KHR_float_controls", Version(1, 4))
        }
        StorageBuffer8BitAccess | UniformAndStorageBuffer8BitAccess | StoragePushConstant8 => {
            ("SPV_KHR_8bit_storage", Version(1, 5))
        }
        DemoteToHelperInvocation => ("SPV_EXT_demote_to_helper_invocation", Version(1, 6)),
        DotProduct | DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked => {
            ("SPV_KHR_integer_dot_product", Version(1, 6))
        }
        FloatControls2 => ("SPV_KHR_float_controls2", NEVER),
        GroupNonUniformRotateKHR => ("SPV_KHR_subgroup_rotate", NEVER),
        GroupNonUniformPartitionedEXT => ("SPV_NV_shader_subgroup_partitioned", NEVER),
        LongVectorEXT => ("SPV_EXT_long_vector", NEVER),
        ImageGatherLinearQCOM | ImageGatherExtendedModesQCOM => ("SPV_QCOM_image_processing3", NEVER),
        _ => return None,
    })
}

impl Plan<'_> {
    fn needed_extension(&self, capability: Capability) -> Option<&'static str> {
        extension_of(capability).filter(|&(_, core)| self.version < core).map(|(name, _)| name)
    }

    pub fn offers(&self, capability: Capability) -> bool {
        self.device.has(capability)
            && self.needed_extension(capability).is_none_or(|name| self.device.has_extension(name))
    }
}

impl Builder<'_> {
    pub fn offers(&self, capability: Capability) -> bool {
        self.plan.offers(capability)
    }

    pub fn require(&mut self, capability: Capability) {
        if self.editor.module.capabilities.iter().all(|inst| inst.word(0) != capability as u32) {
            self.editor.capability(capability);
            if let Some(name) = self.plan.needed_extension(capability) {
                self.editor.extension(name);
            }
        }
    }

    /// Requires the capability if the device offers it, and says whether it does.
    pub fn try_require(&mut self, capability: Capability) -> bool {
        let offered = self.offers(capability);
        if offered {
            self.require(capability);
        }
        offered
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.plan.device.has_feature(name)
    }

    pub fn require_feature(&mut self, name: &str) {
        if !self.requires.features.contains(name) {
            self.requires.features.insert(name.to_owned());
        }
    }

    /// Rules out the subgroup sizes of which `holds` is false.
    pub fn require_subgroup_size(&mut self, holds: impl Fn(u32) -> bool) {
        let sizes = &mut self.requires.subgroup_sizes;
        if sizes.is_empty() {
            sizes.extend((0..8).map(|power| 1 << power));
        }
        sizes.retain(|&size| holds(size));
    }

    pub fn since(&self, minor: u8) -> bool {
        self.plan.version >= Version(1, minor)
    }
}
