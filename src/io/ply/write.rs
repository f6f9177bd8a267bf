//! Writing PLY files. Textures follow MeshLab: `TextureFile` comments, and `texcoord` and `texnumber` on each face.

use std::collections::HashMap;
use std::io::{self, Write};

use crate::io::columns::Scalar;
use crate::io::maps::{Maps, to_bytes};
use crate::io::parts::{NO_UV, NORMALS, Parts, is_normal};
use crate::io::sink::{Sink, one_word};
use crate::io::splats::{ANTIALIASED_COMMENT, SplatProperties};
use crate::io::{Encoding, Property};

/// A property to be written.
struct Field<'a> {
    name: String,
    kind: Scalar,
    /// For a list, the number of values in each row.
    len: Option<usize>,
    /// Gives the value for a row and a position in its list.
    value: Box<dyn Fn(usize, usize) -> f64 + 'a>,
}

impl<'a> Field<'a> {
    fn scalar(name: &str, kind: Scalar, value: impl Fn(usize) -> f64 + 'a) -> Self {
        Self { name: name.to_owned(), kind, len: None, value: Box::new(move |row, _| value(row)) }
    }

    fn list(name: &str, kind: Scalar, len: usize, value: impl Fn(usize, usize) -> f64 + 'a) -> Self {
        Self { name: name.to_owned(), kind, len: Some(len), value: Box::new(value) }
    }
}

pub(in crate::io) fn write(parts: &Parts, sink: &mut Sink<'_>) -> io::Result<()> {
    let format = match sink.encoding {
        Encoding::Binary => "binary_little_endian",
        Encoding::BinaryBigEndian => "binary_big_endian",
        Encoding::Ascii => "ascii",
    };
    writeln!(sink.out, "ply\nformat {format} 1.0")?;
    if parts.is_antialiased {
        writeln!(sink.out, "{ANTIALIASED_COMMENT}")?;
    }
    let texture_numbers = write_texture_files(&parts.maps, sink)?;

    let mut elements = vec![
        ("vertex", parts.verts.len(), vertex_fields(parts)),
        ("face", parts.faces.len(), face_fields(parts, &texture_numbers)),
    ];
    elements.retain(|&(_, count, _)| count > 0);
    for (name, count, fields) in &elements {
        writeln!(sink.out, "element {name} {count}")?;
        for Field { name, kind, len, .. } in fields {
            let list = if len.is_some() { "list uchar " } else { "" };
            writeln!(sink.out, "property {list}{} {name}", type_name(*kind))?;
        }
    }
    writeln!(sink.out, "end_header")?;

    for (_, count, fields) in &elements {
        write_rows(*count, fields, sink)?;
    }
    Ok(())
}

/// Adds each image as a side file and names it in the header. It returns the `texnumber` of each of those maps.
fn write_texture_files(maps: &Maps, sink: &mut Sink<'_>) -> io::Result<HashMap<u32, usize>> {
    let mut texture_numbers = HashMap::new();
    for map in maps.used() {
        if maps.is_image(map) && sink.has_side_files() {
            let name = sink.add_side_file(&format!("{map}.png"), maps.to_png(map)?);
            writeln!(sink.out, "comment TextureFile {name}")?;
            texture_numbers.insert(map, texture_numbers.len());
        }
    }
    Ok(texture_numbers)
}

fn vertex_fields(parts: &Parts) -> Vec<Field<'_>> {
    // Adding the origin back gives positions that need doubles.
    let kind = if parts.has_origin() { Scalar::F64 } else { Scalar::F32 };
    let mut fields = Vec::new();
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        fields.push(Field::scalar(name, kind, move |vertex| parts.position(vertex)[axis].to_f64()));
    }
    // Programs that read splats expect no colours beside the coefficients that imply them.
    let splats = SplatProperties::find(&parts.vertex_properties).ok();
    let are_implied = || splats.as_ref().is_some_and(|splats| splats.imply(&parts.colors));
    if !parts.colors.is_empty() && !are_implied() {
        add_colors(&mut fields, |vertex| parts.colors[vertex]);
    }
    // Normals that came from a PLY file are among the properties, with their own type and length.
    if !parts.vertex_normals.is_empty() && parts.normals().is_none() {
        for (axis, name) in NORMALS.into_iter().enumerate() {
            fields.push(Field::scalar(name, Scalar::F32, move |vertex| {
                parts.vertex_normals[vertex][axis].into()
            }));
        }
    }
    // They also expect floats, even in a column whose values all happen to be whole.
    let wants_float =
        |name: &str| splats.as_ref().is_some_and(|splats| splats.contains(name) || is_normal(name));
    for property in &parts.vertex_properties {
        let preferred = if wants_float(&property.name) { Scalar::F32 } else { property.kind };
        add_property(&mut fields, property, preferred);
    }
    fields
}

