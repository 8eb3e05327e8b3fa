//! Amber's names for what a case holds, for both the reader and the writer.

use dissent_case::{
    Addressing, Border, Comparison, Filter, Module, Op, Scalar, feature,
    spirv::{BuiltIn, Decoration},
};

pub type Names<T> = &'static [(&'static str, T)];

pub const SCALARS: Names<Scalar> = &[
    ("int8", Scalar::I8),
    ("int16", Scalar::I16),
    ("int32", Scalar::I32),
    ("int64", Scalar::I64),
    ("uint8", Scalar::U8),
    ("uint16", Scalar::U16),
    ("uint32", Scalar::U32),
    ("uint64", Scalar::U64),
    ("float16", Scalar::F16),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

pub const FILTERS: Names<Filter> = &[("nearest", Filter::Nearest), ("linear", Filter::Linear)];

pub const ADDRESSING: Names<Addressing> = &[
    ("repeat", Addressing::Repeat),
    ("mirrored_repeat", Addressing::MirroredRepeat),
    ("clamp_to_edge", Addressing::ClampToEdge),
    ("clamp_to_border", Addressing::ClampToBorder),
    ("mirror_clamp_to_edge", Addressing::MirrorClampToEdge),
    ("mirrored_clamp_to_edge", Addressing::MirrorClampToEdge),
    ("clamp_to_edge", Addressing::None),
];

/// Each follows `float_` or `int_`.
pub const BORDERS: Names<Border> = &[
    ("transparent_black", Border::TransparentBlack),
    ("opaque_black", Border::OpaqueBlack),
    ("opaque_white", Border::OpaqueWhite),
];

pub const COMPARISONS: Names<Comparison> = &[
    ("never", Comparison::Never),
    ("less", Comparison::Less),
    ("equal", Comparison::Equal),
    ("less_or_equal", Comparison::LessOrEqual),
    ("greater", Comparison::Greater),
    ("not_equal", Comparison::NotEqual),
    ("greater_or_equal", Comparison::GreaterOrEqual),
    ("always", Comparison::Always),
];

/// The features whose names differ from ours by more than Amber's prefix.
pub const RENAMED_FEATURES: Names<&str> = &[
    ("SubgroupSupportedOperations.basic", "subgroupBasic"),
    ("SubgroupSupportedOperations.vote", "subgroupVote"),
    ("SubgroupSupportedOperations.arithmetic", "subgroupArithmetic"),
    ("SubgroupSupportedOperations.ballot", "subgroupBallot"),
    ("SubgroupSupportedOperations.shuffle", "subgroupShuffle"),
    ("SubgroupSupportedOperations.shuffleRelative", "subgroupShuffleRelative"),
    ("SubgroupSupportedOperations.clustered", "subgroupClustered"),
    ("SubgroupSupportedOperations.quad", "subgroupQuad"),
    ("SubgroupSupportedStages.compute", "subgroupBasic"),
    ("SubgroupSupportedStages.fragment", feature::SUBGROUPS_IN_FRAGMENT),
];

/// Copies a buffer's bytes to one of any type, which `COPY` cannot.
pub const COPIER: &str = "\
#version 430
layout(local_size_x = 64) in;
layout(set = 0, binding = 0) readonly buffer Source { uint source[]; };
layout(set = 0, binding = 1) writeonly buffer Destination { uint destination[]; };
void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < source.length()) destination[i] = source[i];
}
";
pub const COPIED_BY_A_WORKGROUP: usize = 4 * 64;

pub fn value_of<T: Copy>(names: Names<T>, name: &str) -> Option<T> {
    names.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}

pub fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, known)| *known == value).map_or("", |&(name, _)| name)
}

/// Whether a shader has this built-in. Some tell Amber's rectangle from a case's.
pub fn declares(module: &Module, built_in: BuiltIn) -> bool {
    let decoration = [Decoration::BuiltIn as u32, built_in as u32];
    module.annotations.iter().any(|inst| inst.op == Op::Decorate && inst.args.get(1..) == Some(&decoration))
}
