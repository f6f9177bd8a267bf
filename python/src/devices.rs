//! Devices, and among them those that allocate through torch and run on its streams.

use std::cell::Cell;

use ferro3d::interop::{self, Allocator, ForeignError, ForeignMemory};
use ferro3d::{Backend, Device};
use pyo3::intern;
use pyo3::prelude::*;

use crate::errors::{remember, run};

crate::exports!(describe_devices; PyDevice);

thread_local! {
    /// torch's current stream on this thread. Asking for it at each launch would need the GIL.
    static STREAM: Cell<usize> = const { Cell::new(0) };
}

/// A flat tensor of `float32` that torch allocated for the library.
pub(crate) struct TorchBlock(pub(crate) Py<PyAny>);

/// On the CPU, blocks up to this size are not asked of torch. Most are scratch space, and copying the few that are results
/// takes less time than calling into Python for each.
const SMALL_BLOCK_BYTES: usize = 16 << 10;

struct Torch {
    /// `torch.empty`, with its type and its device given.
    empty: Py<PyAny>,
    is_cpu: bool,
}

impl Torch {
    fn empty(&self, py: Python<'_>, len: usize) -> PyResult<ForeignMemory> {
        let tensor = self.empty.bind(py).call1((len,))?;
        let address = tensor.call_method0(intern!(py, "data_ptr"))?.extract()?;
        Ok(ForeignMemory::new(address, TorchBlock(tensor.unbind())))
    }
}

// SAFETY: each block is a new tensor or vector of that many bytes, which Python sees only once it is exported. torch never
// destroys its streams.
unsafe impl Allocator for Torch {
    fn allocate(&self, bytes: usize) -> Result<ForeignMemory, ForeignError> {
        if self.is_cpu && bytes <= SMALL_BLOCK_BYTES {
            let mut block = vec![0u32; bytes / size_of::<u32>()];
            return Ok(ForeignMemory::new(block.as_mut_ptr() as usize, block));
        }
        Python::attach(|py| {
            self.empty(py, bytes / size_of::<f32>()).map_err(|raised| {
                let message = raised.to_string();
                remember(raised);
                message.into()
            })
        })
    }

    fn stream(&self) -> Result<usize, ForeignError> {
        Ok(STREAM.get())
    }
}

#[pyclass(name = "Device", module = "ferro3d._native", frozen)]
pub(crate) struct PyDevice(pub(crate) Device);

#[pymethods]
impl PyDevice {
    /// The device of this name, or else the fastest one.
    #[new]
    fn new(py: Python<'_>, name: Option<&str>) -> PyResult<Self> {
        run(py, || name.map_or_else(Device::best, str::parse)).map(Self)
    }

    /// The CUDA GPU with this index, or else the CPU. `empty(n)` must give a new tensor of `n` floats there.
    #[staticmethod]
    fn of_torch(py: Python<'_>, cuda_index: Option<usize>, empty: Py<PyAny>) -> PyResult<Self> {
        match cuda_index {
            Some(index) => run(py, || interop::cuda_with(index, Torch { empty, is_cpu: false })).map(Self),
            None => Ok(Self(interop::cpu_with(Torch { empty, is_cpu: true }))),
        }
    }

    /// Applies torch's current settings to the calls that this thread makes next.
    fn follow_torch(&self, stream: usize, is_deterministic: bool) {
        STREAM.set(stream);
        self.0.set_deterministic(is_deterministic);
    }
}

/// A line about each device, or about why it cannot be opened.
#[pyfunction]
fn describe_devices(py: Python<'_>) -> PyResult<Vec<String>> {
    let describe = |device: ferro3d::Result<Device>| match device {
        Ok(device) => format!("{device}: {}", device.info().adapter),
        Err(error) => error.to_string(),
    };
    run(py, || {
        Ok([Backend::Cpu, Backend::Cuda, Backend::Wgpu]
            .into_iter()
            .flat_map(Device::all)
            .map(describe)
            .collect())
    })
}
