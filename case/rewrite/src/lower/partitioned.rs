//! Partitioned subgroup operations as ballots and shuffles.
//!
//! The code is straight-line, so it needs no more reconvergence than the original, and it reads active lanes only.

use dissent_case::{
    Api, Capability, Id, Index, Inst, Module, Op, Scalar,
    spirv::{BuiltIn, GlslStd450Op as Glsl, GroupOperation, Scope},
};

use crate::{Builder, Value};

pub(super) fn lower(module: &Module, subgroup_size: u32) -> Option<Module> {
    let index = Index::new(module);
    let mut b = Builder::new(&index);
    b.capability(Capability::GroupNonUniformBallot);
    b.capability(Capability::GroupNonUniformShuffle);
    let scope = b.uint(Scope::Subgroup as u32);
    let lanes = Lanes { scope, size: subgroup_size.clamp(1, 128) };
    b.rewrite(&mut |b, inst| {
        let result = match inst.op {
            Op::GroupNonUniformPartitionEXT => lanes.partition(b, inst)?,
            _ => lanes.arithmetic(b, inst, partitioned_operation(inst)?)?,
        };
        b.define(inst, result);
        Some(())
    });
    let remains = |inst: &Inst| inst.op == Op::GroupNonUniformPartitionEXT || partitioned_operation(inst).is_some();
    Some(b.finish()).filter(|module| !module.body().any(remains))
}

fn partitioned_operation(inst: &Inst) -> Option<GroupOperation> {
    let is_arithmetic = (Op::GroupNonUniformIAdd..=Op::GroupNonUniformLogicalXor).contains(&inst.op);
    let operation = GroupOperation::from_u32(inst.word(1)).filter(|_| is_arithmetic)?;
    (operation as u32 >= GroupOperation::PartitionedReduceEXT as u32).then_some(operation)
}

struct Lanes {
    scope: Id,
    size: u32,
}

impl Lanes {
    fn active(&self, b: &mut Builder) -> Value {
        let yes = b.constant(Scalar::Bool, 1);
        b.shaped(Op::GroupNonUniformBallot, Scalar::U32, 4, &[self.scope.0, yes.0])
    }

    fn shuffle(&self, b: &mut Builder, value: Value, lane: Value) -> Value {
        b.like(value, Op::GroupNonUniformShuffle, &[self.scope.0, value.id.0, lane.id.0])
    }

    fn highest(&self, b: &mut Builder, ballot: Value) -> Value {
        b.shaped(Op::GroupNonUniformBallotFindMSB, Scalar::U32, 1, &[self.scope.0, ballot.id.0])
    }

    /// Compares with each lane in turn. A NaN equals nothing, so its lane is a subset of its own.
    fn partition(&self, b: &mut Builder, inst: &Inst) -> Option<Value> {
        let value = b.value(inst.arg(0))?;
        let equal = match value.scalar {
            Scalar::Bool => Op::LogicalEqual,
            scalar if scalar.is_float() => Op::FOrdEqual,
            _ => Op::IEqual,
        };
        let active = self.active(b);
        let own = b.builtin(Api::Vulkan, BuiltIn::SubgroupLocalInvocationId, 1);
        let zero = b.splat(own, 0);
        let mut words = [zero; 4];
        for lane in 0..self.size {
            let (number, bit) = (b.splat(own, lane.into()), b.splat(own, 1 << (lane % 32)));
            let operands = [self.scope.0, active.id.0, number.id.0];
            let is_active = b.shaped(Op::GroupNonUniformBallotBitExtract, Scalar::Bool, 1, &operands);
            let source = b.select(is_active, number, own);
            let other = self.shuffle(b, value, source);
            let mut same = b.compare(equal, value, other);
            if same.count > 1 {
                same = b.shaped(Op::All, Scalar::Bool, 1, &[same.id.0]);
            }
            let bit = b.select(same, bit, zero);
            let word = &mut words[lane as usize / 32];
            *word = if *word == zero { bit } else { b.binary(Op::BitwiseOr, *word, bit) };
        }
        let matches = b.construct(&words);
        let members = b.binary(Op::BitwiseAnd, matches, active);
        let itself = b.builtin(Api::Vulkan, BuiltIn::SubgroupEqMask, 4);
        Some(b.binary(Op::BitwiseOr, members, itself))
    }

