//! The binary form of a module.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{Block, Function, Id, Inst, Module, Version};
use crate::{Op, spirv::MAGIC_NUMBER};

/// The specification's universal limit on the id bound (section 2.17).
pub const MAX_ID_BOUND: u32 = 4_194_303;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    #[error("not a SPIR-V binary: it does not start with a SPIR-V header")]
    Header,
    #[error("the binary is cut short: its length is not a whole number of words")]
    PartialWord,
    #[error("the id bound {0} is past the limit of {MAX_ID_BOUND}")]
    Bound(u32),
    #[error("word {at}: unknown opcode {opcode}")]
    Opcode { at: usize, opcode: u32 },
    #[error("word {at}: Op{op} {problem}")]
    Instruction { at: usize, op: Op, problem: &'static str },
    #[error("the last function has no OpFunctionEnd")]
    OpenFunction,
}

impl Module {
    /// Reads a binary of either byte order.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, BinaryError> {
        let (chunks, rest) = bytes.as_chunks();
        let swapped = bytes.starts_with(&MAGIC_NUMBER.to_be_bytes());
        let word = if swapped { u32::from_be_bytes } else { u32::from_le_bytes };
        let words: Vec<u32> = chunks.iter().map(|&chunk| word(chunk)).collect();
        if words.first() == Some(&MAGIC_NUMBER) && !rest.is_empty() {
            return Err(BinaryError::PartialWord);
        }
        Self::from_words(&words)
    }

    pub fn from_words(words: &[u32]) -> Result<Self, BinaryError> {
        let &[MAGIC_NUMBER, version, generator, bound, _, ..] = words else { return Err(BinaryError::Header) };
        if bound > MAX_ID_BOUND {
            return Err(BinaryError::Bound(bound));
        }
        let [_, major, minor, _] = version.to_be_bytes();
        let mut sorter = Sorter::new(Self { generator, bound, ..Self::new(Version(major, minor)) });
        let mut at = 5;
        while at < words.len() {
            let opcode = words[at] & 0xffff;
            let op = Op::from_u32(opcode).ok_or(BinaryError::Opcode { at, opcode })?;
            let end = at + (words[at] >> 16) as usize;
            let failed = |problem| BinaryError::Instruction { at, op, problem };
            let operands = words.get(at + 1..end).ok_or_else(|| failed("has a wrong word count"))?;
            read_inst(op, operands, bound).and_then(|inst| sorter.push(inst)).map_err(failed)?;
            at = end;
        }
        sorter.finish()
    }

    pub fn to_words(&self) -> Vec<u32> {
        let version = u32::from_be_bytes([0, self.version.0, self.version.1, 0]);
        let mut words = vec![MAGIC_NUMBER, version, self.generator, self.bound, 0];
        self.visit(|inst| inst.write(&mut words));
        words
    }

    /// The little-endian binary.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_words().into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// Visits every instruction in the order of the binary, labels and `OpFunctionEnd` included.
    pub fn visit(&self, mut visit: impl FnMut(&Inst)) {
        self.sections().into_iter().flatten().for_each(&mut visit);
        let mut interludes = self.interludes.iter().peekable();
        let mut after_interludes = |id: Id, visit: &mut dyn FnMut(&Inst)| {
            while let Some((_, inst)) = interludes.next_if(|(before, _)| *before == id) {
                visit(inst);
            }
        };
        for function in &self.functions {
            for inst in [&function.def].into_iter().chain(&function.params) {
                after_interludes(inst.id, &mut visit);
                visit(inst);
            }
            for block in &function.blocks {
                after_interludes(block.label, &mut visit);
                visit(&Inst::new(Op::Label, Id::NONE, block.label, &[]));
                block.insts.iter().for_each(&mut visit);
            }
            visit(&Inst::effect(Op::FunctionEnd, &[]));
        }
        after_interludes(Id::NONE, &mut visit);
    }
}

fn read_inst(op: Op, mut operands: &[u32], bound: u32) -> Result<Inst, &'static str> {
    let mut take = |present: bool| match present.then(|| operands.split_off_first()) {
        None => Ok(Id::NONE),
        Some(Some(&id)) if (1..bound).contains(&id) => Ok(Id(id)),
        Some(Some(_)) => Err("has an id outside the module's bound"),
        Some(None) => Err("lacks its result"),
    };
    let (ty, id) = (take(op.has_type())?, take(op.has_result())?);
    Ok(Inst::new(op, ty, id, operands))
}

/// Sorts a stream of instructions into the sections, functions and blocks of a module.
pub struct Sorter {
    module: Module,
    function: Option<Function>,
    block: Option<Block>,
    interludes: Vec<Inst>,
}

impl Sorter {
    pub fn new(module: Module) -> Self {
        Self { module, function: None, block: None, interludes: Vec::new() }
    }

    /// Fails with a phrase that follows the instruction's name.
    pub fn push(&mut self, inst: Inst) -> Result<(), &'static str> {
        if matches!(inst.op, Op::Function | Op::FunctionParameter | Op::Label) {
            self.module.interludes.extend(self.interludes.drain(..).map(|interlude| (inst.id, interlude)));
        }
        match (&mut self.function, &mut self.block, inst.op) {
            (_, Some(_), Op::Label | Op::Function | Op::FunctionEnd) => return Err("follows a block without an end"),
            (Some(function), Some(block), op) => {
                block.insts.push(inst);
                if op.is_terminator() {
                    function.blocks.extend(self.block.take());
                }
            }
            (Some(_), None, Op::Label) => self.block = Some(Block::new(inst.id)),
            (Some(function), None, Op::FunctionParameter) if function.blocks.is_empty() => function.params.push(inst),
            (Some(_), None, Op::FunctionEnd) => self.module.functions.extend(self.function.take()),
            (Some(_), None, Op::Line | Op::NoLine) => self.interludes.push(inst),
            (Some(_), None, _) => return Err("stands in a function but outside any block"),
            (None, _, Op::Function) => self.function = Some(Function { def: inst, params: vec![], blocks: vec![] }),
            (None, _, Op::Line | Op::NoLine | Op::ExtInst) if !self.module.functions.is_empty() => {
                self.interludes.push(inst);
            }
            (None, _, op) => self.section(op).ok_or("stands outside any function")?.push(inst),
        }
        Ok(())
    }

    fn section(&mut self, op: Op) -> Option<&mut Vec<Inst>> {
        let module = &mut self.module;
        Some(match op {
            Op::Capability => &mut module.capabilities,
            Op::Extension => &mut module.extensions,
            Op::ExtInstImport => &mut module.imports,
            Op::MemoryModel | Op::SamplerImageAddressingModeNV => &mut module.memory_model,
            Op::EntryPoint => &mut module.entry_points,
            Op::ExecutionMode | Op::ExecutionModeId => &mut module.execution_modes,
            Op::Line | Op::NoLine => &mut module.globals,
            Op::Label | Op::FunctionParameter | Op::FunctionEnd => return None,
            _ if op.is_terminator() => return None,
            _ if op.is_debug() => &mut module.debug,
            _ if op.is_annotation() => &mut module.annotations,
            _ => &mut module.globals,
        })
    }

    pub fn finish(mut self) -> Result<Module, BinaryError> {
        if self.function.is_some() {
            return Err(BinaryError::OpenFunction);
        }
        self.module.interludes.extend(self.interludes.into_iter().map(|inst| (Id::NONE, inst)));
        Ok(self.module)
    }
}

impl Serialize for Module {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_words().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Module {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_words(&Vec::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
