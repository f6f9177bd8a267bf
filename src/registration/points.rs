//! The similarity between points that correspond (Umeyama, 1991).

use super::procrustes::nearest_rotations;
use crate::array::{Array, DType, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::math::Real;
use crate::spatial::Points;
use crate::structures::Ragged;
use crate::{PointSets, Result};

#[apply(differentiable!)]
fn ratio(out: &mut Outputs, above: Float, below: Float, #[uniform] otherwise: Float) {
    out.store("ratios", [below.is_positive().select(above.div_or_zero(below), otherwise)]);
}

/// `above / below`, or `otherwise` where `below` is 0.
pub(super) fn ratio_or<A: Data>(above: &A, below: &A, otherwise: f32) -> Result<A> {
    let shape = above.shape();
    RatioArgs { above, below, otherwise }.call(&above.location()?, shape.iter().product()).run(&shape)
}

/// Takes row vectors `x` to `scale * x · rotation + translation`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SimilarityTransform<A: Data = Array> {
    /// `[N, D, D]`.
    pub rotation: A,
    /// `[N, D]`.
    pub translation: A,
    /// `[N]`.
    pub scale: A,
}

impl<A: Data> SimilarityTransform<A> {
    /// From `[N, D, D]`, `[N, D]` and `[N]`.
    pub fn new(rotation: &A, translation: &A, scale: &A) -> Result<Self> {
        let [batch, dims] = ensure_shape("translation", translation, axes!["N", "D"])?;
        ensure_shape("rotation", rotation, axes![batch, dims, dims])?;
        ensure_shape("scale", scale, axes![batch])?;
        Ok(Self { rotation: rotation.share(), translation: translation.share(), scale: scale.share() })
    }

    /// Moves `points [N, P, D]`.
    pub fn transform_points(&self, points: &A) -> Result<A> {
        let [batch, dims] = ensure_shape("translation", &self.translation, axes!["N", "D"])?;
        ensure_shape("points", points, axes![batch, "P", dims])?;
        points
            .matmul(&self.rotation.mul(&self.scale.reshape(&[batch, 1, 1])?)?)?
            .add(&self.translation.reshape(&[batch, 1, dims])?)
    }

    /// Moves the packed `points [total, D]` of a batch, which are never padded.
    pub(super) fn transform_packed(&self, points: &A, layout: &Ragged) -> Result<A> {
        let matrices = layout.spread(&self.rotation.mul(&self.scale.reshape(&[layout.len(), 1, 1])?)?)?;
        let columns = points.reshape(&[layout.total(), points.shape()[1], 1])?;
        columns.mul(&matrices)?.sum_axis(1)?.add(&layout.spread(&self.translation)?)
    }
}

/// What an alignment may do besides turning and moving. By default, nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct AlignmentOptions {
    pub(super) estimate_scale: bool,
    pub(super) allow_reflection: bool,
}

impl AlignmentOptions {
    /// Sets whether it may scale.
    pub fn with_estimate_scale(self, estimate_scale: bool) -> Self {
        Self { estimate_scale, ..self }
    }

    /// Sets whether it may mirror.
    pub fn with_allow_reflection(self, allow_reflection: bool) -> Self {
        Self { allow_reflection, ..self }
    }
}

/// The transform that brings each point of `x` nearest to the same point of `y`, by least squares.
///
/// As in PyTorch3D, `weights [N, P]` weigh the centroids, and their squares the rest. Where the points do not
/// determine the rotation, as on a line, it is one of the best, and where they have no extent the scale is 1.
pub fn corresponding_points_alignment<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
    weights: Option<&A>,
) -> Result<SimilarityTransform<A>> {
    corresponding_points_alignment_with(x, y, weights, &AlignmentOptions::default())
}

/// As [`corresponding_points_alignment`], with options.
pub fn corresponding_points_alignment_with<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
    weights: Option<&A>,
    options: &AlignmentOptions,
) -> Result<SimilarityTransform<A>> {
    let (x, y) = (Points::new("x", x.into())?, Points::new("y", y.into())?);
    x.ensure_comparable("y", &y)?;
    let [ours, theirs] = [&x, &y].map(|points| Vec::from_iter(points.layout().lens()));
    ensure!(ours == theirs, "y", "has {theirs:?} points, but x has {ours:?}");
    align(&x, &y.packed, weights, *options)
}

/// `y` has a row for each of the packed `x`.
pub(super) fn align<A: Data>(
    x: &Points<A>,
    y: &A,
    weights: Option<&A>,
    options: AlignmentOptions,
) -> Result<SimilarityTransform<A>> {
    let (layout, dims, device) = (x.layout(), x.shapes.dims(), x.shapes.device());
    let (batch, rows) = (layout.len(), layout.total());
    let weights = match weights {
        None => A::from_array(&Array::full(&[rows, 1], 1.0, device)?)?,
        Some(weights) => {
            ensure_shape("weights", weights, axes![batch, x.width])?;
            ensure_weights(weights)?;
            layout.unpad(weights, device)?.reshape(&[rows, 1])?.cast(DType::F32)?
        }
    };
    let total = layout.sums(&weights)?;
    let shares = weights.mul(&layout.spread(&ratio_or(&total.affine(0.0, 1.0)?, &total, 0.0)?)?)?;
    let centered = |points: &A| -> Result<_> {
        let points = points.cast(DType::F32)?;
        let mean = layout.sums(&points.mul(&shares)?)?;
        Ok((points.sub(&layout.spread(&mean)?)?.mul(&shares)?, mean.reshape(&[batch, 1, dims])?))
    };
    let ((x, x_mean), (y, y_mean)) = (centered(&x.packed)?, centered(y)?);
    let covariance = layout.sums(&x.reshape(&[rows, dims, 1])?.mul(&y.reshape(&[rows, 1, dims])?)?)?;
    let rotation = nearest_rotations("points", &covariance, options.allow_reflection)?;
    let scale = match options.estimate_scale {
        true => ratio_or(
            &rotation.mul(&covariance)?.sum_axis(2)?.sum_axis(1)?,
            &layout.sums(&x.square()?)?.sum_axis(1)?,
            1.0,
        )?,
        false => total.affine(0.0, 1.0)?.reshape(&[batch])?,
    };
    let translation = y_mean
        .sub(&x_mean.matmul(&rotation)?.mul(&scale.reshape(&[batch, 1, 1])?)?)?
        .reshape(&[batch, dims])?;
    Ok(SimilarityTransform { rotation, translation, scale })
}

pub(super) fn ensure_weights(weights: &impl Data) -> Result<()> {
    let is_valid =
        weights.as_array()?.values::<f32>()?.iter().all(|weight| (0.0..=f32::MAX).contains(weight));
    ensure!(is_valid, "weights", "must be finite and at least 0");
    Ok(())
}
