//! The minimum and the maximum over each element of a batch, reduced level by level in its segment tree.

use super::Ragged;
use crate::array::{Data, differentiable};
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::Real;
use crate::primitives::FAN_IN;
use crate::{Device, Result};

/// Reduces the rows under one node with `pick`, column by column. A NaN propagates, and a node without rows gives
/// zeros.
fn merge<const W: usize>(
    [start, end]: [Int; 2],
    table: Table<Float, W>,
    pick: fn(Float, Float) -> Float,
) -> [Float; W] {
    let mut merged = table.row(start);
    for step in 1..FAN_IN as i32 {
        // Past the node's end, the first row is read again, which changes no minimum or maximum.
        let next = table.row((start + step).less(end).select(start + step, start));
        merged = std::array::from_fn(|column| pick(merged[column], next[column]).or_nan_of(next[column]));
    }
    merged.map(|value| value.keep_if(start.less(end), 0.0))
}

/// The lower and the upper corners have a formula each, since one for both would spill registers in its backward
/// pass.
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
    let mut maxima = values.share();
    for nodes in layout.tree().levels() {
        let count = nodes.shape()[0];
        maxima = MergeMaximaArgs { nodes, values: &maxima }.call(device, count).run(&[count])?;
    }
    Ok(maxima)
}
