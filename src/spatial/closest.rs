//! Distances between point clouds and the faces or edges of meshes.

use super::Points;
use super::search::{Rule, Search, Shapes, triangle};
use crate::array::{Array, Data, Report, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Vector3;
use crate::structures::Ragged;
use crate::{Meshes, Pointclouds, Result};

/// The options of distances between points and faces.
#[derive(Clone, Debug, Default)]
pub struct PointMeshOptions {
    min_triangle_area: f32,
}

impl PointMeshOptions {
    /// Counts faces with less area than this as their three edges. The default is 0. PyTorch3D's default is 5e-3,
    /// which makes the distances to most real meshes wrong.
    pub fn with_min_triangle_area(self, min_triangle_area: f32) -> Self {
        Self { min_triangle_area }
    }

    fn checked_area(&self) -> Result<f32> {
        let area = self.min_triangle_area;
        ensure!(
            (0.0..=f32::MAX).contains(&area),
            "min_triangle_area",
            "must be finite and at least 0, got {area}"
        );
        Ok(area)
    }
}

/// For each packed point, face or edge, the closest pair of points between it and the other side.
/// Where the other side is empty, the index is -1 and the values are 0. All values have gradients.
///
/// From [`MeshIndex::closest_points`](crate::MeshIndex::closest_points), `M` stands for all the leading axes of the
/// queries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClosestPoints<A: Data = Array> {
    /// `[M]` squared distances.
    pub dists: A,
    /// `[M]` packed indices into the other side.
    pub idx: A,
    /// `[M, 3]`: the pair's point on the mesh.
    pub points: A,
    /// `[M, 3]`: that point's weight for each corner of its face. For an edge, the first is the weight
    /// of its first end.
    pub bary_coords: A,
}

/// The closest points of the pairs that a search found. An element is a face if `from_mesh`, and otherwise a
/// point, and `indices` holds its partner on the other side.
#[apply(differentiable!)]
fn closest_pairs(
    out: &mut Outputs,
    #[guard] indices: Int,
    points: Table<Float, 3>,
    verts: Table<Float, 3>,
    faces: Table<Int, 3>,
    #[uniform] from_mesh: Bool,
    #[uniform] min_triangle_area: Float,
) {
    let face = from_mesh.select(element_index(), indices);
    let point = points.row(from_mesh.select(indices, element_index())).into();
    let corners = faces.row(face).map(|corner| Vector3::from(verts.row(corner)));
    let (weights, distance) = triangle::closest(point, corners, min_triangle_area);
    out.store("dists", [distance]);
    out.store("on_mesh", Vector3::blend(corners, weights).to_array());
    out.store("bary_coords", weights);
}

/// The pairs of a point and a face that a search found. The fields are the arguments of [`closest_pairs`].
pub(super) struct Pairs<'a, A> {
    pub(super) indices: &'a Array,
    pub(super) points: &'a A,
    pub(super) verts: &'a A,
    pub(super) faces: &'a Array,
    pub(super) from_mesh: bool,
    pub(super) min_triangle_area: f32,
}

impl<A: Data> Pairs<'_, A> {
    /// The results, whose leading axes are those of `indices`.
    pub(super) fn closest_points(self) -> Result<ClosestPoints<A>> {
        let Self { indices, points, verts, faces, from_mesh, min_triangle_area } = self;
        let vectors = [indices.shape(), &[3]].concat();
        let args = ClosestPairsArgs { indices, points, verts, faces, from_mesh, min_triangle_area };
        let [dists, points, bary_coords] =
            args.call(indices.device(), indices.len()).run_all([indices.shape(), &vectors, &vectors])?;
        Ok(ClosestPoints { dists, idx: A::from_array(indices)?, points, bary_coords })
    }
}

/// Point clouds paired with the faces or the edges of meshes. Searches in both directions share the same trees.
pub(crate) struct Surface<'a, A: Data> {
    verts: &'a A,
    /// The vertex indices of each face. An edge is a degenerate face.
    corners: Array,
    shapes: Shapes,
    points: Points<A>,
    min_triangle_area: f32,
}

