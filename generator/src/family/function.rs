//! The functions of GLSL.std.450 that are held to a precision, each within the domain where it has one.

use dissent_case::{Opcode, Scalar, spirv::GlslStd450Op as Glsl};

use super::{Family, always, glsl};
use crate::{
    builder::Builder,
    pool::Values,
    types::Ty,
    value::{Grid, Value},
};

pub const FAMILY: Family = {
    use Glsl::*;
    Family {
        weight: |plan| if plan.has_matrices() { 3 } else { 0 },
        probes: true,
        rows: &[
            glsl(&[Radians, Degrees, Sin, Cos, Tan, Asin, Acos, Atan, Atan2], 2, always, elementary),
            glsl(&[Sinh, Cosh, Tanh, Asinh, Acosh, Atanh], 1, always, elementary),
            glsl(&[Pow, Exp, Log, Exp2, Log2, Sqrt, InverseSqrt], 3, always, elementary),
            glsl(&[SmoothStep], 2, always, smooth_step),
            glsl(&[Length, Distance, Normalize], 2, always, length),
            glsl(&[Refract], 1, always, refract),
        ],
    }
};

type Interval = (f32, f32);

/// The interval of each operand, and one that holds the result.
fn domain(op: Glsl, is_half: bool) -> (&'static [Interval], Interval) {
    use Glsl::*;
    match op {
        Radians => (&[(-720.0, 720.0)], (-13.0, 13.0)),
        Degrees => (&[(-8.0, 8.0)], (-460.0, 460.0)),
        Sin | Cos => (&[(-3.125, 3.125)], (-1.0, 1.0)),
        Tan => (&[(-1.375, 1.375)], (-6.0, 6.0)),
        Asin | Acos | Atanh => (&[(-0.9375, 0.9375)], (-3.25, 3.25)),
        Atan => (&[(-64.0, 64.0)], (-1.625, 1.625)),
        Atan2 => (&[(-16.0, 16.0), (0.125, 16.0)], (-3.25, 3.25)),
        Sinh | Cosh | Tanh => (&[(-4.0, 4.0)], (-28.0, 28.0)),
        Asinh => (&[(-4.0, 16.0)], (-4.0, 4.0)),
        Acosh => (&[(1.125, 16.0)], (0.0, 4.0)),
        Pow => (&[(0.25, 6.0), (-3.0, 3.0)], (0.0, 220.0)),
        Exp | Exp2 if is_half => (&[(-6.0, 6.0)], (0.0, 410.0)),
        Exp | Exp2 => (&[(-20.0, 20.0)], (0.0, 5e8)),
        Log | Log2 => (&[(0.0625, 4096.0)], (-4.0, 12.0)),
        Sqrt => (&[(0.0625, 4096.0)], (0.25, 64.0)),
        _ => (&[(0.0625, 4096.0)], (0.0, 4.0)),
    }
}

fn elementary(b: &mut Builder, opcode: Opcode) {
    let Opcode::Glsl(op) = opcode else { return };
    let mut ty = b.likely_float_type();
    if ty.scalar == Scalar::F64 && !matches!(op, Glsl::Sqrt | Glsl::InverseSqrt) {
        ty = ty.with(Scalar::F32);
    }
    let (intervals, (low, high)) = domain(op, ty.scalar == Scalar::F16);
    let mut operands: Values = intervals.iter().map(|&(low, high)| b.float_in(ty, low, high)).collect();
    if op == Glsl::Atan2 && b.dice.flip() {
        // The left half plane, away from the cut along its axis.
        operands = Values::from_slice(&[b.nonzero_float(ty, 0.125, 16.0), b.float_in(ty, -16.0, -0.125)]);
    }
    let result = b.op(op, ty, &operands).about(low, high);
    b.keep(result);
}

fn smooth_step(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type();
    let operands = [b.float_in(ty, -4.0, 0.0), b.float_in(ty, 1.0, 4.0), b.float_in(ty, -5.0, 5.0)];
    let result = b.op(op, ty, &operands).about(0.0, 1.0);
    b.keep(result);
}

fn short_vector_type(b: &mut Builder) -> Ty {
    let ty = b.likely_float_type();
    ty.resized(ty.count.min(4))
}

fn length(b: &mut Builder, op: Opcode) {
    let ty = short_vector_type(b);
    let x = b.nonzero_float(ty, 0.25, 16.0);
    let result = match op {
        Opcode::Glsl(Glsl::Normalize) => b.op(op, ty, &[x]).about(-1.0, 1.0),
        Opcode::Glsl(Glsl::Length) => b.op(op, ty.component(), &[x]).about(0.0, 32.0),
        _ => {
            let y = if x.span().high > 0.0 { b.float_in(ty, -16.0, 0.0) } else { b.float_in(ty, 0.0, 16.0) };
            b.op(op, ty.component(), &[x, y]).about(0.0, 64.0)
        }
    };
    b.keep(result);
}

fn refract(b: &mut Builder, op: Opcode) {
    let ty = short_vector_type(b);
    let [incident, normal]: [Value; 2] = [(); 2].map(|()| b.exact(ty, Grid::new(1.0, 1)));
    // With a ratio other than 1, what is under the root is never 0 for vectors on this grid.
    let ratio = b.dice.pick(&[0.5, 0.75, 1.5]);
    let ratio = b.real(ty.component(), ratio);
    let result = b.op(op, ty, &[incident, normal, ratio]).about(-16.0, 16.0);
    b.keep(result);
}
