//! Tests one face against one pixel, for its coverage, barycentrics, depth and distance. The code is generic over
//! [`Real`], so every back end runs the same arithmetic.
//!
//! Coverage uses homogeneous edge functions (Olano and Greer, 1997), so a face that crosses the near
//! plane stays one face, with its own barycentrics and their true gradients. The edge functions are
//! taken relative to the pixel (Woop, Benthin and Wald, 2013), so two faces evaluate the edge they
//! share from the same two products, and a pixel on it belongs to exactly one of them.
//!
//! A vertex is `(x, y, z)`, with x and y in NDC and z in view space. When perspective faces are clipped,
//! x and y were divided by `max(z, z_clip)` instead of z, which keeps them finite behind the plane.

use super::Shape;
use super::rules::{Bounds, Rules};
use crate::math::{Real, Vector2, Vector3};

/// Outside a face, perspective can make the sum of the barycentric weights zero. The sum is therefore clamped to
/// this fraction of the sum of their magnitudes, which keeps the barycentrics finite.
const MIN_WEIGHT_SUM: f32 = 1e-6;

/// The result of triangle setup: everything about a face that is the same for all of its pixels.
#[derive(Clone, Copy)]
pub(super) struct Face<S> {
    corners: [Corner<S>; 3],
    /// The sign of the face's area, or 0 if it is not drawn.
    pub(super) facing: S,
    /// The least depth. Depths are measured from it, so a face of constant depth has exactly that.
    base_depth: S,
    /// The polygon that is left of the face after the near clip. For a triangle, the last point repeats the first.
    ///
    /// The clip can put the middle two points far outside the image, where rounding would lose a pixel, so sides
    /// are measured from the outer two.
    pub(super) outline: [Vector2<S>; 4],
}

/// One corner of a [`Face`], with the setup of the edge opposite it.
#[derive(Clone, Copy)]
struct Corner<S> {
    /// The corner is at `(x * facing, y) / w` in NDC. In front of the near plane, `w` is 1.
    x: S,
    y: S,
    w: S,
    /// The factor that turns the opposite edge's function into a perspective-correct barycentric weight.
    weight: S,
    /// The corner's depth minus [`Face::base_depth`].
    depth: S,
    /// Positive if the opposite edge is a top or left one, and so owns the pixels exactly on it (the top-left
    /// rule).
    owns_edge: S,
}

/// An edge function, evaluated at one pixel.
#[derive(Clone, Copy)]
pub(super) struct Edge<S: Real> {
    /// The value is linear across the image, zero on the edge and positive on the face's side.
    pub(super) value: S,
    /// Whether the pixel is on the face's side of the edge, by the top-left rule.
    pub(super) is_within: S::Mask,
}

/// The result of testing a face against one pixel.
pub(super) struct Sample<S: Real> {
    pub(super) barycentrics: [S; 3],
    pub(super) depth: S,
    /// The squared NDC distance to the nearest edge, negated inside the face.
    pub(super) distance: S,
    /// Whether the pixel is inside the face or within the blur radius of it, at a depth that is in range.
    pub(super) is_kept: S::Mask,
}

impl<S: Real> Face<S> {
    /// Sets up a face. If it is culled, degenerate, not finite or behind the near plane, its `facing` is 0.
    #[inline(always)]
    pub(super) fn new(verts: [Vector3<S>; 3], rules: &Rules<S>) -> Self {
        let verts =
            [Vertex::new(verts[0], rules), Vertex::new(verts[1], rules), Vertex::new(verts[2], rules)];
        let [a, b, c] = verts;
        let (zero, one) = (a.z.constant(0.0), a.z.constant(1.0));

        // The signed area is the determinant of the homogeneous vertices. With the origin at a vertex in front of
        // the near plane, two of its three terms are exactly zero.
        let origin = Vector2::select(a.behind, Vector2::select(b.behind, c.xy, b.xy), a.xy);
        let [to_a, to_b, to_c] = [a.xy - origin * a.w, b.xy - origin * b.w, c.xy - origin * c.w];
        let area = cross(to_b, to_c) * a.w + cross(to_c, to_a) * b.w + cross(to_a, to_b) * c.w;

        let least_depth = a.z.min(b.z).min(c.z);
        let in_view = (rules.clips_near & !(a.behind & b.behind & c.behind))
            | (!rules.clips_near & least_depth.is_positive());
        let is_finite = (area.abs() + (a.z + b.z + c.z).abs()).less(zero.constant(f32::MAX));
        let is_shown = area.less(zero) | (!rules.culls_backfaces & area.is_positive());
        let facing = S::select(area.less(zero), -one, one).keep_if(in_view & is_finite & is_shown, 0.0);

        let base_depth = least_depth.max(rules.z_clip).detach();
        let corners = [
            Corner::new([a, b, c], facing, base_depth),
            Corner::new([b, c, a], facing, base_depth),
            Corner::new([c, a, b], facing, base_depth),
        ];
        Self { corners, facing, base_depth, outline: outline(verts, rules) }
    }

