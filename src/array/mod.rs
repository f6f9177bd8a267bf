//! [`Array`], its tape, and [`Data`], the trait that lets everything else run on `tch` tensors too.

mod adam;
pub(crate) mod arguments;
mod binding;
mod call;
mod data;
mod display;
mod engine;
mod halves;
mod host_op;
mod mirrored;
mod op;
mod operators;
mod ops;
mod param;
mod pullback;
mod shape_checks;
mod tape;
mod value_checks;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

pub use adam::Adam;
pub(crate) use arguments::{argument_group, differentiable, forward_only};
pub(crate) use call::{Bindings, Call};
pub use data::Data;
pub(crate) use engine::{Arithmetic, Engine, Unary};
pub use host_op::{HostOp, apply_host_op};
pub(crate) use mirrored::Mirrored;
pub(crate) use op::Op;
pub(crate) use ops::{
    GatherTable, OuterProducts, Product, broadcast_shape, broadcast_to, channels, defer_finite_check,
    defer_index_check, gather_rows, greatest, pick_rows, tensor_cores, transposed,
};
pub use param::Param;
pub use pullback::Pullback;
pub(crate) use shape_checks::{Axis, axes, ensure_shape, ensure_unresized};
pub use tape::Gradients;
pub(crate) use value_checks::Report;

use crate::device::{Buffer, Device, host};
use crate::error::ensure;
use crate::{Error, Result};

/// The type of an array's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// Positions, colours and anything else that can have a gradient.
    F32,
    /// Indices and counts.
    I32,
    /// IEEE half precision, made by [`Data::cast`]. Ops on arrays widen it, and give `F32`. Only a sparse convolution
    /// on tensor cores multiplies it as it is.
    F16,
    /// bfloat16: the upper half of an `F32`, with the same range and 8 bits of precision. Ops treat it like `F16`.
    BF16,
}

impl DType {
    pub(crate) fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The 32-bit words that hold `len` values.
    fn words_for(self, len: usize) -> usize {
        if self.is_half() { len.div_ceil(2) } else { len }
    }
}

/// A Rust type that an [`Array`] can hold: `f32` or `i32`.
pub trait Element: bytemuck::Pod + data::Sealed {
    /// Its [`DType`].
    const DTYPE: DType;
}

impl data::Sealed for f32 {}
impl data::Sealed for i32 {}

impl Element for f32 {
    const DTYPE: DType = DType::F32;
}

impl Element for i32 {
    const DTYPE: DType = DType::I32;
}

/// Shaped, contiguous, immutable values on a [`Device`]. Clones share the memory.
///
/// Arithmetic comes from [`Data`]. Results of a [`tracked`](Self::tracked) array remember how they
/// were made, so that [`backward`](Self::backward) can find gradients:
///
/// ```
/// use ferro3d::{Array, Data, Device};
///
/// let x = Array::from_slice(&[1.0, 2.0, 3.0], &[3], &Device::cpu())?.tracked();
/// let gradients = x.mul(&x)?.sum()?.backward()?;
/// assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// The operators `+`, `-`, `*` and `/` take arrays and numbers, and give a `Result`. An array on the left of one is
/// borrowed. A `Result` may stand beside an array, so one `?` can serve several operators:
///
/// ```
/// use ferro3d::prelude::*;
///
/// let x = Array::from_slice(&[1.0, 2.0], &[2], &Device::cpu())?;
/// let y = (2.0 * &x + &x - (1.0 / &x)?)?;
/// assert_eq!(y.to_string(), "[2.0, 5.5]");
/// # Ok::<(), ferro3d::Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    buffer: Arc<Buffer>,
    shape: Vec<usize>,
    dtype: DType,
    /// The op that made the array, if it is tracked.
    origin: Option<tape::Origin>,
}

