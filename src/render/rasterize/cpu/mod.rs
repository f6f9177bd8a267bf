//! The search on the CPU. Shapes are sorted into bands of rows, and each band is then drawn by one
//! thread into a depth buffer that fits its cache.

mod bin;
mod draw;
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
use crate::math::{Lanes, MAX_LANES};
use crate::{Array, Result};
use readers::{Discs, Spheres};
pub(super) use readers::{Faces, ShapeReader, Spread, padded};

const SHAPES_PER_TASK: usize = 2048;
/// How many shapes ahead memory is asked for.
const AHEAD: usize = 2 * MAX_LANES;

/// The shapes of one image.
#[derive(Clone, Copy)]
pub(super) struct View<'a, P> {
    pub(super) reader: P,
    pub(super) settings: &'a Resolved,
    /// A band has `1 << band_shift` rows.
    pub(super) band_shift: u32,
}

pub(super) fn any_nearer(verts: &Array, depth: f32) -> bool {
    let any_in = |verts: &[[f32; 3]]| verts.iter().fold(false, |found, vertex| found | (vertex[2] < depth));
    parallel::map(verts.host().chunks(1 << 16), any_in).contains(&true)
}

pub(super) fn search(scene: Scene<'_>, nearest: &mut [u32]) -> Result<()> {
    search_with(Arch::new(), scene, nearest)
}

fn search_with(arch: Arch, scene: Scene<'_>, nearest: &mut [u32]) -> Result<()> {
    let first_row = |image| image * scene.views.vertex_stride();
    match scene.shapes {
        Shapes::Faces(topology) => draw_all(arch, scene, nearest, |image| Faces::new(scene, topology, image)),
        Shapes::Discs(_) => {
            draw_all(arch, scene, nearest, |image| Discs(&scene.verts.host()[first_row(image)..]))
        }
        Shapes::Spheres(_) => {
            draw_all(arch, scene, nearest, |image| Spheres(&scene.verts.host()[first_row(image)..]))
        }
    }
}

fn draw_all<P: ShapeReader>(
    arch: Arch,
    scene: Scene<'_>,
    nearest: &mut [u32],
    reader: impl Fn(usize) -> P + Sync,
) -> Result<()> {
    let Scene { views, settings, .. } = scene;
    let row_len = settings.width * settings.layers;
    let band_shift = band_shift(scene, settings.width * layers::keys_per_pixel(settings.layers));
    let images =
        parallel::map(nearest.chunks_mut(settings.height * row_len).enumerate(), |(image, nearest)| {
            let view = View { reader: reader(image), settings, band_shift };
            view.for_each_band(
                arch,
                scene.ids(image),
                nearest.chunks_mut(row_len << band_shift),
                |band, ids, nearest| draw::draw(arch, view, band, ids, nearest, &views.device),
            )
        });
    images.into_iter().flatten().collect()
}

/// Tall bands repeat fewer shapes; short ones fit the cache and keep every thread busy.
pub(super) fn band_shift(scene: Scene<'_>, row_len: usize) -> u32 {
    let rows = scene.settings.height * scene.views.images / (16 * parallel::threads());
    rows.min((1 << 15) / row_len).clamp(4, 32).ilog2()
}

impl<P: ShapeReader> View<'_, P> {
    /// Calls `draw` with each band's index, the shapes that touch it in ascending order, and its task.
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
            draw(band, &Vec::from_iter(bins.iter().map(|bins| bins.shapes_in(band))).concat(), task)
        })
    }

    /// The rules, with the two that decide how much arithmetic there is fixed at compile time.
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