    /// An inclusive scan by pointer jumping: each lane links to the member before it, and each round doubles the link.
    fn arithmetic(&self, b: &mut Builder, inst: &Inst, operation: GroupOperation) -> Option<Value> {
        let (mut scan, ballot) = (b.value(inst.arg(2))?, b.value(inst.arg(3))?);
        let (ballot, active) = (b.resize(Scalar::U32, ballot), self.active(b));
        let members = b.binary(Op::BitwiseAnd, ballot, active);
        let lower_lanes = b.builtin(Api::Vulkan, BuiltIn::SubgroupLtMask, 4);
        let before = b.binary(Op::BitwiseAnd, members, lower_lanes);
        let operands = [self.scope.0, GroupOperation::Reduce as u32, before.id.0];
        let rank = b.shaped(Op::GroupNonUniformBallotBitCount, Scalar::U32, 1, &operands);
        // The first member links to the last, and ignores what it reads there.
        let is_first = b.compare_constant(Op::IEqual, rank, 0);
        let candidates = b.select(is_first, members, before);
        let previous = self.highest(b, candidates);
        let mut link = previous;
        for distance in (0..7).map(|round| 1 << round).take_while(|&distance| distance < self.size) {
            if distance > 1 {
                link = self.shuffle(b, link, link);
            }
            let earlier = self.shuffle(b, scan, link);
            let combined = combine(b, inst.op, earlier, scan)?;
            let reaches = b.compare_constant(Op::UGreaterThanEqual, rank, distance.into());
            scan = b.select(reaches, combined, scan);
        }
        Some(match operation {
            GroupOperation::PartitionedReduceEXT => {
                let last = self.highest(b, members);
                self.shuffle(b, scan, last)
            }
            GroupOperation::PartitionedExclusiveScanEXT => {
                let earlier = self.shuffle(b, scan, previous);
                let identity = b.splat(scan, identity(inst.op, scan.scalar));
                b.select(is_first, identity, earlier)
            }
            _ => scan,
        })
    }
}

fn combine(b: &mut Builder, op: Op, left: Value, right: Value) -> Option<Value> {
    let core = match op {
        Op::GroupNonUniformSMin => return Some(b.glsl(Glsl::SMin, &[left, right])),
        Op::GroupNonUniformUMin => return Some(b.glsl(Glsl::UMin, &[left, right])),
        Op::GroupNonUniformFMin => return Some(b.glsl(Glsl::NMin, &[left, right])),
        Op::GroupNonUniformSMax => return Some(b.glsl(Glsl::SMax, &[left, right])),
        Op::GroupNonUniformUMax => return Some(b.glsl(Glsl::UMax, &[left, right])),
        Op::GroupNonUniformFMax => return Some(b.glsl(Glsl::NMax, &[left, right])),
        Op::GroupNonUniformIAdd => Op::IAdd,
        Op::GroupNonUniformFAdd => Op::FAdd,
        Op::GroupNonUniformIMul => Op::IMul,
        Op::GroupNonUniformFMul => Op::FMul,
        Op::GroupNonUniformBitwiseAnd => Op::BitwiseAnd,
        Op::GroupNonUniformBitwiseOr => Op::BitwiseOr,
        Op::GroupNonUniformBitwiseXor => Op::BitwiseXor,
        Op::GroupNonUniformLogicalAnd => Op::LogicalAnd,
        Op::GroupNonUniformLogicalOr => Op::LogicalOr,
        Op::GroupNonUniformLogicalXor => Op::LogicalNotEqual,
        _ => return None,
    };
    let result = b.binary(core, left, right);
    if result.scalar.is_float() {
        // A reduction may be reordered, but not merged with the arithmetic around it.
        b.forbid_contraction(result);
    }
    Some(result)
}

fn identity(op: Op, scalar: Scalar) -> u64 {
    match op {
        Op::GroupNonUniformIMul | Op::GroupNonUniformFMul | Op::GroupNonUniformLogicalAnd => scalar.nearest(1.0),
        Op::GroupNonUniformUMin | Op::GroupNonUniformBitwiseAnd => scalar.mask(),
        Op::GroupNonUniformSMin => scalar.mask() >> 1,
        Op::GroupNonUniformSMax => 1 << (scalar.width() - 1),
        Op::GroupNonUniformFMin => scalar.nearest(f64::INFINITY),
        Op::GroupNonUniformFMax => scalar.nearest(f64::NEG_INFINITY),
        _ => 0,
    }
}
