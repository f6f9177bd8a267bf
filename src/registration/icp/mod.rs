//! The iterative closest point algorithm, ICP (Besl and McKay, 1992).

mod fit;
mod planes;

use super::points::align;
use super::{AlignmentOptions, SimilarityTransform, doubles, upload};
use crate::array::{Array, Data, gather_rows};
use crate::error::ensure;
use crate::spatial::{Points, Rule, Search, Shapes};
use crate::{PointSets, Result};
use fit::{Fit, first_fits, upload_fits};
use planes::PlaneStep;

/// The error between points and planes need not fall in every iteration, so ICP waits this many for it to fall again.
const PLANE_PATIENCE: usize = 3;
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
    max_distance: f32,
    point_to_plane: bool,
}

impl<A: Data> Default for IcpOptions<'_, A> {
    fn default() -> Self {
        Self {
            alignment: AlignmentOptions::default(),
            start: None,
            max_iterations: 100,
            relative_rmse_threshold: 1e-6,
            max_distance: f32::INFINITY,
            point_to_plane: false,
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

    /// Leaves out the pairs that are farther apart than this, as scans that overlap only in part need. It must be above
    /// the error of the first guess. By default every pair counts.
    pub fn with_max_distance(self, max_distance: f32) -> Self {
        Self { max_distance, ..self }
    }

    /// Minimizes the distances to the tangent planes of `y`, and not to its points (Chen and Medioni, 1992). That takes
    /// far fewer iterations on a surface. `y` must have normals, and the transform is rigid and in three dimensions.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::{IcpOptions, PointSets, iterative_closest_point_with, torus};
    ///
    /// let ring = torus(0.3, 1.0, 12, 24, &Device::cpu())?;
    /// let stretch = Array::from_rows(&[[1.0, 0.7, 0.5]], ring.device())?;
    /// let surface = ring.with_verts(&ring.verts_packed().mul(&stretch)?)?;
    /// let (points, normals) = (surface.verts_packed(), surface.verts_normals_packed()?);
    ///
    /// let options = IcpOptions::default().with_point_to_plane(true);
    /// let target = PointSets::from(points).with_normals(&normals);
    /// let found = iterative_closest_point_with(&points.affine(1.0, 0.01)?, target, &options)?;
    /// assert!(found.rmse.item()? < 1e-3);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn with_point_to_plane(self, point_to_plane: bool) -> Self {
        Self { point_to_plane, ..self }
    }
}

/// The result of [`iterative_closest_point`]. Its gradients treat the last pairing of points as fixed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IcpSolution<A: Data = Array> {
    /// Whether the error settled within the allowed iterations, and no cloud collapsed. With scaling, a poor start
    /// can shrink `x` onto a few points of `y`, where the error is tiny although the clouds are not aligned.
    pub converged: bool,
    /// `[N]`: the root of the mean squared distance between the pairs that count.
    pub rmse: A,
    /// `[N]`: the share of the points of `x` whose pairs count, which Open3D calls the fitness. It is 1 unless there is
    /// a greatest distance.
    pub inlier_share: A,
    /// `[N, P, D]`: the points of `x` after the transform, padded with zeros.
    pub points: A,
    /// The transform that aligns `x` to `y`.
    pub transform: SimilarityTransform<A>,
    /// The transform after each iteration, without gradients.
    pub history: Vec<SimilarityTransform<A>>,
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
/// does not fit `x` or is not finite. It also fails if a batch element has no pair within the greatest distance, and if
/// point to plane is asked for without normals, outside three dimensions, or with scaling or mirroring.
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
    ensure!(options.max_distance > 0.0, "max_distance", "must be above 0, got {}", options.max_distance);
    let normals =
        options.point_to_plane.then(|| planes::checked_normals(&y, options.alignment)).transpose()?;

    let outcome = iterate(&x, &y, normals.as_ref(), options)?;
    let layout = x.layout();
    let device = x.shapes.device();
    let pairs = outcome.pairs.view(&[layout.total()]);
    let partners = gather_rows(&y.packed, &pairs)?;
    let counts = A::from_array(&upload(
        outcome.counts.iter().map(|&counts| f64::from(counts)),
        &[layout.total()],
        device,
    )?)?;

    // Repeat the last solve on the device, so that the results have gradients.
    let transform = match &normals {
        Some(normals) => {
            let pairs = planes::Pairs {
                x: &x,
                partners: &partners,
                normals: &gather_rows(normals, &pairs)?,
                counts: &counts,
            };
            pairs.with_gradients(upload_fits(&outcome.fits, 3, device)?, &outcome.plane_steps)?
        }
        None => {
            let weights = options.max_distance.is_finite().then(|| x.pad(&counts)).transpose()?;
            align(&x, &partners, weights.as_ref(), options.alignment)?
        }
    };
    let moved = transform.transform_packed(&x.packed, layout)?;

    // The clamp keeps the gradient of the square root finite at a perfect fit.
    let squared_distances = counts.select(&moved.sub(&partners)?.square()?.sum_axis(1)?, 0.0)?;
    let inliers = layout.sums(&counts)?;
    let rmse = layout.sums(&squared_distances)?.div(&inliers)?.clamp(f32::MIN_POSITIVE, f32::MAX)?.sqrt()?;
    let sizes = A::from_array(&upload(layout.lens().map(|len| len as f64), &[layout.len()], device)?)?;
    Ok(IcpSolution {
        converged: outcome.converged,
        rmse,
        inlier_share: inliers.div(&sizes)?,
        points: x.pad(&moved)?,
        transform,
        history: outcome.history,
    })
}

