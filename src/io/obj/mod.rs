//! Wavefront OBJ. The parser is our own because tobj renumbers vertices, which breaks every model that
//! addresses them by index, and because it refuses names that are not UTF-8.

mod materials;
mod mtl;
mod plain;
mod statements;
mod write;

pub(super) use write::write;

use glam::DVec3;

use super::context::ReadContext;
use super::parts::{NO_UV, Parts};
use super::{Parsed, maps, text};
use crate::device::parallel;
use statements::Obj;

const BYTES_PER_TASK: usize = 1 << 20;

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    // Pieces know neither their line numbers nor the vertices before them, so a file with a mistake or
    // with relative indices is read again in one go.
    let mut obj = in_pieces(file, context.origin)
        .map_or_else(|| Obj::parse(file, true, context.origin).and_then(Obj::checked), Ok)?;
    context.allow(obj.parts.verts.len(), obj.parts.faces.len())?;
    let Parts { verts, faces, colors, face_uvs, .. } = &mut obj.parts;
    if !face_uvs.is_empty() {
        text::pad(face_uvs, faces.len(), [NO_UV; 3], 0)?;
    }
    std::mem::take(&mut obj.fans).mend(verts, faces, face_uvs);
    maps::complete(colors, verts.len());
    materials::apply(obj, context)
}

fn in_pieces(mut file: &[u8], origin: DVec3) -> Option<Obj> {
    let pieces = std::iter::from_fn(|| {
        let is_whole = |&end: &usize| !file[..end].trim_ascii_end().ends_with(b"\\");
        let ends = memchr::memchr2_iter(b'\n', b'\r', file.get(BYTES_PER_TASK..).unwrap_or_default());
        let len = ends.map(|end| BYTES_PER_TASK + end + 1).take(100).find(is_whole).unwrap_or(file.len());
        file.split_off(..len).filter(|piece| !piece.is_empty())
    });
    let pieces = parallel::map(pieces, |piece| Obj::parse(piece, false, origin).ok());
    Obj::join(pieces.into_iter().collect::<Option<_>>()?)?.checked().ok()
}

/// The first six numbers of a statement, padded with zeros, and how many of them it has.
type Numbers = ([f32; 6], usize);

fn numbers(rest: &[u8]) -> Parsed<Numbers> {
    let (mut values, mut count) = ([0.0; 6], 0);
    for (value, word) in values.iter_mut().zip(text::words(rest)) {
        *value = text::finite_number(word)?;
        count += 1;
    }
    Ok((values, count))
}
