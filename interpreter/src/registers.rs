//! The register file: for each scalar of each value, a row with one cell for each lane.

use std::ops::Range;

use dissent_case::{Id, Scalar};
use smallvec::SmallVec;

use crate::{
    float::Real,
    value::{Address, Value},
};

/// The position of an invocation among those that run together.
pub type Lane = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u32);

/// The consecutive registers of one value, flattened to scalars. Even an empty value owns a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub first: Reg,
    pub count: u32,
    /// Of the first scalar. A pointer or a handle counts as an integer.
    pub scalar: Scalar,
    pub ty: Id,
}

impl Operand {
    pub const NOTHING: Self = Self { first: Reg(0), count: 0, scalar: Scalar::Bool, ty: Id::NONE };

    /// The register of one scalar. Past the end it is the last, so a scalar operand serves each component.
    #[inline]
    pub fn reg(self, position: u32) -> Reg {
        Reg(self.first.0 + position.min(self.count.saturating_sub(1)))
    }

    pub fn regs(self) -> impl DoubleEndedIterator<Item = Reg> + ExactSizeIterator + Clone {
        (self.first.0..self.first.0 + self.count).map(Reg)
    }
}

/// The variants of [`Value`]. `EXACT` is zero so that one test covers several operands.
mod kind {
    pub const EXACT: u8 = 0;
    pub const REAL: u8 = 1;
    pub const BETWEEN: u8 = 2;
    pub const ADDRESS: u8 = 3;
    pub const UNSETTLED: u8 = 4;
    pub const POISON: u8 = 5;
}

const NO_ROW: u32 = u32::MAX;

#[derive(Default)]
pub struct Registers {
    lanes: usize,
    kinds: Vec<u8>,
    bits: Vec<u64>,
    /// Where each register's row starts in `reals`. Only registers that have held one have a row.
    real_rows: Vec<u32>,
    reals: Vec<Real>,
}

impl Registers {
    pub fn new(count: u32, lanes: usize) -> Self {
        let mut registers = Self { lanes, ..Self::default() };
        registers.grow(count);
        registers
    }

    /// Registers for `lanes`, of which the first hold in every lane what the single lane of `constants` holds.
    pub fn spread(constants: &Self, count: u32, lanes: usize) -> Self {
        let mut registers = Self::new(count, lanes);
        for reg in (0..constants.real_rows.len() as u32).map(Reg) {
            registers.fill(reg, constants.get(reg, 0));
        }
        registers
    }

