//! The size of an image, and how its pixels relate to NDC.

use crate::Result;
use crate::array::Mirrored;
use crate::error::ensure;
use crate::formula::Float;
use crate::math::{Real, Vector2};

/// The size of an image in pixels. Its fields are named because libraries disagree on their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageSize {
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
}

/// A square image.
impl From<usize> for ImageSize {
    fn from(side: usize) -> Self {
        Self { width: side, height: side }
    }
}

/// Checks `sizes`, and returns their widths and heights as `[N, 2]`. [`Screen::new`] takes one row.
pub(super) fn size_table(sizes: &[ImageSize]) -> Result<Mirrored> {
    let empty = sizes.iter().position(|size| size.width.min(size.height) == 0);
    ensure!(empty.is_none(), "image_sizes", "size {} has no pixels", empty.unwrap_or(0));
    let sides = sizes.iter().flat_map(|size| [size.width as f32, size.height as f32]);
    Ok(Mirrored::new(sides.collect(), &[sizes.len(), 2]))
}

/// The map from NDC to pixels: `center - ndc * scale`.
pub(super) struct Screen {
    pub(super) center: Vector2<Float>,
    /// Pixels per unit of NDC, which is half of the image's shorter side.
    pub(super) scale: Float,
}

impl Screen {
    pub(super) fn new(size: [Float; 2]) -> Self {
        let center = Vector2::from(size) * Float::from(0.5);
        Self { center, scale: center.x.min(center.y) }
    }
}
