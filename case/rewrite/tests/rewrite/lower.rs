use dissent_case::{Api, Capability, Case, Device, Module, Op};
use dissent_rewrite::{harness, lower};

use crate::{shader, written};

fn core_device() -> Device {
    use Capability::*;
    let capabilities = [Shader, ImageQuery, GroupNonUniform, GroupNonUniformBallot, GroupNonUniformShuffle];
    Device { universal: false, capabilities: capabilities.into(), ..Device::universal(Api::Vulkan) }
}

/// The module's own run in a harness, and that lowered.
fn before_and_after(module: Module) -> [Case; 2] {
    let mut case = harness(module, 0).unwrap();
    case.steps.truncate(1);
    case.pipelines.truncate(1);
    case.modules.truncate(1);
    assert!(case.unmet(&core_device()).is_some());
    let lowered = lower(&case, &core_device()).unwrap();
    assert_eq!(lowered.unmet(&core_device()), None);
    assert!(lowered.notes.iter().any(|note| note.starts_with("Lowered")));
    [case, lowered]
}

#[test]
fn a_case_that_the_device_takes_is_left_alone() {
    assert_eq!(lower(&harness(shader("", "", "OpStore %out %i"), 0).unwrap(), &core_device()), None);
}

#[test]
fn an_unused_capability_keeps_no_case_off_a_device() {
    let case = harness(shader("OpCapability Float64", "", "OpStore %out %i"), 0).unwrap();
    assert_eq!(lower(&case, &core_device()).unwrap().unmet(&core_device()), None);
}

#[test]
fn long_vectors_keep_their_components_through_memory_and_swizzles() {
    let header = "OpCapability LongVectorEXT\nOpExtension \"SPV_EXT_long_vector\"";
    let declarations = "%uvec5 = OpTypeVector %uint 5
        %uvec8 = OpTypeVector %uint 8
        %variable_pointer = OpTypePointer Function %uvec5";
    let body = "%variable = OpVariable %variable_pointer Function
        %built = OpCompositeConstruct %uvec5 %zero %one %three %i %three
        OpStore %variable %built
        %loaded = OpLoad %uvec5 %variable
        %squares = OpIMul %uvec5 %loaded %built
        %mixed = OpVectorShuffle %uvec8 %built %squares 9 0 1 2 3 4 7 8
        %picked = OpVectorExtractDynamic %uint %mixed %i
        OpStore %out %picked";
    for case in before_and_after(shader(header, declarations, body)) {
        assert_eq!(written(&case, "data"), [9, 0, 1, 3, 4, 3, 9, 49]);
    }
}

#[test]
fn partitioned_sums_stay_within_their_partition() {
    let header = "OpCapability GroupNonUniformPartitionedNV\nOpExtension \"SPV_NV_shader_subgroup_partitioned\"";
    let expected = [
        ("PartitionedReduceNV", [9, 12, 7, 9, 12, 7, 9, 12]),
        ("PartitionedInclusiveScanNV", [0, 1, 2, 3, 5, 7, 9, 12]),
        ("PartitionedExclusiveScanNV", [0, 0, 0, 0, 1, 2, 3, 5]),
    ];
    for (operation, sums) in expected {
        let body = format!(
            "%key = OpUMod %uint %i %three
            %members = OpGroupNonUniformPartitionNV %uvec4 %key
            %sum = OpGroupNonUniformIAdd %uint %three {operation} %i %members
            OpStore %out %sum"
        );
        for case in before_and_after(shader(header, "", &body)) {
            assert_eq!(written(&case, "data"), sums, "{operation}");
        }
    }
}

#[test]
fn each_qcom_gather_mode_reads_the_same_texels() {
    let header = "OpCapability ImageGatherLinearQCOM
        OpCapability ImageGatherExtendedModesQCOM
        OpExtension \"SPV_QCOM_image_processing3\"";
    let mut seen = Vec::new();
    for mode in 0..4 {
        let declarations = format!(
            "OpDecorate %texture DescriptorSet 0
            OpDecorate %texture Binding 1
            %image = OpTypeImage %uint 2D 0 0 0 1 Unknown
            %sampled = OpTypeSampledImage %image
            %texture_pointer = OpTypePointer UniformConstant %sampled
            %texture = OpVariable %texture_pointer UniformConstant
            %vec2 = OpTypeVector %float 2
            %x = OpConstant %float 0.953125
            %y = OpConstant %float 0.015625
            %near_a_corner = OpConstantComposite %vec2 %x %y
            %mode = OpConstant %uint {mode}"
        );
        let body = "%handle = OpLoad %sampled %texture
            %texels = OpImageGatherQCOM %uvec4 %handle %near_a_corner %one %mode
            %position = OpBitwiseAnd %uint %i %three
            %texel = OpVectorExtractDynamic %uint %texels %position
            OpStore %out %texel";
        let [case, lowered] = before_and_after(shader(header, &declarations, body));
        assert!(lowered.modules[0].body().all(|inst| inst.op != Op::ImageGatherQCOM));
        let texels = written(&case, "data");
        assert_eq!(written(&lowered, "data"), texels, "mode {mode}");
        assert!(!seen.contains(&texels), "the image does not tell the modes apart");
        seen.push(texels);
    }
}