impl Array {
    /// Copies `values`, in row-major order, to `device`.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let array = Array::from_slice(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3], &Device::cpu())?;
    /// assert_eq!(array.shape(), [2, 3]);
    /// assert_eq!(array.to_rows::<f32, 3>()?[1], [4.0, 5.0, 6.0]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if `shape` does not have exactly as many values as `values`. Like every constructor, it also fails if
    /// the device is out of memory, or if the shape has more than `i32::MAX` values.
    pub fn from_slice<T: Element>(values: &[T], shape: &[usize], device: &Device) -> Result<Self> {
        let len = checked_len(shape, device)?;
        ensure!(values.len() == len, "values", "expected {len} for shape {shape:?}, got {}", values.len());
        Ok(Self::new(Buffer::from_host(device, bytemuck::cast_slice(values))?, shape, T::DTYPE))
    }

    /// Copies `rows` to `device`, as an array of shape `[rows.len(), W]`.
    pub fn from_rows<T: Element, const W: usize>(rows: &[[T; W]], device: &Device) -> Result<Self> {
        Self::from_slice(rows.as_flattened(), &[rows.len(), W], device)
    }

    /// Copies vectors, such as glam's `Vec3`, to `device`, as an array of shape `[P, 3]`.
    ///
    /// ```
    /// use ferro3d::prelude::*;
    ///
    /// let points = Array::from_points((0..4).map(|x| [x as f32, 0.0, 1.0]), &Device::cpu())?;
    /// assert_eq!(points.shape(), [4, 3]);
    /// # Ok::<(), ferro3d::Error>(())
    /// ```
    pub fn from_points(points: impl IntoIterator<Item: Into<[f32; 3]>>, device: &Device) -> Result<Self> {
        let rows = host::all_of(points.into_iter().map(Into::into))?;
        Self::from_rows::<f32, 3>(&rows, device)
    }

    /// An array of floats that are all zero.
    pub fn zeros(shape: &[usize], device: &Device) -> Result<Self> {
        Ok(Self::new(Buffer::zeroed(device, checked_len(shape, device)?)?, shape, DType::F32))
    }

    /// An array of floats that are all `value`.
    pub fn full(shape: &[usize], value: f32, device: &Device) -> Result<Self> {
        Self::zeros(shape, device)?.affine(1.0, value)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether some axis has length 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of the values.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The device that holds the values.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The values in row-major order: borrowed on the CPU, and read back from a GPU. Floats of 16
    /// bits are read as `f32`.
    ///
    /// # Errors
    ///
    /// Fails if the array does not hold values of type `T`, or if they cannot be read back.
    pub fn values<T: Element>(&self) -> Result<Cow<'_, [T]>> {
        if self.dtype.is_half() && T::DTYPE == DType::F32 {
            return self.widened()?.to_vec().map(Cow::Owned);
        }
        ensure!(self.dtype == T::DTYPE, "array", "holds {:?}, not {:?}", self.dtype, T::DTYPE);
        if self.device().gpu().is_none() {
            return Ok(Cow::Borrowed(self.host()));
        }
        Ok(Cow::Owned(bytemuck::cast_vec(self.download()?)))
    }

