//! Losses between point clouds and meshes.

use crate::spatial::Surface;
use crate::{Data, Meshes, PointMeshOptions, Pointclouds, Result};

/// The mean squared distance from each point to its mesh's closest face, plus the same from each face
/// to its cloud's closest point, averaged over the batch. It has shape `[]`.
pub fn point_mesh_face_distance<A: Data>(meshes: &Meshes<A>, clouds: &Pointclouds<A>) -> Result<A> {
    point_mesh_face_distance_with(meshes, clouds, &PointMeshOptions::default())
}

/// As [`point_mesh_face_distance`], with options.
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

fn both_ways<A: Data>(surface: &Surface<'_, A>) -> Result<A> {
    let one_way = |from_mesh| surface.layout(from_mesh).mean_of_means(&surface.closest(from_mesh)?.dists);
    one_way(false)?.add(&one_way(true)?)
}
