//! What only fragment shaders have: stage inputs and derivatives.

use dissent_case::{
    Capability, Id, Op, Opcode, Scalar, Varying,
    spirv::{BuiltIn, Decoration, GlslStd450Op as Glsl, StorageClass},
};

use super::{Family, always, core, glsl, op_of};
use crate::{
    builder::Builder,
    plan::Stage,
    types::Ty,
    value::{Facts, Grid, Spread, Value},
};

/// Fewer than the 16 that every device has, since the position takes some.
const MAX_VARYINGS: usize = 12;
/// Of an interpolated input at the origin, and of what it gains along each axis.
const REACH: Grid = Grid::new(4.0, 2);

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |plan| if plan.stage == Stage::Fragment { 8 } else { 0 },
        probes: true,
        rows: &[
            core(&[Load], 10, has_room, flat),
            core(&[Load], 5, has_room, interpolated),
            glsl(&[Glsl::InterpolateAtCentroid, Glsl::InterpolateAtSample], 1, can_interpolate, interpolated),
            core(&[Load], 3, always, built_in),
            core(
                &[DPdx, DPdy, Fwidth, DPdxFine, DPdyFine, FwidthFine, DPdxCoarse, DPdyCoarse, FwidthCoarse],
                1,
                has_whole_quads,
                derivative,
            ),
        ],
    }
};

fn has_room(b: &Builder) -> bool {
    b.interface.varyings.len() < MAX_VARYINGS
}

fn can_interpolate(b: &Builder) -> bool {
    has_room(b) && b.offers(Capability::InterpolationFunction)
}

fn has_whole_quads(b: &Builder) -> bool {
    b.frame.is_uniform() && b.offers(Capability::DerivativeControl)
}

fn declare(b: &mut Builder, ty: Ty, origin: Facts, slopes: Option<[Vec<f32>; 2]>) -> Id {
    let (location, pointee) = (b.interface.varyings.len() as u32, b.type_id(ty));
    let variable = b.editor.variable(StorageClass::Input, pointee);
    b.editor.decorate(variable, Decoration::Location, &[location]);
    let origin = (0..ty.count).map(|_| b.draw(ty.scalar, origin)).collect();
    b.interface.varyings.push(Varying { location, scalar: ty.scalar, origin, slopes });
    variable
}

fn flat(b: &mut Builder, op: Opcode) {
    let ty = b.number_type();
    let is_kept =
        ty.width() == 32 || (ty.width() == 16 && b.dice.flip() && b.try_require(Capability::StorageInputOutput16));
    let ty = Ty::vector(if is_kept { ty.scalar } else { Scalar::I32 }, ty.count.min(4));
    let variable = declare(b, ty, Facts::ordinary(ty.scalar), None);
    b.editor.decorate(variable, Decoration::Flat, &[]);
    let id = b.op_with(op, ty, &[variable.0], &[], &[]).id;
    b.keep(Value::ordinary(id, ty));
}

fn interpolated(b: &mut Builder, op: Opcode) {
    let (ty, facts) = (Ty::vector(Scalar::F32, b.any_count().min(4)), Facts::Float(REACH.span()));
    let slopes = [(); 2].map(|()| (0..ty.count).map(|_| f32::from_bits(b.draw(ty.scalar, facts) as u32)).collect());
    let variable = declare(b, ty, facts, Some(slopes));
    if let Some(qualifier) = b.dice.pick(&[None, None, Some(Decoration::NoPerspective), Some(Decoration::Centroid)]) {
        b.editor.decorate(variable, qualifier, &[]);
    }
    let sample = (op == Opcode::Glsl(Glsl::InterpolateAtSample)).then(|| b.splat(Ty::of(Scalar::I32), 0));
    if op_of(op) != Op::Load {
        b.require(Capability::InterpolationFunction);
    }
    let result = b.op_with(op, ty, &[variable.0], sample.as_slice(), &[]).spreading(Spread::Varying);
    b.keep(result.about(-4.0 * REACH.size, 4.0 * REACH.size));
}

fn built_in(b: &mut Builder, _: Opcode) {
    let value = if b.dice.chance(20) {
        b.built_in(BuiltIn::FrontFacing)
    } else {
        let (coordinate, positions) =
            (b.built_in(BuiltIn::FragCoord), b.dice.pick::<&[u32]>(&[&[0], &[1], &[0, 1], &[1, 0, 0]]));
        b.swizzle(coordinate, positions)
    };
    b.keep(value);
}

fn derivative(b: &mut Builder, op: Opcode) {
    b.require(Capability::DerivativeControl);
    b.frame.is_collective = true;
    let ty = Ty::vector(Scalar::F32, b.any_count().min(4));
    let x = b.ordinary(ty);
    let bound = 4.0 * x.span().magnitude();
    let result = b.op(op, ty, &[x]).about(-bound, bound);
    b.keep(result);
}
