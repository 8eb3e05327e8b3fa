//! Instructions that only move scalars: composites, swizzles, selection and bit casts.

use dissent_case::{Id, Inst, Op, Scalar};

use crate::{
    Result,
    decode::Decoder,
    float::Real,
    machine::{Action, action},
    registers::{Operand, Reg},
    stop::Fault,
    value::Value,
};

/// The component of `OpVectorShuffle` that has no source.
const UNDEFINED_COMPONENT: u32 = u32::MAX;

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let literals = |first: usize| inst.args.get(first..).unwrap_or_default();
    let sources: Vec<Option<Reg>> = match inst.op {
        Op::Undef => vec![None; d.result(inst)?.count as usize],
        Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::PtrCastToGeneric => {
            if inst.op == Op::CopyObject && d.index.pointer(inst.id).is_some() {
                d.set_pointee(inst.id, d.pointee(inst.arg(0))?);
            }
            d.operand(inst.arg(0))?.regs().map(Some).collect()
        }
        Op::CompositeConstruct => {
            let (mut sources, count) = (Vec::new(), d.result(inst)?.count as usize);
            for &part in &inst.args {
                let room = count + 1 - sources.len();
                sources.extend(d.operand(Id(part))?.regs().map(Some).take(room));
            }
            sources
        }
        Op::CompositeConstructReplicateEXT => {
            d.operand(inst.arg(0))?.regs().map(Some).cycle().take(d.result(inst)?.count as usize).collect()
        }
        Op::CompositeExtract => {
            let whole = d.operand(inst.arg(0))?;
            let (first, _) = d.types.part(d.index, whole.ty, literals(1))?;
            whole.regs().skip(first as usize).take(d.result(inst)?.count as usize).map(Some).collect()
        }
        Op::CompositeInsert => {
            let [part, whole] = d.operands(inst, 0)?;
            let first = d.types.part(d.index, whole.ty, literals(2))?.0 as usize;
            let after = whole.regs().skip(first + part.count as usize);
            whole.regs().take(first).chain(part.regs()).chain(after).map(Some).collect()
        }
        Op::VectorShuffle => {
            let [a, b] = d.operands(inst, 0)?;
            let pick = |&component: &u32| match component.checked_sub(a.count) {
                _ if component == UNDEFINED_COMPONENT => Ok(None),
                None => Ok(Some(a.reg(component))),
                Some(second) if second < b.count => Ok(Some(b.reg(second))),
                Some(_) => Err(Fault::malformed(format!("there is no component {component}"))),
            };
            literals(2).iter().map(pick).collect::<Result<_>>()?
        }
        Op::Transpose => {
            let matrix = d.operand(inst.arg(0))?;
            let columns = d.member_count(matrix.ty)?.max(1);
            let rows = matrix.count / columns;
            (0..matrix.count).map(|at| Some(matrix.reg(at % columns * rows + at / columns))).collect()
        }
        Op::VectorExtractDynamic => return extract_dynamic(d.result(inst)?, d.operands(inst, 0)?),
        Op::VectorInsertDynamic => return insert_dynamic(d.result(inst)?, d.operands(inst, 0)?),
        Op::Select => return select(d, inst),
        Op::Bitcast => return bitcast(d, inst),
        _ => return Ok(None),
    };
    let result = d.result(inst)?;
    if sources.len() != result.count as usize {
        return Err(Fault::malformed("the operands do not fit the result type"));
    }
    action(move |m| {
        for (to, source) in result.regs().zip(&sources) {
            match *source {
                Some(from) => m.regs.copy(to, from, &m.active),
                None => m.active.iter().for_each(|&lane| m.regs.set(to, lane.into(), Value::Poison)),
            }
        }
        Ok(())
    })
}

/// The specification's text for both dynamic instructions makes an index past the end undefined behaviour.
fn component(vector: Operand, index: Value) -> Result<u32> {
    let position = index.decided("the index of a component")?;
    let inside = u32::try_from(position).ok().filter(|&position| position < vector.count);
    inside.ok_or_else(|| Fault::undefined(format!("component {position} of {} is out of bounds", vector.count)))
}

