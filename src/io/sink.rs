//! What every writer needs besides the model: its stream, its side files and a list of what it loses.

use std::ffi::OsStr;
use std::io::{self, Write};

use super::parts::{NORMALS, Parts};
use super::{Encoding, Format, WriteOptions, gltf, npy, obj, off, ply, stl, xyz};
use crate::PaddingMode;

pub(super) struct Sink<'a> {
    pub(super) out: &'a mut dyn Write,
    pub(super) encoding: Encoding,
    /// What the names of side files start with, or `None` if there can be none.
    prefix: Option<String>,
    pub(super) side_files: Vec<(String, Vec<u8>)>,
    pub(super) lost: Vec<String>,
}

impl<'a> Sink<'a> {
    pub(super) fn new(out: &'a mut dyn Write, file_name: Option<&OsStr>, options: &WriteOptions) -> Self {
        let prefix = file_name.map(|name| one_word(&name.to_string_lossy()));
        Self { out, encoding: options.encoding, prefix, side_files: Vec::new(), lost: Vec::new() }
    }

    pub(super) fn write(&mut self, parts: &Parts, format: Format) -> io::Result<()> {
        let lost = losses(parts, format, self.has_side_files()).chain(parts.lost.iter().cloned());
        let rounds = parts.has_origin() && format == Format::Stl && self.encoding != Encoding::Ascii;
        let lost =
            lost.chain(rounds.then(|| "the precision of positions, as binary STL has no doubles".to_owned()));
        self.lost = lost.map(|what| format!("not saved: {what}")).collect();
        match format {
            Format::Obj => obj::write(parts, self),
            Format::Ply => ply::write(parts, self),
            Format::Off => off::write(parts, self.out),
            Format::Stl => stl::write(parts, self),
            Format::Gltf | Format::Glb => gltf::write(parts, format == Format::Glb, self.out),
            Format::Xyz => xyz::write(parts, self.out),
            Format::Npy => npy::write(parts, self.out),
        }
    }

    pub(super) fn has_side_files(&self) -> bool {
        self.prefix.is_some()
    }

    /// Adds a side file, and returns its name.
    pub(super) fn add_side_file(&mut self, suffix: &str, bytes: Vec<u8>) -> String {
        let name = format!("{}.{suffix}", self.prefix.as_deref().unwrap_or_default());
        self.side_files.push((name.clone(), bytes));
        name
    }
}

/// What a model has and a format cannot hold.
fn losses(parts: &Parts, format: Format, has_side_files: bool) -> impl Iterator<Item = String> {
    use Format::{Glb, Gltf, Npy, Obj, Off, Ply, Stl, Xyz};
    let (maps, only_points) = (&parts.maps, matches!(format, Xyz | Npy));
    let keeps_uvs = matches!(format, Gltf | Glb | Obj | Ply);
    let keeps_images = matches!(format, Gltf | Glb) || (has_side_files && keeps_uvs);
    let keeps_face_colors = keeps_images || matches!(format, Ply | Off);
    let keeps_padding = |map: u32| match maps.list[map as usize].padding {
        PaddingMode::Repeat => true,
        PaddingMode::Border => format != Ply,
        PaddingMode::Reflection => matches!(format, Gltf | Glb),
        PaddingMode::Zeros => false,
    };
    let loses_padding = maps.used().into_iter().any(|map| maps.is_image(map) && !keeps_padding(map));
    let names =
        parts.vertex_properties.iter().chain(&parts.face_properties).map(|property| &property.name[..]);
    let properties =
        Vec::from_iter(names.filter(|name| format != Ply && !(only_points && NORMALS.contains(name))));
    let losses = [
        (!parts.faces.is_empty() && only_points, "faces".to_owned()),
        (!parts.colors.is_empty() && format == Stl, "vertex colours".to_owned()),
        (maps.has_images() && !keeps_images, "texture images".to_owned()),
        (keeps_images && loses_padding && parts.shows_padding(), "the padding of textures".to_owned()),
        (!maps.of_faces.is_empty() && !maps.has_images() && !keeps_face_colors, "face colours".to_owned()),
        (!parts.face_uvs.is_empty() && !keeps_uvs, "texture coordinates".to_owned()),
        (!properties.is_empty(), format!("the properties {properties:?}")),
    ];
    losses.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what))
}

/// A name that is one plain word in any format. Other characters are spelt by their number, so that
/// different names stay different.
pub(super) fn one_word(name: &str) -> String {
    let spell = |(at, letter): (usize, char)| match letter {
        _ if letter.is_ascii_alphanumeric() || "_.()".contains(letter) || (letter == '-' && at > 0) => {
            letter.to_string()
        }
        _ => format!("_{:x}_", u32::from(letter)),
    };
    if name.is_empty() { "_".to_owned() } else { name.char_indices().map(spell).collect() }
}

/// Writes numbers with a space between each two, in the fewest digits that read back the same.
pub(super) fn spaced<T: std::fmt::Display>(
    out: &mut dyn Write,
    values: impl IntoIterator<Item = T>,
    before: &str,
) -> io::Result<()> {
    values
        .into_iter()
        .enumerate()
        .try_for_each(|(at, value)| write!(out, "{}{value}", if at == 0 { before } else { " " }))
}
