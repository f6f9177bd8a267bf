//! Operators on point clouds.

mod downsample;
mod edited;
mod normals;
mod orientation;
mod outliers;
mod subsets;

pub use edited::EditedClouds;
pub use normals::{
    LocalFrames, NormalsOptions, estimate_pointcloud_local_coord_frames, estimate_pointcloud_normals,
};
