//! Translates one pipeline to LLVM functions that run one invocation.
//!
//! Scalars and vectors keep their types. A matrix, array or structure is the list of its scalars and vectors.

mod atomic;
mod composite;
mod constant;
mod control;
mod convert;
mod float;
mod glsl;
mod image;
mod integer;
mod memory;
mod opencl;
mod stage;
mod subgroup;
mod types;

use std::cell::{Cell, RefCell};

use dissent_case::{
    Id, Index, Inst, Op, Pipeline,
    grammar::ExtSet,
    spirv::{ExecutionMode, ExecutionModel, GlslStd450Op, OpenclStd100Op},
};
use rustc_hash::FxHashMap;

use self::types::{Strides, Types};
use crate::{
    Error,
    ir::{I32, Ir, Label, Ty, Val},
    runtime::{
        Library,
        scheduler::{MAX_PATH, lane, step},
    },
};

/// What the C library and the runtime need on top of a pipeline's own frames.
const STACK_MARGIN: u64 = 64 << 10;
/// A pipeline that needs no more than this, and no fibers otherwise, runs on its caller's stack.
const SHARED_STACK: u64 = 512 << 10;
const MAX_STACK: u64 = 64 << 20;

/// What the steps of a translated pipeline must provide.
#[derive(Default)]
pub struct Stage {
    pub slots: Vec<Slot>,
    pub local_size: [u32; 3],
    pub shared_bytes: usize,
    pub static_bytes: usize,
    pub exchange_bytes: u32,
    /// Of each fiber; 0 for none.
    pub stack: u32,
    pub libraries: Vec<Library>,
}

/// An address in the record of a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Descriptors {
        set: u32,
        binding: u32,
        handle: Handle,
    },
    /// The argument itself if it is an address, and else the address of its bytes.
    Argument {
        position: usize,
        by_address: bool,
    },
    Attachment(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handle {
    Buffer,
    Image,
    Sampler,
    Combined,
}

impl Handle {
    pub fn bytes(self) -> usize {
        if matches!(self, Self::Buffer | Self::Combined) { 16 } else { 8 }
    }
}

/// The scalars and vectors of one SPIR-V value, in order.
type Value<'a> = Vec<Val<'a>>;

/// The parameters that every function has before its own.
#[derive(Clone, Copy)]
struct Context<'a> {
    lane: Val<'a>,
    /// Where this call's part of the invocation's path starts.
    path: Val<'a>,
    /// The invocation's private variables.
    frame: Val<'a>,
}

struct Translator<'a> {
    ir: &'a Ir,
    index: &'a Index<'a>,
    pipeline: &'a Pipeline,
    name: &'a str,
    entry: Id,
    model: ExecutionModel,
    subgroup_size: u32,
    /// Whether invocations ever wait for each other.
    meets: bool,
    /// Whether an invocation can end inside a call.
    kills: bool,
    types: Types,
    /// Where variables outside functions lie, each in the block of its storage class.
    offsets: FxHashMap<Id, u64>,
    frame_bytes: u64,
    keeps_gradients: Cell<bool>,
    stage: RefCell<Stage>,
    /// The first thing met that has no translation. The work goes on with placeholders, and its result is dropped.
    refusal: RefCell<Option<String>>,
    /// The functions called so far.
    called: RefCell<Vec<Id>>,
    context: Cell<Context<'a>>,
    values: RefCell<FxHashMap<Id, Value<'a>>>,
    /// Constants and addresses, which are computed anew in each block that uses them.
    globals: RefCell<FxHashMap<Id, (Label, Value<'a>)>>,
    /// For pointers to or into matrices with a declared layout.
    strides: RefCell<FxHashMap<Id, Strides>>,
    /// The instruction's place in structured order, and how many loops are around it.
    rank: Cell<u32>,
    depth: Cell<u32>,
    /// The block through which calls in this block leave the function, if they ended the invocation.
    returns: Cell<Option<Label>>,
    /// A bound on the length of a path.
    path_words: Cell<u32>,
}

/// Defines `name(lane, path)`, which runs one invocation of the pipeline.
pub fn translate(ir: &Ir, index: &Index, pipeline: &Pipeline, name: &str, subgroup_size: u32) -> Result<Stage, Error> {
    let refuse = |what: String| Err(Error::Unsupported(what));
    let models = [ExecutionModel::GLCompute, ExecutionModel::Fragment, ExecutionModel::Kernel];
    let mut named = index.module.entries().filter(|entry| entry.name == pipeline.entry);
    let Some((entry, model)) =
        named.find_map(|entry| Some((entry.function, entry.model.filter(|m| models.contains(m))?)))
    else {
        return refuse(format!("entry point {:?}, which is no compute, fragment or kernel one", pipeline.entry));
    };
    let nothing = ir.zero(I32);
    let mut translator = Translator {
        ir,
        index,
        pipeline,
        name,
        entry,
        model,
        subgroup_size,
        meets: index.module.body().any(|inst| subgroup::is_meeting(inst.op)),
        kills: index.module.body().any(|inst| matches!(inst.op, Op::Kill | Op::TerminateInvocation)),
        types: Types::new(index, pipeline),
        offsets: FxHashMap::default(),
        frame_bytes: 0,
        keeps_gradients: Cell::new(false),
        stage: RefCell::default(),
        refusal: RefCell::default(),
        called: RefCell::new(vec![entry]),
        context: Cell::new(Context { lane: nothing, path: nothing, frame: nothing }),
        values: RefCell::default(),
        globals: RefCell::default(),
        strides: RefCell::default(),
        rank: Cell::new(0),
        depth: Cell::new(0),
        returns: Cell::new(None),
        path_words: Cell::new(0),
    };
    translator.place_variables();
    ir.take_stack_bound();
    for position in 0.. {
        let Some(function) = translator.called.borrow().get(position).copied() else { break };
        translator.define_function(function);
    }
    translator.define_entry();
    let stack = ir.take_stack_bound().saturating_add(STACK_MARGIN);
    match translator.refusal.take() {
        Some(what) => refuse(what),
        None if stack > MAX_STACK => refuse(format!("invocations that need over {} MiB each", MAX_STACK >> 20)),
        None if translator.path_words.get() > MAX_PATH => refuse("group operations in so many loops and calls".into()),
        None => {
            let fibers = translator.meets || stack > SHARED_STACK;
            Ok(Stage { stack: if fibers { stack.next_power_of_two() as u32 } else { 0 }, ..translator.stage.take() })
        }
    }
}

