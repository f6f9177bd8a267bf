//! Sparse tensors: features on the occupied voxels of a grid, with MinkowskiEngine's convolutions.
//!
//! A [`Voxelization`] turns points into [`Coordinates`], and their features into a [`SparseTensor`].
//! Its methods convolve and pool with a [`Kernel`], on any device and with gradients. With the `torch`
//! feature, `nn` has them as layers.
//!
//! ```
//! use ferro3d::sparse::{Kernel, Pooling, Voxelization};
//! use ferro3d::{Array, Data, Device, Rng};
//!
//! let device = Device::cpu();
//! let mut rng = Rng::new(0);
//! let points: Array = rng.uniform(&[1000, 3], &device)?;
//! let voxels = Voxelization::from_points(&points, 0.1)?;
//! let x = voxels.merge(&points, Pooling::Average)?;
//!
//! let weights = rng.normal::<Array>(&[27, 3, 16], &device)?.tracked();
//! let y = x.convolve(&Kernel::cube(3), &weights, None)?.map(Data::relu)?;
//! let per_point = voxels.slice(&y)?;
//! assert_eq!(per_point.shape(), [1000, 16]);
//! assert_eq!(per_point.mean()?.backward()?.of(&weights)?.shape(), [27, 3, 16]);
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! [`manual::sparse`](crate::manual::sparse) has the conventions and the limits.

mod combine;
mod convolution;
mod coordinates;
mod dense;
mod interpolate;
mod kernel;
mod kernel_map;
mod lists;
#[cfg(feature = "torch")]
pub mod nn;
mod per_axis;
mod pooling;
mod rows;
mod tensor;
mod voxelization;

pub use coordinates::Coordinates;
pub use kernel::Kernel;
pub use lists::Pooling;
pub use per_axis::PerAxis;
pub use tensor::SparseTensor;
pub use voxelization::{Voxelization, batched_coordinates};
