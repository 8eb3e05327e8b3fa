//! Which instructions, on which types, are generated, interpreted, and run on each target.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use dissent_case::{Atom, Case, Device, Index, ModuleId, Opcode, Scalar};
use dissent_generator::{Config, from_seed};
use dissent_interpreter::{self as interpreter, Options};
use rustc_hash::FxHashSet;

use crate::{Error, Judge, Plan, case_seed};

pub type Key = (Opcode, Option<Scalar>);

/// In how many cases an instruction was…
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub generated: u64,
    /// …executed by the reference.
    pub interpreted: u64,
    /// …part of a module that the target was judged on, for each target of the plan.
    pub run: Vec<u64>,
}

/// Generates the plan's cases with every feature. A target that lacks one of a case's features gets a case of its own.
pub fn measure(plan: &Plan, on_case: &(dyn Fn() + Sync)) -> Result<BTreeMap<Key, Row>, Error> {
    let (rows, next) = (Mutex::new(BTreeMap::<Key, Row>::new()), AtomicU64::new(0));
    let count = |keys: FxHashSet<Key>, column: &dyn Fn(&mut Row) -> &mut u64| {
        let mut rows = rows.lock().expect("no panic holds this lock");
        for key in keys {
            *column(rows.entry(key).or_insert_with(|| Row { run: vec![0; plan.subjects.len()], ..Row::default() })) +=
                1;
        }
    };
    let job = || -> Result<(), Error> {
        let mut judges: Vec<Judge> =
            plan.subjects.iter().map(|s| Judge::new(s, plan.validator.clone(), plan.limit)).collect();
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for number in numbers.take_while(|&number| number < plan.cases.unwrap_or(0)) {
            let (seed, config) =
                (case_seed(plan.seed, number), Config { profile: plan.profile, size: plan.size, ..Config::default() });
            let case = from_seed(seed, &config);
            count(keys(&case, |_, _| true), &|row| &mut row.generated);
            let reference = crate::Subject::Reference
                .device_for(&case)
                .map_or_else(|| Device::universal(case.api), |d| d.into_owned());
            if let Ok((_, trace)) = interpreter::trace(&case, &reference, &Options::default()) {
                count(keys(&case, |module, label| trace.executions(module, label) > 0), &|row| &mut row.interpreted);
            }
            for (target, judge) in judges.iter_mut().enumerate() {
                let Some(device) = plan.subjects[target].device(case.api) else { continue };
                let own =
                    case.unmet(device).map(|_| from_seed(seed, &Config { device: Some(device), ..config.clone() }));
                let case = own.as_ref().unwrap_or(&case);
                let judgement = judge.judge(case)?;
                if judgement.verdict.is_judged() {
                    count(keys(judgement.seen(case), |_, _| true), &|row| &mut row.run[target]);
                }
            }
            on_case();
        }
        Ok(())
    };
    let jobs = plan.subjects.iter().filter_map(crate::Subject::max_workers).fold(plan.jobs, usize::min);
    thread::scope(|scope| {
        let jobs: Vec<_> = (0..jobs.max(1)).map(|_| scope.spawn(job)).collect();
        jobs.into_iter().try_for_each(|job| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    Ok(rows.into_inner().expect("no panic holds this lock"))
}

/// The instructions of the blocks whose labels are `chosen`.
fn keys(case: &Case, chosen: impl Fn(ModuleId, dissent_case::Id) -> bool) -> FxHashSet<Key> {
    let mut keys = FxHashSet::default();
    for (position, module) in case.modules.iter().enumerate() {
        let index = Index::new(module);
        let blocks = module.functions.iter().flat_map(|function| &function.blocks);
        let insts = blocks.filter(|block| chosen(ModuleId(position), block.label)).flat_map(|block| &block.insts);
        keys.extend(insts.map(|inst| Atom::of(inst, &index)).map(|atom| (atom.opcode, atom.scalar)));
    }
    keys
}
