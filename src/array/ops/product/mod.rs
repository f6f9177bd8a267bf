//! Matrix products over gathered rows. They make sparse convolution, and large plain products too.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::channels;
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::Buffer;

/// A longer slab of rows would make the error of its sums grow with the number of rows.
const MAX_SLAB_ROWS: usize = 1 << 14;

/// For each result, the row of the source that each matrix multiplies, or -1.
pub(crate) struct GatherTable {
    /// `[results, K]`.
    pub(crate) sources: Array,
    /// Whether column `k` belongs to matrix `K - 1 - k`.
    pub(crate) is_mirrored: bool,
}

/// The sum, over each row of a table, of the rows of `features` times the matrices of their columns.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub(crate) table: &'a GatherTable,
    pub(crate) features: &'a Array,
    pub(crate) weights: &'a Array,
    /// Whether each matrix is stored as `[outputs, channels]`.
    pub(crate) is_transposed: bool,
    pub(crate) outputs: usize,
    pub(crate) bias: Option<&'a Array>,
}

/// For each column of a table, the sum of the outer products of the rows of `features` and of `grad`.
#[derive(Clone, Copy)]
pub(crate) struct OuterProducts<'a> {
    pub(crate) sources: &'a Array,
    pub(crate) features: &'a Array,
    pub(crate) grad: &'a Array,
}

impl Product<'_> {
    pub(crate) fn run(self) -> Result<Array> {
        let (device, shape) = (self.features.device(), [self.table.sources.shape()[0], self.outputs]);
        let len = checked_len(&shape, device)?;
        if self.features.is_empty() || len == 0 {
            let zeros = Array::zeros(&shape, device)?;
            return self.bias.map_or(Ok(zeros.clone()), |bias| zeros.add(bias));
        }
        if let Some(runs) = channels::split_of(self.features) {
            let first = self.of_channels(&runs[0])?;
            let unbiased = Self { bias: None, ..self };
            return runs[1..].iter().try_fold(first, |sum, run| sum.add(&unbiased.of_channels(run)?));
        }
        let mut results = Buffer::new(device, len)?;
        match device.gpu() {
            Some(gpu) => gpu::multiply(gpu, self, &results)?,
            None => cpu::multiply(pulp::Arch::new(), self, bytemuck::cast_slice_mut(results.host_mut())),
        }
        Ok(Array::new(results, &shape, DType::F32))
    }

    /// The product of only some channels of the features.
    pub(super) fn of_channels(self, run: &Range<usize>) -> Result<Array> {
        let last_axis = self.weights.shape().len() - 1;
        let channel_axis = if self.is_transposed { last_axis } else { last_axis - 1 };
        let features = &channels::part(self.features, 1, run)?;
        let weights = &channels::part(self.weights, channel_axis, run)?;
        Product { features, weights, ..self }.run()
    }
}

impl OuterProducts<'_> {
    /// `[K, channels, outputs]`.
    fn shape(self) -> [usize; 3] {
        [self.sources, self.features, self.grad].map(|array| array.shape()[1])
    }

    pub(crate) fn run(self) -> Result<Array> {
        if let Some(runs) = channels::split_of(self.features) {
            let matrices = |run: &_| {
                let features = &channels::part(self.features, 1, run)?;
                let products = OuterProducts { features, ..self };
                Ok(products.run()?.view(&products.shape()))
            };
            return channels::joined(&runs, 1, matrices);
        }
        let partials = match self.grad.device().gpu() {
            _ if self.features.is_empty() || self.grad.is_empty() => {
                return Array::zeros(&self.shape(), self.grad.device());
            }
            Some(gpu) => gpu::partial_outer_products(gpu, self)?,
            None => cpu::partial_outer_products(pulp::Arch::new(), self)?,
        };
        if partials.shape()[0] == 1 { Ok(partials) } else { partials.sum_axis(0) }
    }
}
