//! Multilinear interpolation of a sparse tensor's features at arbitrary points, and splatting, which is its transpose.

use super::coordinates::ensure_dims;
use super::{Coordinates, Kernel, SparseTensor, Voxelization, rows};
use crate::array::{Array, DType, Data, axes, checked_len, differentiable, ensure_shape, pick_rows};
use crate::device::Buffer;
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::primitives::sort;
use crate::spatial::Points;
use crate::{PointSets, Result};

/// The number of a cell's corners that one launch of `blend_corners` sums. A formula has no loops, so this is fixed.
const CORNERS: usize = 8;

/// Extends each point's interpolation weights by one axis, which doubles the number of corners.
///
/// `weights` holds those of the `earlier` corners that the axes before `axis` span, and is absent for the first
/// axis. `cells` holds the lowest corner of each point's cell, whose side along this axis is `step`.
#[apply(differentiable!)]
fn split_corner_weights(
    out: &mut Outputs,
    points: Table<Float, 1>,
    cells: Table<Int, 1>,
    #[optional] weights: Table<Float, 1>,
    #[uniform] dims: Int,
    #[uniform] axis: Int,
    #[uniform] earlier: Int,
    #[uniform] step: Float,
) {
    let (point, corner) = element_index().div_rem(earlier * 2);
    let (side, before) = corner.div_rem(earlier);
    let low = cells.at(point * (dims + 1) + 1 + axis);
    let fraction = (points.at(point * dims + axis) - low.to_float()) / step;
    let weight = axis.equals(0).select(1.0.into(), weights.at(point * earlier + before));
    out.store("split", [weight * side.equals(0).select(-fraction + 1.0, fraction)]);
}

/// Sums the weighted features at [`CORNERS`] of a cell's `volume` corners, from corner `start` on.
///
/// There is one element for each channel of each point. `inverse` gives each point's cell, and `sources` gives the
/// voxel at each corner of each cell, or -1.
#[apply(differentiable!)]
fn blend_corners(
    out: &mut Outputs,
    inverse: Table<Int, 1>,
    sources: Table<Int, 1>,
    weights: Table<Float, 1>,
    features: Table<Float, 1>,
    #[uniform] channels: Int,
    #[uniform] volume: Int,
    #[uniform] start: Int,
) {
    let (point, channel) = element_index().div_rem(channels);
    let cell = inverse.at(point);

    let mut sum = Float::from(0.0);
    for step in 0..CORNERS as i32 {
        let corner = start + step;
        let source = sources.at(cell * volume + corner);
        let is_real = corner.less(volume) & !source.less(0);
        let feature = features.at(source * channels + channel).keep_if(is_real, 0.0);
        sum = sum + weights.at(point * volume + corner) * feature;
    }
    out.store("blended", [sum]);
}

/// Adds each point's features to the voxels at the corners of its cell. There is one element for each channel of each
/// corner of each point.
#[apply(differentiable!)]
fn spread_to_corners(
    out: &mut Outputs,
    voxels: Table<Int, 1>,
    weights: Table<Float, 1>,
    features: Table<Float, 1>,
    #[uniform] channels: Int,
    #[uniform] volume: Int,
) {
    let (corner, channel) = element_index().div_rem(channels);
    let share = weights.at(corner) * features.at(corner / volume * channels + channel);
    out.accumulate("spread", &[(voxels.at(corner) * channels + channel, [share])]);
}

/// Points with their batch indices.
struct Located<A> {
    /// `[P, D]`.
    points: A,
    /// `[P, 1 + D]`: each point's batch index, and its coordinates rounded down.
    cells: Array,
}

impl<A: Data> Located<A> {
    /// Takes floats `[P, 1 + D]`, with the batch index first in each row.
    fn of_rows(rows: &A) -> Result<Self> {
        let [count, width] = ensure_shape("coordinates", rows, axes!["P", "1 + D"])?;
        ensure_dims("coordinates", width.saturating_sub(1))?;
        let values = rows.as_array()?;
        ensure!(values.dtype() == DType::F32, "coordinates", "expected floats, got {:?}", values.dtype());
        ensure!(values.first_non_finite()?.is_none(), "coordinates", "must be finite");

        // The batch index is rounded like a coordinate, and the column that `quantize` puts before it is dropped.
        let no_owners = Array::new(Buffer::zeroed(values.device(), count)?, &[count], DType::I32);
        let cells = rows::quantize(&values, &no_owners, &vec![1.0; width])?.narrow(1, 1, width)?;
        rows::ensure_valid("coordinates", &cells, &vec![1; width - 1])?;
        Ok(Self { points: rows.narrow(1, 1, width - 1)?, cells })
    }

    /// Finds each point's cell in the grid of `voxels`, and then the voxels at the corners of each distinct cell.
    fn corners_in(&self, voxels: &Coordinates) -> Result<Corners<A>> {
        self.points.ensure_on("points", voxels.device())?;
        let (given, dims) = (self.points.shape()[1], voxels.dims());
        ensure!(given == dims, "points", "have {given} axes, but the tensor has {dims}");

        let stride = voxels.tensor_stride();
        let cells = rows::coarsen(&self.cells, stride)?;
        let groups = sort::group(&cells)?;
        let sources = sort::find(voxels.rows(), &groups.rows, &Kernel::cube(2).offsets(stride)?)?;
        Ok(Corners {
            inverse: groups.inverse,
            sources,
            weights: corner_weights(&self.points, &cells, stride)?,
        })
    }
}

/// The arguments of [`blend_corners`] that depend on the points alone.
struct Corners<A> {
    inverse: Array,
    sources: Array,
    weights: A,
}

