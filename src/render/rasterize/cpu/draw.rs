//! Draws the shapes of one band. The size of a shape's bounding box decides how it uses the SIMD lanes:
//!
//! - Small shapes are drawn side by side, one in each lane.
//! - A large shape has all the lanes, each on its own pixel. The large shapes of a group share one loop.
//! - A huge shape has a loop of its own, which skips the blocks of pixels that it cannot cover or that hide it.
//!
//! Large and huge shapes that face away are drawn last. By then most of them are hidden, and are dropped whole.

use std::hint::select_unpredictable;

use pulp::{Arch, Simd, WithSimd};

use super::layers::{BLOCK, Layers, ManyLayers, OneLayer, keys_per_pixel, place, place_of};
use super::{GROUPS_PER_BATCH, Gathered, ShapeReader, Spread, View, no_values, padded};
use crate::device::{Buffer, WORD};
use crate::math::{Lanes, MAX_LANES, Real, Vector2, set_bits};
use crate::render::rasterize::Shape;
use crate::render::rasterize::rules::{Bounds, Rules};
use crate::render::rasterize::settings::Resolved;
use crate::{Device, Result};

/// The most pixels in the bounds of a shape that counts as small.
const MAX_SMALL_AREA: f32 = 16.0;
/// Each small shape of a group raises the bound on all their areas by this much.
const AREA_PER_SMALL_SHAPE: f32 = 2.0;
/// The fewest pixels in the bounds of a shape that counts as huge.
const MIN_HUGE_AREA: f32 = 512.0;
const CACHE_LINE_BYTES: usize = 64;

/// Draws the shapes `ids` into one band, and writes the nearest at each of its pixels to `nearest`.
pub(super) fn draw<P: ShapeReader>(
    arch: Arch,
    view: View<'_, P>,
    band: usize,
    ids: &[u32],
    nearest: &mut [u32],
    device: &Device,
) -> Result<()> {
    if ids.is_empty() {
        nearest.fill(u32::MAX);
        return Ok(());
    }

    let Resolved { width, layers, .. } = *view.settings;
    let rows = nearest.len() / (width * layers);
    let key_count = rows.next_multiple_of(BLOCK) * width.next_multiple_of(BLOCK) * keys_per_pixel(layers);

    // A key takes two words. One more cache line leaves room to align the blocks.
    let mut scratch = Buffer::new(device, 2 * key_count + CACHE_LINE_BYTES / WORD)?;
    let words = scratch.host_mut();
    let skip = words.as_ptr().align_offset(CACHE_LINE_BYTES);
    let keys = bytemuck::cast_slice_mut(&mut words[skip..][..2 * key_count]);

    let first_row = band << view.band_shift;
    match layers {
        1 => Band { view, first_row, ids, layers: OneLayer::new(keys), nearest }.dispatch(arch),
        layers => {
            Band { view, first_row, ids, layers: ManyLayers::new(keys, layers), nearest }.dispatch(arch)
        }
    }
    Ok(())
}

/// One band while it is drawn: its shapes `ids`, its depth buffer `layers` and its output `nearest`.
struct Band<'a, P, L> {
    view: View<'a, P>,
    first_row: usize,
    ids: &'a [u32],
    layers: L,
    nearest: &'a mut [u32],
}

/// The SIMD job that draws a band, compiled separately with and without the near clip and the blur.
struct Specialized<'a, P, L, const CLIPS_NEAR: bool, const BLURS: bool>(Band<'a, P, L>);

