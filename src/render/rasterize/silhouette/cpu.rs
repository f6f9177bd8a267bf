//! Soft silhouettes on the CPU. One face fills all SIMD lanes, and covers a run of pixels at a time.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::coverage::{Coverage, MAX_OPTICAL_DEPTH};
use super::{OUTLINE_LEN, Pixels, Softness};
use crate::Result;
use crate::array::{Array, DType, checked_len};
use crate::device::{Buffer, parallel};
use crate::math::{Lanes, MAX_LANES, Real, Vector2, set_bits};
use crate::render::rasterize::cpu::{Faces, ShapeReader, Spread, View, band_shift, padded};
use crate::render::rasterize::face::Face;
use crate::render::rasterize::rules::Rules;
use crate::render::rasterize::{Scene, Shape};
use crate::structures::Topology;

const FACES_PER_TASK: usize = 128;
/// The most fragments that are listed at once, to choose the nearest at pixels with too many.
const MAX_LISTED: usize = 1 << 16;

pub(super) fn forward(scene: Scene<'_>, topology: &Topology, softness: Softness, outputs: [&mut [u32]; 3]) {
    let (arch, settings, band_shift) = (Arch::new(), scene.settings, band_shift(scene, scene.settings.width));
    parallel::map(pieces(outputs, settings.height * settings.width).enumerate(), |(image, outputs)| {
        let view = View { reader: Faces::new(scene, topology, image), settings, band_shift };
        let bands = pieces(outputs, settings.width << band_shift);
        view.for_each_band(
            arch,
            scene.ids(image),
            bands,
            |band, ids, [transmittance, last_depths, last_faces]| {
                let [transmittance, last_depths] = [transmittance, last_depths].map(bytemuck::cast_slice_mut);
                dispatch(
                    arch,
                    view,
                    Band {
                        softness,
                        first_row: band << band_shift,
                        ids,
                        transmittance,
                        last_depths,
                        last_faces,
                    },
                );
            },
        );
    });
}

fn pieces([a, b, c]: [&mut [u32]; 3], len: usize) -> impl Iterator<Item = [&mut [u32]; 3]> {
    a.chunks_mut(len).zip(b.chunks_mut(len)).zip(c.chunks_mut(len)).map(|((a, b), c)| [a, b, c])
}

/// `[items, 8]`: the gradient of each face's outline in each image, from that of each pixel's optical depth.
pub(super) fn backward(
    scene: Scene<'_>,
    topology: &Topology,
    softness: Softness,
    pixels: &Pixels,
    weights: &Array,
    items: usize,
) -> Result<Array> {
    let (Scene { views, settings, .. }, shape) = (scene, [items, OUTLINE_LEN]);
    let mut buffer = Buffer::zeroed(&views.device, checked_len(&shape, &views.device)?)?;
    let (mut rest, mut tasks) = (bytemuck::cast_slice_mut(buffer.host_mut()), Vec::new());
    for image in 0..views.images {
        let (ids, own);
        ids = scene.ids(image);
        (own, rest) = rest.split_at_mut(ids.len());
        tasks.extend(
            own.chunks_mut(FACES_PER_TASK)
                .zip(ids.step_by(FACES_PER_TASK))
                .map(|(gradients, first)| (image, first, gradients)),
        );
    }
    parallel::map(tasks, |(image, first, gradients)| {
        let view = View { reader: Faces::new(scene, topology, image), settings, band_shift: 0 };
        let start = image * settings.height * settings.width;
        let [weights, last_depths] = [weights, &pixels.last_depths].map(|array| &array.host()[start..]);
        let last_faces = &pixels.last_faces.host()[start..];
        dispatch(
            Arch::new(),
            view,
            Gradients { softness, weights, last_depths, last_faces, first, gradients },
        );
    });
    Ok(Array::new(buffer, &shape, DType::F32))
}

trait Job {
    fn run<S: Simd>(self, painter: &Painter<'_, S>);
}

fn dispatch(arch: Arch, view: View<'_, Faces<'_>>, job: impl Job) {
    match view.settings.z_clip {
        Some(_) => arch.dispatch(Specialized::<_, true>(view, job)),
        None => arch.dispatch(Specialized::<_, false>(view, job)),
    }
}

struct Specialized<'a, J, const CLIPS_NEAR: bool>(View<'a, Faces<'a>>, J);

impl<J: Job, const CLIPS_NEAR: bool> WithSimd for Specialized<'_, J, CLIPS_NEAR> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.1.run(&Painter { simd, view: self.0, rules: self.0.rules::<S, CLIPS_NEAR, true>(simd) });
    }
}

