//! The points or rays that an index is asked about.

use crate::Result;
use crate::array::{Array, Data};
use crate::error::ensure;
use crate::spatial::search::Shapes;
use crate::structures::Ragged;

/// Checked vectors, of which each mesh of a batch has equally many.
pub(super) struct Queries<A> {
    /// `[total, 3]`: the vectors, through which gradients flow.
    pub(super) packed: A,
    /// The same vectors as the searches see them.
    pub(super) shapes: Shapes,
    /// The axes before the last in the caller's array, which results have too.
    pub(super) leading: Vec<usize>,
}

impl<A: Data> Queries<A> {
    /// Checks `vectors [..., 3]` for a search among `faces`. Errors call them `argument`.
    pub(super) fn new(argument: &str, vectors: &A, faces: &Shapes) -> Result<Self> {
        vectors.ensure_on(argument, faces.device())?;
        let mut leading = vectors.shape();
        ensure!(leading.pop() == Some(3), argument, "expected shape [..., 3], got {:?}", vectors.shape());
        let batch = faces.layout.len();
        ensure!(
            batch == 1 || leading.first() == Some(&batch),
            argument,
            "expected shape [{batch}, ..., 3] for {batch} meshes, got {:?}",
            vectors.shape()
        );

        let total: usize = leading.iter().product();
        let layout = Ragged::new(argument, std::iter::repeat_n(total / batch.max(1), batch))?;
        let packed = vectors.reshape(&[total, 3])?;
        let coordinates = packed.as_array()?;
        layout.ensure_finite(argument, &coordinates)?;
        Ok(Self { packed, shapes: Shapes::new(coordinates, None, layout), leading })
    }

    pub(super) fn len(&self) -> usize {
        self.shapes.layout.total()
    }

    /// Gives a value for each query the caller's shape and kind of data.
    pub(super) fn export(&self, values: &Array) -> Result<A> {
        A::from_array(&values.view(&self.leading))
    }
}

/// One search for the faces that some rays hit.
#[derive(Clone, Copy)]
pub(super) struct RaySearch<'a> {
    pub(super) faces: &'a Shapes,
    pub(super) origins: &'a Shapes,
    pub(super) directions: &'a Array,
    pub(super) near: f32,
    pub(super) far: f32,
    /// Whether any face will do, so that a ray may stop at the first that it finds.
    pub(super) takes_any: bool,
}
