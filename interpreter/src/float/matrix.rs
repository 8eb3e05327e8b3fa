//! Dot and matrix products. Matrices are stored column by column.

use dissent_case::Op;
use smallvec::{SmallVec, smallvec};

use super::{Env, Real, Site};
use crate::Result;
use crate::decode::Decoder;
use crate::machine::Action;

pub fn decode(d: &mut Decoder, site: Site) -> Result<Option<Action>> {
    let [left, right] = d.operands(site.inst, 0)?;
    // Each is a product of matrices, for vectors that are taken as rows or columns.
    let inner = match site.inst.op {
        Op::OuterProduct => 1,
        Op::MatrixTimesMatrix => d.member_count(left.ty)?,
        Op::MatrixTimesVector => right.count,
        _ => left.count,
    }
    .max(1) as usize;
    let rows = (left.count as usize / inner).max(1);
    site.whole(d, move |env, [left, right]| {
        if rows == 1 && right.len() == inner {
            return Some(smallvec![dot(env, left.iter(), right)]);
        }
        let columns = right.chunks(inner);
        let row = |row: usize| left.iter().skip(row).step_by(rows);
        Some(columns.flat_map(|column| (0..rows).map(move |position| dot(env, row(position), column))).collect())
    })
}

fn dot<'a>(env: &Env, left: impl Iterator<Item = &'a Option<Real>>, right: &[Option<Real>]) -> Option<Real> {
    let pairs: SmallVec<[(Real, Real); 4]> = left.zip(right).map(|(a, b)| a.zip(*b)).collect::<Option<_>>()?;
    let sum = env.dot(pairs.iter().copied())?;
    if env.api == dissent_case::Api::Vulkan || sum.is_point() {
        return Some(sum);
    }
    let largest = pairs.iter().map(|(a, b)| a.magnitude().max(b.magnitude())).fold(0.0, f64::max);
    env.within_products(sum, largest, 2 * pairs.len() - 1)
}

impl Env {
    /// OpenCL's bound for dot and cross products: a number of roundings of the square of the largest operand. It is
    /// stated with `FLT_EPSILON` for doubles too.
    pub fn within_products(&self, near: Real, largest: f64, roundings: usize) -> Option<Real> {
        let epsilon = self.format.epsilon().max(f32::EPSILON.into());
        let range = near.widened(largest * largest * roundings as f64 * epsilon);
        self.spanning(range.low, range.high).filter(|range| range.is_finite())
    }
}
