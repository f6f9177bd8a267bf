//! Lets tensors use a device that libtorch does not have.

use tch::Tensor;

use crate::array::{Array, Engine, Op};
use crate::error::ensure;
use crate::interop::Pullback;
use crate::{Device, Result};

/// Runs `function` on copies of `inputs` on any device, such as a wgpu adapter, and copies its results
/// back to where the first input is. Gradients cross the same way, so `backward` still reaches the inputs.
///
/// Every copy goes through the host, so put as much work as you can in one call.
///
/// ```
/// use ferro3d::{Device, chamfer_distance, torch};
/// use tch::{Kind, Tensor};
///
/// let points = || Tensor::rand([1, 100, 3], (Kind::Float, tch::Device::Cpu));
/// let (x, y) = (points().set_requires_grad(true), points());
/// let [loss] = torch::on_device(&Device::best()?, [&x, &y], |[x, y]| Ok([chamfer_distance(x, y)?]))?;
/// loss.backward();
/// assert_eq!(x.grad().size(), [1, 100, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if there is no input or no result, if an input is not a dense tensor of numbers, or if `function` fails.
pub fn on_device<const I: usize, const O: usize>(
    device: &Device,
    inputs: [&Tensor; I],
    function: impl FnOnce(&[Array; I]) -> Result<[Array; O]>,
) -> Result<[Tensor; O]> {
    ensure!(I > 0 && O > 0, "inputs", "expected at least one input and one result");
    let upload = |tensor: &Tensor| {
        let array = tensor.as_array()?.copy_to(device)?;
        Ok(if tensor.requires_grad() { array.tracked() } else { array })
    };
    let variables = inputs.into_iter().map(upload).collect::<Result<Vec<_>>>()?;
    let results = function(variables.as_array().expect("one for each input"))?.to_vec();
    let outputs = <Tensor as Engine>::apply(Box::new(Offloaded { variables, results }), &inputs)?;
    Ok(outputs.try_into().expect("one for each result"))
}

/// An op whose results were computed already on another device. They keep their tape, which leads back to
/// `variables`, the copies of the inputs on that device.
struct Offloaded {
    variables: Vec<Array>,
    results: Vec<Array>,
}

impl Op for Offloaded {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        self.results.iter().map(|result| result.as_array()?.copy_to(inputs[0].device())).collect()
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let upload = |(grad, result): (&Option<Array>, &Array)| {
            grad.as_ref().map(|grad| grad.copy_to(result.device())).transpose()
        };
        let cotangents = grads.iter().zip(&self.results).map(upload).collect::<Result<Vec<_>>>()?;

        let pullback = Pullback::new(&Vec::from_iter(&self.variables), &Vec::from_iter(&self.results));
        let gradients = pullback.run(&Vec::from_iter(cotangents.iter().map(Option::as_ref)))?;

        let download = |(grad, input): (Option<Array>, &Array)| {
            grad.map(|grad| grad.copy_to(input.device())).transpose()
        };
        gradients.into_iter().zip(inputs).map(download).collect()
    }
}
