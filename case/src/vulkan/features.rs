//! Vulkan's feature structures, and which feature brings each SPIR-V capability and extension (the appendix "Vulkan
//! Environment for SPIR-V").
//!
//! A feature structure is a header and a row of booleans. Held as data, one newer than the headers or `ash` is no
//! special case.

use crate::Capability;

pub struct FeatureStruct {
    /// Its `VkStructureType`.
    pub structure_type: u32,
    /// The minor version of Vulkan 1 that has it in its core, and the extension that brings it otherwise.
    pub core: Option<u32>,
    pub extension: Option<&'static str>,
    /// How many booleans it has, and those that we turn on where a device has them. Robustness is not among them.
    pub length: usize,
    pub features: &'static [(usize, &'static str)],
}

const fn core(structure_type: u32, minor: u32, length: usize, features: &'static [(usize, &str)]) -> FeatureStruct {
    FeatureStruct { structure_type, core: Some(minor), extension: None, length, features }
}

/// A structure whose booleans are all listed.
const fn extension(structure_type: u32, name: &'static str, features: &'static [(usize, &str)]) -> FeatureStruct {
    let length = features[features.len() - 1].0 + 1;
    FeatureStruct { structure_type, core: None, extension: Some(name), length, features }
}

impl FeatureStruct {
    const fn core_in_1_3(self) -> Self {
        Self { core: Some(3), ..self }
    }

    const fn of_length(self, length: usize) -> Self {
        Self { length, ..self }
    }
}

