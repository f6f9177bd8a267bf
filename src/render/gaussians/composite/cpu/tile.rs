//! The SIMD loops that blend splats into one tile, forward and backward.

use std::f32::consts::LOG2_E;

use pulp::{Simd, WithSimd};

use super::{Area, BLOCK_SIDE, Entry, Row, blocks_within};
use crate::device::host;
use crate::math::{Lanes, Real};
use crate::render::gaussians::composite::blend::Blend;
use crate::render::gaussians::composite::{ABSOLUTE, CHANNELS, COLOR, SPLAT_LEN};

const BLOCK_PIXELS: usize = BLOCK_SIDE * BLOCK_SIDE;
/// How many entries ahead a splat's row is asked into the cache.
const PREFETCH_DISTANCE: usize = 8;
/// The blocks that have stopped are noted after this many splats. Noting them at once would make the choice of each
/// splat's blocks wait for the arithmetic of the one before.
const SPLATS_PER_CHECK: usize = 16;

/// The centre of each pixel of a block, from the block's corner.
const PIXEL_X: [f32; BLOCK_PIXELS] =
    [0.5, 1.5, 2.5, 3.5, 0.5, 1.5, 2.5, 3.5, 0.5, 1.5, 2.5, 3.5, 0.5, 1.5, 2.5, 3.5];
const PIXEL_Y: [f32; BLOCK_PIXELS] =
    [0.5, 0.5, 0.5, 0.5, 1.5, 1.5, 1.5, 1.5, 2.5, 2.5, 2.5, 2.5, 3.5, 3.5, 3.5, 3.5];
/// The corner of each column or row of blocks, from the tile's corner.
const BLOCK_CORNERS: [f32; 8] = [0.0, 4.0, 8.0, 12.0, 16.0, 20.0, 24.0, 28.0];

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Block {
    /// It is 0 for pixels outside the image, so that nothing is drawn on them.
    transmittance: [f32; BLOCK_PIXELS],
    /// The sums of the colours in the forward pass, and their gradients in the backward pass.
    channels: [[f32; BLOCK_PIXELS]; CHANNELS],
    /// The argument of [`Blend::falloff_gradient`].
    behind: [f32; BLOCK_PIXELS],
}

/// The pixels of one tile.
pub(super) struct Tile {
    blocks: [Block; 64],
    /// The blocks with a pixel that has not stopped.
    open_blocks: u64,
    corner: [f32; 2],
}

/// The block of the pixel at this column and row of a tile, and its place in that block.
#[inline(always)]
fn locate(x: usize, y: usize) -> (usize, usize) {
    ((y / BLOCK_SIDE * 8 + x / BLOCK_SIDE) % 64, y % BLOCK_SIDE * BLOCK_SIDE + x % BLOCK_SIDE)
}

impl Tile {
    pub(super) fn new(area: &Area) -> Self {
        let mut blocks = [Block::default(); 64];
        area.for_each_pixel(|x, y, _| {
            let (block, pixel) = locate(x, y);
            blocks[block].transmittance[pixel] = 1.0;
        });
        let [columns, rows] = [&area.columns, &area.rows].map(|pixels| [0, (pixels.len() - 1) / BLOCK_SIDE]);
        Self {
            blocks,
            open_blocks: blocks_within(columns, rows),
            corner: [area.columns.start as f32, area.rows.start as f32],
        }
    }

    /// The sums and the transmittance of one pixel.
    #[inline(always)]
    pub(super) fn result(&self, x: usize, y: usize) -> ([f32; CHANNELS], f32) {
        let (block, pixel) = locate(x, y);
        let block = &self.blocks[block];
        (block.channels.each_ref().map(|channel| channel[pixel]), block.transmittance[pixel].abs())
    }

    #[inline(always)]
    pub(super) fn set_gradient(&mut self, x: usize, y: usize, gradient: [f32; CHANNELS], behind: f32) {
        let (block, pixel) = locate(x, y);
        let block = &mut self.blocks[block];
        block.behind[pixel] = behind;
        for (channel, value) in block.channels.iter_mut().zip(gradient) {
            channel[pixel] = value;
        }
    }

    /// Blends the splats of `list`. The entries of those that change a pixel are moved to its front, and narrowed to the
    /// blocks that they change. It returns their number.
    pub(super) fn blend(&mut self, rows: &[Row], list: &mut [Entry]) -> usize {
        pulp::Arch::new().dispatch(Forward { tile: self, rows, list })
    }

    /// Blends the splats of `list` again, and writes the moments of each.
    pub(super) fn find_moments(
        &mut self,
        rows: &[Row],
        list: &[Entry],
        wants_absolute: bool,
        moments: &mut [Row],
    ) {
        match wants_absolute {
            true => pulp::Arch::new().dispatch(Backward::<true> { tile: self, rows, list, moments }),
            false => pulp::Arch::new().dispatch(Backward::<false> { tile: self, rows, list, moments }),
        }
    }
}

