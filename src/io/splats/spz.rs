//! Niantic's SPZ: arrays of quantized values, compressed with gzip in versions 1 to 3 and with Zstandard in version 4.

use std::f32::consts::FRAC_1_SQRT_2;
use std::io::{Read, Write};
use std::{array, io};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use ruzstd::decoding::StreamingDecoder;

use super::{Splat, Splats, logit_of, smallest_three, to_byte, with_largest};
use crate::device::host;
use crate::io::context::ReadContext;
use crate::io::memory::{self, OrNoMemory};
use crate::io::parts::Parts;
use crate::io::sink::Sink;
use crate::io::{Parsed, problems};
use crate::structures::{MAX_DEGREE, harmonics_count};

const MAGIC: &[u8; 4] = b"NGSP";
const HEADER_LEN: usize = 16;
/// The latest version that needs only gzip, and so the one that most programs read.
const WRITTEN_VERSION: u32 = 3;
const ANTIALIASED_FLAG: u8 = 1;
/// The most bytes of extensions that are unpacked on the way to the checksum. The known ones take a few dozen.
const MAX_EXTENSIONS_LEN: u64 = 1 << 26;
const USUAL_FRACTION_BITS: u8 = 12;
/// The greatest coordinate, in steps of the fixed point.
const MAX_STEPS: f32 = ((1 << 23) - 1) as f32;
/// A colour's byte spans 1 over this of the coefficient of degree 0.
const COLOR_SCALE: f32 = 0.15;
/// The greatest magnitude of a part of a rotation, in its 9 bits.
const ROTATION_STEPS: u32 = 511;

struct Header {
    version: u32,
    count: usize,
    degree: usize,
    fraction_bits: u8,
    flags: u8,
}

impl Header {
    fn parse(bytes: &[u8; HEADER_LEN]) -> Parsed<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err("this is no SPZ file: its header does not start with NGSP".to_owned());
        }
        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at]);
        let [.., degree, fraction_bits, flags, _] = *bytes;
        let header =
            Self { version: word(1), count: word(2) as usize, degree: degree.into(), fraction_bits, flags };
        if !(1..=4).contains(&header.version) {
            return Err(format!("SPZ version {} is not known; expected 1 to 4", header.version));
        }
        if degree > 4 || fraction_bits > 31 {
            return Err(format!(
                "the header is damaged: it has degree {degree}, and {fraction_bits} bits of fraction"
            ));
        }
        Ok(header)
    }

    /// Whether the flags announce something unknown, whose data may follow the arrays.
    fn has_extensions(&self) -> bool {
        self.flags & !ANTIALIASED_FLAG != 0
    }

    /// The bytes that one splat has in each array: its position, opacity, colour, scales, rotation and other coefficients.
    fn widths(&self) -> [usize; 6] {
        let position = if self.version == 1 { 6 } else { 9 };
        let rotation = if self.version < 3 { 3 } else { 4 };
        [position, 1, 3, 3, rotation, 3 * (harmonics_count(self.degree) - 1)]
    }

    /// The bytes of all arrays, if the limits allow as many splats.
    fn data_len(&self, context: &ReadContext<'_>) -> Parsed<usize> {
        context.ensure_within_limits(self.count, 0)?;
        Ok(self.count * self.widths().iter().sum::<usize>())
    }
}

/// Whether a file starts as SPZ does, in the open or inside gzip.
pub(in crate::io) fn has_signature(file: &[u8]) -> bool {
    let mut start = [0; 4];
    file.starts_with(MAGIC) || (MultiGzDecoder::new(file).read_exact(&mut start).is_ok() && start == *MAGIC)
}

pub(in crate::io) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let (header, data) =
        if file.starts_with(MAGIC) { unpack_streams(file, context)? } else { unpack_gzip(file, context)? };
    let len = header.data_len(context)?;
    if data.len() < len {
        return Err(problems::truncated());
    }
    if data.len() > len && !header.has_extensions() {
        return Err(format!("the file is damaged: it holds more than its header's {} splats", header.count));
    }
    if header.degree > MAX_DEGREE {
        context.warn("spherical harmonics of degree 4 were left out".to_owned());
    }
    if header.has_extensions() {
        context.warn("the file's extensions were not read".to_owned());
    }

    let (widths, mut rest) = (header.widths(), &data[..]);
    let arrays = widths.map(|width| rest.split_off(..width * header.count).expect("the length was checked"));
    let decode =
        |row: usize| decode(&header, array::from_fn(|at| &arrays[at][row * widths[at]..][..widths[at]]));
    let splats = Splats::decode(header.count, header.degree.min(MAX_DEGREE), context, decode)?;
    drop(data);
    Splats { is_antialiased: header.flags & ANTIALIASED_FLAG != 0, ..splats }.into_parts(context)
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the compressed data is damaged or truncated: {cause}")
}

