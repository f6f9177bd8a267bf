//! SuperSplat's compressed PLY. Each *chunk* of 256 splats has bounds, between which its splats' fields interpolate.

use std::f32::consts::SQRT_2;
use std::{array, io};

use glam::Vec3;

use super::{
    ANTIALIASED_COMMENT, MAX_REST, Splat, Splats, base_of, logit_of, rest_name, smallest_three, with_largest,
};
use crate::io::columns::{Column, Scalar};
use crate::io::context::ReadContext;
use crate::io::parts::Parts;
use crate::io::sink::Sink;
use crate::io::table::Table;
use crate::io::{Parsed, vectors};
use crate::structures::{MAX_DEGREE, harmonics_count};

const CHUNK_LEN: usize = 256;
const MEAN_BOUNDS: [&str; 6] = ["min_x", "min_y", "min_z", "max_x", "max_y", "max_z"];
const SCALE_BOUNDS: [&str; 6] =
    ["min_scale_x", "min_scale_y", "min_scale_z", "max_scale_x", "max_scale_y", "max_scale_z"];
const COLOR_BOUNDS: [&str; 6] = ["min_r", "min_g", "min_b", "max_r", "max_g", "max_b"];
const PACKED: [&str; 4] = ["packed_position", "packed_rotation", "packed_scale", "packed_color"];

/// The bits of each field of a word, from the highest.
const VECTOR_BITS: [u32; 3] = [11, 10, 11];
const ROTATION_BITS: [u32; 3] = [10; 3];
const COLOR_BITS: [u32; 4] = [8; 4];
/// The byte of a coefficient spans this far on each side of zero.
const MAX_COEFFICIENT: f32 = 4.0;
/// Logarithms of scales are limited to this, so that one flat splat does not take up its chunk's whole range.
const MAX_LOG_SCALE: f32 = 20.0;

/// The fields at the low end of a word, each from 0 to 1.
fn unpack<const N: usize>(word: u32, bits: [u32; N]) -> [f32; N] {
    array::from_fn(|field| {
        let greatest = (1 << bits[field]) - 1;
        (word >> bits[field + 1..].iter().sum::<u32>() & greatest) as f32 / greatest as f32
    })
}

fn pack<const N: usize>(shares: [f32; N], bits: [u32; N]) -> u32 {
    shares.into_iter().zip(bits).fold(0, |word, (share, bits)| {
        word << bits | (share.clamp(0.0, 1.0) * ((1 << bits) - 1) as f32).round() as u32
    })
}

/// The least and the greatest of some vectors.
#[derive(Clone, Copy)]
struct Bounds([Vec3; 2]);

impl Bounds {
    fn of(splats: &[Splat], vector: impl Fn(&Splat) -> Vec3) -> Self {
        let points = splats.iter().map(|splat| vector(splat).as_dvec3());
        Self(vectors::bounds(points).map(|corner| corner.as_vec3()))
    }

