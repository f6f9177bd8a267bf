//! What the rasterizer finds at each pixel.

use super::Needs;
use super::rasterize::{Packing, ProjectedMeshes, antialias};
use super::views::{Views, ensure_batch};
use crate::array::{Array, Data, Engine, axes, ensure_shape, ensure_unresized, forward_only};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs};
use crate::structures::Normals;
use crate::texture::{Corners, interpolate, sample_textures, sample_transparency};
use crate::{Error, ImageSize, Meshes, RasterizationSettings, Result, SamplingMode, TexturesUv};

/// The K nearest faces at each pixel of N images, nearest first. Every value is -1 in layers that
/// no face fills.
#[derive(Debug)]
pub struct Fragments<A: Data = Array> {
    pub(super) pix_to_face: Array,
    pub(super) zbuf: A,
    pub(super) bary_coords: A,
    pub(super) dists: A,
    /// The meshes as the rasterizer saw them. Fragments that were made from plain values have none.
    pub(super) projected: Option<ProjectedMeshes<A>>,
}

impl<A: Data> Fragments<A> {
    /// Makes fragments from their values, such as those of another rasterizer, so that a [`Shader`](crate::Shader) can
    /// draw them. Each argument has the shape that the method of its name gives.
    ///
    /// These fragments do not know where their faces are in the image. So they cannot be
    /// [antialiased](Self::antialias), and they sample textures without mipmaps.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::{Fragments, hard_rgb_blend};
    ///
    /// // Of two pixels, the first shows face 0 and the second is empty.
    /// let device = Device::cpu();
    /// let faces = Array::from_slice(&[0, -1], &[1, 1, 2, 1], &device)?;
    /// let zeros = |shape: &[usize]| Array::zeros(shape, &device);
    /// let (depths, distances) = (zeros(&[1, 1, 2, 1])?, zeros(&[1, 1, 2, 1])?);
    /// let fragments = Fragments::new(&faces, &depths, &zeros(&[1, 1, 2, 1, 3])?, &distances)?;
    ///
    /// let image = hard_rgb_blend(&zeros(&[1, 1, 2, 1, 3])?, &fragments, &BlendParams::default())?;
    /// assert_eq!(image.to_rows::<f32, 4>()?, [[0.0, 0.0, 0.0, 1.0], [1.0, 1.0, 1.0, 0.0]]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the shapes or the devices disagree, if K is 0, or if `pix_to_face` holds anything but integers from -1 up.
    pub fn new(pix_to_face: &A, zbuf: &A, bary_coords: &A, dists: &A) -> Result<Self> {
        let [n, h, w, k] = ensure_shape("pix_to_face", pix_to_face, axes!["N", "H", "W", "K"])?;
        ensure!(k > 0, "pix_to_face", "expected at least one layer");
        ensure_shape("zbuf", zbuf, axes![n, h, w, k])?;
        ensure_shape("bary_coords", bary_coords, axes![n, h, w, k, 3])?;
        ensure_shape("dists", dists, axes![n, h, w, k])?;

        let pix_to_face = pix_to_face.to_array()?;
        pix_to_face.ensure_indices("pix_to_face", i32::MAX as usize)?;
        for (name, values) in [("zbuf", zbuf), ("bary_coords", bary_coords), ("dists", dists)] {
            values.ensure_on(name, pix_to_face.device())?;
        }
        let [zbuf, bary_coords, dists] = [zbuf, bary_coords, dists].map(A::share);
        Ok(Self { pix_to_face, zbuf, bary_coords, dists, projected: None })
    }

    /// As [`rasterize_meshes`](crate::rasterize_meshes), without its search: it computes the values of the faces that
    /// `pix_to_face [N, H, W, K]` names. Use it to get gradients for faces that were found earlier.
    ///
    /// # Errors
    ///
    /// Fails if the settings are out of range, or if `pix_to_face` does not fit them and the meshes.
    pub fn from_faces(meshes: &Meshes<A>, pix_to_face: &A, settings: &RasterizationSettings) -> Result<Self> {
        let projected = ProjectedMeshes::in_ndc(meshes, settings)?;
        let [n, h, w, _] = projected.shape();
        let [.., k] = ensure_shape("pix_to_face", pix_to_face, axes![n, h, w, "K"])?;
        ensure!(k > 0, "pix_to_face", "expected at least one layer");
        pix_to_face.ensure_on("pix_to_face", meshes.device())?;

        let pix_to_face = pix_to_face.to_array()?;
        pix_to_face.ensure_indices("pix_to_face", meshes.topology().faces.total())?;
        Self::at(projected, pix_to_face, Needs::EVERYTHING)
    }

