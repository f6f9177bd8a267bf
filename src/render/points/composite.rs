//! The ways to merge the points at a pixel.

use crate::Result;
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::formula::{Float, Int, Outputs, element_index};

use crate::render::blend::{LayerValues, over_weights, sum_layers};

/// The least divisor of a weighted mean, which keeps the mean finite in an empty pixel.
const MIN_TOTAL_WEIGHT: f32 = 1e-4;

/// How a [`PointsRenderer`](crate::PointsRenderer) merges the points at a pixel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compositor {
    /// By [`alpha_composite`].
    #[default]
    Alpha,
    /// By [`norm_weighted_sum`].
    NormWeighted,
    /// By [`weighted_sum`].
    WeightedSum,
}

#[apply(differentiable!)]
fn sum_weights(out: &mut Outputs, #[guard] ids: Int, weights: Float, #[uniform] layers: Int) {
    out.accumulate("totals", &[(element_index() / layers, [weights])]);
}

impl Compositor {
    /// Merges the layers without checking the shapes or the indices.
    pub(super) fn apply<A: Data>(self, idx: &Array, weights: &A, features: &A) -> Result<A> {
        let sum = |weights: &A| sum_layers(idx, weights, LayerValues::OfPoints(features));
        match self {
            Self::Alpha => sum(&over_weights(idx, weights)?),
            Self::NormWeighted => {
                let args = SumWeightsArgs { ids: idx, weights, layers: idx.shape()[3] };
                let totals = args.call(idx.device(), idx.len()).run(&[&idx.shape()[..3], &[1]].concat())?;
                sum(weights)?.div(&totals.clamp(MIN_TOTAL_WEIGHT, f32::MAX)?)
            }
            Self::WeightedSum => sum(weights),
        }
    }

    fn check_and_apply<A: Data>(self, idx: &A, weights: &A, features: &A) -> Result<A> {
        let [n, h, w, k] = ensure_shape("idx", idx, axes!["N", "H", "W", "K"])?;
        ensure_shape("weights", weights, axes![n, h, w, k])?;
        let idx = idx.as_array()?;
        let [points, _] = ensure_shape("features", features, axes!["P", "C"])?;
        idx.ensure_indices("idx", points)?;
        self.apply(&idx, weights, features)
    }
}

/// Composites the `features [P, C]` at `idx [N, H, W, K]` with the "over" operator, into `[N, H, W, C]`.
///
/// The first layer is in front, and `weights [N, H, W, K]` are the opacities. Layers whose index is -1 are skipped. The
/// axes are in the order of [`PointFragments`](crate::PointFragments), where PyTorch3D wants them permuted. Checking
/// the indices makes the host wait for the device.
///
/// ```
/// use ferro3d::{Array, Device, alpha_composite};
///
/// let device = Device::cpu();
/// let idx = Array::from_slice::<i32>(&[0, 1], &[1, 1, 1, 2], &device)?;
/// let weights = Array::full(&[1, 1, 1, 2], 0.5, &device)?;
/// let features = Array::from_rows(&[[1.0, 0.0], [0.0, 1.0]], &device)?;
/// assert_eq!(alpha_composite(&idx, &weights, &features)?.to_vec::<f32>()?, [0.5, 0.25]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the shapes do not match, or if `idx` holds anything but integers from -1 to P - 1.
pub fn alpha_composite<A: Data>(idx: &A, weights: &A, features: &A) -> Result<A> {
    Compositor::Alpha.check_and_apply(idx, weights, features)
}

/// The weighted mean of each pixel's features, with the arguments and the errors of [`alpha_composite`].
pub fn norm_weighted_sum<A: Data>(idx: &A, weights: &A, features: &A) -> Result<A> {
    Compositor::NormWeighted.check_and_apply(idx, weights, features)
}

/// The weighted sum of each pixel's features, with the arguments and the errors of [`alpha_composite`].
pub fn weighted_sum<A: Data>(idx: &A, weights: &A, features: &A) -> Result<A> {
    Compositor::WeightedSum.check_and_apply(idx, weights, features)
}
