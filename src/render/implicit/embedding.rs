//! The positional encoding of NeRF (Mildenhall and others, 2020).

use crate::Result;
use crate::array::{Data, Param};
use crate::error::ensure;

/// Beyond this, a step of `f32` in the input is more than a whole turn.
const MAX_FUNCTIONS: usize = 64;

/// Sines and cosines of each input at several frequencies.
#[derive(Clone, Copy, Debug)]
pub struct HarmonicEmbedding {
    functions: usize,
    omega_0: f32,
    logspace: bool,
    append_input: bool,
}

impl HarmonicEmbedding {
    /// With the frequencies 1, 2, 4 and so on, and the input appended.
    pub fn new(functions: usize) -> Self {
        Self { functions, omega_0: 1.0, logspace: true, append_input: true }
    }

    /// Sets the lowest frequency, by which all are multiplied.
    pub fn with_omega_0(self, omega_0: f32) -> Self {
        Self { omega_0, ..self }
    }

    /// Without it, the frequencies are evenly spaced over the same range.
    pub fn with_logspace(self, logspace: bool) -> Self {
        Self { logspace, ..self }
    }

    /// Sets whether the input comes last in the result.
    pub fn with_append_input(self, append_input: bool) -> Self {
        Self { append_input, ..self }
    }

    /// The length of the result's last axis.
    pub fn output_dim(&self, input_dim: usize) -> usize {
        input_dim * (2 * self.functions + usize::from(self.append_input))
    }

    /// From `[..., D]` to all sines, all cosines, and then the input. Frequencies vary fastest.
    pub fn forward<A: Data>(&self, x: &A) -> Result<A> {
        self.embed(x, None)
    }

    /// The mean of [`forward`](Self::forward) over Gaussians with these variances, as in Mip-NeRF.
    pub fn forward_integrated<A: Data>(&self, x: &A, variances: &A) -> Result<A> {
        ensure!(
            x.shape() == variances.shape(),
            "variances",
            "expected shape {:?}, got {:?}",
            x.shape(),
            variances.shape()
        );
        self.embed(x, Some(variances))
    }

    fn embed<A: Data>(&self, x: &A, variances: Option<&A>) -> Result<A> {
        let (Self { functions, omega_0, logspace, append_input }, mut shape) = (*self, x.shape());
        ensure!(functions <= MAX_FUNCTIONS, "functions", "must be at most {MAX_FUNCTIONS}, got {functions}");
        ensure!(!shape.is_empty(), "x", "expected shape [..., D], got []");
        let (column, last, steps) =
            ([&shape[..], &[1]].concat(), shape.len() - 1, functions.max(2) as f32 - 1.0);
        let highest = 2f32.powi(functions as i32 - 1);
        let frequency = |at: usize| {
            omega_0 * if logspace { 2f32.powi(at as i32) } else { 1.0 + (highest - 1.0) * at as f32 / steps }
        };
        let frequencies: A =
            Param::host(&Vec::from_iter((0..functions).map(frequency)), &[functions]).on(&x.location()?)?;
        shape[last] *= functions;
        let times = |values: &A, factors: &A| values.reshape(&column)?.mul(factors)?.reshape(&shape);
        let phases = times(x, &frequencies)?;
        let mut parts = vec![phases.sin()?, phases.cos()?];
        if let Some(variances) = variances {
            let fading = times(variances, &frequencies.square()?.affine(-0.5, 0.0)?)?.exp()?;
            parts = vec![parts[0].mul(&fading)?, parts[1].mul(&fading)?];
        }
        A::concat(&Vec::from_iter(parts.iter().chain(append_input.then_some(x))), last)
    }
}
