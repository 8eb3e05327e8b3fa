//! Which atomic results depend on the order in which invocations run.
//!
//! The first atomic on a location cannot know that others will follow. When they do, and its result was used, the
//! location is remembered and the case runs again.

use dissent_case::Scalar;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Place, StoreId,
    order::{Clock, Spread, Touch},
};
use crate::{Result, integer::Combine, stop::Fault, value::Value};

/// What an atomic does to its location. Those of one commutative kind give the same end in any order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Load,
    /// A compare-exchange that leaves the location alone, in the order that we happen to run.
    FailedCompare,
    Commutative(Combine),
    Set(Value),
    Other,
}

/// The effects of some atomics together.
#[derive(Clone, Copy, Default)]
struct Mix {
    /// What the writes have in common, if there are any.
    writes: Option<Effect>,
    compares: bool,
    /// Whether an exact result has been handed to an instruction.
    trusted: bool,
}

struct Site {
    scalar: Scalar,
    scope: Spread,
    touch: Touch,
    /// When the atomics since the last barrier began.
    phase_start: u32,
    phase: Mix,
    step: Mix,
}

#[derive(Default)]
pub struct Contention {
    sites: FxHashMap<(StoreId, usize), Site>,
    /// By the time when they began: the phases, or whole steps, in which a location is contended.
    contended: FxHashSet<(StoreId, usize, u32, Spread)>,
    /// Whether this run has trusted a result that it should not have.
    pub must_rerun: bool,
}

pub(super) struct Atomic {
    pub effect: Effect,
    pub scalar: Scalar,
    pub scope: Spread,
    pub is_used: bool,
}

/// What does not depend on the order.
pub(super) struct Settled {
    pub returned: bool,
    pub stored: bool,
}

impl Mix {
    fn add(&mut self, effect: Effect) {
        match effect {
            Effect::Load => {}
            Effect::FailedCompare => self.compares = true,
            _ => self.writes = Some(if self.writes.is_none_or(|all| all == effect) { effect } else { Effect::Other }),
        }
    }
}

impl Contention {
    pub fn begin_step(&mut self) {
        self.sites.clear();
    }

    /// What the next run of the same case should start from.
    pub fn for_rerun(self) -> Self {
        Self { contended: self.contended, ..Self::default() }
    }

    pub(super) fn note(&mut self, clock: &Clock, place: Place, lane: usize, atomic: &Atomic) -> Result<Settled> {
        let Atomic { effect, scalar, scope, is_used } = *atomic;
        let (horizon, none) = (clock.horizon(place.domain), Mix::default());
        let fresh = || Site { scalar, scope, touch: Touch::default(), phase_start: clock.now, phase: none, step: none };
        let site = self.sites.entry((place.store, place.offset)).or_insert_with(fresh);
        if site.touch.time < horizon {
            *site = fresh();
        } else if site.touch.spread < Spread::Device && clock.is_behind_barrier(site.touch, place.domain) {
            (site.phase_start, site.phase, site.touch) = (clock.now, none, Touch::default());
        }
        // Only a barrier of the whole workgroup starts a phase, so no lesser ordering may hide an access.
        site.touch = clock.join(site.touch, Place { coherent: false, ..place }, lane);
        site.scope = site.scope.min(scope);
        site.phase.add(effect);
        site.step.add(effect);
        let spread = site.touch.spread;
        let whole_step = (place.store, place.offset, horizon, Spread::Device);
        let this_phase = (place.store, place.offset, site.phase_start, Spread::Workgroup);
        let (mix, key) = if spread == Spread::Device { (site.step, whole_step) } else { (site.phase, this_phase) };
        if spread > Spread::Invocation && mix.writes.is_some() {
            if spread > site.scope || scalar.bytes() != site.scalar.bytes() {
                return Err(Fault::undefined("a data race between atomics whose scope or width does not match"));
            }
            self.must_rerun |= mix.trusted && self.contended.insert(key);
            return Ok(Settled { returned: false, stored: mix.writes != Some(Effect::Other) && !mix.compares });
        }
        let returned = !self.contended.contains(&whole_step) && !self.contended.contains(&this_phase);
        site.phase.trusted |= returned && is_used;
        site.step.trusted |= returned && is_used;
        Ok(Settled { returned, stored: true })
    }
}
