//! Trigonometry as series, because WGSL allows its own functions an error of 5e-4.

use std::f32::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2, TAU};

use super::Float;
use crate::math::Real;

impl Float {
    /// The polynomial with these coefficients, constant term first.
    pub(crate) fn polynomial(self, coefficients: &[f32]) -> Self {
        coefficients.iter().rfold(Self::from(0.0), |sum, &coefficient| sum * self + coefficient)
    }

    pub(crate) fn sin_cos(self) -> (Self, Self) {
        // Pi / 2 in three parts, the first two short enough for their products to be exact.
        const QUARTER_TURN: [f32; 3] = [201.0 / 128.0, 2029.0 / 4_194_304.0, 7.549_79e-8];
        let angle = self.abs().less(1024.0.into()).select(self, self.unwound());
        let turns = (angle * FRAC_2_PI).round();
        let rest = QUARTER_TURN.into_iter().fold(angle, |rest, part| rest - turns * part);
        let square = rest * rest;
        let sin = rest * square.polynomial(&[1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0]);
        let cos =
            square.polynomial(&[1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0, -1.0 / 3_628_800.0]);

        let is_odd = |whole: Self| (whole - (whole * 0.5).floor() * 2.0).is_positive();
        let (quarter, half) = (is_odd(turns), is_odd((turns * 0.5).floor()));
        let (sin, cos) = (quarter.select(cos, sin), quarter.select(-sin, cos));
        (half.select(-sin, sin), half.select(-cos, cos))
    }

    /// The same direction within a few turns of zero, to about 1e-6 for any angle below 1e18.
    ///
    /// The angle is split exactly into a fraction and two whole numbers. Each of those is turned into 2³²ths of
    /// a turn by a product of integers, whose overflow drops the whole turns.
    fn unwound(self) -> Self {
        const HIGH_UNIT: f32 = (1 << 30) as f32;
        const RADIANS_PER_STEP: f32 = TAU / (1u64 << 32) as f32;
        // The steps in 1 and in 2³⁰ radians, less whole turns, each as a whole number and a fraction.
        const STEPS: [(u32, f32); 2] = [(683_565_276, -0.423_568_4), (3_840_164_179, -0.375_939)];
        let high = (self * HIGH_UNIT.recip()).round();
        let below = self - high * HIGH_UNIT;
        let wholes = [below.round(), high.clamp(-HIGH_UNIT, HIGH_UNIT).detach()];
        wholes.into_iter().zip(STEPS).fold(below - wholes[0], |angle, (count, (whole, fraction))| {
            angle + (count.to_int().wrapping_mul(whole).to_float() + count * fraction) * RADIANS_PER_STEP
        })
    }

    /// The angle of the point `(x, self)`, from -pi to pi. At the origin it is 0.
    pub(crate) fn atan2(self, x: Self) -> Self {
        // Not `abs`, whose slope at zero is zero.
        let (is_left, is_below) = ((-x).is_positive(), (-self).is_positive());
        let (x, y) = (is_left.select(-x, x), is_below.select(-self, self));
        let is_steep = x.less(y);
        let slope = is_steep.select(x, y).div_or_zero(is_steep.select(y, x));
        let is_wide = Self::from(SQRT_2 - 1.0).less(slope);
        let small = is_wide.select((slope - 1.0) / (slope + 1.0), slope);
        let series = [1.0, -3.0, 5.0, -7.0, 9.0, -11.0, 13.0, -15.0, 17.0].map(f32::recip);
        let angle = small * (small * small).polynomial(&series) + Self::from(FRAC_PI_4).keep_if(is_wide, 0.0);
        let angle = is_steep.select(-angle + FRAC_PI_2, angle);
        let angle = is_left.select(-angle + PI, angle);
        is_below.select(-angle, angle).or_nan_of(y)
    }
}