impl<P: ShapeReader, L: Layers, const CLIPS_NEAR: bool, const BLURS: bool> WithSimd
    for Specialized<'_, P, L, CLIPS_NEAR, BLURS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rules = self.0.view.rules::<S, CLIPS_NEAR, BLURS>(simd);
        let Band { view, ids, .. } = self.0;
        let batch_len = GROUPS_PER_BATCH * Lanes::<S>::COUNT;
        let mut gathered = [no_values(simd); GROUPS_PER_BATCH];
        let mut postponed = Vec::new();
        for is_last_pass in [false, true] {
            let earlier_postponed = std::mem::take(&mut postponed);
            let ids = if is_last_pass { &earlier_postponed } else { ids };
            for (index, batch) in ids.chunks(batch_len).enumerate() {
                for (group, values) in batch.chunks(Lanes::<S>::COUNT).zip(&mut gathered) {
                    view.reader.gather(simd, &padded::<S>(group), values);
                }
                let mut next_groups =
                    ids.get((index + 1) * batch_len..).unwrap_or_default().chunks_exact(Lanes::<S>::COUNT);
                for (group, values) in batch.chunks(Lanes::<S>::COUNT).zip(&gathered) {
                    if let Some(next) = next_groups.next() {
                        next.iter().for_each(|&id| view.reader.prefetch(id as usize));
                    }
                    self.0.draw_group(simd, group, values, &rules, (!is_last_pass).then_some(&mut postponed));
                }
            }
        }
        self.0.layers.write(self.0.nearest, self.0.view.settings.width);
    }
}

