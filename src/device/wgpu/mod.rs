//! The wgpu back end: choosing an adapter and checking that it can be trusted.

mod queue;
#[cfg(test)]
mod tests;

use super::{Arg, Backend, Buffer, Device, DeviceInfo, GpuFeatures, Kernel, WORD};
use crate::{Error, Result};
use queue::WgpuGpu;

/// Set to run without optional features, as the least capable GPU would.
const BASELINE: &str = "FERRO3D_WGPU_BASELINE";
const MAX_PARAMS_BYTES: u32 = 128;

pub(super) fn count() -> usize {
    adapters().len()
}

pub(super) fn open(index: usize) -> Result<Device> {
    let adapters = adapters();
    let reason = match (adapters.get(index), adapters.len()) {
        (Some(adapter), _) => return start(adapter, index),
        (None, 0) => "no Vulkan, Metal or DirectX 12 adapter was found; install your GPU's driver \
                      (on Linux, also the Vulkan loader, libvulkan1)"
            .to_owned(),
        (None, count) => format!("the last adapter is wgpu:{}", count - 1),
    };
    Err(Error::unavailable(format_args!("wgpu:{index}"), reason))
}

/// The first hardware adapter that starts.
pub(super) fn open_hardware() -> Option<Device> {
    let adapters = adapters();
    let hardware = adapters.iter().take_while(|adapter| !is_software(adapter));
    hardware.enumerate().find_map(|(index, adapter)| start(adapter, index).ok())
}

/// The adapters from `first` on that have its type and its API, and so are other GPUs of its class.
pub(super) fn indices_like(first: usize) -> Vec<usize> {
    let kinds: Vec<_> =
        adapters().iter().map(wgpu::Adapter::get_info).map(|info| (info.device_type, info.backend)).collect();
    (first..kinds.len()).filter(|&index| kinds[index] == kinds[first]).collect()
}

fn adapters() -> Vec<wgpu::Adapter> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    adapters.sort_by_key(|adapter| {
        (is_software(adapter), adapter.get_info().device_type != wgpu::DeviceType::DiscreteGpu)
    });
    adapters
}

fn is_software(adapter: &wgpu::Adapter) -> bool {
    adapter.get_info().device_type == wgpu::DeviceType::Cpu
}

fn start(adapter: &wgpu::Adapter, index: usize) -> Result<Device> {
    let (name, about, limits) = (format!("wgpu:{index}"), adapter.get_info(), adapter.limits());
    let driver = format!("{} {} ({:?})", about.driver, about.driver_info, about.backend);
    let unavailable =
        |why: &dyn std::fmt::Display| Error::unavailable(&name, format!("{}, {driver}: {why}", about.name));
    if !adapter.features().contains(wgpu::Features::IMMEDIATES)
        || limits.max_immediate_size < MAX_PARAMS_BYTES
    {
        return Err(unavailable(&"it has no push constants; update its driver"));
    }

    let offered = |wanted| std::env::var_os(BASELINE).is_none() && adapter.features().contains(wanted);
    let float_atomics = wgpu::Features::SHADER_FLOAT32_ATOMIC;
    let wide_atomics = wgpu::Features::SHADER_INT64 | wgpu::Features::SHADER_INT64_ATOMIC_MIN_MAX;
    let optional = [float_atomics, wide_atomics].into_iter().filter(|wanted| offered(*wanted));
    let features = GpuFeatures {
        float_atomics: offered(float_atomics),
        wide_atomics: offered(wide_atomics),
        max_window: limits.max_storage_buffer_binding_size.min(i32::MAX as u64) as usize / WORD,
    };
    let descriptor = wgpu::DeviceDescriptor {
        required_features: optional.fold(wgpu::Features::IMMEDIATES, wgpu::Features::union),
        required_limits: limits,
        ..Default::default()
    };
    let (device, queue) =
        pollster::block_on(adapter.request_device(&descriptor)).map_err(|error| unavailable(&error))?;

    let info = DeviceInfo {
        driver: Some(driver.trim().to_owned()),
        is_software: is_software(adapter),
        ..DeviceInfo::new(Backend::Wgpu, index, about.name.clone())
    };
    let gpu = WgpuGpu::new(name.clone(), device, queue, features);
    let device = Device::new(info, Some(Box::new(gpu)), None);
    if device.info().is_software && !finishes_long_loops(&device)? {
        return Err(unavailable(
            &"this software adapter stops loops after 65,535 iterations, which gives wrong results; \
              use the CPU device or a newer Mesa (26.2 works)",
        ));
    }
    Ok(device)
}

/// The lavapipe of Mesa 22.3 silently ends all loops of a thread after 65,535 iterations in total.
fn finishes_long_loops(device: &Device) -> Result<bool> {
    const STEPS: u32 = 70_000;
    let kernel = Kernel {
        module: "loop_probe",
        entry: "loop_probe",
        variant: 0,
        group_size: 1,
        wgsl: &|_| include_str!("../../../shaders/loop_probe.wgsl").to_owned(),
    };
    let counter = Buffer::zeroed(device, 1)?;
    if let Some(gpu) = device.gpu() {
        gpu.launch(&kernel, 1, &[Arg::write(&counter)], &[STEPS])?;
    }
    let mut count = [0];
    counter.read_into(&mut count)?;
    Ok(count == [STEPS])
}
