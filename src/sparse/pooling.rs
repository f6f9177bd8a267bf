//! Pooling over a window or over a whole batch element, and the unpooling and broadcasting that reverse it.

use super::lists::{Lists, RowMap};
use super::{Coordinates, Kernel, Pooling, SparseTensor};
use crate::Result;
use crate::array::{Array, Data};
use crate::error::ensure;

impl<A: Data> SparseTensor<A> {
    /// Pools the occupied voxels in the kernel's window. If the window is a box whose size equals its stride, each
    /// voxel counts exactly once, in the coarser voxel that contains it.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::sparse::{Kernel, Pooling, SparseTensor};
    ///
    /// let device = Device::cpu();
    /// let cells = Array::from_rows(&[[0, 0], [0, 1], [0, 4]], &device)?;
    /// let x = SparseTensor::new(&cells, &Array::from_rows(&[[1.0], [2.0], [3.0]], &device)?)?;
    /// let y = x.pool(&Kernel::cube(2).with_stride(2), Pooling::Max)?;
    /// assert_eq!(y.features().to_vec::<f32>()?, [2.0, 3.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the [`Kernel`] is not valid for this tensor.
    pub fn pool(&self, kernel: &Kernel, pooling: Pooling) -> Result<Self> {
        let window = kernel.as_window(self.coordinates().dims())?;
        let (target, kernel_map) = self.coordinates().apply(&window)?;
        let features = RowMap::KernelMap(kernel_map).pool(self.checked_features()?, pooling)?;
        self.result_on(target, &features)
    }

    /// Pools with the [`transposed`](Kernel::transposed) kernel, so each finer voxel combines the coarser voxels
    /// whose windows cover it.
    pub fn unpool(&self, kernel: &Kernel, pooling: Pooling) -> Result<Self> {
        self.pool(&kernel.clone().transposed(), pooling)
    }

    /// Pools each batch element into one voxel at the origin, so the features are `[N, C]`.
    pub fn global_pool(&self, pooling: Pooling) -> Result<Self> {
        let own = self.coordinates();
        let batch = own.batch_size();
        let width = 1 + own.dims();
        let mut origins = vec![0; batch * width];
        for (element, row) in origins.chunks_mut(width).enumerate() {
            row[0] = element as i32;
        }
        let origins = own.with_rows(Array::from_slice(&origins, &[batch, width], own.device())?);
        self.result_on(origins, &own.row_map_to_elements()?.pool(self.checked_features()?, pooling)?)
    }

    /// Gives each voxel the row of its batch element in `features [N, C]`, such as those of
    /// [`global_pool`](Self::global_pool). Then [`add`](Self::add), [`mul`](Self::mul) or
    /// [`concat`](Self::concat) the result.
    ///
    /// # Errors
    ///
    /// Fails unless `features` are floats on this device, with a row for each batch element.
    pub fn broadcast(&self, features: &A) -> Result<Self> {
        let own = self.coordinates();
        own.ensure_features(features, own.batch_size(), "batch elements")?;
        self.result_on(own.clone(), &own.row_map_to_elements()?.reversed().pool(features, Pooling::Sum)?)
    }

    /// Gives each channel of each batch element a mean of 0 and a variance of 1. `epsilon` is added to the variance.
    ///
    /// # Errors
    ///
    /// Fails unless `epsilon` is finite and above 0.
    pub fn instance_norm(&self, epsilon: f32) -> Result<Self> {
        ensure!(epsilon > 0.0 && epsilon.is_finite(), "epsilon", "must be finite and above 0, got {epsilon}");
        let row_map = self.coordinates().row_map_to_elements()?;
        let spread = |rows: &A| row_map.reversed().pool(rows, Pooling::Sum);
        let features = self.checked_features()?;

        let means = row_map.pool(features, Pooling::Average)?;
        let centered = features.sub(&spread(&means)?)?;
        let deviations = row_map.pool(&centered.square()?, Pooling::Average)?.affine(1.0, epsilon)?.sqrt()?;
        self.result_on(self.coordinates().clone(), &centered.div(&spread(&deviations)?)?)
    }
}

impl Coordinates {
    /// The mapping from voxels to their batch elements. Its stages are the levels of a tree, so that long sums are
    /// accurate and have enough parallel work for a GPU.
    fn row_map_to_elements(&self) -> Result<RowMap> {
        let mut to_elements = Vec::new();
        for nodes in self.layout()?.tree().levels() {
            to_elements.push(Lists::Spans { spans: nodes.on(self.device())?, order: None });
        }
        let to_voxels = vec![Lists::Table(self.batch_indices()?)];
        Ok(RowMap::Stages([to_elements, to_voxels]))
    }
}