    /// The edge opposite each corner at a pixel's centre.
    #[inline(always)]
    pub(super) fn edges(&self, pixel: Vector2<S>) -> [Edge<S>; 3] {
        let [a, b, c] = &self.corners;
        let origin = Vector2::new(pixel.x * self.facing, pixel.y);
        let [to_a, to_b, to_c] = [a.relative_to(origin), b.relative_to(origin), c.relative_to(origin)];
        [a.opposite_edge(to_b, to_c), b.opposite_edge(to_c, to_a), c.opposite_edge(to_a, to_b)]
    }

    /// A measure that is linear across the image and greater where the face's plane is nearer: the inverse of the
    /// depth under perspective, and the negated depth otherwise. Two planes intersect where theirs are equal.
    pub(super) fn nearness(&self, pixel: Vector2<S>, rules: &Rules<S>) -> S {
        let [a, b, c] = &self.corners;
        let [to_a, to_b, to_c] = self.edges(pixel);
        let weights = [to_a.value * a.weight, to_b.value * b.weight, to_c.value * c.weight];
        let total = weights[0] + weights[1] + weights[2];
        let depth =
            total * self.base_depth + (weights[0] * a.depth + weights[1] * b.depth + weights[2] * c.depth);
        S::select(rules.perspective, total.div_or_zero(depth), -depth.div_or_zero(total))
    }

    /// Tests the face against a pixel's centre. The result has no meaning if `facing` is 0.
    #[inline(always)]
    pub(super) fn sample(&self, pixel: Vector2<S>, rules: &Rules<S>) -> Sample<S> {
        let [a, b, c] = &self.corners;
        let [edge_a, edge_b, edge_c] = self.edges(pixel);

        let weight_a = a.barycentric_weight(edge_a, rules);
        let weight_b = b.barycentric_weight(edge_b, rules);
        let weight_c = c.barycentric_weight(edge_c, rules);
        let total = weight_a + weight_b + weight_c;
        let min_total = (weight_a.abs() + weight_b.abs() + weight_c.abs()) * MIN_WEIGHT_SUM;
        let total = S::select(rules.blurs, total.max(min_total.detach()), total);
        let scale = total.constant(1.0).div_or_zero(total);
        let barycentrics = [weight_a * scale, weight_b * scale, weight_c * scale];
        let depth = self.base_depth
            + (barycentrics[0] * a.depth + barycentrics[1] * b.depth + barycentrics[2] * c.depth);

        // Only a clipped outline has a fourth side.
        let [p, q, r, s] = self.outline;
        let distance = pixel.distance_squared_to_segment(p, q).min(pixel.distance_squared_to_segment(q, r));
        let distance = distance.min(pixel.distance_squared_to_segment(s, r));
        let distance =
            S::select(rules.clips_near, distance.min(pixel.distance_squared_to_segment(s, p)), distance);

        let is_inside = edge_a.is_within
            & edge_b.is_within
            & edge_c.is_within
            & (!rules.clips_near | rules.z_clip.at_most(depth));
        let is_near = is_inside | (rules.blurs & distance.less(rules.blur_radius));
        Sample {
            barycentrics,
            depth,
            distance: S::select(is_inside, -distance, distance),
            is_kept: is_near & rules.is_in_range(depth),
        }
    }
}

/// The number of floats that describe a [`Face`].
pub(super) const FACE_LEN: usize = 28;

impl<S: Real> Shape<S> for Face<S> {
    #[inline(always)]
    fn bounds(&self, rules: &Rules<S>) -> Bounds<S> {
        let [a, b, c, d] = self.outline;
        let low = Vector2::new(a.x.min(b.x).min(c.x).min(d.x), a.y.min(b.y).min(c.y).min(d.y));
        let high = Vector2::new(a.x.max(b.x).max(c.x).max(d.x), a.y.max(b.y).max(c.y).max(d.y));
        rules.bounds(low, high, !self.facing.equals(a.x.constant(0.0)))
    }

