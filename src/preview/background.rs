//! What lies behind the model.

use crate::{Array, Device, Result};

/// What lies behind the model in a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Background {
    /// Nothing, so the picture's alpha is the model's coverage.
    Transparent,
    /// An opaque colour, from 0 to 1.
    Color([f32; 3]),
}

impl Background {
    /// Puts this background behind an RGBA image whose colours are premultiplied by alpha, and returns the straight
    /// alpha that image files use. Wholly transparent pixels get the grey `hidden`, for programs that ignore alpha.
    pub(super) fn behind(self, image: &Array, hidden: f32) -> Result<Array> {
        let finish = |&[red, green, blue, alpha]: &[f32; 4]| match self {
            Self::Color([r, g, b]) => {
                [red + r * (1.0 - alpha), green + g * (1.0 - alpha), blue + b * (1.0 - alpha), 1.0]
            }
            Self::Transparent if alpha < 0.5 / 255.0 => [hidden, hidden, hidden, 0.0],
            Self::Transparent => [red / alpha, green / alpha, blue / alpha, alpha],
        };
        let pixels = Vec::from_iter(image.values::<f32>()?.as_chunks().0.iter().map(finish));
        Array::from_slice(pixels.as_flattened(), image.shape(), &Device::cpu())
    }
}
