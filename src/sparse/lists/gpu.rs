//! Reductions over lists on wgpu and CUDA. Neighbouring threads take neighbouring channels, so loads coalesce.

use super::{Lists, Reduction};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};

/// The number of result rows in each partial sum of the weights' gradient.
const ROWS_PER_PARTIAL: usize = 256;
/// A rough count of the operations for one term of a list, by which long launches are split into bands.
const OPERATIONS_PER_TERM: usize = 16;

/// The parameters of both kernels. `volume` is the number of columns of the table or of the spans.
///
/// `zero` is always 0, which keeps compilers from simplifying the compensated sums.
#[apply(kernel_module!)]
fn sparse_lists(
    shared: &mut Shared,
    rows: Int,
    channels: Int,
    volume: Int,
    has_spans: Int,
    has_sources: Int,
    has_weights: Int,
    is_mirrored: Int,
    finds_max: Int,
    finds_mean: Int,
    zero: Int,
) {
    shared.int("ROWS_PER_PARTIAL", ROWS_PER_PARTIAL as i32);
}

kernel!(static REDUCE = SparseListsArgs, "reduce_lists", 128, ["compensated", "sparse/lists"]);
kernel!(static SUM_PRODUCTS = SparseListsArgs, "sum_list_products", 128, ["compensated", "sparse/lists"]);

/// Applies `reduction` to each list of rows of `values`, with one thread for each value of `results`.
pub(super) fn reduce(
    gpu: &dyn Gpu,
    lists: &Lists,
    values: &Array,
    reduction: Reduction<'_>,
    results: &Buffer,
) -> Result<()> {
    let channels = values.shape()[1];
    // WGSL needs something at each binding, read or not.
    let unused = || Arg::read(values.buffer());
    let weights = match reduction {
        Reduction::WeightedSum { weights, .. } => Arg::read(weights.buffer()),
        _ => unused(),
    };
    let volume = match lists {
        Lists::Table(table) => table.len() / lists.len(),
        Lists::Spans { .. } => 2,
    };

    let operations = OPERATIONS_PER_TERM * channels * volume;
    gpu.features().bands(lists.len(), channels.max(volume), operations).try_for_each(|band| {
        let in_band = |array| Arg::read(Array::buffer(array)).rows(&band, volume);
        let (sources, spans) = match lists {
            Lists::Table(table) => (Some(in_band(table)), None),
            Lists::Spans { spans, order } => {
                (order.as_ref().map(|order| Arg::read(order.buffer())), Some(in_band(spans)))
            }
        };
        let uniforms = SparseListsArgs {
            rows: band.len(),
            channels,
            volume,
            has_spans: spans.is_some().into(),
            has_sources: sources.is_some().into(),
            has_weights: matches!(reduction, Reduction::WeightedSum { .. }).into(),
            is_mirrored: matches!(reduction, Reduction::WeightedSum { is_mirrored: true, .. }).into(),
            finds_max: matches!(reduction, Reduction::ArgMax).into(),
            finds_mean: matches!(reduction, Reduction::Mean).into(),
            zero: 0,
        };
        let [sources, spans] = [sources, spans].map(|arg| arg.unwrap_or_else(unused));
        let args = [
            Arg::read(values.buffer()),
            sources,
            weights.clone(),
            Arg::write(results).rows(&band, channels),
            spans,
        ];
        REDUCE.launch(gpu, band.len() * channels, &args, &uniforms.params())
    })
}

/// Returns `[parts, K, C]` partial sums of the gradient of channelwise weights, which the caller adds up.
pub(super) fn partial_weight_gradients(
    gpu: &dyn Gpu,
    sources: &Array,
    values: &Array,
    grad: &Array,
) -> Result<Array> {
    let [rows, volume] = [0, 1].map(|axis| sources.shape()[axis]);
    let channels = values.shape()[1];

    let mut parts = Vec::new();
    for band in gpu.features().bands(rows, channels.max(volume), OPERATIONS_PER_TERM * channels * volume) {
        let shape = [band.len().div_ceil(ROWS_PER_PARTIAL), volume, channels];
        let partials = Buffer::new(values.device(), checked_len(&shape, values.device())?)?;
        let args = [
            Arg::read(values.buffer()),
            Arg::read(sources.buffer()).rows(&band, volume),
            Arg::read(grad.buffer()).rows(&band, channels),
            Arg::write(&partials),
        ];
        let params = SparseListsArgs { rows: band.len(), channels, volume, ..Default::default() }.params();
        SUM_PRODUCTS.launch(gpu, partials.words(), &args, &params)?;
        parts.push(Array::new(partials, &shape, DType::F32));
    }
    Array::concat(&Vec::from_iter(&parts), 0)
}
