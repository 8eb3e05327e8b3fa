//! Float arithmetic, comparisons, and the functions that are exact on exact operands.

use dissent_case::{
    Op, Opcode, Scalar,
    spirv::{Decoration, GlslStd450Op as Glsl},
};

use super::{Family, always, core, glsl, in_kernel, in_shader, op_of};
use crate::{
    builder::Builder,
    plan::FloatMode,
    pool::Values,
    types::Ty,
    value::{Facts, Grid, Span, Value},
};

const COMPARISONS: &[Op] = {
    use Op::*;
    &[
        FOrdEqual,
        FUnordEqual,
        FOrdNotEqual,
        FUnordNotEqual,
        FOrdLessThan,
        FUnordLessThan,
        FOrdGreaterThan,
        FUnordGreaterThan,
        FOrdLessThanEqual,
        FUnordLessThanEqual,
        FOrdGreaterThanEqual,
        FUnordGreaterThanEqual,
    ]
};

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |plan| if plan.floats.is_empty() { 0 } else { plan.float_share / 2 + 6 },
        probes: true,
        rows: &[
            core(&[FAdd, FSub, FMul], 14, always, exact_arithmetic),
            core(&[FAdd, FSub, FMul], 2, always, rounded_arithmetic),
            core(&[FDiv], 4, always, divide),
            core(&[FRem, FMod], 1, always, remainder),
            core(&[FNegate], 6, always, negate),
            core(&[VectorTimesScalar], 4, always, scale),
            core(&[Dot], 4, always, dot),
            core(COMPARISONS, 1, always, compare),
            core(&[Select], 3, always, select_by_comparison),
            core(&[IsNan, IsInf], 1, always, classify),
            core(&[IsFinite, IsNormal, SignBitSet], 1, in_kernel, classify),
            core(&[Ordered, Unordered], 1, in_kernel, compare),
            core(&[LessOrGreater], 1, |b| in_kernel(b) && !b.since(6), compare),
            core(&[QuantizeToF16], 1, in_shader, quantize),
            glsl(&[Glsl::FAbs], 4, always, |b, _| {
                let x = b.some_float();
                let result = b.absolute(x);
                b.keep(result);
            }),
            glsl(&[Glsl::Floor, Glsl::Ceil, Glsl::Trunc, Glsl::RoundEven, Glsl::Round], 2, always, round),
            glsl(&[Glsl::FSign, Glsl::Fract], 2, always, unit),
            glsl(&[Glsl::FMin, Glsl::FMax, Glsl::NMin, Glsl::NMax], 2, always, extremum),
            glsl(&[Glsl::FClamp, Glsl::NClamp], 2, always, clamp),
            glsl(&[Glsl::Step], 2, always, step),
            glsl(&[Glsl::Fma, Glsl::FMix], 3, always, multiply_add),
            glsl(&[Glsl::Cross, Glsl::Reflect, Glsl::FaceForward], 1, always, geometric),
            glsl(&[Glsl::Modf, Glsl::ModfStruct, Glsl::Frexp, Glsl::FrexpStruct], 1, always, split),
            glsl(&[Glsl::Ldexp], 1, always, ldexp),
        ],
    }
};

/// Leaves the compiler free, or grants or forbids it something: an exact result is the same either way.
fn decorate_exact(b: &mut Builder, result: Value, operands: [Value; 2]) {
    let fits_half = |value: Value| value.is_on(Grid::limit(Scalar::F16));
    match b.plan.float_mode {
        FloatMode::FastMath(_) if b.dice.flip() => {
            let mode = b.plan.draw_fast_math(&mut b.dice);
            b.fast_math(result, mode);
        }
        _ if b.dice.chance(8) => b.pin(result),
        _ if b.plan.relaxed_precision
            && result.ty.scalar == Scalar::F32
            && fits_half(result)
            && operands.into_iter().all(fits_half) =>
        {
            b.decorate(result, Decoration::RelaxedPrecision);
            // It may then be kept in 16 bits, and so must start no longer expression.
            return b.output(result);
        }
        _ => {}
    }
    b.keep(result);
}

fn exact_arithmetic(b: &mut Builder, op: Opcode) {
    let first = b.some_float();
    let [mut x, mut y] = b.operands_with(first);
    if b.probing {
        let result = b.binary(op, x, y);
        b.pin(result);
        return b.keep(result);
    }
    let overflows = |x: Value, y| !x.knowing(Facts::of_binary(op, x, y)).is_settled();
    if overflows(x, y) {
        x = b.tame(x, Grid::ordinary(x.ty.scalar));
    }
    if overflows(x, y) {
        y = b.tame(y, Grid::ordinary(y.ty.scalar));
    }
    let result = b.binary(op, x, y);
    decorate_exact(b, result, [x, y]);
}

/// A bound on operands whose products stay far from overflow.
pub fn moderate(ty: Ty) -> f32 {
    if ty.scalar == Scalar::F16 { 16.0 } else { 4096.0 }
}

