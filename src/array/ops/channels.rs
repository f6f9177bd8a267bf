//! Splits features that are too large for one binding of a GPU.
//!
//! A kernel may gather any row, so rows cannot go in bands. Channels can, as each op here either treats
//! them one by one or sums over them.

use std::ops::Range;

use crate::Result;
use crate::array::{Array, Data};

/// Runs of the channels of `features [rows, C]` that each fit a binding, unless all of them do at once.
pub(crate) fn split_of(features: &Array) -> Option<Vec<Range<usize>>> {
    let [rows, channels] = [0, 1].map(|axis| features.shape()[axis]);
    let max_window = features.device().gpu()?.features().max_window;
    let width = (max_window / rows.max(1)).max(1);
    let runs = (0..channels).step_by(width).map(|start| start..channels.min(start + width));
    (channels > width).then(|| runs.collect())
}

pub(crate) fn part(array: &Array, axis: usize, channels: &Range<usize>) -> Result<Array> {
    array.narrow(axis, channels.start, channels.len())
}

/// The results for each run, joined along `axis`.
pub(crate) fn joined(
    runs: &[Range<usize>],
    axis: usize,
    run: impl Fn(&Range<usize>) -> Result<Array>,
) -> Result<Array> {
    let results = runs.iter().map(run).collect::<Result<Vec<_>>>()?;
    Array::concat(&Vec::from_iter(&results), axis)
}
