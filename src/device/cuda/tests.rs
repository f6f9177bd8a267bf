//! The use of the driver, alone and with a lender that stands for libtorch.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::device::{Buffer, Memory};
use crate::{Array, Data};

struct Framework {
    /// Owns the memory that is lent.
    allocator: Device,
    stream: AtomicUsize,
    loans: AtomicUsize,
}

impl Lender for Framework {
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

fn open_or_say_so() -> Option<Device> {
    let device = Device::cuda(0).ok();
    if device.is_none() {
        assert!(!std::env::var("FERRO3D_REQUIRE").is_ok_and(|names| names.contains("cuda")));
        println!("NOT RUN cuda");
    }
    device
}

#[test]
fn ops_run_on_lent_memory_and_a_borrowed_stream() -> Result<()> {
    let Some(allocator) = open_or_say_so() else { return Ok(()) };
    let context = Context::retain("cuda:0".into(), result::device::get(0).expect("it just opened"))?;
    let stream = context.enter(|| result::stream::create(result::stream::StreamKind::NonBlocking))?;
    let framework = Arc::new(Framework {
        allocator,
        stream: AtomicUsize::new(stream as usize),
        loans: AtomicUsize::new(0),
    });
    let device = Device::cuda_with(0, Some(framework.clone()))?;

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

#[test]
fn uploads_outlive_their_source_and_leave_the_thread_without_a_context() -> Result<()> {
    let Some(device) = open_or_say_so() else { return Ok(()) };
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
