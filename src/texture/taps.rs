//! Which cells of an image or a grid a sample reads, along one axis.

use crate::formula::{Bool, Float, Int};
use crate::math::Real;

/// With none of `zeros`, `reflect` and `repeat`, the border extends.
pub(crate) struct Sampler {
    pub(crate) zeros: Bool,
    pub(crate) reflect: Bool,
    pub(crate) repeat: Bool,
    pub(crate) mipmapped: Bool,
    pub(crate) nearest: Bool,
    pub(crate) align_corners: Bool,
}

impl Sampler {
    /// The two texels to read along an axis of `len` texels, and their weights. The axis has
    /// `full_len` at the first level.
    pub(crate) fn taps(&self, coordinate: Float, len: Int, full_len: Int) -> [(Int, Float); 2] {
        let (zero, one) = (Float::from(0.0), Float::from(1.0));
        let in_range = zero.at_most(coordinate) & coordinate.at_most(one);
        let repeated = in_range.select(coordinate, coordinate - coordinate.floor());
        let reflected = (coordinate - (coordinate * 0.5).round() * 2.0).abs();
        let coordinate = self.repeat.select(repeated, self.reflect.select(reflected, coordinate));

        let last = len.to_float() - 1.0;
        let aligned =
            (coordinate * (full_len.to_float() - 1.0) + 0.5) * (len.to_float() / full_len.to_float()) - 0.5;
        let position = self
            .align_corners
            .select(self.mipmapped.select(aligned, coordinate * last), coordinate * len.to_float() - 0.5);
        let position = (self.zeros | self.repeat).select(position, position.max(zero).min(last));
        let low = self.nearest.select(position.round(), position.floor());
        let fraction = (position - low).keep_if(!self.nearest, 0.0);
        [(low, one - fraction), (low + 1.0, fraction)].map(|(texel, weight)| {
            let (before, after) = (texel.less(zero), last.less(texel));
            let inside = before
                .select(last.keep_if(self.repeat, 0.0), after.select(last.keep_if(!self.repeat, 0.0), texel));
            (inside.to_int(), weight.keep_if(!(self.zeros & (before | after)), 0.0))
        })
    }
}
