//! Places a camera so that a model of any size, anywhere, fills the picture.

use ferro3d::glam::{DVec3, Mat3, Vec3};
use ferro3d::{Array, Cameras, Device, FovPerspective, ImageSize, Result};

const HALF_FOV_DEGREES: f32 = 30.0;
/// The share of the image, from its centre to its edge, that the model may fill.
const FILL: f32 = 0.9;
/// A turntable is framed from this many sides at most. The margin covers what lies between them.
const MAX_FITTED_SIDES: usize = 36;

pub(super) struct Viewpoint {
    pub(super) distance: Option<f64>,
    pub(super) elevation: f64,
    pub(super) azimuth: f64,
    pub(super) up: Up,
    /// The camera goes once around the model in this many steps.
    pub(super) frames: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Up {
    Y,
    Z,
}

/// A model that was moved to the origin and scaled into the unit ball, so that `f32` serves it well.
pub(super) struct Stage {
    pub(super) verts: Vec<[f32; 3]>,
    /// The model's units in one of the stage's.
    pub(super) unit: f64,
    distance: f32,
    viewpoint: Viewpoint,
}

impl Stage {
    pub(super) fn new(verts: &Array, viewpoint: Viewpoint, size: ImageSize) -> Result<Self> {
        let mut verts: Vec<[f32; 3]> = verts.to_rows()?;
        let unit = normalize(&mut verts);
        if viewpoint.up == Up::Z {
            verts.iter_mut().for_each(|vertex| *vertex = [vertex[0], vertex[2], -vertex[1]]);
        }
        // A fitted camera stays well outside the unit ball.
        let mut stage = Self { verts, unit, distance: 1.25, viewpoint };
        if let Some(distance) = stage.viewpoint.distance {
            return Ok(Self { distance: (distance / unit).clamp(1e-12, 1e12) as f32, ..stage });
        }
        let sides = stage.viewpoint.frames.min(MAX_FITTED_SIDES);
        for side in 0..sides {
            let to_view = to_view(&stage.turned(side as f64 / sides as f64, &Device::cpu())?)?;
            stage.distance = stage.distance.max(fitting_distance(&stage.verts, to_view, size));
        }
        Ok(stage)
    }

    pub(super) fn camera(&self, frame: usize, device: &Device) -> Result<Cameras> {
        self.turned(frame as f64 / self.viewpoint.frames as f64, device)
    }

    /// The NDC length of one of the stage's units at its centre.
    pub(super) fn magnification(&self) -> f32 {
        (HALF_FOV_DEGREES.to_radians().tan() * self.distance).recip()
    }

    fn turned(&self, turns: f64, device: &Device) -> Result<Cameras> {
        let Self { distance, viewpoint: Viewpoint { elevation, azimuth, .. }, .. } = *self;
        let lens = FovPerspective::default()
            .with_fov(2.0 * HALF_FOV_DEGREES)
            .with_planes(distance * 1e-3, distance + 1.0 + distance * 1e-3);
        let [elevation, azimuth] = [elevation, azimuth + 360.0 * turns].map(|angle| (angle % 360.0) as f32);
        Cameras::orbit(distance, elevation, azimuth, device)?.with_lens(lens)
    }
}

/// The rotation from world space to view space, for column vectors.
pub(super) fn to_view(cameras: &Cameras) -> Result<Mat3> {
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

/// The least distance from which every vertex is in view.
fn fitting_distance(verts: &[[f32; 3]], to_view: Mat3, size: ImageSize) -> f32 {
    let [width, height] = [size.width, size.height].map(|side| side as f32);
    let [across, up] =
        [width, height].map(|side| FILL * HALF_FOV_DEGREES.to_radians().tan() * side / width.min(height));
    let needed = |point: Vec3| (point.x.abs() / across).max(point.y.abs() / up) - point.z;
    verts.iter().map(|&vertex| needed(to_view * Vec3::from(vertex))).fold(0.0, f32::max)
}
