//! The sparse tensor: a row of features for each occupied voxel.

use std::fmt;

use super::Coordinates;
use crate::array::{Array, DType, Data, axes, ensure_shape};
use crate::error::ensure;
use crate::{Device, Result};

/// A row of features for each voxel of some [`Coordinates`], in the same order. Clones share both.
///
/// Features may be `F32`, `F16` or `BF16`. A result has the type of its input. Every method computes in `F32`, except
/// that a convolution on tensor cores multiplies in 16 bits and only sums in `F32`.
pub struct SparseTensor<A: Data = Array> {
    coordinates: Coordinates,
    features: A,
}

impl SparseTensor {
    /// This tensor on `device`. Gradients flow back.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Self::on(&self.coordinates.to_device(device)?, &self.features.to_device(device)?)
    }
}

impl<A: Data> SparseTensor<A> {
    /// Puts `features [M, C]` on existing coordinates, so that the tensor shares their cached kernel maps.
    ///
    /// # Errors
    ///
    /// Fails unless `features` are floats on the device of the coordinates, with a row for each voxel.
    pub fn on(coordinates: &Coordinates, features: &A) -> Result<Self> {
        coordinates.ensure_features(features, coordinates.len(), "voxels")?;
        Ok(Self { coordinates: coordinates.clone(), features: features.share() })
    }

    /// The occupied voxels.
    pub fn coordinates(&self) -> &Coordinates {
        &self.coordinates
    }

    /// `[M, C]`: the features of each voxel.
    pub fn features(&self) -> &A {
        &self.features
    }

    /// The number of features of a voxel.
    pub fn channels(&self) -> usize {
        self.features.shape().last().copied().unwrap_or(0)
    }

    /// The type of the features.
    pub fn dtype(&self) -> DType {
        self.features.element_type()
    }

    /// The same voxels with other `features [M, C]`.
    pub fn with_features(&self, features: &A) -> Result<Self> {
        Self::on(&self.coordinates, features)
    }

    /// The same voxels with a function of the features, such as an activation.
    pub fn map(&self, function: impl FnOnce(&A) -> Result<A>) -> Result<Self> {
        self.result_on(self.coordinates.clone(), &function(&self.features)?)
    }

    /// The features as another type of float. Gradients pass through.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        self.with_features(&self.features.cast(dtype)?)
    }

    /// A copy that holds the other kind of [`Data`]. Gradients do not flow back through it.
    pub fn convert<B: Data>(&self) -> Result<SparseTensor<B>> {
        let features = B::from_array(&self.features.to_array()?)?.cast(self.dtype())?;
        SparseTensor::on(&self.coordinates.to_device(&features.location()?)?, &features)
    }

    /// For each batch element, its coordinates `[M, D]` and its features `[M, C]`.
    pub fn split(&self) -> Result<Vec<(A, A)>> {
        let layout = self.coordinates.layout()?;
        let spatial_columns = self.coordinates.rows().narrow(1, 1, self.coordinates.dims())?;
        let cells = layout.split(&A::from_array(&spatial_columns)?)?;
        let features = layout.split(self.checked_features()?)?;
        cells
            .into_iter()
            .zip(features)
            .map(|(cells, features)| Ok((cells, features.cast(self.dtype())?)))
            .collect()
    }

    /// Returns the features after checking that they still have a row for each voxel, since a tch tensor can be
    /// resized.
    pub(super) fn checked_features(&self) -> Result<&A> {
        self.coordinates.ensure_features(&self.features, self.coordinates.len(), "voxels")?;
        Ok(&self.features)
    }

    /// Makes the result of an op, with `features` cast to the type of this tensor's.
    pub(super) fn result_on(&self, coordinates: Coordinates, features: &A) -> Result<Self> {
        Self::on(&coordinates, features)?.cast(self.dtype())
    }
}

impl Coordinates {
    /// Checks that `data` holds floats on this device.
    pub(super) fn ensure_floats(&self, argument: &str, data: &impl Data) -> Result<()> {
        data.ensure_on(argument, self.device())?;
        ensure!(data.element_type() != DType::I32, argument, "expected floats");
        Ok(())
    }

    /// Checks that `features` are floats on this device with `expected` rows. `of` says in an error what the rows
    /// stand for.
    pub(super) fn ensure_features(&self, features: &impl Data, expected: usize, of: &str) -> Result<()> {
        self.ensure_floats("features", features)?;
        let [rows, _] = ensure_shape("features", features, axes!["M", "C"])?;
        ensure!(rows == expected, "features", "has {rows} rows, but there are {expected} {of}");
        Ok(())
    }
}

impl<A: Data> Clone for SparseTensor<A> {
    fn clone(&self) -> Self {
        Self { coordinates: self.coordinates.clone(), features: self.features.share() }
    }
}

impl<A: Data> fmt::Debug for SparseTensor<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "SparseTensor({} channels of {:?} on {:?})",
            self.channels(),
            self.dtype(),
            self.coordinates
        )
    }
}
