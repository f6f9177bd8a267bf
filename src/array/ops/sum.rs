//! Sums along an axis, as a tree: accurate, and the same bits on every run.

use super::{apply, around};
use crate::Result;
use crate::array::{Array, Op};
use crate::formula::{Float, Int, formula};
use crate::math::Real;

const FAN_IN: usize = 16;

formula! {
    /// From `[outer, len, inner]` to `[outer, parts, inner]`. Part `p` sums slices `p`, `p + parts`
    /// and so on, which makes neighbouring elements read neighbouring values.
    static PARTIAL_SUMS = forward_only("partial_sums", |f| {
        let (before, after) = (f.uniform::<Int>("size_before"), f.uniform::<Int>("size_after"));
        let (outer, position) = f.element().div_rem(after);
        let (terms, start) = (f.table::<Float, 1>("terms"), outer * before);
        let (takes_greatest, scale) = (f.flag("takes_greatest"), f.uniform::<Float>("scale"));
        let total = (0..FAN_IN as i32).fold(Float::from(0.0), |total, step| {
            let index = position + after * step;
            let term = terms.at(start + index).keep_if(index.less(before) & !index.less(0), 0.0);
            takes_greatest.select(total.max(term), total + term)
        });
        f.output("sums", [total * scale]);
    });
}

formula! {
    /// From `[outer, inner]` to `[outer, len, inner]`.
    static SPREAD = forward_only("spread", |f| {
        let (size, inner) = (f.uniform::<Int>("size"), f.uniform::<Int>("inner"));
        let source = f.element() / size * inner + f.element().div_rem(inner).1;
        let (value, scale) = (f.table::<Float, 1>("values").at(source), f.uniform::<Float>("scale"));
        f.output("copies", [value * scale]);
    });
}

struct Sum {
    axis: usize,
    scale: f32,
}

pub(in crate::array) fn sum(array: &Array, axis: usize, scale: f32) -> Result<Array> {
    apply(Sum { axis, scale }, &[array])
}

/// The greatest value along `axis`, or 0 if all are below that. It has no gradient.
pub(crate) fn greatest(array: &Array, axis: usize) -> Result<Array> {
    reduce(array, axis, 1.0, true)
}

fn reduce(array: &Array, axis: usize, scale: f32, takes_greatest: bool) -> Result<Array> {
    let (mut terms, mut shape) = (array.clone(), array.shape().to_vec());
    let [outer, mut len, inner] = around(&shape, axis);
    loop {
        let parts = len.div_ceil(FAN_IN).max(1);
        terms = PARTIAL_SUMS
            .call(terms.device(), outer * parts * inner)
            .constant("terms", &terms)
            .flag("takes_greatest", takes_greatest)
            .float("scale", if parts == 1 { scale } else { 1.0 })
            .int("size_before", len * inner)
            .int("size_after", parts * inner)
            .run(&[outer, parts, inner])?;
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
            let call = SPREAD.call(grad.device(), inputs[0].len()).constant("values", grad);
            call.float("scale", self.scale)
                .int("size", len * inner)
                .int("inner", inner)
                .run(inputs[0].shape())
        };
        Ok(vec![grads[0].as_ref().map(spread).transpose()?])
    }
}
