//! Keeps the tch variables of all ranks equal.

use tch::nn::VarStore;
use tch::{Kind, TchError, Tensor};

use super::World;
use super::world::Step;
use crate::Result;
use crate::array::{Data, Engine};
use crate::torch::{cuda_is_available, failure};

/// The gradients of one message: enough to hide its latency, and 16 MB on the host.
const BUCKET_VALUES: usize = 4 << 20;

impl World {
    /// The GPU of this local rank if libtorch has any, and otherwise the CPU.
    pub fn tch_device(&self) -> tch::Device {
        match if cuda_is_available() { tch::Cuda::device_count() as usize } else { 0 } {
            0 => tch::Device::Cpu,
            count => tch::Device::Cuda(self.local_rank() % count),
        }
    }

    /// Gives every rank the variables of rank 0, trainable or not.
    pub fn broadcast_weights(&self, store: &VarStore) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }
        let mut variables = Vec::from_iter(store.variables());
        variables.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, variable) in variables {
            let (shape, kind, len) = (variable.size(), variable.kind(), variable.numel());
            let mut bytes = vec![0; len * kind.elt_size_in_bytes()];
            variable.f_copy_data_u8(&mut bytes, len).map_err(failure)?;
            self.together(Step::Broadcast, (name, &shape, kind), |transport| {
                transport.broadcast(&mut bytes)
            })?;
            let receive = || variable.f_detach()?.f_copy_(&Tensor::f_from_data_size(&bytes, &shape, kind)?);
            receive().map_err(failure)?;
        }
        Ok(())
    }

    /// Replaces each trainable variable's gradient with its mean over the ranks. Call it between the
    /// backward pass and the optimizer's step. A rank on which a variable got none counts as zeros.
    pub fn average_gradients(&self, store: &VarStore) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }
        let (mut bucket, mut values) = (Vec::new(), 0);
        for variable in store.trainable_variables().into_iter().filter(Tensor::requires_grad) {
            if values + variable.numel() > BUCKET_VALUES && !bucket.is_empty() {
                self.average_bucket(&std::mem::take(&mut bucket))?;
                values = 0;
            }
            values += variable.numel();
            bucket.push(variable);
        }
        if bucket.is_empty() { Ok(()) } else { self.average_bucket(&bucket) }
    }

    fn average_bucket(&self, variables: &[Tensor]) -> Result<()> {
        let own = flatten(variables).map_err(failure)?;
        let means = Tensor::from_array(&self.sum_array(Step::Average, &own.as_array()?)?)?;
        unflatten(&means.affine(1.0 / self.size() as f32, 0.0)?, variables).map_err(failure)
    }
}

/// A 1 for each variable that has a gradient, and then all the gradients.
fn flatten(variables: &[Tensor]) -> Result<Tensor, TchError> {
    let (mut marks, mut parts) = (Vec::new(), Vec::new());
    for variable in variables {
        let grad = variable.f_grad()?;
        marks.push(f32::from(grad.defined()));
        parts.push(
            if grad.defined() { grad } else { variable.f_zeros_like()? }
                .f_flatten(0, -1)?
                .f_to_kind(Kind::Float)?,
        );
    }
    parts.insert(0, Tensor::f_from_slice(&marks)?.f_to_device(variables[0].device())?);
    Tensor::f_cat(&parts, 0)
}

fn unflatten(flat: &Tensor, variables: &[Tensor]) -> Result<(), TchError> {
    let mut start = variables.len() as i64;
    for (variable, mark) in variables.iter().zip(Vec::<f32>::try_from(flat.f_narrow(0, 0, start)?)?) {
        if mark > 0.0 {
            if !variable.f_grad()?.defined() {
                // tch cannot set a gradient, so a backward pass makes one.
                tch::with_grad(|| variable.f_sum(None)?.f_backward())?;
            }
            variable
                .f_grad()?
                .f_copy_(&flat.f_narrow(0, start, variable.numel() as i64)?.f_view_as(variable)?)?;
        }
        start += variable.numel() as i64;
    }
    Ok(())
}
