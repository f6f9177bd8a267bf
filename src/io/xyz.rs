//! Clouds as text, with a point on each line, and what the columns of such a table mean.

use std::io::{self, Write};

use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::maps::to_bytes;
use super::parts::{NORMALS, Parts};
use super::sink::write_spaced;
use super::table::Table;
use super::{Parsed, text};

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let is_blank = |line: &[u8]| line.iter().all(|byte| b",; \t".contains(byte));
    let mut lines = text::data_lines(file).filter(|(_, line)| !is_blank(line)).peekable();

    // A title, the number of points and the names of the columns may come before the points.
    let mut names = Vec::new();
    let mut stated_count = None;
    while let Some((_, line)) = lines.next_if(|(_, line)| is_remark(line) || !is_point(line)) {
        if let Ok(count) = text::number(line) {
            stated_count = Some(count);
        }
        if let Some(header) = column_names(line) {
            names = header;
        }
    }

    // The first point decides the separator and the number of columns.
    let &(_, first) = lines.peek().ok_or("no line holds a point, which is 3 or more numbers")?;
    let separator = separator_of(first);
    let mut columns = vec![Column::empty(Scalar::F64); fields(first, separator).count()];
    for (number, line) in lines.filter(|(_, line)| !is_remark(line)) {
        let mut count = 0;
        for field in fields(line, separator) {
            if let Some(column) = columns.get_mut(count) {
                column.push(text::number(field).map_err(text::at_line(number))?)?;
                column.end_row(1);
            }
            count += 1;
        }
        if count != columns.len() {
            return Err(format!(
                "line {number}: it has {count} values and the first point has {}, so the file may be truncated",
                columns.len()
            ));
        }
    }

    let point_count = columns[0].len();
    if let Some(stated_count) = stated_count
        && stated_count > point_count as f64
    {
        return Err(format!("the file is truncated: it holds {point_count} of {stated_count} points"));
    }
    if names.len() == columns.len() {
        Parts::from_vertices(Table(names.into_iter().zip(columns).collect()), context.origin)
    } else if names.is_empty() {
        from_unnamed(columns, context)
    } else {
        Err(format!("the header names {} columns, and the points have {}", names.len(), columns.len()))
    }
}

/// Whether a line is a comment in one of the two styles that tables use besides `#`.
fn is_remark(line: &[u8]) -> bool {
    line.starts_with(b"//") || line.starts_with(b"%")
}

/// The names of the columns, if this line is a header with x, y and z. It may be marked as a comment.
pub(super) fn column_names(line: &[u8]) -> Option<Vec<String>> {
    let comment_mark_len = line.iter().take_while(|byte| b"/%".contains(byte)).count();
    let line = &line[comment_mark_len..];
    let names = Vec::from_iter(
        fields(line, separator_of(line)).map(|name| String::from_utf8_lossy(name).into_owned()),
    );
    let has_axis = |axis: &str| names.iter().any(|name| name.eq_ignore_ascii_case(axis));
    ["x", "y", "z"].into_iter().all(has_axis).then_some(names)
}

/// Whether a line is meant as a point: at least two of its fields, and more than half, look like numbers. Misspelt
/// numbers count too, so that a damaged first point is reported and not skipped as a title.
fn is_point(line: &[u8]) -> bool {
    let is_numeric = |field: &&[u8]| {
        let is_misspelt = field.iter().all(|byte| b"0123456789+-.,eE".contains(byte))
            && field.iter().any(u8::is_ascii_digit);
        is_misspelt || text::number(field).is_ok()
    };
    let fields = || fields(line, separator_of(line));
    let numbers = fields().filter(is_numeric).count();
    numbers >= 2 && 2 * numbers > fields().count()
}

/// The byte that separates the values of a line, or `None` if white space does.
fn separator_of(line: &[u8]) -> Option<u8> {
    // In a line such as `1,5 2,5 3,5` the commas are decimal marks, and spaces separate the values.
    let is_spaced = text::words(line).count() >= 3
        && text::words(line).all(|word| !word.starts_with(b",") && !word.ends_with(b","));
    if line.contains(&b';') {
        Some(b';')
    } else if line.contains(&b',') && !is_spaced {
        Some(b',')
    } else {
        None
    }
}

