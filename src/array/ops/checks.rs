//! Checks of an array's values that run on a GPU, so that at most one number is read back and not the whole array.

use crate::array::{Array, forward_only};
use crate::device::{Arg, Gpu};
use crate::formula::{Bool, Float, Int, Outputs, Shared, kernel, kernel_module};
use crate::math::Real;
use crate::{Error, Result};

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

/// The kernel that raises an alarm to `code` if some word, with only the bits of `mask` kept, is not below `limit`.
#[apply(kernel_module!)]
fn raise_alarm(shared: &mut Shared, mask: Int, limit: Int, code: Int) {}

kernel!(static RAISE_ALARM = RaiseAlarmArgs, "raise_alarm", 256, ["raise_alarm"]);

/// Makes the next wait fail with `error` if any of these floats is NaN or infinite.
pub(crate) fn defer_finite_check(gpu: &dyn Gpu, values: &Array, error: Error) -> Result<()> {
    let magnitude = i32::MAX as usize;
    defer(gpu, values, magnitude, f32::INFINITY.to_bits() as usize, error)
}

/// Makes the next wait fail with `error` unless all of these integers are from 0 to below `len`.
pub(crate) fn defer_index_check(gpu: &dyn Gpu, indices: &Array, len: usize, error: Error) -> Result<()> {
    defer(gpu, indices, u32::MAX as usize, len, error)
}

fn defer(gpu: &dyn Gpu, values: &Array, mask: usize, limit: usize, error: Error) -> Result<()> {
    values.device().defer_check(gpu, error, |alarm, code| {
        let params = RaiseAlarmArgs { mask, limit, code }.params();
        for band in gpu.features().bands(values.len(), 1, 1) {
            RAISE_ALARM.launch(
                gpu,
                band.len(),
                &[Arg::read(values.buffer()).rows(&band, 1), alarm.clone()],
                &params,
            )?;
        }
        Ok(())
    })
}
