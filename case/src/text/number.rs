//! Literal numbers, read as `spirv-as` reads them and printed so that every bit comes back.

use crate::{Inst, Op, Scalar, spirv::FPEncoding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Int { width: u8, signed: bool },
    Float(Float),
}

/// A binary floating-point format, by the widths of its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Float {
    exponent: u8,
    fraction: u8,
}

impl Number {
    pub const WORD: Self = Self::Int { width: 32, signed: false };
    pub const F32: Self = Self::Float(Float::SINGLE);

    pub fn of_type(ty: &Inst) -> Option<Self> {
        let float = |exponent, fraction| Some(Self::Float(Float { exponent, fraction }));
        match (ty.op, ty.args.as_slice()) {
            (Op::TypeInt, &[width @ 1..=64, signed]) => Some(Self::Int { width: width as u8, signed: signed != 0 }),
            (Op::TypeFloat, &[width]) => Scalar::float(width).map(Self::of_scalar),
            (Op::TypeFloat, &[_, encoding]) => match FPEncoding::from_u32(encoding)? {
                FPEncoding::BFloat16KHR => float(8, 7),
                FPEncoding::Float8E4M3EXT => float(4, 3),
                FPEncoding::Float8E5M2EXT => float(5, 2),
            },
            _ => None,
        }
    }

    pub fn of_scalar(scalar: Scalar) -> Self {
        match scalar {
            Scalar::F16 => Self::Float(Float { exponent: 5, fraction: 10 }),
            Scalar::F32 => Self::F32,
            Scalar::F64 => Self::Float(Float::DOUBLE),
            _ => Self::Int { width: scalar.bytes() as u8 * 8, signed: scalar.is_signed() },
        }
    }

    fn width(self) -> u32 {
        match self {
            Self::Int { width, .. } => width.into(),
            Self::Float(float) => (1 + float.exponent + float.fraction).into(),
        }
    }

    pub fn words(self) -> usize {
        self.width().div_ceil(32) as usize
    }

    /// The bits of a literal; a signed one is extended to 64.
    pub fn parse(self, text: &str) -> Option<u64> {
        let (negative, digits) = split_sign(text);
        let hex = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X"));
        let unused = 64 - self.width();
        let (signed, magnitude) = match (self, hex) {
            _ if hex.unwrap_or(digits).starts_with(['+', '-']) => return None,
            (Self::Float(float), Some(hex)) => return float.parse_hex(hex).map(|bits| float.signed(negative, bits)),
            (Self::Float(float), None) => return float.parse_decimal(digits).map(|bits| float.signed(negative, bits)),
            (Self::Int { signed, .. }, Some(hex)) => (signed, u64::from_str_radix(hex, 16).ok()?),
            (Self::Int { signed, .. }, None) => {
                (signed, u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok()?)
            }
        };
        let all = u64::MAX >> unused;
        match (signed, negative) {
            (false, _) => (magnitude <= all && !(negative && magnitude != 0)).then_some(magnitude),
            (true, true) => (magnitude <= all / 2 + 1).then_some(magnitude.wrapping_neg()),
            (true, false) if hex.is_some() => {
                (magnitude <= all).then_some(((magnitude << unused) as i64 >> unused) as u64)
            }
            (true, false) => (magnitude <= all / 2).then_some(magnitude),
        }
    }

    /// The literal that these words hold, unless their unused bits are not what the specification asks (2.2.1).
    pub fn show(self, words: u64) -> Option<String> {
        let unused = 64 - self.width();
        let stored = u64::MAX >> (64 - 32 * self.words());
        let extended = (words << unused) as i64 >> unused;
        match self {
            Self::Int { signed: true, .. } => (extended as u64 & stored == words).then(|| extended.to_string()),
            _ if words > u64::MAX >> unused => None,
            Self::Int { .. } => Some(words.to_string()),
            Self::Float(float) => Some(float.show(words)),
        }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = match self {
            Self::Int { signed: true, .. } => "signed integer",
            Self::Int { .. } => "unsigned integer",
            Self::Float(_) => "float",
        };
        write!(f, "{kind} of {} bits", self.width())
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    text.strip_prefix('-').map_or((false, text.strip_prefix('+').unwrap_or(text)), |rest| (true, rest))
}

impl Float {
    const SINGLE: Self = Self { exponent: 8, fraction: 23 };
    pub const DOUBLE: Self = Self { exponent: 11, fraction: 52 };

