//! Adds declarations to a module, each at most once.

use rustc_hash::FxHashMap;

use super::{Id, Inst, Module, Version, Words};
use crate::{
    Capability, Op, Scalar,
    spirv::{Decoration, StorageClass},
};

/// A module under construction or under repair. New globals go last, so they may use any earlier one.
pub struct Editor {
    pub module: Module,
    shared: FxHashMap<(Op, Id, Words), Id>,
}

impl Editor {
    pub fn new(module: Module) -> Self {
        let mut shared = FxHashMap::default();
        for inst in module.globals.iter().rev().filter(|inst| is_shareable(inst.op)) {
            shared.insert((inst.op, inst.ty, inst.args.clone()), inst.id);
        }
        Self { module, shared }
    }

    pub fn fresh(&mut self) -> Id {
        self.module.fresh_id()
    }

    /// Declares a new global, even where an equal one exists: for variables, and for types that get decorations.
    pub fn distinct(&mut self, op: Op, ty: Id, args: &[u32]) -> Id {
        let id = self.fresh();
        self.module.globals.push(Inst::new(op, ty, id, args));
        id
    }

    /// Finds or declares a type or constant. Arrays and structs are shared only with those declared this way.
    pub fn global(&mut self, op: Op, ty: Id, args: &[u32]) -> Id {
        let key = (op, ty, Words::from_slice(args));
        if let Some(&id) = self.shared.get(&key) {
            return id;
        }
        let id = self.distinct(op, ty, args);
        self.shared.insert(key, id);
        id
    }

    pub fn ty(&mut self, op: Op, args: &[u32]) -> Id {
        self.global(op, Id::NONE, args)
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Id {
        match scalar {
            Scalar::Bool => self.ty(Op::TypeBool, &[]),
            _ if scalar.is_float() => self.ty(Op::TypeFloat, &[scalar.width()]),
            _ => self.ty(Op::TypeInt, &[scalar.width(), scalar.is_signed().into()]),
        }
    }

    /// A vector type, or the scalar itself for a count of 1.
    pub fn vector(&mut self, scalar: Scalar, count: u32) -> Id {
        let component = self.scalar(scalar);
        if count == 1 { component } else { self.ty(Op::TypeVector, &[component.0, count]) }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.ty(Op::TypePointer, &[class as u32, pointee.0])
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u64) -> Id {
        let ty = self.scalar(scalar);
        match scalar {
            Scalar::Bool => self.global(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, ty, &[]),
            _ => self.global(Op::Constant, ty, &literal_words(scalar, bits)),
        }
    }

    pub fn uint(&mut self, value: u32) -> Id {
        self.constant(Scalar::U32, value.into())
    }

    pub fn composite(&mut self, ty: Id, members: &[Id]) -> Id {
        self.global(Op::ConstantComposite, ty, &members.iter().map(|id| id.0).collect::<Words>())
    }

    /// A scalar or vector constant, by the number of components.
    pub fn vector_constant(&mut self, scalar: Scalar, components: &[u64]) -> Id {
        let members: Vec<Id> = components.iter().map(|&bits| self.constant(scalar, bits)).collect();
        let ty = self.vector(scalar, members.len() as u32);
        if let [only] = members[..] { only } else { self.composite(ty, &members) }
    }

    pub fn null(&mut self, ty: Id) -> Id {
        self.global(Op::ConstantNull, ty, &[])
    }

    pub fn undef(&mut self, ty: Id) -> Id {
        self.global(Op::Undef, ty, &[])
    }

    /// Declares a global variable, and lists it in each existing entry point where the version asks for that.
    pub fn variable(&mut self, class: StorageClass, pointee: Id) -> Id {
        let ty = self.pointer(class, pointee);
        let id = self.distinct(Op::Variable, ty, &[class as u32]);
        if matches!(class, StorageClass::Input | StorageClass::Output) || self.module.version >= Version(1, 4) {
            self.module.entry_points.iter_mut().for_each(|entry| entry.args.push(id.0));
        }
        id
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, parameters: &[u32]) {
        self.annotate(Op::Decorate, &[target.0, decoration as u32], parameters);
    }

    pub fn decorate_member(&mut self, ty: Id, member: u32, decoration: Decoration, parameters: &[u32]) {
        self.annotate(Op::MemberDecorate, &[ty.0, member, decoration as u32], parameters);
    }

    fn annotate(&mut self, op: Op, head: &[u32], parameters: &[u32]) {
        let mut inst = Inst::effect(op, head);
        inst.args.extend_from_slice(parameters);
        self.module.annotations.push(inst);
    }

    pub fn name(&mut self, target: Id, name: &str) {
        // Names come before any `OpModuleProcessed`.
        let processed = self.module.debug.iter().rev().take_while(|inst| inst.op == Op::ModuleProcessed).count();
        let at = self.module.debug.len() - processed;
        self.module.debug.insert(at, Inst::effect(Op::Name, &[target.0]).with_string(name));
    }

    pub fn capability(&mut self, capability: Capability) {
        if !self.module.capabilities.iter().any(|inst| inst.word(0) == capability as u32) {
            self.module.capabilities.push(Inst::effect(Op::Capability, &[capability as u32]));
        }
    }

    pub fn extension(&mut self, name: &str) {
        let inst = Inst::effect(Op::Extension, &[]).with_string(name);
        if !self.module.extensions.contains(&inst) {
            self.module.extensions.push(inst);
        }
    }

    /// Finds or imports an extended instruction set.
    pub fn import(&mut self, name: &str) -> Id {
        let inst = Inst::effect(Op::ExtInstImport, &[]).with_string(name);
        if let Some(known) = self.module.imports.iter().find(|known| known.args == inst.args) {
            return known.id;
        }
        let id = self.fresh();
        self.module.imports.push(Inst { id, ..inst });
        id
    }
}

/// The words of a literal number. Narrow signed integers are sign-extended (section 2.2.1).
pub fn literal_words(scalar: Scalar, bits: u64) -> Words {
    let bits = if scalar.is_signed() { scalar.sign_extend(bits) as u64 } else { bits & scalar.mask() };
    Words::from_slice(&[bits as u32, (bits >> 32) as u32][..scalar.bytes().div_ceil(4)])
}

/// Aggregates may carry layout decorations, and each specialization constant is its own.
fn is_shareable(op: Op) -> bool {
    use Op::*;
    (op.is_type() && !matches!(op, TypeStruct | TypeArray | TypeRuntimeArray))
        || matches!(op, Constant | ConstantTrue | ConstantFalse | ConstantComposite | ConstantNull | Undef)
}
