//! Writing glTF with everything inside the one file.

use std::collections::HashMap;
use std::io::{self, Write};

use base64::Engine;
use glam::Vec3;
use serde_json::{Value, json};

use crate::PaddingMode;
use crate::io::maps::to_bytes;
use crate::io::parts::{NO_UV, Parts};

/// OpenGL's numbers, which glTF uses.
const UNSIGNED_BYTE: u32 = 5121;
const UNSIGNED_INT: u32 = 5125;
const FLOAT: u32 = 5126;
const POINTS: u32 = 0;
const WRAPS: [(PaddingMode, u32); 2] = [(PaddingMode::Repeat, 10497), (PaddingMode::Reflection, 33648)];
const CLAMP_TO_EDGE: u32 = 33071;

/// The lists of the JSON by their names, and the one buffer.
#[derive(Default)]
struct Builder {
    lists: HashMap<&'static str, Vec<Value>>,
    buffer: Vec<u8>,
}

pub(in crate::io) fn write(parts: &Parts, is_binary: bool, out: &mut dyn Write) -> io::Result<()> {
    let (mut builder, mut primitives) = (Builder::default(), Vec::new());
    if parts.maps.of_faces.is_empty() && parts.face_uvs.is_empty() {
        primitives.push(builder.primitive(
            parts,
            &Vec::from_iter((0..parts.verts.len() as u32).map(|vertex| [vertex, NO_UV])),
            &parts.faces,
        ));
    } else {
        let map_of = |face: &usize| parts.maps.of_faces.get(*face).copied();
        let mut faces = Vec::from_iter(0..parts.faces.len());
        faces.sort_by_key(map_of);
        for faces in faces.chunk_by(|a, b| map_of(a) == map_of(b)) {
            let (verts, corners) = split_at_seams(parts, faces);
            let mut primitive = builder.primitive(parts, &verts, &corners);
            if let Some(map) = map_of(&faces[0]) {
                primitive["material"] = builder.material(parts, map)?.into();
            }
            primitives.push(primitive);
        }
    }

    let Builder { lists, buffer } = builder;
    let mut root = json!({
        "asset": { "version": "2.0", "generator": "ferro3d" },
        "scene": 0,
        "scenes": [{ "nodes": [0] }],
        "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": primitives }],
        "buffers": [{ "byteLength": buffer.len() }],
    });
    if parts.has_origin() {
        // Readers take a translation as floats, so a second node has what those leave of it.
        let coarse = parts.origin.as_vec3().as_dvec3();
        root["nodes"] = json!([
            { "translation": coarse.to_array(), "children": [1] },
            { "translation": (parts.origin - coarse).to_array(), "mesh": 0 },
        ]);
    }
    lists.into_iter().for_each(|(name, list)| root[name] = list.into());
    if !is_binary {
        root["buffers"][0]["uri"] = format!(
            "data:application/octet-stream;base64,{}",
            base64::prelude::BASE64_STANDARD.encode(buffer)
        )
        .into();
        return Ok(serde_json::to_writer(out, &root)?);
    }
    let json = serde_json::to_vec(&root)?;
    let length = u32::try_from(json.len() + buffer.len() + 32)
        .map_err(|_| io::Error::other("a GLB file holds at most 4 GiB"))?;
    let header = gltf::binary::Header { magic: *b"glTF", version: 2, length };
    gltf::Glb { header, json: json.into(), bin: Some(buffer.into()) }.to_writer(out).map_err(io::Error::other)
}

/// glTF has one index for a corner, so a vertex is repeated for each UV it has. This gives those pairs,
/// and `faces` as indices into them.
fn split_at_seams(parts: &Parts, faces: &[usize]) -> (Vec<[u32; 2]>, Vec<[u32; 3]>) {
    let pairs = |face: usize| {
        [0, 1, 2].map(|at| [parts.faces[face][at], parts.face_uvs.get(face).map_or(NO_UV, |uvs| uvs[at])])
    };
    let mut verts = Vec::from_iter(faces.iter().flat_map(|&face| pairs(face)));
    verts.sort_unstable();
    verts.dedup();
    let corners = faces
        .iter()
        .map(|&face| pairs(face).map(|pair| verts.partition_point(|other| *other < pair) as u32))
        .collect();
    (verts, corners)
}

