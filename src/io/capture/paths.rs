//! Between the names of pictures in a file and their paths on disk.

use std::collections::HashMap;
use std::fs::DirEntry;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use crate::io::{ReadOptions, extension, text};

/// The extensions that are tried for a picture, in the order of preference.
const EXTENSIONS: [&str; 9] = ["png", "jpg", "jpeg", "webp", "bmp", "tga", "tif", "tiff", "exr"];
/// No more than this many of a path's last parts are tried, which bounds the search.
const MAX_DEPTH: usize = 8;

/// Finds the files that a capture names.
///
/// A wrong picture would spoil a reconstruction without a word, and rigs use one file name in several folders. So,
/// unlike the search for a model's side files, this keeps the folders of a name unless they cannot be right.
pub(super) struct Finder<'a> {
    /// The folder that names are relative to.
    folder: &'a Path,
    /// The folder of the pictures, if the options name one.
    other_folder: Option<&'a Path>,
    /// The files of each folder that has been searched, by their names in lower case.
    listings: HashMap<PathBuf, HashMap<Vec<u8>, PathBuf>>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(folder: &'a Path, options: &'a ReadOptions) -> Self {
        Self { folder, other_folder: options.folder.as_deref(), listings: HashMap::new() }
    }

    /// The path of a view's picture, or where it should be if it is missing.
    pub(super) fn picture(&mut self, name: &[u8]) -> PathBuf {
        self.search(name, self.other_folder)
    }

    /// The path of any other file, or where it should be if it is missing.
    pub(super) fn file(&mut self, name: &[u8]) -> PathBuf {
        self.search(name, None)
    }

    fn search(&mut self, name: &[u8], other_folder: Option<&Path>) -> PathBuf {
        let name = name.replace("\\", "/");
        let folder = other_folder.unwrap_or(self.folder);
        let is_absolute = name.starts_with(b"/") || name.get(1..3) == Some(b":/");
        let is_moved = is_absolute || other_folder.is_some();
        // A path that starts with two slashes would reach over the network on Windows.
        if is_absolute && other_folder.is_none() && !name.starts_with(b"//") {
            let as_written = name.to_path_lossy();
            if let Some(path) = self.in_any_spelling(&as_written, false).filter(|_| as_written.is_absolute())
            {
                return path;
            }
        }

        for spelling in text::spellings(&name) {
            let parts = parts_of(&spelling, is_moved);
            let starts = if is_moved { parts.len().saturating_sub(MAX_DEPTH)..parts.len() } else { 0..1 };
            for start in starts {
                if let Some(path) =
                    self.in_any_spelling(&joined(folder, &parts[start..]), other_folder.is_some())
                {
                    return path;
                }
            }
        }
        joined(folder, &parts_of(&name, is_moved))
    }

    /// The file at `path` in any letter case, or with the extension of a picture added, as Blender scenes need. Scaled
    /// copies are often in another format, so with `may_be_converted` the extension may be replaced too.
    fn in_any_spelling(&mut self, path: &Path, may_be_converted: bool) -> Option<PathBuf> {
        if path.is_file() {
            return Some(path.to_owned());
        }
        let name = path.file_name()?.as_encoded_bytes().to_ascii_lowercase();
        let has_extension = EXTENSIONS.contains(&&extension(path)[..]);
        let stem = if has_extension && may_be_converted { name.rsplit_once_str(".")?.0 } else { &name };
        let with_extensions = EXTENSIONS.map(|extension| [stem, b".", extension.as_bytes()].concat());

        let folder = path.parent()?;
        let listing = self.listings.entry(folder.to_owned()).or_insert_with(|| list(folder));
        [&name].into_iter().chain(&with_extensions).find_map(|name| listing.get(name).cloned())
    }
}

/// The parts of a name that has slashes. One that `is_moved` to another folder loses its drive and its `..` parts.
fn parts_of(name: &[u8], is_moved: bool) -> Vec<&[u8]> {
    let leaves_folder = |part: &[u8]| part == b".." || part.ends_with(b":");
    name.split_str("/")
        .filter(|part| !(matches!(*part, b"" | b".") || is_moved && leaves_folder(part)))
        .collect()
}

fn joined(folder: &Path, parts: &[&[u8]]) -> PathBuf {
    let mut path = folder.to_owned();
    path.extend(parts.iter().map(|part| part.to_path_lossy()));
    path
}

/// The regular files in a folder, by their names in lower case. Of names that differ only in case, the least is kept,
/// whatever the order in which the system lists them.
fn list(folder: &Path) -> HashMap<Vec<u8>, PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.filter(|entry| entry.path().is_file()));
    files.sort_by_cached_key(DirEntry::file_name);

    let mut listing = HashMap::new();
    for file in files {
        let name = file.file_name().as_encoded_bytes().to_ascii_lowercase();
        listing.entry(name).or_insert_with(|| file.path());
    }
    listing
}

/// The absolute form of a folder, with links resolved in as much of it as exists.
pub(super) fn resolved(folder: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(folder)).unwrap_or_else(|_| folder.to_owned());
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(absolute.strip_prefix(start).ok()?));
    absolute.ancestors().find_map(resolve).unwrap_or(absolute)
}

/// The name by which a file in `folder` refers to `path`, with slashes between its parts.
pub(super) fn relative_name(path: &Path, folder: &Path) -> Vec<u8> {
    // A path that is plainly inside keeps its spelling, since a link such as `images` should stay in the name.
    if let Ok(inside) = path.strip_prefix(folder) {
        return with_slashes(inside.components());
    }
    let target = resolved(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default());
    let folder = resolved(folder);
    let shared = target.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    // No relative path leads to another drive.
    if shared == 0 {
        return path.as_os_str().as_encoded_bytes().to_vec();
    }
    let upward = folder.components().skip(shared).map(|_| Component::ParentDir);
    with_slashes(upward.chain(target.components().skip(shared)))
}

fn with_slashes<'a>(parts: impl Iterator<Item = Component<'a>>) -> Vec<u8> {
    Vec::from_iter(parts.map(|part| part.as_os_str().as_encoded_bytes())).join(&b'/')
}