    pub fn grow(&mut self, count: u32) {
        self.kinds.resize(count as usize * self.lanes, kind::POISON);
        self.bits.resize(count as usize * self.lanes, 0);
        self.real_rows.resize(count as usize, NO_ROW);
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    #[inline]
    fn row(&self, reg: Reg) -> Range<usize> {
        reg.0 as usize * self.lanes..(reg.0 as usize + 1) * self.lanes
    }

    #[inline]
    fn cell(&self, reg: Reg, lane: usize) -> usize {
        reg.0 as usize * self.lanes + lane
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg, lane: usize) -> Value {
        let cell = self.cell(reg, lane);
        let (kind, bits) = (self.kinds[cell], self.bits[cell]);
        if kind == kind::EXACT {
            return Value::Exact(bits);
        }
        match kind {
            kind::REAL => Value::Real(self.reals[self.real_rows[reg.0 as usize] as usize + lane]),
            kind::BETWEEN => Value::Between((bits >> 32) as i32, bits as i32),
            kind::ADDRESS => Value::Address(unpack(bits)),
            kind::UNSETTLED => Value::Unsettled,
            _ => Value::Poison,
        }
    }

    #[inline(always)]
    pub fn exact(&self, reg: Reg, lane: usize) -> Option<u64> {
        let cell = self.cell(reg, lane);
        (self.kinds[cell] == kind::EXACT).then(|| self.bits[cell])
    }

    #[inline(always)]
    pub fn address(&self, reg: Reg, lane: usize) -> Option<Address> {
        let cell = self.cell(reg, lane);
        (self.kinds[cell] == kind::ADDRESS).then(|| unpack(self.bits[cell]))
    }

    /// The float in a cell, if anything is known of it.
    #[inline(always)]
    pub fn real(&self, reg: Reg, lane: usize, scalar: Scalar) -> Option<Real> {
        let cell = self.cell(reg, lane);
        match self.kinds[cell] {
            kind::EXACT => Real::of_bits(self.bits[cell], scalar),
            kind::REAL => Some(self.reals[self.real_rows[reg.0 as usize] as usize + lane]),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn set_real(&mut self, reg: Reg, lane: usize, real: &Real, scalar: Scalar) {
        if let Some(bits) = real.plain_bits(scalar) {
            return self.set_exact(reg, lane, bits);
        }
        let (row, cell) = (self.real_row(reg), self.cell(reg, lane));
        self.reals[row + lane] = *real;
        self.kinds[cell] = kind::REAL;
    }

    #[inline(always)]
    pub fn set_exact(&mut self, reg: Reg, lane: usize, bits: u64) {
        let cell = self.cell(reg, lane);
        self.kinds[cell] = kind::EXACT;
        self.bits[cell] = bits;
    }

    #[inline(always)]
    pub fn set(&mut self, reg: Reg, lane: usize, value: Value) {
        let (kind, bits) = match value {
            Value::Real(real) => {
                let row = self.real_row(reg);
                self.reals[row + lane] = real;
                (kind::REAL, 0)
            }
            _ => pack(value),
        };
        let cell = self.cell(reg, lane);
        self.kinds[cell] = kind;
        self.bits[cell] = bits;
    }

    #[inline]
    fn real_row(&mut self, reg: Reg) -> usize {
        if self.real_rows[reg.0 as usize] == NO_ROW {
            self.add_real_row(reg);
        }
        self.real_rows[reg.0 as usize] as usize
    }

    #[cold]
    fn add_real_row(&mut self, reg: Reg) {
        self.real_rows[reg.0 as usize] = self.reals.len() as u32;
        self.reals.resize(self.reals.len() + self.lanes, Real::ZERO);
    }

    /// Sets every lane.
    pub fn fill(&mut self, reg: Reg, value: Value) {
        if let Value::Real(_) = value {
            return (0..self.lanes).for_each(|lane| self.set(reg, lane, value));
        }
        let (kind, bits) = pack(value);
        let row = self.row(reg);
        self.kinds[row.clone()].fill(kind);
        self.bits[row].fill(bits);
    }

    pub fn read(&self, operand: Operand, lane: usize) -> SmallVec<[Value; 4]> {
        operand.regs().map(|reg| self.get(reg, lane)).collect()
    }

    pub fn write(&mut self, operand: Operand, lane: usize, values: impl IntoIterator<Item = Value>) {
        operand.regs().zip(values).for_each(|(reg, value)| self.set(reg, lane, value));
    }

    #[inline(always)]
    pub fn copy_cell(&mut self, to: Reg, to_lane: usize, from: Reg, from_lane: usize) {
        let (target, source) = (self.cell(to, to_lane), self.cell(from, from_lane));
        let kind = self.kinds[source];
        self.kinds[target] = kind;
        self.bits[target] = self.bits[source];
        if kind == kind::REAL {
            let real = self.reals[self.real_rows[from.0 as usize] as usize + from_lane];
            let row = self.real_row(to);
            self.reals[row + to_lane] = real;
        }
    }

    pub fn copy(&mut self, to: Reg, from: Reg, lanes: &[Lane]) {
        if lanes.len() < self.lanes {
            return lanes.iter().for_each(|&lane| self.copy_cell(to, lane.into(), from, lane.into()));
        }
        let (target, source) = (self.row(to).start, self.row(from));
        self.kinds.copy_within(source.clone(), target);
        self.bits.copy_within(source.clone(), target);
        if self.real_rows[from.0 as usize] != NO_ROW && self.kinds[source].contains(&kind::REAL) {
            let source = self.real_rows[from.0 as usize] as usize;
            let target = self.real_row(to);
            self.reals.copy_within(source..source + self.lanes, target);
        }
    }

    /// Applies `f` to the bits of `lanes`, and says whether all operands were exact. If not, the caller must mend
    /// the lanes where they were not: `f` has seen arbitrary bits there.
    #[inline(always)]
    pub fn map_bits<const N: usize>(
        &mut self,
        to: Reg,
        from: [Reg; N],
        lanes: &[Lane],
        f: impl Fn([u64; N]) -> u64,
    ) -> bool {
        let target = self.row(to);
        let sources = from.map(|reg| self.row(reg));
        let bits = std::cell::Cell::from_mut(&mut self.bits[..]).as_slice_of_cells();
        let (result, operands) = (&bits[target.clone()], sources.clone().map(|row| &bits[row]));
        let mut seen = kind::EXACT;
        if lanes.len() == self.lanes {
            for (lane, cell) in result.iter().enumerate() {
                cell.set(f(operands.map(|row| row[lane].get())));
            }
            for row in sources {
                seen = self.kinds[row].iter().fold(seen, |seen, kind| seen | kind);
            }
            self.kinds[target].fill(kind::EXACT);
        } else {
            for lane in lanes.iter().map(|&lane| usize::from(lane)) {
                result[lane].set(f(operands.map(|row| row[lane].get())));
                seen = sources.iter().fold(seen, |seen, row| seen | self.kinds[row.start + lane]);
                self.kinds[target.start + lane] = kind::EXACT;
            }
        }
        seen == kind::EXACT
    }
}

#[inline(always)]
fn unpack(bits: u64) -> Address {
    Address { region: (bits >> 32) as u32, offset: bits as i32 }
}

#[inline(always)]
fn pack(value: Value) -> (u8, u64) {
    let pair = |high: u32, low: i32| u64::from(high) << 32 | u64::from(low as u32);
    match value {
        Value::Exact(bits) => (kind::EXACT, bits),
        Value::Real(_) => (kind::REAL, 0),
        Value::Between(low, high) => (kind::BETWEEN, pair(low as u32, high)),
        Value::Address(Address { region, offset }) => (kind::ADDRESS, pair(region, offset)),
        Value::Unsettled => (kind::UNSETTLED, 0),
        Value::Poison => (kind::POISON, 0),
    }
}
