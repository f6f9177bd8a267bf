//! Wavefront OBJ. The parser is our own because tobj renumbers vertices, which breaks every model that
//! addresses them by index, and because it refuses names that are not UTF-8.

mod materials;
mod mtl;
mod normals;
mod numbers;
mod plain;
mod statements;
mod write;

pub(super) use write::write;

use glam::DVec3;

use super::context::ReadContext;
use super::parts::{NO_UV, Parts};
use super::{Parsed, maps, memory};
use crate::device::{host, parallel};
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

    let parts = &mut obj.parts;
    if parts.uvs.is_empty() && !std::mem::take(&mut parts.face_uvs).is_empty() {
        context.warn("the faces refer to texture coordinates, but the file has none".to_owned());
    }
    for (indices, blank) in [(&mut parts.face_uvs, NO_UV), (&mut obj.face_normals, normals::NO_NORMAL)] {
        if !indices.is_empty() {
            memory::pad(indices, parts.faces.len(), [blank; 3], 0)?;
        }
    }
    std::mem::take(&mut obj.fans).finish(parts, &mut obj.face_normals);
    normals::attach(parts, &obj.normals, &obj.face_normals, context)?;
    maps::complete(&mut parts.colors, parts.verts.len());
    replace_undefined_uvs(parts, context);

    // In a file without faces, points and lines are what the cloud of its vertices stands for.
    if obj.loose_elements > 0 && !parts.faces.is_empty() {
        context.warn(format!("{} points, lines or curves were left out", obj.loose_elements));
    }
    materials::apply(obj, context)
}

/// Replaces each texture coordinate that is not finite by zero, with a warning if a face uses it.
fn replace_undefined_uvs(parts: &mut Parts, context: &mut ReadContext<'_>) {
    if host::first_non_finite(parts.uvs.as_flattened()).is_none() {
        return;
    }
    let is_undefined = |uv: &[f32; 2]| !uv.iter().all(|value| value.is_finite());
    let mut used = parts.face_uvs.as_flattened().iter();
    if let Some(index) = used.find(|&&index| parts.uvs.get(index as usize).is_some_and(is_undefined)) {
        context.warn(format!("texture coordinate {} is NaN or infinite, and was read as 0", index + 1));
    }
    parts.uvs.iter_mut().filter(|uv| is_undefined(uv)).for_each(|uv| *uv = [0.0; 2]);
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
