//! Float instructions that round, order or narrow wrongly.

use dissent_case::{
    Inst, Op, Scalar,
    spirv::{Decoration, GlslStd450Op as Glsl},
};
use dissent_rewrite::Builder;

use super::{Fault, plain, shaped};
use crate::pass::{Pass::Insts, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    shaped("round-even-ties", "RoundEven as floor(x + 0.5), which is wrong at every other half", Insts(round_even_ties)),
    shaped("step-at-edge", "Step with a strict comparison", Insts(step_at_edge)),
    shaped("sign-of-zero", "FSign from the sign bit alone", Insts(sign_of_zero)),
    shaped("negate-sum", "a negation pushed into only one operand of a sum", Insts(negate_sum)),
    shaped("abs-of-negation", "source modifiers composed in the wrong order: |-x| becomes -|x|", Insts(abs_of_negation)),
    shaped("relaxed-spreads", "precision lowering that spreads from a relaxed operand to a full-precision use", Insts(relaxed_spreads)),
    shaped("rough-reciprocal", "division by a constant through a reciprocal kept in half precision", Insts(rough_reciprocal)),
    shaped("float-round-trip", "an integer conversion and its inverse cancel, losing the truncation", Insts(float_round_trip)),
    plain("floor-as-trunc", "Floor through an integer conversion", Insts(|b, i| swap(b, i, Glsl::Floor, Glsl::Trunc))),
    plain("fmod-as-frem", "the sign of a float modulus follows the dividend", Insts(|b, i| swap(b, i, Op::FMod, Op::FRem))),
    plain("unsigned-to-float", "an unsigned conversion done by the signed instruction", Insts(|b, i| swap(b, i, Op::ConvertUToF, Op::ConvertSToF))),
    plain("float-to-int-rounds", "a conversion that rounds where it should truncate", Insts(float_to_int_rounds)),
    plain("mix-reversed", "the ends of FMix exchanged", Insts(|b, i| { when(Glsl::FMix.matches(b, i))?; edit(b, i, |copy| copy.args.swap(2, 3)) })),
    plain("matrix-side", "a square matrix multiplied from the wrong side", Insts(matrix_side)),
    plain("pack-half-order", "the halves of PackHalf2x16 exchanged", Insts(pack_half_order)),
    plain("unpack-snorm-unsigned", "signed bytes unpacked as unsigned", Insts(|b, i| swap(b, i, Glsl::UnpackSnorm4x8, Glsl::UnpackUnorm4x8))),
];

fn round_even_ties(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x] = operands(b, inst, Glsl::RoundEven)?;
    let raised = b.with_constant(Op::FAdd, x, x.scalar.nearest(0.5));
    let wrong = b.glsl(Glsl::Floor, &[raised]);
    give(b, inst, wrong)
}

fn step_at_edge(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [edge, x] = operands(b, inst, Glsl::Step)?;
    let (above, one, zero) = (b.compare(Op::FOrdGreaterThan, x, edge), float(b, x, 1.0), float(b, x, 0.0));
    let wrong = b.select(above, one, zero);
    give(b, inst, wrong)
}

fn sign_of_zero(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x] = operands(b, inst, Glsl::FSign)?;
    let (below, minus, plus) = (b.compare_constant(Op::FOrdLessThan, x, 0), float(b, x, -1.0), float(b, x, 1.0));
    let wrong = b.select(below, minus, plus);
    give(b, inst, wrong)
}

pub(super) fn negate_sum(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [sum] = operands(b, inst, Op::FNegate)?;
    let [x, y] = inner(b, sum, Op::FAdd)?;
    let wrong = b.binary(Op::FSub, y, x);
    give(b, inst, wrong)
}

fn abs_of_negation(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [negated] = operands(b, inst, Glsl::FAbs)?;
    inner::<1>(b, negated, Op::FNegate)?;
    let right = recompute(b, inst)?;
    let wrong = b.unary(Op::FNegate, right);
    give(b, inst, wrong)
}

fn relaxed_spreads(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(matches!(inst.op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv) && result_scalar(b, inst)? == Scalar::F32)?;
    let is_relaxed = |id| b.index.is_decorated(id, Decoration::RelaxedPrecision);
    when(!is_relaxed(inst.id) && (is_relaxed(inst.arg(0)) || is_relaxed(inst.arg(1))))?;
    let right = recompute(b, inst)?;
    b.inherit_decorations(inst.id, right.id, &[Decoration::NoContraction]);
    let wrong = b.unary(Op::QuantizeToF16, right);
    give(b, inst, wrong)
}

fn rough_reciprocal(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, divisor] = operands(b, inst, Op::FDiv)?;
    let reciprocal = Scalar::F16.to_f64(Scalar::F16.nearest(x.scalar.to_f64(constant(b, divisor.id)?).recip()));
    let reciprocal = float(b, x, reciprocal);
    edit(b, inst, |copy| (copy.op, copy.args[1]) = (Op::FMul, reciprocal.id.0))
}

fn float_round_trip(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [whole] = operands(b, inst, Op::ConvertSToF)?;
    let [x] = inner(b, whole, Op::ConvertFToS).filter(|[x]| x.ty == inst.ty)?;
    give(b, inst, x)
}

fn float_to_int_rounds(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x] = operands(b, inst, Op::ConvertFToS)?;
    let rounded = b.glsl(Glsl::RoundEven, &[x]);
    set_word(b, inst, 0, rounded.id.0)
}

fn matrix_side(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::MatrixTimesVector && b.index.type_of(inst.arg(1)) == inst.ty)?;
    edit(b, inst, |copy| {
        copy.op = Op::VectorTimesMatrix;
        copy.args.swap(0, 1);
    })
}

fn pack_half_order(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [pair] = operands(b, inst, Glsl::PackHalf2x16)?;
    let reversed = b.like(pair, Op::VectorShuffle, &[pair.id.0, pair.id.0, 1, 0]);
    set_word(b, inst, 2, reversed.id.0)
}
