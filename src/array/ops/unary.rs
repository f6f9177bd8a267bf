//! Elementwise functions of one array.

use crate::Result;
use crate::array::{Array, Unary, differentiable};
use crate::formula::{Float, Outputs};
use crate::math::Real;

/// The sign of `x`, taken as 1 at zero. Unlike `abs`, `x * sign(x)` then has a gradient of 1 there.
fn sign(x: Float) -> Float {
    Float::from(-1.0).keep_if((-x).is_positive(), 1.0)
}

/// The logistic function. It takes the exponential of `-|x|`, which cannot overflow.
fn sigmoid(x: Float) -> Float {
    let small = (-x * sign(x)).exp();
    small.keep_if((-x).is_positive(), 1.0) / (small + 1.0)
}

/// The hyperbolic tangent. It takes the exponential of `-2|x|`, which cannot overflow.
fn tanh(x: Float) -> Float {
    let small = (x * sign(x) * -2.0).exp();
    let is_near_zero = x.abs().less(0.25.into());

    // Near zero, `1 - small` would lose most of its digits, so the Taylor series is used.
    let near = x.keep_if(is_near_zero, 0.0);
    let series =
        near * (near * near).polynomial(&[1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0]);
    is_near_zero.select(series, sign(x) * (-small + 1.0) / (small + 1.0))
}

#[apply(differentiable!)]
fn unary_abs(out: &mut Outputs, x: Float) {
    out.store("result", [x.abs()]);
}

#[apply(differentiable!)]
fn unary_square(out: &mut Outputs, x: Float) {
    out.store("result", [x * x]);
}

#[apply(differentiable!)]
fn unary_sqrt(out: &mut Outputs, x: Float) {
    out.store("result", [x.sqrt()]);
}

#[apply(differentiable!)]
fn unary_exp(out: &mut Outputs, x: Float) {
    out.store("result", [x.exp()]);
}

#[apply(differentiable!)]
fn unary_log(out: &mut Outputs, x: Float) {
    out.store("result", [x.ln()]);
}

#[apply(differentiable!)]
fn unary_sin(out: &mut Outputs, x: Float) {
    out.store("result", [x.sin_cos().0]);
}

#[apply(differentiable!)]
fn unary_cos(out: &mut Outputs, x: Float) {
    out.store("result", [x.sin_cos().1]);
}

#[apply(differentiable!)]
fn unary_sigmoid(out: &mut Outputs, x: Float) {
    out.store("result", [sigmoid(x)]);
}

#[apply(differentiable!)]
fn unary_tanh(out: &mut Outputs, x: Float) {
    out.store("result", [tanh(x)]);
}

#[apply(differentiable!)]
fn unary_relu(out: &mut Outputs, x: Float) {
    out.store("result", [x.keep_if(!x.at_most(0.0.into()), 0.0).or_nan_of(x)]);
}

#[apply(differentiable!)]
fn unary_clamp(out: &mut Outputs, x: Float, #[uniform] low: Float, #[uniform] high: Float) {
    out.store("result", [x.max(low).min(high)]);
}

pub(in crate::array) fn map(x: &Array, function: Unary) -> Result<Array> {
    let (device, len) = (x.device(), x.len());
    let call = match function {
        Unary::Abs => UnaryAbsArgs { x }.call(device, len),
        Unary::Square => UnarySquareArgs { x }.call(device, len),
        Unary::Sqrt => UnarySqrtArgs { x }.call(device, len),
        Unary::Exp => UnaryExpArgs { x }.call(device, len),
        Unary::Log => UnaryLogArgs { x }.call(device, len),
        Unary::Sin => UnarySinArgs { x }.call(device, len),
        Unary::Cos => UnaryCosArgs { x }.call(device, len),
        Unary::Sigmoid => UnarySigmoidArgs { x }.call(device, len),
        Unary::Tanh => UnaryTanhArgs { x }.call(device, len),
        Unary::Relu => UnaryReluArgs { x }.call(device, len),
        Unary::Clamp(low, high) => UnaryClampArgs { x, low, high }.call(device, len),
    };
    call.run(x.shape())
}
