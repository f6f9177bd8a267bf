//! Arithmetic on positions and normals that several formats share.

use glam::DVec3;

/// The least and the greatest corner of the box around some points.
pub(super) fn bounds(points: impl Iterator<Item = DVec3>) -> [DVec3; 2] {
    points.fold([DVec3::MAX, DVec3::MIN], |[low, high], point| [low.min(point), high.max(point)])
}

/// Scales a normal to unit length, or to zero if it has no direction. One that is as near to unit length as floats
/// allow is left as it is, so that its bits do not change each time that it is saved and loaded.
pub(super) fn unit(normal: DVec3) -> [f32; 3] {
    let is_unit = (normal.length_squared() - 1.0).abs() < 1e-6;
    if is_unit { normal } else { normal.normalize_or_zero() }.as_vec3().to_array()
}