struct Painter<'a, S: Simd> {
    simd: S,
    view: View<'a, Faces<'a>>,
    rules: Rules<Lanes<S>>,
}

/// The pixels that a face may touch.
struct Area {
    columns: Range<usize>,
    rows: Range<usize>,
}

/// Pixels side by side, one in each lane.
struct Run<S: Simd> {
    /// Of the first, row by row through the image.
    place: usize,
    pixel: Vector2<Lanes<S>>,
    in_area: <Lanes<S> as Real>::Mask,
}

impl<S: Simd> Painter<'_, S> {
    /// Visits the faces that may touch `rows`.
    #[inline(always)]
    fn for_each_face(
        &self,
        ids: &[u32],
        rows: Range<usize>,
        mut visit: impl FnMut(u32, &Face<Lanes<S>>, Area),
    ) {
        for group in ids.chunks(Lanes::<S>::COUNT) {
            let faces = self.view.reader.load(self.simd, &padded::<S>(group), &self.rules);
            let (bounds, spread) = (faces.bounds(&self.rules), Spread::new(faces));
            let (left, right) = (bounds.first.x.to_indices(), (bounds.last.x + 1.0).to_indices());
            let (top, bottom) = (bounds.first.y.to_indices(), (bounds.last.y + 1.0).to_indices());
            for (lane, &id) in group.iter().enumerate() {
                let rows = rows.start.max(top[lane] as usize)..rows.end.min(bottom[lane] as usize);
                if !rows.is_empty() {
                    let area = Area { columns: left[lane] as usize..right[lane] as usize, rows };
                    visit(id, &spread.lane(self.simd, lane, &self.rules), area);
                }
            }
        }
    }

    #[inline(always)]
    fn for_each_run(&self, Area { columns, rows }: Area, mut visit: impl FnMut(Run<S>)) {
        for column in columns.clone().step_by(Lanes::<S>::COUNT) {
            let across = Lanes::ramp(self.simd) + column as i32 as f32;
            let in_area = across.less(self.splat(columns.end as i32 as f32));
            for row in rows.clone() {
                let pixel = self.rules.pixel_center(across, self.splat(row as i32 as f32));
                visit(Run { place: row * self.view.settings.width + column, pixel, in_area });
            }
        }
    }

    #[inline(always)]
    fn splat(&self, value: f32) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }
}

/// The forward pass over some rows.
struct Band<'a> {
    softness: Softness,
    first_row: usize,
    ids: &'a [u32],
    transmittance: &'a mut [f32],
    last_depths: &'a mut [f32],
    last_faces: &'a mut [u32],
}

#[derive(Clone, Copy, Default)]
struct Fragment {
    /// Depth above face index.
    key: u64,
    transmittance: f32,
}

impl Job for Band<'_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, painter: &Painter<'_, S>) {
        let (len, width) = (self.transmittance.len(), painter.view.settings.width);
        let (sharpness, least) =
            (painter.splat(self.softness.sharpness), painter.splat((-MAX_OPTICAL_DEPTH).exp()));
        // Runs may reach beyond the last pixel.
        let (mut transmittance, mut counts) = (vec![1.0; len + MAX_LANES], vec![0.0; len + MAX_LANES]);
        painter.for_each_face(
            self.ids,
            self.first_row..self.first_row + len / width,
            #[inline(always)]
            |_, face, area| {
                painter.for_each_run(
                    area,
                    #[inline(always)]
                    |run| {
                        let coverage = Coverage::new(face, run.pixel, sharpness, &painter.rules);
                        let (is_kept, place) =
                            (coverage.is_kept & run.in_area, run.place - self.first_row * width);
                        let (transmittance, counts) = (&mut transmittance[place..], &mut counts[place..]);
                        (Lanes::load(painter.simd, transmittance)
                            * coverage.transmittance.keep_if(is_kept, 1.0))
                        .max(least)
                        .store(transmittance);
                        (Lanes::load(painter.simd, counts) + painter.splat(1.0).keep_if(is_kept, 0.0))
                            .store(counts);
                    },
                );
            },
        );
        self.transmittance.copy_from_slice(&transmittance[..len]);
        self.last_depths.fill(f32::MAX);

        let limit = self.softness.limit;
        let mut crowded =
            (0..len).map(|place| (place, counts[place] as usize)).filter(|pixel| pixel.1 > limit).peekable();
        while crowded.peek().is_some() {
            let mut listed = 0;
            let has_room = |pixel: &(usize, usize), listed: &mut usize| {
                std::mem::replace(listed, *listed + pixel.1) < MAX_LISTED
            };
            let pixels =
                Vec::from_iter(std::iter::from_fn(|| crowded.next_if(|pixel| has_room(pixel, &mut listed))));
            self.keep_nearest(painter, &pixels);
        }
    }
}

