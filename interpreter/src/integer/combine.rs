//! The commutative operations of atomics and group reductions.

use dissent_case::Scalar;

use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Add,
    Mul,
    SMin,
    UMin,
    SMax,
    UMax,
    And,
    Or,
    Xor,
}

impl Combine {
    pub fn identity(self, scalar: Scalar) -> Value {
        Value::Exact(match self {
            Self::Add | Self::UMax | Self::Or | Self::Xor => 0,
            Self::Mul => 1,
            Self::UMin | Self::And => scalar.mask(),
            Self::SMin => scalar.mask() >> 1,
            Self::SMax => (scalar.mask() >> 1) + 1,
        })
    }

    #[inline]
    pub fn values(self, scalar: Scalar, a: Value, b: Value) -> Value {
        let (Value::Exact(x), Value::Exact(y)) = (a, b) else { return Value::unknown(&[a, b]) };
        let bits = match self {
            Self::Add => x.wrapping_add(y),
            Self::Mul => x.wrapping_mul(y),
            Self::SMin => scalar.sign_extend(x).min(scalar.sign_extend(y)) as u64,
            Self::UMin => x.min(y),
            Self::SMax => scalar.sign_extend(x).max(scalar.sign_extend(y)) as u64,
            Self::UMax => x.max(y),
            Self::And => x & y,
            Self::Or => x | y,
            Self::Xor => x ^ y,
        };
        Value::Exact(bits & scalar.mask())
    }
}
