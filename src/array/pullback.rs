//! A backward pass from given gradients of several results, for use inside another library's autograd.

use std::fmt;

use super::tape::{self, Origin};
use super::{Array, DType, Engine};
use crate::error::ensure;
use crate::{Device, Result};

/// The history from some [`tracked`](Array::tracked) variables to some results.
///
/// It holds the inputs of each op on the way, but not the memory of the results, which can therefore be given away.
pub struct Pullback {
    variables: Vec<Array>,
    /// The history of each result, if it has one, with its shape and its device.
    results: Vec<(Option<Origin>, Vec<usize>, Device)>,
}

impl Pullback {
    /// Keeps the history of `results`. Either list may have arrays that are not tracked, such as indices.
    pub fn new(variables: &[&Array], results: &[&Array]) -> Self {
        Self {
            variables: variables.iter().copied().cloned().collect(),
            results: results
                .iter()
                .map(|result| (result.origin.clone(), result.shape.clone(), result.device().clone()))
                .collect(),
        }
    }

    /// Computes the vector-Jacobian product: the gradient of each variable, given a *cotangent* for each result, which
    /// is the gradient of some loss to it. In both lists, `None` stands for zeros. It can run any number of times.
    ///
    /// # Errors
    ///
    /// Fails unless there is a cotangent for each result, of `F32` and with its shape and device.
    pub fn run(&self, cotangents: &[Option<&Array>]) -> Result<Vec<Option<Array>>> {
        let (expected, given) = (self.results.len(), cotangents.len());
        ensure!(given == expected, "cotangents", "expected {expected}, one for each result, got {given}");

        let mut seeds = Vec::new();
        for (index, ((origin, shape, device), cotangent)) in self.results.iter().zip(cotangents).enumerate() {
            let (Some(origin), Some(cotangent)) = (origin, cotangent) else { continue };
            ensure!(
                cotangent.shape == *shape && cotangent.dtype == DType::F32,
                format_args!("cotangents[{index}]"),
                "expected F32 of shape {shape:?}, got {cotangent:?}"
            );
            cotangent.ensure_on("cotangents", device)?;
            seeds.push((origin, cotangent.detach()));
        }

        let gradients = tape::backward_from(seeds)?;
        Ok(self.variables.iter().map(|variable| gradients.get(variable).cloned()).collect())
    }
}

impl fmt::Debug for Pullback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pullback({} variables, {} results)", self.variables.len(), self.results.len())
    }
}
