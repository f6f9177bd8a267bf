//! The points that a batch of cameras or transforms acts on. One set of points may be shared by the whole batch.

use super::batch_size;
use crate::array::{Data, argument_group, axes, checked_len, ensure_shape};
use crate::formula::{Float, Int, Table, element_index};
use crate::math::Vector3;
use crate::{Device, Result};

/// The arguments of a formula with one element for each point of each batch element.
#[apply(argument_group!)]
pub(crate) struct BatchPoints {
    points: Table<Float, 3>,
    #[uniform]
    points_per_set: Int,
    /// The rows from one batch element's points to the next one's, which is 0 if they share them.
    #[uniform]
    stride: Int,
}

impl BatchPoints {
    /// Returns the index of the batch element that this formula element belongs to, and its point.
    pub(crate) fn get(self) -> (Int, Vector3<Float>) {
        let (index, point) = element_index().div_rem(self.points_per_set);
        (index, self.points.row(index * self.stride + point).into())
    }
}

/// Prepares `[N, P, 3]` or `[P, 3]` points for a formula, and returns its arguments with the shape `[N, P, 3]` of
/// its result.
///
/// `parts` has the name and the batch size of everything else in the batch. Each of those sizes, like that of the
/// points, must be `N` or 1.
pub(crate) fn batch_points<'a, A: Data>(
    points: &'a A,
    parts: &[(&str, usize)],
    device: &Device,
) -> Result<(BatchPointsArgs<'a, A>, [usize; 3])> {
    let [sets, points_per_set, _] = match points.shape()[..] {
        [count, 3] => [1, count, 3],
        _ => ensure_shape("points", points, axes!["N", "P", 3])?,
    };
    let batch = batch_size(parts.iter().copied().chain([("points", sets)]))?;
    checked_len(&[batch, points_per_set], device)?;

    let stride = if sets == 1 { 0 } else { points_per_set };
    Ok((BatchPointsArgs { points, points_per_set, stride }, [batch, points_per_set, 3]))
}
