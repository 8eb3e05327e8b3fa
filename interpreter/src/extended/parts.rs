//! Functions of a float and an integer, and functions that take a float apart into two results.

use dissent_case::{Api, Scalar};

use super::{
    FIRST,
    common::{at_ends, ends},
};
use crate::{
    Result,
    decode::Decoder,
    float::{Env, Format, Real, Site, reals, settle},
    machine::{Action, action},
    memory::Transfer,
    registers::Operand,
    value::Value,
};

/// Applies `function` to each component of a float and a signed integer.
pub fn with_integer(
    d: &mut Decoder,
    site: Site,
    function: fn(&Env, Real, i64) -> Option<Real>,
) -> Result<Option<Action>> {
    let (result, operands, env) = (d.result(site.inst)?, d.operands::<2>(site.inst, FIRST)?, site.env);
    action(move |m| {
        m.map(result, operands, |values| {
            let known = Real::of(values[0], env.scalar).zip(values[1].exact());
            let real = known.and_then(|(x, bits)| function(&env, x, operands[1].scalar.sign_extend(bits)));
            Ok(settle(real, env.scalar, &values))
        })
    })
}

/// GLSL.std.450's `Ldexp`, which is undefined for a large exponent and may give zero for a small one.
pub fn glsl_ldexp(env: &Env, x: Real, power: i64) -> Option<Real> {
    let least = i64::from(env.format.min_exponent);
    let scaled = env.formula().scale(x, power).filter(|_| power <= 2 - least)?;
    Some(if power < least { scaled.hull(Real::ZERO) } else { scaled })
}

pub fn ilogb(d: &mut Decoder, site: Site) -> Result<Option<Action>> {
    let (result, operands, env) = (d.result(site.inst)?, d.operands::<1>(site.inst, FIRST)?, site.env);
    // What zero and NaN give is the device's choice.
    let exponent = move |x: Value| {
        let x = env.input(Real::of(x, env.scalar)?).filter(|x| !x.nan && !x.contains(0.0))?;
        Some(libm::ilogb(x.low)).filter(|&exponent| exponent == libm::ilogb(x.high))
    };
    action(move |m| m.map(result, operands, |values| Ok(integer(exponent(values[0]), result.scalar, &values))))
}

fn integer(number: Option<i32>, scalar: Scalar, operands: &[Value]) -> Value {
    number.map_or_else(|| Value::unknown(operands), |number| Value::Exact(i64::from(number) as u64 & scalar.mask()))
}

/// Two results for each component. A second one that is an integer travels as the float of the same value.
pub type Parts = [Option<Real>; 2];

/// Where the second result goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Second {
    /// Through the last operand.
    Pointer,
    /// Into the second member of the result.
    Member,
}

/// A function of one float gets it twice.
pub fn split(
    d: &mut Decoder,
    site: Site,
    second: Second,
    function: fn(&Env, [Real; 2]) -> Option<Parts>,
) -> Result<Option<Action>> {
    let Site { inst, env, .. } = site;
    let last = inst.args.len() - 1 - usize::from(second == Second::Pointer);
    let (result, operands) = (d.result(inst)?, [d.operand(inst.arg(FIRST))?, d.operand(inst.arg(last))?]);
    let count = operands[0].count;
    let (others, target) = match second {
        Second::Member => {
            let scalar = d.shape(d.index.member(inst.ty, 1).unwrap_or_default())?.0;
            (Operand { first: result.reg(count), count, scalar, ..result }, None)
        }
        Second::Pointer => {
            let pointer = inst.arg(last + 1);
            (d.allocate(d.pointee(pointer)?.layout.ty)?, Some(Transfer::new(d, pointer, &[])?))
        }
    };
    let id = inst.id;
    action(move |m| {
        m.each_lane(|m, lane| {
            for position in 0..count {
                let values = operands.map(|operand| m.regs.get(operand.reg(position), lane));
                let [main, other] = reals(&values, env.scalar).and_then(|x| function(&env, x)).unwrap_or_default();
                let other = match others.scalar.is_float() {
                    true => settle(other, others.scalar, &values),
                    false => integer(other.filter(|n| n.is_point()).map(|n| n.low as i32), others.scalar, &values),
                };
                m.regs.set(result.reg(position), lane, settle(main, env.scalar, &values));
                m.regs.set(others.reg(position), lane, other);
            }
            Ok(())
        })?;
        target.as_ref().map_or(Ok(()), |target| target.store(m, others, id))
    })
}

pub fn modf(env: &Env, [x, _]: [Real; 2]) -> Option<Parts> {
    let x = env.operand(x)?.leaf();
    let whole = x.map_rising(f64::trunc);
    let fraction = match whole.low == whole.high || x.is_only_nan() {
        true => x.map_rising(|x| if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x)),
        false => Real { low: if x.low < 0.0 { -1.0 } else { -0.0 }, high: f64::from(x.high > 0.0), ..x },
    };
    Some([env.result(fraction), env.result(whole)])
}

pub fn frexp(env: &Env, [x, _]: [Real; 2]) -> Option<Parts> {
    let x = env.operand(x)?.leaf();
    if x.is_only_nan() || (x.is_point() && (x.low == 0.0 || x.low.is_infinite())) {
        let is_specified = env.api == Api::OpenCl || x.is_finite();
        return is_specified.then(|| [env.result(x), Some(Real::point(0.0))]);
    }
    let [(low, exponent), (high, other)] = [x.low, x.high].map(libm::frexp);
    let is_decided = x.is_finite() && !x.contains(0.0) && exponent == other;
    is_decided.then(|| [env.result(Real::between(low, high)), Some(Real::point(exponent.into()))])
}

/// OpenCL's `fract`, which stays below 1.
pub fn fract(env: &Env, [x, _]: [Real; 2]) -> Option<Parts> {
    let below_one = 1.0 - Format::of(env.scalar).epsilon() / 2.0;
    let fraction = match ends(env.input(x)?) {
        Some([low, high]) if low == 0.0 || !low.is_finite() => {
            let edge = |x: f64| Real::point(if x.is_nan() { x } else { 0f64.copysign(x) });
            env.result(edge(low).hull(edge(high)))
        }
        _ => env.fraction(x).map(|fraction| fraction.map_rising(|fraction| fraction.min(below_one))),
    };
    Some([fraction, env.whole(x, f64::floor)])
}

pub fn remquo(env: &Env, [x, y]: [Real; 2]) -> Option<Parts> {
    // Only the low seven bits of the quotient are promised.
    let quotient = at_ends(env.input(x)?, env.input(y)?, |x, y| match libm::remquo(x, y) {
        (rest, _) if rest.is_nan() => Some(Real::point(0.0)),
        (_, quotient) => ((x / y).abs() < 127.0).then(|| Real::point(quotient.into())),
    });
    Some([env.exactly(x, y, libm::remainder), quotient])
}

/// The value of `lgamma_r` has no stated accuracy, but the sign of the gamma function is checked.
pub fn lgamma_r(env: &Env, [x, _]: [Real; 2]) -> Option<Parts> {
    let x = env.input(x).filter(|x| x.is_finite())?;
    let sign = match x.low > 0.0 {
        true => 1.0,
        false if !x.is_point() => return None,
        false if x.low.fract() == 0.0 => 0.0,
        false => libm::lgamma_r(x.low).1.into(),
    };
    Some([None, Some(Real::point(sign))])
}
