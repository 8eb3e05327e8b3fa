//! Conversions between widths and between integers and floats, bit casts, and packing.

use dissent_case::{
    Op, Opcode, Scalar,
    spirv::{Decoration, FPRoundingMode, GlslStd450Op as Glsl},
};

use super::{Family, always, core, glsl, in_kernel, op_of};
use crate::{
    builder::Builder,
    types::Ty,
    value::{Facts, Grid, Span, Value},
};

pub const FAMILY: Family = {
    use {Glsl::*, Op::*};
    Family {
        weight: |_| 9,
        probes: true,
        rows: &[
            core(&[UConvert, SConvert], 10, has_several_widths, resize),
            core(&[SatConvertSToU, SatConvertUToS], 2, in_kernel, saturate),
            core(&[Bitcast], 6, always, cast_ints),
            core(&[ConvertSToF, ConvertUToF], 6, has_floats, int_to_float),
            core(&[ConvertFToS, ConvertFToU], 5, has_floats, float_to_int),
            core(&[FConvert], 8, |b| b.plan.floats.iter().any(|&float| float != Scalar::F32), resize_float),
            core(&[Bitcast], 2, has_floats, float_to_bits),
            core(&[Bitcast], 2, has_floats, bits_to_float),
            glsl(&[PackSnorm4x8, PackUnorm4x8, PackSnorm2x16, PackUnorm2x16, PackHalf2x16], 1, has_floats, pack),
            glsl(
                &[UnpackSnorm4x8, UnpackUnorm4x8, UnpackSnorm2x16, UnpackUnorm2x16, UnpackHalf2x16],
                1,
                has_floats,
                unpack,
            ),
            glsl(&[PackDouble2x32, UnpackDouble2x32], 2, |b| b.plan.floats.contains(&Scalar::F64), pack_double),
        ],
    }
};

fn has_floats(b: &Builder) -> bool {
    !b.plan.floats.is_empty()
}

fn has_several_widths(b: &Builder) -> bool {
    b.plan.ints.iter().any(|int| int.width() != 32)
}

/// One of `scalars` or else the 32-bit `usual`, with a width that `ty` does not have.
fn other_width(b: &mut Builder, ty: Ty, scalars: &[Scalar], usual: Scalar) -> Ty {
    let others: Vec<Scalar> =
        scalars.iter().copied().chain([usual]).filter(|other| other.width() != ty.width()).collect();
    ty.with(b.dice.pick(&others))
}

/// One of OpenCL's `_rte`, `_rtz`, `_rtp` and `_rtn`, at times.
fn rounding(b: &mut Builder, result: Value) {
    use FPRoundingMode::*;
    if b.plan.is_kernel() && b.dice.flip() {
        let mode = b.dice.pick(&[RTE, RTZ, RTP, RTN]);
        b.editor.decorate(result.id, Decoration::FPRoundingMode, &[mode as u32]);
    }
}

fn resize(b: &mut Builder, op: Opcode) {
    let mut x = b.some_int();
    // At times there and back again, which optimisers take for nothing.
    for _ in 0..b.dice.pick(&[1, 1, 2]) {
        let ty = other_width(b, x.ty, &b.plan.ints.clone(), Scalar::U32);
        let is_unsigned = op_of(op) == Op::UConvert;
        let keeps_value = x.high() <= ty.mask() && (is_unsigned || x.high() <= x.ty.mask() >> 1);
        let result = b.op(op, if is_unsigned { ty.unsigned() } else { ty }, &[x]);
        x = if b.plan.is_kernel() && b.dice.chance(25) {
            b.decorate(result, Decoration::SaturatedConversion);
            result
        } else if keeps_value {
            result.within(x.low(), x.high())
        } else {
            result
        };
    }
    b.keep(x);
}

fn saturate(b: &mut Builder, op: Opcode) {
    let x = b.some_int();
    let ty = x.ty.with(b.int_type().scalar);
    let result = b.op(op, ty, &[x]);
    b.keep(result);
}

