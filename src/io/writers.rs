//! Chooses the writer of a format, and lists what that format cannot hold.

use std::io;

use super::parts::{Parts, is_normal};
use super::sink::Sink;
use super::splats::{compressed_ply, dot_splat, spz};
use super::{Encoding, Format, gltf, npy, obj, off, ply, stl, xyz};
use crate::structures::Sides;
use crate::{AlphaMode, PaddingMode};

/// Writes `parts` as `format`, and records in `sink.lost` what could not be kept.
pub(super) fn write(sink: &mut Sink<'_>, parts: &Parts, format: Format) -> io::Result<()> {
    let mut lost = losses(parts, format, sink.has_side_files());
    lost.extend_from_slice(&parts.lost);
    if parts.has_origin() && format == Format::Stl && sink.encoding != Encoding::Ascii {
        lost.push("the precision of positions, as binary STL has no doubles".to_owned());
    }
    lost.iter().for_each(|what| sink.lose(what));

    match format {
        Format::Obj => obj::write(parts, sink),
        Format::Ply => ply::write(parts, sink),
        Format::Off => off::write(parts, sink.out),
        Format::Stl => stl::write(parts, sink),
        Format::Gltf | Format::Glb => gltf::write(parts, format == Format::Glb, sink.out),
        Format::Xyz => xyz::write(parts, sink.out),
        Format::Npy => npy::write(parts, sink.out),
        Format::CompressedPly => compressed_ply::write(parts, sink),
        Format::Splat => dot_splat::write(parts, sink),
        Format::Spz => spz::write(parts, sink),
        // `Format::ensure_writable` has refused the others already.
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Lists what the model has and the format cannot hold.
fn losses(parts: &Parts, format: Format, has_side_files: bool) -> Vec<String> {
    use Format::{CompressedPly, Glb, Gltf, Npy, Obj, Off, Ply, Splat, Spz, Stl, Xyz};

    let maps = &parts.maps;
    let only_points = matches!(format, Xyz | Npy);
    let only_splats = matches!(format, CompressedPly | Splat | Spz);
    let keeps_uvs = matches!(format, Gltf | Glb | Obj | Ply);
    let keeps_images = matches!(format, Gltf | Glb) || (has_side_files && keeps_uvs);
    let keeps_face_colors = keeps_images || matches!(format, Ply | Off);
    let is_gltf = matches!(format, Gltf | Glb);
    let keeps_padding = |padding: [PaddingMode; 2]| match padding {
        _ if padding.contains(&PaddingMode::Zeros) => false,
        [PaddingMode::Repeat, PaddingMode::Repeat] => true,
        [PaddingMode::Border, PaddingMode::Border] => format != Ply,
        _ => is_gltf,
    };
    let used = maps.used();
    let images = || used.iter().filter(|&&map| maps.is_image(map)).map(|&map| maps.list[map as usize].style);
    let loses_padding = images().any(|style| !keeps_padding(style.padding));
    let keeps_opacity = is_gltf || (format == Obj && has_side_files);
    let has_opacity = used.iter().any(|&map| maps.opacities_of(map).any(|opacity| opacity < 1.0));
    let has_masks = images().any(|style| matches!(style.alpha, AlphaMode::Mask { .. }));

    // Normals that came from a file's columns are both properties and the mesh's own.
    let keeps_normal_columns = format == Ply || only_points;
    let keeps_vertex_normals =
        is_gltf || matches!(format, Obj | Ply) || (only_points && parts.normals().is_some());
    let loses_normals = (!parts.vertex_normals.is_empty() && !keeps_vertex_normals)
        || (!parts.corner_normals.is_empty() && !is_gltf && format != Obj);
    let keeps_point_normals = is_gltf && parts.faces.is_empty() && parts.unit_point_normals().is_some();
    let splats = parts.splats();
    let kept_splats = splats.as_ref().filter(|_| only_splats);
    let is_accounted_for = |name: &str| match kept_splats {
        // The normals of splats are unused zeros.
        Some(splats) => splats.contains(name) || is_normal(name),
        None => is_normal(name) && (keeps_normal_columns || parts.has_mesh_normals() || keeps_point_normals),
    };
    let all_properties = parts.vertex_properties.iter().chain(&parts.face_properties);
    let names = all_properties.map(|property| property.name.as_str());
    let properties = Vec::from_iter(names.filter(|name| format != Ply && !is_accounted_for(name)));

    let losses = [
        (!parts.faces.is_empty() && (only_points || only_splats), "faces".to_owned()),
        (!parts.colors.is_empty() && format == Stl, "vertex colours".to_owned()),
        (kept_splats.is_some_and(|splats| !splats.imply(&parts.colors)), "vertex colours".to_owned()),
        (parts.is_antialiased && format == Splat, "that the splats are antialiased".to_owned()),
        (maps.has_images() && !keeps_images, "texture images".to_owned()),
        (keeps_images && loses_padding && parts.shows_padding(), "the padding of textures".to_owned()),
        (!maps.of_faces.is_empty() && !maps.has_images() && !keeps_face_colors, "face colours".to_owned()),
        (keeps_images && !is_gltf && images().any(|style| style.is_nearest), "nearest filtering".to_owned()),
        (has_opacity && !keeps_opacity && !only_points, "transparency".to_owned()),
        (
            has_masks && keeps_opacity && !is_gltf,
            "the cutoffs of alpha masks, which are blended instead".to_owned(),
        ),
        (!parts.corner_tints.is_empty() && !is_gltf, "vertex colours that multiply textures".to_owned()),
        (
            parts.sides.contains(&Sides::Front) && !is_gltf && !only_points,
            "which faces are single-sided".to_owned(),
        ),
        (loses_normals, "normals".to_owned()),
        (!parts.face_uvs.is_empty() && !keeps_uvs, "texture coordinates".to_owned()),
        (!properties.is_empty(), format!("the properties {properties:?}")),
    ];
    losses.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what)).collect()
}
