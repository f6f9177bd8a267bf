//! Loads and stores for a block of elements.
//!
//! An array holds one row after another, while a register holds one column for all the elements of a block. Moving
//! between the two is a gather or a scatter, which is done by SIMD transposes of eight rows, an *octet*, at a time.

use glam::Vec4;
use pulp::Simd;

use super::{BLOCK, Register};
use crate::math::set_bits;
use crate::simd::octets::{self, OCTET, Octet};

/// The register that holds each element's index.
pub(super) const ELEMENT: usize = 0;

/// The most columns that are moved together, which is the size of one transpose.
pub(super) const MAX_COLUMNS: usize = 4;

const OCTETS: usize = BLOCK / OCTET;

/// A bit for each octet of a block, which is set if its elements are consecutive. Their rows then need no offsets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct DenseOctets(u8);

impl DenseOctets {
    const ALL: Self = Self(u8::MAX);

    /// Looks at the first `lanes` of a block's `elements`, which must ascend.
    #[inline(always)]
    pub(super) fn of(elements: &Register, lanes: usize) -> Self {
        let has_no_gap = |first: usize, len: usize| {
            first + len <= lanes && (elements.0[first + len - 1] - elements.0[first]) as usize == len - 1
        };
        if has_no_gap(0, BLOCK) {
            return Self::ALL;
        }
        Self((0..OCTETS).fold(0, |bits, octet| bits | u8::from(has_no_gap(octet * OCTET, OCTET)) << octet))
    }

    #[inline(always)]
    fn octets(self) -> impl Iterator<Item = usize> {
        set_bits(self.0.into()).map(|octet| octet % OCTETS)
    }

    #[inline(always)]
    fn other_octets(self) -> impl Iterator<Item = usize> {
        Self(!self.0).octets()
    }
}

impl Register {
    #[inline(always)]
    fn octet(&self, index: usize) -> &Octet {
        &self.0.as_chunks().0[index]
    }

    #[inline(always)]
    fn octet_mut(&mut self, index: usize) -> &mut Octet {
        &mut self.0.as_chunks_mut().0[index]
    }
}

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
    /// Fills the columns' registers from `array`.
    #[inline(always)]
    pub(super) fn load<S: Simd>(
        &self,
        simd: S,
        array: &[u32],
        registers: &mut [Register],
        dense: DenseOctets,
    ) {
        let rows = &registers[self.row];
        let array = &array[self.first..];
        let first_row = rows.0[0] as usize;

        if self.width == 1 && self.row == ELEMENT {
            let [elements, target] = registers
                .get_disjoint_mut([ELEMENT, self.registers[0]])
                .expect("the elements have their own");
            for octet in dense.octets() {
                target.octet_mut(octet).copy_from_slice(&array[elements.octet(octet)[0] as usize..][..OCTET]);
            }
            for octet in dense.other_octets() {
                for (value, &element) in target.octet_mut(octet).iter_mut().zip(elements.octet(octet)) {
                    *value = array[element as usize];
                }
            }
        } else if self.width == 1 && rows.is_consecutive() {
            registers[self.registers[0]].0.copy_from_slice(&array[first_row..first_row + BLOCK]);
        } else if rows.is_all_equal() {
            // All elements read the same row, so each of its values is broadcast.
            for (&target, &bits) in self.registers.iter().zip(&array[first_row * self.width..]) {
                registers[target].0 = [bits; BLOCK];
            }
        } else {
            let starts = RowOffsets::new(rows, self.width);
            with_registers!(self, starts.gather(simd, array, registers));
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
        dense: DenseOctets,
    ) {
        with_registers!(self, self.store_from(simd, registers, first_row, piece, dense));
    }

    #[inline(always)]
    fn store_from<S: Simd, const N: usize>(
        &self,
        sources: [usize; N],
        simd: S,
        registers: &[Register],
        first_row: usize,
        piece: &mut [u32],
        dense: DenseOctets,
    ) {
        let elements = &registers[ELEMENT];
        let sources = Sources::new(sources, registers);
        let start_of = |element: u32| (element as usize - first_row) * self.width + self.first;

        // Consecutive elements fill one run of the output, provided that these columns are the whole row.
        let dense = if self.width == N { dense } else { DenseOctets(0) };
        for octet in dense.octets() {
            let target = &mut piece[start_of(elements.octet(octet)[0])..];
            octets::store_rows::<S, N>(simd, sources.columns(octet), target);
        }
        for octet in dense.other_octets() {
            let rows = sources.rows(simd, octet);
            for lane in 0..OCTET {
                let row = bytemuck::cast::<_, [u32; 4]>(rows[lane]);
                piece[start_of(elements.octet(octet)[lane])..][..N].copy_from_slice(&row[..N]);
            }
        }
    }
}

