//! The Adam optimizer (Kingma and Ba, 2015), so that fitting needs no libtorch.

mod state;

use std::collections::BTreeMap;

use super::{Array, Data, Gradients};
use crate::Result;
use crate::array::{axes, ensure_shape, forward_only};
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::math::Real;

/// One step for one value. `mean` is the running mean of the gradient, and `root` is the root of the running mean of
/// its square. The first step leaves both out, so they read as zeros.
///
/// The two rates are `1 - beta`. `step_size` includes the bias correction of the mean, and `correction` is that of
/// the root.
#[apply(forward_only!)]
fn adam_step(
    out: &mut Outputs,
    #[constant] value: Float,
    #[constant] grad: Float,
    #[optional] mean: Float,
    #[optional] root: Float,
    #[uniform] mean_rate: Float,
    #[uniform] square_rate: Float,
    #[uniform] step_size: Float,
    #[uniform] correction: Float,
    #[uniform] epsilon: Float,
) {
    let mean = mean + (grad - mean) * mean_rate;

    // Both terms are divided by the larger before they are squared, as in `hypot`. A square that overflowed would
    // make `root` infinite, and freeze the value for good.
    let unit = root.max(grad.abs());
    let [old, new] = [root, grad].map(|term| term.div_or_zero(unit)).map(|term| term * term);
    let root = (old + (new - old) * square_rate).sqrt() * unit;

    let step = step_size * mean.div_or_zero(root * correction + epsilon);
    out.store("new_value", [(value - step).or_nan_of(mean)]);
    out.store("new_mean", [mean]);
    out.store("new_root", [root]);
}

/// Adam for [`Array`]s, with PyTorch's defaults.
///
/// ```
/// use ferro3d::{Adam, Array, Data, Device};
///
/// let mut x = Array::zeros(&[1], &Device::cpu())?.tracked();
/// let mut adam = Adam::new(0.1);
/// for _ in 0..200 {
///     let loss = x.affine(1.0, -3.0)?.square()?.sum()?;
///     adam.step(&mut [&mut x], &loss.backward()?)?;
/// }
/// assert!((x.item()? - 3.0).abs() < 0.01);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Adam {
    /// One rate for all variables, or one for each.
    learning_rates: Vec<f32>,
    max_gradient_norm: Option<f32>,
    uniform_steps: bool,
    betas: [f64; 2],
    epsilon: f32,
    /// The state of each variable, by its position in the calls of [`Self::step`].
    moments: BTreeMap<usize, Moments>,
}

/// The running means of one variable's gradient.
#[derive(Clone, Debug)]
struct Moments {
    mean: Array,
    /// The root of the mean of the squares.
    root: Array,
    steps: i32,
}

impl Adam {
    /// An optimizer that has taken no step.
    pub fn new(learning_rate: f32) -> Self {
        Self {
            learning_rates: vec![learning_rate],
            max_gradient_norm: None,
            uniform_steps: false,
            betas: [0.9, 0.999],
            epsilon: 1e-8,
            moments: BTreeMap::new(),
        }
    }

    /// Sets the decay rates of the running means of the gradient and of its square. The defaults are 0.9 and 0.999.
    pub fn with_betas(self, beta1: f32, beta2: f32) -> Self {
        Self { betas: [beta1.into(), beta2.into()], ..self }
    }

    /// Sets the small number that is added to the divisor of each step. The default is 1e-8.
    pub fn with_epsilon(self, epsilon: f32) -> Self {
        Self { epsilon, ..self }
    }

    /// Gives each variable a learning rate of its own, in the order in which [`step`](Self::step) gets them.
    pub fn with_learning_rates(mut self, learning_rates: &[f32]) -> Self {
        self.set_learning_rates(learning_rates);
        self
    }

    /// Clips the gradients of each step: if their length, taken over all variables together, is above `max_norm`, they
    /// are scaled down to it. This is PyTorch's `clip_grad_norm_`, and the host does not wait for it.
    pub fn with_max_gradient_norm(self, max_norm: f32) -> Self {
        Self { max_gradient_norm: Some(max_norm), ..self }
    }

    /// Divides the steps of all values of a variable by one number, the greatest of their usual divisors. A smooth
    /// gradient then gives a smooth step, which [`LargeSteps`](crate::LargeSteps) relies on.
    pub fn with_uniform_steps(self, uniform_steps: bool) -> Self {
        Self { uniform_steps, ..self }
    }

    /// Changes the learning rate of later steps, for all variables.
    pub fn set_learning_rate(&mut self, learning_rate: f32) {
        self.set_learning_rates(&[learning_rate]);
    }

    /// Changes the learning rates of later steps, to one for each variable.
    pub fn set_learning_rates(&mut self, learning_rates: &[f32]) {
        self.learning_rates = learning_rates.to_vec();
    }

    /// Replaces each [`tracked`](Array::tracked) variable with its next value, which is tracked too.
    ///
    /// Pass the same variables in the same order each time. A variable with no gradient stays as it is. A variable
    /// may be edited between steps, for example by [`clamp`](crate::Data::clamp), if it keeps its shape.
    ///
    /// # Errors
    ///
    /// Fails if a beta is not from 0 to below 1, if a learning rate is negative or not finite, if there is neither one
    /// rate nor one for each variable, or if the greatest norm is not above 0. It also fails if no variable has a
    /// gradient, or if a variable is not tracked or has changed its shape. No variable is changed on failure.
    pub fn step(&mut self, variables: &mut [&mut Array], gradients: &Gradients) -> Result<()> {
        self.check_settings(variables.len())?;
        let grads = variables.iter().enumerate().map(|(index, variable)| gradients.to_train(index, variable));
        let grads = grads.collect::<Result<Vec<_>>>()?;
        ensure!(grads.iter().any(Option::is_some), "variables", "none has a gradient");
        let clipping =
            self.max_gradient_norm.map(|max_norm| clipping_factor(&grads, max_norm)).transpose()?;

        // Every update is computed before any is applied, so that an error changes nothing.
        let mut updates = Vec::with_capacity(variables.len());
        for (index, variable) in variables.iter().enumerate() {
            ensure!(variable.is_tracked(), "variables", "variable {index} is not tracked");
            if let Some(grad) = grads[index] {
                let grad = match &clipping {
                    Some(factor) => grad.mul(&factor.to_device(grad.device())?)?,
                    None => grad.clone(),
                };
                updates.push((index, self.advance(index, variable, &grad)?));
            }
        }
        for (index, (value, moments)) in updates {
            *variables[index] = value.tracked();
            self.moments.insert(index, moments);
        }
        Ok(())
    }

