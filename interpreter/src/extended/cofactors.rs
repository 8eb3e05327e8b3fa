//! `Determinant` and `MatrixInverse` as devices usually compute them. Vulkan states no precision for either, so these
//! results serve only as an example and never judge a target.

use smallvec::smallvec;

use crate::float::{Env, Real, Reals};

/// A determinant without rounding, and the sum of the magnitudes of its terms.
fn expand(matrix: &[f64]) -> (f64, f64) {
    let size = matrix.len().isqrt();
    let term = |row: usize| {
        let (value, terms) = cofactor(matrix, 0, row);
        (matrix[row] * value, matrix[row].abs() * terms)
    };
    (0..size).map(term).reduce(|a, b| (a.0 + b.0, a.1 + b.1)).unwrap_or((1.0, 1.0))
}

fn cofactor(matrix: &[f64], column: usize, row: usize) -> (f64, f64) {
    let size = matrix.len().isqrt();
    let kept = (0..matrix.len()).filter(|at| at / size != column && at % size != row);
    let (value, terms) = expand(&kept.map(|at| matrix[at]).collect::<Vec<_>>());
    (if (column + row).is_multiple_of(2) { value } else { -value }, terms)
}

/// The entries, and the relative error of a term: two roundings for each of its factors.
fn entries(env: &Env, matrix: &[Option<Real>]) -> Option<(Vec<f64>, f64)> {
    let middle = |entry: &Option<Real>| entry.filter(|x| x.is_finite()).map(|x| x.low.midpoint(x.high));
    let size = Some(matrix.len().isqrt()).filter(|&size| size <= 4 && size * size == matrix.len())?;
    Some((matrix.iter().map(middle).collect::<Option<_>>()?, 2.0 * size as f64 * env.format.epsilon()))
}

pub fn determinant(env: &Env, [matrix]: [&[Option<Real>]; 1]) -> Option<Reals> {
    let (matrix, error) = entries(env, matrix)?;
    let (value, terms) = expand(&matrix);
    Some(smallvec![around(env, value, error * terms)])
}

pub fn inverse(env: &Env, [matrix]: [&[Option<Real>]; 1]) -> Option<Reals> {
    let (matrix, error) = entries(env, matrix)?;
    let (size, (determinant, all_terms)) = (matrix.len().isqrt(), expand(&matrix));
    let entry = |at: usize| {
        let (cofactor, terms) = cofactor(&matrix, at % size, at / size);
        let value = cofactor / determinant;
        around(env, value, error * (terms + value.abs() * all_terms) / determinant.abs())
    };
    Some((0..matrix.len()).map(entry).collect())
}

fn around(env: &Env, value: f64, error: f64) -> Option<Real> {
    let (low, high) = (value - error, value + error);
    (value.abs() <= env.format.max).then(|| env.spanning(low.max(-env.format.max), high.min(env.format.max)))?
}
