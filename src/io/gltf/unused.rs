//! Lists what a file has that a model has no place for.

use std::collections::BTreeSet;

use super::extensions::IMPLEMENTED;
use super::nodes::{Placement, is_hidden};
use super::schema::{Material, Root};

/// One line that names each kind of thing that is left out, or `None` if nothing is.
pub(super) fn report(root: &Root, placements: &[Placement<'_>]) -> Option<String> {
    let indices = BTreeSet::from_iter(placements.iter().filter_map(|placement| placement.primitive.material));
    let materials = Vec::from_iter(indices.into_iter().filter_map(|index| root.materials.get(index)));
    let any_material = |has: fn(&Material) -> bool| materials.iter().any(|material| has(material));
    let filled_scenes = root.scenes.iter().filter(|scene| !scene.nodes.is_empty()).count();

    let kinds = [
        (any_material(|material| material.normal_texture.is_some()), "normal maps"),
        (any_material(|material| material.occlusion_texture.is_some()), "occlusion maps"),
        (any_material(|material| material.surface().metallic_roughness_texture.is_some()), "roughness maps"),
        (any_material(|material| material.emissive_factor != [0.0; 3]), "emission"),
        (!root.animations.is_empty(), "animations"),
        (placements.iter().any(|placement| placement.skin.is_some()), "skins, beyond their rest pose"),
        (
            placements.iter().any(|placement| !placement.primitive.targets.is_empty()),
            "morph targets, beyond their default weights",
        ),
        (!root.cameras.is_empty(), "cameras"),
        (root.nodes.iter().any(is_hidden), "hidden nodes"),
        (filled_scenes > 1, "other scenes"),
    ];
    let mut unused = Vec::from_iter(kinds.into_iter().filter(|kind| kind.0).map(|kind| kind.1.to_owned()));

    let attributes = unused_attributes(root, placements);
    if !attributes.is_empty() {
        unused.push(format!("the attributes {:?}", Vec::from_iter(attributes)));
    }
    let declared = root.extensions_used.iter().chain(&root.extensions_required);
    let extensions = BTreeSet::from_iter(declared.filter(|name| !IMPLEMENTED.contains(&name.as_str())));
    if !extensions.is_empty() {
        unused.push(format!("the extensions {:?}", Vec::from_iter(extensions)));
    }
    (!unused.is_empty()).then(|| format!("left out: {}", unused.join("; ")))
}

/// The names of the attributes that hold data of their own. Tangents and further sets of texture coordinates only serve
/// maps, and are not among them.
fn unused_attributes<'a>(root: &'a Root, placements: &[Placement<'_>]) -> BTreeSet<&'a String> {
    let is_known = |name: &str| {
        matches!(name, "POSITION" | "NORMAL" | "TANGENT" | "COLOR_0")
            || ["TEXCOORD_", "JOINTS_", "WEIGHTS_"].iter().any(|prefix| name.starts_with(prefix))
    };
    let ids = BTreeSet::from_iter(placements.iter().map(|placement| placement.id));
    let names =
        ids.into_iter().flat_map(|(mesh, number)| root.meshes[mesh].primitives[number].attributes.keys());
    names.filter(|name| !is_known(name)).collect()
}
