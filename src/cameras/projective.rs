//! A lens that is given as a 4x4 matrix.

use crate::Result;
use crate::array::{Array, Data, Param, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Bool, Float, Outputs};

/// How far an entry that should be 0 or 1 may be from it.
const TOLERANCE: f32 = 1e-5;

/// A perspective or orthographic lens that is given as a 4x4 matrix, as by the argument `K` of PyTorch3D's cameras. It
/// projects depth as its matrix does, and has no near or far plane.
#[derive(Debug)]
pub struct Projective<A: Data = Array> {
    /// The rows that `Intrinsics::from_row` reads.
    pub(super) intrinsics: Param<A>,
    pub(super) perspective: bool,
}

impl<A: Data> Projective<A> {
    /// The lens whose [`projection_matrix`](crate::Cameras::projection_matrix) is `matrix [N, 4, 4]`, which takes row
    /// vectors from view space to NDC. That is the transpose of PyTorch3D's `K`. Gradients reach the matrix.
    ///
    /// The matrices are read back, to check that they all have the same one of these two forms:
    ///
    /// ```text
    /// perspective         orthographic
    /// fx    0   0   0     fx    0   0   0
    /// skew  fy  0   0     skew  fy  0   0
    /// px    py  a   1     0     0   a   0
    /// 0     0   b   0     px    py  b   1
    /// ```
    ///
    /// ```
    /// use ferro3d::Projective;
    /// use ferro3d::prelude::*;
    ///
    /// let cameras: Cameras = Cameras::orbit(3.0, 20.0, 30.0, &Device::cpu())?;
    /// let matrix = cameras.projection_matrix()?;
    /// let same = cameras.with_lens(Projective::from_matrix(&matrix)?)?;
    /// assert_eq!(same.projection_matrix()?.to_vec::<f32>()?, matrix.to_vec::<f32>()?);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the shape is wrong, if a matrix has neither form, or if the batch mixes the two.
    pub fn from_matrix(matrix: &A) -> Result<Self> {
        let expected = "a perspective or orthographic projection of row vectors from view space";
        Self::from_argument("matrix", matrix, expected)
    }

    /// As [`Self::from_matrix`], with errors that name `argument` and say what was `expected` of it.
    pub(super) fn from_argument(argument: &str, matrix: &A, expected: &str) -> Result<Self> {
        let [count, ..] = ensure_shape(argument, matrix, axes!["N", 4, 4])?;
        let values = matrix.as_array()?.to_vec::<f32>()?;
        let matrices = values.as_chunks::<16>().0;
        let perspective = matrices.first().is_none_or(|first| has_form(first, true));
        for (index, matrix) in matrices.iter().enumerate() {
            ensure!(
                !has_form(matrix, !perspective),
                argument,
                "matrices 0 and {index} mix a perspective and an orthographic projection"
            );
            ensure!(
                has_form(matrix, perspective),
                argument,
                "matrix {index} is not {expected}; it may be transposed, or include a pose"
            );
        }

        let args = LensProjectiveArgs { matrix, perspective };
        let intrinsics = args.call(&matrix.location()?, count).run(&[count, 7])?;
        Ok(Self { intrinsics: Param::data(intrinsics), perspective })
    }
}

/// Whether a matrix has the form of a perspective projection, or that of an orthographic one.
fn has_form(matrix: &[f32; 16], perspective: bool) -> bool {
    let &[[fx, xy, xz, xw], [_, fy, yz, yw], z_row, w_row] = matrix.as_chunks::<4>().0 else { return false };
    let [divisor_row, other_row] = if perspective { [z_row, w_row] } else { [w_row, z_row] };
    // Dividing by the focal lengths makes those deviations relative, and also rejects a focal length of 0.
    let deviations =
        [xy / fy, other_row[0] / fx, other_row[1] / fy, xz, yz, xw, yw, other_row[3], divisor_row[3] - 1.0];
    matrix.iter().all(|value| value.is_finite()) && deviations.iter().all(|value| value.abs() < TOLERANCE)
}

/// The intrinsics in a matrix of either form.
#[apply(differentiable!)]
fn lens_projective(out: &mut Outputs, matrix: [Float; 16], #[uniform] perspective: Bool) {
    let at = |row: usize, column: usize| matrix[4 * row + column];
    let [px, py] = [0, 1].map(|axis| perspective.select(at(2, axis), at(3, axis)));
    out.store("result", [at(0, 0), at(1, 1), px, py, at(1, 0), at(2, 2), at(3, 2)]);
}
