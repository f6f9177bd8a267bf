//! Typed values that lie at a stride in a file's own bytes.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use glam::DVec3;

use half::slice::HalfFloatSliceExt;

use super::memory::{self, OrNoMemory};
use super::{Parsed, problems, text};
use crate::device::{host, parallel};

/// The number of rows that one thread takes at a time.
pub(super) const ROWS_PER_TASK: usize = 1 << 14;
/// The number of rows that are decoded at a time, which is few enough for them to stay in the nearest cache.
pub(super) const ROWS_PER_BLOCK: usize = 256;

/// The type of a number in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

/// Evaluates the expression with `$type` as the Rust type of a [`Scalar`].
macro_rules! with_type {
    ($kind:expr, $type:ident => $body:expr) => {
        with_type!($kind, $type, $body, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64)
    };
    ($kind:expr, $type:ident, $body:expr, $($name:ident $own:ty),+) => {
        match $kind {
            $(Scalar::$name => {
                type $type = $own;
                $body
            })+
        }
    };
}

// The casts are from and to `f64` itself in one arm.
#[allow(clippy::unnecessary_cast)]
impl Scalar {
    pub(super) fn size(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The greatest value of the type, which stands for 1 in a normalized integer.
    pub(super) fn full_scale(self) -> f64 {
        with_type!(self, T => T::MAX as f64)
    }

    /// Whether the type can represent `value` exactly.
    pub(super) fn holds(self, value: f64) -> bool {
        with_type!(self, T => value as T as f64 == value) || (self.is_float() && value.is_nan())
    }

    /// The value of a word that a header has declared to be of this type. A float may have more digits than it keeps.
    #[inline]
    pub(super) fn parse(self, word: &[u8]) -> Parsed<f64> {
        match text::number(word)? {
            value if self.is_float() || self.holds(value) => Ok(value),
            _ => Err(format!("{} does not fit the type that the header gives it", text::quote(word))),
        }
    }

    /// The value that `bytes` start with.
    pub(super) fn decode(self, bytes: &[u8], big_endian: bool) -> f64 {
        with_type!(self, T => {
            let bytes = *bytes.first_chunk().expect("columns lie within their bytes");
            (if big_endian { T::from_be_bytes(bytes) } else { T::from_le_bytes(bytes) }) as f64
        })
    }

    /// Sets the value at `index` in a little-endian array of this type.
    #[inline]
    pub(super) fn store(self, value: f64, array: &mut [u8], index: usize) {
        with_type!(self, T => array.as_chunks_mut().0[index] = (value as T).to_le_bytes())
    }

    /// Appends `value` to `out` as this type.
    pub(super) fn encode(self, value: f64, big_endian: bool, out: &mut Vec<u8>) {
        with_type!(self, T => out.extend(if big_endian { (value as T).to_be_bytes() } else { (value as T).to_le_bytes() }))
    }
}

/// How a stored number becomes the value that it stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    /// The number is the value.
    Plain,
    /// The value is `count` of the number's bits, from bit `first` up.
    Bits { first: u32, count: u32 },
    /// The value is `number * scale + offset`.
    Scaled { scale: f64, offset: f64 },
    /// The number holds the bits of a 16-bit float.
    Half,
}

impl Packing {
    #[inline]
    pub(super) fn unpack(self, number: f64) -> f64 {
        match self {
            Self::Plain => number,
            Self::Bits { first, count } => f64::from((number as u32 >> first) & ((1 << count) - 1)),
            Self::Scaled { scale, offset } => number * scale + offset,
            Self::Half => half::f16::from_bits(number as u16).to_f64_const(),
        }
    }
}

/// One property of every row of a table. A row holds one value, or a list of them.
///
/// It either borrows the bytes of a binary file, or owns values that were pushed to it one by one.
#[derive(Clone)]
pub(super) struct Column<'a> {
    /// The bytes from the first value of the first row on.
    bytes: Cow<'a, [u8]>,
    pub(super) kind: Scalar,
    big_endian: bool,
    packing: Packing,
    rows: Rows,
}

/// Where each row of a column lies in its bytes.
#[derive(Clone)]
enum Rows {
    /// `len` rows of `width` values, `stride` bytes apart.
    Even { len: usize, width: usize, stride: usize },
    /// Rows of different lengths, packed together. Each entry is the number of values up to the end of its row.
    Ragged(Vec<usize>),
}

