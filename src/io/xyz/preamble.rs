//! What comes before the points of a table: titles, comments, a count, and the names of the columns.

use super::cells::{self, Separator};
use crate::io::column_names::{self, POSITION};
use crate::io::context::ReadContext;
use crate::io::rows::Rows;
use crate::io::{Parsed, text};

/// The words with which a comment may introduce the names of the columns.
const INTRODUCTIONS: [&str; 4] = ["columns", "fields", "format", "header"];

/// The layout of a table, as its first lines give it.
pub(super) struct Preamble<'a> {
    /// The text from the first point on.
    pub(super) rows: Rows<'a>,
    pub(super) separator: Separator,
    /// The cells of the first point, one for each column.
    pub(super) first_cells: Vec<&'a [u8]>,
    /// The standardized name of each column, if a header has x, y and z.
    pub(super) names: Option<Vec<String>>,
    pub(super) stated_count: Option<usize>,
}

/// A line that names the columns of a position.
pub(super) struct Header<'a> {
    line: &'a [u8],
    names: Vec<String>,
}

pub(super) fn read<'a>(file: &'a [u8], context: &mut ReadContext<'_>) -> Parsed<Preamble<'a>> {
    let mut rows = Rows { text: file, lines_before: 0 };
    let mut header: Option<Header<'_>> = None;
    let mut last_title = None;
    let mut stated_count = None;
    let first_point = loop {
        let mut rest = rows.text;
        if rest.is_empty() {
            return Err("no line holds a point, which is 3 or more numbers".to_owned());
        }
        let untrimmed = text::take_untrimmed_line(&mut rest);
        let line = untrimmed.trim_ascii();
        let is_comment = cells::is_comment(line);
        if !is_comment && is_point(cells::without_comment(untrimmed), header.as_ref()) {
            break cells::without_comment(untrimmed);
        }

        if let Some(count) = cells::stated_count(line) {
            stated_count = Some(count);
        } else if let Some(names) = position_names(line)? {
            // A comment that happens to mention x, y and z does not replace a plain header.
            if !is_comment || header.as_ref().is_none_or(|header| cells::is_comment(header.line)) {
                header = Some(Header { line, names });
            }
        } else if !is_comment && !cells::is_blank(line) {
            last_title = Some(line);
        }
        rows = Rows { text: rest, lines_before: rows.lines_before + 1 };
    };

    let separator = separator_of(first_point, header.as_ref());
    let mut first_cells = cells::filled_cells(first_point, separator);
    let names = match header {
        Some(header) => {
            // The last cells of a named table may be empty.
            let cell_count = cells::cells(first_point, separator).count();
            first_cells.resize(first_cells.len().max(header.names.len().min(cell_count)), b"");
            names_that_fit(header, first_cells.len(), context)?
        }
        None => {
            last_title.map_or(Ok(()), |title| check_title(title, separator, first_cells.len(), context))?;
            None
        }
    };
    Ok(Preamble { rows, separator, first_cells, names, stated_count })
}

/// The standardized names of the columns, if this line is a header with x, y and z. It may be marked as a comment.
pub(super) fn position_names(line: &[u8]) -> Parsed<Option<Vec<String>>> {
    /// Longer lines are not examined, as a file that is no table may have no line ends.
    const MAX_HEADER_LEN: usize = 1 << 16;

    let mark_len = line.iter().take_while(|byte| b"#/%".contains(byte)).count();
    let line = cells::without_comment(line[mark_len..].trim_ascii_start());
    if line.len() > MAX_HEADER_LEN {
        return Ok(None);
    }
    let line = without_introduction(line);
    let separator = cells::separator_of(line);
    let by_tabs = (separator.is_none() && line.contains(&b'\t')).then_some(Some(b'\t'));
    for separator in by_tabs.into_iter().chain([separator]) {
        let mut names = split_names(line, separator);
        if names.len() >= POSITION.len() {
            match column_names::standardize(&mut names) {
                Ok(()) if column_names::find(&names, POSITION).is_some() => return Ok(Some(names)),
                Err(problem) if mark_len == 0 => return Err(problem),
                _ => {}
            }
        }
    }
    Ok(None)
}

