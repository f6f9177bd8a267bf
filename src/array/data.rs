//! The two kinds of data that containers hold, and the arithmetic they share.

use std::fmt::Debug;

use super::{Array, DType, Op, ops, tape};
use crate::error::ensure;
use crate::{Device, Error, Result};

pub trait Sealed {}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Unary {
    Abs,
    Square,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Sigmoid,
    Tanh,
    Relu,
    Clamp(f32, f32),
}

/// Declares methods of [`Data`] that apply a function to each value.
macro_rules! unary {
    ($($(#[$doc:meta])+ $name:ident: $function:ident;)+) => {$(
        $(#[$doc])+
        fn $name(&self) -> Result<Self> {
            self.mapped(Unary::$function)
        }
    )+};
}

/// What each kind of [`Data`] does its own way. Callers have checked shapes and axes.
#[doc(hidden)]
pub trait Engine: Sized {
    fn location(&self) -> Result<Device>;
    /// The values without history, sharing memory where the type and layout allow. Take [`Array::kept`] of one
    /// that is stored.
    fn as_array(&self) -> Result<Array>;
    /// As [`Self::as_array`], and booleans become integers.
    fn as_mask(&self) -> Result<Array> {
        self.as_array()
    }
    /// The type that results should have to match this data.
    fn element_type(&self) -> DType;
    /// Between types of floats.
    fn recast(&self, dtype: DType) -> Result<Self>;
    /// Runs an op, and records it for differentiation.
    fn apply(op: Box<dyn Op>, inputs: &[&Self]) -> Result<Vec<Self>>;
    fn combined(&self, arithmetic: Arithmetic, other: &Self) -> Result<Self>;
    fn mapped(&self, function: Unary) -> Result<Self>;
    fn multiplied(&self, other: &Self) -> Result<Self>;
    /// The rows of integers at `indices`, in one line, with zeros for -1.
    fn picked(&self, indices: &Array) -> Result<Self>;
    fn reshaped(&self, shape: &[usize]) -> Result<Self>;
    fn narrowed(&self, axis: usize, start: usize, len: usize) -> Result<Self>;
    /// Consecutive runs of rows of these `lens`, which add up to all. Their gradients are joined in one step,
    /// where slices would each make one as large as the whole.
    fn parted(&self, lens: &[usize]) -> Result<Vec<Self>>;
    fn joined(parts: &[&Self], axis: usize) -> Result<Self>;
    /// The sums along `axis`, times `scale`.
    fn summed(&self, axis: usize, scale: f32) -> Result<Self>;

    fn ensure_on(&self, argument: &str, device: &Device) -> Result<()> {
        let here = self.location()?;
        let hint =
            || if here.to_string() == device.to_string() { " (which was opened separately)" } else { "" };
        ensure!(here == *device, argument, "is on {here}, but the other arguments are on {device}{}", hint());
        Ok(())
    }
}

/// An [`Array`] or, with the `torch` feature, a `tch::Tensor`.
///
/// Containers, ops and shaders are generic over this trait. Its methods are the small vocabulary
/// that losses and custom shaders need, and all have gradients. Arithmetic broadcasts as in NumPy.
///
/// Only this crate implements it. Its hidden supertrait is not part of the API, and may change.
pub trait Data: Engine + Debug + Send + 'static {
    /// The length of each axis.
    fn shape(&self) -> Vec<usize>;

    /// Where the values are, for generic code. On a concrete type, its own `device` comes first.
    fn device(&self) -> Result<Device> {
        self.location()
    }

    /// Another handle to the same values and history.
    fn share(&self) -> Self;

    /// Another handle to the same values, through which no gradient passes.
    fn detach(&self) -> Self;

    /// The values as an [`Array`] of `F32` or `I32`, without history. A tensor is copied, as it may later be edited in place.
    fn to_array(&self) -> Result<Array>;

    /// The values of `array`, without history. A tensor is a copy, with `Int64` for indices, and
    /// is on the CPU if the array is on wgpu.
    fn from_array(array: &Array) -> Result<Self>;

    /// These floats as another type of float, rounded to the nearest. Gradients pass through.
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

    /// Each value, held between `low` and `high`.
    fn clamp(&self, low: f32, high: f32) -> Result<Self> {
        ensure!(low <= high, "low", "must not be above high, got {low} and {high}");
        self.mapped(Unary::Clamp(low, high))
    }

    /// The matrix product of `[..., M, K]` and either `[K, N]` or `[..., K, N]` with the same leading
    /// axes.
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
    fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let (old, len) = (self.shape(), shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis)));
        ensure!(len == Some(old.iter().product()), "shape", "{shape:?} does not hold the values of {old:?}");
        self.reshaped(shape)
    }

    /// `len` slices along `axis`, from `start` on.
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

    /// The slices along axis 0 that the integers in `indices` name, in the shape of `indices`. An
    /// index of -1, which marks padding and empty pixels, gives zeros.
    ///
    /// Checking the indices makes the host wait for the device.
    fn gather(&self, indices: &Self) -> Result<Self> {
        let rows = axis_len(&self.shape(), 0)?;
        indices.ensure_on("indices", &self.location()?)?;
        let checked = indices.as_array()?;
        checked.ensure_indices("indices", rows)?;
        ops::gather_rows(self, &checked)
    }

    /// Sums over `axis`, and removes it.
    fn sum_axis(&self, axis: usize) -> Result<Self> {
        axis_len(&self.shape(), axis)?;
        self.summed(axis, 1.0)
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

impl Engine for Array {
    fn location(&self) -> Result<Device> {
        Ok(self.device().clone())
    }

    fn as_array(&self) -> Result<Array> {
        self.widened()
    }

    fn element_type(&self) -> DType {
        self.dtype
    }

    fn recast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype {
            return Ok(self.clone());
        }
        // Gradients stay `F32`, so the cast needs no node, and the tape keeps no wide copy alive.
        Ok(Self { origin: self.origin.clone(), ..self.widened()?.rounded(dtype)? })
    }

    fn apply(op: Box<dyn Op>, inputs: &[&Self]) -> Result<Vec<Self>> {
        tape::apply(op, inputs)
    }

    fn combined(&self, arithmetic: Arithmetic, other: &Self) -> Result<Self> {
        ops::combine(self, arithmetic, other)
    }

    fn mapped(&self, function: Unary) -> Result<Self> {
        ops::map(self, function)
    }

    fn multiplied(&self, other: &Self) -> Result<Self> {
        ops::matmul(self, other)
    }

    fn picked(&self, indices: &Array) -> Result<Self> {
        ops::pick_rows(self, indices)
    }

    fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        ops::reshape(self, shape)
    }

    fn narrowed(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        ops::narrow(self, axis, start, len)
    }

    fn parted(&self, lens: &[usize]) -> Result<Vec<Self>> {
        ops::part(self, lens)
    }

    fn joined(parts: &[&Self], axis: usize) -> Result<Self> {
        ops::concat(parts, axis)
    }

    fn summed(&self, axis: usize, scale: f32) -> Result<Self> {
        ops::sum(self, axis, scale)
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
        self.widened()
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

impl Array {
    /// Checks that every value is -1 or an index below `len`.
    pub(crate) fn ensure_indices(&self, argument: &str, len: usize) -> Result<()> {
        ensure!(self.dtype == DType::I32, argument, "expected integers, got {:?}", self.dtype);
        if self.device().gpu().is_some() && !ops::any_outside(self, len)? {
            return Ok(());
        }
        let values = self.values::<i32>()?;
        let outside = values.iter().position(|&index| index < -1 || i64::from(index) >= len as i64);
        outside.map_or(Ok(()), |at| {
            Err(Error::invalid(
                argument,
                format_args!("value {at} is {}, and there are {len} to index", values[at]),
            ))
        })
    }

    /// The position of the first value that is NaN or infinite. Only a failure reads values back.
    pub(crate) fn first_non_finite(&self) -> Result<Option<usize>> {
        if self.device().gpu().is_some() && !ops::any_non_finite(self)? {
            return Ok(None);
        }
        Ok(crate::device::host::first_non_finite(&self.values()?))
    }
}

fn combine<A: Data>(a: &A, arithmetic: Arithmetic, b: &A) -> Result<A> {
    ops::broadcast_shape(&a.shape(), &b.shape())?;
    a.combined(arithmetic, b)
}

fn axis_len(shape: &[usize], axis: usize) -> Result<usize> {
    let problem = || Error::invalid("axis", format_args!("shape {shape:?} has no axis {axis}"));
    shape.get(axis).copied().ok_or_else(problem)
}