/// Splits a line into its fields, without their quotes, and ignoring separators at its end.
fn fields(line: &[u8], separator: Option<u8>) -> impl Iterator<Item = &[u8]> {
    let trailing_separators = line.iter().rev().take_while(|&&byte| Some(byte) == separator).count();
    let line = &line[..line.len() - trailing_separators];
    let fields =
        line.split(move |byte| separator.map_or(byte.is_ascii_whitespace(), |separator| *byte == separator));
    let unquoted = |field| match <[u8]>::trim_ascii(field) {
        [b'"', inner @ .., b'"'] => inner,
        plain => plain,
    };
    fields.filter(move |field| separator.is_some() || !field.is_empty()).map(unquoted)
}

/// Makes a cloud from a table without a header, such as a NumPy array.
pub(super) fn from_unnamed(columns: Vec<Column<'_>>, context: &mut ReadContext<'_>) -> Parsed<Parts> {
    if columns.len() < 3 {
        return Err(format!("a point needs 3 numbers, and these have {}", columns.len()));
    }
    context.ensure_within_limits(columns[0].len(), 0)?;
    let names = guess_names(&columns, context);
    Parts::from_vertices(Table(names.into_iter().zip(columns).collect()), context.origin)
}

/// Names columns by their values. After x, y and z, three columns of unit length are normals, and three from 0 to 255
/// are colours. What is not recognised is named by its number.
fn guess_names(columns: &[Column<'_>], context: &mut ReadContext<'_>) -> Vec<String> {
    let is_color = |column: &Column<'_>| column.values().all(|value| (0.0..=255.0).contains(&value));
    let is_byte = |column: &Column<'_>| column.values().all(|value| Scalar::U8.holds(value));
    let mut names = Vec::from(["x", "y", "z"].map(str::to_owned));

    // Laser scanners write an intensity after the position, either alone or before a colour.
    let has_intensity = match columns.len() {
        4 => true,
        7 => columns[4..].iter().all(is_byte) && !is_byte(&columns[3]),
        _ => false,
    };
    if has_intensity {
        names.push("intensity".to_owned());
    }

    // These widths are a position and one or two more triples, with at most one other column.
    let has_triples = matches!(columns.len(), 6 | 7 | 9 | 10);
    while has_triples && let Some(triple) = columns[names.len()..].first_chunk::<3>() {
        let is_taken = |name: &str| names.iter().any(|taken| taken == name);
        let may_be_normals = are_unit_vectors(triple) && !is_taken("nx");
        let may_be_colors = triple.iter().all(is_color) && !is_taken("red");
        if may_be_normals && may_be_colors {
            context.warn(format!(
                "columns {} to {} were read as normals, and could be colours",
                names.len() + 1,
                names.len() + 3
            ));
        }

        if may_be_normals {
            names.extend(NORMALS.map(str::to_owned));
        } else if may_be_colors {
            names.extend(["red", "green", "blue"].map(str::to_owned));
        } else {
            break;
        }
    }
    names.extend((names.len()..columns.len()).map(|column| format!("column_{}", column + 1)));
    names
}

/// Whether the rows have a length of about 1. Some, but not all, may be zero or NaN, which stand for unknown normals.
fn are_unit_vectors([x, y, z]: &[Column<'_>; 3]) -> bool {
    const TOLERANCE: f64 = 0.01;
    let lengths =
        || x.values().zip(y.values()).zip(z.values()).map(|((x, y), z)| (x * x + y * y + z * z).sqrt());
    let is_unit_or_unknown =
        |length: f64| (length - 1.0).abs() < TOLERANCE || length == 0.0 || length.is_nan();
    lengths().all(is_unit_or_unknown) && lengths().any(|length| length > 0.0)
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
