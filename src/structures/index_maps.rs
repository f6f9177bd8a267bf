//! The maps between old and new rows that edits of meshes and clouds return.

use crate::Result;
use crate::array::{Array, Data};
use crate::device::host;

/// The map that follows `first` and then `second`. Both are lists of integers, in which -1 marks a dropped row.
pub(crate) fn chain_maps<A: Data>(first: &A, second: &A) -> Result<A> {
    let (first, second) = (first.as_array()?, second.as_array()?);
    let device = second.device();
    let (first, second) = (first.values::<i32>()?, second.values::<i32>()?);
    let follow = |at: usize| second.get(first[at] as usize).copied().unwrap_or(-1);
    let indices = host::generated(first.len(), follow)?;
    A::from_array(&Array::from_slice(&indices, &[indices.len()], device)?)
}
