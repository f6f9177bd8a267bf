//! Moving points between world space, view space, NDC and the screen.

use super::Cameras;
use super::distorted::DISTORTION_LEN;
use super::fisheye::Distortions;
use super::image_size::{ImageSize, Screen, size_table};
use super::intrinsics::{Intrinsics, Units};
use super::recorded::{Camera, CameraBatch, Distortion, DistortionInput, Poses};
use crate::Result;
use crate::array::{Data, Param, argument_group, differentiable};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index, uniform_group};
use crate::math::{Real, Vector2, Vector3};
use crate::structures::{BatchPoints, batch_points};

/// Where projected points end up. With neither flag, they are in the units of the intrinsics.
#[apply(argument_group!)]
struct Destination {
    #[uniform]
    to_view: Bool,
    #[uniform]
    to_screen: Bool,
    #[optional]
    #[mirrored]
    image_sizes: Table<Float, 2>,
}

#[apply(differentiable!)]
fn project_points(out: &mut Outputs, batch: BatchPoints, cameras: CameraBatch, destination: Destination) {
    let (index, world) = batch.get();
    out.store("result", project(cameras.get(index), index, world, destination).to_array());
}

#[apply(differentiable!)]
fn project_points_fisheye(
    out: &mut Outputs,
    batch: BatchPoints,
    cameras: CameraBatch,
    distortions: Distortions,
    destination: Destination,
) {
    let (index, world) = batch.get();
    let camera = cameras.get_fisheye(distortions, index);
    out.store("result", project(camera, index, world, destination).to_array());
}

#[apply(differentiable!)]
fn project_points_distorted(
    out: &mut Outputs,
    batch: BatchPoints,
    cameras: CameraBatch,
    distortions: Table<Float, DISTORTION_LEN>,
    destination: Destination,
) {
    let (index, world) = batch.get();
    let camera = cameras.get_distorted(distortions, index);
    out.store("result", project(camera, index, world, destination).to_array());
}

/// Takes a point from world space to `destination` through `camera`, which is at `index` in its batch.
fn project(
    mut camera: Camera,
    index: Int,
    world: Vector3<Float>,
    destination: Destination,
) -> Vector3<Float> {
    let Destination { to_view, to_screen, image_sizes } = destination;
    let on_screen = camera.lens.in_screen_space(&Screen::new(image_sizes.row(index)));
    camera.lens.focal = Vector2::select(to_screen, on_screen.focal, camera.lens.focal);
    camera.lens.center = Vector2::select(to_screen, on_screen.center, camera.lens.center);
    camera.lens.skew = to_screen.select(on_screen.skew, camera.lens.skew);

    let view = camera.to_view(world);
    let (xy, w) = camera.homogeneous(view);
    let linear_depth = camera.lens.depth_scale * view.z + camera.lens.depth_offset;
    // A fisheye lens projects every point to a depth of 1.
    let depth = if matches!(camera.distortion, Some(Distortion::Fisheye(_))) { w } else { linear_depth };
    let projected = [xy.x, xy.y, depth].map(|value| value.div_or_zero(w));
    Vector3::select(to_view, view, projected.into())
}

/// Where unprojected points end up. With neither flag, they are in world space.
#[apply(uniform_group!)]
struct Unprojection {
    to_view: Bool,
    /// Whether a depth is negated where the ray of a fisheye points backward.
    follows_rays: Bool,
}

#[apply(differentiable!)]
fn unproject_points(
    out: &mut Outputs,
    batch: BatchPoints,
    cameras: CameraBatch,
    #[uniform] how: Unprojection,
) {
    let (index, point) = batch.get();
    out.store("result", unproject(cameras.get(index), point, how).to_array());
}

#[apply(differentiable!)]
fn unproject_points_fisheye(
    out: &mut Outputs,
    batch: BatchPoints,
    cameras: CameraBatch,
    distortions: Distortions,
    #[uniform] how: Unprojection,
) {
    let (index, point) = batch.get();
    out.store("result", unproject(cameras.get_fisheye(distortions, index), point, how).to_array());
}

