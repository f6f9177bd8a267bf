//! Losses that keep a mesh regular. Each is a mean within every mesh and then over the batch, in
//! which an empty mesh counts as 0.

use crate::error::ensure;
use crate::formula::{Float, Int, formula};
use crate::math::{Real, Vector3};
use crate::mesh::cotangents;
use crate::{Data, Meshes, Result};

/// The mean squared length of the edges. It has shape `[]`.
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
pub fn mesh_edge_loss_with<A: Data>(meshes: &Meshes<A>, options: &EdgeLossOptions) -> Result<A> {
    let EdgeLossOptions { target_length } = *options;
    ensure!(target_length.is_finite(), "target_length", "must be finite, got {target_length}");
    let errors = meshes.edges_lengths_packed()?.affine(1.0, -target_length)?;
    meshes.topology().edges()?.layout.mean_of_means(&errors.square()?)
}

/// How [`mesh_laplacian_smoothing`] weighs a vertex's neighbours. Weights and areas have no gradient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaplacianMethod {
    /// All alike.
    #[default]
    Uniform,
    /// By cotangents that are scaled to sum to 1.
    Cot,
    /// By cotangents over four times the area of the vertex's faces, which approximates mean curvature.
    CotCurv,
}

/// A vertex's term for one neighbour: the weighted offset to it, the weight, and a share of area.
fn pull(offset: Vector3<Float>, weight: Float, area: Float) -> [Float; 5] {
    [offset.x, offset.y, offset.z, weight, area]
}

formula! {
    static UNIFORM_PULLS = differentiable("uniform_pulls", |f| {
        let (ends, verts) = (f.input::<Int, 2>("edges"), f.table("verts"));
        let [a, b] = ends.map(|end| Vector3::from(verts.row(end)));
        let (zero, one) = (0.0.into(), 1.0.into());
        f.accumulate("pulls", &[(ends[0], pull(b - a, one, zero)), (ends[1], pull(a - b, one, zero))]);
    });
}

formula! {
    static COTANGENT_PULLS = differentiable("cotangent_pulls", |f| {
        let (corners, verts) = (f.input::<Int, 3>("faces"), f.table("verts"));
        let points = corners.map(|corner| Vector3::from(verts.row(corner)));
        let (weights, area) = cotangents(points);
        let pulls = [0, 1, 2].map(|own| {
            let (next, last) = ((own + 1) % 3, (own + 2) % 3);
            let [to_next, to_last] = [weights[last], weights[next]].map(Real::detach);
            let offset = (points[next] - points[own]) * to_next + (points[last] - points[own]) * to_last;
            (corners[own], pull(offset, to_next + to_last, area.detach()))
        });
        f.accumulate("pulls", &pulls);
    });
}

formula! {
    static LAPLACIAN_LENGTHS = differentiable("laplacian_lengths", |f| {
        let ([x, y, z, weight, area], vertex) = (f.input::<Float, 5>("pulls"), Vector3::from(f.input("verts")));
        let by_area = f.flag("by_area");
        let offset = Vector3::new(x, y, z) * Float::from(1.0).div_or_zero(by_area.select(area * 4.0, weight).detach());
        // As in PyTorch3D, the neighbours of a vertex that has none are at the origin.
        f.output("lengths", [Vector3::select(by_area | weight.is_positive(), offset, vertex).length()]);
    });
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
    let layout = &meshes.topology().verts;
    let call = if method == LaplacianMethod::Uniform {
        meshes.over_edges(&UNIFORM_PULLS)
    } else {
        meshes.over_faces(&COTANGENT_PULLS)
    };
    let pulls = call?.run(&[layout.total(), 5])?;
    let call = LAPLACIAN_LENGTHS
        .call(meshes.device(), layout.total())
        .flag("by_area", method == LaplacianMethod::CotCurv);
    layout.mean_of_means(
        &call.data("pulls", &pulls).data("verts", meshes.checked_verts()?).run(&[layout.total()])?,
    )
}

formula! {
    static HINGE_LOSSES = differentiable("hinge_losses", |f| {
        let (hinge, verts) = (f.input::<Int, 4>("hinges"), f.table("verts"));
        let [start, end, first, second] = hinge.map(|vertex| Vector3::<Float>::from(verts.row(vertex)));
        let [first, second] = [first, second].map(|tip| (end - start).cross(tip - start).normalized());
        f.output("losses", [first.dot(second) + 1.0]);
    });
}

/// The mean of one minus the cosine between the normals of two faces that share an edge. It does not
/// depend on how faces are wound. It has shape `[]`.
pub fn mesh_normal_consistency<A: Data>(meshes: &Meshes<A>) -> Result<A> {
    let (hinges, device) = (meshes.topology().hinges()?, meshes.device());
    let call = HINGE_LOSSES.call(device, hinges.layout.total()).constant("hinges", &hinges.verts.on(device)?);
    hinges.layout.mean_of_means(&call.data("verts", meshes.checked_verts()?).run(&[hinges.layout.total()])?)
}
