//! Writing OBJ and MTL files.

use std::io::{self, Write};

use crate::PaddingMode;
use crate::io::parts::{NO_UV, Parts};
use crate::io::sink::{Sink, write_spaced};

pub(in crate::io) fn write(parts: &Parts, sink: &mut Sink<'_>) -> io::Result<()> {
    let face_maps = if sink.has_side_files() { &parts.maps.of_faces[..] } else { &[] };
    if !face_maps.is_empty() {
        let library = material_library(parts, sink)?;
        let name = sink.add_side_file("mtl", library);
        writeln!(sink.out, "mtllib {name}")?;
    }

    let out = &mut *sink.out;
    for vertex in 0..parts.verts.len() {
        let color = parts.colors.get(vertex).into_iter().flatten().map(|value| value.clamp(0.0, 1.0));
        write_spaced(out, parts.position(vertex), "v ")?;
        write_spaced(out, color, " ")?;
        writeln!(out)?;
    }
    for [u, v] in &parts.uvs {
        writeln!(out, "vt {u} {v}")?;
    }

    for (face, corners) in parts.faces.iter().enumerate() {
        if let Some(map) = face_maps.get(face)
            && (face == 0 || face_maps[face - 1] != *map)
        {
            writeln!(out, "usemtl material_{map}")?;
        }
        // OBJ counts from 1.
        let [a, b, c] = corners.map(|index| index + 1);
        match parts.face_uvs.get(face) {
            Some(uvs) if uvs[0] != NO_UV => {
                let [u, v, w] = uvs.map(|index| index + 1);
                writeln!(out, "f {a}/{u} {b}/{v} {c}/{w}")?
            }
            _ => writeln!(out, "f {a} {b} {c}")?,
        }
    }
    Ok(())
}

/// Returns the text of an MTL file with a material for each map in use, and adds the images as side files.
fn material_library(parts: &Parts, sink: &mut Sink<'_>) -> io::Result<Vec<u8>> {
    let maps = &parts.maps;
    let shows_padding = parts.shows_padding();
    let mut text = Vec::new();
    for map in maps.used() {
        let [red, green, blue] = if maps.is_image(map) { [1.0; 3] } else { maps.color(map) };
        writeln!(text, "newmtl material_{map}\nKd {red} {green} {blue}")?;
        if maps.is_image(map) {
            // Many readers take an option for a part of the file's name, so one is written only where it matters.
            let clamps = maps.list[map as usize].padding == PaddingMode::Border && shows_padding;
            let name = sink.add_side_file(&format!("{map}.png"), maps.to_png(map)?);
            writeln!(text, "map_Kd {}{name}", if clamps { "-clamp on " } else { "" })?;
        }
    }
    Ok(text)
}
