//! The models that a folder has, and loading them.

use std::path::{Path, PathBuf};

use crate::device::parallel;
use crate::error::ensure;
use crate::io::{self, Geometry, Model};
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
    /// Their shapes, on the device that was asked for.
    pub meshes: Meshes,
    /// Each one's index among the categories.
    pub labels: Vec<usize>,
    /// Each one's index among the entries.
    pub indices: Vec<usize>,
    /// Each one on the CPU, with its warnings and its textures, whose kinds may differ.
    pub models: Vec<Model>,
}

impl Catalog {
    /// Adds a model to the last category, and says whether its file and all that it `needs` are there.
    pub(super) fn add(&mut self, model_id: &str, path: PathBuf, needs: &[PathBuf]) -> bool {
        if let Some(absent) = [&path].into_iter().chain(needs).find(|path| !path.is_file()) {
            self.missing.push(absent.clone());
            return false;
        }
        self.entries.push(Entry { label: self.categories.len() - 1, model_id: model_id.to_owned(), path });
        true
    }

    pub(super) fn finish(self, root: &Path, layout: &str) -> Result<Self> {
        if self.entries.is_empty() {
            Err(Error::file(root, format_args!("has no models; expected {layout}")))
        } else {
            Ok(self)
        }
    }

    pub(super) fn load(&self, indices: &[usize], device: &Device) -> Result<MeshBatch> {
        let len = self.entries.len();
        ensure!(
            !indices.is_empty() && indices.iter().all(|&index| index < len),
            "indices",
            "expected some below {len}, got {indices:?}"
        );
        let load = |&index: &usize| {
            let path = &self.entries[index].path;
            let model = io::load(path, &Device::cpu())?;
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

/// The names in a folder that are not hidden and whose paths pass `keep`, in order.
pub(super) fn names_in(folder: &Path, keep: fn(&Path) -> bool) -> Result<Vec<String>> {
    let paths = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>());
    let kept = paths.map_err(|cause| Error::io(folder, cause))?.into_iter().filter(|path| keep(path));
    let names = kept.filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    let mut names = Vec::from_iter(names.filter(|name| !name.starts_with('.') && name != "__MACOSX"));
    names.sort();
    Ok(names)
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(super) fn read_json(path: &Path) -> Result<serde_json::Value> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Error::file(path, error))
}
