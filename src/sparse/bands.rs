//! Splits rows among GPU launches, so that none passes a binding's limit or wakes a watchdog.

use std::ops::Range;

use crate::device::{Arg, Gpu, WINDOW_ALIGNMENT};

const MAX_OPERATIONS: usize = 1 << 35;

/// Runs of rows, each of at most `widest` words and about `operations` steps.
pub(super) fn bands(
    gpu: &dyn Gpu,
    rows: usize,
    widest: usize,
    operations: usize,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let most = (gpu.features().max_window / widest.max(1)).min(MAX_OPERATIONS / operations.max(1));
    let len = (most / WINDOW_ALIGNMENT).max(1) * WINDOW_ALIGNMENT;
    (0..rows).step_by(len).map(move |start| start..rows.min(start + len))
}

/// The rows of a band, which the kernel finds from index 0 on.
pub(super) fn rows_of<'a>(arg: Arg<'a>, band: &Range<usize>, width: usize) -> Arg<'a> {
    arg.window(band.start * width..band.end * width)
}
