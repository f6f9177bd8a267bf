//! Tests one point against one pixel. A *ball* is a point that is drawn as a flat disc or as a sphere.
//!
//! The code is generic over [`Real`], so every back end runs the same arithmetic.

use super::Shape;
use super::face::FACE_LEN;
use super::rules::{Bounds, Rules};
use crate::math::{Real, Vector2, Vector3};

/// The number of floats that describe a [`Disc`].
pub(super) const DISC_LEN: usize = 4;
/// The number of floats that describe a [`Sphere`]: nine, padded to a multiple of the four that are loaded at once.
pub(super) const SPHERE_LEN: usize = 12;

/// The result of testing a ball against one pixel.
pub(super) struct Sample<S: Real> {
    pub(super) depth: S,
    /// The squared distance from the ball's centre to the pixel's ray.
    pub(super) distance: S,
    /// Whether the ball covers the pixel at a depth that is in range.
    pub(super) is_kept: S::Mask,
}

impl<S: Real> Sample<S> {
    #[inline(always)]
    fn new(depth: S, distance: S, radius: S, rules: &Rules<S>) -> Self {
        Self { depth, distance, is_kept: distance.less(radius * radius) & rules.is_in_range(depth) }
    }
}

/// A disc that faces the camera. Its x, y and radius are in NDC, and its z is in view space.
#[derive(Clone, Copy)]
pub(super) struct Disc<S> {
    center: Vector3<S>,
    pub(super) radius: S,
}

impl<S: Real> Disc<S> {
    #[inline(always)]
    pub(super) fn sample(&self, pixel: Vector2<S>, rules: &Rules<S>) -> Sample<S> {
        let gap = pixel - self.center.xy();
        // `abs` turns a depth of -0 into +0. Depths are sorted by their bits, which would put -0 last.
        Sample::new(self.center.z.abs(), gap.dot(gap), self.radius, rules)
    }
}

impl<S: Real> Shape<S> for Disc<S> {
    #[inline(always)]
    fn values(self) -> [S; FACE_LEN] {
        padded([self.center.x, self.center.y, self.center.z, self.radius])
    }

    #[inline(always)]
    fn from_values(value: impl Fn(usize) -> S, _: &Rules<S>) -> Self {
        Self { center: Vector3::new(value(0), value(1), value(2)), radius: value(3) }
    }

    #[inline(always)]
    fn bounds(&self, rules: &Rules<S>) -> Bounds<S> {
        let center = self.center.xy();
        let extent = Vector2::new(self.radius, self.radius);
        let is_drawn = is_solid(self.center, self.radius) & rules.is_in_range(self.center.z);
        rules.bounds(center - extent, center + extent, is_drawn)
    }

    #[inline(always)]
    fn depth(&self, pixel: Vector2<S>, rules: &Rules<S>) -> (S, S::Mask) {
        let sample = self.sample(pixel, rules);
        (sample.depth, sample.is_kept)
    }
}

/// A sphere in view space, with the NDC intrinsics of the camera that sees it.
#[derive(Clone, Copy)]
pub(super) struct Sphere<S> {
    center: Vector3<S>,
    pub(super) radius: S,
    focal: Vector2<S>,
    principal: Vector2<S>,
    skew: S,
}

