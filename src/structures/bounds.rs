//! The least and greatest values of each element of a batch, by a tree.

use super::{FAN_IN, Ragged};
use crate::array::Data;
use crate::formula::{Float, Formula, Int, Recorder, formula};
use crate::math::Real;
use crate::{Device, Result};

/// Picks among the rows of one node. A node without rows gives zeros.
fn merge<const W: usize>(
    f: &mut Recorder,
    [start, end]: [Int; 2],
    [input, output]: [&str; 2],
    pick: fn(Float, Float) -> Float,
) {
    let table = f.table::<Float, W>(input);
    let merged = (1..FAN_IN as i32).fold(table.row(start), |merged, step| {
        let next = table.row((start + step).less(end).select(start + step, start));
        std::array::from_fn(|column| pick(merged[column], next[column]).or_nan_of(next[column]))
    });
    f.output(output, merged.map(|value| value.keep_if(start.less(end), 0.0)));
}

// One formula for both corners would spill registers in its backward pass.
formula! {
    static MERGE_LOWS = differentiable("merge_lows", |f| {
        let node = f.input("nodes");
        merge::<3>(f, node, ["corners", "merged"], Real::min);
    });
}

formula! {
    static MERGE_HIGHS = differentiable("merge_highs", |f| {
        let node = f.input("nodes");
        merge::<3>(f, node, ["corners", "merged"], Real::max);
    });
}

formula! {
    static MERGE_MAXIMA = differentiable("merge_maxima", |f| {
        let node = f.input("nodes");
        merge::<1>(f, node, ["values", "greatest"], Real::max);
    });
}

/// `[N, 3, 2]`: the least and the greatest value along each axis.
pub(super) fn bounding_boxes<A: Data>(points: &A, layout: &Ragged, device: &Device) -> Result<A> {
    let corners = |formula: &'static Formula| {
        layout.levels().iter().try_fold(points.share(), |corners, level| {
            let shape = [level.shape()[0], 3, 1];
            let call = formula.call(device, shape[0]).constant("nodes", &level.on(device)?);
            call.data("corners", &corners).run(&shape)
        })
    };
    let (low, high) = (corners(&MERGE_LOWS)?, corners(&MERGE_HIGHS)?);
    A::concat(&[&low, &high], 2)
}

/// `[N]`: the greatest of each element's `values [total]`, or 0 if it has none.
pub(crate) fn maxima<A: Data>(values: &A, layout: &Ragged) -> Result<A> {
    let device = &values.location()?;
    layout.levels().iter().try_fold(values.share(), |values, level| {
        let call = MERGE_MAXIMA.call(device, level.shape()[0]).constant("nodes", &level.on(device)?);
        call.data("values", &values).run(&level.shape()[..1])
    })
}
