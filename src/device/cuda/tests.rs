//! The use of the driver, alone and with an allocator that stands for libtorch.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::array::Mirrored;
use crate::device::{Buffer, Memory};
use crate::{Array, Data};

struct Framework {
    /// Owns the memory that is lent.
    allocator: Device,
    stream: AtomicUsize,
    loans: AtomicUsize,
}

impl Allocator for Framework {
    fn allocate(&self, words: usize) -> Result<Memory> {
        self.loans.fetch_add(1, Ordering::Relaxed);
        // Like a tensor in a caching allocator's block, it does not start an allocation.
        let block = Buffer::new(&self.allocator, words + 128)?;
        let Memory::Pointer { address, .. } = *block.memory() else { panic!("CUDA memory is a pointer") };
        Ok(Memory::Pointer { address: address + 512, owner: Box::new(block) })
    }

    fn stream(&self) -> Result<usize> {
        Ok(self.stream.load(Ordering::Relaxed))
    }
}

fn new_stream() -> Result<usize> {
    let context = Context::retain("cuda:0".into(), result::device::get(0).expect("the driver has started"))?;
    Ok(context.enter(|| result::stream::create(result::stream::StreamKind::NonBlocking))? as usize)
}

fn open_with_framework() -> Result<(Device, Arc<Framework>)> {
    let allocator = Device::cuda(0)?;
    let framework = Arc::new(Framework { allocator, stream: new_stream()?.into(), loans: 0.into() });
    Ok((Device::cuda_with(0, Some(framework.clone()))?, framework))
}

#[test]
#[ignore = "it needs a CUDA device; scripts/test.sh runs it where there is one"]
fn ops_run_on_lent_memory_and_a_borrowed_stream() -> Result<()> {
    let (device, framework) = open_with_framework()?;
    let x = Array::from_slice(&[1.0, 2.0, 3.0], &[3], &device)?.tracked();
    let loss = x.square()?.sum()?;
    // libtorch runs the backward pass on a thread of its own, which has no context yet.
    let gradients = std::thread::scope(|scope| scope.spawn(|| loss.backward()).join().expect("no panic"))?;
    assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
    assert!(framework.loans.load(Ordering::Relaxed) >= 5);

    // The stand-in refuses a stream that it does not know, which shows that each launch asks anew.
    if device.info().is_software {
        framework.stream.store(1, Ordering::Relaxed);
        assert!(x.square().is_err_and(|error| error.to_string().contains("INVALID_HANDLE")));
    }
    Ok(())
}

/// The stand-in fails a call that uses memory with nothing to order it after another stream's use.
#[test]
#[ignore = "it needs a CUDA device; scripts/test.sh runs it where there is one"]
fn what_one_stream_uploaded_is_ordered_before_another_reads_it() -> Result<()> {
    let (device, framework) = open_with_framework()?;
    let streams = [framework.stream()?, new_stream()?, new_stream()?];
    let kept = Mirrored::new(vec![1.0, 2.0, 3.0], &[3]);
    let mut squares = Vec::new();
    for stream in streams {
        framework.stream.store(stream, Ordering::Relaxed);
        squares.push(kept.on(&device)?.square()?);
    }

    // The framework reuses the kept block on the first stream, once the last has read it.
    let address = |array: &Array| match array.buffer().memory() {
        Memory::Pointer { address, .. } => *address as u64,
        _ => panic!("CUDA memory is a pointer"),
    };
    let block = address(&kept.on(&device)?);
    drop(kept);
    let context = Context::retain("cuda:0".into(), result::device::get(0).expect("it is open"))?;
    // SAFETY: the block is idle in the allocator's pool, and nothing else takes it meanwhile.
    context.enter(|| unsafe { result::memset_d8_async(block, 0, 12, streams[0] as sys::CUstream) })?;
    for square in squares {
        assert_eq!(square.to_vec::<f32>()?, [1.0, 4.0, 9.0]);
    }
    Ok(())
}

#[test]
#[ignore = "it needs a CUDA device; scripts/test.sh runs it where there is one"]
fn uploads_outlive_their_source_and_leave_the_thread_without_a_context() -> Result<()> {
    let device = Device::cuda(0)?;
    // More small uploads than are queued at once, and a large one.
    for (len, number) in [3; 300].into_iter().chain([100_000]).zip(1..) {
        let mut source = vec![number; len];
        let array = Array::from_slice(&source, &[len], &device)?;
        std::hint::black_box(&mut source).fill(0);
        assert_eq!(array.to_vec::<i32>()?, vec![number; len]);
    }
    // libtorch would take a context that was left behind as the thread's current device.
    assert_eq!(result::ctx::get_current(), Ok(None));
    Ok(())
}
