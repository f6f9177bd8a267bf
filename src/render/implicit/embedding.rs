//! The positional encoding of NeRF (Mildenhall and others, 2020).

use crate::Result;
use crate::array::{Data, Param};
use crate::error::ensure;

/// The most frequencies allowed. At higher ones, neighbouring `f32` inputs are more than a whole period apart.
const MAX_FUNCTIONS: usize = 64;

/// The positional encoding of NeRF: the sines and cosines of each input at several frequencies.
///
/// ```
/// use ferro3d::{Array, Device, HarmonicEmbedding};
///
/// let embedding = HarmonicEmbedding::new(4);
/// let encoded = embedding.forward(&Array::zeros(&[10, 3], &Device::cpu())?)?;
/// assert_eq!(encoded.shape(), [10, embedding.output_dim(3)]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct HarmonicEmbedding {
    functions: usize,
    omega_0: f32,
    logspace: bool,
    append_input: bool,
}

impl HarmonicEmbedding {
    /// An embedding with `functions` frequencies, which are 1, 2, 4 and so on, and with the input appended.
    pub fn new(functions: usize) -> Self {
        Self { functions, omega_0: 1.0, logspace: true, append_input: true }
    }

    /// Sets the lowest frequency, by which all are multiplied.
    pub fn with_omega_0(self, omega_0: f32) -> Self {
        Self { omega_0, ..self }
    }

    /// Sets whether each frequency is twice the one before, which is the default. Otherwise they are evenly spaced over
    /// the same range.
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

    /// Encodes `x [..., D]`. The last axis of the result holds all sines, then all cosines, and then the input. Within
    /// the sines and the cosines, the frequency varies fastest.
    ///
    /// # Errors
    ///
    /// Fails if there are more than 64 frequencies, or if `x` has no axes.
    pub fn forward<A: Data>(&self, x: &A) -> Result<A> {
        self.embed(x, None)
    }

    /// The mean of [`forward`](Self::forward) over Gaussians with these variances, as in Mip-NeRF.
    ///
    /// # Errors
    ///
    /// Fails as [`forward`](Self::forward) does, and also if `variances` does not have the shape of `x`.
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

    fn frequencies(&self) -> Vec<f32> {
        let highest = 2f32.powi(self.functions as i32 - 1);
        let intervals = self.functions.max(2) as f32 - 1.0;
        let multiple = |index: usize| {
            if self.logspace {
                2f32.powi(index as i32)
            } else {
                1.0 + (highest - 1.0) * index as f32 / intervals
            }
        };
        (0..self.functions).map(|index| self.omega_0 * multiple(index)).collect()
    }

    fn embed<A: Data>(&self, x: &A, variances: Option<&A>) -> Result<A> {
        let functions = self.functions;
        let mut shape = x.shape();
        ensure!(functions <= MAX_FUNCTIONS, "functions", "must be at most {MAX_FUNCTIONS}, got {functions}");
        ensure!(!shape.is_empty(), "x", "expected shape [..., D], got []");

        let frequencies: A = Param::host(&self.frequencies(), &[functions]).on(&x.location()?)?;
        let last_axis = shape.len() - 1;
        let column_shape = [&shape[..], &[1]].concat();
        shape[last_axis] *= functions;
        let outer_product =
            |values: &A, factors: &A| values.reshape(&column_shape)?.mul(factors)?.reshape(&shape);

        let phases = outer_product(x, &frequencies)?;
        let mut sines = phases.sin()?;
        let mut cosines = phases.cos()?;
        if let Some(variances) = variances {
            // Averaging over a Gaussian scales a sinusoid by exp(-variance * frequency² / 2).
            let attenuation = outer_product(variances, &frequencies.square()?.affine(-0.5, 0.0)?)?.exp()?;
            sines = sines.mul(&attenuation)?;
            cosines = cosines.mul(&attenuation)?;
        }

        let mut parts = vec![&sines, &cosines];
        if self.append_input {
            parts.push(x);
        }
        A::concat(&parts, last_axis)
    }
}
