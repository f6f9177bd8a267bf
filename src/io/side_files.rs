//! Finds the material libraries, buffers and images that a model names, often by another computer's paths.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::text;

/// No more than this many of a path's last parts are tried, which bounds the search.
const MAX_DEPTH: usize = 16;

/// Finds the regular file that `name` refers to, starting from `folder`.
///
/// The name is bytes, since a model does not say how it is encoded. The file system may hold those same bytes, which
/// only Unix allows, or the same name in Unicode. So the bytes are tried first, and then each code page in turn. A
/// decoding counts only if there is a file by that name.
pub(super) fn find(folder: &Path, name: &[u8]) -> Option<PathBuf> {
    text::spellings(name).find_map(|spelling| find_spelling(folder, &spelling))
}

/// Tries the path as written, then in any letter case, and then ever shorter tails of it, down to the bare file name.
fn find_spelling(folder: &Path, name: &[u8]) -> Option<PathBuf> {
    let name = name.trim_with(char::is_whitespace).trim_with(|letter| letter == '"').replace("\\", "/");
    let path = name.to_path().ok()?;
    // A path that starts with two slashes would reach over the network on Windows.
    let as_written = (!name.starts_with(b"//")).then(|| folder.join(path));

    let parts = name.split_str("/").filter(|part| !matches!(*part, b"" | b"."));
    let parts: Vec<&Path> = parts.map(|part| part.to_path().ok()).collect::<Option<_>>()?;
    let follow =
        |tail: &[&Path]| tail.iter().try_fold(folder.to_owned(), |parent, part| child(&parent, part));
    let tails =
        (parts.len().saturating_sub(MAX_DEPTH)..parts.len()).filter_map(|start| follow(&parts[start..]));

    let found = as_written.into_iter().chain(tails).find(|path| path.is_file())?;
    Some(found.components().collect())
}

/// The entry of `folder` that has this name, in any letter case.
fn child(folder: &Path, name: &Path) -> Option<PathBuf> {
    let exact = folder.join(name);
    if exact.exists() {
        return Some(exact);
    }
    let entries = folder.read_dir().ok()?.filter_map(Result::ok);
    entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(name)).map(|entry| entry.path()).min()
}
