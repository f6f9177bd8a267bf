//! Which mesh or cloud each image shows: its own, or the one that all cameras share.

use std::ops::Range;

use crate::array::{Data, argument_group, checked_len};
use crate::error::ensure;
use crate::formula::{Bool, Int, element_index};
use crate::structures::{Ragged, batch_size};
use crate::{Cameras, Device, Result};

/// Pairs each image with the mesh or cloud that it shows.
///
/// A mesh that several cameras share is not copied. Only *per-view values*, such as projected vertices, are stored once
/// for each image.
#[derive(Clone, Debug)]
pub(super) struct Views {
    /// The vertices or points of each batch element.
    verts: Ragged,
    pub(super) device: Device,
    pub(super) images: usize,
}

impl Views {
    /// One image for each batch element.
    pub(super) fn new(verts: &Ragged, device: &Device) -> Self {
        Self { verts: verts.clone(), device: device.clone(), images: verts.len() }
    }

    /// Pairs the batch with `cameras`. Errors call the batch `argument`.
    pub(super) fn through<A: Data>(self, argument: &str, cameras: &Cameras<A>) -> Result<Self> {
        cameras.rotation().ensure_on("cameras", &self.device)?;
        let images = batch_size([(argument, self.images), ("cameras", cameras.len())])?;
        Ok(Self { images, ..self })
    }

    /// Whether all images show the same mesh or cloud.
    pub(super) fn is_shared(&self) -> bool {
        self.verts.len() != self.images
    }

    /// The batch element that an image shows.
    pub(super) fn element(&self, image: usize) -> usize {
        if self.is_shared() { 0 } else { image }
    }

    /// Packed vertex `v` of image `i` is at row `v + i * vertex_stride` of per-view values.
    pub(super) fn vertex_stride(&self) -> usize {
        if self.is_shared() { self.verts.total() } else { 0 }
    }

    /// The number of rows of per-view values, for a batch with `packed` rows.
    pub(super) fn rows(&self, packed: usize) -> Result<usize> {
        checked_len(&[if self.is_shared() { self.images } else { 1 }, packed], &self.device)
    }

    /// The number of rows of per-view values at the vertices.
    pub(super) fn vertex_rows(&self) -> Result<usize> {
        self.rows(self.verts.total())
    }

    /// The rows of per-view values that belong to `images`, which must not be empty.
    pub(super) fn vertex_rows_of(&self, images: &Range<usize>) -> Range<usize> {
        match self.is_shared() {
            true => images.start * self.verts.total()..images.end * self.verts.total(),
            false => self.verts.range(images.start).start..self.verts.range(images.end - 1).end,
        }
    }

    /// The arguments of a formula with [`Self::vertex_rows`] elements.
    pub(super) fn args<A: Data>(&self) -> Result<ViewedVerticesArgs<'_, A>> {
        let has_owners = self.images != 1 && !self.is_shared();
        Ok(ViewedVerticesArgs {
            vertex_owners: has_owners.then(|| self.verts.owners()).transpose()?,
            is_shared: self.images != 1 && self.is_shared(),
            verts_per_view: self.vertex_stride(),
        })
    }
}

/// The arguments of a formula with one element for each row of per-view values.
#[apply(argument_group!)]
pub(super) struct ViewedVertices {
    /// The batch element of each packed vertex. It is left out, and so reads as 0, if there is only one.
    #[optional]
    #[mirrored]
    vertex_owners: Int,
    #[uniform]
    is_shared: Bool,
    #[uniform]
    verts_per_view: Int,
}

impl ViewedVertices {
    /// This element's image and packed vertex.
    pub(super) fn get(self) -> (Int, Int) {
        let Self { vertex_owners, is_shared, verts_per_view } = self;
        let (view, vertex) = element_index().div_rem(is_shared.select(verts_per_view, 1.into()));
        (is_shared.select(view, vertex_owners), is_shared.select(vertex, element_index()))
    }
}

/// Checks that a batch has one element for each image, or one for all.
pub(super) fn ensure_batch(argument: &str, len: usize, images: usize) -> Result<()> {
    ensure!(len == 1 || len == images, argument, "has batch size {len}, but there are {images} images");
    Ok(())
}
