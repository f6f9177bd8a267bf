//! What one task adds to rows that other tasks may add to as well.

use super::machine::are_equal;
use super::{BLOCK, Register};
use crate::formula::program::Write;

/// Rows and the values to add to each. Neighbours that add to one row are summed on the way in.
pub(super) struct Sums {
    pub(super) slot: usize,
    width: usize,
    rows: Vec<u32>,
    values: Vec<f32>,
}

impl Sums {
    pub(super) fn new(write: &Write, elements: usize) -> Self {
        let width = write.values.len();
        Self {
            slot: write.slot,
            width,
            rows: Vec::with_capacity(elements),
            values: Vec::with_capacity(elements * width),
        }
    }

    /// Takes the first `lanes` elements of a block.
    #[inline(always)]
    pub(super) fn push(&mut self, registers: &[Register], row: usize, values: &[usize], lanes: usize) {
        let rows = &registers[row].0;
        let columns = values.iter().map(|&value| bytemuck::cast_ref::<_, [f32; BLOCK]>(&registers[value].0));
        if lanes == BLOCK && are_equal(rows) {
            self.rows.push(rows[0]);
            self.values.extend(columns.map(sum));
            return;
        }

        // Each lane's run is found without branches, as run lengths are unpredictable.
        let (mut run_of, mut run_rows, mut run) = ([0; BLOCK], [rows[0]; BLOCK], 0);
        for lane in 1..lanes {
            run += usize::from(rows[lane] != rows[lane - 1]);
            (run_of[lane], run_rows[run % BLOCK]) = (run, rows[lane]);
        }
        self.rows.extend_from_slice(&run_rows[..=run]);
        let start = self.values.len();
        self.values.resize(self.rows.len() * self.width, 0.0);
        let totals = &mut self.values[start..];
        for (column, terms) in columns.enumerate() {
            for (run, term) in run_of[..lanes].iter().zip(terms) {
                totals[run * self.width + column] += term;
            }
        }
    }

    pub(super) fn add_to(&self, totals: &mut [f32]) {
        for (&row, values) in self.rows.iter().zip(self.values.chunks_exact(self.width)) {
            let totals = &mut totals[row as usize * self.width..][..self.width];
            totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
        }
    }
}

#[inline(always)]
fn sum(terms: &[f32; BLOCK]) -> f32 {
    let mut partial = [0.0; 8];
    for chunk in terms.as_chunks::<8>().0 {
        partial.iter_mut().zip(chunk).for_each(|(sum, term)| *sum += term);
    }
    partial.iter().sum()
}