/// The first is `VkPhysicalDeviceFeatures2`, the head of the chain.
#[rustfmt::skip]
pub const FEATURE_STRUCTS: &[FeatureStruct] = &[
    core(1_000_059_000, 1, 55, &[
        (2, "imageCubeArray"), (3, "independentBlend"), (4, "geometryShader"), (5, "tessellationShader"),
        (6, "sampleRateShading"), (25, "vertexPipelineStoresAndAtomics"), (26, "fragmentStoresAndAtomics"),
        (28, "shaderImageGatherExtended"), (29, "shaderStorageImageExtendedFormats"),
        (30, "shaderStorageImageMultisample"), (31, "shaderStorageImageReadWithoutFormat"),
        (32, "shaderStorageImageWriteWithoutFormat"), (33, "shaderUniformBufferArrayDynamicIndexing"),
        (34, "shaderSampledImageArrayDynamicIndexing"), (35, "shaderStorageBufferArrayDynamicIndexing"),
        (36, "shaderStorageImageArrayDynamicIndexing"), (37, "shaderClipDistance"), (38, "shaderCullDistance"),
        (39, "shaderFloat64"), (40, "shaderInt64"), (41, "shaderInt16"), (43, "shaderResourceMinLod"),
    ]),
    core(49, 2, 12, &[
        (0, "storageBuffer16BitAccess"), (1, "uniformAndStorageBuffer16BitAccess"), (2, "storagePushConstant16"),
        (3, "storageInputOutput16"), (4, "multiview"), (7, "variablePointersStorageBuffer"), (8, "variablePointers"),
        (11, "shaderDrawParameters"),
    ]),
    core(51, 2, 47, &[
        (0, "samplerMirrorClampToEdge"), (2, "storageBuffer8BitAccess"), (3, "uniformAndStorageBuffer8BitAccess"),
        (4, "storagePushConstant8"), (5, "shaderBufferInt64Atomics"), (6, "shaderSharedInt64Atomics"),
        (7, "shaderFloat16"), (8, "shaderInt8"), (11, "shaderUniformTexelBufferArrayDynamicIndexing"),
        (12, "shaderStorageTexelBufferArrayDynamicIndexing"), (13, "shaderUniformBufferArrayNonUniformIndexing"),
        (14, "shaderSampledImageArrayNonUniformIndexing"), (15, "shaderStorageBufferArrayNonUniformIndexing"),
        (16, "shaderStorageImageArrayNonUniformIndexing"), (18, "shaderUniformTexelBufferArrayNonUniformIndexing"),
        (19, "shaderStorageTexelBufferArrayNonUniformIndexing"), (29, "runtimeDescriptorArray"),
        (31, "scalarBlockLayout"), (33, "uniformBufferStandardLayout"), (34, "shaderSubgroupExtendedTypes"),
        (41, "vulkanMemoryModel"), (42, "vulkanMemoryModelDeviceScope"),
        (43, "vulkanMemoryModelAvailabilityVisibilityChains"), (46, "subgroupBroadcastDynamicId"),
    ]),
    extension(1_000_225_002, "VK_EXT_subgroup_size_control", &[(0, "subgroupSizeControl"), (1, "computeFullSubgroups")])
        .core_in_1_3(),
    extension(1_000_276_000, "VK_EXT_shader_demote_to_helper_invocation", &[(0, "shaderDemoteToHelperInvocation")])
        .core_in_1_3(),
    extension(1_000_215_000, "VK_KHR_shader_terminate_invocation", &[(0, "shaderTerminateInvocation")]).core_in_1_3(),
    extension(1_000_325_000, "VK_KHR_zero_initialize_workgroup_memory", &[(0, "shaderZeroInitializeWorkgroupMemory")])
        .core_in_1_3(),
    extension(1_000_280_000, "VK_KHR_shader_integer_dot_product", &[(0, "shaderIntegerDotProduct")]).core_in_1_3(),
    extension(1_000_413_000, "VK_KHR_maintenance4", &[(0, "maintenance4")]).core_in_1_3(),
    extension(1_000_574_000, "VK_KHR_maintenance8", &[(0, "maintenance8")]),
    extension(1_000_584_000, "VK_KHR_maintenance9", &[(0, "maintenance9")]),
    extension(1_000_416_000, "VK_KHR_shader_subgroup_rotate", &[
        (0, "shaderSubgroupRotate"), (1, "shaderSubgroupRotateClustered"),
    ]),
    extension(1_000_528_000, "VK_KHR_shader_float_controls2", &[(0, "shaderFloatControls2")]),
    extension(1_000_544_000, "VK_KHR_shader_expect_assume", &[(0, "shaderExpectAssume")]),
    extension(1_000_434_000, "VK_KHR_shader_maximal_reconvergence", &[(0, "shaderMaximalReconvergence")]),
    extension(1_000_323_000, "VK_KHR_shader_subgroup_uniform_control_flow", &[(0, "shaderSubgroupUniformControlFlow")]),
    extension(1_000_235_000, "VK_KHR_shader_quad_control", &[(0, "shaderQuadControl")]),
    extension(1_000_336_000, "VK_KHR_workgroup_memory_explicit_layout", &[
        (0, "workgroupMemoryExplicitLayout"), (1, "workgroupMemoryExplicitLayoutScalarBlockLayout"),
        (2, "workgroupMemoryExplicitLayout8BitAccess"), (3, "workgroupMemoryExplicitLayout16BitAccess"),
    ]),
    extension(1_000_260_000, "VK_EXT_shader_atomic_float", &[
        (0, "shaderBufferFloat32Atomics"), (1, "shaderBufferFloat32AtomicAdd"), (2, "shaderBufferFloat64Atomics"),
        (3, "shaderBufferFloat64AtomicAdd"), (4, "shaderSharedFloat32Atomics"), (5, "shaderSharedFloat32AtomicAdd"),
        (6, "shaderSharedFloat64Atomics"), (7, "shaderSharedFloat64AtomicAdd"), (8, "shaderImageFloat32Atomics"),
        (9, "shaderImageFloat32AtomicAdd"),
    ]).of_length(12),
    extension(1_000_273_000, "VK_EXT_shader_atomic_float2", &[
        (0, "shaderBufferFloat16Atomics"), (1, "shaderBufferFloat16AtomicAdd"), (2, "shaderBufferFloat16AtomicMinMax"),
        (3, "shaderBufferFloat32AtomicMinMax"), (4, "shaderBufferFloat64AtomicMinMax"),
        (5, "shaderSharedFloat16Atomics"), (6, "shaderSharedFloat16AtomicAdd"), (7, "shaderSharedFloat16AtomicMinMax"),
        (8, "shaderSharedFloat32AtomicMinMax"), (9, "shaderSharedFloat64AtomicMinMax"),
        (10, "shaderImageFloat32AtomicMinMax"),
    ]).of_length(12),
    extension(1_000_564_000, "VK_EXT_shader_replicated_composites", &[(0, "shaderReplicatedComposites")]),
    extension(1_000_635_000, "VK_EXT_shader_long_vector", &[(0, "longVector")]),
    extension(1_000_662_000, "VK_EXT_shader_subgroup_partitioned", &[(0, "shaderSubgroupPartitioned")]),
    extension(1_000_303_000, "VK_QCOM_image_processing3", &[(0, "imageGatherLinear"), (1, "imageGatherExtendedModes")])
        .of_length(3),
];

