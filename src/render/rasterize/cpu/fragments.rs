//! The values of the fragments of one sharp layer, which is the commonest case.
//!
//! The formula `mesh_fragments` gives the same values, and their gradients. It sets a face up anew for each fragment.
//! Here the faces of a run of pixels stay set up for as long as the next runs show the same ones.

use pulp::{Arch, Simd, WithSimd};

use super::{Faces, ShapeReader, View};
use crate::Result;
use crate::array::{Array, DType};
use crate::device::{Buffer, parallel};
use crate::math::{Lanes, MAX_LANES, Real};
use crate::render::rasterize::settings::Resolved;
use crate::render::rasterize::{Scene, Shapes};
use crate::structures::Topology;

const PIXELS_PER_TASK: usize = 1 << 13;
/// Every value of an empty pixel.
const EMPTY: f32 = -1.0;

/// Whether [`values`] serves these settings.
pub(in crate::render::rasterize) fn is_supported(settings: &Resolved) -> bool {
    settings.layers == 1
        && settings.blur_radius == 0.0
        && settings.z_clip.is_none()
        && settings.width >= MAX_LANES
}

/// The depths, barycentrics and distances of the faces in `pix_to_face [N, H, W, 1]`, in arrays of these `shapes`. The
/// depths and the distances are not computed if their shapes are empty.
pub(in crate::render::rasterize) fn values(
    scene: Scene<'_>,
    topology: &Topology,
    pix_to_face: &Array,
    shapes: [&[usize]; 3],
) -> Result<[Array; 3]> {
    let Resolved { width, height, .. } = *scene.settings;
    // The faces have been chosen, so none is culled here for being single-sided.
    let scene = Scene { shapes: Shapes::Faces(topology, None), ..scene };
    let [depths, barycentrics, distances] =
        shapes.map(|shape| Buffer::new(&scene.views.device, shape.iter().product()));
    let mut buffers = [depths?, barycentrics?, distances?];

    let rows_per_task = PIXELS_PER_TASK.div_ceil(width);
    let mut rest = Outputs(buffers.each_mut().map(Buffer::host_mut));
    let mut tasks = Vec::new();
    for (image, ids) in pix_to_face.host::<u32>().chunks(height * width).enumerate() {
        let view =
            View { reader: Faces::new(scene, topology, image), settings: scene.settings, band_shift: 0 };
        for (ids, first_row) in ids.chunks(rows_per_task * width).zip((0..).step_by(rows_per_task)) {
            tasks.push(Rows { view, first_row, ids, outputs: rest.split_off(ids.len()) });
        }
    }
    parallel::map(tasks, |rows| match rows.outputs.0[2].is_empty() {
        true => Arch::new().dispatch(Specialized::<false>(rows)),
        false => Arch::new().dispatch(Specialized::<true>(rows)),
    });

    let mut shapes = shapes.into_iter();
    Ok(buffers.map(|buffer| Array::new(buffer, shapes.next().unwrap_or_default(), DType::F32)))
}

/// The depths, barycentrics and distances of some pixels. An output that is not wanted is empty.
struct Outputs<'a>([&'a mut [u32]; 3]);

impl Outputs<'_> {
    /// The number of values that a pixel has in each.
    const WIDTHS: [usize; 3] = [1, 3, 1];

    /// Takes the part that belongs to the first `pixels`.
    #[inline(always)]
    fn split_off(&mut self, pixels: usize) -> Self {
        let mut taken = Self(Default::default());
        for output in 0..3 {
            taken.0[output] =
                self.0[output].split_off_mut(..pixels * Self::WIDTHS[output]).unwrap_or_default();
        }
        taken
    }

    /// Writes one output of a run of pixels, if that output is wanted.
    #[inline(always)]
    fn store<S: Simd, const N: usize>(&mut self, output: usize, column: usize, values: [Lanes<S>; N]) {
        if let Some(target) = self.0[output].get_mut(N * column..N * (column + Lanes::<S>::COUNT)) {
            Lanes::store_rows(values, target);
        }
    }
}

