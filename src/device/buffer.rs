//! Untyped device memory, counted in 32-bit words.

use std::ops::Range;

use super::memory::{Memory, refused};
use super::{Arg, Device, Gpu, Pool, host};
use crate::{Error, Result};

/// Words on a device. Dropping a buffer returns its memory to the device's pool.
pub(crate) struct Buffer {
    device: Device,
    memory: Memory,
    words: usize,
    origin: Origin,
}

/// Where a buffer's memory came from, and so where it goes back to.
#[derive(Clone, Copy)]
enum Origin {
    /// The device's pool, to which the block returns.
    Pool { capacity: usize },
    /// An [`Allocator`](super::Allocator), which will reuse the memory on the stream that it was allocated on.
    Allocator { stream: usize },
    /// A caller's tensor, which the caller may edit, resize or free once the op has returned.
    Borrowed,
    /// Memory that only this buffer refers to, and that is simply dropped with it.
    Owned,
}

impl Buffer {
    /// A buffer with arbitrary contents.
    pub(crate) fn new(device: &Device, words: usize) -> Result<Self> {
        if let Some(allocator) = &device.0.allocator {
            let memory = allocator.allocate(words.max(1))?;
            let origin = Origin::Allocator { stream: allocator.stream()? };
            return Ok(Self { device: device.clone(), memory, words, origin });
        }

        let pool = &device.0.pool;
        let capacity = Pool::capacity_for(words);
        let memory = match pool.take(capacity) {
            Some(memory) => memory,
            None => retry_if_out_of_memory(device, || allocate(device, capacity))?,
        };
        pool.count_in_use(capacity);
        Ok(Self { device: device.clone(), memory, words, origin: Origin::Pool { capacity } })
    }

    pub(crate) fn zeroed(device: &Device, words: usize) -> Result<Self> {
        let mut buffer = Self::new(device, words)?;
        buffer.clear()?;
        Ok(buffer)
    }

    /// A copy of `data` on `device`.
    pub(crate) fn from_host(device: &Device, data: &[u32]) -> Result<Self> {
        let mut buffer = Self::new(device, data.len())?;
        match device.gpu() {
            None => buffer.host_mut().copy_from_slice(data),
            Some(_) if data.is_empty() => {}
            Some(gpu) => retry_if_out_of_memory(device, || gpu.upload(data, &buffer.memory))?,
        }
        Ok(buffer)
    }

    /// The words of `parts`, one after another.
    pub(crate) fn joined(device: &Device, parts: &[&Self]) -> Result<Self> {
        let mut whole = Self::new(device, parts.iter().map(|part| part.words).sum())?;
        let mut start = 0;
        for part in parts {
            whole.copy_from(start, part, 0..part.words)?;
            start += part.words;
        }
        Ok(whole)
    }

    /// A CPU buffer that takes over `data`.
    pub(crate) fn from_vec(data: Vec<u32>) -> Self {
        Self { device: Device::cpu(), words: data.len(), memory: Memory::Host(data), origin: Origin::Owned }
    }

    /// Wraps memory that another library owns.
    ///
    /// # Safety
    ///
    /// `memory` points to `words` aligned words on `device`, which nothing writes or moves while they are read.
    /// If others can reach it too, `is_shared` is true, and the buffer is not read after the op that wrapped it.
    /// Otherwise the memory must be writable, because an op may reuse an unshared buffer for its result.
    pub(crate) unsafe fn borrowed(device: Device, memory: Memory, words: usize, is_shared: bool) -> Self {
        Self { device, memory, words, origin: if is_shared { Origin::Borrowed } else { Origin::Owned } }
    }