impl Builder {
    fn push(&mut self, list: &'static str, value: Value) -> usize {
        let list = self.lists.entry(list).or_default();
        list.push(value);
        list.len() - 1
    }

    fn view(&mut self, bytes: impl IntoIterator<Item = u8>) -> usize {
        let start = self.buffer.len();
        self.buffer.extend(bytes);
        let view = json!({ "buffer": 0, "byteOffset": start, "byteLength": self.buffer.len() - start });
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        self.push("bufferViews", view)
    }

    /// Adds the view, the count and the types to what `accessor` has.
    fn accessor(
        &mut self,
        mut accessor: Value,
        (kind, shape, count): (u32, &str, usize),
        bytes: impl IntoIterator<Item = u8>,
    ) -> Value {
        accessor["bufferView"] = self.view(bytes).into();
        (accessor["componentType"], accessor["type"], accessor["count"]) =
            (kind.into(), shape.into(), count.into());
        self.push("accessors", accessor).into()
    }

    /// `verts` are pairs of a vertex and a UV.
    fn primitive(&mut self, parts: &Parts, verts: &[[u32; 2]], faces: &[[u32; 3]]) -> Value {
        let (positions, count) = (verts.iter().map(|pair| parts.verts[pair[0] as usize]), verts.len());
        let bound = |pick: fn(Vec3, Vec3) -> Vec3| {
            positions.clone().map(Vec3::from).reduce(pick).map(<[f32; 3]>::from)
        };
        let bounds = json!({ "min": bound(Vec3::min), "max": bound(Vec3::max) });
        let mut attributes = json!({ "POSITION": self.accessor(bounds, (FLOAT, "VEC3", count), positions.flatten().flat_map(f32::to_le_bytes)) });
        if !parts.colors.is_empty() {
            let bytes = verts
                .iter()
                .flat_map(|pair| to_bytes(parts.colors[pair[0] as usize]).into_iter().chain([255]));
            attributes["COLOR_0"] =
                self.accessor(json!({ "normalized": true }), (UNSIGNED_BYTE, "VEC4", count), bytes);
        }
        if verts.iter().any(|pair| pair[1] != NO_UV) {
            let uvs = verts
                .iter()
                .flat_map(|pair| parts.uvs.get(pair[1] as usize).map_or([0.0, 1.0], |&[u, v]| [u, 1.0 - v]));
            attributes["TEXCOORD_0"] =
                self.accessor(json!({}), (FLOAT, "VEC2", count), uvs.flat_map(f32::to_le_bytes));
        }
        if faces.is_empty() {
            return json!({ "attributes": attributes, "mode": POINTS });
        }
        let indices = faces.as_flattened().iter().flat_map(|index| index.to_le_bytes());
        json!({ "attributes": attributes, "indices": self.accessor(json!({}), (UNSIGNED_INT, "SCALAR", 3 * faces.len()), indices) })
    }

    fn material(&mut self, Parts { maps, .. }: &Parts, map: u32) -> io::Result<usize> {
        let mut surface = json!({ "metallicFactor": 0 });
        if maps.is_image(map) {
            let view = self.view(maps.to_png(map)?);
            let wrap = WRAPS
                .iter()
                .find(|wrap| wrap.0 == maps.list[map as usize].padding)
                .map_or(CLAMP_TO_EDGE, |wrap| wrap.1);
            let texture = json!({
                "source": self.push("images", json!({ "bufferView": view, "mimeType": "image/png" })),
                "sampler": self.push("samplers", json!({ "wrapS": wrap, "wrapT": wrap })),
            });
            surface["baseColorTexture"] = json!({ "index": self.push("textures", texture) });
        } else {
            let [red, green, blue] = maps.color(map).map(|value| value.clamp(0.0, 1.0));
            surface["baseColorFactor"] = json!([red, green, blue, 1.0]);
        }
        Ok(self.push("materials", json!({ "pbrMetallicRoughness": surface, "doubleSided": true })))
    }
}
