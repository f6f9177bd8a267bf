//! PLY meshes with vertex colours. ply-rs reads the header; the body is read in place, since its
//! elements would take some thirty times the file's size.

use ply_rs::parser::Parser;
use ply_rs::ply::{DefaultElement, ElementDef, Encoding, Header, PropertyType, ScalarType};

use super::model::Model;
use super::polygons::Fans;
use super::{Parsed, text};

pub(super) fn parse(file: &[u8]) -> Parsed<Model> {
    let (header, rest) = read_header(file)?;
    let mut body = Body { rest, encoding: header.encoding };
    let (mut model, mut fans) = (Model::default(), Fans::default());
    let verts = header.elements.get("vertex").map_or(0, |element| element.count);
    for element in header.elements.values().filter(|element| !element.properties.is_empty()) {
        if element.count > body.rest.len() {
            return Err(format!(
                "the header gives {} of {:?}, which the file is too short for",
                element.count, element.name
            ));
        }
        match &element.name[..] {
            "vertex" => read_verts(&mut body, element, &mut model)?,
            "face" => read_faces(&mut body, element, verts, &mut fans, &mut model)?,
            "tristrips" if element.count > 0 => return Err("triangle strips are not supported".to_owned()),
            _ => body.for_each_row(element, |_| Ok(()))?,
        }
    }
    if !model.faces.is_empty() && model.verts.len() != verts {
        return Err("the vertices have no properties".to_owned());
    }
    if file[..file.len() - rest.len()].windows(11).any(|word| word == b"TextureFile") {
        model.warnings.push("the texture of a PLY file is not read".to_owned());
    }
    fans.mend(&model.verts, &mut model.faces, &mut []);
    Ok(model)
}

/// ply-rs rejects byte-order marks, blank lines, lone CRs and unusual names, so it gets a tidy copy.
fn read_header(file: &[u8]) -> Parsed<(Header, &[u8])> {
    let mut rest = file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(file);
    if !text::take_line(&mut rest).eq_ignore_ascii_case(b"ply") {
        return Err("not a PLY file: the first line is not \"ply\"".to_owned());
    }
    let mut tidy = String::from("ply\n");
    while !tidy.ends_with("\nend_header\n") {
        if rest.is_empty() {
            return Err("the file is truncated: its header has no end".to_owned());
        }
        let line = text::to_string(text::take_line(&mut rest)).to_ascii_lowercase();
        let line =
            line.replace(|letter: char| !letter.is_ascii_alphanumeric() && !" \t.".contains(letter), "_");
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            [] | ["comment" | "obj_info", ..] => continue,
            // These numbers are checked here because ply-rs panics on ones that overflow.
            ["format", encoding, _] => tidy += &format!("format {encoding} 1.0"),
            ["element", name, count] if count.parse::<u32>().is_ok() => {
                tidy += &format!("element {name} {count}")
            }
            ["property", ..] | ["end_header"] => tidy += &words.join(" ").replace('.', "_"),
            _ => return Err(format!("{} does not belong in a header", text::quote(line.as_bytes()))),
        }
        tidy.push('\n');
    }
    let header = Parser::<DefaultElement>::new().read_header(&mut tidy.as_bytes());
    Ok((header.map_err(|error| format!("bad header: {error}"))?, rest))
}

fn read_verts(body: &mut Body<'_>, element: &ElementDef, model: &mut Model) -> Parsed<()> {
    let columns = |names: [&str; 3]| {
        Some([column(element, names[0])?, column(element, names[1])?, column(element, names[2])?])
    };
    let position = columns(["x", "y", "z"]).ok_or("the vertices have no x, y and z")?;
    let color = columns(["red", "green", "blue"])
        .or_else(|| columns(["diffuse_red", "diffuse_green", "diffuse_blue"]));
    let color_type =
        color.and_then(|[red, ..]| element.properties.values().nth(red)).map(|property| &property.data_type);
    let full_scale = match color_type {
        Some(PropertyType::Scalar(ScalarType::Float | ScalarType::Double)) => 1.0,
        Some(PropertyType::Scalar(ScalarType::UShort)) => 65_535.0,
        _ => 255.0,
    };
    body.for_each_row(element, |row| {
        let read = |columns: [usize; 3], scale: f64| {
            let values =
                columns.map(|column| row[column].first().map_or(f32::NAN, |value| (value / scale) as f32));
            values.iter().all(|value| value.is_finite()).then_some(values).ok_or("a value is NaN or infinite")
        };
        model.verts.push(read(position, 1.0)?);
        model.colors.extend(color.map(|color| read(color, full_scale)).transpose()?);
        Ok(())
    })?;
    model.normalize_colors();
    Ok(())
}

