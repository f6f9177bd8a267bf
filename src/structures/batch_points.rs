//! Formulas over the points of a batch of cameras or transforms, where one set of points may serve all.

use super::batch_size;
use crate::array::{Call, Data, checked_len, ensure_shape};
use crate::formula::{Float, Formula, Int, Recorder};
use crate::math::Vector3;
use crate::{Device, Result};

/// This element's place in the batch, and its point.
pub(crate) fn batch_point(f: &mut Recorder) -> (Int, Vector3<Float>) {
    let (index, point) = f.element().div_rem(f.uniform("points_per_set"));
    let row = index * f.uniform::<Int>("stride") + point;
    (index, f.table("points").row(row).into())
}

impl Formula {
    /// Starts a formula that calls [`batch_point`], for `[N, P, 3]` or `[P, 3]` points and other named
    /// parts of the batch. It also gives the batch size and P.
    pub(crate) fn over_points<'a, A: Data>(
        &'static self,
        points: &'a A,
        parts: &[(&str, usize)],
        device: &Device,
    ) -> Result<(Call<'a, A>, [usize; 2])> {
        let [sets, count, _] = match points.shape()[..] {
            [count, 3] => [1, count, 3],
            _ => ensure_shape("points", points, ["N", "P", "3"])?,
        };
        let shape = [batch_size(parts.iter().copied().chain([("points", sets)]))?, count];
        let call = self.call(device, checked_len(&shape, device)?).data("points", points);
        Ok((call.int("points_per_set", count).int("stride", if sets == 1 { 0 } else { count }), shape))
    }
}
