//! Pictures of point clouds. They often have no normals, so they are shaded by how deep each pixel lies among
//! its neighbours: eye-dome lighting (Boucheny, 2009).

use glam::{Mat3, Vec3};

use crate::device::host;
use crate::error::ensure;
use crate::{
    Array, Cameras, Data, ImageSize, Pointclouds, PointsRasterizationSettings, PointsRasterizer,
    RasterizationSettings, Result,
};

use super::framing::to_view;
use super::looks::{CLAY, Look, lacks_normals, stretched_depth};
use super::spacing::covering_radius;
use super::{Framing, ViewOptions};

/// A cloud whose discs would need a greater radius than this, in framed space, is too sparse to show a surface.
const MAX_SURFACE_RADIUS: f32 = 0.16;
/// The radius of the dots that such a cloud is drawn with, in framed space.
const DOT_RADIUS: f32 = 0.03;
/// The NDC radius beyond which a disc does not grow as it nears the camera, so that one point cannot hide the rest.
const MAX_NDC_RADIUS: f32 = 0.25;
/// The least radius, in pixels, that is chosen automatically. Such a disc covers a pixel's centre wherever it lies.
const MIN_RADIUS_PIXELS: f32 = 0.75;
/// The brightness of a pixel that is wholly occluded.
const DARKEST: f32 = 0.3;
/// The brightness of a pixel that nothing occludes.
const BRIGHTEST: f32 = 1.05;
/// How fast brightness falls with occlusion.
const OCCLUSION_STRENGTH: f32 = 1.2;
/// The steepest slope toward a neighbouring pixel that counts, so that one jump in depth does not blacken a pixel.
const MAX_SLOPE: f32 = 4.0;

/// Draws a cloud in framed space, with each point as a disc.
#[derive(Debug)]
pub(super) struct CloudPainter {
    cloud: Pointclouds,
    /// The cloud's points, on the host.
    points: Vec<[f32; 3]>,
    /// The NDC radius of a disc at the centre of framed space.
    radius: f32,
    /// The least and the greatest NDC radius of any disc.
    radius_range: [f32; 2],
    /// The cameras' distance from the centre of framed space.
    distance: f32,
    /// The rotation from the model's axes to those of framed space.
    upright: Mat3,
    /// The NDC length of one unit at the centre of framed space.
    magnification: f32,
    size: ImageSize,
}

impl CloudPainter {
    /// `points` are those of `cloud`, on the host.
    pub(super) fn new(
        cloud: Pointclouds,
        points: Vec<[f32; 3]>,
        framing: &Framing,
        options: &ViewOptions,
    ) -> Result<Self> {
        let size = options.size;
        let magnification = framing.magnification();
        let pixel = 2.0 / size.width.min(size.height) as f32;
        let (radius, radius_range) = match options.point_radius {
            Some(radius) => {
                let radius = (radius / framing.unit()).min(1e12) as f32 * magnification;
                (radius, [0.0, MAX_NDC_RADIUS.max(4.0 * radius)])
            }
            None => {
                let covering =
                    covering_radius(&cloud, &points)?.filter(|&radius| radius <= MAX_SURFACE_RADIUS);
                (covering.unwrap_or(DOT_RADIUS) * magnification, [MIN_RADIUS_PIXELS * pixel, MAX_NDC_RADIUS])
            }
        };
        let distance = framing.distance();
        let upright = framing.upright().as_mat3();
        Ok(Self { cloud, points, radius, radius_range, distance, upright, magnification, size })
    }

    /// Returns `[1, H, W, 1]` depths, with -1 where there is no point.
    pub(super) fn depths(&self, cameras: &Cameras) -> Result<Array> {
        Ok(self.rasterizer(1, cameras)?.rasterize(&self.cloud, cameras)?.zbuf().clone())
    }

