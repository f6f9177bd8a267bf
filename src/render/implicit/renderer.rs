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
/// let renderer = ImplicitRenderer::new(Raysampler::ndc_grid(16).with_steps(32, 1.0, 5.0), Raymarcher::emission_absorption());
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
    /// From its two parts.
    pub fn new(raysampler: Raysampler, raymarcher: Raymarcher) -> Self {
        Self { raysampler, raymarcher }
    }

    /// The marched values, and their rays. `function` gives densities `[..., S, 1]` and features `[..., S, C]`.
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
#[derive(Clone, Copy, Debug)]
pub struct VolumeRenderer {
    renderer: ImplicitRenderer,
    sampling: GridSampling,
}

impl VolumeRenderer {
    /// It reads the grids linearly, with zeros outside.
    pub fn new(raysampler: Raysampler, raymarcher: Raymarcher) -> Self {
        Self { renderer: ImplicitRenderer::new(raysampler, raymarcher), sampling: GridSampling::default() }
    }

    /// Sets the filter and the padding. The volumes say how corners are aligned.
    pub fn with_sampling(self, sampling: GridSampling) -> Self {
        Self { sampling, ..self }
    }

    /// The marched values `[N, ..., C + 1]`, and their rays.
    pub fn render<A: Data>(
        &self,
        volumes: &Volumes<A>,
        cameras: &Cameras<A>,
        rng: &mut Rng,
    ) -> Result<(A, RayBundle<A>)> {
        self.renderer.render(cameras, rng, |rays| volumes.sample_with(&rays.points()?, &self.sampling))
    }
}
