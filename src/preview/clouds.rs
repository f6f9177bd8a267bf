//! Pictures of point clouds. They have no normals, so they are shaded by how deep each pixel lies among
//! its neighbours: eye-dome lighting (Boucheny, 2009).

use crate::{
    Array, Cameras, Data, Error, ImageSize, Pointclouds, PointsRasterizationSettings, PointsRasterizer,
    RasterizationSettings, Result, knn_points,
};

use super::looks::{CLAY, Look, stretched_depth};
use super::{Framing, ViewOptions};

/// A point's radius is the typical distance to this nearest neighbour, which closes most holes between points.
const NEIGHBOR: usize = 5;
/// The most points whose neighbours are searched to estimate that distance.
const MAX_PROBES: usize = 2000;
/// The greatest radius, in NDC, that is chosen automatically. It keeps a sparse cloud from turning into blobs.
const MAX_RADIUS: f32 = 0.03;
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
    /// The radius of the discs, in NDC.
    radius: f32,
    /// The NDC length of one unit at the centre of framed space.
    magnification: f32,
    size: ImageSize,
}

impl CloudPainter {
    /// `points` are those of `cloud`, on the host.
    pub(super) fn new(
        cloud: Pointclouds,
        points: &[[f32; 3]],
        framing: &Framing,
        options: &ViewOptions,
    ) -> Result<Self> {
        let size = options.size;
        let magnification = framing.magnification();
        let pixel = 2.0 / size.width.min(size.height) as f32;
        let radius = match options.point_radius {
            Some(radius) => (radius / framing.unit()).min(1e12) as f32 * magnification,
            None => (spacing(&cloud, points)? * magnification).min(MAX_RADIUS).max(MIN_RADIUS_PIXELS * pixel),
        };
        Ok(Self { cloud, radius, magnification, size })
    }

    /// Returns `[1, H, W, 1]` depths, with -1 where there is no point.
    pub(super) fn depths(&self, cameras: &Cameras) -> Result<Array> {
        Ok(self.rasterizer(1).rasterize(&self.cloud, cameras)?.zbuf().clone())
    }

    /// Returns a `[1, H, W, 4]` picture over black. Antialiasing is by 2×2 supersampling, unless the image is very
    /// large.
    pub(super) fn paint(&self, look: Look, cameras: &Cameras, antialiases: bool) -> Result<Array> {
        let ImageSize { width, height } = self.size;
        let samples =
            if antialiases && 2 * width.max(height) <= RasterizationSettings::MAX_SIDE / 2 { 2 } else { 1 };
        let fragments = self.rasterizer(samples).rasterize(&self.cloud, cameras)?;
        let depths = fragments.zbuf();
        let device = self.cloud.device();
        // This is a step function, which gives 0 for the background's depth of -1 and 1 for any point.
        let alpha = depths.affine(f32::MAX, 1.0)?.clamp(0.0, 1.0)?;

        let white = Array::full(&[3], 1.0, device)?;
        let base_colors = || match self.cloud.features_packed() {
            Some(colors) => colors.gather(&fragments.idx()?.reshape(&depths.shape()[..3])?),
            None => Array::from_rows(&[CLAY], device),
        };
        let colors = match look {
            Look::Phong | Look::Gouraud | Look::Flat => base_colors()?.mul(&self.eye_dome(depths)?)?,
            Look::Unlit => base_colors()?,
            Look::Silhouette => white,
            Look::Depth => stretched_depth(depths)?.mul(&white)?,
            Look::Normals => {
                return Err(Error::invalid("shader", "normals needs a mesh, and this is a point cloud"));
            }
        };

        // Each pixel is the mean of its samples, with colours multiplied by alpha.
        let supersampled = Array::concat(&[&colors.mul(&alpha)?, &alpha], 3)?
            .reshape(&[1, height, samples, width, samples, 4])?;
        supersampled.sum_axis(4)?.sum_axis(2)?.affine(((samples * samples) as f32).recip(), 0.0)
    }

    /// A rasterizer with `samples` times as many pixels along each side as the picture.
    fn rasterizer(&self, samples: usize) -> PointsRasterizer {
        let size = ImageSize { width: samples * self.size.width, height: samples * self.size.height };
        PointsRasterizer::new(
            PointsRasterizationSettings::new(size).with_radius(self.radius).with_points_per_pixel(1),
        )
    }

    /// Returns the brightness of each pixel, in the shape of `depths`. A pixel is darker the further it lies behind its
    /// neighbours.
    fn eye_dome(&self, depths: &Array) -> Result<Array> {
        let values = depths.values::<f32>()?;
        let height = depths.shape()[1];
        let width = depths.shape()[2];

        // The neighbours lie on a ring, far enough out to be beyond the pixel's own disc.
        let pixel_size = 2.0 / width.min(height) as f32;
        let ring_pixels = (1.5 * self.radius / pixel_size).clamp(2.0, 64.0);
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

/// Estimates the median distance from a point to its [`NEIGHBOR`]th nearest. It is huge if there are too few points.
fn spacing(cloud: &Pointclouds, points: &[[f32; 3]]) -> Result<f32> {
    if points.len() <= NEIGHBOR {
        return Ok(f32::MAX.sqrt());
    }
    let probes = points.iter().copied().step_by(points.len().div_ceil(MAX_PROBES));
    // Each probe also finds itself, as neighbour 0.
    let found = knn_points(&Array::from_points(probes, cloud.device())?, cloud, NEIGHBOR + 1)?;
    let mut squares =
        Vec::from_iter(found.dists.to_rows::<f32, { NEIGHBOR + 1 }>()?.iter().map(|row| row[NEIGHBOR]));
    squares.sort_by(f32::total_cmp);
    Ok(squares[squares.len() / 2].sqrt())
}
