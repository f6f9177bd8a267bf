//! Memory, modules and launches on one CUDA stream: our own, or the one an [`Allocator`] names.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUmodule, CUresult, CUstream};
use cudarc::driver::{DriverError, result};

use super::order::StreamOrder;
use super::{Context, ptx};
use crate::device::memory::refused;
use crate::device::{Allocator, Arg, Gpu, GpuFeatures, Kernel, Memory, WORD, lock};
use crate::{Error, Result};

/// An upload of up to this many words is copied and queued. For a larger one, the host waits for the stream.
const MAX_QUEUED_WORDS: usize = 16 << 10;
/// After this many queued uploads, the host waits for the GPU so that it can free their copies.
const MAX_QUEUED_UPLOADS: usize = 256;

pub(super) struct CudaGpu {
    context: Arc<Context>,
    stream: Stream,
    order: Mutex<StreamOrder>,
    max_operations: usize,
    loaded: Mutex<Loaded>,
    /// The sources of queued uploads. The driver may read one at any time until the stream has passed it.
    queued_uploads: Mutex<Vec<Vec<u32>>>,
}

enum Stream {
    /// A `CUstream` that this device created.
    Own(usize),
    /// Whichever stream the allocator names at each call.
    Borrowed(Arc<dyn Allocator>),
}

/// The modules and functions that have been used. The driver compiles PTX as it loads it, so a module is loaded only
/// at its first use.
#[derive(Default)]
struct Loaded {
    /// Each `CUmodule`, by name.
    modules: HashMap<&'static str, usize>,
    /// Keyed by module, and then by entry point.
    functions: HashMap<&'static str, HashMap<String, Arc<Function>>>,
}

struct Function {
    handle: usize,
    parameter_sizes: Vec<usize>,
}

/// Owns a block of GPU memory, and frees it when dropped.
struct Allocation {
    context: Arc<Context>,
    address: CUdeviceptr,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _ = self.context.enter(|| {
            // `cuMemFree` is not guaranteed to wait for the kernels that use the memory.
            result::ctx::synchronize()?;
            // SAFETY: the address came from `cuMemAlloc`, and no queued work is left to use it.
            unsafe { result::free_sync(self.address) }
        });
    }
}

impl CudaGpu {
    pub(super) fn new(
        context: Arc<Context>,
        allocator: Option<Arc<dyn Allocator>>,
        max_operations: usize,
    ) -> Result<Self> {
        let create = || result::stream::create(result::stream::StreamKind::NonBlocking);
        let stream = match allocator {
            Some(allocator) => Stream::Borrowed(allocator),
            None => Stream::Own(context.enter(create)? as usize),
        };
        let order = Mutex::new(context.enter(StreamOrder::new)?);
        Ok(Self {
            context,
            stream,
            order,
            max_operations,
            loaded: Mutex::default(),
            queued_uploads: Mutex::default(),
        })
    }

    fn current_stream(&self) -> Result<usize> {
        match &self.stream {
            Stream::Own(stream) => Ok(*stream),
            Stream::Borrowed(allocator) => allocator.stream(),
        }
    }

    /// Queues work after all earlier work of this device, whichever stream that was on.
    fn on_stream(&self, enqueue: impl FnOnce(CUstream) -> Result<(), DriverError>) -> Result<()> {
        let stream = self.current_stream()?;
        // Held until the work is queued, so that no other thread moves on from this stream too soon.
        let mut order = lock(&self.order);
        self.context.enter(|| {
            order.move_to(stream)?;
            enqueue(stream as CUstream)
        })
    }

    /// As [`Self::on_stream`], and then waits for the work. Other threads may queue more meanwhile.
    fn on_stream_and_wait(&self, enqueue: impl FnOnce(CUstream) -> Result<(), DriverError>) -> Result<()> {
        let stream = self.current_stream()? as CUstream;
        self.on_stream(enqueue)?;
        // SAFETY: the stream is ours or is kept alive by its allocator.
        self.context.enter(|| unsafe { result::stream::synchronize(stream) })
    }

    /// The function of a kernel, which is loaded at its first use.
    fn function(&self, kernel: &Kernel<'_>) -> Result<Arc<Function>> {
        let mut loaded = lock(&self.loaded);
        if let Some(function) =
            loaded.functions.get(kernel.module).and_then(|entries| entries.get(kernel.entry))
        {
            return Ok(Arc::clone(function));
        }

        let stale = || self.stale(kernel);
        let text = ptx::module(kernel.module).ok_or_else(stale)?;
        let parameter_sizes = ptx::parameter_sizes(text, kernel.entry).ok_or_else(stale)?;

        let module = match loaded.modules.get(kernel.module) {
            Some(module) => *module,
            None => {
                let text = CString::new(text).map_err(|_| stale())?;
                // SAFETY: the text is PTX that ends in a NUL.
                self.context.enter(|| unsafe { result::module::load_data(text.as_ptr().cast()) })? as usize
            }
        };
        loaded.modules.insert(kernel.module, module);

        let entry = CString::new(kernel.entry).map_err(|_| stale())?;
        // SAFETY: the module stays loaded until `self` is dropped.
        let handle =
            self.context.enter(|| unsafe { result::module::get_function(module as CUmodule, entry) })?;
        let function = Arc::new(Function { handle: handle as usize, parameter_sizes });
        let entries = loaded.functions.entry(kernel.module).or_default();
        entries.insert(kernel.entry.to_owned(), Arc::clone(&function));
        Ok(function)
    }

