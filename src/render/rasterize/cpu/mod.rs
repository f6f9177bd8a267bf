//! The search on the CPU. Faces are sorted into bands of rows, and each band is then drawn by one
//! thread into a depth buffer that fits its cache.

mod bin;
mod draw;
mod layers;
#[cfg(test)]
mod tests;

use pulp::{Arch, Simd};

use super::Scene;
use super::face::Face;
use super::rules::Rules;
use super::settings::Resolved;
use crate::device::parallel;
use crate::math::{Lanes, MAX_LANES, Vector3, prefetch};
use crate::{Array, Result};

const FACES_PER_TASK: usize = 2048;
/// How many faces ahead memory is asked for.
const AHEAD: usize = 2 * MAX_LANES;

/// The faces of one image.
#[derive(Clone, Copy)]
struct View<'a> {
    verts: &'a [[f32; 3]],
    corners: &'a [[u32; 3]],
    settings: &'a Resolved,
    /// A band has `1 << band_shift` rows.
    band_shift: u32,
}

pub(super) fn any_nearer(verts: &Array, depth: f32) -> bool {
    let any_in = |verts: &[[f32; 3]]| verts.iter().fold(false, |found, vertex| found | (vertex[2] < depth));
    parallel::map(verts.host().chunks(1 << 16), any_in).contains(&true)
}

pub(super) fn search(scene: Scene<'_>, nearest: &mut [u32]) -> Result<()> {
    search_with(Arch::new(), scene, nearest)
}

fn search_with(arch: Arch, Scene { verts, views, settings }: Scene<'_>, nearest: &mut [u32]) -> Result<()> {
    let row_len = settings.width * settings.layers;
    // Tall bands repeat fewer faces; short ones fit the cache and keep every thread busy.
    let rows =
        (settings.height * views.images / (16 * rayon::current_num_threads())).min((1 << 15) / row_len);
    let band_shift = rows.clamp(4, 32).ilog2();
    let images =
        parallel::map(nearest.chunks_mut(settings.height * row_len).enumerate(), |(image, nearest)| {
            let verts = &verts.host()[image * views.vertex_stride()..];
            let view = View { verts, corners: views.topology.corners(), settings, band_shift };
            let faces = views.faces(image);
            let bins = parallel::map(faces.clone().step_by(FACES_PER_TASK), |first| {
                bin::bin(arch, view, first..faces.end.min(first + FACES_PER_TASK))
            });
            let bands =
                parallel::map(nearest.chunks_mut(row_len << band_shift).enumerate(), |(band, nearest)| {
                    let faces: Vec<&[u32]> = bins.iter().map(|bins| bins.faces_in(band)).collect();
                    draw::draw(arch, view, band, &faces.concat(), nearest, views.device)
                });
            bands.into_iter().collect::<Result<()>>()
        });
    images.into_iter().collect()
}

impl View<'_> {
    /// The rules, with the two that decide how much arithmetic there is fixed at compile time.
    #[inline(always)]
    fn rules<S: Simd, const CUTS: bool, const BLURS: bool>(&self, simd: S) -> Rules<Lanes<S>> {
        Rules {
            cuts: Lanes::mask(simd, CUTS),
            blurs: Lanes::mask(simd, BLURS),
            ..Rules::splat(simd, self.settings)
        }
    }

    /// Large meshes wait on memory, so vertices are asked for a group or two before they are used.
    #[inline(always)]
    fn prefetch_verts(&self, face: usize) {
        for &corner in self.corners.get(face).into_iter().flatten() {
            prefetch(self.verts, corner as usize);
        }
    }

    /// One face in each lane. Lanes beyond `faces` get one that is not drawn.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, faces: &[[u32; 3]], rules: &Rules<Lanes<S>>) -> Face<Lanes<S>> {
        let mut columns = [[[0.0; MAX_LANES]; 3]; 3];
        for (lane, face) in faces.iter().enumerate().take(Lanes::<S>::COUNT) {
            for (columns, &corner) in columns.iter_mut().zip(face) {
                [columns[0][lane], columns[1][lane], columns[2][lane]] = self.verts[corner as usize];
            }
        }
        let [a, b, c] = &columns;
        Face::new([Vector3::load(simd, a), Vector3::load(simd, b), Vector3::load(simd, c)], rules)
    }
}
