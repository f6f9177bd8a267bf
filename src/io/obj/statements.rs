//! The statements of an OBJ file, or of a piece of one.

use super::{mtl, numbers};
use crate::io::parts::{NO_UV, Parts};
use crate::io::polygons::{Fans, fan};
use crate::io::{Parsed, text};

#[derive(Default)]
pub(super) struct Obj {
    /// Its colours and UV indices end with the last vertex or face that has any.
    pub(super) parts: Parts,
    pub(super) fans: Fans,
    pub(super) libraries: Vec<String>,
    /// Each `usemtl`, with the first face it applies to.
    pub(super) groups: Vec<(usize, String)>,
    /// The greatest vertex and UV index so far, each with its line. Their targets may come later.
    greatest: [(u32, usize); 2],
    /// The vertex and UV indices of the face being read.
    corners: [Vec<u32>; 2],
    starts_file: bool,
}

impl Obj {
    pub(super) fn parse(piece: &[u8], starts_file: bool) -> Parsed<Self> {
        let mut obj = Self { starts_file, ..Self::default() };
        for (number, line) in text::joined_lines(piece) {
            obj.statement(&line, number).map_err(text::at_line(number))?;
        }
        Ok(obj)
    }

    pub(super) fn join(pieces: Vec<Self>) -> Self {
        let mut whole = Self::default();
        whole.parts.verts.reserve_exact(pieces.iter().map(|piece| piece.parts.verts.len()).sum());
        whole.parts.faces.reserve_exact(pieces.iter().map(|piece| piece.parts.faces.len()).sum());
        for Self { parts, fans, libraries, groups, greatest, .. } in pieces {
            let (all, verts, faces) = (&mut whole.parts, parts.verts, parts.faces);
            if !parts.colors.is_empty() {
                all.colors.resize(all.verts.len(), [f32::NAN; 3]);
                all.colors.extend(parts.colors);
            }
            if !parts.face_uvs.is_empty() {
                all.face_uvs.resize(all.faces.len(), [NO_UV; 3]);
                all.face_uvs.extend(parts.face_uvs);
            }
            whole.fans.append(fans, all.faces.len());
            whole.groups.extend(groups.into_iter().map(|(first, name)| (all.faces.len() + first, name)));
            whole.libraries.extend(libraries);
            whole.greatest = [0, 1].map(|kind| whole.greatest[kind].max(greatest[kind]));
            all.verts.extend(verts);
            all.faces.extend(faces);
            all.uvs.extend(parts.uvs);
        }
        whole
    }

    pub(super) fn checked(self) -> Parsed<Self> {
        let targets = [("vertices", self.parts.verts.len()), ("texture coordinates", self.parts.uvs.len())];
        for ((index, line), (noun, len)) in self.greatest.into_iter().zip(targets) {
            if index as usize > len {
                return Err(format!("line {line}: index {index} is out of range, as there are {len} {noun}"));
            }
        }
        Ok(self)
    }

