//! Places cameras so that a model of any size, anywhere, fills the picture.

use glam::{DMat3, DVec3, Mat3, Vec3};

use super::strays::Body;
use super::{UpAxis, ViewOptions};
use crate::device::host;
use crate::error::ensure;
use crate::io::{CaptureView, Geometry};
use crate::{Cameras, Device, Error, FovPerspective, ImageSize, Result};

const HALF_FOV_DEGREES: f32 = 30.0;
/// The share of the image, from its centre to its edge, that the model may fill.
const FILL: f32 = 0.9;
/// The least distance of a fitted camera, which keeps it well outside the unit ball.
const LEAST_FITTED_DISTANCE: f32 = 1.25;
/// With more views than this, fitting each would be slow, so the camera stands where any view would fit.
const MAX_FITTED_VIEWS: usize = 120;
/// No coordinate of framed space is larger than this, so that a stray point cannot overflow.
const MAX_COORDINATE: f64 = 1e12;

/// Cameras around a model, all at one distance from it.
///
/// They are in *framed space*, in which the model is centred, scaled into the unit ball so that `f32` serves it well,
/// and stood upright. A point `x` of the model is there at `upright() * (x - center()) / unit()`. The few points of
/// a cloud that lie far from the rest are not counted, so they may be outside the ball and the picture.
#[derive(Clone, Debug)]
pub struct Framing {
    center: DVec3,
    unit: f64,
    upright: DMat3,
    distance: f32,
    angles: Vec<[f64; 2]>,
    size: ImageSize,
    strays: usize,
}

impl Framing {
    /// Frames a model.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::preview::{Framing, ViewOptions};
    ///
    /// let model = io::load("assets/pawn.obj", &Device::cpu())?;
    /// let framing = Framing::new(&model.geometry, &ViewOptions::new(256).with_turntable(4, 15.0, 0.0))?;
    /// assert_eq!(framing.angles()[1], [15.0, 90.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// It fails if the model has no points, the size is empty, an angle is not finite, or a length is negative or NaN.
    pub fn new(geometry: &Geometry, options: &ViewOptions) -> Result<Self> {
        Ok(Self::with_points(geometry, 0.0, options)?.0)
    }

    /// The framing, and the model's points in framed space. Each point is framed as a ball of radius `margin`.
    pub(super) fn with_points(
        geometry: &Geometry,
        margin: f64,
        options: &ViewOptions,
    ) -> Result<(Self, Vec<[f32; 3]>)> {
        options.ensure_valid()?;
        let points = geometry.points_packed().values::<f32>()?;
        ensure!(!points.is_empty(), "geometry", "has no points to frame");
        let points = points.as_chunks().0;
        let body = if matches!(geometry, Geometry::Cloud(_)) { Body::of_cloud(points) } else { Body::WHOLE };
        let points = points.iter().map(|&point| Vec3::from(point).as_dvec3());
        let counted = points.clone().filter(|&point| body.contains(point));

        let [low, high] = counted
            .clone()
            .fold([DVec3::MAX, DVec3::MIN], |[low, high], point| [low.min(point), high.max(point)]);
        let center = low.midpoint(high);
        let radius = counted.clone().map(|point| point.distance_squared(center)).fold(0.0, f64::max).sqrt();
        let unit = if radius + margin > 0.0 { radius + margin } else { 1.0 };
        let upright = match options.up {
            UpAxis::Y => DMat3::IDENTITY,
            UpAxis::Z => DMat3::from_cols(DVec3::X, DVec3::NEG_Z, DVec3::Y),
            UpAxis::NegativeY => DMat3::from_cols(DVec3::X, DVec3::NEG_Y, DVec3::NEG_Z),
        };
        let to_framed = upright / unit;
        let limit = DVec3::splat(MAX_COORDINATE);
        let frame = |point: DVec3| (to_framed * (point - center)).clamp(-limit, limit).as_vec3().to_array();
        let framed = host::collected(points.len(), points.map(frame))?;
        let strays = framed.len() - counted.clone().count();

        let angles = options.angles.clone();
        let mut framing = Self {
            center,
            unit,
            upright,
            distance: LEAST_FITTED_DISTANCE,
            angles,
            size: options.size,
            strays,
        };
        framing.distance = match options.distance {
            Some(distance) => (distance / unit).clamp(1e-12, 1e12) as f32,
            None if strays == 0 => framing.fitted_distance(&framed, (margin / unit) as f32)?,
            None => framing.fitted_distance(&host::all_of(counted.map(frame))?, (margin / unit) as f32)?,
        };
        Ok((framing, framed))
    }

