//! The seven numbers that every lens comes down to, and the formula that each kind has for them.

use super::image_size::Screen;
use crate::array::differentiable;
use crate::formula::{Bool, Float, Outputs, Table, element_index};
use crate::math::{Real, Vector2, Vector3};

/// The linear part of any lens. With `w` as Z for a perspective lens and 1 otherwise, a point projects to
/// `(focal * (X, Y) + (skew * Y, 0)) / w + center`, at depth `(depth_scale * Z + depth_offset) / w`.
#[derive(Clone, Copy)]
pub(super) struct Intrinsics {
    pub(super) focal: Vector2<Float>,
    pub(super) center: Vector2<Float>,
    pub(super) skew: Float,
    pub(super) depth_scale: Float,
    pub(super) depth_offset: Float,
}

impl Intrinsics {
    pub(super) fn from_row([fx, fy, px, py, skew, depth_scale, depth_offset]: [Float; 7]) -> Self {
        Self { focal: Vector2::new(fx, fy), center: Vector2::new(px, py), skew, depth_scale, depth_offset }
    }

    fn store(self, out: &mut Outputs) {
        let Self { focal, center, skew, depth_scale, depth_offset } = self;
        out.store("result", [focal.x, focal.y, center.x, center.y, skew, depth_scale, depth_offset]);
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

    /// Converts intrinsics that project to NDC into ones that project to the pixels of `screen`.
    pub(super) fn in_screen_space(self, screen: &Screen) -> Self {
        let center = screen.center - self.center * screen.scale;
        Self { focal: -self.focal * screen.scale, center, skew: -self.skew * screen.scale, ..self }
    }
}

/// The intrinsics of a [`FovPerspective`](super::FovPerspective) lens, which maps `znear` to depth 0 and `zfar` to 1.
#[apply(differentiable!)]
pub(super) fn lens_fov_perspective(
    out: &mut Outputs,
    #[param] fov: Table<Float, 1>,
    #[param] aspect_ratio: Table<Float, 1>,
    #[param] znear: Table<Float, 1>,
    #[param] zfar: Table<Float, 1>,
) {
    let [fov, aspect_ratio, znear, zfar] =
        [fov, aspect_ratio, znear, zfar].map(|table| table.at(element_index()));
    let (sin, cos) = (fov * 0.5f32.to_radians()).sin_cos();
    let focal = cos / sin;
    let depth_scale = zfar / (zfar - znear);
    let intrinsics = Intrinsics {
        focal: Vector2::new(focal / aspect_ratio, focal),
        center: [Float::from(0.0); 2].into(),
        skew: 0.0.into(),
        depth_scale,
        depth_offset: -depth_scale * znear,
    };
    intrinsics.store(out);
}

/// The intrinsics of a [`FovOrthographic`](super::FovOrthographic) lens, which maps its box to NDC.
#[apply(differentiable!)]
pub(super) fn lens_fov_orthographic(
    out: &mut Outputs,
    #[param] min_xy: Table<Float, 2>,
    #[param] max_xy: Table<Float, 2>,
    #[param] scale_xyz: Table<Float, 3>,
    #[param] znear: Table<Float, 1>,
    #[param] zfar: Table<Float, 1>,
) {
    let camera = element_index();
    let [low, high] = [min_xy, max_xy].map(|table| Vector2::from(table.row(camera)));
    let scale = Vector3::from(scale_xyz.row(camera));
    let [znear, zfar] = [znear, zfar].map(|table| table.at(camera));
    let size = high - low;
    let sum = high + low;
    let intrinsics = Intrinsics {
        focal: Vector2::new(scale.x * 2.0 / size.x, scale.y * 2.0 / size.y),
        center: -Vector2::new(sum.x / size.x, sum.y / size.y),
        skew: 0.0.into(),
        depth_scale: scale.z / (zfar - znear),
        depth_offset: -znear / (zfar - znear),
    };
    intrinsics.store(out);
}

/// The intrinsics of a [`Calibrated`](super::Calibrated) or fisheye lens. With `from_pixels`, the lens is given in the
/// pixels of `image_sizes`, and is converted to NDC.
#[apply(differentiable!)]
pub(super) fn lens_calibrated(
    out: &mut Outputs,
    #[param] focal_length: Table<Float, 2>,
    #[param] principal_point: Table<Float, 2>,
    #[optional]
    #[param]
    skew: Table<Float, 1>,
    #[optional]
    #[mirrored]
    image_sizes: Table<Float, 2>,
    #[uniform] perspective: Bool,
    #[uniform] from_pixels: Bool,
) {
    let camera = element_index();
    let [focal, center] = [focal_length, principal_point].map(|table| Vector2::from(table.row(camera)));
    let screen = Screen::new(image_sizes.row(camera));
    let per_pixel = screen.scale.keep_if(from_pixels, 1.0).recip();
    let one = Float::from(1.0);
    let intrinsics = Intrinsics {
        focal: focal * per_pixel,
        center: Vector2::select(from_pixels, screen.center - center, center) * per_pixel,
        skew: skew.at(camera) * per_pixel,
        depth_scale: one.keep_if(!perspective, 0.0),
        depth_offset: one.keep_if(perspective, 0.0),
    };
    intrinsics.store(out);
}

/// The units that a lens projects to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Units {
    /// The units that the lens was given in: pixels for one [`in_pixels`](super::Calibrated::in_pixels), and otherwise
    /// NDC.
    Own,
    Ndc,
}
