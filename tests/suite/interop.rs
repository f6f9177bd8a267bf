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

/// Gives the same unusable address for every block.
struct Misplaced(usize);

// SAFETY: the address is refused before it is used.
unsafe impl Allocator for Misplaced {
    fn allocate(&self, _: usize) -> Result<ForeignMemory, ForeignError> {
        Ok(ForeignMemory::new(self.0, ()))
    }
}

#[apply(device_test!)]
fn a_null_or_misaligned_block_is_an_error(device: &Device) -> Outcome {
    let devices = match device.backend() {
        Backend::Cpu => [0, 2].map(|address| Ok(interop::cpu_with(Misplaced(address)))),
        Backend::Cuda => [0, 8].map(|address| interop::cuda_with(device.info().index, Misplaced(address))),
        _ => return Ok(()),
    };
    for device in devices {
        assert_fails(Array::zeros(&[4], &device?), "is null or misaligned");
    }
    Ok(())
}

/// The index 0 for one layer of one pixel, in borrowed memory.
fn borrowed_index(device: &Device) -> Result<Array> {
    // SAFETY: the block has one word, whose bits are all zero, and nothing else uses it.
    unsafe { interop::borrow(memory(vec![0.0], &Arc::default()), &[1; 4], DType::I32, device) }
}

#[apply(host_test!)]
fn fragments_copy_the_indices_that_they_were_lent() -> Outcome {
    let device = &Device::cpu();
    let index = &borrowed_index(device)?;
    let zeros = &Array::zeros(&[1; 4], device)?;
    let point = Pointclouds::new(&Array::from_rows(&[[0.0, 0.0, 1.0]], device)?)?;
    let stored = [
        Fragments::new(index, zeros, &Array::zeros(&[1, 1, 1, 1, 3], device)?, zeros)?.pix_to_face()?,
        Fragments::from_faces(&ico_sphere(0, device)?, index, &RasterizationSettings::new(1))?
            .pix_to_face()?,
        PointFragments::from_points(&point, index)?.idx()?,
    ];
    assert!(stored.iter().all(|stored| interop::address(stored) != interop::address(index)));
    Ok(())
}

#[apply(host_test!)]
fn borrowed_constants_are_copied_only_for_a_backward_pass() -> Outcome {
    let counter = Arc::new(AtomicUsize::new(0));
    let device = &interop::cpu_with(Counting(Arc::clone(&counter)));
    let index = borrowed_index(device)?;
    let blocks = |dists: &Array| -> Result<usize> {
        let before = counter.load(Ordering::Relaxed);
        low_level::sigmoid_alpha(&index, dists, &BlendParams::default())?;
        Ok(counter.load(Ordering::Relaxed) - before)
    };
    let dists = Array::zeros(&[1; 4], device)?;
    assert_eq!(blocks(&dists)? + 1, blocks(&dists.tracked())?);
    Ok(())
}

/// The CPU computes the values of one sharp layer with a tuned kernel, and only their gradient with a formula.
#[apply(host_test!)]
fn a_pullback_does_not_hold_the_results_of_a_tuned_kernel() -> Outcome {
    let sphere = ico_sphere(1, &Device::cpu())?.offset_verts([0.0, 0.0, 3.0])?;
    let verts = sphere.verts_packed().tracked();
    let fragments = rasterize_meshes(&sphere.with_verts(&verts)?, &RasterizationSettings::new(64))?;
    let weights = fragments.bary_coords().clone();
    drop(fragments);

    let _pullback = Pullback::new(&[&verts], &[&weights]);
    let place = interop::address(&weights);
    assert_eq!(interop::address(&interop::exclusive(weights)?), place);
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
