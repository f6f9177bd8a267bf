//! Iterative closest points (Besl and McKay, 1992).

use nalgebra::{DMatrix, DMatrixView, DVector};

use super::points::align;
use super::procrustes::Procrustes;
use super::{AlignmentOptions, SimilarityTransform, doubles, upload};
use crate::array::{Array, Data, axes, ensure_shape, gather_rows};
use crate::error::ensure;
use crate::spatial::{Points, Rule, Search, Shapes};
use crate::{PointSets, Result};

/// A cloud has collapsed if it has shrunk below the first share of its starting size, and meets less than the
/// second share of the points that it could. Two random samples of one surface meet about 0.6 of them.
const MUCH_SMALLER: f64 = 0.8;
const FEW_PARTNERS: f64 = 0.4;

/// The options of [`iterative_closest_point_with`].
#[derive(Clone, Debug)]
pub struct IcpOptions<'a, A: Data = Array> {
    alignment: AlignmentOptions,
    start: Option<&'a SimilarityTransform<A>>,
    max_iterations: usize,
    relative_rmse_threshold: f32,
}

impl<A: Data> Default for IcpOptions<'_, A> {
    fn default() -> Self {
        Self {
            alignment: AlignmentOptions::default(),
            start: None,
            max_iterations: 100,
            relative_rmse_threshold: 1e-6,
        }
    }
}

impl<'a, A: Data> IcpOptions<'a, A> {
    /// Sets whether each step may scale or mirror.
    pub fn with_alignment(self, alignment: AlignmentOptions) -> Self {
        Self { alignment, ..self }
    }

    /// Sets the first guess, in place of the identity.
    pub fn with_init_transform(self, start: &'a SimilarityTransform<A>) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Sets the most steps. The default is 100.
    pub fn with_max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// It ends when no element's error falls by more than this share in a step. The default is 1e-6.
    pub fn with_relative_rmse_threshold(self, relative_rmse_threshold: f32) -> Self {
        Self { relative_rmse_threshold, ..self }
    }
}

/// Where [`iterative_closest_point`] ended. Gradients hold the last pairs of points fixed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IcpSolution<A: Data = Array> {
    /// Whether it came to rest before the most steps, at a fit. With scaling, a start that is far off can shrink
    /// `x` onto a few points of `y`, where the error is tiny. That is no fit.
    pub converged: bool,
    /// `[N]`: the root of the mean squared distance between the pairs.
    pub rmse: A,
    /// `[N, P, D]`: `x`, moved, and padded with zeros.
    pub points: A,
    /// What moves `x`.
    pub transform: SimilarityTransform<A>,
    /// The transform after each step, without history.
    pub history: Vec<SimilarityTransform<A>>,
}

/// One element's transform, for points that are columns.
struct Fit {
    rotation: DMatrix<f64>,
    translation: DVector<f64>,
    scale: f64,
    rmse: f64,
}

impl Fit {
    fn apply<'a>(&self, points: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let dims = self.translation.len();
        let mut moved =
            (&self.rotation * self.scale) * DMatrixView::from_slice(points, dims, points.len() / dims);
        let values = moved.as_mut_slice().chunks_mut(dims);
        values.for_each(|point| {
            point.iter_mut().zip(self.translation.as_slice()).for_each(|(value, shift)| *value += shift)
        });
        Vec::from(moved.data).into_iter()
    }

    /// From at least one pair.
    fn of<'a>(
        pairs: impl ExactSizeIterator<Item = [&'a [f64]; 2]> + Clone,
        dims: usize,
        options: AlignmentOptions,
    ) -> Self {
        let (count, mut means) = (pairs.len() as f64, [vec![0.0; dims], vec![0.0; dims]]);
        for (mean, point) in pairs.clone().flat_map(|pair| pair.into_iter().enumerate()) {
            means[mean].iter_mut().zip(point).for_each(|(sum, value)| *sum += value);
        }
        let [x_mean, y_mean] = means.map(|sums| DVector::from_vec(sums) / count);
        let (mut products, mut x_spread, mut y_spread) = (vec![0.0; dims * dims], 0.0, 0.0);
        for [x, y] in pairs {
            for (axis, column) in products.chunks_exact_mut(dims).enumerate() {
                let (along_x, along_y) = (x[axis] - x_mean[axis], y[axis] - y_mean[axis]);
                column
                    .iter_mut()
                    .zip(y.iter().zip(y_mean.as_slice()))
                    .for_each(|(sum, (y, mean))| *sum += along_x * (y - mean));
                (x_spread, y_spread) = (x_spread + along_x * along_x, y_spread + along_y * along_y);
            }
        }
        let covariance = DMatrix::from_vec(dims, dims, products);
        let rotation = Procrustes::of(covariance.clone(), options.allow_reflection).rotation();
        let agreement = rotation.dot(&covariance);
        let scale = if options.estimate_scale && x_spread > 0.0 { agreement / x_spread } else { 1.0 };
        let rmse = ((scale * scale * x_spread - 2.0 * scale * agreement + y_spread).max(0.0) / count).sqrt();
        Self { translation: y_mean - &rotation * x_mean * scale, rotation, scale, rmse }
    }
}

