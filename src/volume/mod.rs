//! Operators on grids: reading them at points, adding points to them, and finding their surfaces.

mod cubify;
mod marching_cubes;
mod sampling;
mod splatting;

pub use cubify::{CubifyAlign, CubifyOptions, cubify};
pub use marching_cubes::{CubeCases, MarchingCubesOptions, marching_cubes, marching_cubes_by_cases};
pub use sampling::{GridSampling, ndc_grid_sample, ndc_grid_sample_with, vert_align, vert_align_with};
pub use splatting::{SplatOptions, add_pointclouds_to_volumes, add_pointclouds_to_volumes_with};
