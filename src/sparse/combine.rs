//! Moving features between sets of voxels, and joining tensors.

use super::lists::RowMap;
use super::{Coordinates, Pooling, SparseTensor, rows};
use crate::array::{Array, Data, axes, ensure_shape, pick_rows};
use crate::error::ensure;
use crate::primitives::positive_places;
use crate::primitives::sort;
use crate::{Error, Result};

impl<A: Data> SparseTensor<A> {
    /// The features at other voxels of the same stride, with zeros where this tensor has none.
    pub fn onto(&self, coordinates: &Coordinates) -> Result<Self> {
        let own = self.coordinates();
        own.ensure_grid("coordinates", coordinates, own.tensor_stride())?;
        let kernel_map = own.kernel_map_to(coordinates, vec![0; 1 + own.dims()]);
        self.like(
            coordinates.clone(),
            &RowMap::KernelMap(kernel_map).pool(self.checked_features()?, Pooling::Sum)?,
        )
    }

    /// The voxels at which `keep [M]` is true or above 0.
    pub fn prune(&self, keep: &A) -> Result<Self> {
        let own = self.coordinates();
        keep.ensure_on("keep", own.device())?;
        ensure_shape("keep", keep, axes![own.len()])?;
        self.onto(&own.with_rows(pick_rows(own.rows(), &positive_places(&keep.as_mask()?)?)?))
    }

    /// The sum of two tensors, on the voxels that either has.
    pub fn union(&self, other: &Self) -> Result<Self> {
        let (ours, theirs) = (self.coordinates(), other.coordinates());
        ours.ensure_grid("other", theirs, ours.tensor_stride())?;
        let larger = if theirs.batch_size() > ours.batch_size() { theirs } else { ours };
        let both = larger.with_rows(sort::group(&Array::concat(&[ours.rows(), theirs.rows()], 0)?)?.rows);
        self.onto(&both)?.add(&other.onto(&both)?)
    }

    /// The sum of two tensors on the same voxels.
    pub fn add(&self, other: &Self) -> Result<Self> {
        self.combine(other, A::add)
    }

    /// The difference of two tensors on the same voxels.
    pub fn sub(&self, other: &Self) -> Result<Self> {
        self.combine(other, A::sub)
    }

    /// The product of two tensors on the same voxels, value by value.
    pub fn mul(&self, other: &Self) -> Result<Self> {
        self.combine(other, A::mul)
    }

    fn combine(&self, other: &Self, arithmetic: fn(&A, &A) -> Result<A>) -> Result<Self> {
        self.coordinates().ensure_same("other", other.coordinates())?;
        self.ensure_channels("other", other)?;
        self.map(|features| arithmetic(features, other.checked_features()?))
    }

    /// The channels of several tensors on the same voxels, side by side.
    pub fn concat(parts: &[&Self]) -> Result<Self> {
        let first = first_of(parts)?;
        for (index, part) in parts.iter().enumerate() {
            first.coordinates().ensure_same(&format!("parts[{index}]"), part.coordinates())?;
        }
        first.like(first.coordinates().clone(), &joined_features(parts, 1)?)
    }

    /// One batch of the elements of several tensors, in order.
    pub fn join_as_batch(parts: &[&Self]) -> Result<Self> {
        let (first, mut batch_size, mut cells) = (first_of(parts)?, 0, Vec::new());
        let own = first.coordinates();
        for (index, part) in parts.iter().enumerate() {
            let (argument, mut offset) = (format!("parts[{index}]"), vec![0; 1 + own.dims()]);
            own.ensure_grid(&argument, part.coordinates(), own.tensor_stride())?;
            first.ensure_channels(&argument, part)?;
            (offset[0], batch_size) = (batch_size as i32, batch_size + part.coordinates().batch_size());
            ensure!(batch_size <= rows::MAX_BATCH, "parts", "make a batch of over {}", rows::MAX_BATCH);
            cells.push(rows::shift(part.coordinates().rows(), &offset)?);
        }
        let cells = Array::concat(&Vec::from_iter(&cells), 0)?;
        first.like(
            Coordinates::assemble(cells, own.tensor_stride().to_vec(), batch_size),
            &joined_features(parts, 0)?,
        )
    }

    fn ensure_channels(&self, argument: &str, other: &Self) -> Result<()> {
        let (ours, theirs) = (self.channels(), other.channels());
        ensure!(ours == theirs, argument, "has {theirs} channels, where {ours} are needed");
        Ok(())
    }
}

fn first_of<'a, A: Data>(parts: &[&'a SparseTensor<A>]) -> Result<&'a SparseTensor<A>> {
    parts.first().copied().ok_or_else(|| Error::invalid("parts", "expected at least one"))
}

fn joined_features<A: Data>(parts: &[&SparseTensor<A>], axis: usize) -> Result<A> {
    let features = parts.iter().map(|part| part.features().cast(parts[0].dtype()));
    A::concat(&Vec::from_iter(&features.collect::<Result<Vec<_>>>()?), axis)
}
