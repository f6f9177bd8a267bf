//! The models that a folder has, and loading them.

use std::path::{Path, PathBuf};

use crate::device::parallel;
use crate::error::ensure;
use crate::io::{self, Geometry, Model, ReadOptions};
use crate::{Device, Error, Meshes, Result, join_meshes_as_batch};

/// The models of a data set, by category and then by name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Catalog {
    /// The models that are there.
    pub entries: Vec<Entry>,
    /// The name of each category, or its synset id if it has none.
    pub categories: Vec<String>,
    /// The files of the models that should be there and are not. They are left out.
    pub missing: Vec<PathBuf>,
    /// How each model is read.
    pub(super) options: ReadOptions,
}

/// One model of a [`Catalog`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its index among the categories.
    pub label: usize,
    /// Its name in the data set.
    pub model_id: String,
    /// Its mesh file.
    pub path: PathBuf,
}

/// Models of different sizes, as one batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct MeshBatch {
    /// The meshes without their textures, on the device that was asked for.
    pub meshes: Meshes,
    /// Each model's index among the catalog's categories.
    pub labels: Vec<usize>,
    /// Each model's index among the catalog's entries.
    pub indices: Vec<usize>,
    /// Each model on the CPU, with its warnings and its textures, whose kinds may differ from model to model.
    pub models: Vec<Model>,
}

impl Catalog {
    /// Adds a model to the last category, if its file and all the others that it `needs` exist. Otherwise it records
    /// the first that is missing. It returns whether the model was added.
    pub(super) fn add(&mut self, model_id: &str, path: PathBuf, needs: &[PathBuf]) -> bool {
        if let Some(absent) = [&path].into_iter().chain(needs).find(|path| !path.is_file()) {
            self.missing.push(absent.clone());
            return false;
        }
        self.entries.push(Entry { label: self.categories.len() - 1, model_id: model_id.to_owned(), path });
        true
    }

    /// Refuses an empty catalog, with an error that describes the `layout` expected under `root`.
    pub(super) fn finish(self, root: &Path, layout: &str) -> Result<Self> {
        if self.entries.is_empty() {
            Err(Error::file(root, format_args!("has no models; expected {layout}")))
        } else {
            Ok(self)
        }
    }

    /// Loads meshes on the CPU in parallel, and then moves them to `device` as one batch.
    pub(super) fn load(&self, indices: &[usize], device: &Device) -> Result<MeshBatch> {
        let len = self.entries.len();
        ensure!(
            !indices.is_empty() && indices.iter().all(|&index| index < len),
            "indices",
            "expected some below {len}, got {indices:?}"
        );

        let load = |&index: &usize| {
            let path = &self.entries[index].path;
            let model = io::load_with(path, &self.options, &Device::cpu())?;
            let Geometry::Mesh(mesh) = &model.geometry else { return Err(Error::file(path, "has no faces")) };
            Ok((mesh.without_textures(), model))
        };
        let loaded = parallel::map(indices, load);
        let (meshes, models): (Vec<_>, _) = loaded.into_iter().collect::<Result<_>>()?;
        let labels = indices.iter().map(|&index| self.entries[index].label).collect();
        Ok(MeshBatch {
            meshes: join_meshes_as_batch(&meshes)?.to_device(device)?,
            labels,
            indices: indices.to_vec(),
            models,
        })
    }
}

/// The sorted names in a folder that are not hidden and whose paths pass `keep`.
pub(super) fn names_in(folder: &Path, keep: fn(&Path) -> bool) -> Result<Vec<String>> {
    let in_folder = |cause| Error::io(folder, cause);
    let mut names = Vec::new();
    for entry in folder.read_dir().map_err(in_folder)? {
        let entry = entry.map_err(in_folder)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // Archives made on macOS hold a `__MACOSX` folder of metadata.
        let is_hidden = name.starts_with('.') || name == "__MACOSX";
        if !is_hidden && keep(&entry.path()) {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// Reads a UTF-8 file, without any byte-order mark.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(super) fn read_json(path: &Path) -> Result<serde_json::Value> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Error::file(path, error))
}
