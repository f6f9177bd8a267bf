//! The arc tangent as a Taylor series, because WGSL allows its built-in function an error of 5e-4.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::Real;

/// The divisors of the series of `atan(x) / x`, in powers of `x²`.
const SERIES_DIVISORS: [f32; 9] = [1.0, -3.0, 5.0, -7.0, 9.0, -11.0, 13.0, -15.0, 17.0];

/// The angle of the point `(x, y)`, from -pi to pi. At the origin it is 0.
#[inline(always)]
pub(crate) fn atan2<S: Real>(y: S, x: S) -> S {
    // Reflect the point into the first octant. `abs` would not do, since its gradient at zero is zero.
    let is_left = (-x).is_positive();
    let is_below = (-y).is_positive();
    let x = S::select(is_left, -x, x);
    let y = S::select(is_below, -y, y);
    let is_steep = x.less(y);
    let slope = S::select(is_steep, x, y).div_or_zero(S::select(is_steep, y, x));

    // Above tan(pi / 8), the angle is measured from pi / 4, so that the series converges quickly.
    let is_wide = x.constant(SQRT_2 - 1.0).less(slope);
    let small = S::select(is_wide, (slope - 1.0) / (slope + 1.0), slope);
    let square = small * small;
    let mut series = x.constant(0.0);
    for divisor in SERIES_DIVISORS.iter().rev() {
        series = series * square + divisor.recip();
    }
    let angle = small * series + x.constant(FRAC_PI_4).keep_if(is_wide, 0.0);

    // Undo the reflections.
    let angle = S::select(is_steep, -angle + FRAC_PI_2, angle);
    let angle = S::select(is_left, -angle + PI, angle);
    S::select(is_below, -angle, angle)
}
