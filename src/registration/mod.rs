//! Registration: the transform between point clouds or between cameras, a camera's pose from its image, and the
//! overlap of boxes. Matrix decompositions run on the host, in `f64`.

mod box_overlap;
mod cameras;
mod epnp;
mod hexahedra;
mod icp;
mod pnp;
mod points;
mod procrustes;

pub use box_overlap::{BoxOverlap, box3d_overlap};
pub use cameras::{
    CameraAlignment, CameraAlignmentOptions, corresponding_cameras_alignment,
    corresponding_cameras_alignment_with,
};
pub use icp::{IcpOptions, IcpSolution, iterative_closest_point, iterative_closest_point_with};
pub use pnp::{PnpSolution, efficient_pnp};
pub use points::{
    AlignmentOptions, SimilarityTransform, corresponding_points_alignment,
    corresponding_points_alignment_with,
};

use crate::array::Data;
use crate::{Array, Device, Result};

/// Copies floats to the host, as `f64`.
fn doubles(data: &impl Data) -> Result<Vec<f64>> {
    Ok(data.as_array()?.values::<f32>()?.iter().copied().map(f64::from).collect())
}

/// Rounds host values to `f32`, and copies them to `device`.
fn upload(values: impl IntoIterator<Item = f64>, shape: &[usize], device: &Device) -> Result<Array> {
    Array::from_slice(&Vec::from_iter(values.into_iter().map(|value| value as f32)), shape, device)
}
