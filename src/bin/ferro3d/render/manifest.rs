//! The `cameras.json` of one model's views, which also tells a rerun whether they are up to date.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use ferro3d::{ImageSize, Result, io};
use serde_json::{Value, json};

use super::{Args, cameras};

pub(super) struct Manifest(Value);

impl Manifest {
    pub(super) const NAME: &str = "cameras.json";

    pub(super) fn new(size: ImageSize, views: Vec<Value>, recipe: Value, warnings: &[String]) -> Self {
        Self(json!({
            "version": 1,
            "width": size.width,
            "height": size.height,
            "convention": cameras::CONVENTION,
            "views": views,
            "made_from": recipe,
            "warnings": warnings,
        }))
    }

    /// Saves the manifest. It must come after the views, since its presence marks a model as finished.
    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        io::save_bytes(folder.join(Self::NAME), format!("{:#}\n", self.0).as_bytes())
    }

    /// Reads the manifest in `folder`, if there is one and every file that it lists is there.
    pub(super) fn of_finished(folder: &Path) -> Option<Self> {
        let manifest: Value = serde_json::from_slice(&std::fs::read(folder.join(Self::NAME)).ok()?).ok()?;
        let exists = |name: &Value| name.as_str().is_some_and(|name| folder.join(name).is_file());
        let has_files = |view: &Value| ["color", "depth", "mask"].iter().all(|kind| exists(&view[kind]));
        manifest["views"].as_array()?.iter().all(has_files).then_some(Self(manifest))
    }

    pub(super) fn has_warnings(&self) -> bool {
        self.0["warnings"].as_array().is_some_and(|warnings| !warnings.is_empty())
    }

    /// Whether the views were made from this [`recipe`].
    pub(super) fn is_from(&self, recipe: &Value) -> bool {
        self.0["made_from"] == *recipe
    }

    /// Whether the flags, the model and the side files that the manifest lists are unchanged. The model is not loaded.
    pub(super) fn is_current(&self, model: &Path, args: &Args) -> bool {
        let names = self.0["made_from"]["files"].as_object().into_iter().flat_map(|files| files.keys());
        let files = Vec::from_iter(names.map(|name| model.with_file_name(name)));
        self.is_from(&recipe(model, &files, args))
    }
}

/// Describes what the views depend on: the flags, and the size and time of each file. Files are named relative to the
/// model's folder, so that it can be moved.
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
    json!({ "files": Value::from_iter(files), "flags": args.flags() })
}
