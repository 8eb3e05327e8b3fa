//! `OpImageGatherQCOM` as two core gathers.
//!
//! The base texel is worked out in the shader, and each gather aims at a corner between four texels, offsets
//! included. The sampler then wraps and borders each texel as it would have, whatever its filter, and no offset
//! limit applies.

use dissent_case::{
    Capability, Index, Inst, Module, Op, Scalar, Type, Words,
    spirv::{Decoration, GlslStd450Op, ImageOperands},
};

use crate::{Builder, Value};

struct Mode {
    /// Whether the base texel is that of linear filtering, and not the nearest.
    linear: bool,
    /// The first texel (i0, j0) of each gather, from the base.
    quads: [[i8; 2]; 2],
    /// The results among the eight gathered texels. A gather gives (0,1), (1,1), (1,0), (0,0).
    picks: [u32; 4],
}

/// 4x1, D, H2 and V2, as in the Vulkan specification's "Texel Gathering".
const MODES: [Mode; 4] = [
    Mode { linear: false, quads: [[0, 0], [2, 0]], picks: [3, 2, 7, 6] },
    Mode { linear: false, quads: [[0, 0], [-1, -1]], picks: [0, 2, 6, 4] },
    Mode { linear: true, quads: [[-1, 0], [1, 0]], picks: [0, 5, 6, 3] },
    Mode { linear: true, quads: [[0, 1], [0, -1]], picks: [0, 1, 6, 7] },
];

pub(super) fn lower(module: &Module) -> Option<Module> {
    let index = Index::new(module);
    let mut b = Builder::new(&index);
    b.capability(Capability::ImageQuery);
    b.rewrite(&mut |b, inst| if inst.op == Op::ImageGatherQCOM { gather(b, inst) } else { None });
    Some(b.finish()).filter(|module| module.body().all(|inst| inst.op != Op::ImageGatherQCOM))
}

fn gather(b: &mut Builder, inst: &Inst) -> Option<()> {
    let mode = MODES.get(usize::try_from(b.index.constant(inst.arg(3))?).ok()?)?;
    let operands = ImageOperands::from_bits_retain(inst.word(4));
    let offsets = ImageOperands::CONST_OFFSET | ImageOperands::OFFSET;
    let kept = operands - offsets;
    if !(ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND | ImageOperands::NONTEMPORAL).contains(kept) {
        return None;
    }
    let Type::SampledImage { image: image_type } = b.index.ty(b.index.type_of(inst.arg(0))) else { return None };
    let Type::Image(description) = b.index.ty(image_type) else { return None };
    let (image, zero) = (b.emit(Op::Image, image_type, &[inst.arg(0)]), b.uint(0));
    b.inherit_decorations(inst.arg(0), image, &[Decoration::NonUniform]);
    let size = b.shaped(Op::ImageQuerySizeLod, Scalar::U32, 2 + u32::from(description.arrayed), &[image.0, zero.0]);
    let size = first_two(b, size);
    let size = b.convert(Op::ConvertUToF, Scalar::F32, size);

    let coordinate = b.value(inst.arg(1)).filter(|coordinate| coordinate.scalar == Scalar::F32)?;
    let plane = first_two(b, coordinate);
    let mut texel = precise(b, Op::FMul, plane, size);
    if mode.linear {
        texel = shifted(b, texel, [-0.5, -0.5]);
    }
    texel = b.glsl(GlslStd450Op::Floor, &[texel]);
    if operands.intersects(offsets) {
        let offset = b.value(inst.arg(5))?;
        let offset = b.convert(Op::ConvertSToF, Scalar::F32, offset);
        texel = precise(b, Op::FAdd, texel, offset);
    }

    let mut gathered = Words::new();
    for quad in mode.quads {
        let corner = shifted(b, texel, quad.map(|step| f64::from(step) + 1.0));
        let mut aim = precise(b, Op::FDiv, corner, size);
        if description.arrayed {
            aim = b.shaped(Op::VectorShuffle, Scalar::F32, 3, &[aim.id.0, coordinate.id.0, 0, 1, 4]);
        }
        gathered.push(gather_component(b, inst, aim, kept)?.id.0);
    }
    gathered.extend(mode.picks);
    b.code.push(Inst::new(Op::VectorShuffle, inst.ty, inst.id, &gathered));
    Some(())
}

/// Vulkan wants a constant component of a core gather, so a computed one selects among four.
fn gather_component(b: &mut Builder, inst: &Inst, aim: Value, operands: ImageOperands) -> Option<Value> {
    let (result, component) = (b.value(inst.id)?, b.value(inst.arg(2))?);
    let one = |b: &mut Builder, component: u32| {
        let words = [inst.word(0), aim.id.0, component, operands.bits()];
        b.like(result, Op::ImageGather, &words[..3 + usize::from(!operands.is_empty())])
    };
    if b.index.constant(component.id).is_some() {
        return Some(one(b, component.id.0));
    }
    (0..4).fold(None, |earlier, number| {
        let constant = b.splat(component, number);
        let texels = one(b, constant.id.0);
        Some(earlier.map_or(texels, |earlier| {
            let is_it = b.compare(Op::IEqual, component, constant);
            b.select(is_it, texels, earlier)
        }))
    })
}

fn first_two(b: &mut Builder, vector: Value) -> Value {
    if vector.count == 2 {
        vector
    } else {
        b.shaped(Op::VectorShuffle, vector.scalar, 2, &[vector.id.0, vector.id.0, 0, 1])
    }
}

fn shifted(b: &mut Builder, texel: Value, by: [f64; 2]) -> Value {
    let by = b.literal(Scalar::F32, &by.map(|step| Scalar::F32.nearest(step)));
    precise(b, Op::FAdd, texel, by)
}

fn precise(b: &mut Builder, op: Op, left: Value, right: Value) -> Value {
    let result = b.binary(op, left, right);
    b.forbid_contraction(result);
    result
}
