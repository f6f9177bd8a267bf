//! Features between voxels.

use super::{Kernel, SparseTensor, rows};
use crate::array::{Data, checked_len, differentiable};
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table, element_index};
use crate::math::Real;
use crate::primitives::sort;
use crate::spatial::Points;
use crate::{PointSets, Result};

/// The corners that one call sums.
const CORNERS: usize = 8;

/// From the `weights` of the `earlier` corners in the axes before `axis`, to those with it. The first axis has none.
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
    let share = (points.at(point * dims + axis) - low.to_float()) / step;
    let weight = axis.equals(0).select(1.0.into(), weights.at(point * earlier + before));
    out.store("split", [weight * side.equals(0).select(-share + 1.0, share)]);
}

/// Sums [`CORNERS`] of each cell's `volume` corners, from `start` on.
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
    let sum = (0..CORNERS as i32).fold(Float::from(0.0), |sum, step| {
        let corner = start + step;
        let source = sources.at(cell * volume + corner);
        let is_real = corner.less(volume) & !source.less(0);
        let feature = features.at(source * channels + channel).keep_if(is_real, 0.0);
        sum + weights.at(point * volume + corner) * feature
    });
    out.store("blended", [sum]);
}

impl<A: Data> SparseTensor<A> {
    /// `[P, C]`: the features at points, in packed order, blended linearly along each axis. Gradients
    /// reach the points too.
    ///
    /// Points are in the units of the coordinates. A voxel's features lie exactly at its coordinates,
    /// and an empty voxel counts as zeros.
    pub fn interpolate<'a>(&self, points: impl Into<PointSets<'a, A>>) -> Result<A> {
        let (own, points) = (self.coordinates(), Points::new("points", points.into())?);
        let (device, dims, stride, layout) = (own.device(), own.dims(), own.tensor_stride(), points.layout());
        points.packed.ensure_on("points", device)?;
        let (len, given) = (layout.total(), points.packed.shape()[1]);
        ensure!(given == dims, "points", "have {given} axes, but the tensor has {dims}");
        let (ours, theirs) = (own.batch_size(), layout.len());
        ensure!(
            ours == theirs || own.is_empty(),
            "points",
            "have batch size {theirs}, but the tensor has {ours}"
        );

        let cells = rows::quantize(&points.packed.as_array()?, &layout.owners_on(device)?, &vec![1.0; dims])?;
        rows::ensure_valid("points", &cells, &vec![1; dims])?;
        let cells = rows::coarsen(&cells, stride)?;
        let groups = sort::group(&cells)?;
        let sources = sort::find(own.rows(), &groups.rows, &Kernel::cube(2).offsets(stride)?)?;

        let mut weights: Option<A> = None;
        for (axis, &step) in stride.iter().enumerate() {
            let shape = [len, 2 << axis];
            let args = SplitCornerWeightsArgs {
                points: &points.packed,
                cells: &cells,
                weights: weights.as_ref(),
                dims,
                axis,
                earlier: 1 << axis,
                step: step as f32,
            };
            weights = Some(args.call(device, checked_len(&shape, device)?).run(&shape)?);
        }
        let weights = &weights.expect("a tensor has at least one axis");
        let (shape, volume) = ([len, self.channels()], 1 << dims);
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
        let sum = (CORNERS..volume)
            .step_by(CORNERS)
            .try_fold(blend(0)?, |sum: A, start| sum.add(&blend(start)?))?;
        sum.cast(self.dtype())
    }
}
