//! Reads the lines of a text table into columns, in parallel.

use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::memory::OrNoMemory;
use super::{Parsed, problems, text};
use crate::device::{host, parallel};

/// A text is shared among threads in pieces of about this size.
const BYTES_PER_TASK: usize = 1 << 20;

/// The part of a file that holds the rows of a table.
pub(super) struct Rows<'a> {
    pub(super) text: &'a [u8],
    /// The number of lines in the file before `text`.
    pub(super) lines_before: usize,
}

/// Whole lines of the text, and how many of them there are.
struct Piece<'a> {
    text: &'a [u8],
    lines: usize,
    rows: usize,
}

impl Rows<'_> {
    /// Makes a column of each of `kinds`, with a value from each line that `is_row` accepts.
    ///
    /// `parse` gets such a line, untrimmed, and its number. It fills in a value for each column. The rows are counted
    /// first, so that the limit is checked before any memory is spent, and each column is allocated once.
    pub(super) fn columns(
        &self,
        kinds: &[Scalar],
        context: &ReadContext<'_>,
        is_row: impl Fn(&[u8]) -> bool + Sync,
        parse: impl Fn(&[u8], usize, &mut [f64]) -> Parsed<()> + Sync,
    ) -> Parsed<Vec<Column<'static>>> {
        let pieces = parallel::map(split_at_line_ends(self.text), |text| Piece::count(text, &is_row));
        let row_count: usize = pieces.iter().map(|piece| piece.rows).sum();
        context.ensure_within_limits(row_count, 0)?;

        // A value takes at least one byte. If the text is too short for that, some line lacks values, and parsing
        // without any columns to fill finds it.
        let has_room = row_count.saturating_mul(kinds.len()) <= self.text.len() + row_count;
        let stored_kinds = if has_room { kinds } else { &[] };
        let allocate = |kind: &Scalar| host::zeros::<u8>(row_count * kind.size()).or_no_memory();
        let mut buffers = stored_kinds.iter().map(allocate).collect::<Parsed<Vec<_>>>()?;

        let mut unfilled = Vec::from_iter(buffers.iter_mut().map(Vec::as_mut_slice));
        let mut lines_before = self.lines_before;
        let mut tasks = Vec::new();
        for piece in &pieces {
            let shares = unfilled.iter_mut().zip(kinds).map(|(rest, kind)| {
                rest.split_off_mut(..piece.rows * kind.size()).expect("the pieces' rows add up to the count")
            });
            tasks.push((piece.text, lines_before, Vec::from_iter(shares)));
            lines_before += piece.lines;
        }

        let outcomes = parallel::map(tasks, |(mut text, lines_before, mut shares)| {
            let mut values = vec![0.0; kinds.len()];
            let lines =
                std::iter::from_fn(|| (!text.is_empty()).then(|| text::take_untrimmed_line(&mut text)));
            let rows = (lines_before + 1..).zip(lines).filter(|(_, line)| is_row(line.trim_ascii()));
            for (row, (number, line)) in rows.enumerate() {
                parse(line, number, &mut values).map_err(text::at_line(number))?;
                for ((share, kind), &value) in shares.iter_mut().zip(kinds).zip(&values) {
                    kind.store(value, share, row);
                }
            }
            Ok(())
        });
        outcomes.into_iter().collect::<Parsed<()>>()?;
        if !has_room {
            return Err(problems::truncated());
        }
        Ok(buffers.into_iter().zip(kinds).map(|(bytes, &kind)| Column::owned(bytes, kind)).collect())
    }
}

impl<'a> Piece<'a> {
    fn count(text: &'a [u8], is_row: impl Fn(&[u8]) -> bool) -> Self {
        let mut piece = Self { text, lines: 0, rows: 0 };
        for (_, line) in text::lines(text) {
            piece.lines += 1;
            piece.rows += usize::from(is_row(line));
        }
        piece
    }
}

fn split_at_line_ends(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let mut rest = text.get(BYTES_PER_TASK..).unwrap_or_default();
        text::take_line(&mut rest);
        text.split_off(..text.len() - rest.len()).filter(|piece| !piece.is_empty())
    })
}
