//! Counts the requests that the host makes of a GPU. When kernels are small, these take more time than the
//! arithmetic.

use std::ops::{Range, Sub};
use std::sync::Mutex;

use super::{Arg, Gpu, GpuFeatures, Kernel, Memory, lock};
use crate::Result;

/// What a GPU has been asked to do, from [`Device::activity`](super::Device::activity). Subtract an
/// earlier reading to get the counts between the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Kernels and fills.
    pub launches: u64,
    /// Copies within the GPU's memory.
    pub copies: u64,
    /// Copies from the host.
    pub uploads: u64,
    /// The total size of the uploads.
    pub uploaded_bytes: u64,
    /// Copies to the host, each of which waits for all earlier work.
    pub read_backs: u64,
    /// The total size of the read-backs.
    pub read_back_bytes: u64,
    /// Blocks that came from the driver, and not from the device's pool or from libtorch.
    pub allocations: u64,
}

impl Sub for Activity {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            launches: self.launches.saturating_sub(earlier.launches),
            copies: self.copies.saturating_sub(earlier.copies),
            uploads: self.uploads.saturating_sub(earlier.uploads),
            uploaded_bytes: self.uploaded_bytes.saturating_sub(earlier.uploaded_bytes),
            read_backs: self.read_backs.saturating_sub(earlier.read_backs),
            read_back_bytes: self.read_back_bytes.saturating_sub(earlier.read_back_bytes),
            allocations: self.allocations.saturating_sub(earlier.allocations),
        }
    }
}

/// A [`Gpu`] that counts each request and passes it on.
pub(super) struct Counted {
    pub(super) gpu: Box<dyn Gpu>,
    pub(super) activity: Mutex<Activity>,
}

impl Counted {
    /// Updates the counts, and returns the GPU to pass the request to.
    fn counting(&self, count: impl FnOnce(&mut Activity)) -> &dyn Gpu {
        count(&mut lock(&self.activity));
        &*self.gpu
    }
}

impl Gpu for Counted {
    fn features(&self) -> GpuFeatures {
        self.gpu.features()
    }

    fn allocate(&self, words: usize) -> Result<Memory> {
        self.counting(|counts| counts.allocations += 1).allocate(words)
    }

    fn clear(&self, memory: &Memory, words: usize) -> Result<()> {
        self.counting(|counts| counts.launches += 1).clear(memory, words)
    }

    fn upload(&self, data: &[u32], memory: &Memory) -> Result<()> {
        let count = |counts: &mut Activity| {
            counts.uploads += 1;
            counts.uploaded_bytes += size_of_val(data) as u64;
        };
        self.counting(count).upload(data, memory)
    }

    fn download(&self, memory: &Memory, data: &mut [u32]) -> Result<()> {
        let count = |counts: &mut Activity| {
            counts.read_backs += 1;
            counts.read_back_bytes += size_of_val(data) as u64;
        };
        self.counting(count).download(memory, data)
    }

    fn copy(&self, source: &Memory, words: Range<usize>, target: &Memory, start: usize) -> Result<()> {
        self.counting(|counts| counts.copies += 1).copy(source, words, target, start)
    }

    fn launch(&self, kernel: &Kernel<'_>, groups: usize, args: &[Arg<'_>], params: &[u32]) -> Result<()> {
        self.counting(|counts| counts.launches += u64::from(groups > 0)).launch(kernel, groups, args, params)
    }

    fn synchronize(&self) -> Result<()> {
        self.gpu.synchronize()
    }

    fn hand_back(&self, stream: usize) -> Result<()> {
        self.gpu.hand_back(stream)
    }
}
