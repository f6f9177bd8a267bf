//! The devices that tests run on.

use std::sync::OnceLock;

use ferro3d::{Backend, Device};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const BACKENDS: [Backend; 3] = [Backend::Cpu, Backend::Wgpu, Backend::Cuda];

/// The first device of a back end that opens, software ones included.
pub fn device(backend: Backend) -> Option<Device> {
    static OPENED: [OnceLock<Result<Device, String>>; 3] = [const { OnceLock::new() }; 3];
    let open = || backend.to_string().parse::<Device>().map_err(|error| error.to_string());
    let slot = BACKENDS.iter().position(|known| *known == backend)?;
    let opened = OPENED[slot].get_or_init(open);
    if let Err(reason) = opened {
        not_run(&backend.to_string(), reason);
    }
    opened.clone().ok()
}

/// Reports a back end that cannot run, which is a failure if `FERRO3D_REQUIRE` names it.
pub fn not_run(backend: &str, reason: &str) {
    let required = std::env::var("FERRO3D_REQUIRE").unwrap_or_default();
    assert!(!required.split(',').any(|name| name == backend), "{backend} is required: {reason}");
    println!("NOT RUN {backend}: {reason}");
}
