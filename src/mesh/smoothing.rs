//! Smoothing that does not shrink (Taubin, 1995).

use crate::array::{Data, differentiable};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::{Real, Vector3};
use crate::{Meshes, Result};

/// For each vertex, the sum of the directions to its neighbours, and that of their inverse distances.
#[apply(differentiable!)]
fn taubin_sums(out: &mut Outputs, #[mirrored] edges: [Int; 2], verts: Table<Float, 3>) {
    let along = Vector3::from(verts.row(edges[1])) - Vector3::from(verts.row(edges[0]));
    let weight = Float::from(1.0).div_or_zero(along.length());
    let Vector3 { x, y, z } = along * weight;
    out.accumulate("sums", &[(edges[0], [x, y, z, weight]), (edges[1], [-x, -y, -z, weight])]);
}

#[apply(differentiable!)]
fn taubin_step(out: &mut Outputs, verts: [Float; 3], sums: [Float; 4], #[uniform] rate: Float) {
    out.store("moved", [0, 1, 2].map(|axis| verts[axis] + sums[axis].div_or_zero(sums[3]) * rate));
}

/// The options of [`taubin_smoothing`].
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

/// Moves each vertex toward its neighbours and back, with nearer ones weighing more. One without an edge stays.
pub fn taubin_smoothing<A: Data>(meshes: &Meshes<A>) -> Result<Meshes<A>> {
    taubin_smoothing_with(meshes, &TaubinOptions::default())
}

/// As [`taubin_smoothing`], with options.
pub fn taubin_smoothing_with<A: Data>(meshes: &Meshes<A>, options: &TaubinOptions) -> Result<Meshes<A>> {
    ensure!(
        options.rates.iter().all(|rate| rate.is_finite()),
        "rates",
        "must be finite, got {:?}",
        options.rates
    );
    let len = meshes.topology().verts.total();
    (0..options.iterations).flat_map(|_| options.rates).try_fold(meshes.clone(), |meshes, rate| {
        let edges = meshes.topology().edges()?;
        let verts = meshes.checked_verts()?;
        let sums = TaubinSumsArgs { edges: &edges.ends, verts }
            .call(meshes.device(), edges.layout.total())
            .run(&[len, 4])?;
        let moved = TaubinStepArgs { verts, sums: &sums, rate }.call(meshes.device(), len).run(&[len, 3])?;
        meshes.with_verts(&moved)
    })
}