fn read_faces(
    body: &mut Body<'_>,
    element: &ElementDef,
    verts: usize,
    fans: &mut Fans,
    model: &mut Model,
) -> Parsed<()> {
    let indices = column(element, "vertex_indices").or_else(|| column(element, "vertex_index"));
    let (indices, mut corners) = (indices.ok_or("the faces have no vertex_indices")?, Vec::new());
    body.for_each_row(element, |row| {
        corners.clear();
        for &index in &row[indices] {
            if !(0.0..verts as f64).contains(&index) || f64::from(index as u32) != index {
                return Err(format!("index {index} is out of range, as there are {verts} vertices"));
            }
            corners.push(index as u32);
        }
        if corners.len() < 3 {
            return Err(format!("a face needs 3 corners, and this has {}", corners.len()));
        }
        fans.push(&corners, &mut model.faces);
        Ok(())
    })
}

fn column(element: &ElementDef, name: &str) -> Option<usize> {
    element.properties.keys().position(|key| key == name)
}

struct Body<'a> {
    rest: &'a [u8],
    encoding: Encoding,
}

impl Body<'_> {
    /// Calls `visit` with the values of each property, row by row.
    fn for_each_row(
        &mut self,
        element: &ElementDef,
        mut visit: impl FnMut(&[Vec<f64>]) -> Parsed<()>,
    ) -> Parsed<()> {
        let types: Vec<&PropertyType> =
            element.properties.values().map(|property| &property.data_type).collect();
        let mut row = vec![Vec::new(); types.len()];
        for index in 0..element.count {
            let read = types.iter().zip(&mut row).try_for_each(|(kind, values)| self.property(kind, values));
            read.and_then(|()| visit(&row))
                .map_err(|problem| format!("{} {index}: {problem}", element.name))?;
        }
        Ok(())
    }

    fn property(&mut self, kind: &PropertyType, values: &mut Vec<f64>) -> Parsed<()> {
        let (len, kind) = match kind {
            PropertyType::Scalar(kind) => (1, kind),
            PropertyType::List(len, kind) => (self.scalar(len)? as usize, kind),
        };
        values.clear();
        (0..len).try_for_each(|_| self.scalar(kind).map(|value| values.push(value)))
    }

    fn scalar(&mut self, kind: &ScalarType) -> Parsed<f64> {
        if self.encoding == Encoding::Ascii {
            let (word, rest) = text::keyword(self.rest.trim_ascii_start());
            self.rest = rest;
            return fast_float2::parse(word)
                .map_err(|_| if word.is_empty() { truncated() } else { text::not_a_number(word) });
        }
        Ok(match kind {
            ScalarType::Char => i8::from_le_bytes(self.bytes()?).into(),
            ScalarType::UChar => u8::from_le_bytes(self.bytes()?).into(),
            ScalarType::Short => i16::from_le_bytes(self.bytes()?).into(),
            ScalarType::UShort => u16::from_le_bytes(self.bytes()?).into(),
            ScalarType::Int => i32::from_le_bytes(self.bytes()?).into(),
            ScalarType::UInt => u32::from_le_bytes(self.bytes()?).into(),
            ScalarType::Float => f32::from_le_bytes(self.bytes()?).into(),
            ScalarType::Double => f64::from_le_bytes(self.bytes()?),
        })
    }

    /// The next value's bytes, in little-endian order.
    fn bytes<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk::<N>().ok_or_else(truncated)?;
        self.rest = rest;
        if self.encoding == Encoding::BinaryBigEndian {
            bytes.reverse();
        }
        Ok(bytes)
    }
}

fn truncated() -> String {
    "the file is truncated".to_owned()
}
