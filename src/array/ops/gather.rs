//! Picking rows by index.

use crate::Result;
use crate::array::{Array, DType, Data, Mirrored, checked_len};
use crate::formula::{Float, Int, formula};
use crate::math::Real;

formula! {
    static GATHER = differentiable("gather", |f| {
        let width = f.uniform("width");
        let (position, column) = f.element().div_rem(width);
        let row = f.table::<Int, 1>("indices").at(position);
        let value: Float = f.table("rows").at(row * width + column);
        f.output("gathered", [value.keep_if(!row.less(0), 0.0)]);
    });
}

formula! {
    static GATHER_VECTORS = differentiable("gather_vectors", |f| {
        let row = f.guard("indices");
        let vector = f.table::<Float, 3>("rows").row(row);
        f.output("gathered", vector);
    });
}

/// The rows of `data` at `indices`, which the caller has checked. Negative ones give zeros.
pub(crate) fn gather_rows<A: Data>(data: &A, indices: &Array) -> Result<A> {
    let (device, row) = (data.location()?, &data.shape()[1..]);
    let shape = [indices.shape(), row].concat();
    if data.element_type() == DType::I32 {
        return data.picked(indices)?.reshape(&shape);
    }
    let call = match row.iter().product() {
        3 => GATHER_VECTORS.call(&device, indices.len()),
        width => GATHER.call(&device, checked_len(&shape, &device)?).int("width", width),
    };
    call.data("rows", data).constant("indices", indices).run(&shape)
}

/// Small matrices `[..., R, C]` as `[..., C, R]`.
pub(crate) fn transposed<A: Data>(matrices: &A) -> Result<A> {
    let mut shape = matrices.shape();
    let (len, last) = (shape.iter().product(), shape.len() - 1);
    let (rows, columns) = (shape[last - 1], shape[last]);
    let source = |at: usize| at - at % (rows * columns) + at % rows * columns + at / rows % columns;
    shape.swap(last - 1, last);
    let sources = Mirrored::indices((0..len).map(source))?.on(&matrices.location()?)?;
    gather_rows(&matrices.reshape(&[len])?, &sources.view(&shape))
}
