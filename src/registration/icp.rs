//! The iterative closest point algorithm, ICP (Besl and McKay, 1992).

use nalgebra::{DMatrix, DMatrixView, DVector};

use super::points::align;
use super::procrustes::Procrustes;
use super::{AlignmentOptions, SimilarityTransform, doubles, upload};
use crate::array::{Array, Data, axes, ensure_shape, gather_rows};
use crate::error::ensure;
use crate::spatial::{Points, Rule, Search, Shapes};
use crate::{Device, PointSets, Result};

/// A cloud can only have collapsed if its scale has fallen below this fraction of its initial scale.
const MUCH_SMALLER: f64 = 0.8;
/// A collapsed cloud is also paired with less than this fraction of the distinct points that it could be paired with.
/// For two random samples of one surface, the fraction is about 0.6.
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

    /// Sets the maximum number of iterations. The default is 100.
    pub fn with_max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Sets the convergence threshold. ICP ends when no batch element's error falls by more than this fraction in
    /// one iteration. The default is 1e-6.
    pub fn with_relative_rmse_threshold(self, relative_rmse_threshold: f32) -> Self {
        Self { relative_rmse_threshold, ..self }
    }
}

/// The result of [`iterative_closest_point`]. Its gradients treat the last pairing of points as fixed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IcpSolution<A: Data = Array> {
    /// Whether the error settled within the allowed iterations, and no cloud collapsed. With scaling, a poor start
    /// can shrink `x` onto a few points of `y`, where the error is tiny although the clouds are not aligned.
    pub converged: bool,
    /// `[N]`: the root of the mean squared distance between the pairs.
    pub rmse: A,
    /// `[N, P, D]`: the points of `x` after the transform, padded with zeros.
    pub points: A,
    /// The transform that aligns `x` to `y`.
    pub transform: SimilarityTransform<A>,
    /// The transform after each iteration, without gradients.
    pub history: Vec<SimilarityTransform<A>>,
}

/// One batch element's transform on the host, for column vectors, and its error.
struct Fit {
    rotation: DMatrix<f64>,
    translation: DVector<f64>,
    scale: f64,
    rmse: f64,
}

impl Fit {
    /// Transforms points whose coordinates are stored one point after another.
    fn apply<'a>(&self, points: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let dims = self.translation.len();
        let mut moved =
            (&self.rotation * self.scale) * DMatrixView::from_slice(points, dims, points.len() / dims);
        for point in moved.as_mut_slice().chunks_mut(dims) {
            for (value, shift) in point.iter_mut().zip(self.translation.as_slice()) {
                *value += shift;
            }
        }
        Vec::from(moved.data).into_iter()
    }

    /// The least-squares transform from the first point of each pair to the second, by Umeyama's method. There must
    /// be at least one pair.
    fn of<'a>(
        pairs: impl ExactSizeIterator<Item = [&'a [f64]; 2]> + Clone,
        dims: usize,
        options: AlignmentOptions,
    ) -> Self {
        let count = pairs.len() as f64;
        let mut sums = [vec![0.0; dims], vec![0.0; dims]];
        for pair in pairs.clone() {
            for (sums, point) in sums.iter_mut().zip(pair) {
                sums.iter_mut().zip(point).for_each(|(sum, value)| *sum += value);
            }
        }
        let [x_mean, y_mean] = sums.map(|sums| DVector::from_vec(sums) / count);

        // The cross-covariance, and each side's sum of squared distances from its mean.
        let mut products = vec![0.0; dims * dims];
        let (mut x_spread, mut y_spread) = (0.0, 0.0);
        for [x, y] in pairs {
            for (axis, column) in products.chunks_exact_mut(dims).enumerate() {
                let (along_x, along_y) = (x[axis] - x_mean[axis], y[axis] - y_mean[axis]);
                for (sum, (y, mean)) in column.iter_mut().zip(y.iter().zip(y_mean.as_slice())) {
                    *sum += along_x * (y - mean);
                }
                x_spread += along_x * along_x;
                y_spread += along_y * along_y;
            }
        }
        let covariance = DMatrix::from_vec(dims, dims, products);

        let rotation = Procrustes::of(covariance.clone(), options.allow_reflection).rotation();
        let agreement = rotation.dot(&covariance);
        let scale = if options.estimate_scale && x_spread > 0.0 { agreement / x_spread } else { 1.0 };

        // The squared error follows from the sums above, without another pass over the points.
        let squared_error = scale * scale * x_spread - 2.0 * scale * agreement + y_spread;
        let rmse = (squared_error.max(0.0) / count).sqrt();
        Self { translation: y_mean - &rotation * x_mean * scale, rotation, scale, rmse }
    }
}

/// Aligns `x` to `y`. It alternates between pairing each point of `x` with its nearest in `y`, and solving for the
/// transform that best fits those pairs. This finds a local minimum, so the clouds must be roughly aligned already.
///
/// The device searches for the pairs, in a tree over `y` that is built once, and the host solves for the transform.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let scan: Array = Rng::new(0).uniform(&[200, 3], &Device::cpu())?;
/// let found = ferro3d::iterative_closest_point(&scan.affine(1.0, 0.02)?, &scan)?;
/// assert!(found.converged && found.rmse.item()? < 1e-4);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if a cloud is empty or has a point that is not finite, if `x` and `y` differ in device or dimensions, or if
/// the batch size of `y` is neither 1 nor that of `x`.
pub fn iterative_closest_point<'a, A: Data>(
    x: impl Into<PointSets<'a, A>>,
    y: impl Into<PointSets<'a, A>>,
) -> Result<IcpSolution<A>> {
    iterative_closest_point_with(x, y, &IcpOptions::default())
}

