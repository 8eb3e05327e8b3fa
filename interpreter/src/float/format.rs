//! Binary floating-point formats, and rounding to them.

use dissent_case::Scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    /// Significant bits, the hidden one included.
    pub precision: i32,
    /// The exponent of the smallest normal number.
    pub min_exponent: i32,
    pub max: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Nearest,
    Zero,
    Up,
    Down,
}

/// A real number: the f64 nearest to it, and something with the sign of what that leaves over.
#[derive(Clone, Copy, Debug)]
pub struct Unrounded {
    pub near: f64,
    pub rest: f64,
}

impl Format {
    pub const F16: Self = Self { precision: 11, min_exponent: -14, max: 65504.0 };
    pub const F32: Self = Self { precision: 24, min_exponent: -126, max: f32::MAX as f64 };
    pub const F64: Self = Self { precision: 53, min_exponent: -1022, max: f64::MAX };
    /// SPIR-V, "Relaxed Precision".
    pub const RELAXED: Self = Self { max: 16384.0, ..Self::F16 };
    /// Vulkan promises doubles only the precision of singles.
    pub const VULKAN_F64: Self = Self { precision: 24, max: f64::from_bits(0x7fef_ffff_e000_0000), ..Self::F64 };

    pub fn of(scalar: Scalar) -> Self {
        match scalar {
            Scalar::F16 => Self::F16,
            Scalar::F64 => Self::F64,
            _ => Self::F32,
        }
    }

    pub fn min_normal(self) -> f64 {
        power_of_two(self.min_exponent)
    }

    /// The largest relative error of one rounding in any direction.
    pub fn epsilon(self) -> f64 {
        power_of_two(1 - self.precision)
    }

    /// The gap between the numbers of this format from the magnitude of `x` upwards.
    pub fn ulp(self, x: f64) -> f64 {
        power_of_two(exponent(x).clamp(self.min_exponent, 1023) + 1 - self.precision)
    }

    /// A quick test for zero and the normal numbers of this format.
    #[inline]
    pub fn holds(self, x: f64) -> bool {
        let unused = (1 << (53 - self.precision)) - 1;
        x == 0.0 || (x.to_bits() & unused == 0 && exponent(x) >= self.min_exponent && x.abs() <= self.max)
    }

    pub fn round(self, x: impl Into<Unrounded>, direction: Direction) -> f64 {
        self.round_unrounded(x.into(), direction)
    }

    fn round_unrounded(self, Unrounded { near, rest }: Unrounded, direction: Direction) -> f64 {
        if rest == 0.0 && (self.holds(near) || near.is_infinite()) {
            return near;
        }
        let direction = match direction {
            Direction::Zero if near.is_sign_negative() => Direction::Up,
            Direction::Zero => Direction::Down,
            other => other,
        };
        let neighbour = if rest > 0.0 { near.next_up() } else { near.next_down() };
        if self.precision == 53 {
            let moves = (direction == Direction::Up && rest > 0.0) || (direction == Direction::Down && rest < 0.0);
            return if moves { neighbour } else { near };
        }
        // Rounding to odd first keeps the second rounding from differing from a direct one.
        let odd = if rest != 0.0 && near.to_bits() & 1 == 0 { neighbour } else { near };
        let ulp = self.ulp(odd);
        let rounded = ulp
            * match direction {
                Direction::Up => (odd / ulp).ceil(),
                Direction::Down => (odd / ulp).floor(),
                _ => (odd / ulp).round_ties_even(),
            };
        let inwards = if odd > 0.0 { Direction::Down } else { Direction::Up };
        match rounded.abs() > self.max {
            false => rounded,
            true if direction == inwards => self.max.copysign(odd),
            true => f64::INFINITY.copysign(odd),
        }
    }
}

impl From<f64> for Unrounded {
    fn from(near: f64) -> Self {
        Self { near, rest: 0.0 }
    }
}

impl Unrounded {
    pub fn integer(number: i128) -> Self {
        match i32::try_from(number) {
            Ok(small) => f64::from(small).into(),
            Err(_) => Self { near: number as f64, rest: (number - number as f64 as i128) as f64 },
        }
    }

    pub fn sum(a: f64, b: f64) -> Self {
        let near = a + b;
        let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
        Self::checked(near, [a, b], small - (near - large))
    }

    pub fn product(a: f64, b: f64) -> Self {
        let near = a * b;
        let is_short = |x: f64| x.to_bits().trailing_zeros() >= 27;
        let rest = if a == 0.0 || b == 0.0 || (is_short(a) && is_short(b) && near.is_normal()) {
            0.0
        } else if near == 0.0 {
            1f64.copysign(near)
        } else {
            a.mul_add(b, -near)
        };
        Self::checked(near, [a, b], rest)
    }

    /// `near` as the result of an operation on `operands`, where infinity from finite ones is an overflow.
    pub fn checked(near: f64, operands: [f64; 2], rest: f64) -> Self {
        let overflowed = near.is_infinite() && operands.iter().all(|operand| operand.is_finite());
        let rest = match near.is_finite() {
            true => rest,
            false if overflowed => -near,
            false => 0.0,
        };
        Self { near, rest }
    }

    /// Orders real numbers, with -0 below +0.
    pub fn is_below(self, other: Self) -> bool {
        let order = self.near.total_cmp(&other.near);
        order.is_lt() || (order.is_eq() && self.rest < other.rest)
    }
}

/// The binary exponent; -1023 for zero and denormals.
#[inline]
pub fn exponent(x: f64) -> i32 {
    (x.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    match exponent {
        -1022..=1023 => f64::from_bits(((exponent + 1023) as u64) << 52),
        -1074..=-1023 => f64::from_bits(1 << (exponent + 1074)),
        1024.. => f64::INFINITY,
        _ => 0.0,
    }
}
