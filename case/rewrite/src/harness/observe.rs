//! Adds code to a module so that it shows what it computes.
//!
//! Each watched scalar has a row in an output buffer, with a place for each invocation. Variables are filled from a
//! pool of seeded words, so that no compiler can fold the work away.

use std::ops::Range;

use dissent_case::{
    Api, Cfg, Function, Id, Index, Inst, Module, Op, ResourceId, ResourceKind, Scalar, Type, Version, feature,
    spirv::{BuiltIn, ExecutionModel, StorageClass},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Harness, Launch,
    data::MAX_BYTES,
    survey::{PIXELS, Role, Survey},
};
use crate::{
    Builder, Value,
    entry::{ScalarBuffer, free_binding},
    sweep,
};

/// Words from 1 to 16. An invocation picks one of `CHOICES` runs of them for each fill, so that lanes both differ and
/// coincide.
const POOL_WORDS: u32 = 512;
const CHOICES: u32 = 4;
/// The most scalars of one value that are filled or written out.
const MAX_SCALARS: u32 = 64;
/// The time that drivers take to compile a module grows faster than the number of its stores.
const STORES_OF_A_PART: u32 = 64;
/// Bounds the work of making the parts, each of which starts as a copy of the whole.
const INSTRUCTIONS_OF_ALL_PARTS: usize = 1 << 20;
/// The buffers that are added: the pool, then one for each type in which values are written out.
const BUFFERS: [(&str, Scalar); 4] =
    [("harness_pool", Scalar::U32), ("integers", Scalar::U32), ("floats", Scalar::F32), ("doubles", Scalar::F64)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    GathersAndGroups,
    Everything,
}

pub(super) fn is_gather_or_group(inst: &Inst) -> bool {
    let name = inst.op.name();
    inst.ty.is_some() && (name.starts_with("Group") || name.contains("Gather"))
}

/// The functions that nothing calls and whose arguments can be made up.
pub(super) fn uncalled_functions(index: &Index, whole: &Module) -> Vec<Id> {
    let calls = whole.body().filter(|inst| inst.op == Op::FunctionCall).map(|call| call.arg(0));
    let taken: FxHashSet<Id> = calls.chain(whole.entries().map(|entry| entry.function)).collect();
    let can_fill = |param: &Inst| match index.ty(param.ty) {
        Type::Pointer { class, pointee } => class == StorageClass::Function && scalar_count(index, pointee).is_some(),
        _ => scalar_count(index, param.ty).is_some(),
    };
    let is_callable = |function: &&Function| !function.blocks.is_empty() && function.params.iter().all(can_fill);
    whole
        .functions
        .iter()
        .filter(is_callable)
        .map(|function| function.def.id)
        .filter(|id| !taken.contains(id))
        .collect()
}

/// The number of scalars in a type that is made of few enough, and of nothing else.
fn scalar_count(index: &Index, ty: Id) -> Option<u32> {
    if let Type::Scalar(_) = index.ty(ty) {
        return Some(1);
    }
    let add =
        |sum, member| Some(sum + scalar_count(index, index.member(ty, member)?)?).filter(|&sum| sum <= MAX_SCALARS);
    (0..index.member_count(ty).filter(|count| (1..=MAX_SCALARS).contains(count))?).try_fold(0, add)
}

/// Whether a result may be poison or unsettled, or leaves all lanes the same: either would blind what follows.
fn spoils(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        GroupNonUniformBroadcast
            | GroupNonUniformBroadcastFirst
            | GroupNonUniformRotateKHR
            | ExtInst
            | FDiv
            | FRem
            | FMod
    ) || (GroupNonUniformShuffle..=GroupNonUniformQuadSwap).contains(&op)
        || (ShiftRightLogical..=ShiftLeftLogical).contains(&op)
}

/// The labels of the blocks that may run again: those from a loop's header to its last back edge.
fn looping_blocks(index: &Index, function: &Function) -> FxHashSet<Id> {
    let cfg = Cfg::new(function, &index.decoder);
    let (mut looping, mut until) = (FxHashSet::default(), None);
    let ranks: FxHashMap<usize, usize> = cfg.order.iter().enumerate().map(|(rank, &block)| (block, rank)).collect();
    for (rank, &block) in cfg.order.iter().enumerate() {
        until = until.max(cfg.predecessors[block].iter().filter_map(|from| ranks.get(from).copied()).max());
        looping.extend((until >= Some(rank)).then_some(function.blocks[block].label));
    }
    looping
}

