//! An array of sums whose error does not grow with the number of their terms.
//!
//! A float stops growing once it is 2²⁴ times its terms, and drifts long before. Doubles for every sum would
//! slow the usual case, in which a row gets only a few terms. So each row counts its terms, and after a few
//! dozen its sums are flushed into doubles.

use glam::Vec4;

use crate::Result;
use crate::device::host;

/// A row is flushed after this many terms.
const TERMS_PER_FLOAT: u8 = 64;
/// Doubles are allocated for this many rows at a time, where some row needs them.
const ROWS_PER_PAGE: usize = 64;

/// An output array that a formula adds to. The value of each sum is its recent part plus its earlier part.
pub(super) struct Summed<'a> {
    /// The output array itself, which holds the terms since each row was last flushed.
    recent: &'a mut [f32],
    width: usize,
    /// For each row, the number of terms in its recent sums.
    terms: Vec<u8>,
    /// The sums of the earlier terms, in pages that are empty until they are needed.
    earlier: Vec<Vec<f64>>,
}

impl<'a> Summed<'a> {
    /// Wraps the first values of `sums` as rows of `width` values.
    pub(super) fn new(sums: &'a mut [f32], width: usize) -> Result<Self> {
        let rows = sums.len() / width;
        let earlier = host::collected(rows.div_ceil(ROWS_PER_PAGE), std::iter::repeat_with(Vec::new))?;
        Ok(Self { recent: sums, width, terms: host::zeros(rows)?, earlier })
    }

    /// Adds the first `N` of `values` to a row, from its column `first` on.
    #[inline(always)]
    pub(super) fn add<const N: usize>(&mut self, row: usize, first: usize, values: Vec4) {
        let sums = &mut self.recent[row * self.width + first..][..N];
        sums.iter_mut().zip(values.to_array()).for_each(|(sum, value)| *sum += value);

        let terms = &mut self.terms[row];
        *terms += 1;
        if *terms == TERMS_PER_FLOAT {
            self.flush(row);
        }
    }

    /// Moves the recent sums of a row into its doubles.
    #[cold]
    fn flush(&mut self, row: usize) {
        self.terms[row] = 0;
        let page = &mut self.earlier[row / ROWS_PER_PAGE];
        page.resize(ROWS_PER_PAGE * self.width, 0.0);
        let recent = &mut self.recent[row * self.width..][..self.width];
        for (earlier, recent) in page[row % ROWS_PER_PAGE * self.width..].iter_mut().zip(recent) {
            *earlier += f64::from(std::mem::take(recent));
        }
    }

    /// Adds the doubles back, which leaves the complete sums in the output array.
    pub(super) fn finish(&mut self) {
        for (sums, page) in self.recent.chunks_mut(ROWS_PER_PAGE * self.width).zip(&self.earlier) {
            sums.iter_mut().zip(page).for_each(|(sum, earlier)| *sum = (f64::from(*sum) + earlier) as f32);
        }
    }
}
