//! The size of a model, summed in doubles on the host.

use ferro3d::glam::DVec3;
use ferro3d::{Meshes, Result};

pub(crate) fn widen(point: &[f32; 3]) -> DVec3 {
    point.map(f64::from).into()
}

/// The least and the greatest corner.
pub(crate) fn bounds(points: &[[f32; 3]]) -> [DVec3; 2] {
    [
        points.iter().map(widen).fold(DVec3::MAX, DVec3::min),
        points.iter().map(widen).fold(DVec3::MIN, DVec3::max),
    ]
}

pub(crate) fn area(mesh: &Meshes) -> Result<f64> {
    let (verts, faces) = (mesh.verts_packed().values::<f32>()?, mesh.faces_packed()?);
    let area = |face: &[i32; 3]| {
        let [a, b, c] = face.map(|corner| widen(&verts.as_chunks().0[corner as usize]));
        (b - a).cross(c - a).length() / 2.0
    };
    Ok(faces.values::<i32>()?.as_chunks().0.iter().map(area).sum())
}
