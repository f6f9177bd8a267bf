//! The renderers of functions and of volumes.

use super::{RayBundle, Raymarcher, Raysampler};
use crate::array::Data;
use crate::{Cameras, GridSampling, Result, Rng, Volumes};

/// Renders any function of rays, such as a network.
///
/// ```
/// use ferro3d::{Cameras, Data, Device, ImplicitRenderer, Raymarcher, Raysampler, Rng};
///
/// let cameras: Cameras = Cameras::orbit(3.0, 0.0, 0.0, &Device::cpu())?;
/// let raysampler = Raysampler::ndc_grid(16).with_steps(32, 1.0, 5.0);
/// let renderer = ImplicitRenderer::new(raysampler, Raymarcher::emission_absorption());
/// let (images, _) = renderer.render(&cameras, &mut Rng::new(0), |rays| {
///     let points = rays.points()?;
///     let ball = points.square()?.sum_axis(4)?.affine(-20.0, 20.0)?.sigmoid()?;
///     Ok((ball.reshape(&[1, 16, 16, 32, 1])?, Some(points.sigmoid()?)))
/// })?;
/// assert_eq!(images.shape(), [1, 16, 16, 4]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ImplicitRenderer {
    raysampler: Raysampler,
    raymarcher: Raymarcher,
}

impl ImplicitRenderer {
    /// A renderer that casts the rays of `raysampler`, and integrates along them with `raymarcher`.
    pub fn new(raysampler: Raysampler, raymarcher: Raymarcher) -> Self {
        Self { raysampler, raymarcher }
    }

    /// Returns the images and their rays. `function` takes the rays, and returns the densities `[..., S, 1]` and the
    /// features `[..., S, C]` at their steps.
    ///
    /// # Errors
    ///
    /// Fails if [`Raysampler::sample`], `function` or [`Raymarcher::march`] does.
    pub fn render<A: Data>(
        &self,
        cameras: &Cameras<A>,
        rng: &mut Rng,
        function: impl FnOnce(&RayBundle<A>) -> Result<(A, Option<A>)>,
    ) -> Result<(A, RayBundle<A>)> {
        let rays = self.raysampler.sample(cameras, rng)?;
        let (densities, features) = function(&rays)?;
        Ok((self.raymarcher.march(&densities, features.as_ref())?, rays))
    }
}

/// Renders [`Volumes`]. One volume serves any number of cameras, and the reverse.
///
/// ```
/// use ferro3d::prelude::*;
/// use ferro3d::{Raymarcher, Raysampler, VolumeRenderer, Volumes};
///
/// let device = Device::cpu();
/// let fog = Volumes::new(&Array::full(&[1, 1, 4, 4, 4], 0.1, &device)?)?.with_voxel_size(0.5)?;
/// let raysampler = Raysampler::ndc_grid(8).with_steps(16, 2.0, 4.0);
/// let renderer = VolumeRenderer::new(raysampler, Raymarcher::absorption_only());
/// let (opacities, _rays) = renderer.render(&fog, &Cameras::orbit(3.0, 0.0, 0.0, &device)?, &mut Rng::new(0))?;
/// assert_eq!(opacities.shape(), [1, 8, 8, 1]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct VolumeRenderer {
    renderer: ImplicitRenderer,
    sampling: GridSampling,
}

impl VolumeRenderer {
    /// A renderer that interpolates the grids trilinearly, with zeros outside them.
    pub fn new(raysampler: Raysampler, raymarcher: Raymarcher) -> Self {
        Self { renderer: ImplicitRenderer::new(raysampler, raymarcher), sampling: GridSampling::default() }
    }

    /// Sets the filter and the padding. The volumes say how corners are aligned.
    pub fn with_sampling(self, sampling: GridSampling) -> Self {
        Self { sampling, ..self }
    }

    /// Returns the images, which are `[N, ..., C + 1]` with the opacity last, and their rays.
    ///
    /// # Errors
    ///
    /// Fails if [`Raysampler::sample`], [`Volumes::sample_with`] or [`Raymarcher::march`] does. The volumes must have
    /// one channel of density, and features unless the marcher only absorbs.
    pub fn render<A: Data>(
        &self,
        volumes: &Volumes<A>,
        cameras: &Cameras<A>,
        rng: &mut Rng,
    ) -> Result<(A, RayBundle<A>)> {
        self.renderer.render(cameras, rng, |rays| volumes.sample_with(&rays.points()?, &self.sampling))
    }
}