#[apply(differentiable!)]
fn unproject_points_distorted(
    out: &mut Outputs,
    batch: BatchPoints,
    cameras: CameraBatch,
    distortions: Table<Float, DISTORTION_LEN>,
    #[uniform] how: Unprojection,
) {
    let (index, point) = batch.get();
    out.store("result", unproject(cameras.get_distorted(distortions, index), point, how).to_array());
}

/// Converts each point's x and y from pixels to NDC, and keeps its depth.
#[apply(differentiable!)]
fn screen_to_ndc(out: &mut Outputs, batch: BatchPoints, #[mirrored] image_sizes: Table<Float, 2>) {
    let (index, point) = batch.get();
    let Screen { center, scale } = Screen::new(image_sizes.row(index));
    out.store("result", [(center.x - point.x) / scale, (center.y - point.y) / scale, point.z]);
}

/// Takes a projected x and y, with a view-space depth as z, back to view space or world space.
fn unproject(camera: Camera, point: Vector3<Float>, how: Unprojection) -> Vector3<Float> {
    let Camera { pose, lens, perspective, distortion } = camera;
    let ray = lens.unscaled(point.xy() - lens.center);
    let view = match distortion {
        Some(Distortion::OpenCv(distortion)) => {
            let xy = distortion.unproject(ray) * point.z;
            Vector3::new(xy.x, xy.y, point.z)
        }
        Some(Distortion::Fisheye(distortion)) => {
            let (slope, points_back) = distortion.unproject(ray);
            let at_unit_depth = Vector3::new(slope.x, slope.y, 1.0.into());
            let depth = (how.follows_rays & points_back).select(-point.z, point.z);
            at_unit_depth * depth
        }
        None => {
            let xy = ray * point.z.keep_if(perspective, 1.0);
            Vector3::new(xy.x, xy.y, point.z)
        }
    };
    Vector3::select(how.to_view, view, pose.to_world(view))
}

#[apply(differentiable!)]
fn camera_centers(out: &mut Outputs, poses: Poses) {
    let center = poses.get(element_index()).to_world([Float::from(0.0); 3].into());
    out.store("centers", center.to_array());
}

/// The 4x4 matrix of each camera's pose, of its lens, or of both. Each row of a matrix is found by transforming that
/// row of the identity, as a point in homogeneous coordinates.
#[apply(differentiable!)]
fn camera_matrices(
    out: &mut Outputs,
    poses: Poses,
    #[optional] intrinsics: Table<Float, 7>,
    #[uniform] perspective: Bool,
    #[uniform] with_pose: Bool,
    #[uniform] with_lens: Bool,
) {
    let pose = poses.get(element_index());
    let lens = Intrinsics::from_row(intrinsics.row(element_index()));
    let rows = [0, 1, 2, 3].map(|row| {
        let identity = |column| Float::from(f32::from(row == column));
        let posed = pose.rows.get(row).copied().unwrap_or(pose.translation);
        let view = Vector3::select(with_pose, posed, [0, 1, 2].map(identity).into());
        let input_w = identity(3);

        let w = perspective.select(view.z, input_w);
        let xy = lens.scaled(view.xy()) + lens.center * w;
        let projected = [xy.x, xy.y, lens.depth_scale * view.z + lens.depth_offset * input_w, w];
        let plain = [view.x, view.y, view.z, input_w];
        [0, 1, 2, 3].map(|column| with_lens.select(projected[column], plain[column]))
    });
    out.store::<_, 16>("matrices", std::array::from_fn(|at| rows[at / 4][at % 4]));
}

/// The spaces that world space is projected to.
#[derive(Clone, Copy)]
enum Space<'a> {
    View,
    Lens(Units),
    Screen(&'a [ImageSize]),
}

/// Methods that take points accept `[N, P, 3]`, or `[1, P, 3]` or `[P, 3]` for all cameras, and return `[N, P, 3]`. One
/// camera serves any `N`. A point in the plane of a perspective camera projects to zeros.
///
/// # Errors
///
/// Those methods fail if the points have another shape or device, or if two batch sizes differ and neither is 1.
impl<A: Data> Cameras<A> {
    /// Transforms points from world space to view space.
    pub fn transform_points_view(&self, points: &A) -> Result<A> {
        self.project(points, Space::View)
    }

