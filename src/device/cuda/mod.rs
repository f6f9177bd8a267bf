//! The CUDA back end: finding the driver and checking that it can run the PTX in this crate.

mod context;
mod order;
mod ptx;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT as MULTIPROCESSORS,
};
use cudarc::driver::sys::{CUdevice, CUdevice_attribute, CUresult};
use cudarc::driver::{DriverError, result, sys};

use super::gpu::max_operations_or;
use super::{Allocator, Backend, Device, DeviceInfo};
use crate::{Error, Result};
use context::Context;
use stream::CudaGpu;

/// The newest driver function we call, `cuDevicePrimaryCtxRelease_v2`, came with this version.
const OLDEST_DRIVER: (u32, u32) = (11, 0);
/// The compute capability that the shipped PTX targets.
const OLDEST_GPU: (u32, u32) = (6, 0);
/// The work of one launch for each multiprocessor. One has at least 64 lanes at 1 GHz, so this takes little more than
/// 0.1 s.
const OPERATIONS_PER_MULTIPROCESSOR: usize = 1 << 33;

pub(super) fn count() -> usize {
    start_driver().map_or(0, |driver| driver.devices)
}

pub(super) fn open(index: usize, allocator: Option<Arc<dyn Allocator>>) -> Result<Device> {
    let name = format!("cuda:{index}");
    let unavailable = |reason: String| Error::unavailable(&name, reason);
    let failed = |error| unavailable(describe(error));

    let driver = start_driver().map_err(unavailable)?;
    if index >= driver.devices {
        return Err(unavailable(format!("the driver sees {} GPU(s)", driver.devices)));
    }

    let handle = result::device::get(index as i32).map_err(failed)?;
    let info = inspect(handle, index, driver.version).map_err(failed)?;
    if let Some((major, minor)) = info.compute_capability.filter(|found| *found < OLDEST_GPU) {
        return Err(unavailable(format!(
            "{} has compute capability {major}.{minor}, and {}.{} is needed; use the wgpu device",
            info.adapter, OLDEST_GPU.0, OLDEST_GPU.1
        )));
    }

    let multiprocessors = attribute(handle, MULTIPROCESSORS).map_err(failed)?.max(1) as usize;
    let max_operations = max_operations_or(multiprocessors * OPERATIONS_PER_MULTIPROCESSOR)?;
    let gpu = CudaGpu::new(Context::retain(name.clone(), handle)?, allocator.clone(), max_operations)?;
    Ok(Device::new(info, Some(Box::new(gpu)), allocator))
}

struct Driver {
    version: (u32, u32),
    devices: usize,
}

/// Loads and initializes the driver. The error is a reason to show the user.
fn start_driver() -> Result<Driver, String> {
    // cudarc panics when the library or a symbol is missing, so both are ruled out first.
    let names: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };
    // SAFETY: the NVIDIA driver's initialisers are sound to run, and cudarc is about to run them.
    let library = names.iter().find_map(|name| unsafe { libloading::Library::new(*name) }.ok());
    let _loaded = library.ok_or_else(|| {
        format!(
            "no NVIDIA driver was found ({} did not load); install the driver, and in a container \
             pass the GPU in. The CUDA toolkit is not needed",
            names[names.len() - 1]
        )
    })?;

    let mut encoded = 0;
    // SAFETY: the call only writes the integer, and is allowed before `cuInit`.
    unsafe { sys::cuDriverGetVersion(&mut encoded) }.result().map_err(describe)?;

    // The driver encodes its CUDA version as 1000 * major + 10 * minor.
    let version @ (major, minor) = (encoded as u32 / 1000, encoded as u32 % 1000 / 10);
    if version < OLDEST_DRIVER {
        return Err(format!(
            "the NVIDIA driver supports CUDA {major}.{minor}, which is too old for ferro3d's kernels; \
             update to driver 450 (CUDA {}.{}) or newer",
            OLDEST_DRIVER.0, OLDEST_DRIVER.1
        ));
    }

    match result::init().and_then(|()| result::device::get_count()) {
        Ok(devices) => Ok(Driver { version, devices: devices as usize }),
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(format!(
            "the NVIDIA driver (CUDA {major}.{minor}) sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"
        )),
        Err(error) => Err(format!("the NVIDIA driver did not start ({}); check nvidia-smi", describe(error))),
    }
}

fn inspect(handle: CUdevice, index: usize, version: (u32, u32)) -> Result<DeviceInfo, DriverError> {
    // Only Linux gives the driver's release number without the NVML library.
    let release = std::fs::read_to_string("/sys/module/nvidia/version").unwrap_or_default();
    let release: String = release.split_whitespace().flat_map(|number| [number, " "]).collect();
    Ok(DeviceInfo {
        driver: Some(format!("{release}for CUDA {}.{}", version.0, version.1)),
        cuda_version: Some(version),
        compute_capability: Some((attribute(handle, MAJOR)?, attribute(handle, MINOR)?)),
        is_software: attribute(handle, MULTIPROCESSORS)? == 0,
        ..DeviceInfo::new(Backend::Cuda, index, result::device::get_name(handle)?)
    })
}

fn attribute(handle: CUdevice, which: CUdevice_attribute) -> Result<u32, DriverError> {
    // SAFETY: `handle` came from `cuDeviceGet`.
    unsafe { result::device::get_attribute(handle, which) }.map(|value| value as u32)
}

fn describe(error: DriverError) -> String {
    format!("{:?}", error.0)
}
