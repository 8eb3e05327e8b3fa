//! Instructions that go through a sampler.

use dissent_case::{Capability, Encoding, Op, Opcode, Scalar, spirv::ImageOperands};

use super::{
    can_query,
    coordinate::{OFF_CENTRES, OFF_EDGES},
    operands::Operands,
    texture::{Texture, Usage, Wish},
};
use crate::{
    builder::Builder,
    family::op_of,
    types::Ty,
    value::{Facts, Grid, Span, Value},
};

pub fn sample(b: &mut Builder, op: Opcode) {
    let op = op_of(op);
    let [is_implicit, is_projective, compares] = ["Implicit", "Proj", "Dref"].map(|part| op.name().contains(part));
    let has_gradients = !is_implicit && !b.plan.is_kernel() && b.dice.chance(15);
    // Derivatives leave the level of detail open.
    let has_one_level = is_implicit || has_gradients;
    let wish = Wish {
        is_no_array: is_projective,
        is_normalized: is_projective || has_one_level,
        has_one_level,
        ..Wish::image()
    };
    let Some(at) = b.texture(if compares { Usage::Compared } else { Usage::Sampled }, wish) else { return };
    let (texture, mut optional) = (b.textures[at], Operands::default());

    let level = if has_one_level { b.uint(0) } else { explicit_level(b, &texture, &mut optional) };
    if is_implicit && b.dice.chance(25) {
        optional.add(ImageOperands::BIAS, &[b.exact(Ty::F32, Grid::new(2.0, 2))]);
    } else if has_gradients {
        let ty = Ty::vector(Scalar::F32, texture.axes() as u8);
        optional.add(ImageOperands::GRAD, &[(); 2].map(|()| b.exact(ty, Grid::new(2.0, 3))));
    }
    if !b.plan.is_kernel() && texture.sampler.normalized && b.dice.chance(30) {
        optional
            .add(ImageOperands::CONST_OFFSET, &[b.constant_offset(texture.axes(), b.plan.device.limits.texel_offset)]);
    }
    optional.state_signedness(b, &texture);

    let mut operands = vec![coordinate(b, &texture, level)];
    operands.extend(compares.then(|| reference_depth(b, &texture, !is_projective)));
    if is_projective {
        let divisor = b.dice.pick(&[2.0, 1.0, 0.5, 4.0, 3.0, -2.0]);
        operands.iter_mut().for_each(|operand| *operand = b.float_by(Op::FMul, *operand, divisor));
        let divisor = b.real(Ty::F32, divisor);
        operands[0] = b.joined(operands[0], divisor);
    }
    b.frame.is_collective |= is_implicit;
    let (ty, facts) = match (compares, texture.is_filtered()) {
        (true, true) => (Ty::F32, Facts::Float(Span::inexact(-0.125, 1.125))),
        (true, false) => (Ty::F32, Facts::Float(Span::leaf(0.0, 1.0, 0))),
        (false, is_blended) => (b.texel_type(&texture), texture.facts(is_blended)),
    };
    let handle = b.sampled_image_of(&texture);
    let texel = b.image_op(op, ty, handle, &operands, optional);
    b.keep(texel.knowing(facts));
}

/// Adds the `Lod` operand, and gives the level that it selects.
fn explicit_level(b: &mut Builder, texture: &Texture, optional: &mut Operands) -> Value {
    let (levels, sampler) = (texture.image.levels, texture.sampler);
    let (least, most) = (sampler.min_lod as u32, (sampler.max_lod as u32).min(levels - 1));
    let (level, detail) = if b.plan.is_kernel() || !sampler.normalized {
        (b.uint(0), b.real(Ty::F32, 0.0))
    } else if least < most && can_query(b) && b.dice.flip() {
        let level = b.int_in(Ty::U32, least.into(), most.into());
        (level, b.op(Op::ConvertUToF, Ty::F32, &[level]))
    } else {
        let (asked, fraction) = (b.dice.below(levels + 1), b.dice.pick(&[0.0, 0.0, 0.25, -0.25]));
        (b.uint(asked.clamp(least, most)), b.real(Ty::F32, asked as f32 + fraction))
    };
    optional.add(ImageOperands::LOD, &[detail]);
    level
}