    /// Projects points from world space through the lens. The result is in pixels for a lens
    /// [`in_pixels`](crate::Calibrated::in_pixels), and otherwise in NDC.
    pub fn transform_points(&self, points: &A) -> Result<A> {
        self.project(points, Space::Lens(Units::Own))
    }

    /// Projects points from world space to NDC.
    pub fn transform_points_ndc(&self, points: &A) -> Result<A> {
        self.project(points, Space::Lens(Units::Ndc))
    }

    /// Projects points from world space to pixels, with one image size for each camera or one for all. The origin is
    /// the image's top left corner, so the centre of its first pixel is (0.5, 0.5).
    pub fn transform_points_screen(&self, points: &A, image_sizes: &[ImageSize]) -> Result<A> {
        self.project(points, Space::Screen(image_sizes))
    }

    /// Finds points in world space from their x and y, as [`transform_points`](Self::transform_points) returns them,
    /// and their depth in view space.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// // What lies 3 units ahead of the centre of the image is the origin.
    /// let device = Device::cpu();
    /// let cameras = Cameras::orbit(3.0, 20.0, 30.0, &device)?;
    /// let point = cameras.unproject_points(&Array::from_rows(&[[0.0, 0.0, 3.0]], &device)?)?;
    /// assert!(point.to_vec::<f32>()?.iter().all(|value| value.abs() < 1e-4));
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn unproject_points(&self, xy_depth: &A) -> Result<A> {
        self.unproject(xy_depth, Units::Own, UnprojectionArgs::default())
    }

    /// As [`unproject_points`](Self::unproject_points), from NDC whatever the lens's own units are.
    pub fn unproject_points_ndc(&self, xy_depth: &A) -> Result<A> {
        self.unproject(xy_depth, Units::Ndc, UnprojectionArgs::default())
    }

    /// Undoes [`transform_points_screen`](Self::transform_points_screen): finds points in world space from their x and y
    /// in pixels and their depth in view space, which is what a depth map holds.
    pub fn unproject_points_screen(&self, xy_depth: &A, image_sizes: &[ImageSize]) -> Result<A> {
        let sizes = size_table(image_sizes)?;
        let parts = [("cameras", self.len), ("image_sizes", image_sizes.len())];
        let (batch, shape) = batch_points(xy_depth, &parts, &self.device)?;
        let args = ScreenToNdcArgs { batch, image_sizes: &sizes };
        self.unproject_points_ndc(&args.call(&self.device, shape[0] * shape[1]).run(&shape)?)
    }

    /// As [`unproject_points`](Self::unproject_points), to view space.
    pub fn unproject_points_to_view(&self, xy_depth: &A) -> Result<A> {
        self.unproject(xy_depth, Units::Own, UnprojectionArgs { to_view: true, follows_rays: false })
    }

    /// The position of each camera in world space, as `[N, 3]`.
    pub fn centers(&self) -> Result<A> {
        CameraCentersArgs { poses: self.pose_args() }.call(&self.device, self.len).run(&[self.len, 3])
    }

    /// The `[N, 4, 4]` matrices, for row vectors, from world space to view space.
    pub fn world_to_view_matrix(&self) -> Result<A> {
        self.matrices(true, false)
    }

    /// The `[N, 4, 4]` matrices, for row vectors, from view space through the lens.
    ///
    /// # Errors
    ///
    /// Fails for a fisheye or distorted lens, which no matrix describes.
    pub fn projection_matrix(&self) -> Result<A> {
        self.matrices(false, true)
    }

    /// The `[N, 4, 4]` matrices, for row vectors, from world space through the lens.
    ///
    /// # Errors
    ///
    /// Fails for a fisheye or distorted lens, which no matrix describes.
    pub fn full_projection_matrix(&self) -> Result<A> {
        self.matrices(true, true)
    }

