//! Layers that treat each voxel alone.

use std::borrow::Borrow;

use tch::Tensor;
use tch::nn::Path;

use super::{Layer, ensure_channels, uniform_for, variable};
use crate::error::ensure;
use crate::sparse::SparseTensor;
use crate::torch::failure;
use crate::{DType, Data, Result};

/// An affine map of each voxel's features.
#[derive(Debug)]
#[non_exhaustive]
pub struct Linear {
    /// The variable `linear.weight`: `[out, in]`.
    pub weights: Tensor,
    /// The variable `linear.bias`: `[out]`.
    pub bias: Option<Tensor>,
}

impl Linear {
    /// Makes the layer, with its weights and a bias under `path`.
    ///
    /// # Errors
    ///
    /// Fails if a number of channels is 0.
    pub fn new<'a>(path: impl Borrow<Path<'a>>, in_channels: usize, out_channels: usize) -> Result<Self> {
        let layer = Self::without_bias(path.borrow(), in_channels, out_channels)?;
        let bias = variable(&(path.borrow() / "linear"), "bias", &[out_channels], uniform_for(in_channels))?;
        Ok(Self { bias: Some(bias), ..layer })
    }

    /// As [`new`](Self::new), without the bias.
    pub fn without_bias<'a>(
        path: impl Borrow<Path<'a>>,
        in_channels: usize,
        out_channels: usize,
    ) -> Result<Self> {
        let weights = variable(
            &(path.borrow() / "linear"),
            "weight",
            &[out_channels, in_channels],
            uniform_for(in_channels),
        )?;
        Ok(Self { weights, bias: None })
    }
}

impl Layer for Linear {
    fn forward_t(&self, input: &SparseTensor<Tensor>, _: bool) -> Result<SparseTensor<Tensor>> {
        ensure_channels(input, self.weights.size()[1])?;
        input.map(|x| x.cast(DType::F32)?.f_linear(&self.weights, self.bias.as_ref()).map_err(failure))
    }
}

/// In training, zeroes features at random and scales up the rest.
#[derive(Clone, Copy, Debug)]
pub struct Dropout(f64);

impl Dropout {
    /// Makes a layer that zeroes each value with this probability.
    ///
    /// # Errors
    ///
    /// Fails if `probability` is not from 0 to 1.
    pub fn new(probability: f64) -> Result<Self> {
        ensure!((0.0..=1.0).contains(&probability), "probability", "must be from 0 to 1, got {probability}");
        Ok(Self(probability))
    }
}

impl Layer for Dropout {
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>> {
        input.map(|x| x.f_dropout(self.0, train).map_err(failure))
    }
}

/// A function of the features, as in PyTorch. [`SparseTensor::map`] applies any other.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// `x`, times this slope where it is negative.
    LeakyRelu(f64),
    /// `x`, or `exp(x) - 1` where it is negative.
    Elu,
    /// `x` times the normal distribution function of `x`.
    Gelu,
    /// `x * sigmoid(x)`.
    Silu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// Makes each voxel's channels positive, with a sum of 1.
    Softmax,
}

impl Layer for Activation {
    fn forward_t(&self, input: &SparseTensor<Tensor>, _: bool) -> Result<SparseTensor<Tensor>> {
        let apply = |x: &Tensor| match *self {
            Self::Relu => x.f_relu(),
            Self::LeakyRelu(slope) => x.f_where_self(&x.f_gt(0)?, &x.f_mul_scalar(slope)?),
            Self::Elu => x.f_elu(),
            Self::Gelu => x.f_gelu("none"),
            Self::Silu => x.f_silu(),
            Self::Sigmoid => x.f_sigmoid(),
            Self::Tanh => x.f_tanh(),
            Self::Softmax => x.f_softmax(1, None),
        };
        input.map(|x| apply(x).map_err(failure))
    }
}
