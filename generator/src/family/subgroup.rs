//! Vulkan's subgroup operations, only where the specification says which invocations take part.

use dissent_case::{
    Capability, Op, Opcode, Scalar, feature,
    spirv::{BuiltIn, GroupOperation, Scope},
};

use super::{Family, core, op_of};
use crate::{
    Profile,
    builder::Builder,
    plan::{Reconvergence, Stage},
    types::Ty,
    value::{Facts, Grid, Spread, Value},
};

const BALLOT: Ty = Ty::vector(Scalar::U32, 4);

pub const FAMILY: Family = {
    use {Op::*, dissent_case::Capability as Needs};
    Family {
        weight: |plan| match plan.theme {
            _ if !plan.subgroups || plan.is_kernel() => 0,
            Profile::Subgroup => 100,
            _ => 15,
        },
        probes: true,
        rows: &[
            core(&[GroupNonUniformElect], 2, |b| can(b, Needs::GroupNonUniform), elect),
            core(
                &[GroupNonUniformAll, GroupNonUniformAny, GroupNonUniformAllEqual],
                2,
                |b| can(b, Needs::GroupNonUniformVote),
                vote,
            ),
            core(&[GroupNonUniformBallot], 3, can_ballot, ballot),
            core(&[GroupNonUniformInverseBallot], 2, can_ballot, inverse_ballot),
            core(&[GroupNonUniformBallotBitExtract, GroupNonUniformBallotBitCount], 2, can_ballot, read_ballot),
            core(&[GroupNonUniformBallotFindLSB, GroupNonUniformBallotFindMSB], 2, can_ballot, read_ballot),
            core(&[GroupNonUniformBroadcastFirst], 3, can_ballot, broadcast_first),
            core(&[GroupNonUniformBroadcast], 3, can_ballot, permute),
            core(
                &[GroupNonUniformShuffle, GroupNonUniformShuffleXor],
                4,
                |b| can_permute(b, Needs::GroupNonUniformShuffle),
                permute,
            ),
            core(
                &[GroupNonUniformShuffleUp, GroupNonUniformShuffleDown],
                3,
                |b| can_permute(b, Needs::GroupNonUniformShuffleRelative),
                permute,
            ),
            core(&[GroupNonUniformRotateKHR], 3, |b| can_permute(b, Needs::GroupNonUniformRotateKHR), rotate),
            core(&[GroupNonUniformQuadBroadcast, GroupNonUniformQuadSwap], 3, can_use_quads, quad),
            core(
                &[
                    GroupNonUniformIAdd,
                    GroupNonUniformIMul,
                    GroupNonUniformSMin,
                    GroupNonUniformUMin,
                    GroupNonUniformSMax,
                    GroupNonUniformUMax,
                ],
                3,
                can_combine,
                combine_ints,
            ),
            core(
                &[GroupNonUniformBitwiseAnd, GroupNonUniformBitwiseOr, GroupNonUniformBitwiseXor],
                2,
                can_combine,
                combine_ints,
            ),
            core(
                &[GroupNonUniformLogicalAnd, GroupNonUniformLogicalOr, GroupNonUniformLogicalXor],
                2,
                can_combine,
                combine_booleans,
            ),
            core(
                &[GroupNonUniformFAdd, GroupNonUniformFMul, GroupNonUniformFMin, GroupNonUniformFMax],
                2,
                |b| can_combine(b) && !b.plan.floats.is_empty(),
                combine_floats,
            ),
            core(&[GroupNonUniformPartitionEXT], 1, can_partition, |b, _| {
                let result = partition(b);
                b.keep(result);
            }),
            core(&[Load], 3, can_ballot, position),
        ],
    }
};

/// Whether the invocations that run together here are all those that took the same path.
fn is_converged(b: &Builder) -> bool {
    match b.plan.reconvergence {
        Reconvergence::Workgroup => b.frame.is_uniform(),
        Reconvergence::Subgroup => b.frame.divergence() <= Spread::Subgroup,
        Reconvergence::Maximal => !b.frame.scattered,
    }
}

/// Whether every lane is active.
fn is_whole(b: &Builder) -> bool {
    b.plan.full_subgroups && b.frame.divergence() <= Spread::Subgroup
}

