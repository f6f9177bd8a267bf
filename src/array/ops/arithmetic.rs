//! Arithmetic with broadcasting.

use std::array::from_fn;

use super::apply;
use crate::array::{Arithmetic, Array, Engine, Op, checked_len, differentiable, forward_only};
use crate::error::ensure;
use crate::formula::{Bool, Float, Int, Outputs, Table, element_index, uniform_group};
use crate::{Error, Result};

/// The most axes left once neighbours that broadcast alike are merged.
const MAX_AXES: usize = 6;

#[apply(differentiable!)]
fn scale_and_offset(out: &mut Outputs, x: Float, #[uniform] scale: Float, #[uniform] offset: Float) {
    out.store("result", [x * scale + offset]);
}

/// One of the four arithmetic operators, as two flags. `is_inverse` turns a sum into a difference, and a product into
/// a quotient.
#[apply(uniform_group!)]
struct Operator {
    is_product: Bool,
    is_inverse: Bool,
}

impl Operator {
    fn of(self, a: Float, b: Float) -> Float {
        let Self { is_product, is_inverse } = self;

        // CUDA computes all four results. Unless this is a division, it divides by 1, since a zero in `b` would make
        // the gradient NaN.
        let quotient = a / (is_product & is_inverse).select(b, 1.0.into());
        is_product.select(is_inverse.select(quotient, a * b), is_inverse.select(a - b, a + b))
    }
}

/// Arithmetic on two arrays with the same number of values, which needs no index arithmetic.
#[apply(differentiable!)]
fn arithmetic_aligned(out: &mut Outputs, a: Float, b: Float, #[uniform] operator: Operator) {
    out.store("result", [operator.of(a, b)]);
}

/// Arithmetic with broadcasting, in which an operand has stride 0 along each axis that it is repeated over. Axes are
/// counted from the last, and `has_outer` says whether another axis lies before each.
#[apply(differentiable!)]
fn arithmetic_broadcast(
    out: &mut Outputs,
    a: Table<Float, 1>,
    b: Table<Float, 1>,
    #[uniform] operator: Operator,
    #[uniform] has_outer: [Bool; MAX_AXES - 1],
    #[uniform] len: [Int; MAX_AXES - 1],
    #[uniform] stride_a: [Int; MAX_AXES],
    #[uniform] stride_b: [Int; MAX_AXES],
) {
    let mut rest = element_index();
    let [mut index_a, mut index_b] = [Int::from(0); 2];
    for axis in 0..MAX_AXES {
        let mut position = rest;
        if let Some(has_outer) = has_outer.get(axis) {
            let (quotient, remainder) = rest.div_rem(len[axis]);
            position = has_outer.select(remainder, rest);
            rest = has_outer.select(quotient, 0.into());
        }
        index_a = index_a + position * stride_a[axis];
        index_b = index_b + position * stride_b[axis];
    }
    out.store("result", [operator.of(a.at(index_a), b.at(index_b))]);
}

/// `x * scale + offset`.
pub(in crate::array) fn affine(x: &Array, scale: f32, offset: f32) -> Result<Array> {
    ScaleAndOffsetArgs { x, scale, offset }.call(x.device(), x.len()).run(x.shape())
}

#[apply(forward_only!)]
fn weighted_sum(out: &mut Outputs, a: Float, b: Float, #[uniform] weight: Float) {
    out.store("result", [a + b * weight]);
}

/// `a + b * weight`, for operands of one shape. Its backward pass is written by hand, so that it can pass the
/// gradient on without copying it.
struct WeightedSum(f32);

impl Op for WeightedSum {
    fn forward(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let (a, b) = (&inputs[0], &inputs[1]);
        Ok(vec![WeightedSumArgs { a, b, weight: self.0 }.call(a.device(), a.len()).run(a.shape())?])
    }

    fn backward(&self, _: &[Array], grads: &[Option<Array>], wanted: &[bool]) -> Result<Vec<Option<Array>>> {
        let weight = self.0;
        let grad_b = match &grads[0] {
            Some(grad) if wanted[1] && weight == 1.0 => Some(grad.clone()),
            Some(grad) if wanted[1] => Some(affine(grad, weight, 0.0)?),
            _ => None,
        };
        Ok(vec![grads[0].clone(), grad_b])
    }
}

