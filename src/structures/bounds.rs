//! The bounding box of each element of a batch, by a tree of minima and maxima.

use std::ops::Range;

use super::Ragged;
use crate::array::{Data, Mirrored};
use crate::formula::{Float, Int, formula};
use crate::math::Real;
use crate::{Device, Result};

const FAN_IN: usize = 16;

formula! {
    /// Merges up to `FAN_IN` boxes. An empty range gives zeros.
    static MERGE_BOXES = differentiable("merge_boxes", |f| {
        let [start, end] = f.input::<Int, 2>("ranges");
        let mut merge = |input, output, pick: fn(Float, Float) -> Float| {
            let table = f.table::<Float, 3>(input);
            let merged = (1..FAN_IN as i32).fold(table.row(start), |merged, step| {
                let next = table.row((start + step).less(end).select(start + step, start));
                [0, 1, 2].map(|axis| pick(merged[axis], next[axis]))
            });
            f.output(output, merged.map(|value| value.keep_if(start.less(end), 0.0)));
        };
        merge("lows", "low", Real::min);
        merge("highs", "high", Real::max);
    });
}

/// `[N, 3, 2]`: the least and the greatest value along each axis.
pub(super) fn bounding_boxes<A: Data>(points: &A, layout: &Ragged, device: &Device) -> Result<A> {
    let (mut boxes, mut layout) = ([points.share(), points.share()], layout.clone());
    loop {
        let parts = |len: usize| len.div_ceil(FAN_IN).max(1);
        let cut = |Range { start, end }: Range<usize>| {
            (0..parts(end - start))
                .map(move |part| [part, part + 1].map(|edge| end.min(start + edge * FAN_IN) as u32))
        };
        let ranges = Mirrored::rows(layout.ranges().flat_map(cut).collect());
        layout = Ragged::new("points", layout.lens().map(parts))?;
        let shape = [layout.total(), 3, 1];
        boxes = MERGE_BOXES
            .call(device, layout.total())
            .constant("ranges", &ranges.on(device)?)
            .data("lows", &boxes[0])
            .data("highs", &boxes[1])
            .run_all([&shape, &shape])?;
        if layout.total() == layout.len() {
            return A::concat(&[&boxes[0], &boxes[1]], 2);
        }
    }
}
