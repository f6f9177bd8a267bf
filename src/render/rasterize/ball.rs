//! One point against one pixel, drawn as a flat disc or as a sphere. Every back end runs this.

use super::Shape;
use super::rules::{Bounds, Rules};
use crate::math::{Real, Vector2, Vector3};

pub(super) const DISC_LEN: usize = 4;
/// Nine values, padded to the fours that are loaded at once.
pub(super) const SPHERE_LEN: usize = 12;

/// A point at one pixel.
pub(super) struct Sample<S: Real> {
    pub(super) depth: S,
    /// Squared, from the centre to the pixel's ray.
    pub(super) distance: S,
    pub(super) is_kept: S::Mask,
}

impl<S: Real> Sample<S> {
    #[inline(always)]
    fn new(depth: S, distance: S, radius: S, rules: &Rules<S>) -> Self {
        Self { depth, distance, is_kept: distance.less(radius * radius) & rules.is_in_range(depth) }
    }
}

/// Its x, y and radius are in NDC, and its z in view space.
#[derive(Clone, Copy)]
pub(super) struct Disc<S> {
    center: Vector3<S>,
    pub(super) radius: S,
}

impl<S: Real> Disc<S> {
    #[inline(always)]
    pub(super) fn sample(&self, pixel: Vector2<S>, rules: &Rules<S>) -> Sample<S> {
        let gap = pixel - self.center.xy();
        // The bits of a depth of -0 would sort last.
        Sample::new(self.center.z.abs(), gap.dot(gap), self.radius, rules)
    }
}

impl<S: Real> Shape<S> for Disc<S> {
    #[inline(always)]
    fn values(self) -> impl IntoIterator<Item = S> {
        [self.center.x, self.center.y, self.center.z, self.radius]
    }

    #[inline(always)]
    fn from_values(value: impl Fn(usize) -> S, _: &Rules<S>) -> Self {
        Self { center: Vector3::new(value(0), value(1), value(2)), radius: value(3) }
    }

    #[inline(always)]
    fn bounds(&self, rules: &Rules<S>) -> Bounds<S> {
        let (center, extent) = (self.center.xy(), Vector2::new(self.radius, self.radius));
        let is_drawn = is_solid(self.center, self.radius) & rules.is_in_range(self.center.z);
        rules.bounds(center - extent, center + extent, is_drawn)
    }

    #[inline(always)]
    fn depth(&self, pixel: Vector2<S>, rules: &Rules<S>) -> (S, S::Mask) {
        let sample = self.sample(pixel, rules);
        (sample.depth, sample.is_kept)
    }
}

/// A sphere in view space, with the lens that sees it.
#[derive(Clone, Copy)]
pub(super) struct Sphere<S> {
    center: Vector3<S>,
    pub(super) radius: S,
    focal: Vector2<S>,
    principal: Vector2<S>,
    skew: S,
}

impl<S: Real> Sphere<S> {
    /// The depth is where the pixel's ray enters the sphere.
    #[inline(always)]
    pub(super) fn sample(&self, pixel: Vector2<S>, rules: &Rules<S>) -> Sample<S> {
        let (zero, one) = (self.radius.constant(0.0), self.radius.constant(1.0));
        let offset = pixel - self.principal;
        let y = offset.y * self.focal.y.recip();
        let x = (offset.x - self.skew * y) * self.focal.x.recip();
        // The ray advances by 1 in depth along `direction`.
        let direction =
            Vector3::select(rules.perspective, Vector3::new(x, y, one), Vector3::new(zero, zero, one));
        let center = Vector3::select(rules.perspective, self.center, self.center - Vector3::new(x, y, zero));
        let scale = direction.dot(direction).recip();
        let nearest = center.dot(direction) * scale;
        let gap = center - direction * nearest;
        let inside = (self.radius * self.radius - gap.dot(gap)).max(zero);
        Sample::new(nearest - (inside * scale).sqrt(), gap.dot(gap), self.radius, rules)
    }

    /// The middle and half the width of what it covers along one axis at depth 1, from the two planes that touch it.
    #[inline(always)]
    fn extent(&self, center: S, rules: &Rules<S>) -> (S, S) {
        let (slope, size) = (center / self.center.z, self.radius / self.center.z);
        let room = -(size * size) + 1.0;
        let middle = S::select(rules.perspective, slope / room, center);
        let half = S::select(rules.perspective, size * (slope * slope + room).sqrt() / room, self.radius);
        // The extra covers rounding, which grows as the sphere nears the camera's plane.
        (middle, half * 1.001)
    }
}

impl<S: Real> Shape<S> for Sphere<S> {
    #[inline(always)]
    fn values(self) -> impl IntoIterator<Item = S> {
        let Self { center, radius, focal, principal, skew } = self;
        let unused = skew.constant(0.0);
        [
            center.x,
            center.y,
            center.z,
            radius,
            focal.x,
            focal.y,
            principal.x,
            principal.y,
            skew,
            unused,
            unused,
            unused,
        ]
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
        let ((x, half_x), (y, half_y)) =
            (self.extent(self.center.x, rules), self.extent(self.center.y, rules));
        let middle = Vector2::new(x * focal.x + y * skew, y * focal.y) + principal;
        let half = Vector2::new(half_x * focal.x.abs() + half_y * skew.abs(), half_y * focal.y.abs());
        let is_drawn = is_solid(self.center, self.radius) & self.radius.less(self.center.z);
        rules.bounds(middle - half, middle + half, is_drawn)
    }

    #[inline(always)]
    fn depth(&self, pixel: Vector2<S>, rules: &Rules<S>) -> (S, S::Mask) {
        let sample = self.sample(pixel, rules);
        (sample.depth, sample.is_kept)
    }
}

/// Whether it is finite, and has a size.
#[inline(always)]
fn is_solid<S: Real>(center: Vector3<S>, radius: S) -> S::Mask {
    let size = center.x.abs() + center.y.abs() + center.z.abs() + radius;
    radius.is_positive() & size.less(radius.constant(f32::MAX))
}