/// One splat, in every lane.
struct Splat<S: Simd> {
    /// The mean, from the tile's corner.
    x: Lanes<S>,
    y: Lanes<S>,
    /// The factors of `dx²`, `dx dy` and `dy²` in the power of two by which the splat falls off.
    exponent: [Lanes<S>; 3],
    opacity: Lanes<S>,
    color: [Lanes<S>; CHANNELS],
}

impl<S: Simd> Splat<S> {
    #[inline(always)]
    fn new(simd: S, row: &Row, [left, top]: [f32; 2]) -> Self {
        let [x, y, a, b, c, opacity, red, green, blue, fourth, ..] = *row;
        Self {
            x: Lanes::splat(simd, x - left),
            y: Lanes::splat(simd, y - top),
            exponent: [
                Lanes::splat(simd, -0.5 * LOG2_E * a),
                Lanes::splat(simd, -LOG2_E * b),
                Lanes::splat(simd, -0.5 * LOG2_E * c),
            ],
            opacity: Lanes::splat(simd, opacity),
            color: [
                Lanes::splat(simd, red),
                Lanes::splat(simd, green),
                Lanes::splat(simd, blue),
                Lanes::splat(simd, fourth),
            ],
        }
    }

    /// The offsets to the mean from the pixels of a block, from the pixel `first` on.
    #[inline(always)]
    fn offsets(&self, block: usize, first: usize) -> (Lanes<S>, Lanes<S>) {
        let simd = self.x.simd();
        let dx = self.x - BLOCK_CORNERS[block % 8] - Lanes::load(simd, &PIXEL_X[first..]);
        let dy = self.y - BLOCK_CORNERS[block / 8] - Lanes::load(simd, &PIXEL_Y[first..]);
        (dx, dy)
    }

    #[inline(always)]
    fn blend(&self, dx: Lanes<S>, dy: Lanes<S>, transmittance: Lanes<S>) -> Blend<Lanes<S>> {
        let [xx, xy, yy] = self.exponent;
        let exponent = xx.mul_add(dx, xy * dy).mul_add(dx, yy * dy * dy);
        Blend::new(
            self.opacity * exponent.rough_exp2(),
            exponent.at_most(exponent.constant(0.0)),
            transmittance,
        )
    }
}

/// Removes the lowest block from a set, and returns it.
#[inline(always)]
fn take_block(blocks: &mut u64) -> usize {
    let block = blocks.trailing_zeros() as usize % 64;
    *blocks &= *blocks - 1;
    block
}

struct Forward<'a> {
    tile: &'a mut Tile,
    rows: &'a [Row],
    list: &'a mut [Entry],
}

impl WithSimd for Forward<'_> {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let Self { tile, rows, list } = self;
        let mut kept = 0;
        for start in (0..list.len()).step_by(SPLATS_PER_CHECK) {
            let mut changed = 0;
            for at in start..list.len().min(start + SPLATS_PER_CHECK) {
                let entry = list[at];
                if let Some(later) = list.get(at + PREFETCH_DISTANCE) {
                    host::prefetch(rows, later.splat as usize);
                }
                let blocks = entry.blocks & tile.open_blocks;
                if blocks == 0 {
                    continue;
                }
                let blocks = draw(&Splat::new(simd, &rows[entry.splat as usize], tile.corner), blocks, tile);
                list[kept] = Entry { blocks, ..entry };
                kept += usize::from(blocks != 0);
                changed |= blocks;
            }

            close_stopped_blocks(simd, changed, tile);
            if tile.open_blocks == 0 {
                break;
            }
        }
        kept
    }
}

/// Blends a splat into some blocks, and returns those that it changed.
#[inline(always)]
fn draw<S: Simd>(splat: &Splat<S>, mut blocks: u64, tile: &mut Tile) -> u64 {
    let simd = splat.x.simd();
    let mut changed = 0;
    while blocks != 0 {
        let index = take_block(&mut blocks);
        let block = &mut tile.blocks[index];
        let mut is_hit = Lanes::mask(simd, false);
        for part in 0..BLOCK_PIXELS / Lanes::<S>::COUNT {
            let first = part * Lanes::<S>::COUNT;
            let (dx, dy) = splat.offsets(index, first);
            let blend = splat.blend(dx, dy, Lanes::load(simd, &block.transmittance[first..]));
            blend.transmittance.store(&mut block.transmittance[first..]);
            for (sums, &color) in block.channels.iter_mut().zip(&splat.color) {
                blend.weight.mul_add(color, Lanes::load(simd, &sums[first..])).store(&mut sums[first..]);
            }
            is_hit = is_hit | blend.is_hit;
        }
        changed |= u64::from(is_hit.bits() != 0) << index;
    }
    changed
}

/// Takes those of `blocks` in which every pixel has stopped out of the tile's open ones.
#[inline(always)]
fn close_stopped_blocks<S: Simd>(simd: S, mut blocks: u64, tile: &mut Tile) {
    while blocks != 0 {
        let index = take_block(&mut blocks);
        let mut is_open = Lanes::mask(simd, false);
        for part in tile.blocks[index].transmittance.chunks_exact(Lanes::<S>::COUNT) {
            is_open = is_open | Lanes::load(simd, part).is_positive();
        }
        tile.open_blocks &= !(u64::from(is_open.bits() == 0) << index);
    }
}