fn face_fields<'a>(parts: &'a Parts, texture_numbers: &'a HashMap<u32, usize>) -> Vec<Field<'a>> {
    let maps = &parts.maps;
    let used_maps = maps.used();
    let mut fields =
        vec![Field::list("vertex_indices", Scalar::I32, 3, |face, corner| parts.faces[face][corner].into())];

    if !parts.face_uvs.is_empty() {
        // The list holds u and v for each corner in turn.
        fields.push(Field::list("texcoord", Scalar::F32, 6, |face, at| {
            let corners = parts.face_uvs[face];
            if corners[0] == NO_UV { 0.0 } else { parts.uvs[corners[at / 2] as usize][at % 2].into() }
        }));
    }
    if !texture_numbers.is_empty() && used_maps.len() > 1 {
        // A face with a plain colour has the number -1.
        fields.push(Field::scalar("texnumber", Scalar::I32, |face| {
            texture_numbers.get(&maps.of_faces[face]).map_or(-1.0, |&number| number as f64)
        }));
    }
    if used_maps.iter().any(|&map| !maps.is_image(map)) {
        add_colors(&mut fields, |face| {
            let map = maps.of_faces[face];
            if maps.is_image(map) { [1.0; 3] } else { maps.color(map) }
        });
    }
    for property in &parts.face_properties {
        add_property(&mut fields, property, property.kind);
    }
    fields
}

fn add_colors<'a>(fields: &mut Vec<Field<'a>>, color: impl Fn(usize) -> [f32; 3] + Copy + 'a) {
    for (channel, name) in ["red", "green", "blue"].into_iter().enumerate() {
        fields.push(Field::scalar(name, Scalar::U8, move |row| to_bytes(color(row))[channel].into()));
    }
}

/// Adds a field for a property, under a name that no other field has.
fn add_property<'a>(fields: &mut Vec<Field<'a>>, property: &'a Property, preferred: Scalar) {
    let mut name = one_word(&property.name);
    while fields.iter().any(|field| field.name.eq_ignore_ascii_case(&name)) {
        name.push('_');
    }
    fields.push(Field::scalar(&name, exact_type(property, preferred), |row| property.values[row]));
}

/// The first of the `preferred` type, `int`, `float` and `double` that PLY has and that holds all of a property's values.
fn exact_type(property: &Property, preferred: Scalar) -> Scalar {
    for kind in [preferred, Scalar::I32, Scalar::F32] {
        let is_in_ply = !matches!(kind, Scalar::I64 | Scalar::U64);
        if is_in_ply && property.values.iter().all(|&value| kind.holds(value)) {
            return kind;
        }
    }
    Scalar::F64
}

fn write_rows(count: usize, fields: &[Field<'_>], sink: &mut Sink<'_>) -> io::Result<()> {
    let mut line = Vec::new();
    for row in 0..count {
        line.clear();
        for Field { kind, len, value, .. } in fields {
            let list_length = len.map(|len| (Scalar::U8, len as f64));
            let values = (0..len.unwrap_or(1)).map(|at| (*kind, value(row, at)));
            for (kind, value) in list_length.into_iter().chain(values) {
                match sink.encoding {
                    Encoding::Ascii if kind == Scalar::F32 => write!(line, "{} ", value as f32)?,
                    Encoding::Ascii => write!(line, "{value} ")?,
                    encoding => kind.encode(value, encoding == Encoding::BinaryBigEndian, &mut line),
                }
            }
        }
        // In text, the line's end replaces the space after its last value.
        if let (Encoding::Ascii, Some(last)) = (sink.encoding, line.last_mut()) {
            *last = b'\n';
        }
        sink.out.write_all(&line)?;
    }
    Ok(())
}

fn type_name(kind: Scalar) -> &'static str {
    match kind {
        Scalar::I8 => "char",
        Scalar::U8 => "uchar",
        Scalar::I16 => "short",
        Scalar::U16 => "ushort",
        Scalar::I32 => "int",
        Scalar::U32 => "uint",
        Scalar::F32 => "float",
        Scalar::I64 | Scalar::U64 | Scalar::F64 => "double",
    }
}
