//! Election, votes and partitions.

use dissent_case::{Inst, Op};

use super::{Group, Member, ballot::write_ballot};
use crate::{
    Result, decode::Decoder, float::Rules, machine::Action, machine::Machine, registers::Operand, value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let floats = d.floats;
    match inst.op {
        Op::GroupNonUniformElect => {
            let group = Group::new(d, inst)?;
            group.run(move |m, tangle| {
                m.share(group.result.first, &tangle.members, Value::from_bool(false));
                m.share(group.result.first, &tangle.members[..1], Value::from_bool(true));
                Ok(())
            })
        }
        Op::GroupNonUniformAll | Op::GroupAll | Op::SubgroupAllKHR => vote(d, inst, false, None),
        Op::GroupNonUniformAny | Op::GroupAny | Op::SubgroupAnyKHR => vote(d, inst, true, None),
        Op::GroupNonUniformQuadAllKHR => vote(d, inst, false, Some(4)),
        Op::GroupNonUniformQuadAnyKHR => vote(d, inst, true, Some(4)),
        Op::GroupNonUniformAllEqual | Op::SubgroupAllEqualKHR => {
            let group = Group::new(d, inst)?;
            let value = d.operand(inst.arg(group.first))?;
            group.run(move |m, tangle| {
                let first = tangle.members[0];
                let answers = tangle.members.iter().map(|&other| equal(m, &floats, value, [first, other]));
                let answer = match Value::decided_by(false, answers) {
                    // A lone NaN may or may not be compared with itself.
                    Value::Exact(0) if tangle.members.len() == 1 => Value::Unsettled,
                    answer => answer,
                };
                m.share(group.result.first, &tangle.members, answer);
                Ok(())
            })
        }
        Op::GroupNonUniformPartitionEXT => {
            let (group, value) = (Group::new(d, inst)?, d.operand(inst.arg(0))?);
            group.run(move |m, tangle| {
                m.spend(u64::from(value.count) * tangle.members.len().pow(2) as u64)?;
                for &own in &tangle.members {
                    let joins = |m: &Machine, other: Member| match equal(m, &floats, value, [own, other]) {
                        Value::Exact(_) if other.id == own.id => Value::from_bool(true),
                        answer => answer,
                    };
                    write_ballot(m, group.result, &tangle.members, &[own], &joins)?;
                }
                Ok(())
            })
        }
        _ => Ok(None),
    }
}

/// A vote that any one invocation with the `decisive` predicate decides, in each `cluster` or in the whole group.
fn vote(d: &mut Decoder, inst: &Inst, decisive: bool, cluster: Option<u16>) -> Result<Option<Action>> {
    let group = Group::new(d, inst)?;
    let predicate = d.operand(inst.arg(group.first))?.first;
    group.run(move |m, tangle| {
        for voters in tangle.members.chunk_by(|a, b| cluster.is_none_or(|size| a.id / size == b.id / size)) {
            let answer = Value::decided_by(decisive, voters.iter().map(|voter| m.regs.get(predicate, voter.lane())));
            m.share(group.result.first, voters, answer);
        }
        Ok(())
    })
}

fn equal(m: &Machine, floats: &Rules, value: Operand, pair: [Member; 2]) -> Value {
    let components = value.regs().map(|reg| match pair.map(|member| m.regs.get(reg, member.lane())) {
        [a, b] if value.scalar.is_float() => floats.equal(value.scalar, a, b),
        [Value::Exact(a), Value::Exact(b)] => Value::from_bool(a == b),
        values => Value::unknown(&values),
    });
    Value::decided_by(false, components)
}
