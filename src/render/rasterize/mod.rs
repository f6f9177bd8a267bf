//! Rasterizing meshes, in two steps. A search finds the nearest faces at each pixel; it is tuned by
//! hand for each back end and has no gradient. A formula then gives each fragment its values.

mod cpu;
mod face;
mod gpu;
mod rules;
mod settings;

pub use settings::RasterizationSettings;

use super::Fragments;
use super::views::Views;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::Buffer;
use crate::formula::{Float, Int, formula};
use crate::math::{Real, Vector3};
use crate::{Meshes, Result};
use face::Face;
use rules::Rules;
use settings::Resolved;

/// Finds the nearest faces at each pixel, for meshes whose x and y are in NDC and whose z is
/// view-space depth. For meshes in world space, use a [`MeshRasterizer`](crate::MeshRasterizer).
///
/// Faces at exactly the same depth are ordered by index. A pixel centre exactly on an edge belongs
/// to the face whose top or left edge it is. Faces with no area, or with a vertex that is not finite,
/// are not drawn. Depths, barycentrics and distances have gradients to the vertices.
///
/// ```
/// use ferro3d::{Device, Meshes, RasterizationSettings, rasterize_meshes};
///
/// let corners = [[-3.0, -1.0, 2.0], [3.0, -1.0, 2.0], [0.0, 3.0, 2.0]];
/// let triangle = Meshes::from_triangles(corners, &[[0, 1, 2]], &Device::cpu())?;
/// let fragments = rasterize_meshes(&triangle, &RasterizationSettings::new(2))?;
/// assert_eq!(fragments.zbuf().to_vec::<f32>()?, [2.0; 4]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
pub fn rasterize_meshes<A: Data>(
    meshes: &Meshes<A>,
    settings: &RasterizationSettings,
) -> Result<Fragments<A>> {
    rasterize(meshes.verts_packed(), Projection::Plain, Views::new(meshes, meshes.len()), settings.resolve()?)
}

/// What the x and y of perspective vertices were divided by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Projection {
    /// By z.
    Plain,
    /// By the greater of z and the depth of the cut, as [`face`] wants them.
    HeldAtPlane,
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
        let (face, rules) = (f.guard("pix_to_face"), Rules::read(f));
        let pixel = f.flag("layered").select(f.element() / f.uniform::<Int>("layers"), f.element());
        let (line, column) = pixel.div_rem(f.uniform("width"));
        let (image, row) = line.div_rem(f.uniform("height"));
        let (first, verts) = (image * f.uniform::<Int>("vertex_stride"), f.table("verts"));
        let corners = f.table::<Int, 3>("faces").row(face).map(|corner| Vector3::from(verts.row(corner + first)));
        let sample = Face::new(corners, &rules).sample(rules.pixel_center(column.to_float(), row.to_float()), &rules);
        f.output_or("zbuf", [sample.depth], -1.0);
        f.output_or("bary_coords", sample.barycentrics, -1.0);
        f.output_or("dists", [sample.distance], -1.0);
    });
}

/// What the search works on.
#[derive(Clone, Copy)]
struct Scene<'a> {
    /// Laid out as `views` says.
    verts: &'a Array,
    views: Views<'a>,
    settings: &'a Resolved,
}

pub(super) fn rasterize<A: Data>(
    verts: &A,
    projection: Projection,
    views: Views<'_>,
    mut settings: Resolved,
) -> Result<Fragments<A>> {
    let device = views.device;
    let shape = [views.images, settings.height, settings.width, settings.layers];
    let bary_shape = [&shape[..], &[3]].concat();
    let count = checked_len(&bary_shape, device)? / 3;
    let verts = match settings.perspective_plane().filter(|_| projection == Projection::Plain) {
        Some(z_clip) => {
            let call = HOLD_AT_PLANE.call(device, verts.shape()[0]);
            call.data("verts", verts).float("z_clip", z_clip).run(&verts.shape())?
        }
        None => verts.share(),
    };

    let (positions, mut nearest) = (verts.as_array()?, Buffer::new(device, count)?);
    match device.gpu() {
        Some(gpu) => gpu::search(gpu, Scene { verts: &positions, views, settings: &settings }, &nearest)?,
        None => {
            // The cut changes no bit of a scene that is wholly in front of it, and doubles the arithmetic.
            settings.z_clip = settings.z_clip.filter(|&z_clip| cpu::any_nearer(&positions, z_clip));
            cpu::search(Scene { verts: &positions, views, settings: &settings }, nearest.host_mut())?;
        }
    }

    let pix_to_face = Array::new(nearest, &shape, DType::I32);
    let [zbuf, bary_coords, dists] = FRAGMENTS
        .call(device, count)
        .params(|params| Rules::bind(params, &settings))
        .flag("layered", settings.layers > 1)
        .int("layers", settings.layers)
        .int("width", settings.width)
        .int("height", settings.height)
        .int("vertex_stride", views.vertex_stride())
        .constant("pix_to_face", &pix_to_face)
        .constant("faces", &views.topology.corners.on(device)?)
        .data("verts", &verts)
        .run_all([&shape, &bary_shape, &shape])?;
    Ok(Fragments { pix_to_face, zbuf, bary_coords, dists, num_faces: views.topology.faces.total() })
}
