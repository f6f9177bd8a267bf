//! The statements of an OBJ file, or of a piece of one.

use bstr::{BStr, BString};
use glam::DVec3;

use super::normals::NO_NORMAL;
use super::numbers::{Numbers, numbers};
use super::{mtl, plain};
use crate::device::host;
use crate::io::origin::from_words;
use crate::io::parts::{NO_UV, Parts};
use crate::io::polygons::{Fans, fan};
use crate::io::{Parsed, memory, text};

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
    /// The value of each `vn`.
    pub(super) normals: Vec<[f32; 3]>,
    /// The indices into `normals` of each face's corners, as far as the last face that has any. They are not checked.
    pub(super) face_normals: Vec<[u32; 3]>,
    /// The number of points, lines and curves, which a triangle mesh cannot hold.
    pub(super) loose_elements: usize,
    /// The argument of each `mtllib`.
    pub(super) libraries: Vec<BString>,
    /// For each `usemtl`, the first face that it applies to and the material's name.
    pub(super) groups: Vec<(usize, BString)>,
    /// The greatest vertex index and UV index so far, each with its line number. They are checked only at the end,
    /// since a face may come before its vertices.
    greatest: [(u32, usize); 2],
    /// The vertex indices and the UV indices of the face being read.
    corners: [Vec<u32>; 2],
    /// The normal indices of the face being read.
    corner_normals: Vec<u32>,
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
                let is_unfinished = memchr::memchr2(b'\n', b'\r', text).is_none();
                let line = text::take_joined_line(&mut text, &mut lines_read);
                obj.statement(&line, number, is_unfinished).map_err(text::at_line(number))?;
            }
        }
        Ok(obj)
    }

    /// The fast path: reads the first line if it is a `v`, `vt`, `vn` or triangular `f` in the usual spelling, and
    /// returns the text after it.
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
            [b'v', b'n', b' ', rest @ ..] => {
                let (([x, y, z, ..], _), rest) = plain::numbers(rest)?;
                self.normal([x, y, z]).ok().map(|()| rest)
            }
            [b'f', b' ', rest @ ..] => {
                let ([verts, uvs, normals], rest) = plain::triangle(rest)?;
                memory::reserve(&mut self.parts.faces, 1).ok()?;
                if uvs[0] > 0 {
                    self.note_index(UV, uvs[0].max(uvs[1]).max(uvs[2]), line);
                    memory::pad(&mut self.parts.face_uvs, self.parts.faces.len(), [NO_UV; 3], 1).ok()?;
                    self.parts.face_uvs.push(uvs.map(|index| index - 1));
                }
                if normals != [0; 3] {
                    memory::pad(&mut self.face_normals, self.parts.faces.len(), [NO_NORMAL; 3], 1).ok()?;
                    // A missing index, which is 0, wraps to `NO_NORMAL`.
                    self.face_normals.push(normals.map(|index| index.wrapping_sub(1)));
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
        fn concat<T: bytemuck::Pod + Send>(pieces: &[Obj], list: fn(&Obj) -> &[T]) -> Option<Vec<T>> {
            let lens = Vec::from_iter(pieces.iter().map(|piece| list(piece).len()));
            Some(host::filled(&lens, |at, place| place.copy_from_slice(list(&pieces[at])))?.0)
        }

        let mut whole = Self::default();
        whole.parts.verts = concat(&pieces, |piece| &piece.parts.verts)?;
        whole.parts.faces = concat(&pieces, |piece| &piece.parts.faces)?;
        whole.parts.uvs = concat(&pieces, |piece| &piece.parts.uvs)?;
        whole.normals = concat(&pieces, |piece| &piece.normals)?;

        let mut first_vertex = 0;
        let mut first_face = 0;
        for Self { parts, fans, face_normals, loose_elements, libraries, groups, greatest, .. } in pieces {
            if !parts.colors.is_empty() {
                memory::pad(&mut whole.parts.colors, first_vertex, [f32::NAN; 3], parts.colors.len()).ok()?;
                whole.parts.colors.extend(parts.colors);
            }
            if !parts.face_uvs.is_empty() {
                memory::pad(&mut whole.parts.face_uvs, first_face, [NO_UV; 3], parts.face_uvs.len()).ok()?;
                whole.parts.face_uvs.extend(parts.face_uvs);
            }
            if !face_normals.is_empty() {
                memory::pad(&mut whole.face_normals, first_face, [NO_NORMAL; 3], face_normals.len()).ok()?;
                whole.face_normals.extend(face_normals);
            }
            whole.loose_elements += loose_elements;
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
        // Some tools strip all texture coordinates from a file, and leave their indices in its faces.
        let uv_count = if self.parts.uvs.is_empty() { usize::MAX } else { self.parts.uvs.len() };
        let targets = [("vertices", self.parts.verts.len()), ("texture coordinates", uv_count)];
        for ((index, line), (noun, len)) in self.greatest.into_iter().zip(targets) {
            if index as usize > len {
                return Err(format!("line {line}: index {index} is out of range, as there are {len} {noun}"));
            }
        }
        Ok(self)
    }

    /// The general parser of one line. Statements that do not affect a triangle mesh are skipped. `is_unfinished`
    /// says that the file ends within this line.
    fn statement(&mut self, line: &[u8], number: usize, is_unfinished: bool) -> Parsed<()> {
        match text::keyword(line) {
            (b"v" | b"V", rest) => {
                let ([x, y, z, red, green, blue], count) =
                    numbers(rest).map_err(|problem| format!("in a vertex, {problem}"))?;
                let [x, y, z] = from_words([x, y, z], text::words(rest), self.origin)?;
                self.vertex(([x, y, z, red, green, blue], count))?
            }
            (b"f" | b"F", rest) => self.face(rest, number, is_unfinished)?,
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"vt") => {
                // Exporters write NaN for the coordinates of faces without area, so those are dealt with later.
                let mut values = text::words(rest).map(|word| text::number(word).map(|value| value as f32));
                let u = values.next().ok_or("a texture coordinate needs a number")??;
                self.uv([u, values.next().transpose()?.unwrap_or(0.0)])?
            }
            (keyword, rest) if keyword.eq_ignore_ascii_case(b"vn") => {
                // A normal that cannot be read, such as `-1.#IND`, is zero. It is then computed from the faces.
                let [x, y, z, ..] = numbers(rest).unwrap_or_default().0;
                self.normal([x, y, z])?
            }
            (b"p" | b"l" | b"curv" | b"surf", _) => self.loose_elements += 1,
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
            memory::pad(&mut self.parts.colors, self.parts.verts.len(), [f32::NAN; 3], 1)?;
            self.parts.colors.push([red, green, blue]);
        }
        memory::reserve(&mut self.parts.verts, 1)?;
        self.parts.verts.push([x, y, z]);
        Ok(())
    }

    #[inline(always)]
    fn uv(&mut self, uv: [f32; 2]) -> Parsed<()> {
        memory::reserve(&mut self.parts.uvs, 1)?;
        self.parts.uvs.push(uv);
        Ok(())
    }

    #[inline(always)]
    fn normal(&mut self, normal: [f32; 3]) -> Parsed<()> {
        memory::reserve(&mut self.normals, 1)?;
        self.normals.push(normal);
        Ok(())
    }

    /// Reads the corners of an `f` statement, each of the form `v`, `v/vt`, `v//vn` or `v/vt/vn`.
    fn face(&mut self, mut rest: &[u8], line: usize, is_unfinished: bool) -> Parsed<()> {
        self.corners.iter_mut().for_each(Vec::clear);
        self.corner_normals.clear();
        while !matches!(rest, [] | [b'#', ..]) {
            self.corner(VERTEX, &mut rest, line)?;
            let mut normal = NO_NORMAL;
            if let [b'/', after @ ..] = rest {
                rest = after;
                if !rest.first().is_none_or(ends_index) {
                    self.corner(UV, &mut rest, line)?;
                }
                let corner_end = rest.iter().position(|byte| *byte != b'/' && ends_index(byte));
                let (field, after) = rest.split_at(corner_end.unwrap_or(rest.len()));
                normal = self.normal_index(field.strip_prefix(b"/").unwrap_or_default())?;
                rest = after;
            }
            self.corner_normals.push(normal);
            rest = rest.trim_ascii_start();
        }

        let [verts, uvs] = &self.corners;
        // Old versions of Blender wrote a loose edge as a face. At the very end of a file it is a face cut short.
        if verts.len() == 2 && !is_unfinished {
            self.loose_elements += 1;
            return Ok(());
        }
        let first = self.parts.faces.len();
        self.fans.push(verts, &mut self.parts.faces)?;
        if self.corner_normals.iter().any(|&index| index != NO_NORMAL) {
            memory::pad(&mut self.face_normals, first, [NO_NORMAL; 3], verts.len())?;
            self.face_normals.extend(fan(&self.corner_normals));
        }
        // A face has texture coordinates only if all its corners do.
        if uvs.len() == verts.len() {
            memory::pad(&mut self.parts.face_uvs, first, [NO_UV; 3], uvs.len())?;
            self.parts.face_uvs.extend(fan(uvs));
        }
        Ok(())
    }

    /// Parses the index of a normal, and counts it from 0. A mesh can do without normals, so a field that is not an
    /// index is [`NO_NORMAL`] and not an error.
    fn normal_index(&self, field: &[u8]) -> Parsed<u32> {
        if field.is_empty() {
            return Ok(NO_NORMAL);
        }
        match self.parse_index(field, self.normals.len()) {
            Ok(index) => Ok(index - 1),
            // Only a piece that starts the file can resolve a relative index, so the file must be read as a whole.
            Err(problem) if !self.starts_file && field.starts_with(b"-") => Err(problem),
            Err(_) => Ok(NO_NORMAL),
        }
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
            index = self.parse_index(&rest[..digits], count_so_far)?;
        }
        *rest = &rest[digits..];
        self.note_index(kind, index, line);
        self.corners[kind].push(index - 1);
        Ok(())
    }

    /// Parses an index in any spelling, such as `3.0`, or `-1` for the last of the `len` so far. The
    /// result counts from 1.
    fn parse_index(&self, field: &[u8], len: usize) -> Parsed<u32> {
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
