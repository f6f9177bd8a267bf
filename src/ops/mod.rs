//! Neighbour searches, sampling, and operators on meshes.

mod closest;
mod farthest;
mod interpolate;
mod knn;
mod laplacian;
mod mipmaps;
mod padding;
mod points;
mod sample_atlas;
mod sample_points;
mod sample_textures;
mod sample_uv;
mod search;
mod subdivide;

pub(crate) use closest::Surface;
pub use closest::{
    ClosestPoints, PointMeshOptions, edge_point_distance, face_point_distance, point_edge_distance,
    point_face_distance,
};
pub use farthest::{FarthestOptions, FarthestPoints, sample_farthest_points};
pub use interpolate::interpolate_face_attributes;
pub(crate) use interpolate::{Corners, by_channels, interpolate};
pub use knn::{KnnOptions, Neighbors, Norm, ball_query, knn_gather, knn_points};
pub(crate) use laplacian::cotangents;
pub use laplacian::{SparseMatrix, cot_laplacian, laplacian, norm_laplacian};
pub use padding::{packed_to_padded, padded_to_packed};
pub(crate) use points::Points;
pub use points::{PointIndex, PointSets};
pub use sample_points::{SampleOptions, sample_points_from_meshes};
pub(crate) use sample_textures::sample_textures;
pub use subdivide::SubdivideMeshes;
