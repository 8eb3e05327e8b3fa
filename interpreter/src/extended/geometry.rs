//! Lengths, directions and reflections.

use dissent_case::{Api, Scalar};
use smallvec::{SmallVec, smallvec};

use super::ulp::spread;
use crate::float::{Env, Order, Real, Reals, Relation, Unrounded, corners};

/// An operand of a function on whole vectors.
type Vector<'a> = &'a [Option<Real>];
type Known = SmallVec<[Real; 4]>;

/// The components as the instruction's formula sees them, if all are known.
fn known(env: &Env, vector: Vector) -> Option<Known> {
    vector.iter().map(|&x| Some(env.entering(env.operand(x?)?))).collect()
}

fn dot(env: &Env, a: &[Real], b: &[Real]) -> Option<Real> {
    env.formula().dot(a.iter().copied().zip(b.iter().copied()))
}

pub fn cross(env: &Env, [a, b]: [Vector; 2]) -> Option<Reals> {
    let (a, b, formula) = (known(env, a.get(..3)?)?, known(env, b.get(..3)?)?, env.formula());
    let largest = a.iter().chain(&b).map(|x| x.magnitude()).fold(0.0, f64::max);
    let component = |i: usize, j: usize| {
        let difference = env.result(formula.sub(formula.mul(a[i], b[j])?, formula.mul(a[j], b[i])?)?)?;
        let is_final = env.api == Api::Vulkan || difference.is_point();
        if is_final { Some(difference) } else { env.within_products(difference, largest, 3) }
    };
    Some(smallvec![component(1, 2), component(2, 0), component(0, 1), Some(Real::ZERO)])
}

/// GLSL.std.450, by the formulas that Vulkan takes the precision from.
pub mod glsl {
    use super::*;

    pub fn length(env: &Env, [x]: [Vector; 1]) -> Option<Reals> {
        let x = known(env, x)?;
        Some(smallvec![env.sqrt(dot(env, &x, &x)?)])
    }

    pub fn distance(env: &Env, [a, b]: [Vector; 2]) -> Option<Reals> {
        let (a, b, formula) = (known(env, a)?, known(env, b)?, env.formula());
        let differences: Reals = a.iter().zip(b).map(|(&a, b)| formula.sub(a, b).map(Real::leaf)).collect();
        length(env, [&differences])
    }

    pub fn normalize(env: &Env, [x]: [Vector; 1]) -> Option<Reals> {
        let x = known(env, x)?;
        let scale = env.inverse_sqrt(dot(env, &x, &x)?)?;
        Some(x.iter().map(|&x| env.result(env.formula().mul(x, scale)?.leaf())).collect())
    }

    pub fn face_forward(env: &Env, [normal, incident, reference]: [Vector; 3]) -> Option<Reals> {
        let facing = dot(env, &known(env, reference)?, &known(env, incident)?)?;
        let keeps = Relation::LESS.between(facing, Real::ZERO)?;
        let turned = |x: Real| env.result(env.formula().input(if keeps { x } else { -x })?);
        Some(normal.iter().map(|&x| turned(x?)).collect())
    }

    pub fn reflect(env: &Env, [incident, normal]: [Vector; 2]) -> Option<Reals> {
        let (incident, normal, formula) = (known(env, incident)?, known(env, normal)?, env.formula());
        let twice = formula.mul(Real::point(2.0), dot(env, &normal, &incident)?)?;
        Some(incident.iter().zip(normal).map(|(&i, n)| env.result(formula.sub(i, formula.mul(twice, n)?)?)).collect())
    }

    pub fn refract(env: &Env, [incident, normal, eta]: [Vector; 3]) -> Option<Reals> {
        let (incident, normal, formula) = (known(env, incident)?, known(env, normal)?, env.formula());
        let (eta, one) = (*known(env, eta)?.first()?, Real::point(1.0));
        let cosine = dot(env, &normal, &incident)?;
        let sine_squared = formula.sub(one, formula.mul(cosine, cosine)?)?;
        let k = formula.sub(one, formula.mul(formula.mul(eta, eta)?, sine_squared)?)?;
        if Relation::LESS.between(k, Real::ZERO)? {
            return Some(smallvec![Some(Real::ZERO); incident.len()]);
        }
        let along = formula.add(formula.mul(eta, cosine)?, env.sqrt(k)?)?;
        let bent = |i: Real, n: Real| env.result(formula.sub(formula.mul(eta, i)?, formula.mul(along, n)?)?.leaf());
        Some(incident.iter().zip(normal).map(|(&i, n)| bent(i, n)).collect())
    }
}

