//! ShapeNetCore, R2N2 and ModelNet, from folders that you have downloaded.
//!
//! ```no_run
//! use ferro3d::datasets::{Dataset, ShapeNetCore};
//! use ferro3d::{Device, Rng};
//!
//! let (chairs, device) = (ShapeNetCore::open("ShapeNetCore.v2", &["chair"])?, Device::best()?);
//! for batch in chairs.batches(16, Some(&mut Rng::new(0)), &device) {
//!     println!("{:?}", batch?.meshes.num_faces_per_mesh());
//! }
//! # Ok::<(), ferro3d::Error>(())
//! ```

mod catalog;
mod modelnet;
mod r2n2;
mod shapenet;

pub use catalog::{Catalog, Entry, MeshBatch};
pub use modelnet::ModelNet;
pub use r2n2::{R2n2, R2n2Batch};
pub use shapenet::ShapeNetCore;

use crate::{Device, Result, Rng};

/// Numbered models, which load in batches.
pub trait Dataset {
    /// Some models, collated.
    type Batch;

    /// What was found, and what was not.
    fn catalog(&self) -> &Catalog;

    /// Loads models on all cores. One that does not load is an error that names its file.
    fn load(&self, indices: &[usize], device: &Device) -> Result<Self::Batch>;

    /// One pass over all models, in order or shuffled. A batch has at least one, and the last may be short.
    fn batches(
        &self,
        batch_size: usize,
        shuffle: Option<&mut Rng>,
        device: &Device,
    ) -> impl Iterator<Item = Result<Self::Batch>> {
        let (len, size) = (self.catalog().entries.len(), batch_size.max(1));
        let order = shuffle.map_or_else(|| (0..len).collect(), |rng| rng.permutation(len));
        (0..len)
            .step_by(size)
            .map(move |start| self.load(&order[start..len.min(start.saturating_add(size))], device))
    }
}
