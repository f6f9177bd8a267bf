//! Arrays over the memory of another library, and the way back.

use std::any::Any;
use std::fmt;

use crate::array::checked_len;
use crate::device::{Buffer, Memory, WORD};
use crate::error::ensure;
use crate::{Array, Backend, DType, Device, Result};

/// The address of a block of host or CUDA memory, with a value that keeps the block alive.
pub struct ForeignMemory(pub(super) Memory);

impl ForeignMemory {
    /// `owner` is dropped, on any thread, once no array needs the block.
    pub fn new(address: usize, owner: impl Any + Send + Sync) -> Self {
        Self(Memory::Pointer { address, owner: Box::new(owner) })
    }

    /// Checks that the address is not null, and is a multiple of `alignment`.
    pub(super) fn ensure_aligned(&self, argument: &str, alignment: usize) -> Result<()> {
        let address = address_of(&self.0).unwrap_or(0);
        ensure!(
            address != 0 && address.is_multiple_of(alignment),
            argument,
            "the address {address:#x} is null or misaligned; expected a multiple of {alignment}"
        );
        Ok(())
    }
}

impl fmt::Debug for ForeignMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ForeignMemory({:#x})", address_of(&self.0).unwrap_or(0))
    }
}

/// An array over memory that its owner can still reach. Whatever the library stores for later, such as a search tree's
/// points, is copied from it.
///
/// ```
/// use ferro3d::interop::{self, ForeignMemory};
/// use ferro3d::{DType, Data, Device};
///
/// let values = std::sync::Arc::new([1.0f32, 2.0, 3.0]);
/// let memory = ForeignMemory::new(values.as_ptr() as usize, values.clone());
/// // SAFETY: the block holds three floats, and nothing writes to it.
/// let array = unsafe { interop::borrow(memory, &[3], DType::F32, &Device::cpu()) }?;
/// assert_eq!(array.sum()?.item()?, 6.0);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Safety
///
/// `memory` must hold the values of `shape`, contiguously and on `device`. Nothing may write to it, move it or free it
/// while an op reads the array. A backward pass reads the inputs of its ops again.
///
/// # Errors
///
/// Fails if `dtype` is not `F32` or `I32`, if the address is null or misaligned, if the device is a wgpu adapter, or if
/// the shape has more than `i32::MAX` values.
pub unsafe fn borrow(memory: ForeignMemory, shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
    // SAFETY: the caller makes the same promises.
    unsafe { wrap(memory, shape, dtype, device, true) }
}

/// As [`borrow`], for memory that nobody else will use again. The library never needs to copy it.
///
/// # Safety
///
/// `memory` must hold the values of `shape`, contiguously and on `device`, and nothing else may use it. It must be
/// writable, since the library may reuse it for a result.
///
/// # Errors
///
/// Fails as [`borrow`] does.
pub unsafe fn adopt(memory: ForeignMemory, shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
    // SAFETY: the caller makes the same promises.
    unsafe { wrap(memory, shape, dtype, device, false) }
}

/// # Safety
///
/// As for [`borrow`] if `is_shared`, and otherwise as for [`adopt`].
unsafe fn wrap(
    memory: ForeignMemory,
    shape: &[usize],
    dtype: DType,
    device: &Device,
    is_shared: bool,
) -> Result<Array> {
    ensure!(!dtype.is_half(), "dtype", "expected F32 or I32, got {dtype:?}");
    ensure!(device.backend() != Backend::Wgpu, "device", "is {device}, whose memory has no addresses");
    let len = checked_len(shape, device)?;
    if len > 0 {
        memory.ensure_aligned("memory", WORD)?;
    }

    // SAFETY: the address is aligned, and the caller promises the rest.
    let buffer = unsafe { Buffer::borrowed(device.clone(), memory.0, len, is_shared) };
    Ok(Array::new(buffer, shape, dtype))
}

/// The values, without history, in memory that nothing else refers to, so that another library may write to it.
///
/// They are copied if the memory is borrowed, or is shared with a clone, a history or a cache.
///
/// # Errors
///
/// Fails if they must be copied and the device is out of memory, or if a GPU reports a failure.
pub fn exclusive(array: Array) -> Result<Array> {
    let values = array.detach();
    drop(array);
    if values.is_unshared() { Ok(values) } else { values.duplicated() }
}

/// The address of the first value, on the host or on a CUDA GPU. An array on wgpu has none.
///
/// Write there only if the array came from [`exclusive`].
pub fn address(array: &Array) -> Option<usize> {
    address_of(array.buffer().memory())
}

/// The owner of the array's [`ForeignMemory`], if it has one of this type. An array starts where its memory does.
pub fn owner<T: Any>(array: &Array) -> Option<&T> {
    match array.buffer().memory() {
        Memory::Pointer { owner, .. } => owner.downcast_ref(),
        _ => None,
    }
}

fn address_of(memory: &Memory) -> Option<usize> {
    match memory {
        Memory::Host(words) => Some(words.as_ptr() as usize),
        Memory::Pointer { address, .. } => Some(*address),
        Memory::Handle(_) => None,
    }
}
