//! The sRGB transfer function (IEC 61966-2-1). The library's colours are sRGB values, as in image files, and glTF's
//! factors and vertex colours are linear.

use super::Real;

const GAMMA: f32 = 2.4;
const OFFSET: f32 = 0.055;
/// Near black the curve is a straight line of this slope.
const TOE_SLOPE: f32 = 12.92;
/// The sRGB value at which that line ends.
const TOE_END: f32 = 0.04045;

/// Converts an sRGB value to linear light.
pub(crate) fn to_linear(value: f32) -> f32 {
    decode(value, f32::powf)
}

/// Converts linear light to an sRGB value.
pub(crate) fn from_linear(value: f32) -> f32 {
    encode(value, f32::powf)
}

/// [`to_linear`] for any kind of number. `power` is only given positive bases.
pub(crate) fn decode<S: Real>(value: S, power: fn(S, f32) -> S) -> S {
    let toe_end = value.constant(TOE_END);
    let curve = power((value.max(toe_end) + OFFSET) / value.constant(1.0 + OFFSET), GAMMA);
    S::select(value.at_most(toe_end), value * TOE_SLOPE.recip(), curve)
}

/// [`from_linear`] for any kind of number. `power` is only given positive bases.
pub(crate) fn encode<S: Real>(value: S, power: fn(S, f32) -> S) -> S {
    let toe_end = value.constant(TOE_END / TOE_SLOPE);
    // The curve is written relative to 1, so that white stays exactly white.
    let curve = (power(value.max(toe_end), GAMMA.recip()) - 1.0) * (1.0 + OFFSET) + 1.0;
    S::select(value.at_most(toe_end), value * TOE_SLOPE, curve)
}
