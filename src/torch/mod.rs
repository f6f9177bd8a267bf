//! The bridge to `tch`: every container and op works on [`tch::Tensor`], inside libtorch's autograd.
//!
//! Ops read a tensor's own memory, let libtorch allocate their results, and run on its current CUDA
//! stream. One `backward` call then reaches from a loss, through ferro3d, to a network's weights.
//!
//! ```
//! use ferro3d::{Cameras, Device, MeshRasterizer, ico_sphere};
//! use tch::{Kind, Tensor};
//!
//! let device = Device::from_tch(tch::Device::Cpu)?;
//! let sphere = ico_sphere(2, &device)?.convert::<Tensor>()?;
//! let radius = Tensor::from(0.8f32).set_requires_grad(true);
//! let mesh = sphere.with_verts(&(sphere.verts_packed() * &radius))?;
//! let fragments = MeshRasterizer::new(32).rasterize(&mesh, &Cameras::orbit(3.0, 0.0, 0.0, &device)?)?;
//! fragments.zbuf().sum(Kind::Float).backward();
//! assert!(radius.grad().double_value(&[]) < 0.0);
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! [`manual::tch`](crate::manual::tch) covers setting up, types, devices and limits.

mod autograd;
mod data;
mod loss_scaler;
mod memory;
mod offload;
mod shim;

use std::sync::OnceLock;

pub use loss_scaler::LossScaler;
pub use offload::on_device;

use crate::Error;

/// Whether tensors can live on CUDA. Call it in place of [`tch::Cuda::is_available`], and before any
/// other use of tch.
///
/// Linkers drop libtorch's CUDA library because no symbol of it is named, and libtorch then reports
/// no GPU for good. This loads the library first, so a program needs no linker flags.
pub fn cuda_is_available() -> bool {
    static LIBRARY: OnceLock<Option<libloading::Library>> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let name = libloading::library_filename("torch_cuda");
        let beside_libtorch = std::path::Path::new(env!("FERRO3D_LIBTORCH_LIB")).join(&name);
        // SAFETY: its initialisers only register libtorch's CUDA kernels, as they do when it is
        // linked, and it is never unloaded.
        unsafe { libloading::Library::new(&name).or_else(|_| libloading::Library::new(&beside_libtorch)) }
            .ok()
    });
    tch::Cuda::is_available()
}

/// Turns an error of libtorch into this crate's. It keeps the message, and drops the C++ backtrace after it.
pub(crate) fn failure(error: impl std::fmt::Display) -> Error {
    let message = error.to_string();
    Error::backend("libtorch", message.split("Exception raised from").next().unwrap_or_default())
}
