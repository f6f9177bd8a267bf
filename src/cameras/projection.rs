//! Moving points between world space, view space, NDC and the screen.

use super::Cameras;
use super::fisheye::Distortion;
use super::image_size::{ImageSize, Screen, size_table};
use super::intrinsics::{Intrinsics, Units};
use crate::Result;
use crate::array::{Call, Data, Param};
use crate::error::ensure;
use crate::formula::{Bool, Float, Formula, Int, Recorder, formula};
use crate::math::{Real, Vector2, Vector3};
use crate::structures::batch_point;

/// One camera's pose inside a formula.
#[derive(Clone, Copy)]
pub(super) struct Pose {
    pub(super) rows: [Vector3<Float>; 3],
    pub(super) translation: Vector3<Float>,
}

impl Pose {
    pub(super) fn read(f: &mut Recorder, camera: Int) -> Self {
        let matrix = f.table::<Float, 9>("rotation").row(camera);
        let rows = [0, 3, 6].map(|at| Vector3::new(matrix[at], matrix[at + 1], matrix[at + 2]));
        Self { rows, translation: f.table("translation").row(camera).into() }
    }

    pub(super) fn output(self, f: &mut Recorder) {
        f.output::<_, 9>("new_rotation", std::array::from_fn(|at| self.rows[at / 3].to_array()[at % 3]));
        f.output("new_translation", self.translation.to_array());
    }

    pub(super) fn transposed_rows(self) -> [Vector3<Float>; 3] {
        [0, 1, 2].map(|column| self.rows.map(|row| row.to_array()[column]).into())
    }

    fn to_view(self, world: Vector3<Float>) -> Vector3<Float> {
        Vector3::blend(self.rows, world.to_array()) + self.translation
    }

    /// By the true inverse, as a rotation that is being fitted may not stay orthonormal.
    fn to_world(self, view: Vector3<Float>) -> Vector3<Float> {
        let [a, b, c] = self.rows;
        let scaled = [b.cross(c), c.cross(a), a.cross(b)].map(|column| (view - self.translation).dot(column));
        Vector3::from(scaled) * Float::from(1.0).div_or_zero(a.dot(b.cross(c)))
    }
}

/// One camera inside a formula. [`Cameras::bind`] supplies what it reads.
#[derive(Clone, Copy)]
pub(crate) struct Camera {
    pub(super) pose: Pose,
    pub(super) lens: Intrinsics,
    perspective: Bool,
    /// A fisheye lens has formulas of its own, so that others do not pay for it.
    distortion: Option<Distortion>,
}

impl Camera {
    pub(crate) fn read(f: &mut Recorder, camera: Int) -> Self {
        Self {
            pose: Pose::read(f, camera),
            lens: Intrinsics::read(f, camera),
            perspective: f.flag("perspective"),
            distortion: None,
        }
    }

    pub(crate) fn read_fisheye(f: &mut Recorder, camera: Int) -> Self {
        Self {
            distortion: Some(Distortion::read(f, camera)),
            perspective: false.into(),
            ..Self::read(f, camera)
        }
    }

    pub(crate) fn focal_center_and_skew(self) -> (Vector2<Float>, Vector2<Float>, Float) {
        (self.lens.focal, self.lens.center, self.lens.skew)
    }

    pub(crate) fn to_view(self, world: Vector3<Float>) -> Vector3<Float> {
        self.pose.to_view(world)
    }

    /// The projected x and y before the division by `w`, and `w`.
    pub(crate) fn homogeneous(self, view: Vector3<Float>) -> (Vector2<Float>, Float) {
        let w = view.z.keep_if(self.perspective, 1.0);
        let xy = self.distortion.map_or(view.xy(), |distortion| distortion.project(view));
        (self.lens.scaled(xy) + self.lens.center * w, w)
    }
}

formula! { static PROJECT = differentiable("project_points", |f| projection(f, Camera::read)); }
formula! { static PROJECT_FISHEYE = differentiable("project_points_fisheye", |f| projection(f, Camera::read_fisheye)); }
formula! { static UNPROJECT = differentiable("unproject_points", |f| unprojection(f, Camera::read)); }
formula! { static UNPROJECT_FISHEYE = differentiable("unproject_points_fisheye", |f| unprojection(f, Camera::read_fisheye)); }

