//! Convolutions with weights of their own.

use std::borrow::Borrow;

use tch::Tensor;
use tch::nn::Path;

use super::{Layer, ensure_channels, uniform_for, variable};
use crate::Result;
use crate::sparse::{Kernel, SparseTensor};

/// The options of a convolution layer. A [`Kernel`] converts to them.
#[derive(Clone, Debug)]
pub struct ConvolutionConfig {
    kernel: Kernel,
    dims: usize,
    has_bias: bool,
}

impl ConvolutionConfig {
    /// The options for this kernel in three dimensions, with no bias.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel, dims: 3, has_bias: false }
    }

    /// Sets the number of spatial axes.
    pub fn with_dims(self, dims: usize) -> Self {
        Self { dims, ..self }
    }

    /// Sets whether there is a bias.
    pub fn with_bias(self, has_bias: bool) -> Self {
        Self { has_bias, ..self }
    }
}

impl From<Kernel> for ConvolutionConfig {
    fn from(kernel: Kernel) -> Self {
        Self::new(kernel)
    }
}

/// [`SparseTensor::convolve`] as a layer: plain, transposed or generative, as its kernel is.
#[derive(Debug)]
#[non_exhaustive]
pub struct Convolution {
    /// The variable `kernel`: `[K, in, out]`, or `[in, out]` for a single offset and a stride of 1.
    pub weights: Tensor,
    /// The variable `bias`: `[1, out]`.
    pub bias: Option<Tensor>,
    kernel: Kernel,
}

impl Convolution {
    /// Makes the layer, with its variables under `path`.
    ///
    /// # Errors
    ///
    /// Fails if a number of channels is 0, or if the kernel's sizes or stride do not fit the number of axes.
    pub fn new<'a>(
        path: impl Borrow<Path<'a>>,
        in_channels: usize,
        out_channels: usize,
        config: impl Into<ConvolutionConfig>,
    ) -> Result<Self> {
        let path = path.borrow();
        let ConvolutionConfig { kernel, dims, has_bias } = config.into();
        let volume = kernel.volume(dims)?;

        // MinkowskiEngine stores the weights of a single offset with a stride of 1 as a plain matrix.
        let is_matrix = volume == 1 && kernel.stride.steps("stride", dims)?.iter().all(|&step| step == 1);
        let shape = [volume, in_channels, out_channels];
        let shape = if is_matrix { &shape[1..] } else { &shape[..] };

        let fan_channels = if kernel.is_transposed { out_channels } else { in_channels };
        let init = uniform_for(volume.saturating_mul(fan_channels));
        let weights = variable(path, "kernel", shape, init)?;
        let bias = has_bias.then(|| variable(path, "bias", &[1, out_channels], init)).transpose()?;
        Ok(Self { weights, bias, kernel })
    }

    /// The kernel, to which [`Kernel::onto`] can add a target for one call of [`SparseTensor::convolve`].
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }
}

impl Layer for Convolution {
    fn forward_t(&self, input: &SparseTensor<Tensor>, _: bool) -> Result<SparseTensor<Tensor>> {
        let in_channels = self.weights.size().into_iter().nth_back(1).unwrap_or(0);
        ensure_channels(input, in_channels)?;
        input.convolve(&self.kernel, &self.weights, self.bias.as_ref())
    }
}

/// [`SparseTensor::convolve_channelwise`] as a layer.
#[derive(Debug)]
#[non_exhaustive]
pub struct ChannelwiseConvolution {
    /// The variable `kernel`: `[K, C]`.
    pub weights: Tensor,
    /// The variable `bias`: `[1, C]`.
    pub bias: Option<Tensor>,
    kernel: Kernel,
}

impl ChannelwiseConvolution {
    /// Makes the layer, with its variables under `path`.
    ///
    /// # Errors
    ///
    /// Fails if `channels` is 0, or if the kernel's sizes do not fit the number of axes.
    pub fn new<'a>(
        path: impl Borrow<Path<'a>>,
        channels: usize,
        config: impl Into<ConvolutionConfig>,
    ) -> Result<Self> {
        let path = path.borrow();
        let ConvolutionConfig { kernel, dims, has_bias } = config.into();
        let volume = kernel.volume(dims)?;
        let init = uniform_for(volume.saturating_mul(channels));
        let weights = variable(path, "kernel", &[volume, channels], init)?;
        let bias = has_bias.then(|| variable(path, "bias", &[1, channels], init)).transpose()?;
        Ok(Self { weights, bias, kernel })
    }
}

impl Layer for ChannelwiseConvolution {
    fn forward_t(&self, input: &SparseTensor<Tensor>, _: bool) -> Result<SparseTensor<Tensor>> {
        input.convolve_channelwise(&self.kernel, &self.weights, self.bias.as_ref())
    }
}
