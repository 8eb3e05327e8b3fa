//! Interpolated inputs and derivatives.

use dissent_case::{Inst, Op, Varying};

use super::format::{Direction, Format};
use super::{Env, Real, settle};
use crate::Result;
use crate::decode::Decoder;
use crate::machine::{Action, action};
use crate::value::Value;

/// Vulkan, "Floating-Point Computation": operations outside shaders are accurate to about 1 part in 10^5.
pub const FIXED_FUNCTION_ERROR: f64 = 1e-5;

/// One component of a fragment input, at the centre of `pixel` in attachments of `size`.
pub fn interpolate(varying: &Varying, component: usize, pixel: [i64; 2], size: [u32; 2]) -> Value {
    let Some(&bits) = varying.origin.get(component) else { return Value::Poison };
    let Some(slopes) = &varying.slopes else { return Value::Exact(bits) };
    let origin = varying.scalar.to_f64(bits);
    let slopes = [0, 1].map(|axis| f64::from(slopes[axis].get(component).copied().unwrap_or(0.0)));
    let gain = |axis: usize| slopes[axis] * (pixel[axis] as f64 + 0.5) / f64::from(size[axis]);
    // The triangle that covers the attachments reaches twice as far, and its corners hold rounded values.
    let largest = origin.abs() + 2.0 * (slopes[0].abs() + slopes[1].abs());
    let format = Format::of(varying.scalar);
    let error = largest * (FIXED_FUNCTION_ERROR + 2.0 * format.epsilon()) + format.min_normal();
    let range = Real::point(origin + gain(0) + gain(1)).widened(error);
    let range = Real::between(format.round(range.low, Direction::Down), format.round(range.high, Direction::Up));
    if largest < format.max && range.is_finite() { Value::Real(range) } else { Value::Unsettled }
}

/// The difference along `axis` in a quad (top left, top right, bottom left, bottom right): of the row or column that
/// holds the corner `own`, or of either.
pub fn derivative(env: &Env, quad: [Option<Real>; 4], axis: usize, own: Option<usize>) -> Option<Real> {
    let (step, across) = (1 << axis, 2 >> axis);
    let formula = env.formula();
    let from = |start: usize| formula.sub(quad[start + step]?, quad[start]?);
    match own {
        Some(corner) => from(corner & across),
        None => Some(from(0)?.hull(from(across)?)),
    }
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, [source]) = (d.result(inst)?, d.operands(inst, 0)?);
    let (op, env) = (inst.op, d.floats.env(d.index, inst, result.scalar));
    d.needs_convergence = true;
    let is_fine = matches!(op, Op::DPdxFine | Op::DPdyFine | Op::FwidthFine);
    let evaluate = move |values: [Value; 4], own: Option<usize>| {
        let along = |axis| derivative(&env, values.map(|value| Real::of(value, env.scalar)), axis, own);
        match op {
            Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => along(0),
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => along(1),
            _ => env.formula().add(along(0)?.abs(), along(1)?.abs()),
        }
    };
    action(move |m| {
        m.each_lane(|m, lane| {
            let quad = m.quad(lane);
            for component in 0..result.count {
                let value = quad.map_or(Value::Unsettled, |quad| {
                    let values = quad.map(|lane| m.regs.get(source.reg(component), lane));
                    let own = quad.iter().position(|&other| other == lane).filter(|_| is_fine);
                    settle(evaluate(values, own), env.scalar, &values)
                });
                m.regs.set(result.reg(component), lane, value);
            }
            Ok(())
        })
    })
}
