//! glTF 2: the whole default scene in world space, as one mesh or one cloud.

mod accessors;
mod buffers;
mod document;
mod draco;
mod extensions;
mod glb;
mod materials;
mod meshopt;
mod nodes;
mod pose;
mod primitive;
mod scene;
mod schema;
mod unused;
mod write;

pub(super) use write::write;

use super::Parsed;
use super::context::ReadContext;
use super::parts::Parts;
use document::Document;
use nodes::Placement;

pub(super) fn parse(file: &[u8], context: &mut ReadContext<'_>) -> Parsed<Parts> {
    let document = Document::parse(file, context)?;
    let mut placements = nodes::placements(&document, context)?;
    if placements.is_empty() && !document.root.meshes.is_empty() {
        return Err("its scene has no vertices, as it shows no mesh that has positions".to_owned());
    }
    keep_one_kind(&mut placements, context)?;

    let parts = scene::join(&document, &placements, context)?;
    if let Some(report) = unused::report(&document.root, &placements) {
        context.warn(report);
    }
    Ok(parts)
}

/// Keeps the surfaces if there are any, which make a mesh. Otherwise points make a cloud, or else the ends of lines do.
fn keep_one_kind(placements: &mut Vec<Placement<'_>>, context: &mut ReadContext<'_>) -> Parsed<()> {
    if let Some(unknown) =
        placements.iter().find(|placement| placement.primitive.mode() > schema::TRIANGLE_FAN)
    {
        return Err(unknown.in_context()(format!(
            "the primitive mode {} is unknown",
            unknown.primitive.mode()
        )));
    }

    let all = placements.len();
    let is_surface = |placement: &Placement<'_>| placement.primitive.is_surface();
    let is_points = |placement: &Placement<'_>| placement.primitive.mode() == schema::POINTS;
    if placements.iter().any(is_surface) {
        placements.retain(is_surface);
    } else if placements.iter().any(is_points) {
        placements.retain(is_points);
    } else {
        context.warn("the file has only lines, whose vertices were read as points".to_owned());
    }

    if placements.len() < all {
        context.warn(format!("{} primitives of lines or points were left out", all - placements.len()));
    }
    Ok(())
}