impl<'a> Column<'a> {
    /// Makes a column of `len` rows of `width` values, `stride` bytes apart. It returns `None` if they do not lie
    /// within `bytes`.
    pub(super) fn strided(
        bytes: &'a [u8],
        kind: Scalar,
        big_endian: bool,
        [len, width, stride]: [usize; 3],
    ) -> Option<Self> {
        let end = match len.checked_sub(1) {
            Some(last_row) => last_row.checked_mul(stride)?.checked_add(width.checked_mul(kind.size())?)?,
            None => 0,
        };
        Some(Self {
            bytes: bytes.get(..end)?.into(),
            kind,
            big_endian,
            packing: Packing::Plain,
            rows: Rows::Even { len, width, stride },
        })
    }

    /// Makes a column of the little-endian value at `offset` in each record of `record_len` bytes.
    pub(super) fn of_records(
        records: &'a [u8],
        record_len: usize,
        offset: usize,
        kind: Scalar,
    ) -> Parsed<Self> {
        let bytes = records.get(offset..).unwrap_or_default();
        Self::strided(bytes, kind, false, [records.len() / record_len, 1, record_len])
            .ok_or_else(problems::truncated)
    }

    /// Makes a column of a little-endian array.
    pub(super) fn owned(bytes: Vec<u8>, kind: Scalar) -> Self {
        let rows = Rows::Even { len: bytes.len() / kind.size(), width: 1, stride: kind.size() };
        Self { bytes: bytes.into(), rows, ..Self::empty(kind) }
    }

    pub(super) fn with_packing(self, packing: Packing) -> Self {
        Self { packing, ..self }
    }

    /// The type that holds the values once they are unpacked.
    pub(super) fn value_kind(&self) -> Scalar {
        match self.packing {
            Packing::Plain | Packing::Bits { .. } => self.kind,
            Packing::Scaled { .. } => Scalar::F64,
            Packing::Half => Scalar::F32,
        }
    }

    /// A column to [`push`](Self::push) to.
    pub(super) fn empty(kind: Scalar) -> Self {
        Self {
            bytes: Vec::new().into(),
            kind,
            big_endian: false,
            packing: Packing::Plain,
            rows: Rows::Even { len: 0, width: 0, stride: 0 },
        }
    }

    /// Appends a value to the row that [`Self::end_row`] will end.
    pub(super) fn push(&mut self, value: f64) -> Parsed<()> {
        let bytes = self.bytes.to_mut();
        bytes.try_reserve(size_of::<f64>()).or_no_memory()?;
        self.kind.encode(value, false, bytes);
        Ok(())
    }

    /// Ends a row of the `count` values that were pushed since the last.
    pub(super) fn end_row(&mut self, count: usize) {
        match &mut self.rows {
            Rows::Even { len, width, stride } if *len == 0 || *width == count => {
                *len += 1;
                *width = count;
                *stride = count * self.kind.size();
            }
            &mut Rows::Even { len, width, .. } => {
                // This is the first row whose length differs.
                let earlier_ends = (1..=len).map(|rows| rows * width);
                self.rows = Rows::Ragged(earlier_ends.chain([len * width + count]).collect());
            }
            Rows::Ragged(ends) => ends.push(ends[ends.len() - 1] + count),
        }
    }

    pub(super) fn len(&self) -> usize {
        match &self.rows {
            Rows::Even { len, .. } => *len,
            Rows::Ragged(ends) => ends.len(),
        }
    }

