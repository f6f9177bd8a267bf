//! Raising each value to one power.

use crate::Result;
use crate::array::{Data, differentiable};
use crate::formula::{Float, Outputs};
use crate::math::Real;

/// The power of a value that is not negative. `at_zero` is that of 0, which has no logarithm.
#[apply(differentiable!)]
fn fractional_power(out: &mut Outputs, x: Float, #[uniform] exponent: Float, #[uniform] at_zero: Float) {
    let is_zero = x.equals(0.0.into());
    let power = (x.keep_if(!is_zero, 1.0).ln() * exponent).exp();
    out.store("result", [is_zero.select(at_zero, power)]);
}

/// Each value to the power of `exponent`, which must be finite.
pub(in crate::array) fn power<A: Data>(data: &A, exponent: f32) -> Result<A> {
    let device = data.location()?;
    let shape = data.shape();
    let ones = || A::from_array(&crate::Array::full(&shape, 1.0, &device)?);
    if exponent.fract() != 0.0 {
        let at_zero = if exponent > 0.0 { 0.0 } else { f32::INFINITY };
        return FractionalPowerArgs { x: data, exponent, at_zero }
            .call(&device, shape.iter().product())
            .run(&shape);
    }

    // A whole power is taken by repeated squaring, which serves negative values too, and is exact for small integers.
    let base = if exponent < 0.0 { ones()?.div(data)? } else { data.share() };
    let times = exponent.abs() as u128;
    let Some(highest_bit) = times.checked_ilog2() else { return ones() };
    let mut power = base.share();
    for bit in (0..highest_bit).rev() {
        power = power.square()?;
        if times >> bit & 1 == 1 {
            power = power.mul(&base)?;
        }
    }
    Ok(power)
}
