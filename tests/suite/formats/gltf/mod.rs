//! glTF files. Most tests change a document that has one triangle.

mod appearance;
mod compression;
mod poses;
mod scenes;
mod unused;

use base64::Engine;
use ferro3d::io::Model;
use serde_json::{Value, json};

use super::{mesh_of, read};
use crate::Outcome;

const CORNERS: [[f32; 3]; 4] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
const INDICES: [u8; 4] = [0, 1, 2, 3];

fn buffer() -> Vec<u8> {
    CORNERS.as_flattened().iter().flat_map(|value| value.to_le_bytes()).chain(INDICES).collect()
}

/// One node with one triangle.
fn document() -> Value {
    json!({
        "asset": { "version": "2.0" },
        "scenes": [{ "nodes": [0] }],
        "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "indices": 1 }] }],
        "accessors": [
            { "bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 4 },
            { "bufferView": 1, "componentType": 5121, "type": "SCALAR", "count": 3 },
        ],
        "bufferViews": [{ "buffer": 0, "byteLength": 48 }, { "buffer": 0, "byteOffset": 48, "byteLength": 4 }],
        "buffers": [{ "byteLength": 52, "uri": data_uri(&buffer()) }],
    })
}

fn changed(change: impl FnOnce(&mut Value)) -> ferro3d::Result<Model> {
    let mut document = document();
    change(&mut document);
    read(document.to_string())
}

fn data_uri(bytes: &[u8]) -> String {
    format!("data:application/octet-stream;base64,{}", base64::prelude::BASE64_STANDARD.encode(bytes))
}

fn primitive(root: &mut Value) -> &mut Value {
    &mut root["meshes"][0]["primitives"][0]
}

/// Appends an object to one of the top-level lists, and returns its index.
fn push(root: &mut Value, list: &str, object: Value) -> usize {
    let mut objects = root[list].as_array().cloned().unwrap_or_default();
    objects.push(object);
    let index = objects.len() - 1;
    root[list] = objects.into();
    index
}

/// Stores rows of floats or bytes in a buffer of their own, and returns the index of their accessor.
fn add_accessor<T: bytemuck::Pod, const W: usize>(root: &mut Value, rows: &[[T; W]]) -> usize {
    let bytes: &[u8] = bytemuck::cast_slice(rows);
    let buffer = push(root, "buffers", json!({ "byteLength": bytes.len(), "uri": data_uri(bytes) }));
    let view = push(root, "bufferViews", json!({ "buffer": buffer, "byteLength": bytes.len() }));
    let shape = match W {
        1 => "SCALAR".to_owned(),
        16 => "MAT4".to_owned(),
        _ => format!("VEC{W}"),
    };
    let kind = if size_of::<T>() == 1 { 5121 } else { 5126 };
    push(
        root,
        "accessors",
        json!({ "bufferView": view, "componentType": kind, "type": shape, "count": rows.len() }),
    )
}

fn add_attribute<T: bytemuck::Pod, const W: usize>(root: &mut Value, name: &str, rows: &[[T; W]]) {
    let accessor = add_accessor(root, rows);
    primitive(root)["attributes"][name] = accessor.into();
}

/// The normal of each vertex of a mesh.
fn normals_of(model: &Model) -> Outcome<Vec<[f32; 3]>> {
    let mesh = mesh_of(model)?;
    assert!(mesh.has_normals());
    Ok(mesh.verts_normals_packed()?.to_rows()?)
}
