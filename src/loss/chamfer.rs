//! The chamfer distance, with the options of PyTorch3D 0.7.9.

use crate::array::{Array, Data, Param, differentiable, gather_rows};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs};
use crate::math::Real;
use crate::spatial::Points;
use crate::structures::maxima;
use crate::{Error, Norm, PointSets, Result};

/// How the distances of a cloud's points are reduced to one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PointReduction {
    /// Their mean. The two directions are added.
    #[default]
    Mean,
    /// Their sum. The two directions are added.
    Sum,
    /// The greatest distance in either direction. Normals are not compared.
    Max,
    /// No reduction. The batch is not reduced either, and the two directions are kept apart.
    None,
}

/// How the losses of a batch are reduced to one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BatchReduction {
    /// Their sum, divided by the batch size or by the sum of the weights.
    #[default]
    Mean,
    /// Their sum.
    Sum,
    /// No reduction, which leaves one loss for each batch element.
    None,
}

/// The options of [`chamfer_distance_with`]. The defaults are PyTorch3D's.
#[derive(Debug)]
pub struct ChamferOptions<A: Data = Array> {
    weights: Option<Param<A>>,
    point_reduction: PointReduction,
    batch_reduction: BatchReduction,
    norm: Norm,
    single_directional: bool,
    abs_cosine: bool,
}

impl<A: Data> ChamferOptions<A> {
    /// Multiplies the loss of each batch element by its weight, which must not be negative.
    pub fn with_weights(self, weights: impl Into<Param<A>>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// Sets how each cloud's points are reduced.
    pub fn with_point_reduction(self, point_reduction: PointReduction) -> Self {
        Self { point_reduction, ..self }
    }

    /// Sets how the batch is reduced.
    pub fn with_batch_reduction(self, batch_reduction: BatchReduction) -> Self {
        Self { batch_reduction, ..self }
    }

    /// Sets the distance between two points.
    pub fn with_norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// Measures only from `x` to `y`.
    pub fn with_single_directional(self, single_directional: bool) -> Self {
        Self { single_directional, ..self }
    }

    /// Sets whether opposite normals count as equal. By default they do.
    pub fn with_abs_cosine(self, abs_cosine: bool) -> Self {
        Self { abs_cosine, ..self }
    }
}

impl<A: Data> Default for ChamferOptions<A> {
    fn default() -> Self {
        Self {
            weights: None,
            point_reduction: PointReduction::default(),
            batch_reduction: BatchReduction::default(),
            norm: Norm::default(),
            single_directional: false,
            abs_cosine: true,
        }
    }
}

impl<A: Data> Clone for ChamferOptions<A> {
    fn clone(&self) -> Self {
        Self { weights: self.weights.clone(), ..*self }
    }
}

/// The result of [`chamfer_distance_with`]. Losses have shape `[]`, or `[N]` without a batch
/// reduction, or `[N, P]` without a point reduction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chamfer<A: Data = Array> {
    /// The distance. Without a point reduction, it is only that from `x` to `y`.
    pub loss: A,
    /// One minus the cosine between the normals of nearest points, if both sides have normals. It is reduced as
    /// `loss` is.
    pub loss_normals: Option<A>,
    /// Without a point reduction, the distance from `y` to `x`.
    pub reverse_loss: Option<A>,
    /// Without a point reduction, the loss of the normals from `y` to `x`.
    pub reverse_loss_normals: Option<A>,
    /// The batch elements in which either cloud is empty. Their loss is 0.
    pub empty_elements: Vec<usize>,
}

/// Stores one minus the cosine between two normals, from their dot product and their squared lengths `ours` and
/// `theirs`. A point without a nearest neighbour is skipped.
#[apply(differentiable!)]
fn cosine_loss(
    out: &mut Outputs,
    #[guard] indices: Int,
    products: Float,
    ours: Float,
    theirs: Float,
    #[uniform] absolute: Bool,
) {
    let cosine = products.div_or_zero(ours.sqrt() * theirs.sqrt());
    out.store("losses", [-absolute.select(cosine.abs(), cosine) + 1.0]);
}

#[apply(differentiable!)]
fn greater_of_two(out: &mut Outputs, a: Float, b: Float) {
    out.store("greater", [a.max(b)]);
}

