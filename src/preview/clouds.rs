//! Pictures of point clouds. They have no normals, so they are shaded by how deep each pixel lies among
//! its neighbours: eye-dome lighting (Boucheny, 2009).

use crate::{
    Array, Cameras, Data, Error, ImageSize, Pointclouds, PointsRasterizationSettings, PointsRasterizer,
    RasterizationSettings, Result, knn_points,
};

use super::looks::{CLAY, Look, stretched_depth};
use super::{Framing, ViewOptions};

/// A disc reaches as far as this neighbour typically is, which closes most holes.
const NEIGHBOR: usize = 5;
const MAX_PROBES: usize = 2000;
const MAX_RADIUS: f32 = 0.03;
/// The brightness of the deepest crevice.
const DARKEST: f32 = 0.3;

#[derive(Debug)]
pub(super) struct CloudPainter {
    cloud: Pointclouds,
    /// In NDC.
    radius: f32,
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
            None => (spacing(&cloud, points)? * magnification).min(MAX_RADIUS).max(0.75 * pixel),
        };
        Ok(Self { cloud, radius, magnification, size })
    }

    /// `[1, H, W, 1]`, with -1 where there is no point.
    pub(super) fn depths(&self, cameras: &Cameras) -> Result<Array> {
        Ok(self.rasterizer(1).rasterize(&self.cloud, cameras)?.zbuf().clone())
    }

    /// `[1, H, W, 4]`, over black.
    pub(super) fn paint(&self, look: Look, cameras: &Cameras, antialiases: bool) -> Result<Array> {
        let ImageSize { width, height } = self.size;
        let samples =
            if antialiases && 2 * width.max(height) <= RasterizationSettings::MAX_SIDE / 2 { 2 } else { 1 };
        let fragments = self.rasterizer(samples).rasterize(&self.cloud, cameras)?;
        let (depths, device) = (fragments.zbuf(), self.cloud.device());
        let alpha = depths.affine(f32::MAX, 1.0)?.clamp(0.0, 1.0)?;
        let white = Array::full(&[3], 1.0, device)?;
        let own = || match self.cloud.features_packed() {
            Some(colors) => colors.gather(&fragments.idx()?.reshape(&depths.shape()[..3])?),
            None => Array::from_rows(&[CLAY], device),
        };
        let colors = match look {
            Look::Phong | Look::Gouraud | Look::Flat => own()?.mul(&self.eye_dome(depths)?)?,
            Look::Unlit => own()?,
            Look::Silhouette => white,
            Look::Depth => stretched_depth(depths)?.mul(&white)?,
            Look::Normals => {
                return Err(Error::invalid("shader", "normals needs a mesh, and this is a point cloud"));
            }
        };
        let fine = Array::concat(&[&colors.mul(&alpha)?, &alpha], 3)?
            .reshape(&[1, height, samples, width, samples, 4])?;
        fine.sum_axis(4)?.sum_axis(2)?.affine(((samples * samples) as f32).recip(), 0.0)
    }

    fn rasterizer(&self, samples: usize) -> PointsRasterizer {
        let size = ImageSize { width: samples * self.size.width, height: samples * self.size.height };
        PointsRasterizer::new(
            PointsRasterizationSettings::new(size).with_radius(self.radius).with_points_per_pixel(1),
        )
    }

    /// The brightness of each pixel, in the shape of `depths`.
    fn eye_dome(&self, depths: &Array) -> Result<Array> {
        let (values, [height, width]) = (depths.values::<f32>()?, [1, 2].map(|axis| depths.shape()[axis]));
        let pixel = 2.0 / width.min(height) as f32;
        let reach = (1.5 * self.radius / pixel).clamp(2.0, 64.0);
        let around = |step: usize| {
            let (rise, run) = (step as f32 * std::f32::consts::FRAC_PI_4).sin_cos();
            [rise, run].map(|side| (side * reach).round() as isize)
        };
        let (offsets, span): ([_; 8], _) = (std::array::from_fn(around), reach * pixel / self.magnification);
        let brightness = |(place, &depth): (usize, &f32)| {
            let rise = |[down, right]: [isize; 2]| {
                let row = (place / width).checked_add_signed(down).filter(|&row| row < height)?;
                let column = (place % width).checked_add_signed(right).filter(|&column| column < width)?;
                let other = values[row * width + column];
                // Nothing beside a point gives it the dark rim of a surface that turns away.
                Some(if other < 0.0 { 1.0 } else { ((depth - other) / span).clamp(0.0, 4.0) })
            };
            let occlusion =
                if depth < 0.0 { 0.0 } else { offsets.into_iter().filter_map(rise).sum::<f32>() / 8.0 };
            DARKEST + (1.05 - DARKEST) * (-1.2 * occlusion).exp()
        };
        Array::from_slice(
            &Vec::from_iter(values.iter().enumerate().map(brightness)),
            depths.shape(),
            depths.device(),
        )
    }
}

/// The median distance to the [`NEIGHBOR`]th nearest point.
fn spacing(cloud: &Pointclouds, points: &[[f32; 3]]) -> Result<f32> {
    if points.len() <= NEIGHBOR {
        return Ok(f32::MAX.sqrt());
    }
    let probes = points.iter().copied().step_by(points.len().div_ceil(MAX_PROBES));
    let found = knn_points(&Array::from_points(probes, cloud.device())?, cloud, NEIGHBOR + 1)?;
    let mut squares =
        Vec::from_iter(found.dists.to_rows::<f32, { NEIGHBOR + 1 }>()?.iter().map(|row| row[NEIGHBOR]));
    squares.sort_by(f32::total_cmp);
    Ok(squares[squares.len() / 2].sqrt())
}
