//! One side of a comparison: its samples, and the search for what is nearest on it.

use glam::{DMat4, DVec3, Mat3, Vec3};

use crate::error::ensure;
use crate::io::Geometry;
use crate::loss::Distances;
use crate::{
    Array, Data, Device, IcpOptions, Meshes, Pointclouds, Result, Rng, SampleOptions, SimilarityTransform,
    iterative_closest_point_with, knn_points, point_face_distance, sample_points_from_meshes,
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

    /// Moves this shape rigidly onto `other`, and returns that motion as a matrix for column vectors.
    pub(super) fn align_to(&mut self, other: &Self) -> Result<DMat4> {
        let SimilarityTransform { rotation, translation, .. } = self.best_alignment(other)?;
        let rotation = rotation.reshape(&[3, 3])?;
        let moved = |points: &Array| points.matmul(&rotation)?.add(&translation);
        if let Some(mesh) = &mut self.mesh {
            *mesh = mesh.with_verts(&moved(mesh.verts_packed())?)?;
        }
        self.samples = self.samples.with_points(&moved(self.samples.points_packed())?)?;
        if let Some(normals) = self.samples.normals_packed() {
            self.samples = self.samples.with_normals(&normals.matmul(&rotation)?)?;
        }

        // ICP's rotation is for row vectors. Reading its rows as columns transposes it.
        let rotation = Mat3::from_cols_slice(&rotation.values()?).as_dmat3();
        let translation = Vec3::from_slice(&translation.values()?).as_dvec3();
        Ok(DMat4::from_translation(translation) * DMat4::from_mat3(rotation))
    }

    /// Runs ICP both from where the shape lies and with the centroids together, and keeps the better result.
    fn best_alignment(&self, other: &Self) -> Result<SimilarityTransform> {
        let points = self.samples.points_packed();
        let device = self.samples.device();
        let identity = Array::from_slice(&Mat3::IDENTITY.to_cols_array(), &[1, 3, 3], device)?;
        let shift = centroid(other.samples.points_packed())?.sub(&centroid(points)?)?;
        let centroids_together =
            SimilarityTransform::new(&identity, &shift, &Array::full(&[1], 1.0, device)?)?;

        let icp = |options: IcpOptions| iterative_closest_point_with(points, &other.samples, &options);
        let in_place = icp(IcpOptions::default())?;
        let centered = icp(IcpOptions::default().with_init_transform(&centroids_together))?;
        Ok(if in_place.rmse.item()? <= centered.rmse.item()? {
            in_place.transform
        } else {
            centered.transform
        })
    }
}

/// The mean of `[P, 3]` points, as `[1, 3]`.
fn centroid(points: &Array) -> Result<Array> {
    points.sum_axis(0)?.affine(1.0 / points.shape()[0] as f32, 0.0)?.reshape(&[1, 3])
}

/// The mean absolute cosine between matching rows of two `[P, 3]` arrays. A file's normals may have any length, so they
/// are normalized first, in doubles.
fn mean_absolute_cosine(ours: &Array, theirs: &Array) -> Result<f64> {
    let direction = |normal: [f32; 3]| Vec3::from(normal).as_dvec3().normalize_or_zero();
    let pairs = ours.to_rows()?.into_iter().zip(theirs.to_rows()?);
    let sum: f64 = pairs.map(|(ours, theirs)| direction(ours).dot(direction(theirs)).abs()).sum();
    Ok(sum / ours.shape()[0] as f64)
}
