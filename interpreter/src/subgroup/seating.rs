//! Which invocations share a subgroup, and which of them are at the current instruction.

use dissent_case::LaneMap;
use smallvec::SmallVec;

use crate::{Result, machine::Machine, registers::Lane, stop::Fault};

/// An invocation and its id within a group.
#[derive(Clone, Copy)]
pub struct Member {
    pub id: u16,
    lane: Lane,
}

impl Member {
    pub fn lane(self) -> usize {
        self.lane.into()
    }
}

/// In a fragment shader each quad counts as a subgroup, since no more is known.
#[derive(Default)]
pub struct Seating {
    /// `SubgroupSize` in Vulkan, `SubgroupMaxSize` in OpenCL.
    pub size: u32,
    pub workgroup_size: [u32; 3],
    /// By lane: its subgroup and its id there.
    seats: Vec<(u16, u16)>,
    /// By subgroup, in the order of their ids.
    members: Vec<Vec<Member>>,
}

/// The invocations of one group that run the current instruction.
pub struct Tangle {
    pub group: usize,
    /// In the order of their ids; never empty.
    pub members: SmallVec<[Member; 16]>,
    /// Whether all the group's invocations are in it.
    pub is_whole: bool,
    /// Whether a device must run just these together.
    pub is_known: bool,
}

impl Seating {
    pub fn consecutive(workgroup_size: [u32; 3], size: u32) -> Result<Self> {
        let (lanes, size) = (workgroup_size.iter().product(), size.max(1));
        Self::mapped(workgroup_size, size, &LaneMap((0..lanes).map(|lane| (lane / size, lane % size)).collect()))
    }

    pub fn mapped(workgroup_size: [u32; 3], size: u32, map: &LaneMap) -> Result<Self> {
        let lanes: u32 = workgroup_size.iter().product();
        let misfit = || Fault::unsupported(format!("a lane mapping that does not fit subgroups of {size}"));
        let fits = |&(subgroup, id): &(u32, u32)| subgroup < lanes && id < size.min(1 << 16);
        if map.0.len() != lanes as usize || !map.0.iter().all(fits) {
            return Err(misfit());
        }
        let seats: Vec<(u16, u16)> = map.0.iter().map(|&(subgroup, id)| (subgroup as u16, id as u16)).collect();
        let mut members = vec![Vec::new(); seats.iter().map(|seat| usize::from(seat.0) + 1).max().unwrap_or(0)];
        for (lane, &(subgroup, id)) in (0..).zip(&seats) {
            members[usize::from(subgroup)].push(Member { id, lane });
        }
        members.iter_mut().for_each(|members| members.sort_by_key(|member| member.id));
        if members.iter().any(|members| members.windows(2).any(|pair| pair[0].id == pair[1].id)) {
            return Err(misfit());
        }
        Ok(Self { size, workgroup_size, seats, members })
    }

    pub fn subgroups(&self) -> usize {
        self.members.len()
    }

    pub fn subgroup_of(&self, lane: usize) -> usize {
        self.seats[lane].0.into()
    }

    pub fn id_of(&self, lane: usize) -> u32 {
        self.seats[lane].1.into()
    }

    pub fn members(&self, subgroup: usize) -> &[Member] {
        &self.members[subgroup]
    }
}

impl Tangle {
    pub fn lanes(&self) -> impl Iterator<Item = usize> + Clone {
        self.members.iter().map(|member| member.lane())
    }

    /// The lane of the invocation with `id`, if it is active.
    pub fn find(&self, id: u64) -> Option<usize> {
        let found = self.members.binary_search_by_key(&id, |member| member.id.into());
        found.ok().map(|position| self.members[position].lane())
    }
}

impl Machine {
    pub fn subgroup_tangles(&self) -> Vec<Tangle> {
        let empty = |group| Tangle { group, members: SmallVec::new(), is_whole: false, is_known: true };
        let mut tangles: Vec<Tangle> = (0..self.seating.subgroups()).map(empty).collect();
        for &lane in &self.active {
            let (subgroup, id) = self.seating.seats[usize::from(lane)];
            let tangle = &mut tangles[usize::from(subgroup)];
            tangle.members.push(Member { id, lane });
            tangle.is_known &= self.convergence.is_sure(lane.into());
        }
        tangles.retain_mut(|tangle| {
            tangle.members.sort_unstable_by_key(|member| member.id);
            tangle.is_whole = tangle.members.len() == self.seating.members[tangle.group].len();
            !tangle.members.is_empty()
        });
        tangles
    }

    /// Ids are local indices. `None` if no lane is active.
    pub fn workgroup_tangle(&self) -> Option<Tangle> {
        let members: SmallVec<_> = self.active.iter().map(|&lane| Member { id: lane, lane }).collect();
        (!members.is_empty()).then(|| Tangle { group: 0, members, is_whole: self.all_active(), is_known: true })
    }

    /// The lanes of the quad of `lane`, if all four surely run this instruction together.
    pub fn quad(&self, lane: usize) -> Option<[usize; 4]> {
        let members = self.seating.members(self.seating.subgroup_of(lane));
        let first = members.partition_point(|member| u32::from(member.id) < self.seating.id_of(lane) & !3);
        let quad = members.get(first..)?.first_chunk::<4>().filter(|quad| quad[0].id / 4 == quad[3].id / 4)?;
        let lanes = quad.map(Member::lane);
        lanes.iter().all(|&lane| self.is_active(lane) && self.convergence.is_sure(lane)).then_some(lanes)
    }
}