struct Backward<'a, const WANTS_ABSOLUTE: bool> {
    tile: &'a mut Tile,
    rows: &'a [Row],
    list: &'a [Entry],
    moments: &'a mut [Row],
}

impl<const WANTS_ABSOLUTE: bool> WithSimd for Backward<'_, WANTS_ABSOLUTE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { tile, rows, list, moments } = self;
        for (at, (entry, moments)) in list.iter().zip(moments).enumerate() {
            if let Some(later) = list.get(at + PREFETCH_DISTANCE) {
                host::prefetch(rows, later.splat as usize);
            }
            let sums =
                sum_moments::<S, WANTS_ABSOLUTE>(simd, &rows[entry.splat as usize], entry.blocks, tile);
            for (moments, sums) in moments.as_chunks_mut::<4>().0.iter_mut().zip(sums.as_chunks::<4>().0) {
                *moments = Lanes::four_sums(sums).to_array();
            }
        }
    }
}

/// Blends a splat into some blocks, and returns each lane's share of its moments.
#[inline(always)]
fn sum_moments<S: Simd, const WANTS_ABSOLUTE: bool>(
    simd: S,
    row: &Row,
    mut blocks: u64,
    tile: &mut Tile,
) -> [Lanes<S>; SPLAT_LEN] {
    let splat = Splat::new(simd, row, tile.corner);
    let [_, _, a, b, c, ..] = *row;
    let mut sums = [Lanes::splat(simd, 0.0); SPLAT_LEN];
    while blocks != 0 {
        let index = take_block(&mut blocks);
        let block = &mut tile.blocks[index];
        for part in 0..BLOCK_PIXELS / Lanes::<S>::COUNT {
            let first = part * Lanes::<S>::COUNT;
            let (dx, dy) = splat.offsets(index, first);
            let blend = splat.blend(dx, dy, Lanes::load(simd, &block.transmittance[first..]));
            blend.transmittance.store(&mut block.transmittance[first..]);

            let mut influence = Lanes::splat(simd, 0.0);
            for channel in 0..CHANNELS {
                let gradient = Lanes::load(simd, &block.channels[channel][first..]);
                influence = gradient.mul_add(splat.color[channel], influence);
                sums[COLOR + channel] = gradient.mul_add(blend.weight, sums[COLOR + channel]);
            }
            let (gradient, behind) =
                blend.falloff_gradient(influence, Lanes::load(simd, &block.behind[first..]));
            behind.store(&mut block.behind[first..]);

            let (along_x, along_y) = (gradient * dx, gradient * dy);
            sums[0] = sums[0] + along_x;
            sums[1] = sums[1] + along_y;
            sums[2] = along_x.mul_add(dx, sums[2]);
            sums[3] = along_x.mul_add(dy, sums[3]);
            sums[4] = along_y.mul_add(dy, sums[4]);
            sums[5] = sums[5] + gradient;
            if WANTS_ABSOLUTE {
                sums[ABSOLUTE] = sums[ABSOLUTE] + (along_x * a + along_y * b).abs();
                sums[ABSOLUTE + 1] = sums[ABSOLUTE + 1] + (along_x * b + along_y * c).abs();
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pixels of one tile of random splats, followed by the splats' moments.
    fn results(arch: pulp::Arch) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(0);
        let scales = [32.0, 32.0, 0.2, 0.01, 0.2, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0];
        let rows: [Row; 40] = std::array::from_fn(|_| scales.map(|scale| scale * (0.1 + 0.9 * rng.f32())));
        let mut list = Vec::from_iter((0..40).map(|splat| Entry { blocks: u64::MAX, key: 0, splat }));
        let area = Area { columns: 0..30, rows: 0..27, first_pixel: 0, image_width: 30 };

        let (mut forward, mut backward) = (Tile::new(&area), Tile::new(&area));
        let kept = arch.dispatch(Forward { tile: &mut forward, rows: &rows, list: &mut list });
        let mut values = Vec::new();
        area.for_each_pixel(|x, y, _| {
            let (sums, transmittance) = forward.result(x, y);
            backward.set_gradient(x, y, [1.0; CHANNELS], sums.iter().sum());
            values.extend(sums.into_iter().chain([transmittance]));
        });
        let mut moments = vec![[0.0; SPLAT_LEN]; kept];
        arch.dispatch(Backward::<true> {
            tile: &mut backward,
            rows: &rows,
            list: &list[..kept],
            moments: &mut moments,
        });
        [&values[..], moments.as_flattened()].concat()
    }

    #[test]
    fn every_instruction_set_blends_as_scalar_code_does() {
        let want = results(pulp::Arch::Scalar);
        for got in crate::simd::instruction_sets().into_iter().map(results) {
            assert_eq!(got.len(), want.len());
            assert!(got.iter().zip(&want).all(|(got, want)| (got - want).abs() <= 1e-3 * (1.0 + want.abs())));
        }
    }
}
