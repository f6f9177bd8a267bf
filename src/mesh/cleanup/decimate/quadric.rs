//! Error quadrics: weighted sums of the squared distances to some planes.

use std::ops::{Add, AddAssign};

use glam::DVec3;

/// The function `p·A p + 2 b·p + c` of a point `p`.
#[derive(Clone, Copy, Default)]
pub(super) struct Quadric {
    /// The entries xx, yy and zz of the symmetric matrix `A`.
    diagonal: DVec3,
    /// Its entries yz, zx and xy.
    off_diagonal: DVec3,
    linear: DVec3,
    constant: f64,
}

impl Quadric {
    /// The squared distance to the plane through `point`, times the length of `normal`.
    pub(super) fn of_plane(normal: DVec3, point: DVec3) -> Self {
        let unit = normal.normalize_or_zero();
        let offset = -unit.dot(point);
        Self {
            diagonal: normal * unit,
            off_diagonal: DVec3::new(normal.y * unit.z, normal.z * unit.x, normal.x * unit.y),
            linear: normal * offset,
            constant: normal.dot(unit) * offset * offset,
        }
    }

    /// The sum of the planes' weights.
    pub(super) fn weight(&self) -> f64 {
        self.diagonal.element_sum()
    }

    pub(super) fn at(&self, point: DVec3) -> f64 {
        (point.dot(self.times(point) + 2.0 * self.linear) + self.constant).max(0.0)
    }

    /// How far from `point`, along the unit vector `direction`, the quadric is least. It is 0 unless the planes
    /// mostly face that way, as the least could otherwise be far off.
    pub(super) fn least_along(&self, point: DVec3, direction: DVec3) -> f64 {
        let curvature = direction.dot(self.times(direction));
        let slope = direction.dot(self.times(point) + self.linear);
        if curvature > 0.5 * self.weight() { -slope / curvature } else { 0.0 }
    }

    /// `A` times a vector.
    fn times(&self, vector: DVec3) -> DVec3 {
        let DVec3 { x: yz, y: zx, z: xy } = self.off_diagonal;
        let DVec3 { x, y, z } = vector;
        self.diagonal * vector + DVec3::new(xy * y + zx * z, xy * x + yz * z, zx * x + yz * y)
    }
}

impl Add for Quadric {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            diagonal: self.diagonal + other.diagonal,
            off_diagonal: self.off_diagonal + other.off_diagonal,
            linear: self.linear + other.linear,
            constant: self.constant + other.constant,
        }
    }
}

impl AddAssign for Quadric {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
