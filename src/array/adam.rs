//! The Adam optimizer (Kingma and Ba, 2015), so that fitting needs no libtorch.

use super::{Array, Gradients};
use crate::Result;
use crate::array::forward_only;
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::math::Real;

/// `mean` and `root` are the moments of the gradient, which the first step does not have yet.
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

    // Squares are taken in units of the larger term, as one that overflowed would freeze the value for good.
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
    learning_rate: f32,
    betas: [f64; 2],
    epsilon: f32,
    /// By position among the variables.
    moments: Vec<Option<Moments>>,
}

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
        Self { learning_rate, betas: [0.9, 0.999], epsilon: 1e-8, moments: Vec::new() }
    }

    /// Sets how slowly the means of the gradient and of its square follow it.
    pub fn with_betas(self, beta1: f32, beta2: f32) -> Self {
        Self { betas: [beta1.into(), beta2.into()], ..self }
    }

    /// Sets what is added to the divisor.
    pub fn with_epsilon(self, epsilon: f32) -> Self {
        Self { epsilon, ..self }
    }

    /// Changes the learning rate of later steps.
    pub fn set_learning_rate(&mut self, learning_rate: f32) {
        self.learning_rate = learning_rate;
    }

    /// Replaces each [`tracked`](Array::tracked) variable with its next value, which is tracked too.
    /// Pass the same variables in the same order each time. One with no gradient stays as it is. A variable may be
    /// edited between steps, as by [`clamp`](crate::Data::clamp), if it keeps its shape.
    pub fn step(&mut self, variables: &mut [&mut Array], gradients: &Gradients) -> Result<()> {
        ensure!(
            self.betas.iter().all(|beta| (0.0..1.0).contains(beta)),
            "betas",
            "must be from 0 to below 1"
        );
        ensure!(
            (0.0..=f32::MAX).contains(&self.learning_rate),
            "learning_rate",
            "must be finite and at least 0"
        );
        let grads = variables.iter().enumerate().map(|(index, variable)| gradients.to_train(index, variable));
        let grads = grads.collect::<Result<Vec<_>>>()?;
        ensure!(grads.iter().any(Option::is_some), "variables", "none has a gradient");
        self.moments.resize(self.moments.len().max(variables.len()), None);
        let next = variables.iter().enumerate().map(|(index, variable)| {
            ensure!(variable.is_tracked(), "variables", "variable {index} is not tracked");
            grads[index].map(|grad| self.advance(index, variable, grad)).transpose()
        });
        // Nothing changes unless every variable can.
        for (index, next) in next.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            if let Some((value, moments)) = next {
                (*variables[index], self.moments[index]) = (value.tracked(), Some(moments));
            }
        }
        Ok(())
    }

    fn advance(&self, index: usize, variable: &Array, grad: &Array) -> Result<(Array, Moments)> {
        let shape = variable.shape();
        let old = self.moments[index].as_ref();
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
        let args = AdamStepArgs {
            value: variable,
            grad,
            mean: old.map(|old| &old.mean),
            root: old.map(|old| &old.root),
            mean_rate: (1.0 - beta1) as f32,
            square_rate: (1.0 - beta2) as f32,
            step_size: self.learning_rate / (1.0 - beta1.powi(steps)) as f32,
            correction: (1.0 - beta2.powi(steps)).sqrt().recip() as f32,
            epsilon: self.epsilon,
        };
        let [value, mean, root] = args.call(variable.device(), variable.len()).run_all([shape; 3])?;
        Ok((value, Moments { mean, root, steps }))
    }
}
