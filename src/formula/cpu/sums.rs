//! Scatter-adds to rows that several tasks share.
//!
//! Each task lists its additions, and the lists are applied in the order of the tasks. So the sums need no atomics,
//! and have the same bits at any thread count.

use std::collections::HashMap;
use std::sync::Mutex;

use glam::Vec4;
use pulp::Simd;

use super::moves::{Columns, Sources, with_registers};
use super::summed::Summed;
use super::{BLOCK, Register};
use crate::device::lock;

/// Bounds the memory of the lists. With more batches than this waiting, a thread blocks until it can apply them.
const MAX_WAITING: usize = 64;

/// One task's list of rows, and the values to add to each. Neighbouring elements that add to the same row are mostly
/// merged into one entry.
pub(super) struct Sums<'a> {
    columns: &'a Columns,
    rows: Vec<u32>,
    values: Vec<Vec4>,
}

impl<'a> Sums<'a> {
    pub(super) fn new(columns: &'a Columns, elements: usize) -> Self {
        Self { columns, rows: Vec::with_capacity(elements), values: Vec::with_capacity(elements) }
    }

    /// Appends the additions of the first `lanes` elements of a block.
    #[inline(always)]
    pub(super) fn push<S: Simd>(&mut self, simd: S, registers: &[Register], lanes: usize) {
        with_registers!(self.columns, self.push_from(simd, registers, lanes));
    }

    #[inline(always)]
    fn push_from<S: Simd, const N: usize>(
        &mut self,
        sources: [usize; N],
        simd: S,
        registers: &[Register],
        lanes: usize,
    ) {
        let mut rows = registers[self.columns.row].0;
        let repeats = (1..BLOCK).map(|lane| u32::from(rows[lane] == rows[lane - 1])).sum::<u32>() as usize;
        let mut values = [Vec4::ZERO; BLOCK];
        let mut len = lanes;

        if lanes == BLOCK && repeats == BLOCK - 1 {
            // The whole block adds to one row.
            for column in 0..N {
                values[0][column] = sum(&registers[sources[column]]);
            }
            len = 1;
        } else {
            let sources = Sources::new(sources, registers);
            for (octet, values) in values.as_chunks_mut().0.iter_mut().enumerate() {
                *values = sources.rows(simd, octet);
            }

            // Merging pays only if it removes about half of the entries or more.
            if repeats >= BLOCK / 2 {
                len = merge_runs(&mut rows, &mut values, lanes);
            }
        }

        self.rows.extend_from_slice(&rows[..len]);
        self.values.extend_from_slice(&values[..len]);
    }

    /// Applies the listed additions. The unused argument only lets `with_registers!` choose `N`.
    fn add_to<const N: usize>(&self, _: [usize; N], array: &mut Summed<'_>) {
        for (&row, values) in self.rows.iter().zip(&self.values) {
            array.add::<N>(row as usize, self.columns.first, *values);
        }
    }
}

/// Replaces each run of equal rows with its sum, in place, and returns the number of runs. The lengths of runs are
/// unpredictable, so the loop has no branch.
#[inline(always)]
fn merge_runs(rows: &mut [u32; BLOCK], values: &mut [Vec4; BLOCK], lanes: usize) -> usize {
    let mut run = 0;
    let mut row = rows[0];
    let mut total = values[0];
    for lane in 1..lanes.min(BLOCK) {
        let continues_run = rows[lane] == row;
        row = rows[lane];
        total = values[lane] + Vec4::select(glam::BVec4A::splat(continues_run), total, Vec4::ZERO);
        run += usize::from(!continues_run);
        // The remainder changes nothing, but lets the compiler drop the bounds checks.
        rows[run % BLOCK] = row;
        values[run % BLOCK] = total;
    }
    run + 1
}

/// Sums the lanes of a register. The eight partial sums compile to SIMD.
#[inline(always)]
fn sum(terms: &Register) -> f32 {
    let mut partial = [0.0; 8];
    for chunk in terms.0.as_chunks::<8>().0 {
        partial.iter_mut().zip(chunk).for_each(|(sum, &term)| *sum += f32::from_bits(term));
    }
    partial.iter().sum()
}

/// The arrays that tasks add to. Any thread that finds them unlocked applies the lists whose turn has come.
pub(super) struct Totals<'a> {
    applied: Mutex<Applied<'a>>,
    /// The lists that have been handed in and not yet applied, by the index of their batch of tasks.
    waiting: Mutex<HashMap<usize, Vec<Sums<'a>>>>,
}

/// The sums of all the batches before `next_batch`.
struct Applied<'a> {
    /// One array for each output slot.
    arrays: Vec<Summed<'a>>,
    next_batch: usize,
}

impl<'a> Totals<'a> {
    pub(super) fn new(arrays: Vec<Summed<'a>>) -> Self {
        Self { applied: Mutex::new(Applied { arrays, next_batch: 0 }), waiting: Mutex::default() }
    }

    /// Queues the lists of a batch, and applies those that are due unless another thread is doing so.
    pub(super) fn hand_in(&self, batch: usize, sums: Vec<Sums<'a>>) {
        let is_behind = {
            let mut waiting = lock(&self.waiting);
            waiting.insert(batch, sums);
            waiting.len() > MAX_WAITING
        };
        let applied = if is_behind { Some(lock(&self.applied)) } else { self.applied.try_lock().ok() };
        if let Some(mut applied) = applied {
            self.add_due(&mut applied);
        }
    }

    /// Completes the sums. Every batch must have handed in its lists.
    pub(super) fn finish(self) {
        let mut applied = lock(&self.applied);
        self.add_due(&mut applied);
        applied.arrays.iter_mut().for_each(Summed::finish);
    }

    /// Applies waiting lists in order, up to the first batch that has not finished.
    fn add_due(&self, applied: &mut Applied<'a>) {
        // The closure releases the lock before the additions start.
        let take = |batch: usize| lock(&self.waiting).remove(&batch);
        while let Some(lists) = take(applied.next_batch) {
            for sums in &lists {
                with_registers!(sums.columns, sums.add_to(&mut applied.arrays[sums.columns.slot]));
            }
            applied.next_batch += 1;
        }
    }
}
