//! The scalar types, and how their bits read as numbers.

use half::f16;
use serde::{Deserialize, Serialize};

/// A scalar type. Values travel as `u64` bit patterns, zero-extended.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
}

impl Scalar {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn int(width: u32, signed: bool) -> Option<Self> {
        Self::ALL.iter().copied().find(|s| s.is_int() && s.width() == width && s.is_signed() == signed)
    }

    pub fn float(width: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|s| s.is_float() && s.width() == width)
    }

    pub const fn width(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::U8 | Self::I8 => 8,
            Self::U16 | Self::I16 | Self::F16 => 16,
            Self::U32 | Self::I32 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
        }
    }

    pub const fn bytes(self) -> usize {
        self.width().div_ceil(8) as usize
    }

    /// All bits of the type set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub const fn is_int(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.width();
        (bits << unused) as i64 >> unused
    }

    /// The integer that `bits` stand for, by this type's signedness.
    pub const fn to_int(self, bits: u64) -> i128 {
        if self.is_signed() { self.sign_extend(bits) as i128 } else { bits as i128 }
    }

    /// The number that `bits` stand for; exact for floats.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ => self.to_int(bits) as f64,
        }
    }

    /// The bits of the value nearest to `number`, ties to even. Integers truncate and wrap.
    pub fn nearest(self, number: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f32(round_to_odd(number)).to_bits().into(),
            Self::F32 => (number as f32).to_bits().into(),
            Self::F64 => number.to_bits(),
            _ => number as i128 as u64 & self.mask(),
        }
    }

    /// Reads one value from the start of `bytes`, little-endian.
    pub fn read(self, bytes: &[u8]) -> u64 {
        bytes[..self.bytes()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// Appends one value to `bytes`, little-endian.
    pub fn push(self, bits: u64, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }

    /// A value as a report shows it.
    pub fn show(self, bits: u64) -> String {
        match self {
            Self::Bool => (bits != 0).to_string(),
            Self::F16 | Self::F32 => format!("{:?}", self.to_f64(bits) as f32),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
            _ if self.to_int(bits).unsigned_abs() < 1 << 16 => self.to_int(bits).to_string(),
            _ => format!("{bits:#x}"),
        }
    }
}

/// Narrows to f32 so that a second rounding, to f16, equals one direct rounding. `half` alone rounds twice.
fn round_to_odd(number: f64) -> f32 {
    let near = number as f32;
    if f64::from(near) == number || !near.is_finite() || near.to_bits() & 1 == 1 {
        near
    } else if f64::from(near) < number {
        near.next_up()
    } else {
        near.next_down()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn f16_rounds_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(Scalar::F16.nearest(tie), 0x3c00);
        assert_eq!(Scalar::F16.nearest(tie + 2f64.powi(-40)), 0x3c01);
    }
}
