//! Clouds as text, with a point on each line: XYZ, CSV and PTS.

mod cells;
mod preamble;

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::column_names::{self, COLOR, POSITION};
use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::maps::to_bytes;
use super::parts::Parts;
use super::rows::Rows;
use super::sink::write_spaced;
use super::table::Table;
use super::{Parsed, text, unnamed};
use preamble::Preamble;

/// Stands for the number of a line where there is none.
const NO_LINE: usize = usize::MAX;

/// Reads a table. If `is_pts`, or if it starts with a count as PTS does, an intensity is expected before any colour.
pub(super) fn parse(file: &[u8], is_pts: bool, context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let preamble = preamble::read(file, context)?;
    let (columns, text_lines) = read_columns(&preamble, context)?;
    if let Some(count) = preamble.stated_count {
        check_counts(&preamble.rows, count, context)?;
    }

    let mut kept = Vec::new();
    for (index, (column, text_line)) in columns.into_iter().zip(text_lines).enumerate() {
        let name = preamble.names.as_ref().map(|names| names[index].clone());
        let label = name.as_ref().map_or((index + 1).to_string(), |name| format!("{name:?}"));
        if text_line != NO_LINE {
            if column.all(f64::is_nan) {
                context.warn(format!("column {label} holds text, and was not read"));
                continue;
            }
            // Without a name, the column could be part of the position.
            if name.is_none() {
                return Err(format!(
                    "line {text_line}: {} is not a number",
                    text::quote(preamble.first_cells[index])
                ));
            }
            context.warn(format!(
                "line {text_line}: column {label} holds text among its numbers, which was read as NaN"
            ));
        }
        kept.push((name.unwrap_or_default(), column));
    }

    let table = if preamble.names.is_some() {
        Table(kept)
    } else {
        let columns = kept.into_iter().map(|(_, column)| column).collect();
        name_by_values(columns, is_pts || preamble.stated_count.is_some(), context)?
    };
    Parts::from_points(table, context)
}

/// Whether a line is a header that names x, y and z, or tries to.
pub(super) fn is_header(line: &[u8]) -> bool {
    preamble::position_names(line) != Ok(None)
}

/// Whether a line looks like a point of a table that has no header.
pub(super) fn is_point(line: &[u8]) -> bool {
    preamble::is_point(line, None)
}

/// Whether a line is meant as a point. `has_counts` says that a number alone is a count of points.
fn is_row(line: &[u8], has_counts: bool) -> bool {
    !(cells::is_blank(line) || cells::is_comment(line) || (has_counts && cells::stated_count(line).is_some()))
}

/// Returns the columns, and for each the first line on which it holds text. Text and empty cells become NaN.
fn read_columns(
    preamble: &Preamble<'_>,
    context: &ReadContext<'_>,
) -> Parsed<(Vec<Column<'static>>, Vec<usize>)> {
    let width = preamble.first_cells.len();
    let needs_numbers = match &preamble.names {
        Some(names) => {
            let needed = [POSITION, COLOR].map(|triple| column_names::find(names, triple));
            Vec::from_iter(
                (0..width).map(|index| needed.iter().flatten().any(|triple| triple.contains(&index))),
            )
        }
        None => {
            Vec::from_iter(preamble.first_cells.iter().map(|cell| cell.is_empty() || cells::is_numeric(cell)))
        }
    };
    let text_lines = Vec::from_iter((0..width).map(|_| AtomicUsize::new(NO_LINE)));

    let parse_line = |line: &[u8], number: usize, values: &mut [f64]| {
        let line = cells::without_comment(line);
        let miscounted = || {
            let count = cells::filled_cells(line, preamble.separator).len();
            format!("it has {count} values and the first point has {width}, so the file may be truncated")
        };
        let mut cells = cells::cells(line, preamble.separator);
        for (index, value) in values.iter_mut().enumerate() {
            let cell = cells.next().ok_or_else(miscounted)?;
            *value = match cells::number(cell) {
                Some(value) => value,
                None if needs_numbers[index] => return Err(text::not_a_number(cell)),
                None => {
                    if !cell.is_empty() && number < text_lines[index].load(Ordering::Relaxed) {
                        text_lines[index].fetch_min(number, Ordering::Relaxed);
                    }
                    f64::NAN
                }
            };
        }
        if cells.all(<[u8]>::is_empty) { Ok(()) } else { Err(miscounted()) }
    };
    let has_counts = preamble.stated_count.is_some();
    let kinds = vec![Scalar::F64; width];
    let columns = preamble.rows.columns(&kinds, context, |line| is_row(line, has_counts), parse_line)?;
    Ok((columns, text_lines.into_iter().map(AtomicUsize::into_inner).collect()))
}

/// Checks that each scan has as many points as the count before it says. `stated` is the count of the first.
fn check_counts(rows: &Rows<'_>, mut stated: usize, context: &mut ReadContext<'_>) -> Parsed<()> {
    let mut check = |found: usize, stated: usize| {
        if found < stated {
            return Err(format!("the file is truncated: it holds {found} of {stated} points"));
        }
        if found > stated {
            context.warn(format!("the file counts {stated} points, and all {found} that follow were read"));
        }
        Ok(())
    };
    let mut found = 0;
    for (number, line) in text::lines(rows.text) {
        if let Some(count) = cells::stated_count(line) {
            check(found, stated).map_err(text::at_line(rows.lines_before + number))?;
            found = 0;
            stated = count;
        } else {
            found += usize::from(is_row(line, false));
        }
    }
    check(found, stated)
}

/// Names the columns of a table that has no header. The first may be an id.
fn name_by_values<'a>(
    mut columns: Vec<Column<'a>>,
    is_pts: bool,
    context: &mut ReadContext<'_>,
) -> Parsed<Table<'a>> {
    if is_pts || !starts_with_ids(&columns) {
        return unnamed::table(columns, is_pts, context);
    }
    // These widths are whole triples, which an id would leave incomplete.
    if matches!(columns.len(), 6 | 9) {
        context.warn("column 1 was read as x, and could be an id; a header would say which".to_owned());
        return unnamed::table(columns, false, context);
    }
    context.warn("column 1 was read as an id, and could be x; a header would say which".to_owned());
    let ids = columns.remove(0);
    let mut table = unnamed::table(columns, false, context)?;
    table.0.push(("id".to_owned(), ids));
    Ok(table)
}

/// Whether the first column is rising whole numbers, and the three after it look measured, by having fractions.
fn starts_with_ids(columns: &[Column<'_>]) -> bool {
    /// Fewer rows could rise by chance.
    const FEWEST_ROWS: usize = 4;

    let [ids, x, y, z, ..] = columns else { return false };
    let is_whole = |column: &Column<'_>| column.all(|value| value.fract() == 0.0);
    ids.len() >= FEWEST_ROWS
        && ids.values().is_sorted_by(|a, b| a < b)
        && is_whole(ids)
        && ![x, y, z].into_iter().any(is_whole)
}

/// Writes a line for each point: its position, then any colour from 0 to 255, then any normal.
pub(super) fn write(parts: &Parts, out: &mut dyn Write) -> io::Result<()> {
    let mut normals = parts.normals().into_iter().flatten();
    for point in 0..parts.verts.len() {
        write_spaced(out, parts.position(point), "")?;
        write_spaced(out, parts.colors.get(point).into_iter().flat_map(|&color| to_bytes(color)), " ")?;
        write_spaced(out, normals.next().into_iter().flatten(), " ")?;
        writeln!(out)?;
    }
    Ok(())
}
