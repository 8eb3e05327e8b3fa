//! The names of opcodes, enumerants, mask bits and extended instructions, as the grammar has them.

use std::sync::LazyLock;

use rspirv::{
    binary::Disassemble,
    grammar::{ExtendedInstruction, debuginfo, ext_inst_table, opencl_debuginfo_100},
};
use rustc_hash::FxHashMap;

use crate::{Capability, Op, grammar::OperandKind as Kind, spirv};

/// Looks up a name, and then its later forms: an extension that is promoted keeps its names but for the suffix.
fn or_promoted<T>(name: &str, find: impl Fn(&str) -> Option<T>) -> Option<T> {
    const PROMOTIONS: [(&str, &[&str]); 5] = [
        ("KHR", &[""]),
        ("EXT", &["", "KHR"]),
        ("NV", &["KHR", "EXT"]),
        ("GOOGLE", &[""]),
        ("INTEL", &["ALTERA", "EXT"]),
    ];
    find(name).or_else(|| {
        let (stem, later) = PROMOTIONS.iter().find_map(|(suffix, later)| Some((name.strip_suffix(suffix)?, later)))?;
        later.iter().find_map(|suffix| find(&format!("{stem}{suffix}")))
    })
}

/// The opcode of a name or alias, given without `Op`.
pub fn opcode(name: &str) -> Option<Op> {
    static OPCODES: LazyLock<FxHashMap<&str, Op>> = LazyLock::new(|| {
        let renamed = [
            ("TypeCooperativeVectorNV", Op::TypeVectorIdEXT),
            ("RayQueryGetClusterIdNV", Op::RayQueryGetIntersectionClusterIdNV),
        ];
        Op::ALL.iter().map(|&op| (op.name(), op)).chain(renamed).collect()
    });
    or_promoted(name, |name| OPCODES.get(name).copied())
}

macro_rules! enumerations {
    ($($kind:ident)*) => {
        fn value(kind: Kind, name: &str) -> Option<u32> {
            match kind {
                $(Kind::$kind => name.parse::<spirv::$kind>().ok().map(|value| value as u32),)*
                Kind::Dim => format!("Dim{name}").parse::<spirv::Dim>().ok().map(|dim| dim as u32),
                Kind::Capability => name.parse::<spirv::Capability>().ok().map(|known| known as u32).or_else(|| {
                    Capability::ALL.iter().find(|newer| newer.name() == name).map(|&newer| newer as u32)
                }),
                _ => debug_names(kind).split(' ').position(|known| known == name).map(|value| value as u32),
            }
        }

        fn value_name(kind: Kind, word: u32) -> Option<String> {
            match kind {
                $(Kind::$kind => spirv::$kind::from_u32(word).map(|value| format!("{value:?}")),)*
                Kind::Dim => spirv::Dim::from_u32(word).map(|dim| format!("{dim:?}").split_off("Dim".len())),
                Kind::Capability => Capability::from_u32(word).map(|capability| capability.name().to_owned()),
                _ => debug_names(kind).split_whitespace().nth(word as usize).map(str::to_owned),
            }
        }
    };
}

enumerations! {
    SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass SamplerAddressingMode
    SamplerFilterMode ImageFormat ImageChannelOrder ImageChannelDataType FPRoundingMode FPDenormMode QuantizationModes
    FPOperationMode OverflowModes LinkageType AccessQualifier HostAccessQualifier FunctionParameterAttribute Decoration
    BuiltIn Scope GroupOperation KernelEnqueueFlags RayQueryIntersection RayQueryCommittedIntersectionType
    RayQueryCandidateIntersectionType PackedVectorFormat CooperativeMatrixLayout CooperativeMatrixUse TensorClampMode
    InitializationModeQualifier LoadCacheControl StoreCacheControl NamedMaximumNumberOfRegisters FPEncoding
    CooperativeVectorMatrixLayout ComponentType
}

/// The enumerants of the two debug sets that take literals, by value. `rspirv` has only their kinds.
fn debug_names(kind: Kind) -> &'static str {
    use {debuginfo::ExtOperandKind as Old, opencl_debuginfo_100::ExtOperandKind as New};
    match kind {
        Kind::Debuginfo(Old::DebugBaseTypeAttributeEncoding) => {
            "Unspecified Address Boolean Reserved Float Signed SignedChar Unsigned UnsignedChar"
        }
        Kind::OpenclDebuginfo100(New::DebugBaseTypeAttributeEncoding) => {
            "Unspecified Address Boolean Float Signed SignedChar Unsigned UnsignedChar"
        }
        Kind::Debuginfo(Old::DebugCompositeType) | Kind::OpenclDebuginfo100(New::DebugCompositeType) => {
            "Class Structure Union"
        }
        Kind::Debuginfo(Old::DebugTypeQualifier) | Kind::OpenclDebuginfo100(New::DebugTypeQualifier) => {
            "ConstType VolatileType RestrictType AtomicType"
        }
        Kind::Debuginfo(Old::DebugOperation) | Kind::OpenclDebuginfo100(New::DebugOperation) => {
            "Deref Plus Minus PlusUconst BitPiece Swap Xderef StackValue Constu Fragment"
        }
        Kind::OpenclDebuginfo100(New::DebugImportedEntity) => "ImportedModule ImportedDeclaration",
        _ => "",
    }
}

