//! How much of a pixel one face hides, and how that changes with its outline. Every back end runs this.

use crate::math::{Real, Vector2};
use crate::render::rasterize::face::Face;
use crate::render::rasterize::rules::Rules;

/// Clamps the optical depth, `-ln(transmittance)`, so that a product of transmittances never becomes subnormal.
pub(super) const MAX_OPTICAL_DEPTH: f32 = 30.0;

pub(super) struct Coverage<S: Real> {
    pub(super) depth: S,
    pub(super) is_kept: S::Mask,
    /// The share of the pixel that the face leaves clear: the sigmoid of its signed distance over sigma.
    pub(super) transmittance: S,
    /// The slope of `-ln(transmittance)` in the distance without its sign.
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

    /// The gradient of `-ln(transmittance)` to each point of the face's outline, times `weight`.
    #[inline(always)]
    pub(super) fn gradients(
        &self,
        face: &Face<S>,
        pixel: Vector2<S>,
        weight: S,
        rules: &Rules<S>,
    ) -> [Vector2<S>; 4] {
        let [p, q, r, s] = face.outline;
        let ((mut along, mut gap), zero) = (pixel.offset_from_segment(p, q), weight.constant(0.0));
        let mut shares = [-along + 1.0, along, zero, zero];
        macro_rules! consider {
            ($start:ident, $end:ident, $allowed:expr, $shares:expr) => {
                let other;
                (along, other) = pixel.offset_from_segment($start, $end);
                let is_nearer = other.dot(other).less(gap.dot(gap)) & $allowed;
                gap = Vector2::select(is_nearer, other, gap);
                for (share, new) in shares.iter_mut().zip($shares) {
                    *share = S::select(is_nearer, new, *share);
                }
            };
        }
        let always = rules.clips_near | !rules.clips_near;
        consider!(q, r, always, [zero, -along + 1.0, along, zero]);
        consider!(s, r, always, [zero, zero, along, -along + 1.0]);
        consider!(s, p, rules.clips_near, [along, zero, zero, -along + 1.0]);
        let gradient = gap * (weight * self.slope * -2.0);
        [gradient * shares[0], gradient * shares[1], gradient * shares[2], gradient * shares[3]]
    }
}
