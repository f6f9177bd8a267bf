//! DLPack, the C structure by which tensor libraries share memory. This is its unversioned `DLManagedTensor`, which
//! every library accepts.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::{ForeignMemory, address, borrow, exclusive};
use crate::error::ensure;
use crate::{Array, Backend, DType, Device, Error, Result};

const DEVICE_CPU: i32 = 1;
const DEVICE_CUDA: i32 = 2;
/// Host memory that CUDA has pinned.
const DEVICE_PINNED: i32 = 3;

const CODE_INT: u8 = 0;
const CODE_FLOAT: u8 = 2;
const CODE_BFLOAT: u8 = 4;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl DataType {
    fn of(dtype: DType) -> Self {
        let (code, bits) = match dtype {
            DType::F32 => (CODE_FLOAT, 32),
            DType::I32 => (CODE_INT, 32),
            DType::F16 => (CODE_FLOAT, 16),
            DType::BF16 => (CODE_BFLOAT, 16),
        };
        Self { code, bits, lanes: 1 }
    }
}

/// `DLManagedTensor`, with the fields of its `DLTensor` in line.
#[repr(C)]
struct ManagedTensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    dtype: DataType,
    shape: *const i64,
    /// Counted in values. It may be null if the tensor is contiguous.
    strides: *const i64,
    byte_offset: u64,
    manager_context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut ManagedTensor)>,
}

/// Owns another library's tensor, and releases it when dropped.
struct Imported(NonNull<c_void>);

// SAFETY: the caller of `from_dlpack` promises that any thread may call the deleter, and nothing else is done with the
// pointer.
unsafe impl Send for Imported {}
// SAFETY: a shared reference gives no access to the tensor.
unsafe impl Sync for Imported {}

impl Drop for Imported {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours, and this is its last use.
        unsafe { release_dlpack(self.0) }
    }
}

/// Takes over a `DLManagedTensor`, and makes an array over its memory without a copy. The tensor is released when the
/// last array over it is dropped, or at once if this fails.
///
/// # Safety
///
/// `tensor` must point to a valid `DLManagedTensor` that the caller owns, whose deleter any thread may call. Its memory
/// is held to the rules of [`borrow`]. On CUDA, the work that writes it must come before that of `device`'s stream.
///
/// # Errors
///
/// Fails unless the tensor is contiguous, is on `device`, and holds 32-bit floats or signed integers.
pub unsafe fn from_dlpack(tensor: NonNull<c_void>, device: &Device) -> Result<Array> {
    let owner = Imported(tensor);
    // SAFETY: the caller promises a valid tensor, which `owner` keeps alive.
    let tensor = unsafe { tensor.cast::<ManagedTensor>().as_ref() };
    let list = |start: *const i64| match tensor.ndim {
        // SAFETY: the shape and the strides of a valid tensor have `ndim` values each, unless they are null.
        1.. if !start.is_null() => unsafe { std::slice::from_raw_parts(start, tensor.ndim as usize) },
        _ => &[],
    };
    let shape = Vec::from_iter(list(tensor.shape).iter().map(|&len| len as usize));
    ensure!(is_contiguous(&shape, list(tensor.strides)), "tensor", "is not contiguous");

    let is_here = match device.backend() {
        Backend::Cuda => {
            tensor.device_type == DEVICE_CUDA && tensor.device_id as usize == device.info().index
        }
        _ => matches!(tensor.device_type, DEVICE_CPU | DEVICE_PINNED),
    };
    ensure!(is_here, "tensor", "is not on {device}");
    let dtype = [DType::F32, DType::I32].into_iter().find(|&dtype| DataType::of(dtype) == tensor.dtype);
    let problem = || format!("expected 32-bit floats or signed integers, got {:?}", tensor.dtype);
    let dtype = dtype.ok_or_else(|| Error::invalid("tensor", problem()))?;

    let memory = ForeignMemory::new(tensor.data as usize + tensor.byte_offset as usize, owner);
    // SAFETY: the layout, the type and the device were checked, and the caller promises the rest.
    unsafe { borrow(memory, &shape, dtype, device) }
}

/// Whether the values lie in row-major order without gaps. The stride of an axis of one value means nothing.
fn is_contiguous(shape: &[usize], strides: &[i64]) -> bool {
    let mut expected = 1usize;
    for (&len, &stride) in shape.iter().zip(strides).rev() {
        if len > 1 && stride as usize != expected {
            return shape.contains(&0);
        }
        expected = expected.saturating_mul(len);
    }
    true
}

/// What an exported tensor points to.
struct Exported {
    _array: Array,
    shape: Vec<i64>,
}

/// Gives an array's values away as a `DLManagedTensor`, whose consumer may write to them and must release it. They are
/// copied only if [`exclusive`] has to.
///
/// On CUDA, call [`Device::synchronize`] first, unless the device runs on the consumer's stream.
///
/// # Errors
///
/// Fails if the array is on wgpu, or if there is no memory for a copy.
pub fn to_dlpack(array: Array) -> Result<NonNull<c_void>> {
    let array = exclusive(array)?;
    let device = array.device();
    let data = address(&array)
        .ok_or_else(|| Error::invalid("array", format!("is on {device}; move it to the CPU")))?;
    let mut tensor = Box::new(ManagedTensor {
        data: data as *mut c_void,
        device_type: if device.backend() == Backend::Cuda { DEVICE_CUDA } else { DEVICE_CPU },
        device_id: device.info().index as i32,
        ndim: array.shape().len() as i32,
        dtype: DataType::of(array.dtype()),
        shape: ptr::null(),
        strides: ptr::null(),
        byte_offset: 0,
        manager_context: ptr::null_mut(),
        deleter: Some(delete_exported),
    });

    let shape = array.shape().iter().map(|&len| len as i64).collect();
    let context = Box::leak(Box::new(Exported { _array: array, shape }));
    tensor.shape = context.shape.as_ptr();
    tensor.manager_context = ptr::from_mut(context).cast();
    Ok(NonNull::from(Box::leak(tensor)).cast())
}

unsafe extern "C" fn delete_exported(tensor: *mut ManagedTensor) {
    // SAFETY: `to_dlpack` leaked both boxes, and a consumer calls the deleter once.
    unsafe { drop(Box::from_raw(Box::from_raw(tensor).manager_context.cast::<Exported>())) }
}

/// Calls the deleter of a `DLManagedTensor` that no library has taken over.
///
/// # Safety
///
/// `tensor` must point to a valid `DLManagedTensor` that the caller owns, and must not be used again.
pub unsafe fn release_dlpack(tensor: NonNull<c_void>) {
    let tensor = tensor.cast::<ManagedTensor>().as_ptr();
    // SAFETY: the caller promises that the tensor is valid and that this is its last use.
    unsafe {
        if let Some(deleter) = (*tensor).deleter {
            deleter(tensor);
        }
    }
}
