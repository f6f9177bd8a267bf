//! Foreign memory and allocators, and backward passes from given cotangents.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferro3d::interop::{self, Allocator, ForeignError, ForeignMemory, Pullback};
use ferro3d::*;

use crate::Outcome;
use crate::checks::{assert_close, assert_fails};

/// A block of host memory, with a reference that shows whether it is alive.
struct Block(
    #[expect(dead_code, reason = "it is only kept")] Vec<f32>,
    #[expect(dead_code, reason = "it is only kept")] Arc<AtomicUsize>,
);

fn memory(mut values: Vec<f32>, counter: &Arc<AtomicUsize>) -> ForeignMemory {
    ForeignMemory::new(values.as_mut_ptr() as usize, Block(values, Arc::clone(counter)))
}

/// Counts its blocks, and refuses those of over a kilobyte.
struct Counting(Arc<AtomicUsize>);

// SAFETY: each block is a new vector of that size.
unsafe impl Allocator for Counting {
    fn allocate(&self, bytes: usize) -> Result<ForeignMemory, ForeignError> {
        if bytes > 1024 {
            return Err("the budget is spent".into());
        }
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(memory(vec![f32::NAN; bytes / 4], &self.0))
    }
}

#[apply(host_test!)]
fn results_come_from_the_allocator_and_inputs_are_read_in_place() -> Outcome {
    let counter = Arc::new(AtomicUsize::new(0));
    let device = interop::cpu_with(Counting(Arc::clone(&counter)));
    let values = vec![1.0, 2.0, 3.0];
    let place = values.as_ptr() as usize;
    // SAFETY: the block has three floats, and nothing else uses it.
    let input = unsafe { interop::borrow(memory(values, &counter), &[3], DType::F32, &device) }?;
    assert_eq!(interop::address(&input), Some(place));

    let result = interop::exclusive(input.square()?)?;
    assert_close(&result, &[1.0, 4.0, 9.0], 0.0);
    assert!(interop::owner::<Block>(&result).is_some() && counter.load(Ordering::Relaxed) == 1);
    assert_ne!(interop::address(&interop::exclusive(input)?), Some(place));
    assert_ne!(interop::address(&interop::exclusive(result.clone())?), interop::address(&result));
    assert_fails(Array::zeros(&[1000], &device), "the budget is spent");

    drop((result, device));
    assert_eq!(Arc::strong_count(&counter), 1);
    // SAFETY: the address is refused before it is read.
    assert_fails(
        unsafe { interop::adopt(ForeignMemory::new(2, ()), &[1], DType::F32, &Device::cpu()) },
        "misaligned",
    );
    Ok(())
}

#[apply(device_test!)]
fn dlpack_carries_an_array_without_a_copy(device: &Device) -> Outcome {
    let array = Array::from_rows(&[[1, 2, 3], [4, 5, 6]], device)?;
    let place = interop::address(&array);
    if device.backend() == Backend::Wgpu {
        assert_fails(interop::to_dlpack(array), "move it to the CPU");
        return Ok(());
    }
    // SAFETY: each tensor is valid, and is used once.
    let import = |tensor: NonNull<c_void>| unsafe { interop::from_dlpack(tensor, device) };
    let back = import(interop::to_dlpack(array)?)?;
    assert_eq!((interop::address(&back), back.to_rows::<i32, 3>()?), (place, vec![[1, 2, 3], [4, 5, 6]]));
    assert_fails(import(interop::to_dlpack(Array::zeros(&[2], device)?.cast(DType::F16)?)?), "32-bit");
    Ok(())
}

#[apply(device_test!)]
fn a_pullback_takes_cotangents_of_results_that_depend_on_each_other(device: &Device) -> Outcome {
    let pair = |values: [f32; 2]| Array::from_slice(&values, &[2], device);
    let (x, unused) = (pair([2.0, 3.0])?.tracked(), pair([0.0; 2])?.tracked());
    let square = x.square()?;
    let pullback = Pullback::new(&[&x, &unused], &[&square, &square.mul(&x)?, &pair([0.0; 2])?]);

    let (first, second) = (pair([1.0, 10.0])?, pair([1.0, 0.0])?);
    for (cotangents, want) in [
        ([Some(&first), Some(&second), Some(&first)], [16.0, 60.0]),
        ([None, Some(&second), None], [12.0, 0.0]),
    ] {
        let gradients = pullback.run(&cotangents)?;
        assert_close(gradients[0].as_ref().ok_or("x has a gradient")?, &want, 1e-6);
        assert!(gradients[1].is_none());
    }
    assert_fails(pullback.run(&[None]), "expected 3");
    assert_fails(pullback.run(&[Some(&first.sum()?), None, None]), "cotangents[0]");
    Ok(())
}
