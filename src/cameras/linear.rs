//! The lenses that keep straight lines straight: perspective and orthographic ones.

use super::ImageSize;
use crate::array::{Array, Data, Param};
use crate::{Device, Result};

pub(super) const DEFAULT_ZNEAR: f32 = 1.0;
pub(super) const DEFAULT_ZFAR: f32 = 100.0;

/// The lens of PyTorch3D's `FoVPerspectiveCameras`. Projected depth runs from 0 at `znear` to 1 at
/// `zfar`. The default sees 60 degrees, from 1 to 100.
#[derive(Debug)]
pub struct FovPerspective<A: Data = Array> {
    pub(super) fov: Param<A>,
    pub(super) aspect_ratio: Param<A>,
    pub(super) znear: Param<A>,
    pub(super) zfar: Param<A>,
}

impl<A: Data> FovPerspective<A> {
    /// Sets the angle, in degrees, that the image's shorter side spans.
    pub fn with_fov(self, degrees: impl Into<Param<A>>) -> Self {
        Self { fov: degrees.into(), ..self }
    }

    /// Sets the width of a pixel over its height. It stays 1 for an image that is not square.
    pub fn with_aspect_ratio(self, aspect_ratio: impl Into<Param<A>>) -> Self {
        Self { aspect_ratio: aspect_ratio.into(), ..self }
    }

    /// Sets the near and far planes. The rasterizer cuts faces at half of `znear`.
    pub fn with_planes(self, znear: impl Into<Param<A>>, zfar: impl Into<Param<A>>) -> Self {
        Self { znear: znear.into(), zfar: zfar.into(), ..self }
    }
}

impl<A: Data> Default for FovPerspective<A> {
    fn default() -> Self {
        Self {
            fov: 60.0.into(),
            aspect_ratio: 1.0.into(),
            znear: DEFAULT_ZNEAR.into(),
            zfar: DEFAULT_ZFAR.into(),
        }
    }
}

/// The lens of PyTorch3D's `FoVOrthographicCameras`. The default sees x and y from -1 to 1, and
/// depths from 1 to 100.
#[derive(Debug)]
pub struct FovOrthographic<A: Data = Array> {
    pub(super) min_xy: Param<A>,
    pub(super) max_xy: Param<A>,
    pub(super) scale_xyz: Param<A>,
    pub(super) znear: Param<A>,
    pub(super) zfar: Param<A>,
}

impl<A: Data> FovOrthographic<A> {
    /// Sets the view-space corners, each `[x, y]`, that map to NDC -1 and 1.
    pub fn with_extent(self, min_xy: impl Into<Param<A>>, max_xy: impl Into<Param<A>>) -> Self {
        Self { min_xy: min_xy.into(), max_xy: max_xy.into(), ..self }
    }

    /// Scales view space along each axis before projecting.
    pub fn with_scale(self, scale_xyz: impl Into<Param<A>>) -> Self {
        Self { scale_xyz: scale_xyz.into(), ..self }
    }

    /// Sets the depths that project to 0 and 1. If `znear` is 0 or less, the rasterizer also draws what lies between
    /// that plane and the camera.
    pub fn with_planes(self, znear: impl Into<Param<A>>, zfar: impl Into<Param<A>>) -> Self {
        Self { znear: znear.into(), zfar: zfar.into(), ..self }
    }
}

impl<A: Data> Default for FovOrthographic<A> {
    fn default() -> Self {
        Self {
            min_xy: [-1.0; 2].into(),
            max_xy: [1.0; 2].into(),
            scale_xyz: [1.0; 3].into(),
            znear: DEFAULT_ZNEAR.into(),
            zfar: DEFAULT_ZFAR.into(),
        }
    }
}

/// The lens of PyTorch3D's `PerspectiveCameras` and `OrthographicCameras`.
///
/// The focal length is `[fx, fy]` or one number, and the principal point is `[px, py]`. Both are in
/// NDC unless [`in_pixels`](Self::in_pixels) is called.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let sizes = [ImageSize { width: 640, height: 480 }];
/// let lens = Calibrated::perspective(500.0, [320.0, 240.0]).in_pixels(&sizes);
/// let cameras = Cameras::look_at(&LookAt::from_eye([0.0, 0.0, 5.0]), lens, &device)?;
/// let pixel = cameras.transform_points_screen(&Array::from_rows(&[[1.0, 0.0, 0.0]], &device)?, &sizes)?;
/// assert_eq!(pixel.to_vec::<f32>()?[0].round(), 420.0);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct Calibrated<A: Data = Array> {
    pub(super) focal_length: Param<A>,
    pub(super) principal_point: Param<A>,
    pub(super) skew: Param<A>,
    pub(super) perspective: bool,
    pub(super) image_sizes: Option<Vec<ImageSize>>,
}

impl<A: Data> Calibrated<A> {
    /// Projects to `(fx X / Z + px, fy Y / Z + py, 1 / Z)`.
    pub fn perspective(focal_length: impl Into<Param<A>>, principal_point: impl Into<Param<A>>) -> Self {
        Self {
            focal_length: focal_length.into(),
            principal_point: principal_point.into(),
            skew: 0.0.into(),
            perspective: true,
            image_sizes: None,
        }
    }

    /// Projects to `(fx X + px, fy Y + py, Z)`.
    pub fn orthographic(focal_length: impl Into<Param<A>>, principal_point: impl Into<Param<A>>) -> Self {
        Self { perspective: false, ..Self::perspective(focal_length, principal_point) }
    }

    /// Adds `skew * Y` to `fx X`, for a sensor whose axes are not square. It is in the units of the focal length, and
    /// is one number, or `[N]` with one for each camera.
    pub fn with_skew(self, skew: impl Into<Param<A>>) -> Self {
        Self { skew: skew.into(), ..self }
    }

    /// Interprets the focal length, the principal point and the skew as pixels, in images of these sizes. There is one
    /// size for each camera or one for all.
    pub fn in_pixels(self, image_sizes: &[ImageSize]) -> Self {
        Self { image_sizes: Some(image_sizes.to_vec()), ..self }
    }

    /// The focal length, as it was given, for use on `device`.
    pub fn focal_length(&self, device: &Device) -> Result<A> {
        self.focal_length.on(device)
    }

    /// The principal point, as it was given, for use on `device`.
    pub fn principal_point(&self, device: &Device) -> Result<A> {
        self.principal_point.on(device)
    }

    /// The skew, for use on `device`. It has the shape that it was given in: one number, or `[N]`.
    pub fn skew(&self, device: &Device) -> Result<A> {
        self.skew.on(device)
    }
}
