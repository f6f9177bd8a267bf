//! Farthest point sampling on the CPU. Every node of a k-d tree keeps the key of its farthest point, so the
//! root's key names the next sample.

use glam::Vec3A;
use pulp::{Arch, Simd, WithSimd};

use super::Plan;
use crate::Result;
use crate::device::{Buffer, parallel};
use crate::math::{Lanes, Real};
use crate::spatial::search::Shapes;
use crate::spatial::search::cpu::{Node, Tree};

/// The number of points in a leaf. One bit for each must fit a `u64`.
const LEAF: usize = 64;
/// The two halves of a subtree with fewer leaves are always updated by one thread.
const MIN_PARALLEL_LEAVES: usize = 1024;
/// The distance that marks a point as already chosen, or as padding.
const TAKEN: f32 = -1.0;

/// `[N, width]`: the packed indices of each cloud's samples, padded with -1.
pub(super) fn sample(shapes: &Shapes, plans: &[Plan], width: usize) -> Result<Buffer> {
    let mut samples = Buffer::new(shapes.device(), plans.len() * width)?;
    let clouds = samples.host_mut().chunks_mut(width).zip(plans).zip(shapes.layout.ranges());
    parallel::map(clouds, |((samples, &Plan { count, start }), rows)| {
        samples.fill(u32::MAX);
        if let [first, later @ ..] = &mut samples[..count as usize] {
            *first = rows.start as u32 + start;
            sample_cloud(shapes, &Tree::build(shapes, rows, LEAF), *first, later);
        }
    });
    Ok(samples)
}

/// Picks the samples that follow `first`, and writes them to `later`.
fn sample_cloud(shapes: &Shapes, tree: &Tree, first: u32, later: &mut [u32]) {
    let coordinates = shapes.coordinates.host::<f32>();
    let dims = shapes.dims();
    let point = |index: u32| &coordinates[index as usize * dims..][..dims];

    // Transpose each leaf's points into one column for each axis.
    let mut columns = vec![[0.0; LEAF]; tree.items.len().div_ceil(LEAF) * dims];
    let mut leaves = Vec::with_capacity(tree.items.len().div_ceil(LEAF));
    for (items, columns) in tree.items.chunks(LEAF).zip(columns.chunks_mut(dims)) {
        let mut indices = [u32::MAX; LEAF];
        let mut distances = [TAKEN; LEAF];
        for (lane, item) in items.iter().enumerate() {
            indices[lane] = item.index;
            distances[lane] = if item.index == first { TAKEN } else { f32::INFINITY };
            // The tree's copy of a point is read in order, whereas the cloud's would be read at random.
            let values = if dims <= 3 { &item.position[..] } else { point(item.index) };
            columns.iter_mut().zip(values).for_each(|(column, value)| column[lane] = *value);
        }
        leaves.push(Leaf { columns, indices, distances, farthest: 0 });
    }

    // A distance of NaN marks a node that has not been visited, so the first sample reaches every node.
    let mut keys = vec![key(f32::NAN, 0); tree.nodes.len()];
    let mut index = first;
    let arch = Arch::new();
    for sample in later {
        let position = Vec3A::from([0, 1, 2].map(|axis| point(index).get(axis).copied().unwrap_or(0.0)));
        Sample { arch, index, point: point(index), position }.update(&tree.nodes, &mut keys, &mut leaves);
        index = index_of(keys[0]);
        *sample = index;
    }
}

/// Packs a distance above an inverted index. The greatest key is the farthest point, ties go to the lowest index,
/// and taken points have negative keys.
#[inline(always)]
fn key(distance: f32, index: u32) -> i64 {
    i64::from(distance.to_bits().cast_signed()) << 32 | i64::from(!index)
}

fn distance_of(key: i64) -> f32 {
    f32::from_bits((key >> 32) as u32)
}

#[inline(always)]
fn index_of(key: i64) -> u32 {
    !(key as u32)
}

/// The points of one leaf, laid out for SIMD.
struct Leaf<'a> {
    /// The points' coordinates, axis by axis.
    columns: &'a [[f32; LEAF]],
    indices: [u32; LEAF],
    /// The squared distance from each point to its nearest sample, or [`TAKEN`].
    distances: [f32; LEAF],
    /// The lane of the greatest distance.
    farthest: usize,
}

/// The sample that was picked last.
struct Sample<'a> {
    arch: Arch,
    index: u32,
    point: &'a [f32],
    /// The first three coordinates.
    position: Vec3A,
}

