//! OpenCL.std's vector loads and stores.

use dissent_case::{
    Argument, Capability, Id, Opcode, ResourceKind, Scalar,
    spirv::{FPRoundingMode, OpenclStd100Op as Cl, StorageClass},
};

use super::{for_kernels, has_room};
use crate::{
    builder::Builder,
    family::{Family, always, opencl},
    sample::Sampler,
    types::Ty,
    value::{Facts, Span, Spread, Value},
};

/// The elements of a buffer that is loaded from.
const SOURCE_LEN: u32 = 96;
/// Every device takes eight arguments in constant memory.
const MAX_SOURCES: usize = 5;

pub const FAMILY: Family = {
    use Cl::*;
    Family {
        weight: |plan| for_kernels(plan, 6),
        probes: true,
        rows: &[
            opencl(&[vloadn], 10, always, load),
            opencl(&[vload_half, vload_halfn, vloada_halfn], 2, has_halves, load),
            opencl(&[vstoren], 6, has_room, store),
            opencl(&[vstoren], 6, |b| !b.probing, through_private_memory),
            opencl(&[vstore_half, vstore_halfn, vstorea_halfn], 1, |b| has_halves(b) && has_room(b), store),
            opencl(&[vstore_half_r, vstore_halfn_r, vstorea_halfn_r], 2, |b| has_halves(b) && has_room(b), store),
            opencl(&[prefetch], 1, always, hint),
        ],
    }
};

fn has_halves(b: &Builder) -> bool {
    !b.plan.floats.is_empty() && b.offers(Capability::Float16Buffer)
}

/// How an instruction sees memory.
struct Transfer {
    /// The type of the value, and that of an element in memory.
    ty: Ty,
    element: Scalar,
    /// In elements.
    stride: u32,
    /// How many elements into its buffer the pointer leads: most of these instructions need no more alignment.
    skew: u32,
}

impl Transfer {
    fn draw(b: &mut Builder, op: Opcode) -> Self {
        let name = op.to_string();
        let (converts, is_aligned) = (name.contains("half"), name.contains("a_half"));
        let count = if name.trim_end_matches("_r").ends_with('n') { b.any_vector_count() } else { 1 };
        let scalar = match converts {
            true if name.starts_with("vstore") && b.plan.floats.contains(&Scalar::F64) => {
                b.dice.pick(&[Scalar::F32, Scalar::F64])
            }
            true => Scalar::F32,
            false => b.number_type().scalar,
        };
        Self {
            ty: Ty::vector(scalar, count),
            element: if converts { Scalar::F16 } else { scalar },
            stride: if is_aligned { count.next_power_of_two() } else { count }.into(),
            skew: if is_aligned { 0 } else { b.dice.pick(&[0, 0, 1, 3]) },
        }
    }

    fn pointer(&self, b: &mut Builder, class: StorageClass, argument: usize) -> Id {
        let (ty, base) = (b.pointer_type(class, Ty::of(self.element)), b.argument(argument));
        let skew = b.splat(Ty::of(Scalar::U64), self.skew.into());
        if self.skew == 0 { base } else { b.moved(ty, base, skew) }
    }
}

/// A read-only buffer of ordinary values: its class, and its position among the arguments.
fn source(b: &mut Builder, element: Scalar) -> Option<(StorageClass, usize)> {
    let known = b.arguments.sources.iter().find(|source| source.0 == element);
    if known.is_some() || b.arguments.sources.len() >= MAX_SOURCES {
        return known.map(|source| (source.1, source.2));
    }
    let (mut dice, mut bytes) = (b.dice.fork(), Vec::new());
    for _ in 0..SOURCE_LEN {
        element.push(
            Sampler { hints: &b.hints, specials: false }.bits(&mut dice, element, Facts::ordinary(element)),
            &mut bytes,
        );
    }
    let class =
        b.dice.pick(&[StorageClass::CrossWorkgroup, StorageClass::CrossWorkgroup, StorageClass::UniformConstant]);
    let (buffer, ty) = (
        b.add_resource("elements", ResourceKind::Buffer { element }, bytes, false),
        b.pointer_type(class, Ty::of(element)),
    );
    let position = b.add_argument(ty, Argument::Resource(buffer));
    b.arguments.sources.push((element, class, position));
    Some((class, position))
}

