//! Finds the materials and textures that a model names, often with another computer's paths.

use std::path::{Path, PathBuf};

/// The regular file that `name` means, seen from the file `named_in`. It tries the path as written,
/// in any letter case, and then ever shorter tails of it, down to the bare file name.
pub(super) fn find(named_in: &Path, name: &str) -> Option<PathBuf> {
    let folder = named_in.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let name = name.trim_matches('"').replace('\\', "/");
    // A path that starts with two slashes would reach over the network on Windows.
    let exact = (!name.starts_with("//")).then(|| folder.join(&name));
    let parts: Vec<&str> = name.split('/').filter(|part| !part.is_empty()).collect();
    let tails = (0..parts.len())
        .filter_map(|skip| parts[skip..].iter().try_fold(folder.to_owned(), |at, part| step(&at, part)));
    exact.into_iter().chain(tails).find(|path| path.is_file())
}

fn step(folder: &Path, part: &str) -> Option<PathBuf> {
    let exact = folder.join(part);
    if exact.exists() {
        return Some(exact);
    }
    let entries = folder.read_dir().ok()?.filter_map(Result::ok);
    entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(part)).map(|entry| entry.path()).min()
}
