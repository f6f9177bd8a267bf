//! Scores of how well two shapes or two arrays agree.

use super::chamfer::{paired, with_one_batch_size};
use crate::array::{Array, Data, differentiable, forward_only};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs};
use crate::math::Real;
use crate::spatial::Points;
use crate::structures::Ragged;
use crate::{BatchReduction, ChamferOptions, Norm, PointReduction, PointSets, Result, chamfer_distance_with};

/// The result of [`f_score`]. Each field holds `[N]` fractions from 0 to 1, which have no gradient.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FScore<A: Data = Array> {
    /// The fraction of the predicted points that are near a true one.
    pub precision: A,
    /// The fraction of the true points that are near a predicted one.
    pub recall: A,
    /// Their harmonic mean.
    pub f_score: A,
}

/// Stores 1 where a squared distance is below `limit`. A point without a nearest neighbour gets 0.
#[apply(forward_only!)]
fn is_near(out: &mut Outputs, #[guard] indices: Int, distances: Float, #[uniform] limit: Float) {
    out.store("near", [Float::from(1.0).keep_if(distances.less(limit), 0.0)]);
}

#[apply(forward_only!)]
fn harmonic_mean(out: &mut Outputs, a: Float, b: Float) {
    out.store("mean", [(a * b * 2.0).div_or_zero(a + b)]);
}

/// Unlike libtorch's square root, this has a finite gradient at zero.
#[apply(differentiable!)]
fn root_of_square(out: &mut Outputs, squares: Float) {
    out.store("roots", [squares.sqrt()]);
}

/// Measures what fraction of each side's points is nearer than `threshold` to the other side. The threshold is a
/// Euclidean distance, and is not squared. An empty cloud scores 0.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let points = |rows: &[[f32; 3]]| Array::from_rows(rows, &Device::cpu());
/// let scores = f_score(&points(&[[0.0; 3], [5.0; 3]])?, &points(&[[0.01; 3]])?, 0.1)?;
/// assert_eq!((scores.precision.item()?, scores.recall.item()?), (0.5, 1.0));
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `threshold` is negative or NaN, and otherwise as [`chamfer_distance`](crate::chamfer_distance) does.
pub fn f_score<'a, A: Data>(
    predicted: impl Into<PointSets<'a, A>>,
    truth: impl Into<PointSets<'a, A>>,
    threshold: f32,
) -> Result<FScore<A>> {
    ensure!(threshold >= 0.0, "threshold", "must be at least 0, got {threshold}");
    // A score is no part of a training step, so its points are checked at once even if they have gradients.
    let predicted = Points::new("x", predicted.into())?;
    let truth = Points::new("y", truth.into())?;
    let (predicted, truth) = with_one_batch_size(predicted, truth)?;

    let nearest = |from: &Points<A>, to: &Points<A>| -> Result<_> {
        let (indices, squares) = from.nearest(to, 1, Norm::L2)?;
        Ok(Distances { indices, squares: squares.as_array()?, layout: from.layout().clone() })
    };
    let scores = FScore::of(&nearest(&predicted, &truth)?, &nearest(&truth, &predicted)?, threshold)?;
    Ok(FScore {
        f_score: A::from_array(&scores.f_score)?,
        precision: A::from_array(&scores.precision)?,
        recall: A::from_array(&scores.recall)?,
    })
}

/// The distance from each packed point of one side to the nearest point or face of the other side.
pub(crate) struct Distances {
    /// The index of what is nearest, or -1 where the other side is empty.
    pub(crate) indices: Array,
    /// The squared distances.
    pub(crate) squares: Array,
    pub(crate) layout: Ragged,
}

impl Distances {
    /// `[N]`: the fraction of each element's points that are nearer than `threshold`.
    fn share_within(&self, threshold: f32) -> Result<Array> {
        let count = self.indices.len();
        let args =
            IsNearArgs { indices: &self.indices, distances: &self.squares, limit: threshold * threshold };
        let near = args.call(self.indices.device(), count).run(&[count])?;

        // A true division gives exactly 1 where all are near, which a product with a reciprocal does not.
        let lens = Vec::from_iter(self.layout.lens().map(|len| len.max(1) as f32));
        self.layout.sums(&near)?.div(&Array::from_slice(&lens, &[lens.len()], near.device())?)
    }
}

