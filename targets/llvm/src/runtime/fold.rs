//! The arithmetic of group operations: reductions and scans over the values of a meeting.

use dissent_case::Op;

use super::{ballot::has_bit, scheduler::each_present};
use crate::ir::{BOOL, Header, I32, INT4, Ir, PTR, Ty, Val};

/// `(total, values, components, from, to, partition)`: combines the vectors of those present in a range of positions.
/// `partition` is the address of a ballot, or null for everyone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fold(pub Combine, pub Ty);

impl Fold {
    pub fn name(self) -> String {
        format!("dissent.fold.{:?}.{}", self.0, self.1.suffix())
    }

    pub fn define(self, ir: &Ir) {
        let Self(combine, ty) = self;
        ir.define(Header::new(&self.name(), None, &[PTR, PTR, I32, I32, I32, PTR]), |args| {
            let (totals, values, len, partition) = (args[0], args[1], args[2], args[5]);
            let (members, empty) = (ir.var(ir.zero(INT4).like(-1)), ir.var(ir.bits(BOOL, 1)));
            ir.when(partition.ne(0), || members.set(partition.load(INT4)));
            ir.each(0, len, |component| totals.element(component, ty.bytes()).store(combine.identity(ir.zero(ty))));
            each_present(args[3], args[4], |at| {
                ir.when(has_bit(members.address, at), || {
                    ir.each(0, len, |component| {
                        let total = totals.element(component, ty.bytes());
                        let value = values.element(at * len + component, ty.bytes()).load(ty);
                        // The identity is only for an empty range: it would turn −0 into +0, and NaN into infinity.
                        total.store(combine.apply(total.load(ty), value).unless(empty.get(), value));
                    });
                    empty.set(0);
                });
            });
            ir.ret(None);
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Add,
    Multiply,
    Min,
    Max,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
}

impl Combine {
    pub fn of(op: Op) -> Option<Self> {
        let name = op.name().strip_prefix("Group")?;
        Some(match name.trim_start_matches("NonUniform").trim_end_matches("KHR") {
            "IAdd" | "FAdd" => Self::Add,
            "IMul" | "FMul" => Self::Multiply,
            "SMin" | "FMin" => Self::Min,
            "SMax" | "FMax" => Self::Max,
            "UMin" => Self::UnsignedMin,
            "UMax" => Self::UnsignedMax,
            "BitwiseAnd" | "LogicalAnd" => Self::And,
            "BitwiseOr" | "LogicalOr" => Self::Or,
            "BitwiseXor" | "LogicalXor" => Self::Xor,
            _ => return None,
        })
    }

    fn identity(self, like: Val) -> Val {
        let largest = like.ty.mask() >> 1;
        match self {
            Self::Add | Self::UnsignedMax | Self::Or | Self::Xor => like.like(0),
            Self::Multiply => like.like(1),
            Self::UnsignedMin | Self::And => like.like(-1),
            Self::Min if like.ty.is_float() => like.like(f64::INFINITY),
            Self::Max if like.ty.is_float() => like.like(f64::NEG_INFINITY),
            Self::Min => like.like(largest),
            Self::Max => like.like(!largest),
        }
    }

    fn apply<'a>(self, a: Val<'a>, b: Val<'a>) -> Val<'a> {
        match self {
            Self::Add => a + b,
            Self::Multiply => a * b,
            Self::Min if a.ty.is_float() => a.ignoring_nan("minnum", b),
            Self::Max if a.ty.is_float() => a.ignoring_nan("maxnum", b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::UnsignedMin => a.paired("umin", b),
            Self::UnsignedMax => a.paired("umax", b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}
