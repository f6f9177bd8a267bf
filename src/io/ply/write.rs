//! Writing PLY files, with textures as MeshLab has them.

use std::collections::HashMap;
use std::io::{self, Write};

use crate::io::columns::Scalar;
use crate::io::maps::to_bytes;
use crate::io::parts::{NO_UV, Parts};
use crate::io::sink::{Sink, one_word};
use crate::io::{Encoding, Property};

/// A property, with a function of the row and the place in its list.
struct Field<'a> {
    name: String,
    kind: Scalar,
    /// The length of its list, if it is one.
    len: Option<usize>,
    value: Box<dyn Fn(usize, usize) -> f64 + 'a>,
}

fn scalar<'a>(name: &str, kind: Scalar, value: impl Fn(usize) -> f64 + 'a) -> Field<'a> {
    Field { name: name.to_owned(), kind, len: None, value: Box::new(move |row, _| value(row)) }
}

fn colors<'a>(color: impl Fn(usize) -> [f32; 3] + Copy + 'a) -> [Field<'a>; 3] {
    [0, 1, 2].map(|at| {
        scalar(["red", "green", "blue"][at], Scalar::U8, move |row| to_bytes(color(row))[at].into())
    })
}

/// Adds properties, each as a type that holds it and under a name that no other field has.
fn add_properties<'a>(fields: &mut Vec<Field<'a>>, properties: &'a [Property]) {
    for Property { name, values, kind } in properties {
        let kinds = [*kind, Scalar::I32, Scalar::F32]
            .into_iter()
            .filter(|kind| !matches!(kind, Scalar::I64 | Scalar::U64));
        let kind = kinds
            .into_iter()
            .find(|kind| values.iter().all(|&value| kind.holds(value)))
            .unwrap_or(Scalar::F64);
        let mut name = one_word(name);
        while fields.iter().any(|field| field.name.eq_ignore_ascii_case(&name)) {
            name.push('_');
        }
        fields.push(scalar(&name, kind, |row| values[row]));
    }
}

pub(in crate::io) fn write(parts: &Parts, sink: &mut Sink<'_>) -> io::Result<()> {
    let (maps, mut numbers) = (&parts.maps, HashMap::new());
    let format = match sink.encoding {
        Encoding::Binary => "binary_little_endian",
        Encoding::BinaryBigEndian => "binary_big_endian",
        Encoding::Ascii => "ascii",
    };
    writeln!(sink.out, "ply\nformat {format} 1.0")?;
    for map in maps.used().into_iter().filter(|&map| maps.is_image(map)) {
        if sink.has_side_files() {
            let name = sink.add_side_file(&format!("{map}.png"), maps.to_png(map)?);
            writeln!(sink.out, "comment TextureFile {name}")?;
            numbers.insert(map, numbers.len());
        }
    }

    let kind = if parts.has_origin() { Scalar::F64 } else { Scalar::F32 };
    let coordinate =
        |axis: usize| scalar(["x", "y", "z"][axis], kind, move |row| parts.position(row)[axis].to_f64());
    let mut verts = Vec::from([0, 1, 2].map(coordinate));
    verts.extend((!parts.colors.is_empty()).then(|| colors(|row| parts.colors[row])).into_iter().flatten());
    add_properties(&mut verts, &parts.vertex_properties);

    let list = |name: &str, kind, len, value| Field { name: name.to_owned(), kind, len: Some(len), value };
    let mut faces =
        vec![list("vertex_indices", Scalar::I32, 3, Box::new(|row, at| parts.faces[row][at].into()))];
    if !parts.face_uvs.is_empty() {
        let uv = |row: usize, at: usize| {
            if parts.face_uvs[row][0] == NO_UV {
                0.0
            } else {
                parts.uvs[parts.face_uvs[row][at / 2] as usize][at % 2].into()
            }
        };
        faces.push(list("texcoord", Scalar::F32, 6, Box::new(uv)));
    }
    if !numbers.is_empty() && maps.used().len() > 1 {
        faces.push(scalar("texnumber", Scalar::I32, |row| {
            numbers.get(&maps.of_faces[row]).map_or(-1.0, |&number| number as f64)
        }));
    }
    if maps.used().into_iter().any(|map| !maps.is_image(map)) {
        faces.extend(colors(|row| {
            if maps.is_image(maps.of_faces[row]) { [1.0; 3] } else { maps.color(maps.of_faces[row]) }
        }));
    }
    add_properties(&mut faces, &parts.face_properties);

    let elements = [("vertex", parts.verts.len(), &verts), ("face", parts.faces.len(), &faces)]
        .into_iter()
        .filter(|element| element.1 > 0);
    for (name, count, fields) in elements.clone() {
        writeln!(sink.out, "element {name} {count}")?;
        for Field { name, kind, len, .. } in fields {
            writeln!(
                sink.out,
                "property {}{} {name}",
                if len.is_some() { "list uchar " } else { "" },
                type_name(*kind)
            )?;
        }
    }
    writeln!(sink.out, "end_header")?;
    elements.into_iter().try_for_each(|(_, count, fields)| write_rows(count, fields, sink))
}

fn write_rows(count: usize, fields: &[Field<'_>], sink: &mut Sink<'_>) -> io::Result<()> {
    let mut line = Vec::new();
    for row in 0..count {
        line.clear();
        for Field { kind, len, value, .. } in fields {
            let values = (0..len.unwrap_or(1)).map(|at| (*kind, value(row, at)));
            for (kind, value) in len.map(|len| (Scalar::U8, len as f64)).into_iter().chain(values) {
                match sink.encoding {
                    Encoding::Ascii if kind == Scalar::F32 => write!(line, "{} ", value as f32)?,
                    Encoding::Ascii => write!(line, "{value} ")?,
                    encoding => kind.encode(value, encoding == Encoding::BinaryBigEndian, &mut line),
                }
            }
        }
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
