//! Lists on wgpu and CUDA, with neighbouring threads on neighbouring channels.

use super::{Job, Lists};
use crate::Result;
use crate::array::{Array, DType, Data, checked_len};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Int, kernel, kernel_module};

const ROWS_PER_PARTIAL: usize = 256;

kernel_module! {
    static LISTS = ("sparse_lists", |f| {
        for name in ["rows", "channels", "volume", "has_spans", "has_sources", "has_weights", "is_mirrored", "finds_max", "finds_mean", "zero"] {
            f.uniform::<Int>(name);
        }
    });
}

kernel!(static REDUCE = LISTS, "reduce_lists", 128, ["compensated", "sparse/lists"]);
kernel!(static SUM_PRODUCTS = LISTS, "sum_list_products", 128, ["compensated", "sparse/lists"]);

pub(super) fn reduce(
    gpu: &dyn Gpu,
    lists: &Lists,
    values: &Array,
    job: Job<'_>,
    results: &Buffer,
) -> Result<()> {
    let (channels, mut params) = (values.shape()[1], LISTS.params());
    // WGSL needs something at each binding, read or not.
    let unused = || Arg::read(values.buffer());
    let weights = match job {
        Job::Weigh { weights, is_mirrored } => {
            params = params.int("has_weights", 1).int("is_mirrored", is_mirrored.into());
            Arg::read(weights.buffer())
        }
        _ => unused(),
    };
    let volume = if let Lists::Table(table) = lists { table.len() / lists.len() } else { 2 };
    params = params
        .int("channels", channels)
        .int("volume", volume)
        .int("finds_mean", matches!(job, Job::Mean).into())
        .int("finds_max", matches!(job, Job::FindMax).into());
    gpu.features().bands(lists.len(), channels.max(volume), 16 * channels * volume).try_for_each(|band| {
        let in_band = |array| Arg::read(Array::buffer(array)).rows(&band, volume);
        let (sources, spans) = match lists {
            Lists::Table(table) => (Some(in_band(table)), None),
            Lists::Spans { spans, order } => {
                (order.as_ref().map(|order| Arg::read(order.buffer())), Some(in_band(spans)))
            }
        };
        let params = params
            .clone()
            .int("has_sources", sources.is_some().into())
            .int("has_spans", spans.is_some().into());
        let [sources, spans] = [sources, spans].map(|arg| arg.unwrap_or_else(unused));
        let args = [
            Arg::read(values.buffer()),
            sources,
            weights.clone(),
            Arg::write(results).rows(&band, channels),
            spans,
        ];
        REDUCE.launch(gpu, band.len() * channels, &args, &params)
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
    let params = LISTS.params().int("channels", channels).int("volume", volume);
    let partials = gpu.features().bands(rows, channels.max(volume), 16 * channels * volume).map(|band| {
        let shape = [band.len().div_ceil(ROWS_PER_PARTIAL), volume, channels];
        let partials = Buffer::new(values.device(), checked_len(&shape, values.device())?)?;
        let args = [
            Arg::read(values.buffer()),
            Arg::read(sources.buffer()).rows(&band, volume),
            Arg::read(grad.buffer()).rows(&band, channels),
            Arg::write(&partials),
        ];
        SUM_PRODUCTS.launch(gpu, partials.words(), &args, &params.clone().int("rows", band.len()))?;
        Ok(Array::new(partials, &shape, DType::F32))
    });
    Array::concat(&Vec::from_iter(&partials.collect::<Result<Vec<_>>>()?), 0)
}