    /// The middle of the model's bounding box.
    pub fn center(&self) -> DVec3 {
        self.center
    }

    /// The length, in the model's units, of one unit of framed space.
    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// The rotation from the model's axes to those of framed space, for column vectors.
    pub fn upright(&self) -> DMat3 {
        self.upright
    }

    /// The elevation and the azimuth of each view.
    pub fn angles(&self) -> &[[f64; 2]] {
        &self.angles
    }

    /// The number of a cloud's points that lie so far from the rest that the framing leaves them out.
    pub fn stray_points(&self) -> usize {
        self.strays
    }

    /// The camera of one view in the model's own coordinates, as a capture holds it. It names no picture.
    ///
    /// # Errors
    ///
    /// It fails if there is no such view.
    pub fn capture_view(&self, view: usize) -> Result<CaptureView> {
        let camera = self.camera(view, &Device::cpu())?;
        let mut described = CaptureView::from_cameras(&camera, &[self.size])?.swap_remove(0);
        // The camera is in framed space, so the framing is folded into its pose.
        described.rotation *= self.upright;
        described.tvec = described.tvec * self.unit - described.rotation * self.center;
        described.angles = Some(self.angles[view]);
        Ok(described)
    }

    /// The camera of one view, in framed space.
    ///
    /// # Errors
    ///
    /// It fails if there is no such view.
    pub fn camera(&self, view: usize, device: &Device) -> Result<Cameras> {
        let Some(&[elevation, azimuth]) = self.angles.get(view) else {
            return Err(Error::invalid(
                "view",
                format_args!("{view} is outside {} views", self.angles.len()),
            ));
        };
        // The near and far planes enclose the unit ball, with a small margin.
        let margin = self.distance * 1e-3;
        let lens = FovPerspective::default()
            .with_fov(2.0 * HALF_FOV_DEGREES)
            .with_planes(margin, self.distance + 1.0 + margin);
        Cameras::orbit(self.distance, elevation as f32, azimuth as f32, device)?.with_lens(lens)
    }

    /// The cameras' distance from the centre of framed space.
    pub(super) fn distance(&self) -> f32 {
        self.distance
    }

    /// The NDC length of one unit at the centre of framed space.
    pub(super) fn magnification(&self) -> f32 {
        (HALF_FOV_DEGREES.to_radians().tan() * self.distance).recip()
    }

    /// The least distance from which a ball of radius `margin` around every point is in every view.
    fn fitted_distance(&self, points: &[[f32; 3]], margin: f32) -> Result<f32> {
        let half_extent = FILL * HALF_FOV_DEGREES.to_radians().tan();
        if self.angles.len() > MAX_FITTED_VIEWS {
            // From here the whole unit ball is in view.
            return Ok(half_extent.atan().sin().recip());
        }
        let [width, height] = [self.size.width, self.size.height].map(|side| side as f32);
        let [slope_x, slope_y] = [width, height].map(|side| half_extent * side / width.min(height));
        // A point in the camera's axes is in view if |x| <= slope_x * (distance + z), and likewise for y.
        let for_margin = margin / half_extent.atan().sin();
        let needed =
            |point: Vec3| (point.x.abs() / slope_x).max(point.y.abs() / slope_y) - point.z + for_margin;

        let mut distance = LEAST_FITTED_DISTANCE;
        for view in 0..self.angles.len() {
            let to_view = to_view(&self.camera(view, &Device::cpu())?)?;
            distance =
                points.iter().map(|&point| needed(to_view * Vec3::from(point))).fold(distance, f32::max);
        }
        Ok(distance)
    }
}

/// The rotation from world space to view space, for column vectors.
pub(super) fn to_view(cameras: &Cameras) -> Result<Mat3> {
    Ok(Mat3::from_cols_slice(&cameras.rotation().values()?))
}