impl<'a, A: Data> Surface<'a, A> {
    pub(crate) fn of_faces(
        meshes: &'a Meshes<A>,
        clouds: &Pointclouds<A>,
        options: &PointMeshOptions,
    ) -> Result<Self> {
        let area = options.checked_area()?;
        let topology = meshes.topology();
        Self::new(meshes, clouds, topology.corners.on(meshes.device())?, &topology.faces, area)
    }

    pub(crate) fn of_edges(meshes: &'a Meshes<A>, clouds: &Pointclouds<A>) -> Result<Self> {
        let edges = meshes.topology().edges()?;
        Self::new(meshes, clouds, edges.as_faces().on(meshes.device())?, &edges.layout, 0.0)
    }

    fn new(
        meshes: &'a Meshes<A>,
        clouds: &Pointclouds<A>,
        corners: Array,
        layout: &Ragged,
        min_triangle_area: f32,
    ) -> Result<Self> {
        clouds.checked_points()?.ensure_on("clouds", meshes.device())?;
        ensure!(
            clouds.len() == meshes.len(),
            "clouds",
            "has batch size {}, but meshes has {}",
            clouds.len(),
            meshes.len()
        );

        let verts = meshes.checked_verts()?;
        let coordinates = verts.as_array()?;
        let report = Report::for_inputs(&[verts, clouds.points_packed()]);
        meshes.topology().verts.check_finite("meshes", &coordinates, report)?;
        let shapes = Shapes::new(coordinates, Some(corners.clone()), layout.clone());
        Ok(Self {
            verts,
            corners,
            shapes,
            points: Points::reporting("clouds", clouds.into(), report)?,
            min_triangle_area,
        })
    }

    /// The layout of the queries: the faces or edges if `from_mesh`, and otherwise the points.
    pub(crate) fn layout(&self, from_mesh: bool) -> &Ragged {
        if from_mesh { &self.shapes.layout } else { self.points.layout() }
    }

    /// Finds the closest point of the cloud to each face or edge if `from_mesh`, and otherwise the reverse.
    pub(crate) fn closest(&self, from_mesh: bool) -> Result<ClosestPoints<A>> {
        let (queries, targets) =
            if from_mesh { (&self.shapes, &self.points.shapes) } else { (&self.points.shapes, &self.shapes) };
        let count = queries.layout.total();
        let rule = Rule { min_triangle_area: self.min_triangle_area, ..Rule::default() };
        let indices = Search { queries, targets, k: 1, rule }.run()?.indices.view(&[count]);

        let pairs = Pairs {
            indices: &indices,
            points: &self.points.packed,
            verts: self.verts,
            faces: &self.corners,
            from_mesh,
            min_triangle_area: self.min_triangle_area,
        };
        pairs.closest_points()
    }
}

/// For each packed point, finds the closest face of the mesh in the same batch element.
///
/// ```
/// use ferro3d::point_face_distance;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let mesh = Meshes::from_triangles([[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0]], &[[0, 1, 2]], &device)?;
/// let cloud = Pointclouds::new(&Array::from_rows(&[[1.0, 1.0, 3.0]], &device)?)?;
/// let closest = point_face_distance(&mesh, &cloud)?;
/// assert_eq!((closest.dists.item()?, closest.points.to_vec()?), (9.0, vec![1.0, 1.0, 0.0]));
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the meshes and the clouds differ in device or batch size, if a vertex or a point is not finite, or if
/// memory runs out.
pub fn point_face_distance<A: Data>(meshes: &Meshes<A>, clouds: &Pointclouds<A>) -> Result<ClosestPoints<A>> {
    point_face_distance_with(meshes, clouds, &PointMeshOptions::default())
}

/// As [`point_face_distance`], with options.
///
/// # Errors
///
/// Fails if the minimum triangle area is negative or not finite, and otherwise as [`point_face_distance`] does.
pub fn point_face_distance_with<A: Data>(
    meshes: &Meshes<A>,
    clouds: &Pointclouds<A>,
    options: &PointMeshOptions,
) -> Result<ClosestPoints<A>> {
    Surface::of_faces(meshes, clouds, options)?.closest(false)
}

