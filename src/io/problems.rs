//! The words for a file whose length does not match its counts, which are the same in every format.

use std::fmt::Display;

pub(super) fn truncated() -> String {
    "the file is truncated".to_owned()
}

/// The problem of a file that cannot hold the `contents` that its header announces.
pub(super) fn too_short_for(contents: impl Display) -> String {
    format!("{}, or its header is wrong: it is too short for {contents}", truncated())
}

/// The warning for `len` bytes that follow the last `item` that the header announces.
pub(super) fn bytes_after_last(item: &str, len: usize) -> String {
    format!("{len} bytes after the last {item} were not read; the header's counts may be too low")
}
