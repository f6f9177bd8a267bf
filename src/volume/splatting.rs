//! Adding points to volumes.

use super::sampling::{GridPoints, GridSampling, Lookup};
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::{Error, Pointclouds, Result, SamplingMode, Volumes};

#[apply(differentiable!)]
fn splat_points(out: &mut Outputs, points: GridPoints<3>, values: Float) {
    let terms = points.taps().into_iter().map(|(at, weight)| (at, [values * weight]));
    out.accumulate("grids", &Vec::from_iter(terms));
}

/// The options of [`add_pointclouds_to_volumes`].
#[derive(Clone, Copy, Debug)]
pub struct SplatOptions {
    mode: SamplingMode,
    min_weight: f32,
    rescale_features: bool,
}

impl Default for SplatOptions {
    fn default() -> Self {
        Self { mode: SamplingMode::Trilinear, min_weight: 1e-4, rescale_features: true }
    }
}

impl SplatOptions {
    /// Sets whether a point goes to the `Nearest` voxel, or to the eight around it, which is the default.
    pub fn with_mode(self, mode: SamplingMode) -> Self {
        Self { mode, ..self }
    }

    /// Sets the least density that features are divided by. The default is 1e-4; for `Nearest` it is always 1.
    pub fn with_min_weight(self, min_weight: f32) -> Self {
        Self { min_weight, ..self }
    }

    /// Sets whether the sums of features are divided by the densities. The default is true.
    pub fn with_rescale_features(self, rescale_features: bool) -> Self {
        Self { rescale_features, ..self }
    }
}

/// Adds a density of 1 and its features for each point. What falls outside a grid is dropped.
pub fn add_pointclouds_to_volumes<A: Data>(
    clouds: &Pointclouds<A>,
    volumes: &Volumes<A>,
) -> Result<Volumes<A>> {
    add_pointclouds_to_volumes_with(clouds, volumes, &SplatOptions::default())
}

/// As [`add_pointclouds_to_volumes`], with options.
pub fn add_pointclouds_to_volumes_with<A: Data>(
    clouds: &Pointclouds<A>,
    volumes: &Volumes<A>,
    options: &SplatOptions,
) -> Result<Volumes<A>> {
    let (SplatOptions { mode, min_weight, rescale_features }, device) = (*options, volumes.device());
    ensure!(min_weight > 0.0, "min_weight", "must be above 0, got {min_weight}");
    ensure!(clouds.len() == volumes.len(), "clouds", "are {} for {} volumes", clouds.len(), volumes.len());
    let mut shape = ensure_shape("densities", volumes.densities(), axes!["N", 1, "D", "H", "W"])?;
    let owners = clouds.layout().owners_on(device)?;
    let points = &volumes.convert_points(clouds.checked_points()?, Some(&owners), true)?;
    let ones = A::from_array(&Array::full(&[owners.len()], 1.0, device)?)?;
    let sampling = GridSampling::default().with_mode(mode).with_align_corners(volumes.aligns_corners());
    let lookup = Lookup { points, owners: Some(owners), sizes: volumes.size_table()?, sampling };

    let splat = |values: &A, shape: &[usize]| {
        let count = values.shape().iter().product();
        SplatPointsArgs { points: lookup.args(shape), values }.call(device, count).run(shape)
    };

    let densities = volumes.densities().add(&splat(&ones, &shape)?)?;
    let volumes = volumes.with_densities(&densities)?;
    let Some(values) = clouds.features_packed() else {
        return volumes.features().map_or(Ok(volumes.clone()), |_| {
            Err(Error::invalid("clouds", "have no features, but the volumes do"))
        });
    };
    shape[1] = values.shape()[1];
    let mut features = splat(values, &shape)?;
    if let Some(old) = volumes.features() {
        ensure!(
            old.shape() == shape,
            "clouds",
            "have {} channels, but the volumes have {}",
            shape[1],
            old.shape()[1]
        );
        features = features.add(old)?;
    }
    let least = if mode == SamplingMode::Nearest { 1.0 } else { min_weight };
    volumes.with_features(&if rescale_features {
        features.div(&densities.clamp(least, f32::MAX)?)?
    } else {
        features
    })
}
