//! Dispatches and kernels: a grid of workgroups, and the built-ins that tell an invocation where it is.

use dissent_case::{Api, NdRange, spirv::BuiltIn};

use super::Runner;
use crate::{
    Result,
    decode::{Program, Source},
    memory::Invocation,
    registers::Reg,
    stop::Fault,
    subgroup::{Seating, lowest_bits},
    value::Value,
};

const WORKGROUP_LIMIT: u64 = 1 << 14;

pub struct Grid {
    dimensions: u32,
    global: [u64; 3],
    local: [u32; 3],
    offset: [u32; 3],
}

/// The coordinates of the `index`th point of a box, x first.
fn coordinates(index: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
    [index % x, index / x % y, index / x / y]
}

fn volume(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

impl Grid {
    pub fn of_dispatch(program: &Program, groups: [u32; 3]) -> Result<Self> {
        let local = program.workgroup_size.ok_or_else(|| Fault::malformed("there is no workgroup size"))?;
        let global = [0, 1, 2].map(|axis| u64::from(groups[axis]) * u64::from(local[axis]));
        Self { dimensions: 3, global, local, offset: [0; 3] }.checked()
    }

    pub fn of_kernel(program: &Program, range: &NdRange) -> Result<Self> {
        let NdRange { dimensions, global, local, offset } = *range;
        if program.workgroup_size.is_some_and(|required| required != local) {
            return Err(Fault::malformed("the local size is not the one that the kernel requires"));
        }
        Self { dimensions, global: global.map(u64::from), local, offset }.checked()
    }

    fn checked(self) -> Result<Self> {
        match volume(self.local.map(u64::from)) {
            1..=WORKGROUP_LIMIT => Ok(self),
            size => Err(Fault::unsupported(format!("a workgroup of {size} invocations"))),
        }
    }

    fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis].into()))
    }

    /// In OpenCL the last workgroup along an axis may be smaller.
    fn size_of(&self, group: [u64; 3]) -> [u32; 3] {
        let left = |axis: usize| self.global[axis] - group[axis] * u64::from(self.local[axis]);
        [0, 1, 2].map(|axis| left(axis).min(self.local[axis].into()) as u32)
    }

    /// A built-in that does not depend on subgroups.
    fn position(&self, built_in: BuiltIn, group: [u64; 3], lane: u64, size: [u64; 3]) -> Option<[u64; 3]> {
        let local = || coordinates(lane, size);
        let global = || {
            let local = local();
            [0, 1, 2].map(|axis| group[axis] * u64::from(self.local[axis]) + local[axis])
        };
        Some(match built_in {
            BuiltIn::LocalInvocationId => local(),
            BuiltIn::LocalInvocationIndex => [lane; 3],
            BuiltIn::GlobalInvocationId => {
                let global = global();
                [0, 1, 2].map(|axis| global[axis] + u64::from(self.offset[axis]))
            }
            BuiltIn::GlobalLinearId => {
                let [x, y, z] = global();
                [(z * self.global[1] + y) * self.global[0] + x; 3]
            }
            BuiltIn::WorkgroupId => group,
            BuiltIn::NumWorkgroups => self.groups(),
            BuiltIn::WorkgroupSize => size,
            BuiltIn::EnqueuedWorkgroupSize => self.local.map(u64::from),
            BuiltIn::GlobalSize => self.global,
            BuiltIn::GlobalOffset => self.offset.map(u64::from),
            BuiltIn::WorkDim => [self.dimensions.into(); 3],
            BuiltIn::DeviceIndex => [0; 3],
            _ => return None,
        })
    }
}

