//! A candidate in the making: a copy of the best case, and the edits to one of its modules.

use dissent_case::{Block, Case, Editor, Id, Inst, Module, Op, Scalar, Type, Version};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    blocks, sweep,
    view::{Site, View},
};

pub struct Draft<'a> {
    pub view: &'a View<'a>,
    /// Without the module under edit, which is in `editor`.
    pub case: Case,
    pub editor: Editor,
    /// Unused ids that must stay.
    pub kept: FxHashSet<Id>,
    replacements: FxHashMap<Id, Id>,
    /// New instructions, by the result that they follow; a function's id stands for its start.
    additions: FxHashMap<Id, Vec<Inst>>,
    /// Each function's index into per-invocation arrays, once it has one.
    pub invocation_indices: FxHashMap<usize, Id>,
}

impl<'a> Draft<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        let mut case = view.case.clone();
        let module = std::mem::replace(&mut case[view.id], Module::new(Version(1, 0)));
        Self {
            view,
            case,
            editor: Editor::new(module),
            kept: view.dead.clone(),
            replacements: FxHashMap::default(),
            additions: FxHashMap::default(),
            invocation_indices: FxHashMap::default(),
        }
    }

    pub fn block(&mut self, function: usize, block: usize) -> &mut Block {
        &mut self.editor.module.functions[function].blocks[block]
    }

    pub fn inst(&mut self, site: Site) -> &mut Inst {
        &mut self.block(site.function, site.block).insts[site.inst]
    }

    pub fn remove(&mut self, site: Site) {
        *self.inst(site) = Inst::effect(Op::Nop, &[]);
    }

    /// Makes every use of `old` a use of `new`.
    pub fn replace(&mut self, old: Id, new: Id) {
        self.kept.remove(&old);
        self.replacements.insert(old, new);
    }

    /// Removes an instruction; its users get the value that it had.
    pub fn freeze(&mut self, site: Site) {
        let inst = self.inst(site).clone();
        self.remove(site);
        if inst.id.is_some() && self.view.index.ty(inst.ty) != Type::Void {
            let constant = self.constant_of(inst.id);
            self.replace(inst.id, constant);
        }
    }

    /// A constant with the value that the trace shows for `value`, or a null one.
    pub fn constant_of(&mut self, value: Id) -> Id {
        let ty = self.view.index.type_of(value);
        if !crate::view::is_data(&self.view.index, ty) {
            return self.editor.undef(ty);
        }
        self.constant(ty, &mut self.view.bits(value).unwrap_or_default().into_iter())
    }

    /// A constant of a data type from its flattened scalars; zeros once they run out.
    pub fn constant(&mut self, ty: Id, bits: &mut std::vec::IntoIter<u64>) -> Id {
        let index = &self.view.index;
        match index.ty(ty) {
            Type::Scalar(scalar) => self.editor.constant(scalar, bits.next().unwrap_or(0)),
            _ if bits.len() == 0 => self.editor.null(ty),
            _ => {
                let types = (0..index.member_count(ty).unwrap_or(0)).filter_map(|position| index.member(ty, position));
                let members: Vec<Id> = types.map(|member| self.constant(member, bits)).collect();
                self.editor.composite(ty, &members)
            }
        }
    }

    /// A scalar or vector type. A long vector can be declared in two ways, and the module's own must be used.
    pub fn vector(&mut self, scalar: Scalar, count: u32) -> Id {
        let is_declared =
            |ty: &&Inst| ty.op == Op::TypeVectorIdEXT && self.view.index.shape(ty.id) == Some((scalar, count));
        let declared = self.view.module.globals.iter().find(is_declared).filter(|_| count > 1);
        declared.map_or_else(|| self.editor.vector(scalar, count), |ty| ty.id)
    }

    pub fn vector_constant(&mut self, scalar: Scalar, components: &[u64]) -> Id {
        let (ty, parts): (_, Vec<Id>) = (
            self.vector(scalar, components.len() as u32),
            components.iter().map(|&bits| self.editor.constant(scalar, bits)).collect(),
        );
        if let [only] = parts[..] { only } else { self.editor.composite(ty, &parts) }
    }

    /// Appends an instruction with a fresh result to `code`.
    pub fn emit(&mut self, code: &mut Vec<Inst>, op: Op, ty: Id, args: &[u32]) -> Id {
        let id = self.editor.fresh();
        code.push(Inst::new(op, ty, id, args));
        id
    }

    /// Puts `code` after the instruction that defines `anchor`, or at the start of the function `anchor`.
    pub fn insert_after(&mut self, anchor: Id, code: Vec<Inst>) {
        self.additions.entry(anchor).or_default().extend(code);
    }

    /// Applies the edits and removes what they left unreachable or unused.
    pub fn finish(mut self) -> Case {
        self.splice_additions();
        blocks::prune(&mut self);
        self.apply_replacements();
        let Self { view, mut case, editor, kept, .. } = self;
        case[view.id] = editor.module;
        sweep::module(&mut case[view.id], &kept);
        sweep::case(&mut case);
        case
    }

    fn splice_additions(&mut self) {
        for function in &mut self.editor.module.functions {
            let mut waiting = self.additions.remove(&function.def.id).unwrap_or_default();
            waiting.extend(function.params.iter().filter_map(|param| self.additions.remove(&param.id)).flatten());
            for block in &mut function.blocks {
                for inst in std::mem::take(&mut block.insts) {
                    if !matches!(inst.op, Op::Phi | Op::Variable | Op::Nop | Op::Line | Op::NoLine) {
                        block.insts.append(&mut waiting);
                    }
                    waiting.extend(self.additions.remove(&inst.id).into_iter().flatten());
                    if inst.op != Op::Nop {
                        block.insts.push(inst);
                    }
                }
            }
        }
    }

    fn apply_replacements(&mut self) {
        let replacements = &self.replacements;
        if replacements.is_empty() {
            return;
        }
        // Phis may replace each other in a circle.
        let chain = |id: Id| std::iter::successors(Some(id), |id| replacements.get(id).copied());
        let resolve = |id: Id| chain(id).take(replacements.len() + 1).last().unwrap_or(id);
        let module = &mut self.editor.module;
        for inst in module.functions.iter_mut().flat_map(|function| function.insts_mut()) {
            self.view.index.decoder.map_ids(inst, resolve);
        }
    }
}
