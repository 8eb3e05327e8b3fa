//! Bugs of OpenCL built-in libraries, of the SPIR-V to LLVM translation, and of LLVM's folds behind it.

use dissent_case::{
    Inst, Op, Scalar,
    spirv::{BuiltIn, Decoration, OpenclStd100Op as Cl},
};
use dissent_rewrite::Builder;

use super::{Fault, composite, control, float, integer, memory, plain, shaped, subgroup};
use crate::pass::{Pass::*, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    plain("cl-rotate-right", "rotate through the wrong funnel shift", Insts(rotate_right)).opencl(),
    plain("cl-hadd-overflows", "hadd as (x + y) >> 1", Insts(hadd_overflows)).opencl(),
    plain("cl-rhadd-truncates", "rhadd without its rounding bit", Insts(|b, i| swap(b, i, Cl::s_rhadd, Cl::s_hadd))).opencl(),
    plain("cl-mul-hi-signedness", "a mangled name that picks the overload of the other signedness", Insts(|b, i| swap(b, i, Cl::s_mul_hi, Cl::u_mul_hi))).opencl(),
    plain("cl-select-low-bit", "a vector select that tests for non-zero and not the top bit", Insts(select_low_bit)).opencl(),
    plain("cl-shuffle2-one-source", "shuffle2 whose mask has one bit too few", Insts(|b, i| { when(Cl::shuffle2.matches(b, i))?; set_word(b, i, 3, i.word(2)) })).opencl(),
    plain("cl-saturation-dropped", "a conversion that loses its SaturatedConversion", Whole(|b| memory::strip(b, Decoration::SaturatedConversion))).opencl(),
    plain("cl-rounding-dropped", "a conversion that loses its FPRoundingMode", Whole(|b| memory::strip(b, Decoration::FPRoundingMode))).opencl(),
    plain("cl-packed-ignored", "a packed struct laid out with padding", Whole(|b| memory::strip(b, Decoration::CPacked))).opencl(),
    plain("cl-global-offset-lost", "the global offset reported as zero", Insts(global_offset_lost)).opencl(),
    plain("cl-exclusive-scan-inclusive", "an exclusive sum that includes the work-item's own value", Insts(|b, i| subgroup::inclusive(b, i, Op::GroupIAdd))).opencl(),
    plain("cl-sample-two-texels", "a sample two texels to the right of its coordinate", Insts(sample_two_texels)).opencl(),
    plain("cl-write-channel-order", "an image write that exchanges red and blue", Insts(write_channel_order)).opencl(),
    shaped("cl-clz-of-zero", "clz through an instruction that is undefined for zero", Insts(clz_of_zero)).opencl(),
    shaped("cl-add-sat-wraps", "a signed saturating add that wraps below the minimum", Insts(add_sat_wraps)).opencl(),
    shaped("cl-round-ties", "round through rint, which sends halves to even", Insts(|b, i| swap(b, i, Cl::round, Cl::rint))).opencl(),
    shaped("cl-fmin-nan", "fmin as a comparison and a select, which lets a NaN through", Insts(fmin_nan)).opencl(),
    shaped("cl-vload3-stride", "vload3 with the stride of a four-component vector", Insts(vload3_stride)).opencl(),
    shaped("cl-negative-pointer-step", "a negative pointer offset that loses its sign", Insts(negative_pointer_step)).opencl(),
    shaped("cl-sdiv-as-shift", "strength reduction of a signed division that rounds down", Insts(integer::sdiv_as_shift)).opencl(),
    shaped("cl-shifts-cancel", "(x << c) >> c becomes x, as if the shift had nuw", Insts(integer::shifts_cancel)).opencl(),
    shaped("cl-shifts-merge", "two shifts merge without a check that the count fits", Insts(integer::shifts_merge)).opencl(),
    shaped("cl-compare-of-add", "x + c < d becomes x < d - c, as if the add had a no-wrap flag", Insts(integer::compare_of_add)).opencl(),
    shaped("cl-extend-truncated", "an extension of a truncation is taken to be the identity", Insts(integer::extend_truncated)).opencl(),
    shaped("cl-mask-of-or", "demanded bits: (x | c) & d drops the or though the constants overlap", Insts(integer::mask_of_or)).opencl(),
    shaped("cl-negate-sum", "a negation pushed into only one operand of a sum", Insts(float::negate_sum)).opencl(),
    shaped("cl-shuffle-unequal-sources", "a shuffle's sources widened to one length without renumbering its mask", Insts(composite::shuffle_unequal_sources)).opencl(),
    shaped("cl-extract-of-insert", "an extract forwarded from an insert at another index", Insts(composite::extract_of_insert)).opencl(),
    shaped("cl-phi-swap", "phis copied one after another, so that one reads another's new value", Functions(control::phi_swap)).opencl(),
    shaped("cl-switch-negative-case", "a case literal with its top bit set never matches", Insts(control::switch_negative_case)).opencl(),
    shaped("cl-load-across-partial-store", "a load reused across a store to part of the same object", Functions(memory::load_across_partial_store)).opencl(),
];

