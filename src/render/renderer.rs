//! From meshes in world space to fragments and images.

use super::rasterize::{Projection, rasterize};
use super::views::{Views, view_and_vertex};
use super::{Fragments, RasterizationSettings};
use crate::array::{Array, Data};
use crate::cameras::Camera;
use crate::formula::{Float, formula};
use crate::math::Real;
use crate::structures::batch_size;
use crate::{Cameras, Meshes, Result};

formula! {
    static PROJECT_VERTS = differentiable("project_verts", |f| {
        let (view, vertex) = view_and_vertex(f);
        let camera = Camera::read(f, view);
        let point = camera.to_view(f.table("verts").row(vertex).into());
        let (xy, w) = camera.homogeneous(point);
        let divisor = f.flag("held_at_plane").select(w.max(f.uniform("z_clip")), w);
        let xy = xy * Float::from(1.0).div_or_zero(divisor);
        f.output("projected", [xy.x, xy.y, point.z]);
    });
}

/// Projects meshes through cameras, and finds the faces at each pixel.
#[derive(Clone, Debug, Default)]
pub struct MeshRasterizer {
    settings: RasterizationSettings,
}

impl MeshRasterizer {
    /// Takes settings, or just an image size.
    pub fn new(settings: impl Into<RasterizationSettings>) -> Self {
        Self { settings: settings.into() }
    }

    /// One image for each mesh and camera. One mesh serves any number of cameras without being
    /// copied, and one camera any number of meshes.
    pub fn rasterize<A: Data>(&self, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<Fragments<A>> {
        cameras.rotation().ensure_on("cameras", meshes.device())?;
        let views = Views::new(meshes, batch_size([("meshes", meshes.len()), ("cameras", cameras.len())])?);
        let settings = self.settings.resolve_for(cameras)?;
        let plane = settings.perspective_plane().filter(|_| cameras.is_perspective());
        let intrinsics = cameras.ndc_intrinsics()?;
        let projected = cameras
            .bind(views.over_vertices(&PROJECT_VERTS)?, &intrinsics)
            .data("verts", meshes.verts_packed())
            .flag("held_at_plane", plane.is_some())
            .float("z_clip", plane.unwrap_or(0.0))
            .run(&[views.vertex_rows()?, 3])?;
        rasterize(
            &projected,
            if plane.is_some() { Projection::HeldAtPlane } else { Projection::Plain },
            views,
            settings,
        )
    }
}

/// Turns fragments into images. Implement it to draw meshes your own way:
///
/// ```
/// use ferro3d::*;
///
/// /// Shows surface normals as colours.
/// struct Normals;
///
/// impl<A: Data> Shader<A> for Normals {
///     fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, _: &Cameras<A>) -> Result<A> {
///         let colors = meshes.verts_normals_packed()?.affine(0.5, 0.5)?;
///         let colors = fragments.interpolate_vertex_attributes(meshes, &colors)?;
///         hard_rgb_blend(&colors, fragments, &BlendParams::default())
///     }
/// }
///
/// let device = Device::cpu();
/// let cameras = Cameras::orbit(3.0, 0.0, 0.0, &device)?;
/// let image = MeshRenderer::new(64, Normals).render(&ico_sphere(2, &device)?, &cameras)?;
/// assert_eq!(image.shape(), [1, 64, 64, 4]);
/// # Ok::<(), Error>(())
/// ```
pub trait Shader<A: Data = Array> {
    /// `[N, H, W, C]` images from the fragments that `cameras` see of `meshes`.
    fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A>;
}

/// Lets a shader be chosen at run time.
impl<A: Data, S: Shader<A> + ?Sized> Shader<A> for Box<S> {
    fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        (**self).shade(fragments, meshes, cameras)
    }
}

/// A [`MeshRasterizer`] followed by a [`Shader`].
#[derive(Clone, Debug)]
pub struct MeshRenderer<S> {
    rasterizer: MeshRasterizer,
    shader: S,
}

impl<S> MeshRenderer<S> {
    /// Takes rasterization settings, or just an image size, and a shader.
    pub fn new(settings: impl Into<RasterizationSettings>, shader: S) -> Self {
        Self { rasterizer: MeshRasterizer::new(settings), shader }
    }

    /// `[N, H, W, C]` images, with meshes and cameras paired as by [`MeshRasterizer::rasterize`].
    pub fn render<A: Data>(&self, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A>
    where
        S: Shader<A>,
    {
        self.shader.shade(&self.rasterizer.rasterize(meshes, cameras)?, meshes, cameras)
    }
}
