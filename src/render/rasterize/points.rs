//! Projects point clouds as discs or spheres, and computes the values of the fragments that the search finds.

use super::ball::{DISC_LEN, Disc, SPHERE_LEN, Sphere};
use super::rules::{FragmentGrid, FragmentGridArgs, Rules};
use super::settings::Resolved;
use super::{RasterizationSettings, Scene, Shape, Shapes, explain_size, shifted};
use crate::array::{Array, Call, Data, Param, argument_group, differentiable};
use crate::cameras::{Camera, CameraBatch, DISTORTION_LEN, DistortionInput, Distortions};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::{Real, Vector2, Vector3};
use crate::render::views::{ViewedVertices, Views};
use crate::structures::Ragged;
use crate::{Cameras, Pointclouds, Result};

/// The arguments of a formula with one element for each point of each view.
#[apply(argument_group!)]
struct Balls {
    viewed: ViewedVertices,
    points: Table<Float, 3>,
    #[param]
    radius: Table<Float, 1>,
}

impl Balls {
    /// This element's image, position and radius.
    fn get(self) -> (Int, Vector3<Float>, Float) {
        let (view, point) = self.viewed.get();
        (view, self.points.row(point).into(), self.radius.at(point))
    }

    /// Stores this element's point as a [`Disc`] in NDC.
    fn store_projected(self, out: &mut Outputs, camera_of: impl FnOnce(Int) -> Camera) {
        let (view, point, radius) = self.get();
        let camera = camera_of(view);
        let point = camera.to_view(point);
        let (xy, w) = camera.homogeneous(point);
        let xy = xy * Float::from(1.0).div_or_zero(w);
        // A point at or behind the plane of a perspective camera has no projection. A radius of 0 hides it.
        out.store("balls", [xy.x, xy.y, point.z, radius.keep_if(w.is_positive(), 0.0)]);
    }
}

/// Makes a [`Disc`] of each point that is in NDC already.
#[apply(differentiable!)]
fn place_discs(out: &mut Outputs, balls: Balls) {
    let (_, Vector3 { x, y, z }, radius) = balls.get();
    out.store("balls", [x, y, z, radius]);
}

#[apply(differentiable!)]
fn project_discs(out: &mut Outputs, balls: Balls, cameras: CameraBatch) {
    balls.store_projected(out, |view| cameras.get(view));
}

#[apply(differentiable!)]
fn project_discs_fisheye(out: &mut Outputs, balls: Balls, cameras: CameraBatch, distortions: Distortions) {
    balls.store_projected(out, |view| cameras.get_fisheye(distortions, view));
}

#[apply(differentiable!)]
fn project_discs_distorted(
    out: &mut Outputs,
    balls: Balls,
    cameras: CameraBatch,
    distortions: Table<Float, DISTORTION_LEN>,
) {
    balls.store_projected(out, |view| cameras.get_distorted(distortions, view));
}

/// Makes a [`Sphere`] of each point, in the order of its [`Shape::values`].
#[apply(differentiable!)]
fn place_spheres(out: &mut Outputs, balls: Balls, cameras: CameraBatch) {
    let (view, point, radius) = balls.get();
    let camera = cameras.get(view);
    let Vector3 { x, y, z } = camera.to_view(point);
    let (focal, principal, skew) = camera.focal_center_and_skew();
    let unused = Float::from(0.0);
    out.store(
        "balls",
        [x, y, z, radius, focal.x, focal.y, principal.x, principal.y, skew, unused, unused, unused],
    );
}

/// The arguments of a formula with one element for each fragment. `W` floats describe one ball.
#[apply(argument_group!)]
struct BallFragments<const W: usize> {
    #[guard]
    idx: Int,
    balls: Table<Float, W>,
    #[uniform]
    rules: Rules<Float>,
    #[uniform]
    grid: FragmentGrid,
    #[uniform]
    vertex_stride: Int,
}

impl<const W: usize> BallFragments<W> {
    /// This fragment's row of `balls`, and its pixel.
    fn get(self) -> ([Float; W], Vector2<Float>) {
        let (image, pixel) = self.grid.locate(&self.rules);
        (self.balls.row(self.idx + image * self.vertex_stride), pixel)
    }
}

