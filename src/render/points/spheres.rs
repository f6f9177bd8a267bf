//! Spheres that are blended by depth, after Pulsar (Lassner and Zollhöfer, 2021).

use super::features_of;
use super::rasterizer::{ALL_DEPTHS, search_settings};
use crate::array::{Array, Data, Param, argument_group, differentiable, forward_only, greatest};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::render::blend::{
    Background, DepthRanges, LayerValues, MAX_EXPONENT, MIN_BACKGROUND_WEIGHT, Planes, sum_layers,
};
use crate::render::rasterize::ProjectedPoints;
use crate::{BlendParams, Cameras, ImageSize, Pointclouds, Result};

/// Draws each point as a sphere of its features, with gradients to position, radius, features and opacity.
///
/// At a pixel, a sphere weighs `opacity · closeness · exp(opacity · nearness / gamma)` and the background
/// weighs 1. Closeness runs from 1 where the ray meets the sphere's centre to 0 at its rim, and nearness
/// from 1 at the near plane to 0 at the far one. So a small gamma gives solid spheres, and one from 0.1 to
/// 1 gives the soft ones whose positions can be fitted.
///
/// ```
/// use ferro3d::*;
///
/// let device = Device::cpu();
/// let red = Array::from_rows(&[[1.0, 0.0, 0.0]], &device)?;
/// let ball = Pointclouds::new(&Array::zeros(&[1, 3], &device)?)?.with_features(&red)?;
/// let renderer = SphereRenderer::new(3).with_radius(0.5);
/// let image = renderer.render(&ball, &Cameras::orbit(3.0, 0.0, 0.0, &device)?)?;
/// assert_eq!(image.to_rows::<f32, 3>()?[4].map(f32::round), [1.0, 0.0, 0.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct SphereRenderer<A: Data = Array> {
    image_size: ImageSize,
    points_per_pixel: usize,
    depth_range: (f32, f32),
    radius: Param<A>,
    opacity: Param<A>,
    blend_params: BlendParams<A>,
}

/// The arguments of a formula with one element for each fragment.
#[apply(argument_group!)]
struct SphereLayers {
    #[guard]
    idx: Int,
    zbuf: Float,
    ranges: DepthRanges,
    #[param]
    opacity: Table<Float, 1>,
    #[uniform]
    layers: Int,
}

impl SphereLayers {
    fn pixel(self) -> Int {
        element_index() / self.layers
    }

    fn opacity(self) -> Float {
        self.opacity.at(self.idx).clamp(0.0, 1.0)
    }

    /// The exponent of this fragment's weight.
    fn exponent(self) -> Float {
        let [znear, zfar, falloff] = self.ranges.at(self.pixel());
        self.opacity() * (zfar - self.zbuf.max(znear).min(zfar)) * falloff
    }
}

#[apply(forward_only!)]
fn sphere_exponents(out: &mut Outputs, spheres: SphereLayers) {
    out.store("exponents", [spheres.exponent()]);
}

/// Each fragment's weight, and each pixel's total. The pixel's `greatest` exponent is subtracted, as in a stable
/// softmax, which keeps the weights in range and leaves their ratios unchanged.
#[apply(differentiable!)]
fn sphere_weights(
    out: &mut Outputs,
    spheres: SphereLayers,
    closeness: Float,
    #[constant] greatest: Table<Float, 1>,
) {
    let pixel = spheres.pixel();
    let exponent = (spheres.exponent() - greatest.at(pixel)).min(MAX_EXPONENT.into());
    let weight = spheres.opacity() * closeness * exponent.exp();
    out.store("weights", [weight]);
    out.accumulate("totals", &[(pixel, [weight])]);
}

impl<A: Data> SphereRenderer<A> {
    /// For a square image of this side or an [`ImageSize`].
    pub fn new(image_size: impl Into<ImageSize>) -> Self {
        Self {
            image_size: image_size.into(),
            points_per_pixel: 16,
            depth_range: ALL_DEPTHS,
            radius: 0.01.into(),
            opacity: 1.0.into(),
            blend_params: BlendParams::default(),
        }
    }

