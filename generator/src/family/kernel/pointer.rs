//! Physical pointers: casts, arithmetic and comparison, and the arguments that only kernels take.

use dissent_case::{
    Argument, Capability, Op, Opcode, Scalar,
    spirv::{MemoryAccess, StorageClass},
};

use super::{for_kernels, has_room};
use crate::{
    builder::Builder,
    family::{
        Family, always, core,
        memory::{can_synchronize, some_place},
        op_of,
    },
    interface::Table,
    layout::Layout,
    place::{Place, Pointer},
    types::Ty,
    value::{Facts, Spread, Value},
};

const SIZE: Ty = Ty::of(Scalar::U64);
const BYTE: Ty = Ty::of(Scalar::U8);

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |plan| for_kernels(plan, 10),
        probes: false,
        rows: &[
            core(&[PtrCastToGeneric], 5, has_generic_pointers, through_generic),
            core(&[GenericCastToPtr, GenericCastToPtrExplicit], 2, has_generic_pointers, through_generic),
            core(&[ConvertUToPtr], 3, always, through_integer),
            core(&[Select], 4, always, either_of_two),
            core(&[Bitcast], 5, always, in_smaller_parts),
            core(&[PtrAccessChain], 10, always, walk),
            core(&[PtrEqual, PtrNotEqual, PtrDiff], 1, |b| b.since(4), compare),
            core(&[CopyMemorySized], 3, always, copy_part),
            core(&[LifetimeStart], 2, always, temporary),
            core(&[FunctionParameter], 3, has_room, by_value),
            core(&[FunctionParameter], 2, has_room, local_argument),
        ],
    }
};

fn has_generic_pointers(b: &Builder) -> bool {
    b.offers(Capability::GenericPointer)
}

fn some_pointer(b: &mut Builder) -> Pointer {
    let place = some_place(b, true);
    b.pointer_into(place)
}

/// Loads or stores through `alias`, and then often does the opposite through `known`, which may be the same place.
fn use_alias(b: &mut Builder, alias: Pointer, known: Pointer) {
    let (written, read) = if b.dice.flip() { (alias, known) } else { (known, alias) };
    if read.id == known.id || b.dice.flip() {
        let value = b.ordinary(written.ty);
        b.store(written, value);
    }
    let value = b.load(Pointer { spread: Spread::Varying, ..read });
    b.keep(value);
}

fn to_generic(b: &mut Builder, pointer: Pointer) -> Pointer {
    b.require(Capability::GenericPointer);
    let ty = b.pointer_type(StorageClass::Generic, pointer.ty);
    Pointer { id: b.raw(Op::PtrCastToGeneric, ty, &[pointer.id.0]), class: StorageClass::Generic, ..pointer }
}

fn through_generic(b: &mut Builder, op: Opcode) {
    let known = some_pointer(b);
    let (generic, ty) = (to_generic(b, known), b.pointer_type(known.class, known.ty));
    let alias = match op_of(op) {
        Op::GenericCastToPtr => Pointer { id: b.raw(op, ty, &[generic.id.0]), ..known },
        Op::GenericCastToPtrExplicit => Pointer { id: b.raw(op, ty, &[generic.id.0, known.class as u32]), ..known },
        _ => generic,
    };
    use_alias(b, alias, known);
}

fn through_integer(b: &mut Builder, op: Opcode) {
    let (place, len) = some_array(b);
    let (first, position) = (b.splat(SIZE, 0), b.int_in(SIZE, 0, u64::from(len) - 1));
    let known = element(b, place, first);
    let address = b.op_with(Op::ConvertPtrToU, SIZE, &[known.id.0], &[], &[]);
    let offset = b.binary_by(Op::IMul, position, b.extent(known.ty, Layout::OPENCL).size.into());
    let (address, ty) = (b.binary(Op::IAdd, address, offset), b.pointer_type(known.class, known.ty));
    let alias = Pointer { id: b.raw(op, ty, &[address.id.0]), ..known };
    use_alias(b, alias, known);
}

/// As generic pointers, the two may lead into different kinds of memory.
fn either_of_two(b: &mut Builder, op: Opcode) {
    let known = some_pointer(b);
    let is_generic = has_generic_pointers(b) && b.dice.flip();
    let other =
        b.find_place(|place| place.is_writable && place.ty == known.ty && (is_generic || place.class == known.class));
    let other = other.unwrap_or_else(|| b.declare_variable(known.ty));
    let mut both = [known, b.pointer_to(other)];
    if both[0].class != both[1].class {
        if !has_generic_pointers(b) {
            return;
        }
        both = both.map(|pointer| to_generic(b, pointer));
    }
    let (condition, ty) = (b.value(Ty::BOOL), b.pointer_type(both[0].class, known.ty));
    let id = b.raw(op, ty, &[condition.id.0, both[0].id.0, both[1].id.0]);
    use_alias(b, Pointer { id, ..both[0] }, known);
}

/// An integer or a vector of them, seen as an array of narrower ones.
fn in_smaller_parts(b: &mut Builder, op: Opcode) {
    let known = b.find_place(|place| place.is_writable && place.ty.is_int());
    let place = known.unwrap_or_else(|| {
        let ty = b.int_type();
        b.declare_variable(ty)
    });
    let whole = b.pointer_to(place);
    let narrower = b.dice.pick(&b.plan.ints);
    let part = if narrower.width() <= whole.ty.width() && b.dice.flip() { Ty::of(narrower) } else { BYTE };
    let ty = b.pointer_type(whole.class, part);
    let first = if part == whole.ty { whole.id } else { b.raw(op, ty, &[whole.id.0]) };
    let position = b.int_in(SIZE, 0, u64::from(u32::from(whole.ty.count) * whole.ty.width() / part.width()) - 1);
    let alias = Pointer { id: b.moved(ty, first, position), ty: part, ..whole };
    use_alias(b, alias, whole);
}

