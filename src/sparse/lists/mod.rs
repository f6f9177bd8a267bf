//! Sums, means and maxima over lists of rows. Pooling, merging, slicing, pruning and broadcasting are built on them.
//!
//! Each is a gather. The gradient of a sum is a sum over the transposed lists, so it needs no atomics.

mod cpu;
mod gpu;

use super::kernel_map::KernelMap;
use crate::Result;
use crate::array::{
    Array, DType, Data, GatherTable, Op, channels, checked_len, differentiable, forward_only,
};
use crate::device::Buffer;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// How the features of several voxels or points are combined into one. With nothing to combine, the result is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pooling {
    /// Their sum.
    Sum,
    /// Their mean. Empty voxels do not count.
    Average,
    /// The maximum of each channel. On a tie, the first of the equal values gets the gradient.
    Max,
}

/// A list of source rows for each row of a result.
#[derive(Clone, Debug)]
pub(super) enum Lists {
    /// `[results, K]` or `[results]` indices of source rows, with -1 for none.
    Table(Array),
    /// `[results, 2]`: the start and the end of each list, as positions in `order` or, without one, as source rows.
    Spans { spans: Array, order: Option<Array> },
}

/// A mapping from source rows to result rows, which can be reversed for the backward pass. As an [`Op`], it sums.
#[derive(Clone, Debug)]
pub(super) enum RowMap {
    KernelMap(KernelMap),
    /// The forward lists and the transposed ones. Each direction may have several stages, which run one after
    /// another.
    Stages([Vec<Lists>; 2]),
}

/// What a kernel does with each list.
#[derive(Clone, Copy)]
enum Reduction<'a> {
    Sum,
    Mean,
    /// A weighted sum. Column `k` of a table is multiplied by row `k` of the weights, or by row `K - 1 - k` if
    /// mirrored.
    WeightedSum {
        weights: &'a Array,
        is_mirrored: bool,
    },
    /// Finds the index of the row with the greatest value in each channel, or -1 for an empty list. The source must
    /// have rows.
    ArgMax,
}

/// Reads each channel from the row that won it, so that the gradient of a maximum flows to that row alone.
#[apply(differentiable!)]
fn pick_winners(out: &mut Outputs, #[guard] winners: Int, values: Table<Float, 1>, #[uniform] channels: Int) {
    let (_, channel) = element_index().div_rem(channels);
    out.store("greatest", values.row(winners * channels + channel));
}

#[apply(forward_only!)]
fn divide_rows(out: &mut Outputs, sums: Float, counts: Table<Float, 1>, #[uniform] channels: Int) {
    out.store("means", [sums.div_or_zero(counts.at(element_index() / channels))]);
}

impl Lists {
    /// The number of lists.
    fn len(&self) -> usize {
        let (Self::Table(rows) | Self::Spans { spans: rows, .. }) = self;
        rows.shape()[0]
    }

    /// Applies `reduction` to each list of rows of `values [rows, C]`, without gradients.
    fn reduce(&self, values: &Array, reduction: Reduction<'_>) -> Result<Array> {
        let device = values.device();
        let shape = [self.len(), values.shape()[1]];
        let len = checked_len(&shape, device)?;
        let dtype = if let Reduction::ArgMax = reduction { DType::I32 } else { DType::F32 };
        if values.is_empty() || len == 0 {
            return Ok(Array::new(Buffer::zeroed(device, len)?, &shape, dtype));
        }

        // Values that are too large for one GPU binding are reduced a run of channels at a time.
        if let Some(runs) = channels::split_of(values) {
            return channels::joined(&runs, 1, |run| {
                let values = &channels::part(values, 1, run)?;
                let Reduction::WeightedSum { weights, is_mirrored } = reduction else {
                    return self.reduce(values, reduction);
                };
                let weights = &channels::part(weights, 1, run)?;
                self.reduce(values, Reduction::WeightedSum { weights, is_mirrored })
            });
        }

        let mut results = Buffer::new(device, len)?;
        match device.gpu() {
            Some(gpu) => gpu::reduce(gpu, self, values, reduction, &results)?,
            None => cpu::reduce(self, values, reduction, results.host_mut()),
        }
        Ok(Array::new(results, &shape, dtype))
    }

    /// Returns the maximum of each channel over each list, with gradients.
    fn max<A: Data>(&self, values: &A) -> Result<A> {
        let winners = self.reduce(&values.as_array()?, Reduction::ArgMax)?;
        let args = PickWinnersArgs { winners: &winners, values, channels: winners.shape()[1] };
        args.call(winners.device(), winners.len()).run(winners.shape())
    }
}