/// The same bits as other integers, perhaps of another width and count.
fn cast_ints(b: &mut Builder, op: Opcode) {
    let x = b.some_int();
    let (bits, scalar) = (x.ty.width() * u32::from(x.ty.count), b.int_type().scalar);
    let count = bits / scalar.width();
    let is_whole = bits.is_multiple_of(scalar.width())
        && (count <= 4 || u8::try_from(count).is_ok_and(|count| b.plan.counts.contains(&count)));
    // OpenCL gives a vector of three the size of four.
    let ty = if is_whole && scalar != x.ty.scalar && !(b.plan.is_kernel() && (count == 3 || x.ty.count == 3)) {
        Ty::vector(scalar, count as u8)
    } else if x.ty.scalar.is_signed() {
        x.ty.unsigned()
    } else {
        b.signed(x.ty)
    };
    if ty != x.ty {
        let result = b.op(op, ty, &[x]);
        b.keep(result);
    }
}

fn int_to_float(b: &mut Builder, op: Opcode) {
    let (x, is_signed) = (b.some_int(), op_of(op) == Op::ConvertSToF);
    let ty = x.ty.with(b.float_type().scalar);
    let is_exact = !b.probing && b.dice.chance(85);
    let bits = match ty.scalar {
        Scalar::F16 if is_exact => b.dice.between(2, 6),
        Scalar::F16 => 15,
        _ if is_exact => b.dice.pick(&[4, 6, 6, 8, 12]),
        _ => 64,
    };
    let bits = bits.min(x.ty.width());
    let x = if is_signed { b.narrowed(x, bits) } else { b.fit(x, 0, u64::MAX >> (64 - bits)) };
    let bound = (bits as f32 - f32::from(is_signed)).exp2();
    let result = b.op(op, ty, &[x]).spanning(Span::leaf(if is_signed { -bound } else { 0.0 }, bound, 0));
    rounding(b, result);
    b.keep(result);
}

fn float_to_int(b: &mut Builder, op: Opcode) {
    let (float_type, scalar, is_signed) = (b.likely_float_type(), b.int_type().scalar, op_of(op) == Op::ConvertFToS);
    let ty = if is_signed { float_type.with(scalar) } else { float_type.with(scalar).unsigned() };
    // A little short of the integers' ends, to which an operand of less precision could round.
    let high = ((ty.width() as f32 - f32::from(is_signed)).exp2() * 0.984_375)
        .min(if float_type.scalar == Scalar::F16 { 60_000.0 } else { f32::MAX });
    let saturates = b.plan.is_kernel() && b.dice.chance(40);
    let x = if saturates {
        b.value(float_type)
    } else if b.probing {
        b.float_in(float_type, if is_signed { -high } else { 0.0 }, high)
    } else {
        let x = b.value(float_type);
        let x = if is_signed || x.span().low >= 0.0 { x } else { b.absolute(x) };
        b.clamp(x, -high, high)
    };
    let result = b.op(op, ty, &[x]);
    if saturates {
        b.decorate(result, Decoration::SaturatedConversion);
    }
    rounding(b, result);
    b.keep(if is_signed || b.probing || saturates { result } else { result.within(0, x.span().high.ceil() as u64) });
}

fn resize_float(b: &mut Builder, op: Opcode) {
    let mut x = b.some_float();
    let ty = other_width(b, x.ty, &b.plan.floats.clone(), Scalar::F32);
    if ty.width() < x.ty.width() && !(b.probing && b.plan.keeps_specials()) {
        x = if b.probing || b.dice.chance(20) {
            b.float_in(x.ty, -60_000.0, 60_000.0)
        } else {
            b.tame(x, Grid::limit(ty.scalar))
        };
    }
    let result = b.op(op, ty, &[x]).spanning(x.span());
    rounding(b, result);
    b.keep(result);
}

/// An exact float with a single bit pattern, which a zero of either sign is not.
fn nonzero(b: &mut Builder, ty: Ty, limit: Grid) -> Value {
    let x = b.exact(ty, limit);
    let size = b.absolute(x);
    let positive = b.float_by(Op::FAdd, size, 0.25);
    if b.dice.flip() { positive } else { b.op(Op::FNegate, ty, &[positive]).spanning(positive.span().negated()) }
}

