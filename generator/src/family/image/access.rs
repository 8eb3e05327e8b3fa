//! Instructions that name a texel by integers, and queries.

use dissent_case::{
    Capability, Encoding, Op, Opcode, Scalar,
    spirv::{FPFastMathMode, ImageOperands, Scope, StorageClass},
};

use super::{
    can_query,
    operands::Operands,
    texture::{Texture, Usage, Wish},
};
use crate::{
    builder::Builder,
    family::op_of,
    plan::{FloatMode, Stage},
    pool::Values,
    types::Ty,
    value::{Facts, Grid, Spread, Value},
};

pub fn fetch(b: &mut Builder, _: Opcode) {
    let Some(at) = b.texture(Usage::Sampled, Wish::default()) else { return };
    let (texture, mut optional) = (b.textures[at], Operands::default());
    let level = b.int_in(Ty::U32, 0, u64::from(texture.image.levels) - 1);
    let mut coordinate = if level.low() < level.high() && can_query(b) {
        let size = b.query_size(&texture, level);
        let any = b.value(size.ty);
        b.binary(Op::UMod, any, size)
    } else {
        b.texel_within(&texture.sizes(level.high() as u32))
    };
    if !texture.is_buffer {
        optional.add(ImageOperands::LOD, &[level]);
    }
    if !texture.is_buffer && texture.image.layers.is_none() && b.dice.chance(30) {
        let offset = b.constant_offset(texture.axes(), b.plan.device.limits.texel_offset);
        optional.add(ImageOperands::CONST_OFFSET, &[offset]);
        coordinate = b.op(Op::ISub, offset.ty, &[coordinate, offset]);
    }
    let texel = load(b, Op::ImageFetch, &texture, coordinate, optional);
    b.keep(texel);
}

pub fn read(b: &mut Builder, _: Opcode) {
    let usage = if b.plan.is_kernel() && b.dice.flip() { Usage::Sampled } else { Usage::Read };
    let Some(at) = b.texture(usage, Wish::default()) else { return };
    let texture = b.textures[at];
    let coordinate = b.texel_within(&texture.sizes(0));
    let texel = load(b, Op::ImageRead, &texture, coordinate, Operands::default());
    b.keep(texel);
}

fn load(b: &mut Builder, op: Op, texture: &Texture, coordinate: Value, mut optional: Operands) -> Value {
    optional.state_signedness(b, texture);
    let (coordinate, image) = (b.as_coordinate(coordinate), b.image_of(texture));
    b.image_op(op, b.texel_type(texture), image, &[coordinate], optional).knowing(texture.facts(false))
}

fn store(b: &mut Builder, texture: &Texture, coordinate: Value, texel: Value, optional: Operands) {
    let (coordinate, image) = (b.as_coordinate(coordinate), b.image_of(texture));
    b.effect(Op::ImageWrite, &[&[image.0, coordinate.id.0, texel.id.0], &optional.words()[..]].concat());
}

pub fn write(b: &mut Builder, _: Opcode) {
    let Some(at) = b.texture(Usage::Written, Wish::default()) else { return };
    let (texture, mut optional) = (b.textures[at], Operands::default());
    let (ty, encoding) = (b.texel_type(&texture), texture.image.format.encoding);
    let (stored, is_stated) = (encoding.storage(), optional.state_signedness(b, &texture));
    let texel = match encoding {
        Encoding::Float32 => b.exact(ty, Grid::ordinary(Scalar::F32)),
        Encoding::Float16 => b.float_in(ty, -1000.0, 1000.0),
        _ if texture.is_float() => b.float_in(ty, -1.25, 1.25),
        // An integer that does not fit saturates in OpenCL, and is undefined in Vulkan.
        _ if stored.width() == 32 || (b.plan.is_kernel() && is_stated && b.dice.flip()) => b.value(ty),
        _ if stored.is_signed() => {
            let any = b.value(ty);
            b.narrowed(any, stored.width())
        }
        _ => b.int_in(ty, 0, stored.mask()),
    };
    let coordinate = b.own_texel(at);
    store(b, &texture, coordinate, texel, optional);
    // What a helper invocation stores is lost.
    if texture.is_two_way
        && b.plan.stage == Stage::Compute
        && encoding.sampled().width() == stored.width()
        && b.dice.flip()
    {
        let again = load(b, Op::ImageRead, &texture, coordinate, Operands::default());
        b.keep(again.knowing(Facts::ordinary(ty.scalar)));
    }
}

