//! The rows of a PLY file as columns. Binary rows of one length are read in place, so
//! a large file is never held twice.

use super::header::{Element, Field};
use crate::device::parallel;
use crate::io::columns::{Column, ROWS_PER_TASK, Scalar};
use crate::io::{Encoding, Parsed, problems, text};

/// A cursor over the data that follows the header.
pub(super) struct Body<'a> {
    pub(super) rest: &'a [u8],
    pub(super) encoding: Encoding,
}

impl<'a> Body<'a> {
    /// Reads the next element, which must have at least one field, as a column for each field.
    pub(super) fn columns(&mut self, element: &Element) -> Parsed<Vec<Column<'a>>> {
        let Element { name, count, fields } = element;
        // A row takes at least one byte, so this refuses an absurd count before any memory is spent on it.
        if *count > self.rest.len() {
            return Err(problems::too_short_for(format_args!("{count} of {name:?}")));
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

    /// The fast path, which makes columns over the file's own bytes. It applies if the rows are binary, are all there,
    /// and have lists as long as those of the first row. Otherwise it returns `None` and consumes nothing.
    fn in_place(&mut self, Element { count, fields, .. }: &Element) -> Option<Vec<Column<'a>>> {
        if self.encoding == Encoding::Ascii {
            return None;
        }
        let bytes = self.rest;
        let big_endian = self.is_big_endian();

        // The first row gives the layout: each field's offset and number of values, and each list's encoded length.
        let mut field_spans = Vec::new();
        let mut list_lengths = Vec::new();
        let mut stride = 0usize;
        for field in fields {
            let mut width = 1;
            if let Some(length_type) = field.length {
                let encoded_length = bytes.get(stride..)?.get(..length_type.size())?;
                width = as_count(length_type.decode(encoded_length, big_endian)).ok()?;
                list_lengths.push((stride, encoded_length));
                stride += length_type.size();
            }
            field_spans.push((stride, width));
            stride = stride.checked_add(width.checked_mul(field.kind.size())?)?;
        }

        let (rows, rest) = bytes.split_at_checked(stride.checked_mul(*count)?)?;
        for (offset, encoded_length) in list_lengths {
            let tasks = rows.chunks(stride.saturating_mul(ROWS_PER_TASK));
            let agreements = parallel::map(tasks, |rows| all_rows_have(rows, stride, offset, encoded_length));
            if agreements.contains(&false) {
                return None;
            }
        }

        let mut columns = Vec::new();
        for (field, (offset, width)) in fields.iter().zip(field_spans) {
            columns.push(Column::strided(
                rows.get(offset..)?,
                field.kind,
                big_endian,
                [*count, width, stride],
            )?);
        }
        self.rest = rest;
        Some(columns)
    }

    /// Reads one row value by value, and appends it to `columns`.
    fn row(&mut self, fields: &[Field], columns: &mut [Column<'_>]) -> Parsed<()> {
        for (field, column) in fields.iter().zip(columns) {
            let len = match field.length {
                Some(length_type) => as_count(self.value(length_type)?)?,
                None => 1,
            };
            for _ in 0..len {
                column.push(self.value(field.kind)?)?;
            }
            column.end_row(len);
        }
        if self.encoding != Encoding::Ascii {
            return Ok(());
        }
        // Extra values at the end of a line would otherwise be taken for the next row, and shift every later one.
        match text::without_comment(text::take_line(&mut self.rest)) {
            [] => Ok(()),
            more => Err(format!("the line has more values than the header gives: {}", text::quote(more))),
        }
    }

    /// Reads the next value. In text it first skips white space and comment lines.
    fn value(&mut self, kind: Scalar) -> Parsed<f64> {
        if self.encoding != Encoding::Ascii {
            let bytes = self.rest.split_off(..kind.size()).ok_or_else(problems::truncated)?;
            return Ok(kind.decode(bytes, self.is_big_endian()));
        }

        self.rest = self.rest.trim_ascii_start();
        while self.rest.starts_with(b"#") || self.rest.starts_with(b"comment") {
            text::take_line(&mut self.rest);
            self.rest = self.rest.trim_ascii_start();
        }

        let len = self.rest.iter().position(u8::is_ascii_whitespace).unwrap_or(self.rest.len());
        let word =
            self.rest.split_off(..len).filter(|word| !word.is_empty()).ok_or_else(problems::truncated)?;
        kind.parse(word)
    }
}

/// Whether every row of `stride` bytes holds `expected` at `offset`.
fn all_rows_have(rows: &[u8], stride: usize, offset: usize, expected: &[u8]) -> bool {
    match *expected {
        [byte] => rows.chunks_exact(stride).all(|row| row[offset] == byte),
        _ => rows.chunks_exact(stride).all(|row| row[offset..].starts_with(expected)),
    }
}

fn as_count(value: f64) -> Parsed<usize> {
    if Scalar::U32.holds(value) {
        Ok(value as usize)
    } else {
        Err(format!("{value} is not the length of a list"))
    }
}