    /// A copy of the values in row-major order.
    ///
    /// # Errors
    ///
    /// Fails as [`values`](Self::values) does, and if there is no memory for the copy.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        match self.values()? {
            Cow::Borrowed(values) => host::copied(values),
            Cow::Owned(values) => Ok(values),
        }
    }

    /// A copy of the rows along the last axis, whose length must be `W`.
    ///
    /// # Errors
    ///
    /// Fails as [`to_vec`](Self::to_vec) does, and if the last axis does not have length `W` or `W` is 0.
    pub fn to_rows<T: Element, const W: usize>(&self) -> Result<Vec<[T; W]>> {
        ensure!(
            W > 0 && self.shape.last() == Some(&W),
            "array",
            "expected shape [..., {W}], got {:?}",
            self.shape
        );
        host::copied(self.values()?.as_chunks().0)
    }

    /// The value of an array of one float, such as a loss.
    ///
    /// # Errors
    ///
    /// Fails unless the array holds exactly one float, or if that cannot be read back.
    pub fn item(&self) -> Result<f32> {
        ensure!(self.len() == 1, "array", "expected one value, got shape {:?}", self.shape);
        Ok(self.values()?[0])
    }

    /// This array on `device`, copied through the host if it is elsewhere. Gradients flow back.
    ///
    /// # Errors
    ///
    /// Fails if the host or `device` is out of memory, or if a GPU reports a failure.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if self.device() == device { Ok(self.clone()) } else { ops::transfer(self, device)?.cast(self.dtype) }
    }

    /// The same values, without their history.
    pub fn detach(&self) -> Self {
        self.view(&self.shape)
    }

    pub(crate) fn new(buffer: Buffer, shape: &[usize], dtype: DType) -> Self {
        debug_assert_eq!(buffer.words(), dtype.words_for(shape.iter().product()));
        Self { buffer: Arc::new(buffer), shape: shape.to_vec(), dtype, origin: None }
    }

    /// A CPU array that takes over `values`.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>, shape: &[usize]) -> Self {
        Self::new(Buffer::from_vec(bytemuck::cast_vec(values)), shape, T::DTYPE)
    }

    pub(crate) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The values of a CPU array, reinterpreted as any plain type, such as rows of three floats.
    pub(crate) fn host<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.buffer.host())
    }

    /// The same memory under another shape, without history.
    pub(crate) fn view(&self, shape: &[usize]) -> Self {
        Self { buffer: Arc::clone(&self.buffer), shape: shape.to_vec(), dtype: self.dtype, origin: None }
    }

    /// The bits of these floats, as integers in the same memory.
    pub(crate) fn bits(&self) -> Self {
        Self { dtype: DType::I32, ..self.detach() }
    }

    /// The same memory as values of another type, which must fill it.
    #[cfg(feature = "torch")]
    pub(crate) fn reinterpreted(&self, shape: &[usize], dtype: DType) -> Self {
        assert_eq!(self.buffer.words(), dtype.words_for(shape.iter().product()));
        Self { dtype, ..self.view(shape) }
    }

    /// These values in memory that nobody else can change. It copies an array that borrows a tensor's memory, and
    /// shares any other. Every array that is stored beyond the current op must go through this.
    pub(crate) fn kept(&self) -> Result<Self> {
        if self.buffer.is_borrowed() { self.duplicated() } else { Ok(self.clone()) }
    }

    /// Whether no other array, and no other library, can reach this one's memory.
    pub(crate) fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.buffer) == 1 && !self.buffer.is_borrowed()
    }

    /// Takes the memory of an array that [is unshared](Self::is_unshared).
    fn into_buffer(self) -> Option<Buffer> {
        Arc::into_inner(self.buffer)
    }

    /// A copy in fresh memory of the same device, without history.
    pub(crate) fn duplicated(&self) -> Result<Self> {
        Ok(Self::new(Buffer::joined(self.device(), &[&self.buffer])?, &self.shape, self.dtype))
    }

    /// A copy in fresh memory of `device`, without history.
    pub(crate) fn copy_to(&self, device: &Device) -> Result<Self> {
        let buffer = match self.device().gpu() {
            None => Buffer::from_host(device, self.host()),
            Some(_) => Buffer::from_host(device, &self.download()?),
        };
        Ok(Self::new(buffer?, &self.shape, self.dtype))
    }

    /// Reads the array's words back from its device.
    fn download(&self) -> Result<Vec<u32>> {
        let refused =
            |()| Error::out_of_memory("cpu", format_args!("cannot read back shape {:?}", self.shape));
        let mut words = bytemuck::try_zeroed_vec(self.buffer.words()).map_err(refused)?;
        self.buffer.read_into(&mut words)?;
        Ok(words)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tracked = if self.origin.is_some() { ", tracked" } else { "" };
        write!(f, "Array({:?} {:?} on {}{tracked})", self.dtype, self.shape, self.device())
    }
}

/// The number of values in `shape`, or an error if it is above `i32::MAX`, since kernels index with `i32`.
pub(crate) fn checked_len(shape: &[usize], device: &Device) -> Result<usize> {
    let limit = i32::MAX as usize;
    // Empty axes count as 1 here, so that no product of some of the axes can overflow later.
    let span = shape.iter().try_fold(1usize, |span, &axis| span.checked_mul(axis.max(1)));
    match span {
        Some(span) if span <= limit => Ok(shape.iter().product()),
        _ => Err(Error::out_of_memory(
            device,
            format_args!("shape {shape:?} is over the limit of {limit} values"),
        )),
    }
}
