//! Scores of how well two shapes or two arrays agree.

use super::chamfer::paired;
use crate::array::{Array, Data};
use crate::error::ensure;
use crate::formula::{Float, formula};
use crate::math::Real;
use crate::spatial::Points;
use crate::{BatchReduction, ChamferOptions, Norm, PointReduction, PointSets, Result, chamfer_distance_with};

/// The result of [`f_score`]: `[N]` shares from 0 to 1, which have no gradient.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FScore<A: Data = Array> {
    /// The share of the predicted points that are near a true one.
    pub precision: A,
    /// The share of the true points that are near a predicted one.
    pub recall: A,
    /// Their harmonic mean.
    pub f_score: A,
}

formula! {
    static IS_NEAR = forward_only("is_near", |f| {
        f.guard("indices");
        let [distance] = f.input::<Float, 1>("distances");
        let is_near = distance.less(f.uniform("limit"));
        f.output("near", [Float::from(1.0).keep_if(is_near, 0.0)]);
    });
}

formula! {
    static HARMONIC_MEAN = forward_only("harmonic_mean", |f| {
        let ([a], [b]) = (f.input::<Float, 1>("a"), f.input::<Float, 1>("b"));
        f.output("mean", [(a * b * 2.0).div_or_zero(a + b)]);
    });
}

formula! {
    static ROOT = differentiable("root_of_square", |f| {
        // Unlike libtorch's square root, this has a finite gradient at zero.
        let [square] = f.input::<Float, 1>("squares");
        f.output("roots", [square.sqrt()]);
    });
}

/// How many points of each side are nearer than `threshold`, a plain Euclidean distance, to the other
/// side. An empty cloud scores 0.
///
/// ```
/// use ferro3d::{Array, Device, f_score};
///
/// let points = |rows: &[[f32; 3]]| Array::from_rows(rows, &Device::cpu());
/// let scores = f_score(&points(&[[0.0; 3], [5.0; 3]])?, &points(&[[0.01; 3]])?, 0.1)?;
/// assert_eq!((scores.precision.item()?, scores.recall.item()?), (0.5, 1.0));
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn f_score<'a, A: Data>(
    predicted: impl Into<PointSets<'a, A>>,
    truth: impl Into<PointSets<'a, A>>,
    threshold: f32,
) -> Result<FScore<A>> {
    ensure!(threshold >= 0.0, "threshold", "must be at least 0, got {threshold}");
    let (predicted, truth) = paired(predicted.into(), truth.into())?;
    let share_near = |from: &Points<A>, to: &Points<A>| {
        let (indices, distances) = from.nearest(to, 1, Norm::L2)?;
        let call = IS_NEAR
            .call::<Array>(indices.device(), indices.len())
            .constant("indices", &indices)
            .float("limit", threshold * threshold);
        from.layout().means(&call.constant("distances", &distances.as_array()?).run(&[indices.len()])?)
    };
    let (precision, recall) = (share_near(&predicted, &truth)?, share_near(&truth, &predicted)?);
    let call =
        HARMONIC_MEAN.call(recall.device(), recall.len()).constant("a", &precision).constant("b", &recall);
    Ok(FScore {
        f_score: call.run(recall.shape())?,
        precision: A::from_array(&precision)?,
        recall: A::from_array(&recall)?,
    })
}

/// `[N]`: the greatest Euclidean distance, not squared, from a point of either side to the other side.
/// An empty cloud gives 0.
pub fn hausdorff_distance<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
) -> Result<A> {
    let options = ChamferOptions::default()
        .with_point_reduction(PointReduction::Max)
        .with_batch_reduction(BatchReduction::None);
    let squares = chamfer_distance_with(x, y, &options)?.loss;
    ROOT.call(&squares.location()?, squares.shape()[0]).data("squares", &squares).run(&squares.shape())
}

/// The mean absolute difference of two arrays of one shape.
pub fn l1_loss<A: Data>(input: &A, target: &A) -> Result<A> {
    difference(input, target)?.abs()?.mean()
}

/// The mean squared difference of two arrays of one shape.
pub fn mse_loss<A: Data>(input: &A, target: &A) -> Result<A> {
    difference(input, target)?.square()?.mean()
}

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
