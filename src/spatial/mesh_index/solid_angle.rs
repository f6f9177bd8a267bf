//! The terms of a generalized winding number (Jacobson, Kavan and Sorkine-Hornung, 2013): the solid angle of a near
//! face, and the expansion that stands in for a far cluster of faces (Barill et al., 2018).
//!
//! Both are given as shares of the whole sphere. The code is generic over [`Real`], so every back end runs it.

use std::f32::consts::PI;

use pulp::Simd;

use crate::math::{Lanes, Real, Vector3, atan2};

/// The number of values in a [`Dipole`].
pub(super) const DIPOLE_LEN: usize = 9;

/// The share of the sphere that a triangle covers, as seen from the origin (Van Oosterom and Strackee, 1983). It is
/// positive behind the triangle.
#[inline(always)]
pub(super) fn of_face<S: Real>([a, b, c]: [Vector3<S>; 3]) -> S {
    // Work in units of the triangle's distance, so that third powers neither overflow nor underflow.
    let unit =
        a.x.constant(1.0)
            .div_or_zero(a.largest_magnitude().max(b.largest_magnitude()).max(c.largest_magnitude()));
    let (a, b, c) = (a * unit, b * unit, c * unit);
    let (length_a, length_b, length_c) = (a.dot(a).sqrt(), b.dot(b).sqrt(), c.dot(c).sqrt());

    // Taken between edges, the cross product keeps its precision for a small face, and is 0 for a repeated corner.
    let volume = a.dot((b - a).cross(c - a));
    let divisor =
        length_a * length_b * length_c + a.dot(b) * length_c + b.dot(c) * length_a + c.dot(a) * length_b;
    atan2(volume, divisor) * (0.5 / PI)
}

/// The ball around a box of faces.
#[derive(Clone, Copy)]
pub(super) struct Ball<S> {
    pub(super) center: Vector3<S>,
    pub(super) radius: S,
}

impl<S: Real> Ball<S> {
    #[inline(always)]
    pub(super) fn around(low: Vector3<S>, high: Vector3<S>) -> Self {
        let half = (high - low) * low.x.constant(0.5);
        Self { center: low + half, radius: half.dot(half).sqrt() }
    }
}

/// The first two terms in the expansion of some faces about the centre of a [`Ball`].
#[derive(Clone, Copy)]
pub(super) struct Dipole<S> {
    /// The sum of the faces' normals, each as long as its face's area.
    normal: Vector3<S>,
    /// The diagonal of the first moment, which is the sum of each face's offset times its normal. Offsets are in units
    /// of the ball's radius, which keeps the moment in the range of an area.
    diagonal: Vector3<S>,
    /// The sums of the moment's entries yz and zy, zx and xz, and xy and yx.
    off_diagonal: Vector3<S>,
}

impl<S: Real> Dipole<S> {
    #[inline(always)]
    pub(super) fn from_array([nx, ny, nz, xx, yy, zz, yz, zx, xy]: [S; DIPOLE_LEN]) -> Self {
        Self {
            normal: Vector3::new(nx, ny, nz),
            diagonal: Vector3::new(xx, yy, zz),
            off_diagonal: Vector3::new(yz, zx, xy),
        }
    }

    pub(super) fn to_array(self) -> [S; DIPOLE_LEN] {
        let Self { normal: n, diagonal: d, off_diagonal: o } = self;
        [n.x, n.y, n.z, d.x, d.y, d.z, o.x, o.y, o.z]
    }

    /// Adds a face that lies in `ball`, which is this dipole's.
    pub(super) fn plus_face(self, ball: Ball<S>, [a, b, c]: [Vector3<S>; 3]) -> Self {
        let zero = a.x.constant(0.0);
        let mut face = Self::from_array([zero; DIPOLE_LEN]);
        face.normal = (b - a).cross(c - a) * zero.constant(0.5);
        let centroid = a + ((b - a) + (c - a)) * zero.constant(1.0 / 3.0);
        self.plus(ball, face, Ball { center: centroid, radius: zero })
    }

    /// Adds the dipole `part`, whose own ball is `part_ball`. `ball` is this dipole's.
    pub(super) fn plus(self, ball: Ball<S>, part: Self, part_ball: Ball<S>) -> Self {
        let unit = ball.radius.constant(1.0).div_or_zero(ball.radius);
        let shrink = part_ball.radius * unit;
        let offset = (part_ball.center - ball.center) * unit;
        let normal = part.normal;

        let diagonal = Vector3::new(offset.x * normal.x, offset.y * normal.y, offset.z * normal.z);
        let off_diagonal = Vector3::new(
            offset.y * normal.z + offset.z * normal.y,
            offset.z * normal.x + offset.x * normal.z,
            offset.x * normal.y + offset.y * normal.x,
        );
        Self {
            normal: self.normal + normal,
            diagonal: self.diagonal + part.diagonal * shrink + diagonal,
            off_diagonal: self.off_diagonal + part.off_diagonal * shrink + off_diagonal,
        }
    }

    /// The share of the sphere that the faces cover, as seen from far away. `toward` runs from there to the centre of
    /// their ball, which has this `radius`.
    #[inline(always)]
    pub(super) fn solid_angle(self, toward: Vector3<S>, radius: S) -> S {
        let inverse_distance = toward.dot(toward).sqrt().recip();
        let Vector3 { x, y, z } = toward * inverse_distance;

        let trace = self.diagonal.x + self.diagonal.y + self.diagonal.z;
        let along_sight = self.diagonal.dot(Vector3::new(x * x, y * y, z * z))
            + self.off_diagonal.dot(Vector3::new(y * z, z * x, x * y));
        let correction = (trace - along_sight * 3.0) * (radius * inverse_distance);
        (self.normal.dot(Vector3::new(x, y, z)) + correction)
            * inverse_distance
            * inverse_distance
            * (0.25 / PI)
    }
}

/// Whether a ball is far enough for its [`Dipole`] to stand in for its faces. `toward` runs to its centre.
#[inline(always)]
pub(super) fn is_far<S: Real>(toward: Vector3<S>, radius: S, opening_angle: S) -> S::Mask {
    (radius * radius).less(toward.dot(toward) * (opening_angle * opening_angle))
}

impl Dipole<f32> {
    /// This dipole in every SIMD lane.
    #[inline(always)]
    pub(super) fn splat<S: Simd>(&self, simd: S) -> Dipole<Lanes<S>> {
        Dipole {
            normal: Vector3::splat(simd, &self.normal.to_array()),
            diagonal: Vector3::splat(simd, &self.diagonal.to_array()),
            off_diagonal: Vector3::splat(simd, &self.off_diagonal.to_array()),
        }
    }
}