/// For each packed face, finds the closest point of the cloud in the same batch element.
///
/// ```
/// use ferro3d::face_point_distance;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let verts = [[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0]];
/// let mesh = Meshes::from_triangles(verts, &[[0, 1, 2]], &device)?;
/// let cloud = Pointclouds::new(&Array::from_rows(&[[1.0, 1.0, 3.0], [1.0, 1.0, 2.0]], &device)?)?;
/// assert_eq!(face_point_distance(&mesh, &cloud)?.idx.to_vec::<i32>()?, [1]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails as [`point_face_distance`] does.
pub fn face_point_distance<A: Data>(meshes: &Meshes<A>, clouds: &Pointclouds<A>) -> Result<ClosestPoints<A>> {
    face_point_distance_with(meshes, clouds, &PointMeshOptions::default())
}

/// As [`face_point_distance`], with options.
///
/// # Errors
///
/// Fails as [`point_face_distance_with`] does.
pub fn face_point_distance_with<A: Data>(
    meshes: &Meshes<A>,
    clouds: &Pointclouds<A>,
    options: &PointMeshOptions,
) -> Result<ClosestPoints<A>> {
    Surface::of_faces(meshes, clouds, options)?.closest(true)
}

/// For each packed point, finds the closest edge of the mesh in the same batch element.
///
/// ```
/// use ferro3d::point_edge_distance;
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let verts = [[0.0, 0.0, 0.0], [4.0, 0.0, 0.0], [0.0, 4.0, 0.0]];
/// let mesh = Meshes::from_triangles(verts, &[[0, 1, 2]], &device)?;
/// let cloud = Pointclouds::new(&Array::from_rows(&[[2.0, -3.0, 0.0]], &device)?)?;
/// assert_eq!(point_edge_distance(&mesh, &cloud)?.dists.to_vec::<f32>()?, [9.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails as [`point_face_distance`] does.
pub fn point_edge_distance<A: Data>(meshes: &Meshes<A>, clouds: &Pointclouds<A>) -> Result<ClosestPoints<A>> {
    Surface::of_edges(meshes, clouds)?.closest(false)
}

/// For each packed edge, finds the closest point of the cloud in the same batch element. It is the reverse of
/// [`point_edge_distance`].
///
/// # Errors
///
/// Fails as [`point_face_distance`] does.
pub fn edge_point_distance<A: Data>(meshes: &Meshes<A>, clouds: &Pointclouds<A>) -> Result<ClosestPoints<A>> {
    Surface::of_edges(meshes, clouds)?.closest(true)
}

#[apply(differentiable!)]
fn triangle_distances(
    out: &mut Outputs,
    points: [Float; 3],
    corners: [Float; 9],
    #[uniform] min_triangle_area: Float,
) {
    let corners = [0, 3, 6].map(|first| Vector3::new(corners[first], corners[first + 1], corners[first + 2]));
    let (_, distance) = triangle::closest(points.into(), corners, min_triangle_area);
    out.store("dists", [distance]);
}

/// `[M]`: the squared distance from each of `points [M, 3]` to its own one of `triangles [M, 3, 3]`. A segment is a
/// triangle whose last two corners are the same.
///
/// It is the step of [`point_face_distance`] that follows the search for each point's face.
///
/// # Errors
///
/// Fails if the arguments differ in length or device, or if the minimum triangle area is negative or not finite.
pub fn point_triangle_distance<A: Data>(points: &A, triangles: &A, options: &PointMeshOptions) -> Result<A> {
    let [count, _] = ensure_shape("points", points, axes!["M", 3])?;
    ensure_shape("triangles", triangles, axes![count, 3, 3])?;
    let args =
        TriangleDistancesArgs { points, corners: triangles, min_triangle_area: options.checked_area()? };
    args.call(&points.location()?, count).run(&[count])
}
