//! The least-squares similarity transform between corresponding points (Umeyama, 1991).

use super::procrustes::nearest_rotations;
use crate::array::{Array, DType, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::math::Real;
use crate::spatial::Points;
use crate::structures::Ragged;
use crate::{PointSets, Pointclouds, Result};

#[apply(differentiable!)]
fn ratio(out: &mut Outputs, above: Float, below: Float, #[uniform] otherwise: Float) {
    out.store("ratios", [below.is_positive().select(above.div_or_zero(below), otherwise)]);
}

/// Returns `above / below`, or `otherwise` where `below` is not above 0.
pub(super) fn ratio_or<A: Data>(above: &A, below: &A, otherwise: f32) -> Result<A> {
    let shape = above.shape();
    RatioArgs { above, below, otherwise }.call(&above.location()?, shape.iter().product()).run(&shape)
}

/// A batch of transforms, each of which takes a row vector `x` to `scale * x · rotation + translation`.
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
    /// Makes the transforms from `rotation [N, D, D]`, `translation [N, D]` and `scale [N]`.
    ///
    /// # Errors
    ///
    /// Fails if the shapes disagree.
    pub fn new(rotation: &A, translation: &A, scale: &A) -> Result<Self> {
        let [batch, dims] = ensure_shape("translation", translation, axes!["N", "D"])?;
        ensure_shape("rotation", rotation, axes![batch, dims, dims])?;
        ensure_shape("scale", scale, axes![batch])?;
        Ok(Self { rotation: rotation.share(), translation: translation.share(), scale: scale.share() })
    }

    /// Transforms `points [N, P, D]`.
    ///
    /// # Errors
    ///
    /// Fails if the points have another batch size, number of dimensions or device than the transforms.
    pub fn transform_points(&self, points: &A) -> Result<A> {
        let [batch, dims] = ensure_shape("translation", &self.translation, axes!["N", "D"])?;
        ensure_shape("points", points, axes![batch, "P", dims])?;
        let matrices = self.rotation.mul(&self.scale.reshape(&[batch, 1, 1])?)?;
        points.matmul(&matrices)?.add(&self.translation.reshape(&[batch, 1, dims])?)
    }

    /// Transforms each cloud's points, and rotates its normals.
    ///
    /// # Errors
    ///
    /// Fails if the clouds have another batch size or device than the transforms, or if those are not in 3 dimensions.
    pub fn transform_clouds(&self, clouds: &Pointclouds<A>) -> Result<Pointclouds<A>> {
        let layout = clouds.layout();
        ensure_shape("rotation", &self.rotation, axes![layout.len(), 3, 3])?;
        ensure_shape("translation", &self.translation, axes![layout.len(), 3])?;
        let moved = clouds.with_points(&self.transform_packed(clouds.points_packed(), layout)?)?;
        match clouds.normals_packed() {
            Some(normals) => moved.with_normals(&multiply_packed(normals, &self.rotation, layout)?),
            None => Ok(moved),
        }
    }

    /// Transforms the packed `points [total, D]` of a batch, without padding them.
    pub(super) fn transform_packed(&self, points: &A, layout: &Ragged) -> Result<A> {
        let matrices = self.rotation.mul(&self.scale.reshape(&[layout.len(), 1, 1])?)?;
        multiply_packed(points, &matrices, layout)?.add(&layout.spread(&self.translation)?)
    }
}

/// Multiplies each of the packed `rows [total, D]` by the one of `matrices [N, D, D]` that belongs to its batch element.
fn multiply_packed<A: Data>(rows: &A, matrices: &A, layout: &Ragged) -> Result<A> {
    let columns = rows.reshape(&[layout.total(), rows.shape()[1], 1])?;
    columns.mul(&layout.spread(matrices)?)?.sum_axis(1)
}

/// What an alignment may do besides rotating and translating. By default it neither scales nor mirrors.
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

/// Finds the transform that brings each point of `x` nearest to the point of `y` with the same index, by least
/// squares.
///
/// As in PyTorch3D, `weights [N, P]` weigh the centroids, and their squares weigh the covariance. If the points do
/// not determine the rotation, as when they lie on a line, the result is one of the best rotations. If they have no
/// extent, the scale is 1.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let x: Array = Rng::new(0).uniform(&[1, 10, 3], &Device::cpu())?;
/// let y = x.affine(1.0, 2.0)?;
///
/// let transform = ferro3d::corresponding_points_alignment(&x, &y, None)?;
/// assert!(l1_loss(&transform.transform_points(&x)?, &y)?.item()? < 1e-4);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `x` and `y` differ in device, dimensions or numbers of points, if a point is not finite, or if the
/// weights have another shape or a value that is negative or not finite.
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

/// Runs Umeyama's method on the device, with gradients. `y` has a row for each packed point of `x`.
pub(super) fn align<A: Data>(
    x: &Points<A>,
    y: &A,
    weights: Option<&A>,
    options: AlignmentOptions,
) -> Result<SimilarityTransform<A>> {
    let layout = x.layout();
    let dims = x.shapes.dims();
    let device = x.shapes.device();
    let batch = layout.len();
    let rows = layout.total();

    let weights = match weights {
        None => A::from_array(&Array::full(&[rows, 1], 1.0, device)?)?,
        Some(weights) => {
            ensure_shape("weights", weights, axes![batch, x.width])?;
            ensure_weights(weights)?;
            layout.unpad(weights, device)?.reshape(&[rows, 1])?.cast(DType::F32)?
        }
    };

    // Scale the weights so that those of each batch element sum to 1.
    let total = layout.sums(&weights)?;
    let ones = || total.affine(0.0, 1.0);
    let inverse_total = ratio_or(&ones()?, &total, 0.0)?;
    let weights = weights.mul(&layout.spread(&inverse_total)?)?;

    // Gives the weighted offsets from the centroid, and the centroid.
    let centered = |points: &A| -> Result<_> {
        let points = points.cast(DType::F32)?;
        let mean = layout.sums(&points.mul(&weights)?)?;
        let offsets = points.sub(&layout.spread(&mean)?)?.mul(&weights)?;
        Ok((offsets, mean.reshape(&[batch, 1, dims])?))
    };
    let (x, x_mean) = centered(&x.packed)?;
    let (y, y_mean) = centered(y)?;
    let covariance = layout.sums(&x.reshape(&[rows, dims, 1])?.mul(&y.reshape(&[rows, 1, dims])?)?)?;

    let rotation = nearest_rotations("points", &covariance, options.allow_reflection)?;
    let scale = if options.estimate_scale {
        let agreement = rotation.mul(&covariance)?.sum_axis(2)?.sum_axis(1)?;
        let x_spread = layout.sums(&x.square()?)?.sum_axis(1)?;
        ratio_or(&agreement, &x_spread, 1.0)?
    } else {
        ones()?.reshape(&[batch])?
    };
    let moved_mean = x_mean.matmul(&rotation)?.mul(&scale.reshape(&[batch, 1, 1])?)?;
    let translation = y_mean.sub(&moved_mean)?.reshape(&[batch, dims])?;
    Ok(SimilarityTransform { rotation, translation, scale })
}

/// Checks on the host that every weight is finite and not negative.
pub(super) fn ensure_weights(weights: &impl Data) -> Result<()> {
    let is_valid =
        weights.as_array()?.values::<f32>()?.iter().all(|weight| (0.0..=f32::MAX).contains(weight));
    ensure!(is_valid, "weights", "must be finite and at least 0");
    Ok(())
}
