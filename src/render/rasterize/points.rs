//! Point clouds as discs or spheres, and the values of their fragments.

use super::ball::{DISC_LEN, Disc, SPHERE_LEN, Sphere};
use super::rules::Rules;
use super::settings::Resolved;
use super::{RasterizationSettings, Scene, Shape, Shapes, explain_size, shifted};
use crate::array::{Array, Call, Data, Param};
use crate::cameras::Camera;
use crate::error::ensure;
use crate::formula::{Float, Formula, Int, Recorder, formula};
use crate::math::{Real, Vector2, Vector3};
use crate::render::views::{Views, view_and_vertex};
use crate::structures::Ragged;
use crate::{Cameras, Pointclouds, Result};

/// This element's image, position and radius.
fn point(f: &mut Recorder) -> (Int, Vector3<Float>, Float) {
    let (view, point) = view_and_vertex(f);
    (view, f.table("points").row(point).into(), f.table("radius").at(point))
}

formula! {
    static PLACE_DISCS = differentiable("place_discs", |f| {
        let (_, Vector3 { x, y, z }, radius) = point(f);
        f.output("balls", [x, y, z, radius]);
    });
}

formula! { static PROJECT_DISCS = differentiable("project_discs", |f| disc_projection(f, Camera::read)); }
formula! { static PROJECT_DISCS_FISHEYE = differentiable("project_discs_fisheye", |f| disc_projection(f, Camera::read_fisheye)); }

fn disc_projection(f: &mut Recorder, read_camera: fn(&mut Recorder, Int) -> Camera) {
    let (view, point, radius) = point(f);
    let camera = read_camera(f, view);
    let point = camera.to_view(point);
    let (xy, w) = camera.homogeneous(point);
    let xy = xy * Float::from(1.0).div_or_zero(w);
    // A point in the plane of a perspective camera has no place in its image.
    f.output("balls", [xy.x, xy.y, point.z, radius.keep_if(w.is_positive(), 0.0)]);
}

formula! {
    static PLACE_SPHERES = differentiable("place_spheres", |f| {
        let (view, point, radius) = point(f);
        let camera = Camera::read(f, view);
        let (Vector3 { x, y, z }, (focal, principal, skew)) = (camera.to_view(point), camera.focal_center_and_skew());
        let unused = Float::from(0.0);
        f.output("balls", [x, y, z, radius, focal.x, focal.y, principal.x, principal.y, skew, unused, unused, unused]);
    });
}

/// This fragment's row of `balls`, and its pixel.
fn fragment<const W: usize>(f: &mut Recorder) -> ([Float; W], Vector2<Float>, Rules<Float>) {
    let (id, rules) = (f.guard("idx"), Rules::read(f));
    let (image, pixel) = rules.locate_fragment(f);
    let row = id + image * f.uniform::<Int>("vertex_stride");
    (f.table("balls").row(row), pixel, rules)
}

formula! {
    static DISC_FRAGMENTS = differentiable("disc_fragments", |f| {
        let (row, pixel, rules) = fragment::<DISC_LEN>(f);
        let distance = Disc::from_values(|at| row[at], &rules).sample(pixel, &rules).distance;
        f.output_or("zbuf", [row[2]], -1.0);
        f.output_or("dists", [distance], -1.0);
    });
}

formula! {
    static DISC_WEIGHTS = differentiable("disc_weights", |f| {
        let (row, pixel, rules) = fragment::<DISC_LEN>(f);
        let disc = Disc::from_values(|at| row[at], &rules);
        f.output("weights", [-(disc.sample(pixel, &rules).distance / (disc.radius * disc.radius)) + 1.0]);
    });
}

