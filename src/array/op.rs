//! The unit of differentiation.

use super::Array;
use crate::Result;

/// A forward and a backward pass over device memory. [`Engine::apply`](super::Engine::apply) runs it on the tape of
/// [`Array`], or as a libtorch autograd node. The arrays that it sees have no history, and floats of 16 bits are
/// widened to `F32` for each call.
///
/// Only the inputs are saved for the backward pass. So an operator that searches, such as the rasterizer, is split in
/// two: the search, which has no gradient, and a formula of what it found.
pub trait Op: Send + Sync + 'static {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>>;

    /// A gradient for each input that is `wanted`, given those of the outputs. `None` stands for zeros.
    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>>;
}
