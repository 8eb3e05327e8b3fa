//! Subgroup operations that read the wrong lanes.

use dissent_case::{Inst, Op, Scalar, spirv::GroupOperation};
use dissent_rewrite::Builder;

use super::{Fault, plain, shaped};
use crate::pass::{Pass::Insts, *};

#[rustfmt::skip]
pub(super) const FAULTS: &[Fault] = &[
    plain("exclusive-scan-inclusive", "an exclusive sum that includes the lane's own value", Insts(|b, i| inclusive(b, i, Op::GroupNonUniformIAdd))),
    plain("shuffle-up-goes-down", "the direction of a relative shuffle reversed", Insts(|b, i| swap(b, i, Op::GroupNonUniformShuffleUp, Op::GroupNonUniformShuffleDown))),
    plain("rotate-backwards", "the direction of a rotation reversed", Insts(rotate_backwards)),
    plain("shuffle-low-half", "a 64-bit shuffle that moves only the low half", Insts(shuffle_low_half)),
    plain("all-equal-first-component", "AllEqual of a vector that looks at one component", Insts(all_equal_first_component)),
    plain("broadcast-first-uniform", "divergence analysis that takes a value to be uniform already", Insts(broadcast_first_uniform)),
    plain("partition-ignored", "a partitioned reduction over the whole subgroup", Insts(partition_ignored)),
    shaped("cluster-of-two", "a clustered reduction that runs one round too many for pairs", Insts(cluster_of_two)),
    shaped("quad-swap-vertical", "the vertical quad swap given the diagonal's lane mask", Insts(quad_swap_vertical)),
    shaped("ballot-of-true", "a ballot of a constant folded without regard to inactive lanes", Insts(ballot_of_true)),
    shaped("minimum-identity", "the identity of an unsigned minimum is the signed one", Insts(minimum_identity)),
    shaped("sum-of-uniform", "the sum of a constant folded as if there were one lane", Insts(sum_of_uniform)),
];

fn is(inst: &Inst, op: Op, operation: GroupOperation) -> Option<()> {
    when(inst.op == op && inst.word(1) == operation as u32)
}

pub(super) fn inclusive(b: &mut Builder, inst: &Inst, op: Op) -> Option<()> {
    is(inst, op, GroupOperation::ExclusiveScan)?;
    set_word(b, inst, 1, GroupOperation::InclusiveScan as u32)
}

fn rotate_backwards(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, _, delta] = operands(b, inst, Op::GroupNonUniformRotateKHR)?;
    let backwards = b.unary(Op::SNegate, delta);
    set_word(b, inst, 2, backwards.id.0)
}

fn shuffle_low_half(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, own] =
        operands(b, inst, Op::GroupNonUniformShuffle).or_else(|| operands(b, inst, Op::GroupNonUniformShuffleXor))?;
    when(own.scalar.is_int() && own.scalar.width() == 64)?;
    let moved = recompute(b, inst)?;
    let low = b.with_constant(Op::BitwiseAnd, moved, Scalar::U32.mask());
    let high = b.with_constant(Op::BitwiseAnd, own, !Scalar::U32.mask());
    let wrong = b.binary(Op::BitwiseOr, low, high);
    give(b, inst, wrong)
}

fn all_equal_first_component(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, vector] = operands(b, inst, Op::GroupNonUniformAllEqual)?;
    let first = b.component(vector, 0);
    set_word(b, inst, 1, first.id.0)
}

fn broadcast_first_uniform(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [_, value] = operands(b, inst, Op::GroupNonUniformBroadcastFirst)?;
    give(b, inst, value)
}

fn partition_ignored(b: &mut Builder, inst: &Inst) -> Option<()> {
    is(inst, Op::GroupNonUniformIAdd, GroupOperation::PartitionedReduceEXT)?;
    let everyone = b.splat(b.value(inst.arg(3))?, u32::MAX.into());
    set_word(b, inst, 3, everyone.id.0)
}

fn cluster_of_two(b: &mut Builder, inst: &Inst) -> Option<()> {
    when((Op::GroupNonUniformIAdd..=Op::GroupNonUniformLogicalXor).contains(&inst.op))?;
    is(inst, inst.op, GroupOperation::ClusteredReduce).filter(|()| constant(b, inst.arg(3)) == Some(2))?;
    let four = b.uint(4);
    set_word(b, inst, 3, four.0)
}

fn quad_swap_vertical(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::GroupNonUniformQuadSwap && constant(b, inst.arg(2))? == 1)?;
    let diagonal = b.uint(2);
    set_word(b, inst, 2, diagonal.0)
}

fn ballot_of_true(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(inst.op == Op::GroupNonUniformBallot && constant(b, inst.arg(1))? == 1)?;
    let everyone = b.splat(b.value(inst.id)?, u32::MAX.into());
    give(b, inst, everyone)
}

fn minimum_identity(b: &mut Builder, inst: &Inst) -> Option<()> {
    is(inst, Op::GroupNonUniformUMin, GroupOperation::ExclusiveScan)?;
    let right = recompute(b, inst)?;
    let is_identity = b.compare_constant(Op::IEqual, right, right.scalar.mask());
    let signed = b.splat(right, sign_bit(right.scalar) - 1);
    let wrong = b.select(is_identity, signed, right);
    give(b, inst, wrong)
}

fn sum_of_uniform(b: &mut Builder, inst: &Inst) -> Option<()> {
    is(inst, Op::GroupNonUniformIAdd, GroupOperation::Reduce)?;
    constant(b, inst.arg(2))?;
    give(b, inst, b.value(inst.arg(2))?)
}
