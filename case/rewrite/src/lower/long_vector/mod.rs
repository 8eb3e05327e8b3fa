//! Long vectors as core types: an array in memory and in aggregates, and pieces of at most four components as a value.

mod arithmetic;
mod composite;
mod types;

use dissent_case::{Id, Index, Inst, Module, Op, Type, Words};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Builder, Value, sort_globals};

const PIECE: u32 = 4;

pub(super) struct Lowered {
    pub module: Module,
    /// An array of scalars in a uniform buffer needs a tighter layout than std140.
    pub in_uniform_buffer: bool,
}

pub(super) fn lower(module: &Module) -> Option<Lowered> {
    let original = Index::new(module);
    let (retyped, in_uniform_buffer) = types::as_arrays(&original)?;
    let index = Index::new(&retyped);
    let mut lowering = Lowering {
        original: &original,
        b: Builder::new(&index),
        pieces: FxHashMap::default(),
        pointees: FxHashMap::default(),
    };
    lowering.constants()?;
    lowering.functions()?;
    let mut module = lowering.b.finish();
    sort_globals(&mut module);
    let defined: FxHashSet<Id> = module.insts().map(|inst| inst.id).collect();
    let is_gone = |inst: &Inst| {
        matches!(inst.op, Op::Name | Op::Decorate)
            && original.def(inst.arg(0)).is_some()
            && !defined.contains(&inst.arg(0))
    };
    module.debug.retain(|inst| !is_gone(inst));
    module.annotations.retain(|inst| !is_gone(inst));
    Some(Lowered { module, in_uniform_buffer })
}

struct Lowering<'m> {
    original: &'m Index<'m>,
    /// Its index is of the module whose long vector types are arrays already.
    b: Builder<'m>,
    pieces: FxHashMap<Id, Vec<Value>>,
    /// Access chains that end at a long vector, with the array type that lies there.
    pointees: FxHashMap<Id, Id>,
}

