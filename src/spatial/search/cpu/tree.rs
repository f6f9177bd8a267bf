//! A balanced k-d tree with a box around every node. It splits at medians, so no distribution of
//! points can make it deep.

use std::hint::select_unpredictable;
use std::ops::Range;

use glam::{BVec4A, Vec3A, Vec4};

use crate::device::parallel;
use crate::math::Real;
use crate::spatial::search::Shapes;

/// Subtrees of fewer items are built by one thread.
const MIN_PARALLEL_ITEMS: usize = 1 << 13;
/// The most buckets in the histogram that locates a median. Their indices must fit a byte.
const MAX_BUCKETS: usize = 256;
/// About this many items are sampled to choose the axis of a split.
const AXIS_SAMPLES: usize = 128;
/// Adding 2^23 to a small positive float rounds it to an integer, which is left in its low bits.
const ROUNDING_SHIFT: f32 = 8_388_608.0;

/// The tree of one batch element.
pub(in crate::spatial) struct Tree {
    /// The items, leaf by leaf. All leaves but the last are full.
    pub(in crate::spatial) items: Vec<Item>,
    /// For faces, the corners of each item. For points, it is empty.
    pub(super) faces: Vec<[[f32; 3]; 3]>,
    /// The nodes in pre-order: each node, then its left subtree, then its right one.
    pub(in crate::spatial) nodes: Vec<Node>,
    /// The number of items in a full leaf.
    pub(super) leaf_len: usize,
}

/// A point or a face in a tree.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub(in crate::spatial) struct Item {
    /// A point's first three coordinates, or the centre of a face.
    pub(in crate::spatial) position: [f32; 3],
    /// The packed row of the point or face.
    pub(in crate::spatial) index: u32,
}

/// The box around the items of a subtree, and the least of their indices.
#[derive(Clone, Copy, Default)]
pub(in crate::spatial) struct Node {
    pub(in crate::spatial) low: [f32; 3],
    pub(super) least_index: u32,
    pub(in crate::spatial) high: [f32; 3],
}

impl Node {
    /// How many of a node's `leaves` are in its left subtree.
    #[inline(always)]
    pub(in crate::spatial) fn left_leaves(leaves: usize) -> usize {
        leaves.div_ceil(2)
    }
}

/// A subtree: the position of its root among the nodes, and its range of leaves.
#[derive(Clone, Copy, Default)]
pub(in crate::spatial) struct Span {
    pub(in crate::spatial) node: usize,
    pub(super) first_leaf: usize,
    pub(in crate::spatial) leaves: usize,
}

impl Span {
    /// The left and the right subtree. A subtree of `n` leaves has `2n - 1` nodes.
    #[inline(always)]
    pub(in crate::spatial) fn children(self) -> [Self; 2] {
        let leaves = Node::left_leaves(self.leaves);
        let left = Self { node: self.node + 1, leaves, ..self };
        let right = Self {
            node: self.node + 2 * leaves,
            first_leaf: self.first_leaf + leaves,
            leaves: self.leaves - leaves,
        };
        [left, right]
    }
}

impl Tree {
    #[inline(always)]
    pub(in crate::spatial) fn root(&self) -> Span {
        Span { node: 0, first_leaf: 0, leaves: self.nodes.len().div_ceil(2) }
    }

    #[inline(always)]
    pub(super) fn items_of(&self, leaf: Span) -> &[Item] {
        let first = leaf.first_leaf * self.leaf_len;
        &self.items[first..self.items.len().min(first + self.leaf_len)]
    }

    /// The corners of the faces in a leaf.
    #[inline(always)]
    pub(in crate::spatial) fn faces_of(&self, leaf: Span) -> &[[[f32; 3]; 3]] {
        let first = leaf.first_leaf * self.leaf_len;
        &self.faces[first..self.faces.len().min(first + self.leaf_len)]
    }

    /// Builds the tree over the packed `rows` of a batch.
    pub(in crate::spatial) fn build(shapes: &Shapes, rows: Range<usize>, leaf_len: usize) -> Self {
        let coordinates = shapes.coordinates.host::<f32>();
        let dims = shapes.dims();
        let point = |row: usize| match coordinates[row * dims..][..dims] {
            [x, y, z, ..] => [x, y, z],
            [x, y] => [x, y, 0.0],
            ref line => [line[0], 0.0, 0.0],
        };
        let corners = shapes.corners.as_ref().map(|corners| corners.host::<[u32; 3]>());
        let face = |row: usize| corners.map(|corners| corners[row].map(|corner| point(corner as usize)));
        let position = |row| match face(row) {
            Some(face) => face.into_iter().map(|corner| Vec3A::from(corner) / 3.0).sum::<Vec3A>().into(),
            None => point(row),
        };

        let mut items: Vec<Item> =
            rows.map(|row| Item { position: position(row), index: row as u32 }).collect();
        let mut nodes = vec![Node::default(); (2 * items.len().div_ceil(leaf_len)).saturating_sub(1)];

        let fit_leaf = |items: &[Item]| {
            let (low, high) = if corners.is_some() {
                let faces = items.iter().filter_map(|item| face(item.index as usize));
                bounds(faces.flatten().map(Vec3A::from))
            } else {
                bounds(items.iter().map(Item::vector))
            };
            let least_index = items.iter().map(|item| item.index).min().unwrap_or(0);
            Node { low: low.into(), high: high.into(), least_index }
        };
        if !items.is_empty() {
            let mut spare = vec![items[0]; items.len()];
            let buffers = PingPong { items: &mut items, spare: &mut spare, is_final: true };
            build_subtree(buffers, &mut nodes, leaf_len, &fit_leaf);
        }

        let faces = items.iter().map_while(|item| face(item.index as usize)).collect();
        Self { items, faces, nodes, leaf_len }
    }
}

