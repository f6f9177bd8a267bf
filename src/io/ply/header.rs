//! The header of a PLY file, as people save it: with blank lines, lone CRs, capitals, and spaces in names.

use bstr::ByteSlice;

use crate::io::columns::Scalar;
use crate::io::{Encoding, Parsed, text};

pub(super) struct Header {
    pub(super) encoding: Encoding,
    pub(super) elements: Vec<Element>,
    /// The names in MeshLab's `comment TextureFile` lines, as bytes of an unknown encoding.
    pub(super) texture_files: Vec<Vec<u8>>,
    /// Whether it has the [comment](super::ANTIALIASED_COMMENT) of antialiased splats.
    pub(super) is_antialiased: bool,
}

/// A table that the header announces, such as `vertex` or `face`.
pub(super) struct Element {
    /// The name, in lower case.
    pub(super) name: String,
    pub(super) count: usize,
    pub(super) fields: Vec<Field>,
}

/// A column of an element, which PLY calls a property.
pub(super) struct Field {
    pub(super) name: String,
    pub(super) kind: Scalar,
    /// For a list, the type of the length that comes before its values.
    pub(super) length: Option<Scalar>,
}

const OUT_OF_ORDER: &str = "the header needs one format, and an element before each property";

/// Returns the header, and the bytes after it.
pub(super) fn parse(file: &[u8]) -> Parsed<(Header, &[u8])> {
    let mut rest = file.trim_ascii_start();
    let first_line_end = rest.find_byteset(b"\r\n").map_or(&[][..], |end| &rest[end..]);
    let has_lone_crs = first_line_end.starts_with(b"\r") && !first_line_end.starts_with(b"\r\n");
    if !text::take_line(&mut rest).eq_ignore_ascii_case(b"ply") {
        return Err("not a PLY file: the first line is not \"ply\"".to_owned());
    }

    let mut statements = Statements::default();
    loop {
        let from_line = rest;
        let line = text::take_line(&mut rest);
        if matches!(words(line)[..], [word] if word.eq_ignore_ascii_case(b"end_header")) {
            // After a header of lone CRs, an LF is the first byte of the data.
            let len = from_line.len() - rest.len();
            if has_lone_crs && from_line[..len].ends_with(b"\r\n") {
                rest = &from_line[len - 1..];
            }
            break;
        }
        if rest.is_empty() {
            return Err("the file is truncated: its header has no end".to_owned());
        }
        statements.read(line)?;
    }
    let Statements { encoding, elements, texture_files, is_antialiased } = statements;
    Ok((Header { encoding: encoding.ok_or(OUT_OF_ORDER)?, elements, texture_files, is_antialiased }, rest))
}

/// What the lines of the header have declared so far.
#[derive(Default)]
struct Statements {
    encoding: Option<Encoding>,
    elements: Vec<Element>,
    texture_files: Vec<Vec<u8>>,
    is_antialiased: bool,
}

impl Statements {
    /// Reads one line of the header. Keywords may be in any letter case.
    fn read(&mut self, line: &[u8]) -> Parsed<()> {
        let problem = |problem: &str| format!("in the header, {} {problem}", text::quote(line));
        let unknown = || problem("has an unknown type or format");
        // A property's name keeps its letter case, and any spaces in it become underscores.
        let name_from = |first_word: usize| words(line)[first_word..].join(&b'_').to_str_lossy().into_owned();

        match words(&line.to_ascii_lowercase())[..] {
            [b"comment", b"texturefile", ..] => {
                let (_, comment) = text::keyword(line);
                let (_, file_name) = text::keyword(comment);
                self.texture_files.push(file_name.to_vec());
            }
            [b"comment", b"splatrendermode:", mode] => self.is_antialiased = mode == b"mip",
            [b"format", name, ..] => {
                let encoding = encoding(name).ok_or_else(unknown)?;
                if *self.encoding.get_or_insert(encoding) != encoding {
                    return Err(OUT_OF_ORDER.to_owned());
                }
            }
            [b"element", name, count] => self.elements.push(element(name, count)?),
            [b"property", b"list", length, kind, _, ..] => self.add_field(Field {
                name: name_from(4),
                kind: scalar(kind).ok_or_else(unknown)?,
                length: Some(scalar(length).ok_or_else(unknown)?),
            })?,
            [b"property", kind, _, ..] => {
                let kind = scalar(kind).ok_or_else(unknown)?;
                self.add_field(Field { name: name_from(2), kind, length: None })?;
            }
            [b"format" | b"element" | b"property", ..] => return Err(problem("is not complete")),
            // Other lines are ignored, since some exporters write comments without the keyword.
            _ => {}
        }
        Ok(())
    }

    fn add_field(&mut self, field: Field) -> Parsed<()> {
        self.elements.last_mut().ok_or(OUT_OF_ORDER)?.fields.push(field);
        Ok(())
    }
}

/// The words of a line up to the first that starts with `#`. Inside a word, that sign is part of a name.
fn words(line: &[u8]) -> Vec<&[u8]> {
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.take_while(|word| !word.starts_with(b"#")).collect()
}

fn element(name: &[u8], count: &[u8]) -> Parsed<Element> {
    let name = name.to_str_lossy().into_owned();
    match count.to_str_lossy().parse::<u32>() {
        Ok(count) => Ok(Element { name, count: count as usize, fields: Vec::new() }),
        Err(_) => Err(format!("in the header, {} is not a count of {name:?}", text::quote(count))),
    }
}

fn encoding(name: &[u8]) -> Option<Encoding> {
    match name {
        b"ascii" => Some(Encoding::Ascii),
        b"binary_little_endian" => Some(Encoding::Binary),
        b"binary_big_endian" => Some(Encoding::BinaryBigEndian),
        _ => None,
    }
}

fn scalar(name: &[u8]) -> Option<Scalar> {
    match name {
        b"char" | b"int8" => Some(Scalar::I8),
        b"uchar" | b"uint8" => Some(Scalar::U8),
        b"short" | b"int16" => Some(Scalar::I16),
        b"ushort" | b"uint16" => Some(Scalar::U16),
        b"int" | b"int32" => Some(Scalar::I32),
        b"uint" | b"uint32" => Some(Scalar::U32),
        b"float" | b"float32" => Some(Scalar::F32),
        b"double" | b"float64" => Some(Scalar::F64),
        _ => None,
    }
}
