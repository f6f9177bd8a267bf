//! Products on the CPU: a GEMM micro-kernel that reads its rows in place, without first gathering them.
//!
//! The output columns are split into *panels* that are two SIMD registers wide. A *tile* of six rows of one panel
//! keeps its sums in twelve registers. A *pair* is an entry of the gather table that names a source row. Each sum
//! takes its terms in a fixed order, so results have the same bits at any thread count.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::{MAX_SLAB_ROWS, OuterProducts, Product};
use crate::Result;
use crate::array::{Array, DType, checked_len};
use crate::device::host::prefetch;
use crate::device::{Buffer, parallel};
use crate::math::{Lanes, MAX_LANES};
use crate::simd::{quad_at, transposed};

/// The rows in one tile.
const TILE_HEIGHT: usize = 6;
/// A block of result rows is one task. These bounds give it enough rows to pay for reading each weight matrix, and
/// few enough for its sums to stay in the second-level cache.
const MIN_BLOCK_ROWS: usize = 48;
const MAX_BLOCK_ROWS: usize = 384;
/// Several blocks for each thread balance the load.
const BLOCKS_PER_THREAD: usize = 4;
/// Outer products take this many pairs at a time, so that their rows stay in the first-level cache.
const PAIRS_PER_CHUNK: usize = 64;
/// The rows of outer products are split into about [`WANTED_SLABS`] slabs, of usually at least this many rows.
const MIN_SLAB_ROWS: usize = 4096;
const WANTED_SLABS: usize = 32;

/// One row of a panel.
type Strip<S> = [Lanes<S>; 2];

/// Asks an instruction set for the number of columns in a panel.
struct PanelWidth;

impl WithSimd for PanelWidth {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        2 * Lanes::<S>::COUNT
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> Strip<S> {
    [Lanes::load(simd, values), Lanes::load(simd, &values[Lanes::<S>::COUNT..])]
}

#[inline(always)]
fn store<S: Simd>(strip: Strip<S>, values: &mut [f32]) {
    strip[0].store(values);
    strip[1].store(&mut values[Lanes::<S>::COUNT..]);
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sums: &mut Strip<S>, strip: Strip<S>, factor: f32) {
    let factor = Lanes::splat(simd, factor);
    *sums = [factor.mul_add(strip[0], sums[0]), factor.mul_add(strip[1], sums[1])];
}

/// A unit of allocation that aligns scratch floats to cache lines.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; MAX_LANES]);

/// At least `len` floats.
fn aligned_zeros(len: usize) -> Vec<CacheLine> {
    vec![CacheLine([0.0; MAX_LANES]); len.div_ceil(MAX_LANES)]
}

/// Fills `pairs` with `[source, row]` for each of `rows` that has a source in this column of the table. Each `row` is
/// counted from the start of `rows`.
#[inline(always)]
fn find_pairs(sources: &Array, rows: Range<usize>, column: usize, pairs: &mut Vec<[u32; 2]>) {
    let volume = sources.shape()[1];
    let table = &sources.host::<i32>()[rows.start * volume..rows.end * volume];
    pairs.resize(rows.len(), [0; 2]);

    let mut count = 0;
    for (row, entries) in table.chunks_exact(volume).enumerate() {
        // Entries are missing at random, so a branch would be mispredicted. A missing one is overwritten.
        pairs[count] = [entries[column] as u32, row as u32];
        count += usize::from(entries[column] >= 0);
    }
    pairs.truncate(count);
}

/// Writes the product to `results`, with one task for each block of rows.
pub(super) fn multiply(arch: Arch, product: Product<'_>, results: &mut [f32]) {
    let width = arch.dispatch(PanelWidth);
    let panels = pack_weights(product, width);
    let padded = product.outputs.next_multiple_of(width);

    let rows = results.len() / product.outputs;
    let rows_per_block =
        (rows / (BLOCKS_PER_THREAD * parallel::threads())).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS);
    let tasks = results.chunks_mut(rows_per_block * product.outputs).zip((0..).step_by(rows_per_block));
    let scratch = || (aligned_zeros((rows_per_block + 1) * padded), Vec::new());
    parallel::map_with(tasks, scratch, |(sums, pairs), (results, first)| {
        let panels = bytemuck::cast_slice(&panels);
        let sums = bytemuck::cast_slice_mut(sums);
        arch.dispatch(Block { product, panels, first, results, sums, pairs });
    });
}

