//! OpenCL.std on integers, and its instructions that choose among values.

use dissent_case::{Capability, Opcode, Scalar, spirv::OpenclStd100Op as Cl};

use super::for_kernels;
use crate::{
    builder::Builder,
    family::{Family, always, opencl},
    types::Ty,
    value::Facts,
};

pub const FAMILY: Family = {
    use Cl::*;
    Family {
        weight: |plan| for_kernels(plan, 18),
        probes: true,
        rows: &[
            opencl(&[s_abs, u_abs, clz, ctz, popcount], 2, always, on_any::<1>),
            opencl(&[s_abs_diff, u_abs_diff, s_add_sat, u_add_sat, s_sub_sat, u_sub_sat], 2, always, on_any::<2>),
            opencl(&[s_hadd, u_hadd, s_rhadd, u_rhadd, s_mul_hi, u_mul_hi, rotate], 2, always, on_any::<2>),
            opencl(&[s_min, u_min, s_max, u_max], 2, always, on_any::<2>),
            opencl(&[s_mad_hi, u_mad_hi, s_mad_sat, u_mad_sat, bitselect], 2, always, on_any::<3>),
            opencl(&[s_clamp, u_clamp], 2, always, clamp),
            opencl(&[s_mul24, u_mul24, s_mad24, u_mad24], 1, always, multiply_24),
            opencl(&[s_upsample, u_upsample], 2, always, upsample),
            opencl(&[select], 3, always, choose),
            opencl(&[shuffle, shuffle2], 3, always, permute),
        ],
    }
};

fn on_any<const N: usize>(b: &mut Builder, op: Opcode) {
    let mut operands = [b.some_int(); N];
    let ty = operands[0].ty;
    operands[1..].iter_mut().for_each(|operand| *operand = b.operand(ty));
    operands.swap(0, b.dice.index(2 * N).saturating_sub(N));
    let result = b.op(op, ty, &operands);
    let counts_bits = matches!(op, Opcode::OpenCl(Cl::clz | Cl::ctz | Cl::popcount));
    b.keep(if counts_bits { result.within(0, ty.width().into()) } else { result });
}

fn clamp(b: &mut Builder, op: Opcode) {
    let x = b.some_int();
    let (is_signed, largest) = (op == Opcode::OpenCl(Cl::s_clamp), x.ty.mask() >> 1);
    let (least, most) = if b.dice.flip() {
        let (one, other) = (b.operand(x.ty), b.operand(x.ty));
        let [min, max] = if is_signed { [Cl::s_min, Cl::s_max] } else { [Cl::u_min, Cl::u_max] };
        (b.binary(min, one, other), b.binary(max, one, other))
    } else {
        let (lower_half, upper_half) = (b.int_in(x.ty, 0, largest), b.int_in(x.ty, largest + 1, x.ty.mask()));
        if is_signed { (upper_half, lower_half) } else { (lower_half, upper_half) }
    };
    let result = b.op(op, x.ty, &[x, least, most]);
    b.keep(result);
}

/// The product of operands past 24 bits is the device's choice.
fn multiply_24(b: &mut Builder, op: Opcode) {
    let ty = b.int_type().with(Scalar::U32);
    let factor = |_| {
        if matches!(op, Opcode::OpenCl(Cl::u_mul24 | Cl::u_mad24)) {
            return b.int_in(ty, 0, (1 << 24) - 1);
        }
        let any = b.value(ty);
        b.narrowed(any, 24)
    };
    let mut operands: Vec<_> = (0..2).map(factor).collect();
    operands.extend(matches!(op, Opcode::OpenCl(Cl::s_mad24 | Cl::u_mad24)).then(|| b.operand(ty)));
    let result = b.op(op, ty, &operands);
    b.keep(result);
}

fn upsample(b: &mut Builder, op: Opcode) {
    let high = b.some(|ty| ty.is_int() && ty.width() < 64, |b| b.int_type().with(Scalar::U32));
    let (low, wide) = (b.operand(high.ty), Scalar::int(2 * high.ty.width(), false).expect("64 bits are the most"));
    let result = b.op(op, high.ty.with(wide), &[high, low]);
    b.keep(result);
}

fn is_number(ty: Ty) -> bool {
    ty.is_int() || ty.is_float()
}

/// A scalar condition counts if it is not 0, and a vector's component if its top bit is set.
fn choose(b: &mut Builder, op: Opcode) {
    let x = b.some(is_number, Builder::number_type);
    let ([no, yes], condition) = (b.operands_with(x), b.value(x.ty.unsigned()));
    let result = b.op(op, x.ty, &[no, yes, condition]).knowing(no.facts.join(yes.facts));
    b.keep(result);
}

/// Only the low bits of the mask's components count, so it may hold anything.
fn permute(b: &mut Builder, op: Opcode) {
    let count = |b: &mut Builder| {
        if b.dice.chance(20) && b.offers(Capability::Vector16) { b.dice.pick(&[8, 16]) } else { b.dice.pick(&[4, 2]) }
    };
    let x = b.some(|ty| is_number(ty) && ty.count > 1 && ty.count != 3, |b| b.number_type().resized(count(b)));
    let mut operands = vec![x];
    operands.extend((op == Opcode::OpenCl(Cl::shuffle2)).then(|| b.operand(x.ty)));
    let (facts, ty) = (Facts::of_all(&operands), x.ty.resized(count(b)));
    operands.push(b.operand(ty.unsigned()));
    let result = b.op(op, ty, &operands).knowing(facts);
    b.keep(result);
}
