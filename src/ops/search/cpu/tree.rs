//! A balanced k-d tree with a box around every node. It splits at medians, so no distribution of
//! points can make it deep.

use std::ops::Range;

use glam::Vec3A;

use crate::ops::search::Shapes;

/// Smaller subtrees are built by one thread.
const LEAST_SHARED: usize = 1 << 13;

pub(in crate::ops) struct Tree {
    /// Leaf by leaf. All leaves but the last are full.
    pub(in crate::ops) items: Vec<Item>,
    /// For faces, the corners of each item.
    pub(super) faces: Vec<[[f32; 3]; 3]>,
    /// Each node, then its left subtree, then its right one.
    pub(in crate::ops) nodes: Vec<Node>,
    pub(super) leaf_len: usize,
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(in crate::ops) struct Item {
    /// A point's first three coordinates, or the centre of a face.
    pub(super) position: [f32; 3],
    /// Its packed row.
    pub(in crate::ops) index: u32,
}

#[derive(Clone, Copy, Default)]
pub(in crate::ops) struct Node {
    pub(in crate::ops) low: [f32; 3],
    pub(super) least_index: u32,
    pub(in crate::ops) high: [f32; 3],
}

impl Node {
    /// The leaves of the left subtree, of a node with this many.
    #[inline(always)]
    pub(in crate::ops) fn left_leaves(leaves: usize) -> usize {
        leaves.div_ceil(2)
    }
}

impl Tree {
    pub(in crate::ops) fn build(shapes: &Shapes, rows: Range<usize>, leaf_len: usize) -> Self {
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
            split(&mut items, &mut nodes, leaf_len, &fit_leaf);
        }
        let faces = items.iter().map_while(|item| face(item.index as usize)).collect();
        Self { items, faces, nodes, leaf_len }
    }
}

impl Item {
    fn vector(&self) -> Vec3A {
        self.position.into()
    }

    /// Orders by one coordinate and then by index, so that duplicates end up sorted by index.
    #[inline(always)]
    fn key<const AXIS: usize>(&self) -> i64 {
        let bits = self.position[AXIS].to_bits().cast_signed();
        i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32 | i64::from(self.index)
    }
}

fn bounds(points: impl Iterator<Item = Vec3A>) -> (Vec3A, Vec3A) {
    points.fold((Vec3A::MAX, Vec3A::MIN), |(low, high), point| (low.min(point), high.max(point)))
}

fn split(
    items: &mut [Item],
    nodes: &mut [Node],
    leaf_len: usize,
    fit_leaf: &(impl Fn(&[Item]) -> Node + Sync),
) {
    let [node, below @ ..] = nodes else { return };
    if below.is_empty() {
        *node = fit_leaf(items);
        return;
    }
    // A sample is enough to choose the axis of a large node.
    let (low, high) = bounds(items.iter().step_by(items.len() / 128 + 1).map(Item::vector));
    let left_leaves = Node::left_leaves(items.len().div_ceil(leaf_len));
    let (middle, is_large) = (left_leaves * leaf_len, items.len() >= LEAST_SHARED);
    match (high - low).max_position() {
        0 => items.select_nth_unstable_by_key(middle, Item::key::<0>),
        1 => items.select_nth_unstable_by_key(middle, Item::key::<1>),
        _ => items.select_nth_unstable_by_key(middle, Item::key::<2>),
    };

    let ((left_items, right_items), (left, right)) =
        (items.split_at_mut(middle), below.split_at_mut(2 * left_leaves - 1));
    if is_large {
        rayon::join(
            || split(left_items, left, leaf_len, fit_leaf),
            || split(right_items, right, leaf_len, fit_leaf),
        );
    } else {
        split(left_items, left, leaf_len, fit_leaf);
        split(right_items, right, leaf_len, fit_leaf);
    }
    let (left, right) = (left[0], right[0]);
    *node = Node {
        low: Vec3A::from(left.low).min(right.low.into()).into(),
        high: Vec3A::from(left.high).max(right.high.into()).into(),
        least_index: left.least_index.min(right.least_index),
    };
}
