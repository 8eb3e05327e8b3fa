//! Runs the steps of a case.

mod bind;
mod fragment;
mod grid;

use dissent_case::{Allowed, Api, Case, Device, PipelineId, ResourceId, Step};
use grid::Grid;

use crate::{
    DEFAULT_FUEL, Options, Purpose, Result, Trace,
    decode::{Leaf, Program, Source},
    machine::Machine,
    memory::{Blank, Contention, Invocation, Store, StoreId},
    registers::{Lane, Registers},
    stop::Fault,
    subgroup::Seating,
    value::{Address, Value},
};

/// The most registers, or bytes of private memory, that the lanes of one batch may have together.
const BATCH_LIMIT: u64 = 1 << 26;

pub fn run_case(case: &Case, device: &Device, options: &Options, purpose: Purpose) -> Result<(Allowed, Trace)> {
    if case.api != device.api {
        return Err(Fault::unsupported(format!("a case for {} on a device for {}", case.api, device.api)));
    }
    let budget = options.fuel.unwrap_or(DEFAULT_FUEL);
    let (mut fuel, mut contention) = (budget, Contention::default());
    loop {
        let mut m = Machine { fuel, ..Machine::default() };
        m.memory.contention = contention;
        let outcome = run_steps(&mut m, case, device, options, purpose);
        if m.memory.contention.must_rerun {
            (fuel, contention) = (m.fuel, m.memory.contention.for_rerun());
            continue;
        }
        outcome?;
        let cells = |position| m.memory.cells(StoreId::of(ResourceId(position)));
        let resources = (0..case.resources.len()).map(cells).collect::<Result<_>>()?;
        m.trace.fuel = budget - m.fuel;
        let (depends_on_subgroups, assumptions) = (m.depends_on_subgroups, m.assumptions);
        return Ok((Allowed { resources, depends_on_subgroups, assumptions }, m.trace));
    }
}

/// A pipeline, with the variables that it keeps from step to step.
struct Loaded {
    program: Program,
    variables: Option<Store>,
}

fn run_steps(m: &mut Machine, case: &Case, device: &Device, options: &Options, purpose: Purpose) -> Result<()> {
    m.memory.clock.images_need_fences = case.api == Api::OpenCl;
    (0..StoreId::FIXED).for_each(|_| m.memory.add_store(Store::default()));
    for resource in &case.resources {
        m.spend(resource.bytes.len() as u64 / 16)?;
        m.memory.add_store(Store::holding(&resource.bytes));
    }
    let mut pipelines: Vec<Option<Loaded>> = case.pipelines.iter().map(|_| None).collect();
    let mut previous = None;
    for (number, step) in (0..).zip(&case.steps) {
        let mut run = || {
            let Some(id) = step.pipeline() else { return copy(m, case, number, step) };
            let loaded = match &mut pipelines[id.0] {
                Some(loaded) => loaded,
                none => none.insert(Loaded { program: Program::new(case, id, device, purpose, m)?, variables: None }),
            };
            if previous.replace(id) != Some(id) {
                m.regs = Registers::default();
            }
            let mut runner = Runner { m, case, device, options, program: &loaded.program, pipeline: id, number };
            runner.run(step, &mut loaded.variables)
        };
        run().map_err(|fault| fault.in_step(number))?;
    }
    Ok(())
}

fn copy(m: &mut Machine, case: &Case, number: u32, step: &Step) -> Result<()> {
    let &Step::Copy { from, to } = step else { return Ok(()) };
    m.spend(case[to].bytes.len() as u64)?;
    m.memory.begin_step(number);
    m.memory.copy_resource(StoreId::of(from), StoreId::of(to), &case[to])
}

/// One step that runs a pipeline.
struct Runner<'a> {
    m: &'a mut Machine,
    case: &'a Case,
    device: &'a Device,
    options: &'a Options<'a>,
    program: &'a Program,
    pipeline: PipelineId,
    number: u32,
}

