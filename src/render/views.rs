//! Which mesh or cloud each image shows: its own, or the one that all cameras share.

use std::ops::Range;

use crate::array::{Call, Data, checked_len};
use crate::formula::{Formula, Int, Recorder};
use crate::structures::{Ragged, batch_size};
use crate::{Cameras, Device, Result};

/// What is shared is not copied. Only what differs between views, such as projected vertices, is
/// stored once per view.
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

    /// Pairs the batch called `argument` with `cameras`.
    pub(super) fn through<A: Data>(self, argument: &str, cameras: &Cameras<A>) -> Result<Self> {
        cameras.rotation().ensure_on("cameras", &self.device)?;
        Ok(Self { images: batch_size([(argument, self.images), ("cameras", cameras.len())])?, ..self })
    }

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

    /// The rows of per-view values, for a batch with `packed` rows.
    pub(super) fn rows(&self, packed: usize) -> Result<usize> {
        checked_len(&[if self.is_shared() { self.images } else { 1 }, packed], &self.device)
    }

    pub(super) fn vertex_rows(&self) -> Result<usize> {
        self.rows(self.verts.total())
    }

    /// The rows of per-view values that belong to some images, of which there is at least one.
    pub(super) fn vertex_rows_of(&self, images: &Range<usize>) -> Range<usize> {
        match self.is_shared() {
            true => images.start * self.verts.total()..images.end * self.verts.total(),
            false => self.verts.range(images.start).start..self.verts.range(images.end - 1).end,
        }
    }

    /// Starts a formula with one element per row of per-view values, which calls [`view_and_vertex`].
    pub(super) fn over_vertices<'c, A: Data>(&self, formula: &'static Formula) -> Result<Call<'c, A>> {
        let call = formula.call(&self.device, self.vertex_rows()?);
        Ok(match self.images {
            1 => call,
            _ if self.is_shared() => call.flag("shared", true).int("verts_per_view", self.vertex_stride()),
            _ => call.constant("vertex_owners", &self.verts.owners()?.on(&self.device)?),
        })
    }
}

/// This element's image and packed vertex.
pub(super) fn view_and_vertex(f: &mut Recorder) -> (Int, Int) {
    let (shared, [owner]) = (f.flag("shared"), f.input::<Int, 1>("vertex_owners"));
    let (view, vertex) = f.element().div_rem(shared.select(f.uniform("verts_per_view"), 1.into()));
    (shared.select(view, owner), shared.select(vertex, f.element()))
}