/// The mean squared distance from each point of `x` to its nearest in `y`, plus the same from `y` to `x`, averaged
/// over the batch. The result has shape `[]`.
///
/// Either side may have a batch size of 1. An empty cloud gives 0.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let points = |rows: &[[f32; 3]]| Array::from_rows(rows, &Device::cpu());
/// let x = points(&[[0.0, 0.0, 0.0]])?.tracked();
/// let loss = chamfer_distance(&x, &points(&[[0.0, 0.0, 2.0]])?)?;
/// assert_eq!(loss.item()?, 8.0);
/// assert_eq!(loss.backward()?.of(&x)?.to_vec::<f32>()?, [0.0, 0.0, -8.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if a point is not finite, if the sides differ in device or dimensions, or if their batch sizes differ and
/// neither is 1.
pub fn chamfer_distance<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
) -> Result<A> {
    let (mut x, y) = paired(x.into(), y.into())?;
    // Only the distance is returned, so the normals need not be compared.
    x.normals = None;
    Ok(chamfer(&x, &y, &ChamferOptions::default())?.loss)
}

/// As [`chamfer_distance`], with options, and with a loss for the normals if both sides have them.
///
/// # Errors
///
/// Fails as [`chamfer_distance`] does, if a weight is negative or not finite, or if there is neither one weight nor
/// one for each batch element.
pub fn chamfer_distance_with<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
    options: &ChamferOptions<A>,
) -> Result<Chamfer<A>> {
    let (x, y) = paired(x.into(), y.into())?;
    chamfer(&x, &y, options)
}

/// Checks both sides, and broadcasts a batch of one to the size of the other.
pub(super) fn paired<A: Data>(x: PointSets<'_, A>, y: PointSets<'_, A>) -> Result<(Points<A>, Points<A>)> {
    let [x, y] = Points::pair(["x", "y"], x, y)?;
    with_one_batch_size(x, y)
}

/// Checks that the sides can be compared, and broadcasts a batch of one to the size of the other.
pub(super) fn with_one_batch_size<A: Data>(x: Points<A>, y: Points<A>) -> Result<(Points<A>, Points<A>)> {
    let x = x.broadcast(y.layout().len())?;
    x.ensure_comparable("y", &y)?;
    let y = y.broadcast(x.layout().len())?;
    Ok((x, y))
}

fn chamfer<A: Data>(x: &Points<A>, y: &Points<A>, options: &ChamferOptions<A>) -> Result<Chamfer<A>> {
    let reducer = Reducer::new(x, options)?;
    let mut loss = reducer.one_way(x, y)?;
    let mut reverse = if options.single_directional { None } else { Some(reducer.one_way(y, x)?) };

    if options.point_reduction != PointReduction::None {
        if let Some(reverse) = reverse.take() {
            loss = reducer.over_directions(loss, reverse)?;
        }
        loss.distances = reducer.over_batch(&loss.distances)?;
        if let Some(normals) = &mut loss.normals {
            *normals = reducer.over_batch(normals)?;
        }
    }

    let (reverse_loss, reverse_loss_normals) = match reverse {
        Some(reverse) => (Some(reverse.distances), reverse.normals),
        None => (None, None),
    };
    let is_empty =
        |&element: &usize| x.layout().range(element).is_empty() || y.layout().range(element).is_empty();
    let empty_elements = (0..reducer.batch).filter(is_empty).collect();
    Ok(Chamfer {
        loss: loss.distances,
        loss_normals: loss.normals,
        reverse_loss,
        reverse_loss_normals,
        empty_elements,
    })
}

/// The loss of the distances and, if normals are compared, that of the normals.
struct Losses<A> {
    distances: A,
    normals: Option<A>,
}

/// The checked weights of a batch.
struct Weights<A> {
    /// `[N]` or `[1]`.
    values: A,
    /// Whether any weight is above 0, so that their sum can be divided by.
    any_positive: bool,
}

/// Measures distances, and reduces them as the options say.
struct Reducer<'a, A: Data> {
    options: &'a ChamferOptions<A>,
    batch: usize,
    weights: Option<Weights<A>>,
}

