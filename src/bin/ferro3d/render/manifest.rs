//! The `cameras.json` of one model's views, which also tells a rerun whether they are up to date.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use ferro3d::io::{self, Capture, CaptureFormat, CaptureView};
use ferro3d::{Device, Result};
use serde_json::{Value, json};

use super::Args;

/// Raise this when the same files and flags come to give other pictures, so that a rerun draws them again. The recipes
/// of 0.1.0 have no revision.
const PICTURES_REVISION: u32 = 2;

pub(super) struct Manifest(Capture);

impl Manifest {
    pub(super) const NAME: &str = "cameras.json";

    pub(super) fn new(views: Vec<CaptureView>, recipe: &Value, warnings: &[String]) -> Self {
        let mut capture = Capture::new(views);
        capture.notes.insert("made_from".to_owned(), recipe.to_string());
        capture.notes.insert("warnings".to_owned(), json!(warnings).to_string());
        Self(capture)
    }

    /// Saves the manifest. It must come after the views, since its presence marks a model as finished.
    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        io::save_capture(folder.join(Self::NAME), &self.0, CaptureFormat::CamerasJson).map(drop)
    }

    /// Reads the manifest in `folder`, if there is one and every file that it lists is there.
    pub(super) fn of_finished(folder: &Path) -> Option<Self> {
        let capture = io::load_capture(folder.join(Self::NAME), &Device::cpu()).ok()?;
        capture.missing.is_empty().then_some(Self(capture))
    }

    pub(super) fn has_warnings(&self) -> bool {
        self.note("warnings").as_array().is_some_and(|warnings| !warnings.is_empty())
    }

    /// Whether the views were made from this [`recipe`].
    pub(super) fn is_from(&self, recipe: &Value) -> bool {
        self.note("made_from") == *recipe
    }

    /// Whether the flags, the model and the side files that the manifest lists are unchanged. The model is not loaded.
    pub(super) fn is_current(&self, model: &Path, args: &Args) -> bool {
        let made_from = self.note("made_from");
        let names = made_from["files"].as_object().into_iter().flat_map(|files| files.keys());
        let files = Vec::from_iter(names.map(|name| model.with_file_name(name)));
        made_from == recipe(model, &files, args)
    }

    /// The note with this name, or null if there is none.
    fn note(&self, name: &str) -> Value {
        self.0.notes.get(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

/// Describes what the views depend on: the revision of the pictures, the flags, and the size and time of each file.
/// Files are named relative to the model's folder, so that it can be moved.
pub(super) fn recipe(model: &Path, side_files: &[PathBuf], args: &Args) -> Value {
    let stamp = |path: &Path| {
        let metadata = path.metadata().ok()?;
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(json!({ "bytes": metadata.len(), "modified": modified.map(|time| time.as_millis() as u64) }))
    };
    let files = side_files.iter().map(PathBuf::as_path).chain([model]).map(|path| {
        let name = model.parent().and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path);
        (name.to_string_lossy(), stamp(path))
    });
    json!({ "files": Value::from_iter(files), "flags": args.flags(), "revision": PICTURES_REVISION })
}
