//! Image instructions that reach the wrong texels, and bugs of the fragment stage.

use dissent_case::{Id, Inst, Op, spirv::ImageOperands};
use dissent_rewrite::Builder;

use super::{Fault, plain, shaped};
use crate::pass::{Pass::Insts, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    plain("gather-order", "a gather's texels in raster order", Insts(gather_order)),
    plain("gather-offsets-first", "four gather offsets treated as one", Insts(gather_offsets_first)),
    plain("gather-modes-exchanged", "the horizontal QCOM gather mode given the vertical footprint", Insts(gather_modes_exchanged)),
    plain("fetch-level-ignored", "a fetch from the base level whatever its Lod", Insts(|b, i| level_zero(b, i, Op::ImageFetch, 3))),
    plain("size-level-ignored", "a size query that is not minified", Insts(|b, i| level_zero(b, i, Op::ImageQuerySizeLod, 1))),
    plain("sample-level-ignored", "an explicit level of detail dropped", Insts(|b, i| level_zero(b, i, Op::ImageSampleExplicitLod, 3))),
    plain("demote-dropped", "dead-code elimination that removes a demotion", Insts(|_, i| when(i.op == Op::DemoteToHelperInvocation))),
    shaped("gather-alpha", "a gather's component number kept in too few bits", Insts(gather_alpha)),
    shaped("negative-offset", "a constant texel offset that is not sign-extended", Insts(negative_offset)),
];

fn gather_order(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::ImageGather)?;
    let right = recompute(b, inst)?;
    let wrong = b.like(right, Op::VectorShuffle, &[right.id.0, right.id.0, 3, 2, 0, 1]);
    give(b, inst, wrong)
}

fn gather_offsets_first(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::ImageGather && inst.word(3) & ImageOperands::CONST_OFFSETS.bits() != 0)?;
    let offsets = def(b, inst.arg(4), Op::ConstantComposite)?;
    let same = b.composite(offsets.ty, &[offsets.arg(0); 4]);
    set_word(b, inst, 4, same.0)
}

fn gather_modes_exchanged(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::ImageGatherQCOM && constant(b, inst.arg(3))? == 2)?;
    let vertical = b.uint(3);
    set_word(b, inst, 3, vertical.0)
}

/// `position` is that of the level: after the mask, where there is one.
fn level_zero(b: &mut Builder, inst: &Inst, op: Op, position: usize) -> Option<()> {
    when(inst.op == op && (position == 1 || inst.word(2) & 3 == ImageOperands::LOD.bits()))?;
    when(constant(b, inst.arg(position)) != Some(0))?;
    let zero = b.splat(b.value(inst.arg(position))?, 0);
    set_word(b, inst, position, zero.id.0)
}

fn gather_alpha(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::ImageGather && constant(b, inst.arg(2))? == 3)?;
    let green = b.uint(1);
    set_word(b, inst, 2, green.0)
}

fn negative_offset(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::ImageGather && inst.word(3) & ImageOperands::CONST_OFFSET.bits() != 0)?;
    let (offset, scalar) = (def(b, inst.arg(4), Op::ConstantComposite)?, b.value(inst.arg(4))?.scalar);
    let parts: Vec<u64> = offset.args.iter().map(|&part| b.index.constant(Id(part))).collect::<Option<_>>()?;
    let unsigned: Vec<u64> =
        parts.iter().map(|&part| if scalar.sign_extend(part) < 0 { part & 7 } else { part }).collect();
    when(unsigned != parts)?;
    let wrong = b.literal(scalar, &unsigned);
    set_word(b, inst, 4, wrong.id.0)
}
