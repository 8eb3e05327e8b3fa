//! OpenCL.std's choices among bits and components.

use dissent_case::Inst;

use super::FIRST;
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    value::Value,
};

/// A scalar condition holds if it is not zero, and a vector's component if its top bit is set.
pub fn select(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, operands) = (d.result(inst)?, d.operands::<3>(inst, FIRST)?);
    let deciding = if result.count == 1 { u64::MAX } else { 1 << (operands[2].scalar.width() - 1) };
    action(move |m| {
        m.map(result, operands, |values| {
            Ok(values[2]
                .exact()
                .map_or_else(|| Value::unknown(&values), |bits| values[usize::from(bits & deciding != 0)]))
        })
    })
}

pub fn bitselect(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, operands) = (d.result(inst)?, d.operands::<3>(inst, FIRST)?);
    action(move |m| {
        m.map(result, operands, |values| match values.map(|value| value.bits(result.scalar)) {
            [Some(a), Some(b), Some(mask)] => Ok(Value::Exact(a & !mask | b & mask)),
            _ => Ok(Value::unknown(&values)),
        })
    })
}

/// `shuffle` and `shuffle2`. The bits of an index beyond those that the sources need are ignored.
pub fn shuffle(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let last = inst.args.len() - 1;
    let (result, mask) = (d.result(inst)?, d.operand(inst.arg(last))?);
    let mut sources = Vec::new();
    for position in FIRST..last {
        sources.extend(d.operand(inst.arg(position))?.regs());
    }
    action(move |m| {
        m.each_lane(|m, lane| {
            for (to, index) in result.regs().zip(mask.regs()) {
                let index = m.regs.get(index, lane);
                match index.exact().and_then(|index| index.checked_rem(sources.len() as u64)) {
                    Some(position) => m.regs.copy_cell(to, lane, sources[position as usize], lane),
                    None => m.regs.set(to, lane, Value::unknown(&[index])),
                }
            }
            Ok(())
        })
    })
}
