//! NumPy's array files, as arrays and as clouds.

pub(super) mod archive;
mod layout;
mod points;

pub(super) use layout::MAGIC;

use std::io::{self, Write};
use std::path::Path;

use bytemuck::Pod;
use npyz::AutoSerialize;

use super::columns::Scalar;
use super::context::ReadContext;
use super::origin::Coordinate;
use super::parts::Parts;
use super::{Parsed, atomic, whole_file};
use crate::array::{Array, DType, Data, checked_len};
use crate::device::host;
use crate::{Device, Error, Result};
use layout::{Element, Layout};

/// Reads a `.npy` file of any shape. Floats become `f32`, and integers `i32`, which they must fit.
///
/// # Errors
///
/// It fails if the file cannot be read or is damaged, if its values are not integers, booleans or floats of 16 to 64
/// bits, if an integer does not fit an `i32`, or if memory runs out.
pub fn load_npy(path: impl AsRef<Path>, device: &Device) -> Result<Array> {
    let path = path.as_ref();
    let file = whole_file::read(path).map_err(|cause| Error::io(path, cause))?;
    let in_file = |problem: String| Error::file(path, problem);
    let layout = Layout::parse(&file).map_err(in_file)?;
    let Element::Number(number) = layout.element else {
        return Err(Error::file(path, "the array holds records, which only `load` can read, as a cloud"));
    };
    let data = layout.data(&file).map_err(in_file)?;
    let len = checked_len(&layout.shape, device)?;
    let values = (0..len).map(|index| number.decode(&data[layout.offset(index)..]));
    if number.is_float() {
        let floats = host::collected(len, values.map(|value| value as f32))?;
        return Array::from_vec(floats, &layout.shape).to_device(device);
    }

    let mut integers = host::zeros::<i32>(len)?;
    for (integer, value) in integers.iter_mut().zip(values) {
        if !Scalar::I32.holds(value) {
            return Err(Error::file(path, format_args!("{value} does not fit 32 bits")));
        }
        *integer = value as i32;
    }
    Array::from_vec(integers, &layout.shape).to_device(device)
}

/// Writes values of any shape as a `.npy` file of 32-bit floats or integers.
///
/// ```no_run
/// use ferro3d::prelude::*;
///
/// let device = Device::cpu();
/// io::save_npy("ones.npy", &Array::full(&[2, 3], 1.0, &device)?)?;
/// assert_eq!(io::load_npy("ones.npy", &device)?.shape(), [2, 3]);
/// # Ok::<(), ferro3d::Error>(())
/// ```
///
/// # Errors
///
/// It fails if the values cannot be read back from their device, or if the file cannot be written.
pub fn save_npy(path: impl AsRef<Path>, values: &impl Data) -> Result<()> {
    let array = values.as_array()?;
    let mut files = atomic::PendingFiles::default();
    if array.dtype() == DType::F32 {
        let values = array.values::<f32>()?;
        files.add(path.as_ref(), |out| encode(out, array.shape(), values.iter().copied()))?;
    } else {
        let values = array.values::<i32>()?;
        files.add(path.as_ref(), |out| encode(out, array.shape(), values.iter().copied()))?;
    }
    files.commit()
}

fn encode<T: AutoSerialize + Pod>(
    out: &mut dyn Write,
    shape: &[usize],
    mut values: impl Iterator<Item = T>,
) -> io::Result<()> {
    write_header(out, &T::default_dtype().descr(), shape)?;
    values.try_for_each(|value| out.write_all(bytemuck::bytes_of(&value)))
}

/// Writes a header of version 1.0, spelled as NumPy spells it. npyz would write a shape as `(2, 3, )`, which tch's
/// `read_npy` cannot parse.
fn write_header(out: &mut dyn Write, descr: &str, shape: &[usize]) -> io::Result<()> {
    const VERSION: [u8; 2] = [1, 0];
    /// The values start at a multiple of this many bytes.
    const ALIGNMENT: usize = 64;

    let sizes = match shape {
        [only] => format!("{only},"),
        _ => Vec::from_iter(shape.iter().map(usize::to_string)).join(", "),
    };
    let fields = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': ({sizes}), }}");
    let prefix_len = MAGIC.len() + VERSION.len() + size_of::<u16>();
    let padded_len = (prefix_len + fields.len() + 1).next_multiple_of(ALIGNMENT) - prefix_len;
    let stated_len =
        u16::try_from(padded_len).map_err(|_| io::Error::other("the array has too many dimensions"))?;

    out.write_all(MAGIC)?;
    out.write_all(&VERSION)?;
    out.write_all(&stated_len.to_le_bytes())?;
    writeln!(out, "{fields:width$}", width = padded_len - 1)
}

/// Reads an array as a cloud.
pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let layout = Layout::parse(file)?;
    let table = points::table(&layout, layout.data(file)?, context)?;
    Parts::from_points(table, context)
}

/// Writes a row for each point: its position, then any colour from 0 to 1, then any normal. The values are doubles if
/// the model has an origin, and otherwise floats.
pub(super) fn write(parts: &Parts, out: &mut dyn Write) -> io::Result<()> {
    let width = 3 + 3 * usize::from(!parts.colors.is_empty()) + 3 * usize::from(parts.normals().is_some());
    let mut normals = parts.normals().into_iter().flatten();
    let row = |point: usize| {
        let color = parts.colors.get(point).map(|color| color.map(|value| value.clamp(0.0, 1.0)));
        let others = [color, normals.next()].into_iter().flatten().flatten().map(f64::from);
        parts.position(point).map(Coordinate::to_f64).into_iter().chain(others)
    };

    let shape = [parts.verts.len(), width];
    let values = (0..parts.verts.len()).flat_map(row);
    if parts.has_origin() {
        encode(out, &shape, values)
    } else {
        encode(out, &shape, values.map(|value| value as f32))
    }
}
