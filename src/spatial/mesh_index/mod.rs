//! [`MeshIndex`]: closest points, rays, winding numbers and signed distances, on trees that are built once.
//!
//! Closest points and winding numbers share the trees of [`search`](super::search), and so do rays on a GPU. On the
//! CPU, rays have a wide hierarchy of their own.

mod cpu;
mod gpu;
mod queries;
mod ray_triangle;
mod rays;
mod solid_angle;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use rays::{RayHits, RayOptions};

use super::closest::Pairs;
use super::search::{Rule, Search, Shapes, triangle};
use crate::array::{Array, DType, Data, differentiable};
use crate::device::{Buffer, cached};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::{Real, Vector3};
use crate::{ClosestPoints, Device, Meshes, Result};
use queries::Queries;

const DEFAULT_OPENING_ANGLE: f32 = 0.3;
/// An inside test only tells 0 from 1, so its opening angle is this many times wider.
const WIDENING_FOR_INSIDE_TESTS: f32 = 5.0 / 3.0;

/// Meshes that are sorted into trees once, for many queries: closest points, rays, inside tests and signed distances.
///
/// Queries are `[..., 3]` for one mesh, or `[N, ..., 3]` for a batch of `N`, and results have the same leading axes. The
/// index searches the vertices as they were when it was made. Each tree is built by the first query that needs it, and
/// clones share the trees.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let index = MeshIndex::new(&ico_sphere(3, &device)?)?;
/// let points = Array::from_rows(&[[0.0, 0.0, 0.25], [0.0, 3.0, 0.0]], &device)?;
/// assert_eq!(format!("{:.2}", index.signed_distances(&points)?), "[-0.75,  2.00]");
/// assert_eq!(index.contains(&points)?.to_vec::<f32>()?, [1.0, 0.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// A query fails if its points have another shape, are not finite or are on another device, or if memory runs out.
pub struct MeshIndex<A: Data = Array> {
    /// The meshes, through whose vertices gradients flow.
    meshes: Meshes<A>,
    /// Their faces as the searches see them.
    faces: Shapes,
    lazy: Arc<LazyTrees>,
    opening_angle: f32,
}

/// What only some queries need. A device uses either the host's parts or the GPU's.
#[derive(Default)]
struct LazyTrees {
    hierarchies: OnceLock<Vec<cpu::Hierarchy>>,
    clusters: OnceLock<Vec<Vec<cpu::Cluster>>>,
    gpu_dipoles: OnceLock<Buffer>,
}

/// The distance to the closest face, which the search found, with the sign that the winding number gives.
#[apply(differentiable!)]
fn signed_distances(
    out: &mut Outputs,
    #[guard] indices: Int,
    #[constant] winding_numbers: Float,
    points: [Float; 3],
    verts: Table<Float, 3>,
    faces: Table<Int, 3>,
) {
    let point = Vector3::from(points);
    let corners @ [a, b, c] = faces.row(indices).map(|corner| Vector3::from(verts.row(corner)));
    let (weights, squared) = triangle::closest(point, corners, 0.0.into());
    let is_inside = Float::from(0.5).less(winding_numbers.abs());
    let distance = squared.sqrt() * Float::from(-1.0).keep_if(is_inside, 1.0);

    // On the surface the root has no gradient, so the height above the face supplies one. Its value is taken out.
    let normal = Vector3::from((b - a).cross(c - a).normalized().to_array().map(Real::detach));
    let height = (point - Vector3::blend(corners, weights.map(Real::detach))).dot(normal);
    let on_surface = height - height.detach();
    out.store("distances", [squared.is_positive().select(distance, on_surface)]);
}