pub fn moderate_float(b: &mut Builder, ty: Ty) -> Value {
    b.float_in(ty, -moderate(ty), moderate(ty))
}

/// An operation that rounds, at times with a second one that must not be fused with it.
fn rounded_arithmetic(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type();
    let (x, y) = (moderate_float(b, ty), moderate_float(b, ty));
    let mut result = b.binary(op, x, y);
    if b.plan.relaxed_precision && ty.scalar == Scalar::F32 && result.span().magnitude() < 16_000.0 && b.dice.flip() {
        b.decorate(result, Decoration::RelaxedPrecision);
        // It may be computed in 16 bits, even where 32 would be exact.
        let margin = [result, x, y].iter().map(|value| value.span().magnitude()).sum::<f32>() / 256.0;
        result = result.about(result.span().low - margin, result.span().high + margin);
    }
    b.pin(result);
    if b.dice.flip() {
        let (second, other) = (b.dice.pick(&[Op::FAdd, Op::FSub]), moderate_float(b, ty));
        let z = b.dice.pick(&[x, y, other, other]);
        result = b.binary(second, result, z);
        b.pin(result);
    }
    b.keep(result);
}

fn divide(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type();
    let operands = if b.probing && b.plan.is_kernel() {
        [b.value(ty), b.operand(ty)]
    } else {
        [moderate_float(b, ty), b.nonzero_float(ty, 0.125, moderate(ty))]
    };
    let bound = operands[0].span().magnitude() * 8.0;
    let result = b.op(op, ty, &operands).about(-bound, bound);
    if b.dice.flip() {
        b.pin(result);
    }
    b.keep(result);
}

fn remainder(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type();
    let operands = [b.float_in(ty, -16.0, 16.0), b.nonzero_float(ty, 0.75, 8.0)];
    let result = b.op(op, ty, &operands).about(-9.0, 9.0);
    b.keep(result);
}

fn negate(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let result = b.op(op, x.ty, &[x]).knowing(Facts::Float(x.span().negated()));
    b.keep(result);
}

fn vector_type(b: &mut Builder) -> Ty {
    let ty = b.likely_float_type();
    if ty.count > 1 { ty } else { ty.resized(b.any_vector_count()) }
}

fn scale(b: &mut Builder, op: Opcode) {
    let ty = vector_type(b);
    let [x, factor] = [ty, ty.component()].map(|ty| b.exact(ty, Grid::ordinary(ty.scalar)));
    let result = b.binary(op, x, factor);
    b.keep(result);
}

fn dot(b: &mut Builder, op: Opcode) {
    let mut ty = vector_type(b);
    // OpenCL C's `dot` takes at most four components.
    if b.plan.is_kernel() {
        ty = ty.resized(ty.count.min(4));
    }
    let [x, y] = [(); 2].map(|()| b.exact(ty, Grid::factor(ty.scalar, ty.count.into())));
    let result = b.op(op, ty.component(), &[x, y]).spanning(x.span().times(y.span()).summed(ty.count.into()));
    b.keep(result);
}

fn compare(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let [x, y] = b.operands_with(x);
    let result = b.test(op_of(op), x, y);
    if b.dice.chance(20) {
        // The opposite comparison is another one, where NaNs count.
        let opposite = b.op(Op::LogicalNot, result.ty, &[result]);
        return b.keep(opposite);
    }
    b.keep(result);
}

fn select_by_comparison(b: &mut Builder, _: Opcode) {
    let x = b.some_float();
    let ([x, y], comparison) = (b.operands_with(x), b.dice.pick(COMPARISONS));
    let condition = b.test(comparison, x, y);
    let result = if b.dice.flip() { b.select(condition, x, y) } else { b.select(condition, y, x) };
    b.keep(result);
}

fn classify(b: &mut Builder, op: Opcode) {
    // Exact operands would give one answer only, or for the sign of a zero none.
    let ty = b.likely_float_type();
    let x = b.input(ty, Facts::Unknown);
    let result = b.op(op, ty.boolean(), &[x]);
    b.output(result);
}

fn quantize(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type().with(Scalar::F32);
    let x = b.float_in(ty, -60_000.0, 60_000.0);
    let bound = x.span().magnitude() * 1.01;
    let result = b.op(op, ty, &[x]).about(-bound, bound);
    b.keep(result);
}

/// A result that is exact if the operand is.
fn leaf_of(result: Value, operand: Value, low: f32, high: f32, fraction: u8) -> Value {
    if operand.is_settled() { result.spanning(Span::leaf(low, high, fraction)) } else { result }
}

fn fraction_of(x: Value) -> u8 {
    x.span().grid.map_or(0, |grid| grid.fraction)
}

fn round(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let (result, low, high) = (b.op(op, x.ty, &[x]), x.span().low.floor(), x.span().high.ceil());
    // `Round` may take a half either way.
    b.keep(if op == Opcode::Glsl(Glsl::Round) { result.about(low, high) } else { leaf_of(result, x, low, high, 0) });
}

