//! NumPy's array files.

use std::path::Path;

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use super::write_atomically;
use crate::array::{Array, DType, Data, Element};
use crate::{Error, Result};

/// Writes values of any shape as a `.npy` file of 32-bit floats or integers.
pub fn save_npy(path: impl AsRef<Path>, values: &impl Data) -> Result<()> {
    let (path, array) = (path.as_ref(), values.as_array()?);
    let bytes =
        if array.dtype() == DType::F32 { encode::<f32>(path, &array) } else { encode::<i32>(path, &array) };
    write_atomically(path, &bytes?)
}

fn encode<T: Element + AutoSerialize>(path: &Path, array: &Array) -> Result<Vec<u8>> {
    let (mut bytes, values) = (Vec::new(), array.values::<T>()?);
    let shape = Vec::from_iter(array.shape().iter().map(|&len| len as u64));
    let mut write = || {
        let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(&mut bytes).begin_nd()?;
        writer.extend(values.iter().copied())?;
        writer.finish()
    };
    write().map_err(|cause| Error::io(path, cause))?;
    Ok(bytes)
}
