//! A balanced k-d tree with a box around every node. It splits at medians, so no distribution of
//! points can make it deep.

use std::hint::select_unpredictable;
use std::ops::Range;

use glam::{BVec4A, Vec3A, Vec4};

use crate::device::parallel;
use crate::math::Real;
use crate::spatial::search::Shapes;

/// Smaller subtrees are built by one thread.
const LEAST_SHARED: usize = 1 << 13;
const MOST_BUCKETS: usize = 256;

pub(in crate::spatial) struct Tree {
    /// Leaf by leaf. All leaves but the last are full.
    pub(in crate::spatial) items: Vec<Item>,
    /// For faces, the corners of each item.
    pub(super) faces: Vec<[[f32; 3]; 3]>,
    /// Each node, then its left subtree, then its right one.
    pub(in crate::spatial) nodes: Vec<Node>,
    pub(super) leaf_len: usize,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub(in crate::spatial) struct Item {
    /// A point's first three coordinates, or the centre of a face.
    pub(in crate::spatial) position: [f32; 3],
    /// Its packed row.
    pub(in crate::spatial) index: u32,
}

#[derive(Clone, Copy, Default)]
pub(in crate::spatial) struct Node {
    pub(in crate::spatial) low: [f32; 3],
    pub(super) least_index: u32,
    pub(in crate::spatial) high: [f32; 3],
}

impl Node {
    /// The leaves of the left subtree, of a node with this many.
    #[inline(always)]
    pub(in crate::spatial) fn left_leaves(leaves: usize) -> usize {
        leaves.div_ceil(2)
    }
}

impl Tree {
    pub(in crate::spatial) fn build(shapes: &Shapes, rows: Range<usize>, leaf_len: usize) -> Self {
        let (coordinates, dims) = (shapes.coordinates.host::<f32>(), shapes.dims());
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
            let (low, high) = match corners {
                Some(_) => bounds(
                    items.iter().filter_map(|item| face(item.index as usize)).flatten().map(Vec3A::from),
                ),
                None => bounds(items.iter().map(Item::vector)),
            };
            Node {
                low: low.into(),
                high: high.into(),
                least_index: items.iter().map(|item| item.index).min().unwrap_or(0),
            }
        };
        if !items.is_empty() {
            let mut spare = vec![items[0]; items.len()];
            split(
                Rooms { items: &mut items, spare: &mut spare, is_home: true },
                &mut nodes,
                leaf_len,
                &fit_leaf,
            );
        }
        let faces = items.iter().map_while(|item| face(item.index as usize)).collect();
        Self { items, faces, nodes, leaf_len }
    }
}

impl Item {
    #[inline(always)]
    pub(super) fn vector(&self) -> Vec3A {
        // One load. The index lands in the unused lane, and is masked as it may be a slow subnormal float.
        let whole = Vec4::from_array(bytemuck::cast(*self));
        Vec3A::from_vec4(Vec4::select(BVec4A::new(true, true, true, false), whole, Vec4::ZERO))
    }

    /// Orders by one coordinate and then by index, so that duplicates end up sorted by index.
    #[inline(always)]
    fn key(&self, axis: usize) -> i64 {
        let bits = self.position[axis].to_bits().cast_signed();
        i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32 | i64::from(self.index)
    }
}

fn bounds(points: impl Iterator<Item = Vec3A>) -> (Vec3A, Vec3A) {
    points.fold((Vec3A::MAX, Vec3A::MIN), |(low, high), point| (low.min(point), high.max(point)))
}

/// Each level moves its items from one room to the other.
struct Rooms<'a> {
    items: &'a mut [Item],
    spare: &'a mut [Item],
    /// Whether `items` is where the tree keeps them.
    is_home: bool,
}

impl<'a> Rooms<'a> {
    /// Splits off the `count` items that come first along the longest axis.
    ///
    /// Counting the items in thin slabs leaves only one slab to search for the exact place.
    fn divide(self, count: usize) -> [Self; 2] {
        let Self { items, spare, is_home } = self;
        // A sample is enough to choose the axis of a large node.
        let (low, high) = bounds(items.iter().step_by(items.len() / 128 + 1).map(Item::vector));
        let (axis, buckets) = ((high - low).max_position().min(2), (items.len() / 2).clamp(1, MOST_BUCKETS));
        let (start, last) = (low[axis], (buckets - 1) as f32);
        let scale = last / (high[axis] - start);
        let bucket = |item: &Item| {
            // Adding 2^23 leaves a whole number in the low bits. A NaN, from an axis of no length, counts as 0.
            let place = Real::min(Real::max(0.0, (item.position[axis] - start) * scale), last);
            usize::from((place + 8_388_608.0).to_bits() as u8)
        };

        let mut counts = [0u32; MOST_BUCKETS];
        items.iter().for_each(|item| counts[bucket(item)] += 1);
        let (mut chosen, mut middle) = (0, 0..counts[0] as usize);
        while middle.end <= count {
            chosen += 1;
            middle = middle.end..middle.end + counts[chosen] as usize;
        }
        let (mut before, mut within, mut after) = (0, middle.start, middle.end);
        for item in &*items {
            let (is_before, is_after) = (bucket(item) < chosen, bucket(item) > chosen);
            spare[select_unpredictable(is_before, before, select_unpredictable(is_after, after, within))] =
                *item;
            (before, after) = (before + usize::from(is_before), after + usize::from(is_after));
            within += usize::from(is_before == is_after);
        }
        if middle.start < count {
            spare[middle.clone()].select_nth_unstable_by_key(count - middle.start, |item| item.key(axis));
        }
        let ((left, right), (left_spare, right_spare)) =
            (spare.split_at_mut(count), items.split_at_mut(count));
        [(left, left_spare), (right, right_spare)].map(|(items, spare)| Self {
            items,
            spare,
            is_home: !is_home,
        })
    }
}

fn split(
    rooms: Rooms<'_>,
    nodes: &mut [Node],
    leaf_len: usize,
    fit_leaf: &(impl Fn(&[Item]) -> Node + Sync),
) {
    let [node, below @ ..] = nodes else { return };
    if below.is_empty() {
        *node = fit_leaf(rooms.items);
        if !rooms.is_home {
            rooms.spare.copy_from_slice(rooms.items);
        }
        return;
    }
    let (left_leaves, is_large) =
        (Node::left_leaves(rooms.items.len().div_ceil(leaf_len)), rooms.items.len() >= LEAST_SHARED);
    let ([left_rooms, right_rooms], (left, right)) =
        (rooms.divide(left_leaves * leaf_len), below.split_at_mut(2 * left_leaves - 1));
    let halves = [(left_rooms, &mut *left), (right_rooms, &mut *right)];
    let split_half = |(rooms, nodes)| split(rooms, nodes, leaf_len, fit_leaf);
    if is_large {
        parallel::map(halves, split_half);
    } else {
        halves.into_iter().for_each(split_half);
    }
    let (left, right) = (left[0], right[0]);
    *node = Node {
        low: Vec3A::from(left.low).min(right.low.into()).into(),
        high: Vec3A::from(left.high).max(right.high.into()).into(),
        least_index: left.least_index.min(right.least_index),
    };
}
