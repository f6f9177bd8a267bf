//! Tests of the public API and the command line, in one binary so that it links once.

/// Makes one test per back end from each body.
macro_rules! on_every_device {
    ($($(#[$meta:meta])* fn $name:ident($device:ident) $body:block)+) => {$(
        $(#[$meta])*
        fn $name($device: &ferro3d::Device) -> $crate::Outcome {
            $body
            Ok(())
        }

        mod $name {
            on_every_device!(@test $name, cpu, Cpu);
            on_every_device!(@test $name, wgpu, Wgpu);
            on_every_device!(@test $name, cuda, Cuda);
        }
    )+};
    (@test $name:ident, $test:ident, $backend:ident) => {
        #[test]
        fn $test() -> $crate::Outcome {
            $crate::support::device(ferro3d::Backend::$backend).map_or(Ok(()), |device| super::$name(&device))
        }
    };
}

mod activity;
mod alignment;
mod antialiasing;
mod arrays;
mod blending;
mod cameras;
mod checks;
#[cfg(feature = "cli")]
mod cli;
mod datasets;
mod determinism;
mod distributed;
mod formats;
mod host_ops;
mod losses;
mod neighbors;
mod points;
mod rasterizer;
mod scenes;
mod shading;
mod silhouettes;
mod sparse;
mod stress;
mod structures;
#[path = "../support/mod.rs"]
mod support;
mod surfaces;
#[cfg(feature = "torch")]
mod tensor_parity;
mod textures;
#[cfg(feature = "torch")]
mod torch;
mod transforms;
mod volumes;

use support::Outcome;
