//! The exponential and logarithm maps of rotations and of rigid motions.

use std::array;

use super::rotation::{Quaternion, small_or_angle};
use super::rows::row_function;
use super::{axis_angle_to_matrix, matrix_to_axis_angle};
use crate::formula::Float;
use crate::math::Vector3;
use crate::{Data, Result};

/// The rotation `[..., 3, 3]` of a rotation vector `[..., 3]`.
pub fn so3_exp_map<A: Data>(log_rot: &A) -> Result<A> {
    axis_angle_to_matrix(log_rot)
}

/// The rotation vector `[..., 3]` of a rotation. It is accurate at every angle, 0 and pi included.
pub fn so3_log_map<A: Data>(rotation: &A) -> Result<A> {
    matrix_to_axis_angle(rotation)
}

/// The angle of a rotation matrix. Its antisymmetric part gives twice the sine, and its trace less 1 twice the cosine.
fn angle_of(m: [Float; 9]) -> Float {
    Vector3::new(m[7] - m[5], m[2] - m[6], m[3] - m[1]).length().atan2(m[0] + m[4] + m[8] - 1.0)
}

row_function! {
    /// The angle of a rotation, from 0 to pi.
    fn so3_rotation_angle(rotation: [3, 3]) -> [] { [angle_of(rotation)] }
}

row_function! {
    /// The angle between two rotations, from 0 to pi.
    fn so3_relative_angle(a: [3, 3], b: [3, 3]) -> [] {
        let row = |m: [Float; 9], row: usize| Vector3::new(m[3 * row], m[3 * row + 1], m[3 * row + 2]);
        [angle_of(array::from_fn(|at| row(a, at / 3).dot(row(b, at % 3))))]
    }
}

row_function! {
    /// Converts twists `[..., 6]` to rigid motions `[..., 4, 4]` for row vectors. A twist is three numbers of
    /// translation, and then three of rotation.
    fn se3_exp_map(log_transform: [6]) -> [4, 4] {
        let [x, y, z, rx, ry, rz] = log_transform;
        let linear = Vector3::new(x, y, z);
        let angular = Vector3::new(rx, ry, rz);
        let squared = angular.dot(angular);
        let (is_small, angle) = small_or_angle(squared);
        let (sin, cos) = (angle * 0.5).sin_cos();

        // The translation is `(I + a K + b K²) linear`, where K takes the cross product with `angular`,
        // a = (1 - cos θ) / θ² and b = (θ - sin θ) / θ³. Small angles use the Taylor series of a and b.
        let a_series = squared.polynomial(&[0.5, -1.0 / 24.0, 1.0 / 720.0]);
        let a = is_small.select(a_series, sin * sin * 2.0 / (angle * angle));
        let b_exact = (angle - sin * cos * 2.0) / (angle * angle * angle);
        let b = is_small.select(squared.polynomial(&[1.0 / 6.0, -1.0 / 120.0, 1.0 / 5040.0]), b_exact);
        let crossed = angular.cross(linear);
        let translation = (linear + crossed * a + angular.cross(crossed) * b).to_array();

        // The rotation is transposed, since the result is for row vectors.
        let rotation = Quaternion::from_axis_angle(angular).to_matrix();
        array::from_fn(|at| match (at / 4, at % 4) {
            (row, 3) => f32::from(row == 3).into(),
            (3, column) => translation[column],
            (row, column) => rotation[3 * column + row],
        })
    }
}

row_function! {
    /// The inverse of [`se3_exp_map`].
    fn se3_log_map(transform: [4, 4]) -> [6] {
        let rotation = array::from_fn(|at| transform[at % 3 * 4 + at / 3]);
        let angular = Quaternion::from_matrix(rotation).to_axis_angle();
        let translation = Vector3::new(transform[12], transform[13], transform[14]);
        let squared = angular.dot(angular);
        let (is_small, angle) = small_or_angle(squared);
        let (sin, cos) = (angle * 0.5).sin_cos();

        // The linear part is `(I - K / 2 + c K²) translation`, where K takes the cross product with `angular`, and
        // c = (1 - (θ / 2) cot(θ / 2)) / θ². Small angles use the Taylor series of c.
        let c_exact = (-angle * cos / (sin * 2.0) + 1.0) / (angle * angle);
        let c = is_small.select(squared.polynomial(&[1.0 / 12.0, 1.0 / 720.0, 1.0 / 30_240.0]), c_exact);
        let crossed = angular.cross(translation);
        let linear = translation - crossed * Float::from(0.5) + angular.cross(crossed) * c;
        [linear.x, linear.y, linear.z, angular.x, angular.y, angular.z]
    }
}
