//! The diffuse colours, opacities and textures of MTL files.

use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use crate::PaddingMode;
use crate::io::context::ReadContext;
use crate::io::{Parsed, text};

#[derive(Default)]
pub(super) struct Material {
    pub(super) name: BString,
    /// From `Kd`.
    pub(super) color: Option<[f32; 3]>,
    /// From `map_Kd`.
    pub(super) texture: Option<Texture>,
    /// From `d`, which the format calls dissolve.
    dissolve: Option<f32>,
    /// From `Tr`.
    transparency: Option<f32>,
    /// From `map_d`.
    pub(super) mask: Option<Texture>,
    /// The keywords of the other maps that it names, which are not read.
    pub(super) other_maps: Vec<BString>,
}

impl Material {
    /// The opacity, from 0 to 1, which multiplies that of the mask.
    pub(super) fn opacity(&self) -> f32 {
        // `Tr` is 1 - `d`, but MeshLab and others write `Tr 1` for an opaque material.
        let from_transparency = self.transparency.filter(|&value| value < 1.0).map(|value| 1.0 - value);
        self.dissolve.or(from_transparency).unwrap_or(1.0).clamp(0.0, 1.0)
    }
}

pub(super) struct Texture {
    /// The file's name as the MTL file spells it, for warnings.
    pub(super) name: BString,
    /// Where the file was found, if it was.
    pub(super) path: Option<PathBuf>,
    pub(super) padding: PaddingMode,
    /// The letter of `-imfchan`, which says what to take from the image of a mask.
    pub(super) channel: Option<u8>,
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
            (b"newmtl", _) => materials.push(Material { name: material_name(rest), ..Material::default() }),
            (b"map_kd", Some(material)) if !rest.is_empty() => {
                material.texture = Some(texture(rest, path, context))
            }
            (b"map_d", Some(material)) if !rest.is_empty() => {
                material.mask = Some(texture(rest, path, context))
            }
            (b"d", Some(material)) => material.dissolve = last_number(rest),
            (b"tr", Some(material)) => material.transparency = last_number(rest),
            // The ambient map is nearly always the diffuse one again.
            (b"map_ka", _) => {}
            (other, Some(material)) if !rest.is_empty() && is_map(other) => {
                material.other_maps.push(keyword.into())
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

fn is_map(keyword: &[u8]) -> bool {
    keyword.starts_with(b"map_") || matches!(keyword, b"bump" | b"norm" | b"disp" | b"decal" | b"refl")
}

/// The number that ends a statement, after any options such as `-halo`.
fn last_number(rest: &[u8]) -> Option<f32> {
    text::finite_number(text::words(rest).last()?).ok()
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

/// Reads what follows `map_Kd` or `map_d` in the file `mtl`: any options, and then a file name, which may hold spaces.
fn texture(statement: &[u8], mtl: &Path, context: &ReadContext<'_>) -> Texture {
    let mut padding = PaddingMode::Repeat;
    let mut channel = None;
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
                } else if option == b"-imfchan" {
                    channel = value.first().map(u8::to_ascii_lowercase);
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
    Texture { name: name.into(), path, padding, channel, scale, offset }
}
