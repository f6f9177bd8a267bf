//! Walks a tree depth first with a packet of queries, into every box that could improve any of them.

use std::ops::Range;

use glam::Vec3A;
use pulp::Simd;

use super::best::{Best, Key};
use super::tree::{Item, Span};
use super::{Node, POINTS_PER_LEAF, Tree};
use crate::math::{Lanes, MAX_LANES, Real, Vector3, set_bits};
use crate::spatial::search::{Rule, triangle};

/// One query in each SIMD lane.
struct Packet<S: Simd> {
    simd: S,
    /// The corners of each face. For a point, all three are that point.
    corners: [Vector3<Lanes<S>>; 3],
    /// The box around each query.
    low: Vector3<Lanes<S>>,
    high: Vector3<Lanes<S>>,
    manhattan: bool,
}

/// Offers `best` every target that could improve it, and returns the number of leaves that it opened. `lanes` are
/// the packet's positions among the items of `queries`, and `ONE` says that K is 1.
#[inline(always)]
pub(super) fn walk<S: Simd, const ONE: bool>(
    simd: S,
    queries: &Tree,
    lanes: Range<usize>,
    targets: &Tree,
    rule: Rule,
    best: &mut Best<'_, S, ONE>,
) -> usize {
    let packet = Packet::load(simd, queries, lanes, rule.manhattan);
    let min_area = Lanes::splat(simd, rule.min_triangle_area);

    let mut stack = [Span::default(); u32::BITS as usize];
    stack[0] = targets.root();
    let mut depth = usize::from(!targets.nodes.is_empty());
    let mut opened = 0;
    while depth > 0 {
        depth -= 1;
        let mut span = stack[depth];
        // The candidates may have improved since this subtree was pushed, so its box is tested again.
        let mut is_wanted = best.wants(packet.key(&targets.nodes[span.node], best)).bits() != 0;

        // Descend to a leaf, and push the farther child wherever it is wanted too.
        while is_wanted && span.leaves > 1 {
            let [left, right] = span.children();
            let left_key = packet.key(&targets.nodes[left.node], best);
            let right_key = packet.key(&targets.nodes[right.node], best);
            let wants_left = best.wants(left_key).bits();
            let wants_right = best.wants(right_key).bits();

            // The lanes that still want either side vote on which to enter first.
            let voters = wants_left | wants_right;
            let for_right = wants_right & (right_key.precedes(left_key).bits() | !wants_left);
            let (near, far, wants_far) = match 2 * for_right.count_ones() > voters.count_ones() {
                true => (right, left, wants_left),
                false => (left, right, wants_right),
            };
            span = near;
            is_wanted = voters != 0;

            // The push is branch-free: the slot is always written, and kept only if the child is wanted.
            stack[depth] = far;
            depth += usize::from(wants_far != 0);
        }
        if !is_wanted {
            continue;
        }

        opened += 1;
        let items = targets.items_of(span);
        if !targets.faces.is_empty() {
            packet.offer_faces(items, targets.faces_of(span), min_area, best);
        } else if !queries.faces.is_empty() {
            for item in items {
                let point = Vector3::splat(simd, &item.position);
                if best.wants(best.key(packet.distance_to_box(point, point), item.index)).bits() == 0 {
                    continue;
                }
                let (_, distance) = triangle::closest(point, packet.corners, min_area);
                best.offer(distance, item.index);
            }
        } else {
            packet.offer_points(items, best);
        }
    }
    opened
}

/// Compares a packet of queries with a list of points, by the squared L2 distance.
#[inline(always)]
pub(super) fn compare_listed<S: Simd, const ONE: bool>(
    simd: S,
    queries: &Tree,
    lanes: Range<usize>,
    targets: &[Item],
    best: &mut Best<'_, S, ONE>,
) {
    let packet = Packet::load(simd, queries, lanes, false);
    for items in targets.chunks(POINTS_PER_LEAF) {
        packet.offer_points(items, best);
    }
}

