//! NumPy's array files, as arrays and as clouds.

use std::io::{self, Write};
use std::path::Path;

use npyz::{AutoSerialize, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::columns::{Column, Scalar};
use super::context::ReadContext;
use super::origin::Coordinate;
use super::parts::Parts;
use super::{Parsed, atomic, text, xyz};
use crate::array::{Array, DType, Data};
use crate::{Device, Error, Result};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The most axes that an array may have, as in NumPy 1.
const MAX_AXES: usize = 32;

/// Reads a `.npy` file of any shape. Floats become `f32`, and integers `i32`, which they must fit.
///
/// # Errors
///
/// It fails if the file cannot be read or is damaged, if its values are not integers, booleans or floats of 32 or 64
/// bits, or if an integer does not fit an `i32`.
pub fn load_npy(path: impl AsRef<Path>, device: &Device) -> Result<Array> {
    let path = path.as_ref();
    let file = std::fs::read(path).map_err(|cause| Error::io(path, cause))?;
    let npy = Npy::parse(&file).map_err(|problem| Error::file(path, problem))?;
    let values = (0..npy.data.len() / npy.kind.size()).map(|index| npy.value(index));
    if npy.kind.is_float() {
        return Array::from_slice(&Vec::from_iter(values.map(|value| value as f32)), &npy.shape, device);
    }

    let to_i32 = |value: f64| {
        if Scalar::I32.holds(value) {
            Ok(value as i32)
        } else {
            Err(Error::file(path, format_args!("{value} does not fit 32 bits")))
        }
    };
    Array::from_slice(&values.map(to_i32).collect::<Result<Vec<_>>>()?, &npy.shape, device)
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

fn encode<T: AutoSerialize>(
    out: &mut dyn Write,
    shape: &[usize],
    values: impl Iterator<Item = T>,
) -> io::Result<()> {
    let shape = Vec::from_iter(shape.iter().map(|&len| len as u64));
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(values)?;
    writer.finish()
}

/// An array over the bytes of its file.
struct Npy<'a> {
    shape: Vec<usize>,
    /// The bytes from one element to the next along each axis.
    strides: Vec<usize>,
    kind: Scalar,
    big_endian: bool,
    /// The bytes of the values, with nothing after them.
    data: &'a [u8],
}

impl<'a> Npy<'a> {
    fn parse(file: &'a [u8]) -> Parsed<Self> {
        ensure_simple_header(file)?;
        let mut data = file;
        let header =
            NpyHeader::from_reader(&mut data).map_err(|_| "the header is not that of an array of numbers")?;

        let unsupported = || format!("values of type {} are not supported", header.dtype().descr());
        let npyz::DType::Plain(name) = header.dtype() else { return Err(unsupported()) };
        let kind = match (name.type_char(), name.size_field()) {
            (TypeChar::Float, 4) => Scalar::F32,
            (TypeChar::Float, 8) => Scalar::F64,
            (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => {
                [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][size.ilog2() as usize]
            }
            (TypeChar::Uint | TypeChar::Bool, size @ (1 | 2 | 4 | 8)) => {
                [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][size.ilog2() as usize]
            }
            _ => return Err(unsupported()),
        };

        let shape = Vec::from_iter(header.shape().iter().map(|&len| len as usize));
        let too_short =
            || format!("the file is truncated, or its header is wrong: it is too short for shape {shape:?}");
        let size = shape.iter().try_fold(kind.size(), |size, &len| size.checked_mul(len));
        let data = size.and_then(|size| data.get(..size)).ok_or_else(too_short)?;

        // An axis's stride spans the axes that vary faster: the later ones in C order, the earlier in Fortran order.
        let stride = |axis: usize| {
            let faster_axes =
                if header.order() == Order::Fortran { &shape[..axis] } else { &shape[axis + 1..] };
            faster_axes.iter().fold(kind.size(), |size, &len| size.saturating_mul(len))
        };
        let strides = (0..shape.len()).map(stride).collect();
        Ok(Self { shape, strides, kind, big_endian: name.endianness() == Endianness::Big, data })
    }

    /// The value at `index` in row-major order, whatever the order in the file.
    fn value(&self, mut index: usize) -> f64 {
        let mut offset = 0;
        for (len, stride) in self.shape.iter().zip(&self.strides).rev() {
            offset += index % len * stride;
            index /= len;
        }
        self.kind.decode(&self.data[offset..], self.big_endian)
    }
}

/// Refuses headers that are not safe to give to npyz. It reserves whatever length a header states, takes exponential
/// time over nested brackets, and overflows on a huge shape.
fn ensure_simple_header(file: &[u8]) -> Parsed<()> {
    // After the two bytes of the version comes the header's length: 16 bits in version 1, and 32 in later ones.
    let (len, rest) = match file.strip_prefix(MAGIC).ok_or("not a NumPy file")? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [_, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err(text::truncated()),
    };
    let header = rest.get(..len as usize).ok_or_else(text::truncated)?;

    // The header is a Python literal, whose only brackets should be those of its dictionary and of its shape.
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"{}()'\"<>|=:,_ \t\n".contains(byte);
    let brackets = header.iter().filter(|byte| b"({".contains(byte)).count();
    let lens = match shape_in_header(header) {
        Some(lens) if lens.len() <= MAX_AXES && brackets == 2 && header.iter().all(is_plain) => lens,
        _ => return Err("the header is not that of an array of numbers".to_owned()),
    };

    match lens.iter().try_fold(1u64, |size, &len| size.checked_mul(len.max(1))) {
        Some(_) => Ok(()),
        None => Err(format!("shape {lens:?} is too large")),
    }
}

/// The numbers within the first parentheses of a header, or `None` if anything else is there.
fn shape_in_header(header: &[u8]) -> Option<Vec<u64>> {
    let after_opening = header.split(|&byte| byte == b'(').nth(1).unwrap_or_default();
    let tuple = after_opening.split(|&byte| byte == b')').next().unwrap_or_default();
    let lens = tuple.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|len| !len.is_empty());
    lens.map(|len| str::from_utf8(len).ok()?.parse().ok()).collect()
}

/// Reads an array of shape `[P, C]` or `[1, P, C]` as a cloud, with a point in each row.
pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let Npy { shape, strides, kind, big_endian, data } = Npy::parse(file)?;
    let ([count @ (1..), width @ 3..=256] | [1, count @ (1..), width @ 3..=256]) = shape[..] else {
        return Err(format!("a cloud has shape [P, 3] or up to 256 columns, and this array has {shape:?}"));
    };
    let row_stride = strides[shape.len() - 2];
    let column_stride = strides[shape.len() - 1];

    let column = |index: usize| {
        Column::strided(&data[index * column_stride..], kind, big_endian, [count, 1, row_stride])
    };
    let columns = (0..width).map(column).collect::<Option<_>>().ok_or_else(text::truncated)?;
    xyz::from_unnamed(columns, context)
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
