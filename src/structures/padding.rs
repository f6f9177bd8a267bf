//! Between the packed and padded forms of any data.

use crate::Result;
use crate::array::{Array, Data};
use crate::error::ensure;
use crate::structures::Ragged;

/// Turns packed rows `[Σ lengths, ...]` into `[N, max length, ...]`, padded with 0.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let packed = Array::from_slice(&[1.0, 2.0, 3.0], &[3], &Device::cpu())?;
/// let padded = ferro3d::packed_to_padded(&packed, &[1, 2])?;
/// assert_eq!(padded.to_rows::<f32, 2>()?, [[1.0, 0.0], [2.0, 3.0]]);
/// assert_eq!(ferro3d::padded_to_packed(&padded, &[1, 2])?.to_vec::<f32>()?, [1.0, 2.0, 3.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `packed` has no axes, or if `lengths` do not add up to its number of rows.
pub fn packed_to_padded<A: Data>(packed: &A, lengths: &[usize]) -> Result<A> {
    let shape = packed.shape();
    ensure!(!shape.is_empty(), "packed", "expected at least one axis");
    Ragged::of_packed("lengths", lengths, shape[0])?.pad(packed, &packed.location()?)
}

/// Packs the first `lengths[n]` rows of each element of `[N, P, ...]` into `[Σ lengths, ...]`.
///
/// # Errors
///
/// Fails if `padded` has fewer than two axes, if there are not `N` lengths, or if a length is above `P`.
pub fn padded_to_packed<A: Data>(padded: &A, lengths: &[usize]) -> Result<A> {
    let shape = padded.shape();
    ensure!(shape.len() >= 2, "padded", "expected shape [N, P, ...], got {shape:?}");
    Ragged::of_padded("lengths", Some(lengths), shape[0], shape[1])?.unpad(padded, &padded.location()?)
}

/// Lengthens `axis` of some floats by `count` zeros at its end.
pub(crate) fn append_zeros<A: Data>(data: &A, axis: usize, count: usize) -> Result<A> {
    let mut shape = data.shape();
    shape[axis] = count;
    let zeros = A::from_array(&Array::zeros(&shape, &data.location()?)?)?;
    // Zeros of 32 bits would widen a tensor of 16.
    let zeros = if data.element_type().is_half() { zeros.cast(data.element_type())? } else { zeros };
    A::concat(&[data, &zeros], axis)
}
