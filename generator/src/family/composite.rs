//! Swizzles, and building and taking apart vectors, matrices, arrays and structs.

use dissent_case::{Op, Opcode, Words};
use smallvec::SmallVec;

use super::{Family, always, core};
use crate::{
    Profile,
    builder::Builder,
    pool::Values,
    types::Ty,
    value::{Facts, Value},
};

/// A shuffle component that has no source.
const UNDEFINED: u32 = u32::MAX;

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |plan| if plan.theme == Profile::Swizzle { 120 } else { 16 },
        probes: true,
        rows: &[
            core(&[VectorShuffle], 14, always, shuffle),
            core(&[VectorShuffle], 4, always, shuffle_chain),
            core(&[VectorShuffle], 3, always, swizzled_store),
            core(&[CompositeExtract], 10, always, extract),
            core(&[CompositeInsert], 8, always, insert),
            core(&[CompositeInsert], 3, always, insert_all),
            core(&[CompositeConstruct], 6, always, construct_vector),
            core(&[CompositeConstruct], 4, |b| b.plan.aggregates, construct_any),
            core(&[VectorExtractDynamic], 3, always, extract_dynamic),
            core(&[VectorInsertDynamic], 3, always, insert_dynamic),
            core(&[CopyObject], 2, always, copy),
            core(&[CopyLogical], 1, |b| b.plan.aggregates && b.since(4) && !b.plan.is_kernel(), copy_logical),
        ],
    }
};

fn shuffled(b: &mut Builder, x: Value, count: u8) -> Value {
    let other_type = if !b.plan.rarities || b.dice.flip() { x.ty } else { x.ty.resized(b.any_vector_count()) };
    let [x, y] = match b.dice.below(4) {
        0 | 1 => [x, x],
        2 => [x, b.operand(other_type)],
        _ => [b.operand(other_type), x],
    };
    let sources = u32::from(x.ty.count + y.ty.count);
    let (start, is_run) = (b.dice.below(sources), b.dice.chance(20));
    let position = |at| if is_run { (start + at) % sources } else { b.dice.below(sources) };
    let positions: SmallVec<[u32; 16]> = (0..count.into()).map(position).collect();
    b.op_with(Op::VectorShuffle, x.ty.resized(count), &[], &[x, y], &positions).knowing(x.facts.join(y.facts))
}

fn shuffle(b: &mut Builder, _: Opcode) {
    let (x, count) = (b.some_vector(), b.any_vector_count());
    let result = shuffled(b, x, count);
    b.keep(result);
}

fn shuffle_chain(b: &mut Builder, _: Opcode) {
    let mut x = b.some_vector();
    if b.dice.chance(25) {
        // Through a vector with an undefined component, which the next swizzle leaves out.
        let (gap, sources) = (b.dice.below(4), u32::from(x.ty.count));
        let unused = b.undef(x.ty);
        let missing = b.dice.pick(&[UNDEFINED, sources]);
        let positions = [0, 1, 2, 3].map(|at| if at == gap { missing } else { b.dice.below(sources) });
        let holed = b.op_with(Op::VectorShuffle, x.ty.resized(4), &[], &[x, unused], &positions).knowing(x.facts);
        let positions = [0; 3].map(|_| (gap + b.dice.between(1, 3)) % 4);
        x = b.swizzle(holed, &positions);
    }
    for _ in 0..b.dice.between(1, 3) {
        let count = b.any_vector_count();
        x = shuffled(b, x, count);
    }
    let position = b.dice.below(x.ty.count.into());
    let result = if b.dice.chance(30) { b.extract(x, position) } else { x };
    b.keep(result);
}

/// `v.zx = w`, in both of the ways that glslang has written it.
fn swizzled_store(b: &mut Builder, _: Opcode) {
    let known = b.find_place(|place| place.is_writable && place.ty.is_vector());
    let place = known.unwrap_or_else(|| {
        let ty = b.recent_type(Ty::is_vector).unwrap_or_else(|| b.vector_type());
        b.declare_variable(if ty.is_bool() { ty.with(b.plan.ints[0]) } else { ty })
    });
    let (ty, count) = (place.ty, u32::from(place.ty.count));
    let mut targets: SmallVec<[u32; 16]> = (0..count).collect();
    for at in 1..targets.len() {
        targets.swap(at, b.dice.index(at + 1));
    }
    targets.truncate(b.dice.between(2, count.min(4)) as usize);
    let source = b.ordinary(if b.plan.rarities { ty.resized(targets.len() as u8) } else { ty });
    if b.dice.flip() {
        let (old, mut positions) = (b.read(place), (0..count).collect::<SmallVec<[u32; 16]>>());
        (count..).zip(&targets).for_each(|(from, &to)| positions[to as usize] = from);
        let new = b.op_with(Op::VectorShuffle, ty, &[], &[old, source], &positions);
        b.write(place, new);
    } else {
        for (from, &to) in (0..).zip(&targets) {
            let index = b.uint(to);
            let (pointer, component) = (b.pointer_along(place, &[index], ty.component()), b.extract(source, from));
            b.store(pointer, component);
        }
    }
    if b.probing {
        b.observe(place);
    }
}

