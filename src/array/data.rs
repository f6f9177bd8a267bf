//! [`Data`], the trait that arrays and `tch` tensors share, and its implementation for [`Array`].

use std::fmt::Debug;

use super::ops::{self, ComparisonArgs, Extreme};
use super::{Arithmetic, Array, DType, Engine, Param, Unary};
use crate::error::ensure;
use crate::{Device, Error, Result};

/// Keeps other crates from implementing [`Element`](super::Element).
pub trait Sealed {}

/// Declares methods of [`Data`] that apply a function to each value.
macro_rules! unary {
    ($($(#[$doc:meta])+ $name:ident: $function:ident;)+) => {$(
        $(#[$doc])+
        fn $name(&self) -> Result<Self> {
            self.mapped(Unary::$function)
        }
    )+};
}

/// Declares methods of [`Data`] that compare each value with those of another array, or with a number.
macro_rules! comparisons {
    ($($name:ident, $symbol:literal: $comparison:expr;)+) => {$(
        #[doc = concat!("A [mask](Self#masks) that is 1 where `self ", $symbol, " other`.")]
        fn $name(&self, other: impl Into<Param<Self>>) -> Result<Self> {
            ops::compare(self, $comparison, &other.into().on(&self.location()?)?)
        }
    )+};
}

/// An [`Array`] or, with the `torch` feature, a `tch::Tensor`.
///
/// Containers, ops and shaders are generic over this trait. Its methods are the small vocabulary
/// that losses and custom shaders need, and all have gradients. Arithmetic broadcasts as in NumPy.
///
/// Only this crate implements it. Its hidden supertrait is not part of the API, and may change.
///
/// ```
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// let points = Array::from_rows(&[[3.0, 4.0, 0.0], [0.0, 0.0, 2.0]], &device)?;
/// let lengths = points.square()?.sum_axis(1)?.sqrt()?;
/// assert_eq!(lengths.to_vec::<f32>()?, [5.0, 2.0]);
///
/// // The row of shape `[3]` is broadcast over both points.
/// let moved = points.add(&Array::from_slice(&[1.0, 0.0, 0.0], &[3], &device)?)?;
/// assert_eq!(moved.to_rows::<f32, 3>()?, [[4.0, 4.0, 0.0], [1.0, 0.0, 2.0]]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Masks
///
/// A comparison takes an array or a number, and gives floats that are 1 where it holds and 0 elsewhere, as they are
/// beside a NaN. It accepts integers too, and has no gradient. Multiply by a mask, take its mean, or
/// [`select`](Self::select) with it:
///
/// ```
/// use ferro3d::prelude::*;
///
/// let depths = Array::from_slice(&[2.0, -1.0, 3.0, -1.0], &[4], &Device::cpu())?;
/// let is_covered = depths.greater(0.0)?;
/// assert_eq!(is_covered.mean()?.item()?, 0.5);
/// assert_eq!(is_covered.select(&depths, 9.0)?.to_vec::<f32>()?, [2.0, 9.0, 3.0, 9.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// `tch::Tensor` has methods of its own with some of these names. On a tensor, write `Data::greater(&tensor, 0.0)`.
///
/// # Errors
///
/// Arithmetic fails if its operands are on different devices, if their shapes do not broadcast, or if it is given an
/// [`Array`] of integers. Any method that makes new values can also fail because the device is out of memory or
/// reports a failure. Each method lists only its other errors.
pub trait Data: Engine + Debug + Send + 'static {
    /// The length of each axis.
    fn shape(&self) -> Vec<usize>;

    /// The device that holds the values. This is for generic code: on a concrete type, Rust finds that type's own
    /// `device` method first.
    fn device(&self) -> Result<Device> {
        self.location()
    }

    /// Another handle to the same values and history.
    fn share(&self) -> Self;

    /// Another handle to the same values, through which no gradient passes.
    fn detach(&self) -> Self;

    /// The values as an [`Array`] of `F32` or `I32`, without history. A tensor, or an array that borrows another
    /// library's memory, is copied, as it may later be edited in place.
    fn to_array(&self) -> Result<Array>;

    /// The values of `array`, without history. A tensor is a copy, with `Int64` for indices, and
    /// is on the CPU if the array is on wgpu.
    fn from_array(array: &Array) -> Result<Self>;

    /// Converts floats to another type of float, rounding to the nearest. Gradients pass through.
    ///
    /// # Errors
    ///
    /// Fails if it would convert between integers and floats.
    fn cast(&self, dtype: DType) -> Result<Self> {
        let own = self.element_type();
        ensure!((own == DType::I32) == (dtype == DType::I32), "dtype", "{own:?} cannot become {dtype:?}");
        if dtype == DType::I32 { Ok(self.share()) } else { self.recast(dtype) }
    }

    /// `self * scale + offset`.
    fn affine(&self, scale: f32, offset: f32) -> Result<Self>;

    /// `self + other`.
    fn add(&self, other: &Self) -> Result<Self> {
        combine(self, Arithmetic::Add, other)
    }

    /// `self - other`.
    fn sub(&self, other: &Self) -> Result<Self> {
        combine(self, Arithmetic::Sub, other)
    }

    /// `self * other`, value by value.
    fn mul(&self, other: &Self) -> Result<Self> {
        combine(self, Arithmetic::Mul, other)
    }

    /// `self / other`, value by value.
    fn div(&self, other: &Self) -> Result<Self> {
        combine(self, Arithmetic::Div, other)
    }

    /// `self + other * weight`, as when summing losses.
    fn add_scaled(&self, other: &Self, weight: f32) -> Result<Self> {
        self.add(&other.affine(weight, 0.0)?)
    }

    unary! {
        /// The magnitude of each value.
        abs: Abs;
        /// Each value times itself.
        square: Square;
        /// The square root of each value.
        sqrt: Sqrt;
        /// e to the power of each value.
        exp: Exp;
        /// The natural logarithm of each value.
        log: Log;
        /// The sine of each value, in radians.
        sin: Sin;
        /// The cosine of each value, in radians.
        cos: Cos;
        /// `1 / (1 + exp(-x))` of each value.
        sigmoid: Sigmoid;
        /// The hyperbolic tangent of each value.
        tanh: Tanh;
        /// Each value, or 0 where it is negative.
        relu: Relu;
    }

    /// Limits each value to the range from `low` to `high`.
    ///
    /// # Errors
    ///
    /// Fails if `low` is above `high`, or if either is NaN.
    fn clamp(&self, low: f32, high: f32) -> Result<Self> {
        ensure!(low <= high, "low", "must not be above high, got {low} and {high}");
        self.mapped(Unary::Clamp(low, high))
    }

    /// Each value to the power of `exponent`. A negative value has only whole powers, and gives NaN for the others.
    ///
    /// # Errors
    ///
    /// Fails if `exponent` is not finite.
    fn powf(&self, exponent: f32) -> Result<Self> {
        ensure!(exponent.is_finite(), "exponent", "must be finite, got {exponent}");
        ops::power(self, exponent)
    }

    comparisons! {
        less, "<": ComparisonArgs::LESS;
        less_equal, "<=": ComparisonArgs::LESS.or_equal();
        equal, "==": ComparisonArgs::EQUAL;
        greater_equal, ">=": ComparisonArgs::GREATER.or_equal();
        greater, ">": ComparisonArgs::GREATER;
    }

    /// Takes `yes` where this [mask](Self#masks) is not 0, and `no` elsewhere. Each is an array of floats or a number.
    /// A value that is not taken has no effect on the result, even if it is NaN.
    fn select(&self, yes: impl Into<Param<Self>>, no: impl Into<Param<Self>>) -> Result<Self> {
        let device = self.location()?;
        ops::select(self, &yes.into().on(&device)?, &no.into().on(&device)?)
    }

    /// Scales each vector along the last axis to length 1. A zero vector stays zero.
    ///
    /// # Errors
    ///
    /// Fails if there are no axes.
    fn normalize(&self) -> Result<Self> {
        ops::unit_vectors(self)
    }

    /// The cross products of the vectors along the last axis.
    ///
    /// # Errors
    ///
    /// Fails unless both last axes have length 3.
    fn cross(&self, other: &Self) -> Result<Self> {
        ops::cross(self, other)
    }

    /// The matrix product of `[..., M, K]` and either `[K, N]` or `[..., K, N]` with the same leading
    /// axes.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let points = Array::from_rows(&[[1.0, 2.0]], &device)?;
    /// let swap = Array::from_rows(&[[0.0, 1.0], [1.0, 0.0]], &device)?;
    /// assert_eq!(points.matmul(&swap)?.to_vec::<f32>()?, [2.0, 1.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the shapes are not of those forms.
    fn matmul(&self, other: &Self) -> Result<Self> {
        let (left, right) = (self.shape(), other.shape());
        let fits = match (&left[..], &right[..]) {
            ([batch @ .., _, inner], [other_batch @ .., other_inner, _]) => {
                inner == other_inner && (other_batch.is_empty() || batch == other_batch)
            }
            _ => false,
        };
        ensure!(fits, "other", "shape {right:?} cannot multiply {left:?}");
        self.multiplied(other)
    }

    /// The same values under another shape.
    ///
    /// # Errors
    ///
    /// Fails if `shape` has a different number of values.
    fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let old = self.shape();
        let len = shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis));
        ensure!(len == Some(old.iter().product()), "shape", "{shape:?} does not hold the values of {old:?}");
        self.reshaped(shape)
    }

    /// Exchanges two axes.
    ///
    /// # Errors
    ///
    /// Fails if there is no such axis.
    fn transpose(&self, first: usize, second: usize) -> Result<Self> {
        axis_len(&self.shape(), first.max(second))?;
        ops::transpose(self, first, second)
    }

    /// The part that covers `start..start + len` along `axis`, and all of every other axis.
    ///
    /// # Errors
    ///
    /// Fails if there is no such axis, or if the range reaches past its end.
    fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        let whole = axis_len(&self.shape(), axis)?;
        ensure!(
            len <= whole && start <= whole - len,
            "len",
            "{len} from {start} is outside an axis of {whole}"
        );
        if len == whole { Ok(self.share()) } else { self.narrowed(axis, start, len) }
    }

    /// Joins `parts` along `axis`. Their other axes must agree.
    ///
    /// # Errors
    ///
    /// Fails if there are no parts, if there is no such axis, or if the parts differ in another axis or in device.
    /// Parts that are [`Array`]s must also have one type.
    fn concat(parts: &[&Self], axis: usize) -> Result<Self> {
        let [first, rest @ ..] = parts else { return Err(Error::invalid("parts", "expected at least one")) };
        let mut expected = first.shape();
        axis_len(&expected, axis)?;
        for (index, part) in parts.iter().enumerate() {
            let shape = part.shape();
            expected[axis] = shape.get(axis).copied().unwrap_or(0);
            ensure!(
                shape == expected,
                "parts",
                "part {index} has shape {shape:?}, and part 0 {:?}",
                first.shape()
            );
        }
        if rest.is_empty() { Ok(first.share()) } else { Self::joined(parts, axis) }
    }

    /// Looks up a row, meaning a slice along axis 0, for each integer in `indices`. The result has the axes of
    /// `indices` followed by those of a row. An index of -1, which marks padding and empty pixels, gives zeros.
    ///
    /// Checking the indices makes the host wait for the device.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let device = Device::cpu();
    /// let rows = Array::from_rows(&[[1.0, 2.0], [3.0, 4.0]], &device)?;
    /// let indices = Array::from_slice(&[1, -1], &[2], &device)?;
    /// assert_eq!(rows.gather(&indices)?.to_rows::<f32, 2>()?, [[3.0, 4.0], [0.0, 0.0]]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `self` has no axes, or if `indices` is on another device, does not hold integers, or has a value that
    /// is neither -1 nor the index of a row.
    fn gather(&self, indices: &Self) -> Result<Self> {
        let rows = axis_len(&self.shape(), 0)?;
        indices.ensure_on("indices", &self.location()?)?;
        let checked = indices.as_array()?;
        checked.ensure_indices("indices", rows)?;
        ops::gather_rows(self, &checked)
    }

    /// Sums over `axis`, and removes it.
    ///
    /// # Errors
    ///
    /// Fails if there is no such axis.
    fn sum_axis(&self, axis: usize) -> Result<Self> {
        axis_len(&self.shape(), axis)?;
        self.summed(axis, 1.0)
    }

    /// The least values along `axis`, which is removed. A NaN is passed on, and of equal values the first gets the
    /// gradient.
    ///
    /// # Errors
    ///
    /// Fails if there is no such axis, or if it is empty.
    fn min_axis(&self, axis: usize) -> Result<Self> {
        extremes(self, axis, Extreme::Least)
    }

    /// As [`min_axis`](Self::min_axis), for the greatest values.
    fn max_axis(&self, axis: usize) -> Result<Self> {
        extremes(self, axis, Extreme::Greatest)
    }

    /// The sum of all values, with shape `[]`.
    fn sum(&self) -> Result<Self> {
        self.reshaped(&[self.shape().iter().product()])?.summed(0, 1.0)
    }

    /// The mean of all values, with shape `[]`. It is 0 if there are none.
    fn mean(&self) -> Result<Self> {
        let len: usize = self.shape().iter().product();
        self.reshaped(&[len])?.summed(0, 1.0 / len.max(1) as f32)
    }
}

