//! What a device offers: the profile under which a case is generated and judged.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Api, Capability, Channels, Format, Scalar, Version};

/// The names of the features that change what a case may do or means. They are Vulkan's and OpenCL's own.
pub mod feature {
    macro_rules! features {
        ($($(#[$doc:meta])* $constant:ident = $name:literal,)*) => {
            $($(#[$doc])* pub const $constant: &str = $name;)*
            pub const ALL: &[&str] = &[$($constant),*];
        };
    }

    features! {
        /// Applies only to a case that also requires it: `OpSRem` and `OpSMod` of negative operands are defined.
        MAINTENANCE_8 = "maintenance8",
        /// Bit-field and bit-count instructions on types other than 32-bit.
        MAINTENANCE_9 = "maintenance9",
        /// `LocalSizeId`.
        MAINTENANCE_4 = "maintenance4",
        FULL_SUBGROUPS = "computeFullSubgroups",
        SUBGROUP_EXTENDED_TYPES = "shaderSubgroupExtendedTypes",
        SUBGROUP_ROTATE_CLUSTERED = "shaderSubgroupRotateClustered",
        SUBGROUP_BROADCAST_DYNAMIC_ID = "subgroupBroadcastDynamicId",
        SUBGROUPS_IN_FRAGMENT = "subgroupOperationsInFragmentStage",
        MAXIMAL_RECONVERGENCE = "shaderMaximalReconvergence",
        SUBGROUP_UNIFORM_CONTROL_FLOW = "shaderSubgroupUniformControlFlow",
        SCALAR_BLOCK_LAYOUT = "scalarBlockLayout",
        UNIFORM_BUFFER_STANDARD_LAYOUT = "uniformBufferStandardLayout",
        FRAGMENT_STORES = "fragmentStoresAndAtomics",
        TERMINATE_INVOCATION = "shaderTerminateInvocation",
        ZERO_INITIALIZE_WORKGROUP_MEMORY = "shaderZeroInitializeWorkgroupMemory",
        BUFFER_INT64_ATOMICS = "shaderBufferInt64Atomics",
        SHARED_INT64_ATOMICS = "shaderSharedInt64Atomics",
        MIRROR_CLAMP_TO_EDGE = "samplerMirrorClampToEdge",
        /// Denormal and rounding modes may differ: between 32-bit floats and the others, or between any two widths.
        DENORM_INDEPENDENT_32 = "denormBehaviorIndependence/32",
        DENORM_INDEPENDENT = "denormBehaviorIndependence/all",
        ROUNDING_INDEPENDENT_32 = "roundingModeIndependence/32",
        ROUNDING_INDEPENDENT = "roundingModeIndependence/all",
        CL_ADDRESSES_32 = "CL_DEVICE_ADDRESS_BITS/32",
        CL_ADDRESSES_64 = "CL_DEVICE_ADDRESS_BITS/64",
        CL_NON_UNIFORM_WORK_GROUPS = "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT",
        /// OpenCL: single-precision denormals are kept.
        CL_DENORM_32 = "CL_FP_DENORM",
        CL_DENORM_16 = "CL_FP_DENORM/half",
        CL_3D_IMAGE_WRITES = "cl_khr_3d_image_writes",
        CL_WORK_GROUP_COLLECTIVES = "__opencl_c_work_group_collective_functions",
        CL_SUBGROUPS = "__opencl_c_subgroups",
        CL_SUBGROUP_EXTENDED_TYPES = "cl_khr_subgroup_extended_types",
        CL_PROGRAM_SCOPE_VARIABLES = "__opencl_c_program_scope_global_variables",
    }

    /// The feature under which a Vulkan float-control execution mode (`DenormPreserve`, …) may name `width`.
    pub fn float_control(mode: crate::spirv::ExecutionMode, width: u32) -> String {
        format!("shader{mode:?}Float{width}")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub api: Api,
    /// The newest version that it takes.
    pub spirv: Version,
    /// Offers every capability, extension and feature, listed or not: the reference, the JIT and tools.
    pub universal: bool,
    /// The capabilities, extensions and features, by name, that a universal device lacks all the same: what an old
    /// tool cannot parse.
    #[serde(default)]
    pub except: BTreeSet<String>,
    pub capabilities: BTreeSet<Capability>,
    /// SPIR-V extensions.
    pub extensions: BTreeSet<String>,
    /// API features and extensions, by their names in the API; see [`feature`].
    pub features: BTreeSet<String>,
    /// The size that pipelines are pinned to. In OpenCL it is the kernel's choice, and a run reports it.
    pub subgroup_size: u32,
    pub limits: Limits,
    pub formats: BTreeMap<Format, FormatSupport>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub workgroup_invocations: u32,
    pub workgroup_size: [u32; 3],
    pub workgroup_memory: u32,
    pub push_constants: u32,
    /// Of each kind, for one stage.
    pub descriptors: u32,
    pub attachments: u32,
    pub texel_offset: (i32, i32),
    pub gather_offset: (i32, i32),
    pub sub_texel_bits: u32,
    pub mipmap_bits: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormatSupport {
    pub sampled: bool,
    pub linear: bool,
    pub storage: bool,
    pub attachment: bool,
    pub texel_buffer: bool,
}

impl Device {
    /// A device with everything, and with the least image precision that the specification permits.
    pub fn universal(api: Api) -> Self {
        let support = |format: Format| {
            let colour = format.channels != Channels::Depth;
            let linear = format.encoding.sampled() == Scalar::F32;
            FormatSupport { sampled: true, linear, storage: colour, attachment: colour, texel_buffer: colour }
        };
        Self {
            api,
            spirv: Version(1, 6),
            universal: true,
            except: BTreeSet::new(),
            capabilities: BTreeSet::new(),
            extensions: BTreeSet::new(),
            features: BTreeSet::new(),
            subgroup_size: 8,
            limits: Limits {
                workgroup_invocations: 1024,
                workgroup_size: [1024; 3],
                workgroup_memory: 65_536,
                push_constants: 256,
                descriptors: 64,
                attachments: 8,
                texel_offset: (-32, 31),
                gather_offset: (-32, 31),
                sub_texel_bits: 4,
                mipmap_bits: 4,
            },
            formats: Format::all().map(|format| (format, support(format))).collect(),
        }
    }

    fn has_unlisted(&self, name: &str) -> bool {
        self.universal && !self.except.contains(name)
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.has_unlisted(capability.name()) || self.capabilities.contains(&capability)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.has_unlisted(name) || self.extensions.contains(name)
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.has_unlisted(name) || self.features.contains(name)
    }

    pub fn format(&self, format: Format) -> FormatSupport {
        self.formats.get(&format).copied().unwrap_or_default()
    }
}
