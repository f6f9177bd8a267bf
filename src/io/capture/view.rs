//! One picture of a capture and its camera, in pixels and doubles as files have them.

use std::path::PathBuf;

use glam::{DMat3, DVec3};

use crate::ImageSize;
use crate::io::Parsed;

/// How far the products of a rotation's axes may be from 0 and 1. Some files round their matrices to a few digits.
const ROTATION_TOLERANCE: f64 = 1e-2;
/// The most pixels along a side of a picture. Floats count exactly up to here.
const MAX_SIDE: usize = 1 << 24;

/// One picture of a [`Capture`](super::Capture), with its camera in OpenCV's axes: +x is right, +y is down and +z is
/// forward.
///
/// A point `x` is at `rotation * x + tvec` in those axes. Without distortion, `(X, Y, Z)` there is at the pixel
/// `((fx X + skew Y) / Z + cx, fy Y / Z + cy)`. The centre of the first pixel is (0.5, 0.5), whatever the file's format.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CaptureView {
    /// The picture. It is empty if the view names none.
    pub image_path: PathBuf,
    /// The picture's mask, if the file names one.
    pub mask_path: Option<PathBuf>,
    /// The picture's depth map, if the file names one.
    pub depth_path: Option<PathBuf>,
    /// The size in whose pixels the camera is given. The picture on disk may be a scaled copy.
    pub size: ImageSize,
    /// The rotation from world space, for column vectors.
    pub rotation: DMat3,
    /// The translation that follows the rotation.
    pub tvec: DVec3,
    /// `[fx, fy]`, in pixels.
    pub focal_length: [f64; 2],
    /// `[cx, cy]`, in pixels.
    pub principal_point: [f64; 2],
    /// The skew, in pixels.
    pub skew: f64,
    /// How the lens bends straight lines.
    pub distortion: Distortion,
    /// The elevation and the azimuth in degrees, for a view that `ferro3d render` placed.
    pub angles: Option<[f64; 2]>,
}

/// The distortion of a [`CaptureView`], with its coefficients for OpenCV's axes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Distortion {
    /// A pinhole.
    None,
    /// `k1 k2 p1 p2 k3 k4 k5 k6`, as in a [`Distorted`](crate::Distorted) lens.
    OpenCv([f64; 8]),
    /// Six radial, two tangential and four thin-prism coefficients, as in a [`Fisheye`](crate::Fisheye) lens. OpenCV's
    /// fisheye model has the first four.
    Fisheye([f64; 12]),
}

impl Distortion {
    /// OpenCV's distortion from its first coefficients, or none if they are all zero.
    pub(super) fn opencv(first: &[f64]) -> Self {
        if first.iter().all(|&value| value == 0.0) { Self::None } else { Self::OpenCv(padded(first)) }
    }

    /// A fisheye from its first coefficients.
    pub(super) fn fisheye(first: &[f64]) -> Self {
        Self::Fisheye(padded(first))
    }

    pub(super) fn coefficients(&self) -> &[f64] {
        match self {
            Self::None => &[],
            Self::OpenCv(coefficients) => coefficients,
            Self::Fisheye(coefficients) => coefficients,
        }
    }

    pub(super) fn is_fisheye(&self) -> bool {
        matches!(self, Self::Fisheye(_))
    }

    /// Whether the first `count` coefficients are enough, because all later ones are zero.
    pub(super) fn fits_in(&self, count: usize) -> bool {
        self.coefficients().iter().skip(count).all(|&value| value == 0.0)
    }
}

/// The first values, followed by zeros.
pub(super) fn padded<const N: usize>(first: &[f64]) -> [f64; N] {
    std::array::from_fn(|at| first.get(at).copied().unwrap_or(0.0))
}

impl CaptureView {
    /// A pinhole at the origin that names no picture.
    pub(super) fn pinhole(size: ImageSize, focal_length: [f64; 2], principal_point: [f64; 2]) -> Self {
        Self {
            image_path: PathBuf::new(),
            mask_path: None,
            depth_path: None,
            size,
            rotation: DMat3::IDENTITY,
            tvec: DVec3::ZERO,
            focal_length,
            principal_point,
            skew: 0.0,
            distortion: Distortion::None,
            angles: None,
        }
    }

    /// The same view, with its camera in the pixels of a copy of the picture that is scaled to `size`.
    pub fn resized(&self, size: ImageSize) -> Self {
        let across = size.width as f64 / self.size.width as f64;
        let down = size.height as f64 / self.size.height as f64;
        let scale = |[x, y]: [f64; 2]| [x * across, y * down];
        Self {
            size,
            focal_length: scale(self.focal_length),
            principal_point: scale(self.principal_point),
            skew: self.skew * across,
            ..self.clone()
        }
    }

    /// The files that the view names.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let picture = Some(&self.image_path).filter(|path| !path.as_os_str().is_empty());
        picture.into_iter().chain(&self.mask_path).chain(&self.depth_path)
    }

    /// Changes the pose to take points that are measured from `origin`.
    pub(super) fn move_origin(&mut self, origin: DVec3) {
        // Adding zero would turn -0 into 0.
        if origin != DVec3::ZERO {
            self.tvec += self.rotation * origin;
        }
    }

    /// Checks that the numbers describe a camera.
    pub(super) fn check(&self) -> Parsed<()> {
        let ImageSize { width, height } = self.size;
        if width.min(height) == 0 || width.max(height) > MAX_SIDE {
            return Err(format!("its size is {width}x{height}, and each side must be from 1 to {MAX_SIDE}"));
        }
        let fields = [
            ("position", &self.tvec.to_array()[..]),
            ("focal length", &self.focal_length),
            ("principal point", &self.principal_point),
            ("skew", &[self.skew]),
            ("distortion", self.distortion.coefficients()),
        ];
        for (name, values) in fields {
            if values.iter().any(|&value| !(value as f32).is_finite()) {
                return Err(format!("its {name} is NaN or infinite"));
            }
        }
        if self.focal_length.iter().any(|&length| length < f32::MIN_POSITIVE.into()) {
            return Err(format!("its focal length is {:?}, and must be above 0", self.focal_length));
        }

        let products = self.rotation * self.rotation.transpose();
        if !products.abs_diff_eq(DMat3::IDENTITY, ROTATION_TOLERANCE) {
            return Err("its pose is not a rotation and a translation".to_owned());
        }
        if self.rotation.determinant() < 0.0 {
            return Err("its pose is mirrored".to_owned());
        }
        Ok(())
    }
}
