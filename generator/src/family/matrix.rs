//! Matrix products, on operands for which every order of the sums is exact.

use dissent_case::{Op, Opcode};

use super::{Family, always, core, op_of};
use crate::{builder::Builder, types::Ty, value::Grid};

/// `Determinant` and `MatrixInverse` have no row: no precision is promised, so no result could be wrong.
pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |plan| if plan.has_matrices() { 3 } else { 0 },
        probes: true,
        rows: &[
            core(
                &[MatrixTimesVector, VectorTimesMatrix, MatrixTimesMatrix, MatrixTimesScalar, OuterProduct],
                2,
                always,
                product,
            ),
            core(&[Transpose], 2, always, transpose),
        ],
    }
};

fn product(b: &mut Builder, op: Opcode) {
    let matrix = b.recent_type(|ty| ty.columns() > 0).unwrap_or_else(|| b.matrix_type());
    let (scalar, rows, columns) = (matrix.scalar, matrix.count, matrix.columns());
    let (column, row) = (matrix.resized(rows), matrix.resized(columns));
    let (operands, ty, terms) = match op_of(op) {
        Op::MatrixTimesVector => ([matrix, row], column, columns),
        Op::VectorTimesMatrix => ([column, matrix], row, rows),
        Op::MatrixTimesScalar => ([matrix, matrix.component()], matrix, 1),
        Op::OuterProduct => ([column, row], matrix, 1),
        _ => {
            let width = b.dice.pick(&[2, 3, 4]);
            ([matrix, Ty::matrix(scalar, columns, width)], Ty::matrix(scalar, rows, width), columns)
        }
    };
    let [x, y] = operands.map(|ty| b.exact(ty, Grid::factor(scalar, terms.into())));
    let result = b.op(op, ty, &[x, y]).spanning(x.span().times(y.span()).summed(terms.into()));
    b.keep(result);
}

fn transpose(b: &mut Builder, op: Opcode) {
    let x = b.some(|ty| ty.columns() > 0, Builder::matrix_type);
    let result = b.op(op, Ty::matrix(x.ty.scalar, x.ty.columns(), x.ty.count), &[x]).knowing(x.facts);
    b.keep(result);
}
