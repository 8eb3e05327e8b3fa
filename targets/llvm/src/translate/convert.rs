//! Conversions, and rounding in a chosen direction.
//!
//! LLVM rounds to nearest. For another direction we compare that result with the exact one, and step back if need be.

use dissent_case::{
    Inst, Op,
    spirv::{Decoration, FPRoundingMode as Rounding},
};

use super::Translator;
use crate::ir::{F16, I64, PTR, Val};

/// Corrects a result that was rounded to nearest, given where it lies `above` or `below` the exact one.
pub fn redirect<'a>(nearest: Val<'a>, above: Val<'a>, below: Val<'a>, rounding: Rounding) -> Val<'a> {
    let (bits, negative) = (nearest.to_bits(), nearest.is_negative());
    let upward = negative.select(bits.like(-1), 1);
    let corrected = match rounding {
        Rounding::RTE => return nearest,
        Rounding::RTZ => bits.unless(negative.select(below, above), bits - 1),
        Rounding::RTP => bits.unless(below, bits + upward),
        Rounding::RTN => bits.unless(above, bits - upward),
    };
    corrected.bitcast(nearest.ty)
}

/// A float in another width.
pub fn resize_float(exact: Val, width: u32, rounding: Rounding) -> Val {
    let nearest = exact.resize(width);
    if rounding == Rounding::RTE || width >= exact.ty.width {
        return nearest;
    }
    let back = nearest.resize(exact.ty.width);
    redirect(nearest, back.gt(exact), back.lt(exact), rounding)
}

fn int_to_float(exact: Val, signed: bool, width: u32, rounding: Rounding) -> Val {
    if rounding == Rounding::RTE {
        return exact.to_float(width, signed);
    }
    if exact.ty.width < 64 {
        return resize_float(exact.to_float(64, signed), width, rounding);
    }
    let nearest = exact.to_float(width, signed);
    let (wide, limit) = (nearest.resize(64), 2f64.powi(if signed { 63 } else { 64 }));
    let (back, [greater, less]) = (wide.to_int(64, signed), if signed { ["sgt", "slt"] } else { ["ugt", "ult"] });
    let (above, below) = (back.compare(greater, exact) | wide.ge(limit), back.compare(less, exact) | wide.lt(-limit));
    redirect(nearest, above, below, rounding)
}

/// The nearest integer of another type.
pub fn saturate(value: Val, from_signed: bool, width: u32, to_signed: bool) -> Val {
    let largest = |width: u32, signed: bool| u128::MAX >> (128 - width + u32::from(signed));
    let (mut value, top) = (value, largest(width, to_signed) as u64);
    if from_signed && !to_signed {
        value = value.max(0);
    } else if from_signed && width < value.ty.width {
        value = value.max(value.ir.bits(I64.times(value.ty.len), !top).extend(value.ty.width, true));
    }
    if u128::from(top) < largest(value.ty.width, from_signed) {
        value = value.paired(if from_signed { "smin" } else { "umin" }, top);
    }
    value.extend(width, from_signed)
}

impl<'a> Translator<'a> {
    pub(super) fn convert(&self, inst: &Inst) -> Option<Val<'a>> {
        let (x, width) = (|| self.arg(inst, 0), || self.ty(inst.ty).width);
        let saturates = || self.index.is_decorated(inst.id, Decoration::SaturatedConversion);
        let asked = || self.index.decoration_word(inst.id, Decoration::FPRoundingMode).and_then(Rounding::from_u32);
        let rounding = || asked().unwrap_or_else(|| self.rounding(width()));
        Some(match inst.op {
            Op::UConvert | Op::SConvert => {
                let signed = inst.op == Op::SConvert;
                if saturates() { saturate(x(), signed, width(), signed) } else { x().extend(width(), signed) }
            }
            Op::SatConvertSToU => saturate(x(), true, width(), false),
            Op::SatConvertUToS => saturate(x(), false, width(), true),
            Op::ConvertSToF | Op::ConvertUToF => int_to_float(x(), inst.op == Op::ConvertSToF, width(), rounding()),
            Op::ConvertFToS | Op::ConvertFToU => {
                let (signed, x) = (inst.op == Op::ConvertFToS, x());
                let whole = match asked() {
                    None | Some(Rounding::RTZ) => x,
                    Some(Rounding::RTE) => x.unary("rint"),
                    Some(Rounding::RTP) => x.unary("ceil"),
                    Some(Rounding::RTN) => x.unary("floor"),
                };
                if saturates() {
                    whole.to_int(width(), signed)
                } else {
                    whole.cast(if signed { "fptosi" } else { "fptoui" }, self.ty(inst.ty)).freeze()
                }
            }
            Op::FConvert => self.flush(resize_float(self.flush(x()), width(), rounding())),
            Op::QuantizeToF16 => {
                let half = x().resize(F16.width).resize(32);
                half.unless(half.abs().lt(2f64.powi(-14)), half.like(0).paired("copysign", half))
            }
            Op::Bitcast => match (x(), self.ty(inst.ty)) {
                (x, to) if x.ty == to => x,
                (x, PTR) => self.pointer_to(x.bitcast(I64)),
                (x, to) if x.ty == PTR => self.address_of(x).bitcast(to),
                (x, to) => x.bitcast(to),
            },
            _ => return None,
        })
    }
}