/// The integer type with the bits of a float type, or with them in other portions, if the device has it.
fn bits_type(b: &Builder, ty: Ty) -> Option<Ty> {
    let words = ty.width() * u32::from(ty.count) / 32;
    let in_words = ty.count != 3 && (1..=4).contains(&words) && (ty.width() * u32::from(ty.count)).is_multiple_of(32);
    let has_own = b.plan.ints.iter().any(|int| int.width() == ty.width()) || ty.width() == 32;
    if has_own { Some(ty.unsigned()) } else { in_words.then_some(Ty::vector(Scalar::U32, words as u8)) }
}

fn float_to_bits(b: &mut Builder, op: Opcode) {
    let float_type = b.likely_float_type();
    let Some(ty) = bits_type(b, float_type) else { return };
    let x = if b.probing {
        b.nonzero_float(float_type, 0.001, 60_000.0)
    } else {
        nonzero(b, float_type, Grid::ordinary(float_type.scalar))
    };
    let result = b.op(op, ty, &[x]);
    b.keep(result);
}

/// The bits of a float from 2 to 4 of either sign, with `fraction` bits after the point.
fn float_bits(b: &mut Builder, ty: Ty, width: u32, mantissa: u32, fraction: u32) -> Value {
    let (x, digits) = (b.value(ty), fraction + 1);
    let varying = b.binary_by(Op::BitwiseAnd, x, 1 << (width - 1) | ((1 << digits) - 1) << (mantissa - digits));
    b.binary_by(Op::BitwiseOr, varying, 1 << (width - 2))
}

fn bits_to_float(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type();
    if bits_type(b, ty) == Some(ty.unsigned()) {
        let mantissa = [10, 23, 52][ty.width() as usize / 32];
        let bits = float_bits(b, ty.unsigned(), ty.width(), mantissa, 2);
        let result = b.op(op, ty, &[bits]).spanning(Span::leaf(-4.0, 4.0, 2));
        b.keep(result);
    }
}

fn pack(b: &mut Builder, op: Opcode) {
    let ty = Ty::vector(
        Scalar::F32,
        if matches!(op, Opcode::Glsl(Glsl::PackSnorm4x8 | Glsl::PackUnorm4x8)) { 4 } else { 2 },
    );
    let x = if op == Opcode::Glsl(Glsl::PackHalf2x16) {
        nonzero(b, ty, Grid::ordinary(Scalar::F16))
    } else {
        // Odd multiples of 1/4, times an odd scale, are a quarter away from a tie.
        let halves = b.exact(ty, Grid::new(1.0, 1));
        b.float_by(Op::FAdd, halves, 0.25)
    };
    let result = b.op(op, Ty::U32, &[x]);
    b.keep(result);
}

fn unpack(b: &mut Builder, op: Opcode) {
    let count = if matches!(op, Opcode::Glsl(Glsl::UnpackSnorm4x8 | Glsl::UnpackUnorm4x8)) { 4 } else { 2 };
    let (mut x, mut bound) = (b.value(Ty::U32), 1.0);
    if op == Opcode::Glsl(Glsl::UnpackHalf2x16) {
        // Without the top bit of each exponent, neither half is infinite or NaN.
        (x, bound) = (b.binary_by(Op::BitwiseAnd, x, 0xbfff_bfff), 2.0);
    }
    let result = b.op(op, Ty::vector(Scalar::F32, count), &[x]).about(-bound, bound);
    b.keep(result);
}

fn pack_double(b: &mut Builder, op: Opcode) {
    let (double, halves) = (Ty::of(Scalar::F64), Ty::vector(Scalar::U32, 2));
    let result = if op == Opcode::Glsl(Glsl::PackDouble2x32) {
        let parts = [b.uint(0), float_bits(b, Ty::U32, 32, 20, 3)];
        let bits = b.construct(halves, &parts);
        b.op(op, double, &[bits]).knowing(Facts::Float(Span::leaf(-4.0, 4.0, 3)))
    } else {
        let x = nonzero(b, double, Grid::ordinary(Scalar::F64));
        b.op(op, halves, &[x])
    };
    b.keep(result);
}