    /// Computes the fragments of `pix_to_face [N, H, W, K]`, whose faces must cover their pixels.
    pub(super) fn at(mut projected: ProjectedMeshes<A>, pix_to_face: Array, needs: Needs) -> Result<Self> {
        let (pix_to_face, [zbuf, bary_coords, dists]) = projected.evaluate(pix_to_face, needs)?;
        Ok(Self { pix_to_face, zbuf, bary_coords, dists, projected: Some(projected) })
    }

    /// `[N, H, W, K]` indices into the packed faces of the meshes that were rasterized. If one mesh
    /// was seen by N cameras, all images index that one mesh.
    pub fn pix_to_face(&self) -> Result<A> {
        A::from_array(&self.pix_to_face)
    }

    /// `[N, H, W, K]` depths in view space.
    pub fn zbuf(&self) -> &A {
        &self.zbuf
    }

    /// `[N, H, W, K, 3]`: the weight of each corner of the face.
    pub fn bary_coords(&self) -> &A {
        &self.bary_coords
    }

    /// `[N, H, W, K]` squared NDC distances to the face's nearest edge, negative inside it.
    pub fn dists(&self) -> &A {
        &self.dists
    }

    /// The number of images, N.
    pub fn batch_size(&self) -> usize {
        self.shape()[0]
    }

    /// The height H and the width W of each image.
    pub fn image_size(&self) -> ImageSize {
        ImageSize { width: self.shape()[2], height: self.shape()[1] }
    }

    /// The number of layers, K.
    pub fn faces_per_pixel(&self) -> usize {
        self.shape()[3]
    }

    /// Keeps only the nearest layer, which is all that a hard shader shows.
    pub fn nearest(&self) -> Result<Self> {
        Ok(Self {
            pix_to_face: self.pix_to_face.narrow(3, 0, 1)?,
            zbuf: self.zbuf.narrow(3, 0, 1)?,
            bary_coords: self.bary_coords.narrow(3, 0, 1)?,
            dists: self.dists.narrow(3, 0, 1)?,
            projected: self.projected.clone(),
        })
    }

    /// Interpolates `attributes [ΣV, C]` of the packed vertices at each fragment. The result is `[N, H, W, K, C]`, with
    /// 0 in empty layers. [`Shader`](crate::Shader) has an example.
    ///
    /// # Errors
    ///
    /// Fails if `attributes` does not have one row for each vertex, or if `meshes` do not match those that were
    /// rasterized.
    pub fn interpolate_vertex_attributes(&self, meshes: &Meshes<A>, attributes: &A) -> Result<A> {
        ensure_shape("attributes", attributes, axes![meshes.topology().verts.total(), "C"])?;
        self.ensure_of(meshes)?;
        self.interpolate_vertices(meshes, attributes, 0)
    }

    /// Samples the textures of `meshes` at each fragment. The result is `[N, H, W, K, C]`, with 0 in empty layers.
    /// Meshes without textures are white RGB.
    ///
    /// # Errors
    ///
    /// Fails if `meshes` do not match those that were rasterized.
    pub fn sample_textures(&self, meshes: &Meshes<A>) -> Result<A> {
        self.ensure_of(meshes)?;
        let mip_levels = |faces: &Array, textures: &TexturesUv<A>| {
            let projected = self.projected.as_ref().filter(|_| textures.sampling == SamplingMode::Trilinear);
            projected.map(|projected| projected.mip_levels(faces, textures)).transpose()
        };
        sample_textures(meshes, &self.pix_to_face, &self.bary_coords, Some(&mip_levels))
    }

    /// `[N, H, W, K]`: the opacity of `meshes` at each fragment, after the [`AlphaMode`](crate::AlphaMode) of its map. It
    /// is 1 for textures without opacities, and 0 in empty layers.
    ///
    /// # Errors
    ///
    /// Fails if `meshes` do not match those that were rasterized.
    pub fn sample_opacities(&self, meshes: &Meshes<A>) -> Result<A> {
        self.ensure_of(meshes)?;
        coverage_of::<A>(&self.pix_to_face)?.sub(&sample_transparency(
            meshes,
            &self.pix_to_face,
            &self.bary_coords,
        )?)
    }

