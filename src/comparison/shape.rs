//! One side of a comparison: its samples, and the search for what is nearest on it.

use glam::{DVec3, Vec3};

use crate::error::ensure;
use crate::io::Geometry;
use crate::loss::Distances;
use crate::{
    Array, Data, Device, Meshes, Pointclouds, Result, Rng, SampleOptions, SimilarityTransform, knn_points,
    point_face_distance, sample_points_from_meshes,
};

/// A mesh or a cloud, in the normalized coordinates of its comparison.
#[derive(Debug)]
pub(super) struct Shape {
    mesh: Option<Meshes>,
    /// Points drawn from the mesh, or the whole of a cloud.
    samples: Pointclouds,
}

/// What is nearest on a shape to each of some points.
pub(super) struct Nearest {
    pub(super) distances: Distances,
    /// The mean absolute cosine between the normals at both ends, if both have normals.
    pub(super) mean_cosine: Option<f64>,
}

/// Checks that `geometry` is one shape from which points can be taken. `argument` is its name in errors.
pub(super) fn ensure_comparable(argument: &str, geometry: &Geometry) -> Result<()> {
    let shapes = match geometry {
        Geometry::Mesh(mesh) => mesh.len(),
        Geometry::Cloud(cloud) => cloud.len(),
    };
    ensure!(shapes == 1, argument, "expected one shape, got a batch of {shapes}");
    ensure!(!geometry.points_packed().is_empty(), argument, "has no points");
    let is_cloud = matches!(geometry, Geometry::Cloud(_));
    ensure!(is_cloud || geometry.area()? > 0.0, argument, "its faces have no area to sample");
    Ok(())
}

impl Shape {
    /// Copies the geometry to `device` as `(position - center) / unit`, and samples it if it is a mesh.
    pub(super) fn new(
        geometry: &Geometry,
        center: DVec3,
        unit: f64,
        sample_count: usize,
        rng: &mut Rng,
        device: &Device,
    ) -> Result<Self> {
        let normalized = |point: [f32; 3]| ((Vec3::from(point).as_dvec3() - center) / unit).as_vec3();
        let points =
            Array::from_points(geometry.points_packed().to_rows()?.into_iter().map(normalized), device)?;
        match geometry {
            Geometry::Cloud(cloud) => {
                Ok(Self { mesh: None, samples: cloud.to_device(device)?.with_points(&points)? })
            }
            Geometry::Mesh(mesh) => {
                let mesh = mesh.without_textures().to_device(device)?.with_verts(&points)?;
                let samples = sample_points_from_meshes(
                    &mesh,
                    SampleOptions::new(sample_count).with_normals(true),
                    rng,
                )?;
                Ok(Self { mesh: Some(mesh), samples })
            }
        }
    }

    pub(super) fn mesh(&self) -> Option<&Meshes> {
        self.mesh.as_ref()
    }

    pub(super) fn samples(&self) -> &Pointclouds {
        &self.samples
    }

    /// The vertices that faces use, if this is a mesh.
    pub(super) fn corners(&self) -> Result<Option<Pointclouds>> {
        let Some(mesh) = &self.mesh else { return Ok(None) };
        let all_faces = Vec::from_iter(0..mesh.num_faces_per_mesh()[0]);
        Pointclouds::new(mesh.submeshes(&[vec![all_faces]])?.verts_packed()).map(Some)
    }

    /// Finds the nearest face of this shape to each point of `from`, or the nearest point if it is a cloud.
    pub(super) fn nearest(&self, from: &Pointclouds) -> Result<Nearest> {
        let (squares, indices, normals) = match &self.mesh {
            Some(mesh) => {
                let found = point_face_distance(mesh, from)?;
                (found.dists, found.idx, Some(mesh.faces_normals_packed()?))
            }
            None => {
                let found = knn_points(from, &self.samples, 1)?;
                (found.dists, found.idx, self.samples.normals_packed().cloned())
            }
        };
        let squares = squares.view(&[squares.len()]);
        let indices = indices.view(&[indices.len()]);
        let mean_cosine = match (from.normals_packed(), normals) {
            (Some(ours), Some(theirs)) => Some(mean_absolute_cosine(ours, &theirs.gather(&indices)?)?),
            _ => None,
        };
        Ok(Nearest { distances: Distances { indices, squares, layout: from.layout().clone() }, mean_cosine })
    }

    /// Moves this shape by a rigid `motion`.
    pub(super) fn move_by(&mut self, motion: &SimilarityTransform) -> Result<()> {
        if let Some(mesh) = &mut self.mesh {
            let verts = motion.transform_clouds(&Pointclouds::new(mesh.verts_packed())?)?;
            *mesh = mesh.with_verts(verts.points_packed())?;
        }
        self.samples = motion.transform_clouds(&self.samples)?;
        Ok(())
    }
}

/// The mean absolute cosine between matching rows of two `[P, 3]` arrays. A file's normals may have any length, so they
/// are normalized first, in doubles.
fn mean_absolute_cosine(ours: &Array, theirs: &Array) -> Result<f64> {
    let direction = |normal: [f32; 3]| Vec3::from(normal).as_dvec3().normalize_or_zero();
    let pairs = ours.to_rows()?.into_iter().zip(theirs.to_rows()?);
    let sum: f64 = pairs.map(|(ours, theirs)| direction(ours).dot(direction(theirs)).abs()).sum();
    Ok(sum / ours.shape()[0] as f64)
}
