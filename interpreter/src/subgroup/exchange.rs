//! Broadcasts, shuffles, rotation and quad swaps: each invocation takes the value of another.

use dissent_case::{Inst, Op};

use super::{Group, Member, Tangle};
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, Machine},
    registers::Operand,
    stop::Fault,
    value::Value,
};

#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    First,
    Broadcast,
    Shuffle,
    Xor,
    Up,
    Down,
    /// With the size of its clusters.
    Rotate(Option<u64>),
    QuadBroadcast,
    QuadSwap,
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let pattern = match inst.op {
        Op::GroupNonUniformBroadcastFirst | Op::SubgroupFirstInvocationKHR => Pattern::First,
        Op::GroupNonUniformBroadcast | Op::GroupBroadcast | Op::SubgroupReadInvocationKHR => Pattern::Broadcast,
        Op::GroupNonUniformShuffle => Pattern::Shuffle,
        Op::GroupNonUniformShuffleXor => Pattern::Xor,
        Op::GroupNonUniformShuffleUp => Pattern::Up,
        Op::GroupNonUniformShuffleDown => Pattern::Down,
        Op::GroupNonUniformRotateKHR if inst.args.len() > 3 => {
            Pattern::Rotate(Some(d.fixed(inst.arg(3), "a cluster size")?))
        }
        Op::GroupNonUniformRotateKHR => Pattern::Rotate(None),
        Op::GroupNonUniformQuadBroadcast => Pattern::QuadBroadcast,
        Op::GroupNonUniformQuadSwap => Pattern::QuadSwap,
        _ => return Ok(None),
    };
    let group = Group::new(d, inst)?;
    let value = d.operand(inst.arg(group.first))?;
    let selector = if pattern == Pattern::First { value } else { d.operand(inst.arg(group.first + 1))? };
    let check = move |m: &mut Machine, tangle: &Tangle| match pattern {
        Pattern::Broadcast => m.require_uniform(selector, &tangle.members, "the id to broadcast from"),
        Pattern::Rotate(cluster) => {
            cluster.map_or(Ok(()), |size| m.require_cluster(size))?;
            m.require_uniform(selector, &tangle.members, "the delta of a rotation")
        }
        Pattern::QuadBroadcast => {
            let mut quads = tangle.members.chunk_by(|a, b| a.id / 4 == b.id / 4);
            quads.try_for_each(|quad| m.require_uniform(selector, quad, "the index to broadcast from"))
        }
        _ => Ok(()),
    };
    let exchange = move |m: &mut Machine, tangle: &Tangle| {
        for &member in &tangle.members {
            let source = match pattern.source(m, tangle, member, selector, group.is_workgroup) {
                Ok(id) => id.and_then(|id| tangle.find(id)).ok_or(Value::Poison),
                Err(unknown) => Err(unknown),
            };
            match source {
                Ok(source) => {
                    let pairs = group.result.regs().zip(value.regs());
                    pairs.for_each(|(to, from)| m.regs.copy_cell(to, member.lane(), from, source));
                }
                Err(_) if group.needs_all => return Err(Fault::undecided("a broadcast from outside the group")),
                Err(unknown) => m.regs.write(group.result, member.lane(), std::iter::repeat(unknown)),
            }
        }
        Ok(())
    };
    group.run_checked(Box::new(check), Box::new(exchange))
}

impl Pattern {
    /// The id that `member` reads from, if there is one. Where that is not known, the error is the result.
    fn source(
        self,
        m: &Machine,
        tangle: &Tangle,
        member: Member,
        selector: Operand,
        is_workgroup: bool,
    ) -> Result<Option<u64>, Value> {
        let own = u64::from(member.id);
        let component = |position| {
            let value = m.regs.get(selector.reg(position), member.lane());
            value.exact().ok_or_else(|| Value::unknown(&[value]))
        };
        Ok(match self {
            Self::First => Some(tangle.members[0].id.into()),
            Self::Broadcast if is_workgroup => {
                let mut index = Some(0);
                for (axis, size) in m.seating.workgroup_size.into_iter().enumerate().rev() {
                    let id = if (axis as u32) < selector.count { component(axis as u32)? } else { 0 };
                    index = index.filter(|_| id < size.into()).map(|index| index * u64::from(size) + id);
                }
                index
            }
            Self::Broadcast | Self::Shuffle => Some(component(0)?),
            Self::Xor => Some(own ^ component(0)?),
            Self::Up => own.checked_sub(component(0)?),
            Self::Down => own.checked_add(component(0)?),
            Self::Rotate(cluster) => {
                let size = Some(cluster.unwrap_or(m.seating.size.into())).filter(|size| size.is_power_of_two());
                let within = size.ok_or(Value::Unsettled)? - 1;
                Some(own.wrapping_add(component(0)?) & within | own & !within)
            }
            Self::QuadBroadcast => Some(component(0)?).filter(|&index| index < 4).map(|index| own & !3 | index),
            Self::QuadSwap => Some(component(0)?).filter(|&direction| direction < 3).map(|way| own ^ (way + 1)),
        })
    }
}
