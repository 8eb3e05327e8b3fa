//! Integer arithmetic, bits, comparisons and booleans.

use dissent_case::{
    Capability, Op, Opcode, Scalar, feature,
    spirv::{BuiltIn, Decoration, GlslStd450Op as Glsl},
};

use super::{Family, always, core, glsl, in_shader, op_of};
use crate::{
    builder::Builder,
    plan::Stage,
    types::Ty,
    value::{Facts, Value},
};

pub const COMPARISONS: &[Op] = {
    use Op::*;
    &[
        IEqual,
        INotEqual,
        ULessThan,
        SLessThan,
        ULessThanEqual,
        SLessThanEqual,
        UGreaterThan,
        SGreaterThan,
        UGreaterThanEqual,
        SGreaterThanEqual,
    ]
};

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |_| 40,
        probes: true,
        rows: &[
            core(&[IAdd, ISub], 10, always, binary),
            core(&[IMul, BitwiseAnd, BitwiseOr, BitwiseXor], 7, always, binary),
            core(&[SNegate, Not], 5, always, unary),
            core(&[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic], 6, always, shift),
            core(&[UDiv, UMod], 4, always, divide_unsigned),
            core(&[SDiv, SRem, SMod], 4, always, divide_signed),
            core(&[IAdd, ISub, IMul, SNegate, ShiftLeftLogical], 1, |b| b.since(4), without_wrap),
            core(
                &[IAddCarry, ISubBorrow, UMulExtended, SMulExtended],
                2,
                |b| in_shader(b) || b.plan.beyond_opencl_c,
                extended,
            ),
            core(&[BitCount], 2, always, count_bits),
            core(&[BitReverse], 2, in_shader, count_bits),
            core(&[BitFieldInsert, BitFieldSExtract, BitFieldUExtract], 3, in_shader, bit_field),
            core(COMPARISONS, 2, always, compare),
            core(&[LogicalAnd, LogicalOr, LogicalEqual, LogicalNotEqual, LogicalNot], 2, always, logic),
            core(&[Any, All], 2, always, reduce_booleans),
            core(&[Select], 8, always, select),
            core(&[Select], 3, always, select_by_comparison),
            core(&[SDot, UDot, SUDot, SDotAccSat, UDotAccSat, SUDotAccSat], 1, has_dot_products, dot),
            core(&[Load], 2, |b| b.plan.stage != Stage::Fragment, position),
            glsl(&[Glsl::SAbs, Glsl::SSign], 2, always, unary),
            glsl(&[Glsl::UMin, Glsl::UMax, Glsl::SMin, Glsl::SMax], 3, always, binary),
            glsl(&[Glsl::UClamp, Glsl::SClamp], 2, always, clamp),
            glsl(&[Glsl::FindILsb, Glsl::FindUMsb, Glsl::FindSMsb], 2, always, find_bit),
        ],
    }
};

fn binary(b: &mut Builder, op: Opcode) {
    let first = b.some_int();
    let (other_type, result_type) = (b.akin(first.ty), b.akin(first.ty));
    let other = b.operand(other_type);
    let [x, y] = if b.dice.chance(25) { [other, first] } else { [first, other] };
    let result = b.op(op, result_type, &[x, y]).knowing(Facts::of_binary(op, x, y));
    // Vulkan keeps 16 bits of a relaxed integer.
    if b.plan.relaxed_precision && x.ty.width() == 32 && [x, y, result].iter().all(|value| value.high() < 1 << 15) {
        b.decorate(result, Decoration::RelaxedPrecision);
    }
    b.keep(result);
}

fn unary(b: &mut Builder, op: Opcode) {
    let x = b.some_int();
    let result = b.op(op, x.ty, &[x]);
    b.keep(result);
}

fn shift(b: &mut Builder, op: Opcode) {
    let x = b.some_int();
    // The LLVM translator, which OpenCL drivers use, takes only amounts of the base's type.
    let amount_type = if in_shader(b) && b.dice.chance(25) { x.ty.with(b.int_type().scalar) } else { x.ty };
    let amount = b.int_in(amount_type, 0, u64::from(x.ty.width()) - 1);
    let result = b.binary(op, x, amount);
    b.keep(result);
}

fn some_unsigned(b: &mut Builder) -> Value {
    b.some(|ty| ty.is_int() && !ty.scalar.is_signed(), |b| b.int_type().unsigned())
}

fn divide_unsigned(b: &mut Builder, op: Opcode) {
    let x = some_unsigned(b);
    let divisor = b.int_in(x.ty, 1, x.ty.mask());
    let result = b.binary(op, x, divisor);
    b.keep(result);
}

