//! The launch interface that wgpu and CUDA share, so that an op's host code is written once.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::Path;

use super::Memory;
use crate::{Error, Result};

/// A window into a buffer starts at a multiple of this many words, as wgpu requires.
pub(crate) const WINDOW_ALIGNMENT: usize = 64;

/// The most storage buffers that a WGSL kernel may bind. It is WebGPU's default, which every GPU offers.
pub(crate) const MAX_BINDINGS: usize = 8;

/// A WGSL launch is laid out in rows of this many workgroups, as a dimension holds at most 65,535.
pub(super) const GROUPS_PER_ROW: usize = 1 << 15;

/// The most operations that one thread may do in a launch. A thread runs them one after another, so this many take
/// about 0.1 s however many cores the GPU has.
const MAX_THREAD_OPERATIONS: usize = 1 << 23;

/// What a GPU can do beyond the baseline, and how much it takes on at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuFeatures {
    /// Atomic addition of `f32`.
    pub(crate) float_atomics: bool,
    /// Atomic maximum of `u64`.
    pub(crate) wide_atomics: bool,
    /// Whether kernels are WGSL, and so have at most [`MAX_BINDINGS`] arguments.
    pub(crate) runs_wgsl: bool,
    /// The most words that one kernel argument can span.
    pub(crate) max_window: usize,
    /// The arithmetic operations that the slowest GPU of this kind does in about 0.1 s. Launches stay
    /// under it, because Windows resets a GPU that is busy with one for 2 s.
    pub(crate) max_operations: usize,
}

impl GpuFeatures {
    /// The number of launches that keeps each one short, for work with `operations` in total and `thread_operations`
    /// in its busiest thread.
    pub(crate) fn launches_for(self, operations: usize, thread_operations: usize) -> usize {
        let for_all_threads = operations.div_ceil(self.max_operations);
        let for_busiest_thread = thread_operations.div_ceil(MAX_THREAD_OPERATIONS);
        for_all_threads.max(for_busiest_thread).max(1)
    }

    /// The operations that each thread may do in one launch of `threads` threads.
    pub(crate) fn operations_per_thread(self, threads: usize) -> usize {
        MAX_THREAD_OPERATIONS.min(self.max_operations / threads.max(1))
    }

    /// Splits `rows` into bands that each fit a launch, if a row takes at most `widest` words of any
    /// array and about `operations` operations. See [`Arg::rows`].
    pub(crate) fn bands(
        self,
        rows: usize,
        widest: usize,
        operations: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let by_memory = self.max_window / widest.max(1);
        let by_time = self.max_operations / operations.max(1);
        let len = (by_memory.min(by_time) / WINDOW_ALIGNMENT).max(1) * WINDOW_ALIGNMENT;
        (0..rows).step_by(len).map(move |start| start..rows.min(start + len))
    }

    /// These limits with each combination of the optional features.
    pub(crate) fn with_each_option(self) -> impl Iterator<Item = Self> {
        let choices = [(false, false), (false, true), (true, false), (true, true)];
        choices.into_iter().map(move |(float_atomics, wide_atomics)| Self {
            float_atomics,
            wide_atomics,
            ..self
        })
    }
}

/// The positive number in an environment variable, if it is set.
pub(crate) fn limit_from_environment(variable: &str) -> Result<Option<usize>> {
    let Some(text) = std::env::var_os(variable).filter(|text| !text.is_empty()) else { return Ok(None) };
    let limit = text.to_str().and_then(|text| text.parse().ok()).filter(|&limit| limit > 0);
    let invalid = || Error::invalid(variable, format_args!("expected a whole number above 0, got {text:?}"));
    limit.map(Some).ok_or_else(invalid)
}

/// [`GpuFeatures::max_operations`], which the user may set in place of a back end's estimate.
pub(super) fn max_operations_or(estimate: usize) -> Result<usize> {
    Ok(limit_from_environment("FERRO3D_LAUNCH_OPERATIONS")?.unwrap_or(estimate))
}