/// Device extensions that bring SPIR-V and have no feature structure.
pub const PLAIN_EXTENSIONS: &[&str] = &[
    "VK_KHR_shader_non_semantic_info",
    "VK_EXT_shader_subgroup_ballot",
    "VK_EXT_shader_subgroup_vote",
    "VK_NV_shader_subgroup_partitioned",
    "VK_AMD_shader_trinary_minmax",
    "VK_GOOGLE_decorate_string",
    "VK_GOOGLE_hlsl_functionality1",
    "VK_GOOGLE_user_type",
];

/// The bits of `VkSubgroupFeatureFlags`, in order, under the names that they have among a device's features.
pub const SUBGROUP_OPERATIONS: [&str; 8] = [
    "subgroupBasic",
    "subgroupVote",
    "subgroupArithmetic",
    "subgroupBallot",
    "subgroupShuffle",
    "subgroupShuffleRelative",
    "subgroupClustered",
    "subgroupQuad",
];

/// The feature that stands for a version of Vulkan 1.
pub fn version_feature(minor: u32) -> String {
    format!("VK_VERSION_1_{minor}")
}

/// Each capability, with the features of which any one brings it.
#[rustfmt::skip]
pub const CAPABILITIES: &[(Capability, &[&str])] = {
    use Capability::*;
    const ALWAYS: &[&str] = &["VK_VERSION_1_1"];
    &[
        (Matrix, ALWAYS), (Shader, ALWAYS), (InputAttachment, ALWAYS), (Sampled1D, ALWAYS), (Image1D, ALWAYS),
        (SampledBuffer, ALWAYS), (ImageBuffer, ALWAYS), (ImageQuery, ALWAYS), (DerivativeControl, ALWAYS),
        (StorageImageExtendedFormats, ALWAYS), (DeviceGroup, ALWAYS),
        (Geometry, &["geometryShader"]),
        (Tessellation, &["tessellationShader"]),
        (Float64, &["shaderFloat64"]),
        (Float16, &["shaderFloat16"]),
        (Int64, &["shaderInt64"]),
        (Int16, &["shaderInt16"]),
        (Int8, &["shaderInt8"]),
        (Int64Atomics, &["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"]),
        (ImageGatherExtended, &["shaderImageGatherExtended"]),
        (StorageImageMultisample, &["shaderStorageImageMultisample"]),
        (ImageMSArray, &["shaderStorageImageMultisample"]),
        (UniformBufferArrayDynamicIndexing, &["shaderUniformBufferArrayDynamicIndexing"]),
        (SampledImageArrayDynamicIndexing, &["shaderSampledImageArrayDynamicIndexing"]),
        (StorageBufferArrayDynamicIndexing, &["shaderStorageBufferArrayDynamicIndexing"]),
        (StorageImageArrayDynamicIndexing, &["shaderStorageImageArrayDynamicIndexing"]),
        (UniformTexelBufferArrayDynamicIndexing, &["shaderUniformTexelBufferArrayDynamicIndexing"]),
        (StorageTexelBufferArrayDynamicIndexing, &["shaderStorageTexelBufferArrayDynamicIndexing"]),
        (ShaderNonUniform, &["VK_VERSION_1_2"]),
        (RuntimeDescriptorArray, &["runtimeDescriptorArray"]),
        (UniformBufferArrayNonUniformIndexing, &["shaderUniformBufferArrayNonUniformIndexing"]),
        (SampledImageArrayNonUniformIndexing, &["shaderSampledImageArrayNonUniformIndexing"]),
        (StorageBufferArrayNonUniformIndexing, &["shaderStorageBufferArrayNonUniformIndexing"]),
        (StorageImageArrayNonUniformIndexing, &["shaderStorageImageArrayNonUniformIndexing"]),
        (UniformTexelBufferArrayNonUniformIndexing, &["shaderUniformTexelBufferArrayNonUniformIndexing"]),
        (StorageTexelBufferArrayNonUniformIndexing, &["shaderStorageTexelBufferArrayNonUniformIndexing"]),
        (ClipDistance, &["shaderClipDistance"]),
        (CullDistance, &["shaderCullDistance"]),
        (ImageCubeArray, &["imageCubeArray"]),
        (SampledCubeArray, &["imageCubeArray"]),
        (SampleRateShading, &["sampleRateShading"]),
        (InterpolationFunction, &["sampleRateShading"]),
        (MinLod, &["shaderResourceMinLod"]),
        (StorageImageReadWithoutFormat, &["shaderStorageImageReadWithoutFormat"]),
        (StorageImageWriteWithoutFormat, &["shaderStorageImageWriteWithoutFormat"]),
        (DrawParameters, &["shaderDrawParameters"]),
        (MultiView, &["multiview"]),
        (VariablePointersStorageBuffer, &["variablePointersStorageBuffer"]),
        (VariablePointers, &["variablePointers"]),
        (StorageBuffer16BitAccess, &["storageBuffer16BitAccess"]),
        (UniformAndStorageBuffer16BitAccess, &["uniformAndStorageBuffer16BitAccess"]),
        (StoragePushConstant16, &["storagePushConstant16"]),
        (StorageInputOutput16, &["storageInputOutput16"]),
        (StorageBuffer8BitAccess, &["storageBuffer8BitAccess"]),
        (UniformAndStorageBuffer8BitAccess, &["uniformAndStorageBuffer8BitAccess"]),
        (StoragePushConstant8, &["storagePushConstant8"]),
        (GroupNonUniform, &["subgroupBasic"]),
        (GroupNonUniformVote, &["subgroupVote"]),
        (GroupNonUniformArithmetic, &["subgroupArithmetic"]),
        (GroupNonUniformBallot, &["subgroupBallot"]),
        (GroupNonUniformShuffle, &["subgroupShuffle"]),
        (GroupNonUniformShuffleRelative, &["subgroupShuffleRelative"]),
        (GroupNonUniformClustered, &["subgroupClustered"]),
        (GroupNonUniformQuad, &["subgroupQuad"]),
        (GroupNonUniformRotateKHR, &["shaderSubgroupRotate"]),
        (GroupNonUniformPartitionedEXT, &["VK_NV_shader_subgroup_partitioned", "shaderSubgroupPartitioned"]),
        (SubgroupBallotKHR, &["VK_EXT_shader_subgroup_ballot"]),
        (SubgroupVoteKHR, &["VK_EXT_shader_subgroup_vote"]),
        (QuadControlKHR, &["shaderQuadControl"]),
        (VulkanMemoryModel, &["vulkanMemoryModel"]),
        (VulkanMemoryModelDeviceScope, &["vulkanMemoryModelDeviceScope"]),
        (DenormPreserve, &["shaderDenormPreserveFloat32", "shaderDenormPreserveFloat16", "shaderDenormPreserveFloat64"]),
        (DenormFlushToZero, &[
            "shaderDenormFlushToZeroFloat32", "shaderDenormFlushToZeroFloat16", "shaderDenormFlushToZeroFloat64",
        ]),
        (SignedZeroInfNanPreserve, &[
            "shaderSignedZeroInfNanPreserveFloat32", "shaderSignedZeroInfNanPreserveFloat16",
            "shaderSignedZeroInfNanPreserveFloat64",
        ]),
        (RoundingModeRTE, &[
            "shaderRoundingModeRTEFloat32", "shaderRoundingModeRTEFloat16", "shaderRoundingModeRTEFloat64",
        ]),
        (RoundingModeRTZ, &[
            "shaderRoundingModeRTZFloat32", "shaderRoundingModeRTZFloat16", "shaderRoundingModeRTZFloat64",
        ]),
        (FloatControls2, &["shaderFloatControls2"]),
        (DemoteToHelperInvocation, &["shaderDemoteToHelperInvocation"]),
        (DotProduct, &["shaderIntegerDotProduct"]),
        (DotProductInputAll, &["shaderIntegerDotProduct"]),
        (DotProductInput4x8Bit, &["shaderIntegerDotProduct"]),
        (DotProductInput4x8BitPacked, &["shaderIntegerDotProduct"]),
        (ExpectAssumeKHR, &["shaderExpectAssume"]),
        (WorkgroupMemoryExplicitLayoutKHR, &["workgroupMemoryExplicitLayout"]),
        (WorkgroupMemoryExplicitLayout8BitAccessKHR, &["workgroupMemoryExplicitLayout8BitAccess"]),
        (WorkgroupMemoryExplicitLayout16BitAccessKHR, &["workgroupMemoryExplicitLayout16BitAccess"]),
        (AtomicFloat16AddEXT, &["shaderBufferFloat16AtomicAdd", "shaderSharedFloat16AtomicAdd"]),
        (AtomicFloat32AddEXT, &["shaderBufferFloat32AtomicAdd", "shaderSharedFloat32AtomicAdd"]),
        (AtomicFloat64AddEXT, &["shaderBufferFloat64AtomicAdd", "shaderSharedFloat64AtomicAdd"]),
        (AtomicFloat16MinMaxEXT, &["shaderBufferFloat16AtomicMinMax", "shaderSharedFloat16AtomicMinMax"]),
        (AtomicFloat32MinMaxEXT, &["shaderBufferFloat32AtomicMinMax", "shaderSharedFloat32AtomicMinMax"]),
        (AtomicFloat64MinMaxEXT, &["shaderBufferFloat64AtomicMinMax", "shaderSharedFloat64AtomicMinMax"]),
        (ReplicatedCompositesEXT, &["shaderReplicatedComposites"]),
        (LongVectorEXT, &["longVector"]),
        (ImageGatherLinearQCOM, &["imageGatherLinear"]),
        (ImageGatherExtendedModesQCOM, &["imageGatherExtendedModes"]),
    ]
};