impl<P: ShapeReader, L: Layers> Band<'_, P, L> {
    /// Draws the band with the version of the code that its settings need.
    fn dispatch(self, arch: Arch) {
        if const { !P::HAS_EDGES } {
            return arch.dispatch(Specialized::<P, L, false, false>(self));
        }
        match (self.view.settings.z_clip.is_some(), self.view.settings.blur_radius > 0.0) {
            (false, false) => arch.dispatch(Specialized::<P, L, false, false>(self)),
            (false, true) => arch.dispatch(Specialized::<P, L, false, true>(self)),
            (true, false) => arch.dispatch(Specialized::<P, L, true, false>(self)),
            (true, true) => arch.dispatch(Specialized::<P, L, true, true>(self)),
        }
    }

    /// Sets up one shape in each lane, and draws them. Those that face away and are not small go to `postponed` instead. Without
    /// that list, they are drawn unless they are hidden.
    #[inline(always)]
    fn draw_group<S: Simd>(
        &mut self,
        simd: S,
        group: &[u32],
        values: &Gathered<S>,
        rules: &Rules<Lanes<S>>,
        postponed: Option<&mut Vec<u32>>,
    ) {
        let ids = padded::<S>(group);
        let shapes = P::set_up(values, rules);

        // Clip the bounds to this band.
        let Bounds { mut first, mut last } = shapes.bounds(rules);
        first.y = first.y.max(Lanes::splat(simd, self.first_row as f32));
        last.y = last.y.min(Lanes::splat(simd, (self.first_row + (1 << self.view.band_shift) - 1) as f32));
        let is_seen =
            first.y.at_most(last.y) & Lanes::ramp(simd).less(Lanes::splat(simd, group.len() as f32));
        let area = (last.x - first.x + 1.0) * (last.y - first.y + 1.0);
        // All lanes wait for the largest of the small shapes, so the fewer there are, the smaller they must be.
        let may_be_small = (is_seen & area.at_most(area.constant(MAX_SMALL_AREA))).bits().count_ones();
        let is_small =
            area.at_most(area.constant(MAX_SMALL_AREA.min(AREA_PER_SMALL_SHAPE * may_be_small as f32)));
        let is_huge = area.constant(MIN_HUGE_AREA).at_most(area);

        // Each lane scans the bounds of its own small shape, row by row.
        let mut pixel = first;
        let mut is_walking = is_seen & is_small;
        while is_walking.bits() != 0 {
            let (depth, is_kept) = shapes.depth(rules.pixel_center(pixel.x, pixel.y), rules);
            let in_band = Vector2::new(pixel.x, pixel.y - self.first_row as f32);
            let places = place(in_band, self.view.settings.width);
            self.layers.insert_each(places, depth, is_kept & is_walking, &ids);

            let wraps = last.x.at_most(pixel.x);
            let next = Vector2::select(
                wraps,
                Vector2::new(first.x, pixel.y + 1.0),
                Vector2::new(pixel.x + 1.0, pixel.y),
            );
            is_walking = is_walking & next.y.at_most(last.y);
            pixel = Vector2::select(is_walking, next, pixel);
        }

        let mut rest = (is_seen & !is_small).bits();
        if rest == 0 {
            return;
        }
        let areas = Areas::new(Bounds { first, last });
        match postponed {
            Some(postponed) if L::CAN_HIDE => {
                let facing_away = rest & shapes.faces_away(rules).bits();
                postponed.extend(set_bits(facing_away).map(|lane| ids[lane]));
                rest &= !facing_away;
            }
            Some(_) => {}
            None => {
                let least_depths = shapes.least_depth(rules);
                for lane in set_bits(rest & !is_huge.bits()) {
                    rest ^=
                        u32::from(self.is_hidden(simd, areas.aligned_bounds(lane), least_depths.lane(lane)))
                            << lane;
                }
            }
        }

        if rest != 0 {
            let shapes = Spread::new(shapes);
            self.draw_large(simd, &shapes, &areas, &ids, rest & !is_huge.bits(), rules);
            for lane in set_bits(rest & is_huge.bits()) {
                self.draw_huge(simd, &shapes.lane(simd, lane, rules), ids[lane], &areas, lane, rules);
            }
        }
    }

    /// Whether everything within these bounds is nearer than `depth`.
    #[inline(always)]
    fn is_hidden<S: Simd>(&self, simd: S, [left, top, right, bottom]: [usize; 4], depth: f32) -> bool {
        let blocks = right / BLOCK - left / BLOCK + 1;
        let mut is_hidden = true;
        for row in top / BLOCK..bottom / BLOCK + 1 {
            is_hidden &=
                self.layers.hides(simd, self.place_of(left / BLOCK * BLOCK, row * BLOCK), blocks, depth);
        }
        is_hidden
    }

    /// Draws the shape whose bounds are in `lane` of `areas`, a block of the depth buffer at a time.
    #[inline(always)]
    fn draw_huge<S: Simd>(
        &mut self,
        simd: S,
        shape: &P::Shape<S>,
        id: u32,
        areas: &Areas<S>,
        lane: usize,
        rules: &Rules<Lanes<S>>,
    ) {
        let [left, top, right, bottom] = areas.aligned_bounds(lane);
        let least_depth = shape.least_depth(rules).lane(0);
        let to_last = (BLOCK - 1) as f32;
        for y in (top / BLOCK * BLOCK..bottom + 1).step_by(BLOCK) {
            for first_x in (left / BLOCK * BLOCK..right + 1).step_by(BLOCK * Lanes::<S>::COUNT) {
                // Each lane tests one block of this row of blocks.
                let columns = Lanes::ramp(simd) * BLOCK as f32 + first_x as i32 as f32;
                let row = Lanes::splat(simd, y as i32 as f32);
                let corners =
                    [rules.pixel_center(columns, row), rules.pixel_center(columns + to_last, row + to_last)];
                let is_within = columns.at_most(Lanes::splat(simd, right as i32 as f32));

                for block in set_bits((shape.may_touch(corners, rules) & is_within).bits()) {
                    let x = first_x + BLOCK * block;
                    if self.layers.hides(simd, self.place_of(x, y), 1, least_depth) {
                        continue;
                    }
                    for run in 0..BLOCK * BLOCK / Lanes::<S>::COUNT {
                        let pixel = run * Lanes::<S>::COUNT;
                        self.draw_run(
                            shape,
                            id,
                            &areas.run(simd, lane, x + pixel % BLOCK, y + pixel / BLOCK),
                            rules,
                        );
                    }
                }
            }
        }
    }

    /// Draws the shapes whose bits are set in `lanes`, a run at a time. One loop serves them all, because the
    /// exit of a short loop for each shape would be mispredicted.
    #[inline(always)]
    fn draw_large<S: Simd>(
        &mut self,
        simd: S,
        shapes: &Spread<S>,
        areas: &Areas<S>,
        ids: &[u32; MAX_LANES],
        mut lanes: u32,
        rules: &Rules<Lanes<S>>,
    ) {
        // The offset of the next run within the bounds of the current shape.
        let (mut right_by, mut down_by) = (0, 0);
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize % MAX_LANES;
            let [left, top, right, bottom] = areas.aligned_bounds(lane);
            let (x, y) = (left + right_by, top + down_by);
            self.draw_run(&shapes.lane(simd, lane, rules), ids[lane], &areas.run(simd, lane, x, y), rules);

            let wraps = x + Run::<S>::WIDTH > right;
            let is_done = wraps & (y + Run::<S>::HEIGHT > bottom);
            right_by = select_unpredictable(wraps, 0, right_by + Run::<S>::WIDTH);
            down_by = select_unpredictable(is_done, 0, down_by + usize::from(wraps) * Run::<S>::HEIGHT);
            // This clears the lowest bit, and so moves on to the next shape, only if this one is done.
            lanes &= lanes - u32::from(is_done);
        }
    }

    /// Tests one shape against a run of pixels, and inserts it where it is kept.
    #[inline(always)]
    fn draw_run<S: Simd>(&mut self, shape: &P::Shape<S>, id: u32, run: &Run<S>, rules: &Rules<Lanes<S>>) {
        let (depth, is_kept) = shape.depth(rules.pixel_center(run.pixel.x, run.pixel.y), rules);
        self.layers.insert_run(self.place_of(run.x, run.y), depth, is_kept & run.in_bounds, id);
    }

    /// The [`place`] of a pixel of the image, in integers.
    #[inline(always)]
    fn place_of(&self, x: usize, y: usize) -> usize {
        place_of(x, y - self.first_row, self.view.settings.width)
    }
}

