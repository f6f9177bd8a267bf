//! Cameras as formulas see them.

use super::distorted::{self, DISTORTION_LEN};
use super::fisheye::{self, Distortions, DistortionsArgs};
use super::image_size::Screen;
use super::intrinsics::Intrinsics;
use super::{Cameras, Lens};
use crate::Result;
use crate::array::{Data, argument_group};
use crate::formula::{Bool, Float, Int, Outputs, Table};
use crate::math::{Real, Vector2, Vector3};

/// The poses of a batch of cameras, as arguments of a formula.
#[apply(argument_group!)]
pub(crate) struct Poses {
    rotation: Table<Float, 9>,
    translation: Table<Float, 3>,
}

impl Poses {
    pub(super) fn get(self, camera: Int) -> Pose {
        let matrix = self.rotation.row(camera);
        let rows = [0, 3, 6].map(|at| Vector3::new(matrix[at], matrix[at + 1], matrix[at + 2]));
        Pose { rows, translation: self.translation.row(camera).into() }
    }
}

/// A batch of cameras, as arguments of a formula. [`Cameras::args`] supplies them.
#[apply(argument_group!)]
pub(crate) struct CameraBatch {
    poses: Poses,
    intrinsics: Table<Float, 7>,
    #[uniform]
    perspective: Bool,
}

impl CameraBatch {
    pub(crate) fn get(self, camera: Int) -> Camera {
        Camera {
            pose: self.poses.get(camera),
            lens: Intrinsics::from_row(self.intrinsics.row(camera)),
            perspective: self.perspective,
            distortion: None,
        }
    }

    pub(crate) fn get_fisheye(self, distortions: Distortions, camera: Int) -> Camera {
        let distortion = Some(Distortion::Fisheye(distortions.get(camera)));
        Camera { distortion, perspective: false.into(), ..self.get(camera) }
    }

    pub(crate) fn get_distorted(self, distortions: Table<Float, DISTORTION_LEN>, camera: Int) -> Camera {
        let distortion = Some(Distortion::OpenCv(distorted::Distortion::from_row(distortions.row(camera))));
        Camera { distortion, perspective: true.into(), ..self.get(camera) }
    }
}

/// What the formulas for a lens need besides [`Cameras::args`].
pub(crate) enum DistortionInput<'a, A: Data> {
    None,
    /// The argument of [`CameraBatch::get_fisheye`].
    Fisheye(DistortionsArgs<'a, A>),
    /// The argument of [`CameraBatch::get_distorted`].
    OpenCv(A),
}

impl<A: Data> Cameras<A> {
    pub(super) fn pose_args(&self) -> PosesArgs<'_, A> {
        PosesArgs { rotation: &self.rotation, translation: &self.translation }
    }

    /// These cameras as the arguments of a formula. `intrinsics` is `[N, 7]`, as from [`Self::ndc_intrinsics`].
    pub(crate) fn args<'a>(&'a self, intrinsics: &'a A) -> CameraBatchArgs<'a, A> {
        CameraBatchArgs { poses: self.pose_args(), intrinsics, perspective: self.is_perspective() }
    }

    pub(crate) fn distortion_input(&self) -> Result<DistortionInput<'_, A>> {
        Ok(match &self.lens {
            Lens::Fisheye(lens) => DistortionInput::Fisheye(lens.distortion_args()),
            Lens::Distorted(lens) => DistortionInput::OpenCv(lens.distortion_table(self.len, &self.device)?),
            _ => DistortionInput::None,
        })
    }
}

/// One camera's pose inside a formula.
#[derive(Clone, Copy)]
pub(super) struct Pose {
    /// The rows of the rotation, which multiplies row vectors.
    pub(super) rows: [Vector3<Float>; 3],
    pub(super) translation: Vector3<Float>,
}

impl Pose {
    pub(super) fn store(self, out: &mut Outputs) {
        out.store::<_, 9>("new_rotation", std::array::from_fn(|at| self.rows[at / 3].to_array()[at % 3]));
        out.store("new_translation", self.translation.to_array());
    }

    pub(super) fn transposed_rows(self) -> [Vector3<Float>; 3] {
        [0, 1, 2].map(|column| self.rows.map(|row| row.to_array()[column]).into())
    }

    fn to_view(self, world: Vector3<Float>) -> Vector3<Float> {
        Vector3::blend(self.rows, world.to_array()) + self.translation
    }

    /// Takes a point from view space to world space. It uses the true inverse and not the transpose, as a rotation that
    /// is being fitted may not stay orthonormal.
    pub(super) fn to_world(self, view: Vector3<Float>) -> Vector3<Float> {
        let [a, b, c] = self.rows;
        let scaled = [b.cross(c), c.cross(a), a.cross(b)].map(|column| (view - self.translation).dot(column));
        Vector3::from(scaled) * Float::from(1.0).div_or_zero(a.dot(b.cross(c)))
    }
}

/// One lens's distortion inside a formula.
#[derive(Clone, Copy)]
pub(super) enum Distortion {
    Fisheye(fisheye::Distortion),
    OpenCv(distorted::Distortion),
}

/// One camera inside a formula.
#[derive(Clone, Copy)]
pub(crate) struct Camera {
    pub(super) pose: Pose,
    pub(super) lens: Intrinsics,
    pub(super) perspective: Bool,
    /// Set only in the formulas for a lens that distorts. Those are separate, so that other lenses do not pay for it.
    pub(super) distortion: Option<Distortion>,
}

impl Camera {
    pub(crate) fn focal_center_and_skew(self) -> (Vector2<Float>, Vector2<Float>, Float) {
        (self.lens.focal, self.lens.center, self.lens.skew)
    }

    pub(crate) fn to_view(self, world: Vector3<Float>) -> Vector3<Float> {
        self.pose.to_view(world)
    }

    /// The direction in view space of a step in world space.
    pub(crate) fn rotate_to_view(self, step: Vector3<Float>) -> Vector3<Float> {
        Vector3::blend(self.pose.rows, step.to_array())
    }

    pub(crate) fn is_perspective(self) -> Bool {
        self.perspective
    }

    /// This camera, which projects to NDC, as one that projects to the pixels of an image of this width and height.
    pub(crate) fn in_pixels(self, size: Vector2<Float>) -> Self {
        Self { lens: self.lens.in_screen_space(&Screen::new([size.x, size.y])), ..self }
    }

    /// Projects a point of view space. Returns its x and y before the perspective division, and the divisor `w`.
    pub(crate) fn homogeneous(self, view: Vector3<Float>) -> (Vector2<Float>, Float) {
        let w = view.z.keep_if(self.perspective, 1.0);
        let xy = match self.distortion {
            Some(Distortion::Fisheye(distortion)) => distortion.project(view),
            Some(Distortion::OpenCv(distortion)) => distortion.project(view),
            None => view.xy(),
        };
        (self.lens.scaled(xy) + self.lens.center * w, w)
    }
}
