//! From points to voxels, and back.

use super::coordinates::ensure_dims;
use super::lists::{Lists, RowMap};
use super::{Coordinates, PerAxis, Pooling, SparseTensor, rows};
use crate::array::{Array, DType, Data, Engine, axes, ensure_shape, forward_only, gather_rows, pick_rows};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::Real;
use crate::primitives::sort::{self, Groups};
use crate::spatial::Points;
use crate::structures::Ragged;
use crate::{PointSets, Result};

/// Counts, for each voxel, the points whose label differs from that of the voxel's first point.
#[apply(forward_only!)]
fn count_other_labels(out: &mut Outputs, labels: Int, inverse: Int, first_labels: Table<Int, 1>) {
    let agrees = first_labels.at(inverse).equals(labels);
    out.accumulate("others", &[(inverse, [Float::from(1.0).keep_if(!agrees, 0.0)])]);
}

/// Gives a voxel its first point's label or, if any of its `others` disagree, the label `ignored`.
#[apply(forward_only!)]
fn settle_labels(out: &mut Outputs, first_labels: Int, #[constant] others: Float, #[uniform] ignored: Int) {
    out.store("labels", [others.is_positive().select(ignored, first_labels)]);
}

/// The voxels that a set of `P` points occupies, and the mapping between the points and the voxels.
///
/// The points of a batch are numbered in packed order: those of the first element, then those of the second.
///
/// ```
/// use ferro3d::prelude::*;
/// use ferro3d::sparse::{Pooling, Voxelization};
///
/// let points = Array::from_rows(&[[0.25, 0.0], [0.75, 0.0], [2.5, 0.0]], &Device::cpu())?;
/// let voxels = Voxelization::from_points(&points, 1.0)?;
/// assert_eq!(voxels.inverse().to_vec::<i32>()?, [0, 0, 1]);
///
/// let centroids = voxels.merge(&points, Pooling::Average)?;
/// assert_eq!(centroids.features().to_vec::<f32>()?, [0.5, 0.0, 2.5, 0.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Voxelization {
    coordinates: Coordinates,
    groups: Groups,
}

impl Voxelization {
    /// Puts each point in the voxel `floor(point / voxel_size)`. The tensor stride is 1.
    ///
    /// # Errors
    ///
    /// Fails if a point is not finite, if a voxel size is not finite and above 0, if there are more than 15 axes, or
    /// if a voxel's coordinate would be beyond ±2³⁰.
    pub fn from_points<'a, A: Data>(
        points: impl Into<PointSets<'a, A>>,
        voxel_size: impl Into<PerAxis<f32>>,
    ) -> Result<Self> {
        let points = Points::new("points", points.into())?;
        let layout = points.layout();
        let points = points.packed.as_array()?;
        let sizes = voxel_size.into().expand("voxel_size", points.shape()[1])?;
        let is_valid = sizes.iter().all(|size| size.is_normal() && *size > 0.0);
        ensure!(is_valid, "voxel_size", "must be finite and above 0, got {sizes:?}");

        let cells = rows::quantize(&points, &layout.owners_on(points.device())?, &sizes)?;
        Self::of_rows("points / voxel_size", &cells, &1.into(), layout.len())
    }

    /// Groups integer rows `[P, 1 + D]`, which may be in any order and may repeat. A row is a batch index, and then
    /// coordinates that are multiples of `tensor_stride`. The batch ends at the greatest index.
    ///
    /// # Errors
    ///
    /// Fails if the rows are not integers with 1 to 15 axes, if a batch index is negative or 2²⁰ or more, or if a
    /// coordinate is beyond ±2³⁰ or is not a multiple of the stride.
    pub fn from_coordinates(coordinates: &impl Data, tensor_stride: impl Into<PerAxis>) -> Result<Self> {
        Self::of_rows("coordinates", &integers("coordinates", coordinates)?, &tensor_stride.into(), 0)
    }

    /// Checks and groups rows of coordinates. A `batch_size` of 0 means that it is taken from the rows.
    pub(super) fn of_rows(
        argument: &str,
        cells: &Array,
        stride: &PerAxis,
        batch_size: usize,
    ) -> Result<Self> {
        let [_, width] = ensure_shape(argument, cells, axes!["P", "1 + D"])?;
        ensure_dims(argument, width.saturating_sub(1))?;
        let stride = stride.steps("tensor_stride", width - 1)?;
        rows::ensure_valid(argument, cells, &stride)?;

        let groups = sort::group(cells)?;
        let batch_size = if batch_size > 0 { batch_size } else { rows::batch_size(&groups.rows)? };
        Ok(Self { coordinates: Coordinates::assemble(groups.rows.clone(), stride, batch_size), groups })
    }

    /// The voxels.
    pub fn coordinates(&self) -> &Coordinates {
        &self.coordinates
    }

    /// `[P]` integers: the row of each point's voxel.
    pub fn inverse(&self) -> &Array {
        &self.groups.inverse
    }

    /// `[M]` integers: the first point in each voxel.
    pub fn first_points(&self) -> Result<Array> {
        pick_rows(&self.groups.order, &self.groups.spans.narrow(1, 0, 1)?)
    }

    /// Pools the `features [P, C]` of each voxel's points.
    ///
    /// # Errors
    ///
    /// Fails unless `features` are floats on the device of the voxels, with a row for each point.
    pub fn merge<A: Data>(&self, features: &A, pooling: Pooling) -> Result<SparseTensor<A>> {
        self.coordinates.ensure_features(features, self.inverse().len(), "rows of coordinates")?;
        // If every point has a voxel of its own, all poolings agree, and the sum is the cheapest.
        let has_repeats = self.coordinates.len() < self.inverse().len();
        let merged = self.row_map().pool(features, if has_repeats { pooling } else { Pooling::Sum })?;
        SparseTensor::on(&self.coordinates, &merged.cast(features.element_type())?)
    }

    /// `[M]`: the label that all points of a voxel have among the integers `labels [P]`, or `ignored`
    /// where they differ.
    ///
    /// # Errors
    ///
    /// Fails unless `labels` are integers on the device of the voxels, with one for each point.
    pub fn labels<A: Data>(&self, labels: &A, ignored: i32) -> Result<A> {
        let device = self.coordinates.device();
        let points = self.inverse().len();
        let voxels = self.coordinates.len();
        labels.ensure_on("labels", device)?;
        ensure_shape("labels", labels, axes![points])?;
        let labels = integers("labels", labels)?;

        let first = pick_rows(&labels, &self.first_points()?)?;
        let args = CountOtherLabelsArgs { labels: &labels, inverse: self.inverse(), first_labels: &first };
        let others: Array = args.call(device, points).run(&[voxels])?;

        let args = SettleLabelsArgs {
            first_labels: &first,
            others: &others,
            ignored: ignored.cast_unsigned() as usize,
        };
        args.call(device, voxels).run(&[voxels])
    }

    /// Returns `[P, C]`: for each point, the features of its voxel in `tensor`.
    ///
    /// If `tensor` has a greater stride, a point gets those of the coarse voxel that contains it, or else zeros.
    ///
    /// # Errors
    ///
    /// Fails if `tensor` has this stride and other voxels than these, or a stride that is no multiple of this one.
    pub fn slice<A: Data>(&self, tensor: &SparseTensor<A>) -> Result<A> {
        if tensor.coordinates().tensor_stride() != self.coordinates.tensor_stride() {
            let rows = pick_rows(&self.coordinates.stride_map(tensor.coordinates())?, self.inverse())?;
            return gather_rows(tensor.checked_features()?, &rows)?.cast(tensor.dtype());
        }
        self.coordinates.ensure_same("tensor", tensor.coordinates())?;
        self.row_map().reversed().pool(tensor.checked_features()?, Pooling::Sum)?.cast(tensor.dtype())
    }

    /// The mapping from the points to their voxels.
    fn row_map(&self) -> RowMap {
        let Groups { inverse, order, spans, .. } = self.groups.clone();
        RowMap::Stages([vec![Lists::Spans { spans, order: Some(order) }], vec![Lists::Table(inverse)]])
    }
}

