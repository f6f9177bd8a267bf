//! Weighted sums over the layers of each pixel. Empty layers cost only the reading of their index.

use crate::Result;
use crate::array::{Array, Data};
use crate::formula::{Float, Int, Recorder, formula};
use crate::texture::by_channels;

/// The pixel, in a formula with one element per fragment and a uniform `layers`.
pub(in crate::render) fn pixel_of_fragment(f: &mut Recorder) -> (Int, Int) {
    let layers = f.uniform::<Int>("layers");
    (f.element() / layers, layers)
}

formula! { static SUM_1 = differentiable("sum_layers_1", summing::<1>); }
formula! { static SUM_2 = differentiable("sum_layers_2", summing::<2>); }
formula! { static SUM_3 = differentiable("sum_layers_3", summing::<3>); }
formula! { static SUM_4 = differentiable("sum_layers_4", summing::<4>); }

fn summing<const C: usize>(f: &mut Recorder) {
    let (id, [weight], (pixel, _)) = (f.guard("ids"), f.input::<Float, 1>("weights"), pixel_of_fragment(f));
    // One of the two is left out, and reads as zeros.
    let (own, shared) = (f.input::<Float, C>("of_fragments"), f.table::<Float, C>("of_points").row(id));
    f.accumulate::<C>("sums", &[(pixel, std::array::from_fn(|at| (own[at] + shared[at]) * weight))]);
}

/// What is summed.
#[derive(Clone, Copy)]
pub(in crate::render) enum LayerValues<'a, A> {
    /// `[N, H, W, K, C]`.
    OfFragments(&'a A),
    /// `[P, C]`, at each fragment's index.
    OfPoints(&'a A),
}

/// `[N, H, W, C]`: the sum of `values` times `weights [N, H, W, K]`, over the layers where `ids` is not -1.
pub(in crate::render) fn sum_layers<A: Data>(
    ids: &Array,
    weights: &A,
    values: LayerValues<'_, A>,
) -> Result<A> {
    let (name, rows) = match values {
        LayerValues::OfFragments(values) => {
            ("of_fragments", values.reshape(&[ids.len(), values.shape()[4]])?)
        }
        LayerValues::OfPoints(values) => ("of_points", values.share()),
    };
    by_channels(&rows, [&SUM_1, &SUM_2, &SUM_3, &SUM_4], |formula, rows| {
        let call = formula.call(ids.device(), ids.len()).constant("ids", ids).int("layers", ids.shape()[3]);
        call.data("weights", weights).data(name, rows).run(&[&ids.shape()[..3], &rows.shape()[1..]].concat())
    })
}
