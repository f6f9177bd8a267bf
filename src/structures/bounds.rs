//! The least and greatest values of each element of a batch, by a tree.

use super::Ragged;
use crate::array::{Data, differentiable};
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::Real;
use crate::primitives::FAN_IN;
use crate::{Device, Result};

/// Picks among the rows of one node. A node without rows gives zeros.
fn merge<const W: usize>(
    [start, end]: [Int; 2],
    table: Table<Float, W>,
    pick: fn(Float, Float) -> Float,
) -> [Float; W] {
    let merged = (1..FAN_IN as i32).fold(table.row(start), |merged, step| {
        let next = table.row((start + step).less(end).select(start + step, start));
        std::array::from_fn(|column| pick(merged[column], next[column]).or_nan_of(next[column]))
    });
    merged.map(|value| value.keep_if(start.less(end), 0.0))
}

/// One formula for both corners would spill registers in its backward pass.
#[apply(differentiable!)]
fn merge_lows(out: &mut Outputs, #[mirrored] nodes: [Int; 2], corners: Table<Float, 3>) {
    out.store("merged", merge(nodes, corners, Real::min));
}

#[apply(differentiable!)]
fn merge_highs(out: &mut Outputs, #[mirrored] nodes: [Int; 2], corners: Table<Float, 3>) {
    out.store("merged", merge(nodes, corners, Real::max));
}

#[apply(differentiable!)]
fn merge_maxima(out: &mut Outputs, #[mirrored] nodes: [Int; 2], values: Table<Float, 1>) {
    out.store("greatest", merge(nodes, values, Real::max));
}

/// `[N, 3, 2]`: the least and the greatest value along each axis.
pub(super) fn bounding_boxes<A: Data>(points: &A, layout: &Ragged, device: &Device) -> Result<A> {
    let (mut low, mut high) = (points.share(), points.share());
    for nodes in layout.tree().levels() {
        let shape = [nodes.shape()[0], 3, 1];
        low = MergeLowsArgs { nodes, corners: &low }.call(device, shape[0]).run(&shape)?;
        high = MergeHighsArgs { nodes, corners: &high }.call(device, shape[0]).run(&shape)?;
    }
    A::concat(&[&low, &high], 2)
}

/// `[N]`: the greatest of each element's `values [total]`, or 0 if it has none.
pub(crate) fn maxima<A: Data>(values: &A, layout: &Ragged) -> Result<A> {
    let device = &values.location()?;
    layout.tree().levels().iter().try_fold(values.share(), |values, nodes| {
        let count = nodes.shape()[0];
        MergeMaximaArgs { nodes, values: &values }.call(device, count).run(&[count])
    })
}
