//! Weighted sums over the layers of each pixel. Empty layers cost only the reading of their index.

use crate::Result;
use crate::array::{Array, Data, differentiable};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::primitives::{Running, running};
use crate::texture::by_channels;

/// Adds each fragment's weighted value to its pixel. A call gives either `of_fragments` or `of_points`, and the other
/// reads as zeros.
#[apply(differentiable!)]
fn weighted_layer_sums<const C: usize>(
    out: &mut Outputs,
    #[guard] ids: Int,
    weights: Float,
    #[optional] of_fragments: [Float; C],
    #[optional] of_points: Table<Float, C>,
    #[uniform] layers: Int,
) {
    let of_point = of_points.row(ids);
    let terms = std::array::from_fn(|at| (of_fragments[at] + of_point[at]) * weights);
    out.accumulate::<C>("sums", &[(element_index() / layers, terms)]);
}

/// The values that [`sum_layers`] sums.
#[derive(Clone, Copy)]
pub(in crate::render) enum LayerValues<'a, A> {
    /// One value for each fragment, as `[N, H, W, K, C]`.
    OfFragments(&'a A),
    /// One value for each point, as `[P, C]`, which is read at each fragment's index.
    OfPoints(&'a A),
}

/// Sums `values` times `weights [N, H, W, K]` over the layers where `ids` is not -1. The result is `[N, H, W, C]`.
pub(in crate::render) fn sum_layers<A: Data>(
    ids: &Array,
    weights: &A,
    values: LayerValues<'_, A>,
) -> Result<A> {
    let (rows, is_per_fragment) = match values {
        LayerValues::OfFragments(values) => (values.reshape(&[ids.len(), values.shape()[4]])?, true),
        LayerValues::OfPoints(values) => (values.share(), false),
    };
    by_channels(&rows, |rows, channels| {
        let args = WeightedLayerSumsArgs {
            ids,
            weights,
            of_fragments: is_per_fragment.then_some(rows),
            of_points: (!is_per_fragment).then_some(rows),
            layers: ids.shape()[3],
        };
        args.call(channels, ids.device(), ids.len()).run(&[&ids.shape()[..3], &[channels]].concat())
    })
}

/// The fraction of light that passes each layer. An empty layer passes all of it.
#[apply(differentiable!)]
fn layer_transmittance(out: &mut Outputs, #[guard] ids: Int, opacities: Float) {
    out.store_or("transmittance", [-opacities + 1.0], 1.0);
}

/// The weight of each layer under the "over" operator: its opacity times the light that reaches it.
pub(in crate::render) fn over_weights<A: Data>(ids: &Array, opacities: &A) -> Result<A> {
    let of_layers =
        LayerTransmittanceArgs { ids, opacities }.call(ids.device(), ids.len()).run(ids.shape())?;
    // The running product leaves out each layer itself, so it is the light that reaches that layer.
    opacities.mul(&running(Running::Product, &of_layers)?)
}
