//! Products on the CPU: a GEMM micro-kernel that reads its rows where they lie.
//!
//! A tile of sums stays in twelve registers: six rows by a panel of two registers of columns. Each
//! sum takes its terms in one order, so results have the same bits at any thread count.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::{MAX_SLAB_ROWS, OuterProducts, Product};
use crate::Result;
use crate::array::{Array, DType, checked_len};
use crate::device::{Buffer, parallel};
use crate::math::{Lanes, MAX_LANES};

const HEIGHT: usize = 6;
/// Enough to pay for reading each matrix, and few enough for the sums to stay in the second-level cache.
const MAX_BLOCK_ROWS: usize = 384;
/// The pairs whose rows stay in the first-level cache during an outer product.
const PAIRS_PER_CHUNK: usize = 64;
const MIN_SLAB_ROWS: usize = 4096;
const WANTED_SLABS: usize = 32;

/// One row of a panel.
type Strip<S> = [Lanes<S>; 2];

/// The columns of a panel.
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

/// Rows of floats that start on a cache line.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f32; MAX_LANES]);

fn lines(len: usize) -> Vec<Line> {
    vec![Line([0.0; MAX_LANES]); len.div_ceil(MAX_LANES)]
}

/// Fills `pairs` with the source and the row, counted from the first of `rows`, of each entry of a column.
#[inline(always)]
fn find_pairs(sources: &Array, rows: Range<usize>, column: usize, pairs: &mut Vec<[u32; 2]>) {
    let (volume, mut count) = (sources.shape()[1], 0);
    pairs.resize(rows.len(), [0; 2]);
    for (row, entries) in
        sources.host::<i32>()[rows.start * volume..rows.end * volume].chunks_exact(volume).enumerate()
    {
        // Entries are missing at random, so a branch would be mispredicted.
        pairs[count] = [entries[column] as u32, row as u32];
        count += usize::from(entries[column] >= 0);
    }
    pairs.truncate(count);
}

pub(super) fn multiply(arch: Arch, product: Product<'_>, results: &mut [f32]) {
    let width = arch.dispatch(PanelWidth);
    let (panels, padded) = (pack_weights(product, width), product.outputs.next_multiple_of(width));
    let rows_per_block =
        (results.len() / product.outputs / (4 * parallel::threads())).clamp(48, MAX_BLOCK_ROWS);
    let tasks = results.chunks_mut(rows_per_block * product.outputs).zip((0..).step_by(rows_per_block));
    let scratch = || (lines((rows_per_block + 1) * padded), Vec::new());
    parallel::map_with(tasks, scratch, |(sums, pairs), (results, first)| {
        let (panels, sums) = (bytemuck::cast_slice(&panels), bytemuck::cast_slice_mut(sums));
        arch.dispatch(Block { product, panels, first, results, sums, pairs });
    });
}

/// `[K, panels, channels, width]`, in the order of the table's columns, padded with zeros.
fn pack_weights(
    Product { table, features, weights, is_transposed, outputs, .. }: Product<'_>,
    width: usize,
) -> Vec<Line> {
    let (volume, channels, weights) = (table.sources.shape()[1], features.shape()[1], weights.host::<f32>());
    let size = outputs.next_multiple_of(width) * channels;
    let mut packed = lines(volume * size);
    let matrices = bytemuck::cast_slice_mut::<_, f32>(&mut packed)[..volume * size].chunks_mut(size);
    parallel::map(matrices.enumerate(), |(column, panels)| {
        let offset = if table.is_mirrored { volume - 1 - column } else { column };
        let matrix = &weights[offset * channels * outputs..][..channels * outputs];
        let (channel_step, output_step) = if is_transposed { (1, channels) } else { (outputs, 1) };
        for (panel, first) in panels.chunks_mut(channels * width).zip((0..).step_by(width)) {
            for (channel, strip) in panel.chunks_mut(width).enumerate() {
                for (weight, output) in strip.iter_mut().zip(first..outputs) {
                    *weight = matrix[channel * channel_step + output * output_step];
                }
            }
        }
    });
    packed
}

/// Consecutive rows of a [`Product`].
struct Block<'a> {
    product: Product<'a>,
    panels: &'a [f32],
    first: usize,
    results: &'a mut [f32],
    /// `[panels, rows + 1, width]`. The last row takes what fills up a tile.
    sums: &'a mut [f32],
    pairs: &'a mut Vec<[u32; 2]>,
}

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            product: Product { table, features, outputs, bias, .. },
            panels,
            first,
            results,
            sums,
            pairs,
        } = self;
        let (width, rows, channels) = (2 * Lanes::<S>::COUNT, results.len() / outputs, features.shape()[1]);
        let (padded, features) = (outputs.next_multiple_of(width), features.host::<f32>());
        let sums = &mut sums[..(rows + 1) * padded];
        sums.fill(0.0);
        for (column, matrix) in
            panels.chunks_exact(padded * channels).take(table.sources.shape()[1]).enumerate()
        {
            find_pairs(&table.sources, first..first + rows, column, pairs);
            let Some(&[source, _]) = pairs.last() else { continue };
            pairs.resize(pairs.len().next_multiple_of(HEIGHT), [source, rows as u32]);
            for (panel, sums) in
                matrix.chunks_exact(channels * width).zip(sums.chunks_exact_mut((rows + 1) * width))
            {
                for tile in pairs.as_chunks().0 {
                    multiply_tile(simd, features, channels, tile, panel, sums);
                }
            }
        }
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

