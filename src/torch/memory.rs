//! Arrays over the memory of tensors, and devices that allocate through libtorch.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tch::{Kind, Tensor};

use super::{failure, shim};
use crate::array::{Array, DType, Engine};
use crate::device::lock;
use crate::interop::{self, Allocator, ForeignError, ForeignMemory};
use crate::{Backend, Device, Error, Result};

/// An [`Allocator`] that takes memory from libtorch, so that results become tensors without a copy.
struct Libtorch(tch::Device);

/// Keeps the memory of a contiguous tensor of 32-bit values alive. The lock only makes it `Sync`.
struct Owner(Mutex<Tensor>);

fn memory_of(tensor: Tensor) -> ForeignMemory {
    ForeignMemory::new(tensor.data_ptr() as usize, Owner(Mutex::new(tensor)))
}

// SAFETY: each block is a new tensor of that many bytes on this device, and libtorch never destroys its streams.
unsafe impl Allocator for Libtorch {
    fn allocate(&self, bytes: usize) -> Result<ForeignMemory, ForeignError> {
        let len = bytes / size_of::<f32>();
        Ok(memory_of(Tensor::f_empty([len as i64], (Kind::Float, self.0)).map_err(failure)?))
    }

    fn stream(&self) -> Result<usize, ForeignError> {
        let mut stream = std::ptr::null_mut();
        if let tch::Device::Cuda(index) = self.0 {
            // SAFETY: the call only writes the handle.
            unsafe { shim::check(shim::ferro3d_current_stream(index as i32, &mut stream)) }?;
        }
        Ok(stream as usize)
    }
}

impl Device {
    /// Returns the device on which tensors of a `tch` device live. Pass it to any function that makes data for them.
    ///
    /// # Errors
    ///
    /// Fails if the device is neither the CPU nor CUDA, or if that CUDA device cannot be opened.
    pub fn from_tch(device: tch::Device) -> Result<Self> {
        // libtorch's devices belong to the process, so each is opened once and keeps its loaded kernels.
        static OPEN: Mutex<BTreeMap<Option<usize>, Device>> = Mutex::new(BTreeMap::new());
        let gpu = match device {
            tch::Device::Cpu => None,
            tch::Device::Cuda(index) => Some(index),
            other => {
                return Err(Error::unavailable(
                    format_args!("{other:?}"),
                    "tensors must be on the CPU or on CUDA",
                ));
            }
        };

        let mut open = lock(&OPEN);
        if let Some(device) = open.get(&gpu) {
            return Ok(device.clone());
        }

        let opened = match gpu {
            None => interop::cpu_with(Libtorch(device)),
            Some(index) if super::cuda_is_available() => interop::cuda_with(index, Libtorch(device))?,
            Some(index) => {
                let reason = "libtorch has no CUDA here; `ferro3d doctor` says why";
                return Err(Error::unavailable(format_args!("cuda:{index}"), reason));
            }
        };
        Ok(open.entry(gpu).or_insert(opened).clone())
    }
}

/// Returns the tensor as contiguous `Float` or `Int`, which is what kernels read. It copies only if it must convert.
pub(super) fn kernel_ready(tensor: &Tensor) -> Result<Tensor> {
    let converted = match tensor.f_kind().map_err(failure)? {
        Kind::Float | Kind::Double | Kind::Half | Kind::BFloat16 => tensor.f_to_kind(Kind::Float),
        Kind::Int | Kind::Int16 | Kind::Int8 | Kind::Uint8 => tensor.f_to_kind(Kind::Int),
        // Clamped, so that an index beyond 32 bits fails its range check instead of wrapping.
        Kind::Int64 => tensor
            .f_clamp(i64::from(i32::MIN), i64::from(i32::MAX))
            .and_then(|tensor| tensor.f_to_kind(Kind::Int)),
        other => {
            return Err(Error::invalid("tensor", format_args!("expected floats or integers, got {other:?}")));
        }
    };
    if tensor.is_sparse() || tensor.is_mkldnn() {
        return Err(Error::invalid("tensor", "expected a dense tensor"));
    }
    converted.and_then(|tensor| tensor.f_contiguous()).map_err(failure)
}

/// Returns a detached tensor whose memory holds its true values. libtorch may otherwise represent zeros, or a
/// negation, by a flag alone.
fn materialized(tensor: &Tensor) -> Result<Tensor, tch::TchError> {
    if tensor.f_internal_is_zerotensor()? {
        return Tensor::f_zeros(tensor.size(), (tensor.f_kind()?, tensor.device()));
    }
    tensor.f_detach()?.f_resolve_neg()
}

