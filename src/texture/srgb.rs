//! The sRGB transfer function, for formulas and for arrays.

use crate::Result;
use crate::array::{Data, differentiable};
use crate::formula::{Bool, Float, Outputs};
use crate::math::{Real, srgb};

fn power(base: Float, exponent: f32) -> Float {
    (base.ln() * exponent).exp()
}

pub(super) fn to_linear(value: Float) -> Float {
    srgb::decode(value, power)
}

pub(super) fn from_linear(value: Float) -> Float {
    srgb::encode(value, power)
}

#[apply(differentiable!)]
fn convert_srgb(out: &mut Outputs, values: Float, #[uniform] decodes: Bool) {
    out.store("converted", [decodes.select(to_linear(values), from_linear(values))]);
}

/// Converts sRGB `colors` to linear light, applies `operation`, and converts its result back.
pub(super) fn in_linear_light<A: Data>(colors: &A, operation: impl FnOnce(&A) -> Result<A>) -> Result<A> {
    let convert = |values: &A, decodes: bool| {
        let shape = values.shape();
        ConvertSrgbArgs { values, decodes }.call(&values.location()?, shape.iter().product()).run(&shape)
    };
    convert(&operation(&convert(colors, true)?)?, false)
}
