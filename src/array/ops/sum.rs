//! Sums along an axis by tree reduction, which is accurate and gives the same bits on every run.

use super::{apply, around, reshape};
use crate::Result;
use crate::array::{Array, DType, Op, forward_only};
use crate::device::{Arg, Buffer, Gpu};
use crate::formula::{Bool, Float, Int, Outputs, Shared, Table, element_index, kernel, kernel_module};
use crate::math::Real;

/// The number of terms that one level of the tree combines into each partial sum.
const FAN_IN: usize = 16;
/// The threads of a workgroup of [`REDUCE_ROWS`], and the most terms that it combines.
const GROUP: usize = 256;
const PART_LEN: usize = 64 * GROUP;
/// Up to this many rows, each gets a workgroup even if it is too short to occupy all the threads.
const FEW_ROWS: usize = 1024;

/// A GPU's level of the tree along the last axis, from `[rows, len]` to `[rows, parts]`. It takes the place of three or
/// four launches of [`partial_sums`].
#[apply(kernel_module!)]
fn reduce_rows(shared: &mut Shared, len: Int, parts: Int, takes_greatest: Int, scale: Float) {
    shared.unsigned("GROUP", GROUP);
    shared.unsigned("PART_LEN", PART_LEN);
}

kernel!(static REDUCE_ROWS = ReduceRowsArgs, "reduce_rows", GROUP, ["reduce_rows"]);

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
    if array.shape()[axis] == 1 && scale == 1.0 && array.dtype() == DType::F32 {
        let mut shape = array.shape().to_vec();
        shape.remove(axis);
        return reshape(array, &shape);
    }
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
    let device = array.device();
    loop {
        let suits_groups = |gpu: &&dyn Gpu| {
            let is_long = len >= GROUP || (len > FAN_IN && outer <= FEW_ROWS);
            is_long
                && inner == 1
                && outer > 0
                && terms.dtype() == DType::F32
                && terms.len() <= gpu.features().max_window
        };
        let gpu = device.gpu().filter(suits_groups);
        let parts = len.div_ceil(if gpu.is_some() { PART_LEN } else { FAN_IN }).max(1);
        let scale = if parts == 1 { scale } else { 1.0 };
        terms = if let Some(gpu) = gpu {
            let results = Buffer::new(device, outer * parts)?;
            let params = ReduceRowsArgs { len, parts, takes_greatest: takes_greatest.into(), scale }.params();
            let args = [Arg::read(terms.buffer()), Arg::write(&results)];
            REDUCE_ROWS.launch(gpu, outer * parts * GROUP, &args, &params)?;
            Array::new(results, &[outer, parts, inner], DType::F32)
        } else {
            let args = PartialSumsArgs {
                terms: &terms,
                size_before: len * inner,
                size_after: parts * inner,
                takes_greatest,
                scale,
            };
            args.call(device, outer * parts * inner).run(&[outer, parts, inner])?
        };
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
