//! OpenCL.std on floats. The `native_` functions and `lgamma` promise no accuracy, so nothing could be checked of them.

use dissent_case::{Op, Opcode, Scalar, spirv::OpenclStd100Op as Cl};

use super::for_kernels;
use crate::{
    builder::Builder,
    family::{Family, always, opencl},
    types::Ty,
    value::{Facts, Grid, Span, Value},
};

type Interval = (f32, f32);

const WIDE: Interval = (-100.0, 100.0);
const POSITIVE: Interval = (0.015625, 100.0);
const UNIT: Interval = (-1.0, 1.0);
const SMALL: Interval = (-6.0, 6.0);

pub const FAMILY: Family = {
    use Cl::*;
    Family {
        weight: |plan| for_kernels(plan, if plan.floats.is_empty() { 0 } else { 20 }),
        probes: true,
        rows: &[
            opencl(&[fabs, sign], 4, always, exact::<1>),
            opencl(&[floor, ceil, trunc, round, rint], 3, always, exact::<1>),
            opencl(&[fmin, fmax], 4, always, exact::<2>),
            opencl(&[fmin_common, fmax_common, minmag, maxmag, fdim, step], 2, always, exact::<2>),
            opencl(&[fma, mad], 5, always, multiply_add),
            opencl(&[fclamp], 3, always, clamp),
            opencl(&[fmod, remainder, remquo], 2, always, divide),
            opencl(&[copysign, nextafter], 1, always, |b, op| of_points(b, op, [WIDE; 2], None)),
            opencl(&[fract, modf, frexp, sincos, lgamma_r], 1, always, in_two_parts),
            opencl(&[ldexp, pown, rootn], 1, always, with_integer),
            opencl(&[ilogb, nan], 1, always, across_types),
            opencl(&[logb], 1, always, |b, op| of_points(b, op, [POSITIVE], Some((-7.0, 7.0)))),
            opencl(&[sin, cos, half_sin, half_cos], 1, always, |b, op| of_range(b, op, WIDE, UNIT)),
            opencl(&[sinpi, cospi], 1, always, |b, op| of_points(b, op, [WIDE], Some(UNIT))),
            opencl(&[tan, tanpi, half_tan], 1, always, |b, op| of_points(b, op, [SMALL], None)),
            opencl(&[asin, acos, asinpi, acospi], 1, always, |b, op| of_points(b, op, [UNIT], Some((-2.0, 3.25)))),
            opencl(&[atan, atanpi, tanh, erf, erfc, asinh, cbrt, radians], 1, always, |b, op| {
                of_range(b, op, WIDE, SMALL)
            }),
            opencl(&[exp, exp2, expm1, sinh, half_exp, half_exp2], 1, always, |b, op| {
                of_range(b, op, SMALL, (-202.0, 404.0))
            }),
            opencl(&[exp10, half_exp10, degrees], 1, always, |b, op| of_range(b, op, (-2.5, 2.5), (-144.0, 317.0))),
            opencl(&[cosh, tgamma], 1, always, |b, op| of_points(b, op, [SMALL], None)),
            opencl(&[log, log2, log10, log1p, half_log, half_log2, half_log10], 1, always, |b, op| {
                of_range(b, op, POSITIVE, (-7.0, 7.0))
            }),
            opencl(&[sqrt, rsqrt, half_sqrt, half_rsqrt, half_recip], 1, always, |b, op| {
                of_range(b, op, POSITIVE, (0.0, 65.0))
            }),
            opencl(&[acosh], 1, always, |b, op| of_points(b, op, [(1.0, 100.0)], Some((0.0, 6.0)))),
            opencl(&[atanh], 1, always, |b, op| of_points(b, op, [UNIT], None)),
            opencl(&[atan2, atan2pi, hypot], 1, always, |b, op| of_points(b, op, [WIDE; 2], Some((-4.0, 142.0)))),
            opencl(&[pow, powr, half_powr], 1, always, |b, op| of_points(b, op, [POSITIVE, SMALL], None)),
            opencl(&[half_divide], 1, always, |b, op| of_points(b, op, [WIDE, POSITIVE], None)),
            opencl(&[mix], 1, always, |b, op| of_points(b, op, [SMALL, SMALL, (0.0, 1.0)], Some((-6.5, 6.5)))),
            opencl(&[smoothstep], 1, always, |b, op| {
                of_points(b, op, [(-6.0, 0.0), (0.5, 6.0), SMALL], Some((0.0, 1.0)))
            }),
            opencl(&[length, distance, normalize, cross], 2, always, geometric),
            opencl(&[fast_length, fast_distance, fast_normalize], 1, always, geometric),
        ],
    }
};