formula! {
    static SPHERE_FRAGMENTS = differentiable("sphere_fragments", |f| {
        let (row, pixel, rules) = fragment::<SPHERE_LEN>(f);
        let sphere = Sphere::from_values(|at| row[at], &rules);
        let sample = sphere.sample(pixel, &rules);
        f.output("zbuf", [sample.depth]);
        f.output("closeness", [(-(sample.distance.sqrt() / sphere.radius) + 1.0).max(0.0.into())]);
    });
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
        let formula = match cameras {
            None => &PLACE_DISCS,
            Some(cameras) if cameras.is_fisheye() => &PROJECT_DISCS_FISHEYE,
            Some(_) => &PROJECT_DISCS,
        };
        Self::search(
            formula,
            Shapes::Discs(clouds.layout()),
            clouds,
            cameras,
            radius,
            settings.resolve_for_points(cameras)?,
        )
    }

    /// Spheres of a radius in world space.
    pub(in crate::render) fn spheres(
        clouds: &Pointclouds<A>,
        cameras: &Cameras<A>,
        radius: &Param<A>,
        settings: &RasterizationSettings,
    ) -> Result<Self> {
        ensure!(!cameras.is_fisheye(), "cameras", "have a fisheye lens, which cannot draw spheres");
        let settings = settings
            .clone()
            .with_perspective_correct(cameras.is_perspective())
            .resolve_for_points(Some(cameras))?;
        Self::search(
            &PLACE_SPHERES,
            Shapes::Spheres(clouds.layout()),
            clouds,
            Some(cameras),
            radius,
            settings,
        )
    }

    fn search(
        formula: &'static Formula,
        shapes: Shapes<'_>,
        clouds: &Pointclouds<A>,
        cameras: Option<&Cameras<A>>,
        radius: &Param<A>,
        settings: Resolved,
    ) -> Result<Self> {
        ensure_radii(radius, clouds.layout())?;
        let views = Views::new(clouds.layout(), clouds.device());
        let views = cameras.into_iter().try_fold(views, |views, cameras| views.through("clouds", cameras))?;
        let cameras = cameras.map(|cameras| cameras.moved_back(settings.depth_shift)).transpose()?;
        let cameras = cameras.as_ref();
        let intrinsics = cameras.map(Cameras::ndc_intrinsics).transpose()?;
        let mut call =
            views.over_vertices(formula)?.data("points", clouds.checked_points()?).param("radius", radius)?;
        if let Some((cameras, intrinsics)) = cameras.zip(intrinsics.as_ref()) {
            call = cameras.bind(call, intrinsics)?;
        }
        let width = if matches!(shapes, Shapes::Discs(_)) { DISC_LEN } else { SPHERE_LEN };
        let balls = call.run(&[views.vertex_rows()?, width])?;
        let scene = Scene { verts: &balls.as_array()?, shapes, views: &views, settings: &settings };
        let idx = explain_size(settings.shape(views.images), 3, || scene.search())?;
        Ok(Self { balls, views, settings, idx })
    }

    /// Each fragment's depth and squared distance from its disc's centre, or -1.
    pub(in crate::render) fn disc_fragments(&self) -> Result<[A; 2]> {
        self.depths_and_more(&DISC_FRAGMENTS)
    }

    /// From 1 at the centre of each fragment's disc to 0 at its rim.
    pub(in crate::render) fn disc_weights(&self) -> Result<A> {
        self.call(&DISC_WEIGHTS).run(self.idx.shape())
    }

    /// Each fragment's depth, and how near its ray passes to its sphere's centre: from 1 there to 0 at the rim.
    pub(in crate::render) fn sphere_fragments(&self) -> Result<[A; 2]> {
        self.depths_and_more(&SPHERE_FRAGMENTS)
    }

    fn depths_and_more(&self, formula: &'static Formula) -> Result<[A; 2]> {
        let [depths, more] = self.call(formula).run_all([self.idx.shape(); 2])?;
        Ok([shifted(depths, &self.idx, -self.settings.depth_shift)?, more])
    }

    fn call(&self, formula: &'static Formula) -> Call<'_, A> {
        formula
            .call(&self.views.device, self.idx.len())
            .params(|params| Rules::bind_fragments(Rules::bind(params, &self.settings), self.idx.shape()))
            .int("vertex_stride", self.views.vertex_stride())
            .constant("idx", &self.idx)
            .data("balls", &self.balls)
    }
}

fn ensure_radii<A: Data>(radius: &Param<A>, points: &Ragged) -> Result<()> {
    radius.ensure_one_or_each("radius", points.total(), "points")?;
    let negative = radius.numbers().unwrap_or_default().iter().find(|&&radius| radius < 0.0);
    ensure!(negative.is_none(), "radius", "must be at least 0, got {}", negative.unwrap_or(&0.0));
    Ok(())
}
