//! The Adam optimizer (Kingma and Ba, 2015), so that fitting needs no libtorch.

use super::{Array, Gradients};
use crate::Result;
use crate::array::forward_only;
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
    learning_rate: f32,
    betas: [f64; 2],
    epsilon: f32,
    /// The state of each variable, by its position in the calls of [`Self::step`].
    moments: Vec<Option<Moments>>,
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
        Self { learning_rate, betas: [0.9, 0.999], epsilon: 1e-8, moments: Vec::new() }
    }

    /// Sets the decay rates of the running means of the gradient and of its square. The defaults are 0.9 and 0.999.
    pub fn with_betas(self, beta1: f32, beta2: f32) -> Self {
        Self { betas: [beta1.into(), beta2.into()], ..self }
    }

    /// Sets the small number that is added to the divisor of each step. The default is 1e-8.
    pub fn with_epsilon(self, epsilon: f32) -> Self {
        Self { epsilon, ..self }
    }

    /// Changes the learning rate of later steps.
    pub fn set_learning_rate(&mut self, learning_rate: f32) {
        self.learning_rate = learning_rate;
    }

    /// Replaces each [`tracked`](Array::tracked) variable with its next value, which is tracked too.
    ///
    /// Pass the same variables in the same order each time. A variable with no gradient stays as it is. A variable
    /// may be edited between steps, for example by [`clamp`](crate::Data::clamp), if it keeps its shape.
    ///
    /// # Errors
    ///
    /// Fails if a beta is not from 0 to below 1, if the learning rate is negative or not finite, if no variable has a
    /// gradient, or if a variable is not tracked or has changed its shape. No variable is changed on failure.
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

        // Every update is computed before any is applied, so that an error changes nothing.
        let mut updates = Vec::with_capacity(variables.len());
        for (index, variable) in variables.iter().enumerate() {
            ensure!(variable.is_tracked(), "variables", "variable {index} is not tracked");
            if let Some(grad) = grads[index] {
                updates.push((index, self.advance(index, variable, grad)?));
            }
        }
        for (index, (value, moments)) in updates {
            *variables[index] = value.tracked();
            self.moments[index] = Some(moments);
        }
        Ok(())
    }

    /// The next value and the next moments of the variable at `index`.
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