fn rotate_right(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, count] = operands(b, inst, Cl::rotate)?;
    let backwards = b.unary(Op::SNegate, count);
    set_word(b, inst, 3, backwards.id.0)
}

fn hadd_overflows(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, y] = operands(b, inst, Cl::u_hadd)?;
    let sum = b.binary(Op::IAdd, x, y);
    let wrong = b.with_constant(Op::ShiftRightLogical, sum, 1);
    give(b, inst, wrong)
}

fn select_low_bit(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [no, yes, condition] = operands(b, inst, Cl::select).filter(|[no, _, _]| no.count > 1)?;
    let is_set = b.compare_constant(Op::INotEqual, condition, 0);
    let wrong = b.select(is_set, yes, no);
    give(b, inst, wrong)
}

fn global_offset_lost(b: &mut Builder, inst: &Inst) -> Option<()> {
    let builtin = b.index.decoration_word(inst.arg(0), Decoration::BuiltIn);
    when(inst.op == Op::Load && builtin == Some(BuiltIn::GlobalOffset as u32))?;
    let zero = b.splat(b.value(inst.id)?, 0);
    give(b, inst, zero)
}

/// Takes a float coordinate to be normalised, as in a kernel that scales an image.
fn sample_two_texels(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::ImageSampleExplicitLod)?;
    let image = def(b, inst.arg(0), Op::SampledImage)?.arg(0);
    let coordinate = b.value(inst.arg(1)).filter(|at| at.scalar == Scalar::F32 && at.count == 2)?;
    let dissent_case::Type::Image(ty) = b.index.ty(b.index.type_of(image)) else { return None };
    when(!ty.arrayed)?;
    let level = b.uint(0);
    let size = b.shaped(Op::ImageQuerySizeLod, Scalar::U32, 2, &[image.0, level.0]);
    let size = b.convert(Op::ConvertUToF, Scalar::F32, size);
    let texels = b.literal(Scalar::F32, &[Scalar::F32.nearest(2.0), 0]);
    let shift = b.binary(Op::FDiv, texels, size);
    let wrong = b.binary(Op::FAdd, coordinate, shift);
    set_word(b, inst, 1, wrong.id.0)
}

fn write_channel_order(b: &mut Builder, inst: &Inst) -> Option<()> {
    let texel = b.value(inst.arg(2)).filter(|texel| inst.op == Op::ImageWrite && texel.count == 4)?;
    let wrong = b.like(texel, Op::VectorShuffle, &[texel.id.0, texel.id.0, 2, 1, 0, 3]);
    set_word(b, inst, 2, wrong.id.0)
}

fn clz_of_zero(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x] = operands(b, inst, Cl::clz)?;
    let odd = b.with_constant(Op::BitwiseOr, x, 1);
    set_word(b, inst, 2, odd.id.0)
}

fn add_sat_wraps(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, y] = operands(b, inst, Cl::s_add_sat)?;
    let (right, wrapped) = (recompute(b, inst)?, b.binary(Op::IAdd, x, y));
    let goes_down = b.compare_constant(Op::SLessThan, y, 0);
    let wrong = b.select(goes_down, wrapped, right);
    give(b, inst, wrong)
}

fn fmin_nan(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, y] = operands(b, inst, Cl::fmin)?;
    let is_less = b.compare(Op::FOrdLessThan, x, y);
    let wrong = b.select(is_less, x, y);
    give(b, inst, wrong)
}

fn vload3_stride(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [offset] = operands(b, inst, Cl::vloadn).filter(|_| inst.word(4) == 3)?;
    let pointer = b.emit(Op::PtrAccessChain, b.index.type_of(inst.arg(3)), &[inst.arg(3), offset.id]);
    set_word(b, inst, 3, pointer.0)
}

fn negative_pointer_step(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(matches!(inst.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain))?;
    let step = b.value(inst.arg(1))?;
    when(constant(b, step.id).is_none_or(|bits| bits >= sign_bit(step.scalar)))?;
    let wrong = b.opencl(Cl::s_abs, &[step]);
    set_word(b, inst, 1, wrong.id.0)
}
