//! Between the packed and padded forms of any data.

use crate::Result;
use crate::array::Data;
use crate::error::ensure;
use crate::structures::Ragged;

/// `[Σ lengths, ...]` as `[N, max length, ...]`, padded with 0.
pub fn packed_to_padded<A: Data>(packed: &A, lengths: &[usize]) -> Result<A> {
    let shape = packed.shape();
    ensure!(!shape.is_empty(), "packed", "expected at least one axis");
    Ragged::of_packed("lengths", lengths, shape[0])?.pad(packed, &packed.location()?)
}

/// The first `lengths[n]` rows of each element of `[N, P, ...]`, as `[Σ lengths, ...]`.
pub fn padded_to_packed<A: Data>(padded: &A, lengths: &[usize]) -> Result<A> {
    let shape = padded.shape();
    ensure!(shape.len() >= 2, "padded", "expected shape [N, P, ...], got {shape:?}");
    Ragged::of_padded("lengths", Some(lengths), shape[0], shape[1])?.unpad(padded, &padded.location()?)
}
