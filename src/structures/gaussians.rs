//! A batch of scenes of Gaussian splats.

use super::Ragged;
use crate::array::{Array, Data, axes, ensure_shape, ensure_unresized, gather_rows};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// The highest degree of spherical harmonics that splats may have.
pub(crate) const MAX_DEGREE: usize = 3;
/// The value of the spherical harmonic of degree 0, which is 1 / (2 √π).
pub(crate) const HARMONIC_0: f32 = 0.282_094_8;

/// The number of spherical harmonics of all degrees up to `degree`.
pub(crate) const fn harmonics_count(degree: usize) -> usize {
    (degree + 1) * (degree + 1)
}

/// The logit in which files and trainers hold an opacity. It is kept finite for opacities of 0 and 1.
pub(crate) fn logit_of(opacity: f32) -> f32 {
    const MAX_LOGIT: f32 = 40.0;

    let opacity = f64::from(opacity).clamp(0.0, 1.0);
    ((opacity / (1.0 - opacity)).ln() as f32).clamp(-MAX_LOGIT, MAX_LOGIT)
}

/// The inverse of [`logit_of`].
pub(crate) fn opacity_of(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The degree that has `count` spherical harmonics. `argument` names the coefficients in the error.
pub(crate) fn degree_of(argument: &str, count: usize) -> Result<usize> {
    let problem =
        || Error::invalid(argument, format_args!("expected 1, 4, 9 or 16 coefficients, got {count}"));
    (0..=MAX_DEGREE).find(|&degree| harmonics_count(degree) == count).ok_or_else(problem)
}

/// A batch of scenes of 3D Gaussian splats (Kerbl et al., 2023), which may differ in size or be empty.
/// [`GaussianRenderer`](crate::GaussianRenderer) draws them, and [`manual::splats`](crate::manual::splats) has the
/// conventions.
///
/// It holds plain values, where trainers and files hold logarithms and logits. No constructor reads a value, so none makes
/// the host wait.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let (device, rng) = (&Device::cpu(), &mut Rng::new(0));
/// let means: Array = rng.normal(&[5, 3], device)?;
/// let quaternions = rng.normal(&[5, 4], device)?;
/// let scales = Array::full(&[5, 3], 0.1, device)?;
/// let opacities = Array::full(&[5], 0.8, device)?;
/// let coefficients = rng.normal(&[5, 4, 3], device)?;
/// let gaussians = Gaussians::new(&means, &quaternions, &scales, &opacities, &coefficients)?;
/// assert_eq!(gaussians.degree(), Some(1));
/// assert_eq!(gaussians.with_scenes(&[2, 3])?.get(1)?.means_packed().shape(), [3, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct Gaussians<A: Data = Array> {
    means: A,
    quaternions: A,
    scales: A,
    opacities: A,
    colors: A,
    is_antialiased: bool,
    layout: Ragged,
    device: Device,
}

impl Gaussians {
    /// These splats on `device`. Gradients flow back.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.map_data(self.layout.clone(), |array| array.to_device(device))
    }
}

impl<A: Data> Gaussians<A> {
    /// One scene of `P` splats.
    ///
    /// | Argument | Shape | Meaning |
    /// |---|---|---|
    /// | `means` | `[P, 3]` | The centres |
    /// | `quaternions` | `[P, 4]` | The rotations as `(w, x, y, z)`, of any length |
    /// | `scales` | `[P, 3]` | The standard deviations along the rotated axes |
    /// | `opacities` | `[P]` | The opacity at each centre, from 0 to 1 |
    /// | `colors` | `[P, C]` or `[P, K, 3]` | Any plain channels, or 1, 4, 9 or 16 coefficients of spherical harmonics |
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, or if the arrays are on different devices.
    pub fn new(means: &A, quaternions: &A, scales: &A, opacities: &A, colors: &A) -> Result<Self> {
        let [count, _] = ensure_shape("means", means, axes!["P", 3])?;
        let gaussians = Self {
            means: means.share(),
            quaternions: quaternions.share(),
            scales: scales.share(),
            opacities: opacities.share(),
            colors: colors.share(),
            is_antialiased: false,
            layout: Ragged::new("means", [count])?,
            device: means.location()?,
        };
        gaussians.checked()?;
        Ok(gaussians)
    }