/// Scales one image to the size of another, as programs do: by a quotient that may well fall on the edge of a texel.
pub fn scale(b: &mut Builder, _: Opcode) {
    let wish = Wish { is_2d: true, is_no_array: true, is_picture: true, ..Wish::image() };
    let Some(source) = b.texture(Usage::Sampled, Wish { is_normalized: true, has_one_level: true, ..wish }) else {
        return;
    };
    let Some(target) = b.texture(Usage::Written, wish) else { return };
    let (pixel, level) = (b.own_texel(target), b.uint(0));
    let [source, target] = [source, target].map(|at| b.textures[at]);
    let (size, is_centred) = (b.query_size(&target, level), b.dice.flip());
    let is_fast = b.plan.is_kernel() && b.plan.float_mode != FloatMode::ContractionOff && b.dice.chance(70);
    let quotient = |axis| {
        let [position, size] = [pixel, size].map(|whole| {
            let part = b.extract(whole, axis);
            b.op(Op::ConvertUToF, Ty::F32, &[part])
        });
        let position = if is_centred { b.float_by(Op::FAdd, position, 0.5) } else { position };
        let quotient = b.op(Op::FDiv, Ty::F32, &[position, size]);
        if is_fast {
            b.fast_math(quotient, FPFastMathMode::FAST);
        }
        quotient
    };
    let parts: Values = (0..2).map(quotient).collect();
    let coordinate = b.construct(Ty::vector(Scalar::F32, 2), &parts);
    let (mut optional, handle) = (Operands::default(), b.sampled_image_of(&source));
    optional.add(ImageOperands::LOD, &[b.real(Ty::F32, 0.0)]);
    let texel = b.image_op(Op::ImageSampleExplicitLod, b.texel_type(&source), handle, &[coordinate], optional);
    store(b, &target, pixel, texel, Operands::default());
}

pub fn update(b: &mut Builder, op: Opcode) {
    use Op::*;
    let known =
        b.textures.iter().find_map(|texture| if let Usage::Updated(op) = texture.usage { Some(op) } else { None });
    let atomic =
        known.unwrap_or_else(|| b.dice.pick(&[AtomicIAdd, AtomicUMax, AtomicSMin, AtomicXor, AtomicOr, AtomicAnd]));
    let Some(at) = b.texture(Usage::Updated(atomic), Wish::default()) else { return };
    let texture = b.textures[at];
    let (ty, coordinate) = (b.texel_type(&texture).component(), b.texel_within(&texture.sizes(0)));
    let (coordinate, operand, pointee) = (b.as_coordinate(coordinate), b.value(ty), b.type_id(ty));
    let (pointer_type, zero) = (b.editor.pointer(StorageClass::Image, pointee), b.uint(0).id.0);
    let pointer = b.raw(op, pointer_type, &[b.variable_of(&texture).0, coordinate.id.0, zero]);
    let scope = b.uint(Scope::Device as u32);
    b.op_with(atomic, ty, &[pointer.0, scope.id.0, zero], &[operand], &[]);
}

pub fn query(b: &mut Builder, op: Opcode) {
    let op = op_of(op);
    let (usage, wish) = match op {
        Op::ImageQuerySize => (b.dice.pick(&[Usage::Read, Usage::Written]), Wish::default()),
        _ if b.plan.is_kernel() => (b.dice.pick(&[Usage::Sampled, Usage::Sampled, Usage::Written]), Wish::image()),
        _ => (Usage::Sampled, Wish::image()),
    };
    let Some(at) = b.texture(usage, wish) else { return };
    let texture = b.textures[at];
    let result = if matches!(op, Op::ImageQuerySize | Op::ImageQuerySizeLod) {
        let level = b.int_in(Ty::U32, 0, u64::from(texture.image.levels) - 1);
        let level = if b.plan.is_kernel() { b.uint(0) } else { level };
        b.query_size(&texture, level)
    } else {
        if !b.plan.is_kernel() {
            b.require(Capability::ImageQuery);
        }
        let image = b.image_of(&texture);
        b.op_with(op, Ty::U32, &[image.0], &[], &[]).spreading(Spread::Uniform)
    };
    b.keep(result);
}
