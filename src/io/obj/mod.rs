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

/// A large file is parsed in parallel, in pieces of about this size.
const BYTES_PER_TASK: usize = 1 << 20;

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    // A piece knows neither its line numbers nor the vertices before it. So a file with a mistake, or with relative
    // indices, is parsed again as a whole.
    let mut obj = match parse_in_pieces(file, context.origin) {
        Some(obj) => obj,
        None => Obj::parse(file, true, context.origin)?.checked()?,
    };
    context.ensure_within_limits(obj.parts.verts.len(), obj.parts.faces.len())?;

    let Parts { verts, faces, colors, face_uvs, .. } = &mut obj.parts;
    if !face_uvs.is_empty() {
        text::pad(face_uvs, faces.len(), [NO_UV; 3], 0)?;
    }
    std::mem::take(&mut obj.fans).retriangulate_concave(verts, faces, face_uvs);
    maps::complete(colors, verts.len());
    materials::apply(obj, context)
}

/// Parses the file in parallel. It returns `None` if that fails for any reason.
fn parse_in_pieces(mut file: &[u8], origin: DVec3) -> Option<Obj> {
    let texts =
        std::iter::from_fn(|| file.split_off(..first_piece_len(file)).filter(|text| !text.is_empty()));
    let pieces = parallel::map(texts, |text| Obj::parse(text, false, origin).ok());
    let pieces = pieces.into_iter().collect::<Option<Vec<_>>>()?;
    Obj::join(pieces)?.checked().ok()
}

/// The length of `text` up to the first line end after [`BYTES_PER_TASK`] that no backslash continues, or its whole
/// length if there is none nearby.
fn first_piece_len(text: &[u8]) -> usize {
    const MAX_LINES_TRIED: usize = 100;
    let beyond = text.get(BYTES_PER_TASK..).unwrap_or_default();
    for line_end in memchr::memchr2_iter(b'\n', b'\r', beyond).take(MAX_LINES_TRIED) {
        let len = BYTES_PER_TASK + line_end + 1;
        if !text[..len].trim_ascii_end().ends_with(b"\\") {
            return len;
        }
    }
    text.len()
}

/// The first six numbers of a statement, padded with zeros, and how many of them it has.
type Numbers = ([f32; 6], usize);

fn numbers(rest: &[u8]) -> Parsed<Numbers> {
    let mut values = [0.0; 6];
    let mut count = 0;
    for (value, word) in values.iter_mut().zip(text::words(rest)) {
        *value = text::finite_number(word)?;
        count += 1;
    }
    Ok((values, count))
}
