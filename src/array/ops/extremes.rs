//! The least and the greatest value along an axis, by tree reduction.

use super::around;
use crate::Result;
use crate::array::{Data, differentiable};
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;

/// The number of values that one level of the tree compares for each of its results.
const FAN_IN: usize = 8;

/// Which end of the values to find.
#[derive(Clone, Copy)]
pub(in crate::array) enum Extreme {
    Least,
    Greatest,
}

/// One level of the tree, from `[outer, len, inner]` to `[outer, parts, inner]`. With a `sign` of -1 it finds the least
/// values. Each part is a run of neighbours, so that the first of several equal values gets the gradient.
#[apply(differentiable!)]
fn partial_extremes(
    out: &mut Outputs,
    values: Table<Float, 1>,
    #[uniform] len: Int,
    #[uniform] parts: Int,
    #[uniform] inner: Int,
    #[uniform] sign: Float,
) {
    let (run, column) = element_index().div_rem(inner);
    let (outer, part) = run.div_rem(parts);
    let first = part * FAN_IN as i32;
    let value_at = |position: Int| values.at((outer * len + position) * inner + column) * sign;

    let mut greatest = value_at(first);
    for step in 1..FAN_IN as i32 {
        // Past the end of the axis, the first value is read again, which changes nothing.
        let next = value_at(Int::from(step).less(len - first).select(first + step, first));
        greatest = greatest.max(next).or_nan_of(next);
    }
    out.store("extremes", [greatest * sign]);
}

/// Reduces `axis`, which must have at least one value, and removes it.
pub(in crate::array) fn extremes<A: Data>(data: &A, axis: usize, extreme: Extreme) -> Result<A> {
    let device = data.location()?;
    let mut shape = data.shape();
    let [outer, mut len, inner] = around(&shape, axis);
    let sign = match extreme {
        Extreme::Least => -1.0,
        Extreme::Greatest => 1.0,
    };

    let mut values = data.share();
    while len > 1 {
        let parts = len.div_ceil(FAN_IN);
        let args = PartialExtremesArgs { values: &values, len, parts, inner, sign };
        values = args.call(&device, outer * parts * inner).run(&[outer, parts, inner])?;
        len = parts;
    }
    shape.remove(axis);
    values.reshape(&shape)
}
