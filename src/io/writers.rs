//! Chooses the writer of a format, and lists what that format cannot hold.

use std::io;

use super::parts::{NORMALS, Parts};
use super::sink::Sink;
use super::{Encoding, Format, gltf, npy, obj, off, ply, stl, xyz};
use crate::PaddingMode;

/// Writes `parts` as `format`, and records in `sink.lost` what could not be kept.
pub(super) fn write(sink: &mut Sink<'_>, parts: &Parts, format: Format) -> io::Result<()> {
    let mut lost = losses(parts, format, sink.has_side_files());
    lost.extend_from_slice(&parts.lost);
    if parts.has_origin() && format == Format::Stl && sink.encoding != Encoding::Ascii {
        lost.push("the precision of positions, as binary STL has no doubles".to_owned());
    }
    sink.lost = lost.iter().map(|what| format!("not saved: {what}")).collect();

    match format {
        Format::Obj => obj::write(parts, sink),
        Format::Ply => ply::write(parts, sink),
        Format::Off => off::write(parts, sink.out),
        Format::Stl => stl::write(parts, sink),
        Format::Gltf | Format::Glb => gltf::write(parts, format == Format::Glb, sink.out),
        Format::Xyz => xyz::write(parts, sink.out),
        Format::Npy => npy::write(parts, sink.out),
    }
}

/// Lists what the model has and the format cannot hold.
fn losses(parts: &Parts, format: Format, has_side_files: bool) -> Vec<String> {
    use Format::{Glb, Gltf, Npy, Obj, Off, Ply, Stl, Xyz};

    let maps = &parts.maps;
    let only_points = matches!(format, Xyz | Npy);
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

    let keeps_property = |name: &str| format == Ply || (only_points && NORMALS.contains(&name));
    let all_properties = parts.vertex_properties.iter().chain(&parts.face_properties);
    let names = all_properties.map(|property| property.name.as_str());
    let properties = Vec::from_iter(names.filter(|name| !keeps_property(name)));

    let losses = [
        (!parts.faces.is_empty() && only_points, "faces".to_owned()),
        (!parts.colors.is_empty() && format == Stl, "vertex colours".to_owned()),
        (maps.has_images() && !keeps_images, "texture images".to_owned()),
        (keeps_images && loses_padding && parts.shows_padding(), "the padding of textures".to_owned()),
        (!maps.of_faces.is_empty() && !maps.has_images() && !keeps_face_colors, "face colours".to_owned()),
        (!parts.face_uvs.is_empty() && !keeps_uvs, "texture coordinates".to_owned()),
        (!properties.is_empty(), format!("the properties {properties:?}")),
    ];
    losses.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what)).collect()
}
