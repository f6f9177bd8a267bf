//! Sparse convolution. For each kernel offset, it multiplies the input rows that the kernel map names by that
//! offset's weight matrix.

use super::kernel_map::KernelMap;
use super::{Kernel, SparseTensor, lists};
use crate::Result;
use crate::array::{
    Array, DType, Data, GatherTable, Mirrored, Op, OuterProducts, Product, gather_rows, tensor_cores,
};
use crate::error::ensure;

impl<A: Data> SparseTensor<A> {
    /// Convolves with `weights [K, in, out]`, and adds `bias [out]`. `K` is the kernel's
    /// [`volume`](Kernel::volume). As in MinkowskiEngine, the weights of a single offset may be
    /// `[in, out]`, and the bias `[1, out]`.
    ///
    /// Sums are `F32`, and the result has the type of the features. On
    /// [tensor cores](crate::manual::sparse#mixed-precision), the weights are rounded to that type too.
    ///
    /// ```
    /// use ferro3d::sparse::{Kernel, SparseTensor};
    /// use ferro3d::{Array, Device};
    ///
    /// let device = Device::cpu();
    /// let cells = Array::from_rows(&[[0, -1], [0, 0], [0, 5]], &device)?;
    /// let x = SparseTensor::new(&cells, &Array::from_rows(&[[1.0], [2.0], [4.0]], &device)?)?;
    /// let y = x.convolve(&Kernel::cube(3), &Array::full(&[3, 1, 1], 1.0, &device)?, None)?;
    /// assert_eq!(y.features().to_vec::<f32>()?, [3.0, 3.0, 4.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the weights or the bias have another shape, are integers or are on another device, or if the
    /// [`Kernel`] is not valid for this tensor.
    pub fn convolve(&self, kernel: &Kernel, weights: &A, bias: Option<&A>) -> Result<Self> {
        let (target, kernel_map) = self.coordinates().apply(kernel)?;
        let volume = kernel_map.volume();
        let channels = self.channels();
        let shape = weights.shape();
        let outputs = shape.last().copied().unwrap_or(0);
        ensure!(
            shape == [volume, channels, outputs] || (volume == 1 && shape == [channels, outputs]),
            "weights",
            "expected shape [{volume}, {channels}, out] for {volume} offsets and {channels} channels, got {shape:?}"
        );
        self.ensure_parameters(weights, bias, outputs)?;

        let features = self.checked_features()?;
        let dtype = features.element_type();
        let reads_halves =
            features.shape()[0] > 0 && tensor_cores::can_multiply(target.device(), dtype, channels, outputs)?;
        // The backward pass can use tensor cores only if it rounds the result's gradient to 16 bits. BF16 has the range
        // for that, whereas small gradients underflow in F16. So F16 qualifies only where gradients are kept in it
        // anyway, as those of tensors are, since the caller must then scale the loss.
        let rounds_gradients = reads_halves && (dtype == DType::BF16 || features.gradient_type() == dtype);

        let mut inputs = vec![features, weights];
        inputs.extend(bias);
        let features =
            A::apply(Box::new(Convolution { kernel_map, reads_halves, rounds_gradients }), &inputs)?
                .remove(0);
        self.result_on(target, &features)
    }

    /// Convolves each channel with its own column of `weights [K, C]`, and adds `bias [C]` or `[1, C]`.
    ///
    /// # Errors
    ///
    /// Fails as [`convolve`](Self::convolve) does.
    pub fn convolve_channelwise(&self, kernel: &Kernel, weights: &A, bias: Option<&A>) -> Result<Self> {
        let (target, kernel_map) = self.coordinates().apply(kernel)?;
        let volume = kernel_map.volume();
        let channels = self.channels();
        let shape = weights.shape();
        ensure!(
            shape == [volume, channels],
            "weights",
            "expected shape [{volume}, {channels}] for {volume} offsets and {channels} channels, got {shape:?}"
        );
        self.ensure_parameters(weights, bias, channels)?;

        let inputs = [self.checked_features()?, weights];
        let mut features = A::apply(Box::new(Channelwise(kernel_map)), &inputs)?.remove(0);
        if let Some(bias) = bias {
            features = features.add(bias)?;
        }
        self.result_on(target, &features)
    }

