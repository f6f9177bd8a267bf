//! Data-parallel programs, started by `mpirun` or `srun`. Started alone, the same program is one rank.
//!
//! ```
//! use ferro3d::{Array, Rng, distributed};
//!
//! distributed::run(|world| {
//!     let device = world.device()?;
//!     let own: Vec<f32> = world.shard(100, &mut Rng::new(0)).into_iter().map(|item| item as f32).collect();
//!     let mean = world.mean(&Array::from_slice(&own, &[own.len()], &device)?)?;
//!     assert!((mean.item()? - 49.5).abs() < 1e-3);
//!     Ok::<(), ferro3d::Error>(())
//! })?;
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! Several ranks need the `mpi` feature. [`manual::distributed`](crate::manual::distributed) has a training loop.

#[cfg_attr(feature = "mpi", path = "mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "no_mpi.rs")]
mod transport;

#[cfg(feature = "torch")]
mod training;
mod world;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use transport::Transport;
pub use world::World;

use crate::Error;

/// The environment variables in which Open MPI, MPICH and Intel MPI, MVAPICH, and `srun` put the number of ranks.
const SIZE_VARIABLES: [&str; 4] =
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Runs `program` as one of the ranks that a launcher started, or as the only rank.
///
/// Among several ranks, an error or a panic is printed and ends the whole job, since the other ranks would wait for
/// this one for ever. MPI can start only once in a process, so call this function once.
///
/// # Errors
///
/// A single rank returns the error of `program`. If several ranks were launched, this fails when the `mpi` feature
/// is off, or when MPI cannot start or joins another number of ranks.
pub fn run<T, E: From<Error> + Display>(program: impl FnOnce(&World) -> Result<T, E>) -> Result<T, E> {
    let launched = SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    let Some(size @ 2..) = launched else { return program(&World::alone()) };

    let world = World::joined(Transport::start(size)?);
    let finish = || {
        let value = program(&world)?;
        world.finish()?;
        Ok::<T, E>(value)
    };
    let problem = match catch_unwind(AssertUnwindSafe(finish)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked".to_owned(),
    };
    eprintln!("error: rank {} of {size} failed: {problem}", world.rank());
    Transport::abort()
}
