//! Splits features that are too large for one binding of a GPU.
//!
//! A kernel may gather any row, so the rows cannot be split into bands. The channels can be, since each op that uses
//! this module either treats them separately or sums over them.

use std::ops::Range;

use crate::Result;
use crate::array::{Array, Data};

/// Splits the channels of `features`, of shape `[rows, C]`, into runs that each fit a binding. Returns `None` on the
/// CPU, and if all the channels fit at once.
pub(crate) fn split_of(features: &Array) -> Option<Vec<Range<usize>>> {
    let [rows, channels] = [0, 1].map(|axis| features.shape()[axis]);
    let max_window = features.device().gpu()?.features().max_window;
    let width = (max_window / rows.max(1)).max(1);
    let runs = (0..channels).step_by(width).map(|start| start..channels.min(start + width));
    (channels > width).then(|| runs.collect())
}

/// The slice of `array` for one run of channels, which lie along `axis`.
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
