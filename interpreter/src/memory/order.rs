//! Happens-before between invocations, as barriers establish it (Vulkan, appendix "Memory Model").

use super::{Place, Region, StoreId};
use crate::registers::Lane;

/// The kinds of memory that a barrier's semantics name one by one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Workgroup,
    Buffer,
    Image,
}

impl Domain {
    pub const ALL: [Self; 3] = [Self::Workgroup, Self::Buffer, Self::Image];

    #[inline]
    pub fn of(region: &Region) -> Self {
        match region.store {
            StoreId::WORKGROUP => Self::Workgroup,
            _ if region.image.is_some() => Self::Image,
            _ => Self::Buffer,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    /// Checked like a read, and not recorded.
    HelperRead,
}

/// The smallest scope that holds some invocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Spread {
    #[default]
    Invocation,
    Subgroup,
    Workgroup,
    Device,
}

/// A summary of the accesses of one kind to one location: when the last was, by whom, and how far the others that are
/// not ordered before it spread.
#[derive(Clone, Copy, Default)]
pub struct Touch {
    pub time: u32,
    lane: Lane,
    pub spread: Spread,
    coherent: bool,
}

/// Time moves on at each step, batch and barrier; fuel keeps it from wrapping.
#[derive(Default)]
pub struct Clock {
    pub now: u32,
    step_start: u32,
    batch_start: u32,
    subgroup_of: Vec<Lane>,
    /// By domain: what came before this time is ordered before what any lane does next.
    workgroup_sync: [u32; 3],
    subgroup_sync: Vec<[u32; 3]>,
    /// By domain: when all lanes last passed a memory barrier.
    fenced: [u32; 3],
    /// In OpenCL even an invocation's own write to an image needs a fence before it is read.
    pub images_need_fences: bool,
    /// Whether the program may order accesses in ways that this clock does not follow.
    pub has_hidden_order: bool,
}

impl Clock {
    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn begin_step(&mut self) {
        self.step_start = self.tick();
    }

    pub fn seat(&mut self, subgroup_of: impl Iterator<Item = Lane>) {
        self.subgroup_of = subgroup_of.collect();
        self.subgroup_sync = vec![[0; 3]; self.subgroup_of.len()];
    }

    pub fn begin_batch(&mut self) {
        self.batch_start = self.tick();
    }

    pub fn fence(&mut self, domain: Domain) {
        self.fenced[domain as usize] = self.tick();
    }

    /// All lanes of the workgroup, or of one subgroup, meet. That orders what `domains` names, and, if
    /// `earlier_fences` count, what those have covered.
    pub fn synchronise(&mut self, subgroup: Option<usize>, domains: [bool; 3], earlier_fences: bool) {
        let now = self.tick();
        let sync = subgroup.map_or(&mut self.workgroup_sync, |subgroup| &mut self.subgroup_sync[subgroup]);
        for ((sync, named), fenced) in sync.iter_mut().zip(domains).zip(self.fenced) {
            if named {
                *sync = now;
            } else if earlier_fences {
                *sync = fenced.max(*sync);
            }
        }
    }

    /// The time before which nothing can conflict. Each workgroup has workgroup memory of its own.
    #[inline(always)]
    pub fn horizon(&self, domain: Domain) -> u32 {
        if domain == Domain::Workgroup { self.batch_start } else { self.step_start }
    }

    /// The scope that holds `lane` and the invocations of `touch`.
    #[inline]
    pub fn distance(&self, touch: Touch, lane: usize) -> Spread {
        let apart = if touch.time < self.batch_start {
            Spread::Device
        } else if usize::from(touch.lane) == lane {
            Spread::Invocation
        } else if self.subgroup_of[usize::from(touch.lane)] == self.subgroup_of[lane] {
            Spread::Subgroup
        } else {
            Spread::Workgroup
        };
        apart.max(touch.spread)
    }

    /// Whether a barrier of the whole workgroup lies between `touch` and now.
    pub fn is_behind_barrier(&self, touch: Touch, domain: Domain) -> bool {
        touch.time >= self.batch_start && touch.time < self.workgroup_sync[domain as usize]
    }

    /// Whether an image has been written in this step and not fenced since.
    pub fn is_unfenced(&self, write: Touch) -> bool {
        let image = Domain::Image as usize;
        write.time >= self.step_start.max(self.fenced[image]).max(self.workgroup_sync[image])
    }

    /// Whether all of `touch` happens before what `lane` does now at `place`.
    #[inline(always)]
    pub(super) fn is_ordered(&self, touch: Touch, place: Place, lane: usize) -> bool {
        touch.time < self.horizon(place.domain) || self.is_ordered_in_step(touch, place, lane)
    }

    #[inline]
    fn is_ordered_in_step(&self, touch: Touch, place: Place, lane: usize) -> bool {
        let before = |sync: [u32; 3]| touch.coherent && place.coherent && touch.time < sync[place.domain as usize];
        match self.distance(touch, lane) {
            Spread::Invocation => true,
            Spread::Subgroup => {
                before(self.workgroup_sync) || before(self.subgroup_sync[usize::from(self.subgroup_of[lane])])
            }
            Spread::Workgroup => before(self.workgroup_sync),
            Spread::Device => false,
        }
    }

    /// `touch` and an access that `lane` makes now.
    #[inline(always)]
    pub(super) fn join(&self, touch: Touch, place: Place, lane: usize) -> Touch {
        let alone = Touch { time: self.now, lane: lane as Lane, spread: Spread::Invocation, coherent: place.coherent };
        if self.is_ordered(touch, place, lane) {
            return alone;
        }
        Touch { spread: self.distance(touch, lane), coherent: touch.coherent && place.coherent, ..alone }
    }
}
