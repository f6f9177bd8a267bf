//! ShapeNetCore, R2N2 and ModelNet, from folders that you have downloaded.
//!
//! ```no_run
//! use ferro3d::datasets::{Dataset, ShapeNetCore};
//! use ferro3d::{Device, Rng};
//!
//! let device = Device::best()?;
//! let chairs = ShapeNetCore::open("ShapeNetCore.v2", &["chair"])?;
//! for batch in chairs.batches(16, Some(&mut Rng::new(0)), &device) {
//!     println!("{:?}", batch?.meshes.num_faces_per_mesh());
//! }
//! # Ok::<(), ferro3d::Error>(())
//! ```
//!
//! [`manual::datasets`](crate::manual::datasets) describes each data set.

mod catalog;
mod modelnet;
mod r2n2;
mod shapenet;
mod taxonomy;

pub use catalog::{Catalog, Entry, MeshBatch};
pub use modelnet::ModelNet;
pub use r2n2::{R2n2, R2n2Batch};
pub use shapenet::ShapeNetCore;

use crate::{Device, Result, Rng};

/// A numbered list of models, which are loaded in batches.
pub trait Dataset {
    /// Several models, collated.
    type Batch;

    /// The models that were found, and the files that are missing.
    fn catalog(&self) -> &Catalog;

    /// Loads the models at these indices of the catalog's entries, in parallel.
    ///
    /// # Errors
    ///
    /// It fails if `indices` is empty or has one out of range, or if a model cannot be loaded, whose file it then
    /// names.
    fn load(&self, indices: &[usize], device: &Device) -> Result<Self::Batch>;

    /// Makes one pass over all models, in order or shuffled. The last batch may be short, and a `batch_size` of 0
    /// counts as 1.
    fn batches(
        &self,
        batch_size: usize,
        shuffle: Option<&mut Rng>,
        device: &Device,
    ) -> impl Iterator<Item = Result<Self::Batch>> {
        let len = self.catalog().entries.len();
        let batch_size = batch_size.max(1);
        let order = match shuffle {
            Some(rng) => rng.permutation(len),
            None => (0..len).collect(),
        };
        (0..len).step_by(batch_size).map(move |start| {
            let end = len.min(start.saturating_add(batch_size));
            self.load(&order[start..end], device)
        })
    }
}
