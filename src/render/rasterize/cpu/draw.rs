//! Draws the shapes of one band. Small shapes are drawn side by side, one in each SIMD lane; a large
//! one has all the lanes, each on a pixel of its own.

use std::hint::select_unpredictable;

use pulp::{Arch, Simd, WithSimd};

use super::layers::{BLOCK, Layers, ManyLayers, OneLayer, key, place};
use super::{AHEAD, Source, Spread, View};
use crate::device::Buffer;
use crate::math::{Lanes, MAX_LANES, Real, Vector2, set_bits};
use crate::render::rasterize::Shape;
use crate::render::rasterize::rules::{Bounds, Rules};
use crate::{Device, Result};

/// The most pixels in the bounds of a shape that counts as small.
const SMALL: f32 = 16.0;

pub(super) fn draw<P: Source>(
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
    let len =
        (nearest.len() / (width * layers)).next_multiple_of(BLOCK) * width.next_multiple_of(BLOCK) * layers;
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

struct Specialized<'a, P, L, const CUTS: bool, const BLURS: bool>(Band<'a, P, L>);

impl<P: Source, L: Layers, const CUTS: bool, const BLURS: bool> WithSimd
    for Specialized<'_, P, L, CUTS, BLURS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rules = self.0.view.rules::<S, CUTS, BLURS>(simd);
        let Band { view, ids, .. } = self.0;
        for (index, group) in ids.chunks(Lanes::<S>::COUNT).enumerate() {
            let later = ids.get(index * Lanes::<S>::COUNT + AHEAD..).unwrap_or_default();
            for &id in later.iter().take(Lanes::<S>::COUNT) {
                view.source.prefetch_verts(id as usize);
            }
            for &id in later.iter().skip(AHEAD).take(Lanes::<S>::COUNT) {
                view.source.prefetch(id as usize);
            }
            self.0.draw_group(simd, group, &rules);
        }
        self.0.layers.write(self.0.nearest, self.0.view.settings.width);
    }
}

impl<P: Source, L: Layers> Band<'_, P, L> {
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
        let mut ids = [0; MAX_LANES];
        ids.iter_mut().zip(group).for_each(|(id, own)| *id = *own);
        let shapes = self.view.source.load(simd, group.iter().map(|&id| id as usize), rules);
        let Bounds { mut first, mut last } = shapes.bounds(rules);
        first.y = first.y.max(Lanes::splat(simd, self.first_row as f32));
        last.y = last.y.min(Lanes::splat(simd, (self.first_row + (1 << self.view.band_shift) - 1) as f32));
        let (is_seen, area) = (first.y.at_most(last.y), (last.x - first.x + 1.0) * (last.y - first.y + 1.0));
        let is_small = area.at_most(Lanes::splat(simd, SMALL));

        let (mut pixel, mut is_walking) = (first, is_seen & is_small);
        while is_walking.bits() != 0 {
            let (depth, is_kept) = shapes.depth(rules.pixel_center(pixel.x, pixel.y), rules);
            let in_band = Vector2::new(pixel.x, pixel.y - self.first_row as f32);
            let (places, depths) = (place(in_band, self.view.settings.width).to_indices(), depth.to_array());
            for lane in set_bits((is_kept & is_walking).bits()) {
                self.layers.insert(places[lane] as usize, key(depths[lane], ids[lane]));
            }
            let wraps = last.x.at_most(pixel.x);
            pixel = Vector2::select(
                wraps,
                Vector2::new(first.x, pixel.y + 1.0),
                Vector2::new(pixel.x + 1.0, pixel.y),
            );
            is_walking = is_walking & pixel.y.at_most(last.y);
        }

        let large = (is_seen & !is_small).bits();
        if large != 0 {
            self.draw_large(simd, &Spread::new(shapes), &ids, large, Bounds { first, last }, rules);
        }
    }

    /// Covers the bounds of each shape in `lanes` with runs of pixels that lie side by side in the layers.
    #[inline(always)]
    fn draw_large<S: Simd>(
        &mut self,
        simd: S,
        shapes: &Spread,
        ids: &[u32; MAX_LANES],
        mut lanes: u32,
        Bounds { first, last }: Bounds<Lanes<S>>,
        rules: &Rules<Lanes<S>>,
    ) {
        let limits = [first.x.to_array(), first.y.to_array(), last.x.to_array(), last.y.to_array()];
        let [left, top, right, bottom] =
            [first.x.to_indices(), first.y.to_indices(), last.x.to_indices(), last.y.to_indices()];
        let (run_width, pitch) =
            (Lanes::<S>::COUNT.min(BLOCK), self.view.settings.width.next_multiple_of(BLOCK));
        let run_height = Lanes::<S>::COUNT / run_width;
        let down = (Lanes::ramp(simd) * (run_width as f32).recip()).floor();
        let across = Lanes::ramp(simd) - down * run_width as f32;

        // One loop serves all the shapes, since the end of every short loop would be mispredicted.
        let (mut right_by, mut down_by) = (0, 0);
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize % MAX_LANES;
            let x = left[lane] as usize / run_width * run_width + right_by;
            let y = top[lane] as usize / run_height * run_height + down_by;
            let pixel = Vector2::new(across + x as i32 as f32, down + y as i32 as f32);
            let in_bounds = Lanes::splat(simd, limits[0][lane]).at_most(pixel.x)
                & Lanes::splat(simd, limits[1][lane]).at_most(pixel.y)
                & pixel.x.at_most(Lanes::splat(simd, limits[2][lane]))
                & pixel.y.at_most(Lanes::splat(simd, limits[3][lane]));
            let shape: P::Shape<S> = shapes.lane(simd, lane, rules);
            let (depth, is_kept) = shape.depth(rules.pixel_center(pixel.x, pixel.y), rules);
            let row = y - self.first_row;
            let start = (row / BLOCK * pitch + x / BLOCK * BLOCK + row % BLOCK) * BLOCK + x % BLOCK;
            self.layers.insert_run(start, depth, is_kept & in_bounds, ids[lane]);

            let wraps = x + run_width > right[lane] as usize;
            let is_done = wraps & (y + run_height > bottom[lane] as usize);
            right_by = select_unpredictable(wraps, 0, right_by + run_width);
            down_by = select_unpredictable(is_done, 0, down_by + usize::from(wraps) * run_height);
            lanes &= lanes - u32::from(is_done);
        }
    }
}