fn name(op: Opcode) -> Cl {
    let Opcode::OpenCl(name) = op else { unreachable!("every row here is of OpenCL.std") };
    name
}

/// Some functions exist, or have a stated accuracy, for singles only.
fn type_for(b: &mut Builder, op: Opcode) -> Ty {
    let (ty, number) = (b.likely_float_type(), name(op) as u32);
    let is_among = |first: Cl, last: Cl| (first as u32..=last as u32).contains(&number);
    let is_single = is_among(Cl::half_cos, Cl::half_tan)
        || is_among(Cl::fast_distance, Cl::fast_normalize)
        || matches!(name(op), Cl::mix | Cl::smoothstep);
    if is_single { ty.with(Scalar::F32) } else { ty }
}

/// A float that the reference knows as one number, so that any function of it is checked.
fn point(b: &mut Builder, ty: Ty, (low, high): Interval) -> Value {
    if b.probing || b.dice.flip() {
        return b.source(ty, Facts::Float(Span::inexact(low, high)));
    }
    let x = b.value(ty);
    b.clamp(x, low, high)
}

/// In a probe, often the whole range of the type: OpenCL specifies the results at its edges.
fn goes_to_edges(b: &mut Builder, op: Opcode) -> bool {
    use Cl::*;
    b.probing && !matches!(name(op), mix | smoothstep | half_sin | half_cos | half_tan) && b.dice.flip()
}

fn of_points<const N: usize>(b: &mut Builder, op: Opcode, domains: [Interval; N], range: Option<Interval>) {
    let (ty, is_unbounded) = (type_for(b, op), goes_to_edges(b, op));
    let operands = domains.map(|domain| if is_unbounded { b.source(ty, Facts::Unknown) } else { point(b, ty, domain) });
    let result = b.op(op, ty, &operands);
    b.keep(range.filter(|_| !is_unbounded).map_or(result, |(low, high)| result.about(low, high)));
}

/// For a function whose result the reference bounds even where it knows the operand only as a range.
fn of_range(b: &mut Builder, op: Opcode, (low, high): Interval, range: Interval) {
    if b.probing {
        return of_points(b, op, [(low, high)], Some(range));
    }
    let ty = type_for(b, op);
    let x = b.float_in(ty, low, high);
    let result = b.op(op, ty, &[x]).about(range.0, range.1);
    b.keep(result);
}

/// Functions that round nothing.
fn exact<const N: usize>(b: &mut Builder, op: Opcode) {
    let mut operands = [b.some_float(); N];
    let ty = operands[0].ty;
    operands[1..].iter_mut().for_each(|operand| *operand = b.operand(ty));
    operands.swap(0, b.dice.index(2 * N).saturating_sub(N));
    let (result, x, y) = (b.op(op, ty, &operands), operands[0].span(), operands[N - 1].span());
    let span = match name(op) {
        _ if !operands.iter().all(|operand| operand.is_settled()) => return b.keep(result),
        Cl::fabs => x.absolute(),
        Cl::sign | Cl::step => Span::leaf(-1.0, 1.0, 0),
        Cl::floor | Cl::ceil | Cl::trunc | Cl::round | Cl::rint => Span::leaf(x.low.floor(), x.high.ceil(), 0),
        Cl::fdim => x.plus(y.negated()).join(Span::leaf(0.0, 0.0, 0)),
        _ => x.join(y),
    };
    b.keep(result.spanning(span));
}

fn multiply_add(b: &mut Builder, op: Opcode) {
    if b.probing || b.dice.chance(30) {
        return of_points(b, op, [(-20.0, 20.0); 3], Some((-420.0, 420.0)));
    }
    let ty = b.likely_float_type();
    let [x, y, z] = [(); 3].map(|()| b.exact(ty, Grid::factor(ty.scalar, 2)));
    let result = b.op(op, ty, &[x, y, z]).spanning(x.span().times(y.span()).plus(z.span()));
    b.keep(result);
}