impl Coordinates {
    /// The voxels that [`SparseTensor::interpolate_at`] blends for each of `coordinates [P, 1 + D]`: their rows, or -1, and
    /// their weights. Both are `[P, 2^D]`.
    ///
    /// # Errors
    ///
    /// Fails as that method does.
    pub fn interpolation_map<A: Data>(&self, coordinates: &A) -> Result<(Array, A)> {
        let Corners { inverse, sources, weights } = Located::of_rows(coordinates)?.corners_in(self)?;
        Ok((pick_rows(&sources, &inverse)?, weights))
    }
}

impl<A: Data> SparseTensor<A> {
    /// Shares out the `features [P, C]` of points among the 2^D voxels around each, by the weights of
    /// [`interpolate`](Self::interpolate). A row of the floats `coordinates [P, 1 + D]` is a batch index and a point.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::sparse::SparseTensor;
    ///
    /// let device = Device::cpu();
    /// let point = Array::from_rows(&[[0.0, 0.25]], &device)?;
    /// let x = SparseTensor::splat(&point, &Array::from_rows(&[[8.0]], &device)?)?;
    /// assert_eq!(x.features().to_vec::<f32>()?, [6.0, 2.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the two differ in length or device, or if a coordinate is not finite or is out of range.
    pub fn splat(coordinates: &A, features: &A) -> Result<Self> {
        let Located { points, cells } = Located::of_rows(coordinates)?;
        let unit = vec![1; points.shape()[1]];
        let corners = rows::shift(&cells, &Kernel::cube(2).offsets(&unit)?)?;
        let voxels = Voxelization::of_rows("coordinates", &corners, &1.into(), 0)?;
        let own = voxels.coordinates();
        own.ensure_features(features, cells.shape()[0], "rows of coordinates")?;

        let channels = features.shape()[1];
        let weights = &corner_weights(&points, &cells, &unit)?;
        let args = SpreadToCornersArgs {
            voxels: voxels.inverse(),
            weights,
            features,
            channels,
            volume: 1 << unit.len(),
        };
        let count = checked_len(&[corners.shape()[0], channels], own.device())?;
        let sums = args.call(own.device(), count).run(&[own.len(), channels])?;
        Self::on(own, &sums.cast(features.element_type())?)
    }

    /// As [`interpolate`](Self::interpolate), for floats `coordinates [P, 1 + D]` in any order, each with its batch index
    /// first. The result is `[P, C]`.
    ///
    /// # Errors
    ///
    /// Fails if they differ from the tensor in device or number of axes, or if one is not finite or is out of range.
    pub fn interpolate_at(&self, coordinates: &A) -> Result<A> {
        self.blend(&Located::of_rows(coordinates)?)
    }

    /// `[P, C]`: the features at points, in packed order, blended linearly along each axis. Gradients
    /// reach the points too.
    ///
    /// Points are in the units of the coordinates. A voxel's features lie exactly at its coordinates,
    /// and an empty voxel counts as zeros.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    /// use ferro3d::sparse::SparseTensor;
    ///
    /// let device = Device::cpu();
    /// let cells = Array::from_rows(&[[0, 0], [0, 1]], &device)?;
    /// let x = SparseTensor::new(&cells, &Array::from_rows(&[[2.0], [4.0]], &device)?)?;
    /// let halfway = x.interpolate(&Array::from_rows(&[[0.5]], &device)?)?;
    /// assert_eq!(halfway.to_vec::<f32>()?, [3.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the points differ from the tensor in device, number of axes or batch size, or if a point is not
    /// finite or is outside the range of coordinates.
    pub fn interpolate<'a>(&self, points: impl Into<PointSets<'a, A>>) -> Result<A> {
        let points = Points::new("points", points.into())?;
        let layout = points.layout();
        let own = self.coordinates();
        let device = own.device();
        let dims = points.packed.shape()[1];

        points.packed.ensure_on("points", device)?;
        let (ours, theirs) = (own.batch_size(), layout.len());
        ensure!(
            ours == theirs || own.is_empty(),
            "points",
            "have batch size {theirs}, but the tensor has {ours}"
        );

        let cells = rows::quantize(&points.packed.as_array()?, &layout.owners_on(device)?, &vec![1.0; dims])?;
        rows::ensure_valid("points", &cells, &vec![1; dims])?;
        self.blend(&Located { points: points.packed.share(), cells })
    }

    fn blend(&self, points: &Located<A>) -> Result<A> {
        let device = self.coordinates().device();
        let Corners { inverse, sources, weights } = &points.corners_in(self.coordinates())?;
        let shape = [inverse.len(), self.channels()];
        let volume = 1 << self.coordinates().dims();
        let blend = |start| {
            let args = BlendCornersArgs {
                inverse,
                sources,
                weights,
                features: self.checked_features()?,
                channels: shape[1],
                volume,
                start,
            };
            args.call(device, checked_len(&shape, device)?).run(&shape)
        };
        let mut sum: A = blend(0)?;
        for start in (CORNERS..volume).step_by(CORNERS) {
            sum = sum.add(&blend(start)?)?;
        }
        sum.cast(self.dtype())
    }
}

/// `[P, 2^D]`: the weight that each of `points [P, D]` gives to each corner of its cell. The first axis varies fastest.
fn corner_weights<A: Data>(points: &A, cells: &Array, stride: &[usize]) -> Result<A> {
    let device = cells.device();
    let mut weights: Option<A> = None;
    for (axis, &step) in stride.iter().enumerate() {
        let shape = [cells.shape()[0], 2 << axis];
        let args = SplitCornerWeightsArgs {
            points,
            cells,
            weights: weights.as_ref(),
            dims: stride.len(),
            axis,
            earlier: 1 << axis,
            step: step as f32,
        };
        weights = Some(args.call(device, checked_len(&shape, device)?).run(&shape)?);
    }
    Ok(weights.expect("a tensor has at least one axis"))
}
