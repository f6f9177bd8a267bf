//! Text as people save it: any line end, with or without a byte-order mark, and not always UTF-8.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use glam::DVec3;

use super::Parsed;
use super::origin::from_file;

/// The text without its byte-order mark. UTF-16 becomes UTF-8, and anything else stays the bytes that it is.
pub(super) fn without_bom(file: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(file) {
        None => file.into(),
        // The rest is not checked as UTF-8, since a binary PLY file may follow the mark.
        Some((encoding, mark_len)) if encoding == UTF_8 => file[mark_len..].into(),
        Some((encoding, _)) => encoding.decode_with_bom_removal(file).0.into_owned().into_bytes().into(),
    }
}

/// Each line with its number.
pub(super) fn lines(mut text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    (1..).zip(std::iter::from_fn(move || (!text.is_empty()).then(|| take_line(&mut text))))
}

/// As [`take_line`], where one that ends in a backslash is joined to the next. It counts the lines it takes.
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

/// The lines that hold more than a comment, without it.
pub(super) fn data_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    lines(text).map(|(number, line)| (number, without_comment(line))).filter(|(_, line)| !line.is_empty())
}

pub(super) fn without_comment(line: &[u8]) -> &[u8] {
    line[..memchr::memchr(b'#', line).unwrap_or(line.len())].trim_ascii_end()
}

pub(super) fn at_line(number: usize) -> impl Fn(String) -> String {
    move |problem| format!("line {number}: {problem}")
}

/// Removes the first line and its end from `text`, and returns it without the space around it.
pub(super) fn take_line<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (line, rest) = text.split_at(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    *text = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
    line.trim_ascii()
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

/// The position that `words` start with, measured from `origin`. It was read as floats already, and is `rounded`.
pub(super) fn position<'a>(
    rounded: [f32; 3],
    words: impl Iterator<Item = &'a [u8]>,
    origin: DVec3,
) -> Parsed<[f32; 3]> {
    if origin == DVec3::ZERO {
        return Ok(rounded);
    }
    let mut exact = [0.0; 3];
    for (value, word) in exact.iter_mut().zip(words) {
        *value = number(word)?;
    }
    Ok(from_file(exact, origin))
}

/// Any number, NaN and the infinities included.
pub(super) fn number(word: &[u8]) -> Parsed<f64> {
    fast_float2::parse(word).map_err(|_| not_a_number(word))
}

/// A vertex's index among `count`, which may be spelt as any whole number.
pub(super) fn index(value: f64, count: usize) -> Parsed<u32> {
    let is_index = (0.0..count as f64).contains(&value) && f64::from(value as u32) == value;
    if is_index {
        Ok(value as u32)
    } else {
        Err(format!("index {value} is out of range, as there are {count} vertices"))
    }
}

pub(super) fn truncated() -> String {
    "the file is truncated".to_owned()
}

/// Makes room for `more` values that a file holds.
#[inline]
pub(super) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Parsed<()> {
    values.try_reserve(more).map_err(|_| no_memory())
}

/// Fills a list that only some rows have a value for up to `len`, and makes room for `more`.
#[inline]
pub(super) fn pad<T: Copy>(values: &mut Vec<T>, len: usize, blank: T, more: usize) -> Parsed<()> {
    reserve(values, len.saturating_sub(values.len()) + more)?;
    values.resize(len, blank);
    Ok(())
}

#[cold]
pub(super) fn no_memory() -> String {
    "there is not enough memory for its contents".to_owned()
}

fn not_a_number(word: &[u8]) -> String {
    let hint = if word.contains(&b',') { "; save the file with decimal points, not commas" } else { "" };
    format!("{} is not a number{hint}", quote(word))
}

/// A short, printable form of text from a file, for messages.
pub(super) fn quote(word: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(word[..word.len().min(40)].trim_ascii()))
}
