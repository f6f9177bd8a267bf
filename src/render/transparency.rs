//! Sees through the parts of textures that are cut away or translucent.
//!
//! The rasterizer's search knows nothing of textures. So it is asked for more layers than are wanted, their opacities
//! are sampled from front to back, and the host keeps those that show. If some pixel runs out of layers before it
//! reaches an opaque one, the search is repeated with more.

use super::rasterize::ProjectedMeshes;
use super::{Fragments, Needs};
use crate::array::{Array, Data, checked_len};
use crate::device::host;
use crate::texture::sample_transparency;
use crate::{AlphaMode, Meshes, Result};

/// The first search has this many more layers than are wanted, and each later one this many times as many.
const GROWTH: usize = 4;
/// No search looks through more layers than this, beyond those that are wanted.
const MAX_EXTRA_LAYERS: usize = 127;
/// No search is repeated with more fragments than this, which take 512 MiB.
const MAX_SEARCHED_FRAGMENTS: usize = 1 << 27;
/// At most this many layers are blended at a pixel.
const MAX_BLENDED_LAYERS: usize = 16;
/// Large images blend fewer layers, to stay within this many fragments.
const MAX_BLENDED_FRAGMENTS: usize = 1 << 25;
/// Less light than this cannot change an 8-bit colour.
const MIN_TRANSMITTANCE: f32 = 1.0 / 512.0;

/// Which of the visible layers to keep at each pixel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    /// The nearest ones, as many as the settings ask for.
    Nearest,
    /// All that contribute to the pixel's colour, up to and including the first opaque one.
    Blended,
}

/// Rasterizes `meshes`, which `projected` was made from, and leaves out the fragments that are wholly transparent.
pub(super) fn rasterize<A: Data>(
    projected: ProjectedMeshes<A>,
    meshes: &Meshes<A>,
    keep: Keep,
    needs: Needs,
) -> Result<Fragments<A>> {
    if !meshes.has_alpha(|mode| mode != AlphaMode::Opaque) {
        let faces = projected.search(projected.shape()[3])?;
        return Fragments::at(projected, faces, needs);
    }
    let [images, height, width, wanted] = projected.shape();
    let pixels = checked_len(&[images, height, width], meshes.device())?.max(1);
    let most_kept = match keep {
        Keep::Nearest => wanted,
        Keep::Blended => (MAX_BLENDED_FRAGMENTS / pixels).clamp(GROWTH, MAX_BLENDED_LAYERS),
    };
    let most_searched = (wanted + MAX_EXTRA_LAYERS).min(MAX_SEARCHED_FRAGMENTS / pixels);

    let mut searched = wanted + GROWTH - 1;
    let visible = loop {
        let mut visible = Visible::new(images * height * width, keep, most_kept)?;
        let candidates = projected.search(searched)?;
        let is_last_search = searched >= most_searched;
        for layer in 0..searched {
            let faces = visible.unfinished(&candidates.narrow(3, layer, 1)?)?;
            if visible.unfinished_count == 0 {
                break;
            }
            // Where the layers run out, the last one stands for all that is behind it, and is kept as if opaque.
            let transparency = if is_last_search && layer + 1 == searched {
                Array::zeros(faces.shape(), faces.device())?
            } else {
                let fragments = Fragments::at(projected.clone(), faces.clone(), Needs::HARD)?;
                sample_transparency(meshes, &faces, &fragments.bary_coords)?.as_array()?
            };
            visible.add_layer(&faces.values()?, &transparency.values()?)?;
        }
        if visible.unfinished_count == 0 || is_last_search {
            break visible;
        }
        searched = (searched * GROWTH).min(most_searched);
    };

    let layers = if keep == Keep::Nearest { wanted } else { visible.layers.len().max(1) };
    let faces = Array::from_vec(visible.interleaved(layers)?, &[images, height, width, layers]);
    Fragments::at(projected, faces.to_device(meshes.device())?, needs)
}

/// The faces that have been found visible at each pixel so far.
struct Visible {
    keep: Keep,
    most_kept: usize,
    /// The face at each pixel, or -1, for each layer in use.
    layers: Vec<Vec<i32>>,
    pixels: Vec<Pixel>,
    unfinished_count: usize,
}

#[derive(Clone, Copy)]
struct Pixel {
    kept: u32,
    /// The fraction of light that passes the layers so far.
    transmittance: f32,
    is_finished: bool,
}

impl Visible {
    fn new(count: usize, keep: Keep, most_kept: usize) -> Result<Self> {
        let empty = Pixel { kept: 0, transmittance: 1.0, is_finished: false };
        let pixels = host::collected(count, std::iter::repeat(empty))?;
        Ok(Self { keep, most_kept, layers: Vec::new(), pixels, unfinished_count: count })
    }

    /// Finishes the pixels that have no face in this layer, and returns the layer with -1 in every finished pixel.
    fn unfinished(&mut self, layer: &Array) -> Result<Array> {
        let mut faces = layer.to_vec::<i32>()?;
        for (face, pixel) in faces.iter_mut().zip(&mut self.pixels) {
            if pixel.is_finished {
                *face = -1;
            } else if *face < 0 {
                pixel.is_finished = true;
                self.unfinished_count -= 1;
            }
        }
        Array::from_vec(faces, layer.shape()).to_device(layer.device())
    }

    /// Adds the next layer's faces to the pixels where they show.
    fn add_layer(&mut self, faces: &[i32], transparency: &[f32]) -> Result<()> {
        for (at, (&face, &transparency)) in faces.iter().zip(transparency).enumerate() {
            if face < 0 || transparency >= 1.0 {
                continue;
            }
            // With no room left, the last layer is replaced, so that the opaque one at the back is never lost.
            let layer = (self.pixels[at].kept as usize).min(self.most_kept - 1);
            if layer == self.layers.len() {
                self.layers.push(host::generated(faces.len(), |_| -1)?);
            }
            self.layers[layer][at] = face;

            let pixel = &mut self.pixels[at];
            pixel.kept += 1;
            pixel.transmittance *= transparency;
            pixel.is_finished = match self.keep {
                Keep::Nearest => pixel.kept as usize == self.most_kept,
                Keep::Blended => pixel.transmittance < MIN_TRANSMITTANCE,
            };
            self.unfinished_count -= usize::from(pixel.is_finished);
        }
        Ok(())
    }

    /// The faces as `[pixels, count]`.
    fn interleaved(&self, count: usize) -> Result<Vec<i32>> {
        host::generated(self.pixels.len() * count, |at| {
            self.layers.get(at % count).map_or(-1, |layer| layer[at / count])
        })
    }
}
