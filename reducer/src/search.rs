//! The best case so far, and the ways to try another.

use std::{hash::BuildHasher, rc::Rc};

use dissent_case::{Allowed, Case, Difference, Index, Inst, Module, ModuleId, Op, Step, Writer, spirv::StorageClass};
use dissent_interpreter::{self as interpreter, Stop, Trace};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::{Answer, Options, Predicate, draft::Draft, view::View};

/// One change to a draft. A pass lists many, and the search finds the largest runs of them that keep the bug.
pub type Edit<'a> = Box<dyn Fn(&mut Draft) + 'a>;
pub type Pass = for<'a> fn(&'a View<'a>) -> Vec<Edit<'a>>;

/// Smaller is simpler; the fields compare in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    steps: usize,
    /// Instructions, of which those that only load and store in buffers count a third.
    work: usize,
    invocations: u64,
    /// Words of the modules, with a surcharge for what is harder to read.
    words: usize,
    data: usize,
}

/// A case that fails, with its trace.
pub struct Best {
    pub case: Case,
    pub wrong: Vec<Difference>,
    pub focus: Option<Writer>,
    pub allowed: Allowed,
    trace: Trace,
}

pub struct Search<'a, 'p> {
    pub options: Options<'a>,
    predicate: &'a mut Predicate<'p>,
    best: Rc<Best>,
    /// Hashes of the candidates that did not fail.
    refused: FxHashSet<u64>,
    stopped: bool,
    has_output: bool,
}

impl Best {
    pub fn new(case: Case, wrong: Vec<Difference>, device: &dissent_case::Device) -> Result<Self, Stop> {
        let focus = wrong.iter().find_map(|difference| difference.cell.writer);
        let first_run = case.steps.iter().position(|step| step.pipeline().is_some()).unwrap_or(0) as u32;
        let followed = focus.map_or((first_run, 0), |writer| (writer.step, writer.invocation));
        let options = interpreter::Options { focus: Some(followed), ..Default::default() };
        let (allowed, trace) = interpreter::trace(&case, device, &options)?;
        Ok(Self { case, wrong, focus, allowed, trace })
    }

    pub fn view(&self, module: ModuleId) -> View<'_> {
        View::new(&self.case, module, &self.trace, self.focus)
    }
}

impl<'a, 'p> Search<'a, 'p> {
    pub fn new(
        case: &Case,
        wrong: &[Difference],
        options: Options<'a>,
        predicate: &'a mut Predicate<'p>,
    ) -> Result<Self, Stop> {
        let case = Case { expectations: Vec::new(), ..case.clone() };
        let best = Rc::new(Best::new(case, wrong.to_vec(), options.device)?);
        let has_output = best.allowed.checked() > 0;
        Ok(Self { has_output, options, predicate, best, refused: FxHashSet::default(), stopped: false })
    }

    pub fn best(&self) -> Rc<Best> {
        Rc::clone(&self.best)
    }

    pub fn into_best(self) -> Case {
        self.best.case.clone()
    }

    pub fn cost(&self) -> Cost {
        cost(&self.best.case)
    }

    pub fn stopped(&self) -> bool {
        self.stopped || (self.options.stop)()
    }

    /// Whether buffers may be added: the predicate allows it, and one step is left to bind them.
    pub fn may_add_ports(&self) -> bool {
        !self.options.keep_interface && matches!(&self.best.case.steps[..], [step] if step.pipeline().is_some())
    }

    /// What a candidate may output, if it is defined. One that runs far longer than cases do is given up early.
    pub fn interpret(&self, case: &Case) -> Option<Allowed> {
        let options = interpreter::Options { fuel: Some(self.fuel()), ..Default::default() };
        interpreter::run(case, self.options.device, &options).ok()
    }

    fn fuel(&self) -> u64 {
        self.best.trace.fuel().saturating_mul(8) + 200_000
    }

    /// The wrong values of a candidate that is defined and fails.
    pub fn test(&mut self, case: &Case) -> Option<Vec<Difference>> {
        let key = fingerprint(case);
        if self.stopped() || self.refused.contains(&key) {
            return None;
        }
        // Even a crash keeps an output to check, or a mended driver could not be seen to agree.
        let can_show = |allowed: &Allowed| !self.has_output || allowed.checked() > 0;
        let answer =
            self.interpret(case).filter(can_show).map_or(Answer::Passes, |allowed| (self.predicate)(case, &allowed));
        match answer {
            Answer::Fails(wrong) => return Some(wrong),
            Answer::Passes => _ = self.refused.insert(key),
            Answer::Stop => self.stopped = true,
        }
        None
    }

