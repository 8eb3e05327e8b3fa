//! The bugs that a campaign knows: those of the store, and those that it has found since.

use std::sync::{
    Arc, RwLock,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use dissent_case::{Case, Id, Index, Inst, Op, Opcode, Verdict, report::KnownBug};
use rustc_hash::FxHashSet;

use crate::identity::{self, Pattern, Symptom, Trigger};

pub struct Bug {
    pub family: String,
    pub verdict: Verdict,
    pub signature: String,
    pub title: String,
    pub trigger: Trigger,
    /// Of the smallest repro.
    pub instructions: AtomicU32,
    /// By target.
    pub records: Vec<Record>,
}

/// What this campaign has seen of one bug on one target.
#[derive(Default)]
pub struct Record {
    /// Cases that ran although they held the trigger.
    pub tries: AtomicU32,
    pub hits: AtomicU32,
    /// Hits that the sink has not been told of.
    pub unreported: AtomicU32,
}

pub struct Known {
    bugs: RwLock<Vec<Arc<Bug>>>,
    targets: usize,
}

/// A case, ready for triggers to be looked for.
pub struct Searched<'c> {
    modules: Vec<(Index<'c>, FxHashSet<Opcode>)>,
}

impl Known {
    pub fn new(stored: &[KnownBug], targets: usize) -> Self {
        let known = Self { bugs: RwLock::default(), targets };
        for bug in stored {
            let case = bug.repro.case.parse::<Case>().ok();
            for signature in &bug.signatures {
                let repro = case.as_ref().map(|case| (case, bug.repro.culprit.map(Id)));
                known.add(&bug.family, bug.verdict, signature, &bug.title, repro);
            }
        }
        known
    }

    /// The bug with this signature, and whether it is new.
    pub fn add(
        &self,
        family: &str,
        verdict: Verdict,
        signature: &str,
        title: &str,
        repro: Option<(&Case, Option<Id>)>,
    ) -> (Arc<Bug>, bool) {
        let mut bugs = self.bugs.write().expect("no panic holds this lock");
        if let Some(bug) = bugs.iter().find(|bug| bug.family == family && bug.signature == signature) {
            return (Arc::clone(bug), false);
        }
        let is_reduced = verdict != Verdict::Flaky && !identity::is_unreduced(signature);
        let bug = Arc::new(Bug {
            family: family.to_owned(),
            verdict,
            signature: signature.to_owned(),
            title: title.to_owned(),
            trigger: repro
                .filter(|_| is_reduced)
                .map(|(case, culprit)| Pattern::of(case, culprit).trigger)
                .unwrap_or_default(),
            instructions: repro.map_or(u32::MAX, |(case, _)| case.instruction_count() as u32).into(),
            records: (0..self.targets).map(|_| Record::default()).collect(),
        });
        bugs.push(Arc::clone(&bug));
        (bug, true)
    }

    pub fn all(&self) -> Vec<Arc<Bug>> {
        self.bugs.read().expect("no panic holds this lock").clone()
    }

    pub fn of_family(&self, family: &str) -> Vec<Arc<Bug>> {
        self.bugs.read().expect("no panic holds this lock").iter().filter(|bug| bug.family == family).cloned().collect()
    }

    pub fn with_symptom(&self, family: &str, symptom: &Symptom) -> Vec<Arc<Bug>> {
        let mut bugs = self.of_family(family);
        bugs.retain(|bug| symptom.fits(&bug.signature));
        bugs
    }
}

impl Bug {
    pub fn hits(&self, target: usize) -> u32 {
        self.records[target].hits.load(Relaxed)
    }

    pub fn count_repeat(&self, target: usize) {
        self.records[target].hits.fetch_add(1, Relaxed);
        self.records[target].unreported.fetch_add(1, Relaxed);
    }
}

impl<'c> Searched<'c> {
    pub fn new(case: &'c Case) -> Self {
        let indexed = |module| {
            let index = Index::new(module);
            let opcodes = index
                .module
                .globals
                .iter()
                .filter(|inst| inst.op == Op::SpecConstantOp)
                .chain(index.module.functions.iter().flat_map(|f| f.insts()))
                .map(|inst| Opcode::of(inst, &index))
                .collect();
            (index, opcodes)
        };
        Self { modules: case.modules.iter().map(indexed).collect() }
    }

    pub fn opcodes(&self) -> FxHashSet<Opcode> {
        self.modules.iter().flat_map(|(_, opcodes)| opcodes).copied().collect()
    }

    pub fn sites(&self, bug: &Bug) -> Vec<(&Index<'c>, &'c Inst)> {
        let each = self.modules.iter();
        each.flat_map(|(index, opcodes)| bug.trigger.sites(index, opcodes).into_iter().map(move |inst| (index, inst)))
            .collect()
    }
}
