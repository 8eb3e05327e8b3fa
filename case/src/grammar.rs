//! The SPIR-V grammar: `rspirv`'s tables, indexed for constant-time look-up and completed where they lag.

use std::{fmt, sync::LazyLock};

pub use rspirv::grammar::{LogicalOperand, OperandKind, OperandQuantifier};
use rspirv::{dr::Operand, grammar, spirv};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use strum::VariantArray;

include!(concat!(env!("OUT_DIR"), "/enums.rs"));

macro_rules! numbered {
    ($($name:ident),*) => {$(
        impl $name {
            pub const ALL: &[Self] = Self::VARIANTS;

            pub fn from_u32(number: u32) -> Option<Self> {
                Self::from_repr(number.try_into().ok()?)
            }

            /// The name in the specification, without an `Op` prefix.
            pub fn name(self) -> &'static str {
                self.into()
            }

            /// The same enumerant in `rspirv`, unless it is newer than that library.
            fn upstream(self) -> Option<spirv::$name> {
                spirv::$name::from_u32(self as u32)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u16(*self as u16)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::from_repr(u16::deserialize(deserializer)?)
                    .ok_or_else(|| D::Error::custom(concat!("unknown ", stringify!($name))))
            }
        }
    )*};
}
numbered!(Op, Capability);

const fn one(kind: OperandKind) -> LogicalOperand {
    LogicalOperand { kind, quantifier: OperandQuantifier::One }
}

const IMAGE_GATHER_QCOM: &[LogicalOperand] = &[
    one(OperandKind::IdResultType),
    one(OperandKind::IdResult),
    one(OperandKind::IdRef),
    one(OperandKind::IdRef),
    one(OperandKind::IdRef),
    one(OperandKind::IdRef),
    LogicalOperand { kind: OperandKind::ImageOperands, quantifier: OperandQuantifier::ZeroOrOne },
];

/// A result that is computed from ids.
const FROM_IDS: &[LogicalOperand] = &[
    one(OperandKind::IdResultType),
    one(OperandKind::IdResult),
    one(OperandKind::IdRef),
    LogicalOperand { kind: OperandKind::IdRef, quantifier: OperandQuantifier::ZeroOrMore },
];

/// The instructions that `rspirv` lacks, with their operands and capabilities.
const NEWER: &[(Op, &[LogicalOperand], &[Capability])] = {
    use Capability::*;
    &[
        (Op::ImageGatherQCOM, IMAGE_GATHER_QCOM, &[ImageGatherLinearQCOM, ImageGatherExtendedModesQCOM]),
        (Op::TypeTokenINTEL, &[one(OperandKind::IdResult)], &[TokenTypeINTEL]),
        (Op::ClampConvertFToFINTEL, FROM_IDS, &[FloatConversionsFtoFINTEL]),
        (Op::StochasticRoundFToFINTEL, FROM_IDS, &[FloatConversionsFtoFINTEL]),
        (Op::ClampStochasticRoundFToFINTEL, FROM_IDS, &[FloatConversionsFtoFINTEL]),
        (Op::ClampStochasticRoundFToSINTEL, FROM_IDS, &[FloatConversionsFtoSINTEL]),
        (Op::ClampConvertFToSINTEL, FROM_IDS, &[FloatConversionsFtoSINTEL]),
        (Op::ComplexFMulINTEL, FROM_IDS, &[ComplexFloatMulDivINTEL]),
        (Op::ComplexFDivINTEL, FROM_IDS, &[ComplexFloatMulDivINTEL]),
    ]
};

#[derive(Clone, Copy, Default)]
struct Row {
    has_type: bool,
    has_result: bool,
    operands: &'static [LogicalOperand],
    capabilities: &'static [spirv::Capability],
}

impl Row {
    fn new(all: &'static [LogicalOperand], capabilities: &'static [spirv::Capability]) -> Self {
        let has = |kind| all.iter().take(2).any(|operand| operand.kind == kind);
        let (has_type, has_result) = (has(OperandKind::IdResultType), has(OperandKind::IdResult));
        Self { has_type, has_result, operands: &all[usize::from(has_type) + usize::from(has_result)..], capabilities }
    }
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut rows = vec![Row::default(); Op::ALL.last().map_or(0, |&op| op as usize + 1)];
    for &(op, operands, _) in NEWER {
        rows[op as usize] = Row::new(operands, &[]);
    }
    for inst in grammar::INSTRUCTION_TABLE.iter() {
        rows[inst.opcode as usize] = Row::new(inst.operands, inst.capabilities);
    }
    rows
});

fn ours(capabilities: impl IntoIterator<Item = spirv::Capability>) -> Vec<Capability> {
    capabilities.into_iter().filter_map(|capability| Capability::from_u32(capability as u32)).collect()
}

impl Op {
    pub fn has_type(self) -> bool {
        ROWS[self as usize].has_type
    }

    pub fn has_result(self) -> bool {
        ROWS[self as usize].has_result
    }