fn can(b: &Builder, capability: Capability) -> bool {
    b.plan.stage == Stage::Compute && is_converged(b) && b.offers(capability)
}

fn can_ballot(b: &Builder) -> bool {
    can(b, Capability::GroupNonUniformBallot)
}

/// A ballot tells which lanes may be read.
fn can_permute(b: &Builder, capability: Capability) -> bool {
    can_ballot(b) && b.offers(capability)
}

fn can_combine(b: &Builder) -> bool {
    can(b, Capability::GroupNonUniformArithmetic)
}

fn can_partition(b: &Builder) -> bool {
    b.plan.partitions && can(b, Capability::GroupNonUniformPartitionedEXT)
}

/// Helper invocations surely take part only in quad operations.
fn can_use_quads(b: &Builder) -> bool {
    let in_fragment =
        b.plan.stage == Stage::Fragment && b.frame.is_uniform() && b.has_feature(feature::SUBGROUPS_IN_FRAGMENT);
    (in_fragment || can_ballot(b)) && b.offers(Capability::GroupNonUniformQuad)
}

fn group_op(b: &mut Builder, op: Op, ty: Ty, operation: Option<GroupOperation>, operands: &[Value]) -> Value {
    b.require(Capability::GroupNonUniform);
    b.frame.is_collective = true;
    let head = [b.uint(Scope::Subgroup as u32).id.0, operation.map_or(0, |operation| operation as u32)];
    b.op_with(op, ty, &head[..1 + usize::from(operation.is_some())], operands, &[]).spreading(Spread::Varying)
}

/// A result that all who took part share.
fn shared(b: &Builder, value: Value) -> Value {
    value.spreading(b.frame.divergence().max(Spread::Subgroup))
}

/// A settled value of a type that is `wanted` and that the device can move between lanes.
fn lane_value(b: &mut Builder, wanted: fn(Ty) -> bool, otherwise: fn(&mut Builder) -> Ty) -> Value {
    let takes_all = b.has_feature(feature::SUBGROUP_EXTENDED_TYPES);
    let is_movable = |ty: Ty| takes_all || ty.width() == 32 || matches!(ty.scalar, Scalar::Bool | Scalar::F64);
    b.some(
        |ty| wanted(ty) && is_movable(ty),
        |b| {
            let ty = otherwise(b);
            if is_movable(ty) { ty } else { ty.with(if ty.is_float() { Scalar::F32 } else { Scalar::U32 }) }
        },
    )
}

fn any_lane_value(b: &mut Builder) -> Value {
    lane_value(b, Ty::is_plain, |b| b.plain_type())
}

/// The subgroup size less 1, which is a mask.
fn last_lane(b: &mut Builder) -> Value {
    b.require(Capability::GroupNonUniform);
    let size = b.built_in(BuiltIn::SubgroupSize);
    b.binary_by(Op::ISub, size, 1)
}

/// A constant below the subgroup size, which the case then requires.
fn constant_lane(b: &mut Builder) -> Value {
    let reach = if b.dice.chance(10) { b.plan.device.subgroup_size } else { 4 };
    let lane = b.dice.below(reach);
    b.require_subgroup_size(|size| size > lane);
    b.uint(lane)
}

/// A number below the subgroup size that varies no more than `spread`.
fn lane_number(b: &mut Builder, spread: Spread) -> Value {
    if b.dice.chance(35) {
        return constant_lane(b);
    }
    let (number, mask) = (b.steady_int(Ty::U32, 0, 255, spread), last_lane(b));
    b.binary(Op::BitwiseAnd, number, mask)
}

fn cluster_size(b: &mut Builder) -> Value {
    let largest = if b.dice.chance(20) { b.plan.device.subgroup_size } else { 4 };
    let cluster = 1 << b.dice.between(0, largest.ilog2());
    b.require_subgroup_size(|size| size >= cluster);
    b.uint(cluster)
}

fn ballot_of(b: &mut Builder, condition: Value) -> Value {
    b.require(Capability::GroupNonUniformBallot);
    let result = group_op(b, Op::GroupNonUniformBallot, BALLOT, None, &[condition]);
    shared(b, result)
}

