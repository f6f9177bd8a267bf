//! The statements of an OBJ file, or of a piece of one.

use bstr::{BStr, BString};
use glam::DVec3;

use super::{Numbers, mtl, numbers, plain};
use crate::device::host;
use crate::io::parts::{NO_UV, Parts};
use crate::io::polygons::{Fans, fan};
use crate::io::{Parsed, text};

#[derive(Default)]
pub(super) struct Obj {
    /// Its colours and UV indices end with the last vertex or face that has any.
    pub(super) parts: Parts,
    pub(super) fans: Fans,
    pub(super) libraries: Vec<BString>,
    /// Each `usemtl`, with the first face it applies to.
    pub(super) groups: Vec<(usize, BString)>,
    /// The greatest vertex and UV index so far, each with its line. Their targets may come later.
    greatest: [(u32, usize); 2],
    /// The vertex and UV indices of the face being read.
    corners: [Vec<u32>; 2],
    starts_file: bool,
    origin: DVec3,
}

impl Obj {
    pub(super) fn parse(mut text: &[u8], starts_file: bool, origin: DVec3) -> Parsed<Self> {
        let (mut obj, mut lines_read) = (Self { starts_file, origin, ..Self::default() }, 0);
        while !text.is_empty() {
            let number = lines_read + 1;
            if let Some(rest) = obj.plain_statement(text, number) {
                (text, lines_read) = (rest, number);
            } else {
                let line = text::take_joined_line(&mut text, &mut lines_read);
                obj.statement(&line, number).map_err(text::at_line(number))?;
            }
        }
        Ok(obj)
    }

    /// Reads the first line if it is of a usual kind and spelling, and returns the rest.
    #[inline(always)]
    fn plain_statement<'a>(&mut self, text: &'a [u8], line: usize) -> Option<&'a [u8]> {
        match text {
            [b'v', b' ', rest @ ..] if self.origin == DVec3::ZERO => {
                let (numbers, rest) = plain::numbers(rest.strip_prefix(b" ").unwrap_or(rest))?;
                self.vertex(numbers).ok().map(|()| rest)
            }
            [b'v', b't', b' ', rest @ ..] => {
                let (([u, v, ..], _), rest) = plain::numbers(rest)?;
                self.uv([u, v]).ok().map(|()| rest)
            }
            [b'f', b' ', rest @ ..] => {
                let ([verts, uvs], rest) = plain::triangle(rest)?;
                text::reserve(&mut self.parts.faces, 1).ok()?;
                if uvs[0] > 0 {
                    self.note_index(1, uvs[0].max(uvs[1]).max(uvs[2]), line);
                    text::pad(&mut self.parts.face_uvs, self.parts.faces.len(), [NO_UV; 3], 1).ok()?;
                    self.parts.face_uvs.push(uvs.map(|index| index - 1));
                }
                self.note_index(0, verts[0].max(verts[1]).max(verts[2]), line);
                self.parts.faces.push(verts.map(|index| index - 1));
                Some(rest)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn note_index(&mut self, kind: usize, index: u32, line: usize) {
        if index > self.greatest[kind].0 {
            self.greatest[kind] = (index, line);
        }
    }

    /// `None` if there is no memory for the whole.
    pub(super) fn join(pieces: Vec<Self>) -> Option<Self> {
        fn concat<T: bytemuck::Pod + Send>(pieces: &[Obj], list: fn(&Parts) -> &[T]) -> Option<Vec<T>> {
            let lens = Vec::from_iter(pieces.iter().map(|piece| list(&piece.parts).len()));
            Some(host::filled(&lens, |at, place| place.copy_from_slice(list(&pieces[at].parts)))?.0)
        }
        let mut whole = Self::default();
        whole.parts.verts = concat(&pieces, |parts| &parts.verts)?;
        whole.parts.faces = concat(&pieces, |parts| &parts.faces)?;
        whole.parts.uvs = concat(&pieces, |parts| &parts.uvs)?;
        let (mut first_vertex, mut first_face) = (0, 0);
        for Self { parts, fans, libraries, groups, greatest, .. } in pieces {
            if !parts.colors.is_empty() {
                text::pad(&mut whole.parts.colors, first_vertex, [f32::NAN; 3], parts.colors.len()).ok()?;
                whole.parts.colors.extend(parts.colors);
            }
            if !parts.face_uvs.is_empty() {
                text::pad(&mut whole.parts.face_uvs, first_face, [NO_UV; 3], parts.face_uvs.len()).ok()?;
                whole.parts.face_uvs.extend(parts.face_uvs);
            }
            whole.fans.append(fans, first_face).ok()?;
            whole.groups.extend(groups.into_iter().map(|(first, name)| (first_face + first, name)));
            whole.libraries.extend(libraries);
            whole.greatest = [0, 1].map(|kind| whole.greatest[kind].max(greatest[kind]));
            (first_vertex, first_face) = (first_vertex + parts.verts.len(), first_face + parts.faces.len());
        }
        Some(whole)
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
            (b"v" | b"V", rest) => {
                let ([x, y, z, red, green, blue], count) =
                    numbers(rest).map_err(|problem| format!("in a vertex, {problem}"))?;
                let [x, y, z] = text::position([x, y, z], text::words(rest), self.origin)?;
                self.vertex(([x, y, z, red, green, blue], count))?
            }
            (b"f" | b"F", rest) => self.face(rest, number)?,
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"vt") => match numbers(rest)? {
                (_, 0) => return Err("a texture coordinate needs a number".to_owned()),
                ([u, v, ..], _) => self.uv([u, v])?,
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

    #[inline(always)]
    fn vertex(&mut self, ([x, y, z, red, green, blue], count): Numbers) -> Parsed<()> {
        if count < 3 {
            return Err(format!("a vertex needs 3 numbers, and this has {count}"));
        }
        // A fourth number alone is a weight for curves, which meshes ignore.
        if count >= 6 {
            text::pad(&mut self.parts.colors, self.parts.verts.len(), [f32::NAN; 3], 1)?;
            self.parts.colors.push([red, green, blue]);
        }
        text::reserve(&mut self.parts.verts, 1)?;
        self.parts.verts.push([x, y, z]);
        Ok(())
    }

    #[inline(always)]
    fn uv(&mut self, uv: [f32; 2]) -> Parsed<()> {
        text::reserve(&mut self.parts.uvs, 1)?;
        self.parts.uvs.push(uv);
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
            text::pad(&mut self.parts.face_uvs, first, [NO_UV; 3], uvs.len())?;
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
        self.note_index(kind, index, line);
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
        is_in_range
            .then_some(position as u32)
            .ok_or_else(|| format!("index {} is out of range, as there are {len} so far", BStr::new(field)))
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
