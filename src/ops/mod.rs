//! Neighbour searches, sampling, and operators on meshes.

mod align;
mod box_overlap;
mod closest;
mod cubify;
mod farthest;
mod graph_conv;
mod grids;
mod interpolate;
mod knn;
mod laplacian;
mod marching_cubes;
mod mipmaps;
mod normals;
mod padding;
mod points;
mod sample_atlas;
mod sample_points;
mod sample_textures;
mod sample_uv;
mod search;
mod smoothing;
mod subdivide;
mod taps;

pub use align::*;
pub use box_overlap::{BoxOverlap, box3d_overlap};
pub(crate) use closest::Surface;
pub use closest::{
    ClosestPoints, PointMeshOptions, edge_point_distance, face_point_distance, face_point_distance_with,
    point_edge_distance, point_face_distance, point_face_distance_with,
};
pub use cubify::{CubifyAlign, CubifyOptions, cubify};
pub use farthest::{FarthestOptions, FarthestPoints, sample_farthest_points};
pub use graph_conv::GraphConv;
pub use grids::{
    GridSampling, SplatOptions, add_pointclouds_to_volumes, add_pointclouds_to_volumes_with, ndc_grid_sample,
    ndc_grid_sample_with, vert_align, vert_align_with,
};
pub use interpolate::interpolate_face_attributes;
pub(crate) use interpolate::{Corners, by_channels, interpolate};
pub use knn::{KnnOptions, Neighbors, Norm, ball_query, knn_gather, knn_points};
pub(crate) use laplacian::cotangents;
pub use laplacian::{SparseMatrix, cot_laplacian, laplacian, norm_laplacian};
pub use marching_cubes::{MarchingCubesOptions, marching_cubes};
pub use normals::{
    LocalFrames, NormalsOptions, estimate_pointcloud_local_coord_frames, estimate_pointcloud_normals,
};
pub use padding::{packed_to_padded, padded_to_packed};
pub(crate) use points::Points;
pub use points::{PointIndex, PointSets};
pub use sample_points::{SampleOptions, sample_points_from_meshes};
pub(crate) use sample_textures::{face_colors, sample_textures};
pub use smoothing::{TaubinOptions, taubin_smoothing, taubin_smoothing_with};
pub use subdivide::SubdivideMeshes;
