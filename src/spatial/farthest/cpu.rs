//! Farthest point sampling on the CPU. Every node of a k-d tree knows its farthest point.

use glam::Vec3A;
use pulp::{Arch, Simd, WithSimd};

use super::Plan;
use crate::Result;
use crate::device::{Buffer, parallel};
use crate::math::{Lanes, Real};
use crate::spatial::search::Shapes;
use crate::spatial::search::cpu::{Node, Tree};

const LEAF: usize = 64;
/// Two subtrees are updated on two threads if the sample reaches across this many leaves.
const LEAST_SHARED: usize = 1024;
/// The distance of a point that is chosen, or of padding.
const TAKEN: f32 = -1.0;

pub(super) fn sample(shapes: &Shapes, plans: &[Plan], width: usize) -> Result<Buffer> {
    let mut samples = Buffer::new(shapes.device(), plans.len() * width)?;
    let clouds = samples.host_mut().chunks_mut(width).zip(plans).zip(shapes.layout.ranges());
    parallel::map(clouds, |((samples, &[count, start]), rows)| {
        samples.fill(u32::MAX);
        if let [first, later @ ..] = &mut samples[..count as usize] {
            *first = rows.start as u32 + start;
            sample_cloud(shapes, &Tree::build(shapes, rows, LEAF), *first, later);
        }
    });
    Ok(samples)
}

fn sample_cloud(shapes: &Shapes, tree: &Tree, first: u32, later: &mut [u32]) {
    let (coordinates, dims) = (shapes.coordinates.host::<f32>(), shapes.dims());
    let point = |index: u32| &coordinates[index as usize * dims..][..dims];
    let mut columns = vec![[0.0; LEAF]; tree.items.len().div_ceil(LEAF) * dims];
    let mut leaves = Vec::with_capacity(tree.items.len().div_ceil(LEAF));
    for (items, columns) in tree.items.chunks(LEAF).zip(columns.chunks_mut(dims)) {
        let (mut indices, mut distances) = ([u32::MAX; LEAF], [TAKEN; LEAF]);
        for (lane, item) in items.iter().enumerate() {
            (indices[lane], distances[lane]) =
                (item.index, if item.index == first { TAKEN } else { f32::INFINITY });
            // The tree's own copy lies in order, where the cloud's would be read at random.
            let values = if dims <= 3 { &item.position[..] } else { point(item.index) };
            columns.iter_mut().zip(values).for_each(|(column, value)| column[lane] = *value);
        }
        leaves.push(Leaf { columns, indices, distances, farthest: 0 });
    }

    // NaN is not less than any distance, so the first sample reaches every node.
    let (mut keys, mut index) = (vec![key(f32::NAN, 0); tree.nodes.len()], first);
    let arch = Arch::new();
    for sample in later {
        let position = Vec3A::from([0, 1, 2].map(|axis| point(index).get(axis).copied().unwrap_or(0.0)));
        Sample { arch, index, point: point(index), position }.update(&tree.nodes, &mut keys, &mut leaves);
        index = !(keys[0] as u32);
        *sample = index;
    }
}

/// The greatest key is the farthest point, or the first of several. Taken points are negative.
#[inline(always)]
fn key(distance: f32, index: u32) -> i64 {
    i64::from(distance.to_bits().cast_signed()) << 32 | i64::from(!index)
}

fn distance_of(key: i64) -> f32 {
    f32::from_bits((key >> 32) as u32)
}

struct Leaf<'a> {
    columns: &'a [[f32; LEAF]],
    indices: [u32; LEAF],
    /// From each point to its nearest sample.
    distances: [f32; LEAF],
    /// The lane of the greatest distance.
    farthest: usize,
}

struct Sample<'a> {
    arch: Arch,
    index: u32,
    point: &'a [f32],
    /// The first three coordinates.
    position: Vec3A,
}

impl Sample<'_> {
    /// Brings a subtree's distances and keys up to date.
    fn update(&self, nodes: &[Node], keys: &mut [i64], leaves: &mut [Leaf<'_>]) {
        let [key, below @ ..] = keys else { return };
        if let [leaf] = leaves {
            *key = self.arch.dispatch(UpdateLeaf(self, leaf));
            return;
        }
        let (is_large, count) = (leaves.len() >= LEAST_SHARED, Node::left_leaves(leaves.len()));
        let ((left_nodes, right_nodes), (left_keys, right_keys)) =
            (nodes[1..].split_at(2 * count - 1), below.split_at_mut(2 * count - 1));
        let (left, right) = leaves.split_at_mut(count);
        let (affects_left, affects_right) =
            (self.affects(&left_nodes[0], left_keys[0]), self.affects(&right_nodes[0], right_keys[0]));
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

    /// The box holds only the first three axes, which still bounds the distance from below.
    #[inline(always)]
    fn affects(&self, node: &Node, key: i64) -> bool {
        let gap = (Vec3A::from(node.low) - self.position)
            .max(self.position - Vec3A::from(node.high))
            .max(Vec3A::ZERO);
        let least = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z;
        let farthest = distance_of(key);
        least < farthest || farthest.is_nan() || key as u32 == !self.index
    }
}

/// Whether a sample changes enough of a node to be worth waking another thread.
fn reaches_across(node: &Node, key: i64) -> bool {
    let diagonal: f32 = (0..3).map(|axis| (node.high[axis] - node.low[axis]).powi(2)).sum();
    diagonal < 16.0 * distance_of(key) || distance_of(key).is_nan()
}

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

        let greatest =
            greatest.to_array()[..Lanes::<S>::COUNT].iter().fold(TAKEN, |a, &b| if a < b { b } else { a });
        let mut ties = 0u64;
        for start in (0..LEAF).step_by(Lanes::<S>::COUNT) {
            ties |= u64::from(
                Lanes::load(simd, &leaf.distances[start..]).equals(Lanes::splat(simd, greatest)).bits(),
            ) << start;
        }
        let mut first = u32::MAX;
        while ties != 0 {
            let lane = ties.trailing_zeros() as usize;
            if leaf.indices[lane] <= first {
                (first, leaf.farthest) = (leaf.indices[lane], lane);
            }
            ties &= ties - 1;
        }
        key(greatest, first)
    }
}