/// Where the iterations ended.
struct Outcome<A: Data> {
    converged: bool,
    /// The packed index in `y` of each point's last partner.
    pairs: Array,
    /// Whether each of those pairs counts.
    counts: Vec<bool>,
    fits: Vec<Fit>,
    /// The last step of each batch element, if they were from points to planes.
    plane_steps: Vec<PlaneStep>,
    history: Vec<SimilarityTransform<A>>,
}

/// How one batch element's error has been falling.
#[derive(Clone, Copy)]
struct Progress {
    reference_error: f64,
    /// The iterations since the error last fell enough.
    stalls: usize,
}

impl Progress {
    fn record(&mut self, error: f64, relative_threshold: f32) {
        let fall = self.reference_error - error;
        let has_stalled = fall.is_finite() && fall <= f64::from(relative_threshold) * self.reference_error;
        self.stalls = if has_stalled { self.stalls + 1 } else { 0 };
        self.reference_error = self.reference_error.min(error);
    }
}

/// Runs the iterations, without gradients. With the packed `normals` of `y`, they are from points to planes.
fn iterate<A: Data>(
    x: &Points<A>,
    y: &Points<A>,
    normals: Option<&A>,
    options: &IcpOptions<'_, A>,
) -> Result<Outcome<A>> {
    let device = x.shapes.device();
    let layout = x.layout();
    let dims = x.shapes.dims();
    let (sources, targets) = (doubles(&x.packed)?, doubles(&y.packed)?);
    let normals = normals.map(doubles).transpose()?;
    let patience = if normals.is_some() { PLANE_PATIENCE } else { 1 };

    let mut fits = first_fits(options.start, layout.len(), dims)?;
    let first_scales = Vec::from_iter(fits.iter().map(|fit| fit.scale));
    let mut progress = vec![Progress { reference_error: f64::INFINITY, stalls: 0 }; layout.len()];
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
        let found = Search { queries, targets: &y.shapes, k: 1, rule: Rule::default() }.run()?;
        let nearest = found.indices.to_vec::<i32>()?;
        let counts = pairs_that_count(&found.distances, options.max_distance)?;

        // Solve for each element's transform, from its original points.
        let mut plane_steps = Vec::new();
        for (element, fit) in fits.iter_mut().enumerate() {
            let rows = Vec::from_iter(layout.range(element).filter(|&row| counts[row]));
            ensure!(
                !rows.is_empty(),
                "max_distance",
                "element {element} has no pair within {}",
                options.max_distance
            );
            let pair = |&row: &usize| {
                [&sources[row * dims..][..dims], &targets[nearest[row] as usize * dims..][..dims]]
            };
            if let Some(normals) = &normals {
                let normal = |&row: &usize| &normals[nearest[row] as usize * dims..][..dims];
                let step = PlaneStep::new(fit, rows.iter().map(|row| (pair(row), normal(row))));
                *fit = step.apply_to(fit);
                plane_steps.push(step);
            } else {
                *fit = Fit::of(rows.iter().map(pair), dims, options.alignment);
            }
            let error =
                truncated_error(fit.rmse, rows.len(), layout.range(element).len(), options.max_distance);
            progress[element].record(error, options.relative_rmse_threshold);
        }
        history.push(upload_fits(&fits, dims, device)?);

        let has_settled = progress.iter().all(|progress| progress.stalls >= patience);
        if has_settled || history.len() == options.max_iterations {
            let has_collapsed = |element: usize| {
                let partners = &nearest[layout.range(element)];
                let targets = y.layout().range(element.min(y.layout().len() - 1)).len();
                fits[element].scale < MUCH_SMALLER * first_scales[element]
                    && has_few_partners(partners, targets)
            };
            let converged = has_settled && !(0..layout.len()).any(has_collapsed);
            return Ok(Outcome { converged, pairs: found.indices, counts, fits, plane_steps, history });
        }
    }
}

/// Whether each pair is within `max_distance`, given their squared distances. Those are read only if there is a limit.
fn pairs_that_count(squared_distances: &Array, max_distance: f32) -> Result<Vec<bool>> {
    if max_distance.is_infinite() {
        return Ok(vec![true; squared_distances.len()]);
    }
    Ok(squared_distances.values::<f32>()?.iter().map(|square| square.sqrt() <= max_distance).collect())
}

/// The error of all `total` points, in which those that are left out count as `max_distance` away. The error of the
/// `inliers` alone would rise as more points come within reach.
fn truncated_error(inlier_rmse: f64, inliers: usize, total: usize, max_distance: f32) -> f64 {
    if inliers == total {
        return inlier_rmse;
    }
    let share = inliers as f64 / total as f64;
    (share * inlier_rmse.powi(2) + (1.0 - share) * f64::from(max_distance).powi(2)).sqrt()
}

/// Whether the points of a cloud are paired with far fewer distinct `targets` than they could be.
fn has_few_partners(partners: &[i32], targets: usize) -> bool {
    let mut distinct = partners.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    (distinct.len() as f64) < FEW_PARTNERS * partners.len().min(targets) as f64
}
