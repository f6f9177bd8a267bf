//! The header of a NumPy file, which says how its values are laid out.

use bstr::ByteSlice;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::io::columns::{Column, Packing, Scalar};
use crate::io::{Parsed, problems};

pub(in crate::io) const MAGIC: &[u8] = b"\x93NUMPY";
/// The most axes that an array may have, as in NumPy 1.
const MAX_AXES: usize = 32;
/// The longest header that version 1 can have. Only records of thousands of fields need more.
pub(super) const MAX_HEADER_LEN: usize = u16::MAX as usize;
const NOT_NUMBERS: &str = "the header is not that of an array of numbers";

pub(super) struct Layout {
    pub(super) shape: Vec<usize>,
    /// The bytes from one element to the next along each axis.
    pub(super) strides: Vec<usize>,
    pub(super) element: Element,
    /// Where the values start in the file.
    data_start: usize,
    /// The size of all the values.
    data_len: usize,
}

pub(super) enum Element {
    Number(Number),
    /// The named fields of a structured array, which follow each other without gaps.
    Record(Vec<(String, Number)>),
}

/// How one number is stored.
#[derive(Clone, Copy)]
pub(super) struct Number {
    pub(super) kind: Scalar,
    packing: Packing,
    big_endian: bool,
}

impl Number {
    fn of(dtype: &DType) -> Parsed<Self> {
        let unsupported = || format!("values of type {} are not supported", dtype.descr());
        let DType::Plain(name) = dtype else { return Err(unsupported()) };
        let mut packing = Packing::Plain;
        let kind = match (name.type_char(), name.size_field()) {
            (TypeChar::Float, 2) => {
                packing = Packing::Half;
                Scalar::U16
            }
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
        Ok(Self { kind, packing, big_endian: name.endianness() == Endianness::Big })
    }

    pub(super) fn is_float(self) -> bool {
        self.kind.is_float() || self.packing == Packing::Half
    }

    /// The value that `bytes` start with.
    pub(super) fn decode(self, bytes: &[u8]) -> f64 {
        self.packing.unpack(self.kind.decode(bytes, self.big_endian))
    }

    /// A column of `len` such numbers, from `offset` in `data` on and `stride` bytes apart.
    pub(super) fn column(self, data: &[u8], offset: usize, len: usize, stride: usize) -> Parsed<Column<'_>> {
        let column = data
            .get(offset..)
            .and_then(|data| Column::strided(data, self.kind, self.big_endian, [len, 1, stride]));
        Ok(column.ok_or_else(problems::truncated)?.with_packing(self.packing))
    }
}

impl Layout {
    /// Reads the header at the start of a file. The values need not be there yet.
    pub(super) fn parse(file: &[u8]) -> Parsed<Self> {
        let header_span = header_span(file)?;
        ensure_simple(file.get(header_span.clone()).ok_or_else(problems::truncated)?)?;
        let header = NpyHeader::from_reader(file).map_err(|_| NOT_NUMBERS)?;

        let element = match header.dtype() {
            DType::Record(fields) => {
                let fields = fields.iter().map(|field| Ok((field.name.clone(), Number::of(&field.dtype)?)));
                Element::Record(fields.collect::<Parsed<_>>()?)
            }
            dtype => Element::Number(Number::of(&dtype)?),
        };
        let element_size = match &element {
            Element::Number(number) => number.kind.size(),
            Element::Record(fields) => fields.iter().map(|(_, number)| number.kind.size()).sum(),
        };

        let shape = Vec::from_iter(header.shape().iter().map(|&len| len as usize));
        let size_of = |axes: &[usize]| axes.iter().fold(element_size, |size, &len| size.saturating_mul(len));
        // An axis's stride spans the axes that vary faster: the later ones in C order, the earlier in Fortran order.
        let stride = |axis: usize| {
            size_of(if header.order() == Order::Fortran { &shape[..axis] } else { &shape[axis + 1..] })
        };
        let strides = (0..shape.len()).map(stride).collect();
        Ok(Self { strides, element, data_start: header_span.end, data_len: size_of(&shape), shape })
    }

