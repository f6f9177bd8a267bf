//! Writing OBJ and MTL files.

use std::io::{self, Write};

use crate::io::maps::to_bytes;
use crate::io::parts::{NO_UV, Parts};
use crate::io::sink::{Sink, write_spaced};
use crate::{AlphaMode, PaddingMode};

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

    let normals = if parts.corner_normals.is_empty() {
        &parts.vertex_normals
    } else {
        parts.corner_normals.as_flattened()
    };
    for [x, y, z] in normals {
        writeln!(out, "vn {x} {y} {z}")?;
    }

    for (face, corners) in parts.faces.iter().enumerate() {
        if let Some(map) = face_maps.get(face)
            && (face == 0 || face_maps[face - 1] != *map)
        {
            writeln!(out, "usemtl material_{map}")?;
        }
        write!(out, "f")?;
        for (corner, &vertex) in corners.iter().enumerate() {
            let uv = parts.face_uvs.get(face).map(|uvs| uvs[corner]).filter(|&uv| uv != NO_UV);
            let normal = if parts.corner_normals.is_empty() { vertex as usize } else { 3 * face + corner };
            // OBJ counts from 1.
            match (uv, normals.is_empty()) {
                (None, true) => write!(out, " {}", vertex + 1)?,
                (None, false) => write!(out, " {}//{}", vertex + 1, normal + 1)?,
                (Some(uv), true) => write!(out, " {}/{}", vertex + 1, uv + 1)?,
                (Some(uv), false) => write!(out, " {}/{}/{}", vertex + 1, uv + 1, normal + 1)?,
            }
        }
        writeln!(out)?;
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
        let style = maps.list[map as usize].style;
        if maps.is_image(map) {
            // Many readers take an option for a part of the file's name, so one is written only where it matters.
            let clamps = style.padding == [PaddingMode::Border; 2] && shows_padding;
            let name = sink.add_side_file(&format!("{map}.png"), maps.to_png(map)?);
            let options = if clamps { "-clamp on " } else { "" };
            writeln!(text, "map_Kd {options}{name}")?;
            // A mask without any transparent texel would be read by its luminance.
            if maps.opacities_of(map).any(|opacity| to_bytes([opacity]) != [u8::MAX]) {
                writeln!(text, "map_d {options}{name}")?;
            }
        } else {
            match style.alpha {
                AlphaMode::Opaque => {}
                AlphaMode::Mask { cutoff } => writeln!(text, "d {}", u8::from(maps.opacity(map) >= cutoff))?,
                AlphaMode::Blend => writeln!(text, "d {}", maps.opacity(map))?,
            }
        }
    }
    Ok(text)
}
