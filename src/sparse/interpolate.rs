//! Multilinear interpolation of a sparse tensor's features at arbitrary points.

use super::{Kernel, SparseTensor, rows};
use crate::array::{Array, Data, checked_len, differentiable};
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

impl<A: Data> SparseTensor<A> {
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
        let dims = own.dims();
        let stride = own.tensor_stride();

        points.packed.ensure_on("points", device)?;
        let given = points.packed.shape()[1];
        ensure!(given == dims, "points", "have {given} axes, but the tensor has {dims}");
        let (ours, theirs) = (own.batch_size(), layout.len());
        ensure!(
            ours == theirs || own.is_empty(),
            "points",
            "have batch size {theirs}, but the tensor has {ours}"
        );

        // Find each point's cell, and then the voxels at the corners of each distinct cell.
        let cells = rows::quantize(&points.packed.as_array()?, &layout.owners_on(device)?, &vec![1.0; dims])?;
        rows::ensure_valid("points", &cells, &vec![1; dims])?;
        let cells = rows::coarsen(&cells, stride)?;
        let groups = sort::group(&cells)?;
        let sources = sort::find(own.rows(), &groups.rows, &Kernel::cube(2).offsets(stride)?)?;

        let weights = &corner_weights(&points.packed, &cells, stride)?;
        let shape = [layout.total(), self.channels()];
        let volume = 1 << dims;
        let blend = |start| {
            let args = BlendCornersArgs {
                inverse: &groups.inverse,
                sources: &sources,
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