fn composite_type(b: &mut Builder) -> Ty {
    Some(b.any_type()).filter(|ty| !ty.is_scalar()).unwrap_or_else(|| b.vector_type())
}

/// Literal indices into a composite, and the type that they lead to.
fn path_into(b: &mut Builder, mut ty: Ty) -> (Words, Ty) {
    let mut path = Words::new();
    while path.is_empty() || (!ty.is_scalar() && b.dice.chance(60)) {
        let position = b.dice.below(b.member_count(ty));
        path.push(position);
        ty = b.member(ty, position);
    }
    (path, ty)
}

fn extract(b: &mut Builder, op: Opcode) {
    let whole = b.some(|ty| !ty.is_scalar(), composite_type);
    let (path, ty) = path_into(b, whole.ty);
    let part = b.op_with(op, ty, &[], &[whole], &path);
    b.keep(part.knowing(if whole.ty.is_aggregate() { Facts::ordinary(ty.scalar) } else { whole.facts }));
}

fn insert(b: &mut Builder, op: Opcode) {
    let mut whole = b.some(|ty| !ty.is_scalar(), composite_type);
    if b.dice.chance(15) {
        whole = b.ordinary_constant(whole.ty);
    }
    for _ in 0..b.dice.pick(&[1, 1, 2, 3]) {
        let (path, ty) = path_into(b, whole.ty);
        let part = if whole.ty.is_vector() { b.operand(ty) } else { b.ordinary(ty) };
        whole = b.op_with(op, whole.ty, &[], &[part, whole], &path).knowing(whole.facts.join(part.facts));
    }
    b.keep(whole);
}

/// Builds a composite member by member from nothing, as compilers of C do.
fn insert_all(b: &mut Builder, op: Opcode) {
    let ty = composite_type(b);
    let (mut whole, count) = (b.undef(ty), b.member_count(ty));
    let start = b.dice.below(count);
    for position in (start..count).chain(0..start) {
        let part = b.ordinary(b.member(ty, position));
        whole = b.op_with(op, ty, &[], &[part, whole], &[position]);
    }
    b.keep(whole.knowing(Facts::ordinary(ty.scalar)));
}

fn construct_vector(b: &mut Builder, _: Opcode) {
    let (first, count) = (b.some_plain(), b.any_vector_count());
    let ty = first.ty.resized(count);
    let mut parts = Values::new();
    if b.dice.chance(25) {
        // The components of one vector, mostly in order: all but a copy.
        for at in 0..u32::from(count) {
            let position = if b.dice.chance(80) { at } else { b.dice.below(16) };
            parts.push(b.extract(first, position % u32::from(first.ty.count)));
        }
    } else {
        let takes_vectors = b.plan.rarities;
        let mut left = count;
        while left > 0 {
            let longest = if takes_vectors { left.min(count - 1) } else { 1 };
            let length = b.dice.pick(&[1, 1, 1, 2, 3, 4]).min(longest);
            let part =
                if parts.is_empty() && first.ty.count <= longest { first } else { b.operand(ty.resized(length)) };
            left -= part.ty.count;
            parts.push(part);
        }
    }
    let result = b.construct(ty, &parts);
    b.keep(result);
}

fn construct_any(b: &mut Builder, _: Opcode) {
    let mut ty = b.aggregate_type();
    let result = if b.dice.chance(30) {
        // From all the members of another, perhaps of a distinct type that looks the same.
        let source = b.value(ty);
        let parts: Values = (0..b.member_count(ty)).map(|at| b.extract(source, at)).collect();
        if b.dice.flip() {
            ty = b.twin(ty);
        }
        b.construct(ty, &parts)
    } else {
        b.assemble(ty)
    };
    b.keep(result);
}

fn extract_dynamic(b: &mut Builder, op: Opcode) {
    let x = b.some_vector();
    let index = b.index_below(x.ty.count.into());
    let result = b.op(op, x.ty.component(), &[x, index]).knowing(x.facts);
    b.keep(result);
}

fn insert_dynamic(b: &mut Builder, op: Opcode) {
    let x = b.some_vector();
    let (component, index) = (b.operand(x.ty.component()), b.index_below(x.ty.count.into()));
    let result = b.op(op, x.ty, &[x, component, index]).knowing(x.facts.join(component.facts));
    b.keep(result);
}

fn copy(b: &mut Builder, op: Opcode) {
    let x = b.some(|_| true, Builder::any_type);
    let result = b.op(op, x.ty, &[x]).knowing(x.facts);
    b.keep(result);
}

fn copy_logical(b: &mut Builder, op: Opcode) {
    let x = b.some(Ty::is_aggregate, Builder::aggregate_type);
    let twin = b.twin(x.ty);
    let result = b.op(op, twin, &[x]);
    b.keep(result);
}
