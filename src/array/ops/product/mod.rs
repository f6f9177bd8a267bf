//! Matrix products over gathered rows. They implement sparse convolution, and large dense matrix products too.

mod bands;
mod cpu;
mod gpu;
pub(crate) mod tensor_cores;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::channels;
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::Buffer;

/// Outer products are first summed within slabs of consecutive rows, and then over the slabs. Limiting a slab keeps
/// the rounding error from growing with the number of rows.
const MAX_SLAB_ROWS: usize = 1 << 14;

/// Says, for each row of the result and each of `K` weight matrices, which row of the features that matrix
/// multiplies. In a convolution, there is a matrix for each offset of the kernel.
pub(crate) struct GatherTable {
    /// Row indices of shape `[results, K]`, with -1 where there is no row.
    pub(crate) sources: Array,
    /// Whether column `k` belongs to matrix `K - 1 - k`.
    pub(crate) is_mirrored: bool,
}

/// Computes `result[i] = bias + sum over k of features[sources[i, k]] * weights[k]`, where the terms with a source of
/// -1 are left out.
///
/// The features are `F32`, or else have 16 bits where [`tensor_cores::can_multiply`]. The result is `F32` either way.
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

/// The gradient of a [`Product`]'s weights. For each column `k` of the table, it sums over `i` the outer products of
/// `features[sources[i, k]]` and `grad[i]`. Those two must have one type.
#[derive(Clone, Copy)]
pub(crate) struct OuterProducts<'a> {
    pub(crate) sources: &'a Array,
    pub(crate) features: &'a Array,
    pub(crate) grad: &'a Array,
}

impl Product<'_> {
    pub(crate) fn run(self) -> Result<Array> {
        let device = self.features.device();
        let shape = [self.table.sources.shape()[0], self.outputs];
        let len = checked_len(&shape, device)?;
        if self.features.is_empty() || len == 0 {
            let zeros = Array::zeros(&shape, device)?;
            return match self.bias {
                Some(bias) => zeros.add(bias),
                None => Ok(zeros),
            };
        }

        // Features that are too large for one binding go a run of channels at a time. The bias is added only once.
        if let Some(runs) = channels::split_of(self.features) {
            let mut sum = self.of_channels(&runs[0])?;
            let without_bias = Self { bias: None, ..self };
            for run in &runs[1..] {
                sum = sum.add(&without_bias.of_channels(run)?)?;
            }
            return Ok(sum);
        }

        let mut results = Buffer::new(device, len)?;
        match device.gpu() {
            Some(gpu) if self.features.dtype().is_half() => tensor_cores::multiply(gpu, self, &results)?,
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
    /// The shape of the result: `[K, channels, outputs]`.
    fn shape(self) -> [usize; 3] {
        [self.sources, self.features, self.grad].map(|array| array.shape()[1])
    }

    pub(crate) fn run(self) -> Result<Array> {
        if let Some(runs) = channels::split_of(self.features) {
            let matrices = |run: &_| {
                let features = &channels::part(self.features, 1, run)?;
                OuterProducts { features, ..self }.run()
            };
            return channels::joined(&runs, 1, matrices);
        }
        if self.features.is_empty() || self.grad.is_empty() {
            return Array::zeros(&self.shape(), self.grad.device());
        }

        let partials = match self.grad.device().gpu() {
            Some(gpu) if self.features.dtype().is_half() => tensor_cores::partial_outer_products(gpu, self)?,
            Some(gpu) => gpu::partial_outer_products(gpu, self)?,
            None => cpu::partial_outer_products(pulp::Arch::new(), self)?,
        };
        if partials.shape()[0] == 1 { Ok(partials.view(&self.shape())) } else { partials.sum_axis(0) }
    }
}