/// Sums each channel of `values` over the table's lists, weighted by that channel's column of `weights [K, C]`.
pub(super) fn weighted_sums(table: GatherTable, values: &Array, weights: &Array) -> Result<Array> {
    Lists::Table(table.sources)
        .reduce(values, Reduction::WeightedSum { weights, is_mirrored: table.is_mirrored })
}

/// Returns the gradient `[K, C]` of the weights of [`weighted_sums`], in the order of the table's columns. `grad` is
/// the gradient of the sums.
pub(super) fn weight_gradients(sources: &Array, values: &Array, grad: &Array) -> Result<Array> {
    if let Some(runs) = channels::split_of(values) {
        return channels::joined(&runs, 1, |run| {
            weight_gradients(sources, &channels::part(values, 1, run)?, &channels::part(grad, 1, run)?)
        });
    }
    match values.device().gpu() {
        _ if values.is_empty() || grad.is_empty() => {
            Array::zeros(&[sources.shape()[1], grad.shape()[1]], grad.device())
        }
        Some(gpu) => gpu::partial_weight_gradients(gpu, sources, values, grad)?.sum_axis(0),
        None => cpu::partial_weight_gradients(sources, values, grad)?.sum_axis(0),
    }
}

impl RowMap {
    /// The transposed mapping, from the results back to the sources.
    pub(super) fn reversed(&self) -> Self {
        match self {
            Self::KernelMap(kernel_map) => Self::KernelMap(kernel_map.reversed()),
            Self::Stages([forward, backward]) => Self::Stages([backward.clone(), forward.clone()]),
        }
    }

    /// Pools `values [rows, C]` into the result rows, with gradients. The results are `F32`.
    pub(super) fn pool<A: Data>(&self, values: &A, pooling: Pooling) -> Result<A> {
        let [rows, channels] = [0, 1].map(|axis| values.shape()[axis]);
        // A maximum needs values to pick from. Without any, the sum below gives the same zeros.
        if pooling == Pooling::Max && rows * channels > 0 {
            let mut maxima = values.share();
            for lists in self.stages()? {
                maxima = lists.max(&maxima)?;
            }
            return Ok(maxima);
        }

        let op: Box<dyn Op> = match pooling {
            Pooling::Average => Box::new(Means(self.clone())),
            _ => Box::new(self.clone()),
        };
        Ok(A::apply(op, &[values])?.remove(0))
    }

    /// Divides each of the result's `rows` by the number of source rows that go into it. There are `sources` in all.
    fn divide_by_counts(&self, rows: &Array, sources: usize) -> Result<Array> {
        let counts = self.sum(&Array::full(&[sources, 1], 1.0, rows.device())?)?;
        let args = DivideRowsArgs { sums: rows, counts: &counts, channels: rows.shape()[1] };
        args.call(rows.device(), rows.len()).run(rows.shape())
    }

    /// The lists of the forward direction, in the order in which they run.
    fn stages(&self) -> Result<Vec<Lists>> {
        Ok(match self {
            Self::KernelMap(kernel_map) => vec![Lists::Table(kernel_map.table()?.sources)],
            Self::Stages([forward, _]) => forward.clone(),
        })
    }

    fn sum(&self, values: &Array) -> Result<Array> {
        let mut sums = values.clone();
        for lists in self.stages()? {
            sums = lists.reduce(&sums, Reduction::Sum)?;
        }
        Ok(sums)
    }
}

impl Op for RowMap {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.sum(&inputs[0])?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| self.reversed().sum(grad)).transpose()?])
    }
}

/// The op that averages the source rows which a [`RowMap`] brings to each result.
struct Means(RowMap);

impl Op for Means {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let Self(row_map) = self;
        let values = &inputs[0];
        let means = match &row_map.stages()?[..] {
            [lists] => lists.reduce(values, Reduction::Mean)?,
            // A mean of means would weigh the rows unevenly, so several stages are summed and then divided.
            _ => row_map.divide_by_counts(&row_map.sum(values)?, values.shape()[0])?,
        };
        Ok(vec![means])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let Self(row_map) = self;
        let Some(grad) = &grads[0] else { return Ok(vec![None]) };
        let grad_of_sums = row_map.divide_by_counts(grad, inputs[0].shape()[0])?;
        Ok(vec![Some(row_map.reversed().sum(&grad_of_sums)?)])
    }
}
