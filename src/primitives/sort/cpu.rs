//! Sorting and finding rows on the CPU. Rows are packed into 128-bit keys, and a search merges two sorted lists.

use super::Groups;
use crate::Result;
use crate::array::Array;
use crate::device::{host, parallel};

const QUERIES_PER_TASK: usize = 1024;
/// The number of 32-bit columns in each 128-bit part of a [`Key`].
const COLUMNS_PER_PART: usize = 4;
/// A cursor scans this many keys one by one before it falls back to a binary search.
const NEAR: usize = 8;

/// A packed row. Keys compare as their rows do lexicographically, and add as their rows do unless a column
/// overflows.
type Key<const N: usize> = [i128; N];

/// Calls `$function` with the smallest key size that holds rows of `$width` columns, of which there are at most 16.
macro_rules! with_key_size {
    ($width:expr, $function:ident($($argument:expr),+)) => {
        match $width.div_ceil(COLUMNS_PER_PART) {
            1 => $function::<1>($($argument),+),
            2 => $function::<2>($($argument),+),
            _ => $function::<4>($($argument),+),
        }
    };
}

/// Packs a row. Columns are added with their signs, and not masked, so that negative values keep their order.
#[inline(always)]
fn key<const N: usize>(row: &[i32]) -> Key<N> {
    let mut key = [0; N];
    for (part, columns) in key.iter_mut().zip(row.chunks(COLUMNS_PER_PART)) {
        *part = columns.iter().fold(0, |part, &value| (part << 32) + i128::from(value));
    }
    key
}

pub(super) fn group(rows: &Array) -> Result<Groups> {
    with_key_size!(rows.shape()[1], group_by_keys(rows))
}

fn group_by_keys<const N: usize>(rows: &Array) -> Result<Groups> {
    let device = rows.device();
    let width = rows.shape()[1];
    let values = rows.host::<i32>();

    // Each key carries its row's index, which also orders equal rows.
    let keyed = values.chunks(width).map(key::<N>).zip(0..);
    let mut sorted: Vec<(Key<N>, i32)> = host::collected(rows.shape()[0], keyed)?;
    parallel::sort(&mut sorted);

    let mut distinct = Vec::new();
    let mut spans = Vec::new();
    let mut inverse = host::zeros(sorted.len())?;
    let mut start = 0;
    for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
        host::reserve(&mut distinct, width)?;
        host::reserve(&mut spans, 1)?;
        distinct.extend_from_slice(&values[equal[0].1 as usize * width..][..width]);
        for &(_, row) in equal {
            inverse[row as usize] = spans.len() as i32;
        }
        spans.push([start, start + equal.len() as i32]);
        start += equal.len() as i32;
    }

    let order = host::collected(sorted.len(), sorted.iter().map(|&(_, row)| row))?;
    Ok(Groups {
        rows: Array::from_slice(&distinct, &[spans.len(), width], device)?,
        inverse: Array::from_slice(&inverse, &[inverse.len()], device)?,
        order: Array::from_slice(&order, &[order.len()], device)?,
        spans: Array::from_rows(&spans, device)?,
    })
}

pub(super) fn find(sorted: &Array, queries: &Array, offsets: &[i32], table: &mut [i32]) -> Result<()> {
    let width = sorted.shape()[1];
    with_key_size!(width, find_by_keys(sorted.host(), queries.host(), offsets, width, table))
}

/// Fills the table of [`super::find`]. The queries plus any one offset are still sorted, so each offset has a cursor
/// into `sorted` that only moves forward.
fn find_by_keys<const N: usize>(
    sorted: &[i32],
    queries: &[i32],
    offsets: &[i32],
    width: usize,
    table: &mut [i32],
) -> Result<()> {
    // A sentinel key above every query ends the list, so the cursors need no check for its end.
    let key_at = |row: usize| sorted.get(row * width..(row + 1) * width).map_or([i128::MAX; N], key);
    let sorted: Vec<Key<N>> = host::generated(sorted.len() / width + 1, key_at)?;

    // The offsets are visited in ascending order, each with its column of the table.
    let mut offsets: Vec<(Key<N>, usize)> = offsets.chunks(width).map(key).zip(0..).collect();
    offsets.sort_unstable();

    let tasks =
        queries.chunks(QUERIES_PER_TASK * width).zip(table.chunks_mut(QUERIES_PER_TASK * offsets.len()));
    parallel::map(tasks, |(queries, table)| {
        let mut cursors = vec![0; offsets.len()];
        for (query, found) in queries.chunks(width).zip(table.chunks_mut(offsets.len())) {
            let query = key::<N>(query);
            // A search starts at the later of two places: this offset's for the previous query, and the previous
            // offset's for this query.
            let mut floor = 0;
            for ((offset, column), cursor) in offsets.iter().zip(&mut cursors) {
                let wanted: Key<N> = std::array::from_fn(|part| query[part] + offset[part]);
                *cursor = advance(&sorted, floor.max(*cursor), &wanted);
                found[*column] = if sorted[*cursor] == wanted { *cursor as i32 } else { -1 };
                floor = *cursor;
            }
        }
    });
    Ok(())
}

/// Returns the first index from `start` on whose key is not below `wanted`.
#[inline(always)]
fn advance<const N: usize>(sorted: &[Key<N>], mut start: usize, wanted: &Key<N>) -> usize {
    // Most moves are of one or two places, which need no branch.
    start += usize::from(sorted[start] < *wanted);
    start += usize::from(sorted[start] < *wanted);
    let rest = &sorted[start..];
    let near = rest.iter().take(NEAR).position(|key| key >= wanted);
    start + near.unwrap_or_else(|| rest.partition_point(|key| key < wanted))
}
