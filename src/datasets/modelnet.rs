//! ModelNet (Wu and others, 2015).

use std::path::Path;

use super::catalog::names_in;
use super::{Catalog, Dataset, MeshBatch};
use crate::io::ReadOptions;
use crate::{Device, Result};

/// The categories of ModelNet40, which include those of ModelNet10.
const CATEGORIES: &str = "airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door \
    dresser flower_pot glass_box guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio \
    range_hood sink sofa stairs stool table tent toilet tv_stand vase wardrobe xbox";

/// ModelNet10 or ModelNet40, with `CATEGORY/SPLIT/MODEL.off`.
#[derive(Clone, Debug)]
pub struct ModelNet(Catalog);

impl ModelNet {
    /// Lists the split `train` or `test`. Labels are the same in both.
    ///
    /// A folder is a category if it has the name of one, or has models in either split. Other folders get no label.
    ///
    /// # Errors
    ///
    /// It fails if a folder cannot be listed, or if the split has no models.
    pub fn open(root: impl AsRef<Path>, split: &str) -> Result<Self> {
        let root = root.as_ref();
        let mut catalog = Catalog::default();
        for category in names_in(root, Path::is_dir)? {
            let has_models = |split: &&str| {
                names_in(&root.join(&category).join(split), is_off).is_ok_and(|names| !names.is_empty())
            };
            let is_known = CATEGORIES.split(' ').any(|known| known == category);
            if !is_known && ![split, "test", "train"].iter().any(has_models) {
                continue;
            }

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

    /// Reads each model with these options. [`ReadOptions::with_textures`] can skip the textures.
    pub fn with_read_options(mut self, options: ReadOptions) -> Self {
        self.0.options = options;
        self
    }
}

fn is_off(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("off"))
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
