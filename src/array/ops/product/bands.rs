//! Divides a product among launches and binds its arrays, for the plain GPU kernels and those of tensor cores alike.

use super::{MAX_SLAB_ROWS, OuterProducts, Product};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::{Arg, Buffer, Gpu};

/// The threads of a workgroup, and the rows that it looks at together.
pub(super) const GROUP: usize = 128;
/// Outer products aim for this many workgroups, which fill a large GPU. More would only make more partial sums.
const WANTED_GROUPS: usize = 4096;
const MIN_SLAB_ROWS: usize = 4 * GROUP;

/// Calls `launch` for each band of the rows of `results`, with its number of rows and the kernel's arguments.
pub(super) fn multiply(
    gpu: &dyn Gpu,
    product: Product<'_>,
    bias: &Arg<'_>,
    results: &Buffer,
    launch: impl Fn(usize, &[Arg<'_>]) -> Result<()>,
) -> Result<()> {
    let Product { table, features, weights, outputs, .. } = product;
    let [rows, volume] = [0, 1].map(|axis| table.sources.shape()[axis]);
    for band in gpu.features().bands(rows, volume.max(outputs), weights.len()) {
        let args = [
            Arg::read(table.sources.buffer()).rows(&band, volume),
            Arg::read(features.buffer()),
            Arg::read(weights.buffer()),
            Arg::write(results).rows(&band, outputs),
            bias.clone(),
        ];
        launch(band.len(), &args)?;
    }
    Ok(())
}

/// The sizes of one launch of outer products.
pub(super) struct Slabs {
    pub(super) rows: usize,
    pub(super) rows_per_slab: usize,
    pub(super) threads: usize,
}

/// The outer products of each slab of consecutive rows, with shape `[slabs, K, channels, outputs]`. It calls `launch`
/// for each band of rows. A workgroup computes one `tile` of one matrix, whose size is given in channels and outputs.
pub(super) fn partial_outer_products(
    gpu: &dyn Gpu,
    products: OuterProducts<'_>,
    tile: [usize; 2],
    launch: impl Fn(Slabs, &[Arg<'_>]) -> Result<()>,
) -> Result<Array> {
    let OuterProducts { sources, features, grad } = products;
    let [volume, channels, outputs] = products.shape();
    let groups_per_slab = volume * channels.div_ceil(tile[0]) * outputs.div_ceil(tile[1]);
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
            Arg::read(grad.buffer()).rows(&band, grad.dtype().words_for(outputs)),
            Arg::write(&partials),
        ];
        launch(Slabs { rows, rows_per_slab, threads: slabs * groups_per_slab * GROUP }, &args)?;
        partials_of_bands.push(Array::new(partials, &shape, DType::F32));
    }
    Array::concat(&Vec::from_iter(&partials_of_bands), 0)
}

/// Chooses the length of the slabs, if each takes this many workgroups.
fn rows_per_slab(rows: usize, groups_per_slab: usize) -> usize {
    let wanted_slabs = WANTED_GROUPS.div_ceil(groups_per_slab);
    rows.div_ceil(wanted_slabs).clamp(MIN_SLAB_ROWS, MAX_SLAB_ROWS).next_multiple_of(GROUP)
}
