//! Checks of values on a GPU, which read back one number in place of the array.

use crate::Result;
use crate::array::Array;
use crate::formula::{Bool, Float, Int, Recorder, formula};
use crate::math::Real;

formula! {
    static COUNT_OUTSIDE = forward_only("count_outside", |f| {
        let [index] = f.input::<Int, 1>("values");
        let inside = Int::from(-2).less(index) & index.less(f.uniform::<Int>("len"));
        count(f, !inside);
    });
}

formula! {
    static COUNT_NON_FINITE = forward_only("count_non_finite", |f| {
        // The floats' bits are read as integers, because WGSL compilers may assume there is no NaN.
        let [bits] = f.input::<Int, 1>("values");
        let magnitude = bits.less(0).select(bits - i32::MAX - 1, bits);
        count(f, !magnitude.less(f32::INFINITY.to_bits().cast_signed()));
    });
}

fn count(f: &mut Recorder, found: Bool) {
    f.accumulate("total", &[(0.into(), [Float::from(1.0).keep_if(found, 0.0)])]);
}

/// Whether any index is below -1 or not below `len`.
pub(in crate::array) fn any_outside(indices: &Array, len: usize) -> Result<bool> {
    let call = COUNT_OUTSIDE.call::<Array>(indices.device(), indices.len());
    Ok(call.constant("values", indices).int("len", len).run(&[])?.item()? > 0.0)
}

pub(in crate::array) fn any_non_finite(values: &Array) -> Result<bool> {
    let bits = Array { dtype: crate::DType::I32, ..values.detach() };
    let call = COUNT_NON_FINITE.call::<Array>(values.device(), values.len());
    Ok(call.constant("values", &bits).run(&[])?.item()? > 0.0)
}
