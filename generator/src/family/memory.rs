//! Variables of each storage class, loads, stores and copies, and exchanges between invocations across barriers.

use dissent_case::{
    Id, Op, Opcode, Scalar,
    spirv::{MemorySemantics, Scope, StorageClass},
};

use super::{Family, always, core, in_shader};
use crate::{
    builder::Builder,
    interface::Table,
    layout::Layout,
    place::{Base, Place},
    plan::Stage,
    types::Ty,
    value::Facts,
};

/// Of the places that all functions share.
const MAX_PLACES: usize = 10;

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |_| 16,
        probes: false,
        rows: &[
            core(&[Load], 12, always, load),
            core(&[Store], 12, always, store),
            core(&[Store], 4, always, update),
            core(&[Store], 4, always, overwrite),
            core(&[CopyMemory], 2, always, copy),
            core(&[Variable], 4, always, |b, _| _ = new_place(b, false)),
            core(&[ArrayLength], 1, |b| in_shader(b) && b.has_table(Table::Inputs), array_length),
            core(&[ControlBarrier], 10, can_synchronize, exchange),
            core(&[MemoryBarrier], 1, |b| b.plan.barriers, fence),
        ],
    }
};

impl Builder<'_> {
    /// A place in scope that is `wanted`, more likely a recent one.
    pub fn find_place(&mut self, wanted: impl Fn(Place) -> bool) -> Option<Place> {
        let (local, shared) = (self.frame.places.iter().rev(), self.places.iter().rev());
        let (first, second) = if self.dice.chance(35) { (shared, local) } else { (local, shared) };
        first.chain(second).copied().filter(|&place| wanted(place)).take(self.dice.pick(&[1, 1, 2, 3, 5])).last()
    }

    /// A function variable with an ordinary value, in scope from here on.
    pub fn declare_variable(&mut self, ty: Ty) -> Place {
        let place = if self.dice.chance(20) {
            let (initializer, pointee) = (self.ordinary_constant(ty), self.type_id(ty));
            Place::variable(self.local_variable(pointee, Some(initializer.id)), StorageClass::Function, ty)
        } else {
            let (value, place) = (self.ordinary(ty), self.variable(ty));
            self.write(place, value);
            place
        };
        self.frame.places.push(place);
        place
    }

    /// A type for a place.
    pub fn stored_type(&mut self) -> Ty {
        let ty = match self.dice.below(10) {
            0..4 => self.recent_type(|_| true).unwrap_or_else(|| self.any_type()),
            4..8 if self.plan.aggregates => self.aggregate_type(),
            _ => self.any_type(),
        };
        if ty.is_bool() && self.plan.is_kernel() { ty.with(Scalar::U32) } else { ty }
    }

    /// The ids of a scope, and of semantics that order the given memory both ways.
    fn ordering(&mut self, scope: Scope, memory: MemorySemantics) -> [u32; 2] {
        let order = if self.plan.is_kernel() {
            MemorySemantics::SEQUENTIALLY_CONSISTENT
        } else {
            MemorySemantics::ACQUIRE_RELEASE
        };
        [self.uint(scope as u32).id.0, self.uint((order | memory).bits()).id.0]
    }

    /// Waits for the whole workgroup, and orders workgroup memory. Control flow must be uniform.
    pub fn barrier(&mut self) {
        let [scope, semantics] = self.ordering(Scope::Workgroup, MemorySemantics::WORKGROUP_MEMORY);
        self.frame.is_collective = true;
        self.effect(Op::ControlBarrier, &[scope, scope, semantics]);
    }
}

/// OpenCL C has local variables only in kernels, so drivers expect them nowhere else.
fn has_workgroup_memory(b: &Builder) -> bool {
    b.plan.stage == Stage::Compute || (b.plan.is_kernel() && b.frame.signature.is_none())
}

pub fn can_synchronize(b: &Builder) -> bool {
    b.plan.barriers && b.frame.is_uniform() && has_workgroup_memory(b)
}

/// What a kernel stores over padding is undefined, and so cannot be checked.
fn has_padding(b: &Builder, ty: Ty) -> bool {
    let mut bytes = 0;
    b.each_scalar(ty, Layout::OPENCL, 0, &mut |_, scalar| bytes += scalar.bytes() as u32);
    b.plan.is_kernel() && bytes < b.extent(ty, Layout::OPENCL).size
}

fn slot(array: Id, ty: Ty) -> Place {
    Place { base: Base::Slot(array), ..Place::variable(array, StorageClass::Workgroup, ty) }
}

