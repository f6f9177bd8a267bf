//! What the two JSON formats of captures share.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Capture;
use super::paths::relative_name;
use crate::io::atomic::{PendingFiles, folder_of};
use crate::io::context::ensure_within;
use crate::io::{Parsed, ReadOptions, text, whole_file};
use crate::{Error, Result};

pub(super) const NOT_A_CAPTURE: &str = "expected a JSON object with the `frames` of a transforms.json, or the `views` that `ferro3d render` writes";

pub(super) type Object = serde_json::Map<String, Value>;

/// The lists of views in a file. Their entries take no memory, so they can be counted before any is spent.
#[derive(Deserialize)]
struct Outline {
    #[serde(default)]
    frames: Vec<IgnoredAny>,
    #[serde(default)]
    views: Vec<IgnoredAny>,
}

/// Reads the object in a file, if its views are within the limit.
pub(super) fn read(path: &Path, options: &ReadOptions) -> Result<Object> {
    let bytes = whole_file::read(path).map_err(|cause| Error::io(path, cause))?;
    let text = text::without_bom(&bytes);
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err(Error::file(path, NOT_A_CAPTURE));
    }
    let outline: Outline = serde_json::from_slice(&text).map_err(|error| Error::file(path, error))?;
    let count = outline.frames.len().max(outline.views.len());
    ensure_within("views", count, "max_views", options.max_views)
        .map_err(|problem| Error::file(path, problem))?;
    serde_json::from_slice(&text).map_err(|error| Error::file(path, error))
}

/// The entries of the list under `key`, each of which must be an object.
pub(super) fn objects<'a>(root: &'a Object, key: &str) -> Parsed<Vec<&'a Object>> {
    let list = root.get(key).and_then(Value::as_array);
    let objects = list.and_then(|list| list.iter().map(Value::as_object).collect());
    objects.ok_or_else(|| format!("{key} is not a list of objects"))
}

/// The value under `key` as `T`, or `None` if it is absent or null. `expected` describes `T` for the error.
pub(super) fn optional<'a, T: Deserialize<'a>>(
    object: &'a Object,
    key: &str,
    expected: &str,
) -> Parsed<Option<T>> {
    let Some(value) = object.get(key) else { return Ok(None) };
    Option::<T>::deserialize(value).map_err(|_| format!("{key} is not {expected}"))
}

/// As [`optional`], for a value that must be there.
pub(super) fn required<'a, T: Deserialize<'a>>(object: &'a Object, key: &str, expected: &str) -> Parsed<T> {
    optional(object, key, expected)?.ok_or_else(|| format!("{key} is missing"))
}

/// A side of a picture, which some files write as a float.
pub(super) fn side(key: &str, value: f64) -> Parsed<usize> {
    if value >= 1.0 && value.fract() == 0.0 {
        Ok(value as usize)
    } else {
        Err(format!("{key} is {value:?}, which is no number of pixels"))
    }
}

/// The entries of `root` that its format gives no meaning, as JSON text.
pub(super) fn notes(root: &Object, is_own: fn(&str) -> bool) -> BTreeMap<String, String> {
    root.iter().filter(|(key, _)| !is_own(key)).map(|(key, value)| (key.clone(), value.to_string())).collect()
}

/// Adds the notes of a capture to `root`. Returns whether any was left out, because the format needs its name.
pub(super) fn add_notes(root: &mut Object, capture: &Capture, is_own: fn(&str) -> bool) -> Result<bool> {
    for (key, text) in capture.notes.iter().filter(|(key, _)| !is_own(key)) {
        let not_json =
            |error| Error::invalid("capture", format_args!("the note {key:?} is not JSON: {error}"));
        root.insert(key.clone(), serde_json::from_str(text).map_err(not_json)?);
    }
    Ok(capture.notes.keys().any(|key| is_own(key)))
}

/// The name by which the JSON file at `file` refers to `path`.
pub(super) fn name_of(path: &Path, file: &Path) -> Result<Value> {
    let name = String::from_utf8(relative_name(path, folder_of(file)));
    let not_unicode =
        |_| Error::invalid("capture", format_args!("{} is not Unicode, as JSON needs", path.display()));
    name.map(Value::from).map_err(not_unicode)
}

pub(super) fn add_file(files: &mut PendingFiles, path: &Path, root: Object) -> Result<()> {
    let root = Value::Object(root);
    files.add(path, |out| writeln!(out, "{root:#}"))
}
