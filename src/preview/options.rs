//! How a model is looked at.

use crate::error::ensure;
use crate::{ImageSize, Result};

/// Successive views of a spiral are this many degrees apart.
const GOLDEN_ANGLE: f64 = 137.507_764;

/// The axis of a model that points up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum UpAxis {
    /// As in glTF and in most OBJ files.
    #[default]
    Y,
    /// As in most scans and CAD models.
    Z,
    /// Y is down, as in COLMAP's models and most PLY files of splats.
    NegativeY,
}

/// The options of a [`Preview`](super::Preview) or a [`Framing`](super::Framing).
///
/// Angles are in degrees, as for [`Cameras::orbit`](crate::Cameras::orbit), and lengths are in the model's units.
#[derive(Clone, Debug)]
pub struct ViewOptions {
    pub(super) size: ImageSize,
    /// The elevation and the azimuth of each view.
    pub(super) angles: Vec<[f64; 2]>,
    pub(super) up: UpAxis,
    pub(super) distance: Option<f64>,
    pub(super) point_radius: Option<f64>,
    pub(super) antialiasing: bool,
}

impl ViewOptions {
    /// One antialiased view of this size, from an elevation of 15° and an azimuth of 30°.
    pub fn new(size: impl Into<ImageSize>) -> Self {
        Self {
            size: size.into(),
            angles: vec![[15.0, 30.0]],
            up: UpAxis::Y,
            distance: None,
            point_radius: None,
            antialiasing: true,
        }
    }

    /// Takes one view for each pair of an elevation and an azimuth.
    pub fn with_angles(self, angles: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let angles = angles.into_iter().map(|pair| pair.map(|angle| angle % 360.0)).collect();
        Self { angles, ..self }
    }

    /// Takes `count` views once around the model, starting at this azimuth.
    pub fn with_turntable(self, count: usize, elevation: f64, azimuth: f64) -> Self {
        self.with_angles((0..count).map(|view| [elevation, azimuth + 360.0 * view as f64 / count as f64]))
    }

    /// Takes `count` views from directions that cover the sphere evenly, on a Fibonacci spiral that starts at this
    /// azimuth.
    pub fn with_all_around(self, count: usize, azimuth: f64) -> Self {
        let elevation = |view: usize| (1.0 - (2 * view + 1) as f64 / count as f64).asin().to_degrees();
        self.with_angles((0..count).map(|view| [elevation(view), azimuth + GOLDEN_ANGLE * view as f64]))
    }

    /// Sets the model's axis that points up.
    pub fn with_up(self, up: UpAxis) -> Self {
        Self { up, ..self }
    }

    /// Sets the camera's distance from the model's centre. By default the model just fits in every view.
    pub fn with_distance(self, distance: f64) -> Self {
        Self { distance: Some(distance), ..self }
    }

    /// Sets the radius of a cloud's points. By default they are just large enough to close a surface.
    pub fn with_point_radius(self, radius: f64) -> Self {
        Self { point_radius: Some(radius), ..self }
    }

    /// Sets whether edges are smoothed and textures are filtered.
    pub fn with_antialiasing(self, antialiasing: bool) -> Self {
        Self { antialiasing, ..self }
    }

    pub(super) fn ensure_valid(&self) -> Result<()> {
        let ImageSize { width, height } = self.size;
        ensure!(width > 0 && height > 0, "size", "must not be empty, got {width}x{height}");
        ensure!(self.angles.as_flattened().iter().all(|angle| angle.is_finite()), "angles", "must be finite");
        for (name, length) in [("distance", self.distance), ("point_radius", self.point_radius)] {
            ensure!(length.is_none_or(|length| length >= 0.0), name, "must not be negative or NaN");
        }
        Ok(())
    }
}
