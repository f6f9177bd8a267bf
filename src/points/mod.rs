//! Operators on point clouds.

mod normals;
mod subsets;

pub use normals::{
    LocalFrames, NormalsOptions, estimate_pointcloud_local_coord_frames, estimate_pointcloud_normals,
};