/// Aligns `x` to `y`, by pairing each point with its nearest and solving for those pairs in turns. It finds
/// the nearest local best, so it needs a rough alignment to start from. No cloud may be empty.
///
/// The device searches, in a tree over `y` that is built once, and the host solves.
///
/// ```
/// use ferro3d::{Array, Data, Device, Rng, iterative_closest_point};
///
/// let scan: Array = Rng::new(0).uniform(&[200, 3], &Device::best()?)?;
/// let found = iterative_closest_point(&scan.affine(1.0, 0.02)?, &scan)?;
/// assert!(found.converged && found.rmse.item()? < 1e-4);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn iterative_closest_point<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
) -> Result<IcpSolution<A>> {
    iterative_closest_point_with(x, y, &IcpOptions::default())
}

/// As [`iterative_closest_point`], with options.
pub fn iterative_closest_point_with<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
    options: &IcpOptions<'_, A>,
) -> Result<IcpSolution<A>> {
    let (x, y) = (Points::new("x", x.into())?, Points::new("y", y.into())?);
    x.ensure_comparable("y", &y)?;
    for (argument, points) in [("x", &x), ("y", &y)] {
        let empty = points.layout().lens().position(|len| len == 0);
        ensure!(empty.is_none(), argument, "element {} has no points", empty.unwrap_or(0));
    }
    ensure!(options.max_iterations > 0, "max_iterations", "must be at least 1");
    let (device, layout, dims, batch) = (x.shapes.device(), x.layout(), x.shapes.dims(), x.layout().len());
    let (sources, targets) = (doubles(&x.packed)?, doubles(&y.packed)?);
    let (mut fits, mut history) = (first_fits(options.start, batch, dims)?, Vec::new());
    let first_scales = Vec::from_iter(fits.iter().map(|fit| fit.scale));

    let (converged, pairs) = loop {
        let moved = fits
            .iter()
            .zip(layout.ranges())
            .flat_map(|(fit, rows)| fit.apply(&sources[rows.start * dims..rows.end * dims]));
        let moved = upload(moved, &[layout.total(), dims], device)?;
        layout.ensure_finite("x, once moved,", &moved)?;
        let queries = &Shapes::new(moved, None, layout.clone());
        let pairs = Search { queries, targets: &y.shapes, k: 1, rule: Rule::default() }.run()?.indices;
        let (nearest, mut converged) = (pairs.to_vec::<i32>()?, true);
        for (fit, rows) in fits.iter_mut().zip(layout.ranges()) {
            let pairs = rows.map(|row| {
                [&sources[row * dims..][..dims], &targets[nearest[row] as usize * dims..][..dims]]
            });
            let before = std::mem::replace(fit, Fit::of(pairs, dims, options.alignment)).rmse;
            converged &= before.is_finite()
                && before - fit.rmse <= f64::from(options.relative_rmse_threshold) * before;
        }
        let gathered = |values: fn(&Fit) -> &[f64], shape: &[usize]| {
            A::from_array(&upload(fits.iter().flat_map(values).copied(), shape, device)?)
        };
        history.push(SimilarityTransform {
            rotation: gathered(|fit| fit.rotation.as_slice(), &[batch, dims, dims])?,
            translation: gathered(|fit| fit.translation.as_slice(), &[batch, dims])?,
            scale: gathered(|fit| std::slice::from_ref(&fit.scale), &[batch])?,
        });
        if converged || history.len() == options.max_iterations {
            let has_collapsed = |element: usize| {
                let partners = &nearest[layout.range(element)];
                let targets = y.layout().range(element.min(y.layout().len() - 1)).len();
                fits[element].scale < MUCH_SMALLER * first_scales[element]
                    && has_few_partners(partners, targets)
            };
            break (converged && !(0..batch).any(has_collapsed), pairs);
        }
    };

    // The last step again, on the device, for its gradients.
    let partners = gather_rows(&y.packed, &pairs.view(&[layout.total()]))?;
    let transform = align(&x, &partners, None, options.alignment)?;
    let moved = transform.transform_packed(&x.packed, layout)?;
    let rmse = layout
        .means(&moved.sub(&partners)?.square()?.sum_axis(1)?)?
        .clamp(f32::MIN_POSITIVE, f32::MAX)?
        .sqrt()?;
    Ok(IcpSolution { converged, rmse, points: x.pad(&moved)?, transform, history })
}

/// Whether the points of a cloud are paired with far fewer distinct `targets` than they could be.
fn has_few_partners(partners: &[i32], targets: usize) -> bool {
    let mut distinct = partners.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    (distinct.len() as f64) < FEW_PARTNERS * partners.len().min(targets) as f64
}

fn first_fits<A: Data>(
    start: Option<&SimilarityTransform<A>>,
    batch: usize,
    dims: usize,
) -> Result<Vec<Fit>> {
    let identity = || Fit {
        rotation: DMatrix::identity(dims, dims),
        translation: DVector::zeros(dims),
        scale: 1.0,
        rmse: f64::INFINITY,
    };
    let Some(SimilarityTransform { rotation, translation, scale }) = start else {
        return Ok((0..batch).map(|_| identity()).collect());
    };
    SimilarityTransform::new(rotation, translation, scale)?;
    ensure_shape("init_transform's translation", translation, axes![batch, dims])?;
    let (rotations, translations) = (doubles(rotation)?, doubles(translation)?);
    let fit = |((rotation, translation), scale)| Fit {
        rotation: DMatrix::from_column_slice(dims, dims, rotation),
        translation: DVector::from_column_slice(translation),
        scale,
        ..identity()
    };
    Ok(rotations.chunks(dims * dims).zip(translations.chunks(dims)).zip(doubles(scale)?).map(fit).collect())
}