impl Sample<'_> {
    /// Lowers a subtree's distances to allow for this sample, and brings its keys up to date.
    fn update(&self, nodes: &[Node], keys: &mut [i64], leaves: &mut [Leaf<'_>]) {
        let [key, below @ ..] = keys else { return };
        if let [leaf] = leaves {
            *key = self.arch.dispatch(UpdateLeaf(self, leaf));
            return;
        }

        let is_large = leaves.len() >= MIN_PARALLEL_LEAVES;
        let left_leaves = Node::left_leaves(leaves.len());
        let (left_nodes, right_nodes) = nodes[1..].split_at(2 * left_leaves - 1);
        let (left_keys, right_keys) = below.split_at_mut(2 * left_leaves - 1);
        let (left, right) = leaves.split_at_mut(left_leaves);

        let affects_left = self.affects(&left_nodes[0], left_keys[0]);
        let affects_right = self.affects(&right_nodes[0], right_keys[0]);
        if is_large && affects_left && affects_right && reaches_across(&nodes[0], *key) {
            let halves = [(left_nodes, &mut *left_keys, left), (right_nodes, &mut *right_keys, right)];
            parallel::map(halves, |(nodes, keys, leaves)| self.update(nodes, keys, leaves));
        } else {
            if affects_left {
                self.update(left_nodes, left_keys, left);
            }
            if affects_right {
                self.update(right_nodes, right_keys, right);
            }
        }
        *key = left_keys[0].max(right_keys[0]);
    }

    /// Whether this sample may lower a distance in a node, or is itself that node's farthest point. The box has
    /// only the first three axes, which still bounds the distance from below.
    #[inline(always)]
    fn affects(&self, node: &Node, key: i64) -> bool {
        let gap = (Vec3A::from(node.low) - self.position)
            .max(self.position - Vec3A::from(node.high))
            .max(Vec3A::ZERO);
        let to_box = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z;
        let farthest = distance_of(key);
        to_box < farthest || farthest.is_nan() || index_of(key) == self.index
    }
}

/// Whether a sample changes enough of a node to be worth waking another thread. That is so if the node's greatest
/// distance exceeds a quarter of its diagonal.
fn reaches_across(node: &Node, key: i64) -> bool {
    let squared_diagonal: f32 = (0..3).map(|axis| (node.high[axis] - node.low[axis]).powi(2)).sum();
    squared_diagonal < 16.0 * distance_of(key) || distance_of(key).is_nan()
}

/// The SIMD job that lowers the distances of one leaf, and returns its new key.
struct UpdateLeaf<'a, 'b>(&'a Sample<'a>, &'a mut Leaf<'b>);

impl WithSimd for UpdateLeaf<'_, '_> {
    type Output = i64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> i64 {
        let Self(sample, leaf) = self;
        // Every sample but the first was the farthest point of its leaf.
        if leaf.indices[leaf.farthest] == sample.index {
            leaf.distances[leaf.farthest] = TAKEN;
        }

        let mut greatest = Lanes::splat(simd, TAKEN);
        for start in (0..LEAF).step_by(Lanes::<S>::COUNT) {
            let mut sum = Lanes::splat(simd, 0.0);
            for (column, &value) in leaf.columns.iter().zip(sample.point) {
                let gap = Lanes::load(simd, &column[start..]) - value;
                sum = sum + gap * gap;
            }
            let nearest = Lanes::load(simd, &leaf.distances[start..]).min(sum);
            nearest.store(&mut leaf.distances[start..]);
            greatest = greatest.max(nearest);
        }

        // Reduce across the lanes, and then mark with a bit each point that is at the greatest distance.
        let greatest =
            greatest.to_array()[..Lanes::<S>::COUNT].iter().fold(TAKEN, |a, &b| if a < b { b } else { a });
        let mut ties = 0u64;
        for start in (0..LEAF).step_by(Lanes::<S>::COUNT) {
            let is_tied = Lanes::load(simd, &leaf.distances[start..]).equals(Lanes::splat(simd, greatest));
            ties |= u64::from(is_tied.bits()) << start;
        }

        // Of those, the lowest index wins.
        let mut first = u32::MAX;
        while ties != 0 {
            let lane = ties.trailing_zeros() as usize;
            if leaf.indices[lane] <= first {
                first = leaf.indices[lane];
                leaf.farthest = lane;
            }
            ties &= ties - 1;
        }
        key(greatest, first)
    }
}