    /// Lets the state follow variables whose rows have been added, removed or reordered, such as splats. Row `i` of every
    /// variable takes the state that row `sources[i]` had, or starts afresh if that is -1.
    ///
    /// # Errors
    ///
    /// Fails if `sources` are not integers of one axis, are on another device, or name a row that a variable lacks. The
    /// state is then unchanged.
    pub fn gather_rows(&mut self, sources: &Array) -> Result<()> {
        ensure_shape("sources", sources, axes!["P"])?;
        let gathered = |(&index, old): (&usize, &Moments)| {
            Ok((
                index,
                Moments {
                    mean: old.mean.gather(sources)?,
                    root: old.root.gather(sources)?,
                    steps: old.steps,
                },
            ))
        };
        self.moments = self.moments.iter().map(gathered).collect::<Result<_>>()?;
        Ok(())
    }

    /// Sets the running means of the variable at `index` to zero, as after it was given quite other values. Its count of
    /// steps stays.
    ///
    /// # Errors
    ///
    /// Fails only if memory runs out.
    pub fn clear_means(&mut self, index: usize) -> Result<()> {
        if let Some(moments) = self.moments.get_mut(&index) {
            let zeros = Array::zeros(moments.mean.shape(), moments.mean.device())?;
            (moments.mean, moments.root) = (zeros.clone(), zeros);
        }
        Ok(())
    }

    fn check_settings(&self, variable_count: usize) -> Result<()> {
        ensure!(
            self.betas.iter().all(|beta| (0.0..1.0).contains(beta)),
            "betas",
            "must be from 0 to below 1"
        );
        let rates = &self.learning_rates;
        ensure!(
            rates.iter().all(|rate| (0.0..=f32::MAX).contains(rate)),
            "learning_rate",
            "must be finite and at least 0"
        );
        ensure!(
            rates.len() == 1 || rates.len() == variable_count,
            "learning_rates",
            "are {} for {variable_count} variables",
            rates.len()
        );
        ensure!(self.max_gradient_norm.is_none_or(|norm| norm > 0.0), "max_gradient_norm", "must be above 0");
        Ok(())
    }

    /// The next value and the next moments of the variable at `index`.
    fn advance(&self, index: usize, variable: &Array, grad: &Array) -> Result<(Array, Moments)> {
        let shape = variable.shape();
        let old = self.moments.get(&index);
        if let Some(old) = old {
            ensure!(
                old.mean.shape() == shape,
                "variables",
                "variable {index} has shape {shape:?}, and had {:?}",
                old.mean.shape()
            );
        }

        let steps = old.map_or(1, |old| old.steps.saturating_add(1));
        let [beta1, beta2] = self.betas;
        let learning_rate = self.learning_rates[index.min(self.learning_rates.len() - 1)];
        let step_size = learning_rate / (1.0 - beta1.powi(steps)) as f32;
        let correction = (1.0 - beta2.powi(steps)).sqrt().recip() as f32;
        let args = AdamStepArgs {
            value: variable,
            grad,
            mean: old.map(|old| &old.mean),
            root: old.map(|old| &old.root),
            mean_rate: (1.0 - beta1) as f32,
            square_rate: (1.0 - beta2) as f32,
            step_size,
            correction,
            epsilon: self.epsilon,
        };
        let [mut value, mean, root]: [Array; 3] =
            args.call(variable.device(), variable.len()).run_all([shape; 3])?;
        if self.uniform_steps && !variable.is_empty() {
            let divisor = root
                .view(&[root.len()])
                .max_axis(0)?
                .affine(correction, self.epsilon.max(f32::MIN_POSITIVE))?;
            value = variable.detach().add_scaled(&mean.div(&divisor)?, -step_size)?;
        }
        Ok((value, Moments { mean, root, steps }))
    }
}

/// The factor, at most 1, that brings the length of all gradients together down to `max_norm`. There must be a gradient.
fn clipping_factor(grads: &[Option<&Array>], max_norm: f32) -> Result<Array> {
    let grads = Vec::from_iter(grads.iter().flatten().map(|grad| grad.view(&[grad.len()])));
    let device = grads[0].device();

    // Squares are taken in units of the largest magnitude, since it is exploding gradients that need clipping.
    let mut magnitudes = vec![Array::full(&[1], f32::MIN_POSITIVE, device)?];
    for grad in grads.iter().filter(|grad| !grad.is_empty()) {
        magnitudes.push(grad.abs()?.max_axis(0)?.view(&[1]).to_device(device)?);
    }
    let unit = Array::concat(&Vec::from_iter(&magnitudes), 0)?.max_axis(0)?;
    let mut squares = Array::zeros(&[], device)?;
    for grad in &grads {
        squares =
            squares.add(&grad.div(&unit.to_device(grad.device())?)?.square()?.sum()?.to_device(device)?)?;
    }
    (max_norm / &unit / squares.sqrt()?)?.clamp(0.0, 1.0)
}