/// Copies as much as both have, up to `width`. A whole strip is a few moves, and no call.
#[inline(always)]
fn copy_strip(target: &mut [f32], source: &[f32], width: usize) {
    let len = target.len().min(source.len());
    if len >= width {
        target[..width].copy_from_slice(&source[..width]);
    } else {
        target[..len].copy_from_slice(&source[..len]);
    }
}

#[inline(always)]
fn multiply_tile<S: Simd>(
    simd: S,
    features: &[f32],
    channels: usize,
    pairs: &[[u32; 2]; HEIGHT],
    panel: &[f32],
    sums: &mut [f32],
) {
    let width = 2 * Lanes::<S>::COUNT;
    let (mut tile, mut rows) = ([[Lanes::splat(simd, 0.0); 2]; HEIGHT], [&features[..channels]; HEIGHT]);
    for (at, [source, row]) in pairs.iter().enumerate() {
        rows[at] = &features[*source as usize * channels..][..channels];
        tile[at] = load(simd, &sums[*row as usize * width..][..width]);
    }
    for (channel, weights) in (0..channels).zip(panel.chunks_exact(width)) {
        let weights = load(simd, weights);
        for at in 0..HEIGHT {
            add_scaled(simd, &mut tile[at], weights, rows[at][channel]);
        }
    }
    for (at, [_, row]) in pairs.iter().enumerate() {
        store(tile[at], &mut sums[*row as usize * width..][..width]);
    }
}

/// `[slabs, K, channels, outputs]`, to be summed over its first axis.
pub(super) fn partial_outer_products(arch: Arch, products: OuterProducts<'_>) -> Result<Array> {
    let ([volume, channels, outputs], rows) = (products.shape(), products.sources.shape()[0]);
    // A slab's columns are tasks of their own, so with few columns, slabs are smaller.
    let least_rows = if volume < 8 { MIN_SLAB_ROWS / 8 } else { MIN_SLAB_ROWS };
    let rows_per_slab = rows.div_ceil(WANTED_SLABS).clamp(least_rows, MAX_SLAB_ROWS);
    let device = products.grad.device();
    let shape = [rows.div_ceil(rows_per_slab), volume, channels, outputs];
    let mut partials = Buffer::new(device, checked_len(&shape, device)?)?;
    let padded = outputs.next_multiple_of(arch.dispatch(PanelWidth));
    let tasks = bytemuck::cast_slice_mut(partials.host_mut()).chunks_mut(channels * outputs).enumerate();
    let scratch = || (lines(channels * padded), lines(PAIRS_PER_CHUNK * padded), Vec::new());
    parallel::map_with(tasks, scratch, |(sums, panels, pairs), (task, results)| {
        let first = task / volume * rows_per_slab;
        find_pairs(products.sources, first..rows.min(first + rows_per_slab), task % volume, pairs);
        let (features, grad) = (products.features.host(), &products.grad.host()[first * outputs..]);
        let (sums, panels) = (bytemuck::cast_slice_mut(sums), bytemuck::cast_slice_mut(panels));
        arch.dispatch(Slab { features, grad, channels, outputs, pairs, results, sums, panels });
    });
    Ok(Array::new(partials, &shape, DType::F32))
}

/// Consecutive rows of one column of some [`OuterProducts`].
struct Slab<'a> {
    features: &'a [f32],
    grad: &'a [f32],
    channels: usize,
    outputs: usize,
    pairs: &'a [[u32; 2]],
    results: &'a mut [f32],
    /// `[panels, channels, width]`.
    sums: &'a mut [f32],
    /// `[panels, PAIRS_PER_CHUNK, width]`: rows of `grad`.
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
        for chunk in pairs.chunks(PAIRS_PER_CHUNK) {
            for (at, [source, row]) in chunk.iter().enumerate() {
                rows[at] = &features[*source as usize * channels..][..channels];
                for (panel, values) in grad[*row as usize * outputs..][..outputs].chunks(width).enumerate() {
                    copy_strip(&mut panels[(panel * PAIRS_PER_CHUNK + at) * width..], values, width);
                }
            }
            let rows = &rows[..chunk.len()];
            for (panel, sums) in
                panels.chunks(PAIRS_PER_CHUNK * width).zip(sums.chunks_exact_mut(channels * width))
            {
                let mut channel = 0;
                while channel < channels {
                    let sums = &mut sums[channel * width..];
                    channel += match channels - channel {
                        // Eight are two tiles of four, which keep more multipliers busy than six and two.
                        4 | 5 | 8 => outer_tile::<S, 4>(simd, rows, channel, panel, sums),
                        ..4 => outer_tile::<S, 1>(simd, rows, channel, panel, sums),
                        _ => outer_tile::<S, HEIGHT>(simd, rows, channel, panel, sums),
                    };
                }
            }
        }
        for (channel, result) in results.chunks_exact_mut(outputs).enumerate() {
            for (panel, values) in result.chunks_mut(width).enumerate() {
                copy_strip(values, &sums[(panel * channels + channel) * width..], width);
            }
        }
    }
}

/// Adds to the sums of `H` channels from `first` on, and returns `H`.
#[inline(always)]
fn outer_tile<S: Simd, const H: usize>(
    simd: S,
    rows: &[&[f32]],
    first: usize,
    panel: &[f32],
    sums: &mut [f32],
) -> usize {
    let width = 2 * Lanes::<S>::COUNT;
    let (mut tile, sums) = ([[Lanes::splat(simd, 0.0); 2]; H], &mut sums[..H * width]);
    for (row, grad) in rows.iter().zip(panel.chunks_exact(width)) {
        let (values, grad) = (&row[first..first + H], load(simd, grad));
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
