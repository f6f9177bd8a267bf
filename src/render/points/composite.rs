//! The ways to merge the points at a pixel.

use crate::Result;
use crate::array::{Array, Data, Running, ensure_shape, running};
use crate::formula::{Float, Formula, formula};
use crate::render::blend::{LayerValues, pixel_of_fragment, sum_layers};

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

formula! {
    static LET_THROUGH = differentiable("let_through", |f| {
        f.guard("ids");
        let [alpha] = f.input::<Float, 1>("weights");
        f.output_or("clear", [-alpha + 1.0], 1.0);
    });
}

formula! {
    static SUM_WEIGHTS = differentiable("sum_weights", |f| {
        f.guard("ids");
        let (weight, (pixel, _)) = (f.input::<Float, 1>("weights"), pixel_of_fragment(f));
        f.accumulate("totals", &[(pixel, weight)]);
    });
}

impl Compositor {
    /// The caller vouches for the shapes and the indices.
    pub(super) fn apply<A: Data>(self, idx: &Array, weights: &A, features: &A) -> Result<A> {
        let sum = |weights: &A| sum_layers(idx, weights, LayerValues::OfPoints(features));
        let call = |formula: &'static Formula| {
            formula.call(idx.device(), idx.len()).constant("ids", idx).data("weights", weights)
        };
        match self {
            Self::Alpha => {
                sum(&weights.mul(&running(Running::Product, &call(&LET_THROUGH).run(idx.shape())?)?)?)
            }
            Self::NormWeighted => {
                let totals = call(&SUM_WEIGHTS)
                    .int("layers", idx.shape()[3])
                    .run(&[&idx.shape()[..3], &[1]].concat())?;
                sum(weights)?.div(&totals.clamp(LEAST_TOTAL, f32::MAX)?)
            }
            Self::WeightedSum => sum(weights),
        }
    }

    fn checked<A: Data>(self, idx: &A, weights: &A, features: &A) -> Result<A> {
        let [n, h, w, k] = ensure_shape("idx", idx, ["N", "H", "W", "K"])?.map(|len| len.to_string());
        ensure_shape("weights", weights, [&n, &h, &w, &k])?;
        let (idx, [points, _]) = (idx.as_array()?, ensure_shape("features", features, ["P", "C"])?);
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