impl<'a, A: Data> Reducer<'a, A> {
    fn new(x: &Points<A>, options: &'a ChamferOptions<A>) -> Result<Self> {
        let batch = x.layout().len();
        let device = x.packed.location()?;
        let Some(weights) = &options.weights else { return Ok(Self { options, batch, weights: None }) };

        let count = weights.batch_size("weights", &[])?;
        let host_values = weights.to_vec()?;
        ensure!(count == batch || count == 1, "weights", "expected {batch}, got {count}");
        if let Some(element) = host_values.iter().position(|weight| !(0.0..=f32::MAX).contains(weight)) {
            let problem = format_args!("that of batch element {element} is negative or not finite");
            return Err(Error::invalid("weights", problem));
        }

        let values = weights.on(&device)?;
        values.ensure_on("weights", &device)?;
        let any_positive = host_values.iter().any(|&weight| weight > 0.0);
        Ok(Self {
            options,
            batch,
            weights: Some(Weights { values: values.reshape(&[count])?, any_positive }),
        })
    }

    /// The weighted losses from each point of `from` to its nearest in `to`, reduced over each cloud's points.
    fn one_way(&self, from: &Points<A>, to: &Points<A>) -> Result<Losses<A>> {
        let (indices, distances) = from.nearest(to, 1, self.options.norm)?;
        let count = indices.len();
        let distances = self.over_points(from, &distances.reshape(&[count])?)?;

        let mut normals = None;
        if let (Some(ours), Some(theirs)) = (&from.normals, &to.normals)
            && self.options.point_reduction != PointReduction::Max
        {
            let losses = self.normal_losses(ours, theirs, &indices.view(&[count]))?;
            normals = Some(self.over_points(from, &losses)?);
        }
        Ok(Losses { distances, normals })
    }

    /// One minus the cosine between each of the normals `ours` and the one of `theirs` that `nearest` names.
    fn normal_losses(&self, ours: &A, theirs: &A, nearest: &Array) -> Result<A> {
        let theirs = gather_rows(theirs, nearest)?;
        let dot = |a: &A, b: &A| a.mul(b)?.sum_axis(1);
        let args = CosineLossArgs {
            indices: nearest,
            products: &dot(ours, &theirs)?,
            ours: &dot(ours, ours)?,
            theirs: &dot(&theirs, &theirs)?,
            absolute: self.options.abs_cosine,
        };
        args.call(nearest.device(), nearest.len()).run(&[nearest.len()])
    }

    /// Reduces packed `values` over each cloud's points, and applies the weights.
    fn over_points(&self, points: &Points<A>, values: &A) -> Result<A> {
        let reduced = match self.options.point_reduction {
            PointReduction::Mean => points.layout().means(values)?,
            PointReduction::Sum => points.layout().sums(values)?,
            PointReduction::Max => maxima(values, points.layout())?,
            PointReduction::None => points.pad(values)?,
        };
        let Some(Weights { values: weights, .. }) = &self.weights else { return Ok(reduced) };
        if self.options.point_reduction == PointReduction::None {
            reduced.mul(&weights.reshape(&[weights.shape()[0], 1])?)
        } else {
            reduced.mul(weights)
        }
    }

    /// Combines the `[N]` losses of the two directions, by their maximum or by their sum.
    fn over_directions(&self, forward: Losses<A>, reverse: Losses<A>) -> Result<Losses<A>> {
        let distances = if self.options.point_reduction == PointReduction::Max {
            let args = GreaterOfTwoArgs { a: &forward.distances, b: &reverse.distances };
            args.call(&forward.distances.location()?, self.batch).run(&[self.batch])?
        } else {
            forward.distances.add(&reverse.distances)?
        };
        let normals = match (forward.normals, reverse.normals) {
            (Some(forward), Some(reverse)) => Some(forward.add(&reverse)?),
            _ => None,
        };
        Ok(Losses { distances, normals })
    }

    /// Reduces `[N]` losses, which are weighted already, over the batch.
    fn over_batch(&self, losses: &A) -> Result<A> {
        match (self.options.batch_reduction, &self.weights) {
            (BatchReduction::None, _) => Ok(losses.share()),
            (BatchReduction::Mean, Some(weights)) if weights.any_positive => {
                losses.mean()?.div(&weights.values.mean()?)
            }
            (BatchReduction::Mean, _) => losses.mean(),
            (BatchReduction::Sum, _) => losses.sum(),
        }
    }
}