/// One task: some rows of one image.
struct Rows<'a> {
    view: View<'a, Faces<'a>>,
    first_row: usize,
    ids: &'a [u32],
    outputs: Outputs<'a>,
}

/// The SIMD job for some rows, compiled with and without the distances.
struct Specialized<'a, const HAS_DISTANCES: bool>(Rows<'a>);

impl<const HAS_DISTANCES: bool> WithSimd for Specialized<'_, HAS_DISTANCES> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Rows { view, first_row, ids, mut outputs } = self.0;
        let rules = view.rules::<S, false, false>(simd);
        let width = view.settings.width;
        let empty = Lanes::splat(simd, EMPTY);

        let mut next_rows = ids.chunks(width).skip(1).filter(|_| view.reader.is_large());
        for (ids, row) in ids.chunks(width).zip(first_row..) {
            let next_row = next_rows.next().unwrap_or_default();
            let mut outputs = outputs.split_off(width);
            // The last run moves back to end with the row, and so computes some pixels again.
            let start_at = |column: usize| column.min(width - Lanes::<S>::COUNT);
            let mut column = 0;
            while column < width {
                let run = Run::at(simd, ids, start_at(column));
                if run.is_covered.bits() == 0 {
                    outputs.store(0, start_at(column), [empty]);
                    outputs.store(1, start_at(column), [empty; 3]);
                    outputs.store(2, start_at(column), [empty]);
                    column += Lanes::<S>::COUNT;
                    continue;
                }

                if let Some(below) = next_row.get(column..column + Lanes::<S>::COUNT) {
                    below.iter().for_each(|&id| view.reader.prefetch(id.cast_signed().max(0) as usize));
                }
                let faces = view.reader.load(simd, &run.faces(), &rules);
                loop {
                    let start = start_at(column);
                    let columns = Lanes::ramp(simd) + start as i32 as f32;
                    let centers = rules.pixel_center(columns, Lanes::splat(simd, row as i32 as f32));
                    let sample = faces.sample(centers, &rules);
                    let [a, b, c] = sample.barycentrics;
                    outputs.store(0, start, [run.where_covered(sample.depth)]);
                    outputs.store(
                        1,
                        start,
                        [run.where_covered(a), run.where_covered(b), run.where_covered(c)],
                    );
                    if HAS_DISTANCES {
                        outputs.store(2, start, [run.where_covered(sample.distance)]);
                    }

                    column += Lanes::<S>::COUNT;
                    if !run.repeats_at(ids, column) {
                        break;
                    }
                }
            }
        }
    }
}

/// The faces of consecutive pixels, one for each lane.
struct Run<S: Simd> {
    ids: [u32; MAX_LANES],
    is_covered: <Lanes<S> as Real>::Mask,
}

impl<S: Simd> Run<S> {
    #[inline(always)]
    fn at(simd: S, row: &[u32], column: usize) -> Self {
        let mut ids = [0; MAX_LANES];
        ids[..Lanes::<S>::COUNT].copy_from_slice(&row[column..][..Lanes::<S>::COUNT]);
        let mut numbers = [0.0; MAX_LANES];
        (0..Lanes::<S>::COUNT).for_each(|lane| numbers[lane] = ids[lane].cast_signed() as f32);
        Self { ids, is_covered: Lanes::splat(simd, 0.0).at_most(Lanes::load(simd, &numbers)) }
    }

    /// The faces, with one that can be loaded in place of each that is absent.
    #[inline(always)]
    fn faces(&self) -> [u32; MAX_LANES] {
        let mut faces = [0; MAX_LANES];
        (0..Lanes::<S>::COUNT).for_each(|lane| faces[lane] = self.ids[lane].cast_signed().max(0) as u32);
        faces
    }

    #[inline(always)]
    fn where_covered(&self, values: Lanes<S>) -> Lanes<S> {
        values.keep_if(self.is_covered, EMPTY)
    }

    #[inline(always)]
    fn repeats_at(&self, row: &[u32], column: usize) -> bool {
        row.get(column..column + Lanes::<S>::COUNT) == Some(&self.ids[..Lanes::<S>::COUNT])
    }
}
