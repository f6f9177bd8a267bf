//! Layers for tch networks. Their variables have MinkowskiEngine's names and shapes, so
//! `VarStore::load` reads its checkpoints from safetensors.
//!
//! ```
//! use ferro3d::sparse::nn::{Activation, BatchNorm, Convolution, Layer, Sequential};
//! use ferro3d::sparse::{Kernel, SparseTensor, batched_coordinates};
//! use tch::nn::{OptimizerConfig, Sgd, VarStore};
//! use tch::{Device::Cpu, Kind, Tensor};
//!
//! let store = VarStore::new(Cpu);
//! let net = Sequential::default()
//!     .then(Convolution::new(store.root() / 0, 16, 32, Kernel::cube(3))?)
//!     .then(BatchNorm::new(store.root() / 1, 32)?)
//!     .then(Activation::Relu);
//! let mut optimizer = Sgd::default().build(&store, 0.1)?;
//!
//! let clouds = [(); 2].map(|()| Tensor::randint(16, [512, 3], (Kind::Int, Cpu)));
//! let x = SparseTensor::new(&batched_coordinates(&clouds)?, &Tensor::randn([1024, 16], (Kind::Float, Cpu)))?;
//! let loss = || net.forward_t(&x, true).map(|y| y.features().square().mean(Kind::Float));
//! let before = loss()?;
//! optimizer.backward_step(&before);
//! assert!(loss()?.double_value(&[]) < before.double_value(&[]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocks;
mod convolution;
mod norm;
mod pointwise;
mod unet;

use std::fmt::Debug;

pub use blocks::{ResidualBlock, SqueezeExcite};
pub use convolution::{ChannelwiseConvolution, Convolution, ConvolutionConfig};
pub use norm::{BatchNorm, InstanceNorm};
pub use pointwise::{Activation, Dropout, Linear};
use tch::Tensor;
use tch::nn::{Init, Path};
pub use unet::{MinkUNet, MinkUNetConfig};

use super::{Kernel, Pooling, SparseTensor};
use crate::Result;
use crate::error::ensure;
use crate::torch::failure;

/// A function of a sparse tensor, as tch's `ModuleT` is of a dense one.
pub trait Layer: Debug + Send {
    /// Runs the layer. With `train`, batch norm uses the statistics of this batch, and dropout is active.
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>>;
}

/// Layers that run one after another.
#[derive(Debug, Default)]
pub struct Sequential(Vec<Box<dyn Layer>>);

impl Sequential {
    /// Appends a layer.
    pub fn then(mut self, layer: impl Layer + 'static) -> Self {
        self.0.push(Box::new(layer));
        self
    }
}

impl Layer for Sequential {
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>> {
        let mut x = input.clone();
        for layer in &self.0 {
            x = layer.forward_t(&x, train)?;
        }
        Ok(x)
    }
}

/// [`SparseTensor::pool`] or [`SparseTensor::global_pool`], as a layer.
#[derive(Clone, Debug)]
pub struct Pool {
    kernel: Option<Kernel>,
    pooling: Pooling,
}

impl Pool {
    /// Pools over a window or, if the kernel is transposed, unpools.
    pub fn new(kernel: Kernel, pooling: Pooling) -> Self {
        Self { kernel: Some(kernel), pooling }
    }

    /// Pools each batch element whole.
    pub fn global(pooling: Pooling) -> Self {
        Self { kernel: None, pooling }
    }
}

impl Layer for Pool {
    fn forward_t(&self, input: &SparseTensor<Tensor>, _: bool) -> Result<SparseTensor<Tensor>> {
        match &self.kernel {
            Some(kernel) => input.pool(kernel, self.pooling),
            None => input.global_pool(self.pooling),
        }
    }
}

/// Makes a trainable variable, none of whose axes may be empty.
fn variable(path: &Path<'_>, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
    ensure!(!shape.contains(&0), "channels", "must be above 0, but {name} would have shape {shape:?}");
    path.f_var(name, &Vec::from_iter(shape.iter().map(|&len| len as i64)), init).map_err(failure)
}

/// The uniform initialisation within `±1 / sqrt(fan_in)`, which keeps the variance of a sum of `fan_in` products
/// independent of their number.
fn uniform_for(fan_in: usize) -> Init {
    let bound = (fan_in.max(1) as f64).sqrt().recip();
    Init::Uniform { lo: -bound, up: bound }
}

fn ensure_channels(input: &SparseTensor<Tensor>, expected: i64) -> Result<()> {
    let given = input.channels();
    ensure!(given as i64 == expected, "input", "has {given} channels, but the layer takes {expected}");
    Ok(())
}
