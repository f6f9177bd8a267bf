//! From points to voxels, and back.

use super::coordinates::ensure_dims;
use super::lists::{Lists, RowMap};
use super::{Coordinates, PerAxis, Pooling, SparseTensor, rows};
use crate::array::{Array, DType, Data, Engine, axes, ensure_shape, forward_only, pick_rows};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::Real;
use crate::primitives::sort::{self, Groups};
use crate::spatial::Points;
use crate::structures::Ragged;
use crate::{PointSets, Result};

/// For each voxel, how many of its points have another label than its first.
#[apply(forward_only!)]
fn count_other_labels(out: &mut Outputs, labels: Int, inverse: Int, first_labels: Table<Int, 1>) {
    let agrees = first_labels.at(inverse).equals(labels);
    out.accumulate("others", &[(inverse, [Float::from(1.0).keep_if(!agrees, 0.0)])]);
}

#[apply(forward_only!)]
fn settle_labels(out: &mut Outputs, first_labels: Int, #[constant] others: Float, #[uniform] ignored: Int) {
    out.store("labels", [others.is_positive().select(ignored, first_labels)]);
}

/// The voxels that hold `P` points, and which point is in which.
///
/// Points of a batch count in packed order: those of the first element, then those of the second.
#[derive(Clone, Debug)]
pub struct Voxelization {
    coordinates: Coordinates,
    groups: Groups,
}

impl Voxelization {
    /// Puts each point in the voxel `floor(point / voxel_size)`. The tensor stride is 1.
    pub fn from_points<'a, A: Data>(
        points: impl Into<PointSets<'a, A>>,
        voxel_size: impl Into<PerAxis<f32>>,
    ) -> Result<Self> {
        let points = Points::new("points", points.into())?;
        let (layout, points) = (points.layout(), points.packed.as_array()?);
        let sizes = voxel_size.into().expand("voxel_size", points.shape()[1])?;
        let is_valid = sizes.iter().all(|size| size.is_normal() && *size > 0.0);
        ensure!(is_valid, "voxel_size", "must be finite and above 0, got {sizes:?}");
        let cells = rows::quantize(&points, &layout.owners_on(points.device())?, &sizes)?;
        Self::of_rows("points / voxel_size", &cells, &1.into(), layout.len())
    }

    /// From integers `[P, 1 + D]` in any order and with repeats: a batch index, and then coordinates
    /// that are multiples of `tensor_stride`. The batch ends at the greatest index.
    pub fn from_coordinates(coordinates: &impl Data, tensor_stride: impl Into<PerAxis>) -> Result<Self> {
        Self::of_rows("coordinates", &integers("coordinates", coordinates)?, &tensor_stride.into(), 0)
    }

    /// A `batch_size` of 0 is found from the rows.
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
    pub fn merge<A: Data>(&self, features: &A, pooling: Pooling) -> Result<SparseTensor<A>> {
        self.coordinates.ensure_features(features, self.inverse().len(), "rows of coordinates")?;
        let has_repeats = self.coordinates.len() < self.inverse().len();
        let merged = self.row_map().pool(features, if has_repeats { pooling } else { Pooling::Sum })?;
        SparseTensor::on(&self.coordinates, &merged.cast(features.element_type())?)
    }

    /// `[M]`: the label that all points of a voxel have among the integers `labels [P]`, or `ignored`
    /// where they differ.
    pub fn labels<A: Data>(&self, labels: &A, ignored: i32) -> Result<A> {
        let (device, points, voxels) =
            (self.coordinates.device(), self.inverse().len(), self.coordinates.len());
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

    /// `[P, C]`: the features of each point's voxel, in a tensor on these coordinates.
    pub fn slice<A: Data>(&self, tensor: &SparseTensor<A>) -> Result<A> {
        self.coordinates.ensure_same("tensor", tensor.coordinates())?;
        self.row_map().reversed().pool(tensor.checked_features()?, Pooling::Sum)?.cast(tensor.dtype())
    }

    fn row_map(&self) -> RowMap {
        let Groups { inverse, order, spans, .. } = self.groups.clone();
        RowMap::Stages([vec![Lists::Spans { spans, order: Some(order) }], vec![Lists::Table(inverse)]])
    }
}

impl<A: Data> SparseTensor<A> {
    /// From integer `coordinates [P, 1 + D]`, with the batch index first, and `features [P, C]`.
    ///
    /// **The rows are sorted**, and those of one voxel are averaged. A [`Voxelization`] has the other
    /// choices, and carries labels along and results back.
    pub fn new(coordinates: &A, features: &A) -> Result<Self> {
        Voxelization::from_coordinates(coordinates, 1)?.merge(features, Pooling::Average)
    }
}

/// `[P, 1 + D]`: the integer coordinates `[P_n, D]` of each batch element, after its index.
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
