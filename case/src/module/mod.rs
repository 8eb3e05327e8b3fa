//! A SPIR-V module in memory: the words of each instruction, grouped into sections, functions and blocks.

mod binary;
mod cfg;
mod decoder;
mod editor;
mod index;
mod inst;

pub use binary::*;
pub use cfg::*;
pub use decoder::*;
pub use editor::*;
pub use index::*;
pub use inst::*;
use serde::{Deserialize, Serialize};

use crate::{Capability, Op, spirv::ExecutionModel};

/// A SPIR-V version: major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u8, pub u8);

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub version: Version,
    pub generator: u32,
    /// Every id is below this.
    pub bound: u32,
    pub capabilities: Vec<Inst>,
    pub extensions: Vec<Inst>,
    pub imports: Vec<Inst>,
    pub memory_model: Vec<Inst>,
    pub entry_points: Vec<Inst>,
    pub execution_modes: Vec<Inst>,
    /// Strings, sources and names.
    pub debug: Vec<Inst>,
    pub annotations: Vec<Inst>,
    /// Types, constants and variables outside functions.
    pub globals: Vec<Inst>,
    pub functions: Vec<Function>,
    /// Line and non-semantic instructions that stand outside any block, each with the id of the function, parameter
    /// or label that it precedes ([`Id::NONE`]: the module's end). Only writing the module looks at them.
    pub interludes: Vec<(Id, Inst)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// The `OpFunction`.
    pub def: Inst,
    pub params: Vec<Inst>,
    /// Empty for an imported function.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub label: Id,
    /// Everything after the label; the terminator is last.
    pub insts: Vec<Inst>,
}

/// An `OpEntryPoint`, decoded.
#[derive(Clone, Debug)]
pub struct EntryPoint<'m> {
    pub model: Option<ExecutionModel>,
    pub function: Id,
    pub name: String,
    pub interface: &'m [u32],
}

impl Module {
    pub fn new(version: Version) -> Self {
        Self {
            version,
            generator: 0,
            bound: 1,
            capabilities: Vec::new(),
            extensions: Vec::new(),
            imports: Vec::new(),
            memory_model: Vec::new(),
            entry_points: Vec::new(),
            execution_modes: Vec::new(),
            debug: Vec::new(),
            annotations: Vec::new(),
            globals: Vec::new(),
            functions: Vec::new(),
            interludes: Vec::new(),
        }
    }

    pub fn fresh_id(&mut self) -> Id {
        self.bound += 1;
        Id(self.bound - 1)
    }

    /// The sections before the functions, in order.
    pub fn sections(&self) -> [&Vec<Inst>; 9] {
        let Self { capabilities, extensions, imports, memory_model, entry_points, execution_modes, .. } = self;
        let Self { debug, annotations, globals, .. } = self;
        [capabilities, extensions, imports, memory_model, entry_points, execution_modes, debug, annotations, globals]
    }

    /// Every instruction but labels, `OpFunctionEnd` and interludes.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.sections().into_iter().flatten().chain(self.functions.iter().flat_map(Function::insts))
    }

    /// The same instructions as [`Self::insts`], to change.
    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        let Self { capabilities, extensions, imports, memory_model, entry_points, execution_modes, .. } = self;
        let header = [capabilities, extensions, imports, memory_model, entry_points, execution_modes];
        let sections = header.into_iter().chain([&mut self.debug, &mut self.annotations, &mut self.globals]);
        sections.flatten().chain(self.functions.iter_mut().flat_map(Function::insts_mut))
    }

    /// The instructions inside blocks.
    pub fn body(&self) -> impl Iterator<Item = &Inst> {
        self.functions.iter().flat_map(Function::body)
    }

    /// The size that reports state: the instructions of function bodies, labels included.
    pub fn instruction_count(&self) -> usize {
        self.functions.iter().flat_map(|function| &function.blocks).map(|block| block.insts.len() + 1).sum()
    }

    pub fn function(&self, id: Id) -> Option<&Function> {
        self.functions.iter().find(|function| function.def.id == id)
    }

    pub fn declared_capabilities(&self) -> impl Iterator<Item = Capability> {
        self.capabilities.iter().filter_map(|inst| Capability::from_u32(*inst.args.first()?))
    }

    pub fn declared_extensions(&self) -> impl Iterator<Item = String> {
        self.extensions.iter().map(|inst| inst.string(0).0)
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryPoint<'_>> {
        self.entry_points.iter().map(|inst| {
            let (name, end) = inst.string(2);
            let model = ExecutionModel::from_u32(inst.word(0));
            EntryPoint { model, function: inst.arg(1), name, interface: &inst.args[end..] }
        })
    }
}

impl Function {
    /// The `OpFunction`, the parameters and the body.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        [&self.def].into_iter().chain(&self.params).chain(self.body())
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        let body = self.blocks.iter_mut().flat_map(|block| &mut block.insts);
        [&mut self.def].into_iter().chain(&mut self.params).chain(body)
    }

    pub fn body(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }
}

impl Block {
    pub fn new(label: Id) -> Self {
        Self { label, insts: Vec::new() }
    }

    /// The last instruction. Reading a module refuses a block without one.
    pub fn terminator(&self) -> &Inst {
        self.insts.last().expect("a finished block ends in a terminator")
    }

    /// The `OpSelectionMerge` or `OpLoopMerge`, if this block is a header.
    pub fn merge(&self) -> Option<&Inst> {
        self.insts.iter().rev().nth(1).filter(|inst| matches!(inst.op, Op::SelectionMerge | Op::LoopMerge))
    }
}