impl Band<'_> {
    /// Works out again the pixels that have more faces than count, each given as its place and that number.
    #[inline(always)]
    fn keep_nearest<S: Simd>(&mut self, painter: &Painter<'_, S>, pixels: &[(usize, usize)]) {
        let (len, width) = (self.transmittance.len(), painter.view.settings.width);
        let (mut is_wanted, mut cursors, mut total) = (vec![0.0; len + MAX_LANES], vec![0; len], 0);
        for &(place, count) in pixels {
            (is_wanted[place], cursors[place], total) = (1.0, total, total + count);
        }
        let (mut fragments, sharpness) =
            (vec![Fragment::default(); total], painter.splat(self.softness.sharpness));
        let rows =
            self.first_row + pixels[0].0 / width..self.first_row + pixels[pixels.len() - 1].0 / width + 1;
        painter.for_each_face(
            self.ids,
            rows,
            #[inline(always)]
            |id, face, area| {
                painter.for_each_run(
                    area,
                    #[inline(always)]
                    |run| {
                        let place = run.place - self.first_row * width;
                        let is_wanted =
                            Lanes::load(painter.simd, &is_wanted[place..]).is_positive() & run.in_area;
                        if is_wanted.bits() == 0 {
                            return;
                        }
                        let coverage = Coverage::new(face, run.pixel, sharpness, &painter.rules);
                        let (depths, transmittance) =
                            (coverage.depth.to_array(), coverage.transmittance.to_array());
                        for lane in set_bits((is_wanted & coverage.is_kept).bits()) {
                            let key = u64::from(depths[lane].to_bits()) << 32 | u64::from(id);
                            fragments[cursors[place + lane]] =
                                Fragment { key, transmittance: transmittance[lane] };
                            cursors[place + lane] += 1;
                        }
                    },
                );
            },
        );

        let least = (-MAX_OPTICAL_DEPTH).exp();
        for &(place, count) in pixels {
            let own = &mut fragments[cursors[place] - count..cursors[place]];
            let (nearer, last, _) =
                own.select_nth_unstable_by_key(self.softness.limit - 1, |fragment| fragment.key);
            self.transmittance[place] = nearer.iter().fold(last.transmittance, |transmittance, fragment| {
                least.max(transmittance * fragment.transmittance)
            });
            (self.last_depths[place], self.last_faces[place]) =
                (f32::from_bits((last.key >> 32) as u32), last.key as u32);
        }
    }
}

/// The backward pass over the faces from `first` on.
struct Gradients<'a> {
    softness: Softness,
    weights: &'a [f32],
    last_depths: &'a [f32],
    last_faces: &'a [u32],
    first: usize,
    gradients: &'a mut [[f32; OUTLINE_LEN]],
}

impl Job for Gradients<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, painter: &Painter<'_, S>) {
        let (simd, zero, sharpness) =
            (painter.simd, painter.splat(0.0), painter.splat(self.softness.sharpness));
        let ids = Vec::from_iter((self.first as u32..).take(self.gradients.len()));
        painter.for_each_face(
            &ids,
            0..usize::MAX,
            #[inline(always)]
            |id, face, area| {
                let mut sums = [Vector2::new(zero, zero); 4];
                painter.for_each_run(
                    area,
                    #[inline(always)]
                    |run| {
                        let weights =
                            Lanes::load_padded(simd, &self.weights[run.place..]).keep_if(run.in_area, 0.0);
                        if (!weights.equals(zero)).bits() == 0 {
                            return;
                        }
                        let coverage = Coverage::new(face, run.pixel, sharpness, &painter.rules);
                        let last = Lanes::load_padded(simd, &self.last_depths[run.place..]);
                        let mut weights =
                            weights.keep_if(coverage.is_kept & coverage.depth.at_most(last), 0.0).to_array();
                        for lane in set_bits((coverage.depth.equals(last) & run.in_area).bits()) {
                            weights[lane] *= f32::from(id <= self.last_faces[run.place + lane]);
                        }
                        let gradients =
                            coverage.gradients(face, run.pixel, Lanes::load(simd, &weights), &painter.rules);
                        for (sum, gradient) in sums.iter_mut().zip(gradients) {
                            *sum = *sum + gradient;
                        }
                    },
                );
                for (gradient, sum) in
                    self.gradients[id as usize - self.first].as_chunks_mut().0.iter_mut().zip(sums)
                {
                    *gradient = [sum.x.sum(), sum.y.sum()];
                }
            },
        );
    }
}
