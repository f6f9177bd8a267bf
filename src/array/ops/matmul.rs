//! A plain matrix product: sums of a few terms each, which are then summed as a tree.

use crate::Result;
use crate::array::{Array, Data, checked_len};
use crate::formula::{Float, Int, formula};
use crate::math::Real;

const TERMS: usize = 8;

formula! {
    static PARTIAL_PRODUCTS = differentiable("partial_products", |f| {
        let [inner, columns] = ["inner", "columns"].map(|name| f.uniform::<Int>(name));
        let (rest, column) = f.element().div_rem(columns);
        let (row, part) = rest.div_rem(f.uniform("parts"));
        let matrix = row / f.uniform::<Int>("rows_per_matrix");
        let (left, right) = (f.table::<Float, 1>("left"), f.table::<Float, 1>("right"));
        let sum = (0..TERMS as i32).fold(Float::from(0.0), |sum, step| {
            let term = part * TERMS as i32 + step;
            let at = term.less(inner).select(term, 0.into());
            let product = left.at(row * inner + at) * right.at((matrix * inner + at) * columns + column);
            sum + product.keep_if(term.less(inner), 0.0)
        });
        f.output("sums", [sum]);
    });
}

pub(in crate::array) fn matmul(left: &Array, right: &Array) -> Result<Array> {
    let (leading, inner) = (&left.shape()[..left.shape().len() - 1], left.shape()[left.shape().len() - 1]);
    let (columns, parts) = (right.shape()[right.shape().len() - 1], inner.div_ceil(TERMS).max(1));
    let shape = [leading, &[parts, columns]].concat();
    let rows_per_matrix =
        if right.shape().len() == 2 { leading.iter().product() } else { leading[leading.len() - 1] };
    let sums: Array = PARTIAL_PRODUCTS
        .call(left.device(), checked_len(&shape, left.device())?)
        .data("left", left)
        .data("right", right)
        .int("inner", inner)
        .int("columns", columns)
        .int("parts", parts)
        .int("rows_per_matrix", rows_per_matrix)
        .run(&shape)?;
    if parts == 1 { sums.reshape(&[leading, &[columns]].concat()) } else { sums.sum_axis(leading.len()) }
}
