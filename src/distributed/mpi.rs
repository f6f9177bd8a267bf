//! The few MPI calls that ranks need, on host memory.

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use crate::{Error, Result};

/// The most values in one message, since MPI counts them with a C `int`.
const MAX_COUNT: usize = 1 << 30;

/// The connection to the other ranks. MPI is finalised when it is dropped. One thread at a time may use it.
pub(super) struct Transport(Universe);

impl Transport {
    /// Initialises MPI, and checks that it joined the number of ranks that the launcher announced.
    pub(super) fn start(launched: usize) -> Result<Self> {
        let failed = |problem: &str| Error::backend("MPI", problem);
        // libtorch runs backward passes, and so the sums of batch norm, on threads of its own.
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| failed("it was started before in this process"))?;
        if threading < Threading::Serialized {
            return Err(failed("this library lacks MPI_THREAD_SERIALIZED"));
        }

        let size = universe.world().size();
        if size as usize != launched {
            let advice = "use the mpirun of the library it was built with, or srun --mpi=pmix";
            return Err(failed(&format!("{launched} ranks were launched, but it joined {size}; {advice}")));
        }
        Ok(Self(universe))
    }

    /// Returns this process's rank, the number of ranks, and its rank among the processes on this machine.
    pub(super) fn place(&self) -> [usize; 3] {
        let world = self.0.world();
        [world.rank(), world.size(), world.split_shared(world.rank()).rank()].map(|value| value as usize)
    }

    /// Sends `own` to all ranks, and returns what each of them sent: an all-gather.
    pub(super) fn exchange(&mut self, own: [u64; 2]) -> Vec<[u64; 2]> {
        let mut all = vec![[0; 2]; self.0.world().size() as usize];
        self.0.world().all_gather_into(&own[..], all.as_flattened_mut());
        all
    }

    /// Returns the sum of every rank's `terms`, value by value: an all-reduce.
    pub(super) fn sum(&mut self, terms: &[f32]) -> Vec<f32> {
        let mut sums = vec![0.0; terms.len()];
        for (terms, sums) in terms.chunks(MAX_COUNT).zip(sums.chunks_mut(MAX_COUNT)) {
            self.0.world().all_reduce_into(terms, sums, SystemOperation::sum());
        }
        sums
    }

    /// Overwrites `bytes` with those of rank 0.
    #[cfg_attr(not(feature = "torch"), allow(dead_code))]
    pub(super) fn broadcast(&mut self, bytes: &mut [u8]) {
        for piece in bytes.chunks_mut(MAX_COUNT) {
            self.0.world().process_at_rank(0).broadcast_into(piece);
        }
    }

    /// Ends every rank with a failure.
    pub(super) fn abort() -> ! {
        SimpleCommunicator::world().abort(1)
    }
}
