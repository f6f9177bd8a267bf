//! Geomview OFF, with the colours, normals and texture coordinates that its keyword announces.

use std::io::{self, Write};

use glam::DVec3;

use super::context::ReadContext;
use super::maps::{self, to_bytes};
use super::parts::Parts;
use super::polygons::Fans;
use super::sink::spaced;
use super::{Parsed, text};

/// The letters before `OFF` in upper case, and what follows it. ModelNet has the counts right after it.
pub(super) fn split_keyword(line: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let start = line.windows(3).take(6).position(|word| word.eq_ignore_ascii_case(b"off"))?;
    let prefix = line[..start].to_ascii_uppercase();
    prefix.iter().all(|letter| b"STCN4".contains(letter)).then(|| (prefix, line[start + 3..].trim_ascii()))
}

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let mut lines = text::data_lines(file);
    let (mut number, first) = lines.next().ok_or("the file is empty")?;
    let (prefix, mut counts) = split_keyword(first).unwrap_or((Vec::new(), first));
    if prefix.contains(&b'4') || counts.eq_ignore_ascii_case(b"binary") {
        return Err("binary and four-dimensional OFF files are not supported".to_owned());
    }
    if counts.is_empty() {
        (number, counts) = lines.next().ok_or_else(text::truncated)?;
    }
    let count = |word: &[u8]| text::number(word).ok().filter(|count| *count >= 0.0 && count.fract() == 0.0);
    let mut words = text::words(counts).map(|word| count(word).map(|count| count as usize));
    let (Some(Some(verts)), Some(Some(faces))) = (words.next(), words.next()) else {
        return Err(format!(
            "line {number}: expected OFF and the numbers of vertices and faces, got {}",
            text::quote(counts)
        ));
    };
    let too_short = || {
        format!(
            "the file is truncated, or its header is wrong: it is too short for {verts} vertices and {faces} faces"
        )
    };
    if verts.saturating_add(faces) > file.len() {
        return Err(too_short());
    }
    context.allow(verts, faces)?;

    let mut reader = Reader {
        origin: context.origin,
        has_normals: prefix.contains(&b'N'),
        has_uvs: prefix.starts_with(b"ST"),
        ..Reader::default()
    };
    for row in 0..verts + faces {
        let (number, line) = lines.next().ok_or_else(too_short)?;
        if row < verts { reader.vertex(line) } else { reader.face(line) }.map_err(text::at_line(number))?;
    }
    if let Some((number, _)) = lines.next() {
        context.warn(format!("the lines from {number} on were not read; the header's counts may be too low"));
    }
    Ok(reader.finish())
}

#[derive(Default)]
struct Reader {
    origin: DVec3,
    has_normals: bool,
    has_uvs: bool,
    parts: Parts,
    fans: Fans,
    normals: Vec<[f32; 3]>,
    /// NaN for a face that has none.
    face_colors: Vec<[f32; 3]>,
    values: Vec<f32>,
    corners: Vec<u32>,
}

impl Reader {
    fn vertex(&mut self, line: &[u8]) -> Parsed<()> {
        self.values.clear();
        text::words(line)
            .try_for_each(|word| text::finite_number(word).map(|value| self.values.push(value)))?;
        let (mut values, parts) = (&self.values[..], &mut self.parts);
        let needed = 3 + 3 * usize::from(self.has_normals) + 2 * usize::from(self.has_uvs);
        if values.len() < needed {
            return Err(format!("a vertex needs {needed} numbers, and this has {}", values.len()));
        }
        let mut take =
            |is_there: bool| Some(*values.split_off(..3 * usize::from(is_there))?.first_chunk::<3>()?);
        let rounded = take(true).unwrap_or_default();
        parts.verts.push(text::position(rounded, text::words(line), self.origin)?);
        self.normals.extend(take(self.has_normals));
        if let Some((rest, uv)) = values.split_last_chunk().filter(|_| self.has_uvs) {
            parts.uvs.push(*uv);
            values = rest;
        }
        if let Some(&color) = values.first_chunk() {
            parts.colors.resize(parts.verts.len() - 1, [f32::NAN; 3]);
            parts.colors.push(color);
        }
        Ok(())
    }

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
        self.fans.mend(&parts.verts, &mut parts.faces, &mut []);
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
    writeln!(
        out,
        "{}OFF\n{} {} 0",
        if parts.colors.is_empty() { "" } else { "C" },
        parts.verts.len(),
        parts.faces.len()
    )?;
    for vertex in 0..parts.verts.len() {
        spaced(out, parts.position(vertex), "")?;
        spaced(out, with_alpha(parts.colors.get(vertex).copied()), " ")?;
        writeln!(out)?;
    }
    let face_maps = if parts.maps.has_images() { &[] } else { &parts.maps.of_faces[..] };
    for (face, corners) in parts.faces.iter().enumerate() {
        spaced(out, corners, "3 ")?;
        spaced(out, with_alpha(face_maps.get(face).map(|&map| parts.maps.color(map))), " ")?;
        writeln!(out)?;
    }
    Ok(())
}
