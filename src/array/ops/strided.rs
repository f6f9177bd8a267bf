//! Reading an array in another order of axes: transposing and broadcasting.

use std::array::from_fn;

use super::gather_rows;
use crate::Result;
use crate::array::{Array, Data, checked_len, forward_only};
use crate::error::ensure;
use crate::formula::{Int, Outputs, element_index};

/// The most axes of a view, once those that follow one another in the source are merged.
const MAX_AXES: usize = 6;

/// An axis of a view, and the distance in the source between its values.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    stride: usize,
}

/// Stores the place in the source of each value of a view. Axes are counted from the last.
#[apply(forward_only!)]
fn strided_places(out: &mut Outputs, #[uniform] len: [Int; MAX_AXES], #[uniform] stride: [Int; MAX_AXES]) {
    let mut rest = element_index();
    let mut place = Int::from(0);
    for (len, stride) in len.into_iter().zip(stride) {
        let (outer, position) = rest.div_rem(len);
        place = place + position * stride;
        rest = outer;
    }
    out.store("places", [place]);
}

/// Exchanges two axes, which the caller has checked.
pub(crate) fn transpose<A: Data>(data: &A, first: usize, second: usize) -> Result<A> {
    let mut axes = axes_of(&data.shape());
    axes.swap(first, second);
    copy_view(data, &axes)
}

/// Transposes matrices from `[..., R, C]` to `[..., C, R]`.
pub(crate) fn transposed<A: Data>(matrices: &A) -> Result<A> {
    let last = matrices.shape().len() - 1;
    transpose(matrices, last - 1, last)
}

/// Repeats `data` to fill `shape`, to which the caller knows that it broadcasts.
pub(crate) fn broadcast_to<A: Data>(data: &A, shape: &[usize]) -> Result<A> {
    let mut own_axes = axes_of(&data.shape());
    let mut axes = Vec::from_iter(shape.iter().map(|&len| Axis { len, stride: 0 }));
    for axis in axes.iter_mut().rev() {
        if let Some(own) = own_axes.pop().filter(|own| own.len == axis.len) {
            *axis = own;
        }
    }
    copy_view(data, &axes)
}

/// The axes of a contiguous array.
fn axes_of(shape: &[usize]) -> Vec<Axis> {
    let axis = |index: usize| Axis { len: shape[index], stride: shape[index + 1..].iter().product() };
    (0..shape.len()).map(axis).collect()
}

/// Copies the values that `axes` reach into a contiguous array.
fn copy_view<A: Data>(data: &A, axes: &[Axis]) -> Result<A> {
    let device = data.location()?;
    let shape = Vec::from_iter(axes.iter().map(|axis| axis.len));
    let count = checked_len(&shape, &device)?;

    let mut merged = Vec::<Axis>::new();
    for &axis in axes.iter().rev().filter(|axis| axis.len != 1) {
        match merged.last_mut() {
            Some(inner) if inner.stride * inner.len == axis.stride => inner.len *= axis.len,
            _ => merged.push(axis),
        }
    }
    if matches!(merged[..], [] | [Axis { stride: 1, .. }]) && count > 0 {
        return data.reshape(&shape);
    }
    ensure!(merged.len() <= MAX_AXES, "other", "broadcasting alternates over more than {MAX_AXES} axes");

    let args = StridedPlacesArgs {
        len: from_fn(|index| merged.get(index).map_or(1, |axis| axis.len)),
        stride: from_fn(|index| merged.get(index).map_or(0, |axis| axis.stride)),
    };
    let places: Array = args.call(&device, count).run(&shape)?;
    gather_rows(&data.reshape(&[data.shape().iter().product()])?, &places)
}
