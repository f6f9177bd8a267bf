//! Ops that users write themselves.

use ferro3d::*;

use crate::Outcome;
use crate::checks::*;

/// The product and the sum of two arrays. Its gradients are cut to `keeps` values, which can make them wrong.
struct ProductAndSum {
    keeps: usize,
}

impl HostOp for ProductAndSum {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        assert!(inputs.iter().all(|input| input.device().backend() == Backend::Cpu && !input.is_tracked()));
        Ok(vec![inputs[0].mul(&inputs[1])?, inputs[0].add(&inputs[1])?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Array]) -> Result<Vec<Option<Array>>> {
        let gradient =
            |other: &Array| grads[0].mul(other)?.add(&grads[1])?.narrow(0, 0, self.keeps).map(Some);
        inputs.iter().rev().map(gradient).collect()
    }
}

#[apply(device_test!)]
fn a_host_op_has_gradients_and_is_checked(device: &Device) -> Outcome {
    let (x, y) =
        (random(&mut seeded(0), &[5], -1.0, 1.0, device)?, random(&mut seeded(1), &[5], -1.0, 1.0, device)?);
    for output in 0..2 {
        check_gradient(
            &x,
            1e-2,
            |x| Ok(apply_host_op(ProductAndSum { keeps: 5 }, &[x, &y])?.remove(output)),
        )?;
    }
    let outputs = apply_host_op(ProductAndSum { keeps: 4 }, &[&x.tracked(), &y])?;
    assert_eq!(outputs[0].device(), device);
    assert_fails(outputs[0].sum()?.backward(), "gradient 0 must be F32 of shape [5]");
    assert_fails(apply_host_op::<Array>(ProductAndSum { keeps: 5 }, &[]), "at least one");
    Ok(())
}

#[cfg(feature = "torch")]
#[apply(host_test!)]
fn a_host_op_is_an_autograd_node() -> Outcome {
    let [x, y] =
        [[2f32, 3.0], [5.0, 7.0]].map(|values| tch::Tensor::from_slice(&values).set_requires_grad(true));
    apply_host_op(ProductAndSum { keeps: 2 }, &[&x, &y])?[0].sum(tch::Kind::Float).f_backward()?;
    assert_eq!([Vec::<f32>::try_from(x.grad())?, Vec::try_from(y.grad())?], [[5.0, 7.0], [2.0, 3.0]]);
    Ok(())
}
