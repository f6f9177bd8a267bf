//! The rotation that is nearest to a matrix.

use nalgebra::{DMatrix, DVector};

use super::{doubles, upload};
use crate::Result;
use crate::array::{Array, Data, Op};
use crate::error::ensure;

/// Turns whose curvature is under this share of the greatest are not determined, and have no gradient.
const LEAST_CURVATURE: f64 = 1e-6;

/// A singular value decomposition, with the last value negated if that avoids a reflection.
pub(super) struct Procrustes {
    left: DMatrix<f64>,
    values: DVector<f64>,
    right: DMatrix<f64>,
}

impl Procrustes {
    /// Of a finite, square matrix.
    pub(super) fn of(matrix: DMatrix<f64>, allow_reflection: bool) -> Self {
        let svd = matrix.svd(true, true);
        let (mut left, right) = svd.u.zip(svd.v_t).expect("both were asked for");
        let (last, mut values) = (left.ncols() - 1, svd.singular_values);
        if !allow_reflection && left.determinant() * right.determinant() < 0.0 {
            left.column_mut(last).neg_mut();
            values[last] = -values[last];
        }
        Self { left, values, right }
    }

    pub(super) fn rotation(&self) -> DMatrix<f64> {
        &self.left * &self.right
    }

    /// Unlike that of the decomposition, this gradient is finite where singular values are equal.
    fn pull_back(&self, grad: &DMatrix<f64>) -> DMatrix<f64> {
        let inner = self.left.transpose() * grad * self.right.transpose();
        let turns = inner.map_with_location(|i, j, value| {
            let curvature = self.values[i] + self.values[j];
            if curvature > LEAST_CURVATURE * self.values[0] {
                (value - inner[(j, i)]) / curvature
            } else {
                0.0
            }
        });
        &self.left * turns * &self.right
    }
}

/// For each of `matrices [N, D, D]`.
pub(super) fn nearest_rotations<A: Data>(argument: &str, matrices: &A, allow_reflection: bool) -> Result<A> {
    ensure!(
        matrices.as_array()?.first_non_finite()?.is_none(),
        argument,
        "are not finite, or are too large to square"
    );
    Ok(A::apply(Box::new(NearestRotations { allow_reflection }), &[matrices])?.remove(0))
}

struct NearestRotations {
    allow_reflection: bool,
}

impl NearestRotations {
    fn map(
        &self,
        input: &Array,
        other: &Array,
        result: impl Fn(Procrustes, DMatrix<f64>) -> DMatrix<f64>,
    ) -> Result<Array> {
        let (dims, values, others) = (input.shape()[1], doubles(input)?, doubles(other)?);
        let matrix = |values: &[f64]| DMatrix::from_row_slice(dims, dims, values);
        let results =
            values.chunks(dims * dims).zip(others.chunks(dims * dims)).flat_map(|(values, other)| {
                result(Procrustes::of(matrix(values), self.allow_reflection), matrix(other))
                    .transpose()
                    .as_slice()
                    .to_vec()
            });
        upload(results, input.shape(), input.device())
    }
}

impl Op for NearestRotations {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.map(&inputs[0], &inputs[0], |solved, _| solved.rotation())?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let pull_back = |grad| self.map(&inputs[0], grad, |solved, grad| solved.pull_back(&grad));
        Ok(vec![grads[0].as_ref().map(pull_back).transpose()?])
    }
}