impl<A: Data> SparseTensor<A> {
    /// Makes a tensor from integer `coordinates [P, 1 + D]`, with the batch index first, and `features [P, C]`.
    ///
    /// **The rows are sorted**, and the features of rows with equal coordinates are averaged. A [`Voxelization`]
    /// offers other ways to combine them, and also maps labels to the voxels and results back to the points.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::sparse::SparseTensor;
    ///
    /// let device = Device::cpu();
    /// let cells = Array::from_rows(&[[0, 7], [0, 2], [0, 7]], &device)?;
    /// let x = SparseTensor::new(&cells, &Array::from_rows(&[[1.0], [5.0], [3.0]], &device)?)?;
    /// assert_eq!(x.coordinates().rows().to_rows::<i32, 2>()?, [[0, 2], [0, 7]]);
    /// assert_eq!(x.features().to_vec::<f32>()?, [5.0, 2.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails as [`Voxelization::from_coordinates`] and [`Voxelization::merge`] do.
    pub fn new(coordinates: &A, features: &A) -> Result<Self> {
        Voxelization::from_coordinates(coordinates, 1)?.merge(features, Pooling::Average)
    }
}

/// Joins the integer coordinates `[P_n, D]` of each batch element into `[P, 1 + D]`, with the element's index first
/// in each row.
///
/// # Errors
///
/// Fails if the list is empty, or if its arrays are not all integers with the same `D` on one device.
pub fn batched_coordinates<A: Data>(list: &[A]) -> Result<A> {
    ensure!(!list.is_empty(), "list", "expected at least one element");
    let cells = list.iter().map(|cells| integers("list", cells)).collect::<Result<Vec<_>>>()?;
    let (layout, cells) = Ragged::pack("list", &cells, "D")?;
    let owners = layout.owners_on(&cells.location()?)?.view(&[layout.total(), 1]);
    A::from_array(&Array::concat(&[&owners, &cells], 1)?)
}

fn integers(argument: &str, data: &impl Data) -> Result<Array> {
    let array = data.as_array()?;
    ensure!(array.dtype() == DType::I32, argument, "expected integers, got {:?}", data.element_type());
    Ok(array)
}
