//! Vulkan, "Texel Gathering".

use dissent_case::{Inst, Op};

use super::{
    filter::{Lookup, UNKNOWN, floors},
    sample::Sampling,
    texel::Colour,
};
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, Machine, action},
    registers::Reg,
    stop::Fault,
    value::Value,
};

/// The four texels of a gather.
#[derive(Clone, Copy)]
struct Pattern {
    /// Subtracted from the coordinate: a half for the first texel of linear filtering, 0 for the nearest one.
    shift: f64,
    steps: [[i64; 2]; 4],
}

const CORE: Pattern = Pattern { shift: 0.5, steps: [[0, 1], [1, 1], [1, 0], [0, 0]] };
/// With four offsets, each gives the first texel of a footprint of its own.
const FOUR_OFFSETS: Pattern = Pattern { shift: 0.5, steps: [[0; 2]; 4] };
/// 4x1, D, H2 and V2.
const QCOM: [Pattern; 4] = [
    Pattern { shift: 0.0, steps: [[0, 0], [1, 0], [2, 0], [3, 0]] },
    Pattern { shift: 0.0, steps: [[0, 1], [1, 0], [0, -1], [-1, 0]] },
    Pattern { shift: 0.5, steps: [[-1, 1], [2, 1], [2, 0], [-1, 0]] },
    Pattern { shift: 0.5, steps: [[0, 2], [1, 2], [1, -1], [0, -1]] },
];

struct Gather {
    sampling: Sampling,
    pattern: Pattern,
    /// `None` for a depth comparison.
    component: Option<Reg>,
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (compares, is_qcom) = (inst.op == Op::ImageDrefGather, inst.op == Op::ImageGatherQCOM);
    let sampling = Sampling::new(d, inst, compares, 3 + usize::from(is_qcom))?;
    let operands = &sampling.operands;
    if operands.bias.or(operands.lod).is_some() || (is_qcom && operands.has_four_offsets) {
        return Err(Fault::unsupported("a gather with these image operands"));
    }
    let pattern = match is_qcom {
        true => *QCOM
            .get(d.fixed(inst.arg(3), "a gather mode")? as usize)
            .ok_or_else(|| Fault::malformed("a gather mode"))?,
        false if operands.has_four_offsets => FOUR_OFFSETS,
        false => CORE,
    };
    let component = if compares { None } else { Some(d.operand(inst.arg(2))?.first) };
    let gather = Gather { sampling, pattern, component };
    action(move |m| gather.sampling.run(m, &|m, lookup, lane| gather.look(m, lookup, lane)))
}

impl Gather {
    fn look(&self, m: &mut Machine, lookup: &mut Lookup, lane: usize) -> Result<Colour> {
        let component = self.component.map_or(Value::Exact(0), |reg| m.regs.get(reg, lane));
        let component = component.decided("the component of a gather")? as usize;
        if component > 3 {
            return Err(Fault::undefined(format!("a gather asks for component {component}")));
        }
        let (Some(u), Some(v)) = (lookup.position(0, 0, 0)?, lookup.position(1, 0, 0)?) else { return Ok(UNKNOWN) };
        let [columns, rows] = [u, v].map(|position| floors(position.map_rising(|x| x - self.pattern.shift)));
        let (operands, mut gathered) = (&self.sampling.operands, UNKNOWN);
        for (position, [right, down]) in self.pattern.steps.into_iter().enumerate() {
            let offset = operands.offset(m, lane, if operands.has_four_offsets { position } else { 0 })?;
            gathered[position] = lookup.any(rows.clone(), &mut |lookup, j| {
                lookup.any(columns.clone(), &mut |lookup, i| {
                    lookup.texel(&mut m.memory, 0, [i + right + offset[0], j + down + offset[1], 0])
                })
            })?[component];
        }
        Ok(gathered)
    }
}