#[apply(differentiable!)]
fn disc_fragments(out: &mut Outputs, fragments: BallFragments<DISC_LEN>) {
    let (row, pixel) = fragments.get();
    let disc = Disc::from_values(|at| row[at], &fragments.rules);
    out.store_or("zbuf", [row[2]], -1.0);
    out.store_or("dists", [disc.sample(pixel, &fragments.rules).distance], -1.0);
}

#[apply(differentiable!)]
fn disc_weights(out: &mut Outputs, fragments: BallFragments<DISC_LEN>) {
    let (row, pixel) = fragments.get();
    let disc = Disc::from_values(|at| row[at], &fragments.rules);
    let squared_distance = disc.sample(pixel, &fragments.rules).distance;
    out.store("weights", [-(squared_distance / (disc.radius * disc.radius)) + 1.0]);
}

#[apply(differentiable!)]
fn sphere_fragments(out: &mut Outputs, fragments: BallFragments<SPHERE_LEN>) {
    let (row, pixel) = fragments.get();
    let sphere = Sphere::from_values(|at| row[at], &fragments.rules);
    let sample = sphere.sample(pixel, &fragments.rules);
    out.store("zbuf", [sample.depth]);
    out.store("closeness", [(-(sample.distance.sqrt() / sphere.radius) + 1.0).max(0.0.into())]);
}

/// Clouds as each image sees them, with the nearest points at each pixel.
#[derive(Debug)]
pub(in crate::render) struct ProjectedPoints<A> {
    /// A [`Disc`] or a [`Sphere`] in each row.
    balls: A,
    views: Views,
    settings: Resolved,
    /// `[N, H, W, K]` packed points, and -1 in empty layers.
    pub(in crate::render) idx: Array,
}

impl<A: Data> ProjectedPoints<A> {
    /// Discs of an NDC radius. Without cameras, the clouds are in NDC already.
    pub(in crate::render) fn discs(
        clouds: &Pointclouds<A>,
        cameras: Option<&Cameras<A>>,
        radius: &Param<A>,
        settings: &RasterizationSettings,
    ) -> Result<Self> {
        Self::search(
            Shapes::Discs(clouds.layout()),
            clouds,
            cameras,
            radius,
            settings.resolve_for_points(cameras)?,
        )
    }

    /// As [`Self::discs`] without cameras, but with the points at each pixel given.
    pub(in crate::render) fn discs_at(
        clouds: &Pointclouds<A>,
        idx: Array,
        settings: &RasterizationSettings,
    ) -> Result<Self> {
        let views = Views::new(clouds.layout(), clouds.device());
        // The radius decides only which points a search keeps.
        let balls = place(Shapes::Discs(clouds.layout()), clouds, None, &1.0.into(), &views)?;
        Ok(Self { balls, views, settings: settings.resolve_for_points::<A>(None)?, idx })
    }

    /// Spheres of a radius in world space.
    pub(in crate::render) fn spheres(
        clouds: &Pointclouds<A>,
        cameras: &Cameras<A>,
        radius: &Param<A>,
        settings: &RasterizationSettings,
    ) -> Result<Self> {
        cameras.ensure_linear("cannot draw spheres")?;
        let settings = settings
            .clone()
            .with_perspective_correct(cameras.is_perspective())
            .resolve_for_points(Some(cameras))?;
        Self::search(Shapes::Spheres(clouds.layout()), clouds, Some(cameras), radius, settings)
    }

    /// Projects the points, and finds the nearest at each pixel.
    fn search(
        shapes: Shapes<'_>,
        clouds: &Pointclouds<A>,
        cameras: Option<&Cameras<A>>,
        radius: &Param<A>,
        settings: Resolved,
    ) -> Result<Self> {
        // A fragment has an index, a depth and one more value.
        const WORDS_PER_FRAGMENT: usize = 3;

        ensure_radii(radius, clouds.layout())?;
        let mut views = Views::new(clouds.layout(), clouds.device());
        if let Some(cameras) = cameras {
            views = views.through("clouds", cameras)?;
        }
        let cameras = cameras.map(|cameras| cameras.moved_back(settings.depth_shift)).transpose()?;
        let balls = place(shapes, clouds, cameras.as_ref(), radius, &views)?;

        let scene = Scene { verts: &balls.as_array()?, shapes, views: &views, settings: &settings };
        let idx = explain_size(settings.shape(views.images), WORDS_PER_FRAGMENT, || scene.search())?;
        Ok(Self { balls, views, settings, idx })
    }

