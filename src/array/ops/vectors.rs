//! Functions of the vectors along the last axis.

use super::{broadcast_shape, broadcast_to};
use crate::Result;
use crate::array::{Data, differentiable};
use crate::error::ensure;
use crate::formula::{Float, Outputs};
use crate::math::Vector3;

#[apply(differentiable!)]
fn normalize(out: &mut Outputs, vectors: [Float; 3]) {
    out.store("unit_vectors", Vector3::from(vectors).normalized().to_array());
}

#[apply(differentiable!)]
fn cross_products(out: &mut Outputs, left: [Float; 3], right: [Float; 3]) {
    out.store("products", Vector3::from(left).cross(right.into()).to_array());
}

/// Scales each vector to length 1, and leaves a zero vector as it is.
pub(in crate::array) fn unit_vectors<A: Data>(vectors: &A) -> Result<A> {
    let shape = vectors.shape();
    ensure!(!shape.is_empty(), "array", "has no axis to normalize along");
    let last = shape.len() - 1;
    let count = shape[..last].iter().product();
    match shape[last] {
        0 => return Ok(vectors.share()),
        3 => return NormalizeArgs { vectors }.call(&vectors.location()?, count).run(&shape),
        _ => {}
    }

    // Dividing by the largest magnitude first keeps the squares from overflowing or vanishing.
    let column = [&shape[..last], &[1]].concat();
    let largest = vectors.detach().abs()?.max_axis(last)?.reshape(&column)?;
    let is_zero = largest.equal(0.0)?;
    let scaled = vectors.div(&largest.add(&is_zero)?)?;
    let squared_lengths = scaled.square()?.sum_axis(last)?.reshape(&column)?;
    is_zero.select(0.0, &scaled.div(&squared_lengths.add(&is_zero)?.sqrt()?)?)
}

/// The cross products of vectors of three values, with broadcasting over the other axes.
pub(in crate::array) fn cross<A: Data>(left: &A, right: &A) -> Result<A> {
    for (argument, shape) in [("array", left.shape()), ("other", right.shape())] {
        ensure!(shape.last() == Some(&3), argument, "expected shape [..., 3], got {shape:?}");
    }
    let device = left.location()?;
    right.ensure_on("other", &device)?;

    let shape = broadcast_shape(&left.shape(), &right.shape())?;
    let args = CrossProductsArgs { left: &broadcast_to(left, &shape)?, right: &broadcast_to(right, &shape)? };
    args.call(&device, shape.iter().product::<usize>() / 3).run(&shape)
}
