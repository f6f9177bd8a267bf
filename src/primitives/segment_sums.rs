//! Sums over consecutive segments of rows, at a cost that follows the number of rows however uneven the segments are.

use crate::Result;
use crate::array::{Array, Mirrored, forward_only};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// The most rows that one node of a [`SegmentTree`] covers.
pub(crate) const FAN_IN: usize = 16;

/// A tree over the rows of each segment. Reducing it level by level keeps every chain of additions short.
#[derive(Debug)]
pub(crate) struct SegmentTree {
    levels: Vec<Mirrored>,
}

impl SegmentTree {
    /// The tree over segments of these lengths.
    pub(crate) fn new(mut lens: Vec<usize>) -> Self {
        let mut levels = Vec::new();
        while levels.is_empty() || lens.iter().any(|&len| len > 1) {
            let mut nodes = Vec::new();
            let mut start = 0;
            for len in &mut lens {
                let end = start + *len;
                // An empty segment keeps one empty node, so that it has a result.
                let node_count = len.div_ceil(FAN_IN).max(1);
                let boundary = |node: usize| end.min(start + node * FAN_IN) as u32;
                nodes.extend((0..node_count).map(|node| [boundary(node), boundary(node + 1)]));
                start = end;
                *len = node_count;
            }
            levels.push(Mirrored::rows(nodes));
        }
        Self { levels }
    }

    /// The levels from the bottom up. Each is `[nodes, 2]`: the start and the end of each node's rows in the level
    /// below. The last has one node for each segment.
    pub(crate) fn levels(&self) -> &[Mirrored] {
        &self.levels
    }

    /// `[segments, ...]`: the sum of each segment's rows of `values [rows, ...]`, with no gradient.
    pub(crate) fn sums(&self, values: &Array) -> Result<Array> {
        let row_shape = &values.shape()[1..];
        let width = row_shape.iter().product();
        let mut sums = values.clone();
        for nodes in &self.levels {
            let node_count = nodes.shape()[0];
            sums = SumNodesArgs { nodes, terms: &sums, width }
                .call(values.device(), node_count * width)
                .run(&[&[node_count], row_shape].concat())?;
        }
        Ok(sums)
    }
}

/// Sums the rows of `terms` under each node of one level, with one element for each column of each node.
#[apply(forward_only!)]
fn sum_nodes(
    out: &mut Outputs,
    #[mirrored] nodes: Table<Int, 2>,
    terms: Table<Float, 1>,
    #[uniform] width: Int,
) {
    let (node, column) = element_index().div_rem(width);
    let [start, end] = nodes.row(node);
    let mut sum = Float::from(0.0);
    for step in 0..FAN_IN as i32 {
        let is_inside = (start + step).less(end);
        let row = is_inside.select(start + step, start);
        sum = sum + terms.at(row * width + column).keep_if(is_inside, 0.0);
    }
    out.store("sums", [sum]);
}