/// `a + b * weight`, with broadcasting.
pub(in crate::array) fn add_scaled(a: &Array, b: &Array, weight: f32) -> Result<Array> {
    b.ensure_on("other", a.device())?;
    if a.shape() == b.shape() {
        apply(WeightedSum(weight), &[a, b])
    } else {
        combine(a, Arithmetic::Add, &affine(b, weight, 0.0)?)
    }
}

/// Applies an arithmetic operator to each pair of values, with broadcasting.
pub(in crate::array) fn combine(a: &Array, arithmetic: Arithmetic, b: &Array) -> Result<Array> {
    match arithmetic {
        Arithmetic::Add if a.shape() == b.shape() => return add_scaled(a, b, 1.0),
        Arithmetic::Sub if a.shape() == b.shape() => return add_scaled(a, b, -1.0),
        _ => {}
    }

    b.ensure_on("other", a.device())?;
    let shape = broadcast_shape(a.shape(), b.shape())?;
    let count = checked_len(&shape, a.device())?;
    let operator = OperatorArgs {
        is_product: matches!(arithmetic, Arithmetic::Mul | Arithmetic::Div),
        is_inverse: matches!(arithmetic, Arithmetic::Sub | Arithmetic::Div),
    };
    if a.len() == count && b.len() == count {
        return ArithmeticAlignedArgs { a, b, operator }.call(a.device(), count).run(&shape);
    }

    let axes = merged_axes(a.shape(), b.shape());
    ensure!(axes.len() <= MAX_AXES, "other", "broadcasting alternates over more than {MAX_AXES} axes");
    let strides = |side: usize| from_fn(|index| axes.get(index).map_or(0, |axis| axis.strides[side]));
    let args = ArithmeticBroadcastArgs {
        a,
        b,
        operator,
        has_outer: from_fn(|index| index + 1 < axes.len()),
        len: from_fn(|index| axes.get(index).map_or(1, |axis| axis.len)),
        stride_a: strides(0),
        stride_b: strides(1),
    };
    args.call(a.device(), count).run(&shape)
}

/// The shape to which two shapes broadcast, by NumPy's rules.
pub(crate) fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let lens = paired_axes(a, b).map(|lens| match lens {
        [1, len] | [len, 1] => Ok(len),
        [len, other] if len == other => Ok(len),
        _ => Err(Error::invalid("other", format_args!("shape {b:?} does not broadcast with {a:?}"))),
    });
    lens.rev().collect()
}

/// The lengths of both shapes along each axis, last axis first. The shorter shape is padded with ones.
fn paired_axes<'a>(a: &'a [usize], b: &'a [usize]) -> impl DoubleEndedIterator<Item = [usize; 2]> + 'a {
    let len = |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    (0..a.len().max(b.len())).map(move |back| [len(a, back), len(b, back)])
}

/// An axis of the result, with each operand's stride along it.
struct Axis {
    len: usize,
    strides: [usize; 2],
}

/// The axes of the result, last first, with neighbours that broadcast alike merged into one.
fn merged_axes(a: &[usize], b: &[usize]) -> Vec<Axis> {
    let mut axes = Vec::<Axis>::new();
    // The number of values that each operand has in the axes seen so far.
    let mut sizes = [1, 1];
    for lens in paired_axes(a, b).filter(|lens| *lens != [1, 1]) {
        let len = if lens[0] == 1 { lens[1] } else { lens[0] };
        let strides = [0, 1].map(|side| if lens[side] == 1 { 0 } else { sizes[side] });
        match axes.last_mut() {
            // Both operands step along this axis as if it continued the previous one.
            Some(inner) if inner.strides.map(|stride| stride * inner.len) == strides => inner.len *= len,
            _ => axes.push(Axis { len, strides }),
        }
        sizes = [sizes[0] * lens[0], sizes[1] * lens[1]];
    }
    axes
}