impl Lowering<'_> {
    fn is_long(&self, value: Id) -> bool {
        types::is_long(self.original, self.original.type_of(value))
    }

    fn touches_long(&self, inst: &Inst) -> bool {
        types::is_long(self.original, inst.ty)
            || self.original.decoder.ids(inst).any(|id| self.is_long(id) && !self.is_function(id))
    }

    fn is_function(&self, id: Id) -> bool {
        self.original.def(id).is_some_and(|def| def.op == Op::Function)
    }

    /// The types of the pieces of a scalar or vector type, as values without an id.
    fn piece_types(&mut self, ty: Id) -> Option<Vec<Value>> {
        let (scalar, count) = self.original.shape(ty)?;
        let counts = (0..count).step_by(PIECE as usize).map(|start| PIECE.min(count - start));
        Some(counts.map(|count| Value { id: Id::NONE, ty: self.b.vector(scalar, count), scalar, count }).collect())
    }

    /// A core scalar or vector is one piece.
    fn pieces(&self, value: Id) -> Option<Vec<Value>> {
        if self.is_long(value) { self.pieces.get(&value).cloned() } else { Some(vec![self.b.value(value)?]) }
    }

    fn component(&mut self, value: Id, position: u32) -> Option<Value> {
        let piece = *self.pieces(value)?.get((position / PIECE) as usize)?;
        Some(self.b.component(piece, position % PIECE))
    }

    fn components(&mut self, value: Id) -> Option<Vec<Value>> {
        let (_, count) = self.original.shape(self.original.type_of(value))?;
        (0..count).map(|position| self.component(value, position)).collect()
    }

    fn define(&mut self, inst: &Inst, pieces: Vec<Value>) -> Option<()> {
        if types::is_long(self.original, inst.ty) {
            self.pieces.insert(inst.id, pieces);
        } else {
            self.b.define(inst, *pieces.first()?);
        }
        Some(())
    }

    fn define_components(&mut self, inst: &Inst, components: &[Value]) -> Option<()> {
        let pieces = components.chunks(PIECE as usize).map(|piece| self.b.construct(piece)).collect();
        self.define(inst, pieces)
    }

    /// Defines the long result of `inst` as the content of an array.
    fn unpack(&mut self, inst: &Inst, array: Id) -> Option<()> {
        let (scalar, count) = self.original.shape(inst.ty)?;
        let extract = |position| self.b.shaped(Op::CompositeExtract, scalar, 1, &[array.0, position]);
        let components: Vec<Value> = (0..count).map(extract).collect();
        self.define_components(inst, &components)
    }

    fn pack_pieces(&mut self, pieces: &[Value], array: Id) -> Id {
        let each = pieces.iter().flat_map(|&piece| (0..piece.count).map(move |position| (piece, position)));
        let components: Words = each.map(|(piece, position)| self.b.component(piece, position).id.0).collect();
        self.b.emit_words(Op::CompositeConstruct, array, &components)
    }

    /// A value as an operand of type `ty`: a long vector becomes that array, and any other stays.
    fn pack(&mut self, value: Id, ty: Id) -> Option<Id> {
        Some(if self.is_long(value) { self.pack_pieces(&self.pieces(value)?, ty) } else { value })
    }

    fn pointee(&self, pointer: Id) -> Option<Id> {
        self.pointees.get(&pointer).copied().or_else(|| Some(self.b.index.pointer(pointer)?.1))
    }

    /// Gives each long constant its pieces. It stays as an array, for initializers and aggregates.
    fn constants(&mut self) -> Option<()> {
        for (position, inst) in self.b.index.module.globals.iter().enumerate() {
            let is_long = self.is_long(inst.id);
            match inst.op {
                Op::ConstantNull | Op::Undef if is_long => {
                    let types = self.piece_types(inst.ty)?;
                    let pieces =
                        types.into_iter().map(|piece| Value { id: self.b.global(inst.op, piece.ty, &[]), ..piece });
                    self.pieces.insert(inst.id, pieces.collect());
                }
                Op::SpecConstantOp if self.touches_long(inst) => self.specialized_operation(position, inst)?,
                op if op.is_constant() && is_long => {
                    let count = self.original.member_count(inst.ty)? as usize;
                    let components: Vec<u32> = inst.args.iter().copied().cycle().take(count).collect();
                    let is_fixed = matches!(op, Op::ConstantComposite | Op::ConstantCompositeReplicateEXT);
                    let op = if is_fixed { Op::ConstantComposite } else { Op::SpecConstantComposite };
                    let mut pieces = self.piece_types(inst.ty)?;
                    for (piece, members) in pieces.iter_mut().zip(components.chunks(PIECE as usize)) {
                        piece.id = if let [only] = members { Id(*only) } else { self.b.global(op, piece.ty, members) };
                    }
                    self.pieces.insert(inst.id, pieces);
                }
                _ => {}
            }
        }
        types::retype_constituents(&mut self.b.module)
    }

    /// Lowers the operation as if it were in a function, and makes each step a specialization constant.
    fn specialized_operation(&mut self, position: usize, inst: &Inst) -> Option<()> {
        let inner = Inst::new(Op::from_u32(inst.word(0))?, inst.ty, inst.id, &inst.args[1..]);
        self.instruction(&inner)?;
        if self.is_long(inst.id) {
            self.pack(inst.id, inst.ty)?;
            self.b.code.last_mut()?.id = inst.id;
        } else if let Some(copy) = self.b.code.pop_if(|last| last.op == Op::CopyObject) {
            // No specialization constant copies, but one may select.
            let yes = self.b.constant(dissent_case::Scalar::Bool, 1);
            let yes = match self.original.shape(inst.ty)? {
                (_, 1) => yes,
                (_, count) => self.b.vector_constant(dissent_case::Scalar::Bool, &vec![1; count as usize]),
            };
            self.b.code.push(Inst::new(Op::Select, inst.ty, inst.id, &[yes.0, copy.word(0), copy.word(0)]));
        }
        for mut step in std::mem::take(&mut self.b.code) {
            if step.op == Op::CompositeConstruct {
                step.op = Op::SpecConstantComposite;
            } else {
                step.args.insert(0, step.op as u32);
                step.op = Op::SpecConstantOp;
            }
            if step.id == inst.id {
                self.b.module.globals[position] = step;
            } else {
                self.b.module.globals.push(step);
            }
        }
        Some(())
    }

    fn functions(&mut self) -> Option<()> {
        for (at, function) in self.b.index.module.functions.iter().enumerate() {
            for param in &function.params {
                if self.is_long(param.id) {
                    self.unpack(param, param.id)?;
                }
            }
            let prologue = std::mem::take(&mut self.b.code);
            // A phi may name a value from further down, so each has its pieces before any has its operands.
            let phis: Vec<&Inst> = function.body().filter(|inst| inst.op == Op::Phi && self.is_long(inst.id)).collect();
            for phi in phis {
                let pieces = self.piece_types(phi.ty)?.into_iter().map(|piece| Value { id: self.b.fresh(), ..piece });
                self.pieces.insert(phi.id, pieces.collect());
            }
            let mut blocks = Vec::new();
            for block in &function.blocks {
                for inst in block.insts.iter().filter(|inst| inst.op != Op::Phi) {
                    self.statement(inst, function.def.ty)?;
                }
                blocks.push(std::mem::take(&mut self.b.code));
            }
            for (position, (block, mut rest)) in function.blocks.iter().zip(blocks).enumerate() {
                for phi in block.insts.iter().filter(|inst| inst.op == Op::Phi) {
                    self.phi(phi)?;
                }
                self.b.code.append(&mut rest);
                self.b.module.functions[at].blocks[position].insts = std::mem::take(&mut self.b.code);
            }
            self.b.code = prologue;
            self.b.prepend_to(function.def.id);
        }
        Some(())
    }

    fn phi(&mut self, phi: &Inst) -> Option<()> {
        if !self.is_long(phi.id) {
            self.b.code.push(phi.clone());
            return Some(());
        }
        for (position, piece) in self.pieces(phi.id)?.into_iter().enumerate() {
            let mut args = phi.args.clone();
            for value in args.iter_mut().step_by(2) {
                *value = self.pieces(Id(*value))?.get(position)?.id.0;
            }
            self.b.code.push(Inst::new(Op::Phi, piece.ty, piece.id, &args));
        }
        Some(())
    }

    /// Memory and calls, where a long vector is an array.
    fn statement(&mut self, inst: &Inst, return_type: Id) -> Option<()> {
        let mut copy = inst.clone();
        match inst.op {
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::CopyObject
                if let Some((class, pointee)) = self.original.pointer(inst.id)
                    && types::is_long(self.original, pointee) =>
            {
                let skipped = 1 + usize::from(inst.op == Op::PtrAccessChain);
                let index = self.b.index;
                let step = |ty, &position: &u32| index.member(ty, index.constant(Id(position)).unwrap_or(0) as u32);
                let array = inst.args.iter().skip(skipped).try_fold(self.pointee(inst.arg(0))?, step)?;
                self.pointees.insert(inst.id, array);
                if !matches!(index.ty(inst.ty), Type::Pointer { pointee, .. } if pointee == array) {
                    copy.ty = self.b.pointer(class, array);
                }
            }
            Op::CopyMemory if self.pointee(inst.arg(0))? != self.pointee(inst.arg(1))? => {
                let loaded = Inst::new(Op::Load, self.original.pointer(inst.arg(1))?.1, self.b.fresh(), &[]);
                let ty = self.pointee(inst.arg(1))?;
                let array = self.b.emit(Op::Load, ty, &[inst.arg(1)]);
                self.unpack(&loaded, array)?;
                let pieces = self.pieces.remove(&loaded.id)?;
                let array = self.pack_pieces(&pieces, self.pointee(inst.arg(0))?);
                copy = Inst::effect(Op::Store, &[inst.word(0), array.0]);
            }
            _ if inst.op == Op::Variable || !self.touches_long(inst) => {}
            Op::Load => copy.ty = self.pointee(inst.arg(0))?,
            Op::Store => copy.args[1] = self.pack(inst.arg(1), self.pointee(inst.arg(0))?)?.0,
            Op::ReturnValue => copy.args[0] = self.pack(inst.arg(0), return_type)?.0,
            Op::FunctionCall => {
                for argument in copy.args.iter_mut().skip(1) {
                    *argument = self.pack(Id(*argument), self.original.type_of(Id(*argument)))?.0;
                }
            }
            _ => return self.instruction(inst),
        }
        self.b.code.push(copy);
        if self.is_long(inst.id) { self.unpack(inst, inst.id) } else { Some(()) }
    }

    fn instruction(&mut self, inst: &Inst) -> Option<()> {
        match inst.op {
            Op::CompositeExtract => self.extract(inst),
            Op::CompositeInsert => self.insert(inst),
            Op::CompositeConstruct | Op::CompositeConstructReplicateEXT => self.construct(inst),
            Op::VectorShuffle => self.shuffle(inst),
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => self.index_dynamically(inst),
            Op::Bitcast if self.original.member_count(inst.ty) != self.count(inst.arg(0)) => self.regroup(inst),
            _ => self.arithmetic(inst),
        }
    }

    fn count(&self, vector: Id) -> Option<u32> {
        self.original.member_count(self.original.type_of(vector))
    }
}
