//! What ferro3d needs of a wgpu adapter, and what it asks for beyond that.

use crate::Result;
use crate::device::gpu::{limit_from_environment, max_operations_or};
use crate::device::{GpuFeatures, MAX_BINDINGS, WORD};

/// An environment variable that turns off the optional features, to run as the least capable GPU would.
const BASELINE: &str = "FERRO3D_WGPU_BASELINE";
/// An environment variable with a number of words. Work is then split as if no binding could hold more.
const WINDOW: &str = "FERRO3D_WGPU_WINDOW";
/// A band has at least 64 rows, and a smaller window would not hold that many of the widest rows.
const SMALLEST_WINDOW: usize = 1 << 12;

const FLOAT_ATOMICS: wgpu::Features = wgpu::Features::SHADER_FLOAT32_ATOMIC;
const WIDE_ATOMICS: wgpu::Features =
    wgpu::Features::SHADER_INT64.union(wgpu::Features::SHADER_INT64_ATOMIC_MIN_MAX);

/// WebGPU's defaults for compute shaders, with 128 bytes of push constants. Limits on what we never
/// use, such as textures, are those of the least capable adapters.
fn least_limits() -> wgpu::Limits {
    let webgpu = wgpu::Limits::defaults();
    wgpu::Limits {
        max_immediate_size: 128,
        max_storage_buffers_per_shader_stage: MAX_BINDINGS as u32,
        max_compute_workgroup_storage_size: webgpu.max_compute_workgroup_storage_size,
        ..wgpu::Limits::downlevel_defaults()
    }
}

/// Why an adapter with these features and limits cannot run our kernels, if it cannot.
pub(super) fn shortfall(features: wgpu::Features, limits: &wgpu::Limits) -> Option<String> {
    if !features.contains(wgpu::Features::IMMEDIATES) {
        return Some("it has no push constants".to_owned());
    }
    let mut shortfalls = Vec::new();
    least_limits().check_limits_with_fail_fn(limits, false, |name, needed, offered| {
        shortfalls.push(format!("its {name} is {offered}, and {needed} is needed"));
    });
    (!shortfalls.is_empty()).then(|| shortfalls.join("; "))
}

/// What to request of an adapter. Only the limits on buffer sizes are the adapter's own, and the others are our
/// minimum. So on any adapter, wgpu refuses a kernel that would not fit the least capable one.
pub(super) fn descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    let is_baseline = std::env::var_os(BASELINE).is_some();
    let mut required_features = wgpu::Features::IMMEDIATES;
    for optional in [FLOAT_ATOMICS, WIDE_ATOMICS] {
        if !is_baseline && adapter.features().contains(optional) {
            required_features |= optional;
        }
    }
    let required_limits = wgpu::Limits {
        max_buffer_size: adapter.limits().max_buffer_size,
        max_storage_buffer_binding_size: adapter.limits().max_storage_buffer_binding_size,
        ..least_limits()
    };
    wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() }
}

/// The capabilities of an open device, with the environment's overrides applied.
pub(super) fn features(device: &wgpu::Device, kind: wgpu::DeviceType) -> Result<GpuFeatures> {
    let window = limit_from_environment(WINDOW)?.unwrap_or(usize::MAX);
    // The smallest integrated GPUs in use do about 2e11 operations a second, and discrete ones 6e11.
    let operations = if kind == wgpu::DeviceType::DiscreteGpu { 1 << 36 } else { 1 << 34 };
    Ok(GpuFeatures {
        float_atomics: device.features().contains(FLOAT_ATOMICS),
        wide_atomics: device.features().contains(WIDE_ATOMICS),
        runs_wgsl: true,
        max_window: window.clamp(SMALLEST_WINDOW, max_binding(&device.limits())),
        max_operations: max_operations_or(operations)?,
    })
}

/// The most words in one binding. It stays under 2 GiB, because some drivers compute byte offsets as `i32`.
pub(super) fn max_binding(limits: &wgpu::Limits) -> usize {
    limits.max_storage_buffer_binding_size.min(i32::MAX as u64) as usize / WORD
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_adapter_below_our_limits_is_told_which() {
        let enough = wgpu::Limits { max_immediate_size: 128, ..wgpu::Limits::defaults() };
        assert_eq!(shortfall(wgpu::Features::IMMEDIATES, &enough), None);
        assert_eq!(shortfall(wgpu::Features::empty(), &enough).as_deref(), Some("it has no push constants"));

        let small = wgpu::Limits {
            max_storage_buffers_per_shader_stage: 7,
            max_compute_workgroup_storage_size: 16352,
            ..enough
        };
        let reason = shortfall(wgpu::Features::IMMEDIATES, &small).unwrap_or_default();
        assert!(reason.contains("max_storage_buffers_per_shader_stage is 7, and 8 is needed"), "{reason}");
        assert!(
            reason.contains("max_compute_workgroup_storage_size is 16352, and 16384 is needed"),
            "{reason}"
        );
    }
}
