//! Arithmetic with broadcasting.

use super::apply;
use crate::array::{Arithmetic, Array, Engine, Op, checked_len};
use crate::error::ensure;
use crate::formula::{Float, Int, Recorder, formula};
use crate::{Error, Result};

/// The most axes left once neighbours that broadcast alike are merged.
const MAX_AXES: usize = 6;
const AXIS_FLAGS: [&str; MAX_AXES - 1] =
    ["over_1_axis", "over_2_axes", "over_3_axes", "over_4_axes", "over_5_axes"];

formula! {
    static AFFINE = differentiable("affine", |f| {
        let [x] = f.input::<Float, 1>("x");
        let (scale, offset) = (f.uniform::<Float>("scale"), f.uniform::<Float>("offset"));
        f.output("result", [x * scale + offset]);
    });
}

formula! {
    static ALIGNED = differentiable("arithmetic_aligned", |f| {
        let ([a], [b]) = (f.input("a"), f.input("b"));
        output_arithmetic(f, a, b);
    });
}

formula! {
    static BROADCAST = differentiable("arithmetic_broadcast", |f| {
        let (mut rest, mut at_a, mut at_b) = (f.element(), Int::from(0), Int::from(0));
        for axis in 0..MAX_AXES {
            let (outer, position) = match AXIS_FLAGS.get(axis) {
                Some(flag) => {
                    let (more, (outer, position)) = (f.flag(flag), rest.div_rem(f.uniform(&format!("len_{axis}"))));
                    (more.select(outer, 0.into()), more.select(position, rest))
                }
                None => (rest, rest),
            };
            at_a = at_a + position * f.uniform::<Int>(&format!("stride_a_{axis}"));
            at_b = at_b + position * f.uniform::<Int>(&format!("stride_b_{axis}"));
            rest = outer;
        }
        let (a, b) = (f.table("a").at(at_a), f.table("b").at(at_b));
        output_arithmetic(f, a, b);
    });
}

fn output_arithmetic(f: &mut Recorder, a: Float, b: Float) {
    let (product, inverse) = (f.flag("product"), f.flag("inverse"));
    // CUDA evaluates every branch, where dividing by an unrelated `b` could spoil the gradient.
    let quotient = a / (product & inverse).select(b, 1.0.into());
    f.output("result", [product.select(inverse.select(quotient, a * b), inverse.select(a - b, a + b))]);
}

pub(in crate::array) fn affine(x: &Array, scale: f32, offset: f32) -> Result<Array> {
    AFFINE.call(x.device(), x.len()).data("x", x).float("scale", scale).float("offset", offset).run(x.shape())
}

formula! {
    static WEIGHTED_SUM = forward_only("weighted_sum", |f| {
        let ([a], [b], weight) = (f.input::<Float, 1>("a"), f.input::<Float, 1>("b"), f.uniform::<Float>("weight"));
        f.output("result", [a + b * weight]);
    });
}

/// `a + b * weight`, of one shape. It is an op of its own because it passes gradients on without copying them.
struct WeightedSum(f32);

impl Op for WeightedSum {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let call = WEIGHTED_SUM.call(inputs[0].device(), inputs[0].len()).float("weight", self.0);
        Ok(vec![call.constant("a", &inputs[0]).constant("b", &inputs[1]).run(inputs[0].shape())?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], wanted: &[bool]) -> Result<Vec<Option<Array>>> {
        let scaled = |grad: &Array| if self.0 == 1.0 { Ok(grad.clone()) } else { affine(grad, self.0, 0.0) };
        Ok(vec![grads[0].clone(), grads[0].as_ref().filter(|_| wanted[1]).map(scaled).transpose()?])
    }
}

pub(in crate::array) fn add_scaled(a: &Array, b: &Array, weight: f32) -> Result<Array> {
    b.ensure_on("other", a.device())?;
    if a.shape() == b.shape() {
        apply(WeightedSum(weight), &[a, b])
    } else {
        combine(a, Arithmetic::Add, &affine(b, weight, 0.0)?)
    }
}

pub(in crate::array) fn combine(a: &Array, arithmetic: Arithmetic, b: &Array) -> Result<Array> {
    match arithmetic {
        Arithmetic::Add if a.shape() == b.shape() => return add_scaled(a, b, 1.0),
        Arithmetic::Sub if a.shape() == b.shape() => return add_scaled(a, b, -1.0),
        _ => {}
    }
    b.ensure_on("other", a.device())?;
    let shape = broadcast_shape(a.shape(), b.shape())?;
    let count = checked_len(&shape, a.device())?;
    let mut call = ALIGNED.call(a.device(), count);
    if a.len() != count || b.len() != count {
        let axes = merged_axes(a.shape(), b.shape());
        ensure!(axes.len() <= MAX_AXES, "other", "broadcasting alternates over more than {MAX_AXES} axes");
        call = BROADCAST.call(a.device(), count);
        for (index, flag) in AXIS_FLAGS.into_iter().enumerate() {
            let len = axes.get(index).map_or(1, |axis| axis.len);
            call = call.flag(flag, index + 1 < axes.len()).int(&format!("len_{index}"), len);
        }
        for (index, Axis { strides, .. }) in axes.into_iter().enumerate() {
            call = call
                .int(&format!("stride_a_{index}"), strides[0])
                .int(&format!("stride_b_{index}"), strides[1]);
        }
    }
    call.data("a", a)
        .data("b", b)
        .flag("product", matches!(arithmetic, Arithmetic::Mul | Arithmetic::Div))
        .flag("inverse", matches!(arithmetic, Arithmetic::Sub | Arithmetic::Div))
        .run(&shape)
}

pub(crate) fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let lens = paired_axes(a, b).map(|lens| match lens {
        [1, len] | [len, 1] => Ok(len),
        [len, other] if len == other => Ok(len),
        _ => Err(Error::invalid("other", format_args!("shape {b:?} does not broadcast with {a:?}"))),
    });
    lens.rev().collect()
}

/// The lengths of both shapes along each axis, last axis first.
fn paired_axes<'a>(a: &'a [usize], b: &'a [usize]) -> impl DoubleEndedIterator<Item = [usize; 2]> + 'a {
    let len = |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    (0..a.len().max(b.len())).map(move |back| [len(a, back), len(b, back)])
}

struct Axis {
    len: usize,
    strides: [usize; 2],
}

/// The axes of the result, last first, with neighbours that broadcast alike merged into one.
fn merged_axes(a: &[usize], b: &[usize]) -> Vec<Axis> {
    let (mut axes, mut sizes) = (Vec::<Axis>::new(), [1, 1]);
    for lens in paired_axes(a, b).filter(|lens| *lens != [1, 1]) {
        let len = if lens[0] == 1 { lens[1] } else { lens[0] };
        let strides = [0, 1].map(|side| if lens[side] == 1 { 0 } else { sizes[side] });
        match axes.last_mut() {
            Some(inner) if inner.strides.map(|stride| stride * inner.len) == strides => inner.len *= len,
            _ => axes.push(Axis { len, strides }),
        }
        sizes = [sizes[0] * lens[0], sizes[1] * lens[1]];
    }
    axes
}
