//! To and from the convention of OpenCV: column vectors, with +x right and +y down.

use super::image_size::{ImageSize, Screen, size_table};
use super::recorded::{Camera, CameraBatch, Pose, Poses, PosesArgs};
use super::{Calibrated, Cameras, Distorted, Lens};
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs, Table, element_index};
use crate::math::{Real, Vector2, Vector3};
use crate::structures::{append_zeros, batch_size};
use crate::{Error, Result};

/// Where a camera matrix puts the centre of the top left pixel. The wrong choice shifts every image
/// by half a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelCenter {
    /// At (0, 0), as OpenCV's own calibration does.
    Integer,
    /// At (0.5, 0.5), as in PyTorch3D and COLMAP.
    Half,
}

impl PixelCenter {
    /// What to add to such a pixel coordinate to get this crate's screen coordinate.
    fn shift(self) -> f32 {
        if self == Self::Integer { 0.5 } else { 0.0 }
    }
}

/// Cameras as OpenCV describes them: a point `x` is at pixel `camera_matrix · (rotation · x + tvec)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenCvCameras<A: Data = Array> {
    /// The rotations from world space to camera space, as `[N, 3, 3]`.
    pub rotation: A,
    /// The translations, as `[N, 3]`.
    pub tvec: A,
    /// The intrinsic matrices in pixels, as `[N, 3, 3]`.
    pub camera_matrix: A,
    /// The coefficients `k1 k2 p1 p2 k3 k4 k5 k6` of a [`Distorted`] lens, as `[N, 8]`. Other lenses have none.
    pub dist_coeffs: Option<A>,
}

/// Turns a vector 180 degrees about z, which converts between OpenCV's view space and this crate's.
fn half_turn(vector: Vector3<Float>) -> Vector3<Float> {
    Vector3::new(-vector.x, -vector.y, vector.z)
}

/// Converts OpenCV's poses to row vectors and this crate's axes, and its camera matrices from pixels to NDC.
#[apply(differentiable!)]
fn cameras_from_opencv(
    out: &mut Outputs,
    poses: Poses,
    camera_matrix: Table<Float, 9>,
    #[mirrored] image_sizes: Table<Float, 2>,
    #[uniform] shift: Float,
) {
    let camera = element_index();
    let pose = poses.get(camera);
    let screen = Screen::new(image_sizes.row(camera));
    let [fx, skew, cx, _, fy, cy, ..] = camera_matrix.row(camera);
    let center = (screen.center - Vector2::new(cx + shift, cy + shift)) * screen.scale.recip();

    Pose { rows: pose.transposed_rows().map(half_turn), translation: half_turn(pose.translation) }.store(out);
    out.store("focal_length", [fx / screen.scale, fy / screen.scale]);
    out.store("principal_point", [center.x, center.y]);
    out.store("skew", [skew / screen.scale]);
}

/// The inverse of [`cameras_from_opencv`].
#[apply(differentiable!)]
fn cameras_to_opencv(
    out: &mut Outputs,
    cameras: CameraBatch,
    #[mirrored] image_sizes: Table<Float, 2>,
    #[uniform] shift: Float,
) {
    let Camera { pose, lens, .. } = cameras.get(element_index());
    let lens = lens.in_screen_space(&Screen::new(image_sizes.row(element_index())));
    let turned = Pose { rows: pose.rows.map(half_turn), translation: half_turn(pose.translation) };
    Pose { rows: turned.transposed_rows(), ..turned }.store(out);

    let [zero, one] = [0.0, 1.0].map(Float::from);
    let focal = -lens.focal;
    let center = lens.center - Vector2::new(shift, shift);
    out.store("camera_matrix", [focal.x, -lens.skew, center.x, zero, focal.y, center.y, zero, zero, one]);
}

/// Checks that each of `matrices [N, 3, 3]` has the form of a camera matrix.
fn ensure_camera_matrices(matrices: &Array) -> Result<()> {
    const FORM: &str = "[[fx, skew, cx], [0, fy, cy], [0, 0, 1]]";
    const TOLERANCE: f32 = 1e-4;

    let values = matrices.values::<f32>()?;
    for (index, matrix) in values.as_chunks::<9>().0.iter().enumerate() {
        let [fx, skew, _, below_fx, fy, _, bottom_x, bottom_y, corner] = *matrix;
        // Dividing by `fy` makes the first deviation relative, and also rejects an `fy` of 0.
        let deviations = [below_fx / fy, bottom_x, bottom_y, corner - 1.0];
        let has_form = deviations.iter().all(|deviation| deviation.abs() < TOLERANCE);
        ensure!(
            has_form && fx.is_normal() && skew.is_finite(),
            "camera_matrix",
            "matrix {index} is {matrix:?}, not {FORM}"
        );
    }
    Ok(())
}