    /// Checks that the weights and the bias are floats on this device, and that the bias has a value for each
    /// output.
    fn ensure_parameters(&self, weights: &A, bias: Option<&A>, outputs: usize) -> Result<()> {
        self.coordinates().ensure_floats("weights", weights)?;
        let Some(bias) = bias else { return Ok(()) };
        let shape = bias.shape();
        ensure!(
            shape == [outputs] || shape == [1, outputs],
            "bias",
            "expected shape [{outputs}], got {shape:?}"
        );
        self.coordinates().ensure_floats("bias", bias)
    }
}

/// The op behind [`SparseTensor::convolve`]. Its inputs are the features, the weights and optionally a bias.
struct Convolution {
    kernel_map: KernelMap,
    /// Whether the forward pass runs on tensor cores, and so takes the features in 16 bits.
    reads_halves: bool,
    /// Whether the backward pass does too, for which it rounds the result's gradient to the type of the features.
    rounds_gradients: bool,
}

impl Op for Convolution {
    fn reads_halves(&self, input: usize) -> bool {
        self.reads_halves && input == 0
    }

    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let table = &self.kernel_map.table()?;
        let (features, weights, bias) = (&inputs[0], &inputs[1], inputs.get(2));
        let outputs = weights.shape()[weights.shape().len() - 1];
        Ok(vec![Product { table, features, weights, is_transposed: false, outputs, bias }.run()?])
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        let Some(wide_grad) = &grads[0] else { return Ok(vec![None; inputs.len()]) };
        let dtype = if self.rounds_gradients { inputs[0].dtype() } else { DType::F32 };
        let (features, weights, grad) = (&inputs[0], &inputs[1], &wide_grad.cast(dtype)?);
        let mut gradients = vec![None; inputs.len()];

        if wanted[0] {
            // The gradient of the features is a convolution over the reversed map, with transposed weights.
            let table = &self.kernel_map.reversed().table()?;
            let outputs = features.shape()[1];
            let product =
                Product { table, features: grad, weights, is_transposed: true, outputs, bias: None };
            gradients[0] = Some(product.run()?.view(features.shape()));
        }
        if wanted[1] {
            let features = &features.cast(dtype)?;
            let matrices =
                by_offset(&self.kernel_map, |sources| OuterProducts { sources, features, grad }.run())?;
            gradients[1] = Some(matrices.view(weights.shape()));
        }
        if let Some(bias) = inputs.get(2)
            && wanted[2]
        {
            gradients[2] = Some(wide_grad.sum_axis(0)?.view(bias.shape()));
        }
        Ok(gradients)
    }
}

/// The op behind [`SparseTensor::convolve_channelwise`]. Its inputs are the features and the weights.
struct Channelwise(KernelMap);

impl Op for Channelwise {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![lists::weighted_sums(self.0.table()?, &inputs[0], &inputs[1])?])
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        let Some(grad) = &grads[0] else { return Ok(vec![None; 2]) };
        let features = || lists::weighted_sums(self.0.reversed().table()?, grad, &inputs[1]);
        let weights = || by_offset(&self.0, |sources| lists::weight_gradients(sources, &inputs[0], grad));
        Ok(vec![wanted[0].then(features).transpose()?, wanted[1].then(weights).transpose()?])
    }
}

/// Calls `by_column`, which computes values for each column of the kernel map's table, and returns those values in
/// the order of the kernel's offsets. The two orders are opposite if the table is mirrored.
fn by_offset(kernel_map: &KernelMap, by_column: impl FnOnce(&Array) -> Result<Array>) -> Result<Array> {
    let GatherTable { sources, is_mirrored } = kernel_map.table()?;
    let values = by_column(&sources)?;
    if !is_mirrored {
        return Ok(values);
    }

    let volume = kernel_map.volume();
    let columns = Mirrored::indices((0..volume).rev())?.on(values.device())?;
    gather_rows(&values.view(&[volume, values.len() / volume]), &columns)
}
