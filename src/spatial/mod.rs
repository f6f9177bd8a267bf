//! Searches among points and faces: nearest neighbours, balls, farthest and closest points, rays and winding numbers.

mod closest;
mod farthest;
mod knn;
mod mesh_index;
mod point_sets;
mod search;

pub(crate) use closest::Surface;
pub use closest::{
    ClosestPoints, PointMeshOptions, edge_point_distance, face_point_distance, face_point_distance_with,
    point_edge_distance, point_face_distance, point_face_distance_with, point_triangle_distance,
};
pub use farthest::{FarthestOptions, FarthestPoints, sample_farthest_points};
pub use knn::{KnnOptions, Neighbors, Norm, ball_query, knn_distances, knn_gather, knn_points};
pub use mesh_index::{MeshIndex, RayHits, RayOptions};
pub(crate) use point_sets::Points;
pub use point_sets::{PointIndex, PointSets};
pub(crate) use search::{Found, Rule, Search, Shapes};
