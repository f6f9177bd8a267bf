//! The header of a PLY file. ply-rs rejects blank lines, lone CRs and unusual names, so it gets a tidy
//! copy in which elements and properties are numbered.

use ply_rs::parser::Parser;
use ply_rs::ply::{self, DefaultElement, PropertyType, ScalarType};

use crate::io::columns::Scalar;
use crate::io::{Encoding, Parsed, text};

pub(super) struct Header {
    pub(super) encoding: Encoding,
    pub(super) elements: Vec<Element>,
    pub(super) texture_files: Vec<String>,
}

pub(super) struct Element {
    /// In lower case.
    pub(super) name: String,
    pub(super) count: usize,
    pub(super) fields: Vec<Field>,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) kind: Scalar,
    /// The type of its length, if it is a list.
    pub(super) length: Option<Scalar>,
}

/// The header, and the bytes after it.
pub(super) fn parse(file: &[u8]) -> Parsed<(Header, &[u8])> {
    let mut rest = file.trim_ascii_start();
    let first_line_end =
        rest.iter().copied().skip_while(|byte| !b"\r\n".contains(byte)).take(2).collect::<Vec<_>>();
    if !text::take_line(&mut rest).eq_ignore_ascii_case(b"ply") {
        return Err("not a PLY file: the first line is not \"ply\"".to_owned());
    }
    let (mut tidy, mut names, mut texture_files) = (String::from("ply\n"), Vec::new(), Vec::new());
    loop {
        let (before, line) = (rest, text::to_string(text::take_line(&mut rest)));
        let (lowercase, number) = (line.to_ascii_lowercase(), names.len());
        let words = Vec::from_iter(lowercase.split_whitespace().take_while(|word| !word.starts_with('#')));
        let after = |skipped: usize| {
            Vec::from_iter(line.split_whitespace().take(words.len()).skip(skipped)).join("_")
        };
        let are_types = |words: &[&str]| {
            words.iter().all(|word| word.chars().all(|letter| letter.is_ascii_alphanumeric()))
        };
        let (statement, name) = match words[..] {
            ["end_header"] => {
                // After a header of lone CRs, an LF is the first byte of the data.
                let len = before.len() - rest.len();
                if first_line_end[0] == b'\r' && first_line_end != b"\r\n" && before[..len].ends_with(b"\r\n")
                {
                    rest = &before[len - 1..];
                }
                break;
            }
            _ if rest.is_empty() => return Err("the file is truncated: its header has no end".to_owned()),
            ["comment", "texturefile", ..] => {
                texture_files.push(text::to_string(text::keyword(text::keyword(line.as_bytes()).1).1));
                continue;
            }
            ["format", encoding, ..] => (format!("format {encoding} 1.0"), String::new()),
            // The count is checked here because ply-rs panics on one that overflows.
            ["element", name, count] => match count.parse::<u32>() {
                Ok(count) => (format!("element e{number} {count}"), name.to_owned()),
                Err(_) => {
                    return Err(format!(
                        "in the header, {} is not a count of {name:?}",
                        text::quote(count.as_bytes())
                    ));
                }
            },
            ["property", "list", length, kind, _, ..] if are_types(&[length, kind]) => {
                (format!("property list {length} {kind} p{number}"), after(4))
            }
            ["property", kind, _, ..] if are_types(&[kind]) => {
                (format!("property {kind} p{number}"), after(2))
            }
            ["format" | "element" | "property", ..] => {
                return Err(format!("in the header, {} is not complete", text::quote(line.as_bytes())));
            }
            // Some exporters write comments without the word.
            _ => continue,
        };
        if Parser::<DefaultElement>::new().read_header_line(&statement).is_err() {
            return Err(format!(
                "in the header, {} has an unknown type or format",
                text::quote(line.as_bytes())
            ));
        }
        tidy += &(statement + "\n");
        names.push(name);
    }
    let header = Parser::<DefaultElement>::new().read_header(&mut (tidy + "end_header\n").as_bytes());
    let header = header.map_err(|_| "the header needs one format, and an element before each property")?;
    Ok((convert(&header, &names, texture_files), rest))
}

fn convert(header: &ply::Header, names: &[String], texture_files: Vec<String>) -> Header {
    let name = |numbered: &str| {
        numbered[1..].parse().map_or_else(|_| String::new(), |number: usize| names[number].clone())
    };
    let field = |property: &ply::PropertyDef| {
        let (length, kind) = match &property.data_type {
            PropertyType::Scalar(kind) => (None, kind),
            PropertyType::List(length, kind) => (Some(scalar(length)), kind),
        };
        Field { name: name(&property.name), kind: scalar(kind), length }
    };
    let element = |element: &ply::ElementDef| Element {
        name: name(&element.name),
        count: element.count,
        fields: element.properties.values().map(field).collect(),
    };
    let encoding = match header.encoding {
        ply::Encoding::Ascii => Encoding::Ascii,
        ply::Encoding::BinaryLittleEndian => Encoding::Binary,
        ply::Encoding::BinaryBigEndian => Encoding::BinaryBigEndian,
    };
    Header { encoding, elements: header.elements.values().map(element).collect(), texture_files }
}

fn scalar(kind: &ScalarType) -> Scalar {
    match kind {
        ScalarType::Char => Scalar::I8,
        ScalarType::UChar => Scalar::U8,
        ScalarType::Short => Scalar::I16,
        ScalarType::UShort => Scalar::U16,
        ScalarType::Int => Scalar::I32,
        ScalarType::UInt => Scalar::U32,
        ScalarType::Float => Scalar::F32,
        ScalarType::Double => Scalar::F64,
    }
}
