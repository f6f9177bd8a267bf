//! The orthogonal Procrustes problem: the rotation that is nearest to a matrix, and its gradient.

use nalgebra::{DMatrix, DVector};

use super::{doubles, upload};
use crate::Result;
use crate::array::{Array, Data, Op};
use crate::error::ensure;

/// The rotation in the plane of two singular vectors is undetermined, and gets no gradient, if their singular values
/// sum to less than this fraction of the largest.
const LEAST_CURVATURE: f64 = 1e-6;

/// A singular value decomposition `left · diag(values) · right`. The last value and the last column of `left` are
/// negated if that avoids an unwanted reflection.
pub(super) struct Procrustes {
    left: DMatrix<f64>,
    values: DVector<f64>,
    right: DMatrix<f64>,
}

impl Procrustes {
    /// Decomposes a matrix, which must be finite and square.
    pub(super) fn of(matrix: DMatrix<f64>, allow_reflection: bool) -> Self {
        let svd = matrix.svd(true, true);
        let (mut left, right) = svd.u.zip(svd.v_t).expect("both were asked for");
        let mut values = svd.singular_values;

        let last = left.ncols() - 1;
        if !allow_reflection && left.determinant() * right.determinant() < 0.0 {
            left.column_mut(last).neg_mut();
            values[last] = -values[last];
        }
        Self { left, values, right }
    }

    pub(super) fn rotation(&self) -> DMatrix<f64> {
        &self.left * &self.right
    }

    /// Turns the gradient of the rotation into that of the matrix. Unlike the gradient of a singular value
    /// decomposition, it is finite where singular values are equal.
    fn backward(&self, grad: &DMatrix<f64>) -> DMatrix<f64> {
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

/// Returns the nearest rotation to each of `matrices [N, D, D]`, with gradients. `argument` names them in an error.
pub(super) fn nearest_rotations<A: Data>(argument: &str, matrices: &A, allow_reflection: bool) -> Result<A> {
    ensure!(
        matrices.as_array()?.first_non_finite()?.is_none(),
        argument,
        "are not finite, or are too large to square"
    );
    Ok(A::apply(Box::new(NearestRotations { allow_reflection }), &[matrices])?.remove(0))
}

/// The op behind [`nearest_rotations`].
struct NearestRotations {
    allow_reflection: bool,
}

impl NearestRotations {
    /// Calls `result` with the decomposition of each matrix of `input` and the matching matrix of `other`, and
    /// stacks what it returns.
    fn map(
        &self,
        input: &Array,
        other: &Array,
        result: impl Fn(Procrustes, DMatrix<f64>) -> DMatrix<f64>,
    ) -> Result<Array> {
        let dims = input.shape()[1];
        let (inputs, others) = (doubles(input)?, doubles(other)?);
        let matrix = |values: &[f64]| DMatrix::from_row_slice(dims, dims, values);

        let mut results = Vec::with_capacity(inputs.len());
        for (input, other) in inputs.chunks(dims * dims).zip(others.chunks(dims * dims)) {
            let solved = Procrustes::of(matrix(input), self.allow_reflection);
            // nalgebra's storage is column-major, so the transpose lists the values row by row.
            results.extend_from_slice(result(solved, matrix(other)).transpose().as_slice());
        }
        upload(results, input.shape(), input.device())
    }
}

impl Op for NearestRotations {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.map(&inputs[0], &inputs[0], |solved, _| solved.rotation())?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let Some(grad) = &grads[0] else { return Ok(vec![None]) };
        Ok(vec![Some(self.map(&inputs[0], grad, |solved, grad| solved.backward(&grad))?)])
    }
}
