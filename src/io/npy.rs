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
/// As many as NumPy 1 has.
const MAX_AXES: usize = 32;

/// Reads a `.npy` file of any shape. Floats become `f32`, and integers `i32`, which they must fit.
pub fn load_npy(path: impl AsRef<Path>, device: &Device) -> Result<Array> {
    let path = path.as_ref();
    let file = std::fs::read(path).map_err(|cause| Error::io(path, cause))?;
    let Npy { shape, strides, kind, big_endian, data } =
        Npy::parse(&file).map_err(|problem| Error::file(path, problem))?;
    let values = (0..data.len() / kind.size()).map(|index| {
        let step =
            |(index, offset), (len, stride): (&usize, &usize)| (index / len, offset + index % len * stride);
        let (_, offset) = shape.iter().zip(&strides).rev().fold((index, 0), step);
        kind.decode(&data[offset..], big_endian)
    });
    if kind.is_float() {
        return Array::from_slice(&Vec::from_iter(values.map(|value| value as f32)), &shape, device);
    }
    let narrow = |value: f64| {
        Scalar::I32
            .holds(value)
            .then_some(value as i32)
            .ok_or_else(|| Error::file(path, format_args!("{value} does not fit 32 bits")))
    };
    Array::from_slice(&values.map(narrow).collect::<Result<Vec<_>>>()?, &shape, device)
}

/// Writes values of any shape as a `.npy` file of 32-bit floats or integers.
pub fn save_npy(path: impl AsRef<Path>, values: &impl Data) -> Result<()> {
    let (array, mut files) = (values.as_array()?, atomic::Files::default());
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

struct Npy<'a> {
    shape: Vec<usize>,
    /// In bytes.
    strides: Vec<usize>,
    kind: Scalar,
    big_endian: bool,
    /// Exactly the values.
    data: &'a [u8],
}

impl<'a> Npy<'a> {
    fn parse(file: &'a [u8]) -> Parsed<Self> {
        ensure_tame_header(file)?;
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
        let data = shape
            .iter()
            .try_fold(kind.size(), |size, &len| size.checked_mul(len))
            .and_then(|size| data.get(..size))
            .ok_or_else(too_short)?;
        let faster =
            |axis: usize| if header.order() == Order::Fortran { &shape[..axis] } else { &shape[axis + 1..] };
        let strides = (0..shape.len())
            .map(|axis| faster(axis).iter().fold(kind.size(), |size, &len| size.saturating_mul(len)))
            .collect();
        Ok(Self { shape, strides, kind, big_endian: name.endianness() == Endianness::Big, data })
    }
}

/// npyz reserves the header's stated length, takes exponential time over nested brackets, and overflows on
/// a huge shape.
fn ensure_tame_header(file: &[u8]) -> Parsed<()> {
    let (len, rest) = match file.strip_prefix(MAGIC).ok_or("not a NumPy file")? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [_, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err(text::truncated()),
    };
    let header = rest.get(..len as usize).ok_or_else(text::truncated)?;
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"{}()'\"<>|=:,_ \t\n".contains(byte);
    let brackets = header.iter().filter(|byte| b"({".contains(byte)).count();
    let shape = header
        .split(|&byte| byte == b'(')
        .nth(1)
        .and_then(|rest| rest.split(|&byte| byte == b')').next())
        .unwrap_or_default();
    let lens = shape.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|len| !len.is_empty());
    let lens = lens
        .map(|len| str::from_utf8(len).ok()?.parse::<u64>().ok())
        .collect::<Option<Vec<_>>>()
        .filter(|lens| lens.len() <= MAX_AXES);
    match lens.filter(|_| brackets == 2 && header.iter().all(is_plain)) {
        None => Err("the header is not that of an array of numbers".to_owned()),
        Some(lens) if lens.iter().try_fold(1u64, |size, &len| size.checked_mul(len.max(1))).is_none() => {
            Err(format!("shape {lens:?} is too large"))
        }
        Some(_) => Ok(()),
    }
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let Npy { shape, strides, kind, big_endian, data } = Npy::parse(file)?;
    let (&([count @ (1..), width @ 3..=256] | [1, count @ (1..), width @ 3..=256]), [.., down, across]) =
        (&shape[..], &strides[..])
    else {
        return Err(format!("a cloud has shape [P, 3] or up to 256 columns, and this array has {shape:?}"));
    };
    let column = |place: usize| Column::strided(&data[place * across..], kind, big_endian, [count, 1, *down]);
    xyz::from_unnamed((0..width).map(column).collect::<Option<_>>().ok_or_else(text::truncated)?, context)
}

/// The position, then the colour from 0 to 1, then the normal. They are doubles if the model has an origin.
pub(super) fn write(parts: &Parts, out: &mut dyn Write) -> io::Result<()> {
    let width = 3 + 3 * usize::from(!parts.colors.is_empty()) + 3 * usize::from(parts.normals().is_some());
    let mut normals = parts.normals().into_iter().flatten();
    let row = |point: usize| {
        let color = parts.colors.get(point).map(|color| color.map(|value| value.clamp(0.0, 1.0)));
        let others = [color, normals.next()].into_iter().flatten().flatten().map(f64::from);
        parts.position(point).map(Coordinate::to_f64).into_iter().chain(others)
    };
    let (shape, values) = ([parts.verts.len(), width], (0..parts.verts.len()).flat_map(row));
    if parts.has_origin() {
        encode(out, &shape, values)
    } else {
        encode(out, &shape, values.map(|value| value as f32))
    }
}
