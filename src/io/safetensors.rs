//! Named arrays in a safetensors file.

use std::collections::BTreeMap;
use std::path::Path;

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{save_bytes, whole_file};
use crate::array::{Array, DType, Data};
use crate::device::host;
use crate::{Device, Error, Result};

/// Writes named arrays as a safetensors file, which PyTorch and NumPy can read. Floats are saved in 32 bits, as are
/// integers.
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// io::save_safetensors("fit.safetensors", [("offsets", &Array::zeros(&[42, 3], &device)?)])?;
/// assert_eq!(io::load_safetensors("fit.safetensors", &device)?["offsets"].shape(), [42, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if two arrays have one name, if the values cannot be read back from their device, or if the file cannot be
/// written.
pub fn save_safetensors<'a, A: Data>(
    path: impl AsRef<Path>,
    arrays: impl IntoIterator<Item = (impl AsRef<str>, &'a A)>,
) -> Result<()> {
    let mut on_host = BTreeMap::new();
    for (name, data) in arrays {
        let name = name.as_ref();
        // The format keeps this name for its own notes.
        let is_taken = name == "__metadata__" || on_host.contains_key(name);
        if is_taken {
            return Err(Error::invalid("arrays", format_args!("the name {name:?} is taken")));
        }
        on_host.insert(name.to_owned(), data.to_array()?.to_device(&Device::cpu())?);
    }

    let refused = |problem| Error::invalid("arrays", problem);
    let mut views = Vec::new();
    for (name, array) in &on_host {
        let dtype = if array.dtype() == DType::I32 { Dtype::I32 } else { Dtype::F32 };
        views.push((name, TensorView::new(dtype, array.shape().to_vec(), array.host()).map_err(refused)?));
    }
    host::ensure_room(on_host.values().map(|array| size_of::<f32>() * array.len()).sum())?;
    save_bytes(path, &safetensors::serialize(views, None).map_err(refused)?)
}

/// Reads all arrays of a safetensors file, by name. Floats become `f32`, and integers and booleans `i32`, which they must
/// fit.
///
/// # Errors
///
/// It fails if the file cannot be read or is damaged, if it has floats of under 16 bits or complex numbers, or if an
/// integer does not fit an `i32`.
pub fn load_safetensors(path: impl AsRef<Path>, device: &Device) -> Result<BTreeMap<String, Array>> {
    let path = path.as_ref();
    let bytes = whole_file::read(path).map_err(|cause| Error::io(path, cause))?;
    let file = SafeTensors::deserialize(&bytes).map_err(|problem| {
        Error::file(path, format_args!("it is not a whole safetensors file: {problem}"))
    })?;

    let mut arrays = BTreeMap::new();
    for (name, view) in file.iter() {
        let array = decode(&view, device).map_err(|error| match error {
            Error::InvalidArgument { problem, .. } => Error::file(path, format_args!("{name:?} {problem}")),
            other => other,
        })?;
        arrays.insert(name.to_owned(), array);
    }
    Ok(arrays)
}

fn decode(view: &TensorView<'_>, device: &Device) -> Result<Array> {
    match view.dtype() {
        Dtype::F16 => floats(view, |bytes| f16::from_le_bytes(bytes).into(), device),
        Dtype::BF16 => floats(view, |bytes| bf16::from_le_bytes(bytes).into(), device),
        Dtype::F32 => floats(view, f32::from_le_bytes, device),
        Dtype::F64 => floats(view, |bytes| f64::from_le_bytes(bytes) as f32, device),
        Dtype::BOOL | Dtype::U8 => integers(view, u8::from_le_bytes, device),
        Dtype::I8 => integers(view, i8::from_le_bytes, device),
        Dtype::U16 => integers(view, u16::from_le_bytes, device),
        Dtype::I16 => integers(view, i16::from_le_bytes, device),
        Dtype::U32 => integers(view, u32::from_le_bytes, device),
        Dtype::I32 => integers(view, i32::from_le_bytes, device),
        Dtype::U64 => integers(view, u64::from_le_bytes, device),
        Dtype::I64 => integers(view, i64::from_le_bytes, device),
        other => {
            Err(Error::invalid("array", format_args!("has values of type {other}, which cannot be read")))
        }
    }
}

fn floats<const SIZE: usize>(
    view: &TensorView<'_>,
    read: fn([u8; SIZE]) -> f32,
    device: &Device,
) -> Result<Array> {
    let values = view.data().as_chunks().0;
    Array::from_slice(&host::generated(values.len(), |at| read(values[at]))?, view.shape(), device)
}

fn integers<const SIZE: usize, T: TryInto<i32>>(
    view: &TensorView<'_>,
    read: fn([u8; SIZE]) -> T,
    device: &Device,
) -> Result<Array> {
    let encoded = view.data().as_chunks().0;
    let values = host::all_of(encoded.iter().map_while(|&bytes| read(bytes).try_into().ok()))?;
    if values.len() < encoded.len() {
        return Err(Error::invalid("array", "has an integer that does not fit 32 bits"));
    }
    Array::from_slice::<i32>(&values, view.shape(), device)
}
