//! The rasterizer's options.

use crate::array::{Data, Param};
use crate::error::ensure;
use crate::{Cameras, ImageSize, Result};

/// The depth at which faces are clipped when the lens has no near plane. It is nearer than anything in a scene of
/// any usual scale, and far enough from zero that dividing by it does not overflow.
const NEAREST_DEPTH: f32 = 1e-6;

/// How meshes are rasterized. The defaults are PyTorch3D's.
///
/// There are no bins to size, and faces outside the image are always culled, which never changes the result.
///
/// The builder methods accept any value. Rasterizing fails if a side of the image is not from 1 to
/// [`Self::MAX_SIDE`], K is 0, the blur radius is negative or not finite, the near clip is not positive and
/// finite, or the depth range is reversed or NaN.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let settings = RasterizationSettings::new(16).with_faces_per_pixel(2).with_blur_radius(1e-4);
/// let cameras = Cameras::orbit(3.0, 0.0, vec![0.0], &device)?;
/// let fragments = MeshRasterizer::new(settings).rasterize(&ico_sphere(1, &device)?, &cameras)?;
/// assert_eq!(fragments.pix_to_face()?.shape(), [1, 16, 16, 2]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RasterizationSettings {
    image_size: ImageSize,
    pub(super) faces_per_pixel: Option<usize>,
    pub(super) blur_radius: Option<f32>,
    perspective_correct: Option<bool>,
    clip_barycentric_coords: Option<bool>,
    cull_backfaces: bool,
    z_clip_value: Option<f32>,
    depth_range: (f32, f32),
}

impl RasterizationSettings {
    /// The longest side of an image. Beyond it, `f32` no longer places edges to a small part of a pixel.
    pub const MAX_SIDE: usize = 16_384;

    /// Makes the default settings for an [`ImageSize`], or for a square image with this side.
    pub fn new(image_size: impl Into<ImageSize>) -> Self {
        Self {
            image_size: image_size.into(),
            faces_per_pixel: None,
            blur_radius: None,
            perspective_correct: None,
            clip_barycentric_coords: None,
            cull_backfaces: false,
            z_clip_value: None,
            depth_range: (f32::NEG_INFINITY, f32::INFINITY),
        }
    }

    /// Sets K, the number of nearest faces to keep at each pixel. The default is 1.
    pub fn with_faces_per_pixel(self, faces_per_pixel: usize) -> Self {
        Self { faces_per_pixel: Some(faces_per_pixel), ..self }
    }

    /// Also keeps faces whose *squared* NDC distance from the pixel is less than this. The default is 0.
    pub fn with_blur_radius(self, blur_radius: f32) -> Self {
        Self { blur_radius: Some(blur_radius), ..self }
    }

    /// Sets whether barycentrics and depths are interpolated across the face in 3D, not across its image. By
    /// default this is on for a perspective camera.
    pub fn with_perspective_correct(self, perspective_correct: bool) -> Self {
        Self { perspective_correct: Some(perspective_correct), ..self }
    }

    /// Sets whether pixels outside a face get barycentrics on its edge, not beyond it. By default a
    /// [`MeshRasterizer`](crate::MeshRasterizer) clips them when there is blur.
    pub fn with_clip_barycentric_coords(self, clip: bool) -> Self {
        Self { clip_barycentric_coords: Some(clip), ..self }
    }

    /// Drops faces that wind clockwise in the image. The default is to keep them.
    pub fn with_cull_backfaces(self, cull_backfaces: bool) -> Self {
        Self { cull_backfaces, ..self }
    }

    /// Clips away the parts of faces that are nearer than this depth. For a
    /// [`FovPerspective`](crate::FovPerspective) lens the default is half its least `znear`, and for
    /// other lenses it is just in front of the camera. [`rasterize_meshes`](crate::rasterize_meshes) has no default,
    /// and then drops a face if any of its vertices is at or behind the camera.
    pub fn with_z_clip_value(self, z_clip_value: f32) -> Self {
        Self { z_clip_value: Some(z_clip_value), ..self }
    }

    /// Keeps only fragments whose depth is from `near` to `far`. By default, as in PyTorch3D, a
    /// camera's planes drop nothing.
    pub fn with_depth_range(self, near: f32, far: f32) -> Self {
        Self { depth_range: (near, far), ..self }
    }

    /// Checks the values, and fills in the defaults that depend on the cameras.
    pub(super) fn resolve_for<A: Data>(&self, cameras: &Cameras<A>) -> Result<Resolved> {
        let mut settings = self.clone();
        settings.perspective_correct.get_or_insert(cameras.is_perspective());
        settings.clip_barycentric_coords.get_or_insert(self.blur_radius.is_some_and(|blur| blur > 0.0));

        // Without perspective correction, a face that crosses a perspective camera's plane cannot be
        // interpolated, so it gets no default near clip.
        if self.z_clip_value.is_none() && settings.perspective_correct == Some(cameras.is_perspective()) {
            let znear = least_znear(cameras)?.filter(|&znear| cameras.is_perspective() && znear > 0.0);
            settings.z_clip_value = Some(znear.map_or(NEAREST_DEPTH, |znear| znear / 2.0));
        }

        let shift = if self.z_clip_value.is_none() { depth_shift(cameras)? } else { 0.0 };
        settings.resolve_shifted(shift)
    }

