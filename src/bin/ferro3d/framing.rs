//! Places a camera so that a model of any size, anywhere, fills the picture.

use ferro3d::glam::{DVec3, Mat3, Vec3};
use ferro3d::{Array, Cameras, FovPerspective, ImageSize, Meshes, Result};

const HALF_FOV_DEGREES: f32 = 30.0;
/// The share of the image, from its centre to its edge, that the model may fill.
const FILL: f32 = 0.9;

pub(crate) struct Viewpoint {
    pub(crate) distance: Option<f64>,
    pub(crate) elevation: f64,
    pub(crate) azimuth: f64,
    pub(crate) up: Up,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Up {
    Y,
    Z,
}

/// The mesh, moved to the origin and scaled into the unit ball so that `f32` serves it well, and its camera.
pub(crate) fn frame(mesh: Meshes, viewpoint: &Viewpoint, size: ImageSize) -> Result<(Meshes, Cameras)> {
    let mut verts: Vec<[f32; 3]> = mesh.verts_packed().to_rows()?;
    let radius = normalize(&mut verts);
    if viewpoint.up == Up::Z {
        verts.iter_mut().for_each(|vertex| *vertex = [vertex[0], vertex[2], -vertex[1]]);
    }
    let device = mesh.device();
    let orbit = |distance: f32| {
        let lens = FovPerspective::default()
            .with_fov(2.0 * HALF_FOV_DEGREES)
            .with_planes(distance * 1e-3, distance + 1.0 + distance * 1e-3);
        let [elevation, azimuth] =
            [viewpoint.elevation, viewpoint.azimuth].map(|angle| (angle % 360.0) as f32);
        Cameras::orbit(distance, elevation, azimuth, device)?.with_lens(lens)
    };
    let distance = match viewpoint.distance {
        Some(distance) => (distance / radius).clamp(1e-12, 1e12) as f32,
        None => fitting_distance(&verts, to_view(&orbit(1.0)?)?, size),
    };
    Ok((mesh.with_verts(&Array::from_rows(&verts, device)?)?, orbit(distance)?))
}

/// The rotation from world space to view space, for column vectors.
pub(crate) fn to_view(cameras: &Cameras) -> Result<Mat3> {
    Ok(Mat3::from_cols_slice(&cameras.rotation().values()?))
}

/// Returns the old radius about the centre of the bounding box.
fn normalize(verts: &mut [[f32; 3]]) -> f64 {
    let points = || verts.iter().map(|vertex| DVec3::from(vertex.map(f64::from)));
    let center = points().fold(DVec3::MAX, DVec3::min).midpoint(points().fold(DVec3::MIN, DVec3::max));
    let radius = points().map(|point| point.distance_squared(center)).fold(0.0, f64::max).sqrt();
    let radius = if radius > 0.0 { radius } else { 1.0 };
    for vertex in verts {
        *vertex = ((DVec3::from(vertex.map(f64::from)) - center) / radius).as_vec3().into();
    }
    radius
}

/// The least distance from which every vertex is in view. It stays well outside the unit ball.
fn fitting_distance(verts: &[[f32; 3]], to_view: Mat3, size: ImageSize) -> f32 {
    let [width, height] = [size.width, size.height].map(|side| side as f32);
    let [across, up] =
        [width, height].map(|side| FILL * HALF_FOV_DEGREES.to_radians().tan() * side / width.min(height));
    let needed = |point: Vec3| (point.x.abs() / across).max(point.y.abs() / up) - point.z;
    verts.iter().map(|&vertex| needed(to_view * Vec3::from(vertex))).fold(1.25, f32::max)
}
