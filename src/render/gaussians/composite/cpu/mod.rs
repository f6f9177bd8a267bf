//! Compositing on the CPU.
//!
//! A task takes one tile, whose pixels stay in the first-level cache while its splats pass over them. A tile is 8 by 8
//! *blocks* of 4 by 4 pixels, so one `u64` says which blocks a splat touches. The result is the same at any thread count.

mod bin;
mod tile;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{CHANNELS, Grid, Layout, PixelGradients, SPLAT_LEN};
use crate::array::{Array, DType};
use crate::device::{Buffer, host, parallel};
use crate::{Device, Result};
use tile::Tile;

/// The pixels along a side of a block, and of a tile.
const BLOCK_SIDE: usize = 4;
const TILE_SIDE: usize = 8 * BLOCK_SIDE;
/// The most tasks that add up the tiles' moments. Each of them reads every list.
const MAX_SUMMING_TASKS: usize = 8;

type Row = [f32; SPLAT_LEN];

/// One splat in one tile's list.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Entry {
    /// Bit `8 * row + column` is set for each block that the splat may touch.
    blocks: u64,
    /// The key of the splat's depth.
    key: u32,
    splat: u32,
}

/// The splats that each tile shows, from front to back, with exactly the blocks that they change.
pub(super) struct Lists {
    grid: Grid,
    tiles: Vec<Vec<Entry>>,
}

impl Lists {
    /// Makes the lists, and blends `rows` as [`Self::blend`] does. Blending tells which splats are hidden, and those
    /// are not kept.
    pub(super) fn sort_and_blend(layout: &Layout<'_>, rows: &Array) -> Result<(Self, [Array; 2])> {
        let grid = Grid::new(layout, TILE_SIDE);
        let mut tiles = Vec::new();
        host::reserve(&mut tiles, grid.tiles())?;
        let images = Canvas::paint(grid, |canvas| {
            for band in bin::bands(layout, grid) {
                let binned = bin::Binned::new(layout, rows.host(), grid, band)?;
                let blend = |sorter: &mut bin::Sorter, index: usize| {
                    let list = sorter.sorted(&binned, index)?;
                    let kept = canvas.blend(index, rows.host(), list);
                    host::copied(&list[..kept])
                };
                for list in parallel::map_with(binned.tiles(), bin::Sorter::default, blend) {
                    tiles.push(list?);
                }
            }
            Ok(())
        })?;
        Ok((Self { grid, tiles }, images))
    }

    /// The sums of the colours in `rows`, and the transmittance.
    pub(super) fn blend(&self, rows: &Array) -> Result<[Array; 2]> {
        Canvas::paint(self.grid, |canvas| {
            let blend = |(index, list): (usize, &Vec<Entry>)| {
                canvas.blend(index, rows.host(), &mut host::copied(list)?);
                Ok(())
            };
            parallel::map(self.tiles.iter().enumerate(), blend).into_iter().collect()
        })
    }

    /// `[M, 12]`: the moments of each splat.
    pub(super) fn moments(&self, rows: &Array, pixels: &PixelGradients<'_>) -> Result<Array> {
        let (gradients, behind) = (pixels.sums.host::<[f32; CHANNELS]>(), pixels.behind.host::<f32>());
        let of_tile = |(index, list): (usize, &Vec<Entry>)| {
            let mut moments = host::zeros(list.len())?;
            if !list.is_empty() {
                let area = Area::of_tile(self.grid, index);
                let mut tile = Tile::new(&area);
                area.for_each_pixel(|x, y, pixel| tile.set_gradient(x, y, gradients[pixel], behind[pixel]));
                tile.find_moments(rows.host(), list, pixels.wants_absolute, &mut moments);
            }
            Ok(moments)
        };
        let of_tiles: Vec<Vec<Row>> =
            parallel::map(self.tiles.iter().enumerate(), of_tile).into_iter().collect::<Result<_>>()?;

        // Each task owns a range of the splats, and adds their tiles' moments in the order of the tiles.
        let mut totals = Buffer::new(rows.device(), rows.len())?;
        let all: &mut [Row] = bytemuck::cast_slice_mut(totals.host_mut());
        let share = all.len().div_ceil(parallel::threads().min(MAX_SUMMING_TASKS)).max(1);
        parallel::map(all.chunks_mut(share).enumerate(), |(task, own)| {
            own.fill([0.0; SPLAT_LEN]);
            let mut elsewhere = [0.0; SPLAT_LEN];
            for (list, moments) in self.tiles.iter().zip(&of_tiles) {
                for (entry, moments) in list.iter().zip(moments) {
                    // Choosing a target is faster than a branch, which could not be predicted.
                    let total = own
                        .get_mut((entry.splat as usize).wrapping_sub(task * share))
                        .unwrap_or(&mut elsewhere);
                    *total = std::array::from_fn(|at| total[at] + moments[at]);
                }
            }
        });
        Ok(Array::new(totals, rows.shape(), DType::F32))
    }
}

