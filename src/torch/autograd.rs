//! Runs an [`Op`] as a libtorch autograd node.

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use tch::Tensor;
use torch_sys::C_tensor;

use super::memory::{adopt, kernel_ready, view_with_halves};
use super::shim;
use crate::array::{Array, DType, Engine, Op};
use crate::error::ensure;
use crate::{Device, Result};

/// An op, with the shape, type and device that each input had in the forward pass. libtorch detects edits in place,
/// but not a `set_data`, which can change those.
struct Recorded {
    op: Box<dyn Op>,
    inputs: Vec<Outline>,
}

/// An input's shape, type and device.
type Outline = (Vec<usize>, DType, Device);

fn outline(array: &Array) -> Outline {
    (array.shape().to_vec(), array.dtype(), array.device().clone())
}

/// An input of an op, in the type that the op reads.
fn as_read_by(op: &dyn Op, (index, input): (usize, &Tensor)) -> Result<Array> {
    if op.reads_halves(index) { view_with_halves(input) } else { input.as_array() }
}

impl Recorded {
    /// Runs the op's backward pass, after checking that the inputs still have their recorded outlines.
    fn backward(
        &self,
        inputs: &[Array],
        grads: &[Option<Array>],
        wanted: &[bool],
    ) -> Result<Vec<Option<Array>>> {
        for (now, then) in inputs.iter().map(outline).zip(&self.inputs) {
            ensure!(now == *then, "input", "was {then:?} in the forward pass, and is now {now:?}");
        }
        self.op.backward(inputs, grads, wanted)
    }
}

/// Runs the op's forward pass and, if any input requires a gradient, attaches an autograd node to the results.
pub(super) fn apply(op: Box<dyn Op>, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
    // Conversions are libtorch's own ops, so gradients return in each input's type and layout.
    // Floats of 16 bits are saved as they are, and libtorch casts their gradients.
    let saved = |input: &&Tensor| {
        if input.element_type().is_half() { Ok(input.shallow_clone()) } else { kernel_ready(input) }
    };
    let inputs = inputs.iter().map(saved).collect::<Result<Vec<_>>>()?;
    let arrays =
        inputs.iter().enumerate().map(|input| as_read_by(&*op, input)).collect::<Result<Vec<_>>>()?;
    let outputs = op.forward(&arrays)?.iter().map(adopt).collect::<Result<Vec<_>>>()?;
    if !inputs.iter().any(Tensor::requires_grad) {
        return Ok(outputs);
    }

    let recorded = Recorded { op, inputs: arrays.iter().map(outline).collect() };
    let [input_pointers, output_pointers] =
        [&inputs, &outputs].map(|list| Vec::from_iter(list.iter().map(Tensor::as_ptr)));
    let mut attached = vec![ptr::null_mut(); outputs.len()];
    // SAFETY: each list is as long as its count, and the tensors outlive the call. `backward` and
    // `release` get back the very box made here. On success, each of `attached` is ours to own.
    unsafe {
        shim::check(shim::ferro3d_attach(
            input_pointers.as_ptr(),
            inputs.len(),
            output_pointers.as_ptr(),
            attached.as_mut_ptr(),
            outputs.len(),
            Box::into_raw(Box::new(recorded)).cast(),
            backward,
            release,
        ))?;
        Ok(attached.into_iter().map(|tensor| Tensor::from_ptr(tensor)).collect())
    }
}

/// The [`shim::BackwardFn`] of every node. It catches panics, since none may unwind into C++.
unsafe extern "C" fn backward(
    op: *mut c_void,
    inputs: *const *const C_tensor,
    wanted: *const bool,
    results: *mut *mut C_tensor,
    input_count: usize,
    grads: *const *const C_tensor,
    grad_count: usize,
) -> *mut c_char {
    // SAFETY: the shim passes the box that `apply` gave it, and lists of these lengths. A node has
    // at least one input and one output, so none of them is null.
    let (op, inputs, wanted, results, grads) = unsafe {
        (
            &*op.cast::<Recorded>(),
            slice::from_raw_parts(inputs, input_count),
            slice::from_raw_parts(wanted, input_count),
            slice::from_raw_parts_mut(results, input_count),
            slice::from_raw_parts(grads, grad_count),
        )
    };

    let tensor_at = |&tensor: &*const C_tensor| {
        // SAFETY: a pointer that is not null is to a tensor that the shim keeps alive.
        (!tensor.is_null()).then(|| unsafe { Tensor::clone_from_ptr(tensor.cast_mut()) })
    };

    let run = || -> Result<()> {
        let inputs = Vec::from_iter(inputs.iter().filter_map(tensor_at));
        let inputs =
            inputs.iter().enumerate().map(|input| as_read_by(&*op.op, input)).collect::<Result<Vec<_>>>()?;
        let view = |grad| tensor_at(grad).map(|grad| grad.as_array()).transpose();
        let grads = grads.iter().map(view).collect::<Result<Vec<_>>>()?;
        for (result, grad) in results.iter_mut().zip(op.backward(&inputs, &grads, wanted)?) {
            if let Some(grad) = grad {
                // The shim takes ownership of the tensor.
                *result = ManuallyDrop::new(adopt(&grad)?).as_mut_ptr();
            }
        }
        Ok(())
    };

    let message = match catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) => return ptr::null_mut(),
        Ok(Err(error)) => format!("in the backward pass of a ferro3d op: {error}"),
        Err(_) => "the backward pass of a ferro3d op panicked".to_owned(),
    };
    // SAFETY: the pointer and the length are those of one live string.
    unsafe { shim::ferro3d_message(message.as_ptr().cast(), message.len()) }
}

/// Frees a [`Recorded`] op once libtorch no longer needs its node.
unsafe extern "C" fn release(op: *mut c_void) {
    // SAFETY: the shim calls this once, with the box that `apply` gave it.
    drop(unsafe { Box::from_raw(op.cast::<Recorded>()) });
}
