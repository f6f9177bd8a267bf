//! The functions of `shim.cpp`. Each returns null, or a message that the caller frees.

use std::ffi::{CStr, c_char, c_int, c_void};

use torch_sys::C_tensor;

use crate::Result;

/// Reads `inputs` and `grads`, whose undefined tensors are null. Fills `results` with owned tensors
/// or nulls, and calls `ferro3d_message` for an error.
pub(super) type BackwardFn = unsafe extern "C" fn(
    op: *mut c_void,
    inputs: *const *const C_tensor,
    wanted: *const bool,
    results: *mut *mut C_tensor,
    input_count: usize,
    grads: *const *const C_tensor,
    grad_count: usize,
) -> *mut c_char;

unsafe extern "C" {
    /// Gives `outputs` an autograd node that calls `backward`, and puts them in `attached` as owned
    /// tensors. It takes over `op` even if it fails, and calls `release` on it once.
    pub(super) fn ferro3d_attach(
        inputs: *const *const C_tensor,
        input_count: usize,
        outputs: *const *const C_tensor,
        attached: *mut *mut C_tensor,
        output_count: usize,
        op: *mut c_void,
        backward: BackwardFn,
        release: unsafe extern "C" fn(*mut c_void),
    ) -> *mut c_char;

    /// Writes the handle of libtorch's current CUDA stream on `device` to `stream`.
    pub(super) fn ferro3d_current_stream(device: c_int, stream: *mut *mut c_void) -> *mut c_char;

    /// Copies `len` bytes of text into a message that C++ can free.
    pub(super) fn ferro3d_message(text: *const c_char, len: usize) -> *mut c_char;

    fn ferro3d_free_message(message: *mut c_char);
}

/// Turns the return value of a shim function into a `Result`, and frees its message.
///
/// # Safety
///
/// `message` must be what one of the functions above has just returned.
pub(super) unsafe fn check(message: *mut c_char) -> Result<()> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the shim's messages end in a NUL, and this one is freed only after it is copied.
    unsafe {
        let error = super::failure(CStr::from_ptr(message).to_string_lossy());
        ferro3d_free_message(message);
        Err(error)
    }
}
