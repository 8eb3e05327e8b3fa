//! Integer folds that miss a precondition, and wrong lowerings of integer instructions.

use dissent_case::{Inst, Op, Scalar, spirv::GlslStd450Op as Glsl};
use dissent_rewrite::Builder;

use super::{Fault, plain, shaped};
use crate::pass::{Pass::Insts, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    plain("xor-as-or", "an instruction selected wrongly, so common that it floods a campaign", Insts(|b, i| swap(b, i, Op::BitwiseXor, Op::BitwiseOr))),
    shaped("negate-udiv", "-(x / c) becomes x / -c though unsigned (SPIRV-Tools 5822)", Insts(negate_udiv)),
    shaped("udiv-of-negation", "(-x) / c becomes x / -c though unsigned (SPIRV-Tools 4456)", Insts(udiv_of_negation)),
    shaped("divide-then-multiply", "x / y * y cancels though it truncates (SPIRV-Tools 1354)", Insts(divide_then_multiply)),
    shaped("sdiv-as-shift", "strength reduction of a signed division that rounds down", Insts(sdiv_as_shift)),
    shaped("udiv-by-huge", "range analysis that takes a divisor with its top bit set to exceed every dividend", Insts(udiv_by_huge)),
    shaped("udiv-magic-overflow", "division by an odd constant through a multiplier that lacks its extra bit", Insts(udiv_magic_overflow)),
    shaped("multiply-by-minus-one", "x * -1 becomes the ones' complement", Insts(multiply_by_minus_one)),
    shaped("shifts-cancel", "(x << c) >> c becomes x, without the mask", Insts(shifts_cancel)),
    shaped("shifts-merge", "two shifts merge into one whose count wraps at the width", Insts(shifts_merge)),
    shaped("sign-splat", "an arithmetic shift by width - 1 becomes a logical one", Insts(sign_splat)),
    shaped("compare-of-add", "x + c < d becomes x < d - c though the sum may wrap", Insts(compare_of_add)),
    shaped("not-of-compare", "the inverse of < is taken to be >", Insts(not_of_compare)),
    shaped("subtract-difference", "reassociation that loses a sign in a - (b - c)", Insts(subtract_difference)),
    shaped("extend-truncated", "an extension of a truncation is taken to be the identity", Insts(extend_truncated)),
    shaped("not-of-and", "De Morgan's law applied without changing the operator", Insts(not_of_and)),
    shaped("mask-of-or", "demanded bits: (x | c) & d drops the or though the constants overlap", Insts(mask_of_or)),
    shaped("select-to-minimum", "a select of a comparison's own operands becomes a minimum, whichever way round", Insts(select_to_minimum)),
    shaped("extract-whole-width", "hardware reads five bits of a bit-field count, so 32 means 0 (Mesa, freedesktop.org 92595)", Insts(extract_whole_width)),
    shaped("find-lsb-of-zero", "FindILsb through a count of trailing zeros, which gives 32 for zero", Insts(find_lsb_of_zero)),
    shaped("borrow-when-equal", "the borrow of a subtraction computed with <=", Insts(borrow_when_equal)),
    plain("smod-as-srem", "the sign of a modulus follows the dividend", Insts(|b, i| swap(b, i, Op::SMod, Op::SRem))),
    plain("narrow-shift-right", "8 and 16-bit operands widened with zeros before an arithmetic shift", Insts(narrow_shift_right)),
    plain("wide-shift-count", "the count of a 64-bit shift masked as for 32 bits", Insts(wide_shift_count)),
    plain("wide-add-carry", "a 64-bit add split into halves without the carry", Insts(wide_add_carry)),
    plain("multiply-extended-sign", "the high half of an unsigned product computed as signed", Insts(|b, i| swap(b, i, Op::UMulExtended, Op::SMulExtended))),
    plain("signed-field-unsigned", "a signed bit field that is not sign-extended", Insts(|b, i| swap(b, i, Op::BitFieldSExtract, Op::BitFieldUExtract))),
    plain("insert-unmasked", "a bit-field insert that does not mask what it inserts", Insts(insert_unmasked)),
    plain("find-msb-negative", "FindSMsb that does not complement a negative operand", Insts(|b, i| swap(b, i, Glsl::FindSMsb, Glsl::FindUMsb))),
    plain("minimum-signedness", "signedness taken from the type and not from the opcode", Insts(minimum_signedness)),
];

fn negate_udiv(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [quotient] = operands(b, inst, Op::SNegate)?;
    let [x, divisor] = inner(b, quotient, Op::UDiv)?;
    let wrong = b.with_constant(Op::UDiv, x, constant(b, divisor.id)?.wrapping_neg());
    give(b, inst, wrong)
}