/// `read` where the lane `source`, which must be below the subgroup size, is active; else `own`.
fn if_active(b: &mut Builder, source: impl FnOnce(&mut Builder, Value) -> Value, read: Value, own: Value) -> Value {
    let read = read.knowing(own.facts);
    if is_whole(b) || b.plan.stage == Stage::Fragment {
        return read;
    }
    let (lane, yes) = (b.built_in(BuiltIn::SubgroupLocalInvocationId), b.splat(Ty::BOOL, 1));
    let (source, active) = (source(b, lane), ballot_of(b, yes));
    let is_active = group_op(b, Op::GroupNonUniformBallotBitExtract, Ty::BOOL, None, &[active, source]);
    b.select(is_active, read, own)
}

fn elect(b: &mut Builder, op: Opcode) {
    let result = group_op(b, op_of(op), Ty::BOOL, None, &[]);
    b.keep(result);
}

fn vote(b: &mut Builder, op: Opcode) {
    b.require(Capability::GroupNonUniformVote);
    let x = if op_of(op) == Op::GroupNonUniformAllEqual { any_lane_value(b) } else { b.value(Ty::BOOL) };
    let result = group_op(b, op_of(op), Ty::BOOL, None, &[x]);
    b.keep(shared(b, result));
}

fn ballot(b: &mut Builder, _: Opcode) {
    let condition = b.value(Ty::BOOL);
    let result = ballot_of(b, condition);
    b.keep(result);
}

fn inverse_ballot(b: &mut Builder, op: Opcode) {
    b.require(Capability::GroupNonUniformBallot);
    let mask = b.steady_int(BALLOT, 0, BALLOT.mask(), Spread::Subgroup);
    let result = group_op(b, op_of(op), Ty::BOOL, None, &[mask]);
    b.keep(result);
}

fn scan_kind(b: &mut Builder) -> GroupOperation {
    b.dice.pick(&[GroupOperation::Reduce, GroupOperation::InclusiveScan, GroupOperation::ExclusiveScan])
}

fn read_ballot(b: &mut Builder, op: Opcode) {
    b.require(Capability::GroupNonUniformBallot);
    let mask = if b.dice.flip() {
        b.value(BALLOT)
    } else {
        let condition = b.value(Ty::BOOL);
        ballot_of(b, condition)
    };
    let result = match op_of(op) {
        op @ Op::GroupNonUniformBallotBitExtract => {
            let lane = lane_number(b, Spread::Varying);
            group_op(b, op, Ty::BOOL, None, &[mask, lane])
        }
        op @ Op::GroupNonUniformBallotBitCount => {
            let kind = scan_kind(b);
            group_op(b, op, Ty::U32, Some(kind), &[mask]).within(0, 128)
        }
        op => {
            // Some bit below the subgroup size must be set.
            let bit = 1 << b.dice.below(4);
            let set = if b.dice.flip() {
                b.built_in(BuiltIn::SubgroupEqMask)
            } else {
                b.literal(Scalar::U32, &[bit, 0, 0, 0])
            };
            let mask = b.binary(Op::BitwiseOr, mask, set);
            group_op(b, op, Ty::U32, None, &[mask]).within(0, 127)
        }
    };
    b.keep(result);
}

fn broadcast_first(b: &mut Builder, op: Opcode) {
    b.require(Capability::GroupNonUniformBallot);
    let x = any_lane_value(b);
    let result = group_op(b, op_of(op), x.ty, None, &[x]).knowing(x.facts);
    b.keep(shared(b, result));
}

fn has_dynamic_broadcasts(b: &Builder) -> bool {
    b.since(5) && b.has_feature(feature::SUBGROUP_BROADCAST_DYNAMIC_ID)
}