fn load_from(b: &mut Builder, op: Opcode, transfer: &Transfer, pointer: Id, vectors: u32) {
    let offset = b.int_in(Ty::of(Scalar::U64), 0, u64::from(vectors) - 1);
    let tail = [pointer.0, transfer.ty.count.into()];
    let loaded = b.op_with(op, transfer.ty, &[], &[offset], &tail[..1 + usize::from(transfer.ty.is_vector())]);
    b.keep(loaded.knowing(Facts::ordinary(transfer.element)).spreading(Spread::Varying));
}

fn load(b: &mut Builder, op: Opcode) {
    let transfer = Transfer::draw(b, op);
    let Some((class, argument)) = source(b, transfer.element) else { return };
    let pointer = transfer.pointer(b, class, argument);
    load_from(b, op, &transfer, pointer, (SOURCE_LEN - transfer.skew) / transfer.stride);
}

fn store_to(b: &mut Builder, op: Opcode, value: Value, offset: Value, pointer: Id) {
    let mut words = vec![value.id.0, offset.id.0, pointer.0];
    if op.to_string().ends_with("_r") {
        words
            .push(b.dice.pick(&[FPRoundingMode::RTE, FPRoundingMode::RTZ, FPRoundingMode::RTP, FPRoundingMode::RTN])
                as u32);
    }
    let void = b.void();
    b.raw(op, void, &words);
}

/// Each invocation has the room of one vector in a new buffer, so that a store that is too wide shows.
fn store(b: &mut Builder, op: Opcode) {
    let (transfer, class) = (Transfer::draw(b, op), StorageClass::CrossWorkgroup);
    let Transfer { ty, element, stride, skew } = transfer;
    let value = if element == ty.scalar || b.dice.flip() {
        b.value(ty)
    } else {
        b.source(ty, Facts::Float(Span::inexact(-70_000.0, 70_000.0)))
    };
    let bytes = vec![0x3c; (stride * b.plan.invocations() + skew + 1) as usize * element.bytes()];
    let (buffer, pointer_type) = (
        b.add_resource("stored", ResourceKind::Buffer { element }, bytes, true),
        b.pointer_type(class, Ty::of(element)),
    );
    let argument = b.extra_argument(pointer_type, Argument::Resource(buffer));
    let (pointer, index) = (transfer.pointer(b, class, argument), b.index());
    let offset = b.cast(index, Scalar::U64);
    store_to(b, op, value, offset, pointer);
}

/// A store into a private array and a load of another length from it, which may overlap in any way.
fn through_private_memory(b: &mut Builder, op: Opcode) {
    let stored = Transfer::draw(b, op);
    let count = b.any_vector_count();
    let loaded = Transfer { ty: stored.ty.resized(count), stride: count.into(), ..stored };
    let len = stored.stride.max(loaded.stride) + b.dice.below(6);
    let array = b.array_of(stored.ty.component(), len);
    let (initial, place) = (b.ordinary_constant(array), b.variable(array));
    b.write(place, initial);
    let first = b.uint(0);
    let pointer = b.pointer_along(place, &[first], stored.ty.component()).id;
    let (value, offset) = (b.ordinary(stored.ty), b.int_in(Ty::of(Scalar::U64), 0, u64::from(len / stored.stride) - 1));
    store_to(b, op, value, offset, pointer);
    load_from(b, Opcode::OpenCl(Cl::vloadn), &loaded, pointer, len / loaded.stride);
}

fn hint(b: &mut Builder, op: Opcode) {
    let Some((StorageClass::CrossWorkgroup, argument)) = source(b, Scalar::U32) else { return };
    let (pointer, count, void) = (b.argument(argument), b.int_in(Ty::of(Scalar::U64), 0, SOURCE_LEN.into()), b.void());
    b.raw(op, void, &[pointer.0, count.id.0]);
}
