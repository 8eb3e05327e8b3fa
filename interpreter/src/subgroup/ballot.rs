//! Ballots, and the instructions that read one.

use dissent_case::{Inst, Op, spirv::GroupOperation};

use super::{Group, Member};
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, Machine, action},
    registers::Operand,
    stop::Fault,
    value::Value,
};

/// The bits of a ballot, below `count`.
pub fn lowest_bits(count: u32) -> u128 {
    !u128::MAX.unbounded_shl(count)
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    match inst.op {
        Op::GroupNonUniformBallot | Op::SubgroupBallotKHR => {
            let group = Group::new(d, inst)?;
            let predicate = d.operand(inst.arg(group.first))?.first;
            group.run(move |m, tangle| {
                let members = &tangle.members;
                write_ballot(m, group.result, members, members, &|m, voter| m.regs.get(predicate, voter.lane()))
            })
        }
        Op::GroupNonUniformInverseBallot
        | Op::GroupNonUniformBallotBitExtract
        | Op::GroupNonUniformBallotBitCount
        | Op::GroupNonUniformBallotFindLSB
        | Op::GroupNonUniformBallotFindMSB => inspect(d, inst),
        _ => Ok(None),
    }
}

/// Gives `receivers` the ballot of `voters`.
pub fn write_ballot(
    m: &mut Machine,
    result: Operand,
    voters: &[Member],
    receivers: &[Member],
    vote: &dyn Fn(&Machine, Member) -> Value,
) -> Result<()> {
    let mut words = [Value::Exact(0); 4];
    for &voter in voters {
        let word = words.get_mut(usize::from(voter.id / 32));
        let word = word.ok_or_else(|| Fault::unsupported("a ballot of more than 128 invocations"))?;
        *word = match (*word, vote(m, voter)) {
            (Value::Exact(bits), Value::Exact(bit)) => Value::Exact(bits | (bit & 1) << (voter.id % 32)),
            (word, vote) => Value::unknown(&[word, vote]),
        };
    }
    result.regs().zip(words).for_each(|(reg, word)| m.share(reg, receivers, word));
    Ok(())
}

/// The `wanted` bits of a ballot, or else what a result that depends on them is.
pub fn read_ballot(m: &Machine, ballot: Operand, lane: usize, wanted: u128) -> Result<u128, Value> {
    let mut bits = 0;
    for (shift, reg) in (0..128).step_by(32).zip(ballot.regs()).filter(|(shift, _)| (wanted >> shift) as u32 != 0) {
        let word = m.regs.get(reg, lane);
        bits |= u128::from(word.exact().ok_or_else(|| Value::unknown(&[word]))?) << shift;
    }
    Ok(bits & wanted)
}

/// These need no other invocation, so they are settled in any control flow.
fn inspect(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (op, group) = (inst.op, Group::new(d, inst)?);
    let is_count = op == Op::GroupNonUniformBallotBitCount;
    let scan = GroupOperation::from_u32(inst.word(1)).filter(|&scan| is_count && scan != GroupOperation::Reduce);
    let ballot = d.operand(inst.arg(1 + usize::from(is_count)))?;
    let index = if op == Op::GroupNonUniformBallotBitExtract { Some(d.operand(inst.arg(2))?.first) } else { None };
    let answer = move |m: &Machine, lane: usize, size: u32| -> Result<u64, Value> {
        let id = m.seating.id_of(lane);
        let read = |wanted: u128| read_ballot(m, ballot, lane, wanted & lowest_bits(size));
        let found = || read(u128::MAX).and_then(|bits| if bits == 0 { Err(Value::Poison) } else { Ok(bits) });
        Ok(u64::from(match (op, scan) {
            (Op::GroupNonUniformBallotFindLSB, _) => found()?.trailing_zeros(),
            (Op::GroupNonUniformBallotFindMSB, _) => found()?.ilog2(),
            (_, Some(scan)) => read(lowest_bits(id + u32::from(scan == GroupOperation::InclusiveScan)))?.count_ones(),
            _ if is_count => read(u128::MAX)?.count_ones(),
            _ => {
                let index = index.map_or(Value::Exact(id.into()), |reg| m.regs.get(reg, lane));
                let index = index.exact().ok_or(Value::unknown(&[index]))?;
                read(1 << Some(index).filter(|&index| index < size.min(128).into()).ok_or(Value::Poison)?)?.count_ones()
            }
        }))
    };
    action(move |m| {
        m.depends_on_subgroups |= !group.is_hidden;
        if op == Op::GroupNonUniformInverseBallot {
            for tangle in m.subgroup_tangles() {
                // An unsettled ballot, from the same tangle, is the usual operand in divergent control flow.
                if tangle.lanes().all(|lane| read_ballot(m, ballot, lane, u128::MAX).is_ok()) {
                    let uniform = m.require_uniform(ballot, &tangle.members, "the ballot to invert");
                    uniform.map_err(|fault| if tangle.is_known { fault } else { fault.uncertain() })?;
                }
            }
        }
        m.each_lane(|m, lane| {
            let under = |size| answer(m, lane, size).map(|bits| Value::Exact(bits & group.result.scalar.mask()));
            let value = under(m.seating.size).unwrap_or_else(|unknown| unknown);
            // OpenCL does not say whether a partial subgroup's own size counts, or the greatest.
            let present = m.seating.members(m.seating.subgroup_of(lane)).len() as u32;
            let is_open =
                group.is_hidden || (group.is_kernel && value.exact().is_some() && under(present) != Ok(value));
            m.regs.set(group.result.first, lane, if is_open { Value::Unsettled } else { value });
            Ok(())
        })
    })
}
