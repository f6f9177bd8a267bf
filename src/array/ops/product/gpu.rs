//! Products on wgpu and CUDA, as a tiled implicit GEMM.
//!
//! For each column of the gather table, a workgroup lists the *pairs* among its rows: the entries that name a source
//! row. It gathers those rows into tiles in shared memory, and multiplies the tiles with 4 by 4 sums in each thread.
//! So the work is proportional to the number of pairs, and not to the size of the table. No float is added
//! atomically.

use super::bands::{self, GROUP, Slabs};
use super::{OuterProducts, Product};
use crate::Result;
use crate::array::Array;
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};

const TILE_HEIGHT: usize = 64;
const TILE_WIDTH: usize = 32;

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
    let volume = table.sources.shape()[1];
    let channels = features.shape()[1];

    // The kernel needs a buffer even without a bias, and then does not read it.
    let bias_arg = Arg::read(bias.unwrap_or(weights).buffer());
    bands::multiply(gpu, product, &bias_arg, results, |rows, args| {
        let uniforms = SparseConvolutionArgs {
            rows,
            volume,
            channels,
            outputs,
            is_mirrored: table.is_mirrored.into(),
            is_transposed: is_transposed.into(),
            has_bias: bias.is_some().into(),
            rows_per_slab: 0,
        };
        let groups = rows.div_ceil(GROUP) * outputs.div_ceil(TILE_WIDTH);
        CONVOLVE.launch(gpu, groups * GROUP, args, &uniforms.params())
    })
}

/// See [`bands::partial_outer_products`].
pub(super) fn partial_outer_products(gpu: &dyn Gpu, products: OuterProducts<'_>) -> Result<Array> {
    let [volume, channels, outputs] = products.shape();
    bands::partial_outer_products(gpu, products, [TILE_HEIGHT, TILE_WIDTH], |slabs, args| {
        let Slabs { rows, rows_per_slab, threads } = slabs;
        let uniforms =
            SparseConvolutionArgs { rows, volume, channels, outputs, rows_per_slab, ..Default::default() };
        OUTER_PRODUCTS.launch(gpu, threads, args, &uniforms.params())
    })
}
