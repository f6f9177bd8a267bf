//! Features between voxels.

use super::{Kernel, SparseTensor, index, rows};
use crate::array::{Data, checked_len};
use crate::error::ensure;
use crate::formula::{Float, Int, formula};
use crate::math::Real;
use crate::spatial::Points;
use crate::{PointSets, Result};

/// The corners that one call sums.
const CORNERS: usize = 8;

formula! {
    /// From the weights of the corners in the axes before `axis` to those with it.
    static SPLIT_WEIGHTS = differentiable("split_corner_weights", |f| {
        let [dims, axis, earlier] = ["dims", "axis", "earlier"].map(|name| f.uniform::<Int>(name));
        let (point, corner) = f.element().div_rem(earlier * 2);
        let (side, before) = corner.div_rem(earlier);
        let position = f.table::<Float, 1>("points").at(point * dims + axis);
        let low = f.table::<Int, 1>("cells").at(point * (dims + 1) + 1 + axis);
        let share = (position - low.to_float()) / f.uniform::<Float>("step");
        let weight = axis.equals(0).select(1.0.into(), f.table::<Float, 1>("weights").at(point * earlier + before));
        f.output("split", [weight * side.equals(0).select(-share + 1.0, share)]);
    });
}

formula! {
    static BLEND_CORNERS = differentiable("blend_corners", |f| {
        let [channels, volume, start] = ["channels", "volume", "start"].map(|name| f.uniform::<Int>(name));
        let (point, channel) = f.element().div_rem(channels);
        let cell = f.table::<Int, 1>("inverse").at(point);
        let (sources, weights, features) = (f.table::<Int, 1>("sources"), f.table::<Float, 1>("weights"), f.table::<Float, 1>("features"));
        let sum = (0..CORNERS as i32).fold(Float::from(0.0), |sum, step| {
            let corner = start + step;
            let source = sources.at(cell * volume + corner);
            let is_real = corner.less(volume) & !source.less(0);
            sum + weights.at(point * volume + corner) * features.at(source * channels + channel).keep_if(is_real, 0.0)
        });
        f.output("blended", [sum]);
    });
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
        let groups = index::group(&cells)?;
        let sources = index::find(own.rows(), &groups.rows, &Kernel::cube(2).offsets(stride)?)?;

        let mut weights: Option<A> = None;
        for (axis, &step) in stride.iter().enumerate() {
            let shape = [len, 2 << axis];
            let call = SPLIT_WEIGHTS.call(device, checked_len(&shape, device)?).constant("cells", &cells);
            let call =
                call.int("dims", dims).int("axis", axis).int("earlier", 1 << axis).float("step", step as f32);
            weights =
                Some(call.data("points", &points.packed).optional("weights", weights.as_ref()).run(&shape)?);
        }
        let (shape, volume) = ([len, self.channels()], 1 << dims);
        let blend = |start| {
            let call = BLEND_CORNERS.call(device, checked_len(&shape, device)?).int("channels", shape[1]);
            let call = call.int("volume", volume).int("start", start).constant("inverse", &groups.inverse);
            call.constant("sources", &sources)
                .optional("weights", weights.as_ref())
                .data("features", self.checked_features()?)
                .run(&shape)
        };
        let sum = (CORNERS..volume)
            .step_by(CORNERS)
            .try_fold(blend(0)?, |sum: A, start| sum.add(&blend(start)?))?;
        sum.cast(self.dtype())
    }
}
