//! An instruction without its operands: the unit in which coverage is counted, bugs are named and triggers avoided.

use std::fmt;

use crate::{
    Index, Inst, Op, Scalar,
    grammar::{ExtSet, OperandKind},
    spirv::{GlslStd450Op, OpenclStd100Op},
};

/// A core or extended instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Opcode {
    Core(Op),
    Glsl(GlslStd450Op),
    OpenCl(OpenclStd100Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom {
    pub opcode: Opcode,
    /// The scalar that it works on: the result's, unless that is a bool or no scalar; then the first data operand's.
    pub scalar: Option<Scalar>,
    /// The group operation, or the mask of loop, selection or function control or of image operands; else 0.
    pub variant: u32,
}

impl Opcode {
    pub fn of(inst: &Inst, index: &Index) -> Self {
        let extended = match (inst.op, index.decoder.set(inst.arg(0))) {
            (Op::ExtInst, ExtSet::Glsl) => GlslStd450Op::from_u32(inst.word(1)).map(Self::Glsl),
            (Op::ExtInst, ExtSet::OpenCl) => OpenclStd100Op::from_u32(inst.word(1)).map(Self::OpenCl),
            _ => None,
        };
        extended.unwrap_or(Self::Core(inst.op))
    }
}

impl Atom {
    pub fn of(inst: &Inst, index: &Index) -> Self {
        let (mut operand, mut variant) = (None, 0);
        index.decoder.operands(inst, |kind, words| match kind {
            OperandKind::IdRef => operand = operand.or_else(|| index.scalar(index.type_of(inst.arg(words.start)))),
            OperandKind::GroupOperation
            | OperandKind::LoopControl
            | OperandKind::SelectionControl
            | OperandKind::FunctionControl
            | OperandKind::ImageOperands => variant = inst.word(words.start),
            _ => {}
        });
        let result = index.scalar(inst.ty);
        let scalar = result.filter(|&scalar| scalar != Scalar::Bool).or(operand).or(result);
        Self { opcode: Opcode::of(inst, index), scalar, variant }
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(op) => write!(f, "{op}"),
            Self::Glsl(op) => write!(f, "{op:?}"),
            Self::OpenCl(op) => write!(f, "{op:?}"),
        }
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Some(scalar) => write!(f, "{scalar} {}", self.opcode),
            None => write!(f, "{}", self.opcode),
        }
    }
}
