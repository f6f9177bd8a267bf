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
/// let x = Array::from_slice(&[2.0], &[1], &Device::best()?)?.tracked();
/// let cube = apply_host_op(Cube, &[&x])?.remove(0);
/// assert_eq!((cube.item()?, cube.backward()?.of(&x)?.item()?), (8.0, 12.0));
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub trait HostOp: Send + Sync + 'static {
    /// At least one output, of any shape and on any device.
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>>;

    /// A gradient in the shape of each input, or `None` for one that has none. `grads` has one in the
    /// shape of each output, which is zero if the loss does not depend on it.
    fn backward(&self, inputs: &[Array], grads: &[Array]) -> Result<Vec<Option<Array>>>;
}

/// The outputs of `op`, on the device of its `inputs`, with gradients to them.
pub fn apply_host_op<A: Data>(op: impl HostOp, inputs: &[&A]) -> Result<Vec<A>> {
    ensure!(!inputs.is_empty(), "inputs", "expected at least one");
    let device = inputs[0].location()?;
    inputs.iter().try_for_each(|input| input.ensure_on("inputs", &device))?;
    let copies = inputs.iter().map(|input| on_host(&input.as_array()?)).collect::<Result<Vec<_>>>()?;
    let outputs = op.forward(&copies)?.iter().map(Array::widened).collect::<Result<Vec<_>>>()?;
    ensure!(!outputs.is_empty(), "forward", "gave no output");
    A::apply(Box::new(Finished { op, device, outputs }), inputs)
}

/// Always a copy, as an array over a tensor's memory must not outlive the call.
fn on_host(array: &Array) -> Result<Array> {
    array.copy_to(&Device::cpu())
}

/// An op whose forward pass has run.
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
        let found = self.op.backward(&inputs.iter().map(on_host).collect::<Result<Vec<_>>>()?, &grads)?;
        ensure!(
            found.len() == inputs.len(),
            "backward",
            "gave {} gradients for {} inputs",
            found.len(),
            inputs.len()
        );
        let checked = |(index, grad): (usize, Option<Array>)| {
            let (Some(grad), shape) = (grad.filter(|_| wanted[index]), inputs[index].shape()) else {
                return Ok(None);
            };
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
