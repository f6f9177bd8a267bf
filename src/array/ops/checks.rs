//! Checks of an array's values that run on a GPU, so that only one number is read back and not the whole array.

use crate::Result;
use crate::array::{Array, forward_only};
use crate::formula::{Bool, Float, Int, Outputs};
use crate::math::Real;

/// Counts the indices that are neither -1 nor from 0 to below `len`.
#[apply(forward_only!)]
fn count_outside(out: &mut Outputs, indices: Int, #[uniform] len: Int) {
    let is_inside = Int::from(-2).less(indices) & indices.less(len);
    count(out, !is_inside);
}

/// Counts the floats that are NaN or infinite. It reads their bits as integers, because WGSL compilers may assume
/// that there is no NaN.
#[apply(forward_only!)]
fn count_non_finite(out: &mut Outputs, bits: Int) {
    // Subtracting 2³¹ from a negative integer clears its sign bit.
    let magnitude = bits.less(0).select(bits - i32::MAX - 1, bits);
    count(out, !magnitude.less(f32::INFINITY.to_bits().cast_signed()));
}

/// Adds 1 to the formula's only output value if `found` is true.
fn count(out: &mut Outputs, found: Bool) {
    out.accumulate("total", &[(0.into(), [Float::from(1.0).keep_if(found, 0.0)])]);
}

/// Whether any index is below -1 or not below `len`.
pub(in crate::array) fn any_outside(indices: &Array, len: usize) -> Result<bool> {
    let total: Array = CountOutsideArgs { indices, len }.call(indices.device(), indices.len()).run(&[])?;
    Ok(total.item()? > 0.0)
}

/// Whether any value is NaN or infinite.
pub(in crate::array) fn any_non_finite(values: &Array) -> Result<bool> {
    let total: Array =
        CountNonFiniteArgs { bits: &values.bits() }.call(values.device(), values.len()).run(&[])?;
    Ok(total.item()? > 0.0)
}
