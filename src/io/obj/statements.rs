//! The statements of an OBJ file, or of a piece of one.

use bstr::{BStr, BString};
use glam::DVec3;

use super::{Numbers, mtl, numbers, plain};
use crate::device::host;
use crate::io::parts::{NO_UV, Parts};
use crate::io::polygons::{Fans, fan};
use crate::io::{Parsed, text};

/// The position of vertex indices in the arrays that hold something for each kind of index.
const VERTEX: usize = 0;
/// The position of UV indices in those arrays.
const UV: usize = 1;
/// So many decimal digits always fit a `u32`.
const MAX_INDEX_DIGITS: usize = 9;

/// What the statements of a file, or of one piece of it, have declared.
#[derive(Default)]
pub(super) struct Obj {
    /// The model so far. Its `colors` and `face_uvs` stop at the last vertex or face that has any.
    pub(super) parts: Parts,
    pub(super) fans: Fans,
    /// The argument of each `mtllib`.
    pub(super) libraries: Vec<BString>,
    /// For each `usemtl`, the first face that it applies to and the material's name.
    pub(super) groups: Vec<(usize, BString)>,
    /// The greatest vertex index and UV index so far, each with its line number. They are checked only at the end,
    /// since a face may come before its vertices.
    greatest: [(u32, usize); 2],
    /// The vertex indices and the UV indices of the face being read.
    corners: [Vec<u32>; 2],
    /// Whether the text starts where the file does. Only then can negative, relative indices be resolved.
    starts_file: bool,
    origin: DVec3,
}

impl Obj {
    /// Reads every line of `text`, by the fast path where that applies and otherwise by the general parser.
    pub(super) fn parse(mut text: &[u8], starts_file: bool, origin: DVec3) -> Parsed<Self> {
        let mut obj = Self { starts_file, origin, ..Self::default() };
        let mut lines_read = 0;
        while !text.is_empty() {
            let number = lines_read + 1;
            if let Some(rest) = obj.plain_statement(text, number) {
                text = rest;
                lines_read = number;
            } else {
                let line = text::take_joined_line(&mut text, &mut lines_read);
                obj.statement(&line, number).map_err(text::at_line(number))?;
            }
        }
        Ok(obj)
    }