/// Repacks the weights as `[K, panels, channels, width]`, so that the micro-kernel reads them in sequence. The
/// matrices are in the order of the table's columns, and their last panel is padded with zeros.
fn pack_weights(product: Product<'_>, width: usize) -> Vec<CacheLine> {
    let Product { table, features, weights, is_transposed, outputs, .. } = product;
    let volume = table.sources.shape()[1];
    let channels = features.shape()[1];
    let weights = weights.host::<f32>();

    let size = outputs.next_multiple_of(width) * channels;
    let mut packed = aligned_zeros(volume * size);
    let matrices = bytemuck::cast_slice_mut::<_, f32>(&mut packed)[..volume * size].chunks_mut(size);
    parallel::map(matrices.enumerate(), |(column, panels)| {
        let offset = if table.is_mirrored { volume - 1 - column } else { column };
        let matrix = &weights[offset * channels * outputs..][..channels * outputs];
        for (panel, first) in panels.chunks_mut(channels * width).zip((0..).step_by(width)) {
            let len = width.min(outputs - first);
            if is_transposed {
                transpose_into(panel, width, &matrix[first * channels..][..len * channels], channels);
            } else {
                for (strip, row) in panel.chunks_exact_mut(width).zip(matrix.chunks_exact(outputs)) {
                    strip[..len].copy_from_slice(&row[first..first + len]);
                }
            }
        }
    });
    packed
}

/// Writes the rows of `source`, which are `channels` long, as the first columns of a panel of this `width`.
fn transpose_into(panel: &mut [f32], width: usize, source: &[f32], channels: usize) {
    let rows = source.len() / channels;
    let (whole_rows, whole_channels) = (rows / 4 * 4, channels / 4 * 4);
    for row in (0..whole_rows).step_by(4) {
        for channel in (0..whole_channels).step_by(4) {
            let quads = [0, 1, 2, 3].map(|down| quad_at(source, (row + down) * channels + channel));
            for (across, quad) in transposed(quads).into_iter().enumerate() {
                quad.write_to_slice(&mut panel[(channel + across) * width + row..]);
            }
        }
    }
    for row in 0..rows {
        for channel in if row < whole_rows { whole_channels } else { 0 }..channels {
            panel[channel * width + row] = source[row * channels + channel];
        }
    }
}

/// One task of a [`Product`]: the rows of the result from `first` on.
struct Block<'a> {
    product: Product<'a>,
    panels: &'a [f32],
    first: usize,
    results: &'a mut [f32],
    /// Scratch of shape `[panels, rows + 1, width]`. The extra row takes the sums of the pairs that pad a tile.
    sums: &'a mut [f32],
    pairs: &'a mut Vec<[u32; 2]>,
}

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { product, panels, first, results, sums, pairs } = self;
        let Product { table, features, outputs, bias, .. } = product;
        let width = 2 * Lanes::<S>::COUNT;
        let rows = results.len() / outputs;
        let channels = features.shape()[1];
        let padded = outputs.next_multiple_of(width);
        let features = features.host::<f32>();

        let sums = &mut sums[..(rows + 1) * padded];
        sums.fill(0.0);
        let matrices = panels.chunks_exact(padded * channels).take(table.sources.shape()[1]);
        for (column, matrix) in matrices.enumerate() {
            find_pairs(&table.sources, first..first + rows, column, pairs);
            let Some(&[source, _]) = pairs.last() else { continue };
            // Pad the last tile with pairs that read a valid source and add to the extra row.
            pairs.resize(pairs.len().next_multiple_of(TILE_HEIGHT), [source, rows as u32]);

            for (panel, sums) in
                matrix.chunks_exact(channels * width).zip(sums.chunks_exact_mut((rows + 1) * width))
            {
                for tile in pairs.as_chunks().0 {
                    multiply_tile(simd, features, channels, tile, panel, sums);
                }
            }
        }

        // Unpack the panels into rows, and add the bias.
        for (row, result) in results.chunks_exact_mut(outputs).enumerate() {
            for (panel, values) in result.chunks_mut(width).enumerate() {
                copy_strip(values, &sums[(panel * (rows + 1) + row) * width..], width);
            }
            for (value, bias) in result.iter_mut().zip(bias.map_or(&[][..], Array::host::<f32>)) {
                *value += bias;
            }
        }
    }
}