/// One entry point, in both languages.
pub(crate) struct Kernel<'a> {
    /// The name of the kernel's PTX file in `kernels/generated/`.
    pub(crate) module: &'static str,
    /// The name of the entry point.
    pub(crate) entry: &'a str,
    /// A cache key that tells apart the different WGSL texts of one entry point.
    pub(crate) variant: [u64; 4],
    /// The threads in one workgroup.
    pub(crate) group_size: usize,
    /// Makes the kernel's own WGSL. It is called once per device and variant.
    pub(crate) wgsl: &'a dyn Fn(GpuFeatures) -> String,
}

impl Kernel<'_> {
    /// The whole text that a driver compiles.
    pub(crate) fn shader(&self, features: GpuFeatures) -> String {
        format!(
            "// Entry point: {}\nconst GROUPS_PER_ROW = {GROUPS_PER_ROW}u;\nconst GROUP_SIZE = {}u;\n{}\n{}",
            self.entry,
            self.group_size,
            include_str!("../../shaders/common.wgsl"),
            (self.wgsl)(features),
        )
    }

    /// Writes the shader into `folder`, once for each choice of the optional features that changes it.
    pub(crate) fn save_shaders(&self, features: GpuFeatures, folder: &Path) -> Result<()> {
        for features in features.with_each_option() {
            let shader = self.shader(features);
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&shader);
            let path = folder.join(format!("{}-{hash:016x}.wgsl", self.entry));
            std::fs::write(&path, shader).map_err(|cause| Error::io(&path, cause))?;
        }
        Ok(())
    }
}

/// A buffer argument. Its position is its WGSL binding and its place among the CUDA parameters.
#[derive(Clone)]
pub(crate) struct Arg<'a> {
    /// `None` is a null pointer in CUDA and an undeclared binding in WGSL.
    pub(super) memory: Option<&'a Memory>,
    /// The words that the kernel can reach.
    pub(super) window: Range<usize>,
    pub(super) writable: bool,
}

impl<'a> Arg<'a> {
    pub(crate) const ABSENT: Self = Self { memory: None, window: 0..0, writable: false };

    /// Narrows the argument to `words`, which lets it fit [`GpuFeatures::max_window`]. The start is rounded down to
    /// the alignment, so the kernel finds the first word at index `words.start % WINDOW_ALIGNMENT`.
    pub(crate) fn window(self, words: Range<usize>) -> Self {
        assert!(self.memory.is_none() || words.end <= self.window.end, "window out of bounds");
        Self { window: words.start - words.start % WINDOW_ALIGNMENT..words.end, ..self }
    }

    /// Narrows the argument to the rows of one of [`GpuFeatures::bands`]. Bands start aligned, so the kernel finds
    /// the first row at index 0.
    pub(crate) fn rows(self, band: &Range<usize>, width: usize) -> Self {
        self.window(band.start * width..band.end * width)
    }
}

/// A GPU with one in-order queue. Callers pass only this GPU's memory, and never ask for an empty transfer.
pub(crate) trait Gpu: Send + Sync {
    fn features(&self) -> GpuFeatures;

    /// Allocates memory with arbitrary contents.
    fn allocate(&self, words: usize) -> Result<Memory>;

    /// Sets the first `words` to zero.
    fn clear(&self, memory: &Memory, words: usize) -> Result<()>;

    /// Copies `data` to the start of `memory`.
    fn upload(&self, data: &[u32], memory: &Memory) -> Result<()>;

    /// Waits for earlier work, and fills `data` from the start of `memory`.
    fn download(&self, memory: &Memory, data: &mut [u32]) -> Result<()>;

    /// Copies some words of `source` into `target`, which is other memory, from `start` on.
    fn copy(&self, source: &Memory, words: Range<usize>, target: &Memory, start: usize) -> Result<()>;

    /// Queues at least `groups` workgroups. There may be more, so a kernel must check its own range. `params` is
    /// passed by value after the buffers, and is at most 128 bytes.
    fn launch(&self, kernel: &Kernel<'_>, groups: usize, args: &[Arg<'_>], params: &[u32]) -> Result<()>;

    /// Waits until all queued work is done.
    fn synchronize(&self) -> Result<()>;

    /// Makes an allocator's stream wait for all work so far, before memory goes back to that stream.
    fn hand_back(&self, _stream: usize) -> Result<()> {
        Ok(())
    }
}