    fn read(columns: &[Column<'_>; 6], chunk: usize) -> Self {
        Self(
            [0, 3].map(|first| {
                Vec3::from_array(array::from_fn(|axis| columns[first + axis].value(chunk) as f32))
            }),
        )
    }

    fn at(self, shares: [f32; 3]) -> [f32; 3] {
        let ([low, high], shares) = (self.0, Vec3::from(shares));
        (low * (1.0 - shares) + high * shares).to_array()
    }

    /// The inverse of [`Self::at`].
    fn shares(self, vector: Vec3) -> [f32; 3] {
        let [low, high] = self.0.map(|bound| bound.as_dvec3());
        ((vector.as_dvec3() - low) / (high - low).max(glam::DVec3::splat(f64::MIN_POSITIVE)))
            .as_vec3()
            .to_array()
    }
}

/// Whether the `vertex` element of a PLY file is that of this format.
pub(in crate::io) fn is_packed(vertices: &Table<'_>) -> bool {
    vertices.has(PACKED[0]) && !vertices.has("x")
}

/// Decodes the elements `chunk`, `vertex` and `sh`.
pub(in crate::io) fn parse(
    chunks: Option<Table<'_>>,
    mut vertices: Table<'_>,
    harmonics: Option<Table<'_>>,
    context: &mut ReadContext<'_>,
) -> Parsed<Parts> {
    let packed = vertices.take(PACKED).ok_or_else(|| format!("compressed splats need all of {PACKED:?}"))?;
    if packed.iter().any(|column| column.kind != Scalar::U32) {
        return Err(format!("{PACKED:?} must be of type uint"));
    }
    let mut chunks = chunks.ok_or("compressed splats need an element called chunk")?;
    let mut bounds = |names| chunks.take(names).ok_or_else(|| format!("the chunks need all of {names:?}"));
    let (means, scales, colors) = (bounds(MEAN_BOUNDS)?, bounds(SCALE_BOUNDS)?, bounds(COLOR_BOUNDS).ok());
    let count = packed[0].len();
    if means[0].len() < count.div_ceil(CHUNK_LEN) {
        return Err(format!("{} chunks are too few for {count} splats", means[0].len()));
    }
    let (rest, degree) = rest_columns(harmonics, count)?;

    let splats = Splats::decode(count, degree, context, |row| {
        let chunk = row / CHUNK_LEN;
        let [position, rotation, scale, color] = packed.each_ref().map(|column| column.value(row) as u32);
        let [red, green, blue, opacity] = unpack(color, COLOR_BITS);
        let color = colors
            .as_ref()
            .map_or([red, green, blue], |colors| Bounds::read(colors, chunk).at([red, green, blue]));

        let mut coefficients = [[0.0; 3]; MAX_REST];
        for (index, column) in rest.iter().enumerate() {
            coefficients[index % (rest.len() / 3)][index / (rest.len() / 3)] =
                coefficient_of(column.value(row) as u8);
        }
        let smallest = unpack(rotation, ROTATION_BITS).map(|share| (share - 0.5) * SQRT_2);
        Splat {
            mean: Bounds::read(&means, chunk).at(unpack(position, VECTOR_BITS)),
            base: color.map(base_of),
            rest: coefficients,
            logit: logit_of(opacity),
            log_scale: Bounds::read(&scales, chunk).at(unpack(scale, VECTOR_BITS)),
            quaternion: with_largest(rotation as usize >> 30, smallest),
        }
    })?;
    splats.into_parts(context)
}

/// The columns of the element `sh` in the order of their numbers, and their degree.
fn rest_columns(harmonics: Option<Table<'_>>, count: usize) -> Parsed<(Vec<Column<'_>>, usize)> {
    let Some(mut table) = harmonics else { return Ok((Vec::new(), 0)) };
    let columns =
        Vec::from_iter((0..).map_while(|index| table.take([&rest_name(index)]).map(|[column]| column)));
    let degree = (0..=MAX_DEGREE).find(|&degree| 3 * (harmonics_count(degree) - 1) == columns.len());
    let degree = degree
        .ok_or_else(|| format!("element sh has {} f_rest properties; expected 9, 24 or 45", columns.len()))?;
    if columns.iter().any(|column| column.len() != count || column.kind != Scalar::U8) {
        return Err(format!("element sh must have a row of uchar for each of the {count} splats"));
    }
    Ok((columns, degree))
}

/// A byte stands for the middle of its 256th of the range, except that the first and the last stand for its ends.
fn coefficient_of(byte: u8) -> f32 {
    let share = match byte {
        0 => 0.0,
        u8::MAX => 1.0,
        _ => (f32::from(byte) + 0.5) / 256.0,
    };
    (2.0 * share - 1.0) * MAX_COEFFICIENT
}

pub(in crate::io) fn write(parts: &Parts, sink: &mut Sink<'_>) -> io::Result<()> {
    let mut splats = Splats::for_writing(parts, sink)?;
    let is_clipped =
        |splat: &&Splat| splat.rest.as_flattened().iter().any(|value| value.abs() > MAX_COEFFICIENT);
    sink.lose_some(
        splats.list.iter().filter(is_clipped).count(),
        "splats' spherical harmonics beyond ±4, which are clipped",
    );
    sort_along_z_curve(&mut splats.list);
    write_header(&splats, sink)?;

    let log_scale = |splat: &Splat| {
        Vec3::from(splat.log_scale).clamp(Vec3::splat(-MAX_LOG_SCALE), Vec3::splat(MAX_LOG_SCALE))
    };
    let vectors: [&dyn Fn(&Splat) -> Vec3; 3] =
        [&|splat| splat.mean.into(), &log_scale, &|splat| splat.color().into()];
    let chunks = Vec::from_iter(
        splats.list.chunks(CHUNK_LEN).map(|chunk| vectors.map(|vector| Bounds::of(chunk, vector))),
    );
    for value in chunks.iter().flatten().flat_map(|bounds| bounds.0).flat_map(|corner| corner.to_array()) {
        sink.out.write_all(&value.to_le_bytes())?;
    }

    for (row, splat) in splats.list.iter().enumerate() {
        let [mean, scale, [red, green, blue]] =
            array::from_fn(|at| chunks[row / CHUNK_LEN][at].shares(vectors[at](splat)));
        let (largest, smallest) = smallest_three(splat.unit_quaternion());
        let rotation = (largest as u32) << 30 | pack(smallest.map(|part| part / SQRT_2 + 0.5), ROTATION_BITS);
        let color = pack([red, green, blue, splat.opacity()], COLOR_BITS);
        for word in [pack(mean, VECTOR_BITS), rotation, pack(scale, VECTOR_BITS), color] {
            sink.out.write_all(&word.to_le_bytes())?;
        }
    }

    for splat in &splats.list {
        for channel in 0..3 {
            let bytes =
                splat.rest.map(|harmonic| ((harmonic[channel] / MAX_COEFFICIENT + 1.0) * 128.0) as u8);
            sink.out.write_all(&bytes[..splats.rest_len()])?;
        }
    }
    Ok(())
}

fn write_header(splats: &Splats, sink: &mut Sink<'_>) -> io::Result<()> {
    let count = splats.list.len();
    writeln!(sink.out, "ply\nformat binary_little_endian 1.0")?;
    if splats.is_antialiased {
        writeln!(sink.out, "{ANTIALIASED_COMMENT}")?;
    }
    writeln!(sink.out, "element chunk {}", count.div_ceil(CHUNK_LEN))?;
    for name in [MEAN_BOUNDS, SCALE_BOUNDS, COLOR_BOUNDS].as_flattened() {
        writeln!(sink.out, "property float {name}")?;
    }
    writeln!(sink.out, "element vertex {count}")?;
    for name in PACKED {
        writeln!(sink.out, "property uint {name}")?;
    }
    if splats.degree > 0 {
        writeln!(sink.out, "element sh {count}")?;
    }
    for index in 0..3 * splats.rest_len() {
        writeln!(sink.out, "property uchar {}", rest_name(index))?;
    }
    writeln!(sink.out, "end_header")
}

/// Puts neighbours next to each other, so that each chunk has small bounds and so precise positions.
fn sort_along_z_curve(splats: &mut [Splat]) {
    const BITS: u32 = 21;
    let bounds = Bounds::of(splats, |splat| splat.mean.into());
    splats.sort_by_cached_key(|splat| {
        let cell = bounds.shares(splat.mean.into()).map(|share| (share * ((1 << BITS) - 1) as f32) as u64);
        (0..3 * BITS).fold(0, |code, bit| code | (cell[bit as usize % 3] >> (bit / 3) & 1) << bit)
    });
}
