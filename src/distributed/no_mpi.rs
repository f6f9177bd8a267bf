//! Takes the place of `mpi.rs` without the `mpi` feature.

use crate::{Error, Result};

/// There is none.
pub(super) enum Transport {}

impl Transport {
    pub(super) fn start(launched: usize) -> Result<Self> {
        let reason =
            format!("{launched} ranks were launched, but ferro3d was built without its `mpi` feature");
        Err(Error::unavailable("MPI", reason))
    }

    pub(super) fn place(&self) -> [usize; 3] {
        match *self {}
    }

    pub(super) fn exchange(&mut self, _: [u64; 2]) -> Vec<[u64; 2]> {
        match *self {}
    }

    pub(super) fn sum(&mut self, _: &[f32]) -> Vec<f32> {
        match *self {}
    }

    pub(super) fn broadcast(&mut self, _: &mut [u8]) {
        match *self {}
    }

    pub(super) fn abort() -> ! {
        std::process::exit(1)
    }
}
