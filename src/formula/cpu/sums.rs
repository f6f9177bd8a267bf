//! Additions to rows that several tasks share. Each task lists its own, and they are made in task order.

use std::collections::HashMap;
use std::sync::Mutex;

use glam::Vec4;

use super::moves::{Columns, rows_of_group, with_registers};
use super::summed::Summed;
use super::{BLOCK, Register};
use crate::device::lock;

/// With more lists waiting than this, a thread stops making new ones until they are added.
const MOST_WAITING: usize = 64;

/// Rows and the values to add to each. Neighbours that add to one row are summed on the way in.
pub(super) struct Sums<'a> {
    columns: &'a Columns,
    rows: Vec<u32>,
    values: Vec<Vec4>,
}

impl<'a> Sums<'a> {
    pub(super) fn new(columns: &'a Columns, elements: usize) -> Self {
        Self { columns, rows: Vec::with_capacity(elements), values: Vec::with_capacity(elements) }
    }

    /// Takes the first `lanes` elements of a block.
    #[inline(always)]
    pub(super) fn push(&mut self, registers: &[Register], lanes: usize) {
        with_registers!(self.columns, self.push_from(registers, lanes));
    }

    #[inline(always)]
    fn push_from<const N: usize>(&mut self, sources: [usize; N], registers: &[Register], lanes: usize) {
        let mut rows = registers[self.columns.row].0;
        let repeats = (1..BLOCK).map(|lane| u32::from(rows[lane] == rows[lane - 1])).sum::<u32>() as usize;
        let (mut values, mut len) = ([Vec4::ZERO; BLOCK], lanes);
        if lanes == BLOCK && repeats == BLOCK - 1 {
            for column in 0..N {
                values[0][column] = sum(&registers[sources[column]]);
            }
            len = 1;
        } else {
            for (group, values) in values.as_chunks_mut().0.iter_mut().enumerate() {
                *values = rows_of_group(sources, registers, group);
            }
            if repeats >= BLOCK / 2 {
                len = merge_runs(&mut rows, &mut values, lanes);
            }
        }
        self.rows.extend_from_slice(&rows[..len]);
        self.values.extend_from_slice(&values[..len]);
    }

    fn add_to<const N: usize>(&self, _: [usize; N], array: &mut Summed<'_>) {
        for (&row, values) in self.rows.iter().zip(&self.values) {
            array.add::<N>(row as usize, self.columns.first, *values);
        }
    }
}

/// Sums each run of one row in place, and counts the runs. Their lengths are unpredictable, so it has no branch.
#[inline(always)]
fn merge_runs(rows: &mut [u32; BLOCK], values: &mut [Vec4; BLOCK], lanes: usize) -> usize {
    let (mut run, mut row, mut total) = (0, rows[0], values[0]);
    for lane in 1..lanes.min(BLOCK) {
        let goes_on = std::mem::replace(&mut row, rows[lane]) == row;
        total = values[lane] + Vec4::select(glam::BVec4A::splat(goes_on), total, Vec4::ZERO);
        run += usize::from(!goes_on);
        (rows[run % BLOCK], values[run % BLOCK]) = (row, total);
    }
    run + 1
}

#[inline(always)]
fn sum(terms: &Register) -> f32 {
    let mut partial = [0.0; 8];
    for chunk in terms.0.as_chunks::<8>().0 {
        partial.iter_mut().zip(chunk).for_each(|(sum, &term)| *sum += f32::from_bits(term));
    }
    partial.iter().sum()
}

/// The arrays that tasks add to. Whichever thread finds them free makes the additions that are due.
pub(super) struct Totals<'a> {
    /// By slot, with the batch of tasks whose turn it is.
    arrays: Mutex<(Vec<Summed<'a>>, usize)>,
    waiting: Mutex<HashMap<usize, Vec<Sums<'a>>>>,
}

impl<'a> Totals<'a> {
    pub(super) fn new(arrays: Vec<Summed<'a>>) -> Self {
        Self { arrays: Mutex::new((arrays, 0)), waiting: Mutex::default() }
    }

    pub(super) fn hand_in(&self, batch: usize, sums: Vec<Sums<'a>>) {
        let is_behind = {
            let mut waiting = lock(&self.waiting);
            waiting.insert(batch, sums);
            waiting.len() > MOST_WAITING
        };
        if let Some(mut arrays) =
            if is_behind { Some(lock(&self.arrays)) } else { self.arrays.try_lock().ok() }
        {
            self.add_due(&mut arrays);
        }
    }

    /// Call it once every batch has handed in its sums.
    pub(super) fn finish(self) {
        let mut arrays = lock(&self.arrays);
        self.add_due(&mut arrays);
        arrays.0.iter_mut().for_each(Summed::finish);
    }

    fn add_due(&self, (arrays, turn): &mut (Vec<Summed<'a>>, usize)) {
        let take = |batch: usize| lock(&self.waiting).remove(&batch);
        while let Some(lists) = take(*turn) {
            for sums in &lists {
                with_registers!(sums.columns, sums.add_to(&mut arrays[sums.columns.slot]));
            }
            *turn += 1;
        }
    }
}
