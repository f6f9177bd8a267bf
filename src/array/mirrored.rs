//! Host values that are uploaded once.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::{Array, Element};
use crate::Result;
use crate::device::{Device, host, lock};

/// A CPU array, with its copy on the GPU that last asked for it. Clones share both.
#[derive(Clone)]
pub(crate) struct Mirrored(Arc<Copies>);

struct Copies {
    host: Array,
    gpu: Mutex<Option<Array>>,
}

impl Mirrored {
    pub(crate) fn new<T: Element>(values: Vec<T>, shape: &[usize]) -> Self {
        Self(Arc::new(Copies { host: Array::from_vec(values, shape), gpu: Mutex::new(None) }))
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

    pub(crate) fn host<T: bytemuck::Pod>(&self) -> &[T] {
        self.0.host.host()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.0.host.shape()
    }

    /// The values on `device`. They are uploaded unless the last GPU to ask for them was the same.
    pub(crate) fn on(&self, device: &Device) -> Result<Array> {
        let Copies { host, gpu } = &*self.0;
        if device.gpu().is_none() {
            return Ok(host.clone());
        }
        let mut copy = lock(gpu);
        match &*copy {
            Some(array) if array.device() == device => Ok(array.clone()),
            _ => Ok(copy.insert(host.copy_to(device)?).clone()),
        }
    }
}

impl fmt::Debug for Mirrored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.host.fmt(f)
    }
}
