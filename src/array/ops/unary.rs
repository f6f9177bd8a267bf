//! Functions of each value.

use crate::Result;
use crate::array::{Array, Unary};
use crate::formula::{Float, Recorder, formula};
use crate::math::Real;

fn each(f: &mut Recorder, function: impl FnOnce(Float) -> Float) {
    let [x] = f.input("x");
    f.output("result", [function(x)]);
}

/// The sign of `x`, as 1 at zero so that the slope there survives.
fn sign(x: Float) -> Float {
    Float::from(-1.0).keep_if((-x).is_positive(), 1.0)
}

/// Both are written with the exponential of a number that is not positive, which cannot overflow.
fn sigmoid(x: Float) -> Float {
    let small = (-x * sign(x)).exp();
    small.keep_if((-x).is_positive(), 1.0) / (small + 1.0)
}

fn tanh(x: Float) -> Float {
    let (small, is_near_zero) = ((x * sign(x) * -2.0).exp(), x.abs().less(0.25.into()));
    // Near zero, the difference below would lose most of its digits.
    let near = x.keep_if(is_near_zero, 0.0);
    let series =
        near * (near * near).polynomial(&[1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0]);
    is_near_zero.select(series, sign(x) * (-small + 1.0) / (small + 1.0))
}

formula! { static ABS = differentiable("unary_abs", |f| each(f, Real::abs)); }
formula! { static SQUARE = differentiable("unary_square", |f| each(f, |x| x * x)); }
formula! { static SQRT = differentiable("unary_sqrt", |f| each(f, Real::sqrt)); }
formula! { static EXP = differentiable("unary_exp", |f| each(f, Float::exp)); }
formula! { static LOG = differentiable("unary_log", |f| each(f, Float::ln)); }
formula! { static SIN = differentiable("unary_sin", |f| each(f, |x| x.sin_cos().0)); }
formula! { static COS = differentiable("unary_cos", |f| each(f, |x| x.sin_cos().1)); }
formula! { static SIGMOID = differentiable("unary_sigmoid", |f| each(f, sigmoid)); }
formula! { static TANH = differentiable("unary_tanh", |f| each(f, tanh)); }
formula! { static RELU = differentiable("unary_relu", |f| each(f, |x| x.keep_if(!x.at_most(0.0.into()), 0.0).or_nan_of(x))); }

formula! {
    static CLAMP = differentiable("unary_clamp", |f| {
        let (low, high) = (f.uniform("low"), f.uniform("high"));
        each(f, |x| x.max(low).min(high));
    });
}

pub(in crate::array) fn map(x: &Array, function: Unary) -> Result<Array> {
    let formula = match function {
        Unary::Abs => &ABS,
        Unary::Square => &SQUARE,
        Unary::Sqrt => &SQRT,
        Unary::Exp => &EXP,
        Unary::Log => &LOG,
        Unary::Sin => &SIN,
        Unary::Cos => &COS,
        Unary::Sigmoid => &SIGMOID,
        Unary::Tanh => &TANH,
        Unary::Relu => &RELU,
        Unary::Clamp(..) => &CLAMP,
    };
    let mut call = formula.call(x.device(), x.len()).data("x", x);
    if let Unary::Clamp(low, high) = function {
        call = call.float("low", low).float("high", high);
    }
    call.run(x.shape())
}