impl<S: Real> Sphere<S> {
    /// Intersects the pixel's ray with the sphere. The sample's depth is that of the entry point.
    #[inline(always)]
    pub(super) fn sample(&self, pixel: Vector2<S>, rules: &Rules<S>) -> Sample<S> {
        let (zero, one) = (self.radius.constant(0.0), self.radius.constant(1.0));

        // Unproject the pixel. The ray advances by 1 in depth along `direction`. An orthographic ray is moved to
        // pass through the origin, and the sphere moves with it.
        let offset = pixel - self.principal;
        let y = offset.y * self.focal.y.recip();
        let x = (offset.x - self.skew * y) * self.focal.x.recip();
        let direction =
            Vector3::select(rules.perspective, Vector3::new(x, y, one), Vector3::new(zero, zero, one));
        let center = Vector3::select(rules.perspective, self.center, self.center - Vector3::new(x, y, zero));

        // Find the ray's closest approach to the centre, and step back from there by half the chord.
        let inverse_length_squared = direction.dot(direction).recip();
        let closest_depth = center.dot(direction) * inverse_length_squared;
        let gap = center - direction * closest_depth;
        let half_chord_squared = (self.radius * self.radius - gap.dot(gap)).max(zero);
        let entry_depth = closest_depth - (half_chord_squared * inverse_length_squared).sqrt();
        Sample::new(entry_depth, gap.dot(gap), self.radius, rules)
    }

    /// The middle and the half width of the sphere's projection onto the plane z = 1, along the axis on which its
    /// centre is at `center`. Under perspective, the two tangent planes through the camera bound the projection.
    #[inline(always)]
    fn extent(&self, center: S, rules: &Rules<S>) -> (S, S) {
        let slope = center / self.center.z;
        // The angle is the one between the view axis and a tangent, with the sphere moved onto that axis.
        let sine = self.radius / self.center.z;
        let cosine_squared = -(sine * sine) + 1.0;
        let middle = S::select(rules.perspective, slope / cosine_squared, center);
        let perspective_half = sine * (slope * slope + cosine_squared).sqrt() / cosine_squared;
        let half = S::select(rules.perspective, perspective_half, self.radius);
        // The margin covers rounding error, which grows as the sphere nears the camera's plane.
        (middle, half * 1.001)
    }
}

impl<S: Real> Shape<S> for Sphere<S> {
    #[inline(always)]
    fn values(self) -> [S; FACE_LEN] {
        let Self { center, radius, focal, principal, skew } = self;
        padded([center.x, center.y, center.z, radius, focal.x, focal.y, principal.x, principal.y, skew])
    }

    #[inline(always)]
    fn from_values(value: impl Fn(usize) -> S, _: &Rules<S>) -> Self {
        Self {
            center: Vector3::new(value(0), value(1), value(2)),
            radius: value(3),
            focal: Vector2::new(value(4), value(5)),
            principal: Vector2::new(value(6), value(7)),
            skew: value(8),
        }
    }

    #[inline(always)]
    fn bounds(&self, rules: &Rules<S>) -> Bounds<S> {
        let Self { focal, principal, skew, .. } = *self;
        let (x, half_x) = self.extent(self.center.x, rules);
        let (y, half_y) = self.extent(self.center.y, rules);
        let middle = Vector2::new(x * focal.x + y * skew, y * focal.y) + principal;
        let half = Vector2::new(half_x * focal.x.abs() + half_y * skew.abs(), half_y * focal.y.abs());
        // A sphere that reaches the camera's plane is not drawn.
        let is_drawn = is_solid(self.center, self.radius) & self.radius.less(self.center.z);
        rules.bounds(middle - half, middle + half, is_drawn)
    }

    #[inline(always)]
    fn depth(&self, pixel: Vector2<S>, rules: &Rules<S>) -> (S, S::Mask) {
        let sample = self.sample(pixel, rules);
        (sample.depth, sample.is_kept)
    }
}

/// Whether a ball has finite coordinates and a positive, finite radius.
#[inline(always)]
fn is_solid<S: Real>(center: Vector3<S>, radius: S) -> S::Mask {
    let size = center.x.abs() + center.y.abs() + center.z.abs() + radius;
    radius.is_positive() & size.less(radius.constant(f32::MAX))
}

/// A ball's values, followed by zeros.
#[inline(always)]
fn padded<S: Real, const N: usize>(own: [S; N]) -> [S; FACE_LEN] {
    let mut values = [own[0].constant(0.0); FACE_LEN];
    values[..N].copy_from_slice(&own);
    values
}
