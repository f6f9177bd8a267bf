//! Geomview OFF, with the colours, normals and texture coordinates that its keyword announces.

use std::io::{self, Write};

use glam::DVec3;

use super::context::ReadContext;
use super::maps::{self, to_bytes};
use super::origin::from_words;
use super::parts::Parts;
use super::polygons::Fans;
use super::sink::write_spaced;
use super::{Parsed, problems, text};

/// Splits a line that starts with a keyword such as `OFF` or `STCNOFF`. It returns the prefix in upper case, and the
/// rest of the line, where ModelNet puts the counts with no space before them.
///
/// In the prefix, `ST` announces texture coordinates, `C` colours, `N` normals and `4` a fourth dimension.
pub(super) fn split_keyword(line: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let start = line.windows(3).take(6).position(|word| word.eq_ignore_ascii_case(b"off"))?;
    let prefix = line[..start].to_ascii_uppercase();
    prefix.iter().all(|letter| b"STCN4".contains(letter)).then(|| (prefix, line[start + 3..].trim_ascii()))
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let mut lines = text::data_lines(file);
    let (mut number, first) = lines.next().ok_or("the file is empty")?;
    // The keyword is optional, and the counts may be on its line or on the next.
    let (prefix, mut counts) = split_keyword(first).unwrap_or((Vec::new(), first));
    if prefix.contains(&b'4') || counts.eq_ignore_ascii_case(b"binary") {
        return Err("binary and four-dimensional OFF files are not supported".to_owned());
    }
    if counts.is_empty() {
        (number, counts) = lines.next().ok_or_else(problems::truncated)?;
    }

    let count = |word: &[u8]| text::number(word).ok().filter(|count| *count >= 0.0 && count.fract() == 0.0);
    let mut words = text::words(counts).map(|word| count(word).map(|count| count as usize));
    let (Some(Some(verts)), Some(Some(faces))) = (words.next(), words.next()) else {
        return Err(format!(
            "line {number}: expected OFF and the numbers of vertices and faces, got {}",
            text::quote(counts)
        ));
    };
    let too_short = || problems::too_short_for(format_args!("{verts} vertices and {faces} faces"));
    if verts.saturating_add(faces) > file.len() {
        return Err(too_short());
    }
    context.ensure_within_limits(verts, faces)?;

    let mut reader = Reader {
        origin: context.origin,
        has_normals: prefix.contains(&b'N'),
        has_uvs: prefix.starts_with(b"ST"),
        ..Reader::default()
    };
    for row in 0..verts + faces {
        let (number, line) = lines.next().ok_or_else(too_short)?;
        let read = if row < verts { reader.vertex(line) } else { reader.face(line) };
        read.map_err(text::at_line(number))?;
    }
    if let Some((number, _)) = lines.next() {
        context.warn(format!("the lines from {number} on were not read; the header's counts may be too low"));
    }
    Ok(reader.finish())
}

/// Collects a model from the lines of vertices and of faces.
#[derive(Default)]
struct Reader {
    origin: DVec3,
    has_normals: bool,
    has_uvs: bool,
    parts: Parts,
    fans: Fans,
    normals: Vec<[f32; 3]>,
    /// The colour of each triangle up to the last that has one, with NaN for those that have none.
    face_colors: Vec<[f32; 3]>,
    /// The numbers of the current vertex. Like `corners`, it is kept only to reuse its memory.
    values: Vec<f32>,
    corners: Vec<u32>,
}

impl Reader {
    /// Reads a position, and then whichever of a normal, a colour and a texture coordinate are there, in that order.
    fn vertex(&mut self, line: &[u8]) -> Parsed<()> {
        self.values.clear();
        for word in text::words(line) {
            self.values.push(text::finite_number(word)?);
        }
        let values = &self.values[..];
        let needed = 3 + 3 * usize::from(self.has_normals) + 2 * usize::from(self.has_uvs);
        if values.len() < needed {
            return Err(format!("a vertex needs {needed} numbers, and this has {}", values.len()));
        }

        let parts = &mut self.parts;
        let rounded = [values[0], values[1], values[2]];
        parts.verts.push(from_words(rounded, text::words(line), self.origin)?);
        let mut rest = &values[3..];
        if self.has_normals {
            self.normals.push([rest[0], rest[1], rest[2]]);
            rest = &rest[3..];
        }
        // A colour has three or four numbers, so the texture coordinate is taken from the end.
        if self.has_uvs
            && let Some((before, uv)) = rest.split_last_chunk()
        {
            parts.uvs.push(*uv);
            rest = before;
        }
        if let Some(&color) = rest.first_chunk() {
            parts.colors.resize(parts.verts.len() - 1, [f32::NAN; 3]);
            parts.colors.push(color);
        }
        Ok(())
    }

    /// Reads a number of corners, their vertex indices, and perhaps a colour.
    fn face(&mut self, line: &[u8]) -> Parsed<()> {
        let mut numbers = text::words(line).map(text::number);
        let len = numbers.next().unwrap_or(Ok(0.0))?;
        self.corners.clear();
        for index in numbers.by_ref().take(len as usize) {
            self.corners.push(text::index(index?, self.parts.verts.len())?);
        }
        if self.corners.len() as f64 != len {
            return Err(format!(
                "the face has {} of its {len} corners, so the file may be truncated",
                self.corners.len()
            ));
        }

        let first = self.parts.faces.len();
        self.fans.push(&self.corners, &mut self.parts.faces)?;
        if let (Some(red), Some(green), Some(blue)) = (numbers.next(), numbers.next(), numbers.next()) {
            self.face_colors.resize(first, [f32::NAN; 3]);
            self.face_colors.resize(self.parts.faces.len(), [red? as f32, green? as f32, blue? as f32]);
        }
        Ok(())
    }

    fn finish(self) -> Parts {
        let Self { mut parts, mut face_colors, .. } = self;
        self.fans.finish(&mut parts, &mut []);
        maps::complete(&mut parts.colors, parts.verts.len());
        maps::complete(&mut face_colors, parts.faces.len());
        parts.maps.paint_faces(face_colors);
        if self.has_normals {
            parts.add_normals(&self.normals);
        }
        if self.has_uvs {
            parts.face_uvs = parts.faces.clone();
        }
        parts
    }
}

pub(super) fn write(parts: &Parts, out: &mut dyn Write) -> io::Result<()> {
    let with_alpha = |color: Option<[f32; 3]>| {
        color.into_iter().flat_map(|color| to_bytes(color).into_iter().chain([255]))
    };
    let keyword = if parts.colors.is_empty() { "OFF" } else { "COFF" };
    writeln!(out, "{keyword}\n{} {} 0", parts.verts.len(), parts.faces.len())?;
    for vertex in 0..parts.verts.len() {
        write_spaced(out, parts.position(vertex), "")?;
        write_spaced(out, with_alpha(parts.colors.get(vertex).copied()), " ")?;
        writeln!(out)?;
    }

    let face_maps = if parts.maps.has_images() { &[] } else { &parts.maps.of_faces[..] };
    for (face, corners) in parts.faces.iter().enumerate() {
        write_spaced(out, corners, "3 ")?;
        write_spaced(out, with_alpha(face_maps.get(face).map(|&map| parts.maps.color(map))), " ")?;
        writeln!(out)?;
    }
    Ok(())
}
