//! Wavefront OBJ geometry. The parser is our own because tobj renumbers vertices, which breaks
//! every model that addresses them by index.

mod materials;

use std::path::Path;

use super::model::Model;
use super::polygons::{Fans, fan};
use super::{Parsed, mtl, text};

/// The UV index of a corner that has none.
const NO_UV: u32 = u32::MAX;

#[derive(Default)]
struct Obj {
    model: Model,
    fans: Fans,
    uvs: Vec<[f32; 2]>,
    /// Ends with the last face that has UVs.
    face_uvs: Vec<[u32; 3]>,
    libraries: Vec<String>,
    /// Each `usemtl`, with the first face it applies to.
    groups: Vec<(usize, String)>,
    /// The greatest vertex and UV index so far, each with its line. Their targets may come later.
    greatest: [(u32, usize); 2],
    /// The vertex and UV indices of the face being read.
    corners: [Vec<u32>; 2],
}

pub(super) fn parse(file: &[u8], path: &Path) -> Parsed<Model> {
    let mut obj = Obj::default();
    for (number, line) in text::lines(file) {
        obj.statement(&line, number).map_err(|problem| format!("line {number}: {problem}"))?;
    }
    obj.finish(path)
}

impl Obj {
    fn statement(&mut self, line: &[u8], number: usize) -> Parsed<()> {
        match text::keyword(line) {
            (b"v" | b"V", rest) => self.vertex(rest)?,
            (b"f" | b"F", rest) => self.face(rest, number)?,
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"vt") => match numbers(rest)? {
                (_, 0) => return Err("a texture coordinate needs a number".to_owned()),
                ([u, v, ..], _) => self.uvs.push([u, v]),
            },
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"usemtl") => {
                self.groups.push((self.model.faces.len(), mtl::material_name(rest)));
            }
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"mtllib") => {
                self.libraries.push(text::to_string(rest))
            }
            _ => {}
        }
        Ok(())
    }

    fn vertex(&mut self, rest: &[u8]) -> Parsed<()> {
        let ([x, y, z, red, green, blue], count) =
            numbers(rest).map_err(|problem| format!("in a vertex, {problem}"))?;
        if count < 3 {
            return Err(format!("a vertex needs 3 numbers, and this has {count}"));
        }
        // A fourth number alone is a weight for curves, which meshes ignore.
        if count >= 6 {
            self.model.colors.resize(self.model.verts.len(), [f32::NAN; 3]);
            self.model.colors.push([red, green, blue]);
        }
        self.model.verts.push([x, y, z]);
        Ok(())
    }

    fn face(&mut self, rest: &[u8], line: usize) -> Parsed<()> {
        let lens = [self.model.verts.len(), self.uvs.len()];
        self.corners.iter_mut().for_each(Vec::clear);
        for word in text::words(rest) {
            let fields = word.split(|&byte| byte == b'/').take(2).enumerate();
            for (kind, field) in fields.filter(|(kind, field)| *kind == 0 || !field.is_empty()) {
                let index = resolve(field, lens[kind])?;
                if index >= self.greatest[kind].0 {
                    self.greatest[kind] = (index + 1, line);
                }
                self.corners[kind].push(index);
            }
        }
        let [verts, uvs] = &self.corners;
        if verts.len() < 3 {
            return Err(format!("a face needs 3 corners, and this has {}", verts.len()));
        }
        if uvs.len() == verts.len() {
            self.face_uvs.resize(self.model.faces.len(), [NO_UV; 3]);
            self.face_uvs.extend(fan(uvs));
        }
        self.fans.push(verts, &mut self.model.faces);
        Ok(())
    }

    fn finish(mut self, path: &Path) -> Parsed<Model> {
        let targets = [("vertices", self.model.verts.len()), ("texture coordinates", self.uvs.len())];
        for ((index, line), (noun, len)) in self.greatest.into_iter().zip(targets) {
            if index as usize > len {
                return Err(format!("line {line}: index {index} is out of range, as there are {len} {noun}"));
            }
        }
        std::mem::take(&mut self.fans).mend(&self.model.verts, &mut self.model.faces, &mut self.face_uvs);
        if !self.model.colors.is_empty() {
            self.model.normalize_colors();
            // Vertices that were given no colour are white.
            self.model.colors.resize(self.model.verts.len(), [1.0; 3]);
            self.model
                .colors
                .iter_mut()
                .filter(|color| color[0].is_nan())
                .for_each(|color| *color = [1.0; 3]);
        }
        Ok(materials::apply(self, path))
    }
}

/// The first six numbers of a statement, padded with zeros, and how many of them it has.
fn numbers(rest: &[u8]) -> Parsed<([f32; 6], usize)> {
    let (mut values, mut count) = ([0.0; 6], 0);
    for (value, word) in values.iter_mut().zip(text::words(rest)) {
        *value = text::finite_number(word)?;
        count += 1;
    }
    Ok((values, count))
}

/// The zero-based form of an index, which counts from 1, or back from the last of `len` so far.
fn resolve(field: &[u8], len: usize) -> Parsed<u32> {
    let index: Option<i64> = str::from_utf8(field).ok().and_then(|field| field.parse().ok());
    let position = match index.ok_or_else(|| format!("{} is not an index", text::quote(field)))? {
        0 => return Err("index 0 is out of range, as OBJ counts from 1".to_owned()),
        index if index < 0 => index.saturating_add(len as i64),
        index => index - 1,
    };
    let in_range = i32::try_from(position).ok().and_then(|position| u32::try_from(position).ok());
    in_range
        .ok_or_else(|| format!("index {} is out of range, as there are {len} so far", text::to_string(field)))
}
