//! Soft silhouettes on the CPU. One face is broadcast to all SIMD lanes, and tested against a run of pixels at a
//! time.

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

/// The number of faces whose gradients one parallel task sums.
const FACES_PER_TASK: usize = 128;
/// Bounds the fragments that are listed at once, to choose the nearest at the pixels that have too many.
const MAX_LISTED: usize = 1 << 16;

/// Fills the three arrays of [`Pixels`], band by band.
pub(super) fn forward(scene: Scene<'_>, topology: &Topology, softness: Softness, outputs: [&mut [u32]; 3]) {
    let arch = Arch::new();
    let settings = scene.settings;
    let band_shift = band_shift(scene, settings.width);

    let images = chunks_of_each(outputs, settings.height * settings.width).enumerate();
    parallel::map(images, |(image, outputs)| {
        let view = View { reader: Faces::new(scene, topology, image), settings, band_shift };
        let bands = chunks_of_each(outputs, settings.width << band_shift);
        view.for_each_band(arch, scene.ids(image), bands, |band, ids, outputs| {
            let [transmittance, last_depths, last_faces] = outputs;
            let [transmittance, last_depths] = [transmittance, last_depths].map(bytemuck::cast_slice_mut);
            let first_row = band << band_shift;
            let job = Band { softness, first_row, ids, transmittance, last_depths, last_faces };
            dispatch(arch, view, job);
        });
    });
}

/// Cuts three slices into chunks of `len`, side by side.
fn chunks_of_each([a, b, c]: [&mut [u32]; 3], len: usize) -> impl Iterator<Item = [&mut [u32]; 3]> {
    a.chunks_mut(len).zip(b.chunks_mut(len)).zip(c.chunks_mut(len)).map(|((a, b), c)| [a, b, c])
}

/// `[items, 8]`: the gradient of each face's outline in each image. `weights` is the gradient of each pixel's
/// optical depth.
pub(super) fn backward(
    scene: Scene<'_>,
    topology: &Topology,
    softness: Softness,
    pixels: &Pixels,
    weights: &Array,
    items: usize,
) -> Result<Array> {
    let Scene { views, settings, .. } = scene;
    let shape = [items, OUTLINE_LEN];
    let mut buffer = Buffer::zeroed(&views.device, checked_len(&shape, &views.device)?)?;

    // Each task owns the output rows of some faces in one image.
    let mut tasks = Vec::new();
    let mut rest: &mut [[f32; OUTLINE_LEN]] = bytemuck::cast_slice_mut(buffer.host_mut());
    for image in 0..views.images {
        let ids = scene.ids(image);
        let (own, later) = rest.split_at_mut(ids.len());
        rest = later;
        let chunks = own.chunks_mut(FACES_PER_TASK).zip(ids.step_by(FACES_PER_TASK));
        tasks.extend(chunks.map(|(gradients, first)| (image, first, gradients)));
    }

    parallel::map(tasks, |(image, first, gradients)| {
        let view = View { reader: Faces::new(scene, topology, image), settings, band_shift: 0 };
        let start = image * settings.height * settings.width;
        let [weights, last_depths] = [weights, &pixels.last_depths].map(|array| &array.host()[start..]);
        let last_faces = &pixels.last_faces.host()[start..];
        let job = Gradients { softness, weights, last_depths, last_faces, first, gradients };
        dispatch(Arch::new(), view, job);
    });
    Ok(Array::new(buffer, &shape, DType::F32))
}

/// A piece of the forward or the backward pass, generic over the instruction set.
trait Job {
    fn run<S: Simd>(self, painter: &Painter<'_, S>);
}

/// Runs a job with the version of the code that this CPU and the near clip need.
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
        let Self(view, job) = self;
        job.run(&Painter { simd, view, rules: view.rules::<S, CLIPS_NEAR, true>(simd) });
    }
}

/// Iterates over the faces of one image, and over the pixels of each face.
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

/// Consecutive pixels of one row, one in each lane.
struct Run<S: Simd> {
    /// The row-major index of the first pixel in its image.
    place: usize,
    /// The pixels' centres in NDC.
    pixel: Vector2<Lanes<S>>,
    in_area: <Lanes<S> as Real>::Mask,
}

impl<S: Simd> Painter<'_, S> {
    /// Visits those of the faces `ids` that may touch `rows`. Faces are set up a group at a time, one in each
    /// lane, and each is then broadcast to all lanes.
    #[inline(always)]
    fn for_each_face(
        &self,
        ids: &[u32],
        rows: Range<usize>,
        mut visit: impl FnMut(u32, &Face<Lanes<S>>, Area),
    ) {
        for group in ids.chunks(Lanes::<S>::COUNT) {
            let faces = self.view.reader.load(self.simd, &padded::<S>(group), &self.rules);
            let bounds = faces.bounds(&self.rules);
            let spread = Spread::new(faces);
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

    /// Visits runs that cover an area.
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

/// The forward pass over one band of rows, with its part of each output.
struct Band<'a> {
    softness: Softness,
    first_row: usize,
    ids: &'a [u32],
    transmittance: &'a mut [f32],
    last_depths: &'a mut [f32],
    last_faces: &'a mut [u32],
}

/// One face at one pixel.
#[derive(Clone, Copy, Default)]
struct Fragment {
    /// The bits of the depth above those of the face's index.
    key: u64,
    transmittance: f32,
}

impl Job for Band<'_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, painter: &Painter<'_, S>) {
        let len = self.transmittance.len();
        let width = painter.view.settings.width;
        let sharpness = painter.splat(self.softness.sharpness);
        let min_transmittance = painter.splat((-MAX_OPTICAL_DEPTH).exp());

