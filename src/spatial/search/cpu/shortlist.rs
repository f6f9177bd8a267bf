//! Finds the nearest points to a tight cluster of queries that is about equally far from many targets, such as
//! a network's first output inside the shape that it is to become.
//!
//! Boxes then prune little, because the corner of almost every one is nearer than the best point. But if some
//! *rival* target is nearer than a given target from everywhere in the cluster's box, that target can be dropped
//! for all the queries at once (the filtering algorithm of Kanungo et al., 2002). Each part of the cluster then
//! shortens the list of the whole.

use glam::Vec3A;

use super::tree::{Item, bounds};
use super::{Node, Tree};

/// A bound on the relative rounding error of a distance. A target is dropped only if it loses by more than this.
const SLACK: f32 = 16.0 * f32::EPSILON;
/// A subtree of up to this many leaves is filtered item by item, without testing more boxes.
const MAX_SCANNED_LEAVES: usize = 8;

/// The box around some queries.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    center: Vec3A,
    half_size: Vec3A,
}

impl Cluster {
    pub(super) fn around(queries: &[Item]) -> Self {
        let (low, high) = bounds(queries.iter().map(Item::vector));
        let center = low * 0.5 + high * 0.5;
        Self { center, half_size: (high - center).max(center - low) * (1.0 + SLACK) }
    }

    /// Lists the targets of a tree that may be the nearest to some query. `rival` is the position of any one
    /// target, and the nearer it is, the shorter the list.
    pub(super) fn shortlist_tree(self, targets: &Tree, rival: Vec3A) -> Vec<Item> {
        // By the triangle inequality, the rival beats every target that is farther than this from the centre.
        let reach = (rival.distance(self.center) + 2.0 * self.half_size.length()) * (1.0 + SLACK);

        let mut shortlist = Vec::new();
        let mut pending = vec![targets.root()];
        while let Some(span) = pending.pop() {
            let Node { low, high, .. } = targets.nodes[span.node];
            let gap = (Vec3A::from(low) - self.center).max(self.center - Vec3A::from(high)).max(Vec3A::ZERO);
            if gap.length() > reach {
                continue;
            }
            if span.leaves > MAX_SCANNED_LEAVES {
                pending.extend(span.children());
            } else {
                let first = span.first_leaf * targets.leaf_len;
                let items = targets.items[first..].iter().take(span.leaves * targets.leaf_len);
                shortlist.extend(items.filter(|target| self.may_prefer(target.vector(), rival)));
            }
        }
        shortlist
    }

    /// Shortens the list of a cluster that contains this one. The rival is the target nearest to the centre.
    pub(super) fn shortlist(self, targets: &[Item]) -> Vec<Item> {
        let distance = |target: &Item| target.vector().distance_squared(self.center).to_bits();
        let Some(rival) = targets.iter().min_by_key(|target| distance(target)) else { return Vec::new() };
        targets.iter().filter(|target| self.may_prefer(target.vector(), rival.vector())).copied().collect()
    }

    /// Whether some query in the box may be as near to `target` as to `rival`. The difference of the two squared
    /// distances is linear in the query, so it is least at a corner of the box.
    #[inline(always)]
    fn may_prefer(self, target: Vec3A, rival: Vec3A) -> bool {
        let to_target = target.distance_squared(self.center);
        let to_rival = rival.distance_squared(self.center);
        let most_gained = 2.0 * (target - rival).abs().dot(self.half_size);
        let rounding = SLACK * (to_target + self.half_size.length_squared()) + f32::MIN_POSITIVE;
        let is_beaten = to_target - to_rival > most_gained + rounding;
        !is_beaten
    }
}