    /// The same splats as a batch of consecutive scenes of these sizes.
    ///
    /// # Errors
    ///
    /// Fails if the sizes do not add up to the number of splats.
    pub fn with_scenes(&self, num_gaussians: &[usize]) -> Result<Self> {
        Ok(Self {
            layout: Ragged::of_packed("num_gaussians", num_gaussians, self.layout.total())?,
            ..self.clone()
        })
    }

    /// The same splats with other colours, in either of the forms that [`new`](Self::new) takes.
    ///
    /// # Errors
    ///
    /// Fails if `colors` have another shape, or are on another device.
    pub fn with_colors(&self, colors: &A) -> Result<Self> {
        let gaussians = Self { colors: colors.share(), ..self.clone() };
        gaussians.checked()?;
        Ok(gaussians)
    }

    /// Sets whether the splats are drawn in the antialiased mode of Mip-Splatting (Yu et al., 2024), which dims those that
    /// are smaller than a pixel. The default is the classic mode. A scene looks right only in the mode that it was trained
    /// in, so files record it too.
    pub fn with_antialiasing(&self, is_antialiased: bool) -> Self {
        Self { is_antialiased, ..self.clone() }
    }

    /// The same scenes after half a turn about x, which negates y and z. It converts between files in which y is down,
    /// as in most PLY files, and those in which it is up, as in most SPZ files. Spherical harmonics turn too.
    pub fn flip_yz(&self) -> Result<Self> {
        // A harmonic changes sign if the powers of y and z in each of its terms add up to an odd number.
        const HARMONIC_SIGNS: [f32; harmonics_count(MAX_DEGREE)] =
            [1., -1., -1., 1., -1., 1., 1., -1., 1., -1., 1., -1., -1., 1., -1., 1.];

        let constant =
            |values: &[f32], shape: &[usize]| A::from_array(&Array::from_slice(values, shape, &self.device)?);
        let colors = match self.checked()?.degree().map(harmonics_count) {
            Some(count) => self.colors.mul(&constant(&HARMONIC_SIGNS[..count], &[count, 1])?)?,
            None => self.colors.share(),
        };
        // A Gaussian is unchanged by half a turn about its own x axis. With that turn added, only signs change.
        let quaternions = self.quaternions.mul(&constant(&[1.0, 1.0, -1.0, -1.0], &[4])?)?;
        let means = self.means.mul(&constant(&[1.0, -1.0, -1.0], &[3])?)?;
        Ok(Self { means, quaternions, colors, ..self.clone() })
    }

    /// A copy of these splats that holds the other kind of [`Data`]. Gradients do not flow back through it.
    pub fn convert<B: Data>(&self) -> Result<Gaussians<B>> {
        self.map_data(self.layout.clone(), |data| B::from_array(&data.to_array()?))
    }

    /// The number of scenes.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether the batch has no scenes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the splats.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of splats in each scene.
    pub fn num_gaussians_per_scene(&self) -> Vec<usize> {
        self.layout.lens().collect()
    }

    /// `[ΣP, 3]`: the means of all scenes, one scene after another.
    pub fn means_packed(&self) -> &A {
        &self.means
    }

    /// `[ΣP, 4]`: the rotations, as `(w, x, y, z)` of any length.
    pub fn quaternions_packed(&self) -> &A {
        &self.quaternions
    }

    /// `[ΣP, 3]`: the standard deviations.
    pub fn scales_packed(&self) -> &A {
        &self.scales
    }

    /// `[ΣP]`: the opacities.
    pub fn opacities_packed(&self) -> &A {
        &self.opacities
    }

    /// `[ΣP, C]` plain channels, or `[ΣP, K, 3]` coefficients of spherical harmonics.
    pub fn colors_packed(&self) -> &A {
        &self.colors
    }

    /// The degree of the spherical harmonics, or `None` if the colours are plain channels.
    pub fn degree(&self) -> Option<usize> {
        let [_, count, _] = self.colors.shape()[..] else { return None };
        degree_of("colors", count).ok()
    }

    /// Whether the splats are drawn in the [antialiased mode](Self::with_antialiasing).
    pub fn is_antialiased(&self) -> bool {
        self.is_antialiased
    }

