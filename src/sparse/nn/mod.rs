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

mod convolution;
mod norm;
mod pointwise;
mod unet;

use std::fmt::Debug;

pub use convolution::{ChannelwiseConvolution, Convolution, ConvolutionConfig};
pub use norm::{BatchNorm, InstanceNorm};
pub use pointwise::{Activation, Dropout, Linear};
use tch::Tensor;
use tch::nn::{Init, Path};
pub use unet::{MinkUNet, MinkUNetConfig, ResidualBlock};

use super::{Kernel, Pooling, SparseTensor};
use crate::Result;
use crate::error::ensure;
use crate::torch::failure;

/// A function of a sparse tensor, as tch's `ModuleT` is of a dense one.
pub trait Layer: Debug + Send {
    /// With `train`, batch norm measures the batch, and dropout drops.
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
        self.0.iter().try_fold(input.clone(), |x, layer| layer.forward_t(&x, train))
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

fn variable(path: &Path<'_>, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
    ensure!(!shape.contains(&0), "channels", "must be above 0, but {name} would have shape {shape:?}");
    path.f_var(name, &Vec::from_iter(shape.iter().map(|&len| len as i64)), init).map_err(failure)
}

/// Keeps the size of a sum of `terms` products independent of their number.
fn uniform_for(terms: usize) -> Init {
    let bound = (terms.max(1) as f64).sqrt().recip();
    Init::Uniform { lo: -bound, up: bound }
}

fn ensure_channels(input: &SparseTensor<Tensor>, expected: i64) -> Result<()> {
    let given = input.channels();
    ensure!(given as i64 == expected, "input", "has {given} channels, but the layer takes {expected}");
    Ok(())
}