    /// The operands after the result type and result id.
    pub fn operands(self) -> &'static [LogicalOperand] {
        ROWS[self as usize].operands
    }

    /// The capabilities of which any one enables this instruction.
    pub fn capabilities(self) -> Vec<Capability> {
        match NEWER.iter().find(|row| row.0 == self) {
            Some(row) => row.2.to_vec(),
            None => ours(ROWS[self as usize].capabilities.iter().copied()),
        }
    }

    pub fn is_type(self) -> bool {
        self.upstream().map_or(self == Self::TypeTokenINTEL, spirv::Op::is_type)
    }

    /// Whether this declares a constant, specialization constants included.
    pub fn is_constant(self) -> bool {
        self.upstream().is_some_and(spirv::Op::is_constant)
    }

    pub fn is_annotation(self) -> bool {
        self.upstream().is_some_and(spirv::Op::is_annotation)
    }

    pub fn is_debug(self) -> bool {
        self.upstream().is_some_and(spirv::Op::is_debug)
    }

    pub fn is_terminator(self) -> bool {
        self.upstream().is_some_and(grammar::reflect::is_block_terminator)
    }
}

impl Capability {
    /// The capabilities that declaring this one also declares (one level).
    pub fn implies(self) -> Vec<Capability> {
        self.upstream().map_or_else(Vec::new, |known| ours(Operand::Capability(known).required_capabilities()))
    }

    /// The extensions of which any one brings this capability. Some are also core in later versions.
    pub fn extensions(self) -> Vec<&'static str> {
        match self {
            Self::ImageGatherLinearQCOM | Self::ImageGatherExtendedModesQCOM => vec!["SPV_QCOM_image_processing3"],
            Self::TokenTypeINTEL => vec!["SPV_INTEL_token_type"],
            Self::Float4E2M1INTEL | Self::Float4E2M1CooperativeMatrixINTEL => vec!["SPV_INTEL_float4"],
            Self::FloatConversionsFtoFINTEL | Self::FloatConversionsFtoSINTEL => vec!["SPV_INTEL_fp_conversions"],
            Self::ComplexFloatMulDivINTEL => vec!["SPV_INTEL_complex_float_mul_div"],
            _ => self.upstream().map_or_else(Vec::new, |known| Operand::Capability(known).required_extensions()),
        }
    }
}

/// The operands that follow an enumerant or a mask, in order.
pub fn parameters(kind: OperandKind, word: u32) -> Vec<LogicalOperand> {
    // `rspirv` groups the parameters of a mask by type; the binary has them in the order of the bits.
    let each_bit = |operand: fn(u32) -> Operand| {
        let bits = (0..32).map(|bit| word & (1 << bit)).filter(|&bit| bit != 0);
        bits.flat_map(|bit| operand(bit).additional_operands()).collect()
    };
    let of = |operand: Option<Operand>| operand.map_or_else(Vec::new, |operand| operand.additional_operands());
    match kind {
        OperandKind::ImageOperands => each_bit(|bit| spirv::ImageOperands::from_bits_retain(bit).into()),
        OperandKind::LoopControl => each_bit(|bit| spirv::LoopControl::from_bits_retain(bit).into()),
        OperandKind::MemoryAccess => each_bit(|bit| spirv::MemoryAccess::from_bits_retain(bit).into()),
        OperandKind::TensorOperands => each_bit(|bit| spirv::TensorOperands::from_bits_retain(bit).into()),
        OperandKind::TensorAddressingOperands => {
            each_bit(|bit| spirv::TensorAddressingOperands::from_bits_retain(bit).into())
        }
        OperandKind::ExecutionMode => of(spirv::ExecutionMode::from_u32(word).map(Operand::from)),
        OperandKind::Decoration => of(spirv::Decoration::from_u32(word).map(Operand::from)),
        _ => Vec::new(),
    }
}

/// An extended instruction set, by what a module may assume of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExtSet {
    Glsl,
    OpenCl,
    /// `NonSemantic.*`: removing its instructions changes nothing.
    NonSemantic,
    Other,
}

impl ExtSet {
    pub const GLSL_NAME: &str = "GLSL.std.450";
    pub const OPENCL_NAME: &str = "OpenCL.std";

    pub fn named(name: &str) -> Self {
        match name {
            Self::GLSL_NAME => Self::Glsl,
            Self::OPENCL_NAME => Self::OpenCl,
            _ if name.starts_with("NonSemantic.") => Self::NonSemantic,
            _ => Self::Other,
        }
    }

    /// The operands after the instruction number, where some of them may be literals; otherwise all are ids.
    pub fn operands(self, number: u32) -> Option<&'static [LogicalOperand]> {
        static OPENCL: LazyLock<Vec<Option<&[LogicalOperand]>>> = LazyLock::new(|| {
            let operands = |number| Some(grammar::OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(number)?.operands);
            (0..256).map(operands).collect()
        });
        (self == Self::OpenCl).then(|| *OPENCL.get(number as usize)?).flatten()
    }
}
