//! Reductions and scans: of a whole group, of clusters, and of the subsets of a partition.

use dissent_case::{Inst, Op, spirv::GroupOperation};

use super::{Group, Member, Tangle, ballot::read_ballot};
use crate::{
    Result,
    decode::Decoder,
    float::Fold,
    integer::Combine,
    machine::{Action, Machine},
    registers::Operand,
    stop::Fault,
    value::Value,
};

#[derive(Clone, Copy)]
enum Operator {
    Integer(Combine),
    Float(Fold),
}

#[derive(Clone, Copy, PartialEq)]
enum Span {
    All,
    Inclusive,
    Exclusive,
}

#[derive(Clone, Copy)]
enum Subsets {
    Whole,
    Clusters(u64),
    Partition(Operand),
}

struct Reduction {
    operator: Operator,
    span: Span,
    result: Operand,
    value: Operand,
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let operator = Operator::Integer;
    let operator = match inst.op {
        Op::GroupNonUniformIAdd | Op::GroupIAdd => operator(Combine::Add),
        Op::GroupNonUniformIMul | Op::GroupIMulKHR => operator(Combine::Mul),
        Op::GroupNonUniformSMin | Op::GroupSMin => operator(Combine::SMin),
        Op::GroupNonUniformUMin | Op::GroupUMin => operator(Combine::UMin),
        Op::GroupNonUniformSMax | Op::GroupSMax => operator(Combine::SMax),
        Op::GroupNonUniformUMax | Op::GroupUMax => operator(Combine::UMax),
        Op::GroupNonUniformBitwiseAnd | Op::GroupBitwiseAndKHR => operator(Combine::And),
        Op::GroupNonUniformLogicalAnd | Op::GroupLogicalAndKHR => operator(Combine::And),
        Op::GroupNonUniformBitwiseOr | Op::GroupBitwiseOrKHR => operator(Combine::Or),
        Op::GroupNonUniformLogicalOr | Op::GroupLogicalOrKHR => operator(Combine::Or),
        Op::GroupNonUniformBitwiseXor | Op::GroupBitwiseXorKHR => operator(Combine::Xor),
        Op::GroupNonUniformLogicalXor | Op::GroupLogicalXorKHR => operator(Combine::Xor),
        Op::GroupNonUniformFAdd
        | Op::GroupNonUniformFMul
        | Op::GroupNonUniformFMin
        | Op::GroupNonUniformFMax
        | Op::GroupFAdd
        | Op::GroupFMulKHR
        | Op::GroupFMin
        | Op::GroupFMax => {
            let scalar = d.result(inst)?.scalar;
            Operator::Float(d.floats.fold(d.index, inst, scalar))
        }
        _ => return Ok(None),
    };
    let group = Group::new(d, inst)?;
    let mut partition = || d.operand(inst.arg(3)).map(Subsets::Partition);
    let (span, subsets) = match GroupOperation::from_u32(inst.word(1)) {
        Some(GroupOperation::Reduce) => (Span::All, Subsets::Whole),
        Some(GroupOperation::InclusiveScan) => (Span::Inclusive, Subsets::Whole),
        Some(GroupOperation::ExclusiveScan) => (Span::Exclusive, Subsets::Whole),
        Some(GroupOperation::PartitionedReduceEXT) => (Span::All, partition()?),
        Some(GroupOperation::PartitionedInclusiveScanEXT) => (Span::Inclusive, partition()?),
        Some(GroupOperation::PartitionedExclusiveScanEXT) => (Span::Exclusive, partition()?),
        Some(GroupOperation::ClusteredReduce) => {
            (Span::All, Subsets::Clusters(d.fixed(inst.arg(3), "a cluster size")?))
        }
        None => return Err(Fault::malformed("an unknown group operation")),
    };
    let reduction = Reduction { operator, span, result: group.result, value: d.operand(inst.arg(2))? };
    let check = move |m: &mut Machine, tangle: &Tangle| match subsets {
        Subsets::Whole => Ok(()),
        Subsets::Clusters(size) => m.require_cluster(size),
        Subsets::Partition(ballot) => ballots(m, tangle, ballot).map_or(Ok(()), |all| require_partition(tangle, &all)),
    };
    let reduce = move |m: &mut Machine, tangle: &Tangle| match subsets {
        Subsets::Whole => reduction.apply(m, &tangle.members),
        Subsets::Clusters(size) => {
            let mut clusters = tangle.members.chunk_by(|a, b| u64::from(a.id ^ b.id) < size);
            clusters.try_for_each(|cluster| reduction.apply(m, cluster))
        }
        Subsets::Partition(ballot) => match ballots(m, tangle, ballot) {
            Ok(all) => {
                let mut sorted: Vec<(u128, Member)> = all.into_iter().zip(tangle.members.iter().copied()).collect();
                sorted.sort_by_key(|(ballot, _)| *ballot);
                sorted.chunk_by(|a, b| a.0 == b.0).try_for_each(|subset| {
                    reduction.apply(m, &subset.iter().map(|(_, member)| *member).collect::<Vec<_>>())
                })
            }
            Err(unknown) => {
                group.result.regs().for_each(|reg| m.share(reg, &tangle.members, unknown));
                Ok(())
            }
        },
    };
    group.run_checked(Box::new(check), Box::new(reduce))
}

fn bit(member: &Member) -> u128 {
    1u128.unbounded_shl(member.id.into())
}

/// Each member's ballot, without the bits that stand for no invocation.
fn ballots(m: &Machine, tangle: &Tangle, ballot: Operand) -> Result<Vec<u128>, Value> {
    let present = m.seating.members(tangle.group).iter().map(bit).sum();
    tangle.lanes().map(|lane| read_ballot(m, ballot, lane, present)).collect()
}

fn require_partition(tangle: &Tangle, ballots: &[u128]) -> Result<()> {
    let all = || tangle.members.iter().map(bit).zip(ballots);
    let is_valid =
        all().all(|(own, mine)| mine & own != 0 && all().all(|(other, its)| mine & other == 0 || its == mine));
    if is_valid { Ok(()) } else { Err(Fault::undefined("the ballots are not a partition of the active invocations")) }
}

impl Reduction {
    fn apply(&self, m: &mut Machine, members: &[Member]) -> Result<()> {
        for (to, from) in self.result.regs().zip(self.value.regs()) {
            match self.operator {
                Operator::Integer(combine) => {
                    let mut total = combine.identity(self.result.scalar);
                    for member in members {
                        let before = total;
                        total = combine.values(self.result.scalar, total, m.regs.get(from, member.lane()));
                        m.regs.set(to, member.lane(), if self.span == Span::Exclusive { before } else { total });
                    }
                    if self.span == Span::All {
                        m.share(to, members, total);
                    }
                }
                Operator::Float(fold) => {
                    let values: Vec<Value> = members.iter().map(|member| m.regs.get(from, member.lane())).collect();
                    if self.span == Span::All {
                        m.share(to, members, fold.apply(&values));
                        continue;
                    }
                    m.spend(members.len().pow(2) as u64)?;
                    for (position, member) in members.iter().enumerate() {
                        let end = position + usize::from(self.span == Span::Inclusive);
                        m.regs.set(to, member.lane(), fold.apply(&values[..end]));
                    }
                }
            }
        }
        Ok(())
    }
}
