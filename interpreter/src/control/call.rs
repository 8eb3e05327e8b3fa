//! The instructions inside a block that bear on control flow.

use dissent_case::{Id, Inst, Op};

use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    stop::Fault,
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    match inst.op {
        Op::FunctionCall => call(d, inst),
        Op::DemoteToHelperInvocation if d.is_fragment => action(|m| m.each_lane(|m, lane| m.demote(lane))),
        Op::IsHelperInvocationEXT => {
            let result = d.result(inst)?.first;
            action(move |m| {
                m.each_lane(|m, lane| {
                    m.regs.set(result, lane, Value::from_bool(m.memory.invocations[lane].is_helper));
                    Ok(())
                })
            })
        }
        Op::AssumeTrueKHR => {
            let condition = d.operand(inst.arg(0))?.first;
            action(move |m| {
                m.each_lane(|m, lane| match m.regs.get(condition, lane).decided("an assumption")? {
                    0 => Err(Fault::undefined("an assumption is false")),
                    _ => Ok(()),
                })
            })
        }
        _ => Ok(None),
    }
}

fn call(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let callee = d.functions.decoded.get(&inst.arg(0)).ok_or_else(|| Fault::unsupported("recursion"))?.clone()?;
    super::aliasing::check_call(d, inst)?;
    d.functions.depth = d.functions.depth.max(callee.depth + 1);
    let arguments = inst.args.iter().skip(1).map(|&id| d.operand(Id(id))).collect::<Result<Vec<_>>>()?;
    let (result, point) = (d.result(inst)?, d.functions.new_point());
    action(move |m| {
        callee.params.iter().zip(&arguments).for_each(|(&param, &argument)| m.copy(param, argument));
        m.convergence.open(point, &m.active);
        callee.run(m)?;
        m.return_from_call(point);
        m.copy(result, callee.result);
        Ok(())
    })
}