fn without_introduction(line: &[u8]) -> &[u8] {
    let (word, rest) = text::keyword(line);
    let is_introduction = INTRODUCTIONS.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()));
    if is_introduction || word.ends_with(b":") { rest } else { line }
}

fn split_names(line: &[u8], separator: Separator) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for cell in cells::filled_cells(line, separator) {
        let cell = String::from_utf8_lossy(cell);
        match names.last_mut() {
            // Where spaces separate the names, a unit in brackets belongs to the one before it.
            Some(name) if separator.is_none() && cell.starts_with(['(', '[']) => name.extend([" ", &cell]),
            // Several tabs in a row only align the names.
            _ if cell.is_empty() && separator == Some(b'\t') => {}
            _ if cell.is_empty() => names.push(format!("column_{}", names.len() + 1)),
            _ => names.push(cell.into_owned()),
        }
    }
    names
}

/// Whether a line is meant as a point. Misspelt numbers count too, so that a damaged first point is reported and not
/// skipped as a title.
pub(super) fn is_point(line: &[u8], header: Option<&Header<'_>>) -> bool {
    let cells = cells::filled_cells(line, separator_of(line, header));
    let numbers = cells.iter().filter(|cell| cells::is_numeric(cell)).count();
    let has_named_position = header.is_some_and(|header| {
        let axes = column_names::find(&header.names, POSITION).into_iter().flatten();
        axes.filter(|&axis| cells.get(axis).is_some_and(|cell| cells::is_numeric(cell))).count() >= 2
    });
    let starts_with_position =
        cells.first_chunk::<3>().is_some_and(|cells| cells.iter().all(|cell| cells::number(cell).is_some()));
    has_named_position || starts_with_position || (numbers >= 2 && 2 * numbers > cells.len())
}

/// What separates the cells of a point. A header can tell, even where the point has text with spaces or punctuation.
fn separator_of(point: &[u8], header: Option<&Header<'_>>) -> Separator {
    let Some(header) = header else { return cells::separator_of(point) };
    let gives_each_name_a_cell = |&separator: &u8| {
        let cells = cells::cells(point, Some(separator));
        header.line.contains(&separator)
            && cells.clone().count() == header.names.len()
            && cells.filter(|cell| cells::is_numeric(cell)).count() >= POSITION.len()
    };
    b"\t;,".iter().copied().find(gives_each_name_a_cell).or_else(|| cells::separator_of(point))
}

/// The header's names if there is one for each column. A comment that has more or fewer is only a comment.
fn names_that_fit(
    header: Header<'_>,
    width: usize,
    context: &mut ReadContext<'_>,
) -> Parsed<Option<Vec<String>>> {
    let count = header.names.len();
    if count == width {
        return Ok(Some(header.names));
    }
    if !header.line.starts_with(b"#") {
        return Err(format!("the header names {count} columns, and the points have {width}"));
    }
    if width > 3 && column_names::find(&header.names, POSITION) != Some([0, 1, 2]) {
        context.warn(format!(
            "the comment {} does not name {width} columns, so the first three were read as x, y and z",
            text::quote(header.line)
        ));
    }
    Ok(None)
}

/// Examines the last line before the points. If it has a word for each column, it may be a header without x, y and z.
fn check_title(
    title: &[u8],
    separator: Separator,
    width: usize,
    context: &mut ReadContext<'_>,
) -> Parsed<()> {
    if split_names(title, separator).len() != width {
        return Ok(());
    }
    let problem = format!("the header {} does not name x, y and z", text::quote(title));
    // Between spaces, it may also be a title that has that many words by chance.
    if width > 3 && separator.is_some() {
        return Err(format!("{problem}; give those names to the columns of the position"));
    }
    context.warn(format!("{problem}, so the first three columns were read as those"));
    Ok(())
}
