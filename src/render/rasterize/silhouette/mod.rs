//! Soft silhouettes (Liu et al., 2019), fused so that no fragments are stored.
//!
//! A pixel's alpha is 1 minus its *transmittance*, the product of what each face leaves uncovered. Its *optical
//! depth*, `-ln(transmittance)`, is therefore a sum over faces. The forward pass keeps three numbers for each
//! pixel. The backward pass sums over each face's own pixels, so it needs no atomics.

mod coverage;
mod cpu;
mod gpu;

use super::meshes::{Faces, ProjectedMeshes};
use super::{RasterizationSettings, Scene};
use crate::array::{Array, DType, Data, Op, checked_len, differentiable};
use crate::device::Buffer;
use crate::formula::{Int, Outputs, element_index};
use crate::render::blend::{DEFAULT_SIGMA, blur_radius_for, ensure_positive};
use crate::structures::Topology;
use crate::{Cameras, Meshes, Result};

/// The number of floats in a face's outline, which has four points in 2D.
const OUTLINE_LEN: usize = 8;

/// Draws soft silhouettes in memory that grows with the pixels and the faces, but not with their product.
///
/// It gives the alpha of a [`SoftSilhouetteShader`](crate::SoftSilhouetteShader), several times faster.
/// Two defaults of its settings differ: every face counts unless `with_faces_per_pixel` keeps only the
/// nearest, and the blur radius is [`BlendParams::blur_radius`](crate::BlendParams::blur_radius).
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let cameras = Cameras::orbit(3.0, 0.0, vec![0.0, 90.0], &device)?;
/// let alpha = SilhouetteRenderer::new(64).render(&ico_sphere(2, &device)?, &cameras)?;
/// assert_eq!(alpha.shape(), [2, 64, 64]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SilhouetteRenderer {
    settings: RasterizationSettings,
    sigma: f32,
}

impl SilhouetteRenderer {
    /// Makes a renderer from rasterization settings, or from just an image size.
    pub fn new(settings: impl Into<RasterizationSettings>) -> Self {
        Self { settings: settings.into(), sigma: DEFAULT_SIGMA }
    }

    /// Sets the *squared* NDC distance over which a face fades. The default is 1e-4.
    pub fn with_sigma(self, sigma: f32) -> Self {
        Self { sigma, ..self }
    }

    /// Draws the alpha `[N, H, W]` of each image, from 0 to 1. Meshes and cameras are paired as by
    /// [`MeshRasterizer::rasterize`](crate::MeshRasterizer::rasterize).
    ///
    /// # Errors
    ///
    /// Fails if sigma is not finite and above 0, if the [`RasterizationSettings`] are invalid, if the meshes and
    /// the cameras are on different devices or have batch sizes that differ and are not 1, or if memory runs out.
    pub fn render<A: Data>(&self, meshes: &Meshes<A>, cameras: &Cameras<A>) -> Result<A> {
        ensure_positive("sigma", self.sigma)?;
        let mut settings = self.settings.clone();
        settings.blur_radius.get_or_insert(blur_radius_for(self.sigma));
        settings.faces_per_pixel.get_or_insert(usize::MAX);
        let mut projected = ProjectedMeshes::new(meshes, cameras, &settings)?;

        // K only limits the faces that count. The outputs have one layer.
        let limit = std::mem::replace(&mut projected.settings.layers, 1).min(i32::MAX as usize);
        let softness = Softness { sharpness: self.sigma.recip(), limit };

        let positions = projected.verts.as_array()?;
        let pixels = Pixels::find(projected.scene(&positions), &projected.topology, softness)?;
        let op = Silhouette { meshes: projected.with_verts(()), softness, pixels };
        Ok(A::apply(Box::new(op), &[&projected.verts])?.remove(0))
    }
}

/// The settings that only silhouettes have.
#[derive(Clone, Copy)]
struct Softness {
    /// 1 over sigma.
    sharpness: f32,
    /// The most faces that count at one pixel.
    limit: usize,
}

/// The result of the forward pass, as `[N, H, W]` arrays. The backward pass needs all of it.
struct Pixels {
    /// 1 minus alpha.
    transmittance: Array,
    /// The depth of the farthest face that counts toward each pixel, or `f32::MAX` where all of them count.
    last_depths: Array,
    /// The index of that face, which decides between faces at the same depth.
    last_faces: Array,
    /// On a GPU, an upper bound on the number of tests of a face against a pixel. It sizes the backward launches.
    visits: usize,
}

impl Pixels {
    /// Runs the forward pass.
    fn find(scene: Scene<'_>, topology: &Topology, softness: Softness) -> Result<Self> {
        let device = &scene.views.device;
        let shape = &scene.settings.shape(scene.views.images)[..3];
        let buffer = || Buffer::new(device, checked_len(shape, device)?);
        let mut buffers = [buffer()?, buffer()?, buffer()?];

        let mut visits = 0;
        match device.gpu() {
            Some(gpu) => visits = gpu::forward(gpu, scene, softness, &buffers)?,
            None => cpu::forward(scene, topology, softness, buffers.each_mut().map(Buffer::host_mut)),
        }

        let [transmittance, last_depths, last_faces] = buffers;
        Ok(Self {
            transmittance: Array::new(transmittance, shape, DType::F32),
            last_depths: Array::new(last_depths, shape, DType::F32),
            last_faces: Array::new(last_faces, shape, DType::I32),
            visits,
        })
    }
}

/// The outline of each face in each image. Only this formula's backward pass is run: it carries the gradients of
/// the outlines through the near clip to the vertices.
#[apply(differentiable!)]
fn face_outlines(out: &mut Outputs, faces: Faces, #[uniform] faces_per_view: Int) {
    let (image, face) = element_index().div_rem(faces_per_view);
    let outline = faces.get(image, face).outline.map(|point| [point.x, point.y]);
    out.store::<_, OUTLINE_LEN>("outlines", std::array::from_fn(|at| outline[at / 2][at % 2]));
}

/// The op from projected vertices to alpha. Its forward pass has already run, and left `pixels`.
struct Silhouette {
    /// The meshes without their vertices, which are the op's input.
    meshes: ProjectedMeshes<()>,
    softness: Softness,
    pixels: Pixels,
}

impl Op for Silhouette {
    fn forward(&self, _: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![self.pixels.transmittance.affine(-1.0, 1.0)?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let Some(grad) = &grads[0] else { return Ok(vec![None]) };
        let meshes = self.meshes.with_verts(inputs[0].clone());
        // Alpha is `1 - exp(-optical_depth)`, so its derivative in the optical depth is the transmittance.
        let weights = grad.mul(&self.pixels.transmittance)?;

        let scene = meshes.scene(&inputs[0]);
        let faces = meshes.topology.faces.total();
        let items = meshes.views.rows(faces)?;
        let gradients = match scene.views.device.gpu() {
            Some(gpu) => gpu::backward(gpu, scene, self.softness, &self.pixels, &weights, items)?,
            None => cpu::backward(scene, &meshes.topology, self.softness, &self.pixels, &weights, items)?,
        };

        let args = FaceOutlinesArgs { faces: meshes.args(), faces_per_view: faces };
        Ok(vec![args.call(&meshes.views.device, items).pull_back(&gradients)?])
    }
}
