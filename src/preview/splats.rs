//! Pictures of Gaussian splats.

use glam::{Mat3, Vec3};

use super::framing::to_view;
use super::looks::{Look, lacks_normals, stretched_depth};
use super::{Framing, ViewOptions};
use crate::device::host;
use crate::io::Geometry;
use crate::{Array, Cameras, Data, Device, GaussianDepth, GaussianRenderer, Gaussians, Pointclouds, Result};

/// Splats with less opacity are barely visible, and do not count in the framing.
const MIN_FRAMED_OPACITY: f32 = 0.1;
/// A splat shows up to about this many standard deviations from its mean.
const REACH: f64 = 3.0;
/// A pixel with less alpha has no depth.
const MIN_SOLID_ALPHA: f32 = 0.5;

/// Draws splats that are centred and scaled as in framed space. They keep the model's axes, in which their spherical
/// harmonics are given, and the cameras are turned instead.
#[derive(Debug)]
pub(super) struct SplatPainter {
    gaussians: Gaussians,
    /// The rotation from the model's axes to those of framed space.
    upright: Mat3,
    renderer: GaussianRenderer,
    /// The depth of the far side of the unit ball.
    farthest: f32,
}

impl SplatPainter {
    pub(super) fn new(
        gaussians: &Gaussians,
        options: &ViewOptions,
        device: &Device,
    ) -> Result<(Self, Framing)> {
        let means = gaussians.means_packed().to_rows::<f32, 3>()?;
        let solid = solid_means(&means, &gaussians.opacities_packed().values()?)?;
        let (framing, _) = Framing::with_points(&solid, typical_reach(gaussians)?, options)?;

        let (center, unit) = (framing.center(), framing.unit());
        let framed = |row: usize| ((Vec3::from(means[row]).as_dvec3() - center) / unit).as_vec3().to_array();
        let on_device = gaussians.to_device(device)?;
        let gaussians = Gaussians::new(
            &Array::from_rows(&host::generated(means.len(), framed)?, device)?,
            on_device.quaternions_packed(),
            &on_device.scales_packed().affine(unit.recip().min(f32::MAX.into()) as f32, 0.0)?,
            on_device.opacities_packed(),
            on_device.colors_packed(),
        )?
        .with_antialiasing(gaussians.is_antialiased());

        let renderer =
            GaussianRenderer::new(options.size).with_depth_range(framing.distance() * 1e-2, f32::MAX);
        let painter = Self {
            gaussians,
            upright: framing.upright().as_mat3(),
            renderer,
            farthest: framing.distance() + 1.0,
        };
        Ok((painter, framing))
    }

    /// `[1, H, W, 4]`, with colours multiplied by alpha. Splats have their light in their colours, so no look lights them.
    pub(super) fn paint(&self, look: Look, cameras: &Cameras) -> Result<Array> {
        let renderer = self.renderer.clone();
        let renderer =
            if look == Look::Depth { renderer.with_depth(GaussianDepth::Expected) } else { renderer };
        let images = renderer.render(&self.gaussians, &self.turned(cameras)?)?;
        let with_channel = |values: &Array| values.reshape(&[values.shape(), &[1]].concat());
        let (alpha, white) =
            (with_channel(&images.alphas)?, Array::full(&[3], 1.0, self.gaussians.device())?);

        let colors = match (look, &images.depths) {
            (Look::Normals, _) => return Err(lacks_normals("these are splats")),
            (Look::Silhouette, _) => alpha.mul(&white)?,
            (_, Some(depths)) => {
                let depths =
                    alpha.greater(0.0)?.select(&with_channel(depths)?.clamp(0.0, self.farthest)?, -1.0)?;
                stretched_depth(&depths)?.mul(&alpha)?.mul(&white)?
            }
            _ => images.colors,
        };
        Array::concat(&[&colors, &alpha], 3)
    }

    /// `[1, H, W]`: the depths in framed space, with -1 where there is nothing.
    pub(super) fn depths(&self, cameras: &Cameras) -> Result<Array> {
        let images = self
            .renderer
            .clone()
            .with_depth(GaussianDepth::Expected)
            .render(&self.gaussians, &self.turned(cameras)?)?;
        images.alphas.less(MIN_SOLID_ALPHA)?.select(-1.0, &images.depths.expect("depths were asked for"))
    }

    /// A camera of framed space, for points in the model's axes.
    fn turned(&self, cameras: &Cameras) -> Result<Cameras> {
        let rotation = (to_view(cameras)? * self.upright).to_cols_array();
        cameras.with_pose(&Array::from_slice(&rotation, &[1, 3, 3], cameras.device())?, cameras.translation())
    }
}

/// The cloud of the means that decide the framing. If all splats are faint, they all count.
fn solid_means(means: &[[f32; 3]], opacities: &[f32]) -> Result<Geometry> {
    let is_solid = |opacity: f32| opacity >= MIN_FRAMED_OPACITY;
    let any_is_solid = opacities.iter().any(|&opacity| is_solid(opacity));
    let counts = |&(mean, &opacity): &(&[f32; 3], &f32)| {
        Vec3::from(*mean).is_finite() && (is_solid(opacity) || !any_is_solid)
    };
    let counted = host::all_of(means.iter().zip(opacities).filter(counts).map(|(mean, _)| *mean))?;
    Ok(Geometry::Cloud(Pointclouds::new(&Array::from_rows(&counted, &Device::cpu())?)?))
}

/// How far the median splat reaches from its mean. It matters to the framing of a few large splats.
fn typical_reach(gaussians: &Gaussians) -> Result<f64> {
    let mut sizes = gaussians.scales_packed().abs()?.max_axis(1)?.to_vec::<f32>()?;
    sizes.retain(|size| size.is_finite());
    if sizes.is_empty() {
        return Ok(0.0);
    }
    let middle = (sizes.len() - 1) / 2;
    Ok(REACH * f64::from(*sizes.select_nth_unstable_by(middle, f32::total_cmp).1))
}