fn permute(b: &mut Builder, op: Opcode) {
    let (op, x) = (op_of(op), any_lane_value(b));
    let (capability, from_lane) = match op {
        Op::GroupNonUniformBroadcast => (Capability::GroupNonUniformBallot, None),
        Op::GroupNonUniformShuffle => (Capability::GroupNonUniformShuffle, None),
        Op::GroupNonUniformShuffleXor => (Capability::GroupNonUniformShuffle, Some(Op::BitwiseXor)),
        Op::GroupNonUniformShuffleUp => (Capability::GroupNonUniformShuffleRelative, Some(Op::ISub)),
        _ => (Capability::GroupNonUniformShuffleRelative, Some(Op::IAdd)),
    };
    b.require(capability);
    let operand = match op {
        Op::GroupNonUniformBroadcast if !has_dynamic_broadcasts(b) => constant_lane(b),
        Op::GroupNonUniformBroadcast => lane_number(b, Spread::Subgroup),
        _ => {
            let spread = b.dice.pick(&[Spread::Subgroup, Spread::Varying, Spread::Varying]);
            lane_number(b, spread)
        }
    };
    let read = group_op(b, op, x.ty, None, &[x, operand]);
    let result = if capability == Capability::GroupNonUniformShuffleRelative {
        let (lane, last) = (b.built_in(BuiltIn::SubgroupLocalInvocationId), last_lane(b));
        let source = b.binary(from_lane.expect("it is relative"), lane, operand);
        let (exists, read) = (
            b.test(Op::ULessThanEqual, source, last),
            if_active(b, |b, _| b.binary(Op::BitwiseAnd, source, last), read, x),
        );
        b.select(exists, read, x)
    } else {
        if_active(b, |b, lane| from_lane.map_or(operand, |op| b.binary(op, lane, operand)), read, x)
    };
    b.keep(result);
}

/// The lane at `position` in the cluster of `lane`. `mask` is the cluster's size less 1.
fn in_cluster(b: &mut Builder, lane: Value, position: Value, mask: Value) -> Value {
    let change = b.binary(Op::BitwiseXor, lane, position);
    let change = b.binary(Op::BitwiseAnd, change, mask);
    b.binary(Op::BitwiseXor, lane, change)
}

fn rotate(b: &mut Builder, op: Opcode) {
    b.require(Capability::GroupNonUniformRotateKHR);
    let (x, delta) = (any_lane_value(b), lane_number(b, Spread::Subgroup));
    let cluster = (b.dice.flip() && b.has_feature(feature::SUBGROUP_ROTATE_CLUSTERED)).then(|| cluster_size(b));
    let operands: Vec<Value> = [x, delta].into_iter().chain(cluster).collect();
    let read = group_op(b, op_of(op), x.ty, None, &operands);
    let source = |b: &mut Builder, lane| {
        let mask = if let Some(size) = cluster { b.splat(Ty::U32, size.low() - 1) } else { last_lane(b) };
        let moved = b.binary(Op::IAdd, lane, delta);
        in_cluster(b, lane, moved, mask)
    };
    let result = if_active(b, source, read, x);
    b.keep(result);
}

fn quad(b: &mut Builder, op: Opcode) {
    b.require(Capability::GroupNonUniformQuad);
    let (x, is_swap) = (any_lane_value(b), op_of(op) == Op::GroupNonUniformQuadSwap);
    let operand = if !is_swap && has_dynamic_broadcasts(b) && b.dice.flip() {
        b.steady_int(Ty::U32, 0, 3, Spread::Subgroup)
    } else {
        let number = b.dice.below(if is_swap { 3 } else { 4 });
        b.uint(number)
    };
    let read = group_op(b, op_of(op), x.ty, None, &[x, operand]);
    let source = |b: &mut Builder, lane| {
        let mask = b.uint(3);
        if is_swap { b.binary_by(Op::BitwiseXor, lane, operand.low() + 1) } else { in_cluster(b, lane, operand, mask) }
    };
    let result = if_active(b, source, read, x);
    b.keep(result);
}

fn partition(b: &mut Builder) -> Value {
    b.require(Capability::GroupNonUniformPartitionedEXT);
    b.frame.is_collective = true;
    let key = if b.dice.flip() {
        b.int_in(Ty::U32, 0, 2)
    } else {
        lane_value(b, |ty| ty.is_int() || ty.is_bool(), |b| b.int_type())
    };
    b.op(Op::GroupNonUniformPartitionEXT, BALLOT, &[key]).spreading(Spread::Varying)
}