/// The pixels of one tile that are inside its image.
struct Area {
    columns: Range<usize>,
    rows: Range<usize>,
    /// The index, among the pixels of all images, of the first one.
    first_pixel: usize,
    image_width: usize,
}

impl Area {
    fn of_tile(grid: Grid, tile: usize) -> Self {
        let image = tile / (grid.rows * grid.columns);
        let (left, top) = (tile % grid.columns * TILE_SIDE, tile / grid.columns % grid.rows * TILE_SIDE);
        Self {
            columns: left..grid.size.width.min(left + TILE_SIDE),
            rows: top..grid.size.height.min(top + TILE_SIDE),
            first_pixel: (image * grid.size.height + top) * grid.size.width + left,
            image_width: grid.size.width,
        }
    }

    /// Calls `visit` with each pixel's column and row in the tile, and its index among the pixels of all images.
    #[inline(always)]
    fn for_each_pixel(&self, mut visit: impl FnMut(usize, usize, usize)) {
        for y in 0..self.rows.len() {
            for x in 0..self.columns.len() {
                visit(x, y, self.first_pixel + y * self.image_width + x);
            }
        }
    }
}

/// The images of one pass, to which many tasks write.
struct Canvas<'a> {
    grid: Grid,
    sums: &'a [[AtomicU32; CHANNELS]],
    transmittance: &'a [AtomicU32],
}

impl Canvas<'_> {
    /// Returns the sums and the transmittance, after `paint` has blended every tile.
    fn paint(grid: Grid, paint: impl FnOnce(&Canvas<'_>) -> Result<()>) -> Result<[Array; 2]> {
        let (sums_shape, shape) = grid.shapes();
        let mut sums = Buffer::new(&Device::cpu(), sums_shape.iter().product())?;
        let mut transmittance = Buffer::new(&Device::cpu(), shape.iter().product())?;
        paint(&Canvas {
            grid,
            sums: parallel::shared(sums.host_mut()).as_chunks().0,
            transmittance: parallel::shared(transmittance.host_mut()),
        })?;
        Ok([Array::new(sums, &sums_shape, DType::F32), Array::new(transmittance, &shape, DType::F32)])
    }

    /// Blends one tile. It moves the entries that show to the front of `list`, and returns their number.
    fn blend(&self, index: usize, rows: &[Row], list: &mut [Entry]) -> usize {
        let area = Area::of_tile(self.grid, index);
        let mut tile = Tile::new(&area);
        let kept = tile.blend(rows, list);
        area.for_each_pixel(|x, y, pixel| {
            let (sums, transmittance) = tile.result(x, y);
            self.transmittance[pixel].store(transmittance.to_bits(), Ordering::Relaxed);
            for (word, sum) in self.sums[pixel].iter().zip(sums) {
                word.store(sum.to_bits(), Ordering::Relaxed);
            }
        });
        kept
    }
}

/// The blocks of a tile in these columns and rows of blocks, each given by its first and its last.
#[inline(always)]
fn blocks_within([left, right]: [usize; 2], [top, bottom]: [usize; 2]) -> u64 {
    let one_row = (2u64 << right) - (1 << left);
    let rows = (u64::MAX << (8 * top)) & (u64::MAX >> (56 - 8 * bottom));
    (one_row * 0x0101_0101_0101_0101) & rows
}