    /// Smooths the edges of `images [N, H, W, C]` that a hard shader made from these fragments, which must
    /// have no blur. The result has gradients to the vertices and cameras that move those edges.
    ///
    /// An edge is where a surface ends, folds out of sight or passes through another. Creases and
    /// textures within one surface are left as they are.
    ///
    /// # Errors
    ///
    /// Fails if `images` has another size or device than the fragments, or if those were rasterized with blur or
    /// made by [`new`](Self::new).
    pub fn antialias(&self, images: &A) -> Result<A> {
        let [n, h, w] = [0, 1, 2].map(|axis| self.shape()[axis]);
        ensure_shape("images", images, axes![n, h, w, "C"])?;
        images.ensure_on("images", self.pix_to_face.device())?;
        ensure_unresized("zbuf", &self.zbuf, self.shape(), self.pix_to_face.device())?;

        let nearest_faces = self.pix_to_face.narrow(3, 0, 1)?;
        let nearest_depths = self.zbuf.as_array()?.narrow(3, 0, 1)?;
        let problem = "were made from plain values, and only a rasterizer's can be antialiased";
        let projected = self.projected.as_ref().ok_or_else(|| Error::invalid("fragments", problem))?;
        let depths = projected.searched_depths(nearest_depths, &nearest_faces)?;
        antialias(images, projected, &nearest_faces, &depths)
    }

    /// Interpolates `values` of the vertices at each fragment. Image `i` reads vertex `v` at row `v + i * stride`.
    pub(super) fn interpolate_vertices(&self, meshes: &Meshes<A>, values: &A, stride: usize) -> Result<A> {
        let corners = Corners::Vertices { faces: &meshes.topology().corners.on(meshes.device())?, stride };
        interpolate(&self.pix_to_face, &self.bary_coords, corners, values)
    }

    /// `[N, H, W, K, 3]`: the shading normal at each fragment, which is not normalised.
    pub(crate) fn interpolate_normals(&self, meshes: &Meshes<A>) -> Result<A> {
        match meshes.shading_normals(false)? {
            Normals::AtVertices(normals) => self.interpolate_vertices(meshes, &normals, 0),
            Normals::AtCorners(normals) => {
                let rows = normals.reshape(&[3 * normals.shape()[0], 3])?;
                interpolate(&self.pix_to_face, &self.bary_coords, Corners::Own, &rows)
            }
        }
    }

    /// Checks that `meshes` have the face count, the batch size and the device of those that were rasterized.
    pub(super) fn ensure_of(&self, meshes: &Meshes<A>) -> Result<()> {
        let faces = meshes.topology().faces.total();
        match self.projected.as_ref().map(|projected| projected.topology.faces.total()) {
            Some(drawn) => {
                ensure!(faces == drawn, "meshes", "have {faces} faces, but {drawn} were rasterized")
            }
            None => self.pix_to_face.ensure_indices("pix_to_face", faces)?,
        }
        self.ensure_batch("meshes", meshes.len())?;
        self.pix_to_face.ensure_on("fragments", meshes.device())
    }

    /// Pairs these images with `meshes`.
    pub(super) fn views_of(&self, meshes: &Meshes<A>) -> Views {
        let mut views = Views::new(&meshes.topology().verts, meshes.device());
        views.images = self.batch_size();
        views
    }

    /// Checks that a batch has one element for each image, or one for all.
    pub(super) fn ensure_batch(&self, argument: &str, len: usize) -> Result<()> {
        ensure_batch(argument, len, self.batch_size())
    }

    /// The shape of images with this many channels.
    pub(super) fn shape_with(&self, channels: usize) -> [usize; 4] {
        let grid = self.packing().map_or(self.shape(), |packing| packing.firsts.shape());
        [grid[0], grid[1], grid[2], channels]
    }

    pub(super) fn packing(&self) -> Option<&Packing> {
        self.projected.as_ref()?.packing.as_ref()
    }

    pub(super) fn shape(&self) -> &[usize] {
        self.pix_to_face.shape()
    }
}

impl<A: Data> Clone for Fragments<A> {
    fn clone(&self) -> Self {
        let [zbuf, bary_coords, dists] = [&self.zbuf, &self.bary_coords, &self.dists].map(A::share);
        Self {
            pix_to_face: self.pix_to_face.clone(),
            zbuf,
            bary_coords,
            dists,
            projected: self.projected.clone(),
        }
    }
}

/// Stores 1 in each pixel that something covers. The guard leaves 0 in the others.
#[apply(forward_only!)]
fn coverage(out: &mut Outputs, #[guard] ids: Int) {
    out.store("alpha", [Float::from(1.0)]);
}

/// 1 where `ids` names a shape, and 0 where it is -1.
pub(super) fn coverage_of<A: Data>(ids: &Array) -> Result<A> {
    CoverageArgs { ids }.call(ids.device(), ids.len()).run(ids.shape())
}