/// The formula for any other lens, and that for a fisheye.
type Formulas = [&'static Formula; 2];
static PROJECTIONS: Formulas = [&PROJECT, &PROJECT_FISHEYE];
static UNPROJECTIONS: Formulas = [&UNPROJECT, &UNPROJECT_FISHEYE];

fn projection(f: &mut Recorder, read_camera: fn(&mut Recorder, Int) -> Camera) {
    let (index, world) = batch_point(f);
    let (mut camera, screen) = (read_camera(f, index), Screen::read(f, index));
    let (to_screen, on_screen) = (f.flag("to_screen"), camera.lens.on(&screen));
    camera.lens.focal = Vector2::select(to_screen, on_screen.focal, camera.lens.focal);
    camera.lens.center = Vector2::select(to_screen, on_screen.center, camera.lens.center);
    camera.lens.skew = to_screen.select(on_screen.skew, camera.lens.skew);
    let view = camera.to_view(world);
    let (xy, w) = camera.homogeneous(view);
    let depth = camera.distortion.map_or(camera.lens.depth_scale * view.z + camera.lens.depth_offset, |_| w);
    let projected = [xy.x, xy.y, depth].map(|value| value.div_or_zero(w));
    let result = Vector3::select(f.flag("view_only"), view, projected.into());
    f.output("result", result.to_array());
}

fn unprojection(f: &mut Recorder, read_camera: fn(&mut Recorder, Int) -> Camera) {
    let (index, point) = batch_point(f);
    let Camera { pose, lens, perspective, distortion } = read_camera(f, index);
    let (ray, follows_rays) = (lens.unscaled(point.xy() - lens.center), f.flag("follows_rays"));
    let view = match distortion.map(|distortion| distortion.unproject(ray)) {
        Some((slope, points_back)) => {
            Vector3::new(slope.x, slope.y, 1.0.into())
                * (follows_rays & points_back).select(-point.z, point.z)
        }
        None => {
            let xy = ray * point.z.keep_if(perspective, 1.0);
            Vector3::new(xy.x, xy.y, point.z)
        }
    };
    let result = Vector3::select(f.flag("view_only"), view, pose.to_world(view));
    f.output("result", result.to_array());
}

formula! {
    static CENTERS = differentiable("camera_centers", |f| {
        let center = Pose::read(f, f.element()).to_world([Float::from(0.0); 3].into());
        f.output("centers", center.to_array());
    });
}

formula! {
    static MATRICES = differentiable("camera_matrices", |f| {
        let Camera { pose, lens, perspective, .. } = Camera::read(f, f.element());
        let (with_pose, with_lens) = (f.flag("with_pose"), f.flag("with_lens"));
        let rows = [0, 1, 2, 3].map(|row| {
            let unit = |column| Float::from(f32::from(row == column));
            let posed = pose.rows.get(row).copied().unwrap_or(pose.translation);
            let (view, one) = (Vector3::select(with_pose, posed, [0, 1, 2].map(unit).into()), unit(3));
            let w = perspective.select(view.z, one);
            let xy = lens.scaled(view.xy()) + lens.center * w;
            let projected = [xy.x, xy.y, lens.depth_scale * view.z + lens.depth_offset * one, w];
            let plain = [view.x, view.y, view.z, one];
            [0, 1, 2, 3].map(|column| with_lens.select(projected[column], plain[column]))
        });
        f.output::<_, 16>("matrices", std::array::from_fn(|at| rows[at / 4][at % 4]));
    });
}

/// Methods that take points accept `[N, P, 3]`, or `[1, P, 3]` or `[P, 3]` for all cameras, and give
/// `[N, P, 3]`. One camera serves any `N`. A point in the plane of a perspective camera projects to zeros.
impl<A: Data> Cameras<A> {
    /// From world space to view space.
    pub fn transform_points_view(&self, points: &A) -> Result<A> {
        self.map_points(PROJECTIONS, points, Units::Own, 1, |call| call.flag("view_only", true))
    }

    /// From world space through the lens, in the lens's own units.
    pub fn transform_points(&self, points: &A) -> Result<A> {
        self.map_points(PROJECTIONS, points, Units::Own, 1, |call| call)
    }

    /// From world space to NDC.
    pub fn transform_points_ndc(&self, points: &A) -> Result<A> {
        self.map_points(PROJECTIONS, points, Units::Ndc, 1, |call| call)
    }

    /// From world space to pixels, with one image size for each camera or one for all. The origin is
    /// the image's top left corner, so the centre of its first pixel is (0.5, 0.5).
    pub fn transform_points_screen(&self, points: &A, image_sizes: &[ImageSize]) -> Result<A> {
        let sizes = size_table(image_sizes)?.on(&self.device)?;
        self.map_points(PROJECTIONS, points, Units::Ndc, image_sizes.len(), |call| {
            call.flag("to_screen", true).constant("image_sizes", &sizes)
        })
    }

    /// To world space from x and y as [`transform_points`](Self::transform_points) gives them, and
    /// view-space depth.
    pub fn unproject_points(&self, xy_depth: &A) -> Result<A> {
        self.map_points(UNPROJECTIONS, xy_depth, Units::Own, 1, |call| call)
    }

    /// As [`unproject_points`](Self::unproject_points), from NDC whatever the lens's own units are.
    pub fn unproject_points_ndc(&self, xy_depth: &A) -> Result<A> {
        self.map_points(UNPROJECTIONS, xy_depth, Units::Ndc, 1, |call| call)
    }

    /// As [`unproject_points`](Self::unproject_points), to view space.
    pub fn unproject_points_to_view(&self, xy_depth: &A) -> Result<A> {
        self.map_points(UNPROJECTIONS, xy_depth, Units::Own, 1, |call| call.flag("view_only", true))
    }

    /// `[N, 3]`: where each camera is in world space.
    pub fn centers(&self) -> Result<A> {
        self.bind_pose(CENTERS.call(&self.device, self.len)).run(&[self.len, 3])
    }

    /// `[N, 4, 4]` for row vectors, from world space to view space.
    pub fn world_to_view_matrix(&self) -> Result<A> {
        self.matrices(true, false)
    }

    /// `[N, 4, 4]` for row vectors, from view space through the lens.
    pub fn projection_matrix(&self) -> Result<A> {
        self.matrices(false, true)
    }

    /// `[N, 4, 4]` for row vectors, from world space through the lens.
    pub fn full_projection_matrix(&self) -> Result<A> {
        self.matrices(true, true)
    }

    /// As [`Self::unproject_points_ndc`] for depths above 0, which are negated where a fisheye's ray points backward.
    pub(crate) fn points_on_rays(&self, xy_depth: &A) -> Result<A> {
        self.map_points(UNPROJECTIONS, xy_depth, Units::Ndc, 1, |call| call.flag("follows_rays", true))
    }

    /// The same cameras, each moved back along its axis, so that every depth grows by `distance`.
    pub(crate) fn moved_back(&self, distance: f32) -> Result<Self> {
        if distance == 0.0 {
            return Ok(self.clone());
        }
        let shift = Param::from([0.0, 0.0, distance]).on(&self.device)?;
        self.with_pose(&self.rotation, &self.translation.add(&shift)?)
    }

    /// The lens in NDC, for [`bind`](Self::bind).
    pub(crate) fn ndc_intrinsics(&self) -> Result<A> {
        self.lens.intrinsics(self.len, Units::Ndc, &self.device)
    }

    /// Supplies what [`Camera::read`] reads or, for a fisheye lens, [`Camera::read_fisheye`].
    pub(crate) fn bind<'a>(&'a self, call: Call<'a, A>, intrinsics: &'a A) -> Result<Call<'a, A>> {
        let call =
            self.bind_pose(call).data("intrinsics", intrinsics).flag("perspective", self.is_perspective());
        self.lens.distortion().try_fold(call, |call, (name, field, _)| call.param(name, field))
    }

    /// Supplies what [`Pose::read`] reads.
    pub(super) fn bind_pose<'a>(&'a self, call: Call<'a, A>) -> Call<'a, A> {
        call.data("rotation", &self.rotation).data("translation", &self.translation)
    }

    fn matrices(&self, with_pose: bool, with_lens: bool) -> Result<A> {
        let (call, shape) =
            (MATRICES.call(&self.device, self.len).flag("with_pose", with_pose), [self.len, 4, 4]);
        if !with_lens {
            return self.bind_pose(call).run(&shape);
        }
        ensure!(!self.is_fisheye(), "cameras", "have a fisheye lens, which no matrix describes");
        self.bind(call, &self.lens.intrinsics(self.len, Units::Own, &self.device)?)?
            .flag("with_lens", true)
            .run(&shape)
    }

    fn map_points(
        &self,
        formulas: Formulas,
        points: &A,
        units: Units,
        image_sizes: usize,
        configure: impl for<'a> FnOnce(Call<'a, A>) -> Call<'a, A>,
    ) -> Result<A> {
        let parts = [("cameras", self.len), ("image_sizes", image_sizes)];
        let (call, [batch, count]) =
            formulas[usize::from(self.is_fisheye())].over_points(points, &parts, &self.device)?;
        let intrinsics = self.lens.intrinsics(self.len, units, &self.device)?;
        configure(self.bind(call, &intrinsics)?).run(&[batch, count, 3])
    }
}
