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
    /// Places the cameras at `eye`, in world space.
    pub fn from_eye(eye: impl Into<Param<A>>) -> Self {
        Self::from_place(Place::Eye(eye.into()))
    }

    /// Places the cameras `distance` from their target, `elevation` degrees above the xz plane, and `azimuth` degrees
    /// from +z toward +x.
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
const PARALLEL_SINE: f32 = 1e-5;

/// The pose of each camera. A call gives either `eye`, or the distance and the two angles.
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
    let (sin_elevation, cos_elevation) = (elevation * radians_per_unit).sin_cos();
    let (sin_azimuth, cos_azimuth) = (azimuth * radians_per_unit).sin_cos();
    let toward_eye = Vector3::new(cos_elevation * sin_azimuth, sin_elevation, cos_elevation * cos_azimuth);
    let offset = Vector3::select(from_angles, toward_eye * distance, eye - at);

    let constant = |vector: [f32; 3]| Vector3::from(vector.map(Float::from));
    let forward =
        Vector3::select(offset.length().is_positive(), -offset.normalized(), constant([0.0, 0.0, -1.0]));

    // The caller's `up` is used unless it lies along the line of sight. The fallbacks are the direction in which the
    // elevation rises, and then `spare_up`, a world axis that is never close to the line of sight.
    let is_steep = Float::from(0.5).less(forward.y.abs());
    let spare_up =
        Vector3::select(is_steep, constant([0.0, 0.0, 1.0]) * forward.y, constant([0.0, 1.0, 0.0]));
    let rising = Vector3::new(-sin_elevation * sin_azimuth, cos_elevation, -sin_elevation * cos_azimuth);
    let candidates = [up.normalized(), Vector3::select(from_angles, rising, spare_up)];
    let mut left = spare_up.cross(forward);
    for candidate in candidates.into_iter().rev() {
        let across = candidate.cross(forward);
        let is_usable = Float::from(PARALLEL_SINE * PARALLEL_SINE).less(across.dot(across));
        left = Vector3::select(is_usable, across, left);
    }

    // Crossing twice keeps the axes orthogonal even when `left` came from nearly parallel vectors.
    let up = forward.cross(left).normalized();
    let axes = [up.cross(forward), up, forward];
    let translation = axes.map(|axis| -axis.dot(Vector3::select(from_angles, at + offset, eye))).into();
    // Points are row vectors, so the axes are the columns of the rotation.
    let rows = Pose { rows: axes, translation }.transposed_rows();
    Pose { rows, translation }.store(out);
}

/// Computes the `R [N, 3, 3]` and `T [N, 3]` of cameras that look at a point.
///
/// `R` is always a rotation, even in the degenerate cases. A camera that looks along `up` is oriented as it would be
/// just short of there: by its azimuth, or by azimuth 0 if it was given an eye. A camera that stands on its target
/// looks along -z.
///
/// ```
/// use ferro3d::{Array, Device, LookAt, look_at_view_transform};
///
/// let view = LookAt::<Array>::from_angles(2.0, 30.0, 45.0);
/// let (rotation, translation) = look_at_view_transform(&view, &Device::cpu())?;
/// assert_eq!(rotation.shape(), [1, 3, 3]);
/// assert!((translation.to_vec::<f32>()?[2] - 2.0).abs() < 1e-5);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if a value has the wrong shape, if a plain number is not finite, if an array is not on `device`, or if two
/// batch sizes differ and neither is 1.
pub fn look_at_view_transform<A: Data>(view: &LookAt<A>, device: &Device) -> Result<(A, A)> {
    let (eye, [distance, elevation, azimuth]) = match &view.place {
        Place::Eye(eye) => (Some(eye), [None; 3]),
        Place::Angles(angles) => (None, angles.each_ref().map(Some)),
    };
    let LookAt { at, up, .. } = view;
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
    let [rotation, translation] = args.call(device, count).run_all([&[count, 3, 3], &[count, 3]])?;
    Ok((rotation, translation))
}