impl<S: Simd> Packet<S> {
    /// Transposes the items `lanes` of a tree into SIMD registers. Spare lanes repeat the last query.
    #[inline(always)]
    fn load(simd: S, tree: &Tree, lanes: Range<usize>, manhattan: bool) -> Self {
        let mut columns = [[[0.0; MAX_LANES]; 3]; 3];
        for lane in 0..Lanes::<S>::COUNT {
            let at = (lanes.start + lane).min(lanes.end - 1);
            let corners = tree.faces.get(at).copied().unwrap_or([tree.items[at].position; 3]);
            for (columns, corner) in columns.iter_mut().zip(corners) {
                [columns[0][lane], columns[1][lane], columns[2][lane]] = corner;
            }
        }
        let [a, b, c] = [
            Vector3::load(simd, &columns[0]),
            Vector3::load(simd, &columns[1]),
            Vector3::load(simd, &columns[2]),
        ];
        Self { simd, corners: [a, b, c], low: a.min(b).min(c), high: a.max(b).max(c), manhattan }
    }

    /// Offers up to [`POINTS_PER_LEAF`] points to a packet of points.
    #[inline(always)]
    fn offer_points<const ONE: bool>(&self, items: &[Item], best: &mut Best<'_, S, ONE>) {
        let mut distances = [self.low.x; POINTS_PER_LEAF];
        for (distance, item) in distances.iter_mut().zip(items) {
            *distance = self.norm(self.corners[0] - Vector3::splat(self.simd, &item.position));
        }
        best.offer_all(&distances[..items.len()], items);
    }

    /// Offers the faces of one leaf to a packet of points.
    #[inline(always)]
    fn offer_faces<const ONE: bool>(
        &self,
        items: &[Item],
        faces: &[[[f32; 3]; 3]],
        min_area: Lanes<S>,
        best: &mut Best<'_, S, ONE>,
    ) {
        // The distance to a face's box is much cheaper than that to the face, and often rules it out. All boxes are
        // tested first, because a branch after each test would be mispredicted.
        let mut wanted_faces = 0;
        for (at, (item, [a, b, c])) in items.iter().zip(faces).enumerate() {
            let [a, b, c] = [Vec3A::from(*a), Vec3A::from(*b), Vec3A::from(*c)];
            let low = Vector3::splat(self.simd, &a.min(b).min(c).to_array());
            let high = Vector3::splat(self.simd, &a.max(b).max(c).to_array());
            let bound = best.key(self.distance_to_box(low, high), item.index);
            wanted_faces |= u32::from(best.wants(bound).bits() != 0) << at;
        }

        for at in set_bits(wanted_faces) {
            let [a, b, c] = &faces[at];
            let corners =
                [Vector3::splat(self.simd, a), Vector3::splat(self.simd, b), Vector3::splat(self.simd, c)];
            let (_, distance) = triangle::closest(self.corners[0], corners, min_area);
            best.offer(distance, items[at].index);
        }
    }

    /// A lower bound on the [`Key`]s in a node: the distance to its box, and its least index. Rounding never reverses
    /// an order, so no point in the box gets a smaller computed distance.
    #[inline(always)]
    fn key<const ONE: bool>(&self, node: &Node, best: &Best<'_, S, ONE>) -> Key<S> {
        let (low, high) = (Vector3::splat(self.simd, &node.low), Vector3::splat(self.simd, &node.high));
        best.key(self.distance_to_box(low, high), node.least_index)
    }

    /// The distance between the box around each query and the box from `low` to `high`.
    #[inline(always)]
    fn distance_to_box(&self, low: Vector3<Lanes<S>>, high: Vector3<Lanes<S>>) -> Lanes<S> {
        let gap = (low - self.high).max(self.low - high);
        self.norm(gap.max(Vector3::splat(self.simd, &[0.0; 3])))
    }

    #[inline(always)]
    fn norm(&self, gap: Vector3<Lanes<S>>) -> Lanes<S> {
        if self.manhattan { gap.x.abs() + gap.y.abs() + gap.z.abs() } else { gap.dot(gap) }
    }
}
