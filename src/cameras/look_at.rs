//! Poses that look at a point.

use super::recorded::Pose;
use crate::array::{Array, Data, Param, differentiable};
use crate::formula::{Bool, Float, Outputs, Table, element_index};
use crate::math::{Real, Vector3};
use crate::structures::batch_size;
use crate::{Device, Result};

/// Where cameras stand and what they look at: the arguments of [`look_at_view_transform`]. By
/// default they look at the origin, with +y up.
#[derive(Debug)]
pub struct LookAt<A: Data = Array> {
    place: Place<A>,
    at: Param<A>,
    up: Param<A>,
    radians: bool,
}

#[derive(Debug)]
enum Place<A> {
    Eye(Param<A>),
    /// The distance, the elevation and the azimuth.
    Angles([Param<A>; 3]),
}

impl<A: Data> LookAt<A> {
    /// From an eye in world space.
    pub fn from_eye(eye: impl Into<Param<A>>) -> Self {
        Self::from_place(Place::Eye(eye.into()))
    }

    /// From `distance` away, `elevation` degrees above the xz plane, and `azimuth` degrees from +z
    /// toward +x.
    pub fn from_angles(
        distance: impl Into<Param<A>>,
        elevation: impl Into<Param<A>>,
        azimuth: impl Into<Param<A>>,
    ) -> Self {
        Self::from_place(Place::Angles([distance.into(), elevation.into(), azimuth.into()]))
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

    fn from_place(place: Place<A>) -> Self {
        Self { place, at: [0.0; 3].into(), up: [0.0, 1.0, 0.0].into(), radians: false }
    }
}

impl<A: Data> Clone for LookAt<A> {
    fn clone(&self) -> Self {
        let place = match &self.place {
            Place::Eye(eye) => Place::Eye(eye.clone()),
            Place::Angles(angles) => Place::Angles(angles.clone()),
        };
        Self { place, at: self.at.clone(), up: self.up.clone(), radians: self.radians }
    }
}

/// The sine of the angle within which a direction counts as along the line of sight.
const PARALLEL: f32 = 1e-5;

/// It takes either `eye`, or the distance and the two angles.
#[apply(differentiable!)]
fn look_at(
    out: &mut Outputs,
    #[optional]
    #[param]
    eye: Table<Float, 3>,
    #[optional]
    #[param]
    distance: Table<Float, 1>,
    #[optional]
    #[param]
    elevation: Table<Float, 1>,
    #[optional]
    #[param]
    azimuth: Table<Float, 1>,
    #[param] at: Table<Float, 3>,
    #[param] up: Table<Float, 3>,
    #[uniform] from_angles: Bool,
    #[uniform] radians_per_unit: Float,
) {
    let camera = element_index();
    let [eye, at, up] = [eye, at, up].map(|table| Vector3::from(table.row(camera)));
    let [distance, elevation, azimuth] = [distance, elevation, azimuth].map(|table| table.at(camera));
    let (rise, run) = (elevation * radians_per_unit).sin_cos();
    let (east, south) = (azimuth * radians_per_unit).sin_cos();
    let offset =
        Vector3::select(from_angles, Vector3::new(run * east, rise, run * south) * distance, eye - at);

    let constant = |vector: [f32; 3]| Vector3::from(vector.map(Float::from));
    let forward =
        Vector3::select(offset.length().is_positive(), -offset.normalized(), constant([0.0, 0.0, -1.0]));

    // The first of these that is not along the line of sight says which way is up.
    let is_steep = Float::from(0.5).less(forward.y.abs());
    let spare_up =
        Vector3::select(is_steep, constant([0.0, 0.0, 1.0]) * forward.y, constant([0.0, 1.0, 0.0]));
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
    Pose { rows: Pose { rows: axes, translation }.transposed_rows(), translation }.store(out);
}

/// The `R [N, 3, 3]` and `T [N, 3]` of cameras that look at a point.
///
/// The result is always a rotation. A camera that looks along `up` is turned as it would be just
/// short of there: by its azimuth, or by azimuth 0 if it was given an eye. One that stands on its
/// target looks along -z.
pub fn look_at_view_transform<A: Data>(view: &LookAt<A>, device: &Device) -> Result<(A, A)> {
    let (eye, [distance, elevation, azimuth]) = match &view.place {
        Place::Eye(eye) => (Some(eye), [None; 3]),
        Place::Angles(angles) => (None, angles.each_ref().map(Some)),
    };
    let (at, up) = (&view.at, &view.up);
    let fields: [(_, _, &[usize]); 6] = [
        ("eye", eye, &[3]),
        ("distance", distance, &[]),
        ("elevation", elevation, &[]),
        ("azimuth", azimuth, &[]),
        ("at", Some(at), &[3]),
        ("up", Some(up), &[3]),
    ];
    let mut sizes = Vec::new();
    for (name, field, row) in fields {
        if let Some(field) = field {
            sizes.push((name, field.batch_size(name, row)?));
        }
    }
    let count = batch_size(sizes)?;

    let radians_per_unit = if view.radians { 1.0 } else { 1f32.to_radians() };
    let args = LookAtArgs {
        eye,
        distance,
        elevation,
        azimuth,
        at,
        up,
        from_angles: eye.is_none(),
        radians_per_unit,
    };
    args.call(device, count).run_all([&[count, 3, 3], &[count, 3]]).map(Into::into)
}
