//! The splats that training starts with, when it is given only points.

use super::options::{GaussianStrategy, GaussianTrainingOptions};
use crate::error::ensure;
use crate::structures::{HARMONIC_0, harmonics_count};
use crate::{Array, Data, Gaussians, Pointclouds, Result, knn_points};

/// The point itself, and three neighbours.
const NEAREST: usize = 4;

/// A round, faint splat at each point, as large as the distance to the point's neighbours.
pub(super) fn splats_at_points(cloud: &Pointclouds, options: &GaussianTrainingOptions) -> Result<Gaussians> {
    let count = cloud.points_packed().shape()[0];
    let device = cloud.device();
    ensure!(cloud.len() == 1 && count > 1, "cloud", "expected one cloud of at least two points");
    let (opacity, size) =
        if matches!(options.strategy, GaussianStrategy::Mcmc(_)) { (0.5, 0.1) } else { (0.1, 1.0) };

    let nearest = NEAREST.min(count);
    let squares = knn_points(cloud, cloud, nearest)?.dists.sum_axis(2)?.reshape(&[count, 1])?;
    let spacing = squares.affine(1.0 / (nearest - 1) as f32, 0.0)?.sqrt()?;
    // Repeated points would otherwise get no size, and so no gradient.
    let scales =
        spacing.clamp(1e-5 * options.scene_scale, f32::MAX)?.mul(&Array::full(&[3], size, device)?)?;

    let base = match cloud.features_packed().filter(|features| features.shape()[1] == 3) {
        Some(colors) => colors.affine(1.0 / HARMONIC_0, -0.5 / HARMONIC_0)?.reshape(&[count, 1, 3])?,
        None => Array::zeros(&[count, 1, 3], device)?,
    };
    let rest = Array::zeros(&[count, harmonics_count(options.degree) - 1, 3], device)?;
    let unturned =
        Array::zeros(&[count, 4], device)?.add(&Array::from_slice(&[1.0, 0.0, 0.0, 0.0], &[4], device)?)?;
    let opacities = Array::full(&[count], opacity, device)?;
    let gaussians = Gaussians::new(
        cloud.points_packed(),
        &unturned,
        &scales,
        &opacities,
        &Array::concat(&[&base, &rest], 1)?,
    )?;
    Ok(gaussians.with_antialiasing(options.is_antialiased))
}
