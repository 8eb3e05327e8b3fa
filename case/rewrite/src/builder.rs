//! Emits straight-line code into a copy of a module, while an index of the original answers questions.

use std::ops::{Deref, DerefMut};

use dissent_case::{
    Editor, Id, Index, Inst, Module, Op, Scalar, Words,
    grammar::ExtSet,
    spirv::{BuiltIn, Decoration, ExecutionMode, GlslStd450Op, OpenclStd100Op},
};
use rustc_hash::FxHashMap;

/// A scalar or vector value with its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub id: Id,
    pub ty: Id,
    pub scalar: Scalar,
    pub count: u32,
}

pub struct Builder<'m> {
    /// The module as it was: it knows nothing that the builder added.
    pub index: &'m Index<'m>,
    editor: Editor,
    /// What was emitted and is not yet placed in a block.
    pub code: Vec<Inst>,
    /// The built-in variables in use, with their scalars.
    pub(crate) builtins: FxHashMap<BuiltIn, (Id, Scalar)>,
}

impl Deref for Builder<'_> {
    type Target = Editor;

    fn deref(&self) -> &Editor {
        &self.editor
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Editor {
        &mut self.editor
    }
}

impl<'m> Builder<'m> {
    pub fn new(index: &'m Index<'m>) -> Self {
        Self { index, editor: Editor::new(index.module.clone()), code: Vec::new(), builtins: FxHashMap::default() }
    }

    pub fn finish(self) -> Module {
        self.editor.module
    }

    /// Offers each instruction of the indexed module's blocks to `replace`. Where that returns `Some`, what it emitted
    /// takes the instruction's place; otherwise it is discarded. Says whether anything was replaced.
    pub fn rewrite(&mut self, replace: &mut dyn FnMut(&mut Self, &'m Inst) -> Option<()>) -> bool {
        let mut changed = false;
        for (at, function) in self.index.module.functions.iter().enumerate() {
            for (position, block) in function.blocks.iter().enumerate() {
                let mut insts = Vec::with_capacity(block.insts.len());
                for inst in &block.insts {
                    let annotations = self.module.annotations.len();
                    if replace(self, inst).is_some() {
                        changed = true;
                        insts.append(&mut self.code);
                    } else {
                        if !self.code.is_empty() {
                            self.code.clear();
                            self.module.annotations.truncate(annotations);
                        }
                        insts.push(inst.clone());
                    }
                }
                self.module.functions[at].blocks[position].insts = insts;
            }
        }
        changed
    }

    /// Places the emitted code at the start of a function, after its variables.
    pub fn prepend_to(&mut self, function: Id) {
        let code = std::mem::take(&mut self.code);
        let found = self.module.functions.iter_mut().find(|candidate| candidate.def.id == function);
        if let Some(entry) = found.and_then(|function| function.blocks.first_mut()) {
            let start = entry.insts.iter().rposition(|inst| inst.op == Op::Variable).map_or(0, |last| last + 1);
            entry.insts.splice(start..start, code);
        }
    }

    pub fn emit_words(&mut self, op: Op, ty: Id, words: &[u32]) -> Id {
        let id = self.fresh();
        self.code.push(Inst::new(op, ty, id, words));
        id
    }

    pub fn emit(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        self.emit_words(op, ty, &words(operands))
    }

    pub fn store(&mut self, pointer: Id, value: Id) {
        self.code.push(Inst::effect(Op::Store, &[pointer.0, value.0]));
    }

    /// Defines the result of `inst` as `value`, which has its type or another of the same width.
    pub fn define(&mut self, inst: &Inst, value: Value) {
        let op = if value.ty == inst.ty { Op::CopyObject } else { Op::Bitcast };
        self.code.push(Inst::new(op, inst.ty, inst.id, &[value.id.0]));
    }

    /// A scalar or vector of the indexed module.
    pub fn value(&self, id: Id) -> Option<Value> {
        let ty = self.index.type_of(id);
        self.index.shape(ty).map(|(scalar, count)| Value { id, ty, scalar, count })
    }

    pub fn shaped(&mut self, op: Op, scalar: Scalar, count: u32, words: &[u32]) -> Value {
        let ty = self.vector(scalar, count);
        Value { id: self.emit_words(op, ty, words), ty, scalar, count }
    }

    /// An instruction whose result has the type of `like`.
    pub fn like(&mut self, like: Value, op: Op, words: &[u32]) -> Value {
        Value { id: self.emit_words(op, like.ty, words), ..like }
    }

    pub fn unary(&mut self, op: Op, value: Value) -> Value {
        self.like(value, op, &[value.id.0])
    }

    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.like(left, op, &[left.id.0, right.id.0])
    }