    #[inline(always)]
    fn may_touch(&self, [first, last]: [Vector2<S>; 2], rules: &Rules<S>) -> S::Mask {
        let [a, b, c] = &self.corners;
        let columns = [first.x * self.facing, last.x * self.facing];
        let rows = [first.y, last.y];
        let is_outside = b.is_beyond_edge_to(c, columns, rows)
            | c.is_beyond_edge_to(a, columns, rows)
            | a.is_beyond_edge_to(b, columns, rows);
        !is_outside | rules.blurs | rules.clips_near
    }

    /// Outside the face, where blur reaches, depths may be less than any corner's.
    #[inline(always)]
    fn least_depth(&self, rules: &Rules<S>) -> S {
        self.base_depth.keep_if(!rules.blurs, 0.0)
    }

    #[inline(always)]
    fn faces_away(&self, _: &Rules<S>) -> S::Mask {
        self.facing.is_positive()
    }

    #[inline(always)]
    fn depth(&self, pixel: Vector2<S>, rules: &Rules<S>) -> (S, S::Mask) {
        let sample = self.sample(pixel, rules);
        (sample.depth, sample.is_kept)
    }

    #[inline(always)]
    #[rustfmt::skip]
    fn values(self) -> [S; FACE_LEN] {
        let Self { corners: [a, b, c], facing, base_depth, outline: [p, q, r, s] } = self;
        [
            a.x, a.y, a.w, a.weight, a.depth, a.owns_edge,
            b.x, b.y, b.w, b.weight, b.depth, b.owns_edge,
            c.x, c.y, c.w, c.weight, c.depth, c.owns_edge,
            facing, base_depth, p.x, p.y, q.x, q.y, r.x, r.y, s.x, s.y,
        ]
    }

    /// Without a near clip every `w` is 1, so those values need not be loaded.
    #[inline(always)]
    fn from_values(value: impl Fn(usize) -> S, rules: &Rules<S>) -> Self {
        macro_rules! corner {
            ($at:literal) => {{
                let (x, y, w) = (value($at), value($at + 1), value($at + 2).keep_if(rules.clips_near, 1.0));
                Corner { x, y, w, weight: value($at + 3), depth: value($at + 4), owns_edge: value($at + 5) }
            }};
        }
        macro_rules! point {
            ($at:literal) => {
                Vector2::new(value($at), value($at + 1))
            };
        }
        Self {
            corners: [corner!(0), corner!(6), corner!(12)],
            facing: value(18),
            base_depth: value(19),
            outline: [point!(20), point!(22), point!(24), point!(26)],
        }
    }
}

impl<S: Real> Corner<S> {
    #[inline(always)]
    fn new([own, start, end]: [Vertex<S>; 3], facing: S, base_depth: S) -> Self {
        // How the edge function grows toward the right of the image and toward its bottom.
        let rightward = start.w * end.xy.y - end.w * start.xy.y;
        let downward = end.w * start.xy.x - start.w * end.xy.x;
        Self {
            x: own.xy.x * facing,
            y: own.xy.y,
            w: own.w,
            weight: own.divisor.recip(),
            depth: own.z - base_depth,
            owns_edge: S::select(rightward.equals(facing.constant(0.0)), downward, rightward) * facing,
        }
    }

    #[inline(always)]
    fn relative_to(&self, origin: Vector2<S>) -> Vector2<S> {
        Vector2::new(self.x, self.y) - origin * self.w
    }

    /// Whether a whole box lies outside the edge from this corner to `end`, by more than rounding could hide. The box spans
    /// two `columns`, which are multiplied by the face's facing, and two `rows`. Both corners' `w` must be 1.
    #[inline(always)]
    fn is_beyond_edge_to(&self, end: &Self, columns: [S; 2], rows: [S; 2]) -> S::Mask {
        /// Several times the relative error of an edge function's two products.
        const ROUNDING: f32 = 16.0 * f32::EPSILON;

        // The edge function is linear and its products are bilinear, so all of them are greatest at a corner of the box.
        let mut greatest = self.x.constant(f32::MIN);
        let mut magnitude = self.x.constant(0.0);
        for corner in 0..4 {
            let (x, y) = (columns[corner % 2], rows[corner / 2]);
            let (forward, backward) = ((self.x - x) * (end.y - y), (self.y - y) * (end.x - x));
            greatest = greatest.max(forward - backward);
            magnitude = magnitude.max(forward.abs() + backward.abs());
        }
        (greatest + magnitude * ROUNDING).less(self.x.constant(0.0))
    }

