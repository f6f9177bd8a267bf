//! `MeshIndex` and what is built on it, against loops over all faces in doubles.

mod rays;
mod solids;

use fastrand::Rng;
use ferro3d::glam::{DVec3, Vec3};
use ferro3d::*;

use crate::checks::random;

pub fn vectors(array: &Array) -> Result<Vec<DVec3>> {
    Ok(array.to_rows::<f32, 3>()?.into_iter().map(|row| Vec3::from(row).as_dvec3()).collect())
}

/// The corners of each packed face.
pub fn corners(meshes: &Meshes) -> Result<Vec<[DVec3; 3]>> {
    Ok(vectors(&meshes.verts_packed().gather(&meshes.faces_packed()?)?)?.as_chunks().0.to_vec())
}

/// A closed sphere with bumps.
fn lumpy(rng: &mut Rng, level: usize, device: &Device) -> Result<Meshes> {
    let sphere = ico_sphere(level, device)?;
    let radii = random(rng, &[sphere.verts_packed().shape()[0], 1], 0.9, 1.1, device)?;
    sphere.with_verts(&(sphere.verts_packed() * radii)?)
}

/// Meshes of very different sizes: closed, empty, open and a soup, with the faults of real files.
fn uneven_batch(rng: &mut Rng, device: &Device) -> Result<Meshes> {
    let empty = Meshes::from_triangles([[0.0; 3]], &[], device)?;
    let open = torus(0.3, 0.8, 10, 21, device)?.submeshes(&[vec![Vec::from_iter(0..333)]])?;
    let soup = crate::scenes::soup(rng, 70, 0.05, -1.0, device)?;
    let line = [[0.0; 3], [0.5; 3], [1.0; 3], [0.3, -0.4, 0.1]];
    let degenerate =
        Meshes::from_triangles(line, &[[0, 1, 2], [0, 0, 1], [2, 2, 2], [0, 2, 3], [0, 2, 3]], device)?;
    join_meshes_as_batch(&[lumpy(rng, 2, device)?, empty, open, soup, degenerate])
}

/// The packed faces of each mesh.
fn face_ranges(meshes: &Meshes) -> Vec<std::ops::Range<usize>> {
    let counts = meshes.num_faces_per_mesh();
    (0..counts.len()).map(|mesh| counts[..mesh].iter().sum()..counts[..=mesh].iter().sum()).collect()
}
