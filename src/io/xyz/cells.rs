//! Splits a line of a table into cells, as scripts, scanners and spreadsheets write them.

use crate::io::text;

/// The byte that separates the cells of a line, or `None` if any run of white space does.
pub(super) type Separator = Option<u8>;

/// What spreadsheets in various languages show for a missing value. Their other errors end in `!` or `?`.
const NOT_AVAILABLE: [&[u8]; 6] = [b"#N/A", b"#NV", b"#N/D", b"#N/B", b"#N/V", b"#NA"];
/// What follows `1.#` where Microsoft's C library prints a number that is not finite.
const NOT_FINITE: [&[u8]; 4] = [b"QNAN", b"SNAN", b"IND", b"INF"];

pub(super) fn separator_of(line: &[u8]) -> Separator {
    let outside_quotes = line.split(|&byte| byte == b'"').step_by(2).collect::<Vec<_>>().join(&b'_');
    let words = || outside_quotes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    // In a line such as `1,5 2,5 3,5` the commas are decimal marks, and spaces separate the values.
    let may_be_decimal = |word: &[u8]| {
        let pieces = word.split(|&byte| byte == b',');
        let is_whole =
            |piece: &[u8]| !piece.is_empty() && piece.iter().all(|byte| b"0123456789+-eE".contains(byte));
        !word.contains(&b',') || (pieces.clone().count() == 2 && pieces.clone().all(is_whole))
    };
    if outside_quotes.contains(&b';') {
        Some(b';')
    } else if outside_quotes.contains(&b',') && !(words().count() >= 3 && words().all(may_be_decimal)) {
        Some(b',')
    } else {
        None
    }
}

/// The cells of a line, trimmed and without their quotes.
pub(super) fn cells(line: &[u8], separator: Separator) -> impl Iterator<Item = &[u8]> + Clone {
    let ends_cell =
        move |byte: &u8| separator.map_or(byte.is_ascii_whitespace(), |separator| *byte == separator);
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let mut text = rest?;
        if separator != Some(b'\t') {
            text = text.trim_ascii_start();
        }
        if separator.is_none() && text.is_empty() {
            return None;
        }
        let quoted_len = quoted_len(text);
        let len = text[quoted_len..].iter().position(ends_cell).map_or(text.len(), |len| quoted_len + len);
        rest = text.get(len + 1..);
        Some(match text[..len].trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            plain => plain,
        })
    })
}

/// The cells of a line, without any empty ones at its end.
pub(super) fn filled_cells(line: &[u8], separator: Separator) -> Vec<&[u8]> {
    let mut cells = Vec::from_iter(cells(line, separator));
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// The length of the quotation that `text` starts with, or 0 if there is none. A doubled quote does not end it.
fn quoted_len(text: &[u8]) -> usize {
    let mut len = 0;
    while text.get(len) == Some(&b'"')
        && let Some(inner_len) = memchr::memchr(b'"', &text[len + 1..])
    {
        len += inner_len + 2;
    }
    len
}

/// The value of a cell, if it is a number.
#[inline]
pub(super) fn number(cell: &[u8]) -> Option<f64> {
    fast_float2::parse(cell).ok().or_else(|| {
        let digits = cell.strip_prefix(b"-").unwrap_or(cell);
        digits.strip_prefix(b"1.#").filter(|rest| is_not_finite(rest)).map(|_| f64::NAN)
    })
}

fn is_not_finite(after_mark: &[u8]) -> bool {
    NOT_FINITE.iter().any(|name| after_mark.starts_with(name))
}

/// Whether a cell is meant as a number, even if it is misspelt or is a spreadsheet's error.
pub(super) fn is_numeric(cell: &[u8]) -> bool {
    let is_misspelt =
        cell.iter().all(|byte| b"0123456789+-.,eE".contains(byte)) && cell.iter().any(u8::is_ascii_digit);
    is_misspelt || number(cell).is_some() || starts_with_error(cell)
}

/// Whether `text` starts with what a spreadsheet shows in place of a number, such as `#N/A`, `#DIV/0!` or `###`.
fn starts_with_error(text: &[u8]) -> bool {
    /// No error is longer than this, in any language.
    const MAX_LEN: usize = 24;

    let start = &text[..text.len().min(MAX_LEN)];
    let (cell, rest) =
        start.split_at(start.iter().position(|byte| b",; \t".contains(byte)).unwrap_or(start.len()));
    match cell {
        [b'#', name @ .., b'!' | b'?'] => name.len() >= 3 && !name.iter().any(u8::is_ascii_lowercase),
        [b'#', b'#', ..] => cell.iter().all(|&byte| byte == b'#') && matches!(rest, [b',' | b';', ..]),
        _ => NOT_AVAILABLE.contains(&cell),
    }
}

/// Whether a line is a comment, in any of the three styles that tables use.
pub(super) fn is_comment(line: &[u8]) -> bool {
    match line {
        [b'#', ..] => !starts_with_error(line),
        [b'%', ..] | [b'/', b'/', ..] => true,
        _ => false,
    }
}

/// The part of a line before any comment at its end. A `#` that is part of a cell does not start one.
pub(super) fn without_comment(line: &[u8]) -> &[u8] {
    if memchr::memchr(b'#', line).is_none() {
        return line;
    }
    let mut is_quoted = false;
    for (at, &byte) in line.iter().enumerate() {
        is_quoted ^= byte == b'"';
        if byte != b'#' || is_quoted || starts_with_error(&line[at..]) {
            continue;
        }
        let after = &line[at + 1..];
        let is_in_cell = match line[..at].last() {
            Some(b'.') => is_not_finite(after),
            Some(b',' | b';') => !after.starts_with(b" "),
            Some(&before) => before == b'#' || before.is_ascii_alphabetic(),
            None => false,
        };
        if !is_in_cell {
            return line[..at].trim_ascii_end();
        }
    }
    line
}

/// The number on a line that holds nothing else, which is how PTS counts the points of a scan.
pub(super) fn stated_count(line: &[u8]) -> Option<usize> {
    let digit_count = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, rest) = line.split_at(digit_count);
    let is_alone = rest.iter().take_while(|&&byte| byte != b'#').all(|byte| b",; \t".contains(byte));
    if is_alone && digit_count > 0 { text::number(digits).ok().map(|count| count as usize) } else { None }
}

pub(super) fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| b",; \t".contains(byte))
}
