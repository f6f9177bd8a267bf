//! The chamfer distance, with the options of PyTorch3D 0.7.9.

use crate::array::{Array, Data, Param, differentiable, gather_rows};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs};
use crate::math::Real;
use crate::spatial::Points;
use crate::structures::maxima;
use crate::{Norm, PointSets, Result};

/// How the distances of a cloud's points become one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PointReduction {
    /// Their mean. The two directions are added.
    #[default]
    Mean,
    /// Their sum. The two directions are added.
    Sum,
    /// The greatest in either direction. Normals are not compared.
    Max,
    /// They do not. The batch is not reduced either, and the directions are kept apart.
    None,
}

/// How the losses of a batch become one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BatchReduction {
    /// Their sum, over the batch size or the sum of the weights.
    #[default]
    Mean,
    /// Their sum.
    Sum,
    /// They do not.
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
        let (point_reduction, batch_reduction, norm) = Default::default();
        Self {
            weights: None,
            point_reduction,
            batch_reduction,
            norm,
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
    /// Likewise one minus the cosine between the normals of nearest points, if both sides have normals.
    pub loss_normals: Option<A>,
    /// Without a point reduction, the distance from `y` to `x`.
    pub reverse_loss: Option<A>,
    /// Likewise for the normals.
    pub reverse_loss_normals: Option<A>,
    /// The batch elements in which either cloud is empty. Their loss is 0.
    pub empty_elements: Vec<usize>,
}

/// From the dot product of two normals, and the squared length of each.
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

/// The mean squared distance from each point of `x` to its nearest in `y`, plus the same from `y` to
/// `x`, averaged over the batch. Either side may have a batch size of one. An empty cloud gives 0.
/// It has shape `[]`.
///
/// ```
/// use ferro3d::{Array, Device, chamfer_distance};
///
/// let points = |rows: &[[f32; 3]]| Array::from_rows(rows, &Device::cpu());
/// let x = points(&[[0.0, 0.0, 0.0]])?.tracked();
/// let loss = chamfer_distance(&x, &points(&[[0.0, 0.0, 2.0]])?)?;
/// assert_eq!(loss.item()?, 8.0);
/// assert_eq!(loss.backward()?.of(&x)?.to_vec::<f32>()?, [0.0, 0.0, -8.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn chamfer_distance<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
) -> Result<A> {
    let (mut x, y) = paired(x.into(), y.into())?;
    x.normals = None;
    Ok(chamfer(&x, &y, &ChamferOptions::default())?.loss)
}

/// As [`chamfer_distance`], with options, and with a loss for the normals if both sides have them.
pub fn chamfer_distance_with<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
    options: &ChamferOptions<A>,
) -> Result<Chamfer<A>> {
    let (x, y) = paired(x.into(), y.into())?;
    chamfer(&x, &y, options)
}

/// Both sides, checked and at one batch size.
pub(super) fn paired<A: Data>(x: PointSets<'_, A>, y: PointSets<'_, A>) -> Result<(Points<A>, Points<A>)> {
    let (x, y) = (Points::new("x", x)?, Points::new("y", y)?);
    let x = x.broadcast(y.layout().len())?;
    x.ensure_comparable("y", &y)?;
    let y = y.broadcast(x.layout().len())?;
    Ok((x, y))
}

fn chamfer<A: Data>(x: &Points<A>, y: &Points<A>, options: &ChamferOptions<A>) -> Result<Chamfer<A>> {
    let reducer = Reducer::new(x, options)?;
    let (mut loss, mut loss_normals) = reducer.one_way(x, y)?;
    let mut reverse = (!options.single_directional).then(|| reducer.one_way(y, x)).transpose()?;
    if options.point_reduction != PointReduction::None {
        if let Some((other, other_normals)) = reverse.take() {
            loss = match options.point_reduction {
                PointReduction::Max => GreaterOfTwoArgs { a: &loss, b: &other }
                    .call(&loss.location()?, reducer.batch)
                    .run(&[reducer.batch])?,
                _ => loss.add(&other)?,
            };
            loss_normals =
                loss_normals.zip(other_normals).map(|(ours, theirs)| ours.add(&theirs)).transpose()?;
        }
        loss = reducer.over_batch(&loss)?;
        loss_normals = loss_normals.map(|losses| reducer.over_batch(&losses)).transpose()?;
    }
    let (reverse_loss, reverse_loss_normals) = reverse.unzip();
    let lens = x.layout().lens().zip(y.layout().lens()).enumerate();
    let empty_elements = lens.filter(|(_, (x, y))| x.min(y) == &0).map(|(element, _)| element).collect();
    Ok(Chamfer {
        loss,
        loss_normals,
        reverse_loss,
        reverse_loss_normals: reverse_loss_normals.flatten(),
        empty_elements,
    })
}

