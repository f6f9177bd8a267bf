//! Which cells of an image or a grid a sample reads, along one axis.

use crate::formula::{Bool, Float, Int};
use crate::math::Real;

/// The wrap mode and the filter of a texture lookup inside a formula. If none of `zeros`, `reflect` and `repeat` is
/// set, coordinates are clamped to the border.
pub(crate) struct Sampler {
    pub(crate) zeros: Bool,
    pub(crate) reflect: Bool,
    pub(crate) repeat: Bool,
    pub(crate) mipmapped: Bool,
    pub(crate) nearest: Bool,
    pub(crate) align_corners: Bool,
}

impl Sampler {
    /// The two texels to read along an axis of `len` texels, and their weights. `coordinate` runs from 0 to 1 across
    /// the axis, which has `full_len` texels at the first mipmap level.
    pub(crate) fn taps(&self, coordinate: Float, len: Int, full_len: Int) -> [(Int, Float); 2] {
        let (zero, one) = (Float::from(0.0), Float::from(1.0));

        // Wrap the coordinate. Repetition leaves exactly 1 at the far edge.
        let in_range = zero.at_most(coordinate) & coordinate.at_most(one);
        let repeated = in_range.select(coordinate, coordinate - coordinate.floor());
        let reflected = (coordinate - (coordinate * 0.5).round() * 2.0).abs();
        let coordinate = self.repeat.select(repeated, self.reflect.select(reflected, coordinate));

        // Convert it to a position in texels, whose centres are at whole numbers. With aligned corners, 0 and 1 are the
        // centres of the first level's outer texels at every mipmap level.
        let last = len.to_float() - 1.0;
        let in_first_level = coordinate * (full_len.to_float() - 1.0) + 0.5;
        let in_this_level = in_first_level * (len.to_float() / full_len.to_float()) - 0.5;
        let aligned = self.mipmapped.select(in_this_level, coordinate * last);
        let unaligned = coordinate * len.to_float() - 0.5;
        let position = self.align_corners.select(aligned, unaligned);
        let position = (self.zeros | self.repeat).select(position, position.max(zero).min(last));

        // A tap beyond an end is moved to the nearer end, or to the other one for repetition.
        let low = self.nearest.select(position.round(), position.floor());
        let fraction = (position - low).keep_if(!self.nearest, 0.0);
        [(low, one - fraction), (low + 1.0, fraction)].map(|(texel, weight)| {
            let before = texel.less(zero);
            let after = last.less(texel);
            let if_before = last.keep_if(self.repeat, 0.0);
            let if_after = last.keep_if(!self.repeat, 0.0);
            let inside = before.select(if_before, after.select(if_after, texel));
            (inside.to_int(), weight.keep_if(!(self.zeros & (before | after)), 0.0))
        })
    }
}