impl Runner<'_> {
    fn run(&mut self, step: &Step, variables: &mut Option<Store>) -> Result<()> {
        let (program, memory) = (self.program, &mut self.m.memory);
        memory.regions.clone_from(&program.regions);
        memory.floats = Some(program.floats);
        memory.clock.has_hidden_order = program.has_hidden_order;
        let [private, workgroup, _, persistent] = program.store_sizes.map(|size| size as usize);
        memory.private_size = private.next_multiple_of(8);
        *memory.store_mut(StoreId::PRIVATE) = Store::default();
        let is_first = variables.is_none();
        *memory.store_mut(StoreId::PROGRAM) = variables.take().unwrap_or_else(|| Store::uninitialised(persistent));
        self.m.spend((program.regions.len() + self.case.resources.len() + workgroup / 16) as u64)?;
        self.m.is_fragment = matches!(step, Step::Draw { .. });
        self.m.helper_flags.clear();
        if is_first {
            self.m.spend(persistent as u64 / 16)?;
            self.initialise(StoreId::PROGRAM, 1)?;
        }
        *self.m.memory.store_mut(StoreId::WORKGROUP) = Store::uninitialised(workgroup);
        match step {
            Step::Dispatch { inputs, groups, .. } => {
                self.bind_inputs(inputs)?;
                self.run_grid(&Grid::of_dispatch(program, *groups)?, &[])?;
            }
            Step::Kernel { args, range, .. } => {
                let arguments = self.bind_arguments(args)?;
                self.run_grid(&Grid::of_kernel(program, range)?, &arguments)?;
            }
            Step::Draw { inputs, attachments, rect, .. } => {
                self.bind_inputs(inputs)?;
                self.draw(attachments, rect)?;
            }
            Step::Copy { .. } => {}
        }
        self.m.memory.end_step();
        *variables = Some(std::mem::take(self.m.memory.store_mut(StoreId::PROGRAM)));
        Ok(())
    }

    /// Makes room for the batches that follow.
    fn seat(&mut self, seating: Seating) -> Result<()> {
        let (m, program) = (&mut *self.m, self.program);
        let lanes = seating.workgroup_size.iter().product::<u32>() as usize;
        let private = m.memory.private_size * lanes;
        let cells = u64::from(program.register_count.max(program.reconvergence_points)) * lanes as u64;
        if cells.max(private as u64) > BATCH_LIMIT {
            return Err(Fault::unsupported("a workgroup whose values and variables take so much memory"));
        }
        if m.regs.lanes() != lanes {
            m.spend(cells / 8)?;
            m.regs = Registers::spread(&program.constants, program.register_count, lanes);
        }
        *m.memory.store_mut(StoreId::PRIVATE) = Store::uninitialised(private);
        m.memory.clock.seat((0..lanes).map(|lane| seating.subgroup_of(lane) as Lane));
        m.seating = seating;
        Ok(())
    }

    /// Readies all lanes to enter the program, but for their inputs.
    fn begin_batch(&mut self, invocations: impl Iterator<Item = Invocation>) -> Result<()> {
        let (m, program) = (&mut *self.m, self.program);
        let lanes = m.regs.lanes();
        m.memory.invocations.clear();
        m.memory.invocations.extend(invocations);
        m.active.clear();
        m.active.extend(0..lanes as Lane);
        m.memory.clock.begin_batch();
        m.convergence.begin_batch(program.promise, program.reconvergence_points, lanes);
        let focus = self.options.focus.filter(|&(step, _)| step == self.number).map(|(_, invocation)| invocation);
        let is_focus = |invocation: &Invocation| Some(invocation.number) == focus && !invocation.is_helper;
        m.trace.focus = m.memory.invocations.iter().position(is_focus).map(|lane| lane as Lane);
        m.spend(((program.globals.len() + 1) * (lanes + 16)) as u64)?;
        for (id, copies) in [(StoreId::PRIVATE, lanes), (StoreId::WORKGROUP, 1)] {
            let store = self.m.memory.store_mut(id);
            let size = store.size();
            store.blank(0, size, Blank::Poison);
            self.m.spend(size as u64 / 64)?;
            self.initialise(id, copies)?;
        }
        Ok(())
    }

    /// Gives the variables in `store` their initial values.
    fn initialise(&mut self, store: StoreId, lanes: usize) -> Result<()> {
        let program = self.program;
        for global in program.globals.iter().filter(|global| program.regions[global.region as usize].store == store) {
            if let Source::Initializer(value, leaves) = &global.source {
                for lane in 0..lanes {
                    self.preset(global.region, leaves, lane, value.regs().map(|reg| program.constants.get(reg, 0)))?;
                }
            }
        }
        Ok(())
    }

    fn preset(
        &mut self,
        region: u32,
        leaves: &[Leaf],
        lane: usize,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        self.m.spend(leaves.len() as u64)?;
        leaves.iter().zip(values).try_for_each(|(leaf, value)| {
            self.m.memory.preset(Address { region, offset: leaf.offset as i32 }, leaf.scalar, lane, value)
        })
    }
}
