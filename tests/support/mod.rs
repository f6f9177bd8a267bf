//! The devices that tests run on.

use ferro3d::{Backend, Device};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const BACKENDS: [Backend; 3] = [Backend::Cpu, Backend::Wgpu, Backend::Cuda];

/// The first device of a back end that opens, software ones included, or the reason why none does.
pub fn open(backend: Backend) -> Result<Device, String> {
    backend.to_string().parse::<Device>().map_err(|error| error.to_string())
}

/// A back end that cannot run is a failure if `FERRO3D_REQUIRE` names it.
pub fn assert_not_required(backend: &str, reason: &str) {
    let required = std::env::var("FERRO3D_REQUIRE").unwrap_or_default();
    assert!(!required.split(',').any(|name| name == backend), "{backend} is required: {reason}");
}