    /// The size of the header and the values together.
    pub(super) fn file_len(&self) -> usize {
        self.data_start.saturating_add(self.data_len)
    }

    /// The bytes of the values, with nothing after them.
    pub(super) fn data<'a>(&self, file: &'a [u8]) -> Parsed<&'a [u8]> {
        file.get(self.data_start..self.file_len())
            .ok_or_else(|| problems::too_short_for(format_args!("shape {:?}", self.shape)))
    }

    /// Where the element at `index` in row-major order starts among the values, whatever the order in the file.
    pub(super) fn offset(&self, mut index: usize) -> usize {
        let mut offset = 0;
        for (len, stride) in self.shape.iter().zip(&self.strides).rev() {
            offset += index % len * stride;
            index /= len;
        }
        offset
    }
}

/// Where the text of the header lies, which the first 12 bytes of a file tell.
pub(super) fn header_span(file: &[u8]) -> Parsed<std::ops::Range<usize>> {
    // After the two bytes of the version comes the header's length: 16 bits in version 1, and 32 in later ones.
    let (len, rest) = match file.strip_prefix(MAGIC).ok_or("not a NumPy file")? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [_, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err(problems::truncated()),
    };
    let start = file.len() - rest.len();
    Ok(start..start + len as usize)
}

/// Refuses headers that are not safe to give to npyz. It takes exponential time over nested brackets, and overflows on
/// a huge shape or type.
fn ensure_simple(header: &[u8]) -> Parsed<()> {
    /// The dictionary may hold a list of fields, each of which is a tuple.
    const MAX_DEPTH: i32 = 3;
    /// The most digits in the size of a type, or in a field's name.
    const MAX_DIGITS: usize = 6;

    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"{}[]()'\"<>|=:,_ \t\n".contains(byte);
    if header.trim_ascii_end().len() > MAX_HEADER_LEN || !header.iter().all(is_plain) {
        return Err(NOT_NUMBERS.to_owned());
    }

    let mut depth = 0;
    let mut shape = None;
    // Every second piece between quotes is a string.
    let quote = if header.contains(&b'"') { b'"' } else { b'\'' };
    let pieces = Vec::from_iter(header.split(|&byte| byte == quote));
    for (index, piece) in pieces.iter().enumerate() {
        if index % 2 == 1 {
            let has_long_number =
                piece.split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() > MAX_DIGITS);
            if has_long_number || piece.find_byteset(b"{[('").is_some() {
                return Err(NOT_NUMBERS.to_owned());
            }
            continue;
        }
        for byte in *piece {
            depth += i32::from(b"{[(".contains(byte)) - i32::from(b"}])".contains(byte));
            if !(0..=MAX_DEPTH).contains(&depth) || *byte == b'\'' {
                return Err(NOT_NUMBERS.to_owned());
            }
        }
        if index > 0 && pieces[index - 1] == b"shape" && shape.is_none() {
            shape = Some(lens_in_tuple(piece).ok_or(NOT_NUMBERS)?);
        } else if piece.iter().any(u8::is_ascii_digit) {
            return Err(NOT_NUMBERS.to_owned());
        }
    }

    let lens = shape.filter(|lens| lens.len() <= MAX_AXES).ok_or(NOT_NUMBERS)?;
    match lens.iter().try_fold(1u64, |size, &len| size.checked_mul(len.max(1))) {
        Some(_) => Ok(()),
        None => Err(format!("shape {lens:?} is too large")),
    }
}

/// The numbers of the tuple in a text such as `: (5, 3), }`, or `None` if anything else is there.
fn lens_in_tuple(text: &[u8]) -> Option<Vec<u64>> {
    let tuple = text.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start().strip_prefix(b"(")?;
    let (tuple, _) = tuple.split_once_str(b")")?;
    let lens = tuple.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|len| !len.is_empty());
    lens.map(|len| str::from_utf8(len).ok()?.parse().ok()).collect()
}
