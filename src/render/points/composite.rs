//! The ways to merge the points at a pixel.

use crate::Result;
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::formula::{Float, Int, Outputs, element_index};
use crate::primitives::{Running, running};
use crate::render::blend::{LayerValues, sum_layers};

/// A smaller sum of weights counts as this one.
const LEAST_TOTAL: f32 = 1e-4;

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
fn layer_transmittance(out: &mut Outputs, #[guard] ids: Int, weights: Float) {
    out.store_or("transmittance", [-weights + 1.0], 1.0);
}

#[apply(differentiable!)]
fn sum_weights(out: &mut Outputs, #[guard] ids: Int, weights: Float, #[uniform] layers: Int) {
    out.accumulate("totals", &[(element_index() / layers, [weights])]);
}

impl Compositor {
    /// The caller vouches for the shapes and the indices.
    pub(super) fn apply<A: Data>(self, idx: &Array, weights: &A, features: &A) -> Result<A> {
        let sum = |weights: &A| sum_layers(idx, weights, LayerValues::OfPoints(features));
        match self {
            Self::Alpha => {
                let of_layers = LayerTransmittanceArgs { ids: idx, weights }
                    .call(idx.device(), idx.len())
                    .run(idx.shape())?;
                sum(&weights.mul(&running(Running::Product, &of_layers)?)?)
            }
            Self::NormWeighted => {
                let args = SumWeightsArgs { ids: idx, weights, layers: idx.shape()[3] };
                let totals = args.call(idx.device(), idx.len()).run(&[&idx.shape()[..3], &[1]].concat())?;
                sum(weights)?.div(&totals.clamp(LEAST_TOTAL, f32::MAX)?)
            }
            Self::WeightedSum => sum(weights),
        }
    }

    fn checked<A: Data>(self, idx: &A, weights: &A, features: &A) -> Result<A> {
        let [n, h, w, k] = ensure_shape("idx", idx, axes!["N", "H", "W", "K"])?;
        ensure_shape("weights", weights, axes![n, h, w, k])?;
        let (idx, [points, _]) = (idx.as_array()?, ensure_shape("features", features, axes!["P", "C"])?);
        idx.ensure_indices("idx", points)?;
        self.apply(&idx, weights, features)
    }
}

/// `[N, H, W, C]`: the `features [P, C]` at `idx [N, H, W, K]`, laid over each other from the last layer
/// to the first with `weights [N, H, W, K]` as their opacities. Layers whose index is -1 are skipped.
///
/// The axes are in the order of [`PointFragments`](crate::PointFragments), where PyTorch3D wants them
/// permuted. Checking the indices makes the host wait for the device.
pub fn alpha_composite<A: Data>(idx: &A, weights: &A, features: &A) -> Result<A> {
    Compositor::Alpha.checked(idx, weights, features)
}

/// The weighted mean of each pixel's features, with the arguments of [`alpha_composite`].
pub fn norm_weighted_sum<A: Data>(idx: &A, weights: &A, features: &A) -> Result<A> {
    Compositor::NormWeighted.checked(idx, weights, features)
}

/// The weighted sum of each pixel's features, with the arguments of [`alpha_composite`].
pub fn weighted_sum<A: Data>(idx: &A, weights: &A, features: &A) -> Result<A> {
    Compositor::WeightedSum.checked(idx, weights, features)
}
