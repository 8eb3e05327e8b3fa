use dissent_case::Capability::*;
use dissent_rewrite::trim;

use crate::{capabilities, shader};

#[test]
fn unused_capabilities_go_with_their_extensions() {
    let header =
        "OpCapability Float64\nOpCapability Int64\nOpCapability LongVectorEXT\nOpExtension \"SPV_EXT_long_vector\"";
    let mut module = shader(header, "%ulong = OpTypeInt 64 0", "OpStore %out %i");
    trim(&mut module);
    assert_eq!(capabilities(&module), [Shader, Int64]);
    assert_eq!(module.declared_extensions().count(), 0);
}

#[test]
fn what_a_dropped_capability_implied_stays_if_it_is_used() {
    let body = "%first = OpGroupNonUniformElect %bool %three";
    let mut module = shader("OpCapability GroupNonUniformClustered", "%bool = OpTypeBool", body);
    trim(&mut module);
    assert_eq!(capabilities(&module), [Shader, GroupNonUniform]);
}

#[test]
fn the_group_operation_decides_among_the_capabilities_of_one_opcode() {
    let header = "OpCapability GroupNonUniformArithmetic\nOpCapability GroupNonUniformClustered";
    let mut module = shader(header, "", "%sum = OpGroupNonUniformIAdd %uint %three ClusteredReduce %i %one");
    trim(&mut module);
    assert_eq!(capabilities(&module), [Shader, GroupNonUniformClustered]);
}

#[test]
fn a_capability_whose_uses_cannot_be_told_stays() {
    let mut module = shader("OpCapability VariablePointers", "", "");
    trim(&mut module);
    assert_eq!(capabilities(&module), [Shader, VariablePointers]);
}
