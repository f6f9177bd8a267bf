//! Poses that look at a point.

use super::projection::Pose;
use crate::array::{Array, Data, Param};
use crate::formula::{Float, formula};
use crate::math::{Real, Vector3};
use crate::structures::batch_size;
use crate::{Device, Result};

/// Where cameras stand and what they look at: the arguments of [`look_at_view_transform`]. By
/// default they look at the origin, with +y up.
#[derive(Debug)]
pub struct LookAt<A: Data = Array> {
    /// The eye, or its distance, elevation and azimuth.
    place: Vec<(&'static str, Param<A>)>,
    at: Param<A>,
    up: Param<A>,
    radians: bool,
}

impl<A: Data> LookAt<A> {
    /// From an eye in world space.
    pub fn from_eye(eye: impl Into<Param<A>>) -> Self {
        Self::from_place(vec![("eye", eye.into())])
    }

    /// From `distance` away, `elevation` degrees above the xz plane, and `azimuth` degrees from +z
    /// toward +x.
    pub fn from_angles(
        distance: impl Into<Param<A>>,
        elevation: impl Into<Param<A>>,
        azimuth: impl Into<Param<A>>,
    ) -> Self {
        Self::from_place(vec![
            ("distance", distance.into()),
            ("elevation", elevation.into()),
            ("azimuth", azimuth.into()),
        ])
    }

    /// Sets the point to look at.
    pub fn with_at(self, at: impl Into<Param<A>>) -> Self {
        Self { at: at.into(), ..self }
    }

    /// Sets the direction that is up in the image.
    pub fn with_up(self, up: impl Into<Param<A>>) -> Self {
        Self { up: up.into(), ..self }
    }

    /// Takes the angles as radians.
    pub fn in_radians(self) -> Self {
        Self { radians: true, ..self }
    }

    fn from_place(place: Vec<(&'static str, Param<A>)>) -> Self {
        Self { place, at: [0.0; 3].into(), up: [0.0, 1.0, 0.0].into(), radians: false }
    }
}

impl<A: Data> Clone for LookAt<A> {
    fn clone(&self) -> Self {
        Self { place: self.place.clone(), at: self.at.clone(), up: self.up.clone(), radians: self.radians }
    }
}

/// The sine of the angle within which a direction counts as along the line of sight.
const PARALLEL: f32 = 1e-5;

formula! {
    static LOOK_AT = differentiable("look_at", |f| {
        let camera = f.element();
        let [eye, at, up] = ["eye", "at", "up"].map(|name| Vector3::<Float>::from(f.table(name).row(camera)));
        let [distance, elevation, azimuth] = ["distance", "elevation", "azimuth"].map(|name| f.table::<Float, 1>(name).at(camera));
        let (from_angles, unit) = (f.flag("from_angles"), f.uniform::<Float>("radians_per_unit"));
        let ((rise, run), (east, south)) = ((elevation * unit).sin_cos(), (azimuth * unit).sin_cos());
        let offset = Vector3::select(from_angles, Vector3::new(run * east, rise, run * south) * distance, eye - at);

        let constant = |vector: [f32; 3]| Vector3::from(vector.map(Float::from));
        let forward = Vector3::select(offset.length().is_positive(), -offset.normalized(), constant([0.0, 0.0, -1.0]));
        let steep = Float::from(0.5).less(forward.y.abs());
        let spare_up = Vector3::select(steep, constant([0.0, 0.0, 1.0]) * forward.y, constant([0.0, 1.0, 0.0]));
        let rising = Vector3::new(-rise * east, run, -rise * south);
        let candidates = [up.normalized(), Vector3::select(from_angles, rising, spare_up)];
        let left = candidates.into_iter().rfold(spare_up.cross(forward), |fallback, up| {
            let left = up.cross(forward);
            Vector3::select(Float::from(PARALLEL * PARALLEL).less(left.dot(left)), left, fallback)
        });
        // Crossing twice keeps the axes orthogonal even when `left` came from nearly parallel vectors.
        let up = forward.cross(left).normalized();
        let axes = [up.cross(forward), up, forward];
        let translation = axes.map(|axis| -axis.dot(Vector3::select(from_angles, at + offset, eye))).into();
        Pose { rows: Pose { rows: axes, translation }.transposed_rows(), translation }.output(f);
    });
}

/// The `R [N, 3, 3]` and `T [N, 3]` of cameras that look at a point.
///
/// The result is always a rotation. A camera that looks along `up` is turned as it would be just
/// short of there: by its azimuth, or by azimuth 0 if it was given an eye. One that stands on its
/// target looks along -z.
pub fn look_at_view_transform<A: Data>(view: &LookAt<A>, device: &Device) -> Result<(A, A)> {
    let from_angles = view.place.len() == 3;
    let place =
        view.place.iter().map(|(name, field)| (*name, field, if from_angles { &[][..] } else { &[3] }));
    let fields: Vec<_> = place.chain([("at", &view.at, &[3][..]), ("up", &view.up, &[3])]).collect();
    let sizes = fields.iter().map(|&(name, field, row)| Ok((name, field.batch_size(name, row)?)));
    let count = batch_size(sizes.collect::<Result<Vec<_>>>()?)?;

    let unit = if view.radians { 1.0 } else { 1f32.to_radians() };
    let mut call =
        LOOK_AT.call(device, count).flag("from_angles", from_angles).float("radians_per_unit", unit);
    for (name, field, _) in fields {
        call = call.param(name, field)?;
    }
    call.run_all([&[count, 3, 3], &[count, 3]]).map(Into::into)
}
