//! The `.splat` format of web viewers: 32 bytes for each splat, and no header.

use std::{array, io};

use bytemuck::Zeroable;

use super::{Splat, Splats, base_of, log_of, logit_of, to_byte};
use crate::io::Parsed;
use crate::io::context::ReadContext;
use crate::io::parts::Parts;
use crate::io::sink::Sink;

const RECORD_LEN: usize = 32;
/// Where the bytes of the colour and the opacity start, after the floats of the mean and the scales.
const COLOR: usize = 24;
const ROTATION: usize = 28;

pub(in crate::io) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let (records, []) = file.as_chunks::<RECORD_LEN>() else {
        return Err(format!(
            "the file is truncated, or is no .splat: {} bytes are not a multiple of {RECORD_LEN}",
            file.len()
        ));
    };
    let splats = Splats::decode(records.len(), 0, context, |row| {
        let record = &records[row];
        let float = |at: usize| f32::from_le_bytes(record.as_chunks().0[at]);
        Splat {
            mean: [0, 1, 2].map(float),
            log_scale: [3, 4, 5].map(float).map(log_of),
            base: array::from_fn(|channel| base_of(f32::from(record[COLOR + channel]) / 255.0)),
            logit: logit_of(f32::from(record[COLOR + 3]) / 255.0),
            quaternion: array::from_fn(|at| (f32::from(record[ROTATION + at]) - 128.0) / 128.0),
            ..Splat::zeroed()
        }
    })?;

    // The format has no signature. Other data is told by its quaternions, which are of unit length here.
    let is_unit = |splat: &&Splat| (glam::Vec4::from(splat.quaternion).length() - 1.0).abs() < 0.1;
    if 2 * splats.list.iter().filter(is_unit).count() < splats.list.len() {
        return Err("this is no .splat file, as most of its rotations are not unit quaternions".to_owned());
    }
    splats.into_parts(context)
}

pub(in crate::io) fn write(parts: &Parts, sink: &mut Sink<'_>) -> io::Result<()> {
    let splats = Splats::for_writing(parts, sink)?;
    if splats.degree > 0 {
        sink.lose("spherical harmonics above degree 0");
    }
    let is_clipped = |splat: &&Splat| splat.color().iter().any(|channel| !(-0.01..=1.01).contains(channel));
    sink.lose_some(splats.list.iter().filter(is_clipped).count(), "colours beyond 0 to 1, which are clipped");

    for splat in &splats.list {
        for value in splat.mean.into_iter().chain(splat.log_scale.map(f32::exp)) {
            sink.out.write_all(&value.to_le_bytes())?;
        }
        let [red, green, blue] = splat.color();
        sink.out.write_all(&[red, green, blue, splat.opacity()].map(|value| to_byte(255.0 * value)))?;
        sink.out.write_all(&splat.unit_quaternion().map(|part| to_byte(128.0 * part + 128.0)))?;
    }
    Ok(())
}