/// A module with probes, and how many places each buffer has for one invocation.
pub(super) struct Observation {
    pub module: Module,
    places: [u32; BUFFERS.len()],
}

impl Harness {
    /// The observed module, or copies that each show a part. `roots` are the entry point and the functions to call.
    pub(super) fn observe(&mut self, survey: &Survey, roots: &[Id], launch: Launch, depth: Depth) -> Vec<Observation> {
        let whole = Observer::run(survey, roots, launch, depth, 0..usize::MAX);
        let Observer { ref filled, ref racing, refilled, watched, .. } = whole;
        let parts = (whole.places.iter().sum::<u32>().div_ceil(STORES_OF_A_PART) as usize)
            .min(watched)
            .min(INSTRUCTIONS_OF_ALL_PARTS / whole.b.module.instruction_count().max(1));
        if launch.model == ExecutionModel::Fragment {
            self.case.requires.features.insert(feature::FRAGMENT_STORES.to_owned());
        }
        let list = |ids: &[Id]| {
            let names: Vec<String> =
                ids.iter().take(12).map(|&id| survey.name(id).unwrap_or_else(|| id.to_string())).collect();
            names.join(", ") + if ids.len() > names.len() { " and more" } else { "" }
        };
        let additions = [
            (roots.len() > 1, format!("Added a call of each function that nothing calls: {}.", list(&roots[1..]))),
            (
                !filled.is_empty(),
                format!("Filled the variables that nothing sets before they are read: {}.", list(filled)),
            ),
            (watched > 0, format!("Added code that writes out {watched} values as they are computed.")),
            (
                refilled > 0,
                format!("Filled a variable again after {refilled} stores, so that no poison spreads from them."),
            ),
            (!racing.is_empty(), "Left out the stores by which all invocations would race on one place.".to_owned()),
            (parts > 1, format!("Spread those values over {parts} pipelines, so that each compiles quickly.")),
        ];
        additions.into_iter().filter(|(applies, _)| *applies).for_each(|(_, text)| self.note(text));
        if parts <= 1 {
            return vec![whole.finish()];
        }
        let part = |part| {
            let window = part * watched / parts..(part + 1) * watched / parts;
            let mut observation = Observer::run(survey, roots, launch, depth, window).finish();
            // The first round drops the work of other parts, and the second the fills that fed it.
            for _ in 0..2 {
                sweep::overwritten_stores(&mut observation.module);
                sweep::module(&mut observation.module, &FxHashSet::default());
            }
            observation
        };
        (0..parts).map(part).collect()
    }

    /// The buffers that an observed module has gained, each with its binding.
    pub(super) fn probe_buffers(&mut self, index: &Index, launch: Launch, of: &Observation) -> Vec<(u32, ResourceId)> {
        let mut buffers = Vec::new();
        for (position, (name, scalar)) in BUFFERS.into_iter().enumerate().take(buffer_count(index)) {
            let bytes = match position {
                0 => self.pool(),
                _ => vec![0; (of.places[position] * launch.invocations()).max(1) as usize * scalar.bytes()],
            };
            let binding = free_binding(index).saturating_add(position as u32);
            buffers.push((binding, self.resource(name, ResourceKind::Buffer { element: scalar }, bytes)));
        }
        buffers
    }