fn unit(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let result = b.op(op, x.ty, &[x]);
    b.keep(if op == Opcode::Glsl(Glsl::FSign) {
        leaf_of(result, x, -1.0, 1.0, 0)
    } else {
        leaf_of(result, x, 0.0, 1.0, fraction_of(x))
    });
}

fn extremum(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let operands = b.operands_with(x);
    let result = b.op(op, x.ty, &operands).knowing(Facts::of_all(&operands));
    b.keep(result);
}

fn clamp(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let [least, most] = if b.dice.flip() {
        b.dice.pick(&[[0.0, 1.0], [-1.0, 1.0], [0.0, 1.0], [-0.5, 6.0], [2.0, 2.0]]).map(|bound| b.real(x.ty, bound))
    } else {
        let bounds = [b.ordinary(x.ty), b.ordinary(x.ty)];
        [Glsl::FMin, Glsl::FMax].map(|op| b.op(op, x.ty, &bounds).knowing(Facts::of_all(&bounds)))
    };
    let result = b.op(op, x.ty, &[x, least, most]).knowing(Facts::of_all(&[x, least, most]));
    b.keep(result);
}

fn step(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let operands = b.operands_with(x);
    let result = b.op(op, x.ty, &operands);
    b.keep(leaf_of(result, x, 0.0, 1.0, 0));
}

fn multiply_add(b: &mut Builder, op: Opcode) {
    let (ty, is_exact) = (b.likely_float_type(), !b.probing && b.dice.chance(85));
    let operands: Values = (0..3)
        .map(|_| if is_exact { b.exact(ty, Grid::factor(ty.scalar, 4)) } else { moderate_float(b, ty) })
        .collect();
    let [x, y, z] = [0, 1, 2].map(|at| operands[at].span());
    let span = if op == Opcode::Glsl(Glsl::Fma) {
        x.times(y).plus(z)
    } else {
        // Large enough for both x (1 - a) + y a and x + (y - x) a.
        x.times(Span::leaf(1.0, 1.0, 0).plus(z.negated())).plus(y.times(z))
    };
    let result = b.op(op, ty, &operands).spanning(span);
    b.keep(result);
}

fn geometric(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type();
    let ty = ty.resized(if op == Opcode::Glsl(Glsl::Cross) { 3 } else { ty.count.min(4) });
    let grid = if op == Opcode::Glsl(Glsl::Reflect) { Grid::new(2.0, 1) } else { Grid::factor(ty.scalar, 4) };
    let [x, y, z] = [(); 3].map(|()| b.exact(ty, grid));
    let product = x.span().times(y.span());
    let either_sign = |span: Span| span.join(span.negated());
    let result = match op {
        Opcode::Glsl(Glsl::Cross) => b.op(op, ty, &[x, y]).spanning(either_sign(product).summed(2)),
        Opcode::Glsl(Glsl::Reflect) => {
            let span = x.span().plus(either_sign(product.summed(2 * u32::from(ty.count)).times(y.span())));
            b.op(op, ty, &[x, y]).spanning(span)
        }
        _ => b.op(op, ty, &[x, y, z]).spanning(either_sign(x.span())),
    };
    b.keep(result);
}

fn split(b: &mut Builder, op: Opcode) {
    let is_modf = matches!(op, Opcode::Glsl(Glsl::Modf | Glsl::ModfStruct));
    let mut x = b.some_float();
    if !is_modf && !b.probing {
        // A zero has no exponent to check.
        let small = b.tame(x, Grid::ordinary(x.ty.scalar));
        let size = b.absolute(small);
        x = b.float_by(Op::FAdd, size, 0.25);
    }
    let second_type = if is_modf { x.ty } else { x.ty.with(Scalar::I32) };
    let [first, second] = if matches!(op, Opcode::Glsl(Glsl::Modf | Glsl::Frexp)) {
        let variable = b.variable(second_type);
        let pointer = b.pointer_to(variable);
        [b.op_with(op, x.ty, &[], &[x], &[pointer.id.0]), b.load(pointer).knowing(Facts::Unknown)]
    } else {
        let pair_type = b.pair_type(x.ty, second_type);
        let pair = b.raw(op, pair_type, &[x.id.0]);
        b.split_pair(pair, [x.ty, second_type], x.spread)
    };
    if is_modf {
        b.keep(leaf_of(first, x, -1.0, 1.0, fraction_of(x)));
        b.keep(leaf_of(second, x, x.span().low.floor(), x.span().high.ceil(), 0));
    } else {
        b.keep(first.about(-1.0, 1.0));
        b.keep(second);
    }
}

fn ldexp(b: &mut Builder, op: Opcode) {
    let ty = b.likely_float_type();
    let reach = if ty.scalar == Scalar::F16 { 8 } else { b.dice.pick(&[8, 100]) };
    let (x, shifted) = (moderate_float(b, ty), b.int_in(ty.with(Scalar::I32), 0, 2 * reach));
    let exponent = b.binary_by(Op::ISub, shifted, reach);
    let result = b.op(op, ty, &[x, exponent]);
    b.keep(result);
}
