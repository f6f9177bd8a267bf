//! Finding the nearest discs at each pixel.

use crate::array::{Array, Data, Param, axes, ensure_shape};
use crate::error::ensure;
use crate::render::rasterize::ProjectedPoints;
use crate::{Cameras, ImageSize, Pointclouds, RasterizationSettings, Result};

/// How points are rasterized. The defaults are PyTorch3D's, and there are no bins to size.
#[derive(Debug)]
pub struct PointsRasterizationSettings<A: Data = Array> {
    image_size: ImageSize,
    radius: Param<A>,
    points_per_pixel: usize,
    depth_range: (f32, f32),
}

/// The depth range that drops nothing.
pub(super) const ALL_DEPTHS: (f32, f32) = (f32::NEG_INFINITY, f32::INFINITY);

impl<A: Data> PointsRasterizationSettings<A> {
    /// The defaults, for a square image of this side or an [`ImageSize`].
    pub fn new(image_size: impl Into<ImageSize>) -> Self {
        Self {
            image_size: image_size.into(),
            radius: 0.01.into(),
            points_per_pixel: 8,
            depth_range: ALL_DEPTHS,
        }
    }

    /// Sets the radius of the discs in NDC: one for all, or `[ΣP]` with one for each packed point. The
    /// default is 0.01.
    pub fn with_radius(self, radius: impl Into<Param<A>>) -> Self {
        Self { radius: radius.into(), ..self }
    }

    /// Sets K, the number of nearest points to keep at each pixel. The default is 8.
    pub fn with_points_per_pixel(self, points_per_pixel: usize) -> Self {
        Self { points_per_pixel, ..self }
    }

    /// Keeps only points whose depth is from `near` to `far`. By default, a camera's planes drop nothing.
    pub fn with_depth_range(self, near: f32, far: f32) -> Self {
        Self { depth_range: (near, far), ..self }
    }

    fn project(&self, clouds: &Pointclouds<A>, cameras: Option<&Cameras<A>>) -> Result<ProjectedPoints<A>> {
        let settings = search_settings(self.image_size, self.points_per_pixel, self.depth_range)?;
        ProjectedPoints::discs(clouds, cameras, &self.radius, &settings)
    }
}

/// The settings of the search that points share with meshes, in which a point counts as a face.
pub(super) fn search_settings(
    image_size: ImageSize,
    points_per_pixel: usize,
    (near, far): (f32, f32),
) -> Result<RasterizationSettings> {
    ensure!(points_per_pixel > 0, "points_per_pixel", "expected at least 1");
    Ok(RasterizationSettings::new(image_size)
        .with_faces_per_pixel(points_per_pixel)
        .with_depth_range(near, far))
}

/// A 256 by 256 image.
impl<A: Data> Default for PointsRasterizationSettings<A> {
    fn default() -> Self {
        Self::new(256)
    }
}

impl<A: Data> Clone for PointsRasterizationSettings<A> {
    fn clone(&self) -> Self {
        Self { radius: self.radius.clone(), ..*self }
    }
}

impl<A: Data> From<usize> for PointsRasterizationSettings<A> {
    fn from(side: usize) -> Self {
        Self::new(side)
    }
}

impl<A: Data> From<ImageSize> for PointsRasterizationSettings<A> {
    fn from(image_size: ImageSize) -> Self {
        Self::new(image_size)
    }
}

/// The K nearest points at each pixel of N images, nearest first. Every value is -1 in layers that
/// no point fills.
#[derive(Debug)]
pub struct PointFragments<A: Data = Array> {
    idx: Array,
    zbuf: A,
    dists: A,
}

impl<A: Data> PointFragments<A> {
    fn new(discs: ProjectedPoints<A>) -> Result<Self> {
        let [zbuf, dists] = discs.disc_fragments()?;
        Ok(Self { idx: discs.idx, zbuf, dists })
    }

