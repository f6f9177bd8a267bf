//! [`Engine`], the primitives that each kind of [`Data`](super::Data) supplies, and their form for [`Array`].

use super::{Array, DType, Op, ops, tape};
use crate::error::ensure;
use crate::{Device, Result};

/// An elementwise operator on two arrays.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
}

/// An elementwise function of one array.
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

/// The primitives that each kind of data implements in its own way. The methods of [`Data`](super::Data) check shapes and
/// axes, and then call these.
#[doc(hidden)]
pub trait Engine: Sized {
    /// The device that holds the values.
    fn location(&self) -> Result<Device>;
    /// The values without history, sharing memory where the type and the layout allow. To store the result beyond the
    /// current op, call [`Array::kept`] on it.
    fn as_array(&self) -> Result<Array>;
    /// As [`Self::as_array`], but it also accepts booleans, which become integers.
    fn as_mask(&self) -> Result<Array> {
        self.as_array()
    }
    /// The type that results should have to match this data.
    fn element_type(&self) -> DType;
    /// The type that this data's gradient is kept in.
    fn gradient_type(&self) -> DType;
    /// Whether ops on this data are recorded for differentiation.
    fn needs_gradient(&self) -> bool;
    /// Converts from one type of float to another.
    fn recast(&self, dtype: DType) -> Result<Self>;
    /// Runs an op, and records it for differentiation.
    fn apply(op: Box<dyn Op>, inputs: &[&Self]) -> Result<Vec<Self>>;
    fn combined(&self, arithmetic: Arithmetic, other: &Self) -> Result<Self>;
    fn mapped(&self, function: Unary) -> Result<Self>;
    /// The matrix product.
    fn multiplied(&self, other: &Self) -> Result<Self>;
    /// Gathers rows of integers, with zeros for an index of -1. `indices` is read as flat, whatever its shape.
    fn picked(&self, indices: &Array) -> Result<Self>;
    fn reshaped(&self, shape: &[usize]) -> Result<Self>;
    fn narrowed(&self, axis: usize, start: usize, len: usize) -> Result<Self>;
    /// Splits the rows into consecutive runs of these lengths, which must add up to all the rows. The runs' gradients
    /// are joined in one step, whereas separate slices would each make a gradient as large as the whole.
    fn parted(&self, lens: &[usize]) -> Result<Vec<Self>>;
    /// Concatenates `parts` along `axis`.
    fn joined(parts: &[&Self], axis: usize) -> Result<Self>;
    /// The sums along `axis`, times `scale`.
    fn summed(&self, axis: usize, scale: f32) -> Result<Self>;

    /// Checks that this data is on `device`. `argument` is its name in the error.
    fn ensure_on(&self, argument: &str, device: &Device) -> Result<()> {
        let here = self.location()?;

        // A GPU that is opened twice gives two devices with one name, which would make the message puzzling.
        let hint =
            || if here.to_string() == device.to_string() { " (which was opened separately)" } else { "" };
        ensure!(here == *device, argument, "is on {here}, but the other arguments are on {device}{}", hint());
        Ok(())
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

    fn gradient_type(&self) -> DType {
        DType::F32
    }

    fn needs_gradient(&self) -> bool {
        self.is_tracked()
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