    fn statement(&mut self, line: &[u8], number: usize) -> Parsed<()> {
        match text::keyword(line) {
            (b"v" | b"V", rest) => self.vertex(rest)?,
            (b"f" | b"F", rest) => self.face(rest, number)?,
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"vt") => match numbers(rest)? {
                (_, 0) => return Err("a texture coordinate needs a number".to_owned()),
                ([u, v, ..], _) => self.parts.uvs.push([u, v]),
            },
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"usemtl") => {
                self.groups.push((self.parts.faces.len(), mtl::material_name(rest)));
            }
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"mtllib") => {
                self.libraries.push(mtl::material_name(rest))
            }
            (keyword, _) if is_garbled(keyword) => {
                return Err(format!(
                    "{} has a stray character, such as a no-break space",
                    text::quote(keyword)
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn vertex(&mut self, rest: &[u8]) -> Parsed<()> {
        let ([x, y, z, red, green, blue], count) = plain_numbers(rest)
            .map_or_else(|| numbers(rest), Ok)
            .map_err(|problem| format!("in a vertex, {problem}"))?;
        if count < 3 {
            return Err(format!("a vertex needs 3 numbers, and this has {count}"));
        }
        // A fourth number alone is a weight for curves, which meshes ignore.
        if count >= 6 {
            self.parts.colors.resize(self.parts.verts.len(), [f32::NAN; 3]);
            self.parts.colors.push([red, green, blue]);
        }
        self.parts.verts.push([x, y, z]);
        Ok(())
    }

    fn face(&mut self, mut rest: &[u8], line: usize) -> Parsed<()> {
        self.corners.iter_mut().for_each(Vec::clear);
        while !matches!(rest, [] | [b'#', ..]) {
            self.corner(0, &mut rest, line)?;
            if let [b'/', after @ ..] = rest {
                rest = after;
                if !rest.first().is_none_or(ends_index) {
                    self.corner(1, &mut rest, line)?;
                }
                // The normal's index is not used.
                rest = &rest
                    [rest.iter().position(|byte| *byte != b'/' && ends_index(byte)).unwrap_or(rest.len())..];
            }
            rest = rest.trim_ascii_start();
        }
        let ([verts, uvs], first) = (&self.corners, self.parts.faces.len());
        self.fans.push(verts, &mut self.parts.faces)?;
        if uvs.len() == verts.len() {
            self.parts.face_uvs.resize(first, [NO_UV; 3]);
            self.parts.face_uvs.extend(fan(uvs));
        }
        Ok(())
    }

    /// Takes the index of a vertex, for `kind` 0, or of a UV from the start of `rest`.
    #[inline]
    fn corner(&mut self, kind: usize, rest: &mut &[u8], line: usize) -> Parsed<()> {
        let (mut index, mut digits) = (0u32, 0);
        while let Some(digit @ b'0'..=b'9') = rest.get(digits).copied().filter(|_| digits < 9) {
            (index, digits) = (10 * index + u32::from(digit - b'0'), digits + 1);
        }
        if index == 0 || !rest.get(digits).is_none_or(ends_index) {
            digits = rest.iter().position(ends_index).unwrap_or(rest.len());
            index =
                self.unusual_index(&rest[..digits], [self.parts.verts.len(), self.parts.uvs.len()][kind])?;
        }
        *rest = &rest[digits..];
        if index > self.greatest[kind].0 {
            self.greatest[kind] = (index, line);
        }
        self.corners[kind].push(index - 1);
        Ok(())
    }

    /// An index from 1 on, given one that may be spelt as any whole number, or count back from the last of `len`.
    #[cold]
    fn unusual_index(&self, field: &[u8], len: usize) -> Parsed<u32> {
        let index = text::number(field).ok().filter(|index| index.fract() == 0.0);
        let position = match index.ok_or_else(|| format!("{} is not an index", text::quote(field)))? {
            0.0 => return Err("index 0 is out of range, as OBJ counts from 1".to_owned()),
            index if index < 0.0 && self.starts_file => index + len as f64 + 1.0,
            index => index,
        };
        let is_in_range = (1.0..=f64::from(i32::MAX)).contains(&position);
        is_in_range.then_some(position as u32).ok_or_else(|| {
            format!("index {} is out of range, as there are {len} so far", text::to_string(field))
        })
    }
}

/// Whether a keyword is `v` or `f` with characters that may not show. Skipping a vertex would shift the rest.
fn is_garbled(keyword: &[u8]) -> bool {
    let mut visible = keyword.iter().filter(|byte| byte.is_ascii());
    !keyword.is_ascii()
        && visible.next().is_some_and(|letter| b"vVfF".contains(letter))
        && !visible.next().is_some_and(u8::is_ascii_alphabetic)
}

fn ends_index(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'/' | b'#')
}

/// As [`numbers`] in one pass, for finite numbers with one space between each two.
fn plain_numbers(mut rest: &[u8]) -> Option<([f32; 6], usize)> {
    let mut values = [0.0; 6];
    for count in 1..=values.len() {
        let (value, len) =
            fast_float2::parse_partial::<f32, _>(rest).ok().filter(|parsed| parsed.0.is_finite())?;
        values[count - 1] = value;
        match &rest[len..] {
            [] => return Some((values, count)),
            [b' ', after @ ..] => rest = after,
            _ => break,
        }
    }
    None
}
