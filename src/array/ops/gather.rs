//! Picking rows by index.

use crate::Result;
use crate::array::{Array, DType, Data, checked_len, differentiable, forward_only};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// Gathers rows of any width, with one element for each value of the result.
#[apply(differentiable!)]
fn gather(out: &mut Outputs, indices: Table<Int, 1>, rows: Table<Float, 1>, #[uniform] width: Int) {
    let (position, column) = element_index().div_rem(width);
    let row = indices.at(position);
    let value = rows.at(row * width + column);
    out.store("gathered", [value.keep_if(!row.less(0), 0.0)]);
}

/// Gathers rows of three values, the commonest width, with one element for each row.
#[apply(differentiable!)]
fn gather_vectors(out: &mut Outputs, #[guard] indices: Int, rows: Table<Float, 3>) {
    out.store("gathered", rows.row(indices));
}

/// As `gather`, for integers.
#[apply(forward_only!)]
fn gather_integers(out: &mut Outputs, indices: Table<Int, 1>, rows: Table<Int, 1>, #[uniform] width: Int) {
    let (position, column) = element_index().div_rem(width);
    let row = indices.at(position);
    let value = rows.at(row * width + column);
    out.store("gathered", [row.less(0).select(0.into(), value)]);
}

/// The rows of `data` at `indices`, which the caller has checked. Negative ones give zeros.
pub(crate) fn gather_rows<A: Data>(data: &A, indices: &Array) -> Result<A> {
    let device = data.location()?;
    let row_shape = &data.shape()[1..];
    let shape = [indices.shape(), row_shape].concat();
    if data.element_type() == DType::I32 {
        return data.picked(indices)?.reshape(&shape);
    }
    let call = match row_shape.iter().product() {
        3 => GatherVectorsArgs { indices, rows: data }.call(&device, indices.len()),
        width => GatherArgs { indices, rows: data, width }.call(&device, checked_len(&shape, &device)?),
    };
    call.run(&shape)
}

/// The rows of an array of integers at `indices`. Negative ones give zeros.
pub(crate) fn pick_rows(rows: &Array, indices: &Array) -> Result<Array> {
    let row = &rows.shape()[1..];
    let shape = [&[indices.len()], row].concat();
    let args = GatherIntegersArgs { indices, rows, width: row.iter().product() };
    args.call(rows.device(), checked_len(&shape, rows.device())?).run(&shape)
}