/// OpenCL.std, by its ULP table. The `fast_` functions may lose a sum of squares that is not a normal number.
pub mod opencl {
    use super::*;

    /// An error of `constant + per_component * n` ULP, for halves, singles and doubles, and for the `fast_` function.
    type Errors = [(f64, f64); 4];

    const LENGTH: Errors = [(0.25, 0.5), (2.75, 0.5), (5.5, 1.0), (8191.5, 1.0)];
    const DISTANCE: Errors = [(0.0, 2.0), (2.5, 2.0), (5.5, 2.0), (8191.5, 2.0)];
    const NORMALIZE: Errors = [(1.0, 1.0), (2.0, 1.0), (4.5, 1.0), (8192.0, 1.0)];

    fn ulps(env: &Env, errors: Errors, is_fast: bool, count: usize) -> f64 {
        let (constant, per_component) = errors[if is_fast { 3 } else { env.scalar.width() as usize / 32 }];
        // Our own length of doubles rounds once for each component.
        constant + (per_component + f64::from(env.scalar == Scalar::F64)) * count as f64
    }

    fn exact_length(env: &Env, x: &[Real], is_fast: bool) -> Option<Real> {
        let end = |size: fn(Real) -> f64| x.iter().map(|&x| size(x)).fold(0.0, libm::hypot);
        let length = Real::between(end(Real::least_magnitude), end(Real::magnitude));
        let squares_fit = || {
            let least = env.format.min_normal() / env.format.epsilon();
            length.high == 0.0 || length.is_within(least.sqrt(), env.format.max.sqrt() / 2.0)
        };
        let is_specified = env.order != Order::Free && x.iter().all(|x| x.is_finite()) && (!is_fast || squares_fit());
        (is_specified && length.is_finite()).then_some(length)
    }

    pub fn length(env: &Env, x: Vector, is_fast: bool) -> Option<Reals> {
        let exact = exact_length(env, &known(env, x)?, is_fast)?;
        Some(smallvec![spread(env, exact, ulps(env, LENGTH, is_fast, x.len()))])
    }

    pub fn distance(env: &Env, [a, b]: [Vector; 2], is_fast: bool) -> Option<Reals> {
        let difference = |(a, b): (Real, Real)| {
            let exact = Real { nan: a.nan || b.nan, ..Real::between(a.low - b.high, a.high - b.low) };
            env.input(exact)
        };
        let differences: Known =
            known(env, a)?.into_iter().zip(known(env, b)?).map(difference).collect::<Option<_>>()?;
        let exact = exact_length(env, &differences, is_fast)?;
        Some(smallvec![spread(env, exact, ulps(env, DISTANCE, is_fast, a.len()))])
    }

    pub fn normalize(env: &Env, x: Vector, is_fast: bool) -> Option<Reals> {
        let x = known(env, x)?;
        if !is_fast && x.iter().any(|x| x.is_only_nan()) {
            return Some(smallvec![env.result(Real::NAN); x.len()]);
        }
        let length = exact_length(env, &x, is_fast)?;
        if length.high == 0.0 {
            return Some(x.iter().map(|&x| env.result(x)).collect());
        }
        // Among the denormals of f64 our own length has too few bits.
        let length = Some(length).filter(|length| length.low >= f64::MIN_POSITIVE)?;
        let component = |&component: &Real| {
            let [low, high] = corners(component, length, |x, length| Unrounded::from(x / length));
            spread(env, Real::between(low.near, high.near), ulps(env, NORMALIZE, is_fast, x.len()))
        };
        Some(x.iter().map(component).collect())
    }
}
