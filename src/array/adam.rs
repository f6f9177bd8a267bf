//! The Adam optimizer (Kingma and Ba, 2015), so that fitting needs no libtorch.

use super::{Array, Gradients};
use crate::Result;
use crate::error::ensure;
use crate::formula::{Float, formula};
use crate::math::Real;

formula! {
    static STEP = forward_only("adam_step", |f| {
        let [[value], [grad], [mean], [root]] = ["value", "grad", "mean", "root"].map(|name| f.input::<Float, 1>(name));
        let [mean_rate, square_rate, step_size, correction, epsilon] =
            ["mean_rate", "square_rate", "step_size", "correction", "epsilon"].map(|name| f.uniform::<Float>(name));
        let mean = mean + (grad - mean) * mean_rate;
        // Squares are taken in units of the larger term, as one that overflowed would freeze the value for good.
        let unit = root.max(grad.abs());
        let [old, new] = [root, grad].map(|term| term.div_or_zero(unit)).map(|term| term * term);
        let root = (old + (new - old) * square_rate).sqrt() * unit;
        f.output("new_value", [(value - step_size * mean.div_or_zero(root * correction + epsilon)).or_nan_of(mean)]);
        f.output("new_mean", [mean]);
        f.output("new_root", [root]);
    });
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
        let (shape, [beta1, beta2]) = (variable.shape(), self.betas);
        let mut call =
            STEP.call(variable.device(), variable.len()).constant("value", variable).constant("grad", grad);
        let mut steps = 1;
        if let Some(old) = &self.moments[index] {
            ensure!(
                old.mean.shape() == shape,
                "variables",
                "variable {index} has shape {shape:?}, and had {:?}",
                old.mean.shape()
            );
            (call, steps) =
                (call.constant("mean", &old.mean).constant("root", &old.root), old.steps.saturating_add(1));
        }
        let [value, mean, root] = call
            .float("mean_rate", (1.0 - beta1) as f32)
            .float("square_rate", (1.0 - beta2) as f32)
            .float("step_size", self.learning_rate / (1.0 - beta1.powi(steps)) as f32)
            .float("correction", (1.0 - beta2.powi(steps)).sqrt().recip() as f32)
            .float("epsilon", self.epsilon)
            .run_all([shape; 3])?;
        Ok((value, Moments { mean, root, steps }))
    }
}
