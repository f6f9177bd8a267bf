//! Blocks of memory, as the back ends and other libraries supply them.

use std::any::Any;

use crate::{Error, Result};

/// The bytes in one word.
pub(crate) const WORD: usize = size_of::<u32>();

/// A block of memory on some device.
pub(crate) enum Memory {
    Host(Vec<u32>),
    /// A wgpu buffer.
    #[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
    Handle(Box<dyn Any + Send + Sync>),
    /// Host or CUDA memory, valid for as long as `owner` lives.
    Pointer {
        address: usize,
        owner: Box<dyn Any + Send + Sync>,
    },
}

/// A framework, such as libtorch, whose allocator and CUDA stream a device uses in place of its own.
pub(crate) trait Allocator: Send + Sync {
    /// A [`Memory::Pointer`] to `words` aligned words that nothing else refers to.
    fn allocate(&self, words: usize) -> Result<Memory>;

    /// The `CUstream` on which the calling thread's work must run.
    fn stream(&self) -> Result<usize>;
}

/// The error for an allocation that failed.
pub(super) fn refused(device: impl std::fmt::Display, words: usize) -> Error {
    Error::out_of_memory(device, format_args!("cannot allocate {} MiB", mebibytes(words)))
}

pub(super) fn mebibytes(words: usize) -> usize {
    words.div_ceil((1 << 20) / WORD)
}