    /// Sets the radius in world space: one for all, or `[ΣP]` with one for each packed point. The default
    /// is 0.01. A sphere that reaches the plane of the camera is not drawn.
    pub fn with_radius(self, radius: impl Into<Param<A>>) -> Self {
        Self { radius: radius.into(), ..self }
    }

    /// Sets the opacity, for all points or for each. It is clamped from 0 to 1, and the default is 1.
    pub fn with_opacity(self, opacity: impl Into<Param<A>>) -> Self {
        Self { opacity: opacity.into(), ..self }
    }

    /// Sets how many of the nearest spheres are blended at each pixel. The default is 16.
    pub fn with_points_per_pixel(self, points_per_pixel: usize) -> Self {
        Self { points_per_pixel, ..self }
    }

    /// Draws a sphere only where the depth of its front is from `near` to `far`.
    pub fn with_depth_range(self, near: f32, far: f32) -> Self {
        Self { depth_range: (near, far), ..self }
    }

    /// Sets gamma, the planes and the background. Sigma has no effect.
    pub fn with_blend_params(self, blend_params: BlendParams<A>) -> Self {
        Self { blend_params, ..self }
    }

    /// Renders `[N, H, W, C]` images of the clouds' features, with clouds and cameras paired as by
    /// [`PointsRasterizer::rasterize`](crate::PointsRasterizer::rasterize).
    ///
    /// # Errors
    ///
    /// Fails if the clouds have no features, if the cameras have a fisheye or distorted lens, if a setting is out of
    /// range, or if the radii, the opacities, the background or the cameras do not match the clouds.
    pub fn render(&self, clouds: &Pointclouds<A>, cameras: &Cameras<A>) -> Result<A> {
        let features = features_of(clouds)?;
        let settings = search_settings(self.image_size, self.points_per_pixel, self.depth_range)?;
        self.opacity.ensure_one_or_each("opacity", features.shape()[0], "points")?;

        let projected = ProjectedPoints::spheres(clouds, cameras, &self.radius, &settings)?;
        let idx = &projected.idx;
        let [zbuf, closeness] = projected.sphere_fragments()?;
        let &[images, height, width, layers] = idx.shape() else { unreachable!("fragments have four axes") };
        let planes = Planes::around(&zbuf.as_array()?, &self.blend_params, cameras)?;
        let background = self.blend_params.background(images, features.shape()[1])?;

        let spheres = SphereLayersArgs {
            idx,
            zbuf: &zbuf,
            ranges: planes.args(height * width),
            opacity: &self.opacity,
            layers,
        };
        let exponents = SphereExponentsArgs { spheres }.call(idx.device(), idx.len()).run(idx.shape())?;
        let greatest = greatest(&exponents.as_array()?, 3)?.reshape(&[images, height, width, 1])?;
        let args = SphereWeightsArgs { spheres, closeness: &closeness, greatest: &greatest };
        let [weights, totals] =
            args.call(idx.device(), idx.len()).run_all([idx.shape(), greatest.shape()])?;

        // The background's exponent is 0, less the greatest one like every other.
        let background_weights = greatest.affine(-1.0, 0.0)?.exp()?.clamp(MIN_BACKGROUND_WEIGHT, 1.0)?;
        let background_weights = A::from_array(&background_weights)?;
        let sums = sum_layers(idx, &weights, LayerValues::OfPoints(features))?;
        weighted_mean(&sums, &totals, &background_weights, &background)
    }
}

/// The weighted mean of the layers and the background. `sums [N, H, W, C]` are the layers' weighted colours, and
/// `totals [N, H, W, 1]` are the sums of their weights.
fn weighted_mean<A: Data>(
    sums: &A,
    totals: &A,
    background_weights: &A,
    background: &Background<A>,
) -> Result<A> {
    let weighted_background = background_weights.mul(&background.broadcastable(&sums.location()?)?)?;
    sums.add(&weighted_background)?.div(&totals.add(background_weights)?)
}

impl<A: Data> Clone for SphereRenderer<A> {
    fn clone(&self) -> Self {
        Self {
            radius: self.radius.clone(),
            opacity: self.opacity.clone(),
            blend_params: self.blend_params.clone(),
            ..*self
        }
    }
}