const DEBUG_FLAGS: &str = "FlagIsProtected FlagIsPrivate FlagIsLocal FlagIsDefinition FlagFwdDecl FlagArtificial \
    FlagExplicit FlagPrototyped FlagObjectPointer FlagStaticMember FlagIndirectVariable FlagLValueReference \
    FlagRValueReference FlagIsOptimized FlagIsEnumClass FlagTypePassByValue FlagTypePassByReference";

macro_rules! masks {
    ($($kind:ident)*) => {
        /// For each kind of mask, the names of its bits, lowest first.
        static MASKS: LazyLock<FxHashMap<Kind, Vec<(u32, String)>>> = LazyLock::new(|| {
            let bits = |name: fn(u32) -> Option<String>| {
                (0..32).filter_map(|bit| Some((1 << bit, name(1 << bit)?))).collect()
            };
            let debug = || bits(|bit| DEBUG_FLAGS.split(' ').nth(bit.ilog2() as usize).map(str::to_owned));
            FxHashMap::from_iter([
                $((Kind::$kind, bits(|bit| Some(spirv::$kind::from_bits(bit)?.disassemble()))),)*
                (Kind::Debuginfo(debuginfo::ExtOperandKind::DebugInfoFlags), debug()),
                (Kind::OpenclDebuginfo100(opencl_debuginfo_100::ExtOperandKind::DebugInfoFlags), debug()),
            ])
        });
    };
}

masks! {
    ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemorySemantics MemoryAccess
    KernelProfilingInfo RayFlags FragmentShadingRate RawAccessChainOperands CooperativeMatrixOperands
    CooperativeMatrixReduce TensorAddressingOperands MatrixMultiplyAccumulateOperands TensorOperands
}

pub fn is_mask(kind: Kind) -> bool {
    MASKS.contains_key(&kind)
}

/// The value of an enumerant, or of mask bits joined by `|`.
pub fn enumerant(kind: Kind, text: &str) -> Option<u32> {
    let Some(bits) = MASKS.get(&kind) else { return or_promoted(text, |name| value(kind, name)) };
    let bit = |name: &str| match name {
        "None" | "NoneARM" => Some(0),
        "FlagIsPublic" => Some(3),
        _ => bits.iter().find(|(_, known)| known == name).map(|&(bit, _)| bit),
    };
    text.split('|').try_fold(0, |mask, name| Some(mask | or_promoted(name, bit)?))
}

/// The name of an enumerant or a mask, unless the grammar lacks it or one of its bits.
pub fn enumerant_name(kind: Kind, word: u32) -> Option<String> {
    let Some(bits) = MASKS.get(&kind) else { return value_name(kind, word) };
    let set: Vec<&str> = bits.iter().filter(|(bit, _)| word & bit != 0).map(|(_, name)| name.as_str()).collect();
    let none = match kind {
        Kind::CooperativeMatrixOperands | Kind::RayFlags => "NoneKHR",
        Kind::TensorOperands => "NoneARM",
        _ => "None",
    };
    (set.len() == word.count_ones() as usize).then(|| if word == 0 { none.to_owned() } else { set.join("|") })
}

/// The number of an instruction in the extended set of that name.
pub fn extended_instruction(set: &str, name: &str) -> Option<u32> {
    ext_inst_table(set)?.iter().find(|inst| inst.opname == name).map(|inst| inst.opcode.into())
}

/// The instructions of one extended set.
pub(super) struct ExtendedSet {
    pub by_name: FxHashMap<&'static str, u32>,
    pub by_number: FxHashMap<u32, &'static ExtendedInstruction<'static>>,
    /// Its operands are all ids, and a later revision may add more of them.
    pub non_semantic: bool,
}

impl ExtendedSet {
    pub fn named(name: &str) -> Option<Self> {
        // This one set has its revision in its name.
        let reflection = "NonSemantic.ClspvReflection";
        let table = ext_inst_table(if name.starts_with(reflection) { reflection } else { name })?;
        Some(Self {
            by_name: table.iter().map(|inst| (inst.opname, inst.opcode.into())).collect(),
            by_number: table.iter().map(|inst| (inst.opcode.into(), inst)).collect(),
            non_semantic: name.starts_with("NonSemantic."),
        })
    }
}
