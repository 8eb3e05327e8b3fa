//! Short chains whose links share an operand or undo each other: what the rules of a peephole optimiser match.

use dissent_case::{Op, Opcode, Scalar, spirv::Decoration};

use super::{Family, always, core, integer::COMPARISONS, op_of};
use crate::{
    builder::Builder,
    types::Ty,
    value::{Facts, Grid, Span, Value},
};

const LINKS: &[Op] = {
    use Op::*;
    &[
        IAdd,
        ISub,
        IMul,
        UDiv,
        SDiv,
        UMod,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        ShiftLeftLogical,
        ShiftRightLogical,
        ShiftRightArithmetic,
    ]
};

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |_| 9,
        probes: true,
        rows: &[
            core(LINKS, 10, always, integers),
            core(&[SNegate, Not], 20, always, around_negation),
            core(&[ConvertFToS, ConvertFToU], 4, has_floats, through_integer),
            core(&[ConvertSToF, ConvertUToF], 2, has_floats, through_float),
            core(&[FAdd, FSub, FMul], 4, |b| has_floats(b) && b.plan.relaxed_precision, across_precisions),
        ],
    }
};

fn has_floats(b: &Builder) -> bool {
    !b.plan.floats.is_empty()
}

/// The instructions that undo or absorb `op`, other than itself.
fn partners(op: Op) -> &'static [Op] {
    use Op::*;
    match op {
        IAdd => &[ISub],
        ISub => &[IAdd],
        IMul => &[UDiv, SDiv, UMod],
        UDiv | SDiv => &[IMul],
        UMod => &[UDiv],
        BitwiseAnd | BitwiseOr | BitwiseXor => &[BitwiseAnd, BitwiseOr, BitwiseXor],
        ShiftLeftLogical => &[ShiftRightLogical, ShiftRightArithmetic],
        _ => &[ShiftLeftLogical],
    }
}

fn first_operand(b: &mut Builder, ops: &[Op]) -> Value {
    let is_unsigned = ops.iter().any(|op| matches!(op, Op::UDiv | Op::UMod));
    b.some(|ty| ty.is_int() && !(is_unsigned && ty.scalar.is_signed()), |b| b.int_type().unsigned())
}

/// A second operand for which all of `ops` are defined.
fn operand_for(b: &mut Builder, ty: Ty, ops: &[Op], is_constant: bool) -> Value {
    let has = |part| ops.iter().any(|op| op.name().contains(part));
    let high = if has("Shift") { u64::from(ty.width()) - 1 } else { ty.mask() - u64::from(has("SDiv")) };
    let low = u64::from(has("Div") || has("Mod"));
    if !is_constant {
        return b.int_in(ty, low, high);
    }
    let bits = b.draw(ty.scalar, Facts::int(low, high));
    b.splat(ty, bits)
}

fn integers(b: &mut Builder, first: Opcode) {
    let first = op_of(first);
    let second = match b.dice.below(8) {
        0..3 => b.dice.pick(partners(first)),
        3 | 4 => first,
        5 | 6 => b.dice.pick(COMPARISONS),
        _ => b.dice.pick(LINKS),
    };
    let x = first_operand(b, &[first, second]);
    let (is_shared, is_constant) = (b.dice.chance(40), b.dice.chance(70));
    let y = operand_for(b, x.ty, &[first, second][..1 + usize::from(is_shared)], is_constant);
    let z = if is_shared { y } else { operand_for(b, x.ty, &[second], is_constant) };
    let middle = b.binary(first, x, y);
    let result = if COMPARISONS.contains(&second) { b.test(second, middle, z) } else { b.binary(second, middle, z) };
    b.keep(result);
}

/// A negation or a complement before or after another instruction, through which optimisers push it.
fn around_negation(b: &mut Builder, negation: Opcode) {
    let link = b.dice.pick(LINKS);
    let (x, is_constant) = (first_operand(b, &[link]), b.dice.chance(70));
    let y = operand_for(b, x.ty, &[link], is_constant);
    let result = if b.dice.flip() {
        let negated = b.op(negation, x.ty, &[x]);
        b.binary(link, negated, y)
    } else {
        let linked = b.binary(link, x, y);
        b.op(negation, x.ty, &[linked])
    };
    b.keep(result);
}

/// A truncation, which the way back does not undo.
fn through_integer(b: &mut Builder, op: Opcode) {
    let (ty, is_signed) = (b.likely_float_type(), op_of(op) == Op::ConvertFToS);
    let x = b.exact(ty, Grid::ordinary(ty.scalar));
    let x = if is_signed { x } else { b.absolute(x) };
    let whole = b.op(op, ty.with(Scalar::U32), &[x]);
    let back = b.op(if is_signed { Op::ConvertSToF } else { Op::ConvertUToF }, ty, &[whole]);
    b.keep(back.spanning(Span::leaf(x.span().low.floor(), x.span().high.ceil(), 0)));
}

fn through_float(b: &mut Builder, op: Opcode) {
    let (x, is_signed) = (b.some_int(), op_of(op) == Op::ConvertSToF);
    let ty = x.ty.with(b.float_type().scalar);
    let bits = x.ty.width().min(if ty.scalar == Scalar::F16 { 11 } else { 24 });
    let x = if is_signed { b.narrowed(x, bits) } else { b.fit(x, 0, (1 << bits) - 1) };
    let number = b.op(op, ty, &[x]);
    let back = b.op(if is_signed { Op::ConvertFToS } else { Op::ConvertFToU }, x.ty.unsigned(), &[number]);
    b.keep(back);
}

/// A relaxed result as the operand of an instruction that must keep its full precision.
fn across_precisions(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type().with(Scalar::F32);
    let [x, y] = [(); 2].map(|()| b.exact(ty, Grid::new(4.0, 1)));
    let relaxed = b.binary(op, x, y);
    b.decorate(relaxed, Decoration::RelaxedPrecision);
    let (second, z) = (b.dice.pick(&[Op::FAdd, Op::FSub, Op::FMul]), b.float_in(ty, -500.0, 500.0));
    let result = b.binary(second, relaxed, z);
    b.pin(result);
    b.output(result);
}
