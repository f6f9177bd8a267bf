//! Losses between point clouds and meshes.

use crate::spatial::Surface;
use crate::{Data, Meshes, PointMeshOptions, Pointclouds, Result};

/// The mean squared distance from each point to its mesh's closest face, plus the same from each face
/// to its cloud's closest point, averaged over the batch. It has shape `[]`.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let triangle = Meshes::from_triangles([[0.0; 3], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0]], &[[0, 1, 2]], &device)?;
/// let cloud = Pointclouds::new(&Array::from_rows(&[[1.0, 1.0, 2.0]], &device)?)?;
///
/// // The point is 2 above the face, which counts once in each direction.
/// let loss = ferro3d::point_mesh_face_distance(&triangle, &cloud)?;
/// assert!((loss.item()? - 8.0).abs() < 1e-4);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the meshes and the clouds differ in device or batch size, or if a position is not finite.
pub fn point_mesh_face_distance<A: Data>(meshes: &Meshes<A>, clouds: &Pointclouds<A>) -> Result<A> {
    point_mesh_face_distance_with(meshes, clouds, &PointMeshOptions::default())
}

/// As [`point_mesh_face_distance`], with options.
///
/// # Errors
///
/// Fails as [`point_mesh_face_distance`] does, or if the minimum triangle area is negative or not finite.
pub fn point_mesh_face_distance_with<A: Data>(
    meshes: &Meshes<A>,
    clouds: &Pointclouds<A>,
    options: &PointMeshOptions,
) -> Result<A> {
    both_ways(&Surface::of_faces(meshes, clouds, options)?)
}

/// As [`point_mesh_face_distance`], with edges in place of faces.
pub fn point_mesh_edge_distance<A: Data>(meshes: &Meshes<A>, clouds: &Pointclouds<A>) -> Result<A> {
    both_ways(&Surface::of_edges(meshes, clouds)?)
}

/// Adds the mean squared distance from the points to the surface and that from the surface to the points.
fn both_ways<A: Data>(surface: &Surface<'_, A>) -> Result<A> {
    let one_way = |from_mesh| surface.layout(from_mesh).mean_of_means(&surface.closest(from_mesh)?.dists);
    one_way(false)?.add(&one_way(true)?)
}
