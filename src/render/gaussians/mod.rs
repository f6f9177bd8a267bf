//! Gaussian splatting (Kerbl et al., 2023), by the conventions of gsplat: project the splats, find their colours, and
//! composite them from front to back.

mod composite;
mod harmonics;
mod projection;
mod screen;
mod sightings;

pub use harmonics::spherical_harmonics;
pub use projection::ProjectedGaussians;
pub use screen::ScreenGaussians;

use crate::array::{Array, Data, Param, axes, ensure_shape};
use crate::error::ensure;
use crate::formula::{Bool, Float};
use crate::math::Real;
use crate::structures::append_zeros;
use crate::{Cameras, Device, Gaussians, ImageSize, RasterizationSettings, Result};
use sightings::Sightings;

/// A splat with a value of this magnitude is dropped like one that is NaN, so that no product overflows.
const MAX_MAGNITUDE: f32 = 1e15;

/// Whether all these values are finite and below [`MAX_MAGNITUDE`].
fn are_sound(values: &[Float]) -> Bool {
    let total = values.iter().fold(Float::from(0.0), |total, value| total + value.abs());
    total.less(MAX_MAGNITUDE.into())
}

/// The depth that a [`GaussianRenderer`] draws beside the colours. Both kinds blend the depths of the splats' means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GaussianDepth {
    /// The sum of the depths, each times its splat's share of the pixel. It fades to 0 with alpha. gsplat calls it `D`.
    Accumulated,
    /// That sum divided by alpha. gsplat calls it `ED`.
    Expected,
}

/// What a [`GaussianRenderer`] draws.
#[derive(Debug)]
#[non_exhaustive]
pub struct GaussianImages<A: Data = Array> {
    /// `[N, H, W, C]`: the colours over the background. They are not clamped.
    pub colors: A,
    /// `[N, H, W]`: how much of each pixel the splats cover.
    pub alphas: A,
    /// `[N, H, W]`: the depths, if [`GaussianRenderer::with_depth`] asked for them.
    pub depths: Option<A>,
}

impl<A: Data> Clone for GaussianImages<A> {
    fn clone(&self) -> Self {
        Self {
            colors: self.colors.share(),
            alphas: self.alphas.share(),
            depths: self.depths.as_ref().map(A::share),
        }
    }
}

/// Draws [`Gaussians`]. Gradients reach all their parameters, the background, and the cameras' poses and lenses.
///
/// [`render`](Self::render) runs three steps that are also public: [`project`](Self::project), [`colors`](Self::colors)
/// and [`composite`](Self::composite). [`manual::splats`](crate::manual::splats) has the conventions.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let (device, rng) = (&Device::cpu(), &mut Rng::new(0));
/// let means = rng.normal::<Array>(&[100, 3], device)?.tracked();
/// let (quaternions, colors) = (rng.normal(&[100, 4], device)?, rng.uniform(&[100, 3], device)?);
/// let (scales, opacities) = (Array::full(&[100, 3], 0.1, device)?, Array::full(&[100], 0.5, device)?);
/// let gaussians = Gaussians::new(&means, &quaternions, &scales, &opacities, &colors)?;
///
/// let cameras = Cameras::orbit(6.0, 0.0, vec![0.0, 90.0], device)?;
/// let images = GaussianRenderer::new(64).with_background_color([1.0; 3]).render(&gaussians, &cameras)?;
/// assert_eq!(images.colors.shape(), [2, 64, 64, 3]);
/// assert_eq!(images.alphas.mean()?.backward()?.of(&means)?.shape(), [100, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct GaussianRenderer<A: Data = Array> {
    settings: Settings,
    background: Option<Param<A>>,
}

/// The settings that hold no data.
#[derive(Clone, Copy, Debug)]
struct Settings {
    size: ImageSize,
    near: f32,
    far: f32,
    blur: f32,
    min_radius: f32,
    max_degree: usize,
    depth: Option<GaussianDepth>,
}

impl<A: Data> GaussianRenderer<A> {
    /// A renderer for images of this size, with gsplat's defaults.
    pub fn new(size: impl Into<ImageSize>) -> Self {
        let settings = Settings {
            size: size.into(),
            near: 0.01,
            far: 1e10,
            blur: 0.3,
            min_radius: 0.0,
            max_degree: usize::MAX,
            depth: None,
        };
        Self { settings, background: None }
    }

    /// Sets the colour behind the splats, as `[C]`, or `[N, C]` for one in each image. By default it is zeros.
    pub fn with_background_color(self, color: impl Into<Param<A>>) -> Self {
        Self { background: Some(color.into()), ..self }
    }

    /// Also draws depths of this kind.
    pub fn with_depth(mut self, depth: GaussianDepth) -> Self {
        self.settings.depth = Some(depth);
        self
    }

    /// Drops the splats whose means are not between these depths. The defaults are 0.01 and 1e10. The planes of the
    /// cameras' lens are not used.
    pub fn with_depth_range(mut self, near: f32, far: f32) -> Self {
        (self.settings.near, self.settings.far) = (near, far);
        self
    }

    /// Sets the variance, in square pixels, that is added to every projected splat. The default is 0.3. gsplat calls it
    /// `eps2d`.
    pub fn with_blur(mut self, variance: f32) -> Self {
        self.settings.blur = variance;
        self
    }

