//! What every writer needs besides the model: its stream, its side files and a list of what it loses.

use std::ffi::OsStr;
use std::io::{self, Write};

use super::{Encoding, WriteOptions};

/// Where a writer puts its output.
pub(super) struct Sink<'a> {
    pub(super) out: &'a mut dyn Write,
    pub(super) encoding: Encoding,
    /// What the names of side files start with, or `None` if there can be none.
    prefix: Option<String>,
    /// The name and the contents of each side file, which the caller saves beside the model.
    pub(super) side_files: Vec<(String, Vec<u8>)>,
    /// A line for each thing that the format could not hold.
    pub(super) lost: Vec<String>,
}

impl<'a> Sink<'a> {
    /// `file_name` is that of the model, or `None` for a stream.
    pub(super) fn new(out: &'a mut dyn Write, file_name: Option<&OsStr>, options: &WriteOptions) -> Self {
        let prefix = file_name.map(|name| one_word(&name.to_string_lossy()));
        Self { out, encoding: options.encoding, prefix, side_files: Vec::new(), lost: Vec::new() }
    }

    /// Whether side files can be added, which is not so for a stream.
    pub(super) fn has_side_files(&self) -> bool {
        self.prefix.is_some()
    }

    /// Records something that the format cannot hold.
    pub(super) fn lose(&mut self, what: &str) {
        self.lost.push(format!("not saved: {what}"));
    }

    /// As [`Self::lose`], for `count` things, if there are any.
    pub(super) fn lose_some(&mut self, count: usize, things: &str) {
        if count > 0 {
            self.lose(&format!("{count} {things}"));
        }
    }

    /// Adds a side file, and returns its name.
    pub(super) fn add_side_file(&mut self, suffix: &str, bytes: Vec<u8>) -> String {
        let name = format!("{}.{suffix}", self.prefix.as_deref().unwrap_or_default());
        self.side_files.push((name.clone(), bytes));
        name
    }
}

/// Escapes a name so that every format reads it as one word. An unsafe character becomes its code point in hexadecimal,
/// between underscores.
pub(super) fn one_word(name: &str) -> String {
    if name.is_empty() {
        return "_".to_owned();
    }
    let mut word = String::new();
    for (at, letter) in name.char_indices() {
        // An MTL reader would take a leading hyphen for an option.
        if letter.is_ascii_alphanumeric() || "_.()".contains(letter) || (letter == '-' && at > 0) {
            word.push(letter);
        } else {
            word.push_str(&format!("_{:x}_", u32::from(letter)));
        }
    }
    word
}

/// Writes `before` and then the values with spaces between them, or nothing at all if there are no values. Floats take
/// the fewest digits that read back the same.
pub(super) fn write_spaced<T: std::fmt::Display>(
    out: &mut dyn Write,
    values: impl IntoIterator<Item = T>,
    before: &str,
) -> io::Result<()> {
    for (at, value) in values.into_iter().enumerate() {
        let separator = if at == 0 { before } else { " " };
        write!(out, "{separator}{value}")?;
    }
    Ok(())
}
