//! What happened in a run, for the reducer and for naming bugs.

use dissent_case::{Allow, Id, ModuleId, Scalar};
use rustc_hash::FxHashMap;

use crate::registers::{Lane, Operand, Registers};

const PATH_LIMIT: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    records: FxHashMap<(ModuleId, Id), Record>,
    path: Vec<Id>,
    /// The lane of the focus, while it runs.
    pub(crate) focus: Option<Lane>,
    pub(crate) fuel: u64,
    pub(crate) instructions: u64,
}

#[derive(Clone, Debug, Default)]
struct Record {
    executions: u64,
    constant: Option<Vec<u64>>,
    first_and_last: Option<[Vec<Allow>; 2]>,
}

/// A result or label to record.
pub(crate) struct Watch {
    pub module: ModuleId,
    pub id: Id,
    pub is_label: bool,
    /// The registers and their types, for a value made of numbers.
    pub value: Option<(Operand, Vec<Scalar>)>,
}

impl Trace {
    /// How often a result or label was reached, over all invocations.
    pub fn executions(&self, module: ModuleId, id: Id) -> u64 {
        self.records.get(&(module, id)).map_or(0, |record| record.executions)
    }

    /// The flattened scalars of a result or specialization constant, if they were always the same exact bits.
    pub fn constant(&self, module: ModuleId, id: Id) -> Option<&[u64]> {
        self.records.get(&(module, id))?.constant.as_deref()
    }

    /// The first and last value of a result in the focus. Pointers and handles have none.
    pub fn values(&self, module: ModuleId, id: Id) -> Option<[&[Allow]; 2]> {
        Some(self.records.get(&(module, id))?.first_and_last.as_ref()?.each_ref().map(Vec::as_slice))
    }

    /// The labels that the focus entered, in order: the first 65,536.
    pub fn path(&self) -> &[Id] {
        &self.path
    }

    /// The fuel that the run took. A few times as much is a good limit for variants of the case.
    pub fn fuel(&self) -> u64 {
        self.fuel
    }

    /// The instructions executed, labels included, over all invocations.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    pub(crate) fn record(&mut self, watch: &Watch, regs: &Registers, active: &[Lane]) {
        let Some(&first) = active.first() else { return };
        let focus = self.focus.filter(|lane| active.binary_search(lane).is_ok());
        if watch.is_label && focus.is_some() && self.path.len() < PATH_LIMIT {
            self.path.push(watch.id);
        }
        let record = self.records.entry((watch.module, watch.id)).or_default();
        let is_new = record.executions == 0;
        record.executions += active.len() as u64;
        let Some((operand, scalars)) = &watch.value else { return };
        let values =
            |lane: Lane| operand.regs().zip(scalars).map(move |(reg, &scalar)| (regs.get(reg, lane.into()), scalar));
        let bits = |lane| values(lane).map(|(value, scalar)| value.bits(scalar));
        if is_new {
            record.constant = bits(first).collect();
        }
        record.constant.take_if(|known| !active.iter().all(|&lane| bits(lane).eq(known.iter().copied().map(Some))));
        if let Some(lane) = focus {
            let now: Vec<Allow> = values(lane).map(|(value, scalar)| value.allow(scalar)).collect();
            match &mut record.first_and_last {
                Some([_, last]) => *last = now,
                none => *none = Some([now.clone(), now]),
            }
        }
    }
}
