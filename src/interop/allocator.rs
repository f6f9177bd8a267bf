//! Devices whose memory and CUDA stream belong to another library.

use std::sync::Arc;

use super::ForeignMemory;
use crate::device::{self, Memory, WORD};
use crate::{Device, Error, Result};

/// An error of the other library. Its message becomes part of an [`Error`].
pub type ForeignError = Box<dyn std::error::Error + Send + Sync>;

/// The allocator of another library, which a device uses for results and scratch space in place of its own pool.
///
/// # Safety
///
/// Each block must be on the device that the allocator was given to, have the size that was asked for and an alignment
/// of at least 4 bytes, and be left alone by all other code until its owner is dropped. A stream must stay alive for as
/// long as the device does.
pub unsafe trait Allocator: Send + Sync + 'static {
    /// Allocates `bytes`, which is a positive multiple of 4. It may be called on any thread.
    fn allocate(&self, bytes: usize) -> Result<ForeignMemory, ForeignError>;

    /// The `CUstream` on which the calling thread's work must run. The default is CUDA's default stream.
    fn stream(&self) -> Result<usize, ForeignError> {
        Ok(0)
    }
}

/// The CPU, with its memory from `allocator`. Its arrays mix with those of any other CPU device.
pub fn cpu_with(allocator: impl Allocator) -> Device {
    Device::cpu_with(Some(Arc::new(Adapter { allocator, device: "cpu".to_owned() })))
}

/// A CUDA GPU, with its memory and its stream from `allocator`. It uses the GPU's primary context.
///
/// # Errors
///
/// Fails as [`Device::cuda`] does.
pub fn cuda_with(index: usize, allocator: impl Allocator) -> Result<Device> {
    Device::cuda_with(index, Some(Arc::new(Adapter { allocator, device: format!("cuda:{index}") })))
}

struct Adapter<T> {
    allocator: T,
    /// The name of the device, for errors.
    device: String,
}

impl<T: Allocator> device::Allocator for Adapter<T> {
    fn allocate(&self, words: usize) -> Result<Memory> {
        let memory = self.allocator.allocate(words * WORD);
        memory.map(|memory| memory.0).map_err(|error| Error::out_of_memory(&self.device, error))
    }

    fn stream(&self) -> Result<usize> {
        self.allocator.stream().map_err(|error| Error::backend(&self.device, error))
    }
}