    /// A binary instruction whose right operand is a constant of the left one's type.
    pub fn with_constant(&mut self, op: Op, left: Value, bits: u64) -> Value {
        let right = self.splat(left, bits);
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.shaped(op, Scalar::Bool, left.count, &[left.id.0, right.id.0])
    }

    pub fn compare_constant(&mut self, op: Op, left: Value, bits: u64) -> Value {
        let right = self.splat(left, bits);
        self.compare(op, left, right)
    }

    /// `condition` is a scalar, or has the operands' component count.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        // Before SPIR-V 1.4 a vector needs a vector of conditions.
        let condition = if condition.count == yes.count { condition } else { self.repeat(condition, yes.count) };
        self.like(yes, Op::Select, &[condition.id.0, yes.id.0, no.id.0])
    }

    /// A conversion that keeps the component count.
    pub fn convert(&mut self, op: Op, to: Scalar, value: Value) -> Value {
        self.shaped(op, to, value.count, &[value.id.0])
    }

    /// An integer as another integer type, zero-extended or truncated.
    pub fn resize(&mut self, to: Scalar, value: Value) -> Value {
        let unsigned = Scalar::int(to.width(), false).unwrap_or(to);
        let value =
            if value.scalar.width() == to.width() { value } else { self.convert(Op::UConvert, unsigned, value) };
        if value.scalar == to { value } else { self.convert(Op::Bitcast, to, value) }
    }

    /// One component; a scalar is its own.
    pub fn component(&mut self, value: Value, position: u32) -> Value {
        if value.ty == self.scalar(value.scalar) {
            return value;
        }
        self.shaped(Op::CompositeExtract, value.scalar, 1, &[value.id.0, position])
    }

    /// A vector of these scalars; one scalar is itself.
    pub fn construct(&mut self, components: &[Value]) -> Value {
        if let [only] = components {
            return *only;
        }
        let ids: Words = components.iter().map(|component| component.id.0).collect();
        self.shaped(Op::CompositeConstruct, components[0].scalar, ids.len() as u32, &ids)
    }

    pub fn repeat(&mut self, scalar: Value, count: u32) -> Value {
        self.construct(&vec![scalar; count as usize])
    }

    pub fn literal(&mut self, scalar: Scalar, components: &[u64]) -> Value {
        let count = components.len() as u32;
        Value { id: self.vector_constant(scalar, components), ty: self.vector(scalar, count), scalar, count }
    }

    /// A constant of the type of `like`, with `bits` in each component.
    pub fn splat(&mut self, like: Value, bits: u64) -> Value {
        let one = self.constant(like.scalar, bits);
        let is_scalar = like.ty == self.scalar(like.scalar);
        Value { id: if is_scalar { one } else { self.composite(like.ty, &vec![one; like.count as usize]) }, ..like }
    }

    /// An instruction of GLSL.std.450 with the type of its first operand.
    pub fn glsl(&mut self, op: GlslStd450Op, operands: &[Value]) -> Value {
        self.extended(ExtSet::GLSL_NAME, op as u32, operands)
    }

    /// An instruction of OpenCL.std with the type of its first operand.
    pub fn opencl(&mut self, op: OpenclStd100Op, operands: &[Value]) -> Value {
        self.extended(ExtSet::OPENCL_NAME, op as u32, operands)
    }

    fn extended(&mut self, set: &str, number: u32, operands: &[Value]) -> Value {
        let head = [self.import(set).0, number];
        let words: Words = head.into_iter().chain(operands.iter().map(|operand| operand.id.0)).collect();
        self.like(operands[0], Op::ExtInst, &words)
    }

    /// Keeps a shader's float instruction from being fused or reordered.
    pub(crate) fn forbid_contraction(&mut self, result: Value) {
        // SPV_KHR_float_controls2 rules out `NoContraction` beside a default mode.
        if self.module.execution_modes.iter().any(|mode| mode.word(1) == ExecutionMode::FPFastMathDefault as u32) {
            self.decorate(result.id, Decoration::FPFastMathMode, &[0]);
        } else {
            self.decorate(result.id, Decoration::NoContraction, &[]);
        }
    }

    /// Gives `to` the plain decorations that `from` has in the indexed module.
    pub fn inherit_decorations(&mut self, from: Id, to: Id, kinds: &[Decoration]) {
        for &kind in kinds {
            if let Some(parameters) = self.index.decoration(from, kind) {
                self.decorate(to, kind, parameters);
            }
        }
    }
}

fn words(ids: &[Id]) -> Words {
    ids.iter().map(|id| id.0).collect()
}
