//! The exponential and logarithm maps of rotations and of rigid motions.

use std::array;

use super::rotation::{Quaternion, small_or_root};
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
    /// The rigid motion, for row vectors, of a twist: three numbers of translation, then three of rotation.
    fn se3_exp_map(log_transform: [6]) -> [4, 4] {
        let [slide, turn] = [0, 3].map(|at| Vector3::new(log_transform[at], log_transform[at + 1], log_transform[at + 2]));
        let squared = turn.dot(turn);
        let (is_small, angle) = small_or_root(squared);
        let (sin, cos) = (angle * 0.5).sin_cos();
        let once = is_small.select(squared.polynomial(&[0.5, -1.0 / 24.0, 1.0 / 720.0]), sin * sin * 2.0 / (angle * angle));
        let twice = (angle - sin * cos * 2.0) / (angle * angle * angle);
        let twice = is_small.select(squared.polynomial(&[1.0 / 6.0, -1.0 / 120.0, 1.0 / 5040.0]), twice);
        let shift = (slide + turn.cross(slide) * once + turn.cross(turn.cross(slide)) * twice).to_array();
        let rotation = Quaternion::from_axis_angle(turn).to_matrix();
        array::from_fn(|at| match (at / 4, at % 4) {
            (row, 3) => f32::from(row == 3).into(),
            (3, column) => shift[column],
            (row, column) => rotation[3 * column + row],
        })
    }
}

row_function! {
    /// The inverse of [`se3_exp_map`].
    fn se3_log_map(transform: [4, 4]) -> [6] {
        let turn = Quaternion::from_matrix(array::from_fn(|at| transform[at % 3 * 4 + at / 3])).to_axis_angle();
        let (shift, squared) = (Vector3::new(transform[12], transform[13], transform[14]), turn.dot(turn));
        let (is_small, angle) = small_or_root(squared);
        let (sin, cos) = (angle * 0.5).sin_cos();
        let twice = (-angle * cos / (sin * 2.0) + 1.0) / (angle * angle);
        let twice = is_small.select(squared.polynomial(&[1.0 / 12.0, 1.0 / 720.0, 1.0 / 30_240.0]), twice);
        let slide = shift - turn.cross(shift) * Float::from(0.5) + turn.cross(turn.cross(shift)) * twice;
        [slide.x, slide.y, slide.z, turn.x, turn.y, turn.z]
    }
}
