//! Writing glTF with everything inside the one file.

mod builder;
mod materials;
mod primitives;

use std::io::{self, Write};

use base64::Engine;
use serde_json::json;

use super::glb;
use crate::io::parts::Parts;
use builder::Builder;

/// The version sets these files apart from those of the first release, whose colours mean something else.
const GENERATOR: &str = concat!("ferro3d ", env!("CARGO_PKG_VERSION"));

pub(in crate::io) fn write(parts: &Parts, is_binary: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut builder = Builder::default();
    let primitives = primitives::store(parts, &mut builder)?;

    let Builder { lists, buffer } = builder;
    let mut root = json!({
        "asset": { "version": "2.0", "generator": GENERATOR },
        "scene": 0,
        "scenes": [{ "nodes": [0] }],
        "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": primitives }],
        "buffers": [{ "byteLength": buffer.len() }],
    });
    if parts.has_origin() {
        // Readers round a translation to floats, so a second node holds the remainder of the origin.
        let coarse = parts.origin.as_vec3().as_dvec3();
        root["nodes"] = json!([
            { "translation": coarse.to_array(), "children": [1] },
            { "translation": (parts.origin - coarse).to_array(), "mesh": 0 },
        ]);
    }
    for (name, list) in lists {
        root[name] = list.into();
    }

    if !is_binary {
        let encoded = base64::prelude::BASE64_STANDARD.encode(buffer);
        root["buffers"][0]["uri"] = format!("data:application/octet-stream;base64,{encoded}").into();
        drop(encoded);
        return Ok(serde_json::to_writer(out, &root)?);
    }

    glb::write(serde_json::to_vec(&root)?, &buffer, out)
}