/// Appends at most `len` bytes of a stream to `data`. The memory grows with what the stream really holds.
fn read_up_to(stream: impl Read, len: usize, data: &mut Vec<u8>) -> Parsed<()> {
    match stream.take(len as u64).read_to_end(data) {
        Err(cause) if cause.kind() == io::ErrorKind::OutOfMemory => Err(memory::no_memory()),
        result => result.map(drop).map_err(damaged),
    }
}

/// Versions 1 to 3, in which one gzip stream holds the header and the arrays.
fn unpack_gzip(file: &[u8], context: &ReadContext<'_>) -> Parsed<(Header, Vec<u8>)> {
    let (mut stream, mut bytes) = (MultiGzDecoder::new(file), [0; HEADER_LEN]);
    stream.read_exact(&mut bytes).map_err(damaged)?;
    let header = Header::parse(&bytes)?;
    let mut data = Vec::new();
    // Asking for one byte more either reaches the checksum at the end of the stream, or shows that the data goes on.
    read_up_to(&mut stream, header.data_len(context)? + 1, &mut data)?;
    if header.has_extensions() {
        let skipped = io::copy(&mut stream.take(MAX_EXTENSIONS_LEN), &mut io::sink()).map_err(damaged)?;
        if skipped == MAX_EXTENSIONS_LEN {
            return Err(format!("the file's extensions are over the limit of {MAX_EXTENSIONS_LEN} bytes"));
        }
    }
    Ok((header, data))
}

/// Version 4, in which a plain header and a table of sizes are followed by a Zstandard stream for each array.
fn unpack_streams(file: &[u8], context: &ReadContext<'_>) -> Parsed<(Header, Vec<u8>)> {
    let (bytes, after) = file.split_first_chunk().ok_or_else(problems::truncated)?;
    let header = Header::parse(bytes)?;
    let len = header.data_len(context)?;
    if header.version < 4 {
        // Some servers and browsers remove the gzip layer.
        return Ok((header, host::copied(after).or_no_memory()?));
    }

    let stream_count = usize::from(bytes[HEADER_LEN - 1]);
    let table_start = u32::from_le_bytes(*after.first_chunk().ok_or_else(problems::truncated)?) as usize;
    let table_and_streams = file.get(table_start..).and_then(|rest| rest.split_at_checked(16 * stream_count));
    let (table, mut streams) = table_and_streams.ok_or_else(problems::truncated)?;

    let mut data = Vec::new();
    for sizes in table.as_chunks::<16>().0 {
        let [packed, unpacked] = [0, 1].map(|at| u64::from_le_bytes(sizes.as_chunks().0[at]) as usize);
        let stream = streams.split_off(..packed).ok_or_else(problems::truncated)?;
        let end = data.len().checked_add(unpacked).filter(|&end| end <= len);
        let end = end.ok_or("the streams hold more than the header's count of splats")?;
        if unpacked > 0 {
            read_up_to(StreamingDecoder::new(stream).map_err(damaged)?, unpacked, &mut data)?;
        }
        if data.len() < end {
            return Err(problems::truncated());
        }
    }
    Ok((header, data))
}

/// One splat, from its bytes of each array.
fn decode(header: &Header, [position, opacity, color, scales, rotation, rest]: [&[u8]; 6]) -> Splat {
    let coordinate = |axis: usize| match header.version {
        1 => half::f16::from_le_bytes(position.as_chunks().0[axis]).to_f32(),
        _ => {
            let [low, middle, high] = position.as_chunks().0[axis];
            // The shift extends the sign.
            (i32::from_le_bytes([0, low, middle, high]) >> 8) as f32 / (1u32 << header.fraction_bits) as f32
        }
    };
    let [x, y, z, w] = match *rotation {
        [x, y, z] => with_largest(3, [x, y, z].map(|byte| f32::from(byte) / 127.5 - 1.0)),
        _ => {
            let word = u32::from_le_bytes(rotation.as_chunks().0[0]);
            let part = |bits: u32| {
                let magnitude = (bits & ROTATION_STEPS) as f32 / ROTATION_STEPS as f32 * FRAC_1_SQRT_2;
                if bits & (ROTATION_STEPS + 1) != 0 { -magnitude } else { magnitude }
            };
            with_largest(word as usize >> 30, [20, 10, 0].map(|shift| part(word >> shift)))
        }
    };
    let coefficients = |bytes: &[u8; 3]| bytes.map(|byte| (f32::from(byte) - 128.0) / 128.0);
    Splat {
        mean: array::from_fn(coordinate),
        base: array::from_fn(|channel| (f32::from(color[channel]) / 255.0 - 0.5) / COLOR_SCALE),
        rest: array::from_fn(|harmonic| rest.as_chunks().0.get(harmonic).map_or([0.0; 3], coefficients)),
        logit: logit_of(f32::from(opacity[0]) / 255.0),
        log_scale: array::from_fn(|axis| f32::from(scales[axis]) / 16.0 - 10.0),
        quaternion: [w, x, y, z],
    }
}