impl<A: Data> MeshIndex<A> {
    /// Indexes a batch of meshes. They may be open, non-manifold or empty, and their faces need not share vertices.
    ///
    /// # Errors
    ///
    /// Fails if a vertex is not finite.
    pub fn new(meshes: &Meshes<A>) -> Result<Self> {
        let topology = meshes.topology();
        let coordinates = meshes.checked_verts()?.to_array()?;
        topology.verts.ensure_finite("meshes", &coordinates)?;
        let faces =
            Shapes::new(coordinates, Some(topology.corners.on(meshes.device())?), topology.faces.clone());
        Ok(Self {
            meshes: meshes.without_textures(),
            faces,
            lazy: Arc::default(),
            opening_angle: DEFAULT_OPENING_ANGLE,
        })
    }

    /// An index of the same faces over `verts [ΣV, 3]`, which then get the gradients. If no vertex has moved, it
    /// shares this one's trees. Finding that out makes the host wait for the device.
    ///
    /// # Errors
    ///
    /// Fails if `verts` have another shape, are not finite, or are on another device.
    pub fn with_verts(&self, verts: &A) -> Result<Self> {
        let meshes = self.meshes.with_verts(verts)?;
        let unmoved = verts.as_array()?.equal(&self.faces.coordinates)?;
        if unmoved.affine(-1.0, 1.0)?.sum()?.item()? == 0.0 {
            return Ok(Self { meshes, ..self.clone() });
        }
        Ok(Self { opening_angle: self.opening_angle, ..Self::new(&meshes)? })
    }

    /// Sets the accuracy of winding numbers. As in the method of Barnes and Hut, a cluster of faces is summed as one
    /// if its radius is less than this share of its distance. With 0, every face is summed.
    ///
    /// The default is 0.3, with which errors stay below about 0.02. Inside tests and signed distances need less accuracy,
    /// and use five thirds of the angle, up to 1.
    ///
    /// # Errors
    ///
    /// Fails unless the angle is from 0 to 1.
    pub fn with_opening_angle(&self, opening_angle: f32) -> Result<Self> {
        ensure!(
            (0.0..=1.0).contains(&opening_angle),
            "opening_angle",
            "must be from 0 to 1, got {opening_angle}"
        );
        Ok(Self { opening_angle, ..self.clone() })
    }

    /// The device that holds the meshes.
    pub fn device(&self) -> &Device {
        self.faces.device()
    }

