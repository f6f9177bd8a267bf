//! One rotation inside a formula. Every conversion passes through this quaternion.

use std::array;
use std::ops::Mul;

use crate::formula::{Bool, Float};
use crate::math::{Real, Vector3};

/// Below this squared angle or tangent, a series stands in for a quotient of two small numbers.
pub(super) const SERIES_THRESHOLD: f32 = 0.04;

#[derive(Clone, Copy)]
pub(crate) struct Quaternion {
    pub(super) real: Float,
    pub(super) vector: Vector3<Float>,
}

impl From<[Float; 4]> for Quaternion {
    fn from([real, x, y, z]: [Float; 4]) -> Self {
        Self { real, vector: Vector3::new(x, y, z) }
    }
}

impl Mul for Quaternion {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self {
            real: self.real * other.real - self.vector.dot(other.vector),
            vector: other.vector * self.real + self.vector * other.real + self.vector.cross(other.vector),
        }
    }
}

impl Quaternion {
    pub(super) fn to_array(self) -> [Float; 4] {
        [self.real, self.vector.x, self.vector.y, self.vector.z]
    }

    pub(super) fn conjugate(self) -> Self {
        Self { vector: -self.vector, ..self }
    }

    /// The same rotation, with a real part that is not negative.
    pub(super) fn standardized(self) -> Self {
        let flips = (-self.real).is_positive();
        self.to_array().map(|part| flips.select(-part, part)).into()
    }

    /// Rotates `point` by this unit quaternion.
    pub(super) fn apply(self, point: Vector3<Float>) -> Vector3<Float> {
        (self * Self { real: 0.0.into(), vector: point } * self.conjugate()).vector
    }

    /// Computes `(cos(θ / 2), vector * sin(θ / 2) / θ)`, where θ is the vector's length. Small angles use Taylor
    /// series.
    pub(super) fn from_axis_angle(vector: Vector3<Float>) -> Self {
        let squared = vector.dot(vector);
        let (is_small, angle) = small_or_angle(squared);
        let (sin, cos) = (angle * 0.5).sin_cos();
        let real = is_small.select(squared.polynomial(&[1.0, -1.0 / 8.0, 1.0 / 384.0]), cos);
        let scale = is_small.select(squared.polynomial(&[0.5, -1.0 / 48.0, 1.0 / 3840.0]), sin / angle);
        Self { real, vector: vector * scale }
    }

    /// The axis of this unit quaternion, times its angle.
    pub(super) fn to_axis_angle(self) -> Vector3<Float> {
        let squared = self.vector.dot(self.vector);
        let is_small = squared.less(self.real * self.real * SERIES_THRESHOLD) & self.real.is_positive();
        let real = self.real.keep_if(is_small, 1.0);
        let sine = self.vector.length();

        // This is the Taylor series of atan(t) / t, where t is the tangent of the half angle.
        let tangent_squared = squared / (real * real);
        let series = tangent_squared.polynomial(&[1.0, -3.0, 5.0, -7.0, 9.0].map(f32::recip)) / real;
        let half_angle_over_sine = is_small.select(series, sine.atan2(self.real).div_or_zero(sine));
        self.vector * (half_angle_over_sine * (squared + self.real * self.real).sqrt() * 2.0)
    }

    /// Shepperd's method. Sums and differences of the matrix's entries give the outer product `4 q qᵀ`, each row of
    /// which is a multiple of `q`. The row with the largest diagonal entry is used, as that entry is never small.
    pub(super) fn from_matrix(m: [Float; 9]) -> Self {
        let (wx, wy, wz) = (m[7] - m[5], m[2] - m[6], m[3] - m[1]);
        let (xy, xz, yz) = (m[1] + m[3], m[2] + m[6], m[5] + m[7]);
        let rows = [
            [m[0] + m[4] + m[8] + 1.0, wx, wy, wz],
            [wx, m[0] - m[4] - m[8] + 1.0, xy, xz],
            [wy, xy, m[4] - m[0] - m[8] + 1.0, yz],
            [wz, xz, yz, m[8] - m[0] - m[4] + 1.0],
        ];

        let mut diagonal = rows[0][0];
        let mut row = rows[0];
        for (index, candidate) in rows.into_iter().enumerate().skip(1) {
            let is_larger = diagonal.less(candidate[index]);
            diagonal = diagonal.max(candidate[index]);
            row = array::from_fn(|at| is_larger.select(candidate[at], row[at]));
        }
        let scale = Float::from(0.5) / diagonal.sqrt();
        Self::from(row.map(|part| part * scale)).standardized()
    }

    /// The rotation matrix, row by row. The quaternion may have any length, and zero gives the identity.
    pub(crate) fn to_matrix(self) -> [Float; 9] {
        let Self { real: w, vector: Vector3 { x, y, z } } = self;
        let scale = Float::from(2.0).div_or_zero(w * w + self.vector.dot(self.vector));
        let turn = [
            [-(y * y + z * z), x * y - z * w, x * z + y * w],
            [x * y + z * w, -(x * x + z * z), y * z - x * w],
            [x * z - y * w, y * z + x * w, -(x * x + y * y)],
        ];
        array::from_fn(|at| turn[at / 3][at % 3] * scale + f32::from(at % 4 == 0))
    }
}

/// Returns whether a squared angle is small enough for a series, and the angle. A small angle is replaced by 1, so that
/// the unused exact form and its gradient stay finite.
pub(super) fn small_or_angle(squared: Float) -> (Bool, Float) {
    let is_small = squared.less(SERIES_THRESHOLD.into());
    (is_small, squared.keep_if(!is_small, 1.0).sqrt())
}
