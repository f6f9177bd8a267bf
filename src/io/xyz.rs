//! Clouds as text, with a point on each line, and what the columns of such a table mean.

use std::io::{self, Write};

use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::maps::to_bytes;
use super::parts::{NORMALS, Parts, Table};
use super::sink::spaced;
use super::{Parsed, text};

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let is_remark = |line: &[u8]| line.starts_with(b"//") || line.starts_with(b"%");
    let mut lines = text::data_lines(file)
        .filter(|(_, line)| !line.iter().all(|byte| b",; \t".contains(byte)))
        .peekable();
    // Before the points may come a title, their number and the names of the columns.
    let (mut names, mut expected) = (Vec::new(), None);
    while let Some((_, line)) = lines.next_if(|(_, line)| is_remark(line) || !is_point(line)) {
        expected = text::number(line).ok().or(expected);
        names = column_names(line).unwrap_or(names);
    }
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
    match expected.filter(|&expected| expected > columns[0].len() as f64) {
        Some(expected) => {
            Err(format!("the file is truncated: it holds {} of {expected} points", columns[0].len()))
        }
        None if names.len() == columns.len() => {
            Parts::from_vertices(Table(names.into_iter().zip(columns).collect()), context.origin)
        }
        None if names.is_empty() => from_unnamed(columns, context),
        None => {
            Err(format!("the header names {} columns, and the points have {}", names.len(), columns.len()))
        }
    }
}

/// The names in a header, which must have x, y and z.
pub(super) fn column_names(line: &[u8]) -> Option<Vec<String>> {
    let line = &line[line.iter().take_while(|byte| b"/%".contains(byte)).count()..];
    let names = Vec::from_iter(
        fields(line, separator_of(line)).map(|name| String::from_utf8_lossy(name).into_owned()),
    );
    ["x", "y", "z"]
        .iter()
        .all(|axis| names.iter().any(|name| name.eq_ignore_ascii_case(axis)))
        .then_some(names)
}

/// Whether several of a line's values, and most, are numbers, though perhaps misspelt ones. A damaged first
/// point must not pass for a title.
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

/// `None` is any space. Commas within values that spaces set apart are decimal commas, and not separators.
fn separator_of(line: &[u8]) -> Option<u8> {
    let is_spaced = text::words(line).count() >= 3
        && text::words(line).all(|word| !word.starts_with(b",") && !word.ends_with(b","));
    [b';', b','].into_iter().find(|separator| line.contains(separator) && (*separator == b';' || !is_spaced))
}

fn fields(line: &[u8], separator: Option<u8>) -> impl Iterator<Item = &[u8]> {
    let line = &line[..line.len() - line.iter().rev().take_while(|&&byte| Some(byte) == separator).count()];
    let fields =
        line.split(move |byte| separator.map_or(byte.is_ascii_whitespace(), |separator| *byte == separator));
    let unquoted = |field| match <[u8]>::trim_ascii(field) {
        [b'"', inner @ .., b'"'] => inner,
        plain => plain,
    };
    fields.filter(move |field| separator.is_some() || !field.is_empty()).map(unquoted)
}

/// After x, y and z, three columns of unit length are normals, and three from 0 to 255 are colours.
pub(super) fn from_unnamed(columns: Vec<Column<'_>>, context: &mut ReadContext<'_>) -> Parsed<Parts> {
    if columns.len() < 3 {
        return Err(format!("a point needs 3 numbers, and these have {}", columns.len()));
    }
    context.allow(columns[0].len(), 0)?;
    let mut names = Vec::from(["x", "y", "z"].map(str::to_owned));
    // Laser scanners put one intensity before the colour.
    let is_color = |column: &Column<'_>| column.values().all(|value| (0.0..=255.0).contains(&value));
    let is_byte = |column: &Column<'_>| column.values().all(|value| Scalar::U8.holds(value));
    if columns.len() == 4 || (columns.len() == 7 && columns[4..].iter().all(is_byte) && !is_byte(&columns[3]))
    {
        names.push("intensity".to_owned());
    }
    while let Some([a, b, c]) =
        columns[names.len()..].first_chunk().filter(|_| matches!(columns.len(), 6 | 7 | 9 | 10))
    {
        let lengths =
            || a.values().zip(b.values()).zip(c.values()).map(|((a, b), c)| (a * a + b * b + c * c).sqrt());
        let has = |name: &str| names.iter().any(|taken| taken == name);
        let are_units = lengths()
            .all(|length| (length - 1.0).abs() < 0.01 || length == 0.0 || length.is_nan())
            && lengths().any(|length| length > 0.0);
        let (may_be_normals, may_be_colors) =
            (are_units && !has("nx"), [a, b, c].into_iter().all(is_color) && !has("red"));
        if may_be_normals && may_be_colors {
            context.warn(format!(
                "columns {} to {} were read as normals, and could be colours",
                names.len() + 1,
                names.len() + 3
            ));
        }
        match (may_be_normals, may_be_colors) {
            (true, _) => names.extend(NORMALS.map(str::to_owned)),
            (_, true) => names.extend(["red", "green", "blue"].map(str::to_owned)),
            _ => break,
        }
    }
    names.extend((names.len()..columns.len()).map(|place| format!("column_{}", place + 1)));
    Parts::from_vertices(Table(names.into_iter().zip(columns).collect()), context.origin)
}

/// The position, then the colour as bytes, then the normal.
pub(super) fn write(parts: &Parts, out: &mut dyn Write) -> io::Result<()> {
    let mut normals = parts.normals().into_iter().flatten();
    for point in 0..parts.verts.len() {
        spaced(out, parts.position(point), "")?;
        spaced(out, parts.colors.get(point).into_iter().flat_map(|&color| to_bytes(color)), " ")?;
        spaced(out, normals.next().into_iter().flatten(), " ")?;
        writeln!(out)?;
    }
    Ok(())
}
