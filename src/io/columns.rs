//! Typed values that lie at a stride in a file's own bytes.

use std::borrow::Cow;

use glam::DVec3;

use super::{Parsed, text};
use crate::device::host;

pub(super) const ROWS_PER_TASK: usize = 1 << 14;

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

    /// The greatest value, which stands for 1 where integers are fractions.
    pub(super) fn full_scale(self) -> f64 {
        with_type!(self, T => T::MAX as f64)
    }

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

    pub(super) fn encode(self, value: f64, big_endian: bool, out: &mut Vec<u8>) {
        with_type!(self, T => out.extend(if big_endian { (value as T).to_be_bytes() } else { (value as T).to_le_bytes() }))
    }
}

/// Rows of values of one type.
#[derive(Clone)]
pub(super) struct Column<'a> {
    /// From the first row's first value on.
    bytes: Cow<'a, [u8]>,
    pub(super) kind: Scalar,
    big_endian: bool,
    rows: Rows,
}

#[derive(Clone)]
enum Rows {
    /// `len` rows of `width` values, `stride` bytes apart.
    Even { len: usize, width: usize, stride: usize },
    /// The number of values up to the end of each row.
    Ragged(Vec<usize>),
}

impl<'a> Column<'a> {
    /// `None` if the rows do not lie within `bytes`.
    pub(super) fn strided(
        bytes: &'a [u8],
        kind: Scalar,
        big_endian: bool,
        [len, width, stride]: [usize; 3],
    ) -> Option<Self> {
        let end = len
            .checked_sub(1)
            .map_or(Some(0), |last| last.checked_mul(stride)?.checked_add(width.checked_mul(kind.size())?))?;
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
                (*len, *width, *stride) = (*len + 1, count, count * self.kind.size());
            }
            &mut Rows::Even { len, width, .. } => {
                self.rows =
                    Rows::Ragged((1..=len).map(|rows| rows * width).chain([len * width + count]).collect());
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
                &self.bytes[row.checked_sub(1).map_or(0, |before| ends[before]) * size..ends[row] * size]
            }
        };
        bytes.chunks_exact(size).map(|bytes| self.kind.decode(bytes, self.big_endian))
    }

    /// The first value of each row, or NaN for a row that has none.
    pub(super) fn values(&self) -> impl Iterator<Item = f64> + '_ {
        (0..self.len()).map(|row| self.row(row).next().unwrap_or(f64::NAN))
    }

    /// Reads the bits of a row, if each is `W` little-endian words. This is the path of most large files.
    pub(super) fn words<const W: usize>(&self) -> Option<impl Fn(usize) -> [u32; W] + Sync + Copy + '_> {
        let (&Rows::Even { width, stride, .. }, bytes) = (&self.rows, &self.bytes[..]) else { return None };
        (width == W && self.kind.size() == 4 && !self.big_endian).then_some(move |row: usize| {
            let words = bytes[row * stride..row * stride + 4 * W].as_chunks().0;
            std::array::from_fn(|at| u32::from_le_bytes(words[at]))
        })
    }
}

/// The first `len` rows, made on every core, and what `inspect` says of each run of them while it is in cache.
pub(super) fn collect<T: bytemuck::Pod + Send, R: Send>(
    len: usize,
    row: impl Fn(usize) -> T + Sync + Copy,
    inspect: impl Fn(&[T]) -> R + Sync,
) -> Parsed<(Vec<T>, Vec<R>)> {
    let fill = |task: usize, rows: &mut [T]| {
        let make = row;
        rows.iter_mut().zip(task * ROWS_PER_TASK..).for_each(|(values, at)| *values = make(at));
        inspect(rows)
    };
    host::filled(&host::even_pieces(len, ROWS_PER_TASK), fill).ok_or_else(text::no_memory)
}

/// The first values of three columns of one length, side by side, less `origin` and divided by `scale`.
pub(super) fn triples([x, y, z]: [&Column<'_>; 3], origin: DVec3, scale: f64) -> Parsed<Vec<[f32; 3]>> {
    if let (Some(a), Some(b), Some(c)) = (x.words::<1>(), y.words::<1>(), z.words::<1>())
        && [x, y, z].iter().all(|column| column.kind == Scalar::F32)
        && (origin, scale) == (DVec3::ZERO, 1.0)
    {
        return collect(
            x.len(),
            move |row| [a(row), b(row), c(row)].map(|[bits]| f32::from_bits(bits)),
            |_| (),
        )
        .map(|made| made.0);
    }
    let rows = x.values().zip(y.values()).zip(z.values());
    let rows = rows.map(|((a, b), c)| ((DVec3::new(a, b, c) - origin) / scale).as_vec3().to_array());
    host::collected(x.len(), rows).map_err(|_| text::no_memory())
}