    /// As [`rasterize_points`], without its search: it computes the values of the points that `idx [N, H, W, K]` names.
    ///
    /// # Errors
    ///
    /// Fails if `idx` has no pixels or layers, or does not fit the clouds.
    pub fn from_points(clouds: &Pointclouds<A>, idx: &A) -> Result<Self> {
        let [_, height, width, layers] = ensure_shape("idx", idx, axes![clouds.len(), "H", "W", "K"])?;
        idx.ensure_on("idx", clouds.device())?;
        let idx = idx.to_array()?;
        idx.ensure_indices("idx", clouds.layout().total())?;
        let settings = search_settings(ImageSize { width, height }, layers, ALL_DEPTHS)?;
        Self::new(ProjectedPoints::discs_at(clouds, idx, &settings)?)
    }

    /// `[N, H, W, K]` indices into the packed points. If one cloud was seen by N cameras, all images
    /// index that one cloud.
    pub fn idx(&self) -> Result<A> {
        A::from_array(&self.idx)
    }

    /// `[N, H, W, K]` depths in view space.
    pub fn zbuf(&self) -> &A {
        &self.zbuf
    }

    /// `[N, H, W, K]` squared NDC distances from the pixel's centre to the point.
    pub fn dists(&self) -> &A {
        &self.dists
    }
}

impl<A: Data> Clone for PointFragments<A> {
    fn clone(&self) -> Self {
        Self { idx: self.idx.clone(), zbuf: self.zbuf.share(), dists: self.dists.share() }
    }
}

/// Finds the nearest points at each pixel, for clouds whose x and y are in NDC and whose z is
/// view-space depth. For clouds in world space, use a [`PointsRasterizer`].
///
/// Points at exactly the same depth are ordered by index. Those behind the camera, or that are not
/// finite, are not drawn. Depths and distances have gradients to the points.
///
/// ```
/// use ferro3d::prelude::*;
/// use ferro3d::{PointsRasterizationSettings, rasterize_points};
///
/// let point = Pointclouds::new(&Array::from_rows(&[[0.0, 0.0, 2.0]], &Device::cpu())?)?;
/// let settings = PointsRasterizationSettings::new(1).with_radius(0.5).with_points_per_pixel(2);
/// assert_eq!(rasterize_points(&point, &settings)?.zbuf().to_vec::<f32>()?, [2.0, -1.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if a setting is out of range, or if there is neither one radius nor one for each point.
pub fn rasterize_points<A: Data>(
    clouds: &Pointclouds<A>,
    settings: &PointsRasterizationSettings<A>,
) -> Result<PointFragments<A>> {
    PointFragments::new(settings.project(clouds, None)?)
}

/// Projects clouds through cameras, and finds the points at each pixel.
#[derive(Debug)]
pub struct PointsRasterizer<A: Data = Array> {
    settings: PointsRasterizationSettings<A>,
}

impl<A: Data> PointsRasterizer<A> {
    /// Takes settings, or just an image size.
    pub fn new(settings: impl Into<PointsRasterizationSettings<A>>) -> Self {
        Self { settings: settings.into() }
    }

    /// Rasterizes one image for each pair of a cloud and a camera. One cloud serves any number of cameras, and one
    /// camera serves any number of clouds.
    ///
    /// # Errors
    ///
    /// Fails as [`rasterize_points`] does, and also if the clouds and the cameras are on different devices, or if their
    /// batch sizes differ and neither is 1.
    pub fn rasterize(&self, clouds: &Pointclouds<A>, cameras: &Cameras<A>) -> Result<PointFragments<A>> {
        PointFragments::new(self.project(clouds, cameras)?)
    }

    pub(super) fn project(
        &self,
        clouds: &Pointclouds<A>,
        cameras: &Cameras<A>,
    ) -> Result<ProjectedPoints<A>> {
        self.settings.project(clouds, Some(cameras))
    }
}

impl<A: Data> Clone for PointsRasterizer<A> {
    fn clone(&self) -> Self {
        Self { settings: self.settings.clone() }
    }
}
