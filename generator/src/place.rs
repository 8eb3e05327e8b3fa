//! Memory that holds ordinary values and that no other invocation writes, and pointers into it.

use dissent_case::{
    Id, Op, Words,
    spirv::{MemoryAccess, StorageClass},
};

use crate::{
    builder::Builder,
    interface::Table,
    layout::Layout,
    pool::Values,
    types::{Members, Ty},
    value::{Spread, Value},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub base: Base,
    pub class: StorageClass,
    pub ty: Ty,
    /// `None` outside buffers.
    pub layout: Option<Layout>,
    pub is_writable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    /// A variable or a parameter.
    Whole(Id),
    /// The invocation's own element of a workgroup array.
    Slot(Id),
    /// A member of the invocation's record in a table.
    Member(Table, u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub id: Id,
    pub class: StorageClass,
    /// What it points to.
    pub ty: Ty,
    pub layout: Option<Layout>,
    /// How far what is loaded through it may vary.
    pub spread: Spread,
    /// Whether it leads into a packed struct, and so promises no alignment.
    pub is_packed: bool,
}

impl Place {
    pub fn variable(id: Id, class: StorageClass, ty: Ty) -> Self {
        Self { base: Base::Whole(id), class, ty, layout: None, is_writable: true }
    }
}

impl Builder<'_> {
    /// A new function variable, which holds nothing yet and is not in scope for other rows.
    pub fn variable(&mut self, ty: Ty) -> Place {
        let pointee = self.type_id(ty);
        Place::variable(self.local_variable(pointee, None), StorageClass::Function, ty)
    }

    /// Says whether the device has that many bytes left, and room to align them.
    pub fn reserve_workgroup_memory(&mut self, bytes: u32) -> bool {
        let total = self.interface.workgroup_memory + bytes + 128;
        let fits = total <= self.plan.device.limits.workgroup_memory.min(16_384);
        if fits {
            self.interface.workgroup_memory = total;
        }
        fits
    }

    /// A workgroup array with an element for each invocation, if the device has the room.
    pub fn workgroup_array(&mut self, element: Ty) -> Option<Id> {
        // Booleans take four bytes, and no rules pad more than these.
        let size =
            self.extent(element, Layout::OPENCL).size * if element.is_int() || element.is_float() { 1 } else { 4 };
        if !self.reserve_workgroup_memory(size * self.plan.workgroup_invocations()) {
            return None;
        }
        let args = [self.type_id(element).0, self.uint(self.plan.workgroup_invocations()).id.0];
        let array = self.editor.ty(Op::TypeArray, &args);
        Some(self.editor.variable(StorageClass::Workgroup, array))
    }

    pub fn pointer_to(&mut self, place: Place) -> Pointer {
        self.pointer_along(place, &[], place.ty)
    }

    /// A pointer to the part of type `ty` that `path` leads to.
    pub fn pointer_along(&mut self, place: Place, path: &[Value], ty: Ty) -> Pointer {
        let (mut args, mut spread, mut op) = (Words::new(), Spread::Varying, Op::AccessChain);
        match place.base {
            Base::Whole(id) => args.push(id.0),
            Base::Slot(array) => args.extend([array.0, self.local_index().id.0]),
            Base::Member(table, position) => (op, args, spread) = self.member_path(table, position),
        }
        for index in path {
            args.push(index.id.0);
            spread = spread.max(index.spread);
        }
        let mut pointer =
            Pointer { id: Id(args[0]), class: place.class, ty, layout: place.layout, spread, is_packed: false };
        if args.len() > 1 {
            if self.dice.chance(if self.plan.is_kernel() { 70 } else { 5 }) {
                op = if op == Op::AccessChain { Op::InBoundsAccessChain } else { Op::InBoundsPtrAccessChain };
            }
            let pointee = self.memory_type(ty, place.layout);
            let pointer_type = self.editor.pointer(place.class, pointee);
            pointer.id = self.raw(op, pointer_type, &args);
        }
        pointer
    }

    /// A pointer to a place or to any part of it, by constant and dynamic indices.
    pub fn pointer_into(&mut self, place: Place) -> Pointer {
        let (mut path, mut ty, mut is_packed) = (Values::new(), place.ty, false);
        while !ty.is_scalar() && self.dice.chance(if ty.is_plain() { 40 } else { 85 }) {
            let count = self.member_count(ty);
            is_packed |= matches!(self.members(ty), Some(Members::Struct { packed: true, .. }));
            let position = self.dice.below(count);
            path.push(if self.is_struct(ty) || self.dice.chance(30) {
                self.uint(position)
            } else {
                self.index_below(count)
            });
            ty = self.member(ty, position);
        }
        Pointer { is_packed, ..self.pointer_along(place, &path, ty) }
    }

    /// The memory operands of an access.
    fn access(&mut self, pointer: Pointer) -> Words {
        let aligned = MemoryAccess::ALIGNED.bits();
        match self.dice.below(100) {
            _ if pointer.is_packed => Words::from_slice(&[aligned, 1]),
            99 if pointer.class != StorageClass::Output => Words::from_slice(&[MemoryAccess::VOLATILE.bits()]),
            40.. if self.plan.is_kernel() && !pointer.ty.is_bool() => {
                Words::from_slice(&[aligned, self.extent(pointer.ty, Layout::OPENCL).alignment])
            }
            _ => Words::new(),
        }
    }

    pub fn load(&mut self, pointer: Pointer) -> Value {
        let mut args = self.access(pointer);
        args.insert(0, pointer.id.0);
        let id = if pointer.ty.is_aggregate() {
            let stored = self.memory_type(pointer.ty, pointer.layout);
            let loaded = self.raw(Op::Load, stored, &args);
            self.change_layout(loaded, pointer.ty, pointer.layout, None)
        } else {
            self.op_with(Op::Load, pointer.ty, &args, &[], &[]).id
        };
        Value::ordinary(id, pointer.ty).spreading(pointer.spread)
    }

    /// `value` must be ordinary, if anything loads it again.
    pub fn store(&mut self, pointer: Pointer, value: Value) {
        let mut args = self.access(pointer);
        args.insert_from_slice(0, &[pointer.id.0, self.change_layout(value.id, value.ty, None, pointer.layout).0]);
        self.effect(Op::Store, &args);
    }

    pub fn read(&mut self, place: Place) -> Value {
        let pointer = self.pointer_to(place);
        self.load(pointer)
    }

    pub fn write(&mut self, place: Place, value: Value) {
        let pointer = self.pointer_to(place);
        self.store(pointer, value);
    }

    /// Lets what a place holds now reach an output.
    pub fn observe(&mut self, place: Place) {
        let value = self.read(place);
        self.keep(value);
    }

    fn change_layout(&mut self, id: Id, ty: Ty, from: Option<Layout>, to: Option<Layout>) -> Id {
        if !ty.is_aggregate() {
            return id;
        }
        let wanted = self.memory_type(ty, to);
        if wanted == self.memory_type(ty, from) {
            return id;
        }
        if self.since(4) && self.dice.chance(70) {
            return self.raw(Op::CopyLogical, wanted, &[id.0]);
        }
        let members = (0..self.member_count(ty)).map(|at| {
            let member = self.member(ty, at);
            let member_type = self.memory_type(member, from);
            let part = self.raw(Op::CompositeExtract, member_type, &[id.0, at]);
            self.change_layout(part, member, from, to).0
        });
        let members: Words = members.collect();
        self.raw(Op::CompositeConstruct, wanted, &members)
    }
}
