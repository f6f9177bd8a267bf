//! Sums along an axis by tree reduction, which is accurate and gives the same bits on every run.

use super::{apply, around};
use crate::Result;
use crate::array::{Array, Op, forward_only};
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// The number of terms that one level of the tree combines into each partial sum.
const FAN_IN: usize = 16;

/// One level of the tree, from `[outer, len, inner]` to `[outer, parts, inner]`. `size_before` is `len * inner`, and
/// `size_after` is `parts * inner`.
///
/// Part `p` sums the slices `p`, `p + parts` and so on, so that neighbouring elements read neighbouring values.
#[apply(forward_only!)]
fn partial_sums(
    out: &mut Outputs,
    #[constant] terms: Table<Float, 1>,
    #[uniform] size_before: Int,
    #[uniform] size_after: Int,
    #[uniform] takes_greatest: Bool,
    #[uniform] scale: Float,
) {
    let (outer, position) = element_index().div_rem(size_after);
    let start = outer * size_before;

    let mut total = Float::from(0.0);
    for step in 0..FAN_IN as i32 {
        let index = position + size_after * step;

        // An index that has overflowed is negative, and is out of range too.
        let term = terms.at(start + index).keep_if(index.less(size_before) & !index.less(0), 0.0);
        total = takes_greatest.select(total.max(term), total + term);
    }
    out.store("sums", [total * scale]);
}

/// The gradient of a sum: it repeats `[outer, inner]` to `[outer, len, inner]`. `size` is `len * inner`.
#[apply(forward_only!)]
fn spread(
    out: &mut Outputs,
    values: Table<Float, 1>,
    #[uniform] size: Int,
    #[uniform] inner: Int,
    #[uniform] scale: Float,
) {
    let source = element_index() / size * inner + element_index().div_rem(inner).1;
    out.store("copies", [values.at(source) * scale]);
}

struct Sum {
    axis: usize,
    scale: f32,
}

/// The sums along `axis`, times `scale`.
pub(in crate::array) fn sum(array: &Array, axis: usize, scale: f32) -> Result<Array> {
    apply(Sum { axis, scale }, &[array])
}

/// The greatest value along `axis`, or 0 if all are below that. It has no gradient.
pub(crate) fn greatest(array: &Array, axis: usize) -> Result<Array> {
    reduce(array, axis, 1.0, true)
}

/// Applies levels of the tree until `axis` has one value left, and then removes that axis.
fn reduce(array: &Array, axis: usize, scale: f32, takes_greatest: bool) -> Result<Array> {
    let mut terms = array.clone();
    let mut shape = array.shape().to_vec();
    let [outer, mut len, inner] = around(&shape, axis);
    loop {
        let parts = len.div_ceil(FAN_IN).max(1);
        let args = PartialSumsArgs {
            terms: &terms,
            size_before: len * inner,
            size_after: parts * inner,
            takes_greatest,
            scale: if parts == 1 { scale } else { 1.0 },
        };
        terms = args.call(terms.device(), outer * parts * inner).run(&[outer, parts, inner])?;
        len = parts;
        if len == 1 {
            shape.remove(axis);
            return Ok(terms.view(&shape));
        }
    }
}

impl Op for Sum {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        Ok(vec![reduce(&inputs[0], self.axis, self.scale, false)?])
    }

    fn backward(&self, inputs: &[Array], grads: &[Option<Array>], _: &[bool]) -> Result<Vec<Option<Array>>> {
        let [_, len, inner] = around(inputs[0].shape(), self.axis);
        let spread = |grad: &Array| {
            let args = SpreadArgs { values: grad, size: len * inner, inner, scale: self.scale };
            args.call(grad.device(), inputs[0].len()).run(inputs[0].shape())
        };
        Ok(vec![grads[0].as_ref().map(spread).transpose()?])
    }
}