struct Reducer<'a, A: Data> {
    options: &'a ChamferOptions<A>,
    batch: usize,
    /// `[N]` or `[1]`, and whether any is above zero.
    weights: Option<(A, bool)>,
}

impl<'a, A: Data> Reducer<'a, A> {
    fn new(x: &Points<A>, options: &'a ChamferOptions<A>) -> Result<Self> {
        let (batch, device) = (x.layout().len(), x.packed.location()?);
        let check = |weights: &Param<A>| {
            let (count, values) = (weights.batch_size("weights", &[])?, weights.to_vec()?);
            ensure!(count == batch || count == 1, "weights", "expected {batch}, got {count}");
            let bad = values.iter().position(|weight| !(0.0..=f32::MAX).contains(weight));
            ensure!(
                bad.is_none(),
                "weights",
                "that of batch element {} is negative or not finite",
                bad.unwrap_or(0)
            );
            let weights = weights.on(&device)?;
            weights.ensure_on("weights", &device)?;
            Ok((weights.reshape(&[count])?, values.iter().any(|&weight| weight > 0.0)))
        };
        Ok(Self { options, batch, weights: options.weights.as_ref().map(check).transpose()? })
    }

    /// The weighted losses of the distances and the normals, reduced over each cloud's points.
    fn one_way(&self, from: &Points<A>, to: &Points<A>) -> Result<(A, Option<A>)> {
        let (indices, distances) = from.nearest(to, 1, self.options.norm)?;
        let (count, indices) = (indices.len(), indices.view(&[indices.len()]));
        let compare = |(ours, theirs): (&A, &A)| {
            let theirs = gather_rows(theirs, &indices)?;
            let dot = |a: &A, b: &A| a.mul(b)?.sum_axis(1);
            let losses = CosineLossArgs {
                indices: &indices,
                products: &dot(ours, &theirs)?,
                ours: &dot(ours, ours)?,
                theirs: &dot(&theirs, &theirs)?,
                absolute: self.options.abs_cosine,
            }
            .call(indices.device(), count)
            .run(&[count])?;
            self.over_points(from, &losses)
        };
        let normals = from
            .normals
            .as_ref()
            .zip(to.normals.as_ref())
            .filter(|_| self.options.point_reduction != PointReduction::Max);
        Ok((self.over_points(from, &distances.reshape(&[count])?)?, normals.map(compare).transpose()?))
    }

    fn over_points(&self, points: &Points<A>, values: &A) -> Result<A> {
        let reduced = match self.options.point_reduction {
            PointReduction::Mean => points.layout().means(values)?,
            PointReduction::Sum => points.layout().sums(values)?,
            PointReduction::Max => maxima(values, points.layout())?,
            PointReduction::None => points.pad(values)?,
        };
        match &self.weights {
            Some((weights, _)) if reduced.shape().len() == 2 => {
                reduced.mul(&weights.reshape(&[weights.shape()[0], 1])?)
            }
            Some((weights, _)) => reduced.mul(weights),
            None => Ok(reduced),
        }
    }

    fn over_batch(&self, losses: &A) -> Result<A> {
        match (self.options.batch_reduction, &self.weights) {
            (BatchReduction::None, _) => Ok(losses.share()),
            (BatchReduction::Mean, Some((weights, true))) => losses.mean()?.div(&weights.mean()?),
            (BatchReduction::Mean, _) => losses.mean(),
            (BatchReduction::Sum, _) => losses.sum(),
        }
    }
}
