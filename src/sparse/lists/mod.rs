//! Sums and maxima over lists of rows. They make pooling, merging, slicing, pruning and broadcasting.
//!
//! The gradient of such a sum is a sum over the opposite lists, so it needs no atomics.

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

/// How the features of several voxels or points become one. Of none, each gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pooling {
    /// Their sum.
    Sum,
    /// Their mean. Empty voxels do not count.
    Average,
    /// The greatest of each channel. On a tie, the first has the gradient.
    Max,
}

/// For each row of a result, some rows of a source.
#[derive(Clone, Debug)]
pub(super) enum Lists {
    /// `[results, K]` or `[results]` rows, with -1 for none.
    Table(Array),
    /// `[results, 2]` starts and ends, either in a list of rows or among the rows themselves.
    Spans { spans: Array, order: Option<Array> },
}

/// Lists, and the opposite ones.
#[derive(Clone, Debug)]
pub(super) enum RowMap {
    KernelMap(KernelMap),
    /// The lists of each direction, which are applied one after another.
    Stages([Vec<Lists>; 2]),
}

/// What a kernel does with each list.
#[derive(Clone, Copy)]
enum Job<'a> {
    Sum,
    Mean,
    /// Column `k` of a table is multiplied by row `k` of the weights, or by row `K - 1 - k` if mirrored.
    Weigh {
        weights: &'a Array,
        is_mirrored: bool,
    },
    /// Gives the row with the greatest value, or -1. The source must have rows.
    FindMax,
}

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
    fn len(&self) -> usize {
        let (Self::Table(rows) | Self::Spans { spans: rows, .. }) = self;
        rows.shape()[0]
    }

    fn reduce(&self, values: &Array, job: Job<'_>) -> Result<Array> {
        let (device, shape) = (values.device(), [self.len(), values.shape()[1]]);
        let (len, dtype) =
            (checked_len(&shape, device)?, if let Job::FindMax = job { DType::I32 } else { DType::F32 });
        if values.is_empty() || len == 0 {
            return Ok(Array::new(Buffer::zeroed(device, len)?, &shape, dtype));
        }
        if let Some(runs) = channels::split_of(values) {
            return channels::joined(&runs, 1, |run| {
                let values = &channels::part(values, 1, run)?;
                let Job::Weigh { weights, is_mirrored } = job else { return self.reduce(values, job) };
                self.reduce(values, Job::Weigh { weights: &channels::part(weights, 1, run)?, is_mirrored })
            });
        }
        let mut results = Buffer::new(device, len)?;
        match device.gpu() {
            Some(gpu) => gpu::reduce(gpu, self, values, job, &results)?,
            None => cpu::reduce(self, values, job, results.host_mut()),
        }
        Ok(Array::new(results, &shape, dtype))
    }

    fn max<A: Data>(&self, values: &A) -> Result<A> {
        let winners = self.reduce(&values.as_array()?, Job::FindMax)?;
        let args = PickWinnersArgs { winners: &winners, values, channels: winners.shape()[1] };
        args.call(winners.device(), winners.len()).run(winners.shape())
    }
}

/// Each channel of `values`, summed over a table with its column of `weights [K, C]`.
pub(super) fn weighted_sums(table: GatherTable, values: &Array, weights: &Array) -> Result<Array> {
    Lists::Table(table.sources).reduce(values, Job::Weigh { weights, is_mirrored: table.is_mirrored })
}

/// `[K, C]`: the gradient of those weights, if not mirrored, from that of the sums.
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
    pub(super) fn reversed(&self) -> Self {
        match self {
            Self::KernelMap(kernel_map) => Self::KernelMap(kernel_map.reversed()),
            Self::Stages([there, back]) => Self::Stages([back.clone(), there.clone()]),
        }
    }

    /// `F32` results from `values [rows, C]`.
    pub(super) fn pool<A: Data>(&self, values: &A, pooling: Pooling) -> Result<A> {
        let [rows, channels] = [0, 1].map(|axis| values.shape()[axis]);
        if pooling == Pooling::Max && rows * channels > 0 {
            return self.stages()?.iter().try_fold(values.share(), |values, lists| lists.max(&values));
        }
        let op: Box<dyn Op> = match pooling {
            Pooling::Average => Box::new(Means(self.clone())),
            _ => Box::new(self.clone()),
        };
        Ok(A::apply(op, &[values])?.remove(0))
    }

    /// Each of the results' `rows`, over the number of the `sources` that go into it.
    fn divide_by_counts(&self, rows: &Array, sources: usize) -> Result<Array> {
        let counts = self.sum(&Array::full(&[sources, 1], 1.0, rows.device())?)?;
        let args = DivideRowsArgs { sums: rows, counts: &counts, channels: rows.shape()[1] };
        args.call(rows.device(), rows.len()).run(rows.shape())
    }

    fn stages(&self) -> Result<Vec<Lists>> {
        Ok(match self {
            Self::KernelMap(kernel_map) => vec![Lists::Table(kernel_map.table()?.sources)],
            Self::Stages([there, _]) => there.clone(),
        })
    }

    fn sum(&self, values: &Array) -> Result<Array> {
        self.stages()?.iter().try_fold(values.clone(), |values, lists| lists.reduce(&values, Job::Sum))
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

/// The mean of what a row_map brings to each result.
struct Means(RowMap);

impl Op for Means {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let (Self(row_map), values) = (self, &inputs[0]);
        let means = match &row_map.stages()?[..] {
            [lists] => lists.reduce(values, Job::Mean)?,
            _ => row_map.divide_by_counts(&row_map.sum(values)?, values.shape()[0])?,
        };
        Ok(vec![means])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let Self(row_map) = self;
        let share_out = |grad| row_map.reversed().sum(&row_map.divide_by_counts(grad, inputs[0].shape()[0])?);
        Ok(vec![grads[0].as_ref().map(share_out).transpose()?])
    }
}
