//! The closest point of a triangle. The code is generic over [`Real`], so every back end runs the same arithmetic.

use crate::math::{Real, Vector3};

/// The barycentric coordinates of the triangle's closest point to `point`, and the squared distance between the
/// two.
///
/// There are four candidates: the closest point of each edge, and the projection onto the plane if that falls
/// inside. All lie on the triangle, so a sliver or a triangle with no area needs no special case. A triangle
/// smaller than `min_area` counts as its three edges.
#[inline(always)]
pub(in crate::spatial) fn closest<S: Real>(
    point: Vector3<S>,
    [a, b, c]: [Vector3<S>; 3],
    min_area: S,
) -> ([S; 3], S) {
    let (zero, one) = (point.x.constant(0.0), point.x.constant(1.0));
    let (ab, ac, ap) = (b - a, c - a, point - a);
    // Work in units of the triangle's size, so that fourth powers neither overflow nor underflow.
    let unit = one.div_or_zero(ab.largest_magnitude().max(ac.largest_magnitude())).detach();
    let (u, v, p) = (ab * unit, ac * unit, ap * unit);

    let (on_ab, on_ac, on_bc) = (along(p, u), along(p, v), along(p - u, v - u));
    let mut best = Candidate::new(ap, ab, ac, on_ab, zero);
    best = best.or_nearer(Candidate::new(ap, ab, ac, zero, on_ac), None);
    best = best.or_nearer(Candidate::new(ap, ab, ac, one - on_bc, on_bc), None);

    // The length of the normal is twice the area.
    let normal = u.cross(v);
    let normal_squared = normal.dot(normal);
    let min_normal = min_area * 2.0 * unit * unit;
    let s = p.cross(v).dot(normal).div_or_zero(normal_squared);
    let t = u.cross(p).dot(normal).div_or_zero(normal_squared);
    let is_inside = zero.at_most(s)
        & zero.at_most(t)
        & (s + t).at_most(one)
        & (min_normal * min_normal).less(normal_squared);
    let projection = Candidate::new(ap, ab, ac, s.keep_if(is_inside, 0.0), t.keep_if(is_inside, 0.0));
    best = best.or_nearer(projection, Some(is_inside));

    ([one - best.s - best.t, best.s, best.t], best.distance)
}

/// How far along an edge from the origin its closest point to `point` lies, from 0 to 1.
#[inline(always)]
fn along<S: Real>(point: Vector3<S>, edge: Vector3<S>) -> S {
    point.dot(edge).div_or_zero(edge.dot(edge)).clamp(0.0, 1.0)
}

/// The point `a + s * ab + t * ac` of a triangle, with its squared distance from the query.
#[derive(Clone, Copy)]
struct Candidate<S> {
    s: S,
    t: S,
    distance: S,
}

impl<S: Real> Candidate<S> {
    #[inline(always)]
    fn new(ap: Vector3<S>, ab: Vector3<S>, ac: Vector3<S>, s: S, t: S) -> Self {
        // `s` and `t` minimize the distance, so they add nothing to its gradient (the envelope theorem).
        let gap = ap - ab * s.detach() - ac * t.detach();
        Self { s, t, distance: gap.dot(gap) }
    }

    /// Keeps the nearer of two candidates. With a mask, `other` can win only where that is true.
    #[inline(always)]
    fn or_nearer(self, other: Self, is_valid: Option<S::Mask>) -> Self {
        let is_nearer = other.distance.less(self.distance);
        let wins = if let Some(is_valid) = is_valid { is_valid & is_nearer } else { is_nearer };
        Self {
            s: S::select(wins, other.s, self.s),
            t: S::select(wins, other.t, self.t),
            distance: S::select(wins, other.distance, self.distance),
        }
    }
}
