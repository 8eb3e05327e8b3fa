//! The features of a case, by which bugs and the corpus are filtered.

use std::{collections::BTreeSet, sync::LazyLock};

use dissent_case::{Api, Atom, Case, Index, Op, Scalar};

/// Broad features, and the parts of instruction names that show them.
pub const GROUPS: &[(&str, &[&str])] = &[
    ("subgroup", &["Group", "Subgroup"]),
    ("gather", &["Gather"]),
    ("image", &["Image"]),
    ("atomic", &["Atomic"]),
    ("barrier", &["Barrier"]),
    ("swizzle", &["VectorShuffle", "VectorExtractDynamic", "VectorInsertDynamic"]),
    ("matrix", &["Matrix", "Transpose", "OuterProduct", "Determinant"]),
    ("loop", &["LoopMerge"]),
    ("call", &["FunctionCall"]),
];

/// Whether a feature is an API, a group or a scalar type, rather than one instruction.
pub fn is_broad(feature: &str) -> bool {
    feature.parse::<Api>().is_ok() || feature.parse::<Scalar>().is_ok() || GROUPS.iter().any(|group| group.0 == feature)
}

/// The parts into which coverage sorts instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Integer,
    Float,
    Logic,
    Conversion,
    Composite,
    Matrix,
    Memory,
    Atomic,
    Control,
    Subgroup,
    Image,
    /// GLSL.std.450 and OpenCL.std.
    Extended,
}

impl Family {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Of an instruction's name, as coverage counts it.
    pub fn of(name: &str) -> Self {
        // The first that matches decides.
        const PARTS: &[(Family, &[&str])] = &[
            (Family::Subgroup, &["Group", "Subgroup"]),
            (Family::Image, &["Image", "DPd", "Fwidth"]),
            (Family::Atomic, &["Atomic", "Barrier"]),
            (Family::Matrix, &["Matrix", "Transpose", "OuterProduct"]),
            (Family::Conversion, &["Convert", "Bitcast", "Quantize"]),
            (Family::Composite, &["Composite", "Vector", "CopyObject", "CopyLogical", "Undef"]),
            (Family::Memory, &["Load", "Store", "Access", "Variable", "Memory", "ArrayLength", "Ptr", "Lifetime"]),
            (Family::Control, &["Branch", "Merge", "Switch", "Phi", "Return", "Function", "Kill", "Invocation"]),
            (Family::Control, &["Label", "Unreachable", "Nop", "Line"]),
            (Family::Logic, &["Logical", "Select", "Any", "All"]),
        ];
        static CORE: LazyLock<BTreeSet<&str>> = LazyLock::new(|| Op::ALL.iter().map(|op| op.name()).collect());
        if !CORE.contains(name) {
            return Self::Extended;
        }
        let is_float =
            name == "Dot" || ["F", "Is", "Ordered", "Unordered", "Sign"].iter().any(|start| name.starts_with(start));
        let listed = PARTS.iter().find(|(_, parts)| parts.iter().any(|part| name.contains(part)));
        listed.map_or(if is_float { Self::Float } else { Self::Integer }, |&(family, _)| family)
    }
}

/// The API, the groups, the scalar types and the instructions of `case`.
pub(crate) fn of(case: &Case) -> BTreeSet<String> {
    let mut features = BTreeSet::from([case.api.to_string()]);
    for module in &case.modules {
        let index = Index::new(module);
        let atoms: BTreeSet<Atom> = module.body().map(|inst| Atom::of(inst, &index)).collect();
        for atom in atoms {
            let name = atom.opcode.to_string();
            let groups = GROUPS.iter().filter(|(_, parts)| parts.iter().any(|part| name.contains(part)));
            features.extend(groups.map(|(group, _)| (*group).to_owned()));
            features.extend(atom.scalar.map(|scalar| scalar.to_string()));
            features.insert(name);
        }
    }
    features
}
