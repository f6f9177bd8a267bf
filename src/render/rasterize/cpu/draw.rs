//! Draws the shapes of one band. Small shapes are drawn side by side, one in each SIMD lane; a large
//! one has all the lanes, each on a pixel of its own.

use std::hint::select_unpredictable;

use pulp::{Arch, Simd, WithSimd};

use super::layers::{BLOCK, Layers, ManyLayers, OneLayer, keys_per_pixel, place};
use super::{AHEAD, ShapeReader, Spread, View, padded};
use crate::device::Buffer;
use crate::math::{Lanes, MAX_LANES, Real, Vector2, set_bits};
use crate::render::rasterize::Shape;
use crate::render::rasterize::rules::{Bounds, Rules};
use crate::{Device, Result};

/// The most pixels in the bounds of a shape that counts as small.
const SMALL: f32 = 16.0;
/// From this many on, a shape is worth a loop of its own.
const HUGE: f32 = 512.0;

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
    let (width, layers) = (view.settings.width, view.settings.layers);
    let len = (nearest.len() / (width * layers)).next_multiple_of(BLOCK)
        * width.next_multiple_of(BLOCK)
        * keys_per_pixel(layers);
    // A cache line is spare, to align the blocks.
    let mut scratch = Buffer::new(device, 2 * len + 16)?;
    let words = scratch.host_mut();
    let skip = words.as_ptr().align_offset(64);
    let keys = bytemuck::cast_slice_mut(&mut words[skip..][..2 * len]);
    let first_row = band << view.band_shift;
    match layers {
        1 => Band { view, first_row, ids, layers: OneLayer::new(keys), nearest }.dispatch(arch),
        layers => {
            Band { view, first_row, ids, layers: ManyLayers::new(keys, layers), nearest }.dispatch(arch)
        }
    }
    Ok(())
}

struct Band<'a, P, L> {
    view: View<'a, P>,
    first_row: usize,
    ids: &'a [u32],
    layers: L,
    nearest: &'a mut [u32],
}

struct Specialized<'a, P, L, const CLIPS_NEAR: bool, const BLURS: bool>(Band<'a, P, L>);

impl<P: ShapeReader, L: Layers, const CLIPS_NEAR: bool, const BLURS: bool> WithSimd
    for Specialized<'_, P, L, CLIPS_NEAR, BLURS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rules = self.0.view.rules::<S, CLIPS_NEAR, BLURS>(simd);
        let Band { view, ids, .. } = self.0;
        for (index, group) in ids.chunks(Lanes::<S>::COUNT).enumerate() {
            let later = ids.get(index * Lanes::<S>::COUNT + AHEAD..).unwrap_or_default();
            for &id in later.iter().take(Lanes::<S>::COUNT) {
                view.reader.prefetch_verts(id as usize);
            }
            for &id in later.iter().skip(AHEAD).take(Lanes::<S>::COUNT) {
                view.reader.prefetch(id as usize);
            }
            self.0.draw_group(simd, group, &rules);
        }
        self.0.layers.write(self.0.nearest, self.0.view.settings.width);
    }
}

