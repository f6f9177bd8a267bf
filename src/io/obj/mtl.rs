//! The diffuse colours and textures of MTL files.

use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use crate::PaddingMode;
use crate::io::context::ReadContext;
use crate::io::{Parsed, text};

pub(super) struct Material {
    pub(super) name: BString,
    /// From `Kd`.
    pub(super) color: Option<[f32; 3]>,
    /// From `map_Kd`.
    pub(super) texture: Option<Texture>,
}

pub(super) struct Texture {
    /// The file's name as the MTL file spells it, for warnings.
    pub(super) name: BString,
    /// Where the file was found, if it was.
    pub(super) path: Option<PathBuf>,
    pub(super) padding: PaddingMode,
    /// UV coordinates are multiplied by `scale`, and then `offset` is added.
    pub(super) scale: [f32; 2],
    pub(super) offset: [f32; 2],
}

/// Reads the materials of an MTL file. It finds their texture files, but does not decode them.
pub(super) fn read(path: &Path, context: &ReadContext<'_>) -> Parsed<Vec<Material>> {
    let file = std::fs::read(path).map_err(|error| error.to_string())?;
    let file = text::without_bom(&file);
    let mut unread = &file[..];
    let mut lines_read = 0;
    let mut materials: Vec<Material> = Vec::new();
    while !unread.is_empty() {
        let line_number = lines_read + 1;
        let line = text::take_joined_line(&mut unread, &mut lines_read);
        let (keyword, rest) = text::keyword(&line);
        match (&keyword.to_ascii_lowercase()[..], materials.last_mut()) {
            (b"newmtl", _) => {
                materials.push(Material { name: material_name(rest), color: None, texture: None })
            }
            (b"map_kd", Some(material)) if !rest.is_empty() => {
                material.texture = Some(texture(rest, path, context))
            }
            // A colour given as a spectrum or in CIE XYZ is left out.
            (b"kd", Some(material)) if !rest.first().is_some_and(|byte| b"sSxX".contains(byte)) => {
                material.color = Some(color(rest).map_err(text::at_line(line_number))?);
            }
            _ => {}
        }
    }
    Ok(materials)
}

fn color(numbers: &[u8]) -> Parsed<[f32; 3]> {
    match text::words(numbers).map(text::finite_number).collect::<Parsed<Vec<_>>>()?[..] {
        [grey] => Ok([grey; 3]),
        [red, green, blue, ..] => Ok([red, green, blue]),
        _ => Err("Kd needs one number or three".to_owned()),
    }
}

/// Normalizes the name after `newmtl`, `usemtl` or `mtllib`. It may hold spaces, and some exporters leave it blank.
pub(super) fn material_name(rest_of_line: &[u8]) -> BString {
    let line = rest_of_line.trim_ascii().replace("\t", " ");
    let comment = line.find(" #").unwrap_or(line.len());
    match line[..comment].trim_with(char::is_whitespace) {
        [] => "(unnamed)".into(),
        name => name.into(),
    }
}

/// Reads what follows `map_Kd` in the file `mtl`: any options, and then a file name, which may hold spaces.
fn texture(statement: &[u8], mtl: &Path, context: &ReadContext<'_>) -> Texture {
    let mut padding = PaddingMode::Repeat;
    let mut scale = [1.0; 2];
    let mut offset = [0.0; 2];
    let mut rest = statement;
    loop {
        let (option, mut after) = text::keyword(rest);
        let option = &option.to_ascii_lowercase()[..];
        let mut numbers = Vec::new();
        match option {
            b"-s" | b"-o" | b"-t" | b"-mm" | b"-bm" | b"-boost" | b"-texres" => {
                // These options take a varying count of numbers. The last word is always left for the file name.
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

    // A `#` may be part of the file's name or start a comment, so both readings are tried.
    let name = rest.trim_ascii();
    let uncommented = text::without_comment(name);
    let path = [name, uncommented].into_iter().find_map(|name| context.find(name, mtl.parent()));
    Texture { name: name.into(), path, padding, scale, offset }
}
