//! What the rasterizer finds at each pixel.

use super::views::Views;
use crate::array::{Array, Call, Data, Engine, ensure_shape};
use crate::error::ensure;
use crate::formula::Formula;
use crate::ops::{Corners, interpolate, sample_textures};
use crate::{ImageSize, Meshes, Result};

/// The K nearest faces at each pixel of N images, nearest first. Every value is -1 in layers that
/// no face fills.
#[derive(Debug)]
pub struct Fragments<A: Data = Array> {
    pub(super) pix_to_face: Array,
    pub(super) zbuf: A,
    pub(super) bary_coords: A,
    pub(super) dists: A,
    /// The packed faces of the meshes that were rasterized.
    pub(super) num_faces: usize,
}

impl<A: Data> Fragments<A> {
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

    /// N.
    pub fn batch_size(&self) -> usize {
        self.shape()[0]
    }

    /// H and W.
    pub fn image_size(&self) -> ImageSize {
        ImageSize { width: self.shape()[2], height: self.shape()[1] }
    }

    /// K.
    pub fn faces_per_pixel(&self) -> usize {
        self.shape()[3]
    }

    /// Only the nearest layer, which is all that a hard shader shows.
    pub fn nearest(&self) -> Result<Self> {
        Ok(Self {
            pix_to_face: self.pix_to_face.narrow(3, 0, 1)?,
            zbuf: self.zbuf.narrow(3, 0, 1)?,
            bary_coords: self.bary_coords.narrow(3, 0, 1)?,
            dists: self.dists.narrow(3, 0, 1)?,
            num_faces: self.num_faces,
        })
    }

    /// `[N, H, W, K, C]` from `attributes [ΣV, C]` at the packed vertices, with 0 in empty layers.
    pub fn interpolate_vertex_attributes(&self, meshes: &Meshes<A>, attributes: &A) -> Result<A> {
        ensure_shape("attributes", attributes, [&meshes.topology().verts.total().to_string(), "C"])?;
        self.interpolate_vertices(self.views(meshes)?, attributes, 0)
    }

    /// `[N, H, W, K, C]` from the textures of `meshes`, with 0 in empty layers.
    pub fn sample_textures(&self, meshes: &Meshes<A>) -> Result<A> {
        self.views(meshes)?;
        sample_textures(meshes, &self.pix_to_face, &self.bary_coords)
    }

    /// Interpolates values of vertices, which lie `stride` rows further on for each image.
    pub(super) fn interpolate_vertices(&self, views: Views<'_>, values: &A, stride: usize) -> Result<A> {
        let corners = Corners::Vertices { faces: &views.topology.corners.on(views.device)?, stride };
        interpolate(&self.pix_to_face, &self.bary_coords, corners, values)
    }

    /// Checks that these fragments can be of `meshes`.
    pub(super) fn views<'a>(&self, meshes: &'a Meshes<A>) -> Result<Views<'a>> {
        let (faces, images) = (meshes.topology().faces.total(), self.batch_size());
        ensure!(
            faces == self.num_faces,
            "meshes",
            "have {faces} faces, but {} were rasterized",
            self.num_faces
        );
        ensure!(
            meshes.len() == 1 || meshes.len() == images,
            "meshes",
            "are {}, for {images} images",
            meshes.len()
        );
        self.pix_to_face.ensure_on("fragments", meshes.device())?;
        Ok(Views::new(meshes, images))
    }

    /// Checks that a batch has one element for each image, or one for all.
    pub(super) fn ensure_batch(&self, argument: &str, len: usize) -> Result<()> {
        let images = self.batch_size();
        ensure!(len == 1 || len == images, argument, "has batch size {len}, but there are {images} images");
        Ok(())
    }

    /// Starts a formula with one element per fragment, which reads `pix_to_face` and `fragments_per_image`.
    pub(super) fn call<'a>(&self, formula: &'static Formula) -> Call<'a, A> {
        let call = formula.call(self.pix_to_face.device(), self.pix_to_face.len());
        call.constant("pix_to_face", &self.pix_to_face)
            .int("fragments_per_image", self.shape()[1..].iter().product())
    }

    pub(super) fn shape(&self) -> &[usize] {
        self.pix_to_face.shape()
    }
}

impl<A: Data> Clone for Fragments<A> {
    fn clone(&self) -> Self {
        let [zbuf, bary_coords, dists] = [&self.zbuf, &self.bary_coords, &self.dists].map(A::share);
        Self { pix_to_face: self.pix_to_face.clone(), zbuf, bary_coords, dists, num_faces: self.num_faces }
    }
}
