//! Meshes in NDC, and the formulas that look at their faces from a pixel.

use std::sync::Arc;

use super::face::Face;
use super::rules::Rules;
use super::settings::Resolved;
use super::{RasterizationSettings, Scene, Shapes, cpu, explain_size, shifted};
use crate::array::{Array, Call, Data, checked_len};
use crate::cameras::Camera;
use crate::formula::{Float, Formula, Int, Recorder, Table, formula};
use crate::math::{Real, Vector2, Vector3};
use crate::render::Fragments;
use crate::render::views::{Views, view_and_vertex};
use crate::structures::Topology;
use crate::{Cameras, Meshes, Result, TexturesUv};

formula! { static PROJECT_VERTS = differentiable("project_verts", |f| projection(f, Camera::read)); }
formula! { static PROJECT_VERTS_FISHEYE = differentiable("project_verts_fisheye", |f| projection(f, Camera::read_fisheye)); }

fn projection(f: &mut Recorder, read_camera: fn(&mut Recorder, Int) -> Camera) {
    let (view, vertex) = view_and_vertex(f);
    let camera = read_camera(f, view);
    let point = camera.to_view(f.table("verts").row(vertex).into());
    let (xy, w) = camera.homogeneous(point);
    let divisor = f.flag("held_at_plane").select(w.max(f.uniform("z_clip")), w);
    let xy = xy * Float::from(1.0).div_or_zero(divisor);
    f.output("projected", [xy.x, xy.y, point.z]);
}

formula! {
    static HOLD_AT_PLANE = differentiable("hold_at_plane", |f| {
        let ([x, y, z], z_clip) = (f.input::<Float, 3>("verts"), f.uniform::<Float>("z_clip"));
        let scale = (z / z_clip).keep_if(z.less(z_clip), 1.0);
        f.output("held", [x * scale, y * scale, z]);
    });
}

formula! {
    static FRAGMENTS = differentiable("mesh_fragments", |f| {
        let (face, faces) = (f.guard("pix_to_face"), Faces::read(f));
        let (image, pixel) = faces.rules.locate_fragment(f);
        let sample = faces.get(image, face).sample(pixel, &faces.rules);
        f.output_or("zbuf", [sample.depth], -1.0);
        f.output_or("bary_coords", sample.barycentrics, -1.0);
        f.output_or("dists", [sample.distance], -1.0);
    });
}

formula! {
    /// How many times a fragment's map must be halved for one texel to span its pixel (Williams, 1983).
    static MIP_LEVELS = differentiable("mip_levels", |f| {
        let (id, faces) = (f.guard("pix_to_face"), Faces::read(f));
        let (image, pixel) = faces.rules.locate_fragment(f);
        let ([a, b, c, map], uvs) = (f.table::<Int, 4>("faces_uvs").row(id), f.table::<Float, 2>("verts_uvs"));
        let [a, b, c] = [a, b, c].map(|corner| Vector2::from(uvs.row(corner)));
        let [_, width, height, _] = f.table::<Int, 4>("maps").row(map).map(Int::to_float);

        let (face, sharp) = (faces.get(image, id), Rules { blurs: false.into(), ..faces.rules });
        let [across, down] = [[1.0, 0.0], [0.0, 1.0]].map(|axis| {
            let step = Vector2::from(axis.map(Float::from)) * sharp.half_pixel;
            let [ahead, behind] = [pixel + step, pixel - step].map(|point| face.sample(point, &sharp).barycentrics);
            let span = (b - a) * (ahead[1] - behind[1]) + (c - a) * (ahead[2] - behind[2]);
            let texels = Vector2::new(span.x * width, span.y * height);
            texels.dot(texels)
        });
        f.output("levels", [across.max(down).clamp(1.0, 1e30).ln() * (0.5 * std::f32::consts::LOG2_E)]);
    });
}

/// The projected faces inside a formula. [`ProjectedMeshes::call`] supplies what it reads.
pub(super) struct Faces {
    pub(super) rules: Rules<Float>,
    verts: Table<Float, 3>,
    corners: Table<Int, 3>,
    vertex_stride: Int,
}

impl Faces {
    pub(super) fn read(f: &mut Recorder) -> Self {
        let (rules, vertex_stride) = (Rules::read(f), f.uniform("vertex_stride"));
        Self { rules, verts: f.table("verts"), corners: f.table("faces"), vertex_stride }
    }

    pub(super) fn get(&self, image: Int, face: Int) -> Face<Float> {
        let vertex = |corner| Vector3::from(self.verts.row(corner + image * self.vertex_stride));
        Face::new(self.corners.row(face).map(vertex), &self.rules)
    }
}

/// Meshes as each image sees them, with vertices as [`super::face`] wants them.
#[derive(Debug)]
pub(in crate::render) struct ProjectedMeshes<A> {
    pub(super) verts: A,
    pub(in crate::render) topology: Arc<Topology>,
    pub(in crate::render) views: Views,
    pub(super) settings: Resolved,
}

impl<A: Data> ProjectedMeshes<A> {
    /// From meshes that are in NDC already.
    pub(in crate::render) fn in_ndc(meshes: &Meshes<A>, settings: &RasterizationSettings) -> Result<Self> {
        let views = Views::new(&meshes.topology().verts, meshes.device());
        Self::assemble(meshes.checked_verts()?.share(), false, meshes, views, settings.resolve()?)
    }

