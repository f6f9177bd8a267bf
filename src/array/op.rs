//! The unit of differentiation.

use super::Array;
use crate::Result;

/// A forward and a backward over device memory, run by [`Engine::apply`](super::Engine::apply) on the
/// tape of [`Array`] or as a libtorch autograd node. The arrays it sees have no history, and floats of
/// 16 bits are widened for the length of a call.
///
/// Only the inputs are saved. An op that searches is therefore split in two: the search, which has
/// no gradient, and a formula of its result.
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
