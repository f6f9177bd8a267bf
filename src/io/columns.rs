//! Typed values that lie at a stride in a file's own bytes.

use std::borrow::Cow;

use glam::DVec3;

use super::{Parsed, text};
use crate::device::host;

/// The number of rows that one thread takes at a time.
pub(super) const ROWS_PER_TASK: usize = 1 << 14;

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

    /// The value that `bytes` start with.
    pub(super) fn decode(self, bytes: &[u8], big_endian: bool) -> f64 {
        with_type!(self, T => {
            let bytes = *bytes.first_chunk().expect("columns lie within their bytes");
            (if big_endian { T::from_be_bytes(bytes) } else { T::from_le_bytes(bytes) }) as f64
        })
    }

    /// Appends `value` to `out` as this type.
    pub(super) fn encode(self, value: f64, big_endian: bool, out: &mut Vec<u8>) {
        with_type!(self, T => out.extend(if big_endian { (value as T).to_be_bytes() } else { (value as T).to_le_bytes() }))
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
            rows: Rows::Even { len, width, stride },
        })
    }

    /// A column to [`push`](Self::push) to.
    pub(super) fn empty(kind: Scalar) -> Self {
        Self {
            bytes: Vec::new().into(),
            kind,
            big_endian: false,
            rows: Rows::Even { len: 0, width: 0, stride: 0 },
        }
    }

    /// Appends a value to the row that [`Self::end_row`] will end.
    pub(super) fn push(&mut self, value: f64) -> Parsed<()> {
        let bytes = self.bytes.to_mut();
        bytes.try_reserve(size_of::<f64>()).map_err(|_| text::no_memory())?;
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

    /// The first value of each row, or NaN for a row that has none.
    pub(super) fn values(&self) -> impl Iterator<Item = f64> + '_ {
        (0..self.len()).map(|row| self.row(row).next().unwrap_or(f64::NAN))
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
    host::filled(&host::even_pieces(len, ROWS_PER_TASK), fill).ok_or_else(text::no_memory)
}

/// Interleaves three columns of one length as vectors, each computed as `(value - origin) / scale`.
pub(super) fn triples([x, y, z]: [&Column<'_>; 3], origin: DVec3, scale: f64) -> Parsed<Vec<[f32; 3]>> {
    // Floats that need no arithmetic are copied bit for bit, in parallel.
    if let (Some(read_x), Some(read_y), Some(read_z)) =
        (x.word_reader::<1>(), y.word_reader::<1>(), z.word_reader::<1>())
        && [x, y, z].iter().all(|column| column.kind == Scalar::F32)
        && origin == DVec3::ZERO
        && scale == 1.0
    {
        let read_row = move |row| [read_x(row), read_y(row), read_z(row)].map(|[bits]| f32::from_bits(bits));
        let (rows, _) = collect(x.len(), read_row, |_| ())?;
        return Ok(rows);
    }

    let rows = x.values().zip(y.values()).zip(z.values());
    let rows = rows.map(|((a, b), c)| ((DVec3::new(a, b, c) - origin) / scale).as_vec3().to_array());
    host::collected(x.len(), rows).map_err(|_| text::no_memory())
}