        // Multiply the transmittances of all faces, and count them. The padding is for runs that pass the last
        // pixel.
        let mut transmittance = vec![1.0; len + MAX_LANES];
        let mut counts = vec![0.0; len + MAX_LANES];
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
                        let is_kept = coverage.is_kept & run.in_area;
                        let place = run.place - self.first_row * width;
                        let (transmittance, counts) = (&mut transmittance[place..], &mut counts[place..]);

                        let factor = coverage.transmittance.keep_if(is_kept, 1.0);
                        let product = Lanes::load(painter.simd, transmittance) * factor;
                        product.max(min_transmittance).store(transmittance);

                        let hits = painter.splat(1.0).keep_if(is_kept, 0.0);
                        (Lanes::load(painter.simd, counts) + hits).store(counts);
                    },
                );
            },
        );
        self.transmittance.copy_from_slice(&transmittance[..len]);
        self.last_depths.fill(f32::MAX);

        // Redo the pixels that have more faces than the limit, in batches that bound the memory.
        let mut crowded = Vec::new();
        let mut listed = 0;
        for (place, &count) in counts[..len].iter().enumerate() {
            let count = count as usize;
            if count <= self.softness.limit {
                continue;
            }
            crowded.push(CrowdedPixel { place, count });
            listed += count;
            if listed >= MAX_LISTED {
                self.keep_nearest(painter, &crowded);
                crowded.clear();
                listed = 0;
            }
        }
        if !crowded.is_empty() {
            self.keep_nearest(painter, &crowded);
        }
    }
}

/// A pixel that more faces touch than may count.
struct CrowdedPixel {
    /// Its row-major index in the band.
    place: usize,
    /// The number of faces that touch it.
    count: usize,
}

impl Band<'_> {
    /// Recomputes some pixels from their nearest faces alone. `pixels` must be in order, and not empty.
    #[inline(always)]
    fn keep_nearest<S: Simd>(&mut self, painter: &Painter<'_, S>, pixels: &[CrowdedPixel]) {
        let len = self.transmittance.len();
        let width = painter.view.settings.width;
        let sharpness = painter.splat(self.softness.sharpness);

        // Give each pixel a range of `fragments`, with a cursor at its start.
        let mut is_wanted = vec![0.0; len + MAX_LANES];
        let mut cursors = vec![0; len];
        let mut total = 0;
        for &CrowdedPixel { place, count } in pixels {
            is_wanted[place] = 1.0;
            cursors[place] = total;
            total += count;
        }

        // List the fragments, by drawing the rows of these pixels again.
        let mut fragments = vec![Fragment::default(); total];
        let top = self.first_row + pixels[0].place / width;
        let bottom = self.first_row + pixels[pixels.len() - 1].place / width;
        painter.for_each_face(
            self.ids,
            top..bottom + 1,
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
                        let depths = coverage.depth.to_array();
                        let transmittance = coverage.transmittance.to_array();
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

        // Select each pixel's nearest fragments, and record the last of them for the backward pass.
        let min_transmittance = (-MAX_OPTICAL_DEPTH).exp();
        for &CrowdedPixel { place, count } in pixels {
            let own = &mut fragments[cursors[place] - count..cursors[place]];
            let (nearer, last, _) =
                own.select_nth_unstable_by_key(self.softness.limit - 1, |fragment| fragment.key);
            let mut transmittance = last.transmittance;
            for fragment in &*nearer {
                transmittance = min_transmittance.max(transmittance * fragment.transmittance);
            }
            self.transmittance[place] = transmittance;
            self.last_depths[place] = f32::from_bits((last.key >> 32) as u32);
            self.last_faces[place] = last.key as u32;
        }
    }
}

/// The backward pass over consecutive faces of one image, from `first` on. Each has a row of `gradients`.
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
        let simd = painter.simd;
        let zero = painter.splat(0.0);
        let sharpness = painter.splat(self.softness.sharpness);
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

                        // The face counts if it is no farther than the pixel's last one. Equal depths go by index.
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

                let row = &mut self.gradients[id as usize - self.first];
                for (gradient, sum) in row.as_chunks_mut().0.iter_mut().zip(sums) {
                    *gradient = [sum.x.sum(), sum.y.sum()];
                }
            },
        );
    }
}
