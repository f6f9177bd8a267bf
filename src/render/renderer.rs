//! From meshes in world space to fragments and images.

use super::rasterize::ProjectedMeshes;
use super::transparency::{self, Keep};
use super::{Fragments, Internal, Needs, RasterizationSettings};
use crate::array::{Array, Data};
use crate::{AlphaMode, Cameras, Meshes, Result};

/// Finds the nearest faces at each pixel, for meshes whose x and y are in NDC and whose z is
/// view-space depth. For meshes in world space, use a [`MeshRasterizer`].
///
/// Faces at exactly the same depth are ordered by index. A pixel centre exactly on an edge belongs
/// to the face whose top or left edge it is. Faces with no area, or with a vertex that is not finite,
/// are not drawn. Nor are the backs of single-sided faces, and the parts of a texture that are wholly transparent.
/// Depths, barycentrics and distances have gradients to the vertices.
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
///
/// # Errors
///
/// Fails if a setting is out of range, such as an image without pixels, no faces per pixel or a negative blur radius.
pub fn rasterize_meshes<A: Data>(
    meshes: &Meshes<A>,
    settings: &RasterizationSettings,
) -> Result<Fragments<A>> {
    transparency::rasterize(
        ProjectedMeshes::in_ndc(meshes, settings)?,
        meshes,
        Keep::Nearest,
        Needs::EVERYTHING,
    )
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

    /// Rasterizes one image for each pair of a mesh and a camera. One mesh serves any number of cameras without being
    /// copied, and one camera serves any number of meshes.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let cameras = Cameras::orbit(3.0, 0.0, vec![0.0, 90.0], &device)?;
    /// let fragments = MeshRasterizer::new(16).rasterize(&ico_sphere(1, &device)?, &cameras)?;
    /// assert_eq!(fragments.zbuf().shape(), [2, 16, 16, 1]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if a setting is out of range, if the meshes and the cameras are on different devices, or if their batch
    /// sizes differ and neither is 1.
    pub fn rasterize<A: Data>(&self, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<Fragments<A>> {
        transparency::rasterize(
            ProjectedMeshes::new(meshes, cameras, &self.settings)?,
            meshes,
            Keep::Nearest,
            Needs::EVERYTHING,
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
    /// Computes `[N, H, W, C]` images from the fragments that `cameras` see of `meshes`.
    fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A>;

    /// Whether the shader blends layers by [`Fragments::sample_opacities`], as [`hard_rgba_blend`](crate::hard_rgba_blend)
    /// does. A [`MeshRenderer`] with one face per pixel then gives it every layer that shows through translucent ones.
    fn blends_by_opacity(&self) -> bool {
        false
    }

    /// What the shader reads of its fragments. This is not part of the API.
    #[doc(hidden)]
    fn __needs(&self, _: Internal) -> Needs {
        Needs::EVERYTHING
    }
}

/// Lets a shader be chosen at run time.
impl<A: Data, S: Shader<A> + ?Sized> Shader<A> for Box<S> {
    fn shade(&self, fragments: &Fragments<A>, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        (**self).shade(fragments, meshes, cameras)
    }

    fn blends_by_opacity(&self) -> bool {
        (**self).blends_by_opacity()
    }

    fn __needs(&self, internal: Internal) -> Needs {
        (**self).__needs(internal)
    }
}

/// A [`MeshRasterizer`] followed by a [`Shader`]. See [`manual::rendering`](crate::manual::rendering) for which shader
/// suits which task.
#[derive(Clone, Debug)]
pub struct MeshRenderer<S> {
    rasterizer: MeshRasterizer,
    shader: S,
    antialiasing: bool,
}

impl<S> MeshRenderer<S> {
    /// Takes rasterization settings, or just an image size, and a shader.
    pub fn new(settings: impl Into<RasterizationSettings>, shader: S) -> Self {
        Self { rasterizer: MeshRasterizer::new(settings), shader, antialiasing: false }
    }

    /// Passes a hard shader's images through [`Fragments::antialias`], so that geometry can be fitted with
    /// one face per pixel and no blur. It is off by default.
    pub fn with_antialiasing(self, antialiasing: bool) -> Self {
        Self { antialiasing, ..self }
    }

    /// Renders `[N, H, W, C]` images, with meshes and cameras paired as by [`MeshRasterizer::rasterize`].
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let sphere = ico_sphere(2, &device)?;
    /// let blur = BlendParams::<Array>::default().blur_radius();
    /// let verts = sphere.verts_packed().tracked();
    /// let settings = RasterizationSettings::new(32).with_blur_radius(blur).with_faces_per_pixel(20);
    /// let renderer = MeshRenderer::new(settings, SoftPhongShader::default());
    /// let image = renderer.render(&sphere.with_verts(&verts)?, &Cameras::orbit(3.0, 0.0, 0.0, &device)?)?;
    /// assert_eq!(image.mean()?.backward()?.of(&verts)?.shape(), [162, 3]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if [`MeshRasterizer::rasterize`] or the shader does, or if antialiasing is combined with a blur radius.
    pub fn render<A: Data>(&self, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A>
    where
        S: Shader<A>,
    {
        let mut needs = self.shader.__needs(Internal(()));
        if self.antialiasing {
            needs = Needs { depths: true, grid: true, ..needs };
        }
        self.render_for(meshes, cameras, needs).map(|(images, _)| images)
    }

    /// Renders as [`render`](Self::render) does, and also returns the fragments, which hold the depths.
    pub fn render_with_fragments<A: Data>(
        &self,
        meshes: &Meshes<A>,
        cameras: &Cameras<A>,
    ) -> Result<(A, Fragments<A>)>
    where
        S: Shader<A>,
    {
        self.render_for(meshes, cameras, Needs::EVERYTHING)
    }

    fn render_for<A: Data>(
        &self,
        meshes: &Meshes<A>,
        cameras: &Cameras<A>,
        needs: Needs,
    ) -> Result<(A, Fragments<A>)>
    where
        S: Shader<A>,
    {
        let projected = ProjectedMeshes::new(meshes, cameras, &self.rasterizer.settings)?;
        let is_hard = projected.shape()[3] == 1 && !projected.is_blurred();
        let blends =
            is_hard && self.shader.blends_by_opacity() && meshes.has_alpha(|mode| mode == AlphaMode::Blend);
        let keep = if blends { Keep::Blended } else { Keep::Nearest };
        let mut fragments = transparency::rasterize(projected, meshes, keep, needs)?;

        let images = self.shader.shade(&fragments, meshes, cameras)?;
        if blends {
            // The caller asked for one layer.
            fragments = fragments.nearest()?;
        }
        let images = if self.antialiasing { fragments.antialias(&images)? } else { images };
        Ok((images, fragments))
    }
}
