//! Euler angles, in all twelve conventions.

use super::rotation::Quaternion;
use super::rows::RowBatch;
use crate::array::differentiable;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::{Data, Error, Result};

/// Multiplies the quaternions of three turns about `axes`, in which 0, 1 and 2 stand for x, y and z.
#[apply(differentiable!)]
fn matrix_of_euler_angles(out: &mut Outputs, euler_angles: [Float; 3], #[uniform] axes: [Int; 3]) {
    let [first, second, third] = [0, 1, 2].map(|turn| {
        let (sin, real) = (euler_angles[turn] * 0.5).sin_cos();
        let vector = [0, 1, 2].map(|axis| sin.keep_if(axes[turn].equals(axis), 0.0));
        Quaternion { real, vector: Vector3::from(vector) }
    });
    out.store("result", (first * second * third).to_matrix());
}

/// Extracts the angles of any convention with one set of equations, by indexing the matrix with the convention's axes.
#[apply(differentiable!)]
fn euler_angles_of_matrix(out: &mut Outputs, matrix: Table<Float, 1>, #[uniform] axes: [Int; 3]) {
    // The first two axes are i and j, and k is the one that is neither.
    let [i, j, last] = axes;
    let k = Int::from(3) - i - j;
    // Proper Euler angles, such as ZXZ, repeat the first axis. Tait-Bryan angles, such as XYZ, do not.
    let repeats = last.equals(i);
    // The parity is 1 if (i, j, k) is a cyclic shift of (x, y, z), and otherwise -1.
    let parity = Float::from(1.0).keep_if((j - i).equals(1) | (i - j).equals(2), -1.0);
    let m = |row: Int, column: Int| matrix.at(element_index() * 9 + row * 3 + column);

    let scaled_sin = repeats.select(m(j, i), -parity * m(j, k));
    let scaled_cos = repeats.select(-parity * m(k, i), m(k, k));
    let first = scaled_sin.atan2(scaled_cos);

    // This is the magnitude of the second angle's sine if the first axis repeats, and otherwise of its cosine.
    let across = Vector3::new(m(i, j), repeats.select(m(i, k), m(i, i)), 0.0.into()).length();
    let second = repeats.select(across, parity * m(i, k)).atan2(repeats.select(m(i, i), across));

    // The third angle is read after undoing the first, so that the two agree even at gimbal lock.
    let (sin, cos) = first.sin_cos();
    let undone = |column| cos * m(j, column) + parity * sin * m(k, column);
    let third = (parity * repeats.select(-undone(k), undone(i))).atan2(undone(j));
    out.store("result", [first, second, third]);
}

/// Converts Euler angles `[..., 3]` to rotation matrices `[..., 3, 3]`.
///
/// Each matrix is the product of three turns about the axes that `convention` names, such as `"XYZ"` or `"ZXZ"`, in
/// that order from the left.
///
/// ```
/// use ferro3d::transforms::{euler_angles_to_matrix, matrix_to_euler_angles};
/// use ferro3d::{Array, Device};
///
/// let angles = Array::from_rows(&[[0.1, 0.2, 0.3]], &Device::cpu())?;
/// let matrix = euler_angles_to_matrix(&angles, "XYZ")?;
/// let recovered = matrix_to_euler_angles(&matrix, "XYZ")?.to_vec::<f32>()?;
/// assert!((recovered[2] - 0.3).abs() < 1e-5);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the last axis is not 3, or if `convention` is not three of X, Y and Z with no letter twice in a row.
pub fn euler_angles_to_matrix<A: Data>(euler_angles: &A, convention: &str) -> Result<A> {
    let axes = parse_convention(convention)?;
    let batch = RowBatch::new(&[("euler_angles", euler_angles, &[3])])?;
    MatrixOfEulerAnglesArgs { euler_angles, axes }
        .call(&batch.device, batch.count)
        .run(&batch.shape_with(&[3, 3]))
}

/// The inverse of [`euler_angles_to_matrix`]. At gimbal lock it gives one of the many right answers.
///
/// # Errors
///
/// Fails if the last axes are not `[3, 3]`, or if `convention` is not valid.
pub fn matrix_to_euler_angles<A: Data>(matrix: &A, convention: &str) -> Result<A> {
    let axes = parse_convention(convention)?;
    let batch = RowBatch::new(&[("matrix", matrix, &[3, 3])])?;
    EulerAnglesOfMatrixArgs { matrix, axes }.call(&batch.device, batch.count).run(&batch.shape_with(&[3]))
}

fn parse_convention(convention: &str) -> Result<[usize; 3]> {
    let axes: Option<Vec<usize>> = convention.chars().map(|letter| "XYZ".find(letter)).collect();
    match axes.as_deref() {
        Some(&[first, second, third]) if first != second && second != third => Ok([first, second, third]),
        _ => Err(Error::invalid(
            "convention",
            format_args!("expected three of X, Y and Z with no neighbours alike, got {convention:?}"),
        )),
    }
}
