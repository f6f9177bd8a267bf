//! Loads a view's picture as a pinhole would have taken it.

use glam::{DMat3, DVec3};

use super::view::{CaptureView, Distortion};
use crate::io::images::{ImageFile, ImageOptions};
use crate::io::pixels::Pixels;
use crate::{Array, Cameras, Device, Error, ImageSize, Result};

/// The most that a pinhole's focal length is raised, to keep its picture within the distorted one.
const MAX_ZOOM: f64 = 2.0;
/// The steps of the bisection that finds that factor.
const ZOOM_STEPS: usize = 12;

impl CaptureView {
    /// Reads the picture as `[H, W, 3]` without its distortion, and returns it with the pinhole that would have taken it.
    ///
    /// The picture keeps the size that it has on disk, and the returned view is in those pixels. Its focal length is
    /// raised if the edge would otherwise have pixels that the camera did not see. EXIF orientation is ignored, as COLMAP
    /// ignores it, unless only the turned picture has the camera's proportions.
    ///
    /// ```no_run
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::best()?;
    /// let capture = io::load_capture("garden", &device)?;
    /// let (picture, pinhole) = capture.views[0].load_undistorted(&device)?;
    /// assert_eq!(picture.shape(), [pinhole.size.height, pinhole.size.width, 3]);
    /// let camera = pinhole.camera(&device)?;
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// It fails as [`load_image`](crate::io::load_image) does, if the view is not a valid camera, or if the picture's
    /// proportions are not those of [`size`](Self::size).
    pub fn load_undistorted(&self, device: &Device) -> Result<(Array, Self)> {
        self.load_undistorted_with(&ImageOptions::default(), device)
    }

    /// As [`load_undistorted`](Self::load_undistorted), with alpha or at a smaller size. The option for EXIF has no
    /// effect here.
    ///
    /// # Errors
    ///
    /// It also fails if `max_side` is 0.
    pub fn load_undistorted_with(&self, options: &ImageOptions, device: &Device) -> Result<(Array, Self)> {
        self.check().map_err(|problem| Error::invalid("view", problem))?;
        let file = ImageFile::open(&self.image_path)?;
        let stored = file.stored_size();
        let turns_upright = !is_scaled_copy(stored, self.size);
        if turns_upright && !is_scaled_copy(file.upright_size(), self.size) {
            let problem = format_args!(
                "the picture is {}x{}, which is no scaled copy of its camera's {}x{}",
                stored.width, stored.height, self.size.width, self.size.height
            );
            return Err(Error::file(&self.image_path, problem));
        }

        let pixels = file.decode(turns_upright, options)?;
        let view = self.resized(pixels.size);
        if view.distortion == Distortion::None {
            return Ok((pixels.into_array(device)?, view));
        }
        let remap = Remap::new(&view)?;
        let pinhole = remap.widest_pinhole()?;
        Ok((remap.resample(&pixels, &pinhole)?.into_array(device)?, pinhole))
    }
}

/// Whether one scale takes `original` to `copy`, if each side may be rounded either way.
pub(super) fn is_scaled_copy(copy: ImageSize, original: ImageSize) -> bool {
    let [width, height] = [original.width, original.height].map(|side| side as f64);
    let gap = (copy.width as f64 / width - copy.height as f64 / height).abs();
    copy.width.min(copy.height) > 0 && gap <= 1.0 / width + 1.0 / height
}

/// Finds where the pixels of a pinhole lie in a distorted picture.
struct Remap<'a> {
    distorted: &'a CaptureView,
    /// The distorted camera, moved to the origin.
    camera: Cameras,
}

impl<'a> Remap<'a> {
    fn new(distorted: &'a CaptureView) -> Result<Self> {
        let at_origin = CaptureView { rotation: DMat3::IDENTITY, tvec: DVec3::ZERO, ..distorted.clone() };
        Ok(Self { distorted, camera: at_origin.camera(&Device::cpu())? })
    }

    /// The place in the distorted picture of each of the pinhole's `pixels`, which are a column and a row.
    fn sources(
        &self,
        pinhole: &CaptureView,
        pixels: impl Iterator<Item = [usize; 2]>,
    ) -> Result<Vec<[f32; 3]>> {
        let [fx, fy] = pinhole.focal_length;
        let [cx, cy] = pinhole.principal_point;
        let ray = |[column, row]: [usize; 2]| {
            let y = (row as f64 + 0.5 - cy) / fy;
            let x = (column as f64 + 0.5 - cx - pinhole.skew * y) / fx;
            [x as f32, y as f32, 1.0]
        };
        let rays = Array::from_rows(&Vec::from_iter(pixels.map(ray)), &Device::cpu())?;
        self.camera.transform_points_screen(&rays, &[self.distorted.size])?.to_rows()
    }

    /// The pinhole with the least focal length, from the camera's own upward, whose pixels the camera has all seen.
    fn widest_pinhole(&self) -> Result<CaptureView> {
        let ImageSize { width, height } = self.distorted.size;
        let zoomed = |zoom: f64| CaptureView {
            focal_length: self.distorted.focal_length.map(|length| length * zoom),
            distortion: Distortion::None,
            ..self.distorted.clone()
        };
        let is_all_seen = |zoom: f64| -> Result<bool> {
            let top_and_bottom = (0..width).flat_map(|column| [[column, 0], [column, height - 1]]);
            let sides = (0..height).flat_map(|row| [[0, row], [width - 1, row]]);
            let is_inside =
                |[x, y, _]: &[f32; 3]| (0.0..=width as f32).contains(x) && (0.0..=height as f32).contains(y);
            Ok(self.sources(&zoomed(zoom), top_and_bottom.chain(sides))?.iter().all(is_inside))
        };
        if is_all_seen(1.0)? {
            return Ok(zoomed(1.0));
        }

        let mut too_wide = 1.0;
        let mut enough = MAX_ZOOM;
        for _ in 0..ZOOM_STEPS {
            let middle = f64::midpoint(too_wide, enough);
            if is_all_seen(middle)? {
                enough = middle;
            } else {
                too_wide = middle;
            }
        }
        Ok(zoomed(enough))
    }

    /// The picture that `pinhole` would have taken.
    fn resample(&self, pixels: &Pixels, pinhole: &CaptureView) -> Result<Pixels> {
        Pixels::from_rows(pixels.size, pixels.channels, |row, values| {
            let sources = self.sources(pinhole, (0..pixels.size.width).map(|column| [column, row]))?;
            for (pixel, [x, y, _]) in values.chunks_exact_mut(pixels.channels).zip(sources) {
                pixels.sample(x, y, pixel);
            }
            Ok(())
        })
    }
}
