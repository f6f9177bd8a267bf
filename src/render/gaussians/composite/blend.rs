//! The rule by which one splat is blended into one pixel, and its derivative. Every back end runs this code.
//!
//! With `(dx, dy)` from the pixel to the mean, a splat's *falloff* is `(a dx² + c dy²) / 2 + b dx dy`, and its alpha is
//! `opacity * exp(-falloff)`. A pixel's *transmittance* is the share of it that no splat has covered yet. Once a pixel has
//! stopped taking splats, its transmittance is stored with a minus sign.

use crate::math::Real;

/// A splat is skipped where its alpha is lower than this.
pub(in crate::render::gaussians) const MIN_ALPHA: f32 = 1.0 / 255.0;
const MAX_ALPHA: f32 = 0.999;
/// A pixel stops at the splat that would leave it no more transmittance than this.
const MIN_TRANSMITTANCE: f32 = 1e-4;

/// What one splat does to one pixel.
#[derive(Clone, Copy)]
pub(super) struct Blend<S: Real> {
    /// The splat's share of the pixel's colour.
    pub(super) weight: S,
    /// The pixel's transmittance afterwards.
    pub(super) transmittance: S,
    /// Whether the splat is drawn, or stops the pixel.
    pub(super) is_hit: S::Mask,
    alpha: S,
}

impl<S: Real> Blend<S> {
    /// `unclamped` is the splat's alpha before its limits. Rounding can make a falloff negative, which `is_valid` rules out.
    #[inline(always)]
    pub(super) fn new(unclamped: S, is_valid: S::Mask, transmittance: S) -> Self {
        let alpha = unclamped.min(unclamped.constant(MAX_ALPHA));
        let is_hit = is_valid & alpha.constant(MIN_ALPHA).at_most(alpha) & transmittance.is_positive();
        let share = (transmittance * alpha).keep_if(is_hit, 0.0);
        let left = transmittance - share;
        let stops = is_hit & left.at_most(left.constant(MIN_TRANSMITTANCE));
        Self {
            weight: share.keep_if(!stops, 0.0),
            transmittance: S::select(stops, -transmittance, left),
            is_hit,
            alpha,
        }
    }

    /// Returns the gradient of the loss in the falloff, and the new `behind`.
    ///
    /// The backward pass also runs from front to back, so it recomputes exactly the transmittances of the forward pass.
    /// `influence` is the dot product of the splat's colour with the pixel's gradient. `behind` is the sum of weight times
    /// influence over this splat and all behind it, in which what is left uncovered counts as a last splat.
    #[inline(always)]
    pub(super) fn falloff_gradient(self, influence: S, behind: S) -> (S, S) {
        let own = self.weight * influence;
        let behind = behind - own;
        let hidden = behind * self.alpha / (self.alpha.constant(1.0) - self.alpha);
        let has_gradient = self.weight.is_positive() & self.alpha.less(self.alpha.constant(MAX_ALPHA));
        ((hidden - own).keep_if(has_gradient, 0.0), behind)
    }
}