    /// Whether the memory is a caller's tensor, and so is valid only until the op returns.
    pub(crate) fn is_borrowed(&self) -> bool {
        matches!(self.origin, Origin::Borrowed)
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(crate) fn words(&self) -> usize {
        self.words
    }

    /// The contents of a CPU buffer.
    pub(crate) fn host(&self) -> &[u32] {
        assert!(self.device.gpu().is_none(), "GPU memory was read as host memory");
        match &self.memory {
            Memory::Host(block) => &block[..self.words],
            Memory::Pointer { address, .. } if self.words > 0 => {
                // SAFETY: `Allocator::allocate` and `Buffer::borrowed` promise this many aligned words,
                // which are host memory because the device is the CPU. `self` keeps the owner alive, and the
                // caller of `Buffer::borrowed` promises that nothing writes or moves them while they are read.
                unsafe { std::slice::from_raw_parts(*address as *const u32, self.words) }
            }
            _ => &[],
        }
    }

    /// The contents of a CPU buffer that is not [borrowed](Self::is_borrowed).
    pub(crate) fn host_mut(&mut self) -> &mut [u32] {
        assert!(self.device.gpu().is_none(), "GPU memory was written as host memory");
        match &mut self.memory {
            Memory::Host(block) => &mut block[..self.words],
            Memory::Pointer { address, .. } if self.words > 0 => {
                // SAFETY: as in `host`. Ops write only to new buffers and to those of unshared arrays, which are
                // never borrowed. Both kinds are writable, and `&mut self` is the only way to reach them.
                unsafe { std::slice::from_raw_parts_mut(*address as *mut u32, self.words) }
            }
            _ => &mut [],
        }
    }

    /// Sets every word to zero.
    pub(crate) fn clear(&mut self) -> Result<()> {
        match self.device.gpu() {
            None => self.host_mut().fill(0),
            Some(_) if self.words == 0 => {}
            Some(gpu) => gpu.clear(&self.memory, self.words)?,
        }
        Ok(())
    }

    /// Copies `words` of `source`, which is on the same device, to the words from `start` on.
    pub(crate) fn copy_from(&mut self, start: usize, source: &Self, words: Range<usize>) -> Result<()> {
        assert!(words.end <= source.words && start + words.len() <= self.words, "copy out of bounds");
        match self.device.gpu() {
            None => self.host_mut()[start..][..words.len()].copy_from_slice(&source.host()[words]),
            Some(_) if words.is_empty() => {}
            Some(gpu) => gpu.copy(&source.memory, words, &self.memory, start)?,
        }
        Ok(())
    }

    /// Reads back the first `N` words of a GPU buffer, such as counters, after the work that writes them.
    pub(crate) fn read_first<const N: usize>(&self, gpu: &dyn Gpu) -> Result<[u32; N]> {
        assert!(N <= self.words, "read out of bounds");
        let mut words = [0; N];
        self.download(gpu, &mut words)?;
        Ok(words)
    }

    /// Copies the contents to the host, after the work that writes them.
    pub(crate) fn read_into(&self, target: &mut [u32]) -> Result<()> {
        assert_eq!(target.len(), self.words);
        match self.device.gpu() {
            None => target.copy_from_slice(self.host()),
            Some(_) if target.is_empty() => {}
            Some(gpu) => self.download(gpu, target)?,
        }
        Ok(())
    }

    /// Fills `target` from the start of a GPU buffer. As the host must wait anyway, it also hears of deferred checks.
    fn download(&self, gpu: &dyn Gpu, target: &mut [u32]) -> Result<()> {
        retry_if_out_of_memory(&self.device, || gpu.download(&self.memory, target))?;
        self.device.settle_checks(gpu)
    }
}

impl<'a> Arg<'a> {
    pub(crate) fn read(buffer: &'a Buffer) -> Self {
        Self { memory: Some(&buffer.memory), window: 0..buffer.words, writable: false }
    }

    pub(crate) fn write(buffer: &'a Buffer) -> Self {
        Self { writable: true, ..Self::read(buffer) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match (self.origin, self.device.gpu()) {
            (Origin::Pool { capacity }, _) => {
                let memory = std::mem::replace(&mut self.memory, Memory::Host(Vec::new()));
                self.device.0.pool.give_back(capacity, memory);
            }
            // It fails only on a broken context, which the next call reports.
            (Origin::Allocator { stream }, Some(gpu)) => drop(gpu.hand_back(stream)),
            _ => {}
        }
    }
}

/// Runs `attempt`, and if it runs out of memory, frees the pool's idle blocks and runs it once more. Transfers use
/// this too, since they may allocate staging buffers.
fn retry_if_out_of_memory<T>(device: &Device, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    match attempt() {
        Err(Error::OutOfMemory { .. }) => {
            device.0.pool.clear();
            // A GPU frees memory only once the work that uses it is done.
            device.synchronize()?;
            attempt()
        }
        outcome => outcome,
    }
}

fn allocate(device: &Device, words: usize) -> Result<Memory> {
    match device.gpu() {
        Some(gpu) => gpu.allocate(words),
        None => host::zeroed(words).map(Memory::Host).ok_or_else(|| refused(device, words)),
    }
}