/// As [`iterative_closest_point`], with options.
///
/// # Errors
///
/// Fails as [`iterative_closest_point`] does, if the maximum number of iterations is 0, or if the initial transform
/// does not fit `x` or is not finite.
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

    let (converged, pairs, history) = iterate(&x, &y, options)?;

    // Repeat the last solve on the device, so that the results have gradients.
    let layout = x.layout();
    let partners = gather_rows(&y.packed, &pairs.view(&[layout.total()]))?;
    let transform = align(&x, &partners, None, options.alignment)?;
    let moved = transform.transform_packed(&x.packed, layout)?;

    // The clamp keeps the gradient of the square root finite at a perfect fit.
    let squared_distances = moved.sub(&partners)?.square()?.sum_axis(1)?;
    let rmse = layout.means(&squared_distances)?.clamp(f32::MIN_POSITIVE, f32::MAX)?.sqrt()?;
    Ok(IcpSolution { converged, rmse, points: x.pad(&moved)?, transform, history })
}

/// Runs the iterations, without gradients. Returns whether they converged, the packed index in `y` of each point's
/// last partner, and the transform after each iteration.
fn iterate<A: Data>(
    x: &Points<A>,
    y: &Points<A>,
    options: &IcpOptions<'_, A>,
) -> Result<(bool, Array, Vec<SimilarityTransform<A>>)> {
    let device = x.shapes.device();
    let layout = x.layout();
    let dims = x.shapes.dims();
    let (sources, targets) = (doubles(&x.packed)?, doubles(&y.packed)?);
    let mut fits = first_fits(options.start, layout.len(), dims)?;
    let first_scales = Vec::from_iter(fits.iter().map(|fit| fit.scale));
    let mut history = Vec::new();

    loop {
        // Pair each moved point with its nearest target.
        let moved = fits
            .iter()
            .zip(layout.ranges())
            .flat_map(|(fit, rows)| fit.apply(&sources[rows.start * dims..rows.end * dims]));
        let moved = upload(moved, &[layout.total(), dims], device)?;
        layout.ensure_finite("x, once moved,", &moved)?;
        let queries = &Shapes::new(moved, None, layout.clone());
        let pairs = Search { queries, targets: &y.shapes, k: 1, rule: Rule::default() }.run()?.indices;
        let nearest = pairs.to_vec::<i32>()?;

        // Solve for each element's transform, from its original points.
        let mut has_settled = true;
        for (fit, rows) in fits.iter_mut().zip(layout.ranges()) {
            let pairs = rows.map(|row| {
                [&sources[row * dims..][..dims], &targets[nearest[row] as usize * dims..][..dims]]
            });
            let previous_rmse = fit.rmse;
            *fit = Fit::of(pairs, dims, options.alignment);
            let threshold = f64::from(options.relative_rmse_threshold) * previous_rmse;
            has_settled &= previous_rmse.is_finite() && previous_rmse - fit.rmse <= threshold;
        }
        history.push(upload_fits(&fits, dims, device)?);

        if has_settled || history.len() == options.max_iterations {
            let has_collapsed = |element: usize| {
                let partners = &nearest[layout.range(element)];
                let targets = y.layout().range(element.min(y.layout().len() - 1)).len();
                fits[element].scale < MUCH_SMALLER * first_scales[element]
                    && has_few_partners(partners, targets)
            };
            let converged = has_settled && !(0..layout.len()).any(has_collapsed);
            return Ok((converged, pairs, history));
        }
    }
}

/// Copies the transforms of a batch to the device. Read in row-major order, nalgebra's column-major rotation is its
/// transpose, which is the rotation for row vectors.
fn upload_fits<A: Data>(fits: &[Fit], dims: usize, device: &Device) -> Result<SimilarityTransform<A>> {
    let batch = fits.len();
    let stacked = |values: fn(&Fit) -> &[f64], shape: &[usize]| {
        A::from_array(&upload(fits.iter().flat_map(values).copied(), shape, device)?)
    };
    Ok(SimilarityTransform {
        rotation: stacked(|fit| fit.rotation.as_slice(), &[batch, dims, dims])?,
        translation: stacked(|fit| fit.translation.as_slice(), &[batch, dims])?,
        scale: stacked(|fit| std::slice::from_ref(&fit.scale), &[batch])?,
    })
}

/// Whether the points of a cloud are paired with far fewer distinct `targets` than they could be.
fn has_few_partners(partners: &[i32], targets: usize) -> bool {
    let mut distinct = partners.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    (distinct.len() as f64) < FEW_PARTNERS * partners.len().min(targets) as f64
}

/// Returns each batch element's initial transform, which is `start` or the identity, with an infinite error.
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

    // The fields are public, so their shapes are checked again.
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