impl<A: Data> Cameras<A> {
    /// Perspective cameras from OpenCV's `rotation [N, 3, 3]`, `tvec [N, 3]` and `camera_matrix
    /// [N, 3, 3]`, for images of these sizes. Any of them may have a batch size of 1 instead.
    ///
    /// The camera matrix is read back, to check that it is `[[fx, skew, cx], [0, fy, cy], [0, 0, 1]]`.
    ///
    /// ```
    /// use ferro3d::{Array, Cameras, Device, ImageSize, PixelCenter};
    ///
    /// let array = |values: &[f32], shape: &[usize]| Array::from_slice(values, shape, &Device::cpu());
    /// let rotation = array(&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0], &[1, 3, 3])?;
    /// let matrix = array(&[500.0, 0.0, 320.0, 0.0, 500.0, 240.0, 0.0, 0.0, 1.0], &[1, 3, 3])?;
    /// let tvec = array(&[0.0, 0.0, 2.0], &[1, 3])?;
    /// let sizes = [ImageSize { width: 640, height: 480 }];
    /// let cameras = Cameras::from_opencv(&rotation, &tvec, &matrix, &sizes, PixelCenter::Half)?;
    /// let pixel = cameras.transform_points_screen(&array(&[0.4, 0.0, 0.0], &[1, 1, 3])?, &sizes)?;
    /// assert_eq!(pixel.to_vec::<f32>()?[0].round(), 420.0);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a shape is wrong, if two batch sizes differ and neither is 1, if an image size has no pixels, or if a
    /// camera matrix has another form.
    pub fn from_opencv(
        rotation: &A,
        tvec: &A,
        camera_matrix: &A,
        image_sizes: &[ImageSize],
        pixel_center: PixelCenter,
    ) -> Result<Self> {
        let count = batch_size([
            ("rotation", ensure_shape("rotation", rotation, axes!["N", 3, 3])?[0]),
            ("tvec", ensure_shape("tvec", tvec, axes!["N", 3])?[0]),
            ("camera_matrix", ensure_shape("camera_matrix", camera_matrix, axes!["N", 3, 3])?[0]),
            ("image_sizes", image_sizes.len()),
        ])?;
        ensure_camera_matrices(&camera_matrix.as_array()?)?;

        let sizes = size_table(image_sizes)?;
        let args = CamerasFromOpencvArgs {
            poses: PosesArgs { rotation, translation: tvec },
            camera_matrix,
            image_sizes: &sizes,
            shift: pixel_center.shift(),
        };
        let [rotation, translation, focal_length, principal_point, skew] = args
            .call(&rotation.location()?, count)
            .run_all([&[count, 3, 3], &[count, 3], &[count, 2], &[count, 2], &[count]])?;
        let lens = Calibrated::perspective(&focal_length, &principal_point).with_skew(&skew);
        Self::new(&rotation, &translation, lens)
    }

    /// The same cameras with a [`Distorted`] lens, from OpenCV's `dist_coeffs [N, C]` or `[1, C]`. They are the first 4,
    /// 5 or 8 of `k1 k2 p1 p2 k3 k4 k5 k6`, and replace any that the lens had. Gradients reach them.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let sizes = [ImageSize { width: 640, height: 480 }];
    /// let lens = Calibrated::perspective(500.0, [320.0, 240.0]).in_pixels(&sizes);
    /// let pinhole = Cameras::look_at(&LookAt::from_eye([0.0, 0.0, 2.0]), lens, &device)?;
    /// let cameras = pinhole.with_opencv_distortion(&Array::from_rows(&[[-0.2, 0.0, 0.0, 0.0]], &device)?)?;
    /// let pixel = cameras.transform_points_screen(&Array::from_rows(&[[0.8, 0.0, 0.0]], &device)?, &sizes)?;
    /// // Without the distortion it would be 520.
    /// assert_eq!(pixel.to_vec::<f32>()?[0].round(), 514.0);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the shape is wrong, if the batch sizes differ and neither is 1, or if the lens is neither distorted nor
    /// [`Calibrated::perspective`], which is what [`Self::from_opencv`] gives.
    pub fn with_opencv_distortion(&self, dist_coeffs: &A) -> Result<Self> {
        let [_, given] = ensure_shape("dist_coeffs", dist_coeffs, axes!["N", "C"])?;
        ensure!([4, 5, 8].contains(&given), "dist_coeffs", "expected 4, 5 or 8 in a row, got {given}");
        dist_coeffs.ensure_on("dist_coeffs", &self.device)?;
        let pinhole = match &self.lens {
            Lens::Calibrated(lens) if lens.perspective => lens.clone(),
            Lens::Distorted(lens) => lens.pinhole(),
            lens => {
                let problem =
                    format_args!("have {}, and distortion needs a calibrated perspective one", lens.kind());
                return Err(Error::invalid("cameras", problem));
            }
        };

        let padded = append_zeros(dist_coeffs, 1, 4)?;
        let radial = A::concat(&[&padded.narrow(1, 0, 2)?, &padded.narrow(1, 4, 4)?], 1)?;
        let tangential = padded.narrow(1, 2, 2)?;
        self.with_lens(
            Distorted::from_pinhole(pinhole).with_radial_params(&radial).with_tangential_params(&tangential),
        )
    }

    /// These perspective cameras in OpenCV's terms, for images of these sizes.
    ///
    /// # Errors
    ///
    /// Fails if the lens is orthographic or a fisheye, if an image size has no pixels, or if the batch sizes differ and
    /// neither is 1.
    pub fn to_opencv(
        &self,
        image_sizes: &[ImageSize],
        pixel_center: PixelCenter,
    ) -> Result<OpenCvCameras<A>> {
        ensure!(
            self.is_perspective(),
            "cameras",
            "have {}, and a camera matrix needs a perspective one",
            self.lens.kind()
        );
        let count = batch_size([("cameras", self.len), ("image_sizes", image_sizes.len())])?;
        let intrinsics = self.ndc_intrinsics()?;
        let sizes = size_table(image_sizes)?;
        let args = CamerasToOpencvArgs {
            cameras: self.args(&intrinsics),
            image_sizes: &sizes,
            shift: pixel_center.shift(),
        };
        let [rotation, tvec, camera_matrix] =
            args.call(&self.device, count).run_all([&[count, 3, 3], &[count, 3], &[count, 3, 3]])?;
        let dist_coeffs = match &self.lens {
            Lens::Distorted(lens) => Some(lens.distortion_table(count, &self.device)?.narrow(1, 0, 8)?),
            _ => None,
        };
        Ok(OpenCvCameras { rotation, tvec, camera_matrix, dist_coeffs })
    }
}