impl Item {
    /// The position as a SIMD vector.
    #[inline(always)]
    pub(super) fn vector(&self) -> Vec3A {
        // One load reads the whole item. The index lands in the unused lane, and is masked out because as a float
        // it may be subnormal, and so slow.
        let whole = Vec4::from_array(bytemuck::cast(*self));
        Vec3A::from_vec4(Vec4::select(BVec4A::new(true, true, true, false), whole, Vec4::ZERO))
    }

    /// A sort key that orders by one coordinate and then by index, so that duplicates end up sorted by index.
    #[inline(always)]
    fn key(&self, axis: usize) -> i64 {
        // Flipping the low bits of a negative float makes floats order as signed integers.
        let bits = self.position[axis].to_bits().cast_signed();
        i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32 | i64::from(self.index)
    }
}

/// The low and the high corner of the box around some points.
pub(super) fn bounds(points: impl Iterator<Item = Vec3A>) -> (Vec3A, Vec3A) {
    points.fold((Vec3A::MAX, Vec3A::MIN), |(low, high), point| (low.min(point), high.max(point)))
}

/// The items of a subtree, and a spare buffer of the same length. Each level partitions from one into the other.
struct PingPong<'a> {
    items: &'a mut [Item],
    spare: &'a mut [Item],
    /// Whether `items`, and not `spare`, is the buffer that the finished tree keeps.
    is_final: bool,
}

impl PingPong<'_> {
    /// Splits off the `count` items that come first along the longest axis.
    ///
    /// A histogram along that axis finds the bucket that holds the split, and only that bucket needs an exact
    /// selection.
    fn divide(self, count: usize) -> [Self; 2] {
        let Self { items, spare, is_final } = self;

        // A sample is enough to choose the axis of a large node.
        let (low, high) = bounds(items.iter().step_by(items.len() / AXIS_SAMPLES + 1).map(Item::vector));
        let axis = (high - low).max_position().min(2);
        let buckets = (items.len() / 2).clamp(1, MAX_BUCKETS);
        let last_bucket = (buckets - 1) as f32;
        let start = low[axis];
        let scale = last_bucket / (high[axis] - start);
        let bucket = |item: &Item| {
            // An axis of no length gives NaN, which this clamp turns into 0.
            let place = Real::min(Real::max(0.0, (item.position[axis] - start) * scale), last_bucket);
            usize::from((place + ROUNDING_SHIFT).to_bits() as u8)
        };

        // Find the bucket that holds the split, and the range `middle` that its items will take.
        let mut counts = [0u32; MAX_BUCKETS];
        items.iter().for_each(|item| counts[bucket(item)] += 1);
        let mut chosen = 0;
        let mut middle = 0..counts[0] as usize;
        while middle.end <= count {
            chosen += 1;
            middle = middle.end..middle.end + counts[chosen] as usize;
        }

        // Partition three ways around that bucket, without branches, and then select within it.
        let (mut before, mut within, mut after) = (0, middle.start, middle.end);
        for item in &*items {
            let is_before = bucket(item) < chosen;
            let is_after = bucket(item) > chosen;
            let place =
                select_unpredictable(is_before, before, select_unpredictable(is_after, after, within));
            spare[place] = *item;
            before += usize::from(is_before);
            after += usize::from(is_after);
            within += usize::from(is_before == is_after);
        }
        if middle.start < count {
            spare[middle.clone()].select_nth_unstable_by_key(count - middle.start, |item| item.key(axis));
        }

        // The two buffers swap roles for the next level.
        let (left, right) = spare.split_at_mut(count);
        let (left_spare, right_spare) = items.split_at_mut(count);
        [
            Self { items: left, spare: left_spare, is_final: !is_final },
            Self { items: right, spare: right_spare, is_final: !is_final },
        ]
    }
}

/// Sorts the items of a subtree into its leaves, and fills in its `nodes`.
fn build_subtree(
    buffers: PingPong<'_>,
    nodes: &mut [Node],
    leaf_len: usize,
    fit_leaf: &(impl Fn(&[Item]) -> Node + Sync),
) {
    let [node, below @ ..] = nodes else { return };
    if below.is_empty() {
        *node = fit_leaf(buffers.items);
        if !buffers.is_final {
            buffers.spare.copy_from_slice(buffers.items);
        }
        return;
    }

    let is_large = buffers.items.len() >= MIN_PARALLEL_ITEMS;
    let left_leaves = Node::left_leaves(buffers.items.len().div_ceil(leaf_len));
    let [left_buffers, right_buffers] = buffers.divide(left_leaves * leaf_len);
    let (left, right) = below.split_at_mut(2 * left_leaves - 1);
    let halves = [(left_buffers, &mut *left), (right_buffers, &mut *right)];
    let build_half = |(buffers, nodes)| build_subtree(buffers, nodes, leaf_len, fit_leaf);
    if is_large {
        parallel::map(halves, build_half);
    } else {
        halves.into_iter().for_each(build_half);
    }

    let (left, right) = (left[0], right[0]);
    *node = Node {
        low: Vec3A::from(left.low).min(right.low.into()).into(),
        high: Vec3A::from(left.high).max(right.high.into()).into(),
        least_index: left.least_index.min(right.least_index),
    };
}