    /// Keeps a candidate that fails, whatever it costs.
    pub fn adopt(&mut self, case: Case) -> bool {
        let best = self.test(&case).and_then(|wrong| Best::new(case, wrong, self.options.device).ok());
        best.map(|best| self.best = Rc::new(best)).is_some()
    }

    /// Keeps a candidate that is simpler and fails.
    pub fn attempt(&mut self, case: Case) -> bool {
        cost(&case) < self.cost() && self.adopt(case)
    }

    /// Tries a change outside the modules.
    pub fn attempt_change(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        let mut case = self.best.case.clone();
        change(&mut case);
        crate::sweep::case(&mut case);
        self.attempt(case)
    }

    /// Tries all of a pass's edits together, then halves, and so on down to single ones.
    pub fn run(&mut self, pass: Pass) {
        self.run_from(pass, usize::MAX);
    }

    /// The same, with at most `largest` edits at a time.
    pub fn run_from(&mut self, pass: Pass, largest: usize) {
        let mut module = ModuleId(0);
        while module.0 < self.best.case.modules.len() {
            let (mut chunk, mut start) = (largest, 0);
            while module.0 < self.best.case.modules.len() && self.improve(pass, module, &mut chunk, &mut start) {}
            module.0 += 1;
        }
    }

    /// Goes on from `start` until one run of edits is kept.
    fn improve(&mut self, pass: Pass, module: ModuleId, chunk: &mut usize, start: &mut usize) -> bool {
        let best = self.best();
        let view = best.view(module);
        let edits = pass(&view);
        *chunk = edits.len().min(*chunk);
        while *chunk > 0 && !self.stopped() {
            if *start >= edits.len() {
                (*chunk, *start) = (if *chunk > 1 { chunk.div_ceil(2) } else { 0 }, 0);
                continue;
            }
            let mut draft = Draft::new(&view);
            edits[*start..edits.len().min(*start + *chunk)].iter().for_each(|edit| edit(&mut draft));
            if self.attempt(draft.finish()) {
                return true;
            }
            *start += *chunk;
        }
        false
    }
}

pub fn cost(case: &Case) -> Cost {
    let words = |inst: &Inst| match inst.op {
        Op::Undef | Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstantComposite => 16,
        Op::SpecConstantOp => 64,
        Op::ConstantNull => 6,
        Op::Function => 8 + inst.word(0).count_ones() as usize,
        Op::SelectionMerge => 3 + inst.word(1).count_ones() as usize,
        Op::LoopMerge => inst.word_count() + inst.word(2).count_ones() as usize,
        _ => inst.word_count(),
    };
    let settings = case.pipelines.iter().map(|p| p.specialization.len() + usize::from(p.full_subgroups)).sum::<usize>();
    let bytes = case.resources.iter().flat_map(|resource| &resource.bytes);
    Cost {
        steps: case.steps.len(),
        work: case.modules.iter().map(work).sum(),
        invocations: case.steps.iter().map(|step| crate::passes::launch::invocations(case, step)).sum(),
        words: case.modules.iter().flat_map(|module| module.insts()).map(words).sum::<usize>() + settings,
        data: bytes.map(|&byte| if byte == 0 { 1 } else { 2 }).sum::<usize>()
            + case.requires.features.len()
            + case.steps.iter().map(|step: &Step| step.resources().len()).sum::<usize>(),
    }
}

fn work(module: &Module) -> usize {
    let index = Index::new(module);
    let in_buffer = |inst: &&Inst| {
        let class = index.pointer(inst.arg(0)).map(|(class, _)| class);
        matches!(inst.op, Op::Load | Op::Store | Op::AccessChain)
            && matches!(class, Some(StorageClass::StorageBuffer | StorageClass::CrossWorkgroup))
    };
    3 * module.instruction_count() - 2 * module.body().filter(in_buffer).count()
}

fn fingerprint(case: &Case) -> u64 {
    let data: Vec<_> = case.resources.iter().map(|resource| &resource.bytes).collect();
    let kinds: Vec<_> = case.resources.iter().map(|resource| &resource.kind).collect();
    FxBuildHasher.hash_one((
        &case.modules,
        data,
        format!("{:?}", (&case.steps, &case.pipelines, &case.requires, kinds)),
    ))
}