/// A small rectangle with one pixel for each lane, whose top left is column `x` and row `y`. It lies within one
/// block of the depth buffer, where its pixels are consecutive.
struct Run<S: Simd> {
    x: usize,
    y: usize,
    pixel: Vector2<Lanes<S>>,
    in_bounds: <Lanes<S> as Real>::Mask,
}

impl<S: Simd> Run<S> {
    const WIDTH: usize = if Lanes::<S>::COUNT < BLOCK { Lanes::<S>::COUNT } else { BLOCK };
    const HEIGHT: usize = Lanes::<S>::COUNT / Self::WIDTH;
}

/// The left, top, right and bottom pixel of each lane's shape, both as floats and as integers.
struct Areas<S: Simd> {
    floats: [Lanes<S>; 4],
    indices: [[u32; MAX_LANES]; 4],
}

impl<S: Simd> Areas<S> {
    #[inline(always)]
    fn new(Bounds { first, last }: Bounds<Lanes<S>>) -> Self {
        Self {
            floats: [first.x, first.y, last.x, last.y],
            indices: [first.x.to_indices(), first.y.to_indices(), last.x.to_indices(), last.y.to_indices()],
        }
    }

    /// One shape's bounds, with the left and top moved to the start of a run.
    #[inline(always)]
    fn aligned_bounds(&self, lane: usize) -> [usize; 4] {
        let [left, top, right, bottom] = &self.indices;
        let (width, height) = (Run::<S>::WIDTH, Run::<S>::HEIGHT);
        [
            left[lane] as usize / width * width,
            top[lane] as usize / height * height,
            right[lane] as usize,
            bottom[lane] as usize,
        ]
    }

    /// The run at column `x` and row `y`, masked by the bounds of the shape in `lane`.
    #[inline(always)]
    fn run(&self, simd: S, lane: usize, x: usize, y: usize) -> Run<S> {
        // Each lane's offset within a run.
        let (across, down) = const {
            let mut across = [0.0; MAX_LANES];
            let mut down = [0.0; MAX_LANES];
            let mut lane = 0;
            while lane < MAX_LANES {
                across[lane] = (lane % Run::<S>::WIDTH) as f32;
                down[lane] = (lane / Run::<S>::WIDTH) as f32;
                lane += 1;
            }
            (across, down)
        };
        let pixel = Vector2::new(
            Lanes::load(simd, &across) + x as i32 as f32,
            Lanes::load(simd, &down) + y as i32 as f32,
        );
        let [left, top, right, bottom] = &self.floats;
        let in_bounds = Lanes::splat(simd, left.lane(lane)).at_most(pixel.x)
            & Lanes::splat(simd, top.lane(lane)).at_most(pixel.y)
            & pixel.x.at_most(Lanes::splat(simd, right.lane(lane)))
            & pixel.y.at_most(Lanes::splat(simd, bottom.lane(lane)));
        Run { x, y, pixel, in_bounds }
    }
}
