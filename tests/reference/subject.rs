//! The one thing that arrays and tensors do differently: asking for gradients.

use ferro3d::{Array, Data};

use crate::Outcome;

pub trait Subject: Data {
    fn variable(self) -> Self;

    /// `None` for a variable that the loss does not depend on.
    fn gradients(loss: &Self, variables: &[&Self]) -> Outcome<Vec<Option<Array>>>;
}

impl Subject for Array {
    fn variable(self) -> Self {
        self.tracked()
    }

    fn gradients(loss: &Self, variables: &[&Self]) -> Outcome<Vec<Option<Array>>> {
        let gradients = loss.backward()?;
        Ok(variables.iter().map(|variable| gradients.get(variable).cloned()).collect())
    }
}

#[cfg(feature = "torch")]
impl Subject for tch::Tensor {
    fn variable(self) -> Self {
        self.set_requires_grad(true)
    }

    fn gradients(loss: &Self, variables: &[&Self]) -> Outcome<Vec<Option<Array>>> {
        loss.f_backward()?;
        let gradients = variables.iter().map(|variable| variable.grad());
        gradients.map(|grad| Ok(grad.defined().then(|| grad.to_array()).transpose()?)).collect()
    }
}