    fn bias(self) -> i64 {
        (1 << (self.exponent - 1)) - 1
    }

    fn signed(self, negative: bool, bits: u64) -> u64 {
        u64::from(negative) << (self.exponent + self.fraction) | bits
    }

    /// Encodes `significand * 2^power`, rounding toward zero. The power after the largest gives infinity and the NaNs.
    fn encode(self, significand: u128, power: i64) -> Option<u64> {
        let Some(top) = significand.checked_ilog2() else { return Some(0) };
        let exponent = (power + i64::from(top)).max(1 - self.bias());
        let shift = exponent - i64::from(self.fraction) - power;
        let kept = if shift < 0 { significand << -shift } else { significand >> shift.min(127) };
        // A normal number's leading bit carries into the exponent field.
        (exponent <= self.bias() + 1).then(|| (((exponent + self.bias() - 1) as u64) << self.fraction) + kept as u64)
    }

    /// The inverse of [`Self::encode`], without the sign.
    fn decode(self, bits: u64) -> (u64, i64) {
        let field = (bits >> self.fraction & ((1 << self.exponent) - 1)) as i64;
        let significand = bits & ((1 << self.fraction) - 1) | u64::from(field != 0) << self.fraction;
        (significand, field.max(1) - self.bias() - i64::from(self.fraction))
    }

    fn parse_hex(self, text: &str) -> Option<u64> {
        let (digits, power) = text.split_once(['p', 'P'])?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = fraction.trim_end_matches('0');
        let significand = u128::from_str_radix(&format!("0{whole}{fraction}"), 16).ok().filter(|&n| n < 1 << 126)?;
        self.encode(significand, i64::from(power.parse::<i32>().ok()?) - 4 * fraction.len() as i64)
    }

    /// Like `spirv-as`, reads a narrow float as an f32 and then drops bits.
    fn parse_decimal(self, text: &str) -> Option<u64> {
        if self == Self::DOUBLE {
            return text.parse().ok().filter(|number: &f64| number.is_finite()).map(f64::to_bits);
        }
        let single = text.parse().ok().filter(|number: &f32| number.is_finite())?;
        let (significand, power) = Self::SINGLE.decode(single.to_bits().into());
        // E4M3 has no infinity, so its top exponent holds numbers.
        let finite = |bits: &u64| (*bits >> self.fraction) as i64 <= 2 * self.bias() || self.exponent == 4;
        self.encode(significand.into(), power).filter(finite)
    }

    /// Decimal for zero and normal numbers, hexadecimal for the rest.
    fn show(self, bits: u64) -> String {
        let (significand, power) = self.decode(bits);
        let normal = significand >> self.fraction == 1 && power + i64::from(self.fraction) <= self.bias();
        if !normal && significand != 0 {
            return self.show_hex(bits);
        }
        let decimal = match Self::SINGLE.encode(significand.into(), power).filter(|_| self != Self::DOUBLE) {
            Some(single) => format!("{:?}", f32::from_bits(single as u32)),
            None => format!("{:?}", f64::from_bits(bits).abs()),
        };
        format!("{}{}", self.sign(bits), decimal.strip_suffix(".0").unwrap_or(&decimal))
    }

    pub fn show_hex(self, bits: u64) -> String {
        let (significand, power) = self.decode(bits);
        let Some(top) = significand.checked_ilog2() else { return format!("{}0x0p+0", self.sign(bits)) };
        let digits = format!("0x1.{:016x}", significand << (63 - top) << 1);
        format!(
            "{}{}p{:+}",
            self.sign(bits),
            digits.trim_end_matches('0').trim_end_matches('.'),
            power + i64::from(top)
        )
    }

    fn sign(self, bits: u64) -> &'static str {
        if bits >> (self.exponent + self.fraction) == 1 { "-" } else { "" }
    }
}
