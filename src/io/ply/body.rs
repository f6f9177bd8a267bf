//! The rows of a PLY file as columns. Binary rows of one length are read in place, so
//! a large file is never held twice.

use super::header::{Element, Field};
use crate::device::parallel;
use crate::io::columns::{Column, ROWS_PER_TASK, Scalar};
use crate::io::{Encoding, Parsed, text};

pub(super) struct Body<'a> {
    pub(super) rest: &'a [u8],
    pub(super) encoding: Encoding,
}

impl<'a> Body<'a> {
    /// A column for each field of the next element, which has at least one.
    pub(super) fn columns(&mut self, element: &Element) -> Parsed<Vec<Column<'a>>> {
        let Element { name, count, fields } = element;
        if *count > self.rest.len() {
            return Err(format!(
                "the file is truncated, or its header is wrong: it is too short for {count} of {name:?}"
            ));
        }
        if let Some(columns) = self.in_place(element) {
            return Ok(columns);
        }
        let mut columns = Vec::from_iter(fields.iter().map(|field| Column::empty(field.kind)));
        for row in 0..*count {
            self.row(fields, &mut columns).map_err(|problem| format!("{name} {row}: {problem}"))?;
        }
        Ok(columns)
    }

    fn is_big_endian(&self) -> bool {
        self.encoding == Encoding::BinaryBigEndian
    }

    /// `None` unless the rows are binary, are all there, and have lists as long as the first row's.
    fn in_place(&mut self, Element { count, fields, .. }: &Element) -> Option<Vec<Column<'a>>> {
        let (bytes, big_endian) =
            (Some(self.rest).filter(|_| self.encoding != Encoding::Ascii)?, self.is_big_endian());
        let (mut places, mut lengths, mut stride) = (Vec::new(), Vec::new(), 0usize);
        for field in fields {
            let mut width = 1;
            if let Some(length) = field.length {
                let first = bytes.get(stride..)?.get(..length.size())?;
                width = as_count(length.decode(first, big_endian)).ok()?;
                lengths.push((stride, first));
                stride += length.size();
            }
            places.push((stride, width));
            stride = stride.checked_add(width.checked_mul(field.kind.size())?)?;
        }
        let (rows, rest) = bytes.split_at_checked(stride.checked_mul(*count)?)?;
        let is_even = |rows: &[u8], &(start, first): &(usize, &[u8])| match *first {
            [byte] => rows.chunks_exact(stride).all(|row| row[start] == byte),
            _ => rows.chunks_exact(stride).all(|row| row[start..].starts_with(first)),
        };
        for length in &lengths {
            let runs = parallel::map(rows.chunks(stride.saturating_mul(ROWS_PER_TASK)), |rows| {
                is_even(rows, length)
            });
            (!runs.contains(&false)).then_some(())?;
        }
        let column = |(field, (start, width)): (&Field, _)| {
            Column::strided(rows.get(start..)?, field.kind, big_endian, [*count, width, stride])
        };
        let columns = fields.iter().zip(places).map(column).collect::<Option<_>>()?;
        self.rest = rest;
        Some(columns)
    }

    fn row(&mut self, fields: &[Field], columns: &mut [Column<'_>]) -> Parsed<()> {
        for (field, column) in fields.iter().zip(columns) {
            let len = field.length.map_or(Ok(1), |length| self.value(length).and_then(as_count))?;
            for _ in 0..len {
                column.push(self.value(field.kind)?)?;
            }
            column.end_row(len);
        }
        if self.encoding != Encoding::Ascii {
            return Ok(());
        }
        // Values that run on would shift every later row.
        match text::without_comment(text::take_line(&mut self.rest)) {
            [] => Ok(()),
            more => Err(format!("the line has more values than the header gives: {}", text::quote(more))),
        }
    }

    fn value(&mut self, kind: Scalar) -> Parsed<f64> {
        if self.encoding != Encoding::Ascii {
            let bytes = self.rest.split_off(..kind.size()).ok_or_else(text::truncated)?;
            return Ok(kind.decode(bytes, self.is_big_endian()));
        }
        self.rest = self.rest.trim_ascii_start();
        while self.rest.starts_with(b"#") || self.rest.starts_with(b"comment") {
            text::take_line(&mut self.rest);
            self.rest = self.rest.trim_ascii_start();
        }
        let len = self.rest.iter().position(u8::is_ascii_whitespace).unwrap_or(self.rest.len());
        let word = self.rest.split_off(..len).filter(|word| !word.is_empty()).ok_or_else(text::truncated)?;
        match text::number(word)? {
            value if kind.is_float() || kind.holds(value) => Ok(value),
            _ => Err(format!("{} does not fit the type that the header gives it", text::quote(word))),
        }
    }
}

fn as_count(value: f64) -> Parsed<usize> {
    Scalar::U32
        .holds(value)
        .then_some(value as usize)
        .ok_or_else(|| format!("{value} is not the length of a list"))
}
