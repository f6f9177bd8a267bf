//! Smoothing that does not shrink (Taubin, 1995).

use crate::array::Data;
use crate::error::ensure;
use crate::formula::{Float, Int, formula};
use crate::math::{Real, Vector3};
use crate::{Meshes, Result};

formula! {
    /// For each vertex, the sum of the directions to its neighbours, and that of their nearnesses.
    static SUM_PULLS = differentiable("taubin_pulls", |f| {
        let (ends, verts) = (f.input::<Int, 2>("edges"), f.table("verts"));
        let along = Vector3::from(verts.row(ends[1])) - Vector3::from(verts.row(ends[0]));
        let nearness = Float::from(1.0).div_or_zero(along.length());
        let Vector3 { x, y, z } = along * nearness;
        f.accumulate("pulls", &[(ends[0], [x, y, z, nearness]), (ends[1], [-x, -y, -z, nearness])]);
    });
}

formula! {
    static MOVE = differentiable("taubin_step", |f| {
        let (vertex, pull, rate) = (f.input::<Float, 3>("verts"), f.input::<Float, 4>("pulls"), f.uniform::<Float>("rate"));
        f.output("moved", [0, 1, 2].map(|axis| vertex[axis] + pull[axis].div_or_zero(pull[3]) * rate));
    });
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
        let pulls = meshes.over_edges(&SUM_PULLS)?.run(&[len, 4])?;
        let call = MOVE.call(meshes.device(), len).float("rate", rate).data("verts", meshes.checked_verts()?);
        meshes.with_verts(&call.data("pulls", &pulls).run(&[len, 3])?)
    })
}