fn extract_dynamic(result: Operand, [vector, index]: [Operand; 2]) -> Result<Option<Action>> {
    action(move |m| {
        m.each_lane(|m, lane| {
            let from = vector.reg(component(vector, m.regs.get(index.first, lane))?);
            m.regs.copy_cell(result.first, lane, from, lane);
            Ok(())
        })
    })
}

fn insert_dynamic(result: Operand, [vector, part, index]: [Operand; 3]) -> Result<Option<Action>> {
    action(move |m| {
        m.copy(result, vector);
        m.each_lane(|m, lane| {
            let to = result.reg(component(result, m.regs.get(index.first, lane))?);
            m.regs.copy_cell(to, lane, part.first, lane);
            Ok(())
        })
    })
}

fn select(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, [condition, yes, no]) = (d.result(inst)?, d.operands(inst, 0)?);
    let float = d.index.scalar(result.ty).filter(|scalar| scalar.is_float());
    action(move |m| {
        for (position, to) in (0..).zip(result.regs()) {
            let from = [condition, yes, no].map(|operand| operand.reg(position));
            if m.regs.map_bits(to, from, &m.active, |[condition, yes, no]| if condition != 0 { yes } else { no }) {
                continue;
            }
            for lane in m.active.iter().map(|&lane| usize::from(lane)) {
                match m.regs.exact(from[0], lane) {
                    Some(truth) => m.regs.copy_cell(to, lane, from[if truth != 0 { 1 } else { 2 }], lane),
                    None => m.regs.set(to, lane, either(from.map(|reg| m.regs.get(reg, lane)), float)),
                }
            }
        }
        Ok(())
    })
}

/// A selection by a condition that is not known.
fn either(values @ [condition, yes, no]: [Value; 3], float: Option<Scalar>) -> Value {
    let hull = |scalar| Some(Real::of(yes, scalar)?.hull(Real::of(no, scalar)?).value(scalar));
    match condition {
        Value::Poison => Value::Poison,
        _ if yes == no => yes,
        _ => float.and_then(hull).unwrap_or_else(|| Value::unknown(&values)),
    }
}

fn bitcast(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, [source], floats) = (d.result(inst)?, d.operands(inst, 0)?, d.floats);
    let (from, to) = (source.scalar, result.scalar);
    if u64::from(source.count) * u64::from(from.width()) != u64::from(result.count) * u64::from(to.width()) {
        return Err(Fault::malformed("a bit cast changes the size"));
    }
    if from == to {
        return action(move |m| {
            m.copy(result, source);
            Ok(())
        });
    }
    if from.width() == to.width() && !from.is_float() {
        let keep_address = move |_: &_, values: &[Value]| match values[0] {
            Value::Address(_) if to.is_int() => values[0],
            _ => Value::unknown(values),
        };
        return action(move |m| m.map_exact_or(result, [source], |[bits]| bits, &keep_address));
    }
    let parts = (to.width() / from.width()).max(1);
    action(move |m| {
        for (position, reg) in (0u64..).zip(result.regs()) {
            let start = position * u64::from(to.width());
            let (first, shift) = ((start / u64::from(from.width())) as u32, start % u64::from(from.width()));
            for lane in m.active.iter().map(|&lane| usize::from(lane)) {
                let joined = (0..parts).fold(Value::Exact(0), |joined, part| {
                    let value = m.regs.get(source.reg(first + part), lane);
                    match (joined, if from.is_float() { floats.reinterpreted(from, value) } else { value }) {
                        (Value::Exact(low), Value::Exact(bits)) => {
                            Value::Exact(low | (bits >> shift << (part * from.width()) & to.mask()))
                        }
                        (joined, value) => Value::unknown(&[joined, value]),
                    }
                });
                m.regs.set(reg, lane, joined);
            }
        }
        Ok(())
    })
}
