//! Finds the nearest points to a tight cluster of queries that is about equally far from many targets, such as
//! a network's first output inside the shape that it is to become.
//!
//! Boxes then prune little, as the corner of almost every one is nearer than the best point. But a target that
//! some rival beats from everywhere in the cluster's box can be struck off for all its queries at once (Kanungo
//! and others, 2002). Each part of the cluster then shortens the list of the whole.

use glam::Vec3A;

use super::tree::Item;
use super::{Node, Tree};

/// Rounding may favour a target by this share of its distance, so it is not struck off by less.
const SLACK: f32 = 16.0 * f32::EPSILON;

/// The box around some queries.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    center: Vec3A,
    half_size: Vec3A,
}

impl Cluster {
    pub(super) fn around(queries: &[Item]) -> Self {
        let positions = || queries.iter().map(Item::vector);
        let (low, high) =
            (positions().fold(Vec3A::MAX, Vec3A::min), positions().fold(Vec3A::MIN, Vec3A::max));
        let center = low * 0.5 + high * 0.5;
        Self { center, half_size: (high - center).max(center - low) * (1.0 + SLACK) }
    }

    /// The targets of a tree that may be the nearest to some query, given any one `rival` among them.
    pub(super) fn shortlist_tree(self, targets: &Tree, rival: Vec3A) -> Vec<Item> {
        let reach = (rival.distance(self.center) + 2.0 * self.half_size.length()) * (1.0 + SLACK);
        let (mut shortlist, mut pending) = (Vec::new(), vec![(0, 0, targets.nodes.len().div_ceil(2))]);
        while let Some((node, first_leaf, leaves)) = pending.pop() {
            let Node { low, high, .. } = targets.nodes[node];
            let gap = (Vec3A::from(low) - self.center).max(self.center - Vec3A::from(high)).max(Vec3A::ZERO);
            if gap.length() > reach {
                continue;
            }
            if leaves > 8 {
                let left = Node::left_leaves(leaves);
                pending.extend([
                    (node + 1, first_leaf, left),
                    (node + 2 * left, first_leaf + left, leaves - left),
                ]);
            } else {
                let items =
                    targets.items[first_leaf * targets.leaf_len..].iter().take(leaves * targets.leaf_len);
                shortlist.extend(items.filter(|target| self.may_prefer(target.vector(), rival)));
            }
        }
        shortlist
    }

    /// The same from the shortlist of a cluster that holds this one.
    pub(super) fn shortlist(self, targets: &[Item]) -> Vec<Item> {
        let distance = |target: &Item| target.vector().distance_squared(self.center).to_bits();
        let Some(rival) = targets.iter().min_by_key(|target| distance(target)) else { return Vec::new() };
        targets.iter().filter(|target| self.may_prefer(target.vector(), rival.vector())).copied().collect()
    }

    /// The difference of two squared distances is linear in the query, so it is least at a corner of the box.
    #[inline(always)]
    fn may_prefer(self, target: Vec3A, rival: Vec3A) -> bool {
        let (to_target, to_rival) =
            (target.distance_squared(self.center), rival.distance_squared(self.center));
        let most_gained = 2.0 * (target - rival).abs().dot(self.half_size);
        let rounding = SLACK * (to_target + self.half_size.length_squared()) + f32::MIN_POSITIVE;
        let is_beaten = to_target - to_rival > most_gained + rounding;
        !is_beaten
    }
}
