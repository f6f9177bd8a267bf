//! The soft coverage of one pixel by one face, and its derivative with respect to the face's outline. The code is
//! generic over [`Real`], so every back end runs the same arithmetic.

use crate::math::{Real, Vector2};
use crate::render::rasterize::face::Face;
use crate::render::rasterize::rules::Rules;

/// Clamps the optical depth, `-ln(transmittance)`, so that a product of transmittances never becomes subnormal.
pub(super) const MAX_OPTICAL_DEPTH: f32 = 30.0;

/// The result of testing a blurred face against one pixel.
pub(super) struct Coverage<S: Real> {
    pub(super) depth: S,
    pub(super) is_kept: S::Mask,
    /// The fraction of the pixel that the face leaves uncovered: the sigmoid of its signed squared distance over
    /// sigma.
    pub(super) transmittance: S,
    /// The derivative of the optical depth, `-ln(transmittance)`, with respect to the unsigned squared distance.
    slope: S,
}

impl<S: Real> Coverage<S> {
    /// `sharpness` is 1 over sigma.
    #[inline(always)]
    pub(super) fn new(face: &Face<S>, pixel: Vector2<S>, sharpness: S, rules: &Rules<S>) -> Self {
        let sample = face.sample(pixel, rules);
        let odds = (-sample.distance * sharpness).clamp(-MAX_OPTICAL_DEPTH, MAX_OPTICAL_DEPTH).exp();
        let transmittance = (odds + 1.0).recip();
        let slope = odds * transmittance * S::select(sample.distance.is_positive(), -sharpness, sharpness);
        Self { depth: sample.depth, is_kept: sample.is_kept, transmittance, slope }
    }

    /// The gradient of the optical depth with respect to each point of the face's outline, times `weight`.
    ///
    /// Only the nearest side gets a gradient. It is divided between that side's two ends by where along it the
    /// closest point lies.
    #[inline(always)]
    pub(super) fn gradients(
        &self,
        face: &Face<S>,
        pixel: Vector2<S>,
        weight: S,
        rules: &Rules<S>,
    ) -> [Vector2<S>; 4] {
        let [p, q, r, s] = face.outline;
        // `gap` leads from the closest point so far to the pixel, and `blend` mixes that point from the outline's.
        let (mut along, mut gap) = pixel.offset_from_segment(p, q);
        let zero = weight.constant(0.0);
        let mut blend = [-along + 1.0, along, zero, zero];

        // Switches to another side where it exists and is nearer.
        macro_rules! try_side {
            ($start:ident, $end:ident, $exists:expr, $blend:expr) => {
                let other;
                (along, other) = pixel.offset_from_segment($start, $end);
                let is_nearer = other.dot(other).less(gap.dot(gap)) & $exists;
                gap = Vector2::select(is_nearer, other, gap);
                for (factor, new) in blend.iter_mut().zip($blend) {
                    *factor = S::select(is_nearer, new, *factor);
                }
            };
        }
        let always = rules.clips_near | !rules.clips_near;
        try_side!(q, r, always, [zero, -along + 1.0, along, zero]);
        try_side!(s, r, always, [zero, zero, along, -along + 1.0]);
        try_side!(s, p, rules.clips_near, [along, zero, zero, -along + 1.0]);

        let gradient = gap * (weight * self.slope * -2.0);
        [gradient * blend[0], gradient * blend[1], gradient * blend[2], gradient * blend[3]]
    }
}
