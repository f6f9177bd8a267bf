//! The CUDA side of the tch bridge, with a lender that stands for libtorch.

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

#[test]
fn ops_run_on_lent_memory_and_a_borrowed_stream() -> Result<()> {
    let Ok(allocator) = Device::cuda(0) else {
        assert!(!std::env::var("FERRO3D_REQUIRE").is_ok_and(|names| names.contains("cuda")));
        println!("NOT RUN cuda");
        return Ok(());
    };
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