impl Data for Array {
    fn shape(&self) -> Vec<usize> {
        self.shape.clone()
    }

    fn share(&self) -> Self {
        self.clone()
    }

    fn detach(&self) -> Self {
        Self::detach(self)
    }

    fn to_array(&self) -> Result<Array> {
        self.widened()?.kept()
    }

    fn from_array(array: &Array) -> Result<Self> {
        Ok(array.detach())
    }

    fn affine(&self, scale: f32, offset: f32) -> Result<Self> {
        ops::affine(self, scale, offset)
    }

    fn add_scaled(&self, other: &Self, weight: f32) -> Result<Self> {
        ops::add_scaled(self, other, weight)
    }
}

fn combine<A: Data>(a: &A, arithmetic: Arithmetic, b: &A) -> Result<A> {
    ops::broadcast_shape(&a.shape(), &b.shape())?;
    a.combined(arithmetic, b)
}

fn extremes<A: Data>(data: &A, axis: usize, extreme: Extreme) -> Result<A> {
    let shape = data.shape();
    ensure!(axis_len(&shape, axis)? > 0, "axis", "axis {axis} of shape {shape:?} has no values");
    ops::extremes(data, axis, extreme)
}

fn axis_len(shape: &[usize], axis: usize) -> Result<usize> {
    let problem = || Error::invalid("axis", format_args!("shape {shape:?} has no axis {axis}"));
    shape.get(axis).copied().ok_or_else(problem)
}