fn divide_signed(b: &mut Builder, op: Opcode) {
    let mut x = b.some_int();
    let (all, largest) = (x.ty.mask(), x.ty.mask() >> 1);
    let divisor = if op_of(op) != Op::SDiv && !b.plan.signed_remainders {
        x = if b.probing { b.int_in(x.ty, 0, largest) } else { b.fit(x, 0, largest) };
        b.int_in(x.ty, 1, largest)
    } else {
        // Only the least dividend rules out a divisor of -1.
        if b.dice.chance(15) {
            x = b.int_in(x.ty, largest + 2, all);
        }
        let may_be_least = x.low() <= largest + 1 && x.high() > largest;
        b.int_in(x.ty, 1, all - u64::from(may_be_least))
    };
    if op_of(op) != Op::SDiv && b.plan.signed_remainders && in_shader(b) {
        b.require_feature(feature::MAINTENANCE_8);
    }
    let result = b.op(op, x.ty, &[x, divisor]);
    b.keep(result);
}

/// Operands of under half the width, so that a no-wrap decoration holds.
fn without_wrap(b: &mut Builder, op: Opcode) {
    let first = b.some_int();
    let (ty, half) = (first.ty, first.ty.width() / 2);
    let is_signed = op_of(op) == Op::SNegate || b.dice.flip();
    let (x, y) = match (op_of(op), is_signed) {
        (Op::ShiftLeftLogical, true) => (b.narrowed(first, half), b.int_in(ty, 0, half.into())),
        (Op::ShiftLeftLogical, false) => (b.fit(first, 0, ty.mask() >> half), b.int_in(ty, 0, half.into())),
        (_, true) => {
            let (second, bits) = (b.operand(ty), if op_of(op) == Op::IMul { half } else { ty.width() - 1 });
            (b.narrowed(first, bits), b.narrowed(second, bits))
        }
        (Op::ISub, false) => (b.fit(first, 1 << half, ty.mask()), b.int_in(ty, 0, 1 << half)),
        (_, false) => {
            let high = ty.mask() >> if op_of(op) == Op::IMul { half } else { 1 };
            (b.fit(first, 0, high), b.int_in(ty, 0, high))
        }
    };
    let result = if op_of(op) == Op::SNegate { b.op(op, ty, &[x]) } else { b.binary(op, x, y) };
    b.decorate(result, if is_signed { Decoration::NoSignedWrap } else { Decoration::NoUnsignedWrap });
    b.keep(result);
}

fn extended(b: &mut Builder, op: Opcode) {
    let first = if op_of(op) == Op::SMulExtended { b.some_int() } else { some_unsigned(b) };
    let [x, y] = b.operands_with(first);
    let pair_type = b.pair_type(x.ty, x.ty);
    let pair = b.raw(op, pair_type, &[x.id.0, y.id.0]);
    b.split_pair(pair, [x.ty; 2], x.spread.max(y.spread)).into_iter().for_each(|half| b.keep(half));
}

fn some_word(b: &mut Builder) -> Value {
    b.some(|ty| ty.is_int() && ty.width() == 32, |b| b.int_type().with(Scalar::U32))
}

/// Vulkan takes only 32-bit bases without `maintenance9`.
fn bit_base(b: &mut Builder) -> Value {
    if b.plan.is_kernel() || (b.plan.signed_remainders && b.has_feature(feature::MAINTENANCE_9) && b.since(6)) {
        b.some_int()
    } else {
        some_word(b)
    }
}

fn count_bits(b: &mut Builder, op: Opcode) {
    let x = bit_base(b);
    let result = b.op(op, x.ty, &[x]);
    b.keep(if op_of(op) == Op::BitCount { result.within(0, x.ty.width().into()) } else { result });
}

fn bit_field(b: &mut Builder, op: Opcode) {
    let base = bit_base(b);
    let width = u64::from(base.ty.width());
    let count_type = b.akin(Ty::U32);
    let split = b.dice.pick(&[0, 1, width / 2, width / 2, width - 8, width - 1, width]);
    let offset = b.int_in(count_type, 0, split);
    let count = if b.dice.chance(15) {
        let all = b.splat(count_type, width);
        b.binary(Op::ISub, all, offset)
    } else {
        b.int_in(count_type, 0, width - offset.high())
    };
    let result = if op_of(op) == Op::BitFieldInsert {
        let inserted = b.operand(base.ty);
        b.op(op, base.ty, &[base, inserted, offset, count])
    } else {
        b.op(op, base.ty, &[base, offset, count])
    };
    b.keep(result);
}

fn find_bit(b: &mut Builder, op: Opcode) {
    let x = some_word(b);
    let ty = b.akin(x.ty);
    let result = b.op(op, ty, &[x]);
    b.keep(result);
}

fn clamp(b: &mut Builder, op: Opcode) {
    let x = b.some_int();
    let is_signed = op == Opcode::Glsl(Glsl::SClamp);
    let (largest, split) = (x.ty.mask() >> u32::from(is_signed), b.draw(x.ty.scalar, Facts::Unknown));
    let split = split & largest;
    let (least, most) = match b.dice.below(3) {
        0 => {
            let (one, other) = (b.operand(x.ty), b.operand(x.ty));
            let [min, max] = if is_signed { [Glsl::SMin, Glsl::SMax] } else { [Glsl::UMin, Glsl::UMax] };
            (b.binary(min, one, other), b.binary(max, one, other))
        }
        1 if is_signed => (b.int_in(x.ty, largest + 1, x.ty.mask()), b.int_in(x.ty, 0, largest)),
        _ => (b.int_in(x.ty, 0, split), b.int_in(x.ty, split.max(1), largest)),
    };
    let result = b.op(op, x.ty, &[x, least, most]);
    b.keep(if is_signed { result } else { result.within(least.low(), most.high()) });
}

