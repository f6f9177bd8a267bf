//! Moves between the rows of an array and registers, which hold its columns.

use glam::Vec4;
use pulp::Simd;

use super::{BLOCK, Register};
use crate::simd::transposed;

/// The register that holds each element's index.
pub(super) const ELEMENT: usize = 0;

pub(super) const MOST_COLUMNS: usize = 4;

/// Neighbouring columns of one row for each element.
pub(super) struct Columns {
    pub(super) slot: usize,
    /// Of the whole row.
    pub(super) width: usize,
    /// The register that holds the rows' indices.
    pub(super) row: usize,
    pub(super) first: usize,
    /// One for each column.
    pub(super) registers: Vec<usize>,
}

/// Calls a method that is generic over the number of columns, with their registers first.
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
    /// `dense` is the block's first element, if its elements are consecutive.
    #[inline(always)]
    pub(super) fn load<S: Simd>(
        &self,
        simd: S,
        array: &[u32],
        registers: &mut [Register],
        dense: Option<usize>,
    ) {
        let (rows, array) = (&registers[self.row], &array[self.first..]);
        let first_row = rows.0[0] as usize;
        if self.width == 1 && if self.row == ELEMENT { dense.is_some() } else { rows.is_consecutive() } {
            registers[self.registers[0]].0.copy_from_slice(&array[first_row..first_row + BLOCK]);
        } else if rows.is_uniform() {
            for (&target, &bits) in self.registers.iter().zip(&array[first_row * self.width..]) {
                registers[target].0 = [bits; BLOCK];
            }
        } else {
            let starts = Starts::new(simd, rows, 0, self.width);
            with_registers!(self, starts.gather(array, registers));
        }
    }

    /// `piece` has the rows from `first_row` on.
    #[inline(always)]
    pub(super) fn store<S: Simd>(
        &self,
        simd: S,
        registers: &[Register],
        first_row: usize,
        piece: &mut [u32],
        dense: Option<usize>,
    ) {
        if let Some(first) = dense.filter(|_| self.width == 1) {
            piece[first - first_row..][..BLOCK].copy_from_slice(&registers[self.registers[0]].0);
        } else {
            let starts = Starts::new(simd, &registers[self.row], first_row as u32, self.width);
            with_registers!(self, starts.scatter(registers, &mut piece[self.first..]));
        }
    }
}

/// Where each lane's row starts. Checking the greatest once spares a check for each.
struct Starts {
    lanes: Register,
    greatest: usize,
}

impl Starts {
    #[inline(always)]
    fn new<S: Simd>(simd: S, rows: &Register, first_row: u32, width: usize) -> Self {
        let (first_row, width) = (simd.splat_u32s(first_row), simd.splat_u32s(width as u32));
        let (mut lanes, mut greatest) = (Register([0; BLOCK]), simd.splat_u32s(0));
        for (starts, &rows) in
            bytemuck::cast_slice_mut(&mut lanes.0).iter_mut().zip(bytemuck::cast_slice(&rows.0))
        {
            *starts = simd.mul_u32s(simd.sub_u32s(rows, first_row), width);
            greatest = simd.max_u32s(greatest, *starts);
        }
        let greatest =
            bytemuck::cast_slice(std::slice::from_ref(&greatest)).iter().copied().fold(0, u32::max);
        Self { lanes, greatest: greatest as usize }
    }

    #[inline(always)]
    fn gather<const N: usize>(&self, targets: [usize; N], array: &[u32], registers: &mut [Register]) {
        // Rows are read four values at a time, which the last ones of an array may not have.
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

    #[inline(always)]
    fn scatter<const N: usize>(&self, sources: [usize; N], registers: &[Register], piece: &mut [u32]) {
        let piece = piece[..self.greatest + N].as_mut_ptr();
        // SAFETY: `N` values from the greatest start on lie within the slice just taken.
        let write = |start: u32, row: &[u32]| unsafe {
            piece.add(start as usize).copy_from_nonoverlapping(row[..N].as_ptr(), N)
        };
        if let [source] = sources[..] {
            return self
                .lanes
                .0
                .iter()
                .zip(&registers[source].0)
                .for_each(|(&start, &bits)| write(start, &[bits]));
        }
        for (group, starts) in self.lanes.0.as_chunks::<4>().0.iter().enumerate() {
            for (&start, row) in starts.iter().zip(rows_of_group(sources, registers, group)) {
                write(start, &bytemuck::cast::<_, [u32; 4]>(row));
            }
        }
    }
}

/// The values of four elements, each followed by zeros.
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
