//! Pooling over a window or over a whole batch element, and the way back.

use super::lists::{Lists, RowMap};
use super::{Coordinates, Kernel, Pooling, SparseTensor};
use crate::Result;
use crate::array::{Array, Data};
use crate::error::ensure;

impl<A: Data> SparseTensor<A> {
    /// Pools the occupied voxels in the kernel's window. If that is a box whose size equals its stride, each voxel
    /// counts once, in the coarser voxel that holds it.
    pub fn pool(&self, kernel: &Kernel, pooling: Pooling) -> Result<Self> {
        let (target, kernel_map) = self.coordinates().apply(&kernel.as_window(self.coordinates().dims())?)?;
        self.like(target, &RowMap::KernelMap(kernel_map).pool(self.checked_features()?, pooling)?)
    }

    /// Pools with the [`transposed`](Kernel::transposed) kernel: each finer voxel gets those whose window covers it.
    pub fn unpool(&self, kernel: &Kernel, pooling: Pooling) -> Result<Self> {
        self.pool(&kernel.clone().transposed(), pooling)
    }

    /// Pools each batch element into one voxel at the origin, so the features are `[N, C]`.
    pub fn global_pool(&self, pooling: Pooling) -> Result<Self> {
        let own = self.coordinates();
        let (batch, width) = (own.batch_size(), 1 + own.dims());
        let origins: Vec<i32> =
            (0..batch * width).map(|at| if at % width == 0 { (at / width) as i32 } else { 0 }).collect();
        let origins = own.with_rows(Array::from_slice(&origins, &[batch, width], own.device())?);
        self.like(origins, &own.row_map_to_elements()?.pool(self.checked_features()?, pooling)?)
    }

    /// Gives each voxel the row of its batch element in `features [N, C]`, such as those of
    /// [`global_pool`](Self::global_pool). Then [`add`](Self::add), [`mul`](Self::mul) or
    /// [`concat`](Self::concat) the result.
    pub fn broadcast(&self, features: &A) -> Result<Self> {
        let own = self.coordinates();
        own.ensure_features(features, own.batch_size(), "batch elements")?;
        self.like(own.clone(), &own.row_map_to_elements()?.reversed().pool(features, Pooling::Sum)?)
    }

    /// Gives each channel of each batch element a mean of 0 and a variance of 1. `epsilon` is added to the variance.
    pub fn instance_norm(&self, epsilon: f32) -> Result<Self> {
        ensure!(epsilon > 0.0 && epsilon.is_finite(), "epsilon", "must be finite and above 0, got {epsilon}");
        let row_map = self.coordinates().row_map_to_elements()?;
        let spread = |rows: &A| row_map.reversed().pool(rows, Pooling::Sum);
        let centered = self
            .checked_features()?
            .sub(&spread(&row_map.pool(self.checked_features()?, Pooling::Average)?)?)?;
        let deviations = row_map.pool(&centered.square()?, Pooling::Average)?.affine(1.0, epsilon)?.sqrt()?;
        self.like(self.coordinates().clone(), &centered.div(&spread(&deviations)?)?)
    }
}

impl Coordinates {
    /// A tree, so that long sums are accurate and fill a GPU.
    fn row_map_to_elements(&self) -> Result<RowMap> {
        let levels = self.layout()?.tree().levels().iter();
        let levels = levels.map(|spans| Ok(Lists::Spans { spans: spans.on(self.device())?, order: None }));
        Ok(RowMap::Stages([levels.collect::<Result<_>>()?, vec![Lists::Table(self.batch_indices()?)]]))
    }
}
