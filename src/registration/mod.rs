//! Finding the transform between points or cameras, and the overlap of boxes. Decompositions run on the host, in `f64`.

mod box_overlap;
mod cameras;
mod epnp;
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

use crate::Result;
use crate::array::Data;

/// A copy of floats on the host.
fn doubles(data: &impl Data) -> Result<Vec<f64>> {
    Ok(data.as_array()?.values::<f32>()?.iter().copied().map(f64::from).collect())
}

fn upload(
    values: impl IntoIterator<Item = f64>,
    shape: &[usize],
    device: &crate::Device,
) -> Result<crate::Array> {
    crate::Array::from_slice(&Vec::from_iter(values.into_iter().map(|value| value as f32)), shape, device)
}
