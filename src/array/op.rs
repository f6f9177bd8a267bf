//! The unit of differentiation.

use super::Array;
use crate::Result;

/// A forward and a backward pass over device memory. [`Engine::apply`](super::Engine::apply) runs it on the tape of
/// [`Array`], or as a libtorch autograd node. The arrays that it sees have no history, and floats of 16 bits are
/// widened to `F32` for each call unless it [reads them](Self::reads_halves).
///
/// Only the inputs are saved for the backward pass. So an operator that searches, such as the rasterizer, is split in
/// two: the search, which has no gradient, and a formula of what it found.
pub trait Op: Send + Sync + 'static {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>>;

    /// Whether the op takes this input as it is if it has 16 bits. Such an input must have an even number of values.
    fn reads_halves(&self, _input: usize) -> bool {
        false
    }

    /// A gradient for each input that is `wanted`, given those of the outputs. `None` stands for zeros.
    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>>;

    /// As [`Self::backward`], given the gradients that other ops have found for the inputs so far. An op may take one of
    /// those out of `earlier` and add its own to it in place, which saves clearing an array and adding two.
    fn backward_onto(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
        _earlier: &mut [Option<Array>],
    ) -> Result<Vec<Option<Array>>> {
        self.backward(inputs, grads, wanted)
    }
}
