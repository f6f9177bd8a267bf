//! Taubin smoothing, which alternates shrinking and inflating steps so that a mesh keeps its size (Taubin, 1995).

use crate::array::{Data, differentiable};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::{Real, Vector3};
use crate::{Meshes, Result};

/// Sums, for each vertex, the unit directions to its neighbours and their inverse distances. The quotient of the two
/// is the offset to the neighbours' weighted centre.
#[apply(differentiable!)]
fn taubin_sums(out: &mut Outputs, #[mirrored] edges: [Int; 2], verts: Table<Float, 3>) {
    let along = Vector3::from(verts.row(edges[1])) - Vector3::from(verts.row(edges[0]));
    let weight = Float::from(1.0).div_or_zero(along.length());
    let Vector3 { x, y, z } = along * weight;
    out.accumulate("sums", &[(edges[0], [x, y, z, weight]), (edges[1], [-x, -y, -z, weight])]);
}

/// Moves each vertex by `rate` times the offset to its neighbours' weighted centre.
#[apply(differentiable!)]
fn taubin_step(out: &mut Outputs, verts: [Float; 3], sums: [Float; 4], #[uniform] rate: Float) {
    out.store("moved", [0, 1, 2].map(|axis| verts[axis] + sums[axis].div_or_zero(sums[3]) * rate));
}

/// The options of [`taubin_smoothing_with`].
#[derive(Clone, Copy, Debug)]
pub struct TaubinOptions {
    rates: [f32; 2],
    iterations: usize,
}

impl Default for TaubinOptions {
    fn default() -> Self {
        Self { rates: [0.53, -0.53], iterations: 10 }
    }
}

impl TaubinOptions {
    /// Sets the step toward the neighbours, and the negative one that follows. The defaults are 0.53 and -0.53.
    pub fn with_rates(self, lambda: f32, mu: f32) -> Self {
        Self { rates: [lambda, mu], ..self }
    }

    /// Sets the number of pairs of steps. The default is 10.
    pub fn with_iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }
}

/// Smooths meshes without shrinking them much. Each iteration moves every vertex toward its neighbours and then away
/// from them, with nearer neighbours weighing more. A vertex without an edge stays where it is.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let sphere = ico_sphere(2, &device)?;
/// let noise: Array = Rng::new(0).normal(&[162, 3], &device)?;
/// let rough = sphere.with_verts(&sphere.verts_packed().add_scaled(&noise, 0.03)?)?;
///
/// let smooth = ferro3d::taubin_smoothing(&rough)?;
/// assert!(mesh_normal_consistency(&smooth)?.item()? < mesh_normal_consistency(&rough)?.item()?);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn taubin_smoothing<A: Data>(meshes: &Meshes<A>) -> Result<Meshes<A>> {
    taubin_smoothing_with(meshes, &TaubinOptions::default())
}

/// As [`taubin_smoothing`], with options.
///
/// # Errors
///
/// Fails if a rate is not finite.
pub fn taubin_smoothing_with<A: Data>(meshes: &Meshes<A>, options: &TaubinOptions) -> Result<Meshes<A>> {
    ensure!(
        options.rates.iter().all(|rate| rate.is_finite()),
        "rates",
        "must be finite, got {:?}",
        options.rates
    );

    let mut meshes = meshes.clone();
    for _ in 0..options.iterations {
        for rate in options.rates {
            meshes = laplacian_step(&meshes, rate)?;
        }
    }
    Ok(meshes)
}

/// Takes one step of Laplacian smoothing. A negative `rate` inflates the meshes.
fn laplacian_step<A: Data>(meshes: &Meshes<A>, rate: f32) -> Result<Meshes<A>> {
    let device = meshes.device();
    let len = meshes.topology().verts.total();
    let edges = meshes.topology().edges()?;
    let verts = meshes.checked_verts()?;

    let sums =
        TaubinSumsArgs { edges: &edges.ends, verts }.call(device, edges.layout.total()).run(&[len, 4])?;
    let moved = TaubinStepArgs { verts, sums: &sums, rate }.call(device, len).run(&[len, 3])?;
    meshes.with_verts(&moved)
}
