//! Devices whose memory and CUDA stream belong to another library.

use std::sync::Arc;

use super::ForeignMemory;
use crate::device::{self, Memory, WORD};
use crate::{Device, Error, Result};

/// CUDA kernels load and store up to this many bytes at a time, at addresses that must be multiples of it.
const CUDA_ALIGNMENT: usize = 16;

/// An error of the other library. Its message becomes part of an [`Error`].
pub type ForeignError = Box<dyn std::error::Error + Send + Sync>;

/// The allocator of another library, which a device uses for results and scratch space in place of its own pool.
///
/// ```
/// use ferro3d::Array;
/// use ferro3d::interop::{self, Allocator, ForeignError, ForeignMemory};
///
/// struct Vectors;
///
/// // SAFETY: each block is a new vector of that size, which only its owner refers to.
/// unsafe impl Allocator for Vectors {
///     fn allocate(&self, bytes: usize) -> Result<ForeignMemory, ForeignError> {
///         let mut block = vec![0.0f32; bytes / 4];
///         Ok(ForeignMemory::new(block.as_mut_ptr() as usize, block))
///     }
/// }
///
/// let sevens = Array::full(&[2], 7.0, &interop::cpu_with(Vectors))?;
/// assert_eq!(interop::owner::<Vec<f32>>(&sevens), Some(&vec![7.0, 7.0]));
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Safety
///
/// Each block must be writable memory of the device that the allocator was given to, have the size that was asked for,
/// and be left alone by all other code until its owner is dropped. A stream must stay alive for as long as the device
/// does.
pub unsafe trait Allocator: Send + Sync + 'static {
    /// Allocates `bytes`, which is a positive multiple of 4. It may be called on any thread.
    ///
    /// The address must be a multiple of 4 on the CPU, and of 16 on CUDA. The op that asked for a block fails if its
    /// address is null or misaligned.
    fn allocate(&self, bytes: usize) -> Result<ForeignMemory, ForeignError>;

    /// The `CUstream` on which the calling thread's work must run. The default is CUDA's default stream.
    fn stream(&self) -> Result<usize, ForeignError> {
        Ok(0)
    }
}

/// The CPU, with its memory from `allocator`. Its arrays mix with those of any other CPU device.
pub fn cpu_with(allocator: impl Allocator) -> Device {
    Device::cpu_with(Some(Arc::new(Adapter { allocator, device: "cpu".to_owned(), alignment: WORD })))
}

/// A CUDA GPU, with its memory and its stream from `allocator`. It uses the GPU's primary context.
///
/// # Errors
///
/// Fails as [`Device::cuda`] does.
pub fn cuda_with(index: usize, allocator: impl Allocator) -> Result<Device> {
    let adapter = Adapter { allocator, device: format!("cuda:{index}"), alignment: CUDA_ALIGNMENT };
    Device::cuda_with(index, Some(Arc::new(adapter)))
}

struct Adapter<T> {
    allocator: T,
    /// The name of the device, for errors.
    device: String,
    /// The address of a block must be a multiple of this.
    alignment: usize,
}

impl<T: Allocator> device::Allocator for Adapter<T> {
    fn allocate(&self, words: usize) -> Result<Memory> {
        let memory = self.allocator.allocate(words * WORD);
        let memory = memory.map_err(|error| Error::out_of_memory(&self.device, error))?;
        memory.ensure_aligned("allocator", self.alignment)?;
        Ok(memory.0)
    }

    fn stream(&self) -> Result<usize> {
        self.allocator.stream().map_err(|error| Error::backend(&self.device, error))
    }
}
