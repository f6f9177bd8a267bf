//! The launch interface that wgpu and CUDA share, so that an op's host code is written once.

use std::ops::Range;

use super::{Buffer, Memory};
use crate::Result;

/// A window into a buffer starts at a multiple of this many words, as wgpu requires.
pub(crate) const WINDOW_ALIGNMENT: usize = 64;

/// What a GPU can do beyond the baseline.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuFeatures {
    /// Atomic addition of `f32`.
    pub(crate) float_atomics: bool,
    /// Atomic maximum of `u64`.
    pub(crate) wide_atomics: bool,
    /// The most words that one kernel argument can span.
    pub(crate) max_window: usize,
}

/// One entry point, in both languages.
pub(crate) struct Kernel<'a> {
    /// The name of its PTX file in `kernels/generated/`.
    pub(crate) module: &'static str,
    pub(crate) entry: &'a str,
    /// Tells apart the different WGSL texts of one entry point.
    pub(crate) variant: u128,
    /// The threads in one workgroup.
    pub(crate) group_size: usize,
    /// Makes the WGSL. It is called once per device and variant.
    pub(crate) wgsl: &'a dyn Fn(GpuFeatures) -> String,
}

/// A buffer argument. Its position is its WGSL binding and its place among the CUDA parameters.
#[derive(Clone)]
pub(crate) struct Arg<'a> {
    /// `None` is a null pointer in CUDA and an undeclared binding in WGSL.
    pub(super) memory: Option<&'a Memory>,
    pub(super) window: Range<usize>,
    pub(super) writable: bool,
}

impl<'a> Arg<'a> {
    pub(crate) const ABSENT: Self = Self { memory: None, window: 0..0, writable: false };

    pub(crate) fn read(buffer: &'a Buffer) -> Self {
        Self { memory: Some(buffer.memory()), window: 0..buffer.words(), writable: false }
    }

    pub(crate) fn write(buffer: &'a Buffer) -> Self {
        Self { writable: true, ..Self::read(buffer) }
    }

    /// Narrows the argument to `words`, and so under [`GpuFeatures::max_window`]. The kernel finds
    /// the first of them at index `words.start % WINDOW_ALIGNMENT`.
    pub(crate) fn window(self, words: Range<usize>) -> Self {
        assert!(self.memory.is_none() || words.end <= self.window.end, "window out of bounds");
        Self { window: words.start - words.start % WINDOW_ALIGNMENT..words.end, ..self }
    }
}

/// A GPU with one in-order queue. Callers pass only memory of this GPU, and no empty transfer.
pub(crate) trait Gpu: Send + Sync {
    fn features(&self) -> GpuFeatures;

    fn allocate(&self, words: usize) -> Result<Memory>;

    fn clear(&self, memory: &Memory, words: usize) -> Result<()>;

    fn upload(&self, data: &[u32], memory: &Memory) -> Result<()>;

    fn download(&self, memory: &Memory, data: &mut [u32]) -> Result<()>;

    /// Queues at least `groups` workgroups, so a kernel checks its own range. `params` is passed
    /// by value after the buffers, and is at most 128 bytes.
    fn launch(&self, kernel: &Kernel<'_>, groups: usize, args: &[Arg<'_>], params: &[u32]) -> Result<()>;

    fn synchronize(&self) -> Result<()>;
}
