//! Choosing some of a cloud's points.

use super::EditedClouds;
use crate::array::{Array, Data, axes, ensure_shape, forward_only};
use crate::device::host;
use crate::error::ensure;
use crate::formula::{Float, Int, Outputs, Table};
use crate::math::Real;
use crate::{Pointclouds, Result, Rng};

/// Stores 1 for each point that is within its cloud's box, and 0 for the others.
#[apply(forward_only!)]
fn points_in_boxes(out: &mut Outputs, points: [Float; 3], owners: Int, boxes: Table<Float, 6>) {
    let bounds = boxes.row(owners);
    let [x, y, z] =
        [0, 1, 2].map(|axis| bounds[axis].at_most(points[axis]) & points[axis].at_most(bounds[3 + axis]));
    out.store("inside", [(x & y & z).select(Float::from(1.0), Float::from(0.0))]);
}

impl<A: Data> Pointclouds<A> {
    /// Keeps at most `max_points` of each cloud, chosen at random and left in their order, with their normals and
    /// features.
    ///
    /// # Errors
    ///
    /// Fails if memory runs out, or if a tensor of the clouds has been resized.
    pub fn subsample(&self, max_points: usize, rng: &mut Rng) -> Result<EditedClouds<A>> {
        let mut kept = Vec::new();
        for rows in self.layout().ranges() {
            let mut chosen = rng.permutation(rows.len());
            chosen.truncate(max_points);
            chosen.sort_unstable();
            host::extend(&mut kept, chosen.into_iter().map(|index| rows.start + index))?;
        }
        self.keep_only(kept)
    }

    /// A `[ΣP]` mask of floats: 1 for each packed point that is inside or on a box, and 0 for the others. `bounds` has
    /// the least and the greatest corner, as `[2, 3]`, or as `[N, 2, 3]` with a box for each cloud.
    /// [`keep_points`](Self::keep_points) crops the clouds by it.
    ///
    /// # Errors
    ///
    /// Fails if `bounds` has another shape or device, or if a least corner is above its greatest.
    pub fn inside_box(&self, bounds: &A) -> Result<A> {
        let mut boxes = bounds.as_array()?;
        if boxes.shape() != [2, 3] {
            let [count, ..] = ensure_shape("bounds", bounds, axes!["N", 2, 3])?;
            ensure!(
                count == 1 || count == self.len(),
                "bounds",
                "has {count} boxes, for {} clouds",
                self.len()
            );
        }
        boxes = boxes.view(&[boxes.len() / 6, 6]);
        let is_ordered = |row: &[f32; 6]| (0..3).all(|axis| row[axis] <= row[3 + axis]);
        ensure!(boxes.to_rows()?.iter().all(is_ordered), "bounds", "a least corner is above its greatest");

        let owners = &self.layout().owners_on(self.device())?;
        let args = PointsInBoxesArgs { points: &self.checked_points()?.as_array()?, owners, boxes: &boxes };
        let inside: Array = args.call(self.device(), owners.len()).run(&[owners.len()])?;
        A::from_array(&inside)
    }
}
