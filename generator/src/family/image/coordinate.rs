//! Coordinates that surely reach one texel: no device's rounding carries them across a boundary.

use dissent_case::{
    Addressing, Op, Scalar, Varying,
    spirv::{Decoration, StorageClass},
};

use super::texture::{SLOTS, Texture};
use crate::{
    builder::Builder,
    plan::Stage,
    pool::Values,
    types::Ty,
    value::{Spread, Value},
};

/// Where in a texel to aim. Nearest filtering changes texels at their edges, and a gather at their centres.
pub const OFF_EDGES: &[f32] = &[0.5, 0.5, 0.25, 0.75];
pub const OFF_CENTRES: &[f32] = &[0.0, 0.0, 0.25, 0.75];

/// Leaves most of the 16 locations that every device has to other rows.
const MAX_VARYINGS: usize = 6;

impl Builder<'_> {
    pub(super) fn reals(&mut self, numbers: impl Iterator<Item = f32>) -> Value {
        self.literal(Scalar::F32, &numbers.map(|number| Scalar::F32.nearest(number.into())).collect::<Vec<_>>())
    }

    fn uints(&mut self, numbers: &[u32]) -> Value {
        self.literal(Scalar::U32, &numbers.iter().map(|&number| number.into()).collect::<Vec<_>>())
    }

    /// An integer coordinate below `sizes`.
    pub(super) fn texel_within(&mut self, sizes: &[u32]) -> Value {
        if self.dice.chance(30) {
            let (any, sizes) = (self.value(Ty::vector(Scalar::U32, sizes.len() as u8)), self.uints(sizes));
            return self.binary(Op::UMod, any, sizes);
        }
        let parts: Values = sizes.iter().map(|&size| self.int_in(Ty::U32, 0, u64::from(size) - 1)).collect();
        self.construct(Ty::vector(Scalar::U32, parts.len() as u8), &parts)
    }

    /// The next of the texels of a written image that belong to this invocation alone.
    pub(super) fn own_texel(&mut self, at: usize) -> Value {
        let (sizes, slot) = (self.textures[at].sizes(0), self.textures[at].writes % SLOTS);
        self.textures[at].writes += 1;
        let index = self.index();
        let mut rest =
            if slot == 0 { index } else { self.binary_by(Op::IAdd, index, (slot * self.plan.invocations()).into()) };
        let mut parts = Values::new();
        for &size in &sizes[..sizes.len() - 1] {
            parts.push(self.binary_by(Op::UMod, rest, size.into()));
            rest = self.binary_by(Op::UDiv, rest, size.into());
        }
        parts.push(rest);
        self.construct(Ty::vector(Scalar::U32, parts.len() as u8), &parts)
    }

    /// A coordinate in the form that the API takes: a kernel's has no three components, and a shader's integers are
    /// mostly signed.
    pub(super) fn as_coordinate(&mut self, coordinate: Value) -> Value {
        if self.plan.is_kernel() && coordinate.ty.count == 3 {
            let zero = self.splat(coordinate.ty.component(), 0);
            self.joined(coordinate, zero)
        } else if !self.plan.is_kernel() && coordinate.ty.is_int() && self.dice.chance(70) {
            self.cast(coordinate, Scalar::I32)
        } else {
            coordinate
        }
    }

    /// The size of an image at a level, and then its layers.
    pub(super) fn query_size(&mut self, texture: &Texture, level: Value) -> Value {
        if !self.plan.is_kernel() {
            self.require(dissent_case::Capability::ImageQuery);
        }
        let sizes = texture.sizes(0);
        let (ty, image) = (Ty::vector(Scalar::U32, sizes.len() as u8), self.image_of(texture));
        let has_levels = self.plan.is_kernel() || (texture.has_sampler() && !texture.is_buffer);
        let size = match has_levels {
            true => self.op_with(Op::ImageQuerySizeLod, ty, &[image.0], &[level], &[]),
            false => self.op_with(Op::ImageQuerySize, ty, &[image.0], &[], &[]).spreading(Spread::Uniform),
        };
        size.within(1, sizes.into_iter().fold(1, u32::max).into())
    }

    /// An integer coordinate of a texel at level 0, or of one around the image, with the distance that it is too far
    /// along each axis.
    pub(super) fn texel_around(&mut self, texture: &Texture, sizes: &[u32]) -> (Value, u32) {
        if texture.sampler.addressing[0] == Addressing::None || self.dice.flip() {
            return (self.texel_within(sizes), 0);
        }
        let reach = sizes.iter().copied().fold(1, u32::max);
        let margin = self.dice.pick(&[1, 2, reach, 2 * reach + 1]);
        (self.int_in(Ty::vector(Scalar::U32, sizes.len() as u8), 0, u64::from(reach + 2 * margin) - 1), margin)
    }

    /// A float coordinate, without the layer, at one of the `fractions` of a texel of that level.
    pub(super) fn aim(&mut self, texture: &Texture, level: Value, fractions: &[f32]) -> Value {
        let (axes, is_fixed) = (texture.axes(), level.low() == level.high());
        let sizes = &texture.sizes(level.low() as u32)[..axes];
        let fractions: Vec<f32> = (0..axes).map(|_| self.dice.pick(fractions)).collect();
        let can_interpolate = self.plan.stage == Stage::Fragment && self.interface.varyings.len() < MAX_VARYINGS;
        if can_interpolate && is_fixed && texture.sampler.normalized && self.dice.chance(35) {
            return self.interpolated(sizes, &fractions);
        }
        let (texel, margin) = self.texel_around(texture, sizes);
        let whole = self.op(Op::ConvertUToF, texel.ty.with(Scalar::F32), &[texel]);
        let shift = self.reals(fractions.iter().map(|fraction| fraction - margin as f32));
        let position = self.binary(Op::FAdd, whole, shift);
        if !texture.sampler.normalized {
            return position;
        }
        if is_fixed && (self.dice.chance(70) || !super::can_query(self)) {
            let inverses = self.reals(sizes.iter().map(|&size| 1.0 / size as f32));
            return self.binary(Op::FMul, position, inverses);
        }
        let mut size = self.query_size(texture, level);
        if texture.image.layers.is_some() {
            size = self.swizzle(size, &[0, 1][..axes]);
        }
        let size = self.op(Op::ConvertUToF, position.ty, &[size]);
        self.op(Op::FDiv, position.ty, &[position, size])
    }

    /// A fragment input that moves by whole texels from pixel to pixel.
    fn interpolated(&mut self, sizes: &[u32], fractions: &[f32]) -> Value {
        let (ty, location) = (Ty::vector(Scalar::F32, sizes.len() as u8), self.interface.varyings.len() as u32);
        let (mut origin, mut slopes) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (&size, fraction) in sizes.iter().zip(fractions) {
            let steps = [(); 2].map(|()| self.dice.pick(&[1.0, 0.0, 0.0, 2.0, -1.0]));
            // A fragment lies at the centre of its pixel.
            let start = self.dice.signed(-2, size as i32) as f32 + fraction - f32::midpoint(steps[0], steps[1]);
            origin.push(Scalar::F32.nearest((start / size as f32).into()));
            for axis in 0..2 {
                slopes[axis].push(steps[axis] * self.plan.workgroup[axis] as f32 / size as f32);
            }
        }
        self.interface.varyings.push(Varying { location, scalar: Scalar::F32, origin, slopes: Some(slopes) });
        let pointee = self.type_id(ty);
        let variable = self.editor.variable(StorageClass::Input, pointee);
        self.editor.decorate(variable, Decoration::Location, &[location]);
        self.op_with(Op::Load, ty, &[variable.0], &[], &[])
    }

    /// Appends a layer, if the image has them. It is rounded and clamped, so it may lie beside them.
    pub(super) fn with_layer(&mut self, texture: &Texture, position: Value) -> Value {
        let Some(layers) = texture.image.layers else { return position };
        let layer = self.int_in(Ty::U32, 0, layers.into());
        let (layer, shift) = (self.op(Op::ConvertUToF, Ty::F32, &[layer]), self.dice.pick(&[0.0, 0.25, -0.25, -1.0]));
        let layer = if shift == 0.0 { layer } else { self.float_by(Op::FAdd, layer, shift) };
        self.joined(position, layer)
    }

    /// A scalar or vector with one more component.
    pub(super) fn joined(&mut self, head: Value, last: Value) -> Value {
        let mut parts = match self.plan.rarities {
            true => Values::from_slice(&[head]),
            false => (0..head.ty.count.into()).map(|at| self.extract(head, at)).collect(),
        };
        parts.push(last);
        self.construct(head.ty.resized(head.ty.count + 1), &parts)
    }
}
