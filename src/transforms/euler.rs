//! Euler angles, in all twelve conventions.

use super::rotation::Quaternion;
use super::rows::map_rows;
use crate::formula::{Float, Int, formula};
use crate::math::{Real, Vector3};
use crate::{Data, Error, Result};

const AXES: [&str; 3] = ["first_axis", "second_axis", "third_axis"];

formula! {
    static FROM_EULER = differentiable("euler_angles_to_matrix", |f| {
        let angles = f.input::<Float, 3>("euler_angles");
        let [first, second, third] = [0, 1, 2].map(|turn| {
            let (axis, (sin, real)) = (f.uniform::<Int>(AXES[turn]), (angles[turn] * 0.5).sin_cos());
            Quaternion { real, vector: Vector3::from([0, 1, 2].map(|index| sin.keep_if(axis.equals(index), 0.0))) }
        });
        f.output("result", (first * second * third).to_matrix());
    });
}

formula! {
    static TO_EULER = differentiable("matrix_to_euler_angles", |f| {
        // The first two axes, and the one that is neither.
        let [i, j, last] = AXES.map(|name| f.uniform::<Int>(name));
        let (k, repeats) = (Int::from(3) - i - j, last.equals(i));
        let parity = Float::from(1.0).keep_if((j - i).equals(1) | (i - j).equals(2), -1.0);
        let (table, first_entry) = (f.table::<Float, 1>("matrix"), f.element() * 9);
        let m = |row: Int, column: Int| table.at(first_entry + row * 3 + column);

        let first = repeats.select(m(j, i), -parity * m(j, k)).atan2(repeats.select(-parity * m(k, i), m(k, k)));
        let across = Vector3::new(m(i, j), repeats.select(m(i, k), m(i, i)), 0.0.into()).length();
        let second = repeats.select(across, parity * m(i, k)).atan2(repeats.select(m(i, i), across));
        // The third angle is read after undoing the first, so that the two agree even at gimbal lock.
        let (sin, cos) = first.sin_cos();
        let undone = |column| cos * m(j, column) + parity * sin * m(k, column);
        let third = (parity * repeats.select(-undone(k), undone(i))).atan2(undone(j));
        f.output("result", [first, second, third]);
    });
}

/// The product of three turns about the axes that `convention` names, such as `"XYZ"` or `"ZXZ"`,
/// in that order from the left. It takes `[..., 3]`, and gives `[..., 3, 3]`.
pub fn euler_angles_to_matrix<A: Data>(euler_angles: &A, convention: &str) -> Result<A> {
    let axes = parse(convention)?;
    map_rows(&FROM_EULER, &[("euler_angles", euler_angles, &[3])], &[3, 3], |call| {
        AXES.into_iter().zip(axes).fold(call, |call, (name, axis)| call.int(name, axis))
    })
}

/// The inverse of [`euler_angles_to_matrix`]. At gimbal lock it gives one of the many right answers.
pub fn matrix_to_euler_angles<A: Data>(matrix: &A, convention: &str) -> Result<A> {
    let axes = parse(convention)?;
    map_rows(&TO_EULER, &[("matrix", matrix, &[3, 3])], &[3], |call| {
        AXES.into_iter().zip(axes).fold(call, |call, (name, axis)| call.int(name, axis))
    })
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