fn new_place(b: &mut Builder, must_be_writable: bool) -> Place {
    let ty = b.stored_type();
    let (content, read_only) =
        (Some(Facts::ordinary(ty.scalar)), b.dice.pick(&[Table::Inputs, Table::Uniforms, Table::Push]));
    let shared = match b.dice.below(10) {
        3 if has_workgroup_memory(b)
            && let Some(array) = b.workgroup_array(ty) =>
        {
            let value = b.ordinary(ty);
            b.write(slot(array, ty), value);
            b.frame.places.push(slot(array, ty));
            return slot(array, ty);
        }
        _ if b.places.len() >= MAX_PLACES => return b.declare_variable(ty),
        4 | 5 if in_shader(b) || !must_be_writable => {
            let class = if in_shader(b) { StorageClass::Private } else { StorageClass::UniformConstant };
            let (initializer, pointee) = (b.ordinary_constant(ty), b.type_id(ty));
            let pointer = b.editor.pointer(class, pointee);
            let variable = b.editor.distinct(Op::Variable, pointer, &[class as u32, initializer.id.0]);
            Place { is_writable: in_shader(b), ..Place::variable(variable, class, ty) }
        }
        // What a helper invocation stores is lost.
        6 | 7
            if b.plan.stage != Stage::Fragment
                && b.can_hold(Table::Outputs, ty)
                && (!has_padding(b, ty) || b.dice.chance(15)) =>
        {
            b.add_member(Table::Outputs, ty, content)
        }
        8 | 9 if !must_be_writable && b.can_hold(read_only, ty) => b.add_member(read_only, ty, content),
        _ => return b.declare_variable(ty),
    };
    b.places.push(shared);
    shared
}

pub fn some_place(b: &mut Builder, must_be_writable: bool) -> Place {
    let known = if b.dice.chance(88) { b.find_place(|place| place.is_writable || !must_be_writable) } else { None };
    known.unwrap_or_else(|| new_place(b, must_be_writable))
}

fn load(b: &mut Builder, _: Opcode) {
    let place = some_place(b, false);
    let pointer = b.pointer_into(place);
    let value = b.load(pointer);
    b.keep(value);
}

fn store(b: &mut Builder, _: Opcode) {
    let place = some_place(b, true);
    let pointer = b.pointer_into(place);
    let value = b.ordinary(pointer.ty);
    b.store(pointer, value);
}

/// `x += y`, whose effect shows how often it ran.
pub fn update(b: &mut Builder, _: Opcode) {
    let place = some_place(b, true);
    let pointer = b.pointer_into(place);
    let old = b.load(pointer);
    let new = if old.ty.is_int() {
        let (op, y) = (b.dice.pick(&[Op::IAdd, Op::IAdd, Op::ISub, Op::BitwiseXor]), b.operand(old.ty));
        b.binary(op, old, y)
    } else {
        b.keep(old);
        b.ordinary(old.ty)
    };
    b.store(pointer, new);
}

/// Accesses to one place that may or may not overlap, for alias analysis to get wrong.
fn overwrite(b: &mut Builder, _: Opcode) {
    let place = some_place(b, true);
    let (first, second) = (b.pointer_into(place), b.pointer_into(place));
    for pointer in [first, second, first] {
        if pointer.id == second.id || b.dice.chance(35) {
            let value = b.ordinary(pointer.ty);
            b.store(pointer, value);
        } else {
            let value = b.load(pointer);
            b.keep(value);
        }
    }
}

fn copy(b: &mut Builder, _: Opcode) {
    let from = some_place(b, false);
    let mut source = b.pointer_into(from);
    // Both must point to one type, which a layout changes.
    let keeps_type =
        |b: &Builder, ty: Ty, place: Place| !ty.is_aggregate() || b.plan.is_kernel() || place.layout.is_none();
    if source.is_packed || !keeps_type(b, source.ty, from) {
        let value = b.load(source);
        let temporary = b.variable(value.ty);
        b.write(temporary, value);
        source = b.pointer_to(temporary);
    }
    let known = b.find_place(|place| place.is_writable && place.ty == source.ty && place != from);
    let to = known.filter(|&place| keeps_type(b, source.ty, place)).unwrap_or_else(|| b.declare_variable(source.ty));
    let target = b.pointer_to(to);
    b.effect(Op::CopyMemory, &[target.id.0, source.id.0]);
}

fn array_length(b: &mut Builder, _: Opcode) {
    let length = b.input_count();
    b.keep(length);
}

/// Each invocation writes its own element, and between two barriers reads those of others.
fn exchange(b: &mut Builder, _: Opcode) {
    let ty = b.stored_type();
    let Some(array) = b.workgroup_array(ty) else { return b.barrier() };
    for _ in 0..b.dice.between(1, 2) {
        let value = b.ordinary(ty);
        b.write(slot(array, ty), value);
        b.barrier();
        let other = b.index_below(b.plan.workgroup_invocations());
        let pointer = b.pointer_along(Place::variable(array, StorageClass::Workgroup, ty), &[other], ty);
        let value = b.load(pointer);
        b.keep(value);
        b.barrier();
    }
}

fn fence(b: &mut Builder, _: Opcode) {
    let buffers = if in_shader(b) { MemorySemantics::UNIFORM_MEMORY } else { MemorySemantics::CROSS_WORKGROUP_MEMORY };
    let memory = b.dice.pick(&[MemorySemantics::WORKGROUP_MEMORY, buffers]);
    let operands = b.ordering(Scope::Workgroup, memory);
    b.effect(Op::MemoryBarrier, &operands);
}
