//! The rasterizer, which works in two steps. First a search finds the nearest shapes at each pixel; it is tuned
//! by hand for each back end and has no gradient. Then a differentiable formula computes each fragment's values.
//!
//! | Module | Job |
//! |---|---|
//! | `settings`, `rules` | The options, as the caller sets them and as the per-pixel arithmetic reads them |
//! | `face`, `ball` | Tests of one shape against one pixel, shared by all back ends |
//! | `cpu`, `gpu` | The search |
//! | `meshes`, `points` | Projection before the search, and the fragments' values after it |
//! | `packing` | Leaving out the empty layers, for shaders that blend many |
//! | `edges`, `silhouette` | Antialiasing and soft silhouettes, which have searches of their own |

mod ball;
mod cpu;
mod edges;
mod face;
mod gpu;
mod meshes;
mod packing;
mod points;
mod rules;
mod settings;
mod silhouette;

pub(super) use edges::antialias;
pub(super) use meshes::ProjectedMeshes;
pub(super) use packing::{PackedPixels, PackedPixelsArgs, Packing};
pub(super) use points::ProjectedPoints;
pub use settings::RasterizationSettings;
pub use silhouette::SilhouetteRenderer;

use std::ops::Range;

use super::views::Views;
use crate::array::{Array, DType, Data, checked_len, differentiable};
use crate::device::{Buffer, WORD};
use crate::formula::{Float, Int, Outputs};
use crate::math::{Real, Vector2};
use crate::structures::{FaceSides, Ragged, Topology};
use crate::{Error, Result};
use face::FACE_LEN;
use rules::{Bounds, Rules};
use settings::Resolved;

/// A face, disc or sphere after setup, which works out all that is the same for each of its pixels.
trait Shape<S: Real>: Copy {
    /// Flattens the shape into numbers, which is how kernels keep it. A face has the most, and other shapes are padded.
    fn values(self) -> [S; FACE_LEN];

    /// The inverse of [`Self::values`]. `value` gives the number at an index.
    fn from_values(value: impl Fn(usize) -> S, rules: &Rules<S>) -> Self;

    /// The bounding box of the pixels that the shape may touch.
    fn bounds(&self, rules: &Rules<S>) -> Bounds<S>;

    /// A conservative test of a box of pixels, given the centres of two opposite ones. It is true if the shape is kept at
    /// any of them. By default it is true everywhere.
    #[inline(always)]
    fn may_touch(&self, _corners: [Vector2<S>; 2], rules: &Rules<S>) -> S::Mask {
        always(rules)
    }

    /// A lower bound on the shape's depths.
    #[inline(always)]
    fn least_depth(&self, rules: &Rules<S>) -> S {
        rules.near.constant(0.0)
    }

    /// Whether the camera sees the shape's back, which in a closed surface is hidden.
    #[inline(always)]
    fn faces_away(&self, rules: &Rules<S>) -> S::Mask {
        !always(rules)
    }

    /// The depth at a pixel's centre, and whether the shape is kept there.
    fn depth(&self, pixel: Vector2<S>, rules: &Rules<S>) -> (S, S::Mask);
}

/// A mask that is true in every lane. A mask has no constants, so this one is made from a flag of `rules`.
#[inline(always)]
fn always<S: Real>(rules: &Rules<S>) -> S::Mask {
    rules.blurs | !rules.blurs
}

/// The kind of shape that a search draws, with the layout of the batch.
#[derive(Clone, Copy)]
enum Shapes<'a> {
    /// The faces, and their sides unless all are drawn from both.
    Faces(&'a Topology, Option<&'a FaceSides>),
    Discs(&'a Ragged),
    Spheres(&'a Ragged),
}

/// The input of a search.
#[derive(Clone, Copy)]
struct Scene<'a> {
    /// Vertices or points, laid out as `views` says.
    verts: &'a Array,
    shapes: Shapes<'a>,
    views: &'a Views,
    settings: &'a Resolved,
}

impl Scene<'_> {
    /// The shapes of each batch element.
    fn layout(&self) -> &Ragged {
        match self.shapes {
            Shapes::Faces(topology, _) => &topology.faces,
            Shapes::Discs(points) | Shapes::Spheres(points) => points,
        }
    }

    /// The packed indices of the shapes that an image shows.
    fn ids(&self, image: usize) -> Range<usize> {
        self.layout().range(self.views.element(image))
    }

    /// `[N, H, W, K]`: the nearest shapes at each pixel, and -1 in empty layers.
    fn search(self) -> Result<Array> {
        let device = &self.views.device;
        let shape = self.settings.shape(self.views.images);
        let mut nearest = Buffer::new(device, checked_len(&shape, device)?)?;
        match device.gpu() {
            Some(gpu) => gpu::search(gpu, self, &nearest)?,
            None => cpu::search(self, nearest.host_mut())?,
        }
        Ok(Array::new(nearest, &shape, DType::I32))
    }
}

#[apply(differentiable!)]
fn shift_depths(out: &mut Outputs, #[guard] ids: Int, depths: Float, #[uniform] shift: Float) {
    out.store_or("shifted", [depths + shift], -1.0);
}

/// Adds `shift` to `depths`, but leaves the -1 of the layers that `ids` marks as empty.
fn shifted<A: Data>(depths: A, ids: &Array, shift: f32) -> Result<A> {
    if shift == 0.0 {
        return Ok(depths);
    }
    ShiftDepthsArgs { ids, depths: &depths, shift }.call(ids.device(), ids.len()).run(ids.shape())
}

/// Runs `rasterize`. If it runs out of memory, adds the size of the fragments and some advice to the error.
fn explain_size<T>(
    shape: [usize; 4],
    words_per_layer: usize,
    rasterize: impl FnOnce() -> Result<T>,
) -> Result<T> {
    rasterize().map_err(|error| match error {
        Error::OutOfMemory { device, detail } => {
            let bytes: f64 = shape.iter().chain(&[words_per_layer, WORD]).map(|&len| len as f64).product();
            let gibibytes = bytes / f64::from(1 << 30);
            let advice = "draw fewer images, pixels or layers at once";
            Error::out_of_memory(
                device,
                format_args!("fragments of shape {shape:?} take {gibibytes:.1} GiB; {advice} ({detail})"),
            )
        }
        other => other,
    })
}
