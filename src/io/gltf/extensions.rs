//! Decides whether a file can be read, from its version and the extensions that it requires.

use serde_json::Value;

use crate::io::Parsed;

/// The extensions that the reader applies.
pub(super) const IMPLEMENTED: [&str; 9] = [
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "EXT_texture_webp",
    "KHR_draco_mesh_compression",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_visibility",
    "KHR_texture_transform",
];

/// An extension with one of these words in its name is about looks, behaviour or metadata, and leaves shapes alone.
const HARMLESS_WORDS: [&str; 20] = [
    "animation",
    "audio",
    "edge",
    "features",
    "hoverability",
    "interactivity",
    "lights",
    "lod",
    "manifold",
    "materials",
    "metadata",
    "outline",
    "physics",
    "selectability",
    // The centres of Gaussian splats are ordinary points.
    "splatting",
    "technique",
    "techniques",
    "texture",
    "variants",
    "xmp",
];

/// The top-level lists whose objects decide where vertices are, and those whose objects do not.
const SHAPE_LISTS: [&str; 7] = ["accessors", "buffers", "bufferViews", "meshes", "nodes", "scenes", "skins"];
const OTHER_LISTS: [&str; 6] = ["animations", "cameras", "images", "materials", "samplers", "textures"];

/// Refuses another version of glTF, and a file that requires an unknown extension which may change its shape.
pub(super) fn ensure_supported(root: &Value) -> Parsed<()> {
    let version = &root["asset"]["version"];
    // Some files of version 1 give it as a number.
    let version =
        version.as_str().map(str::to_owned).or_else(|| version.as_number().map(ToString::to_string));
    if let Some(version) = version.filter(|version| !version.starts_with('2')) {
        return Err(format!("glTF version {version:?} is not supported, only 2"));
    }

    let required = root["extensionsRequired"].as_array().into_iter().flatten();
    match required
        .filter_map(Value::as_str)
        .find(|name| !IMPLEMENTED.contains(name) && may_change_shape(root, name))
    {
        Some(name) => Err(format!(
            "it needs the extension {}, which is not supported; export it without",
            name.escape_debug()
        )),
        None => Ok(()),
    }
}

/// Judges an extension by its name, or else by the kinds of objects that it extends.
fn may_change_shape(root: &Value, name: &str) -> bool {
    if name.split('_').any(|word| HARMLESS_WORDS.contains(&word)) {
        return false;
    }
    let extends_any = |lists: &[&str]| lists.iter().any(|list| is_extended(&root[list], name));
    // An extension that adds to no object may redefine anything, as KHR_mesh_quantization does.
    extends_any(&SHAPE_LISTS) || !extends_any(&OTHER_LISTS)
}

/// Whether `value`, or an object within it, has the extension `name`.
fn is_extended(value: &Value, name: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| is_extended(item, name)),
        Value::Object(fields) => {
            value["extensions"].get(name).is_some() || fields.values().any(|field| is_extended(field, name))
        }
        _ => false,
    }
}
