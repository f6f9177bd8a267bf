//! A small grid of texels for each face (Liu et al., 2019).

use crate::Result;
use crate::array::{Array, Data, axes, ensure_shape};
use crate::error::ensure;

/// A texture of its own for each face, which needs no UV coordinates.
///
/// A face is cut into `S * S` equal triangles, each of one colour. With `x` and `y` as the first two
/// barycentric coordinates times `S`, rounded down, a triangle that points like the face is at row `y`
/// and column `x`, and one that points the other way at row `S - 1 - y` and column `S - 1 - x`. The
/// texels get gradients, and the geometry gets none through them.
#[derive(Debug)]
pub struct TexturesAtlas<A: Data = Array> {
    pub(super) atlas: A,
}

impl<A: Data> TexturesAtlas<A> {
    /// Makes the textures from a packed `atlas [ΣF, S, S, C]`.
    ///
    /// # Errors
    ///
    /// Fails if `atlas` has another shape, or if `S` or `C` is 0.
    pub fn new(atlas: &A) -> Result<Self> {
        let [_, rows, columns, channels] = ensure_shape("atlas", atlas, axes!["F", "S", "S", "C"])?;
        ensure!(
            rows == columns && rows * channels > 0,
            "atlas",
            "expected shape [F, S, S, C] with S and C above 0, got {:?}",
            atlas.shape()
        );
        Ok(Self { atlas: atlas.share() })
    }

    /// From one `[F, S, S, C]` array per mesh.
    pub fn from_list(atlases: &[A]) -> Result<Self> {
        Self::new(&A::concat(&Vec::from_iter(atlases), 0)?)
    }

    /// The texels of all faces, `[ΣF, S, S, C]`.
    pub fn atlas_packed(&self) -> &A {
        &self.atlas
    }

    /// `S`, the number of texels along each side of a face's grid.
    pub fn resolution(&self) -> usize {
        self.atlas.shape()[1]
    }
}

impl<A: Data> Clone for TexturesAtlas<A> {
    fn clone(&self) -> Self {
        Self { atlas: self.atlas.share() }
    }
}
