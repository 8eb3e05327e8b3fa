//! The state that decoded instructions act on: one batch of invocations, and all memory.

use crate::{
    Result,
    control::{Convergence, Waiting},
    memory::Memory,
    registers::{Lane, Operand, Reg, Registers},
    stop::Fault,
    subgroup::Seating,
    trace::Trace,
    value::Value,
};

/// A decoded instruction. It acts for all active lanes.
pub type Action = Box<dyn Fn(&mut Machine) -> Result<()>>;

/// What a family's `decode` returns for an instruction of its own.
pub fn action(run: impl Fn(&mut Machine) -> Result<()> + 'static) -> Result<Option<Action>> {
    Ok(Some(Box::new(run)))
}

/// A batch is a workgroup, or some quads of fragments.
#[derive(Default)]
pub struct Machine {
    pub regs: Registers,
    /// The lanes that run the current instruction, in order.
    pub active: Vec<Lane>,
    pub memory: Memory,
    pub seating: Seating,
    pub convergence: Convergence,
    pub waiting: Waiting,
    /// Whether the active lanes have just taken a loop's back edge.
    pub came_back: bool,
    pub is_fragment: bool,
    /// The regions of the `HelperInvocation` built-ins.
    pub helper_flags: Vec<u32>,
    pub fuel: u64,
    pub trace: Trace,
    pub depends_on_subgroups: bool,
    pub assumptions: Vec<String>,
}

impl Machine {
    pub fn spend(&mut self, fuel: u64) -> Result<()> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or_else(Fault::out_of_fuel)?;
        Ok(())
    }

    /// Records that the answer rests on something that the specification does not promise.
    pub fn assume(&mut self, sentence: &str) {
        if !self.assumptions.iter().any(|known| known == sentence) {
            self.assumptions.push(sentence.to_owned());
        }
    }

    pub fn all_active(&self) -> bool {
        self.active.len() == self.regs.lanes()
    }

    pub fn is_active(&self, lane: usize) -> bool {
        self.all_active() || self.active.binary_search(&(lane as Lane)).is_ok()
    }

    /// Names the invocation of `lane` in `fault`.
    #[cold]
    pub fn blame(&self, lane: usize, fault: Fault) -> Fault {
        match self.memory.invocations.get(lane) {
            Some(invocation) if !invocation.is_helper => fault.by(invocation.number),
            _ => fault,
        }
    }

    #[inline(always)]
    pub fn each_lane(&mut self, mut run: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        for position in 0..self.active.len() {
            let lane = self.active[position].into();
            if let Err(fault) = run(self, lane) {
                return Err(self.blame(lane, fault));
            }
        }
        Ok(())
    }

    /// Computes each component of `result` from the same component of each operand.
    #[inline(always)]
    pub fn map<const N: usize>(
        &mut self,
        result: Operand,
        operands: [Operand; N],
        f: impl Fn([Value; N]) -> Result<Value>,
    ) -> Result<()> {
        for (position, to) in (0..).zip(result.regs()) {
            let from = operands.map(|operand| operand.reg(position));
            self.each_lane(|m, lane| {
                let value = f(std::array::from_fn(|at| m.regs.get(from[at], lane)))?;
                m.regs.set(to, lane, value);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Like [`Self::map`], for a function of bits that takes any bits. An inexact operand spoils the result.
    #[inline(always)]
    pub fn map_exact<const N: usize>(
        &mut self,
        result: Operand,
        operands: [Operand; N],
        f: impl Fn([u64; N]) -> u64,
    ) -> Result<()> {
        self.map_exact_or(result, operands, f, &|_, values| Value::unknown(values))
    }

    /// Like [`Self::map_exact`]; `inexact` gives the result where an operand is not exact.
    #[inline(always)]
    pub fn map_exact_or<const N: usize>(
        &mut self,
        result: Operand,
        operands: [Operand; N],
        f: impl Fn([u64; N]) -> u64,
        inexact: &dyn Fn(&Memory, &[Value]) -> Value,
    ) -> Result<()> {
        let mask = result.scalar.mask();
        for (position, to) in (0..).zip(result.regs()) {
            let from = operands.map(|operand| operand.reg(position));
            if !self.regs.map_bits(to, from, &self.active, |bits| f(bits) & mask) {
                self.mend(to, &from, inexact);
            }
        }
        Ok(())
    }

    /// Like [`Self::map_exact`], where `f` may have no answer. `unusual` then gives it, as for inexact operands.
    #[inline(always)]
    pub fn map_partial<const N: usize>(
        &mut self,
        result: Operand,
        operands: [Operand; N],
        f: &impl Fn([u64; N]) -> Option<u64>,
        unusual: &dyn Fn([Value; N]) -> Result<Value>,
    ) -> Result<()> {
        let mask = result.scalar.mask();
        for (position, to) in (0..).zip(result.regs()) {
            let from = operands.map(|operand| operand.reg(position));
            let is_usual = std::cell::Cell::new(true);
            let compute = |bits| f(bits).ok_or_else(|| is_usual.set(false)).unwrap_or(0) & mask;
            if !(self.regs.map_bits(to, from, &self.active, compute) && is_usual.get()) {
                self.mend_partial(to, from, &|bits| f(bits).is_some(), unusual)?;
            }
        }
        Ok(())
    }

    fn mend_partial<const N: usize>(
        &mut self,
        to: Reg,
        from: [Reg; N],
        is_usual: &dyn Fn([u64; N]) -> bool,
        unusual: &dyn Fn([Value; N]) -> Result<Value>,
    ) -> Result<()> {
        self.each_lane(|m, lane| {
            let bits = from.map(|reg| m.regs.exact(reg, lane));
            if bits.contains(&None) || !is_usual(bits.map(Option::unwrap_or_default)) {
                m.regs.set(to, lane, unusual(from.map(|reg| m.regs.get(reg, lane)))?);
            }
            Ok(())
        })
    }

    fn mend(&mut self, to: Reg, from: &[Reg], inexact: &dyn Fn(&Memory, &[Value]) -> Value) {
        let mut values = Vec::with_capacity(from.len());
        for lane in self.active.iter().map(|&lane| usize::from(lane)) {
            if from.iter().any(|&reg| self.regs.exact(reg, lane).is_none()) {
                values.clear();
                values.extend(from.iter().map(|&reg| self.regs.get(reg, lane)));
                self.regs.set(to, lane, inexact(&self.memory, &values));
            }
        }
    }

    pub fn copy(&mut self, to: Operand, from: Operand) {
        to.regs().zip(from.regs()).for_each(|(to, from)| self.regs.copy(to, from, &self.active));
    }
}
