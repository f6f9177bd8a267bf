//! ShapeNetCore (Chang and others, 2015).

use std::path::{Path, PathBuf};

use super::catalog::names_in;
use super::taxonomy::Taxonomy;
use super::{Catalog, Dataset, MeshBatch};
use crate::error::ensure;
use crate::io::ReadOptions;
use crate::{Device, Result};

/// Version 1, with `SYNSET/MODEL/model.obj`, or version 2, with `SYNSET/MODEL/models/model_normalized.obj`.
#[derive(Clone, Debug)]
pub struct ShapeNetCore(Catalog);

impl ShapeNetCore {
    /// Lists the categories with these synset ids or names, or all if none is given. Names come from
    /// the folder's `taxonomy.json`. ShapeNetCore's own categories are also known without that file.
    ///
    /// # Errors
    ///
    /// It fails if a folder cannot be listed, if `taxonomy.json` is damaged, if one of `categories` is not there, or if
    /// there are no models.
    pub fn open(root: impl AsRef<Path>, categories: &[&str]) -> Result<Self> {
        let root = root.as_ref();
        let synsets = names_in(root, is_category)?;
        let taxonomy = Taxonomy::read(root)?;
        for wanted in categories {
            let is_there = synsets.iter().any(|synset| taxonomy.is_called(synset, wanted));
            ensure!(
                is_there,
                "categories",
                "{wanted:?} is no synset in {}, and no name of one",
                root.display()
            );
        }

        let mut catalog = Catalog::default();
        let is_wanted = |synset: &&String| {
            categories.is_empty() || categories.iter().any(|wanted| taxonomy.is_called(synset, wanted))
        };
        for synset in synsets.iter().filter(is_wanted) {
            catalog.categories.push(taxonomy.name(synset));
            for model in names_in(&root.join(synset), Path::is_dir)? {
                catalog.add(&model, mesh_file(&root.join(synset).join(&model)), &[]);
            }
        }
        catalog.finish(root, "SYNSET/MODEL/model.obj or SYNSET/MODEL/models/model_normalized.obj").map(Self)
    }

    /// Reads each model with these options. [`ReadOptions::with_textures`] can skip the textures.
    pub fn with_read_options(mut self, options: ReadOptions) -> Self {
        self.0.options = options;
        self
    }
}

impl Dataset for ShapeNetCore {
    type Batch = MeshBatch;

    fn catalog(&self) -> &Catalog {
        &self.0
    }

    fn load(&self, indices: &[usize], device: &Device) -> Result<MeshBatch> {
        self.0.load(indices, device)
    }
}

/// Whether a folder is named by a synset id, or else has a model. Other folders must not take up a label.
fn is_category(folder: &Path) -> bool {
    let is_id = folder.file_name().is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let has_model =
        || names_in(folder, |model| mesh_file(model).is_file()).is_ok_and(|names| !names.is_empty());
    folder.is_dir() && (is_id || has_model())
}

/// The path of the mesh in one model's folder, in either version's layout.
fn mesh_file(folder: &Path) -> PathBuf {
    folder.join(if folder.join("models").is_dir() { "models/model_normalized.obj" } else { "model.obj" })
}
