//! What a case is found to need without saying so.

use dissent_case::{Api, Device, Limit, Need, PipelineId, feature};

use crate::support::*;

fn needs_feature(case: &dissent_case::Case, name: &'static str) -> bool {
    case.needs().contains(&Need::Feature(name.into()))
}

#[test]
fn a_block_that_straddles_needs_the_scalar_layout() {
    let with_vector_at = |offset: u32| {
        let text = text("spin")
            .replace(
                "%Block = OpTypeStruct %uint %uint",
                "%pair = OpTypeVector %uint 2\n%Block = OpTypeStruct %uint %uint %pair",
            )
            .replace(
                "OpDecorate %data Binding 0",
                &format!("OpDecorate %data Binding 0\nOpMemberDecorate %Block 2 Offset {offset}"),
            );
        needs_feature(&text.parse().unwrap(), feature::SCALAR_BLOCK_LAYOUT)
    };
    assert_eq!([8, 12, 20].map(with_vector_at), [false, true, false]);
}

#[test]
fn the_workgroup_size_follows_specialization() {
    let case = edited("resources", "specialize 1 u32 1", "specialize 1 u32 48");
    assert_eq!(case.workgroup_size(PipelineId(0)), Some([48, 1, 1]));
    assert!(case.needs().contains(&Need::Limit(Limit::WorkgroupInvocations, 48)));
}

#[test]
fn full_subgroups_must_divide_the_workgroup() {
    let case = edited("subgroup-size", "OpConstant %uint 128", "OpConstant %uint 12");
    assert_eq!(case.unmet(&Device::universal(Api::Vulkan)).unwrap(), "a subgroup size that divides 12");
    assert_eq!(of_family("spirv-opt").device_for(&case).unwrap().subgroup_size, 4);
}

#[test]
fn what_a_shader_uses_must_be_bound() {
    let device = of_family("lavapipe").device(Api::Vulkan).unwrap();
    assert_eq!(case("resources").unmet(device), None);
    assert_eq!(
        edited("resources", "bind 2 3 sampler linear", "").unmet(device).unwrap(),
        "a resource at set 2, binding 3"
    );
    assert_eq!(edited("resources", "push u32 21", "").unmet(device).unwrap(), "push constants");
    assert_eq!(edited("fragment", "varying 1 i32 -3", "").unmet(device).unwrap(), "a value for input location 1");
    assert_eq!(
        edited("resources", "sampler border", "sampler border mag linear").unmet(device).unwrap(),
        "linear filtering of r-uint8"
    );
}