    /// Checks the values for drawing points, which need no near clip but do need the depth shift.
    pub(super) fn resolve_for_points<A: Data>(&self, cameras: Option<&Cameras<A>>) -> Result<Resolved> {
        self.resolve_shifted(cameras.map_or(Ok(0.0), depth_shift)?)
    }

    /// Checks the values. Options that were not set are off.
    pub(super) fn resolve(&self) -> Result<Resolved> {
        self.resolve_shifted(0.0)
    }

    fn resolve_shifted(&self, depth_shift: f32) -> Result<Resolved> {
        let Self { image_size: ImageSize { width, height }, depth_range: (near, far), .. } = *self;
        let faces_per_pixel = self.faces_per_pixel.unwrap_or(1);
        let blur_radius = self.blur_radius.unwrap_or(0.0);

        let sides = 1..=Self::MAX_SIDE;
        let in_range = sides.contains(&width) && sides.contains(&height);
        ensure!(in_range, "image_size", "each side must be from 1 to {}, got {width}x{height}", sides.end());
        ensure!(faces_per_pixel > 0, "faces_per_pixel", "expected at least 1");
        ensure!(
            (0.0..=f32::MAX).contains(&blur_radius),
            "blur_radius",
            "must be finite and at least 0, got {blur_radius}"
        );
        ensure!(near <= far, "depth_range", "near must not be beyond far, got {near} to {far}");
        if let Some(z) = self.z_clip_value {
            ensure!(z > 0.0 && z.is_finite(), "z_clip_value", "must be finite and above 0, got {z}");
        }

        Ok(Resolved {
            width,
            height,
            layers: faces_per_pixel,
            blur_radius,
            perspective: self.perspective_correct.unwrap_or(false),
            clip_barycentrics: self.clip_barycentric_coords.unwrap_or(false),
            cull_backfaces: self.cull_backfaces,
            z_clip: self.z_clip_value,
            near: (near + depth_shift).clamp(0.0, f32::MAX),
            far: (far + depth_shift).clamp(f32::MIN, f32::MAX),
            depth_shift,
        })
    }
}

/// The nearest of the cameras' near planes, if their lens has any.
fn least_znear<A: Data>(cameras: &Cameras<A>) -> Result<Option<f32>> {
    let planes = cameras.lens().znear().map(Param::to_vec).transpose()?;
    Ok(planes.into_iter().flatten().reduce(f32::min))
}

/// See [`Resolved::depth_shift`].
fn depth_shift<A: Data>(cameras: &Cameras<A>) -> Result<f32> {
    if cameras.is_perspective() {
        return Ok(0.0);
    }
    match least_znear(cameras)? {
        // The margin keeps what lies exactly on the plane in front of the near clip, however the sum is rounded.
        Some(znear) if znear <= 0.0 => Ok(-znear * (1.0 + 4.0 * f32::EPSILON) + 2.0 * NEAREST_DEPTH),
        _ => Ok(0.0),
    }
}

/// A 256 by 256 image.
impl Default for RasterizationSettings {
    fn default() -> Self {
        Self::new(256)
    }
}

impl From<usize> for RasterizationSettings {
    fn from(side: usize) -> Self {
        Self::new(side)
    }
}

impl From<ImageSize> for RasterizationSettings {
    fn from(image_size: ImageSize) -> Self {
        Self::new(image_size)
    }
}

/// Settings that have been checked, with every default filled in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resolved {
    pub(super) width: usize,
    pub(super) height: usize,
    /// K, the number of shapes that are kept at each pixel.
    pub(super) layers: usize,
    pub(super) blur_radius: f32,
    pub(super) perspective: bool,
    pub(super) clip_barycentrics: bool,
    pub(super) cull_backfaces: bool,
    pub(super) z_clip: Option<f32>,
    /// The range of depths that are kept, with `depth_shift` added.
    pub(super) near: f32,
    pub(super) far: f32,
    /// Searches order depths by their bits, which works only above zero. So an orthographic lens that sees
    /// behind its camera is moved back by this much, and the fragments' depths are then moved forward again.
    pub(super) depth_shift: f32,
}

impl Resolved {
    /// The shape of the fragments of this many images.
    pub(super) fn shape(&self, images: usize) -> [usize; 4] {
        [images, self.height, self.width, self.layers]
    }

    /// The depth at which faces are clipped, if the near clip must allow for perspective.
    pub(super) fn perspective_plane(&self) -> Option<f32> {
        self.z_clip.filter(|_| self.perspective)
    }
}
