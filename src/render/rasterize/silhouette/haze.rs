//! How much of a pixel one face hides, and how that changes with its outline. Every back end runs this.

use crate::math::{Real, Vector2};
use crate::render::rasterize::face::Face;
use crate::render::rasterize::rules::Rules;

/// Nothing hides more than all but e to minus this, which keeps products out of the subnormal range.
pub(super) const MOST_HAZE: f32 = 30.0;

pub(super) struct Haze<S: Real> {
    pub(super) depth: S,
    pub(super) is_kept: S::Mask,
    /// The share of the pixel that the face leaves clear: the sigmoid of its signed distance over sigma.
    pub(super) clear: S,
    /// The slope of `-ln(clear)` in the distance without its sign.
    slope: S,
}

impl<S: Real> Haze<S> {
    /// `sharpness` is 1 over sigma.
    #[inline(always)]
    pub(super) fn new(face: &Face<S>, pixel: Vector2<S>, sharpness: S, rules: &Rules<S>) -> Self {
        let sample = face.sample(pixel, rules);
        let odds = (-sample.distance * sharpness).clamp(-MOST_HAZE, MOST_HAZE).exp();
        let clear = (odds + 1.0).recip();
        let slope = odds * clear * S::select(sample.distance.is_positive(), -sharpness, sharpness);
        Self { depth: sample.depth, is_kept: sample.is_kept, clear, slope }
    }

    /// The gradient of `-ln(clear)` to each point of the face's outline, times `weight`.
    #[inline(always)]
    pub(super) fn pulls(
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
        let always = rules.cuts | !rules.cuts;
        consider!(q, r, always, [zero, -along + 1.0, along, zero]);
        consider!(s, r, always, [zero, zero, along, -along + 1.0]);
        consider!(s, p, rules.cuts, [along, zero, zero, -along + 1.0]);
        let pull = gap * (weight * self.slope * -2.0);
        [pull * shares[0], pull * shares[1], pull * shares[2], pull * shares[3]]
    }
}
