//! What the reference knows of one scalar.

use dissent_case::{Allow, Scalar};

use crate::float::Real;

#[derive(Clone, Copy, Debug, PartialEq)]
// A tag of its own, rather than a spare value inside `Real`, lets values be copied in aligned words.
#[repr(u64)]
pub enum Value {
    /// These bits, zero-extended.
    Exact(u64),
    /// A float of which more must be said than its bits.
    Real(Real),
    /// An integer from the first to the second, such as the code of a normalised texel.
    Between(i32, i32),
    /// A pointer, an image or sampler, or an integer made from a pointer. Its bits are the device's choice.
    Address(Address),
    /// The device may choose.
    Unsettled,
    /// An undefined value.
    Poison,
}

/// A byte of a memory region, or a place near one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub region: u32,
    pub offset: i32,
}

impl Value {
    pub fn from_bool(truth: bool) -> Self {
        Self::Exact(truth.into())
    }

    pub fn start_of(region: u32) -> Self {
        Self::Address(Address { region, offset: 0 })
    }

    pub fn exact(self) -> Option<u64> {
        if let Self::Exact(bits) = self { Some(bits) } else { None }
    }

    /// The bits, if the value is of type `scalar` and can have no others.
    pub fn bits(self, scalar: Scalar) -> Option<u64> {
        if let Self::Real(real) = self { real.bits(scalar) } else { self.exact() }
    }

    /// The result of an operation that cannot be decided from its `operands`: poison if any of them is.
    pub fn unknown(operands: &[Self]) -> Self {
        if operands.iter().any(|operand| matches!(operand, Self::Poison)) { Self::Poison } else { Self::Unsettled }
    }

    /// "Any" of some booleans if `decisive` is true, and "all" if it is false. Poison is not cured.
    #[inline]
    pub fn decided_by(decisive: bool, booleans: impl Iterator<Item = Self>) -> Self {
        let (mut is_decided, mut is_open) = (false, false);
        for boolean in booleans {
            match boolean {
                Self::Exact(bit) => is_decided |= (bit != 0) == decisive,
                Self::Poison => return Self::Poison,
                _ => is_open = true,
            }
        }
        if is_open && !is_decided { Self::Unsettled } else { Self::from_bool(is_decided == decisive) }
    }

    /// A pointer moved by some bytes. One that strays by gigabytes is no longer followed.
    pub fn moved(self, bytes: i64) -> Self {
        match self {
            Self::Address(Address { region, offset }) => {
                let offset = i32::try_from(bytes.saturating_add(offset.into()));
                offset.map_or(Self::Unsettled, |offset| Self::Address(Address { region, offset }))
            }
            _ if bytes == 0 => self,
            _ => Self::unknown(&[self]),
        }
    }

    pub fn allow(self, scalar: Scalar) -> Allow {
        match self {
            Self::Exact(bits) => Allow::Exact(bits),
            Self::Real(real) => real.allow(scalar),
            Self::Between(low, high) => Allow::Between { low: low.into(), high: high.into() },
            Self::Address(_) | Self::Unsettled => Allow::Unsettled,
            Self::Poison => Allow::Poison,
        }
    }
}
