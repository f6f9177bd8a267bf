//! Adding points to volumes.

use super::sampling::{GridPoints, GridSampling, Lookup};
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::{Pointclouds, Result, SamplingMode, Volumes};

/// The transpose of sampling: adds each value to the cells around its point, by their interpolation weights.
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
    local_coords: bool,
}

impl Default for SplatOptions {
    fn default() -> Self {
        Self { mode: SamplingMode::Trilinear, min_weight: 1e-4, rescale_features: true, local_coords: false }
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

    /// Sets whether the points are in their volume's local coordinates, from -1 to 1. By default they are in the world's.
    pub fn with_local_coords(self, local_coords: bool) -> Self {
        Self { local_coords, ..self }
    }
}

/// Splats each cloud into its volume. Each point adds a density of 1, and its features, to the voxels around it. What
/// falls outside a grid is dropped.
///
/// ```
/// use ferro3d::prelude::*;
/// use ferro3d::{Volumes, add_pointclouds_to_volumes};
///
/// let device = Device::cpu();
/// let empty = Volumes::new(&Array::zeros(&[1, 1, 3, 3, 3], &device)?)?;
/// let two_points = Pointclouds::new(&Array::zeros(&[2, 3], &device)?)?;
/// let filled = add_pointclouds_to_volumes(&two_points, &empty)?;
/// assert_eq!(filled.densities().sum()?.item()?, 2.0);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the batch sizes differ, if the densities have more than one channel, or if the volumes have features and
/// the clouds lack features with as many channels.
pub fn add_pointclouds_to_volumes<A: Data>(
    clouds: &Pointclouds<A>,
    volumes: &Volumes<A>,
) -> Result<Volumes<A>> {
    add_pointclouds_to_volumes_with(clouds, volumes, &SplatOptions::default())
}

/// As [`add_pointclouds_to_volumes`], with options.
///
/// # Errors
///
/// Fails as [`add_pointclouds_to_volumes`] does, and also if the least weight is not above 0.
pub fn add_pointclouds_to_volumes_with<A: Data>(
    clouds: &Pointclouds<A>,
    volumes: &Volumes<A>,
    options: &SplatOptions,
) -> Result<Volumes<A>> {
    let SplatOptions { mode, min_weight, rescale_features, local_coords } = *options;
    let device = volumes.device();
    ensure!(min_weight > 0.0, "min_weight", "must be above 0, got {min_weight}");
    ensure!(clouds.len() == volumes.len(), "clouds", "are {} for {} volumes", clouds.len(), volumes.len());
    let mut shape = ensure_shape("densities", volumes.densities(), axes!["N", 1, "D", "H", "W"])?;

    let owners = clouds.layout().owners_on(device)?;
    let points = clouds.checked_points()?;
    let points =
        &if local_coords { points.share() } else { volumes.convert_points(points, Some(&owners), true)? };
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
        ensure!(volumes.features().is_none(), "clouds", "have no features, but the volumes do");
        return Ok(volumes);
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

    if rescale_features {
        let min_density = if mode == SamplingMode::Nearest { 1.0 } else { min_weight };
        features = features.div(&densities.clamp(min_density, f32::MAX)?)?;
    }
    volumes.with_features(&features)
}