fn udiv_of_negation(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [negated, divisor] = operands(b, inst, Op::UDiv)?;
    let ([x], divisor) = (inner(b, negated, Op::SNegate)?, constant(b, divisor.id)?);
    let x = b.resize(negated.scalar, x);
    let wrong = b.with_constant(Op::UDiv, x, divisor.wrapping_neg());
    give(b, inst, wrong)
}

fn divide_then_multiply(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [left, right] = operands(b, inst, Op::IMul)?;
    let x = [(left, right), (right, left)].into_iter().find_map(|(quotient, factor)| {
        let [x, divisor] = inner(b, quotient, Op::SDiv).or_else(|| inner(b, quotient, Op::UDiv))?;
        (divisor == factor).then_some(x)
    })?;
    give(b, inst, x)
}

pub(super) fn sdiv_as_shift(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, divisor] = operands(b, inst, Op::SDiv)?;
    let divisor = constant(b, divisor.id).filter(|&bits| bits > 1 && bits.is_power_of_two())?;
    let wrong = b.with_constant(Op::ShiftRightArithmetic, x, divisor.ilog2().into());
    give(b, inst, wrong)
}

fn udiv_by_huge(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, divisor] = operands(b, inst, Op::UDiv)?;
    when(constant(b, divisor.id)? >= sign_bit(x.scalar))?;
    let zero = b.splat(x, 0);
    give(b, inst, zero)
}

fn udiv_magic_overflow(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, divisor] = operands(b, inst, Op::UDiv)?;
    constant(b, divisor.id).filter(|&bits| bits > 1 && bits % 2 == 1 && bits < sign_bit(x.scalar))?;
    let clipped = b.with_constant(Op::BitwiseAnd, x, sign_bit(x.scalar) - 1);
    set_word(b, inst, 0, clipped.id.0)
}

fn multiply_by_minus_one(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::IMul)?;
    let (x, _) = with_constant(b, inst).filter(|(x, factor)| *factor == x.scalar.mask())?;
    let wrong = b.unary(Op::Not, x);
    give(b, inst, wrong)
}

pub(super) fn shifts_cancel(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [shifted, right] =
        operands(b, inst, Op::ShiftRightLogical).or_else(|| operands(b, inst, Op::ShiftRightArithmetic))?;
    let [x, left] = inner(b, shifted, Op::ShiftLeftLogical)?;
    when(constant(b, left.id)? == constant(b, right.id)?)?;
    give(b, inst, x)
}

pub(super) fn shifts_merge(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(matches!(inst.op, Op::ShiftLeftLogical | Op::ShiftRightLogical))?;
    let [shifted, second] = operands(b, inst, inst.op)?;
    let [x, first] = inner(b, shifted, inst.op)?;
    let count = constant(b, first.id)?.saturating_add(constant(b, second.id)?).checked_sub(x.scalar.width().into())?;
    let wrong = b.with_constant(inst.op, x, count);
    give(b, inst, wrong)
}

fn sign_splat(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, count] = operands(b, inst, Op::ShiftRightArithmetic)?;
    when(constant(b, count.id)? == u64::from(x.scalar.width() - 1))?;
    swap(b, inst, Op::ShiftRightArithmetic, Op::ShiftRightLogical)
}

const ORDERINGS: [(Op, Op); 4] = [
    (Op::SLessThan, Op::SGreaterThan),
    (Op::ULessThan, Op::UGreaterThan),
    (Op::SGreaterThan, Op::SLessThan),
    (Op::UGreaterThan, Op::ULessThan),
];

pub(super) fn compare_of_add(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [sum, bound] = ORDERINGS.iter().find_map(|&(op, _)| operands(b, inst, op))?;
    let (x, addend) = with_constant(b, def(b, sum.id, Op::IAdd)?)?;
    let bound = b.splat(x, constant(b, bound.id)?.wrapping_sub(addend));
    edit(b, inst, |copy| copy.args.copy_from_slice(&[x.id.0, bound.id.0]))
}

fn not_of_compare(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [condition] = operands(b, inst, Op::LogicalNot)?;
    let compare = b.index.def(condition.id)?;
    let &(_, mirrored) = ORDERINGS.iter().find(|(op, _)| *op == compare.op)?;
    edit(b, inst, |copy| (copy.op, copy.args) = (mirrored, compare.args.clone()))
}

fn subtract_difference(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, difference] = operands(b, inst, Op::ISub)?;
    let [y, z] = inner(b, difference, Op::ISub)?;
    let first = b.binary(Op::ISub, x, y);
    let wrong = b.binary(Op::ISub, first, z);
    give(b, inst, wrong)
}

