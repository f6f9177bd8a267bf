//! Which mesh each image shows: its own, or the one mesh that all cameras share.

use crate::array::{Call, Data, checked_len};
use crate::formula::{Formula, Int, Recorder};
use crate::structures::Topology;
use crate::{Device, Meshes, Result};

/// A shared mesh is not copied. Only what differs between views, such as its projected vertices, is
/// stored once per view.
#[derive(Clone, Copy)]
pub(super) struct Views<'a> {
    pub(super) topology: &'a Topology,
    pub(super) device: &'a Device,
    pub(super) images: usize,
}

impl<'a> Views<'a> {
    /// `images` is the number of meshes, unless there is only one.
    pub(super) fn new<A: Data>(meshes: &'a Meshes<A>, images: usize) -> Self {
        Self { topology: meshes.topology(), device: meshes.device(), images }
    }

    pub(super) fn is_shared(self) -> bool {
        self.topology.verts.len() != self.images
    }

    /// The packed faces that an image shows.
    pub(super) fn faces(self, image: usize) -> std::ops::Range<usize> {
        self.topology.faces.range(if self.is_shared() { 0 } else { image })
    }

    /// Packed vertex `v` of image `i` is at row `v + i * vertex_stride` of per-view values.
    pub(super) fn vertex_stride(self) -> usize {
        if self.is_shared() { self.topology.verts.total() } else { 0 }
    }

    /// The number of rows of per-view values.
    pub(super) fn vertex_rows(self) -> Result<usize> {
        checked_len(
            &[if self.is_shared() { self.images } else { 1 }, self.topology.verts.total()],
            self.device,
        )
    }

    /// Starts a formula with one element per row of per-view values, which calls [`view_and_vertex`].
    pub(super) fn over_vertices<'c, A: Data>(self, formula: &'static Formula) -> Result<Call<'c, A>> {
        let call = formula.call(self.device, self.vertex_rows()?);
        Ok(match self.images {
            1 => call,
            _ if self.is_shared() => call.flag("shared", true).int("verts_per_view", self.vertex_stride()),
            _ => call.constant("vertex_owners", &self.topology.verts.owners().on(self.device)?),
        })
    }
}

/// This element's image and packed vertex.
pub(super) fn view_and_vertex(f: &mut Recorder) -> (Int, Int) {
    let (shared, [owner]) = (f.flag("shared"), f.input::<Int, 1>("vertex_owners"));
    let (view, vertex) = f.element().div_rem(shared.select(f.uniform("verts_per_view"), 1.into()));
    (shared.select(view, owner), shared.select(vertex, f.element()))
}