    /// The fast path: reads the first line if it is a `v`, `vt` or triangular `f` in the usual spelling, and returns
    /// the text after it.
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
                    self.note_index(UV, uvs[0].max(uvs[1]).max(uvs[2]), line);
                    text::pad(&mut self.parts.face_uvs, self.parts.faces.len(), [NO_UV; 3], 1).ok()?;
                    self.parts.face_uvs.push(uvs.map(|index| index - 1));
                }
                self.note_index(VERTEX, verts[0].max(verts[1]).max(verts[2]), line);
                self.parts.faces.push(verts.map(|index| index - 1));
                Some(rest)
            }
            _ => None,
        }
    }

    /// Keeps `index` if it is the greatest of its `kind`, which is [`VERTEX`] or [`UV`].
    #[inline(always)]
    fn note_index(&mut self, kind: usize, index: u32, line: usize) {
        if index > self.greatest[kind].0 {
            self.greatest[kind] = (index, line);
        }
    }

    /// Concatenates pieces that were parsed in parallel. It returns `None` if there is no memory for the whole.
    pub(super) fn join(pieces: Vec<Self>) -> Option<Self> {
        fn concat<T: bytemuck::Pod + Send>(pieces: &[Obj], list: fn(&Parts) -> &[T]) -> Option<Vec<T>> {
            let lens = Vec::from_iter(pieces.iter().map(|piece| list(&piece.parts).len()));
            Some(host::filled(&lens, |at, place| place.copy_from_slice(list(&pieces[at].parts)))?.0)
        }

        let mut whole = Self::default();
        whole.parts.verts = concat(&pieces, |parts| &parts.verts)?;
        whole.parts.faces = concat(&pieces, |parts| &parts.faces)?;
        whole.parts.uvs = concat(&pieces, |parts| &parts.uvs)?;

        let mut first_vertex = 0;
        let mut first_face = 0;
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
            whole.greatest = [VERTEX, UV].map(|kind| whole.greatest[kind].max(greatest[kind]));
            first_vertex += parts.verts.len();
            first_face += parts.faces.len();
        }
        Some(whole)
    }

    /// Checks that no face refers to a vertex or a texture coordinate beyond the last.
    pub(super) fn checked(self) -> Parsed<Self> {
        let targets = [("vertices", self.parts.verts.len()), ("texture coordinates", self.parts.uvs.len())];
        for ((index, line), (noun, len)) in self.greatest.into_iter().zip(targets) {
            if index as usize > len {
                return Err(format!("line {line}: index {index} is out of range, as there are {len} {noun}"));
            }
        }
        Ok(self)
    }

    /// The general parser of one line. Statements that do not affect a triangle mesh are skipped.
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

    /// Adds a vertex from the numbers of a `v` statement: a position, and perhaps a colour.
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

    /// Reads the corners of an `f` statement, each of the form `v`, `v/vt`, `v//vn` or `v/vt/vn`.
    fn face(&mut self, mut rest: &[u8], line: usize) -> Parsed<()> {
        self.corners.iter_mut().for_each(Vec::clear);
        while !matches!(rest, [] | [b'#', ..]) {
            self.corner(VERTEX, &mut rest, line)?;
            if let [b'/', after @ ..] = rest {
                rest = after;
                if !rest.first().is_none_or(ends_index) {
                    self.corner(UV, &mut rest, line)?;
                }
                // The normal's index is skipped.
                let corner_end = rest.iter().position(|byte| *byte != b'/' && ends_index(byte));
                rest = &rest[corner_end.unwrap_or(rest.len())..];
            }
            rest = rest.trim_ascii_start();
        }

        let [verts, uvs] = &self.corners;
        let first = self.parts.faces.len();
        self.fans.push(verts, &mut self.parts.faces)?;
        // A face has texture coordinates only if all its corners do.
        if uvs.len() == verts.len() {
            text::pad(&mut self.parts.face_uvs, first, [NO_UV; 3], uvs.len())?;
            self.parts.face_uvs.extend(fan(uvs));
        }
        Ok(())
    }

    /// Takes one index from the start of `rest`, and adds it to the current face. `kind` is [`VERTEX`] or [`UV`].
    #[inline]
    fn corner(&mut self, kind: usize, rest: &mut &[u8], line: usize) -> Parsed<()> {
        let mut index = 0u32;
        let mut digits = 0;
        while let Some(digit @ b'0'..=b'9') = rest.get(digits).copied().filter(|_| digits < MAX_INDEX_DIGITS)
        {
            index = 10 * index + u32::from(digit - b'0');
            digits += 1;
        }
        if index == 0 || !rest.get(digits).is_none_or(ends_index) {
            digits = rest.iter().position(ends_index).unwrap_or(rest.len());
            let count_so_far = [self.parts.verts.len(), self.parts.uvs.len()][kind];
            index = self.unusual_index(&rest[..digits], count_so_far)?;
        }
        *rest = &rest[digits..];
        self.note_index(kind, index, line);
        self.corners[kind].push(index - 1);
        Ok(())
    }

    /// Parses an index that is not just a few digits, such as `3.0`, or `-1` for the last of the `len` so far. The
    /// result counts from 1.
    #[cold]
    fn unusual_index(&self, field: &[u8], len: usize) -> Parsed<u32> {
        let index = match text::number(field) {
            Ok(index) if index.fract() == 0.0 => index,
            _ => return Err(format!("{} is not an index", text::quote(field))),
        };
        if index == 0.0 {
            return Err("index 0 is out of range, as OBJ counts from 1".to_owned());
        }

        let position = if index < 0.0 && self.starts_file { index + len as f64 + 1.0 } else { index };
        if !(1.0..=f64::from(i32::MAX)).contains(&position) {
            return Err(format!("index {} is out of range, as there are {len} so far", BStr::new(field)));
        }
        Ok(position as u32)
    }
}

/// Whether a keyword is `v` or `f` mixed with non-ASCII characters, which may be invisible. Such a line is an error,
/// because skipping a vertex would shift the index of every later one.
fn is_garbled(keyword: &[u8]) -> bool {
    let mut visible = keyword.iter().filter(|byte| byte.is_ascii());
    !keyword.is_ascii()
        && visible.next().is_some_and(|letter| b"vVfF".contains(letter))
        && !visible.next().is_some_and(u8::is_ascii_alphabetic)
}

fn ends_index(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'/' | b'#')
}
