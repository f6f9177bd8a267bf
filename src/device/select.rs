//! Finding and opening devices.

use std::str::FromStr;
use std::sync::Arc;

use super::{Allocator, Backend, Device, DeviceInfo};
use crate::{Error, Result};

/// The environment variable that overrides the choice of [`Device::best`].
const OVERRIDE: &str = "FERRO3D_DEVICE";

impl Device {
    /// The CPU, which is always available. All CPU devices can use each other's arrays.
    pub fn cpu() -> Self {
        Self::cpu_with(None)
    }

    /// Opens the wgpu adapter with this index. Discrete GPUs come first and software adapters last.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::DeviceUnavailable`] if the `wgpu` feature is off, if there is no such adapter, or if the
    /// adapter cannot run ferro3d's kernels. The message says what to do.
    pub fn wgpu(index: usize) -> Result<Self> {
        #[cfg(feature = "wgpu")]
        return super::wgpu::open(index);
        #[cfg(not(feature = "wgpu"))]
        Err(not_built(Backend::Wgpu, index))
    }

    /// Opens the CUDA GPU with this ordinal. It needs only NVIDIA's driver, and not the CUDA toolkit.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::DeviceUnavailable`] if ferro3d was built without CUDA, if the driver is missing or older
    /// than CUDA 11.0, if there is no such GPU, or if its compute capability is below 6.0.
    pub fn cuda(index: usize) -> Result<Self> {
        Self::cuda_with(index, None)
    }

    /// Opens the fastest device that starts: CUDA, then a hardware wgpu adapter, then the CPU.
    ///
    /// The environment variable `FERRO3D_DEVICE` overrides the choice with a name such as `wgpu:1`.
    ///
    /// # Errors
    ///
    /// Fails only if `FERRO3D_DEVICE` is set, and is not the name of a device that can be opened.
    pub fn best() -> Result<Self> {
        match std::env::var(OVERRIDE).ok().filter(|name| !name.is_empty()) {
            Some(name) => Self::named(OVERRIDE, &name, || Ok(Self::fastest())),
            None => Ok(Self::fastest()),
        }
    }

    /// Opens every device of a back end. If there is none, the one entry is the reason.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// use ferro3d::Backend;
    ///
    /// let devices: Vec<Device> = Device::all(Backend::Cpu).into_iter().flatten().collect();
    /// assert_eq!(devices, [Device::cpu()]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn all(backend: Backend) -> Vec<Result<Self>> {
        (0..device_count(backend).max(1)).map(|index| Self::open(backend, index)).collect()
    }

    /// Opens the named device. If the name has no index, it deals out the GPUs of that kind round-robin, so that
    /// callers with consecutive values of `turn` get different ones.
    pub(crate) fn in_turn(name: &str, turn: usize) -> Result<Self> {
        let first: Self = name.parse()?;
        let is_auto = name.trim().eq_ignore_ascii_case("auto");
        let override_has_index = || std::env::var(OVERRIDE).is_ok_and(|name| name.contains(':'));
        if name.contains(':') || (is_auto && override_has_index()) {
            return Ok(first);
        }

        let backend = first.backend();
        let first_index = first.info().index;
        let alike: Vec<usize> = match backend {
            #[cfg(feature = "wgpu")]
            Backend::Wgpu => super::wgpu::indices_like(first_index),
            _ => (first_index..device_count(backend)).collect(),
        };
        match alike.get(turn % alike.len().max(1)) {
            Some(&index) if index != first_index => Self::open(backend, index),
            _ => Ok(first),
        }
    }

    /// The first device of a back end that starts. If none does, the error is that of device 0.
    fn first(backend: Backend) -> Result<Self> {
        let later = || (1..device_count(backend)).find_map(|index| Self::open(backend, index).ok());
        Self::open(backend, 0).or_else(|error| later().ok_or(error))
    }

    fn open(backend: Backend, index: usize) -> Result<Self> {
        match backend {
            Backend::Cpu => Ok(Self::cpu()),
            Backend::Wgpu => Self::wgpu(index),
            Backend::Cuda => Self::cuda(index),
        }
    }

    /// The CPU, with its memory from `allocator` if there is one.
    pub(crate) fn cpu_with(allocator: Option<Arc<dyn Allocator>>) -> Self {
        Self::new(DeviceInfo::new(Backend::Cpu, 0, std::env::consts::ARCH.to_owned()), None, allocator)
    }

    /// A CUDA GPU, with its memory and its stream from `allocator` if there is one.
    #[cfg_attr(not(feature = "cuda-unpinned"), expect(unused_variables))]
    pub(crate) fn cuda_with(index: usize, allocator: Option<Arc<dyn Allocator>>) -> Result<Self> {
        #[cfg(feature = "cuda-unpinned")]
        return super::cuda::open(index, allocator);
        #[cfg(not(feature = "cuda-unpinned"))]
        Err(not_built(Backend::Cuda, index))
    }

    fn fastest() -> Self {
        let cuda = (0..device_count(Backend::Cuda)).filter_map(|index| Self::cuda(index).ok());
        let found = cuda.into_iter().find(|device| !device.info().is_software);
        #[cfg(feature = "wgpu")]
        let found = found.or_else(super::wgpu::open_hardware);
        found.unwrap_or_else(Self::cpu)
    }

    /// Opens a device by name. `argument` says in an error where the name came from, and `auto` opens `auto`.
    fn named(argument: &str, name: &str, auto: fn() -> Result<Self>) -> Result<Self> {
        let lowercase = name.trim().to_ascii_lowercase();
        let (backend, index) = lowercase.split_once(':').unwrap_or((&lowercase, "0"));
        match (backend, index.parse()) {
            ("auto", Ok(0)) => auto(),
            ("cpu", Ok(0)) => Ok(Self::cpu()),
            _ if lowercase == "wgpu" => Self::first(Backend::Wgpu),
            _ if lowercase == "cuda" => Self::first(Backend::Cuda),
            ("wgpu", Ok(index)) => Self::wgpu(index),
            ("cuda", Ok(index)) => Self::cuda(index),
            _ => Err(Error::invalid(
                argument,
                format_args!("expected auto, cpu, wgpu[:N] or cuda[:N], got {name:?}"),
            )),
        }
    }
}

/// Opens `auto` (which is [`Device::best`]), `cpu`, `wgpu`, `wgpu:N`, `cuda` or `cuda:N`. Without
/// an index, it is the first device of that back end that starts.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named("device", name, Self::best)
    }
}

fn device_count(backend: Backend) -> usize {
    match backend {
        #[cfg(feature = "wgpu")]
        Backend::Wgpu => super::wgpu::count(),
        #[cfg(feature = "cuda-unpinned")]
        Backend::Cuda => super::cuda::count(),
        other => usize::from(other == Backend::Cpu),
    }
}

#[cfg(not(all(feature = "wgpu", feature = "cuda-unpinned")))]
fn not_built(backend: Backend, index: usize) -> Error {
    let reason = format!("ferro3d was built without its `{backend}` feature");
    Error::unavailable(format_args!("{backend}:{index}"), reason)
}
