//! A case in OpenCL's terms, for every host that runs one: our own, and the exported ones.

use crate::{Capability, feature};

/// For a device without `cl_khr_spirv_queries`: what each feature brings (the OpenCL SPIR-V environment, "Required Capabilities"
/// and "OpenCL Extensions").
#[rustfmt::skip]
pub const BROUGHT: &[(&str, &[Capability], Option<&str>)] = {
    use Capability::*;
    &[
        ("cl_khr_il_program", &[Addresses, Float16Buffer, Int16, Int8, Kernel, Linkage, Vector16], None),
        ("__opencl_c_int64", &[Int64], None),
        ("cl_khr_fp64", &[Float64], None),
        ("cl_khr_fp16", &[Float16], None),
        ("cl_khr_int64_extended_atomics", &[Int64Atomics], None),
        ("__opencl_c_images", &[ImageBasic, LiteralSampler, Sampled1D, Image1D, SampledBuffer, ImageBuffer], None),
        ("__opencl_c_read_write_images", &[ImageReadWrite], None),
        ("__opencl_c_generic_address_space", &[GenericPointer], None),
        (feature::CL_SUBGROUPS, &[Groups], None),
        (feature::CL_WORK_GROUP_COLLECTIVES, &[Groups], None),
        ("cl_khr_subgroup_non_uniform_vote", &[GroupNonUniform, GroupNonUniformVote], None),
        ("cl_khr_subgroup_ballot", &[GroupNonUniformBallot], None),
        ("cl_khr_subgroup_non_uniform_arithmetic", &[GroupNonUniformArithmetic], None),
        ("cl_khr_subgroup_shuffle", &[GroupNonUniformShuffle], None),
        ("cl_khr_subgroup_shuffle_relative", &[GroupNonUniformShuffleRelative], None),
        ("cl_khr_subgroup_clustered_reduce", &[GroupNonUniformClustered], None),
        ("cl_khr_subgroup_rotate", &[GroupNonUniformRotateKHR], Some("SPV_KHR_subgroup_rotate")),
        ("cl_khr_extended_bit_ops", &[BitInstructions], Some("SPV_KHR_bit_instructions")),
        ("cl_khr_integer_dot_product", &[DotProduct, DotProductInput4x8BitPacked], Some("SPV_KHR_integer_dot_product")),
        ("__opencl_c_integer_dot_product_input_4x8bit", &[DotProductInput4x8Bit], None),
        ("cl_khr_expect_assume", &[ExpectAssumeKHR], Some("SPV_KHR_expect_assume")),
        ("cl_khr_spirv_no_integer_wrap_decoration", &[], Some("SPV_KHR_no_integer_wrap_decoration")),
        ("cl_khr_spirv_linkonce_odr", &[], Some("SPV_KHR_linkonce_odr")),
    ]
};

/// What OpenCL 2 always has, and OpenCL 3 lists.
pub const OF_OPENCL_2: &[&str] = &[
    "__opencl_c_int64",
    "__opencl_c_generic_address_space",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    feature::CL_PROGRAM_SCOPE_VARIABLES,
    feature::CL_WORK_GROUP_COLLECTIVES,
    feature::CL_NON_UNIFORM_WORK_GROUPS,
];
