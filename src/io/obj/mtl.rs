//! The diffuse colours and textures of MTL files.

use std::path::{Path, PathBuf};

use crate::PaddingMode;
use crate::io::source::Source;
use crate::io::{Parsed, text};

pub(super) struct Material {
    pub(super) name: String,
    pub(super) color: Option<[f32; 3]>,
    pub(super) texture: Option<Texture>,
}

pub(super) struct Texture {
    pub(super) name: String,
    pub(super) path: Option<PathBuf>,
    pub(super) padding: PaddingMode,
    /// UV coordinates are multiplied by `scale`, and then `offset` is added.
    pub(super) scale: [f32; 2],
    pub(super) offset: [f32; 2],
}

pub(super) fn read(path: &Path, source: &Source<'_>) -> Parsed<Vec<Material>> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let cleaned = clean(&text::to_bytes(&bytes))?;
    let (materials, _) = tobj::load_mtl_buf(&mut cleaned.as_bytes()).map_err(|error| error.to_string())?;
    let convert = |material: tobj::Material| Material {
        texture: material.diffuse_texture.map(|statement| texture(&statement, path, source)),
        name: material.name,
        color: material.diffuse,
    };
    Ok(materials.into_iter().map(convert).collect())
}

/// Only the statements we use, in the one form that tobj takes: it panics on a `Kd` of one value.
fn clean(mut file: &[u8]) -> Parsed<String> {
    let mut cleaned = String::new();
    let mut lines_read = 0;
    while !file.is_empty() {
        let (number, line) = (lines_read + 1, text::take_joined_line(&mut file, &mut lines_read));
        let (keyword, rest) = text::keyword(&line);
        match &keyword.to_ascii_lowercase()[..] {
            b"newmtl" => cleaned += &format!("newmtl {}\n", material_name(rest)),
            b"map_kd" if !rest.is_empty() => cleaned += &format!("map_Kd {}\n", text::to_string(rest)),
            // A colour given as a spectrum or in CIE XYZ is left out.
            b"kd" if !rest.first().is_some_and(|byte| b"sSxX".contains(byte)) => {
                let values = text::words(rest).map(text::finite_number).collect::<Parsed<Vec<_>>>();
                match values.map_err(text::at_line(number))?[..] {
                    [grey] => cleaned += &format!("Kd {grey} {grey} {grey}\n"),
                    [red, green, blue, ..] => cleaned += &format!("Kd {red} {green} {blue}\n"),
                    _ => return Err(format!("line {number}: Kd needs one number or three")),
                }
            }
            _ => {}
        }
    }
    Ok(cleaned)
}

/// A name as both `newmtl` and `usemtl` give it. Some exporters leave it blank.
pub(super) fn material_name(rest_of_line: &[u8]) -> String {
    let name = text::to_string(rest_of_line);
    let name = name.replace('\t', " ").split(" #").next().unwrap_or_default().trim().to_owned();
    if name.is_empty() { "(unnamed)".to_owned() } else { name }
}

/// Reads the options that come before a texture's file name.
fn texture(statement: &str, mtl: &Path, source: &Source<'_>) -> Texture {
    let (mut padding, mut scale, mut offset) = (PaddingMode::Repeat, [1.0; 2], [0.0; 2]);
    let mut rest = statement.as_bytes();
    loop {
        let (option, mut after) = text::keyword(rest);
        let (option, mut numbers) = (&option.to_ascii_lowercase()[..], Vec::new());
        match option {
            b"-s" | b"-o" | b"-t" | b"-mm" | b"-bm" | b"-boost" | b"-texres" => {
                while let (word, tail @ [_, ..]) = text::keyword(after)
                    && let Ok(number) = text::finite_number(word)
                {
                    numbers.push(number);
                    after = tail;
                }
            }
            b"-clamp" | b"-blendu" | b"-blendv" | b"-cc" | b"-imfchan" | b"-type" | b"-colorspace" => {
                let (value, tail) = text::keyword(after);
                if option == b"-clamp" && value.eq_ignore_ascii_case(b"on") {
                    padding = PaddingMode::Border;
                }
                after = tail;
            }
            _ => break,
        }
        match option {
            b"-s" => scale.iter_mut().zip(numbers).for_each(|(value, given)| *value = given),
            b"-o" => offset.iter_mut().zip(numbers).for_each(|(value, given)| *value = given),
            _ => {}
        }
        rest = after;
    }
    let name = text::to_string(rest);
    let uncommented = name.split('#').next().unwrap_or_default().trim();
    let path = [&name, uncommented].into_iter().find_map(|name| source.find(name, mtl.parent()));
    Texture { name, path, padding, scale, offset }
}