/// Copies as many values as both slices have, up to `width`. A whole strip has a constant length, so it compiles to a
/// few moves and no call of `memcpy`.
#[inline(always)]
fn copy_strip(target: &mut [f32], source: &[f32], width: usize) {
    let len = target.len().min(source.len());
    if len >= width {
        target[..width].copy_from_slice(&source[..width]);
    } else {
        target[..len].copy_from_slice(&source[..len]);
    }
}

/// The micro-kernel. For each pair, it adds the source's features times one panel of weights to the row's sums.
#[inline(always)]
fn multiply_tile<S: Simd>(
    simd: S,
    features: &[f32],
    channels: usize,
    pairs: &[[u32; 2]; TILE_HEIGHT],
    panel: &[f32],
    sums: &mut [f32],
) {
    let width = 2 * Lanes::<S>::COUNT;
    let mut tile = [[Lanes::splat(simd, 0.0); 2]; TILE_HEIGHT];
    let mut rows = [&features[..channels]; TILE_HEIGHT];
    for (at, [source, row]) in pairs.iter().enumerate() {
        rows[at] = &features[*source as usize * channels..][..channels];
        tile[at] = load(simd, &sums[*row as usize * width..][..width]);
    }

    for (channel, weights) in (0..channels).zip(panel.chunks_exact(width)) {
        let weights = load(simd, weights);
        for at in 0..TILE_HEIGHT {
            add_scaled(simd, &mut tile[at], weights, rows[at][channel]);
        }
    }

    for (at, [_, row]) in pairs.iter().enumerate() {
        store(tile[at], &mut sums[*row as usize * width..][..width]);
    }
}

/// The outer products of each slab of consecutive rows, with shape `[slabs, K, channels, outputs]`. The caller sums
/// them over the first axis.
pub(super) fn partial_outer_products(arch: Arch, products: OuterProducts<'_>) -> Result<Array> {
    let [volume, channels, outputs] = products.shape();
    let rows = products.sources.shape()[0];

    // Each column of each slab is a task. So a table with few columns needs smaller slabs to occupy the threads.
    let least_rows = if volume < 8 { MIN_SLAB_ROWS / 8 } else { MIN_SLAB_ROWS };
    let rows_per_slab = rows.div_ceil(WANTED_SLABS).clamp(least_rows, MAX_SLAB_ROWS);

    let device = products.grad.device();
    let shape = [rows.div_ceil(rows_per_slab), volume, channels, outputs];
    let mut partials = Buffer::new(device, checked_len(&shape, device)?)?;

    let padded = outputs.next_multiple_of(arch.dispatch(PanelWidth));
    let tasks = bytemuck::cast_slice_mut(partials.host_mut()).chunks_mut(channels * outputs).enumerate();
    let scratch = || (aligned_zeros(channels * padded), aligned_zeros(PAIRS_PER_CHUNK * padded), Vec::new());
    parallel::map_with(tasks, scratch, |(sums, panels, pairs), (task, results)| {
        let first = task / volume * rows_per_slab;
        find_pairs(products.sources, first..rows.min(first + rows_per_slab), task % volume, pairs);
        let features = products.features.host();
        let grad = &products.grad.host()[first * outputs..];
        let sums = bytemuck::cast_slice_mut(sums);
        let panels = bytemuck::cast_slice_mut(panels);
        arch.dispatch(Slab { features, grad, channels, outputs, pairs, results, sums, panels });
    });
    Ok(Array::new(partials, &shape, DType::F32))
}