    /// The numbers of a row, as they are stored.
    pub(super) fn row(&self, row: usize) -> impl ExactSizeIterator<Item = f64> + Clone + '_ {
        let size = self.kind.size();
        let bytes = match &self.rows {
            Rows::Even { width, stride, .. } => &self.bytes[row * stride..][..width * size],
            Rows::Ragged(ends) => {
                let start = if row == 0 { 0 } else { ends[row - 1] };
                &self.bytes[start * size..ends[row] * size]
            }
        };
        bytes.chunks_exact(size).map(|bytes| self.kind.decode(bytes, self.big_endian))
    }

    /// The first value of a row, or NaN if it has none.
    pub(super) fn value(&self, row: usize) -> f64 {
        self.row(row).next().map_or(f64::NAN, |number| self.packing.unpack(number))
    }

    /// The [`value`](Self::value) of each row.
    pub(super) fn values(&self) -> impl Iterator<Item = f64> + '_ {
        (0..self.len()).map(|row| self.value(row))
    }

    /// Fills `values` with the [`value`](Self::value) of each row from `start` on, faster than one by one.
    // The cast is from `f64` itself in one arm.
    #[allow(clippy::unnecessary_cast)]
    pub(super) fn read_into(&self, start: usize, values: &mut [f64]) {
        let (Rows::Even { width: 1, stride, .. }, false) = (&self.rows, self.big_endian) else {
            return values.iter_mut().zip(start..).for_each(|(value, row)| *value = self.value(row));
        };
        let bytes = &self.bytes[..];
        if self.packing == Packing::Half {
            // A whole slice is converted by the processor's own instructions.
            let rows =
                (start..start + values.len()).map(|row| [bytes[row * stride], bytes[row * stride + 1]]);
            return Vec::from_iter(rows.map(half::f16::from_le_bytes)).convert_to_f64_slice(values);
        }
        with_type!(self.kind, T => for (value, row) in values.iter_mut().zip(start..) {
            let number = bytes[row * stride..].first_chunk().expect("columns lie within their bytes");
            *value = T::from_le_bytes(*number) as f64;
        });
        if self.packing != Packing::Plain {
            values.iter_mut().for_each(|value| *value = self.packing.unpack(*value));
        }
    }

    /// Whether `is_fit` holds for every value. It is checked in parallel.
    pub(super) fn all(&self, is_fit: impl Fn(f64) -> bool + Sync) -> bool {
        let has_misfit = AtomicBool::new(false);
        parallel::map((0..self.len()).step_by(ROWS_PER_TASK), |start| {
            if !has_misfit.load(Ordering::Relaxed) {
                let mut values = vec![0.0; ROWS_PER_TASK.min(self.len() - start)];
                self.read_into(start, &mut values);
                has_misfit.fetch_or(!values.into_iter().all(&is_fit), Ordering::Relaxed);
            }
        });
        !has_misfit.into_inner()
    }

    /// Returns a function that reads the raw bits of a row, if every row is `W` little-endian 32-bit words. Most large
    /// files take this fast path, which needs no conversion through `f64`.
    pub(super) fn word_reader<const W: usize>(
        &self,
    ) -> Option<impl Fn(usize) -> [u32; W] + Sync + Copy + '_> {
        let Rows::Even { width, stride, .. } = self.rows else { return None };
        let bytes = &self.bytes[..];
        (width == W && self.kind.size() == 4 && !self.big_endian).then_some(move |row: usize| {
            let words = bytes[row * stride..row * stride + 4 * W].as_chunks().0;
            std::array::from_fn(|at| u32::from_le_bytes(words[at]))
        })
    }
}

/// Computes `len` rows in parallel. It also returns what `inspect` says of each task's rows, which it sees while they
/// are still in cache.
pub(super) fn collect<T: bytemuck::Pod + Send, R: Send>(
    len: usize,
    row: impl Fn(usize) -> T + Sync + Copy,
    inspect: impl Fn(&[T]) -> R + Sync,
) -> Parsed<(Vec<T>, Vec<R>)> {
    let fill = |task: usize, rows: &mut [T]| {
        // Each task works on its own copy of the closure.
        let make = row;
        rows.iter_mut().zip(task * ROWS_PER_TASK..).for_each(|(values, at)| *values = make(at));
        inspect(rows)
    };
    host::filled(&host::even_pieces(len, ROWS_PER_TASK), fill).ok_or_else(memory::no_memory)
}

/// Interleaves three columns of one length as vectors, each computed as `(value - origin) / scale`.
pub(super) fn triples([x, y, z]: [&Column<'_>; 3], origin: DVec3, scale: f64) -> Parsed<Vec<[f32; 3]>> {
    // Floats that need no arithmetic are copied bit for bit, in parallel.
    if let (Some(read_x), Some(read_y), Some(read_z)) =
        (x.word_reader::<1>(), y.word_reader::<1>(), z.word_reader::<1>())
        && [x, y, z].iter().all(|column| column.kind == Scalar::F32 && column.packing == Packing::Plain)
        && origin == DVec3::ZERO
        && scale == 1.0
    {
        let read_row = move |row| [read_x(row), read_y(row), read_z(row)].map(|[bits]| f32::from_bits(bits));
        let (rows, _) = collect(x.len(), read_row, |_| ())?;
        return Ok(rows);
    }

    let fill = |task: usize, rows: &mut [[f32; 3]]| {
        let mut values = [0.0; ROWS_PER_BLOCK];
        for (block, rows) in rows.chunks_mut(ROWS_PER_BLOCK).enumerate() {
            let values = &mut values[..rows.len()];
            for (axis, column) in [x, y, z].into_iter().enumerate() {
                column.read_into(task * ROWS_PER_TASK + block * ROWS_PER_BLOCK, values);
                let offset = origin[axis];
                values.iter_mut().for_each(|value| *value = (*value - offset) / scale);
                rows.iter_mut().zip(&*values).for_each(|(row, &value)| row[axis] = value as f32);
            }
        }
    };
    let (rows, _) =
        host::filled(&host::even_pieces(x.len(), ROWS_PER_TASK), fill).ok_or_else(memory::no_memory)?;
    Ok(rows)
}
