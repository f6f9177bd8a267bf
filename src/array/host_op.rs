//! Ops that users write themselves, over values on the host.

use super::{Array, DType, Data, Op};
use crate::error::ensure;
use crate::{Device, Result};

/// A function with a gradient of your own, for what [`Data`]'s methods cannot express. Run it with
/// [`apply_host_op`]. It sees copies on the CPU, so on a GPU each call goes through the host.
///
/// ```
/// use ferro3d::{Array, Data, Device, HostOp, Result, apply_host_op};
///
/// struct Cube;
///
/// impl HostOp for Cube {
///     fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
///         let cubes: Vec<f32> = inputs[0].values::<f32>()?.iter().map(|x| x.powi(3)).collect();
///         Ok(vec![Array::from_slice(&cubes, inputs[0].shape(), &Device::cpu())?])
///     }
///
///     fn backward(&self, inputs: &[Array], grads: &[Array]) -> Result<Vec<Option<Array>>> {
///         Ok(vec![Some(inputs[0].square()?.affine(3.0, 0.0)?.mul(&grads[0])?)])
///     }
/// }
///
/// let x = Array::from_slice(&[2.0], &[1], &Device::cpu())?.tracked();
/// let cube = apply_host_op(Cube, &[&x])?.remove(0);
/// assert_eq!((cube.item()?, cube.backward()?.of(&x)?.item()?), (8.0, 12.0));
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub trait HostOp: Send + Sync + 'static {
    /// Computes the outputs. There must be at least one, and they may have any shape and be on any device.
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>>;

    /// Computes a gradient in the shape of each input, or `None` for an input that has none. `grads` has the gradient
    /// of each output, which is zeros if the loss does not depend on that output.
    fn backward(&self, inputs: &[Array], grads: &[Array]) -> Result<Vec<Option<Array>>>;
}

/// Runs `op`, and returns its outputs on the device of `inputs`. Gradients flow back to the inputs through
/// [`HostOp::backward`]. See [`HostOp`] for an example.
///
/// # Errors
///
/// Fails if there are no inputs, if they are on different devices, or if [`HostOp::forward`] fails or gives no
/// output. The backward pass fails later if its gradients have the wrong number, shape or type.
pub fn apply_host_op<A: Data>(op: impl HostOp, inputs: &[&A]) -> Result<Vec<A>> {
    ensure!(!inputs.is_empty(), "inputs", "expected at least one");
    let device = inputs[0].location()?;
    inputs.iter().try_for_each(|input| input.ensure_on("inputs", &device))?;

    let copies = inputs.iter().map(|input| on_host(&input.as_array()?)).collect::<Result<Vec<_>>>()?;
    let outputs = op.forward(&copies)?.iter().map(Array::widened).collect::<Result<Vec<_>>>()?;
    ensure!(!outputs.is_empty(), "forward", "gave no output");
    A::apply(Box::new(Finished { op, device, outputs }), inputs)
}

/// Copies an array to the CPU, even if it is there already. The user's op may keep it, and an array over a tensor's
/// memory must not outlive the call.
fn on_host(array: &Array) -> Result<Array> {
    array.copy_to(&Device::cpu())
}

/// A [`HostOp`] whose forward pass has run. Its outputs are kept, as their shapes are needed for missing gradients.
struct Finished<O> {
    op: O,
    device: Device,
    outputs: Vec<Array>,
}

impl<O: HostOp> Op for Finished<O> {
    fn forward(&self, _: &[Array]) -> Result<Vec<Array>> {
        self.outputs.iter().map(|output| output.copy_to(&self.device)).collect()
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        let given = |(grad, output): (&Option<Array>, &Array)| {
            grad.as_ref().map_or_else(|| Array::zeros(output.shape(), &Device::cpu()), on_host)
        };
        let grads = grads.iter().zip(&self.outputs).map(given).collect::<Result<Vec<_>>>()?;
        let host_inputs = inputs.iter().map(on_host).collect::<Result<Vec<_>>>()?;
        let found = self.op.backward(&host_inputs, &grads)?;
        ensure!(
            found.len() == inputs.len(),
            "backward",
            "gave {} gradients for {} inputs",
            found.len(),
            inputs.len()
        );

        let checked = |(index, grad): (usize, Option<Array>)| {
            let Some(grad) = grad.filter(|_| wanted[index]) else { return Ok(None) };
            let shape = inputs[index].shape();
            ensure!(
                grad.shape() == shape && grad.dtype() == DType::F32,
                "backward",
                "gradient {index} must be F32 of shape {shape:?}, got {grad:?}"
            );
            grad.copy_to(&self.device).map(Some)
        };
        found.into_iter().enumerate().map(checked).collect()
    }
}
