//! OpenCL.std's vector loads and stores.

use dissent_case::{Inst, Op, Scalar, spirv::OpenclStd100Op as Cl};

use super::FIRST;
use crate::{
    Result,
    decode::Decoder,
    float::{Denormals, Direction, Env, Real, settle},
    machine::{Action, Machine, action},
    registers::Operand,
    value::Value,
};

/// The vectors behind a pointer, and the choice of one.
#[derive(Clone, Copy)]
struct Vectors {
    index: Operand,
    pointer: Operand,
    element: Scalar,
    stride: u32,
    is_aligned: bool,
}

impl Vectors {
    fn new(d: &mut Decoder, inst: &Inst, op: Cl, position: usize, data: Operand) -> Result<Self> {
        let [index, pointer] = d.operands(inst, position)?;
        let element = if matches!(op, Cl::vloadn | Cl::vstoren) { data.scalar } else { Scalar::F16 };
        let is_aligned = matches!(op, Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r);
        let count = if is_aligned { data.count.next_power_of_two() } else { data.count };
        Ok(Self { index, pointer, element, stride: count * element.bytes() as u32, is_aligned })
    }

    /// The address of each component.
    fn addresses(self, m: &Machine, lane: usize) -> Result<impl Iterator<Item = Value> + use<>> {
        let index = self.index.scalar.sign_extend(m.regs.get(self.index.first, lane).decided("an index")?);
        let start = m.regs.get(self.pointer.first, lane).moved(index.saturating_mul(self.stride.into()));
        if self.is_aligned {
            m.memory.check_alignment(start, self.stride)?;
        }
        Ok((0..).step_by(self.element.bytes()).map(move |offset| start.moved(offset)))
    }
}

pub fn load(d: &mut Decoder, inst: &Inst, op: Cl) -> Result<Option<Action>> {
    let result = d.result(inst)?;
    let vectors = Vectors::new(d, inst, op, FIRST, result)?;
    action(move |m| {
        m.each_lane(|m, lane| {
            for (reg, address) in result.regs().zip(vectors.addresses(m, lane)?) {
                let mut value = m.memory.load(address, vectors.element, lane)?;
                if vectors.element != result.scalar {
                    value = settle(Real::of(value, Scalar::F16).map(Real::leaf), result.scalar, &[value]);
                }
                m.regs.set(reg, lane, value);
            }
            Ok(())
        })
    })
}

pub fn store(d: &mut Decoder, inst: &Inst, op: Cl) -> Result<Option<Action>> {
    let (id, [data]) = (inst.arg(FIRST), d.operands(inst, FIRST)?);
    let vectors = Vectors::new(d, inst, op, FIRST + 1, data)?;
    let from = d.floats.plain_env(Op::FConvert, data.scalar);
    // Whatever the device does in arithmetic on halves, these conversions round as told and keep denormals.
    let rounding = [Direction::from_mode(inst.word(FIRST + 3)); 2];
    let to = Env { rounding, denormals: Denormals::Kept, ..d.floats.plain_env(Op::FConvert, Scalar::F16) };
    let narrowed = move |value: Value| to.convert(from.input(Real::of(value, from.scalar)?)?);
    action(move |m| {
        m.each_lane(|m, lane| {
            // An aligned vector of three takes the room of four, and the store may cover it all.
            let room = vectors.stride as usize / vectors.element.bytes();
            let mut regs = data.regs();
            for address in vectors.addresses(m, lane)?.take(room) {
                let mut value = regs.next().map_or(Value::Unsettled, |reg| m.regs.get(reg, lane));
                if vectors.element != data.scalar {
                    value = settle(narrowed(value), Scalar::F16, &[value]);
                }
                m.memory.store(address, vectors.element, lane, value, id)?;
            }
            Ok(())
        })
    })
}
