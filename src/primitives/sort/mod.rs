//! Sorting rows of integers, and finding rows among sorted ones.
//!
//! There is no hash table. Sorted rows give one order on every back end, keep neighbours close in
//! memory, and stay sorted when an offset is added to all of them.

mod cpu;
mod gpu;

use crate::Result;
use crate::array::{Array, DType, checked_len};
use crate::device::Buffer;

/// `P` rows, gathered into `M` groups of equal ones.
#[derive(Clone, Debug)]
pub(crate) struct Groups {
    /// `[M, W]`: the distinct rows, in ascending order.
    pub(crate) rows: Array,
    /// `[P]`: the group of each row.
    pub(crate) inverse: Array,
    /// `[P]`: the rows by group, and within a group by index.
    pub(crate) order: Array,
    /// `[M, 2]`: where each group starts and ends in `order`.
    pub(crate) spans: Array,
}

/// Sorts `rows [P, W]` lexicographically, and gathers equal ones into groups.
pub(crate) fn group(rows: &Array) -> Result<Groups> {
    match rows.device().gpu() {
        Some(gpu) => gpu::group(gpu, rows),
        None => cpu::group(rows),
    }
}

/// Returns `[Q, K]`: the index in `sorted` of each query plus each of `K` rows of offsets, or -1 where that row is
/// absent. The `queries` must be sorted too.
pub(crate) fn find(sorted: &Array, queries: &Array, offsets: &[i32]) -> Result<Array> {
    let device = sorted.device();
    let shape = [queries.shape()[0], offsets.len() / sorted.shape()[1]];
    let mut table = Buffer::new(device, checked_len(&shape, device)?)?;
    match device.gpu() {
        Some(gpu) => gpu::find(gpu, sorted, queries, offsets, &table)?,
        None => cpu::find(sorted, queries, offsets, bytemuck::cast_slice_mut(table.host_mut()))?,
    }
    Ok(Array::new(table, &shape, DType::I32))
}