    pub(in crate::render) fn new(
        meshes: &Meshes<A>,
        cameras: &Cameras<A>,
        settings: &RasterizationSettings,
    ) -> Result<Self> {
        let views = Views::new(&meshes.topology().verts, meshes.device()).through("meshes", cameras)?;
        let (settings, intrinsics) = (settings.resolve_for(cameras)?, cameras.ndc_intrinsics()?);
        let cameras = &cameras.moved_back(settings.depth_shift)?;
        let plane = settings.perspective_plane().filter(|_| cameras.is_perspective());
        let formula = if cameras.is_fisheye() { &PROJECT_VERTS_FISHEYE } else { &PROJECT_VERTS };
        let verts = cameras
            .bind(views.over_vertices(formula)?, &intrinsics)?
            .data("verts", meshes.checked_verts()?)
            .flag("held_at_plane", plane.is_some())
            .float("z_clip", plane.unwrap_or(0.0))
            .run(&[views.vertex_rows()?, 3])?;
        Self::assemble(verts, plane.is_some(), meshes, views, settings)
    }

    fn assemble(
        mut verts: A,
        is_held: bool,
        meshes: &Meshes<A>,
        views: Views,
        mut settings: Resolved,
    ) -> Result<Self> {
        if let Some(z_clip) = settings.perspective_plane().filter(|_| !is_held) {
            let call = HOLD_AT_PLANE.call(&views.device, verts.shape()[0]);
            verts = call.data("verts", &verts).float("z_clip", z_clip).run(&verts.shape())?;
        }
        if views.device.gpu().is_none() {
            // The cut changes no bit of a scene that is wholly in front of it, and doubles the arithmetic.
            let positions = verts.as_array()?;
            settings.z_clip = settings.z_clip.filter(|&z_clip| cpu::any_nearer(&positions, z_clip));
        }
        Ok(Self { verts, topology: Arc::clone(meshes.topology()), views, settings })
    }

    pub(in crate::render) fn rasterize(self) -> Result<Fragments<A>> {
        let shape = self.settings.shape(self.views.images);
        explain_size(shape, 6, || {
            let bary_shape = [&shape[..], &[3]].concat();
            checked_len(&bary_shape, &self.views.device)?;
            let pix_to_face = self.scene(&self.verts.as_array()?).search()?;
            let [zbuf, bary_coords, dists] =
                self.over_fragments(&FRAGMENTS, &pix_to_face)?.run_all([&shape, &bary_shape, &shape])?;
            let zbuf = shifted(zbuf, &pix_to_face, -self.settings.depth_shift)?;
            Ok(Fragments { pix_to_face, zbuf, bary_coords, dists, projected: self })
        })
    }

    /// The depths of some fragments as the search saw them.
    pub(in crate::render) fn searched_depths(&self, zbuf: Array, pix_to_face: &Array) -> Result<Array> {
        shifted(zbuf, pix_to_face, self.settings.depth_shift)
    }

    /// The mipmap level of each fragment.
    pub(in crate::render) fn mip_levels(&self, pix_to_face: &Array, textures: &TexturesUv<A>) -> Result<A> {
        self.over_fragments(&MIP_LEVELS, pix_to_face)?
            .constant("faces_uvs", &textures.faces.on(&self.views.device)?)
            .constant("maps", &textures.maps.on(&self.views.device)?)
            .data("verts_uvs", textures.verts_uvs())
            .run(pix_to_face.shape())
    }

    /// `positions` are the vertices as an array.
    pub(super) fn scene<'a>(&'a self, positions: &'a Array) -> Scene<'a> {
        Scene {
            verts: positions,
            shapes: Shapes::Faces(&self.topology),
            views: &self.views,
            settings: &self.settings,
        }
    }

    /// Starts a formula that calls [`Faces::read`].
    pub(super) fn call(&self, formula: &'static Formula, count: usize) -> Result<Call<'_, A>> {
        Ok(formula
            .call(&self.views.device, count)
            .params(|params| Rules::bind(params, &self.settings))
            .int("vertex_stride", self.views.vertex_stride())
            .constant("faces", &self.topology.corners.on(&self.views.device)?)
            .data("verts", &self.verts))
    }

    fn over_fragments(&self, formula: &'static Formula, pix_to_face: &Array) -> Result<Call<'_, A>> {
        let call = self.call(formula, pix_to_face.len())?.constant("pix_to_face", pix_to_face);
        Ok(call.params(|params| Rules::bind_fragments(params, pix_to_face.shape())))
    }
}

impl<A> ProjectedMeshes<A> {
    /// The same meshes over other vertices.
    pub(super) fn with_verts<B>(&self, verts: B) -> ProjectedMeshes<B> {
        let (topology, views) = (Arc::clone(&self.topology), self.views.clone());
        ProjectedMeshes { verts, topology, views, settings: self.settings }
    }
}

impl<A: Data> Clone for ProjectedMeshes<A> {
    fn clone(&self) -> Self {
        self.with_verts(self.verts.share())
    }
}
