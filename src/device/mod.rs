//! The CPU, wgpu and CUDA back ends: memory and kernel launches, and nothing about 3D.

mod activity;
mod buffer;
#[cfg(feature = "cuda-unpinned")]
mod cuda;
mod deferred;
// This is the interface of both GPU back ends, and each uses only a part of it.
#[cfg_attr(not(all(feature = "wgpu", feature = "cuda-unpinned")), allow(dead_code))]
mod gpu;
pub(crate) mod host;
mod memory;
pub(crate) mod parallel;
mod pool;
mod select;
#[cfg(feature = "wgpu")]
mod wgpu;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use activity::Activity;
pub(crate) use buffer::Buffer;
pub(crate) use gpu::{Arg, Gpu, GpuFeatures, Kernel, MAX_BINDINGS, WINDOW_ALIGNMENT};
pub(crate) use memory::{Allocator, Memory, WORD};
#[cfg(all(test, feature = "wgpu"))]
pub(crate) use wgpu::LOOP_PROBE;

use crate::Result;
use activity::Counted;
use deferred::Deferred;
use pool::Pool;

/// Where arrays live and ops run: the CPU, a wgpu adapter or a CUDA GPU.
///
/// A device is cheap to clone, and clones share one pool of memory. Open a GPU once and pass it
/// around: opening it again gives a separate device, whose arrays do not mix with the first's.
///
/// ```
/// use ferro3d::Device;
///
/// let device: Device = "cpu".parse()?;
/// assert_eq!(device, Device::cpu());
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Shared>);

/// What all clones of a device share.
struct Shared {
    info: DeviceInfo,
    pool: Pool,
    deferred: Deferred,
    /// `None` on the CPU.
    gpu: Option<Counted>,
    /// A framework's allocator, which is used in place of the pool.
    allocator: Option<Arc<dyn Allocator>>,
    deterministic: AtomicBool,
}

/// The kind of a [`Device`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// This machine's cores, through rayon's current thread pool.
    Cpu,
    /// A Vulkan, Metal or DirectX 12 adapter.
    Wgpu,
    /// An NVIDIA GPU, through its driver alone.
    Cuda,
}

/// What a [`Device`] reports about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The kind of device.
    pub backend: Backend,
    /// The `N` of `cuda:N` or `wgpu:N`.
    pub index: usize,
    /// The hardware's name.
    pub adapter: String,
    /// The driver and its version. The CPU has none.
    pub driver: Option<String>,
    /// The newest CUDA version that a CUDA driver supports, as (major, minor).
    pub cuda_version: Option<(u32, u32)>,
    /// A CUDA GPU's compute capability, as (major, minor).
    pub compute_capability: Option<(u32, u32)>,
    /// Whether this is a GPU that is emulated on the CPU, which is far slower than [`Device::cpu`].
    pub is_software: bool,
}

impl DeviceInfo {
    fn new(backend: Backend, index: usize, adapter: String) -> Self {
        Self {
            backend,
            index,
            adapter,
            driver: None,
            cuda_version: None,
            compute_capability: None,
            is_software: false,
        }
    }
}

impl Device {
    fn new(info: DeviceInfo, gpu: Option<Box<dyn Gpu>>, allocator: Option<Arc<dyn Allocator>>) -> Self {
        Self(Arc::new(Shared {
            info,
            pool: Pool::default(),
            deferred: Deferred::default(),
            gpu: gpu.map(|gpu| Counted { gpu, activity: Mutex::default() }),
            allocator,
            deterministic: AtomicBool::new(false),
        }))
    }

    /// The kind of device.
    pub fn backend(&self) -> Backend {
        self.0.info.backend
    }

    /// The hardware and its driver.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Waits until all work on this device is done. Reading an array waits too, so call it only to time work, or
    /// to hear of a failure without reading anything.
    ///
    /// # Errors
    ///
    /// Fails if the GPU's driver reports a failure, which may come from any earlier work, or if a
    /// [deferred check](crate::manual::devices#deferred-checks) of this thread has failed.
    pub fn synchronize(&self) -> Result<()> {
        let Some(gpu) = self.gpu() else { return Ok(()) };
        gpu.synchronize()?;
        self.settle_checks(gpu)
    }

    /// The launches, transfers and allocations of this GPU and its clones so far. The CPU has none.
    pub fn activity(&self) -> Activity {
        self.0.gpu.as_ref().map(|gpu| *lock(&gpu.activity)).unwrap_or_default()
    }

    /// Frees the memory that is kept for reuse. Even without this call, a device holds at most twice its peak use.
    pub fn release_cached_memory(&self) {
        self.0.pool.clear();
    }

    /// Makes every result and gradient on this GPU repeat bit for bit from run to run. It applies to all clones of
    /// the device. It is off by default, and [`manual::devices`](crate::manual::devices) gives its cost.
    pub fn set_deterministic(&self, deterministic: bool) {
        self.0.deterministic.store(deterministic, Ordering::Relaxed);
    }

    /// Whether results repeat bit for bit, as they always do on the CPU.
    pub fn is_deterministic(&self) -> bool {
        self.gpu().is_none() || self.0.deterministic.load(Ordering::Relaxed)
    }

    /// The launch interface, or `None` on the CPU.
    pub(crate) fn gpu(&self) -> Option<&dyn Gpu> {
        self.0.gpu.as_ref().map(|gpu| gpu as &dyn Gpu)
    }
}

/// Equal devices can use each other's arrays.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.gpu().is_none() && other.gpu().is_none())
    }
}

impl Eq for Device {}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Wgpu => "wgpu",
            Self::Cuda => "cuda",
        })
    }
}

/// The name that [`str::parse`] accepts: `cpu`, `wgpu:N` or `cuda:N`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.backend() {
            Backend::Cpu => f.pad("cpu"),
            backend => f.pad(&format!("{backend}:{}", self.info().index)),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Locks a cache or a queue. These are valid between any two statements, so a poisoned lock is used as it is.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A fallible `OnceLock::get_or_init`: an error leaves the cell empty. No lock is held while the value is made, so
/// two threads may both make it, and one result is kept.
pub(crate) fn cached<T>(cell: &std::sync::OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
