//! A kernel's operations across its workgroup or its subgroup, in uniform control flow.

use dissent_case::{
    Capability, Op, Opcode, Scalar, feature,
    spirv::{BuiltIn, GroupOperation, Scope},
};

use super::for_kernels;
use crate::{
    builder::Builder,
    family::{Family, core, op_of},
    types::Ty,
    value::{Facts, Grid, Spread, Value},
};

pub const FAMILY: Family = {
    use {Op::*, dissent_case::Capability as Needs};
    Family {
        weight: |plan| for_kernels(plan, if plan.subgroups { 16 } else { 6 * u32::from(plan.barriers) }),
        probes: true,
        rows: &[
            core(&[GroupAll, GroupAny], 2, has_groups, vote),
            core(&[GroupBroadcast], 4, has_groups, broadcast),
            core(&[GroupIAdd], 6, has_groups, combine_ints),
            core(&[GroupUMin, GroupSMin, GroupUMax, GroupSMax], 2, has_groups, combine_ints),
            core(&[GroupFAdd, GroupFMin, GroupFMax], 2, |b| has_groups(b) && !b.plan.floats.is_empty(), combine_floats),
            core(&[GroupNonUniformAll, GroupNonUniformAny], 1, |b| has_extension(b, Needs::GroupNonUniformVote), vote),
            core(
                &[
                    GroupNonUniformIAdd,
                    GroupNonUniformIMul,
                    GroupNonUniformUMin,
                    GroupNonUniformSMax,
                    GroupNonUniformBitwiseXor,
                ],
                1,
                |b| has_extension(b, Needs::GroupNonUniformArithmetic),
                combine_ints,
            ),
            core(&[GroupNonUniformShuffle], 2, |b| has_extension(b, Needs::GroupNonUniformShuffle), broadcast),
            core(&[GroupNonUniformBallot], 1, |b| has_extension(b, Needs::GroupNonUniformBallot), vote),
            core(&[Load], 2, |b| b.plan.subgroups, position),
        ],
    }
};

fn has_groups(b: &Builder) -> bool {
    b.frame.is_uniform()
        && b.offers(Capability::Groups)
        && (b.plan.subgroups || b.has_feature(feature::CL_WORK_GROUP_COLLECTIVES))
}

fn has_extension(b: &Builder, capability: Capability) -> bool {
    b.frame.is_uniform() && b.plan.subgroups && b.since(3) && b.offers(capability)
}

/// Requires what the instruction needs, and chooses the group that it spans.
fn scope_of(b: &mut Builder, op: Op) -> Scope {
    let capability = op.capabilities()[0];
    b.require(capability);
    // Without a declared merge, only a barrier promises that work-items which took different paths run together again.
    if capability != Capability::Groups && !b.plan.structured && !b.plan.is_tiny {
        b.barrier();
    }
    let may_span_workgroup = capability == Capability::Groups && b.has_feature(feature::CL_WORK_GROUP_COLLECTIVES);
    if b.plan.subgroups && !(may_span_workgroup && b.dice.chance(30)) { Scope::Subgroup } else { Scope::Workgroup }
}

fn group_op(
    b: &mut Builder,
    op: Op,
    ty: Ty,
    scope: Scope,
    operation: Option<GroupOperation>,
    operands: &[Value],
) -> Value {
    b.frame.is_collective = true;
    let head = [b.uint(scope as u32).id.0, operation.map_or(0, |operation| operation as u32)];
    b.op_with(op, ty, &head[..1 + usize::from(operation.is_some())], operands, &[]).spreading(Spread::Varying)
}

fn vote(b: &mut Builder, op: Opcode) {
    let op = op_of(op);
    let (scope, condition) = (scope_of(b, op), b.value(Ty::BOOL));
    let ty = if op == Op::GroupNonUniformBallot { Ty::vector(Scalar::U32, 4) } else { Ty::BOOL };
    let result = group_op(b, op, ty, scope, None, &[condition]);
    b.keep(result);
}

/// Without further extensions, these take scalars of 32 bits and more.
fn some_word(b: &mut Builder) -> Value {
    b.some(|ty| ty.is_int() && ty.count == 1 && ty.width() >= 32, |_| Ty::U32)
}

fn float_type(b: &mut Builder) -> Ty {
    let scalar = b.likely_float_type().scalar;
    Ty::of(if scalar == Scalar::F16 { Scalar::F32 } else { scalar })
}

fn broadcast(b: &mut Builder, op: Opcode) {
    let op = op_of(op);
    let x = if !b.plan.floats.is_empty() && b.dice.chance(30) {
        let ty = float_type(b);
        b.value(ty)
    } else {
        some_word(b)
    };
    let scope = scope_of(b, op);
    let source = if scope == Scope::Subgroup {
        let spread = if op == Op::GroupBroadcast { Spread::Uniform } else { Spread::Varying };
        let (number, size) = (b.steady_int(Ty::U32, 0, 255, spread), b.built_in(BuiltIn::SubgroupSize));
        b.binary(Op::UMod, number, size)
    } else {
        let (sizes, ty) = (b.plan.workgroup, Ty::of(Scalar::U64));
        let axes = (0..3).rposition(|axis| sizes[axis] * b.plan.groups[axis] > 1).unwrap_or(0) + 1;
        let parts: Vec<Value> =
            sizes[..axes].iter().map(|&size| b.steady_int(ty, 0, u64::from(size) - 1, Spread::Uniform)).collect();
        b.construct(ty.resized(axes as u8), &parts)
    };
    let result = group_op(b, op, x.ty, scope, None, &[x, source]).knowing(x.facts);
    b.keep(result);
}

fn combine(b: &mut Builder, op: Op, x: Value) -> (Value, GroupOperation) {
    let operation =
        b.dice.pick(&[GroupOperation::Reduce, GroupOperation::InclusiveScan, GroupOperation::ExclusiveScan]);
    let scope = scope_of(b, op);
    (group_op(b, op, x.ty, scope, Some(operation), &[x]), operation)
}

fn combine_ints(b: &mut Builder, op: Opcode) {
    let x = some_word(b);
    let (result, _) = combine(b, op_of(op), x);
    b.keep(result);
}

fn combine_floats(b: &mut Builder, op: Opcode) {
    let ty = float_type(b);
    let x = b.exact(ty, Grid::ordinary(ty.scalar));
    let result = match (op_of(op), combine(b, op_of(op), x)) {
        (Op::GroupFAdd, (sum, _)) => sum.spanning(x.span().summed(b.plan.workgroup_invocations())),
        // The first invocation gets an infinity.
        (_, (extreme, GroupOperation::ExclusiveScan)) => extreme.knowing(Facts::Unknown),
        (_, (extreme, _)) => extreme.knowing(x.facts),
    };
    b.keep(result);
}

fn position(b: &mut Builder, _: Opcode) {
    use BuiltIn::*;
    let name = b.dice.pick(&[SubgroupLocalInvocationId, SubgroupId, SubgroupSize, NumSubgroups]);
    let value = b.built_in(name);
    b.keep(value);
}
