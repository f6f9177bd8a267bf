//! Products on wgpu and CUDA, as a tiled implicit GEMM.
//!
//! For each column of the gather table, a workgroup lists the *pairs* among its rows: the entries that name a source
//! row. It gathers those rows into tiles in shared memory, and multiplies the tiles with 4 by 4 sums in each thread.
//! So the work is proportional to the number of pairs, and not to the size of the table. No float is added
//! atomically.

use super::{MAX_SLAB_ROWS, OuterProducts, Product};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};

/// The threads of a workgroup, and the rows that it looks at together.
const GROUP: usize = 128;
const TILE_HEIGHT: usize = 64;
const TILE_WIDTH: usize = 32;
/// Outer products aim for this many workgroups, which fill a large GPU. More would only make more partial sums.
const WANTED_GROUPS: usize = 4096;
const MIN_SLAB_ROWS: usize = 4 * GROUP;

/// The uniforms of both kernels. `volume` is the number of columns in the gather table.
#[apply(kernel_module!)]
fn sparse_convolution(
    shared: &mut Shared,
    rows: Int,
    volume: Int,
    channels: Int,
    outputs: Int,
    is_mirrored: Int,
    is_transposed: Int,
    has_bias: Int,
    rows_per_slab: Int,
) {
    shared.int("GROUP", GROUP as i32);
    shared.int("TILE_HEIGHT", TILE_HEIGHT as i32);
    shared.int("TILE_WIDTH", TILE_WIDTH as i32);
}

kernel!(static CONVOLVE = SparseConvolutionArgs, "convolve", GROUP, ["sparse/tiles", "sparse/convolve"]);
kernel!(static OUTER_PRODUCTS = SparseConvolutionArgs, "outer_products", GROUP, ["sparse/tiles", "sparse/outer_products"]);

/// Writes the product to `results`, with a launch for each band of rows.
pub(super) fn multiply(gpu: &dyn Gpu, product: Product<'_>, results: &Buffer) -> Result<()> {
    let Product { table, features, weights, is_transposed, outputs, bias } = product;
    let [rows, volume] = [0, 1].map(|axis| table.sources.shape()[axis]);
    let channels = features.shape()[1];

    for band in gpu.features().bands(rows, volume.max(outputs), weights.len()) {
        let args = [
            Arg::read(table.sources.buffer()).rows(&band, volume),
            Arg::read(features.buffer()),
            Arg::read(weights.buffer()),
            Arg::write(results).rows(&band, outputs),
            // The kernel needs a buffer here even without a bias, and then does not read it.
            Arg::read(bias.unwrap_or(weights).buffer()),
        ];
        let groups = band.len().div_ceil(GROUP) * outputs.div_ceil(TILE_WIDTH);
        let uniforms = SparseConvolutionArgs {
            rows: band.len(),
            volume,
            channels,
            outputs,
            is_mirrored: table.is_mirrored.into(),
            is_transposed: is_transposed.into(),
            has_bias: bias.is_some().into(),
            rows_per_slab: 0,
        };
        CONVOLVE.launch(gpu, groups * GROUP, &args, &uniforms.params())?;
    }
    Ok(())
}

/// The outer products of each slab of consecutive rows, with shape `[slabs, K, channels, outputs]`. The caller sums
/// them over the first axis.
pub(super) fn partial_outer_products(gpu: &dyn Gpu, products: OuterProducts<'_>) -> Result<Array> {
    let OuterProducts { sources, features, grad } = products;
    let [volume, channels, outputs] = products.shape();
    let groups_per_slab = volume * channels.div_ceil(TILE_HEIGHT) * outputs.div_ceil(TILE_WIDTH);
    let operations_per_row = volume * channels * outputs;

    let mut partials_of_bands = Vec::new();
    for band in gpu.features().bands(sources.shape()[0], volume.max(outputs), operations_per_row) {
        let rows = band.len();
        let rows_per_slab = rows_per_slab(rows, groups_per_slab);
        let slabs = rows.div_ceil(rows_per_slab);

        let shape = [slabs, volume, channels, outputs];
        let partials = Buffer::new(grad.device(), checked_len(&shape, grad.device())?)?;
        let args = [
            Arg::read(sources.buffer()).rows(&band, volume),
            Arg::read(features.buffer()),
            Arg::read(grad.buffer()).rows(&band, outputs),
            Arg::write(&partials),
        ];
        let uniforms =
            SparseConvolutionArgs { rows, volume, channels, outputs, rows_per_slab, ..Default::default() };
        OUTER_PRODUCTS.launch(gpu, slabs * groups_per_slab * GROUP, &args, &uniforms.params())?;
        partials_of_bands.push(Array::new(partials, &shape, DType::F32));
    }
    Array::concat(&Vec::from_iter(&partials_of_bands), 0)
}

/// Chooses the length of the slabs, if each takes this many workgroups.
pub(super) fn rows_per_slab(rows: usize, groups_per_slab: usize) -> usize {
    let wanted_slabs = WANTED_GROUPS.div_ceil(groups_per_slab);
    rows.div_ceil(wanted_slabs).clamp(MIN_SLAB_ROWS, MAX_SLAB_ROWS).next_multiple_of(GROUP)
}
