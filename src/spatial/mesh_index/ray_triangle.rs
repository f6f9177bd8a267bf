//! The watertight intersection of a ray and a triangle (Woop, Benthin and Wald, 2013).
//!
//! The corners are sheared so that the ray becomes the z axis. A corner lands on the same point for every face that
//! shares it, so two faces always agree on which side of their common edge the ray passes.

use crate::math::{Real, TINY, Vector2, Vector3};

/// Shearing moves a corner by less than this share of its own and the origin's largest coordinates. Boxes are padded by
/// as much, so a ray that meets a sheared face also meets every box around it.
pub(super) const BOX_PADDING: f32 = 1.0 / (1 << 20) as f32;
/// In the test of a box, no component of a direction counts as less than this share of the largest.
pub(super) const LEAST_SLOPE: f32 = 1e-12;
/// Searches clamp distances to this, which is below the largest float, by which GPUs mark a miss.
pub(super) const MAX_DISTANCE: f32 = 1e37;

/// Where a line meets the plane of a triangle.
pub(super) struct Crossing<S: Real> {
    /// Whether that point is in the triangle or on its outline.
    pub(super) is_hit: S::Mask,
    /// The point's barycentric coordinates.
    pub(super) weights: [S; 3],
    pub(super) z: S,
}

/// Intersects a triangle with the line through the origin along `(slope.x, slope.y, 1)`. The caller has moved the
/// ray's origin to zero, and has rotated the axes so that z is the one along which the ray runs fastest.
#[inline(always)]
pub(super) fn crossing<S: Real>([a, b, c]: [Vector3<S>; 3], slope: Vector2<S>) -> Crossing<S> {
    let zero = a.z.constant(0.0);
    let flat_a = a.xy() - slope * a.z;
    let flat_b = b.xy() - slope * b.z;
    let flat_c = c.xy() - slope * c.z;

    let opposite_a = EdgeFunction::new(flat_b, flat_c);
    let opposite_b = EdgeFunction::new(flat_c, flat_a);
    let opposite_c = EdgeFunction::new(flat_a, flat_b);
    let is_left_of_all = opposite_a.is_left() & opposite_b.is_left() & opposite_c.is_left();
    let is_right_of_all = opposite_a.is_right() & opposite_b.is_right() & opposite_c.is_right();

    // For a triangle that is seen edge-on, the edge functions are only rounding errors, and may agree anywhere along
    // its line. Its bounds rule those places out.
    let spans_x = flat_a.x.min(flat_b.x).min(flat_c.x).at_most(zero)
        & zero.at_most(flat_a.x.max(flat_b.x).max(flat_c.x));
    let spans_y = flat_a.y.min(flat_b.y).min(flat_c.y).at_most(zero)
        & zero.at_most(flat_a.y.max(flat_b.y).max(flat_c.y));

    let area = opposite_a.value() + opposite_b.value() + opposite_c.value();
    let has_area = zero.constant(TINY).less(area.abs());
    let inverse_area = zero.constant(1.0).div_or_zero(area);
    let weights = [
        opposite_a.value() * inverse_area,
        opposite_b.value() * inverse_area,
        opposite_c.value() * inverse_area,
    ];
    Crossing {
        is_hit: (is_left_of_all | is_right_of_all) & spans_x & spans_y & has_area,
        weights,
        z: a.z * weights[0] + b.z * weights[1] + c.z * weights[2],
    }
}

/// Twice the signed area between the origin and an edge, as the two products whose difference it is.
///
/// Its sign is found by comparing them. A GPU's compiler may fuse a product into a subtraction, after which the two
/// faces of an edge would round differently.
#[derive(Clone, Copy)]
struct EdgeFunction<S> {
    positive: S,
    negative: S,
}

impl<S: Real> EdgeFunction<S> {
    #[inline(always)]
    fn new(start: Vector2<S>, end: Vector2<S>) -> Self {
        Self { positive: start.x * end.y, negative: start.y * end.x }
    }

    #[inline(always)]
    fn value(self) -> S {
        self.positive - self.negative
    }

    #[inline(always)]
    fn is_left(self) -> S::Mask {
        self.negative.at_most(self.positive)
    }

    #[inline(always)]
    fn is_right(self) -> S::Mask {
        self.positive.at_most(self.negative)
    }
}
