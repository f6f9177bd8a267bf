//! Batched meshes and point clouds, a differentiable renderer, neighbour searches, losses and sparse
//! convolution, on the CPU, wgpu and CUDA. Names, conventions and numbers follow PyTorch3D and MinkowskiEngine.
//!
//! ```
//! use ferro3d::prelude::*;
//!
//! let device = Device::best()?;
//! let mesh = io::load_mesh("assets/knot.obj", &device)?;
//! let cameras = Cameras::orbit(2.7, 10.0, 20.0, &device)?;
//! let shader = HardPhongShader::default().with_lights(Lights::point([2.0, 2.0, 3.0]));
//! let image = MeshRenderer::new(512, shader).render(&mesh, &cameras)?;
//! io::save_image(std::env::temp_dir().join("knot.png"), &image)?;
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! - A [`Device`] holds [`Array`]s, which have gradients of their own.
//! - [`Meshes`], [`Pointclouds`] and [`Cameras`] are batches. They hold arrays or, with the `torch`
//!   feature, `tch` tensors: see [`Data`].
//! - A [`MeshRenderer`] rasterizes meshes to [`Fragments`], which a [`Shader`] turns into images.
//! - [`knn_points`], [`chamfer_distance`] and the other losses fit shapes, with [`Adam`] or with tch.
//! - [`Volumes`], [`VolumeRenderer`] and [`ImplicitRenderer`] render along rays, and [`datasets`] reads ShapeNet.
//! - [`transforms`] has rotations in every common form.
//! - [`sparse`] has sparse tensors and their convolutions, and [`distributed`] trains across machines.
//!
//! # Options
//!
//! Options are structs with `with_` methods. If they all have defaults, a function takes none, and its
//! `_with` twin takes them by reference: [`chamfer_distance`] and [`chamfer_distance_with`]. If one is
//! required, the function takes either that number or the options: `knn_points(x, y, 8)`.

// Much of the launch path has no caller without a GPU back end.
#![cfg_attr(not(all(feature = "wgpu", feature = "cuda-unpinned")), allow(dead_code, unused_imports))]

mod array;
mod cameras;
pub mod datasets;
mod device;
pub mod distributed;
mod error;
mod formula;
pub mod io;
mod loss;
mod math;
mod ops;
pub mod prelude;
mod random;
mod render;
pub mod sparse;
mod structures;
#[cfg(feature = "torch")]
pub mod torch;
pub mod transforms;
#[cfg(feature = "vis")]
pub mod vis;

pub use array::{Adam, Array, DType, Data, Element, Gradients, HostOp, Param, apply_host_op};
pub use cameras::*;
pub use device::{Activity, Backend, Device, DeviceInfo};
pub use error::{Error, Result};
pub use glam;
pub use loss::*;
pub use ops::*;
pub use random::Rng;
pub use render::*;
pub use structures::*;

/// Compiles the code of the README and the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($(#[$meta:meta])* $name:ident: $path:literal,)+) => {$(
            $(#[$meta])*
            #[doc = include_str!(concat!("../", $path))]
            struct $name;
        )+};
    }

    pages! {
        Readme: "README.md",
        GettingStarted: "docs/getting-started.md",
        Files: "docs/files.md",
        Rendering: "docs/rendering.md",
        Geometry: "docs/geometry.md",
        Volumes: "docs/volumes.md",
        Sparse: "docs/sparse.md",
        #[cfg(feature = "torch")]
        Tch: "docs/tch.md",
        #[cfg(feature = "torch")]
        Distributed: "docs/distributed.md",
    }
}