impl<'a> Translator<'a> {
    /// Notes that the pipeline has no translation, and gives a placeholder.
    fn refuse(&self, what: impl std::fmt::Display) -> Val<'a> {
        self.refusal.borrow_mut().get_or_insert_with(|| what.to_string());
        self.ir.zero(I32)
    }

    fn need(&self, library: Library) {
        library.add_to(&mut self.stage.borrow_mut().libraries);
    }

    fn refused(&self) -> bool {
        self.refusal.borrow().is_some()
    }

    fn value(&self, id: Id) -> Value<'a> {
        if let Some(value) = self.values.borrow().get(&id) {
            return value.clone();
        }
        if let Some((_, value)) = self.globals.borrow().get(&id).filter(|(block, _)| *block == self.ir.current()) {
            return value.clone();
        }
        let value = self.global(id);
        self.globals.borrow_mut().insert(id, (self.ir.current(), value.clone()));
        value
    }

    /// A value that is one scalar, vector or address.
    fn val(&self, id: Id) -> Val<'a> {
        match self.value(id)[..] {
            [val] => val,
            _ => self.refuse(format_args!("{id} where a scalar or vector belongs")),
        }
    }

    fn arg(&self, inst: &Inst, position: usize) -> Val<'a> {
        self.val(inst.arg(position))
    }

    /// The type of a scalar, vector or pointer.
    fn ty(&self, id: Id) -> Ty {
        self.shape(id).leaf.unwrap_or_else(|| self.refuse(format_args!("type {id} as a scalar or vector")).ty)
    }

    fn step(&self) -> Val<'a> {
        self.context.get().lane.get(lane::STEP)
    }

    fn slot(&self, slot: Slot) -> Val<'a> {
        let slots = &mut self.stage.borrow_mut().slots;
        let position = slots.iter().position(|&known| known == slot).unwrap_or_else(|| {
            slots.push(slot);
            slots.len() - 1
        });
        self.step().get(step::slot(position))
    }

    /// The parameters of each use of an execution mode.
    fn modes(&self, mode: ExecutionMode) -> impl Iterator<Item = &'a [u32]> + use<'a> {
        let head = [self.entry.0, mode as u32];
        self.index.module.execution_modes.iter().filter_map(move |inst| inst.args.strip_prefix(&head))
    }

    /// The value of an instruction that neither ends a block nor is a phi.
    fn instruction(&self, inst: &Inst) -> Value<'a> {
        let single = || self.integer(inst).or_else(|| self.convert(inst)).map(|val| vec![val]);
        let value = (self.composite(inst))
            .or_else(single)
            .or_else(|| self.memory(inst))
            .or_else(|| self.float(inst))
            .or_else(|| self.wide_integer(inst))
            .or_else(|| self.extended(inst))
            .or_else(|| self.control(inst))
            .or_else(|| self.subgroup(inst))
            .or_else(|| self.atomic(inst))
            .or_else(|| self.image(inst));
        value.unwrap_or_else(|| vec![self.refuse(format_args!("Op{}", inst.op))])
    }

    fn extended(&self, inst: &Inst) -> Option<Value<'a>> {
        if !matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            return None;
        }
        let (set, number) = (self.index.decoder.set(inst.arg(0)), inst.word(1));
        let operands = || Inst::new(inst.op, inst.ty, inst.id, inst.args.get(2..).unwrap_or_default());
        let unknown = |name: &dyn std::fmt::Debug| vec![self.refuse(format_args!("extended instruction {name:?}"))];
        Some(match (set, GlslStd450Op::from_u32(number), OpenclStd100Op::from_u32(number)) {
            (ExtSet::NonSemantic, ..) => Vec::new(),
            (ExtSet::Glsl, Some(op), _) => self.glsl(op, &operands()).unwrap_or_else(|| unknown(&op)),
            (ExtSet::OpenCl, _, Some(op)) => self.opencl(op, &operands()).unwrap_or_else(|| unknown(&op)),
            _ => {
                let name = self.index.def(inst.arg(0)).map(|import| import.string(0).0).unwrap_or_default();
                // Debug information changes no result.
                if name.contains("DebugInfo") { Vec::new() } else { unknown(&format_args!("{number} of {name}")) }
            }
        })
    }
}
