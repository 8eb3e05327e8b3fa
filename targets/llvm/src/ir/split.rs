//! Vectors as lists of scalars.
//!
//! LLVM's fast instruction selector knows few vector operations, and the general one is several times slower and has
//! faults of its own. Code that is there to check the interpreter is better off without vectors.

use super::{Ir, Name, Ty, Val};

impl Ir {
    /// A module whose vectors exist only in the arguments and results of the runtime.
    pub fn scalar() -> Self {
        Self { splits: true, ..Self::default() }
    }

    pub fn splits(&self, ty: Ty) -> bool {
        self.splits && ty.len > 1
    }

    /// A split vector of type `ty`, with each component from `component`.
    pub(super) fn gather<'a>(&'a self, ty: Ty, component: impl FnMut(u32) -> Val<'a>) -> Val<'a> {
        let names: Vec<Name> = (0..ty.len).map(component).map(|val| val.name).collect();
        let mut components = self.components.borrow_mut();
        components.extend(names);
        Val { ir: self, ty, name: Name::Split(components.len() - ty.len as usize) }
    }

    /// Room on the stack, until it is next asked for.
    pub fn scratch(&self, ty: Ty) -> Val<'_> {
        const SHARED_BYTES: u64 = 128;
        // The optimiser wants each use apart.
        if !self.splits || ty.bytes() > SHARED_BYTES {
            return self.alloca(ty.bytes(), 16);
        }
        let name = self.scratch.get().unwrap_or_else(|| self.alloca(SHARED_BYTES, 16).name);
        self.scratch.set(Some(name));
        Val { ir: self, ty: super::PTR, name }
    }
}

impl<'a> Val<'a> {
    pub(super) fn is_split(self) -> bool {
        self.ir.splits(self.ty)
    }

    /// The LLVM values that this one consists of.
    pub fn parts(self) -> Vec<Self> {
        if self.is_split() { self.components() } else { vec![self] }
    }

    /// The address of a copy, which lasts until the next one is made.
    pub fn spill(self) -> Self {
        let address = self.ir.scratch(self.ty);
        address.store(self);
        address
    }

    /// The address of a component in a copy. An index out of range picks some component.
    pub(super) fn spill_at(self, index: Self) -> (Self, Self) {
        let (copy, index) = (self.spill(), index.resize(32));
        (copy, copy.element(index.below(self.ty.len).select(index, 0), self.ty.scalar().bytes()))
    }

    /// A real vector.
    pub(super) fn joined(self) -> Self {
        if !self.is_split() || self.known().is_some() {
            return self;
        }
        let copy = self.spill();
        self.ir.emit(self.ty, format_args!("load {}, {copy}", self.ty))
    }

    /// The reverse of [`Self::joined`].
    pub(super) fn taken_apart(self) -> Self {
        if !self.is_split() {
            return self;
        }
        let copy = self.ir.scratch(self.ty);
        self.ir.effect(format_args!("store {self}, {copy}"));
        copy.load(self.ty)
    }
}
