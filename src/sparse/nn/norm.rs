//! Batch norm, on one process or across ranks, and instance norm.

use std::borrow::Borrow;

use tch::nn::{Init, Path};
use tch::{Kind, TchError, Tensor};

use super::{Layer, ensure_channels, variable};
use crate::distributed::World;
use crate::sparse::SparseTensor;
use crate::torch::failure;
use crate::{DType, Data, Result};

/// Normalises each channel over all voxels of the batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct BatchNorm {
    /// The variable `bn.weight`: `[C]`.
    pub weights: Tensor,
    /// The variable `bn.bias`: `[C]`.
    pub bias: Tensor,
    /// The variable `bn.running_mean`: `[C]`.
    pub running_mean: Tensor,
    /// The variable `bn.running_var`: `[C]`.
    pub running_var: Tensor,
    momentum: f64,
    epsilon: f64,
    world: World,
}

impl BatchNorm {
    /// Makes the layer, with its variables under `path`.
    ///
    /// # Errors
    ///
    /// Fails if `channels` is 0.
    pub fn new<'a>(path: impl Borrow<Path<'a>>, channels: usize) -> Result<Self> {
        let path = path.borrow() / "bn";
        let shape = [channels as i64];
        Ok(Self {
            weights: variable(&path, "weight", &[channels], Init::Const(1.0))?,
            bias: variable(&path, "bias", &[channels], Init::Const(0.0))?,
            running_mean: path.f_zeros_no_train("running_mean", &shape).map_err(failure)?,
            running_var: path.f_ones_no_train("running_var", &shape).map_err(failure)?,
            momentum: 0.1,
            epsilon: 1e-5,
            world: World::alone(),
        })
    }

    /// Sets the weight of each new batch in the running statistics. The default is 0.1.
    pub fn with_momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Sets what is added to the variance. The default is 1e-5.
    pub fn with_epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Takes the statistics over the voxels of all ranks together. In training, every rank must then run the layer.
    pub fn with_world(self, world: &World) -> Self {
        Self { world: world.clone(), ..self }
    }

    /// Normalises by libtorch's own batch norm, which sees only this process.
    fn alone(&self, x: &Tensor, train: bool) -> Result<Tensor> {
        // One voxel has no unbiased variance, and would make the running one NaN.
        let running = |statistic| (!train || x.size()[0] > 1).then_some(statistic);
        let (mean, variance) = (running(&self.running_mean), running(&self.running_var));
        x.f_batch_norm(
            Some(&self.weights),
            Some(&self.bias),
            mean,
            variance,
            train,
            self.momentum,
            self.epsilon,
            false,
        )
        .map_err(failure)
    }

    /// Normalises by the mean and the variance over all ranks, and updates the running statistics.
    fn synchronized(&self, x: &Tensor) -> Result<Tensor> {
        let x = x.cast(DType::F32)?;
        let count = self.world.count(x.size()[0] as usize)?;
        let average =
            |values: &Tensor| self.world.sum(&values.sum_axis(0)?)?.affine(1.0 / count.max(1) as f32, 0.0);
        let mean = average(&x)?;
        let centered = Data::sub(&x, &mean)?;
        let variance = average(&Data::square(&centered)?)?;

        let finish = || -> Result<Tensor, TchError> {
            if count > 1 {
                let unbiased = variance.f_detach()?.f_mul_scalar(count as f64 / (count - 1) as f64)?;
                let _ = self.running_mean.shallow_clone().f_lerp_(&mean.f_detach()?, self.momentum)?;
                let _ = self.running_var.shallow_clone().f_lerp_(&unbiased, self.momentum)?;
            }
            let scale = variance.f_add_scalar(self.epsilon)?.f_rsqrt()?.f_mul(&self.weights)?;
            self.bias.f_addcmul(&centered, &scale)
        };
        finish().map_err(failure)
    }
}

impl Layer for BatchNorm {
    fn forward_t(&self, input: &SparseTensor<Tensor>, train: bool) -> Result<SparseTensor<Tensor>> {
        ensure_channels(input, self.weights.size()[0])?;
        let is_synchronized = train && self.world.size() > 1;
        input.map(|x| if is_synchronized { self.synchronized(x) } else { self.alone(x, train) })
    }
}

/// [`SparseTensor::instance_norm`], then a scale and a shift of each channel.
#[derive(Debug)]
#[non_exhaustive]
pub struct InstanceNorm {
    /// The variable `weight`: `[1, C]`.
    pub weights: Tensor,
    /// The variable `bias`: `[1, C]`.
    pub bias: Tensor,
    epsilon: f32,
}

impl InstanceNorm {
    /// Makes the layer, with its variables under `path`.
    ///
    /// # Errors
    ///
    /// Fails if `channels` is 0.
    pub fn new<'a>(path: impl Borrow<Path<'a>>, channels: usize) -> Result<Self> {
        let filled = |name, value| variable(path.borrow(), name, &[1, channels], Init::Const(value));
        Ok(Self { weights: filled("weight", 1.0)?, bias: filled("bias", 0.0)?, epsilon: 1e-8 })
    }

    /// Sets what is added to the variance. The default is MinkowskiEngine's, 1e-8.
    pub fn with_epsilon(self, epsilon: f32) -> Self {
        Self { epsilon, ..self }
    }
}

impl Layer for InstanceNorm {
    fn forward_t(&self, input: &SparseTensor<Tensor>, _: bool) -> Result<SparseTensor<Tensor>> {
        ensure_channels(input, self.weights.size()[1])?;
        let normalized = input.instance_norm(self.epsilon)?;
        normalized.map(|x| {
            self.bias.f_addcmul(&x.f_to_kind(Kind::Float).map_err(failure)?, &self.weights).map_err(failure)
        })
    }
}
