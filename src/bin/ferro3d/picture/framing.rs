//! Places a camera so that a model of any size, anywhere, fills the picture.

use ferro3d::glam::{DMat3, DVec3, Mat3, Vec3};
use ferro3d::{Array, Cameras, Device, FovPerspective, ImageSize, Result};

use crate::measures::{bounds, widen};

const HALF_FOV_DEGREES: f32 = 30.0;
/// The share of the image, from its centre to its edge, that the model may fill.
const FILL: f32 = 0.9;
/// With more views than this, the camera stands where any would fit.
const MAX_FITTED_VIEWS: usize = 120;

pub(crate) struct Viewpoint {
    /// The camera's distance and the radius of a cloud's points, in the model's units.
    pub(super) distance: Option<f64>,
    pub(super) radius: Option<f64>,
    pub(super) up: Up,
    /// The elevation and the azimuth of each frame.
    pub(super) angles: Vec<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Up {
    Y,
    Z,
}

/// A model that was moved to the origin, scaled into the unit ball so that `f32` serves it well, and stood upright.
pub(crate) struct Stage {
    pub(super) verts: Vec<[f32; 3]>,
    /// The middle of the model's bounding box.
    pub(crate) center: DVec3,
    /// The model's units in one of the stage's.
    pub(crate) unit: f64,
    distance: f32,
    viewpoint: Viewpoint,
}

impl Stage {
    pub(super) fn new(verts: &Array, viewpoint: Viewpoint, size: ImageSize) -> Result<Self> {
        let verts: Vec<[f32; 3]> = verts.to_rows()?;
        let [low, high] = bounds(&verts);
        let center = low.midpoint(high);
        let radius =
            verts.iter().map(|vertex| widen(vertex).distance_squared(center)).fold(0.0, f64::max).sqrt();
        // A fitted camera stays well outside the unit ball.
        let mut stage =
            Self { verts, center, unit: if radius > 0.0 { radius } else { 1.0 }, distance: 1.25, viewpoint };
        let to_stage = stage.upright() / stage.unit;
        stage
            .verts
            .iter_mut()
            .for_each(|vertex| *vertex = (to_stage * (widen(vertex) - center)).as_vec3().into());
        stage.distance = match (stage.viewpoint.distance, stage.viewpoint.angles.len()) {
            (Some(distance), _) => (distance / stage.unit).clamp(1e-12, 1e12) as f32,
            (None, count @ ..=MAX_FITTED_VIEWS) => {
                (0..count).try_fold(stage.distance, |distance, frame| {
                    to_view(&stage.camera(frame, &Device::cpu())?)
                        .map(|to_view| distance.max(fitting_distance(&stage.verts, to_view, size)))
                })?
            }
            (None, _) => (FILL * HALF_FOV_DEGREES.to_radians().tan()).atan().sin().recip(),
        };
        Ok(stage)
    }

    /// The turn from the model's axes to the stage's.
    pub(crate) fn upright(&self) -> DMat3 {
        if self.viewpoint.up == Up::Z {
            DMat3::from_cols(DVec3::X, DVec3::NEG_Z, DVec3::Y)
        } else {
            DMat3::IDENTITY
        }
    }

    pub(crate) fn angles(&self, frame: usize) -> [f64; 2] {
        self.viewpoint.angles[frame]
    }

    pub(crate) fn camera(&self, frame: usize, device: &Device) -> Result<Cameras> {
        let (distance, [elevation, azimuth]) = (self.distance, self.angles(frame));
        let lens = FovPerspective::default()
            .with_fov(2.0 * HALF_FOV_DEGREES)
            .with_planes(distance * 1e-3, distance + 1.0 + distance * 1e-3);
        Cameras::orbit(distance, elevation as f32, azimuth as f32, device)?.with_lens(lens)
    }

    /// The NDC length of one of the stage's units at its centre.
    pub(super) fn magnification(&self) -> f32 {
        (HALF_FOV_DEGREES.to_radians().tan() * self.distance).recip()
    }
}

/// The rotation from world space to view space, for column vectors.
pub(super) fn to_view(cameras: &Cameras) -> Result<Mat3> {
    Ok(Mat3::from_cols_slice(&cameras.rotation().values()?))
}

/// The least distance from which every vertex is in view.
fn fitting_distance(verts: &[[f32; 3]], to_view: Mat3, size: ImageSize) -> f32 {
    let [width, height] = [size.width, size.height].map(|side| side as f32);
    let [across, up] =
        [width, height].map(|side| FILL * HALF_FOV_DEGREES.to_radians().tan() * side / width.min(height));
    let needed = |point: Vec3| (point.x.abs() / across).max(point.y.abs() / up) - point.z;
    verts.iter().map(|&vertex| needed(to_view * Vec3::from(vertex))).fold(0.0, f32::max)
}
