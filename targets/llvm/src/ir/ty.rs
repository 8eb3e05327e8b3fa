//! The LLVM types that a translated value may have.

use std::fmt;

use dissent_case::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Float,
    Pointer,
}

/// A scalar, or with `len` above 1 a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub kind: Kind,
    pub width: u32,
    pub len: u32,
}

pub const BOOL: Ty = Ty::int(1);
pub const I8: Ty = Ty::int(8);
pub const I16: Ty = Ty::int(16);
pub const I32: Ty = Ty::int(32);
pub const I64: Ty = Ty::int(64);
pub const I128: Ty = Ty::int(128);
pub const F16: Ty = I16.float();
pub const F32: Ty = I32.float();
pub const F64: Ty = I64.float();
pub const PTR: Ty = Ty { kind: Kind::Pointer, width: 64, len: 1 };
pub const INT4: Ty = I32.times(4);
pub const FLOAT4: Ty = F32.times(4);

impl Ty {
    pub const fn int(width: u32) -> Self {
        Self { kind: Kind::Int, width, len: 1 }
    }

    pub const fn of(scalar: Scalar) -> Self {
        if scalar.is_float() { Self::int(scalar.width()).float() } else { Self::int(scalar.width()) }
    }

    pub const fn times(self, len: u32) -> Self {
        Self { len, ..self }
    }

    pub const fn scalar(self) -> Self {
        self.times(1)
    }

    pub const fn wide(self, width: u32) -> Self {
        Self { width, ..self }
    }

    pub const fn float(self) -> Self {
        Self { kind: Kind::Float, ..self }
    }

    pub const fn integer(self) -> Self {
        Self { kind: Kind::Int, ..self }
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// The bits of one component, or the low 64 of them.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width.min(64))
    }

    /// The type in memory, where a boolean takes a byte.
    pub fn stored(self) -> Self {
        self.wide(self.width.max(8))
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.stored().width / 8) * u64::from(self.len)
    }

    /// The bits of a float's fraction.
    pub fn fraction_bits(self) -> u32 {
        match self.width {
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }

    /// The type's part in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let letter = if self.is_float() { 'f' } else { 'i' };
        if self.len > 1 { format!("v{}{letter}{}", self.len, self.width) } else { format!("{letter}{}", self.width) }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.width) {
            _ if self.len > 1 => write!(f, "<{} x {}>", self.len, self.scalar()),
            (Kind::Int, 32) => f.write_str("i32"),
            (Kind::Int, width) => write!(f, "i{width}"),
            (Kind::Float, 16) => f.write_str("half"),
            (Kind::Float, 32) => f.write_str("float"),
            (Kind::Float, _) => f.write_str("double"),
            (Kind::Pointer, _) => f.write_str("ptr"),
        }
    }
}
