//! Dynamic loss scaling (Micikevicius and others, 2018).

use tch::nn::Optimizer;
use tch::{Kind, TchError, Tensor};

use super::failure;
use crate::Result;
use crate::error::ensure;

/// Keeps small gradients of `F16` features from rounding to zero, by scaling the loss up and the weights'
/// gradients down again. The scale halves on an overflow, and doubles after a run of steps without one.
/// `BF16` has the range of `F32`, and needs none.
///
/// ```
/// use ferro3d::torch::LossScaler;
/// use tch::nn::{OptimizerConfig, Sgd, VarStore};
///
/// let store = VarStore::new(tch::Device::Cpu);
/// let weight = store.root().ones("weight", &[]);
/// let mut optimizer = Sgd::default().build(&store, 1e7)?;
/// let mut scaler = LossScaler::default();
///
/// optimizer.zero_grad();
/// scaler.backward(&(weight.to_kind(tch::Kind::Half).to_kind(tch::Kind::Float) * 1e-8))?;
/// assert!(scaler.step(&mut optimizer)?);
/// assert!((weight.double_value(&[]) - 0.9).abs() < 1e-3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct LossScaler {
    scale: f64,
    growth_interval: usize,
    /// The number of steps since the scale last changed.
    good_steps: usize,
    /// Whether this step's gradients are all finite. It is `None` until they have been unscaled.
    all_finite: Option<bool>,
}

impl Default for LossScaler {
    fn default() -> Self {
        Self { scale: 65536.0, growth_interval: 2000, good_steps: 0, all_finite: None }
    }
}

impl LossScaler {
    /// Sets the first scale. The default is 65536.
    pub fn with_scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Sets after how many steps without an overflow the scale doubles. The default is 2000.
    pub fn with_growth_interval(self, growth_interval: usize) -> Self {
        Self { growth_interval, ..self }
    }

    /// What the next loss is multiplied by.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Adds the gradients of the scaled loss to the variables.
    ///
    /// # Errors
    ///
    /// Fails if the scale has left the range of `f32`, as it does when the loss itself is never finite. It also
    /// fails between [`unscale`](Self::unscale) and [`step`](Self::step), or if libtorch's backward pass does.
    pub fn backward(&self, loss: &Tensor) -> Result<()> {
        let is_valid = self.scale > 0.0 && (self.scale as f32).is_normal();
        ensure!(is_valid, "scale", "is {}; if it fell that far, the loss itself is not finite", self.scale);
        ensure!(self.all_finite.is_none(), "loss", "comes after `unscale`, so call `step` first");
        let scaled = loss.f_to_kind(Kind::Float).and_then(|loss| loss.f_mul_scalar(self.scale));
        scaled.and_then(|loss| loss.f_backward()).map_err(failure)
    }

    /// Divides the gradients by the scale, once per step, and says whether all are finite. Call it only
    /// to clip or read gradients before [`step`](Self::step).
    pub fn unscale(&mut self, optimizer: &Optimizer) -> Result<bool> {
        if let Some(all_finite) = self.all_finite {
            return Ok(all_finite);
        }

        // The flags stay on the device until the end, so the host waits only once.
        let unscale = || -> Result<bool, TchError> {
            let mut flags = Vec::new();
            for variable in optimizer.trainable_variables() {
                let mut grad = variable.f_grad()?;
                if grad.defined() {
                    flags.push(grad.f_div_scalar_(self.scale)?.f_isfinite()?.f_all()?);
                }
            }
            Ok(flags.is_empty() || Tensor::f_stack(&flags, 0)?.f_all()?.f_int64_value(&[])? != 0)
        };
        let all_finite = unscale().map_err(failure)?;
        self.all_finite = Some(all_finite);
        Ok(all_finite)
    }

    /// Takes the optimizer's step unless a gradient overflowed, and says whether it did take it.
    pub fn step(&mut self, optimizer: &mut Optimizer) -> Result<bool> {
        let is_finite = self.unscale(optimizer)?;
        self.all_finite = None;
        if !is_finite {
            self.scale /= 2.0;
            self.good_steps = 0;
            return Ok(false);
        }

        optimizer.step();
        self.good_steps += 1;
        if self.good_steps >= self.growth_interval && (2.0 * self.scale as f32).is_finite() {
            self.scale *= 2.0;
            self.good_steps = 0;
        }
        Ok(true)
    }
}
