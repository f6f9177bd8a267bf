//! Euler angles, in all twelve conventions.

use super::rotation::Quaternion;
use super::rows::RowBatch;
use crate::array::differentiable;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::{Data, Error, Result};

#[apply(differentiable!)]
fn matrix_of_euler_angles(out: &mut Outputs, euler_angles: [Float; 3], #[uniform] axes: [Int; 3]) {
    let [first, second, third] = [0, 1, 2].map(|turn| {
        let (sin, real) = (euler_angles[turn] * 0.5).sin_cos();
        let vector = [0, 1, 2].map(|axis| sin.keep_if(axes[turn].equals(axis), 0.0));
        Quaternion { real, vector: Vector3::from(vector) }
    });
    out.store("result", (first * second * third).to_matrix());
}

#[apply(differentiable!)]
fn euler_angles_of_matrix(out: &mut Outputs, matrix: Table<Float, 1>, #[uniform] axes: [Int; 3]) {
    // The first two axes are i and j, and k is the one that is neither.
    let [i, j, last] = axes;
    let k = Int::from(3) - i - j;
    let repeats = last.equals(i);
    let parity = Float::from(1.0).keep_if((j - i).equals(1) | (i - j).equals(2), -1.0);
    let m = |row: Int, column: Int| matrix.at(element_index() * 9 + row * 3 + column);

    let first = repeats.select(m(j, i), -parity * m(j, k)).atan2(repeats.select(-parity * m(k, i), m(k, k)));
    let across = Vector3::new(m(i, j), repeats.select(m(i, k), m(i, i)), 0.0.into()).length();
    let second = repeats.select(across, parity * m(i, k)).atan2(repeats.select(m(i, i), across));
    // The third angle is read after undoing the first, so that the two agree even at gimbal lock.
    let (sin, cos) = first.sin_cos();
    let undone = |column| cos * m(j, column) + parity * sin * m(k, column);
    let third = (parity * repeats.select(-undone(k), undone(i))).atan2(undone(j));
    out.store("result", [first, second, third]);
}

/// The product of three turns about the axes that `convention` names, such as `"XYZ"` or `"ZXZ"`,
/// in that order from the left. It takes `[..., 3]`, and gives `[..., 3, 3]`.
pub fn euler_angles_to_matrix<A: Data>(euler_angles: &A, convention: &str) -> Result<A> {
    let axes = parse(convention)?;
    let batch = RowBatch::new(&[("euler_angles", euler_angles, &[3])])?;
    MatrixOfEulerAnglesArgs { euler_angles, axes }
        .call(&batch.device, batch.count)
        .run(&batch.shape_with(&[3, 3]))
}

/// The inverse of [`euler_angles_to_matrix`]. At gimbal lock it gives one of the many right answers.
pub fn matrix_to_euler_angles<A: Data>(matrix: &A, convention: &str) -> Result<A> {
    let axes = parse(convention)?;
    let batch = RowBatch::new(&[("matrix", matrix, &[3, 3])])?;
    EulerAnglesOfMatrixArgs { matrix, axes }.call(&batch.device, batch.count).run(&batch.shape_with(&[3]))
}

fn parse(convention: &str) -> Result<[usize; 3]> {
    match convention.chars().map(|letter| "XYZ".find(letter)).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[first, second, third]) if first != second && second != third => Ok([first, second, third]),
        _ => Err(Error::invalid(
            "convention",
            format_args!("expected three of X, Y and Z with no neighbours alike, got {convention:?}"),
        )),
    }
}
