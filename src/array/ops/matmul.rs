//! Matrix products. Large ones use the tiled kernels of sparse convolution, and small or thin ones use a formula.

use std::ops::Range;

use super::{GatherTable, OuterProducts, Product, apply};
use crate::Result;
use crate::array::{Array, DType, Data, Engine, Op, checked_len, differentiable, forward_only};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// The number of terms of a dot product that one element of the formula sums. Those partial sums are then added as a
/// tree, which keeps the rounding error small.
const TERMS: usize = 8;
/// The number of terms of a dot product that one tiled product sums, for the same reason.
const TILED_TERMS: usize = 256;
/// With a shorter side than this, most of each tile would be empty.
const MIN_TILED_SIDE: usize = 8;
/// The tiled kernels take a batch one matrix at a time, which pays only from this many multiplications for each.
const MIN_TILED_WORK: usize = 1 << 16;

/// Consecutive integers, from `start` on.
#[apply(forward_only!)]
fn count_up(out: &mut Outputs, #[uniform] start: Int) {
    out.store("numbers", [start + element_index()]);
}

/// Computes `[rows, parts, columns]`, in which each part is the sum of [`TERMS`] terms of a dot product of length
/// `inner`. Each matrix of `right` serves `rows_per_matrix` consecutive rows of `left`.
#[apply(differentiable!)]
fn partial_products(
    out: &mut Outputs,
    left: Table<Float, 1>,
    right: Table<Float, 1>,
    #[uniform] inner: Int,
    #[uniform] columns: Int,
    #[uniform] parts: Int,
    #[uniform] rows_per_matrix: Int,
) {
    let (rest, column) = element_index().div_rem(columns);
    let (row, part) = rest.div_rem(parts);
    let matrix = row / rows_per_matrix;

    let mut sum = Float::from(0.0);
    for step in 0..TERMS as i32 {
        let term = part * TERMS as i32 + step;
        let at = term.less(inner).select(term, 0.into());
        let product = left.at(row * inner + at) * right.at((matrix * inner + at) * columns + column);
        sum = sum + product.keep_if(term.less(inner), 0.0);
    }
    out.store("sums", [sum]);
}

/// The product of `[..., M, K]` and either `[K, N]` or `[..., K, N]`, whose shapes the caller has checked.
pub(in crate::array) fn matmul(left: &Array, right: &Array) -> Result<Array> {
    right.ensure_on("other", left.device())?;
    let ([leading @ .., inner], [batch @ .., _, columns]) = (left.shape(), right.shape()) else {
        unreachable!("the caller has checked the shapes")
    };
    let (inner, columns) = (*inner, *columns);
    let matrices = batch.iter().product::<usize>();
    let rows = leading[batch.len()..].iter().product::<usize>();

    let work = rows.saturating_mul(inner).saturating_mul(columns);
    if matrices == 0 || rows.min(inner).min(columns) < MIN_TILED_SIDE || work < MIN_TILED_WORK {
        return by_formula(left, right);
    }

    let lefts = left.reshape(&[matrices * rows, inner])?.parted(&vec![rows; matrices])?;
    let rights = right.reshape(&[matrices * inner, columns])?.parted(&vec![inner; matrices])?;
    let products = lefts.iter().zip(&rights).map(|(left, right)| apply(Tiled, &[left, right]));
    let products = products.collect::<Result<Vec<_>>>()?;
    Array::concat(&Vec::from_iter(&products), 0)?.reshape(&[leading, &[columns]].concat())
}

/// The product of one `[M, K]` and one `[K, N]` matrix by the tiled kernels.
struct Tiled;

impl Op for Tiled {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        for (argument, input) in ["self", "other"].into_iter().zip(inputs) {
            ensure!(input.dtype() == DType::F32, argument, "expected floats, got integers");
        }
        Ok(vec![tiled(&inputs[0], &inputs[1], false)?])
    }

    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        let (left, right) = (&inputs[0], &inputs[1]);
        let Some(grad) = &grads[0] else { return Ok(vec![None; 2]) };

        let left_gradient = || tiled(grad, right, true);
        let right_gradient = || {
            let sources = &identity_table(left)?.sources;
            OuterProducts { sources, features: left, grad }.run().map(|sums| sums.view(right.shape()))
        };
        Ok(vec![wanted[0].then(left_gradient).transpose()?, wanted[1].then(right_gradient).transpose()?])
    }
}

/// The gather table in which each row reads itself. It makes a sparse convolution a plain matrix product.
fn identity_table(matrix: &Array) -> Result<GatherTable> {
    let rows = matrix.shape()[0];
    let sources = CountUpArgs { start: 0 }.call(matrix.device(), rows).run(&[rows, 1])?;
    Ok(GatherTable { sources, is_mirrored: false })
}

/// `left` times `right`, or times its transpose.
fn tiled(left: &Array, right: &Array, is_transposed: bool) -> Result<Array> {
    let table = &identity_table(left)?;
    let outputs = if is_transposed { right.shape()[0] } else { right.shape()[1] };
    let product = Product { table, features: left, weights: right, is_transposed, outputs, bias: None };
    sum_as_tree(product, 0..left.shape()[1])
}

/// The product over a range of the inner axis, by pairwise summation of the products of short ranges.
fn sum_as_tree(product: Product<'_>, terms: Range<usize>) -> Result<Array> {
    if terms.len() <= TILED_TERMS {
        return product.of_channels(&terms);
    }
    let middle = terms.start + (terms.len() / 2).next_multiple_of(TILED_TERMS);
    sum_as_tree(product, terms.start..middle)?.add(&sum_as_tree(product, middle..terms.end)?)
}

fn by_formula(left: &Array, right: &Array) -> Result<Array> {
    let last_axis = left.shape().len() - 1;
    let leading = &left.shape()[..last_axis];
    let inner = left.shape()[last_axis];
    let columns = right.shape()[right.shape().len() - 1];
    let parts = inner.div_ceil(TERMS).max(1);
    let shape = [leading, &[parts, columns]].concat();
    let rows_per_matrix =
        if right.shape().len() == 2 { leading.iter().product() } else { leading[leading.len() - 1] };

    let args = PartialProductsArgs { left, right, inner, columns, parts, rows_per_matrix };
    let sums = args.call(left.device(), checked_len(&shape, left.device())?).run(&shape)?;
    if parts == 1 { sums.reshape(&[leading, &[columns]].concat()) } else { sums.sum_axis(leading.len()) }
}
