//! Values that both the host and a GPU need, and that are transferred once.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Array, Element};
use crate::Result;
use crate::device::{Device, cached, host, lock};

/// A CPU array, with its copy on the GPU that last asked for it. Clones share both.
#[derive(Clone)]
pub(crate) struct Mirrored(Arc<Copies>);

struct Copies {
    shape: Vec<usize>,
    /// It is empty only while values that began on a GPU have not been fetched.
    host: OnceLock<Array>,
    gpu: Mutex<Option<Array>>,
}

impl Mirrored {
    pub(crate) fn new<T: Element>(values: Vec<T>, shape: &[usize]) -> Self {
        let host = Array::from_vec(values, shape).into();
        Self(Arc::new(Copies { shape: shape.to_vec(), host, gpu: Mutex::new(None) }))
    }

    /// Values that are on a GPU, and stay there until they are [fetched](Self::fetched).
    pub(crate) fn of_gpu(values: Array) -> Self {
        Self(Arc::new(Copies {
            shape: values.shape().to_vec(),
            host: OnceLock::new(),
            gpu: Mutex::new(Some(values)),
        }))
    }

    /// The CPU array, which is read back at first use if the values began on a GPU.
    pub(crate) fn fetched(&self) -> Result<&Array> {
        cached(&self.0.host, || {
            let values = lock(&self.0.gpu).clone().expect("the values are on the host or on a GPU");
            values.copy_to(&Device::cpu())
        })
    }

    /// Indices or counts, which must fit `i32`, with shape `[len]`.
    pub(crate) fn indices(values: impl IntoIterator<Item = usize>) -> Result<Self> {
        let values = host::all_of(values.into_iter().map(|value| value as i32))?;
        let shape = [values.len()];
        Ok(Self::new(values, &shape))
    }

    /// Rows of indices, with shape `[len, W]`.
    pub(crate) fn rows<const W: usize>(rows: Vec<[u32; W]>) -> Self {
        let shape = [rows.len(), W];
        Self::new::<i32>(bytemuck::cast_vec(rows.into_flattened()), &shape)
    }

    /// Values that began on the host, or have been fetched.
    pub(crate) fn host<T: bytemuck::Pod>(&self) -> &[T] {
        self.0.host.get().expect("values from a GPU are fetched first").host()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The values on `device`. They are uploaded unless the last GPU to ask for them was the same.
    pub(crate) fn on(&self, device: &Device) -> Result<Array> {
        if device.gpu().is_none() {
            return self.fetched().cloned();
        }
        if let Some(array) = lock(&self.0.gpu).as_ref().filter(|array| array.device() == device) {
            return Ok(array.clone());
        }
        let copy = self.fetched()?.copy_to(device)?;
        Ok(lock(&self.0.gpu).insert(copy).clone())
    }
}

impl fmt::Debug for Mirrored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mirrored({:?})", self.0.shape)
    }
}
