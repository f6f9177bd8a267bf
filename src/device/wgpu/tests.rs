//! Losing a device takes wgpu's own handle, which the public tests cannot reach.

use super::*;
use crate::{Array, Data};

#[test]
#[ignore = "it needs a wgpu device; scripts/test.sh runs it where there is one"]
fn a_lost_device_gives_errors_and_leaves_the_cpu_working() -> Result<()> {
    let adapter =
        adapters().into_iter().find(|adapter| start(adapter, 0).is_ok()).expect("an adapter starts");
    let request = adapter.request_device(&limits::descriptor(&adapter));
    let (handle, queue) = pollster::block_on(request).expect("it just started");
    let features = limits::features(&handle, adapter.get_info().device_type)?;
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
