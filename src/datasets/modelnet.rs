//! ModelNet (Wu and others, 2015).

use std::path::Path;

use super::catalog::names_in;
use super::{Catalog, Dataset, MeshBatch};
use crate::{Device, Result};

/// ModelNet10 or ModelNet40, with `CATEGORY/SPLIT/MODEL.off`.
#[derive(Clone, Debug)]
pub struct ModelNet(Catalog);

impl ModelNet {
    /// Lists the split `train` or `test`. Labels are the same in both.
    ///
    /// # Errors
    ///
    /// It fails if a folder cannot be listed, or if the split has no models.
    pub fn open(root: impl AsRef<Path>, split: &str) -> Result<Self> {
        let root = root.as_ref();
        let is_off =
            |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("off"));
        let mut catalog = Catalog::default();
        for category in names_in(root, Path::is_dir)? {
            let folder = root.join(&category).join(split);
            catalog.categories.push(category);
            if !folder.is_dir() {
                catalog.missing.push(folder);
                continue;
            }
            for name in names_in(&folder, is_off)? {
                catalog.add(&name[..name.len() - ".off".len()], folder.join(&name), &[]);
            }
        }
        catalog.finish(root, &format!("CATEGORY/{split}/MODEL.off")).map(Self)
    }
}

impl Dataset for ModelNet {
    type Batch = MeshBatch;

    fn catalog(&self) -> &Catalog {
        &self.0
    }

    fn load(&self, indices: &[usize], device: &Device) -> Result<MeshBatch> {
        self.0.load(indices, device)
    }
}
