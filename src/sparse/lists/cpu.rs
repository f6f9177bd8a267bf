//! Reductions over lists on the CPU. The inner loops run along a row's channels, which the compiler vectorises.

use super::{Lists, Reduction};
use crate::Result;
use crate::array::{Array, DType, checked_len};
use crate::device::{Buffer, parallel};

const VALUES_PER_TASK: usize = 1 << 14;
/// The number of result rows in each partial sum of the weights' gradient.
const ROWS_PER_PARTIAL: usize = 256;
/// A list of more rows than this is summed in `f64`, so that its rounding error does not grow with its length.
const MOST_IN_FLOATS: usize = 32;
/// The bits of -1, which [`Reduction::ArgMax`] gives for an empty list.
const NO_WINNER: u32 = u32::MAX;

impl Lists {
    /// Whether a result's list may have too many rows to be summed in `f32`.
    fn is_long(&self, result: usize) -> bool {
        let most_rows = match self {
            Self::Table(table) => table.shape().get(1).copied().unwrap_or(1),
            Self::Spans { spans, .. } => {
                let [start, end] = spans.host::<[u32; 2]>()[result];
                (end - start) as usize
            }
        };
        most_rows > MOST_IN_FLOATS
    }

    /// Calls `visit` with each row of a result's list, and its place in the list.
    #[inline(always)]
    fn walk(&self, result: usize, mut visit: impl FnMut(usize, usize)) {
        let rows = match self {
            Self::Table(table) => {
                let width = table.shape().get(1).copied().unwrap_or(1);
                &table.host::<i32>()[result * width..][..width]
            }
            Self::Spans { spans, order } => {
                let [start, end] = spans.host::<[u32; 2]>()[result].map(|edge| edge as usize);
                let Some(order) = order else { return (start..end).for_each(|row| visit(row, row - start)) };
                &order.host()[start..end]
            }
        };
        rows.iter()
            .enumerate()
            .filter(|(_, row)| **row >= 0)
            .for_each(|(place, row)| visit(*row as usize, place));
    }
}

/// Applies `reduction` to each list of rows of `values`. `results` receives the bits of floats, or row
/// indices for a maximum.
pub(super) fn reduce(lists: &Lists, values: &Array, reduction: Reduction<'_>, results: &mut [u32]) {
    let channels = values.shape()[1];
    let values = values.host::<f32>();
    let row_of = |row: usize| &values[row * channels..][..channels];

    let rows_per_task = VALUES_PER_TASK.div_ceil(channels);
    let tasks = results.chunks_mut(rows_per_task * channels).zip((0..).step_by(rows_per_task));
    parallel::map(tasks, |(results, first)| {
        // Scratch rows: the greatest value so far, and the sums in `f64`.
        let mut best = vec![0.0; channels];
        let mut doubles = vec![0.0; channels];
        results.fill(if matches!(reduction, Reduction::ArgMax) { NO_WINNER } else { 0 });

        for (words, result) in results.chunks_mut(channels).zip(first..) {
            match reduction {
                Reduction::Sum if !lists.is_long(result) => lists.walk(result, |row, _| {
                    let sums: &mut [f32] = bytemuck::cast_slice_mut(words);
                    sums.iter_mut().zip(row_of(row)).for_each(|(sum, value)| *sum += value);
                }),
                Reduction::Sum | Reduction::Mean => {
                    let mut terms = 0.0;
                    lists.walk(result, |row, _| {
                        for (sum, &value) in doubles.iter_mut().zip(row_of(row)) {
                            *sum += f64::from(value);
                        }
                        terms += 1.0;
                    });
                    let scale =
                        if matches!(reduction, Reduction::Mean) && terms > 0.0 { 1.0 / terms } else { 1.0 };
                    for (word, sum) in words.iter_mut().zip(&mut doubles) {
                        *word = ((std::mem::take(sum) * scale) as f32).to_bits();
                    }
                }
                Reduction::WeightedSum { weights, is_mirrored } => lists.walk(result, |row, place| {
                    let offset = if is_mirrored { weights.shape()[0] - 1 - place } else { place };
                    add_products(
                        bytemuck::cast_slice_mut(words),
                        row_of(row),
                        &weights.host()[offset * channels..],
                    );
                }),
                Reduction::ArgMax => lists.walk(result, |row, _| {
                    for ((winner, best), &value) in words.iter_mut().zip(&mut best).zip(row_of(row)) {
                        let wins = (*winner == NO_WINNER) | (value > *best) | value.is_nan();
                        (*winner, *best) = if wins { (row as u32, value) } else { (*winner, *best) };
                    }
                }),
            }
        }
    });
}

/// Returns `[parts, K, C]` partial sums of the gradient of channelwise weights, which the caller adds up.
pub(super) fn partial_weight_gradients(sources: &Array, values: &Array, grad: &Array) -> Result<Array> {
    let [rows, volume] = [0, 1].map(|axis| sources.shape()[axis]);
    let channels = values.shape()[1];
    let shape = [rows.div_ceil(ROWS_PER_PARTIAL), volume, channels];
    let mut partials = Buffer::zeroed(values.device(), checked_len(&shape, values.device())?)?;

    let lists = Lists::Table(sources.clone());
    let (values, grad) = (values.host::<f32>(), grad.host::<f32>());
    let tasks = bytemuck::cast_slice_mut(partials.host_mut()).chunks_mut(volume * channels);
    parallel::map(tasks.zip((0..).step_by(ROWS_PER_PARTIAL)), |(sums, first)| {
        for result in first..rows.min(first + ROWS_PER_PARTIAL) {
            lists.walk(result, |row, offset| {
                add_products(
                    &mut sums[offset * channels..][..channels],
                    &values[row * channels..],
                    &grad[result * channels..],
                );
            });
        }
    });
    Ok(Array::new(partials, &shape, DType::F32))
}

#[inline(always)]
fn add_products(sums: &mut [f32], left: &[f32], right: &[f32]) {
    sums.iter_mut().zip(left).zip(right).for_each(|((sum, left), right)| *sum += left * right);
}
