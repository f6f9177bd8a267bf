//! The seven numbers that every lens comes down to, and the formula that each kind has for them.

use super::image_size::Screen;
use crate::formula::{Float, Int, Recorder, formula};
use crate::math::{Real, Vector2, Vector3};

/// What any lens comes down to. With `w` as Z for a perspective lens and 1 otherwise, a point
/// projects to `(focal * (X, Y) + (skew * Y, 0)) / w + center`, at depth `(depth_scale * Z + depth_offset) / w`.
#[derive(Clone, Copy)]
pub(super) struct Intrinsics {
    pub(super) focal: Vector2<Float>,
    pub(super) center: Vector2<Float>,
    pub(super) skew: Float,
    pub(super) depth_scale: Float,
    pub(super) depth_offset: Float,
}

impl Intrinsics {
    pub(super) fn read(f: &mut Recorder, camera: Int) -> Self {
        let [fx, fy, px, py, skew, depth_scale, depth_offset] = f.table("intrinsics").row(camera);
        Self { focal: Vector2::new(fx, fy), center: Vector2::new(px, py), skew, depth_scale, depth_offset }
    }

    fn output(self, f: &mut Recorder) {
        let Self { focal, center, skew, depth_scale, depth_offset } = self;
        f.output("result", [focal.x, focal.y, center.x, center.y, skew, depth_scale, depth_offset]);
    }

    /// The image of `xy`, before the division by `w` and without the centre.
    pub(super) fn scaled(self, xy: Vector2<Float>) -> Vector2<Float> {
        Vector2::new(self.focal.x * xy.x + self.skew * xy.y, self.focal.y * xy.y)
    }

    /// The inverse of [`Self::scaled`].
    pub(super) fn unscaled(self, offset: Vector2<Float>) -> Vector2<Float> {
        let y = offset.y.div_or_zero(self.focal.y);
        Vector2::new((offset.x - self.skew * y).div_or_zero(self.focal.x), y)
    }

    /// From NDC to screen space.
    pub(super) fn on(self, screen: &Screen) -> Self {
        let center = screen.center - self.center * screen.scale;
        Self { focal: -self.focal * screen.scale, center, skew: -self.skew * screen.scale, ..self }
    }
}

formula! {
    pub(super) static FOV_PERSPECTIVE = differentiable("lens_fov_perspective", |f| {
        let camera = f.element();
        let [fov, aspect_ratio, znear, zfar] = ["fov", "aspect_ratio", "znear", "zfar"].map(|name| f.table::<Float, 1>(name).at(camera));
        let (sin, cos) = (fov * 0.5f32.to_radians()).sin_cos();
        let (focal, depth_scale) = (cos / sin, zfar / (zfar - znear));
        let center = [Float::from(0.0); 2].into();
        Intrinsics { focal: Vector2::new(focal / aspect_ratio, focal), center, skew: 0.0.into(), depth_scale, depth_offset: -depth_scale * znear }.output(f);
    });
}

formula! {
    pub(super) static FOV_ORTHOGRAPHIC = differentiable("lens_fov_orthographic", |f| {
        let camera = f.element();
        let [low, high] = ["min_xy", "max_xy"].map(|name| Vector2::<Float>::from(f.table(name).row(camera)));
        let scale = Vector3::<Float>::from(f.table("scale_xyz").row(camera));
        let [znear, zfar] = ["znear", "zfar"].map(|name| f.table::<Float, 1>(name).at(camera));
        let (size, sum) = (high - low, high + low);
        Intrinsics {
            focal: Vector2::new(scale.x * 2.0 / size.x, scale.y * 2.0 / size.y),
            center: -Vector2::new(sum.x / size.x, sum.y / size.y),
            skew: 0.0.into(),
            depth_scale: scale.z / (zfar - znear),
            depth_offset: -znear / (zfar - znear),
        }
        .output(f);
    });
}

formula! {
    pub(super) static CALIBRATED = differentiable("lens_calibrated", |f| {
        let camera = f.element();
        let [focal, center] = ["focal_length", "principal_point"].map(|name| Vector2::from(f.table(name).row(camera)));
        let (perspective, from_pixels, screen) = (f.flag("perspective"), f.flag("from_pixels"), Screen::read(f, camera));
        let per_pixel = screen.scale.keep_if(from_pixels, 1.0).recip();
        let one = Float::from(1.0);
        Intrinsics {
            focal: focal * per_pixel,
            center: Vector2::select(from_pixels, screen.center - center, center) * per_pixel,
            skew: f.table::<Float, 1>("skew").at(camera) * per_pixel,
            depth_scale: one.keep_if(!perspective, 0.0),
            depth_offset: one.keep_if(perspective, 0.0),
        }
        .output(f);
    });
}

/// The units that a lens projects to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Units {
    /// Those it was given in: pixels for a lens [`in_pixels`](Calibrated::in_pixels), and NDC otherwise.
    Own,
    Ndc,
}