fn clamp(b: &mut Builder, op: Opcode) {
    let x = b.some_float();
    let ends = [(); 2].map(|()| b.exact(x.ty, Grid::ordinary(x.ty.scalar)));
    let [least, most] = [Cl::fmin, Cl::fmax].map(|order| b.op(order, x.ty, &ends));
    let result = b.op(op, x.ty, &[x, least, most]).knowing(x.facts.join(Facts::of_all(&ends)));
    b.keep(result);
}

/// Runs an instruction whose last operand points to where its second result goes.
fn with_second(b: &mut Builder, op: Opcode, operands: &[Value], second: Ty) -> [Value; 2] {
    let place = b.variable(second);
    let pointer = b.pointer_to(place);
    let first = b.op_with(op, operands[0].ty, &[], operands, &[pointer.id.0]);
    [first, b.load(pointer).knowing(Facts::Unknown)]
}

/// A remainder is exact.
fn divide(b: &mut Builder, op: Opcode) {
    if b.probing && name(op) != Cl::remquo {
        return of_points(b, op, [WIDE, POSITIVE], Some(WIDE));
    }
    let ty = b.likely_float_type();
    let [x, y] = [(); 2].map(|()| b.exact(ty, Grid::new(8.0, 2)));
    let (size, sign) = (b.absolute(y), b.dice.pick(&[1.0, 1.0, -1.0]));
    let size = b.float_by(Op::FAdd, size, 0.25);
    let y = if sign < 0.0 { b.op(Op::FNegate, ty, &[size]) } else { size };
    let rest = if name(op) == Cl::remquo {
        let [rest, quotient] = with_second(b, op, &[x, y], ty.with(Scalar::U32));
        b.output(quotient);
        rest
    } else {
        b.op(op, ty, &[x, y])
    };
    b.keep(rest.spanning(Span::leaf(-8.25, 8.25, 2)));
}

fn in_two_parts(b: &mut Builder, op: Opcode) {
    let ty = type_for(b, op);
    let (second, domain) = match name(op) {
        Cl::frexp => (ty.with(Scalar::U32), b.dice.pick(&[POSITIVE, (-100.0, -0.015625)])),
        Cl::lgamma_r => (ty.with(Scalar::U32), b.dice.pick(&[POSITIVE, (-0.875, -0.125), (-1.875, -1.125)])),
        _ => (ty, WIDE),
    };
    let x = if second.is_float() && goes_to_edges(b, op) { b.source(ty, Facts::Unknown) } else { point(b, ty, domain) };
    let [first, second] = with_second(b, op, &[x], second);
    // Of `lgamma_r`, only the sign is specified.
    if name(op) != Cl::lgamma_r {
        b.output(first);
    }
    b.output(second);
}

fn with_integer(b: &mut Builder, op: Opcode) {
    let ty = type_for(b, op);
    let x = if goes_to_edges(b, op) { b.source(ty, Facts::Unknown) } else { point(b, ty, SMALL) };
    let reach = if name(op) == Cl::ldexp { b.dice.pick(&[8, 32, 160, 1100]) } else { 6 };
    let raised = b.int_in(ty.with(Scalar::U32), 0, 2 * reach);
    let n = b.binary_by(Op::ISub, raised, reach);
    let result = b.op(op, ty, &[x, n]);
    b.keep(result);
}

fn across_types(b: &mut Builder, op: Opcode) {
    let ty = type_for(b, op);
    let (operand, result_type) = if name(op) == Cl::nan {
        (b.operand(ty.unsigned()), ty)
    } else {
        (point(b, ty, POSITIVE), ty.with(Scalar::U32))
    };
    let result = b.op(op, result_type, &[operand]);
    b.output(result);
}

fn geometric(b: &mut Builder, op: Opcode) {
    let ty = type_for(b, op);
    let ty = ty.resized(if name(op) == Cl::cross { b.dice.pick(&[3, 4]) } else { ty.count.min(4) });
    let (count, result_type, domain) = match name(op) {
        Cl::cross => (2, ty, SMALL),
        Cl::normalize | Cl::fast_normalize => (1, ty, b.dice.pick(&[(0.25, 6.0), (-6.0, -0.25)])),
        Cl::distance | Cl::fast_distance => (2, ty.component(), SMALL),
        _ => (1, ty.component(), SMALL),
    };
    let operands: Vec<Value> = (0..count).map(|_| point(b, ty, domain)).collect();
    let result = b.op(op, result_type, &operands).about(-73.0, 73.0);
    b.keep(result);
}
