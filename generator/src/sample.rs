//! Draws the numbers of constants and inputs, with a liking for the edges of their types.

use dissent_case::Scalar;

use crate::{dice::Dice, value::Facts};

/// What a number may be beyond its facts.
#[derive(Clone, Copy)]
pub struct Sampler<'a> {
    /// Integers to come near to.
    pub hints: &'a [u64],
    /// Whether a float of which nothing is known may be infinite or NaN.
    pub specials: bool,
}

impl Sampler<'_> {
    #[inline]
    pub fn bits(self, dice: &mut Dice, scalar: Scalar, facts: Facts) -> u64 {
        match facts {
            Facts::Int { low, high } => self.int_in(dice, scalar, low, high),
            Facts::Float(span) => match span.grid {
                Some(grid) => on_grid(dice, scalar, span.low, span.high, grid.fraction),
                None => real(dice, scalar, span.low.into(), span.high.into()),
            },
            Facts::Unknown if scalar.is_float() => self.float(dice, scalar),
            Facts::Unknown if scalar == Scalar::Bool => dice.below(2).into(),
            Facts::Unknown => self.int(dice, scalar),
        }
    }

    #[inline]
    fn int(self, dice: &mut Dice, scalar: Scalar) -> u64 {
        let width = u64::from(scalar.width());
        let (choice, sign) = (dice.bits(), 1 << (width - 1));
        let (kind, detail) = (choice & 15, choice >> 8);
        let (power, nudge) = (1u64 << (detail & (width - 1)), [0, 0, 1, u64::MAX][(choice >> 4 & 3) as usize]);
        let bits = match kind {
            0..3 => detail % 9,
            3 => (detail % 8).wrapping_neg(),
            4 | 5 => [0, 1, u64::MAX, sign, sign - 1, sign + 1, width - 1, width][(detail & 7) as usize],
            6 | 7 => power.wrapping_add(nudge),
            8 => [power.wrapping_neg(), !power, 0xff << (detail & (width - 8)), power - 1][(choice >> 6 & 3) as usize],
            9 => detail & 0xff,
            10 | 11 if !self.hints.is_empty() => {
                // Half of these come from the latest few.
                let reach = if kind == 10 { self.hints.len().min(3) } else { self.hints.len() };
                self.hints[self.hints.len() - 1 - dice.index(reach)].wrapping_add(nudge)
            }
            _ => dice.bits(),
        };
        bits & scalar.mask()
    }

    fn int_in(self, dice: &mut Dice, scalar: Scalar, low: u64, high: u64) -> u64 {
        let bits = self.int(dice, scalar);
        match dice.below(6) {
            _ if (low..=high).contains(&bits) => bits,
            0 => low,
            1 => high,
            _ => low + dice.bits() % (high - low + 1),
        }
    }

    /// Any bits, but mostly those at which rounding, overflow or flushing sets in.
    fn float(self, dice: &mut Dice, scalar: Scalar) -> u64 {
        let mantissa = match scalar {
            Scalar::F16 => 10,
            Scalar::F32 => 23,
            _ => 52,
        };
        let (sign, smallest_normal) = (1 << (scalar.width() - 1), 1u64 << mantissa);
        let infinity = sign - smallest_normal;
        let magnitude = match dice.below(16) {
            0 => 0,
            1 if self.specials => dice.pick(&[infinity, infinity, infinity | smallest_normal >> 1, sign - 1]),
            2 if self.specials => dice.pick(&[infinity - 1, infinity - smallest_normal, infinity]),
            3 => dice.pick(&[1, smallest_normal - 1, smallest_normal, smallest_normal >> 1]),
            4 => {
                let last_with_halves = scalar.nearest((1u64 << (mantissa - dice.below(2))) as f64);
                last_with_halves + u64::from(dice.below(5)) - 1
            }
            5 if self.specials => dice.bits() % infinity,
            _ => real(dice, scalar, 0.0, if scalar == Scalar::F16 { 100.0 } else { 1e9 }),
        };
        if dice.flip() { magnitude | sign } else { magnitude }
    }
}

fn on_grid(dice: &mut Dice, scalar: Scalar, low: f32, high: f32, fraction: u8) -> u64 {
    let scale = f32::from(1u16 << dice.below(2 * u32::from(fraction) + 1).min(fraction.into()));
    let (first, last) = ((low * scale) as i32, (high * scale) as i32);
    let steps = if dice.flip() { dice.signed(first, last) } else { dice.signed(-4, 4) };
    scalar.nearest((steps as f32 / scale).clamp(low, high).into())
}

/// A normal number or zero from `low` to `high`, at the full precision of its type.
fn real(dice: &mut Dice, scalar: Scalar, low: f64, high: f64) -> u64 {
    let unit = (dice.bits() >> 11) as f64 / (1u64 << 53) as f64;
    let anywhere = low + (high - low) * unit;
    let sign = if dice.flip() { -1.0 } else { 1.0 };
    let (number, is_edge) = match dice.below(10) {
        0 | 1 => (f64::from(dice.signed(-9, 9)) / 2.0, true),
        2 => (sign * f64::from(1u32 << dice.below(32)) / f64::from(dice.pick(&[1, 1, 256])), true),
        3 => (dice.pick(&[low, high]), true),
        4 => (anywhere.round() + dice.pick(&[0.0, 0.5]), true),
        5 | 6 => (sign * (1.0 + unit) * f64::from(1u32 << dice.below(14)) / 128.0, false),
        _ => (anywhere, false),
    };
    let mut bits = scalar.nearest(number);
    if is_edge && number != 0.0 && dice.chance(25) {
        bits = (bits + 2 * u64::from(dice.below(2))).saturating_sub(1);
    }
    let is_fit = |&bits: &u64| {
        let number = scalar.to_f64(bits);
        (low..=high).contains(&number) && (number == 0.0 || number.abs() >= 1.0 / 8192.0)
    };
    [bits, scalar.nearest(anywhere)].into_iter().find(is_fit).unwrap_or_else(|| scalar.nearest(low.midpoint(high)))
}
