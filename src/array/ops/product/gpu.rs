//! Products on wgpu and CUDA, as a tiled implicit GEMM.
//!
//! A workgroup lists the pairs of one offset among its rows, gathers them into shared tiles, and
//! multiplies those with 4 by 4 sums per thread. So the work follows the pairs, and not the
//! kernel's volume. No float is added atomically.

use super::{MAX_SLAB_ROWS, OuterProducts, Product};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};

/// The threads of a workgroup, and the rows that it looks at together.
const GROUP: usize = 128;
const TILE_HEIGHT: usize = 64;
const TILE_WIDTH: usize = 32;
/// Enough to fill a large GPU. More would only make more partial sums.
const WANTED_GROUPS: usize = 4096;
const MIN_SLAB_ROWS: usize = 4 * GROUP;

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

pub(super) fn multiply(gpu: &dyn Gpu, product: Product<'_>, results: &Buffer) -> Result<()> {
    let Product { table, features, weights, is_transposed, outputs, bias } = product;
    let ([rows, volume], channels) = ([0, 1].map(|axis| table.sources.shape()[axis]), features.shape()[1]);
    gpu.features().bands(rows, volume.max(outputs), weights.len()).try_for_each(|band| {
        let args = [
            Arg::read(table.sources.buffer()).rows(&band, volume),
            Arg::read(features.buffer()),
            Arg::read(weights.buffer()),
            Arg::write(results).rows(&band, outputs),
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
        CONVOLVE.launch(gpu, groups * GROUP, &args, &uniforms.params())
    })
}

/// `[slabs, K, channels, outputs]`, to be summed over its first axis.
pub(super) fn partial_outer_products(gpu: &dyn Gpu, products: OuterProducts<'_>) -> Result<Array> {
    let (OuterProducts { sources, features, grad }, [volume, channels, outputs]) =
        (products, products.shape());
    let groups_per_slab = volume * channels.div_ceil(TILE_HEIGHT) * outputs.div_ceil(TILE_WIDTH);
    let partials = gpu
        .features()
        .bands(sources.shape()[0], volume.max(outputs), volume * channels * outputs)
        .map(|band| {
            let rows_per_slab = band
                .len()
                .div_ceil(WANTED_GROUPS.div_ceil(groups_per_slab))
                .clamp(MIN_SLAB_ROWS, MAX_SLAB_ROWS)
                .next_multiple_of(GROUP);
            let shape = [band.len().div_ceil(rows_per_slab), volume, channels, outputs];
            let partials = Buffer::new(grad.device(), checked_len(&shape, grad.device())?)?;
            let args = [
                Arg::read(sources.buffer()).rows(&band, volume),
                Arg::read(features.buffer()),
                Arg::read(grad.buffer()).rows(&band, outputs),
                Arg::write(&partials),
            ];
            let params = SparseConvolutionArgs {
                rows: band.len(),
                volume,
                channels,
                outputs,
                rows_per_slab,
                ..Default::default()
            }
            .params();
            OUTER_PRODUCTS.launch(gpu, shape[0] * groups_per_slab * GROUP, &args, &params)?;
            Ok(Array::new(partials, &shape, DType::F32))
        });
    Array::concat(&Vec::from_iter(&partials.collect::<Result<Vec<_>>>()?), 0)
}