fn compare(b: &mut Builder, op: Opcode) {
    let x = b.some_int();
    let [x, y] = b.operands_with(x);
    let result = b.test(op_of(op), x, y);
    b.keep(result);
}

fn logic(b: &mut Builder, op: Opcode) {
    let x = b.some(Ty::is_bool, |b| b.int_type().boolean());
    let result = if op_of(op) == Op::LogicalNot {
        b.op(op, x.ty, &[x])
    } else {
        let operands = b.operands_with(x);
        b.op(op, x.ty, &operands)
    };
    b.keep(result);
}

fn reduce_booleans(b: &mut Builder, op: Opcode) {
    let x = b.some(|ty| ty.is_bool() && ty.count > 1, |b| b.vector_type().boolean());
    let result = b.op(op, Ty::BOOL, &[x]);
    b.keep(result);
}

fn select(b: &mut Builder, _: Opcode) {
    let takes_composites = b.since(4);
    let x = b.some(|ty| ty.is_plain() || takes_composites, Builder::plain_type);
    let [yes, no] = b.operands_with(x);
    let condition_type = if x.ty.is_plain() && b.dice.chance(70) { x.ty.boolean() } else { Ty::BOOL };
    let condition = b.value(condition_type);
    let result = b.select(condition, yes, no);
    b.keep(result);
}

/// What optimisers take for a minimum, an absolute value or a mask, and its near misses.
fn select_by_comparison(b: &mut Builder, _: Opcode) {
    let x = b.some_int();
    let [x, y] = b.operands_with(x);
    let comparison = b.dice.pick(COMPARISONS);
    let condition = b.test(comparison, x, y);
    let [yes, no] = match b.dice.below(5) {
        0 | 1 => [x, y],
        2 => [b.op(Op::SNegate, x.ty, &[x]), x],
        3 => [b.dice.pick(&[1, u64::MAX]), 0].map(|bits| b.splat(x.ty, bits)),
        _ => [b.operand(x.ty), x],
    };
    let result = if b.dice.flip() { b.select(condition, yes, no) } else { b.select(condition, no, yes) };
    b.keep(result);
}

fn has_dot_products(b: &Builder) -> bool {
    in_shader(b) && b.since(5) && b.offers(Capability::DotProduct) && b.offers(Capability::DotProductInput4x8BitPacked)
}

fn dot(b: &mut Builder, op: Opcode) {
    b.require(Capability::DotProduct);
    let is_unsigned = matches!(op_of(op), Op::UDot | Op::UDotAccSat);
    let accumulates = matches!(op_of(op), Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat);
    // Only the last addition saturates, and any other overflow is undefined: packed bytes have none.
    let result = if !accumulates && b.dice.flip() && b.try_require(Capability::DotProductInputAll) {
        let ty = b.int_type().unsigned().resized(b.dice.pick(&[2, 3, 4]));
        let operands = [b.value(ty), b.operand(ty)];
        let wide = if ty.width() < 32 && b.dice.flip() { Ty::U32 } else { ty.component() };
        b.op(op, if is_unsigned { wide } else { b.signed(wide) }, &operands)
    } else {
        b.require(Capability::DotProductInput4x8BitPacked);
        let ty = if is_unsigned { Ty::U32 } else { b.signed(Ty::U32) };
        let mut operands = vec![b.value(Ty::U32), b.operand(Ty::U32)];
        operands.extend(accumulates.then(|| b.operand(ty)));
        b.op_with(op, ty, &[], &operands, &[0])
    };
    b.keep(result);
}

fn position(b: &mut Builder, _: Opcode) {
    use BuiltIn::*;
    let names: &[BuiltIn] = if b.plan.is_kernel() {
        &[
            GlobalInvocationId,
            LocalInvocationId,
            WorkgroupId,
            NumWorkgroups,
            WorkgroupSize,
            GlobalSize,
            GlobalOffset,
            WorkDim,
            GlobalLinearId,
            LocalInvocationIndex,
            EnqueuedWorkgroupSize,
        ]
    } else if b.plan.full_subgroups {
        &[WorkgroupId, NumWorkgroups]
    } else {
        &[GlobalInvocationId, LocalInvocationId, LocalInvocationIndex, WorkgroupId, NumWorkgroups]
    };
    let name = b.dice.pick(names);
    let (whole, axis) = (b.built_in(name), b.dice.below(3));
    // The LLVM translator wants a kernel to take single components.
    let value = if b.plan.is_kernel() || b.dice.flip() { b.extract(whole, axis) } else { whole };
    b.keep(value);
}