impl<P: ShapeReader, L: Layers> Band<'_, P, L> {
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

    #[inline(always)]
    fn draw_group<S: Simd>(&mut self, simd: S, group: &[u32], rules: &Rules<Lanes<S>>) {
        let ids = padded::<S>(group);
        let shapes = self.view.reader.load(simd, &ids, rules);
        let Bounds { mut first, mut last } = shapes.bounds(rules);
        first.y = first.y.max(Lanes::splat(simd, self.first_row as f32));
        last.y = last.y.min(Lanes::splat(simd, (self.first_row + (1 << self.view.band_shift) - 1) as f32));
        let is_seen =
            first.y.at_most(last.y) & Lanes::ramp(simd).less(Lanes::splat(simd, group.len() as f32));
        let area = (last.x - first.x + 1.0) * (last.y - first.y + 1.0);
        let (is_small, is_huge) = (area.at_most(area.constant(SMALL)), area.constant(HUGE).at_most(area));

        let (mut pixel, mut is_walking) = (first, is_seen & is_small);
        while is_walking.bits() != 0 {
            let (depth, is_kept) = shapes.depth(rules.pixel_center(pixel.x, pixel.y), rules);
            let in_band = Vector2::new(pixel.x, pixel.y - self.first_row as f32);
            self.layers.insert_each(
                place(in_band, self.view.settings.width),
                depth,
                is_kept & is_walking,
                &ids,
            );
            let wraps = last.x.at_most(pixel.x);
            let next = Vector2::select(
                wraps,
                Vector2::new(first.x, pixel.y + 1.0),
                Vector2::new(pixel.x + 1.0, pixel.y),
            );
            is_walking = is_walking & next.y.at_most(last.y);
            pixel = Vector2::select(is_walking, next, pixel);
        }

        if (is_seen & !is_small).bits() != 0 {
            let (shapes, areas) = (Spread::new(shapes), Areas::new(Bounds { first, last }));
            self.draw_large(simd, &shapes, &areas, &ids, (is_seen & !is_small & !is_huge).bits(), rules);
            for lane in set_bits((is_seen & is_huge).bits()) {
                let (shape, [left, top, right, bottom]) =
                    (shapes.lane(simd, lane, rules), areas.runs::<S>(lane));
                for y in (top..bottom + 1).step_by(Run::<S>::HEIGHT) {
                    for x in (left..right + 1).step_by(Run::<S>::WIDTH) {
                        let run = areas.run(simd, lane, x, y);
                        if P::Shape::<S>::may_cover(
                            &shape,
                            rules.pixel_center(run.pixel.x, run.pixel.y),
                            rules,
                        )
                        .bits()
                            != 0
                        {
                            self.draw_run(&shape, ids[lane], &run, rules);
                        }
                    }
                }
            }
        }
    }

    /// One loop serves all the shapes in `lanes`, since the end of every short loop would be mispredicted.
    #[inline(always)]
    fn draw_large<S: Simd>(
        &mut self,
        simd: S,
        shapes: &Spread,
        areas: &Areas,
        ids: &[u32; MAX_LANES],
        mut lanes: u32,
        rules: &Rules<Lanes<S>>,
    ) {
        let (mut right_by, mut down_by) = (0, 0);
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize % MAX_LANES;
            let [left, top, right, bottom] = areas.runs::<S>(lane);
            let (x, y) = (left + right_by, top + down_by);
            self.draw_run(&shapes.lane(simd, lane, rules), ids[lane], &areas.run(simd, lane, x, y), rules);

            let wraps = x + Run::<S>::WIDTH > right;
            let is_done = wraps & (y + Run::<S>::HEIGHT > bottom);
            right_by = select_unpredictable(wraps, 0, right_by + Run::<S>::WIDTH);
            down_by = select_unpredictable(is_done, 0, down_by + usize::from(wraps) * Run::<S>::HEIGHT);
            lanes &= lanes - u32::from(is_done);
        }
    }

    #[inline(always)]
    fn draw_run<S: Simd>(&mut self, shape: &P::Shape<S>, id: u32, run: &Run<S>, rules: &Rules<Lanes<S>>) {
        let (depth, is_kept) = shape.depth(rules.pixel_center(run.pixel.x, run.pixel.y), rules);
        let (row, pitch) = (run.y - self.first_row, self.view.settings.width.next_multiple_of(BLOCK));
        let start = (row / BLOCK * pitch + run.x / BLOCK * BLOCK + row % BLOCK) * BLOCK + run.x % BLOCK;
        self.layers.insert_run(start, depth, is_kept & run.in_bounds, id);
    }
}

/// A pixel for each lane, from column `x` and row `y` on. They lie side by side in the layers.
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

/// The left, top, right and bottom pixel of each lane's shape.
struct Areas {
    floats: [[f32; MAX_LANES]; 4],
    indices: [[u32; MAX_LANES]; 4],
}

impl Areas {
    #[inline(always)]
    fn new<S: Simd>(Bounds { first, last }: Bounds<Lanes<S>>) -> Self {
        Self {
            floats: [first.x.to_array(), first.y.to_array(), last.x.to_array(), last.y.to_array()],
            indices: [first.x.to_indices(), first.y.to_indices(), last.x.to_indices(), last.y.to_indices()],
        }
    }

    /// One shape's bounds, with the left and top moved to the start of a run.
    #[inline(always)]
    fn runs<S: Simd>(&self, lane: usize) -> [usize; 4] {
        let ([left, top, right, bottom], width, height) = (&self.indices, Run::<S>::WIDTH, Run::<S>::HEIGHT);
        [
            left[lane] as usize / width * width,
            top[lane] as usize / height * height,
            right[lane] as usize,
            bottom[lane] as usize,
        ]
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, lane: usize, x: usize, y: usize) -> Run<S> {
        let (across, down) = const {
            let (mut across, mut down, mut lane) = ([0.0; MAX_LANES], [0.0; MAX_LANES], 0);
            while lane < MAX_LANES {
                (across[lane], down[lane]) =
                    ((lane % Run::<S>::WIDTH) as f32, (lane / Run::<S>::WIDTH) as f32);
                lane += 1;
            }
            (across, down)
        };
        let pixel = Vector2::new(
            Lanes::load(simd, &across) + x as i32 as f32,
            Lanes::load(simd, &down) + y as i32 as f32,
        );
        let [left, top, right, bottom] = &self.floats;
        let in_bounds = Lanes::splat(simd, left[lane]).at_most(pixel.x)
            & Lanes::splat(simd, top[lane]).at_most(pixel.y)
            & pixel.x.at_most(Lanes::splat(simd, right[lane]))
            & pixel.y.at_most(Lanes::splat(simd, bottom[lane]));
        Run { x, y, pixel, in_bounds }
    }
}
