//! Functions that the standard library computes with calls or branches, which would stop SIMD.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts, for Cody and Waite's range reduction. The first has so few bits that its product with an exponent
/// is exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// Rounds down a number in the range of `i32`.
#[inline(always)]
pub(crate) fn floor_to_int(value: f64) -> i32 {
    // Adding this leaves a whole number's two's complement in the low bits.
    const SHIFT: f64 = (3u64 << 51) as f64;
    (value.floor() + SHIFT).to_bits() as i32
}

/// Computes e to the power `x` as `2^doublings * exp(rest)`, where `rest` is small enough for a short Taylor series.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves that in the low bits.
    const SHIFT: f32 = (3 << 22) as f32;

    // Beyond these bounds, the result is already 0 or infinite.
    let x = x.clamp(-104.0, 89.0);
    let shifted = x * LOG2_E + SHIFT;
    let doublings = shifted - SHIFT;
    let rest = x - doublings * LN_2[0] - doublings * LN_2[1];

    // Estrin's scheme adds the terms in pairs, so that they do not all wait on one another. The arguments of `pair` are
    // the factorials that divide its two terms.
    let square = rest * rest;
    let pair = |even: f32, odd: f32| 1.0 / even + rest * (1.0 / odd);
    let tail = pair(2.0, 6.0) + square * pair(24.0, 120.0) + square * square * pair(720.0, 5040.0);
    let series = 1.0 + (rest + square * tail);

    // The power of two is applied in two halves, since the whole of it may be out of range.
    let exponent = shifted.to_bits().wrapping_sub(SHIFT.to_bits()).cast_signed();
    series * power_of_two(exponent >> 1) * power_of_two(exponent.wrapping_sub(exponent >> 1))
}

/// Computes the natural logarithm from the float's exponent and a series in its mantissa.
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    // A subnormal number is first scaled into the normal range.
    let (normal, shift) = if x < f32::MIN_POSITIVE { (x * power_of_two(24), 24) } else { (x, 0) };
    // x = mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2).
    let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> MANTISSA_BITS;
    let mantissa = f32::from_bits(normal.to_bits().wrapping_sub(exponent.cast_unsigned() << MANTISSA_BITS));

    // ln(mantissa) = 2 atanh(ratio), whose series is summed by Horner's method.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 0.0;
    for odd in [9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 2.0 / odd;
    }
    let exponent = (exponent - shift) as f32;
    let finite = exponent * LN_2[0] + (ratio * series + exponent * LN_2[1]);

    // The square root gives the other special cases: NaN for a negative number or NaN, and infinity for infinity.
    let special = if x == 0.0 { f32::NEG_INFINITY } else { x.sqrt() };
    if x > 0.0 && x < f32::INFINITY { finite } else { special }
}

/// Builds `2^exponent` from its bits. The exponent must be that of a normal number.
#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(exponent.wrapping_add(127).cast_unsigned() << MANTISSA_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn match_the_standard_library_over_all_floats() {
        let specials = [0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY];
        for x in (0..=u32::MAX).step_by(9973).map(f32::from_bits).chain(specials) {
            for (got, want) in [(exp(x), f64::from(x).exp() as f32), (ln(x), f64::from(x).ln() as f32)] {
                let close = (got - want).abs() <= 3.0 * f32::EPSILON * want.abs() + 2e-45;
                assert!(close || got == want || (got.is_nan() && want.is_nan()), "{x}: {got} for {want}");
            }
        }
    }
}