    /// Returns a `[1, H, W, 4]` picture over black. Antialiasing is by 2×2 supersampling, unless the image is very
    /// large.
    pub(super) fn paint(&self, look: Look, cameras: &Cameras, antialiases: bool) -> Result<Array> {
        let ImageSize { width, height } = self.size;
        let samples =
            if antialiases && 2 * width.max(height) <= RasterizationSettings::MAX_SIDE / 2 { 2 } else { 1 };
        let fragments = self.rasterizer(samples, cameras)?.rasterize(&self.cloud, cameras)?;
        let depths = fragments.zbuf();
        let device = self.cloud.device();
        // This is a step function, which gives 0 for the background's depth of -1 and 1 for any point.
        let alpha = depths.affine(f32::MAX, 1.0)?.clamp(0.0, 1.0)?;

        let white = Array::full(&[3], 1.0, device)?;
        let at_pixels = |values: &Array| values.gather(&fragments.idx()?.reshape(&depths.shape()[..3])?);
        let base_colors = || match self.cloud.features_packed() {
            Some(colors) => {
                let channels = colors.shape()[1];
                ensure!(channels == 3, "features", "expected red, green and blue, got {channels} channels");
                at_pixels(colors)
            }
            None => Array::from_rows(&[CLAY], device),
        };
        let colors = match look {
            Look::Phong | Look::Gouraud | Look::Flat => base_colors()?.mul(&self.eye_dome(depths)?)?,
            Look::Unlit => base_colors()?,
            Look::Silhouette => white,
            // A stray point behind the unit ball must not take up the whole range of greys.
            Look::Depth => stretched_depth(&depths.clamp(-1.0, self.distance + 1.0)?)?.mul(&white)?,
            Look::Normals => at_pixels(&self.normal_colors()?)?,
        };

        // Each pixel is the mean of its samples, with colours multiplied by alpha.
        let supersampled = Array::concat(&[&colors.mul(&alpha)?, &alpha], 3)?
            .reshape(&[1, height, samples, width, samples, 4])?;
        supersampled.sum_axis(4)?.sum_axis(2)?.affine(((samples * samples) as f32).recip(), 0.0)
    }

    /// Each point's unit normal in framed space, with -1 to 1 as 0 to 1.
    fn normal_colors(&self) -> Result<Array> {
        let normals = self.cloud.normals_packed().ok_or_else(|| lacks_normals("this cloud has none"))?;
        let normals = normals.values::<f32>()?;
        let normals = normals.as_chunks().0;
        let colors = host::generated(normals.len(), |point| {
            let normal = (self.upright * Vec3::from(normals[point])).normalize_or_zero();
            (normal * 0.5 + 0.5).to_array()
        })?;
        Array::from_rows(&colors, self.cloud.device())
    }

    /// The NDC radius of a disc at this depth. Nearer points lie further apart in the picture, so their discs are larger.
    fn radius_at(&self, depth: f32) -> f32 {
        let [least, greatest] = self.radius_range;
        (self.radius * (self.distance / depth)).min(greatest).max(least)
    }

    /// A rasterizer with `samples` times as many pixels along each side as the picture.
    fn rasterizer(&self, samples: usize, cameras: &Cameras) -> Result<PointsRasterizer> {
        let size = ImageSize { width: samples * self.size.width, height: samples * self.size.height };
        let forward = to_view(cameras)?.row(2);
        let depth_of = |point: usize| forward.dot(self.points[point].into()) + self.distance;
        let radii = host::generated(self.points.len(), |point| self.radius_at(depth_of(point)))?;
        let radii = Array::from_slice(&radii, &[radii.len()], self.cloud.device())?;
        Ok(PointsRasterizer::new(
            PointsRasterizationSettings::new(size).with_radius(&radii).with_points_per_pixel(1),
        ))
    }

    /// Returns the brightness of each pixel, in the shape of `depths`. A pixel is darker the further it lies behind its
    /// neighbours.
    fn eye_dome(&self, depths: &Array) -> Result<Array> {
        let values = depths.values::<f32>()?;
        let height = depths.shape()[1];
        let width = depths.shape()[2];

        // The neighbours lie on a ring, far enough out to be beyond the pixel's own disc.
        let pixel_size = 2.0 / width.min(height) as f32;
        let ring_pixels = (1.5 * self.radius_at(self.distance) / pixel_size).clamp(2.0, 64.0);
        let ring_length = ring_pixels * pixel_size / self.magnification;
        let offsets: [[isize; 2]; 8] = std::array::from_fn(|step| {
            let (sine, cosine) = (step as f32 * std::f32::consts::FRAC_PI_4).sin_cos();
            [sine, cosine].map(|side| (side * ring_pixels).round() as isize)
        });

        let brightness = |(pixel, &depth): (usize, &f32)| {
            // This is how steeply the surface rises toward the camera on the way to a neighbour within the image.
            let slope = |[down, right]: [isize; 2]| {
                let row = (pixel / width).checked_add_signed(down).filter(|&row| row < height)?;
                let column = (pixel % width).checked_add_signed(right).filter(|&column| column < width)?;
                let other = values[row * width + column];
                // The background occludes too, which gives the cloud the dark rim of a surface that turns away.
                Some(if other < 0.0 { 1.0 } else { ((depth - other) / ring_length).clamp(0.0, MAX_SLOPE) })
            };
            let occlusion =
                if depth < 0.0 { 0.0 } else { offsets.into_iter().filter_map(slope).sum::<f32>() / 8.0 };
            DARKEST + (BRIGHTEST - DARKEST) * (-OCCLUSION_STRENGTH * occlusion).exp()
        };
        let image = Vec::from_iter(values.iter().enumerate().map(brightness));
        Array::from_slice(&image, depths.shape(), depths.device())
    }
}
