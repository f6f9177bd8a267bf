//! Convolution, as a matrix product for each offset over the pairs of rows that it links.

use super::kernel_map::KernelMap;
use super::{Kernel, SparseTensor, lists};
use crate::Result;
use crate::array::{Array, Data, GatherTable, Mirrored, Op, OuterProducts, Product, gather_rows};
use crate::error::ensure;

impl<A: Data> SparseTensor<A> {
    /// Convolves with `weights [K, in, out]`, and adds `bias [out]`. `K` is the kernel's
    /// [`volume`](Kernel::volume). As in MinkowskiEngine, the weights of a single offset may be
    /// `[in, out]`, and the bias `[1, out]`.
    ///
    /// Sums are `F32`, and the result has the type of the features.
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
    pub fn convolve(&self, kernel: &Kernel, weights: &A, bias: Option<&A>) -> Result<Self> {
        let ((target, kernel_map), shape) = (self.coordinates().apply(kernel)?, weights.shape());
        let (volume, channels) = (kernel_map.volume(), self.channels());
        let outputs = shape.last().copied().unwrap_or(0);
        ensure!(
            shape == [volume, channels, outputs] || (volume == 1 && shape == [channels, outputs]),
            "weights",
            "expected shape [{volume}, {channels}, out] for {volume} offsets and {channels} channels, got {shape:?}"
        );
        self.ensure_parameters(weights, bias, outputs)?;
        let inputs: Vec<&A> = [self.checked_features()?, weights].into_iter().chain(bias).collect();
        self.like(target, &A::apply(Box::new(Convolution(kernel_map)), &inputs)?[0])
    }

    /// Convolves each channel with its own column of `weights [K, C]`, and adds `bias [C]` or `[1, C]`.
    pub fn convolve_channelwise(&self, kernel: &Kernel, weights: &A, bias: Option<&A>) -> Result<Self> {
        let ((target, kernel_map), shape) = (self.coordinates().apply(kernel)?, weights.shape());
        let (volume, channels) = (kernel_map.volume(), self.channels());
        ensure!(
            shape == [volume, channels],
            "weights",
            "expected shape [{volume}, {channels}] for {volume} offsets and {channels} channels, got {shape:?}"
        );
        self.ensure_parameters(weights, bias, channels)?;
        let sums =
            A::apply(Box::new(Channelwise(kernel_map)), &[self.checked_features()?, weights])?.remove(0);
        self.like(target, &bias.map_or_else(|| Ok(sums.share()), |bias| sums.add(bias))?)
    }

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

/// Of the features, the weights and perhaps a bias.
struct Convolution(KernelMap);

impl Op for Convolution {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let (table, features, weights, bias) = (&self.0.table()?, &inputs[0], &inputs[1], inputs.get(2));
        let outputs = weights.shape()[weights.shape().len() - 1];
        Ok(vec![Product { table, features, weights, is_transposed: false, outputs, bias }.run()?])
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        let (features, weights, Some(grad)) = (&inputs[0], &inputs[1], &grads[0]) else {
            return Ok(vec![None; inputs.len()]);
        };
        let gradient = |input: usize| match input {
            0 => {
                let (table, outputs) = (&self.0.reversed().table()?, features.shape()[1]);
                Product { table, features: grad, weights, is_transposed: true, outputs, bias: None }.run()
            }
            1 => by_offset(&self.0, |sources| OuterProducts { sources, features, grad }.run()),
            _ => grad.sum_axis(0),
        };
        let shaped = |input: usize| Ok(gradient(input)?.view(inputs[input].shape()));
        (0..inputs.len()).map(|input| wanted[input].then(|| shaped(input)).transpose()).collect()
    }
}

/// Of the features and the weights.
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

/// Puts values that are found for each column of a kernel_map's table in the order of its offsets.
fn by_offset(kernel_map: &KernelMap, by_column: impl FnOnce(&Array) -> Result<Array>) -> Result<Array> {
    let (GatherTable { sources, is_mirrored }, volume) = (kernel_map.table()?, kernel_map.volume());
    let values = by_column(&sources)?;
    if !is_mirrored {
        return Ok(values);
    }
    let columns = Mirrored::indices((0..volume).rev())?.on(values.device())?;
    gather_rows(&values.view(&[volume, values.len() / volume]), &columns)
}
