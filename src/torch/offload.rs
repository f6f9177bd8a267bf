//! Lets tensors use a device that libtorch does not have.

use tch::Tensor;

use crate::array::{Array, Data, Engine, Op};
use crate::error::ensure;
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

/// Results that were computed already, with the tape that leads back to the variables.
struct Offloaded {
    variables: Vec<Array>,
    results: Vec<Array>,
}

impl Op for Offloaded {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        self.results.iter().map(|result| result.as_array()?.copy_to(inputs[0].device())).collect()
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let pairs = self.results.iter().zip(grads).filter(|(result, _)| result.is_tracked());
        let terms = pairs.filter_map(|(result, grad)| Some((result, grad.as_ref()?)));
        let terms = terms.map(|(result, grad)| result.mul(&grad.copy_to(result.device())?)?.sum());
        let Some(loss) = terms.reduce(|sum, term| sum?.add(&term?)) else {
            return Ok(vec![None; inputs.len()]);
        };
        let gradients = loss?.backward()?;
        let download = |(variable, input): (&Array, &Array)| {
            gradients.get(variable).map(|grad| grad.copy_to(input.device())).transpose()
        };
        self.variables.iter().zip(inputs).map(download).collect()
    }
}