/// The registers of `N` columns that are written together.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a, const N: usize>([&'a Register; N]);

impl<'a, const N: usize> Sources<'a, N> {
    #[inline(always)]
    pub(super) fn new(numbers: [usize; N], registers: &'a [Register]) -> Self {
        let mut sources = [&registers[ELEMENT]; N];
        for column in 0..N {
            sources[column] = &registers[numbers[column]];
        }
        Self(sources)
    }

    /// One octet of each column, and then zeros.
    #[inline(always)]
    fn columns(self, octet: usize) -> [Octet; MAX_COLUMNS] {
        let mut columns = [[0; OCTET]; MAX_COLUMNS];
        for (column, register) in columns.iter_mut().zip(self.0) {
            *column = *register.octet(octet);
        }
        columns
    }

    /// The rows of one octet, each padded with zeros.
    #[inline(always)]
    pub(super) fn rows<S: Simd>(self, simd: S, octet: usize) -> [Vec4; OCTET] {
        octets::rows_of(simd, self.columns(octet))
    }
}

/// The offset in an array of each lane's row.
struct RowOffsets {
    lanes: Register,
}

impl RowOffsets {
    #[inline(always)]
    fn new(rows: &Register, width: usize) -> Self {
        let mut lanes = *rows;
        lanes.0.iter_mut().for_each(|row| *row = row.wrapping_mul(width as u32));
        Self { lanes }
    }

    /// One bounds check for all lanes. If it is true, `len` values from each offset on lie within `array`.
    #[inline(always)]
    fn are_surely_within(&self, array: &[u32], len: usize) -> bool {
        let Some(last) = array.len().checked_sub(len) else { return false };
        let last = last.min(i32::MAX as usize) as u32;
        // An offset beyond the last sets the top bit of the difference, or has it set itself. Unlike a maximum, this
        // fold compiles to SIMD.
        self.lanes.0.iter().fold(0, |bits, &start| bits | start | last.wrapping_sub(start)) >> 31 == 0
    }

    /// Reads `N` columns of each lane's row into the `targets` registers.
    #[inline(always)]
    fn gather<S: Simd, const N: usize>(
        &self,
        targets: [usize; N],
        simd: S,
        array: &[u32],
        registers: &mut [Register],
    ) {
        // The transposing path reads four values of each row, which could overrun the end of the array.
        if N == 1 || !self.are_surely_within(array, 4) {
            for (column, target) in targets.into_iter().enumerate() {
                let array = &array[column..];
                for (lane, &start) in registers[target].0.iter_mut().zip(&self.lanes.0) {
                    *lane = array[start as usize];
                }
            }
            return;
        }

        let targets = registers.get_disjoint_mut(targets).expect("each column has a register of its own");
        for octet in 0..OCTETS {
            let starts = self.lanes.octet(octet);
            // SAFETY: four values from each start on lie within the array, as was just checked.
            let columns = unsafe { octets::gather_unchecked(simd, bytemuck::cast_slice(array), starts) };
            for column in 0..N {
                *targets[column].octet_mut(octet) = columns[column];
            }
        }
    }
}
