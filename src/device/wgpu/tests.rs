//! Losing a device takes wgpu's own handle, which the public tests cannot reach.

use super::*;
use crate::{Array, Data};

#[test]
fn a_lost_device_gives_errors_and_leaves_the_cpu_working() -> Result<()> {
    let Some(adapter) = adapters().into_iter().find(|adapter| start(adapter, 0).is_ok()) else {
        assert!(!std::env::var("FERRO3D_REQUIRE").is_ok_and(|names| names.contains("wgpu")));
        println!("NOT RUN wgpu");
        return Ok(());
    };
    let descriptor = wgpu::DeviceDescriptor {
        required_features: wgpu::Features::IMMEDIATES,
        required_limits: adapter.limits(),
        ..Default::default()
    };
    let (handle, queue) = pollster::block_on(adapter.request_device(&descriptor)).expect("it just started");
    let features = GpuFeatures { float_atomics: false, wide_atomics: false, max_window: 1 << 20 };
    let gpu = WgpuGpu::new("wgpu:0".to_owned(), handle.clone(), queue, features);
    let device = Device::new(DeviceInfo::new(Backend::Wgpu, 0, String::new()), Some(Box::new(gpu)), None);
    let sum_of_squares = |device| Array::full(&[100], 2.0, device)?.square()?.sum()?.item();
    assert_eq!(sum_of_squares(&device)?, 400.0);

    // Some work is recorded, and not yet submitted, when the device goes.
    let unread = Array::full(&[100], 2.0, &device)?;
    handle.destroy();
    let attempts = [
        unread.to_vec::<f32>().map(drop),
        sum_of_squares(&device).map(drop),
        unread.exp().and_then(|new_kernel| new_kernel.sum()?.item()).map(drop),
        Array::from_slice(&[1.0; 999], &[999], &device).map(drop),
        device.synchronize(),
    ];
    for attempt in attempts {
        let message = attempt.expect_err("the device is gone").to_string();
        assert!(message.contains("the device was lost"), "{message}");
    }
    assert_eq!(sum_of_squares(&Device::cpu())?, 400.0);
    Ok(())
}
