//! The ranks of a job, and what they do together.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use super::Transport;
use crate::array::{Array, DType, Data, Op};
use crate::device::lock;
use crate::error::ensure;
use crate::{Device, Error, Result, Rng};

/// This process among the ranks of a job. [`run`](super::run) gives it, and clones share its connection.
///
/// A method that involves the other ranks must be called by all of them, in the same order and with
/// the same shapes. If it is not, that is an error, and no rank hangs. Values pass through the host.
#[derive(Clone)]
pub struct World {
    rank: usize,
    size: usize,
    local_rank: usize,
    /// The connection, which is `None` for a single rank and after the job has finished.
    transport: Arc<Mutex<Option<Transport>>>,
}

/// The collective operations. Ranks compare their steps before each one, so that a mismatch is an error and not a
/// hang.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Barrier,
    Count,
    Sum,
    SumBackward,
    #[cfg_attr(not(feature = "torch"), allow(dead_code))]
    Broadcast,
    #[cfg_attr(not(feature = "torch"), allow(dead_code))]
    Average,
    Finish,
}

/// What an error calls each [`Step`], in the order of the variants.
const STEP_NAMES: [&str; 7] = [
    "barrier",
    "count",
    "sum",
    "the backward pass of sum",
    "broadcast_weights",
    "average_gradients",
    "its end",
];

impl World {
    /// A job of one rank.
    pub fn alone() -> Self {
        Self { rank: 0, size: 1, local_rank: 0, transport: Arc::default() }
    }

    pub(super) fn joined(transport: Transport) -> Self {
        let [rank, size, local_rank] = transport.place();
        Self { rank, size, local_rank, transport: Arc::new(Mutex::new(Some(transport))) }
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// This process's number among those on its machine.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// As [`Device::best`], with a machine's GPUs dealt out among its ranks.
    pub fn device(&self) -> Result<Device> {
        self.device_named("auto")
    }

    /// As parsing a [`Device`]. Unless the name has an index, GPUs are dealt out among a machine's ranks.
    pub fn device_named(&self, name: &str) -> Result<Device> {
        Device::in_turn(name, self.local_rank)
    }

    /// This rank's share of the indices below `len`. Each index goes to exactly one rank.
    pub fn split(&self, len: usize) -> Vec<usize> {
        (self.rank..len).step_by(self.size).collect()
    }

    /// This rank's share of one shuffled pass over `len` items. All ranks must pass an `rng` in the same state.
    ///
    /// If the number of ranks does not divide `len`, a few items repeat, so that every rank takes the same number of
    /// steps.
    pub fn shard(&self, len: usize, rng: &mut Rng) -> Vec<usize> {
        let order = rng.permutation(len);
        self.split(len.next_multiple_of(self.size)).into_iter().map(|place| order[place % len]).collect()
    }

    /// Waits for all ranks.
    pub fn barrier(&self) -> Result<()> {
        self.together(Step::Barrier, (), |_| ()).map(drop)
    }

    /// The sum of every rank's number.
    pub fn count(&self, own: usize) -> Result<usize> {
        let all = self.together(Step::Count, (), |transport| transport.exchange([own as u64, 0]))?;
        Ok(all.map_or(own, |all| all.iter().map(|pair| pair[0] as usize).sum()))
    }

    /// The sum of every rank's floats, value by value. Its backward pass sums gradients in the same way.
    ///
    /// # Errors
    ///
    /// Fails if `values` are integers, or if another rank is at another call or has another shape.
    pub fn sum<A: Data>(&self, values: &A) -> Result<A> {
        ensure!(values.element_type() != DType::I32, "values", "expected floats");
        Ok(A::apply(Box::new(SumOverRanks(self.clone())), &[values])?.remove(0))
    }

    /// The mean of all values of all ranks, with shape `[]`. Ranks may have different numbers of them.
    ///
    /// As a loss, and once gradients are averaged, it trains as one process does on the joined batch.
    pub fn mean<A: Data>(&self, values: &A) -> Result<A> {
        let count = self.count(values.shape().iter().product())?;
        self.sum(&values.cast(DType::F32)?.sum()?)?.affine(1.0 / count.max(1) as f32, 0.0)
    }

    /// Stops MPI, once all ranks have come this far.
    pub(super) fn finish(&self) -> Result<()> {
        self.together(Step::Finish, (), |_| ())?;
        lock(&self.transport).take();
        Ok(())
    }

    /// Runs the collective operation `act`, after checking that all ranks are at the same `step` and that their
    /// `terms`, such as shapes and names, have the same hash. A single rank does nothing, and gets `None`.
    pub(super) fn together<T>(
        &self,
        step: Step,
        terms: impl Hash,
        act: impl FnOnce(&mut Transport) -> T,
    ) -> Result<Option<T>> {
        if self.size == 1 {
            return Ok(None);
        }

        let mut transport = lock(&self.transport);
        let transport =
            transport.as_mut().ok_or_else(|| Error::invalid("world", "is used after `run` has returned"))?;

        let mut hasher = DefaultHasher::new();
        terms.hash(&mut hasher);
        let own = [step as u64, hasher.finish()];
        let all = transport.exchange(own);
        if let Some(other) = all.iter().position(|&theirs| theirs != own) {
            let theirs = all[other];
            let [here, there] = [own, theirs].map(|[step, _]| STEP_NAMES[step as usize % STEP_NAMES.len()]);
            let difference =
                if here == there { "has other shapes or names".to_owned() } else { format!("is at {there}") };
            return Err(Error::backend(
                "MPI",
                format_args!("rank {} is at {here}, but rank {other} {difference}", self.rank),
            ));
        }
        Ok(Some(act(transport)))
    }

    /// Sums an array over all ranks through host memory, without gradients.
    pub(super) fn sum_array(&self, step: Step, values: &Array) -> Result<Array> {
        let terms = values.values::<f32>()?;
        let sums = self.together(step, values.shape(), |transport| transport.sum(&terms))?;
        Array::from_slice(sums.as_deref().unwrap_or(&terms), values.shape(), values.device())
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "World(rank {} of {})", self.rank, self.size)
    }
}

/// The op behind [`World::sum`].
struct SumOverRanks(World);

impl Op for SumOverRanks {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.0.sum_array(Step::Sum, &inputs[0])?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        // A rank without a gradient still takes part in the sum, since the others wait for it.
        let grad = match &grads[0] {
            Some(grad) => grad.clone(),
            None => Array::zeros(inputs[0].shape(), inputs[0].device())?,
        };
        Ok(vec![Some(self.0.sum_array(Step::SumBackward, &grad)?)])
    }
}