fn coordinate(b: &mut Builder, texture: &Texture, level: Value) -> Value {
    let takes_integers = b.plan.is_kernel() && !texture.sampler.normalized && !texture.is_filtered();
    let coordinate = if takes_integers && b.dice.flip() {
        let (texel, margin) = b.texel_around(texture, &texture.sizes(0));
        if margin == 0 { texel } else { b.binary_by(Op::ISub, texel, margin.into()) }
    } else {
        let position = b.aim(texture, level, OFF_EDGES);
        b.with_layer(texture, position)
    };
    b.as_coordinate(coordinate)
}

/// Depths are eighths. A reference lies between two of them, or on one if it `is_exact` and the format holds them.
fn reference_depth(b: &mut Builder, texture: &Texture, is_exact: bool) -> Value {
    let eighths = b.int_in(Ty::U32, 0, 7);
    let eighths = b.op(Op::ConvertUToF, Ty::F32, &[eighths]);
    let depth = b.float_by(Op::FMul, eighths, 0.125);
    let may_tie = is_exact && texture.image.format.encoding == Encoding::Float32;
    if may_tie && b.dice.flip() { depth } else { b.float_by(Op::FAdd, depth, 0.0625) }
}

pub fn gather(b: &mut Builder, op: Opcode) {
    let (op, wish) = (op_of(op), Wish { is_2d: true, is_normalized: true, ..Wish::image() });
    let Some(at) = b.texture(if op == Op::ImageDrefGather { Usage::Compared } else { Usage::Sampled }, wish) else {
        return;
    };
    let (texture, level) = (b.textures[at], b.uint(0));
    let mode = (op == Op::ImageGatherQCOM).then(|| b.dice.below(4));
    let position = b.aim(&texture, level, if matches!(mode, Some(0 | 1)) { OFF_EDGES } else { OFF_CENTRES });
    let mut operands = vec![b.with_layer(&texture, position)];
    let facts = if op == Op::ImageDrefGather {
        operands.push(reference_depth(b, &texture, true));
        Facts::Float(Span::leaf(0.0, 1.0, 0))
    } else {
        let stored = texture.image.format.channels.count() as u32;
        let reach = if b.dice.chance(25) { 4 } else { stored };
        let component = b.dice.below(reach);
        operands.push(b.splat(Ty::of(Scalar::I32), component.into()));
        texture.facts(false)
    };
    if let Some(mode) = mode {
        b.require(if mode == 0 { Capability::ImageGatherLinearQCOM } else { Capability::ImageGatherExtendedModesQCOM });
        operands.push(b.splat(Ty::of(Scalar::I32), mode.into()));
    }
    let mut optional = gather_offsets(b, mode.is_none());
    optional.state_signedness(b, &texture);
    let handle = b.sampled_image_of(&texture);
    let texels = b.image_op(op, b.texel_type(&texture), handle, &operands, optional);
    b.keep(texels.knowing(facts));
}

fn gather_offsets(b: &mut Builder, may_take_four: bool) -> Operands {
    let (mut optional, (least, most)) = (Operands::default(), b.plan.device.limits.gather_offset);
    match b.dice.below(6) {
        2 | 3 => optional.add(ImageOperands::CONST_OFFSET, &[b.constant_offset(2, (least, most))]),
        4 if b.try_require(Capability::ImageGatherExtended) => {
            let (least, most) = if b.dice.flip() { (least, most) } else { (least.max(-4), most.min(3)) };
            let raised = b.int_in(Ty::vector(Scalar::I32, 2), 0, most.abs_diff(least).into());
            optional.add(ImageOperands::OFFSET, &[b.binary_by(Op::ISub, raised, least.unsigned_abs().into())]);
        }
        5 if may_take_four && b.try_require(Capability::ImageGatherExtended) => {
            let offsets = [(); 4].map(|()| b.constant_offset(2, (least, most)));
            let ty = b.array_of(offsets[0].ty, 4);
            optional.add(ImageOperands::CONST_OFFSETS, &[b.constant_of(ty, &offsets)]);
        }
        _ => {}
    }
    optional
}
