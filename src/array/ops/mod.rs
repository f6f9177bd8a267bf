//! The kernels behind [`Data`](super::Data) for [`Array`].

mod arithmetic;
pub(crate) mod channels;
mod checks;
mod extremes;
mod gather;
mod layout;
mod masks;
mod matmul;
mod power;
mod product;
mod strided;
mod sum;
mod unary;
mod vectors;

pub(crate) use arithmetic::broadcast_shape;
pub(super) use arithmetic::{add_scaled, affine, combine};
pub(super) use checks::{any_non_finite, any_outside};
pub(crate) use checks::{defer_finite_check, defer_index_check};
pub(super) use extremes::{Extreme, extremes};
pub(crate) use gather::{gather_rows, pick_rows};
pub(super) use layout::{concat, narrow, part, reshape, transfer};
pub(super) use masks::{ComparisonArgs, compare, select};
pub(super) use matmul::matmul;
pub(super) use power::power;
pub(crate) use product::{GatherTable, OuterProducts, Product, tensor_cores};
pub(super) use strided::transpose;
pub(crate) use strided::{broadcast_to, transposed};
pub(crate) use sum::greatest;
pub(super) use sum::sum;
pub(super) use unary::map;
pub(super) use vectors::{cross, unit_vectors};

use super::{Array, Engine, Op};
use crate::Result;

/// Applies an op that has one output.
fn apply(op: impl Op, inputs: &[&Array]) -> Result<Array> {
    Ok(Array::apply(Box::new(op), inputs)?.remove(0))
}

/// Views a shape as `[outer, len, inner]`: the product of the axes before `axis`, its length, and the product of the
/// axes after it.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}
