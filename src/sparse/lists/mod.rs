//! Sums and maxima over lists of rows. They make pooling, merging, slicing, pruning and broadcasting.
//!
//! The gradient of such a sum is a sum over the opposite lists, so it needs no atomics.

mod cpu;
mod gpu;

use super::link::Link;
use crate::Result;
use crate::array::{Array, DType, Data, Op, Table, channels, checked_len};
use crate::device::Buffer;
use crate::formula::{Float, Int, formula};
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
pub(super) enum Route {
    Link(Link),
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

formula! {
    static PICK_WINNERS = differentiable("pick_winners", |f| {
        let (channels, row) = (f.uniform::<Int>("channels"), f.guard("winners"));
        let value: Float = f.table("values").at(row * channels + f.element().div_rem(channels).1);
        f.output("greatest", [value]);
    });
}

formula! {
    static DIVIDE_ROWS = forward_only("divide_rows", |f| {
        let ([sum], row) = (f.input::<Float, 1>("sums"), f.element() / f.uniform::<Int>("channels"));
        let count: Float = f.table("counts").at(row);
        f.output("means", [sum.div_or_zero(count)]);
    });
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
        let call = PICK_WINNERS.call(winners.device(), winners.len()).int("channels", winners.shape()[1]);
        call.constant("winners", &winners).data("values", values).run(winners.shape())
    }
}

/// Each channel of `values`, summed over a table with its column of `weights [K, C]`.
pub(super) fn weighted_sums(table: Table, values: &Array, weights: &Array) -> Result<Array> {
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

impl Route {
    pub(super) fn reversed(&self) -> Self {
        match self {
            Self::Link(link) => Self::Link(link.reversed()),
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
        let call = DIVIDE_ROWS.call(rows.device(), rows.len()).int("channels", rows.shape()[1]);
        call.constant("sums", rows).constant("counts", &counts).run(rows.shape())
    }

    fn stages(&self) -> Result<Vec<Lists>> {
        Ok(match self {
            Self::Link(link) => vec![Lists::Table(link.table()?.sources)],
            Self::Stages([there, _]) => there.clone(),
        })
    }

    fn sum(&self, values: &Array) -> Result<Array> {
        self.stages()?.iter().try_fold(values.clone(), |values, lists| lists.reduce(&values, Job::Sum))
    }
}

impl Op for Route {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.sum(&inputs[0])?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        Ok(vec![grads[0].as_ref().map(|grad| self.reversed().sum(grad)).transpose()?])
    }
}

/// The mean of what a route brings to each result.
struct Means(Route);

impl Op for Means {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let (Self(route), values) = (self, &inputs[0]);
        let means = match &route.stages()?[..] {
            [lists] => lists.reduce(values, Job::Mean)?,
            _ => route.divide_by_counts(&route.sum(values)?, values.shape()[0])?,
        };
        Ok(vec![means])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let Self(route) = self;
        let share_out = |grad| route.reversed().sum(&route.divide_by_counts(grad, inputs[0].shape()[0])?);
        Ok(vec![grads[0].as_ref().map(share_out).transpose()?])
    }
}