    /// The error for shipped PTX that is older than the Rust code which launches it.
    fn stale(&self, kernel: &Kernel<'_>) -> Error {
        let message =
            format!("the PTX of {} does not match its launch; run scripts/generate.sh", kernel.entry);
        Error::backend(&self.context.name, message)
    }
}

impl Gpu for CudaGpu {
    fn features(&self) -> GpuFeatures {
        GpuFeatures {
            float_atomics: true,
            wide_atomics: true,
            runs_wgsl: false,
            max_window: i32::MAX as usize,
            max_operations: self.max_operations,
        }
    }

    fn allocate(&self, words: usize) -> Result<Memory> {
        // SAFETY: allocating has no precondition, and the contents are never read on the host.
        let address = self.context.enter(|| match unsafe { result::malloc_sync(words * WORD) } {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            other => other.map(Some),
        })?;
        let address = address.ok_or_else(|| refused(&self.context.name, words))?;
        let owner = Box::new(Allocation { context: Arc::clone(&self.context), address });
        Ok(Memory::Pointer { address: address as usize, owner })
    }

    fn clear(&self, memory: &Memory, words: usize) -> Result<()> {
        // SAFETY: `Buffer` passes its own memory and length.
        self.on_stream(|stream| unsafe { result::memset_d8_async(address(memory), 0, words * WORD, stream) })
    }

    fn upload(&self, data: &[u32], memory: &Memory) -> Result<()> {
        if data.len() > MAX_QUEUED_WORDS {
            // SAFETY: `Buffer` passes memory of this length, and the copy ends before `data` is released.
            return self.on_stream_and_wait(|stream| unsafe {
                result::memcpy_htod_async(address(memory), data, stream)
            });
        }

        let mut queued = lock(&self.queued_uploads);
        if queued.len() == MAX_QUEUED_UPLOADS {
            // Wait for the whole context, since an allocator may have put earlier uploads on other streams.
            self.context.enter(result::ctx::synchronize)?;
            queued.clear();
        }
        let source = queued.push_mut(data.to_vec());
        // SAFETY: `Buffer` passes memory of this length, and `source` is freed only once the context is idle.
        self.on_stream(|stream| unsafe { result::memcpy_htod_async(address(memory), source, stream) })
    }

    fn download(&self, memory: &Memory, data: &mut [u32]) -> Result<()> {
        // SAFETY: `Buffer` passes memory of this length, and the copy ends before `data` is released.
        self.on_stream_and_wait(|stream| unsafe { result::memcpy_dtoh_async(data, address(memory), stream) })
    }

    fn copy(&self, source: &Memory, words: Range<usize>, target: &Memory, start: usize) -> Result<()> {
        let from = address(source) + (words.start * WORD) as u64;
        let to = address(target) + (start * WORD) as u64;
        // SAFETY: `Buffer` checks both ranges, and memory is reused or freed only in stream order.
        self.on_stream(|stream| unsafe { result::memcpy_dtod_async(to, from, words.len() * WORD, stream) })
    }

    fn launch(&self, kernel: &Kernel<'_>, groups: usize, args: &[Arg<'_>], params: &[u32]) -> Result<()> {
        if groups == 0 {
            return Ok(());
        }
        let function = self.function(kernel)?;
        let sizes = args.iter().map(|_| size_of::<CUdeviceptr>()).chain([size_of_val(params)]);
        if !sizes.eq(function.parameter_sizes.iter().copied()) {
            return Err(self.stale(kernel));
        }

        // The driver takes a pointer to each argument: the buffers' addresses, and then the struct of parameters.
        let start =
            |arg: &Arg<'_>| arg.memory.map_or(0, |memory| address(memory) + (arg.window.start * WORD) as u64);
        let addresses: Vec<CUdeviceptr> = args.iter().map(start).collect();
        let mut arguments: Vec<*mut c_void> =
            addresses.iter().map(|address| (&raw const *address).cast_mut().cast()).collect();
        arguments.push(params.as_ptr().cast_mut().cast());
        let grid = (groups as u32, 1, 1);
        let block = (kernel.group_size as u32, 1, 1);

        // SAFETY: the arguments match the entry point's parameters, as checked above, and the driver
        // only reads them. Memory is reused or freed only in stream order, so it outlives the kernel.
        self.on_stream(|stream| unsafe {
            result::launch_kernel(function.handle as CUfunction, grid, block, 0, stream, &mut arguments)
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.on_stream_and_wait(|_| Ok(()))
    }

    fn hand_back(&self, stream: usize) -> Result<()> {
        let mut order = lock(&self.order);
        if order.is_on(stream) {
            return Ok(());
        }
        self.context.enter(|| order.move_to(stream))
    }
}

impl Drop for CudaGpu {
    fn drop(&mut self) {
        // SAFETY: nothing can launch any more, and queued work ends before its code, event and stream go.
        let _ = self.context.enter(|| unsafe {
            result::ctx::synchronize()?;
            lock(&self.order).destroy()?;
            for module in lock(&self.loaded).modules.values() {
                result::module::unload(*module as CUmodule)?;
            }
            match self.stream {
                Stream::Own(stream) => result::stream::destroy(stream as CUstream),
                Stream::Borrowed(_) => Ok(()),
            }
        });
    }
}

fn address(memory: &Memory) -> CUdeviceptr {
    match memory {
        Memory::Pointer { address, .. } => *address as CUdeviceptr,
        _ => unreachable!("ops check that their arrays are on one device"),
    }
}
