//! What every writer needs besides the model: its stream, its side files and a list of what it loses.

use std::ffi::OsStr;
use std::io::{self, Write};

use super::{Encoding, WriteOptions};

pub(super) struct Sink<'a> {
    pub(super) out: &'a mut dyn Write,
    pub(super) encoding: Encoding,
    /// What the names of side files start with, or `None` if there can be none.
    prefix: Option<String>,
    pub(super) side_files: Vec<(String, Vec<u8>)>,
    pub(super) lost: Vec<String>,
}

impl<'a> Sink<'a> {
    pub(super) fn new(out: &'a mut dyn Write, file_name: Option<&OsStr>, options: &WriteOptions) -> Self {
        let prefix = file_name.map(|name| one_word(&name.to_string_lossy()));
        Self { out, encoding: options.encoding, prefix, side_files: Vec::new(), lost: Vec::new() }
    }

    pub(super) fn has_side_files(&self) -> bool {
        self.prefix.is_some()
    }

    /// Adds a side file, and returns its name.
    pub(super) fn add_side_file(&mut self, suffix: &str, bytes: Vec<u8>) -> String {
        let name = format!("{}.{suffix}", self.prefix.as_deref().unwrap_or_default());
        self.side_files.push((name.clone(), bytes));
        name
    }
}

/// A name that is one plain word in any format. Other characters are spelt by their number, so that
/// different names stay different.
pub(super) fn one_word(name: &str) -> String {
    let spell = |(at, letter): (usize, char)| match letter {
        _ if letter.is_ascii_alphanumeric() || "_.()".contains(letter) || (letter == '-' && at > 0) => {
            letter.to_string()
        }
        _ => format!("_{:x}_", u32::from(letter)),
    };
    if name.is_empty() { "_".to_owned() } else { name.char_indices().map(spell).collect() }
}

/// Writes numbers with a space between each two, in the fewest digits that read back the same.
pub(super) fn spaced<T: std::fmt::Display>(
    out: &mut dyn Write,
    values: impl IntoIterator<Item = T>,
    before: &str,
) -> io::Result<()> {
    values
        .into_iter()
        .enumerate()
        .try_for_each(|(at, value)| write!(out, "{}{value}", if at == 0 { before } else { " " }))
}