    /// Each fragment's depth and squared distance from its disc's centre, or -1.
    pub(in crate::render) fn disc_fragments(&self) -> Result<[A; 2]> {
        let args = DiscFragmentsArgs { fragments: self.args() };
        self.run_and_unshift(args.call(&self.views.device, self.idx.len()))
    }

    /// Each fragment's weight, which falls from 1 at the centre of its disc to 0 at the rim.
    pub(in crate::render) fn disc_weights(&self) -> Result<A> {
        DiscWeightsArgs { fragments: self.args() }
            .call(&self.views.device, self.idx.len())
            .run(self.idx.shape())
    }

    /// Each fragment's depth, and how near its ray passes to its sphere's centre: from 1 there to 0 at the rim.
    pub(in crate::render) fn sphere_fragments(&self) -> Result<[A; 2]> {
        let args = SphereFragmentsArgs { fragments: self.args() };
        self.run_and_unshift(args.call(&self.views.device, self.idx.len()))
    }

    /// Runs a formula with two outputs, and undoes the depth shift on the first, which holds depths.
    fn run_and_unshift(&self, call: Call<'_, A>) -> Result<[A; 2]> {
        let [depths, other] = call.run_all([self.idx.shape(); 2])?;
        Ok([shifted(depths, &self.idx, -self.settings.depth_shift)?, other])
    }

    fn args<const W: usize>(&self) -> BallFragmentsArgs<'_, A, W> {
        BallFragmentsArgs {
            idx: &self.idx,
            balls: &self.balls,
            rules: Rules::plain(&self.settings),
            grid: FragmentGridArgs::of(&self.idx),
            vertex_stride: self.views.vertex_stride(),
        }
    }
}

/// Makes one row of a [`Disc`] or a [`Sphere`] for each point of each view.
fn place<A: Data>(
    shapes: Shapes<'_>,
    clouds: &Pointclouds<A>,
    cameras: Option<&Cameras<A>>,
    radius: &Param<A>,
    views: &Views,
) -> Result<A> {
    let balls = BallsArgs { viewed: views.args()?, points: clouds.checked_points()?, radius };
    let device = &views.device;
    let rows = views.vertex_rows()?;
    let Some(cameras) = cameras else {
        return PlaceDiscsArgs { balls }.call(device, rows).run(&[rows, DISC_LEN]);
    };

    let intrinsics = cameras.ndc_intrinsics()?;
    let distortions = cameras.distortion_input()?;
    let cameras = cameras.args(&intrinsics);
    match (shapes, distortions) {
        (Shapes::Spheres(_), _) => {
            PlaceSpheresArgs { balls, cameras }.call(device, rows).run(&[rows, SPHERE_LEN])
        }
        (_, DistortionInput::None) => {
            ProjectDiscsArgs { balls, cameras }.call(device, rows).run(&[rows, DISC_LEN])
        }
        (_, DistortionInput::OpenCv(ref distortions)) => {
            ProjectDiscsDistortedArgs { balls, cameras, distortions }
                .call(device, rows)
                .run(&[rows, DISC_LEN])
        }
        (_, DistortionInput::Fisheye(distortions)) => {
            ProjectDiscsFisheyeArgs { balls, cameras, distortions }.call(device, rows).run(&[rows, DISC_LEN])
        }
    }
}

/// Checks the number of radii, and the signs of those that are plain numbers on the host.
fn ensure_radii<A: Data>(radius: &Param<A>, points: &Ragged) -> Result<()> {
    radius.ensure_one_or_each("radius", points.total(), "points")?;
    let negative = radius.numbers().unwrap_or_default().iter().find(|&&radius| radius < 0.0);
    ensure!(negative.is_none(), "radius", "must be at least 0, got {}", negative.unwrap_or(&0.0));
    Ok(())
}