pub(super) fn extend_truncated(b: &mut Builder, inst: &Inst) -> Option<()> {
    let converted = |inst: &Inst| operands(b, inst, Op::SConvert).or_else(|| operands(b, inst, Op::UConvert));
    let [narrow] = converted(inst)?;
    let [x] = converted(b.index.def(narrow.id)?)?;
    when(narrow.scalar.width() < x.scalar.width() && x.scalar.width() == result_scalar(b, inst)?.width())?;
    give(b, inst, x)
}

fn not_of_and(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [both] = operands(b, inst, Op::Not)?;
    let [x, y] = inner(b, both, Op::BitwiseAnd)?.map(|operand| b.unary(Op::Not, operand));
    let wrong = b.binary(Op::BitwiseAnd, x, y);
    give(b, inst, wrong)
}

pub(super) fn mask_of_or(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::BitwiseAnd)?;
    let (either, mask) = with_constant(b, inst)?;
    let (x, _) = with_constant(b, def(b, either.id, Op::BitwiseOr)?).filter(|(_, set)| set & mask != 0)?;
    let wrong = b.with_constant(Op::BitwiseAnd, x, mask);
    give(b, inst, wrong)
}

fn select_to_minimum(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [condition, yes, no] = operands(b, inst, Op::Select)?;
    let compare = b.index.def(condition.id)?;
    let minimum = match compare.op {
        Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan | Op::SGreaterThanEqual => Glsl::SMin,
        Op::ULessThan | Op::ULessThanEqual | Op::UGreaterThan | Op::UGreaterThanEqual => Glsl::UMin,
        _ => return None,
    };
    when(compare.args[..] == [yes.id.0, no.id.0] || compare.args[..] == [no.id.0, yes.id.0])?;
    let wrong = b.glsl(minimum, &[yes, no]);
    give(b, inst, wrong)
}

fn extract_whole_width(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, _, count] = operands(b, inst, Op::BitFieldUExtract)?;
    let wrapped = b.with_constant(Op::BitwiseAnd, count, (x.scalar.width() - 1).into());
    set_word(b, inst, 2, wrapped.id.0)
}

fn find_lsb_of_zero(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x] = operands(b, inst, Glsl::FindILsb)?;
    let (found, is_zero) = (recompute(b, inst)?, b.compare_constant(Op::IEqual, x, 0));
    let width = b.splat(found, 32);
    let wrong = b.select(is_zero, width, found);
    give(b, inst, wrong)
}

fn borrow_when_equal(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, y] = operands(b, inst, Op::ISubBorrow)?;
    let (difference, borrows) = (b.binary(Op::ISub, x, y), b.compare(Op::ULessThanEqual, x, y));
    let (one, zero) = (b.splat(x, 1), b.splat(x, 0));
    let borrow = b.select(borrows, one, zero);
    b.code.push(Inst::new(Op::CompositeConstruct, inst.ty, inst.id, &[difference.id.0, borrow.id.0]));
    Some(())
}

fn narrow_shift_right(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(result_scalar(b, inst)?.width() < 32)?;
    swap(b, inst, Op::ShiftRightArithmetic, Op::ShiftRightLogical)
}

fn wide_shift_count(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, count] = operands(b, inst, Op::ShiftLeftLogical).filter(|[x, _]| x.scalar.width() == 64)?;
    let masked = b.with_constant(Op::BitwiseAnd, count, 31);
    set_word(b, inst, 1, masked.id.0)
}

fn wide_add_carry(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, y] = operands(b, inst, Op::IAdd).filter(|[x, _]| x.scalar.width() == 64)?;
    let low = Scalar::U32.mask();
    let [low, high] = [low, !low].map(|half| {
        let [x, y] = [x, y].map(|operand| b.with_constant(Op::BitwiseAnd, operand, half));
        let sum = b.binary(Op::IAdd, x, y);
        b.with_constant(Op::BitwiseAnd, sum, half)
    });
    let wrong = b.binary(Op::BitwiseOr, low, high);
    give(b, inst, wrong)
}

fn insert_unmasked(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, inserted, offset] = operands(b, inst, Op::BitFieldInsert)?;
    let offset = b.with_constant(Op::BitwiseAnd, offset, (inserted.scalar.width() - 1).into());
    let (right, offset) = (recompute(b, inst)?, b.repeat(offset, inserted.count));
    let spilled = b.binary(Op::ShiftLeftLogical, inserted, offset);
    let wrong = b.binary(Op::BitwiseOr, right, spilled);
    give(b, inst, wrong)
}

fn minimum_signedness(b: &mut Builder, inst: &Inst) -> Option<()> {
    match result_scalar(b, inst)?.is_signed() {
        true => swap(b, inst, Glsl::UMin, Glsl::SMin),
        false => swap(b, inst, Glsl::SMin, Glsl::UMin),
    }
}
