//! Batches of cameras: a pose and a lens for each.

mod batch;
mod depth_images;
mod distorted;
mod field;
mod fisheye;
mod image_size;
mod intrinsics;
mod lens;
mod linear;
mod look_at;
mod opencv;
mod opengl;
mod projection;
mod projective;
mod recorded;

pub use batch::join_cameras_as_batch;
pub(crate) use depth_images::DepthImages;
pub(crate) use distorted::DISTORTION_LEN;
pub use distorted::Distorted;
pub(crate) use fisheye::Distortions;
pub use fisheye::Fisheye;
pub use image_size::ImageSize;
pub use lens::Lens;
pub use linear::{Calibrated, FovOrthographic, FovPerspective};
pub use look_at::{LookAt, look_at_view_transform};
pub use opencv::{OpenCvCameras, PixelCenter};
pub use projective::Projective;
pub(crate) use recorded::{Camera, CameraBatch, DistortionInput};

use crate::array::{Array, Data, Param, axes, ensure_shape};
use crate::error::ensure;
use crate::structures::batch_size;
use crate::{Device, Result};

/// A batch of cameras, differentiable in every field.
///
/// Points are row vectors: `view = world · R + T`. In view space and in NDC, +x is left, +y is up
/// and +z is away from the camera. [`manual::conventions`](crate::manual::conventions) has the rest.
///
/// ```
/// use ferro3d::{Array, Cameras, Device, ImageSize};
///
/// let device = Device::cpu();
/// let cameras = Cameras::orbit(3.0, 20.0, vec![0.0, 90.0], &device)?;
/// let origin = Array::zeros(&[1, 3], &device)?;
/// let pixels = cameras.transform_points_screen(&origin, &[ImageSize { width: 640, height: 480 }])?;
/// assert_eq!(pixels.shape(), [2, 1, 3]);
/// assert_eq!(pixels.to_vec::<f32>()?[0].round(), 320.0);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Debug)]
pub struct Cameras<A: Data = Array> {
    rotation: A,
    translation: A,
    lens: Lens<A>,
    len: usize,
    device: Device,
}

impl Cameras {
    /// Copies these cameras to `device`. Gradients flow back through the copy.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.map_data(&|array| array.to_device(device))
    }
}

impl<A: Data> Cameras<A> {
    /// Cameras from `rotation [N, 3, 3]`, `translation [N, 3]` and a lens. Any of these, and any
    /// field of the lens, may have a batch size of 1 instead.
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if the rotation and the translation are on different devices, if two batch sizes
    /// differ and neither is 1, or if a plain number in the lens is out of range.
    pub fn new(rotation: &A, translation: &A, lens: impl Into<Lens<A>>) -> Result<Self> {
        let [rotations, ..] = ensure_shape("rotation", rotation, axes!["N", 3, 3])?;
        let [translations, _] = ensure_shape("translation", translation, axes!["N", 3])?;
        let lens = lens.into();
        let device = rotation.location()?;
        translation.ensure_on("translation", &device)?;

        let len =
            batch_size([("rotation", rotations), ("translation", translations), ("lens", lens.check()?)])?;
        Ok(Self { rotation: rotation.share(), translation: translation.share(), lens, len, device })
    }

    /// Cameras that look at a point.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let view = LookAt::from_eye([0.0, 0.0, 5.0]).with_at([0.0, 1.0, 0.0]);
    /// let lens = FovPerspective::default().with_fov(45.0);
    /// let cameras: Cameras = Cameras::look_at(&view, lens, &Device::cpu())?;
    /// assert!((cameras.centers()?.to_vec::<f32>()?[2] - 5.0).abs() < 1e-4);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if [`look_at_view_transform`] or [`Cameras::new`] does.
    pub fn look_at(view: &LookAt<A>, lens: impl Into<Lens<A>>, device: &Device) -> Result<Self> {
        let (rotation, translation) = look_at_view_transform(view, device)?;
        Self::new(&rotation, &translation, lens)
    }

    /// Cameras with the default [`FovPerspective`] lens that look at the origin, placed as by
    /// [`LookAt::from_angles`].
    ///
    /// The kind of data is inferred from how the cameras are used. If nothing says, write `let cameras: Cameras`.
    ///
    /// # Errors
    ///
    /// Fails as [`look_at_view_transform`] does.
    pub fn orbit(
        distance: impl Into<Param<A>>,
        elevation: impl Into<Param<A>>,
        azimuth: impl Into<Param<A>>,
        device: &Device,
    ) -> Result<Self> {
        Self::look_at(&LookAt::from_angles(distance, elevation, azimuth), FovPerspective::default(), device)
    }

    /// The same poses with another lens.
    pub fn with_lens(&self, lens: impl Into<Lens<A>>) -> Result<Self> {
        Self::new(&self.rotation, &self.translation, lens)
    }

    /// The same lens in other poses.
    pub fn with_pose(&self, rotation: &A, translation: &A) -> Result<Self> {
        Self::new(rotation, translation, self.lens.clone())
    }

    /// Copies these cameras to the other kind of [`Data`]. No gradient flows back through the copy.
    pub fn convert<B: Data>(&self) -> Result<Cameras<B>> {
        self.map_data(&|data| B::from_array(&data.to_array()?))
    }

    /// `R`, as it was given. It is `[N, 3, 3]`, or `[1, 3, 3]`.
    pub fn rotation(&self) -> &A {
        &self.rotation
    }

    /// `T`, as it was given. It is `[N, 3]`, or `[1, 3]`.
    pub fn translation(&self) -> &A {
        &self.translation
    }

    /// The lens.
    pub fn lens(&self) -> &Lens<A> {
        &self.lens
    }

    /// Whether the lens is a pinhole, which divides by depth. A [`Distorted`] lens is one, and a fisheye lens is not.
    pub fn is_perspective(&self) -> bool {
        self.lens.is_perspective()
    }

    /// Refuses a lens that bends straight lines, with an error that ends in `reason`.
    pub(crate) fn ensure_linear(&self, reason: &str) -> Result<()> {
        let bends_lines = matches!(self.lens, Lens::Fisheye(_) | Lens::Distorted(_));
        ensure!(!bends_lines, "cameras", "have {}, which {reason}", self.lens.kind());
        Ok(())
    }

    /// The number of cameras.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the batch has no cameras.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds the poses.
    pub fn device(&self) -> &Device {
        &self.device
    }

    fn map_data<B: Data>(&self, map: &dyn Fn(&A) -> Result<B>) -> Result<Cameras<B>> {
        Cameras::new(&map(&self.rotation)?, &map(&self.translation)?, self.lens.map_data(map)?)
    }
}

impl<A: Data> Clone for Cameras<A> {
    fn clone(&self) -> Self {
        Self {
            rotation: self.rotation.share(),
            translation: self.translation.share(),
            lens: self.lens.clone(),
            len: self.len,
            device: self.device.clone(),
        }
    }
}
