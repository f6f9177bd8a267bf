//! Depth images: checking them, and turning them into clouds.

use super::{Cameras, ImageSize};
use crate::array::{Array, Data, axes, differentiable, ensure_shape, gather_rows};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, element_index};
use crate::math::Real;
use crate::primitives::positive_places;
use crate::structures::Ragged;
use crate::{Pointclouds, Result};

/// The centre and the depth of each pixel. `is_measured` is 0 for a pixel without a depth, which gets the depth 1, so
/// that nothing that is computed from it is NaN.
#[apply(differentiable!)]
fn pixels_with_depths(
    out: &mut Outputs,
    depths: Float,
    #[constant] is_measured: Float,
    #[uniform] width: Int,
    #[uniform] height: Int,
) {
    let (row, column) = element_index().div_rem(width);
    let row = row.div_rem(height).1;
    out.store(
        "pixels",
        [column.to_float() + 0.5, row.to_float() + 0.5, depths.keep_if(is_measured.is_positive(), 1.0)],
    );
}

/// Depth images that fit a batch of cameras.
pub(crate) struct DepthImages<A> {
    /// `[N, H, W]`.
    pub(crate) depths: A,
    /// `[N, H, W]`: 1 where the depth is finite and above 0.
    pub(crate) is_measured: Array,
    pub(crate) size: ImageSize,
}

impl<A: Data> DepthImages<A> {
    /// Checks `depths [N, H, W]` or `[N, H, W, 1]`. There must be one camera for each image, or one for all.
    pub(crate) fn new(depths: &A, cameras: &Cameras<A>) -> Result<Self> {
        let [count, height, width] = match depths.shape()[..] {
            [count, height, width, 1] => [count, height, width],
            _ => ensure_shape("depths", depths, axes!["N", "H", "W"])?,
        };
        ensure!(height * width > 0, "depths", "have no pixels");
        ensure!(
            cameras.len() == count || cameras.len() == 1,
            "cameras",
            "are {} for {count} images",
            cameras.len()
        );
        depths.ensure_on("depths", cameras.device())?;

        let depths = depths.reshape(&[count, height, width])?;
        let values = depths.as_array()?;
        let is_measured = values.greater(0.0)?.mul(&values.less_equal(f32::MAX)?)?;
        Ok(Self { depths, is_measured, size: ImageSize { width, height } })
    }

    pub(crate) fn len(&self) -> usize {
        self.is_measured.shape()[0]
    }

    /// Checks that `images [N, H, W, C]` have a pixel for each depth, and returns their number of channels.
    pub(crate) fn channels_of(&self, images: &A) -> Result<usize> {
        images.ensure_on("images", self.is_measured.device())?;
        Ok(ensure_shape("images", images, axes![self.len(), self.size.height, self.size.width, "C"])?[3])
    }
}

impl<A: Data> Pointclouds<A> {
    /// Makes a cloud in world space from each of `depths [N, H, W]` or `[N, H, W, 1]`, with a point for each pixel that
    /// has a depth, row by row. The points have gradients to the depths and to the cameras.
    ///
    /// A depth is a view-space z, as in [`Fragments`](crate::Fragments). A pixel has none if its value is 0, negative,
    /// infinite or NaN. If `images [N, H, W, C]` are given, their pixels become the features. Counting the points makes
    /// the host wait for the device.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let cameras = Cameras::orbit(3.0, 20.0, vec![0.0, 180.0], &device)?;
    /// let fragments = MeshRasterizer::new(64).rasterize(&ico_sphere(3, &device)?, &cameras)?;
    /// let clouds = Pointclouds::from_depths(fragments.zbuf(), None, &cameras)?;
    /// assert!(clouds.points_packed().square()?.sum_axis(1)?.min_axis(0)?.item()? > 0.98);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if the arguments are on different devices, or unless there is one camera for each image
    /// or one for all.
    pub fn from_depths(depths: &A, images: Option<&A>, cameras: &Cameras<A>) -> Result<Self> {
        let input = DepthImages::new(depths, cameras)?;
        let DepthImages { depths, is_measured, size } = &input;
        let (count, total) = (input.len(), is_measured.len());
        let per_image = size.width * size.height;

        let args = PixelsWithDepthsArgs { depths, is_measured, width: size.width, height: size.height };
        let pixels = args.call(cameras.device(), total).run(&[count, per_image, 3])?;
        let points = cameras.unproject_points_screen(&pixels, &[*size])?.reshape(&[total, 3])?;

        let places = positive_places(is_measured)?;
        let listed = places.values::<i32>()?;
        let below = |image: usize| listed.partition_point(|&place| (place as usize) < image * per_image);
        let layout = Ragged::new("depths", (0..count).map(|image| below(image + 1) - below(image)))?;
        let clouds = Self::assemble(gather_rows(&points, &places)?, layout)?;

        let Some(images) = images else { return Ok(clouds) };
        let features = images.reshape(&[total, input.channels_of(images)?])?;
        clouds.with_features(&gather_rows(&features, &places)?)
    }
}
