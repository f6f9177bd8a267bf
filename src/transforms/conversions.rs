//! Quaternions, axis-angle vectors, the 6D form and matrices.

use std::array;

use super::rotation::Quaternion;
use super::rows::row_function;
use crate::math::Vector3;
use crate::{Data, Device, Result, Rng};

row_function! {
    /// Converts quaternions `[..., 4]` of any length to rotation matrices `[..., 3, 3]`.
    fn quaternion_to_matrix(quaternions: [4]) -> [3, 3] { Quaternion::from(quaternions).to_matrix() }
}

row_function! {
    /// Converts rotation matrices `[..., 3, 3]` to unit quaternions `[..., 4]` whose real part is not negative.
    fn matrix_to_quaternion(matrix: [3, 3]) -> [4] { Quaternion::from_matrix(matrix).to_array() }
}

row_function! {
    /// Converts rotation vectors `[..., 3]`, each an axis times an angle, to unit quaternions `[..., 4]`.
    fn axis_angle_to_quaternion(axis_angle: [3]) -> [4] { Quaternion::from_axis_angle(axis_angle.into()).to_array() }
}

row_function! {
    /// Converts unit quaternions `[..., 4]` to rotation vectors `[..., 3]`, each an axis times an angle. The angle is
    /// above pi if the real part is negative.
    fn quaternion_to_axis_angle(quaternions: [4]) -> [3] { Quaternion::from(quaternions).to_axis_angle().to_array() }
}

row_function! {
    /// Converts rotation vectors `[..., 3]`, each an axis times an angle, to rotation matrices `[..., 3, 3]`.
    fn axis_angle_to_matrix(axis_angle: [3]) -> [3, 3] { Quaternion::from_axis_angle(axis_angle.into()).to_matrix() }
}

row_function! {
    /// Converts rotation matrices `[..., 3, 3]` to rotation vectors `[..., 3]`, each an axis times an angle of at most
    /// pi.
    fn matrix_to_axis_angle(matrix: [3, 3]) -> [3] { Quaternion::from_matrix(matrix).to_axis_angle().to_array() }
}

row_function! {
    /// Converts the 6D form `[..., 6]` of Zhou et al. (2019) to rotation matrices `[..., 3, 3]`. Its two vectors become
    /// the first two rows, by Gram-Schmidt orthonormalization.
    fn rotation_6d_to_matrix(d6: [6]) -> [3, 3] {
        let first = Vector3::new(d6[0], d6[1], d6[2]).normalized();
        let second = Vector3::new(d6[3], d6[4], d6[5]);
        let second = (second - first * first.dot(second)).normalized();
        let rows = [first, second, first.cross(second)].map(Vector3::to_array);
        array::from_fn(|at| rows[at / 3][at % 3])
    }
}

row_function! {
    /// Converts rotation matrices `[..., 3, 3]` to the 6D form `[..., 6]`, which is their first two rows.
    fn matrix_to_rotation_6d(matrix: [3, 3]) -> [6] { array::from_fn(|at| matrix[at]) }
}

row_function! {
    /// Negates each quaternion whose real part is negative, which leaves its rotation the same.
    fn standardize_quaternion(quaternions: [4]) -> [4] { Quaternion::from(quaternions).standardized().to_array() }
}

row_function! {
    /// The Hamilton product: the rotation `b`, and then `a`.
    fn quaternion_raw_multiply(a: [4], b: [4]) -> [4] { (Quaternion::from(a) * Quaternion::from(b)).to_array() }
}

row_function! {
    /// The Hamilton product, with a real part that is not negative.
    fn quaternion_multiply(a: [4], b: [4]) -> [4] {
        (Quaternion::from(a) * Quaternion::from(b)).standardized().to_array()
    }
}

row_function! {
    /// The inverse of a unit quaternion.
    fn quaternion_invert(quaternion: [4]) -> [4] { Quaternion::from(quaternion).conjugate().to_array() }
}

row_function! {
    /// Rotates points `[..., 3]` by unit quaternions `[..., 4]`.
    fn quaternion_apply(quaternion: [4], point: [3]) -> [3] {
        Quaternion::from(quaternion).apply(point.into()).to_array()
    }
}

/// Draws `[count, 4]` unit quaternions, uniformly over all rotations. Their real parts are not negative.
pub fn random_quaternions<A: Data>(count: usize, rng: &mut Rng, device: &Device) -> Result<A> {
    matrix_to_quaternion(&random_rotations(count, rng, device)?)
}

/// Draws `[count, 3, 3]` rotation matrices, uniformly over all rotations.
pub fn random_rotations<A: Data>(count: usize, rng: &mut Rng, device: &Device) -> Result<A> {
    // A vector of Gaussians points in a uniformly random direction.
    quaternion_to_matrix(&rng.normal(&[count, 4], device)?)
}
