//! Whether the lanes that run together here are promised to run together on a device.
//!
//! Lanes under a mask reconverge as early as they can. Only `MaximallyReconvergesKHR` promises as much.

use crate::{
    machine::Machine,
    registers::{Lane, Reg},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// SPIR-V, "Uniform Control Flow": a workgroup that enters a construct together and all leaves it through its
    /// merge block is together there.
    WorkgroupUniform,
    /// The same for each subgroup, and for each quad of fragments.
    SubgroupUniform,
    /// `SPV_KHR_maximal_reconvergence`.
    Maximal,
}

/// The reconvergence points that a block takes part in.
#[derive(Default)]
pub struct Landmarks {
    pub opens: Option<u32>,
    pub merges: Option<u32>,
    pub continues: Option<u32>,
    /// Of the switch of which it is a case.
    pub selector: Option<Reg>,
}

#[derive(Default)]
pub struct Convergence {
    /// `None` if nobody will ask.
    promise: Option<Promise>,
    /// By lane: whether its tangle within its subgroup is surely the active lanes.
    sure: Vec<bool>,
    /// By point and lane: `sure`, as the lane entered the construct or call.
    at_entry: Vec<bool>,
    /// By subgroup: scratch space.
    counts: Vec<u32>,
}

impl Convergence {
    pub fn begin_batch(&mut self, promise: Option<Promise>, points: u32, lanes: usize) {
        self.promise = promise;
        self.sure.clear();
        self.sure.resize(lanes, true);
        self.at_entry.resize(promise.map_or(0, |_| points as usize * lanes), false);
    }

    pub fn is_sure(&self, lane: usize) -> bool {
        self.promise.is_some() && self.sure[lane]
    }

    /// The whole workgroup has met at one instruction.
    pub fn reconverge(&mut self) {
        self.sure.fill(true);
    }

    pub(super) fn open(&mut self, point: u32, active: &[Lane]) {
        let row = point as usize * self.sure.len();
        for lane in active.iter().map(|&lane| usize::from(lane)).take_while(|_| self.promise.is_some()) {
            self.at_entry[row + lane] = self.sure[lane];
        }
    }

    fn close(&mut self, point: u32, active: &[Lane]) {
        let row = point as usize * self.sure.len();
        active.iter().map(|&lane| usize::from(lane)).for_each(|lane| self.sure[lane] = self.at_entry[row + lane]);
    }
}

impl Machine {
    pub(super) fn enter_block(&mut self, landmarks: &Landmarks) {
        let Some(promise) = self.convergence.promise else { return };
        let continues = landmarks.continues.filter(|_| promise == Promise::Maximal);
        if !self.came_back {
            if let Some(point) = continues.or(landmarks.merges) {
                self.convergence.close(point, &self.active);
            }
            if let Some(selector) = landmarks.selector.filter(|_| continues.is_none()) {
                self.doubt_mixed_cases(selector);
            }
        }
        if promise != Promise::Maximal {
            self.doubt_divided_scopes(promise);
        }
        if let Some(point) = landmarks.opens.filter(|_| !self.came_back) {
            self.convergence.open(point, &self.active);
        }
    }

    pub(super) fn return_from_call(&mut self, point: u32) {
        match self.convergence.promise {
            Some(Promise::Maximal) => self.convergence.close(point, &self.active),
            Some(promise) => self.doubt_divided_scopes(promise),
            None => {}
        }
    }

    /// A scope is in uniform control flow only while all its lanes are here and sure.
    fn doubt_divided_scopes(&mut self, promise: Promise) {
        let Convergence { sure, counts, .. } = &mut self.convergence;
        let active = || self.active.iter().map(|&lane| usize::from(lane));
        if self.active.len() == sure.len() && !sure.contains(&false) {
            return;
        }
        if promise == Promise::WorkgroupUniform {
            return active().for_each(|lane| sure[lane] = false);
        }
        counts.clear();
        counts.resize(self.seating.subgroups(), 0);
        active().for_each(|lane| counts[self.seating.subgroup_of(lane)] += u32::from(sure[lane]));
        for lane in active() {
            let subgroup = self.seating.subgroup_of(lane);
            sure[lane] = counts[subgroup] as usize == self.seating.members(subgroup).len();
        }
    }

    /// Invocations that come to one case by different selectors may or may not run it together.
    fn doubt_mixed_cases(&mut self, selector: Reg) {
        for tangle in self.subgroup_tangles() {
            let mut selectors = tangle.lanes().map(|lane| self.regs.exact(selector, lane));
            let first = selectors.next().flatten();
            if selectors.any(|other| other != first) {
                tangle.lanes().for_each(|lane| self.convergence.sure[lane] = false);
            }
        }
    }
}
