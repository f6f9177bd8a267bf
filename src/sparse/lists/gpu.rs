//! Lists on wgpu and CUDA, with neighbouring threads on neighbouring channels.

use super::{Job, Lists};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, Shared, kernel, kernel_module};

const ROWS_PER_PARTIAL: usize = 256;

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

pub(super) fn reduce(
    gpu: &dyn Gpu,
    lists: &Lists,
    values: &Array,
    job: Job<'_>,
    results: &Buffer,
) -> Result<()> {
    let channels = values.shape()[1];
    // WGSL needs something at each binding, read or not.
    let unused = || Arg::read(values.buffer());
    let weights = match job {
        Job::Weigh { weights, .. } => Arg::read(weights.buffer()),
        _ => unused(),
    };
    let volume = if let Lists::Table(table) = lists { table.len() / lists.len() } else { 2 };

    gpu.features().bands(lists.len(), channels.max(volume), 16 * channels * volume).try_for_each(|band| {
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
            has_weights: matches!(job, Job::Weigh { .. }).into(),
            is_mirrored: matches!(job, Job::Weigh { is_mirrored: true, .. }).into(),
            finds_max: matches!(job, Job::FindMax).into(),
            finds_mean: matches!(job, Job::Mean).into(),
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

/// `[parts, K, C]`, to be summed over its first axis.
pub(super) fn partial_weight_gradients(
    gpu: &dyn Gpu,
    sources: &Array,
    values: &Array,
    grad: &Array,
) -> Result<Array> {
    let ([rows, volume], channels) = ([0, 1].map(|axis| sources.shape()[axis]), values.shape()[1]);

    let partials = gpu.features().bands(rows, channels.max(volume), 16 * channels * volume).map(|band| {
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
        Ok(Array::new(partials, &shape, DType::F32))
    });
    Array::concat(&Vec::from_iter(&partials.collect::<Result<Vec<_>>>()?), 0)
}