    /// Drops the splats whose radii are both at most this many pixels. The default is 0. gsplat calls it `radius_clip`.
    pub fn with_min_radius(mut self, radius: f32) -> Self {
        self.settings.min_radius = radius;
        self
    }

    /// Leaves out the spherical harmonics above this degree. By default all are used.
    pub fn with_max_degree(mut self, degree: usize) -> Self {
        self.settings.max_degree = degree;
        self
    }

    /// Draws each scene from its camera. One scene may be seen by many cameras, and one camera may serve many scenes.
    ///
    /// # Errors
    ///
    /// Fails as [`project`](Self::project) and [`composite`](Self::composite) do.
    pub fn render(&self, gaussians: &Gaussians<A>, cameras: &Cameras<A>) -> Result<GaussianImages<A>> {
        self.composite(&self.project(gaussians, cameras)?.screen, &self.colors(gaussians, cameras)?)
    }

    /// Projects the splats to ellipses in each image.
    ///
    /// # Errors
    ///
    /// Fails if a setting is out of range, if the lens bends straight lines, or if the splats and the cameras are on
    /// different devices or have batch sizes that differ and are not 1.
    pub fn project(&self, gaussians: &Gaussians<A>, cameras: &Cameras<A>) -> Result<ProjectedGaussians<A>> {
        self.settings.ensure_valid()?;
        projection::project(gaussians, cameras, &Sightings::new(gaussians, cameras)?, &self.settings)
    }

    /// `[M, C]`: the colour of each splat in each image, in the order of [`project`](Self::project). Spherical harmonics
    /// are evaluated in the direction from the camera to the splat, raised by 0.5, and kept from being negative.
    ///
    /// # Errors
    ///
    /// Fails if the splats and the cameras are on different devices, or have batch sizes that differ and are not 1.
    pub fn colors(&self, gaussians: &Gaussians<A>, cameras: &Cameras<A>) -> Result<A> {
        let sightings = Sightings::new(gaussians, cameras)?;
        let [colors] = match gaussians.degree() {
            None => sightings.join(|_| Ok([gaussians.colors_packed().share()]))?,
            Some(_) => {
                let centers = cameras.centers()?;
                sightings.join(|run| {
                    Ok([harmonics::colors(gaussians, &centers, run, self.settings.max_degree)?])
                })?
            }
        };
        Ok(colors)
    }

    /// Blends ellipses with `colors [M, C]` into images, from front to back.
    ///
    /// # Errors
    ///
    /// Fails if the size is empty or beyond [`RasterizationSettings::MAX_SIDE`], if the colours or the background do not
    /// fit the splats or are on another device, or if memory runs out.
    pub fn composite(&self, splats: &ScreenGaussians<A>, colors: &A) -> Result<GaussianImages<A>> {
        self.settings.ensure_valid()?;
        let (device, images) = (&splats.checked()?.device, splats.layout.len());
        let [count, channels] = ensure_shape("colors", colors, axes![splats.layout.total(), "C"])?;
        colors.ensure_on("colors", device)?;
        let background = self.background(images, channels, device)?;

        let Some(kind) = self.settings.depth else {
            let (colors, alphas) =
                composite::composite(splats, colors, background.as_ref(), self.settings.size)?;
            return Ok(GaussianImages { colors, alphas, depths: None });
        };

        // Depth is blended as one more channel, which has no background.
        let with_depth = A::concat(&[colors, &splats.depths.reshape(&[count, 1])?], 1)?;
        let background = background.map(|background| append_zeros(&background, 1, 1)).transpose()?;
        let (blended, alphas) =
            composite::composite(splats, &with_depth, background.as_ref(), self.settings.size)?;
        let accumulated = blended.narrow(3, channels, 1)?.reshape(&alphas.shape())?;
        let depths = match kind {
            GaussianDepth::Accumulated => accumulated,
            GaussianDepth::Expected => accumulated.div(&alphas.clamp(1e-10, f32::MAX)?)?,
        };
        Ok(GaussianImages { colors: blended.narrow(3, 0, channels)?, alphas, depths: Some(depths) })
    }

    /// The background as `[N, C]` or `[1, C]`, if there is one.
    fn background(&self, images: usize, channels: usize, device: &Device) -> Result<Option<A>> {
        let Some(background) = &self.background else { return Ok(None) };
        let rows = background.batch_size("background_color", &[channels])?;
        ensure!(rows == 1 || rows == images, "background_color", "has {rows} colours, for {images} images");
        let background = background.on(device)?;
        background.ensure_on("background_color", device)?;
        background.reshape(&[rows, channels]).map(Some)
    }
}

impl<A: Data> Clone for GaussianRenderer<A> {
    fn clone(&self) -> Self {
        Self { settings: self.settings, background: self.background.clone() }
    }
}

impl Settings {
    fn ensure_valid(&self) -> Result<()> {
        let Self { size: ImageSize { width, height }, near, far, blur, min_radius, .. } = *self;
        let sides = 1..=RasterizationSettings::MAX_SIDE;
        let is_drawable = sides.contains(&width) && sides.contains(&height);
        ensure!(is_drawable, "size", "sides must be from 1 to {}, got {width}x{height}", sides.end());
        ensure!(near < far, "depth_range", "its near end must be below its far end, got {near} and {far}");
        ensure!((0.0..=1e12).contains(&blur), "blur", "must be from 0 to 1e12, got {blur}");
        ensure!(min_radius >= 0.0, "min_radius", "must be at least 0, got {min_radius}");
        Ok(())
    }
}
