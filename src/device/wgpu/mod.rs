//! The wgpu back end: choosing an adapter and checking that it can be trusted.

mod limits;
mod queue;
#[cfg(test)]
mod tests;

use super::{Arg, Backend, Buffer, Device, DeviceInfo, Kernel};
use crate::{Error, Result};
use queue::WgpuGpu;

/// The kernel of [`finishes_long_loops`]. It counts to its one parameter, in a loop that cannot be optimized away.
pub(crate) const LOOP_PROBE: Kernel<'static> = Kernel {
    module: "loop_probe",
    entry: "loop_probe",
    variant: [0; 4],
    group_size: 1,
    wgsl: &|_| include_str!("../../../shaders/loop_probe.wgsl").to_owned(),
};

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

/// The indices of the adapters, from `first` on, that have the same device type and graphics API as `first`. This
/// leaves out slower kinds of GPU, and the same GPU under another API.
pub(super) fn indices_like(first: usize) -> Vec<usize> {
    let kinds: Vec<_> =
        adapters().iter().map(wgpu::Adapter::get_info).map(|info| (info.device_type, info.backend)).collect();
    (first..kinds.len()).filter(|&index| kinds[index] == kinds[first]).collect()
}

/// All adapters, best first.
fn adapters() -> Vec<wgpu::Adapter> {
    // Creating an instance panics on a platform for which wgpu was built with no back end.
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    let instance = wgpu::Instance::new(descriptor.with_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    adapters.sort_by_key(|adapter| {
        let about = adapter.get_info();
        let is_integrated = about.device_type != wgpu::DeviceType::DiscreteGpu;
        // Windows lists a GPU under both APIs. Unless it has DXC, DirectX takes seconds to compile a kernel.
        let is_directx = about.backend == wgpu::Backend::Dx12;
        (is_software(adapter), is_integrated, is_directx)
    });
    adapters
}

fn is_software(adapter: &wgpu::Adapter) -> bool {
    adapter.get_info().device_type == wgpu::DeviceType::Cpu
}

/// Opens an adapter, and checks that it runs kernels correctly.
fn start(adapter: &wgpu::Adapter, index: usize) -> Result<Device> {
    let name = format!("wgpu:{index}");
    let about = adapter.get_info();
    let driver = format!("{} {} ({:?})", about.driver, about.driver_info, about.backend);
    let unavailable =
        |why: &dyn std::fmt::Display| Error::unavailable(&name, format!("{}, {driver}: {why}", about.name));

    if let Some(shortfall) = limits::shortfall(adapter.features(), &adapter.limits()) {
        return Err(unavailable(&format_args!("{shortfall}; update its driver, or use another device")));
    }
    let request = adapter.request_device(&limits::descriptor(adapter));
    let (device, queue) = pollster::block_on(request).map_err(|error| unavailable(&error))?;
    let features = limits::features(&device, about.device_type)?;

    let info = DeviceInfo {
        driver: Some(driver.trim().to_owned()),
        is_software: is_software(adapter),
        ..DeviceInfo::new(Backend::Wgpu, index, about.name.clone())
    };
    let gpu = WgpuGpu::new(name.clone(), device, queue, features);
    let device = Device::new(info, Some(Box::new(gpu)), None);

    // The probe is also the first use of the driver's compiler, which may be missing or broken.
    match finishes_long_loops(&device) {
        Ok(true) => Ok(device),
        Ok(false) => Err(unavailable(
            &"this software adapter stops loops after 65,535 iterations, which gives wrong results; \
              use the CPU device or a newer Mesa (26.2 works)",
        )),
        Err(error) => Err(unavailable(&format_args!("it cannot run a kernel: {error}"))),
    }
}

/// Detects a bug of lavapipe in Mesa 22.3, which silently ends all loops of a thread after 65,535 iterations in
/// total.
fn finishes_long_loops(device: &Device) -> Result<bool> {
    const STEPS: u32 = 70_000;
    let counter = Buffer::zeroed(device, 1)?;
    if let Some(gpu) = device.gpu() {
        gpu.launch(&LOOP_PROBE, 1, &[Arg::write(&counter)], &[STEPS])?;
    }
    let mut count = [0];
    counter.read_into(&mut count)?;
    Ok(count == [STEPS])
}