impl FScore {
    /// Computes the scores from the distances in both directions.
    pub(crate) fn of(from_predicted: &Distances, from_truth: &Distances, threshold: f32) -> Result<Self> {
        let precision = from_predicted.share_within(threshold)?;
        let recall = from_truth.share_within(threshold)?;
        let f_score = HarmonicMeanArgs { a: &precision, b: &recall }
            .call(recall.device(), recall.len())
            .run(recall.shape())?;
        Ok(Self { precision, recall, f_score })
    }
}

/// `[N]`: the greatest Euclidean distance, not squared, from a point of either side to the other side.
/// An empty cloud gives 0.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let points = |rows: &[[f32; 3]]| Array::from_rows(rows, &Device::cpu());
/// let distance = ferro3d::hausdorff_distance(&points(&[[0.0; 3], [3.0, 4.0, 0.0]])?, &points(&[[0.0; 3]])?)?;
/// assert!((distance.item()? - 5.0).abs() < 1e-5);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails as [`chamfer_distance`](crate::chamfer_distance) does.
pub fn hausdorff_distance<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
) -> Result<A> {
    let options = ChamferOptions::default()
        .with_point_reduction(PointReduction::Max)
        .with_batch_reduction(BatchReduction::None);
    let squares = chamfer_distance_with(x, y, &options)?.loss;
    square_roots(&squares)
}

/// The chamfer-L1 of papers on reconstruction: half the mean Euclidean distance from `x` to `y`, plus half that from `y`
/// to `x`, averaged over the batch. The result is one number, with gradients. Each side is `[N, P, D]`, or any other
/// form of [`PointSets`].
///
/// Its distances are not squared. [`Norm::L1`] is something else, which sums the differences along the axes.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let points = |rows: &[[f32; 3]]| Array::from_rows(rows, &Device::cpu());
/// let distance = ferro3d::chamfer_l1_distance(&points(&[[0.0; 3]])?, &points(&[[3.0, 4.0, 0.0]])?)?;
/// assert!((distance.item()? - 5.0).abs() < 1e-5);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails as [`chamfer_distance`](crate::chamfer_distance) does.
pub fn chamfer_l1_distance<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
) -> Result<A> {
    let (x, y) = paired(x.into(), y.into())?;
    let one_way = |from: &Points<A>, to: &Points<A>| {
        let (_, squares) = from.nearest(to, 1, Norm::L2)?;
        from.layout().mean_of_means(&square_roots(&squares.reshape(&[from.layout().total()])?)?)
    };
    one_way(&x, &y)?.add(&one_way(&y, &x)?)?.affine(0.5, 0.0)
}

/// Takes the square roots of `squares [M]`, with a gradient that is finite at zero.
pub(crate) fn square_roots<A: Data>(squares: &A) -> Result<A> {
    RootOfSquareArgs { squares }.call(&squares.location()?, squares.shape()[0]).run(&squares.shape())
}

/// The mean absolute difference of two arrays of one shape.
///
/// # Errors
///
/// Fails if the shapes or the devices differ.
pub fn l1_loss<A: Data>(input: &A, target: &A) -> Result<A> {
    difference(input, target)?.abs()?.mean()
}

/// The mean squared difference of two arrays of one shape.
///
/// # Errors
///
/// Fails if the shapes or the devices differ.
pub fn mse_loss<A: Data>(input: &A, target: &A) -> Result<A> {
    difference(input, target)?.square()?.mean()
}

/// Subtracts two arrays of exactly one shape, since broadcasting would silently compare the wrong values.
fn difference<A: Data>(input: &A, target: &A) -> Result<A> {
    ensure!(
        input.shape() == target.shape(),
        "target",
        "has shape {:?}, but input has {:?}",
        target.shape(),
        input.shape()
    );
    input.sub(target)
}