    /// Evaluates the edge function of the opposite edge, from that edge's ends relative to the pixel.
    #[inline(always)]
    fn opposite_edge(&self, start: Vector2<S>, end: Vector2<S>) -> Edge<S> {
        // The products are compared, not subtracted, because a fused multiply-add would round only one of them.
        // The two faces that share the edge could then disagree about the pixel.
        let (forward, backward) = (start.x * end.y, start.y * end.x);
        let is_within = backward.less(forward) | (backward.equals(forward) & self.owns_edge.is_positive());
        Edge { value: forward - backward, is_within }
    }

    /// This corner's barycentric weight, before the three are normalized. When barycentrics are clipped, it is 0
    /// beyond the opposite edge.
    #[inline(always)]
    fn barycentric_weight(&self, opposite: Edge<S>, rules: &Rules<S>) -> S {
        (opposite.value * self.weight)
            .keep_if(!(rules.blurs & rules.clips_barycentrics) | opposite.is_within, 0.0)
    }
}

/// A vertex, classified against the near plane.
#[derive(Clone, Copy)]
struct Vertex<S: Real> {
    xy: Vector2<S>,
    z: S,
    /// What `xy` was divided by, or 1 without perspective.
    divisor: S,
    /// The homogeneous coordinate that goes with `xy`. It differs from 1 only behind a perspective near plane.
    w: S,
    /// Whether the near clip removes this vertex.
    behind: S::Mask,
}

impl<S: Real> Vertex<S> {
    #[inline(always)]
    fn new(vertex: Vector3<S>, rules: &Rules<S>) -> Self {
        let behind = rules.clips_near & vertex.z.less(rules.z_clip);
        let divisor = S::select(behind, rules.z_clip, vertex.z).keep_if(rules.perspective, 1.0);
        let w = (vertex.z / divisor).keep_if(behind & rules.perspective, 1.0);
        Self { xy: vertex.xy(), z: vertex.z, divisor, w, behind }
    }

    #[inline(always)]
    fn select(mask: S::Mask, yes: Self, no: Self) -> Self {
        Self {
            xy: Vector2::select(mask, yes.xy, no.xy),
            z: S::select(mask, yes.z, no.z),
            divisor: S::select(mask, yes.divisor, no.divisor),
            w: S::select(mask, yes.w, no.w),
            behind: (mask & yes.behind) | (!mask & no.behind),
        }
    }

    /// Whether the near plane separates the two vertices.
    #[inline(always)]
    fn is_across_from(self, other: Self) -> S::Mask {
        (self.behind | other.behind) & !(self.behind & other.behind)
    }

    /// The point in NDC where the edge to `other` crosses the near plane. It has no meaning if the edge does not.
    #[inline(always)]
    fn crossing(self, other: Self, rules: &Rules<S>) -> Vector2<S> {
        let fraction = (self.z - rules.z_clip) / (self.z - other.z).keep_if(self.is_across_from(other), 1.0);
        let (start, end) = (self.xy * self.divisor, other.xy * other.divisor);
        (start + (end - start) * fraction)
            * rules.z_clip.keep_if(rules.clips_near & rules.perspective, 1.0).recip()
    }
}

/// Clips a triangle against the near plane, without branches. See [`Face::outline`].
#[inline(always)]
fn outline<S: Real>([a, b, c]: [Vertex<S>; 3], rules: &Rules<S>) -> [Vector2<S>; 4] {
    // Rotate the vertices so that the one which is alone on its side of the plane comes first.
    let b_is_alone = b.is_across_from(a) & b.is_across_from(c);
    let c_is_alone = c.is_across_from(a) & c.is_across_from(b);
    let alone = Vertex::select(b_is_alone, b, Vertex::select(c_is_alone, c, a));
    let next = Vertex::select(b_is_alone, c, Vertex::select(c_is_alone, a, b));
    let last = Vertex::select(b_is_alone, a, Vertex::select(c_is_alone, b, c));

    let (out, back) = (alone.crossing(next, rules), alone.crossing(last, rules));
    let is_clipped = alone.behind | next.behind;
    [
        Vector2::select(alone.behind, next.xy, alone.xy),
        Vector2::select(is_clipped, out, next.xy),
        Vector2::select(is_clipped, back, last.xy),
        Vector2::select(alone.behind, last.xy, alone.xy),
    ]
}

#[inline(always)]
fn cross<S: Real>(a: Vector2<S>, b: Vector2<S>) -> S {
    a.x * b.y - a.y * b.x
}
