//! Operators on grids: reading them at points, filling them from points, meshes and depth images, and finding their surfaces.

mod cubify;
mod fusion;
mod marching_cubes;
mod occupancy;
mod sampling;
mod splatting;

pub use cubify::{CubifyAlign, CubifyOptions, cubify};
pub use fusion::Tsdf;
pub use marching_cubes::{
    CubeCases, MarchingCubesOptions, marching_cubes, marching_cubes_by_cases, marching_cubes_masked,
};
pub(crate) use occupancy::count_overlap;
pub use occupancy::{VoxelFill, VoxelizeOptions, volumetric_iou, voxelize_meshes};
pub use sampling::{GridSampling, ndc_grid_sample, ndc_grid_sample_with, vert_align, vert_align_with};
pub use splatting::{SplatOptions, add_pointclouds_to_volumes, add_pointclouds_to_volumes_with};
