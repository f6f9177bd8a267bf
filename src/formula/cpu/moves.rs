//! Loads and stores for a block of elements.
//!
//! An array holds one row after another, while a register holds one column for all the elements of a block. Moving
//! between the two is a gather or a scatter, which is done by 4 by 4 SIMD transposes.

use glam::Vec4;
use pulp::Simd;

use super::{BLOCK, Register};
use crate::simd::transposed;

/// The register that holds each element's index.
pub(super) const ELEMENT: usize = 0;

/// The most columns that are moved together, which is the size of one transpose.
pub(super) const MAX_COLUMNS: usize = 4;

/// A run of neighbouring columns of an array, which each element loads from or writes to one row.
pub(super) struct Columns {
    pub(super) slot: usize,
    /// The number of columns in a whole row of the array.
    pub(super) width: usize,
    /// The register that holds each element's row index.
    pub(super) row: usize,
    /// The first column of the run.
    pub(super) first: usize,
    /// The register of each column.
    pub(super) registers: Vec<usize>,
}

/// Calls a method that is generic over the number of columns. Their registers become its first argument.
macro_rules! with_registers {
    ($columns:expr, $receiver:ident.$method:ident($($argument:expr),*)) => {
        match $columns.registers[..] {
            [a] => $receiver.$method([a], $($argument),*),
            [a, b] => $receiver.$method([a, b], $($argument),*),
            [a, b, c] => $receiver.$method([a, b, c], $($argument),*),
            [a, b, c, d] => $receiver.$method([a, b, c, d], $($argument),*),
            _ => unreachable!("columns are moved at most four at a time"),
        }
    };
}
pub(super) use with_registers;

impl Columns {
    /// Fills the columns' registers from `array`. `dense_start` is the block's first element, if its elements are
    /// consecutive.
    #[inline(always)]
    pub(super) fn load<S: Simd>(
        &self,
        simd: S,
        array: &[u32],
        registers: &mut [Register],
        dense_start: Option<usize>,
    ) {
        let rows = &registers[self.row];
        let array = &array[self.first..];
        let first_row = rows.0[0] as usize;
        let is_contiguous = self.width == 1
            && if self.row == ELEMENT { dense_start.is_some() } else { rows.is_consecutive() };

        if is_contiguous {
            registers[self.registers[0]].0.copy_from_slice(&array[first_row..first_row + BLOCK]);
        } else if rows.is_all_equal() {
            // All elements read the same row, so each of its values is broadcast.
            for (&target, &bits) in self.registers.iter().zip(&array[first_row * self.width..]) {
                registers[target].0 = [bits; BLOCK];
            }
        } else {
            let starts = RowOffsets::new(simd, rows, 0, self.width);
            with_registers!(self, starts.gather(array, registers));
        }
    }

    /// Writes the columns' registers to `piece`, which is the part of an output that starts at row `first_row`.
    #[inline(always)]
    pub(super) fn store<S: Simd>(
        &self,
        simd: S,
        registers: &[Register],
        first_row: usize,
        piece: &mut [u32],
        dense_start: Option<usize>,
    ) {
        if let Some(first) = dense_start.filter(|_| self.width == 1) {
            piece[first - first_row..][..BLOCK].copy_from_slice(&registers[self.registers[0]].0);
        } else {
            let starts = RowOffsets::new(simd, &registers[self.row], first_row as u32, self.width);
            with_registers!(self, starts.scatter(registers, &mut piece[self.first..]));
        }
    }
}

/// The offset in an array of each lane's row. One bounds check of the greatest offset covers all the lanes.
struct RowOffsets {
    lanes: Register,
    greatest: usize,
}

impl RowOffsets {
    #[inline(always)]
    fn new<S: Simd>(simd: S, rows: &Register, first_row: u32, width: usize) -> Self {
        let first_row = simd.splat_u32s(first_row);
        let width = simd.splat_u32s(width as u32);
        let mut lanes = Register([0; BLOCK]);
        let mut greatest = simd.splat_u32s(0);
        for (starts, &rows) in
            bytemuck::cast_slice_mut(&mut lanes.0).iter_mut().zip(bytemuck::cast_slice(&rows.0))
        {
            *starts = simd.mul_u32s(simd.sub_u32s(rows, first_row), width);
            greatest = simd.max_u32s(greatest, *starts);
        }

        // Reduce the SIMD vector of maxima to one number.
        let greatest =
            bytemuck::cast_slice(std::slice::from_ref(&greatest)).iter().copied().fold(0, u32::max);
        Self { lanes, greatest: greatest as usize }
    }

    /// Reads `N` columns of each lane's row into the `targets` registers.
    #[inline(always)]
    fn gather<const N: usize>(&self, targets: [usize; N], array: &[u32], registers: &mut [Register]) {
        // The transposing path reads four values of each row, which could overrun the end of the array.
        if N == 1 || self.greatest + 4 > array.len() {
            for (column, target) in targets.into_iter().enumerate() {
                let array = &array[column..=column + self.greatest];
                for (lane, &start) in registers[target].0.iter_mut().zip(&self.lanes.0) {
                    // SAFETY: no start is above the greatest, which is the last index of this slice.
                    *lane = unsafe { *array.get_unchecked(start as usize) };
                }
            }
            return;
        }

        // SAFETY: four values from the greatest start on lie within the array, as was just checked.
        let quad = |start: u32| unsafe { array.as_ptr().add(start as usize).cast::<Vec4>().read_unaligned() };
        let targets = registers.get_disjoint_mut(targets).expect("each column has a register of its own");
        for (group, &[a, b, c, d]) in self.lanes.0.as_chunks().0.iter().enumerate() {
            let columns = transposed([quad(a), quad(b), quad(c), quad(d)]);
            for column in 0..N {
                bytemuck::cast_mut::<_, [Vec4; BLOCK / 4]>(targets[column])[group] = columns[column];
            }
        }
    }

    /// Writes the `sources` registers to `N` columns of each lane's row.
    #[inline(always)]
    fn scatter<const N: usize>(&self, sources: [usize; N], registers: &[Register], piece: &mut [u32]) {
        let piece = piece[..self.greatest + N].as_mut_ptr();
        // SAFETY: `N` values from the greatest start on lie within the slice just taken.
        let write = |start: u32, row: &[u32]| unsafe {
            piece.add(start as usize).copy_from_nonoverlapping(row[..N].as_ptr(), N)
        };

        // A single column needs no transpose.
        if let [source] = sources[..] {
            let values = self.lanes.0.iter().zip(&registers[source].0);
            values.for_each(|(&start, &bits)| write(start, &[bits]));
            return;
        }
        for (group, starts) in self.lanes.0.as_chunks::<4>().0.iter().enumerate() {
            for (&start, row) in starts.iter().zip(rows_of_group(sources, registers, group)) {
                write(start, &bytemuck::cast::<_, [u32; 4]>(row));
            }
        }
    }
}

/// Transposes the `sources` registers into the rows of one group of four elements. Each row is padded with zeros.
#[inline(always)]
pub(super) fn rows_of_group<const N: usize>(
    sources: [usize; N],
    registers: &[Register],
    group: usize,
) -> [Vec4; 4] {
    let mut columns = [Vec4::ZERO; 4];
    for column in 0..N {
        columns[column] = bytemuck::cast_ref::<_, [Vec4; BLOCK / 4]>(&registers[sources[column]])[group];
    }
    transposed(columns)
}