    /// One scene of the batch, as a batch of one.
    ///
    /// # Errors
    ///
    /// Fails if `index` is outside the batch.
    pub fn get(&self, index: usize) -> Result<Self> {
        self.select(&[index])
    }

    /// The scenes at `indices`, in that order. An index may repeat.
    ///
    /// # Errors
    ///
    /// Fails if an index is outside the batch.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let (layout, rows) = self.layout.select(indices)?;
        self.map_data(layout, |data| gather_rows(data, &rows.on(&self.device)?))
    }

    pub(crate) fn layout(&self) -> &Ragged {
        &self.layout
    }

    /// Checks that every array fits the layout. Operators check again, since a tch tensor can be resized while these splats
    /// hold it.
    pub(crate) fn checked(&self) -> Result<&Self> {
        let count = self.layout.total();
        ensure_unresized("means", &self.means, &[count, 3], &self.device)?;
        ensure_shape("quaternions", &self.quaternions, axes![count, 4])?;
        ensure_shape("scales", &self.scales, axes![count, 3])?;
        ensure_shape("opacities", &self.opacities, axes![count])?;
        if self.colors.shape().len() == 3 {
            degree_of("colors", ensure_shape("colors", &self.colors, axes![count, "K", 3])?[1])?;
        } else {
            ensure_shape("colors", &self.colors, axes![count, "C"])?;
        }

        self.quaternions.ensure_on("quaternions", &self.device)?;
        self.scales.ensure_on("scales", &self.device)?;
        self.opacities.ensure_on("opacities", &self.device)?;
        self.colors.ensure_on("colors", &self.device)?;
        Ok(self)
    }

    /// Makes splats with this layout, by applying `map` to each array.
    fn map_data<B: Data>(&self, layout: Ragged, map: impl Fn(&A) -> Result<B>) -> Result<Gaussians<B>> {
        let Self { means, quaternions, scales, opacities, colors, .. } = self.checked()?;
        let mapped =
            Gaussians::new(&map(means)?, &map(quaternions)?, &map(scales)?, &map(opacities)?, &map(colors)?)?;
        Ok(Gaussians { layout, is_antialiased: self.is_antialiased, ..mapped })
    }
}

impl<A: Data> Clone for Gaussians<A> {
    fn clone(&self) -> Self {
        Self {
            means: self.means.share(),
            quaternions: self.quaternions.share(),
            scales: self.scales.share(),
            opacities: self.opacities.share(),
            colors: self.colors.share(),
            is_antialiased: self.is_antialiased,
            layout: self.layout.clone(),
            device: self.device.clone(),
        }
    }
}

/// Joins all the scenes in `batches` into one batch.
///
/// # Errors
///
/// Fails if there are no batches, if they are on different devices, if their colours differ in form, or if only some are
/// antialiased.
pub fn join_gaussians_as_batch<A: Data>(batches: &[Gaussians<A>]) -> Result<Gaussians<A>> {
    ensure!(!batches.is_empty(), "batches", "expected at least one");
    let is_antialiased = batches[0].is_antialiased;
    for batch in batches {
        ensure!(batch.checked()?.is_antialiased == is_antialiased, "batches", "only some are antialiased");
    }

    let join = |field: fn(&Gaussians<A>) -> &A| A::concat(&Vec::from_iter(batches.iter().map(field)), 0);
    let joined = Gaussians::new(
        &join(Gaussians::means_packed)?,
        &join(Gaussians::quaternions_packed)?,
        &join(Gaussians::scales_packed)?,
        &join(Gaussians::opacities_packed)?,
        &join(Gaussians::colors_packed)?,
    )?;
    let layout = Ragged::new("batches", batches.iter().flat_map(|batch| batch.layout.lens()))?;
    Ok(Gaussians { layout, is_antialiased, ..joined })
}

/// Joins all the splats in `batches` into one scene.
///
/// # Errors
///
/// Fails as [`join_gaussians_as_batch`] does.
pub fn join_gaussians_as_scene<A: Data>(batches: &[Gaussians<A>]) -> Result<Gaussians<A>> {
    let batch = join_gaussians_as_batch(batches)?;
    batch.with_scenes(&[batch.layout.total()])
}