/// An array that this invocation alone writes, and its length.
fn some_array(b: &mut Builder) -> (Place, u32) {
    let mut scalars = b.number_type();
    if b.dice.chance(70) {
        scalars = scalars.component();
    }
    let len = b.dice.between(2, 5);
    let ty = b.array_of(scalars, len);
    let known = b.find_place(|place| place.is_writable && place.ty == ty);
    let place = match known {
        Some(known) => known,
        None if b.dice.flip() => b.add_member(Table::Outputs, ty, Some(Facts::Unknown)),
        None => b.declare_variable(ty),
    };
    (place, len)
}

fn element(b: &mut Builder, array: Place, position: Value) -> Pointer {
    b.pointer_along(array, &[position], b.member(array.ty, 0))
}

/// Two pointers to elements of one array. The second is reached from the first, by a step of either sign.
fn two_elements(b: &mut Builder) -> [Pointer; 2] {
    let (place, len) = some_array(b);
    let [from, to] = [(); 2].map(|()| b.int_in(SIZE, 0, u64::from(len) - 1));
    let step = match (from.low() == from.high(), to.low() == to.high()) {
        (true, true) => b.splat(SIZE, to.low().wrapping_sub(from.low())),
        _ => b.binary(Op::ISub, to, from),
    };
    // A narrow step is read as signed.
    let step = if b.dice.chance(25) { b.cast(step, Scalar::U32) } else { step };
    let first = element(b, place, from);
    let ty = b.pointer_type(first.class, first.ty);
    [first, Pointer { id: b.moved(ty, first.id, step), ..first }]
}

fn walk(b: &mut Builder, _: Opcode) {
    let [known, alias] = two_elements(b);
    use_alias(b, alias, known);
}

fn compare(b: &mut Builder, op: Opcode) {
    let ids = two_elements(b).map(|pointer| pointer.id.0);
    let result = b.op_with(op, if op_of(op) == Op::PtrDiff { SIZE } else { Ty::BOOL }, &ids, &[], &[]);
    b.keep(result);
}

/// Copies the first few elements of one array over those of another.
fn copy_part(b: &mut Builder, op: Opcode) {
    let (from, len) = some_array(b);
    let to = b.declare_variable(from.ty);
    let (each, count) = (b.extent(b.member(from.ty, 0), Layout::OPENCL), b.int_in(SIZE, 1, len.into()));
    let size = match count.low() == count.high() {
        true => b.splat(SIZE, count.low() * u64::from(each.size)),
        false => b.binary_by(Op::IMul, count, each.size.into()),
    };
    let words =
        [b.pointer_to(to).id.0, b.pointer_to(from).id.0, size.id.0, MemoryAccess::ALIGNED.bits(), each.alignment];
    let stated = b.dice.pick(&[5, 3]);
    b.effect(op_of(op), &words[..stated]);
}

/// A variable whose memory a compiler may give to others before and after.
fn temporary(b: &mut Builder, op: Opcode) {
    let ty = b.stored_type();
    let (value, place) = (b.ordinary(ty), b.variable(ty));
    let variable = b.pointer_to(place).id;
    b.effect(op_of(op), &[variable.0, 0]);
    b.write(place, value);
    let part = b.pointer_into(place);
    let value = b.load(part);
    b.effect(Op::LifetimeStop, &[variable.0, 0]);
    b.keep(value);
}

/// A scalar or a short vector.
fn by_value(b: &mut Builder, _: Opcode) {
    let ty = b.number_type();
    let (ty, facts, mut bytes) = (ty.resized(ty.count.min(4)), Facts::ordinary(ty.scalar), Vec::new());
    for _ in 0..ty.count.next_power_of_two() {
        ty.scalar.push(b.draw(ty.scalar, facts), &mut bytes);
    }
    let type_id = b.type_id(ty);
    let position = b.extra_argument(type_id, Argument::Value(bytes));
    let value = Value { id: b.argument(position), ty, spread: Spread::Uniform, facts };
    b.keep(value);
}

/// Local memory whose size the host gives. After a barrier, an invocation reads the element of another.
fn local_argument(b: &mut Builder, _: Opcode) {
    let (ty, class, invocations) = (b.number_type(), StorageClass::Workgroup, b.plan.workgroup_invocations());
    let size = b.extent(ty, Layout::OPENCL).size * invocations;
    if !b.reserve_workgroup_memory(size) {
        return;
    }
    let pointer_type = b.pointer_type(class, ty);
    let position = b.extra_argument(pointer_type, Argument::Local(size));
    let at = |b: &mut Builder, index: Value| {
        let base = b.argument(position);
        Pointer {
            id: b.moved(pointer_type, base, index),
            class,
            ty,
            layout: None,
            spread: Spread::Varying,
            is_packed: false,
        }
    };
    let (own, value, exchanges) = (b.local_index(), b.ordinary(ty), can_synchronize(b));
    let mut pointer = at(b, own);
    b.store(pointer, value);
    if exchanges {
        b.barrier();
        let other = b.int_in(SIZE, 0, u64::from(invocations) - 1);
        pointer = at(b, other);
    }
    let value = b.load(pointer);
    b.keep(value);
    if exchanges {
        b.barrier();
    }
}
