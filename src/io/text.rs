//! Text as people save it: any line end, with or without a byte-order mark, and not always UTF-8.

use std::borrow::Cow;

use encoding_rs::{BIG5, EUC_KR, Encoding, GBK, SHIFT_JIS, UTF_8, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};

use super::Parsed;

/// The code pages in which Windows programs commonly write names into a model.
const CODE_PAGES: [&Encoding; 7] = [WINDOWS_1252, GBK, SHIFT_JIS, EUC_KR, BIG5, WINDOWS_1251, WINDOWS_1250];

/// A name as it is written, and then as UTF-8 from each code page that can decode it. Nothing is guessed from them: a
/// spelling counts only where it matches a file or another name.
pub(super) fn spellings(name: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let code_pages = if name.is_ascii() { &[][..] } else { &CODE_PAGES };
    let decoded =
        code_pages.iter().filter_map(|page| page.decode_without_bom_handling_and_without_replacement(name));
    std::iter::once(name.to_vec()).chain(decoded.map(|name| name.as_bytes().to_vec()))
}

/// The text without its byte-order mark. UTF-16 becomes UTF-8, and anything else stays the bytes that it is.
pub(super) fn without_bom(file: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(file) {
        None => file.into(),
        // The rest is not checked as UTF-8, since a binary PLY file may follow the mark.
        Some((encoding, mark_len)) if encoding == UTF_8 => file[mark_len..].into(),
        Some((encoding, _)) => encoding.decode_with_bom_removal(file).0.into_owned().into_bytes().into(),
    }
}

/// Each line with its number, counted from 1.
pub(super) fn lines(mut text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    (1..).zip(std::iter::from_fn(move || (!text.is_empty()).then(|| take_line(&mut text))))
}

/// As [`take_line`], except that a line which ends in a backslash and has no comment continues on the next one. It adds
/// the number of lines taken to `count`.
pub(super) fn take_joined_line<'a>(text: &mut &'a [u8], count: &mut usize) -> Cow<'a, [u8]> {
    let mut joined = Vec::new();
    loop {
        let line = take_line(text);
        *count += 1;
        match line.strip_suffix(b"\\").filter(|_| !line.contains(&b'#')) {
            Some(start) => joined.extend(start.iter().chain(b" ")),
            None if joined.is_empty() => return line.into(),
            None => return [&joined, line].concat().into(),
        }
    }
}

/// The numbered lines with their comments removed, leaving out those that are then empty.
pub(super) fn data_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    lines(text).map(|(number, line)| (number, without_comment(line))).filter(|(_, line)| !line.is_empty())
}

/// The part of a line before any `#`.
pub(super) fn without_comment(line: &[u8]) -> &[u8] {
    // Microsoft's C library prints NaN and infinity as `-1.#IND`, `1.#INF` and the like, which must not be read as 1.
    let starts_comment =
        |&at: &usize| !(line[..at].ends_with(b"1.") && matches!(line.get(at + 1), Some(b'I' | b'Q' | b'S')));
    line[..memchr::memchr_iter(b'#', line).find(starts_comment).unwrap_or(line.len())].trim_ascii_end()
}

/// For `map_err`: puts a line number in front of a problem.
pub(super) fn at_line(number: usize) -> impl Fn(String) -> String {
    move |problem| format!("line {number}: {problem}")
}

/// Removes the first line from `text`, and returns it trimmed. A line ends in LF, CR or CRLF.
pub(super) fn take_line<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    take_untrimmed_line(text).trim_ascii()
}

/// As [`take_line`], for tables in which a tab at either end of a line marks an empty cell.
pub(super) fn take_untrimmed_line<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (line, rest) = text.split_at(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    *text = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
    line
}

/// The first word of a line, and the rest.
pub(super) fn keyword(line: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    (word, rest.trim_ascii_start())
}

/// The words before any comment.
pub(super) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    without_comment(line).split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

pub(super) fn finite_number(word: &[u8]) -> Parsed<f32> {
    match fast_float2::parse::<f32, _>(word) {
        Ok(number) if number.is_finite() => Ok(number),
        Ok(_) => Err(format!("{} is NaN or infinite", quote(word))),
        Err(_) => Err(not_a_number(word)),
    }
}

/// Any number, NaN and the infinities included.
pub(super) fn number(word: &[u8]) -> Parsed<f64> {
    fast_float2::parse(word).map_err(|_| not_a_number(word))
}

/// Checks that `value` is the index of one of `count` vertices. It may be spelt as any whole number, such as `2.0`.
pub(super) fn index(value: f64, count: usize) -> Parsed<u32> {
    let is_index = (0.0..count as f64).contains(&value) && f64::from(value as u32) == value;
    if is_index {
        Ok(value as u32)
    } else {
        Err(format!("index {value} is out of range, as there are {count} vertices"))
    }
}

pub(super) fn not_a_number(word: &[u8]) -> String {
    let hint = if word.contains(&b',') { "; save the file with decimal points, not commas" } else { "" };
    format!("{} is not a number{hint}", quote(word))
}

/// A short, printable form of text from a file, for messages.
pub(super) fn quote(word: &[u8]) -> String {
    const MAX_QUOTED_BYTES: usize = 40;
    let start = &word[..word.len().min(MAX_QUOTED_BYTES)];
    format!("{:?}", String::from_utf8_lossy(start.trim_ascii()))
}
