//! Losses that keep a mesh regular. Each is a mean within every mesh and then over the batch, in
//! which an empty mesh counts as 0.

use crate::array::differentiable;
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::mesh::cotangents;
use crate::{Data, Meshes, Result};

/// The mean squared length of the edges. It has shape `[]`.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let corners = [[0.0, 0.0, 0.0], [3.0, 0.0, 0.0], [0.0, 3.0, 0.0]];
/// let triangle = Meshes::from_triangles(corners, &[[0, 1, 2]], &Device::cpu())?;
/// assert!((mesh_edge_loss(&triangle)?.item()? - 12.0).abs() < 1e-4);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn mesh_edge_loss<A: Data>(meshes: &Meshes<A>) -> Result<A> {
    mesh_edge_loss_with(meshes, &EdgeLossOptions::default())
}

/// The options of [`mesh_edge_loss_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct EdgeLossOptions {
    target_length: f32,
}

impl EdgeLossOptions {
    /// Sets the length at which an edge costs nothing. The default is 0.
    pub fn with_target_length(mut self, target_length: f32) -> Self {
        self.target_length = target_length;
        self
    }
}

/// As [`mesh_edge_loss`], with options.
///
/// # Errors
///
/// Fails if the target length is not finite.
pub fn mesh_edge_loss_with<A: Data>(meshes: &Meshes<A>, options: &EdgeLossOptions) -> Result<A> {
    let EdgeLossOptions { target_length } = *options;
    ensure!(target_length.is_finite(), "target_length", "must be finite, got {target_length}");
    let edges = meshes.topology().edges()?;
    let count = edges.layout.total();
    let args = EdgeLossesArgs { edges: &edges.ends, verts: meshes.checked_verts()?, target_length };
    edges.layout.mean_of_means(&args.call(meshes.device(), count).run(&[count])?)
}

#[apply(differentiable!)]
fn edge_losses(
    out: &mut Outputs,
    #[mirrored] edges: [Int; 2],
    verts: Table<Float, 3>,
    #[uniform] target_length: Float,
) {
    let [a, b] = edges.map(|end| Vector3::from(verts.row(end)));
    let error = (b - a).length() - target_length;
    out.store("losses", [error * error]);
}

/// How [`mesh_laplacian_smoothing`] weighs a vertex's neighbours. Weights and areas have no gradient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaplacianMethod {
    /// All neighbours weigh the same.
    #[default]
    Uniform,
    /// By cotangent weights, scaled to sum to 1 around each vertex.
    Cot,
    /// By cotangent weights divided by four times the area of the vertex's faces, which approximates mean curvature.
    CotCurv,
}

/// Packs what an edge or a face adds to a vertex's sums: the weighted offset to its neighbours, their weight, and
/// the face's area.
fn laplacian_term(offset: Vector3<Float>, weight: Float, area: Float) -> [Float; 5] {
    [offset.x, offset.y, offset.z, weight, area]
}

/// Adds each edge's term to both of its ends.
#[apply(differentiable!)]
fn uniform_laplacian_terms(out: &mut Outputs, #[mirrored] edges: [Int; 2], verts: Table<Float, 3>) {
    let [a, b] = edges.map(|end| Vector3::from(verts.row(end)));
    let term = |offset| laplacian_term(offset, 1.0.into(), 0.0.into());
    out.accumulate("sums", &[(edges[0], term(b - a)), (edges[1], term(a - b))]);
}

/// Adds each face's term to its three corners. An edge is weighted by the cotangent of the angle opposite it.
#[apply(differentiable!)]
fn cotangent_laplacian_terms(out: &mut Outputs, #[mirrored] faces: [Int; 3], verts: Table<Float, 3>) {
    let points = faces.map(|corner| Vector3::from(verts.row(corner)));
    let (weights, area) = cotangents(points);
    let terms = [0, 1, 2].map(|own| {
        let [next, last] = [own + 1, own + 2].map(|corner| corner % 3);
        let [to_next, to_last] = [weights[last], weights[next]].map(Real::detach);
        let offset = (points[next] - points[own]) * to_next + (points[last] - points[own]) * to_last;
        (faces[own], laplacian_term(offset, to_next + to_last, area.detach()))
    });
    out.accumulate("sums", &terms);
}

/// Stores the length of each vertex's Laplacian, from the sums of its [`laplacian_term`]s. `verts` is a table so that its
/// gradient, which is nearly all zeros, is added in place.
#[apply(differentiable!)]
fn laplacian_lengths(out: &mut Outputs, sums: [Float; 5], verts: Table<Float, 3>, #[uniform] by_area: Bool) {
    let [x, y, z, weight, area] = sums;
    let divisor = by_area.select(area * 4.0, weight).detach();
    let offset = Vector3::new(x, y, z) * Float::from(1.0).div_or_zero(divisor);
    // As in PyTorch3D, a vertex without neighbours is measured from the origin.
    out.store(
        "lengths",
        [Vector3::select(by_area | weight.is_positive(), offset, verts.row(element_index()).into()).length()],
    );
}

/// The mean distance from a vertex to the weighted centre of its neighbours. It has shape `[]`.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let smoothness = |level| mesh_laplacian_smoothing(&ico_sphere(level, &Device::cpu())?, LaplacianMethod::Uniform);
/// assert!(smoothness(3)?.item()? < smoothness(1)?.item()?);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn mesh_laplacian_smoothing<A: Data>(meshes: &Meshes<A>, method: LaplacianMethod) -> Result<A> {
    let topology = meshes.topology();
    let device = meshes.device();
    let verts = meshes.checked_verts()?;
    let count = topology.verts.total();
    let call = if method == LaplacianMethod::Uniform {
        let edges = topology.edges()?;
        UniformLaplacianTermsArgs { edges: &edges.ends, verts }.call(device, edges.layout.total())
    } else {
        CotangentLaplacianTermsArgs { faces: &topology.corners, verts }.call(device, topology.faces.total())
    };
    let sums = call.run(&[count, 5])?;

    let args = LaplacianLengthsArgs { sums: &sums, verts, by_area: method == LaplacianMethod::CotCurv };
    topology.verts.mean_of_means(&args.call(device, count).run(&[count])?)
}

/// Stores one minus the cosine between the normals of a hinge's two faces.
///
/// A hinge is the two ends of an edge, and the far corners of two faces that share it. Both normals are taken from
/// the same direction of the edge, so they are opposite where the hinge lies flat.
#[apply(differentiable!)]
fn hinge_losses(out: &mut Outputs, #[mirrored] hinges: [Int; 4], verts: Table<Float, 3>) {
    let [start, end, first, second] = hinges.map(|vertex| Vector3::from(verts.row(vertex)));
    let [first, second] = [first, second].map(|tip| (end - start).cross(tip - start).normalized());
    out.store("losses", [first.dot(second) + 1.0]);
}

/// The mean of one minus the cosine between the normals of two faces that share an edge. It does not
/// depend on how faces are wound. It has shape `[]`.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
/// let flat = Meshes::from_triangles(corners, &[[0, 1, 2], [2, 1, 3]], &Device::cpu())?;
/// assert!(mesh_normal_consistency(&flat)?.item()?.abs() < 1e-6);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn mesh_normal_consistency<A: Data>(meshes: &Meshes<A>) -> Result<A> {
    let hinges = meshes.topology().hinges()?;
    let count = hinges.layout.total();
    let args = HingeLossesArgs { hinges: &hinges.verts, verts: meshes.checked_verts()? };
    hinges.layout.mean_of_means(&args.call(meshes.device(), count).run(&[count])?)
}
