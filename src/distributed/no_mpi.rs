//! Takes the place of `mpi.rs` without the `mpi` feature.

use crate::{Error, Result};

/// A type without values. Starting it always fails, so the methods that need one can never be called.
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

    #[cfg_attr(not(feature = "torch"), allow(dead_code))]
    pub(super) fn broadcast(&mut self, _: &mut [u8]) {
        match *self {}
    }

    pub(super) fn abort() -> ! {
        std::process::exit(1)
    }
}