impl Runner<'_> {
    pub(super) fn run_grid(&mut self, grid: &Grid, arguments: &[(Reg, Value)]) -> Result<()> {
        self.m.memory.begin_step(self.number);
        let (groups, mut seated) = (grid.groups(), None);
        for index in 0..volume(groups) {
            let group = coordinates(index, groups);
            let size = grid.size_of(group);
            if seated.replace(size) != Some(size) {
                self.seat(self.seating(size)?)?;
            }
            let first = index.wrapping_mul(volume(grid.local.map(u64::from))) as u32;
            let numbers = (0..self.m.regs.lanes() as u32).map(|lane| first.wrapping_add(lane));
            self.begin_batch(numbers.map(|number| Invocation { number, is_helper: false }))?;
            arguments.iter().for_each(|&(reg, value)| self.m.regs.fill(reg, value));
            self.set_built_ins(grid, group)?;
            self.program.entry.run(self.m)?;
        }
        Ok(())
    }

    fn seating(&self, workgroup: [u32; 3]) -> Result<Seating> {
        let size = self.program.subgroup_size.unwrap_or(self.device.subgroup_size);
        match self.options.lanes.iter().find(|(pipeline, _)| *pipeline == self.pipeline) {
            Some((_, map)) => Seating::mapped(workgroup, size, map),
            None => Seating::consecutive(workgroup, size),
        }
    }

    fn set_built_ins(&mut self, grid: &Grid, group: [u64; 3]) -> Result<()> {
        let size = self.m.seating.workgroup_size.map(u64::from);
        for global in &self.program.globals {
            let Source::BuiltIn(built_in, leaves) = &global.source else { continue };
            for lane in 0..self.m.regs.lanes() {
                let values = match grid.position(*built_in, group, lane as u64, size) {
                    Some([x, y, z]) => [x, y, z, 0].map(Value::Exact),
                    None => self.subgroup_built_in(*built_in, lane, size == grid.local.map(u64::from))?,
                };
                self.preset(global.region, leaves, lane, values)?;
            }
        }
        Ok(())
    }

    fn subgroup_built_in(&mut self, built_in: BuiltIn, lane: usize, is_full_workgroup: bool) -> Result<[Value; 4]> {
        self.m.depends_on_subgroups = true;
        let (seating, is_kernel) = (&self.m.seating, self.case.api == Api::OpenCl);
        let (subgroup, id) = (seating.subgroup_of(lane), seating.id_of(lane));
        let present = seating.members(subgroup).len() as u32;
        let number = |number: usize| [Value::Exact(number as u64); 4];
        let mask = |bits: u128| {
            // OpenCL does not say whether a partial subgroup's own size counts, or the greatest.
            let [own, all] =
                [if is_kernel { present } else { seating.size }, seating.size].map(|n| bits & lowest_bits(n));
            let word = |shift: u32| Some((all >> shift) as u32).filter(|&word| word == (own >> shift) as u32);
            [0, 32, 64, 96].map(|shift| word(shift).map_or(Value::Unsettled, |word| Value::Exact(word.into())))
        };
        Ok(match built_in {
            BuiltIn::SubgroupId => number(subgroup),
            BuiltIn::SubgroupLocalInvocationId => number(id as usize),
            BuiltIn::NumSubgroups => number(seating.subgroups()),
            BuiltIn::NumEnqueuedSubgroups if is_full_workgroup => number(seating.subgroups()),
            BuiltIn::SubgroupSize if is_kernel => number(present as usize),
            BuiltIn::SubgroupSize => number(seating.size as usize),
            BuiltIn::SubgroupMaxSize if seating.members(0).len() as u32 == seating.size => {
                number(seating.size as usize)
            }
            BuiltIn::SubgroupMaxSize | BuiltIn::NumEnqueuedSubgroups => [Value::Unsettled; 4],
            BuiltIn::SubgroupEqMask => mask(1u128.unbounded_shl(id)),
            BuiltIn::SubgroupLtMask => mask(lowest_bits(id)),
            BuiltIn::SubgroupLeMask => mask(lowest_bits(id + 1)),
            BuiltIn::SubgroupGeMask => mask(!lowest_bits(id)),
            BuiltIn::SubgroupGtMask => mask(!lowest_bits(id + 1)),
            _ => return Err(Fault::unsupported(format!("the built-in {built_in:?}"))),
        })
    }
}