    /// Finds the closest point of the mesh to each of `points`, as [`point_face_distance`](crate::point_face_distance)
    /// does. For `points [..., 3]`, the *squared* distances and the indices are `[...]`, and the closest points and
    /// their barycentrics are `[..., 3]`. They have gradients to `points` and to the vertices.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
    /// let index = MeshIndex::new(&Meshes::from_triangles(corners, &[[0, 1, 2]], &device)?)?;
    /// let closest = index.closest_points(&Array::from_rows(&[[0.25, 0.25, 2.0]], &device)?)?;
    /// assert_eq!(closest.points.shape(), [1, 3]);
    /// assert!((closest.dists.item()? - 4.0).abs() < 1e-5);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn closest_points(&self, points: &A) -> Result<ClosestPoints<A>> {
        let points = Queries::new("points", points, &self.faces)?;
        let pairs = Pairs {
            indices: &self.closest_faces(&points)?.view(&points.leading),
            points: &points.packed,
            verts: self.meshes.checked_verts()?,
            faces: self.corners(),
            from_mesh: false,
            min_triangle_area: 0.0,
        };
        pairs.closest_points()
    }

    /// How many times the mesh winds around each point. It is 1 inside a closed mesh whose faces point outward, and 0
    /// outside. Near a hole it passes smoothly from one to the other, and where parts overlap it counts them.
    ///
    /// It has no gradient. See [`with_opening_angle`](Self::with_opening_angle) for its accuracy.
    pub fn winding_numbers(&self, points: &A) -> Result<A> {
        let points = Queries::new("points", points, &self.faces)?;
        points.export(&self.sum_solid_angles(&points, self.opening_angle)?)
    }

    /// A [mask](Data#masks) that is 1 for each point inside the mesh, which means that its
    /// [winding number](Self::winding_numbers) is farther than 0.5 from zero.
    ///
    /// So holes and overlaps do little harm, and a mesh may be inside out. Its faces must be wound alike, which
    /// [`Meshes::orient_faces`] sees to. A point on the surface may count as either.
    pub fn contains(&self, points: &A) -> Result<A> {
        let points = Queries::new("points", points, &self.faces)?;
        points.export(&self.rough_winding_numbers(&points)?.abs()?.greater(0.5)?)
    }

    /// The distance from each point to the mesh, which is negative for a point that the mesh
    /// [`contains`](Self::contains). It has gradients to the points and to the vertices.
    ///
    /// # Errors
    ///
    /// Also fails if a mesh has no faces, since there is then no distance.
    pub fn signed_distances(&self, points: &A) -> Result<A> {
        let empty = self.faces.layout.lens().position(|len| len == 0);
        ensure!(
            empty.is_none(),
            "meshes",
            "mesh {} has no faces to measure a distance to",
            empty.unwrap_or(0)
        );
        let points = Queries::new("points", points, &self.faces)?;
        let args = SignedDistancesArgs {
            indices: &self.closest_faces(&points)?,
            winding_numbers: &self.rough_winding_numbers(&points)?,
            points: &points.packed,
            verts: self.meshes.checked_verts()?,
            faces: self.corners(),
        };
        args.call(self.device(), points.len()).run(&points.leading)
    }

    /// `[ΣF, 3]`: the packed vertices of each face.
    fn corners(&self) -> &Array {
        self.faces.corners.as_ref().expect("the shapes are faces")
    }

    /// The packed face that is closest to each point, or -1 if its mesh has none.
    fn closest_faces(&self, points: &Queries<A>) -> Result<Array> {
        let search = Search { queries: &points.shapes, targets: &self.faces, k: 1, rule: Rule::default() };
        Ok(search.run()?.indices.view(&[points.len()]))
    }

    /// Winding numbers that are accurate enough to tell inside from outside.
    fn rough_winding_numbers(&self, points: &Queries<A>) -> Result<Array> {
        self.sum_solid_angles(points, (WIDENING_FOR_INSIDE_TESTS * self.opening_angle).min(1.0))
    }

    /// The winding number of each point.
    fn sum_solid_angles(&self, points: &Queries<A>, opening_angle: f32) -> Result<Array> {
        if points.len() == 0 || self.faces.layout.total() == 0 {
            return Array::zeros(&[points.len()], self.device());
        }

        let mut numbers = Buffer::new(self.device(), points.len())?;
        let search = WindingSearch { faces: &self.faces, points: &points.shapes, opening_angle };
        match self.device().gpu() {
            Some(gpu) => {
                let dipoles = cached(&self.lazy.gpu_dipoles, || gpu::fit_dipoles(gpu, &self.faces))?;
                gpu::wind(gpu, search, dipoles, &numbers)?;
            }
            None => {
                Shapes::index(&[&self.faces, &points.shapes])?;
                let clusters = cached(&self.lazy.clusters, || cpu::Cluster::of_each(&self.faces))?;
                cpu::wind(pulp::Arch::new(), search, clusters, numbers.host_mut());
            }
        }
        Ok(Array::new(numbers, &[points.len()], DType::F32))
    }
}

/// One computation of winding numbers.
#[derive(Clone, Copy)]
struct WindingSearch<'a> {
    faces: &'a Shapes,
    points: &'a Shapes,
    opening_angle: f32,
}

impl<A: Data> Clone for MeshIndex<A> {
    fn clone(&self) -> Self {
        Self { meshes: self.meshes.clone(), faces: self.faces.clone(), lazy: Arc::clone(&self.lazy), ..*self }
    }
}

impl<A: Data> fmt::Debug for MeshIndex<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MeshIndex({} faces on {})", self.faces.layout.total(), self.device())
    }
}
