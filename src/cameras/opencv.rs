//! To and from the convention of OpenCV: column vectors, with +x right and +y down.

use super::image_size::{ImageSize, Screen, size_table};
use super::recorded::{Camera, CameraBatch, Pose, Poses, PosesArgs};
use super::{Calibrated, Cameras};
use crate::Result;
use crate::array::{Array, Data, axes, differentiable, ensure_shape};
use crate::error::ensure;
use crate::formula::{Float, Outputs, Table, element_index};
use crate::math::{Real, Vector2, Vector3};
use crate::structures::batch_size;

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
    /// What to add to get our screen coordinates.
    fn shift(self) -> f32 {
        if self == Self::Integer { 0.5 } else { 0.0 }
    }
}

/// Cameras as OpenCV describes them: a point `x` is at pixel `camera_matrix · (rotation · x + tvec)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenCvCameras<A: Data = Array> {
    /// `[N, 3, 3]`.
    pub rotation: A,
    /// `[N, 3]`.
    pub tvec: A,
    /// `[N, 3, 3]`, in pixels.
    pub camera_matrix: A,
}

fn half_turn(vector: Vector3<Float>) -> Vector3<Float> {
    Vector3::new(-vector.x, -vector.y, vector.z)
}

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

#[apply(differentiable!)]
fn cameras_to_opencv(
    out: &mut Outputs,
    cameras: CameraBatch,
    #[mirrored] image_sizes: Table<Float, 2>,
    #[uniform] shift: Float,
) {
    let Camera { pose, lens, .. } = cameras.get(element_index());
    let lens = lens.on(&Screen::new(image_sizes.row(element_index())));
    let turned = Pose { rows: pose.rows.map(half_turn), translation: half_turn(pose.translation) };
    Pose { rows: turned.transposed_rows(), ..turned }.store(out);

    let [zero, one] = [0.0, 1.0].map(Float::from);
    let focal = -lens.focal;
    let center = lens.center - Vector2::new(shift, shift);
    out.store("camera_matrix", [focal.x, -lens.skew, center.x, zero, focal.y, center.y, zero, zero, one]);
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
    /// let (tvec, sizes) = (array(&[0.0, 0.0, 2.0], &[1, 3])?, [ImageSize { width: 640, height: 480 }]);
    /// let cameras = Cameras::from_opencv(&rotation, &tvec, &matrix, &sizes, PixelCenter::Half)?;
    /// let pixel = cameras.transform_points_screen(&array(&[0.4, 0.0, 0.0], &[1, 1, 3])?, &sizes)?;
    /// assert_eq!(pixel.to_vec::<f32>()?[0].round(), 420.0);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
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
        for (index, matrix) in
            camera_matrix.as_array()?.values::<f32>()?.as_chunks::<9>().0.iter().enumerate()
        {
            let strays = [matrix[3] / matrix[4], matrix[6], matrix[7], matrix[8] - 1.0];
            let form = "[[fx, skew, cx], [0, fy, cy], [0, 0, 1]]";
            ensure!(
                strays.iter().all(|stray| stray.abs() < 1e-4)
                    && matrix[0].is_normal()
                    && matrix[1].is_finite(),
                "camera_matrix",
                "matrix {index} is {matrix:?}, not {form}"
            );
        }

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
        Self::new(
            &rotation,
            &translation,
            Calibrated::perspective(&focal_length, &principal_point).with_skew(&skew),
        )
    }

    /// These perspective cameras in OpenCV's terms, for images of these sizes.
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
        Ok(OpenCvCameras { rotation, tvec, camera_matrix })
    }
}