/// An array over the tensor's own memory, or over a converted copy.
pub(super) fn view(tensor: &Tensor) -> Result<Array> {
    let ready = kernel_ready(&materialized(tensor).map_err(failure)?)?;
    let is_shared = ready.data_ptr() == tensor.data_ptr();
    wrap(ready, is_shared)
}

/// As [`view`], but a tensor of 16-bit floats, which must have an even number of them, is not widened.
pub(super) fn view_with_halves(tensor: &Tensor) -> Result<Array> {
    /// Kernels copy 16-bit floats this many bytes at a time.
    const ALIGNMENT: usize = 16;

    let dtype = tensor.element_type();
    if !dtype.is_half() || tensor.is_sparse() || tensor.is_mkldnn() {
        return view(tensor);
    }
    let as_words = || {
        let mut values = materialized(tensor)?.f_contiguous()?.f_view([-1])?;
        if !values.data_ptr().addr().is_multiple_of(ALIGNMENT) {
            values = values.f_detach_copy()?;
        }
        values.f_view_dtype(Kind::Int)
    };
    let words = as_words().map_err(failure)?;
    let is_shared = words.data_ptr() == tensor.data_ptr();
    Ok(wrap(words, is_shared)?.reinterpreted(&crate::Data::shape(tensor), dtype))
}

/// Makes an array over a tensor that is [`kernel_ready`]. `is_shared` says that the caller can still reach its
/// memory.
fn wrap(tensor: Tensor, is_shared: bool) -> Result<Array> {
    let device = Device::from_tch(tensor.device())?;
    let shape = crate::Data::shape(&tensor);
    let dtype = if tensor.kind() == Kind::Int { DType::I32 } else { DType::F32 };
    let make_array = if is_shared { interop::borrow } else { interop::adopt };

    // SAFETY: the tensor is contiguous, with 32-bit values on that device, and the array keeps its storage
    // alive. A converted copy is reachable by nobody else. Shared storage moves only if the caller resizes a tensor
    // over it, which it cannot while the op runs, and whatever outlasts the op is copied by `Array::kept`.
    unsafe { make_array(memory_of(tensor), &shape, dtype, &device) }
}

/// A tensor over a 32-bit array's memory if libtorch owns that, and a copy otherwise. Indices become `Int64`.
pub(super) fn adopt(array: &Array) -> Result<Tensor> {
    let Some(owner) = interop::owner::<Owner>(array) else {
        let device = match array.device().backend() {
            Backend::Cuda => tch::Device::Cuda(array.device().info().index),
            _ => tch::Device::Cpu,
        };
        return adopt(&array.copy_to(&Device::from_tch(device)?)?);
    };

    let shape: Vec<i64> = array.shape().iter().map(|&len| len as i64).collect();
    let shaped = || {
        let values = lock(&owner.0).f_view([-1])?.f_narrow(0, 0, array.len() as i64)?;
        match array.dtype() {
            DType::I32 => values.f_view_dtype(Kind::Int)?.f_reshape(&shape)?.f_to_kind(Kind::Int64),
            // `data` drops the link to the base tensor, without which results could not be edited in place.
            _ => values.f_view_dtype(Kind::Float)?.f_reshape(&shape)?.f_data(),
        }
    };
    shaped().map_err(failure)
}

/// As [`adopt`], but never sharing memory with the array.
pub(super) fn copy(array: &Array) -> Result<Tensor> {
    let tensor = adopt(array)?;
    if interop::owner::<Owner>(array).is_some() && array.dtype() == DType::F32 {
        tensor.f_detach_copy().map_err(failure)
    } else {
        Ok(tensor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only tensors on CUDA reach this through the public API.
    #[test]
    fn halves_are_viewed_in_place_if_they_are_aligned_and_contiguous() -> Result<()> {
        for kind in [Kind::Half, Kind::BFloat16] {
            let values = Tensor::arange(40, (kind, tch::Device::Cpu));
            let rows = |start: i64| values.narrow(0, start, 32).view([4, 8]);
            for (tensor, is_in_place) in
                [(rows(0), true), (rows(8), true), (rows(1), false), (rows(0).tr(), false)]
            {
                let array = view_with_halves(&tensor)?;
                assert_eq!(
                    (array.dtype(), array.shape()),
                    (tensor.element_type(), &crate::Data::shape(&tensor)[..])
                );
                assert_eq!(array.to_vec::<f32>()?, view(&tensor)?.to_vec::<f32>()?);
                assert_eq!(interop::address(&array) == Some(tensor.data_ptr().addr()), is_in_place);
            }
        }
        Ok(())
    }
}
