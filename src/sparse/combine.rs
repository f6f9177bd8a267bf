//! Moving features between sets of voxels, and joining tensors.

use super::lists::RowMap;
use super::{Coordinates, Pooling, SparseTensor, rows};
use crate::array::{Array, Data, axes, ensure_shape, pick_rows};
use crate::error::ensure;
use crate::primitives::positive_places;
use crate::primitives::sort;
use crate::{Error, Result};

impl<A: Data> SparseTensor<A> {
    /// Returns the features at other voxels of the same stride, with zeros where this tensor has no voxel.
    ///
    /// # Errors
    ///
    /// Fails if `coordinates` are on another device or have another tensor stride.
    pub fn onto(&self, coordinates: &Coordinates) -> Result<Self> {
        let own = self.coordinates();
        own.ensure_grid("coordinates", coordinates, own.tensor_stride())?;

        // A kernel map with only the zero offset pairs the voxels that both sets have.
        let kernel_map = own.kernel_map_to(coordinates, vec![0; 1 + own.dims()]);
        let features = RowMap::KernelMap(kernel_map).pool(self.checked_features()?, Pooling::Sum)?;
        self.result_on(coordinates.clone(), &features)
    }

    /// Keeps the voxels at which `keep [M]` is true or above 0.
    ///
    /// # Errors
    ///
    /// Fails if `keep` has another shape or is on another device.
    pub fn prune(&self, keep: &A) -> Result<Self> {
        let own = self.coordinates();
        keep.ensure_on("keep", own.device())?;
        ensure_shape("keep", keep, axes![own.len()])?;

        let kept = positive_places(&keep.as_mask()?)?;
        self.onto(&own.with_rows(pick_rows(own.rows(), &kept)?))
    }

    /// The sum of two tensors, on the voxels that either has.
    ///
    /// # Errors
    ///
    /// Fails if the tensors differ in device, tensor stride or number of channels.
    pub fn union(&self, other: &Self) -> Result<Self> {
        let (ours, theirs) = (self.coordinates(), other.coordinates());
        ours.ensure_grid("other", theirs, ours.tensor_stride())?;

        let larger = if theirs.batch_size() > ours.batch_size() { theirs } else { ours };
        let all_rows = Array::concat(&[ours.rows(), theirs.rows()], 0)?;
        let both = larger.with_rows(sort::group(&all_rows)?.rows);
        self.onto(&both)?.add(&other.onto(&both)?)
    }

    /// The sum of two tensors on the same voxels.
    ///
    /// # Errors
    ///
    /// Fails if the tensors differ in device, voxels or number of channels. [`union`](Self::union) adds tensors on
    /// different voxels.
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

    /// Puts the channels of several tensors on the same voxels side by side.
    ///
    /// # Errors
    ///
    /// Fails if there are no parts, or if they differ in device or voxels.
    pub fn concat(parts: &[&Self]) -> Result<Self> {
        let first = first_of(parts)?;
        for (index, part) in parts.iter().enumerate() {
            first.coordinates().ensure_same(&format!("parts[{index}]"), part.coordinates())?;
        }
        first.result_on(first.coordinates().clone(), &joined_features(parts, 1)?)
    }

    /// Joins the batch elements of several tensors into one batch, in order.
    ///
    /// # Errors
    ///
    /// Fails if there are no parts, if they differ in device, tensor stride or number of channels, or if the batch
    /// would have more than 2²⁰ elements.
    pub fn join_as_batch(parts: &[&Self]) -> Result<Self> {
        let first = first_of(parts)?;
        let own = first.coordinates();
        let mut batch_size = 0;
        let mut cells = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let argument = format!("parts[{index}]");
            own.ensure_grid(&argument, part.coordinates(), own.tensor_stride())?;
            first.ensure_channels(&argument, part)?;

            // Shift this part's batch indices past those of the earlier parts, which keeps the rows sorted.
            let mut offset = vec![0; 1 + own.dims()];
            offset[0] = batch_size as i32;
            batch_size += part.coordinates().batch_size();
            ensure!(batch_size <= rows::MAX_BATCH, "parts", "make a batch of over {}", rows::MAX_BATCH);
            cells.push(rows::shift(part.coordinates().rows(), &offset)?);
        }

        let cells = Array::concat(&Vec::from_iter(&cells), 0)?;
        let coordinates = Coordinates::assemble(cells, own.tensor_stride().to_vec(), batch_size);
        first.result_on(coordinates, &joined_features(parts, 0)?)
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

/// Concatenates the features of the parts along `axis`, in the type of the first part.
fn joined_features<A: Data>(parts: &[&SparseTensor<A>], axis: usize) -> Result<A> {
    let features = parts.iter().map(|part| part.features().cast(parts[0].dtype()));
    A::concat(&Vec::from_iter(&features.collect::<Result<Vec<_>>>()?), axis)
}