/// A reduction or scan of any kind. `has_identity` says whether what comes before the first lane may be used.
fn combine(b: &mut Builder, op: Op, x: Value, has_identity: bool) -> Value {
    use GroupOperation::*;
    b.require(Capability::GroupNonUniformArithmetic);
    let (operation, extra) = match b.dice.below(8) {
        5 | 6 if b.try_require(Capability::GroupNonUniformClustered) => (ClusteredReduce, Some(cluster_size(b))),
        4 | 7 if can_partition(b) => {
            let kinds = [PartitionedReduceEXT, PartitionedInclusiveScanEXT, PartitionedExclusiveScanEXT];
            (b.dice.pick(&kinds[..2 + usize::from(has_identity)]), Some(partition(b)))
        }
        _ => (scan_kind(b), None),
    };
    let operands: Vec<Value> = [x].into_iter().chain(extra).collect();
    let result = group_op(b, op, x.ty, Some(operation), &operands);
    match operation {
        Reduce => shared(b, result),
        ExclusiveScan if !has_identity => {
            let is_first = group_op(b, Op::GroupNonUniformElect, Ty::BOOL, None, &[]);
            b.select(is_first, x, result)
        }
        _ => result,
    }
}

fn combine_ints(b: &mut Builder, op: Opcode) {
    let mut x = lane_value(b, Ty::is_int, |b| b.int_type());
    if matches!(op_of(op), Op::GroupNonUniformUMin | Op::GroupNonUniformUMax) {
        x = b.cast(x, x.ty.unsigned().scalar);
    }
    // A long product of even numbers is 0.
    if op_of(op) == Op::GroupNonUniformIMul && b.dice.chance(70) {
        x = b.binary_by(Op::BitwiseOr, x, 1);
    }
    let result = combine(b, op_of(op), x, true);
    b.keep(result);
}

fn combine_booleans(b: &mut Builder, op: Opcode) {
    let x = lane_value(b, Ty::is_bool, |b| b.int_type().boolean());
    let result = combine(b, op_of(op), x, true);
    b.keep(result);
}

fn combine_floats(b: &mut Builder, op: Opcode) {
    let mut ty = b.likely_float_type();
    if ty.scalar == Scalar::F16 && !b.has_feature(feature::SUBGROUP_EXTENDED_TYPES) {
        ty = ty.with(Scalar::F32);
    }
    let (op, lanes, ordinary) = (op_of(op), b.plan.workgroup_invocations().min(128), Grid::ordinary(ty.scalar));
    let result = match op {
        Op::GroupNonUniformFAdd => {
            let size = (Grid::limit(ty.scalar).size / lanes as f32).floor().clamp(1.0, ordinary.size);
            let x = b.exact(ty, Grid::new(size, ordinary.fraction));
            combine(b, op, x, true).spanning(x.span().summed(lanes))
        }
        Op::GroupNonUniformFMul if ty.width() != 32 || b.dice.flip() => {
            let (condition, [plus, minus]) = (b.value(ty.boolean()), [1.0, -1.0].map(|number| b.real(ty, number)));
            let x = b.select(condition, plus, minus);
            combine(b, op, x, true).knowing(x.facts)
        }
        Op::GroupNonUniformFMul => {
            let x = b.nonzero_float(ty, 0.9375, 1.0625);
            combine(b, op, x, true).knowing(Facts::Unknown)
        }
        // Their identities are infinite, which Vulkan need not preserve.
        _ => {
            let x = b.value(ty);
            combine(b, op, x, false).knowing(x.facts)
        }
    };
    b.keep(result);
}

fn position(b: &mut Builder, _: Opcode) {
    use BuiltIn::*;
    b.require(Capability::GroupNonUniform);
    b.require(Capability::GroupNonUniformBallot);
    let names = [SubgroupLocalInvocationId, SubgroupLocalInvocationId, SubgroupId, SubgroupSize, NumSubgroups];
    let masks = [SubgroupEqMask, SubgroupGeMask, SubgroupGtMask, SubgroupLeMask, SubgroupLtMask];
    let names = b.dice.pick(&[names, masks]);
    let name = b.dice.pick(&names);
    let value = b.built_in(name);
    b.keep(value);
}
