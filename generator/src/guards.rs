//! Integer operands within a range, guarded only where their facts do not suffice, and never always in the same way.

use dissent_case::{
    Op,
    spirv::{GlslStd450Op as Glsl, OpenclStd100Op as Cl},
};

use crate::{
    builder::Builder,
    types::Ty,
    value::{Facts, Spread, Value},
};

impl Builder<'_> {
    /// An integer from `low` to `high`, read as unsigned.
    pub fn int_in(&mut self, ty: Ty, low: u64, high: u64) -> Value {
        let facts = Facts::int(low, high);
        if self.probing {
            return self.source(ty, facts);
        }
        if low == high || self.dice.chance(self.plan.constant_share + 10) {
            return self.constant(ty, facts);
        }
        if let Some(fit) = self.find(|value| value.ty == ty && value.lies_in(low, high) && value.low() < value.high()) {
            return fit;
        }
        if self.dice.chance(25) {
            return self.input(ty, facts);
        }
        let x = self.value(ty);
        self.fit(x, low, high)
    }

    /// The same, and varying no more than `spread`.
    pub fn steady_int(&mut self, ty: Ty, low: u64, high: u64, spread: Spread) -> Value {
        if spread == Spread::Varying {
            return self.int_in(ty, low, high);
        }
        let known = if self.dice.flip() { self.find(|value| value.ty == ty && value.spread <= spread) } else { None };
        match known {
            Some(x) => self.fit(x, low, high),
            None => self.uniform_input(ty, Facts::int(low, high)),
        }
    }

    /// An index below `len`, of any integer type.
    pub fn index_below(&mut self, len: u32) -> Value {
        let ty = if len <= 128 && self.dice.chance(40) { self.int_type().component() } else { Ty::U32 };
        self.int_in(ty, 0, u64::from(len) - 1)
    }

    /// `x` if it lies from `low` to `high`; else something made from it and constants that does.
    pub fn fit(&mut self, x: Value, low: u64, high: u64) -> Value {
        if x.lies_in(low, high) {
            return x;
        }
        let (ty, room) = (x.ty, high - low);
        if room == 0 {
            return self.splat(ty, low);
        }
        let bits = (room + 1).ilog2();
        let offset = match self.dice.below(8) {
            0..3 if high == ty.mask() => {
                let set = self.constant(ty, Facts::int(low, low.saturating_add(3).min(high)));
                return self.binary(Op::BitwiseOr, x, set);
            }
            0..3 => self.binary_by(Op::BitwiseAnd, x, (1 << bits) - 1),
            3 => self.binary_by(Op::ShiftRightLogical, x, (ty.width() - bits).into()),
            4 if !ty.scalar.is_signed() => self.binary_by(Op::UMod, x, room + 1),
            4 | 5 => {
                let [least, most] = [low, high].map(|bits| self.splat(ty, bits));
                let clamped = if x.low() >= low {
                    self.op(self.either(Glsl::UMin, Cl::u_min), ty, &[x, most])
                } else if x.high() <= high {
                    self.op(self.either(Glsl::UMax, Cl::u_max), ty, &[least, x])
                } else {
                    self.op(self.either(Glsl::UClamp, Cl::u_clamp), ty, &[x, least, most])
                };
                return clamped.within(low, high);
            }
            _ => {
                let inside = if low == 1 && high == ty.mask() {
                    self.test_by(Op::INotEqual, x, 0)
                } else {
                    let shifted = if low == 0 { x } else { self.binary_by(Op::ISub, x, low) };
                    self.test_by(Op::ULessThanEqual, shifted, room)
                };
                let fallback = self.constant(ty, Facts::int(low, high));
                return self.select(inside, x, fallback).within(low, high);
            }
        };
        if low == 0 { offset } else { self.binary_by(Op::IAdd, offset, low) }
    }

    /// An integer that keeps its value, read as signed, in `bits` bits.
    pub fn narrowed(&mut self, x: Value, bits: u32) -> Value {
        let unused = x.ty.width().saturating_sub(bits).into();
        if unused == 0 || x.high() < 1 << (bits - 1) {
            return x;
        }
        let x = self.binary_by(Op::ShiftLeftLogical, x, unused);
        self.binary_by(Op::ShiftRightArithmetic, x, unused)
    }
}