    /// Unprojects as [`Self::unproject_points_ndc`] does, for depths above 0. Where the ray of a fisheye points
    /// backward, the depth is negated, so that the point lies on the ray.
    pub(crate) fn points_on_rays(&self, xy_depth: &A) -> Result<A> {
        self.unproject(xy_depth, Units::Ndc, UnprojectionArgs { to_view: false, follows_rays: true })
    }

    /// The same cameras, each moved back along its axis, so that every depth grows by `distance`.
    pub(crate) fn moved_back(&self, distance: f32) -> Result<Self> {
        if distance == 0.0 {
            return Ok(self.clone());
        }
        let shift = Param::from([0.0, 0.0, distance]).on(&self.device)?;
        self.with_pose(&self.rotation, &self.translation.add(&shift)?)
    }

    /// The `[N, 7]` intrinsics in NDC, for [`args`](Self::args).
    pub(crate) fn ndc_intrinsics(&self) -> Result<A> {
        self.lens.intrinsics(self.len, Units::Ndc, &self.device)
    }

    fn matrices(&self, with_pose: bool, with_lens: bool) -> Result<A> {
        if with_lens {
            self.ensure_linear("no matrix describes")?;
        }
        let intrinsics =
            with_lens.then(|| self.lens.intrinsics(self.len, Units::Own, &self.device)).transpose()?;
        let args = CameraMatricesArgs {
            poses: self.pose_args(),
            intrinsics: intrinsics.as_ref(),
            perspective: self.is_perspective(),
            with_pose,
            with_lens,
        };
        args.call(&self.device, self.len).run(&[self.len, 4, 4])
    }

    fn project(&self, points: &A, space: Space<'_>) -> Result<A> {
        let (units, sizes) = match space {
            Space::View => (Units::Own, None),
            Space::Lens(units) => (units, None),
            Space::Screen(sizes) => (Units::Ndc, Some(size_table(sizes)?)),
        };
        let size_count = sizes.as_ref().map_or(1, |sizes| sizes.shape()[0]);
        let parts = [("cameras", self.len), ("image_sizes", size_count)];
        let (batch, shape) = batch_points(points, &parts, &self.device)?;
        let count = shape[0] * shape[1];

        let intrinsics = self.lens.intrinsics(self.len, units, &self.device)?;
        let cameras = self.args(&intrinsics);
        let destination = DestinationArgs {
            to_view: matches!(space, Space::View),
            to_screen: sizes.is_some(),
            image_sizes: sizes.as_ref(),
        };
        let device = &self.device;
        match self.distortion_input()? {
            DistortionInput::None => {
                ProjectPointsArgs { batch, cameras, destination }.call(device, count).run(&shape)
            }
            DistortionInput::Fisheye(distortions) => {
                ProjectPointsFisheyeArgs { batch, cameras, distortions, destination }
                    .call(device, count)
                    .run(&shape)
            }
            DistortionInput::OpenCv(ref distortions) => {
                ProjectPointsDistortedArgs { batch, cameras, distortions, destination }
                    .call(device, count)
                    .run(&shape)
            }
        }
    }

    fn unproject(&self, points: &A, units: Units, how: UnprojectionArgs) -> Result<A> {
        let (batch, shape) = batch_points(points, &[("cameras", self.len)], &self.device)?;
        let count = shape[0] * shape[1];

        let intrinsics = self.lens.intrinsics(self.len, units, &self.device)?;
        let cameras = self.args(&intrinsics);
        let device = &self.device;
        match self.distortion_input()? {
            DistortionInput::None => {
                UnprojectPointsArgs { batch, cameras, how }.call(device, count).run(&shape)
            }
            DistortionInput::Fisheye(distortions) => {
                UnprojectPointsFisheyeArgs { batch, cameras, distortions, how }
                    .call(device, count)
                    .run(&shape)
            }
            DistortionInput::OpenCv(ref distortions) => {
                UnprojectPointsDistortedArgs { batch, cameras, distortions, how }
                    .call(device, count)
                    .run(&shape)
            }
        }
    }
}
