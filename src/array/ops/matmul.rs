//! Matrix products. Large ones take the tiled kernels, and small or thin ones a formula.

use std::ops::Range;

use super::{GatherTable, OuterProducts, Product, apply};
use crate::Result;
use crate::array::{Array, DType, Data, Engine, Op, checked_len, differentiable, forward_only};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// The terms that one element of the formula sums. The rest is summed as a tree.
const TERMS: usize = 8;
/// The same for the tiled kernels.
const TILED_TERMS: usize = 256;
/// With a shorter side than this, most of each tile would be empty.
const LEAST_TILED_SIDE: usize = 8;
/// Matrices of a batch are multiplied one at a time, which pays from this many multiplications each.
const LEAST_TILED_WORK: usize = 1 << 16;

#[apply(forward_only!)]
fn count_up(out: &mut Outputs, #[uniform] start: Int) {
    out.store("numbers", [start + element_index()]);
}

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

pub(in crate::array) fn matmul(left: &Array, right: &Array) -> Result<Array> {
    right.ensure_on("other", left.device())?;
    let ([leading @ .., inner], [batch @ .., _, columns]) = (left.shape(), right.shape()) else {
        unreachable!("the caller has checked the shapes")
    };
    let (matrices, inner, columns) = (batch.iter().product::<usize>(), *inner, *columns);
    let rows = leading[batch.len()..].iter().product::<usize>();
    let work = rows.saturating_mul(inner).saturating_mul(columns);
    if matrices == 0 || rows.min(inner).min(columns) < LEAST_TILED_SIDE || work < LEAST_TILED_WORK {
        return by_formula(left, right);
    }
    let lefts = left.reshape(&[matrices * rows, inner])?.parted(&vec![rows; matrices])?;
    let rights = right.reshape(&[matrices * inner, columns])?.parted(&vec![inner; matrices])?;
    let products = lefts.iter().zip(&rights).map(|(left, right)| apply(Tiled, &[left, right]));
    let products = products.collect::<Result<Vec<_>>>()?;
    Array::concat(&Vec::from_iter(&products), 0)?.reshape(&[leading, &[columns]].concat())
}

/// Of `[M, K]` and `[K, N]`.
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
        let (left, right, Some(grad)) = (&inputs[0], &inputs[1], &grads[0]) else { return Ok(vec![None; 2]) };
        let of_left = || tiled(grad, right, true);
        let of_right = || {
            let sources = &each_row_of(left)?.sources;
            OuterProducts { sources, features: left, grad }.run().map(|sums| sums.view(right.shape()))
        };
        Ok(vec![wanted[0].then(of_left).transpose()?, wanted[1].then(of_right).transpose()?])
    }
}

/// The table that gathers every row where it is.
fn each_row_of(matrix: &Array) -> Result<GatherTable> {
    let rows = matrix.shape()[0];
    let sources = CountUpArgs { start: 0 }.call(matrix.device(), rows).run(&[rows, 1])?;
    Ok(GatherTable { sources, is_mirrored: false })
}

/// `left` times `right`, or times its transpose.
fn tiled(left: &Array, right: &Array, is_transposed: bool) -> Result<Array> {
    let (table, outputs) = (&each_row_of(left)?, right.shape()[usize::from(!is_transposed)]);
    sum_as_tree(
        Product { table, features: left, weights: right, is_transposed, outputs, bias: None },
        0..left.shape()[1],
    )
}

fn sum_as_tree(product: Product<'_>, terms: Range<usize>) -> Result<Array> {
    if terms.len() <= TILED_TERMS {
        return product.of_channels(&terms);
    }
    let middle = terms.start + (terms.len() / 2).next_multiple_of(TILED_TERMS);
    sum_as_tree(product, terms.start..middle)?.add(&sum_as_tree(product, middle..terms.end)?)
}

fn by_formula(left: &Array, right: &Array) -> Result<Array> {
    let (leading, inner) = (&left.shape()[..left.shape().len() - 1], left.shape()[left.shape().len() - 1]);
    let (columns, parts) = (right.shape()[right.shape().len() - 1], inner.div_ceil(TERMS).max(1));
    let shape = [leading, &[parts, columns]].concat();
    let rows_per_matrix =
        if right.shape().len() == 2 { leading.iter().product() } else { leading[leading.len() - 1] };
    let args = PartialProductsArgs { left, right, inner, columns, parts, rows_per_matrix };
    let sums = args.call(left.device(), checked_len(&shape, left.device())?).run(&shape)?;
    if parts == 1 { sums.reshape(&[leading, &[columns]].concat()) } else { sums.sum_axis(leading.len()) }
}