/// A splat's colour, scales and other coefficients, in the units of their bytes.
fn in_bytes(splat: &Splat) -> ([f32; 3], [f32; 3], impl Iterator<Item = f32>) {
    let color = splat.base.map(|value| (value * COLOR_SCALE + 0.5) * 255.0);
    let rest = splat.rest.as_flattened().iter().map(|value| value * 128.0 + 128.0);
    (color, splat.log_scale.map(|log| (log + 10.0) * 16.0), rest)
}

pub(in crate::io) fn write(parts: &Parts, sink: &mut Sink<'_>) -> io::Result<()> {
    let splats = Splats::for_writing(parts, sink)?;
    let is_clipped = |splat: &&Splat| {
        let (color, scales, rest) = in_bytes(splat);
        // A splat is flat at the least scale, so only one that is smaller along two axes is changed by it.
        let is_too_small = scales.iter().filter(|&&scale| scale < -1.0).count() > 1;
        is_too_small
            || scales.iter().any(|&scale| scale > 256.0)
            || rest.chain(color).any(|value| !(-1.0..=256.0).contains(&value))
    };
    let clipped = splats.list.iter().filter(is_clipped).count();
    sink.lose_some(clipped, "splats' scales or colours beyond the range of SPZ, which are clipped");

    // The format's own writer keeps 12 bits of fraction. A larger scene needs fewer, and a small one gets up to 16.
    let reach =
        splats.list.iter().flat_map(|splat| splat.mean).fold(0.0, |reach, value| value.abs().max(reach));
    let most_bits = if reach < 0.25 { 16 } else { USUAL_FRACTION_BITS };
    let too_large =
        || io::Error::new(io::ErrorKind::InvalidInput, format!("SPZ cannot hold a coordinate of {reach}"));
    let fraction_bits =
        (0..=most_bits).rfind(|bits| reach * (1 << bits) as f32 <= MAX_STEPS).ok_or_else(too_large)?;
    if fraction_bits < USUAL_FRACTION_BITS {
        sink.lose(&format!(
            "the precision of positions, which go in steps of 1/{} to reach {reach}",
            1 << fraction_bits
        ));
    }

    let mut out = io::BufWriter::new(GzEncoder::new(&mut sink.out, Compression::default()));
    out.write_all(MAGIC)?;
    out.write_all(&WRITTEN_VERSION.to_le_bytes())?;
    out.write_all(&(splats.list.len() as u32).to_le_bytes())?;
    out.write_all(&[
        splats.degree as u8,
        fraction_bits,
        if splats.is_antialiased { ANTIALIASED_FLAG } else { 0 },
        0,
    ])?;

    for coordinate in splats.list.iter().flat_map(|splat| splat.mean) {
        out.write_all(&((coordinate * (1 << fraction_bits) as f32).round() as i32).to_le_bytes()[..3])?;
    }
    let mut write_array = |bytes: &dyn Fn(&Splat) -> Vec<u8>| {
        splats.list.iter().try_for_each(|splat| out.write_all(&bytes(splat)))
    };
    write_array(&|splat| vec![to_byte(255.0 * splat.opacity())])?;
    write_array(&|splat| in_bytes(splat).0.map(to_byte).to_vec())?;
    write_array(&|splat| in_bytes(splat).1.map(to_byte).to_vec())?;
    write_array(&|splat| pack_rotation(splat.unit_quaternion()).to_le_bytes().to_vec())?;
    write_array(&|splat| in_bytes(splat).2.take(3 * splats.rest_len()).map(to_byte).collect())?;
    out.into_inner()?.finish().map(drop)
}

fn pack_rotation([w, x, y, z]: [f32; 4]) -> u32 {
    let (largest, others) = smallest_three([x, y, z, w]);
    others.into_iter().fold(largest as u32, |word, part| {
        let magnitude = (part.abs() / FRAC_1_SQRT_2 * ROTATION_STEPS as f32).round() as u32;
        word << 10 | u32::from(part < 0.0) << 9 | magnitude.min(ROTATION_STEPS)
    })
}
