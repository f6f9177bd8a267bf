//! Trigonometry as Taylor series, because WGSL allows its built-in functions an error of 5e-4.

use std::f32::consts::{FRAC_2_PI, TAU};

use super::Float;
use crate::math::{Real, atan2};

impl Float {
    /// Evaluates a polynomial at this value by Horner's rule. The constant term comes first.
    pub(crate) fn polynomial(self, coefficients: &[f32]) -> Self {
        coefficients.iter().rfold(Self::from(0.0), |sum, &coefficient| sum * self + coefficient)
    }

    /// The sine and the cosine of an angle in radians.
    pub(crate) fn sin_cos(self) -> (Self, Self) {
        /// Pi / 2 in three parts. The first two have few enough bits for their products to be exact.
        const QUARTER_TURN: [f32; 3] = [201.0 / 128.0, 2029.0 / 4_194_304.0, 7.549_79e-8];
        /// Larger angles first lose their whole turns, which keeps those products exact.
        const LARGE_ANGLE: f32 = 1024.0;

        // Cody-Waite range reduction leaves a rest between -pi / 4 and pi / 4.
        let angle = self.abs().less(LARGE_ANGLE.into()).select(self, self.without_whole_turns());
        let quarter_turns = (angle * FRAC_2_PI).round();
        let mut rest = angle;
        for part in QUARTER_TURN {
            rest = rest - quarter_turns * part;
        }

        let square = rest * rest;
        let sin = rest * square.polynomial(&[1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0]);
        let cos =
            square.polynomial(&[1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0, -1.0 / 3_628_800.0]);

        // Rotate the result by the quarter turns that were removed, of which only the two lowest bits matter.
        let is_odd = |whole: Self| (whole - (whole * 0.5).floor() * 2.0).is_positive();
        let adds_quarter = is_odd(quarter_turns);
        let adds_half = is_odd((quarter_turns * 0.5).floor());
        let (sin, cos) = (adds_quarter.select(cos, sin), adds_quarter.select(-sin, cos));
        (adds_half.select(-sin, sin), adds_half.select(-cos, cos))
    }

    /// An equivalent angle within a few turns of zero, accurate to about 1e-6 for any angle below 1e18.
    ///
    /// The angle is split exactly into a fraction, a number of radians and a number of 2³⁰ radians. An integer
    /// product turns each whole number into steps of 2⁻³² turns, and its overflow drops the whole turns.
    fn without_whole_turns(self) -> Self {
        const HIGH_UNIT: f32 = (1 << 30) as f32;
        const RADIANS_PER_STEP: f32 = TAU / (1u64 << 32) as f32;
        // The steps in 1 and in 2³⁰ radians, less whole turns, each as a whole number and a fraction.
        const STEPS: [(u32, f32); 2] = [(683_565_276, -0.423_568_4), (3_840_164_179, -0.375_939)];

        let high = (self * HIGH_UNIT.recip()).round();
        let below = self - high * HIGH_UNIT;
        let wholes = [below.round(), high.clamp(-HIGH_UNIT, HIGH_UNIT).detach()];

        let mut angle = below - wholes[0];
        for (count, (whole, fraction)) in wholes.into_iter().zip(STEPS) {
            let steps = count.to_int().wrapping_mul(whole).to_float() + count * fraction;
            angle = angle + steps * RADIANS_PER_STEP;
        }
        angle
    }

    /// The angle of the point `(x, self)`, from -pi to pi. At the origin it is 0.
    pub(crate) fn atan2(self, x: Self) -> Self {
        atan2(self, x).or_nan_of(self)
    }
}
