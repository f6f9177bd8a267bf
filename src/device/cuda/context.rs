//! A GPU's primary context, which libtorch and other CUDA libraries in the process share.

use std::sync::Arc;

use cudarc::driver::sys::{CUcontext, CUdevice};
use cudarc::driver::{DriverError, result};

use crate::{Error, Result};

pub(super) struct Context {
    /// The device's name in errors, such as `cuda:0`.
    pub(super) name: String,
    device: CUdevice,
    /// A `CUcontext`. Driver handles may be used from any thread, so they are kept as integers.
    handle: usize,
}

impl Context {
    pub(super) fn retain(name: String, device: CUdevice) -> Result<Arc<Self>> {
        // SAFETY: `device` came from `cuDeviceGet`.
        match unsafe { result::primary_ctx::retain(device) } {
            Ok(handle) => Ok(Arc::new(Self { name, device, handle: handle as usize })),
            Err(error) => Err(Error::unavailable(name, super::describe(error))),
        }
    }

    /// Makes driver calls in this context. The thread's own context is then put back, because
    /// libtorch takes its current device from it.
    pub(super) fn enter<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        let ours = self.handle as CUcontext;
        let switched = || {
            let previous = result::ctx::get_current()?;
            if previous == Some(ours) {
                return calls();
            }
            // SAFETY: `self` keeps the context retained.
            unsafe { result::ctx::set_current(ours) }?;
            let outcome = calls();
            // SAFETY: it is null, or it was current a moment ago and so its owner keeps it alive.
            unsafe { result::ctx::set_current(previous.unwrap_or(std::ptr::null_mut())) }?;
            outcome
        };
        switched().map_err(|error| Error::backend(&self.name, super::describe(error)))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the one retain, and whatever lives in the context holds an `Arc` to it.
        let _ = unsafe { result::primary_ctx::release(self.device) };
    }
}
