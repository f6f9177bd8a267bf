//! Quaternions, axis-angle vectors, the 6D form and matrices.

use std::array;

use super::rotation::Quaternion;
use super::rows::row_function;
use crate::math::Vector3;
use crate::{Data, Device, Result, Rng};

row_function! {
    /// The rotation of a quaternion of any length.
    fn quaternion_to_matrix(quaternions: [4]) -> [3, 3] { Quaternion::from(quaternions).to_matrix() }
}

row_function! {
    /// The unit quaternion whose real part is not negative.
    fn matrix_to_quaternion(matrix: [3, 3]) -> [4] { Quaternion::from_matrix(matrix).to_array() }
}

row_function! {
    /// The unit quaternion of a turn about a vector, by its length.
    fn axis_angle_to_quaternion(axis_angle: [3]) -> [4] { Quaternion::from_axis_angle(axis_angle.into()).to_array() }
}

row_function! {
    /// The axis of a unit quaternion, times its angle. That is above pi if the real part is negative.
    fn quaternion_to_axis_angle(quaternions: [4]) -> [3] { Quaternion::from(quaternions).to_axis_angle().to_array() }
}

row_function! {
    /// The matrix of a turn about a vector, by its length.
    fn axis_angle_to_matrix(axis_angle: [3]) -> [3, 3] { Quaternion::from_axis_angle(axis_angle.into()).to_matrix() }
}

row_function! {
    /// The axis of a rotation, times its angle, which is at most pi.
    fn matrix_to_axis_angle(matrix: [3, 3]) -> [3] { Quaternion::from_matrix(matrix).to_axis_angle().to_array() }
}

row_function! {
    /// The rotation whose first two rows are these two vectors, made orthonormal (Zhou et al., 2019).
    fn rotation_6d_to_matrix(d6: [6]) -> [3, 3] {
        let (first, second) = (Vector3::new(d6[0], d6[1], d6[2]).normalized(), Vector3::new(d6[3], d6[4], d6[5]));
        let second = (second - first * first.dot(second)).normalized();
        let rows = [first, second, first.cross(second)].map(Vector3::to_array);
        array::from_fn(|at| rows[at / 3][at % 3])
    }
}

row_function! {
    /// The first two rows of a rotation.
    fn matrix_to_rotation_6d(matrix: [3, 3]) -> [6] { array::from_fn(|at| matrix[at]) }
}

row_function! {
    /// The same rotation, with a real part that is not negative.
    fn standardize_quaternion(quaternions: [4]) -> [4] { Quaternion::from(quaternions).standardized().to_array() }
}

row_function! {
    /// The Hamilton product: the rotation `b`, and then `a`.
    fn quaternion_raw_multiply(a: [4], b: [4]) -> [4] { (Quaternion::from(a) * Quaternion::from(b)).to_array() }
}

row_function! {
    /// The Hamilton product, with a real part that is not negative.
    fn quaternion_multiply(a: [4], b: [4]) -> [4] { (Quaternion::from(a) * Quaternion::from(b)).standardized().to_array() }
}

row_function! {
    /// The inverse of a unit quaternion.
    fn quaternion_invert(quaternion: [4]) -> [4] { Quaternion::from(quaternion).conjugate().to_array() }
}

row_function! {
    /// A point, rotated by a unit quaternion.
    fn quaternion_apply(quaternion: [4], point: [3]) -> [3] { Quaternion::from(quaternion).apply(point.into()).to_array() }
}

/// `[count, 4]` unit quaternions, uniform over all rotations, whose real parts are not negative.
pub fn random_quaternions<A: Data>(count: usize, rng: &mut Rng, device: &Device) -> Result<A> {
    matrix_to_quaternion(&random_rotations(count, rng, device)?)
}

/// `[count, 3, 3]` rotations, uniform over all rotations.
pub fn random_rotations<A: Data>(count: usize, rng: &mut Rng, device: &Device) -> Result<A> {
    quaternion_to_matrix(&rng.normal(&[count, 4], device)?)
}