    /// No word equals one of the four before it, so the components of a vector differ.
    fn pool(&mut self) -> Vec<u8> {
        let mut words: Vec<u32> = Vec::new();
        while words.len() < POOL_WORDS as usize {
            let word = self.rng.u32(1..=16);
            words.extend((!words.iter().rev().take(4).any(|&near| near == word)).then_some(word));
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

fn buffer_count(index: &Index) -> usize {
    3 + usize::from(index.module.globals.iter().any(|inst| inst.op == Op::TypeFloat && inst.word(0) == 64))
}

struct Observer<'m> {
    b: Builder<'m>,
    survey: &'m Survey<'m>,
    launch: Launch,
    depth: Depth,
    unwritten: FxHashSet<Id>,
    racing: FxHashSet<Id>,
    /// As the current function reaches them.
    buffers: Vec<ScalarBuffer>,
    /// The current function's number for the invocation.
    invocation: Value,
    /// How many places each buffer has for one invocation.
    places: [u32; BUFFERS.len()],
    next_word: u32,
    filled: Vec<Id>,
    refilled: usize,
    watched: usize,
    /// Which of the watched values this copy writes out.
    window: Range<usize>,
}

impl<'m> Observer<'m> {
    fn run(survey: &'m Survey<'m>, roots: &[Id], launch: Launch, depth: Depth, window: Range<usize>) -> Self {
        let mut b = Builder::new(survey.index);
        let mut buffers = Vec::new();
        if launch.model != ExecutionModel::Kernel {
            let scalars = BUFFERS.iter().take(buffer_count(survey.index)).map(|buffer| buffer.1);
            let first = free_binding(survey.index);
            buffers.extend((0..).zip(scalars).map(|(at, scalar)| b.storage_buffer(scalar, first.saturating_add(at))));
        }
        let unwritten = if depth == Depth::Everything { survey.unwritten_variables() } else { FxHashSet::default() };
        let (invocation, places) = (b.literal(Scalar::U32, &[0]), Default::default());
        let mut observer = Self {
            b,
            survey,
            launch,
            depth,
            unwritten,
            racing: survey.racing_pointers(launch),
            buffers,
            invocation,
            places,
            next_word: 0,
            filled: Vec::new(),
            refilled: 0,
            watched: 0,
            window,
        };
        for function in survey.functions.iter().filter(|function| !function.blocks.is_empty()) {
            observer.function(function, roots);
        }
        observer
    }

    fn finish(mut self) -> Observation {
        let lists_all = self.b.module.version >= Version(1, 4);
        for (variable, class, _) in self.survey.variables() {
            if lists_all || matches!(class, StorageClass::Input | StorageClass::Output) {
                self.b.list_in_interface(variable.id);
            }
        }
        Observation { module: self.b.finish(), places: self.places }
    }

    fn function(&mut self, function: &Function, roots: &[Id]) {
        let (index, id) = (self.b.index, function.def.id);
        self.enter(id);
        let mut new_variables = Vec::new();
        let own = function.blocks[0].insts.iter();
        for variable in index.module.globals.iter().filter(|_| id == roots[0]).chain(own) {
            if self.unwritten.contains(&variable.id) && self.fill(variable.id).is_some() {
                self.filled.push(variable.id);
            }
        }
        for callee in roots[1..].iter().filter(|_| id == roots[0]).filter_map(|&root| index.module.function(root)) {
            self.call(callee, &mut new_variables);
        }
        let prologue = std::mem::take(&mut self.b.code);

        let looping = looping_blocks(index, function);
        let mut blocks = function.blocks.clone();
        for block in &mut blocks {
            for inst in std::mem::take(&mut block.insts) {
                self.instruction(inst, looping.contains(&block.label));
            }
            block.insts = std::mem::take(&mut self.b.code);
        }
        blocks[0].insts.splice(0..0, new_variables);
        if let Some(edited) = self.b.module.functions.iter_mut().find(|edited| edited.def.id == id) {
            edited.blocks = blocks;
        }
        self.b.code = prologue;
        self.b.prepend_to(id);
    }

    /// A kernel has no global handle on a buffer, so each of its functions gets them as parameters.
    fn enter(&mut self, function: Id) {
        let b = &mut self.b;
        self.invocation = match self.launch.model {
            ExecutionModel::Fragment => {
                let position = b.builtin(Api::Vulkan, BuiltIn::FragCoord, 4);
                let [x, y] = [0, 1].map(|axis| {
                    let centre = b.component(position, axis);
                    b.convert(Op::ConvertFToU, Scalar::U32, centre)
                });
                let row = b.with_constant(Op::IMul, y, PIXELS.into());
                b.binary(Op::IAdd, row, x)
            }
            ExecutionModel::Kernel => {
                let scalars = BUFFERS.iter().take(buffer_count(b.index)).map(|buffer| buffer.1);
                self.buffers = scalars.filter_map(|scalar| b.kernel_buffer(scalar, function)).collect();
                b.invocation_number(Api::OpenCl, Some(self.launch.local))
            }
            _ => b.invocation_number(Api::Vulkan, Some(self.launch.local)),
        };
    }

    fn pass_buffers(&self, call: &mut Inst) {
        let has_body = self.b.index.module.function(call.arg(0)).is_some_and(|callee| !callee.blocks.is_empty());
        if self.launch.model == ExecutionModel::Kernel && has_body {
            call.args.extend(self.buffers.iter().map(|buffer| buffer.base.0));
        }
    }

    fn call(&mut self, callee: &Function, variables: &mut Vec<Inst>) -> Option<()> {
        let mut call = Inst::new(Op::FunctionCall, callee.def.ty, self.b.fresh(), &[callee.def.id.0]);
        let mut results = vec![(call.id, call.ty, false)];
        for param in &callee.params {
            let pointee = self.b.index.pointer(param.id).map(|(_, pointee)| pointee);
            let mut argument = self.fresh_value(pointee.unwrap_or(param.ty), self.survey.role(param.id))?;
            if let Some(pointee) = pointee {
                let variable = self.b.fresh();
                variables.push(Inst::new(Op::Variable, param.ty, variable, &[StorageClass::Function as u32]));
                self.b.store(variable, std::mem::replace(&mut argument, variable));
                results.push((variable, pointee, true));
            }
            call.args.push(argument.0);
        }
        self.pass_buffers(&mut call);
        self.b.code.push(call);
        for (id, ty, is_variable) in results {
            let value = if is_variable { self.b.emit(Op::Load, ty, &[id]) } else { id };
            self.watch(value, ty);
        }
        Some(())
    }

    fn instruction(&mut self, mut inst: Inst, is_in_loop: bool) {
        let index = self.b.index;
        if inst.op == Op::FunctionCall {
            self.pass_buffers(&mut inst);
        }
        if inst.op != Op::Store || !self.racing.contains(&inst.arg(0)) {
            self.b.code.push(inst.clone());
        }
        let everything = self.depth == Depth::Everything;
        let is_watched = |inst: &Inst| is_gather_or_group(inst) || everything && inst.op == Op::VectorShuffle;
        if is_watched(&inst) {
            self.watch(inst.id, inst.ty);
        } else if let Some(stored) = index.def(inst.arg(1)).filter(|_| everything && inst.op == Op::Store) {
            if !is_watched(stored) && !stored.op.is_constant() {
                self.watch(stored.id, stored.ty);
            }
            let is_own =
                matches!(index.pointer(inst.arg(0)), Some((StorageClass::Function | StorageClass::Private, _)));
            if is_own && !is_in_loop && spoils(stored.op) && self.fill(inst.arg(0)).is_some() {
                self.refilled += 1;
            }
        }
    }

    fn fill(&mut self, pointer: Id) -> Option<()> {
        let role = self.survey.role(super::survey::base(self.b.index, pointer));
        let value = self.fresh_value(self.b.index.pointer(pointer)?.1, role)?;
        self.b.store(pointer, value);
        Some(())
    }

    fn pool_word(&mut self, position: Value) -> Value {
        let pointer = self.b.element_pointer(self.buffers[0], position);
        self.b.like(position, Op::Load, &[pointer.0])
    }

    /// A value from the pool. What steers the code is the same in every invocation.
    fn fresh_value(&mut self, ty: Id, role: Role) -> Option<Id> {
        let count = scalar_count(self.b.index, ty)?;
        let start = self.next_word % (POOL_WORDS - CHOICES * MAX_SCALARS);
        self.next_word = start + count + 2;
        let mut position = self.b.literal(Scalar::U32, &[start.into()]);
        if role == Role::Data {
            let own = self.b.binary(Op::IAdd, self.invocation, position);
            let own = self.b.with_constant(Op::BitwiseAnd, own, (POOL_WORDS - 1).into());
            let choice = self.pool_word(own);
            let choice = self.b.with_constant(Op::BitwiseAnd, choice, (CHOICES - 1).into());
            let run = self.b.with_constant(Op::IMul, choice, count.into());
            position = self.b.binary(Op::IAdd, run, position);
        }
        self.build(ty, role, position, &mut 0)
    }

    fn build(&mut self, ty: Id, role: Role, start: Value, taken: &mut u64) -> Option<Id> {
        let index = self.b.index;
        if let Some((scalar, count)) = index.shape(ty).filter(|_| is_core_shape(index, ty)) {
            let word = |_| {
                *taken += 1;
                let position = self.b.with_constant(Op::IAdd, start, *taken - 1);
                self.pool_word(position)
            };
            let words: Vec<Value> = (0..count).map(word).collect();
            let words = self.b.construct(&words);
            return Some(self.number(words, scalar, role).id);
        }
        let member = |position| self.build(index.member(ty, position)?, role, start, taken);
        let members: Vec<Id> = (0..index.member_count(ty)?).map(member).collect::<Option<_>>()?;
        Some(self.b.emit(Op::CompositeConstruct, ty, &members))
    }

    /// Narrow types come of a conversion alone, as a module may have them for storage only.
    fn number(&mut self, words: Value, scalar: Scalar, role: Role) -> Value {
        let b = &mut self.b;
        if scalar == Scalar::Bool {
            return b.compare_constant(Op::UGreaterThan, words, 8);
        }
        if scalar.is_float() {
            let whole = b.convert(Op::ConvertUToF, Scalar::F32, words);
            let unit = if role == Role::Index { 1.0 / 32.0 } else { 1.0 / 8.0 };
            let number = b.with_constant(Op::FMul, whole, Scalar::F32.nearest(unit));
            return if scalar == Scalar::F32 { number } else { b.convert(Op::FConvert, scalar, number) };
        }
        let small = match role {
            Role::Data => words,
            Role::Control => b.with_constant(Op::UMod, words, 3),
            Role::Index => b.splat(words, 0),
        };
        let small = b.with_constant(Op::IAdd, small, 1);
        let number = match scalar.width() {
            32 => b.resize(scalar, small),
            _ => b.convert(if scalar.is_signed() { Op::SConvert } else { Op::UConvert }, scalar, small),
        };
        // Spreads the bits over the width, and stays positive.
        let factor = 0x0713_5b39_d4a3_6c55 >> (64 - scalar.width()) | 1;
        if role == Role::Data && scalar.width() >= 32 { b.with_constant(Op::IMul, number, factor) } else { number }
    }

    fn watch(&mut self, value: Id, ty: Id) {
        let fits = |count: u32| {
            let places = self.places.iter().max().map_or(0, |&most| most + 2 * count);
            places as usize * self.launch.invocations() as usize * Scalar::F64.bytes() <= MAX_BYTES
        };
        if scalar_count(self.b.index, ty).is_some_and(fits) {
            if self.window.contains(&self.watched) {
                self.write(value, ty);
            }
            self.watched += 1;
        }
    }

    /// Floats stay floats, as a range has no bits.
    fn write(&mut self, id: Id, ty: Id) -> Option<()> {
        let (index, b) = (self.b.index, &mut self.b);
        let Some((scalar, count)) = index.shape(ty).filter(|_| is_core_shape(index, ty)) else {
            return (0..index.member_count(ty)?).try_for_each(|position| {
                let ty = index.member(ty, position)?;
                let member = self.b.emit_words(Op::CompositeExtract, ty, &[id.0, position]);
                self.write(member, ty)
            });
        };
        let value = Value { id, ty, scalar, count };
        let (buffer, parts) = match scalar {
            Scalar::F64 => (3, vec![value]),
            Scalar::F32 => (2, vec![value]),
            Scalar::F16 => (2, vec![b.convert(Op::FConvert, Scalar::F32, value)]),
            Scalar::Bool => {
                let [one, zero] = [1, 0].map(|bit| b.literal(Scalar::U32, &vec![bit; count as usize]));
                (1, vec![b.select(value, one, zero)])
            }
            Scalar::U64 | Scalar::I64 => {
                let high = b.with_constant(Op::ShiftRightLogical, value, 32);
                (1, vec![b.resize(Scalar::U32, value), b.resize(Scalar::U32, high)])
            }
            _ => (1, vec![b.resize(Scalar::U32, value)]),
        };
        for (part, position) in parts.into_iter().flat_map(|part| (0..count).map(move |position| (part, position))) {
            let place = u64::from(self.places[buffer] * self.launch.invocations());
            self.places[buffer] += 1;
            let (place, component) = (b.with_constant(Op::IAdd, self.invocation, place), b.component(part, position));
            let pointer = b.element_pointer(*self.buffers.get(buffer)?, place);
            b.store(pointer, component.id);
        }
        Some(())
    }
}

/// A scalar, or a vector type that needs no extension.
fn is_core_shape(index: &Index, ty: Id) -> bool {
    index.def(ty).is_some_and(|def| {
        def.op != Op::TypeVectorIdEXT && (def.op != Op::TypeVector || (2..=4).contains(&def.word(1)))
    })
}
