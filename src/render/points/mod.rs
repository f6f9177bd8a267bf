//! Drawing point clouds, as discs or as spheres.

mod composite;
mod rasterizer;
mod spheres;

pub use composite::{Compositor, alpha_composite, norm_weighted_sum, weighted_sum};
pub use rasterizer::{PointFragments, PointsRasterizationSettings, PointsRasterizer, rasterize_points};
pub use spheres::SphereRenderer;

use super::blend::{Background, over_background};
use crate::array::{Array, Data, Param};
use crate::{Cameras, Error, Pointclouds, Result};

/// Draws each point as a disc of its features, whose weight falls from 1 at its centre to 0 at its rim.
///
/// ```
/// use ferro3d::*;
///
/// let device = Device::cpu();
/// let points = sample_points_from_meshes(&ico_sphere(2, &device)?, 500, &mut Rng::new(0))?;
/// let colored = points.with_features(&points.points_packed().affine(0.5, 0.5)?)?;
/// let settings = PointsRasterizationSettings::new(64).with_radius(0.05);
/// let renderer = PointsRenderer::new(settings, Compositor::Alpha);
/// let image = renderer.render(&colored, &Cameras::orbit(3.0, 0.0, 0.0, &device)?)?;
/// assert_eq!(image.shape(), [1, 64, 64, 3]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct PointsRenderer<A: Data = Array> {
    rasterizer: PointsRasterizer<A>,
    compositor: Compositor,
    background_color: Option<Param<A>>,
}

impl<A: Data> PointsRenderer<A> {
    /// Takes rasterization settings, or just an image size, and a compositor.
    pub fn new(settings: impl Into<PointsRasterizationSettings<A>>, compositor: Compositor) -> Self {
        Self { rasterizer: PointsRasterizer::new(settings), compositor, background_color: None }
    }

    /// Sets the value of each channel in pixels that no disc touches. The default is 0. As in PyTorch3D,
    /// it does not show through discs.
    pub fn with_background_color(self, color: impl Into<Param<A>>) -> Self {
        Self { background_color: Some(color.into()), ..self }
    }

    /// Renders `[N, H, W, C]` images of the clouds' features, with clouds and cameras paired as by
    /// [`PointsRasterizer::rasterize`].
    ///
    /// # Errors
    ///
    /// Fails if [`PointsRasterizer::rasterize`] does, if the clouds have no features, or if the background colour does
    /// not have C channels and a batch size of 1 or N.
    pub fn render(&self, clouds: &Pointclouds<A>, cameras: &Cameras<A>) -> Result<A> {
        let features = features_of(clouds)?;
        let discs = self.rasterizer.project(clouds, cameras)?;
        let images = self.compositor.apply(&discs.idx, &discs.disc_weights()?, features)?;

        let Some(color) = &self.background_color else { return Ok(images) };
        let background = Background::new(color.clone(), discs.idx.shape()[0], features.shape()[1])?;
        let (images, _alpha) = over_background(&images, &discs.idx.narrow(3, 0, 1)?, &background)?;
        Ok(images)
    }
}

impl<A: Data> Clone for PointsRenderer<A> {
    fn clone(&self) -> Self {
        Self { rasterizer: self.rasterizer.clone(), background_color: self.background_color.clone(), ..*self }
    }
}

fn features_of<A: Data>(clouds: &Pointclouds<A>) -> Result<&A> {
    clouds.checked_points()?;
    clouds.features_packed().ok_or_else(|| {
        Error::invalid("clouds", "have no features to draw; give them colours by `with_features`")
    })
}