/// One task of [`OuterProducts`]: one column of the table, over one slab of rows.
struct Slab<'a> {
    features: &'a [f32],
    grad: &'a [f32],
    channels: usize,
    outputs: usize,
    pairs: &'a [[u32; 2]],
    results: &'a mut [f32],
    /// Scratch of shape `[panels, channels, width]`.
    sums: &'a mut [f32],
    /// Scratch of shape `[panels, PAIRS_PER_CHUNK, width]`, for the rows of `grad` of one chunk of pairs.
    panels: &'a mut [f32],
}

impl WithSimd for Slab<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { features, grad, channels, outputs, pairs, results, sums, panels } = self;
        let width = 2 * Lanes::<S>::COUNT;
        let sums = &mut sums[..channels * outputs.next_multiple_of(width)];
        sums.fill(0.0);

        let mut rows = [&features[..channels]; PAIRS_PER_CHUNK];
        let tiles = outputs.div_ceil(width) * channels.div_ceil(TILE_HEIGHT);
        for (index, chunk) in pairs.chunks(PAIRS_PER_CHUNK).enumerate() {
            // Find the chunk's rows of features, and pack its rows of gradients.
            for (at, [source, row]) in chunk.iter().enumerate() {
                rows[at] = &features[*source as usize * channels..][..channels];
                for (panel, values) in grad[*row as usize * outputs..][..outputs].chunks(width).enumerate() {
                    copy_strip(&mut panels[(panel * PAIRS_PER_CHUNK + at) * width..], values, width);
                }
            }

            // Each tile prefetches some rows of the next chunk, which arrive while it computes.
            let next_chunk = pairs.chunks(PAIRS_PER_CHUNK).nth(index + 1).unwrap_or_default();
            let mut upcoming = next_chunk.chunks(PAIRS_PER_CHUNK.div_ceil(tiles));

            let rows = &rows[..chunk.len()];
            for (panel, sums) in
                panels.chunks(PAIRS_PER_CHUNK * width).zip(sums.chunks_exact_mut(channels * width))
            {
                let mut channel = 0;
                while channel < channels {
                    for &[source, row] in upcoming.next().unwrap_or_default() {
                        prefetch_row(features, source as usize, channels);
                        prefetch_row(grad, row as usize, outputs);
                    }
                    let sums = &mut sums[channel * width..];
                    channel += match channels - channel {
                        // The last eight channels go as two tiles of four, which keep more multipliers busy than six
                        // and two.
                        4 | 5 | 8 => outer_tile::<S, 4>(simd, rows, channel, panel, sums),
                        ..4 => outer_tile::<S, 1>(simd, rows, channel, panel, sums),
                        _ => outer_tile::<S, TILE_HEIGHT>(simd, rows, channel, panel, sums),
                    };
                }
            }
        }

        // Unpack the panels into rows.
        for (channel, result) in results.chunks_exact_mut(outputs).enumerate() {
            for (panel, values) in result.chunks_mut(width).enumerate() {
                copy_strip(values, &sums[(panel * channels + channel) * width..], width);
            }
        }
    }
}

#[inline(always)]
fn prefetch_row(values: &[f32], row: usize, width: usize) {
    for column in (0..width).step_by(size_of::<CacheLine>() / size_of::<f32>()) {
        prefetch(values, row * width + column);
    }
}

/// Adds a chunk's outer products to one panel of the sums of `H` channels, from `first` on. Returns `H`.
#[inline(always)]
fn outer_tile<S: Simd, const H: usize>(
    simd: S,
    rows: &[&[f32]],
    first: usize,
    panel: &[f32],
    sums: &mut [f32],
) -> usize {
    let width = 2 * Lanes::<S>::COUNT;
    let mut tile = [[Lanes::splat(simd, 0.0); 2]; H];
    let sums = &mut sums[..H * width];
    for (row, grad) in rows.iter().zip(panel.chunks_exact(width)) {
        let values = &row[first..first + H];
        let grad = load(simd, grad);
        for at in 0..H {
            add_scaled(simd, &mut tile[at], grad, values[at]);
        }
    }

    // The chunk was summed from zero, which keeps each chain of additions short.
    for at in 0..H {
        let [left, right] = load(simd, &sums[at * width..]);
        store([left + tile[at][0], right + tile[at][1]], &mut sums[at * width..]);
    }
    H
}
