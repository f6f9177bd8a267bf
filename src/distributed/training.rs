//! Keeps the tch variables of all ranks equal.

use tch::nn::VarStore;
use tch::{Kind, TchError, Tensor};

use super::World;
use super::world::Step;
use crate::Result;
use crate::array::{Data, Engine};
use crate::torch::{cuda_is_available, failure};

/// Gradients are sent in buckets of about this many values. That is enough to hide a message's latency, and takes
/// 16 MB on the host.
const BUCKET_VALUES: usize = 4 << 20;

impl World {
    /// The GPU of this local rank if libtorch has any, and otherwise the CPU.
    pub fn tch_device(&self) -> tch::Device {
        let gpus = if cuda_is_available() { tch::Cuda::device_count() as usize } else { 0 };
        match gpus {
            0 => tch::Device::Cpu,
            count => tch::Device::Cuda(self.local_rank() % count),
        }
    }

    /// Gives every rank the variables of rank 0, trainable or not.
    ///
    /// # Errors
    ///
    /// Fails if the ranks are at different calls, or if their variables differ in name, shape or type.
    pub fn broadcast_weights(&self, store: &VarStore) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }

        // The store's order is arbitrary, so all ranks sort the variables by name.
        let mut variables = Vec::from_iter(store.variables());
        variables.sort_by(|a, b| a.0.cmp(&b.0));

        for (name, variable) in variables {
            let shape = variable.size();
            let kind = variable.kind();
            let len = variable.numel();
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

    /// Replaces each trainable variable's gradient with its mean over the ranks. Call it between the backward pass
    /// and the optimizer's step. A rank on which a variable has no gradient contributes zeros.
    ///
    /// # Errors
    ///
    /// Fails if the ranks are at different calls, or if their variables differ in total size.
    pub fn average_gradients(&self, store: &VarStore) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }

        let mut bucket = Vec::new();
        let mut values = 0;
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

    /// Averages the gradients of these variables in one message.
    fn average_bucket(&self, variables: &[Tensor]) -> Result<()> {
        let own = flatten(variables).map_err(failure)?;
        let sums = Tensor::from_array(&self.sum_array(Step::Average, &own.as_array()?)?)?;
        let means = sums.affine(1.0 / self.size() as f32, 0.0)?;
        unflatten(&means, variables).map_err(failure)
    }
}

/// Packs gradients into one vector. It starts with a flag for each variable, which is 1 if the variable has a
/// gradient. All the gradients follow, with zeros for those that are missing.
fn flatten(variables: &[Tensor]) -> Result<Tensor, TchError> {
    let mut flags = Vec::new();
    let mut parts = Vec::new();
    for variable in variables {
        let grad = variable.f_grad()?;
        flags.push(f32::from(grad.defined()));
        let grad = if grad.defined() { grad } else { variable.f_zeros_like()? };
        parts.push(grad.f_flatten(0, -1)?.f_to_kind(Kind::Float)?);
    }
    parts.insert(0, Tensor::f_from_slice(&flags)?.f_to_device(variables[0].device())?);
    Tensor::f_cat(&parts, 0)
}

/// Writes a vector with the layout of [`flatten`] back to the gradients. A variable that had no gradient on any rank
/// is left without one.
fn unflatten(flat: &Tensor, variables: &[Tensor]) -> Result<(), TchError> {
    let flags = Vec::<f32>::try_from(flat.f_narrow(0, 0, variables.len() as i64)?)?;
    let mut start = variables.len() as i64;
    for (variable, flag) in variables.iter().zip(flags) {
        let len = variable.numel() as i64;
        if flag > 0.0 {
            if !variable.f_grad()?.defined() {
                // tch cannot set a gradient, so a backward pass makes one.
                tch::with_grad(|| variable.f_sum(None)?.f_backward())?;
            }
            let grad = flat.f_narrow(0, start, len)?.f_view_as(variable)?;
            variable.f_grad()?.f_copy_(&grad)?;
        }
        start += len;
    }
    Ok(())
}
