//! The search on the CPU. Shapes are sorted into bands of rows, and each band is then drawn by one
//! thread into a depth buffer that fits its cache.

mod bin;
mod draw;
pub(super) mod fragments;
mod layers;
mod readers;
#[cfg(test)]
mod tests;

use std::ops::Range;

use pulp::{Arch, Simd};

use super::rules::Rules;
use super::settings::Resolved;
use super::{Scene, Shapes};
use crate::device::parallel;
use crate::math::Lanes;
use crate::{Array, Result};
use readers::{Discs, Gathered, Spheres, no_values};
pub(super) use readers::{Faces, ShapeReader, Spread, padded};

/// The number of shapes that one parallel task bins.
const SHAPES_PER_TASK: usize = 2048;
/// The number of registers of shapes that are gathered before any is set up. A loop that only gathers has many more
/// reads of memory under way than one that also computes.
const GROUPS_PER_BATCH: usize = 8;

/// The shapes of one image, and how that image is cut into bands.
#[derive(Clone, Copy)]
pub(super) struct View<'a, P> {
    pub(super) reader: P,
    pub(super) settings: &'a Resolved,
    /// A band has `1 << band_shift` rows.
    pub(super) band_shift: u32,
}

/// Whether any vertex has a z below `depth`.
pub(super) fn any_nearer(verts: &Array, depth: f32) -> bool {
    const VERTS_PER_TASK: usize = 1 << 16;

    // Unlike `any`, a fold has no early exit, and so is vectorized.
    let any_in = |verts: &[[f32; 3]]| verts.iter().fold(false, |found, vertex| found | (vertex[2] < depth));
    parallel::map(verts.host().chunks(VERTS_PER_TASK), any_in).contains(&true)
}

/// Fills `nearest`, of shape `[N, H, W, K]`, with the nearest shapes at each pixel.
pub(super) fn search(scene: Scene<'_>, nearest: &mut [u32]) -> Result<()> {
    search_with(Arch::new(), scene, nearest)
}

/// As [`search`], with a given instruction set.
fn search_with(arch: Arch, scene: Scene<'_>, nearest: &mut [u32]) -> Result<()> {
    let first_row = |image| image * scene.views.vertex_stride();
    match scene.shapes {
        Shapes::Faces(topology, _) => {
            draw_all(arch, scene, nearest, |image| Faces::new(scene, topology, image))
        }
        Shapes::Discs(_) => {
            draw_all(arch, scene, nearest, |image| Discs(&scene.verts.host()[first_row(image)..]))
        }
        Shapes::Spheres(_) => {
            draw_all(arch, scene, nearest, |image| Spheres(&scene.verts.host()[first_row(image)..]))
        }
    }
}

/// Draws all images in parallel. `reader` gives the shapes of an image.
fn draw_all<P: ShapeReader>(
    arch: Arch,
    scene: Scene<'_>,
    nearest: &mut [u32],
    reader: impl Fn(usize) -> P + Sync,
) -> Result<()> {
    let Scene { views, settings, .. } = scene;
    let row_len = settings.width * settings.layers;
    let band_shift = band_shift(scene, settings.width * layers::keys_per_pixel(settings.layers));
    let images = nearest.chunks_mut(settings.height * row_len).enumerate();
    let results = parallel::map(images, |(image, nearest)| {
        let view = View { reader: reader(image), settings, band_shift };
        let bands = nearest.chunks_mut(row_len << band_shift);
        view.for_each_band(arch, scene.ids(image), bands, |band, ids, nearest| {
            draw::draw(arch, view, band, ids, nearest, &views.device)
        })
    });
    results.into_iter().flatten().collect()
}

/// Chooses log2 of the height of a band, if one row takes `row_len` entries of the depth buffer.
///
/// With tall bands, fewer shapes are set up more than once. Short bands fit the cache and keep every thread busy.
pub(super) fn band_shift(scene: Scene<'_>, row_len: usize) -> u32 {
    const BANDS_PER_THREAD: usize = 16;
    const CACHED_ENTRIES: usize = 1 << 15;

    let balanced_rows = scene.settings.height * scene.views.images / (BANDS_PER_THREAD * parallel::threads());
    let cached_rows = CACHED_ENTRIES / row_len;
    balanced_rows.min(cached_rows).clamp(4, 32).ilog2()
}

impl<P: ShapeReader> View<'_, P> {
    /// Bins the shapes `ids`, and then calls `draw` for all bands in parallel. It gets the band's index, the
    /// shapes that touch the band in ascending order, and the band's item of `tasks`.
    pub(super) fn for_each_band<T: Send, R: Send>(
        self,
        arch: Arch,
        ids: Range<usize>,
        tasks: impl Iterator<Item = T>,
        draw: impl Fn(usize, &[u32], T) -> R + Sync,
    ) -> Vec<R> {
        let bins = parallel::map(ids.clone().step_by(SHAPES_PER_TASK), |first| {
            bin::bin(arch, self, first..ids.end.min(first + SHAPES_PER_TASK))
        });
        parallel::map(tasks.enumerate(), |(band, task)| {
            let lists = Vec::from_iter(bins.iter().map(|bins| bins.shapes_in(band)));
            draw(band, &lists.concat(), task)
        })
    }

    /// The rules, with the near clip and the blur fixed at compile time, so that unused arithmetic is dropped.
    #[inline(always)]
    pub(super) fn rules<S: Simd, const CLIPS_NEAR: bool, const BLURS: bool>(
        &self,
        simd: S,
    ) -> Rules<Lanes<S>> {
        Rules {
            clips_near: Lanes::mask(simd, CLIPS_NEAR),
            blurs: Lanes::mask(simd, BLURS),
            ..Rules::splat(simd, self.settings)
        }
    }
}