/// Each SPIR-V extension, with the features of which any one brings it.
pub const EXTENSIONS: &[(&str, &[&str])] = &[
    ("SPV_KHR_variable_pointers", &["VK_VERSION_1_1"]),
    ("SPV_KHR_shader_draw_parameters", &["VK_VERSION_1_1"]),
    ("SPV_KHR_16bit_storage", &["VK_VERSION_1_1"]),
    ("SPV_KHR_storage_buffer_storage_class", &["VK_VERSION_1_1"]),
    ("SPV_KHR_multiview", &["VK_VERSION_1_1"]),
    ("SPV_KHR_device_group", &["VK_VERSION_1_1"]),
    ("SPV_KHR_8bit_storage", &["VK_VERSION_1_2"]),
    ("SPV_KHR_float_controls", &["VK_VERSION_1_2"]),
    ("SPV_KHR_vulkan_memory_model", &["VK_VERSION_1_2"]),
    ("SPV_EXT_descriptor_indexing", &["VK_VERSION_1_2"]),
    ("SPV_KHR_non_semantic_info", &["VK_VERSION_1_3", "VK_KHR_shader_non_semantic_info"]),
    ("SPV_KHR_terminate_invocation", &["shaderTerminateInvocation"]),
    ("SPV_EXT_demote_to_helper_invocation", &["shaderDemoteToHelperInvocation"]),
    ("SPV_KHR_integer_dot_product", &["shaderIntegerDotProduct"]),
    ("SPV_KHR_subgroup_uniform_control_flow", &["shaderSubgroupUniformControlFlow"]),
    ("SPV_KHR_maximal_reconvergence", &["shaderMaximalReconvergence"]),
    ("SPV_KHR_subgroup_rotate", &["shaderSubgroupRotate"]),
    ("SPV_KHR_float_controls2", &["shaderFloatControls2"]),
    ("SPV_KHR_expect_assume", &["shaderExpectAssume"]),
    ("SPV_KHR_quad_control", &["shaderQuadControl"]),
    ("SPV_KHR_workgroup_memory_explicit_layout", &["workgroupMemoryExplicitLayout"]),
    ("SPV_KHR_shader_ballot", &["VK_EXT_shader_subgroup_ballot"]),
    ("SPV_KHR_subgroup_vote", &["VK_EXT_shader_subgroup_vote"]),
    ("SPV_NV_shader_subgroup_partitioned", &["VK_NV_shader_subgroup_partitioned", "shaderSubgroupPartitioned"]),
    ("SPV_EXT_shader_subgroup_partitioned", &["shaderSubgroupPartitioned"]),
    ("SPV_EXT_shader_atomic_float_add", &["VK_EXT_shader_atomic_float"]),
    ("SPV_EXT_shader_atomic_float_min_max", &["VK_EXT_shader_atomic_float2"]),
    ("SPV_EXT_shader_atomic_float16_add", &["VK_EXT_shader_atomic_float2"]),
    ("SPV_EXT_replicated_composites", &["shaderReplicatedComposites"]),
    ("SPV_EXT_long_vector", &["longVector"]),
    ("SPV_QCOM_image_processing3", &["VK_QCOM_image_processing3"]),
    ("SPV_AMD_shader_trinary_minmax", &["VK_AMD_shader_trinary_minmax"]),
    ("SPV_GOOGLE_decorate_string", &["VK_GOOGLE_decorate_string"]),
    ("SPV_GOOGLE_hlsl_functionality1", &["VK_GOOGLE_hlsl_functionality1"]),
    ("SPV_GOOGLE_user_type", &["VK_GOOGLE_user_type"]),
];
