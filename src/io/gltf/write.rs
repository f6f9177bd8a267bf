//! Writing glTF with everything inside the one file.

use std::collections::HashMap;
use std::io::{self, Write};

use base64::Engine;
use glam::Vec3;
use serde_json::{Value, json};

use crate::PaddingMode;
use crate::io::maps::to_bytes;
use crate::io::parts::{NO_UV, Parts};

// glTF names types, primitive modes and wrap modes by OpenGL's numbers.
const UNSIGNED_BYTE: u32 = 5121;
const UNSIGNED_INT: u32 = 5125;
const FLOAT: u32 = 5126;
const POINTS: u32 = 0;
const REPEAT: u32 = 10497;
const MIRRORED_REPEAT: u32 = 33648;
const CLAMP_TO_EDGE: u32 = 33071;

/// Room for the headers of a GLB file and of its two chunks, and for padding.
const GLB_OVERHEAD: usize = 32;

/// A vertex as glTF has it: the model's vertex, with one of its texture coordinates or [`NO_UV`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SplitVertex {
    vertex: u32,
    uv: u32,
}

/// Collects the top-level lists of the JSON, such as `accessors`, and the one buffer that they refer to.
#[derive(Default)]
struct Builder {
    lists: HashMap<&'static str, Vec<Value>>,
    buffer: Vec<u8>,
}

pub(in crate::io) fn write(parts: &Parts, is_binary: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut builder = Builder::default();
    let primitives = builder.primitives(parts)?;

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

    let json = serde_json::to_vec(&root)?;
    let length = u32::try_from(json.len() + buffer.len() + GLB_OVERHEAD)
        .map_err(|_| io::Error::other("a GLB file holds at most 4 GiB"))?;
    let header = gltf::binary::Header { magic: *b"glTF", version: 2, length };
    gltf::Glb { header, json: json.into(), bin: Some(buffer.into()) }.to_writer(out).map_err(io::Error::other)
}

/// Returns the distinct corners of `faces`, and those faces as indices into them. glTF has one index for a corner, so a
/// vertex must be repeated for each texture coordinate that it has.
fn split_at_seams(parts: &Parts, faces: &[usize]) -> (Vec<SplitVertex>, Vec<[u32; 3]>) {
    let corners_of = |face: usize| {
        let uvs = parts.face_uvs.get(face).copied().unwrap_or([NO_UV; 3]);
        [0, 1, 2].map(|corner| SplitVertex { vertex: parts.faces[face][corner], uv: uvs[corner] })
    };
    let mut verts = Vec::from_iter(faces.iter().flat_map(|&face| corners_of(face)));
    verts.sort_unstable();
    verts.dedup();

    let index_of = |corner: SplitVertex| verts.partition_point(|other| *other < corner) as u32;
    let triangles = faces.iter().map(|&face| corners_of(face).map(index_of)).collect();
    (verts, triangles)
}

impl Builder {
    /// Appends an object to one of the lists, and returns its index there.
    fn push(&mut self, list: &'static str, value: Value) -> usize {
        let list = self.lists.entry(list).or_default();
        list.push(value);
        list.len() - 1
    }

    /// Appends bytes to the buffer, padded to a multiple of four, and returns the index of their buffer view.
    fn view(&mut self, bytes: impl IntoIterator<Item = u8>) -> usize {
        let start = self.buffer.len();
        self.buffer.extend(bytes);
        let view = json!({ "buffer": 0, "byteOffset": start, "byteLength": self.buffer.len() - start });
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        self.push("bufferViews", view)
    }

    /// Stores `bytes`, completes `accessor` with their view, types and count, and returns its index.
    fn accessor(
        &mut self,
        mut accessor: Value,
        (kind, shape, count): (u32, &str, usize),
        bytes: impl IntoIterator<Item = u8>,
    ) -> Value {
        accessor["bufferView"] = self.view(bytes).into();
        accessor["componentType"] = kind.into();
        accessor["type"] = shape.into();
        accessor["count"] = count.into();
        self.push("accessors", accessor).into()
    }

    /// Stores the whole model. A primitive has one material, so there is one for each map.
    fn primitives(&mut self, parts: &Parts) -> io::Result<Vec<Value>> {
        if parts.maps.of_faces.is_empty() && parts.face_uvs.is_empty() {
            let verts =
                Vec::from_iter((0..parts.verts.len() as u32).map(|vertex| SplitVertex { vertex, uv: NO_UV }));
            return Ok(vec![self.primitive(parts, &verts, &parts.faces)]);
        }

        let map_of = |face: &usize| parts.maps.of_faces.get(*face).copied();
        let mut faces_by_map = Vec::from_iter(0..parts.faces.len());
        faces_by_map.sort_by_key(map_of);

        let mut primitives = Vec::new();
        for faces in faces_by_map.chunk_by(|a, b| map_of(a) == map_of(b)) {
            let (verts, triangles) = split_at_seams(parts, faces);
            let mut primitive = self.primitive(parts, &verts, &triangles);
            if let Some(map) = map_of(&faces[0]) {
                primitive["material"] = self.material(parts, map)?.into();
            }
            primitives.push(primitive);
        }
        Ok(primitives)
    }

    /// Stores one primitive, whose `faces` are indices into `verts`. Without faces it is drawn as points.
    fn primitive(&mut self, parts: &Parts, verts: &[SplitVertex], faces: &[[u32; 3]]) -> Value {
        let count = verts.len();
        let positions = verts.iter().map(|split| parts.verts[split.vertex as usize]);
        // glTF requires the accessor of positions to state their bounds.
        let bound = |pick: fn(Vec3, Vec3) -> Vec3| {
            positions.clone().map(Vec3::from).reduce(pick).map(<[f32; 3]>::from)
        };
        let bounds = json!({ "min": bound(Vec3::min), "max": bound(Vec3::max) });
        let bytes = positions.flatten().flat_map(f32::to_le_bytes);
        let mut attributes = json!({ "POSITION": self.accessor(bounds, (FLOAT, "VEC3", count), bytes) });

        if !parts.colors.is_empty() {
            let rgba =
                |split: &SplitVertex| to_bytes(parts.colors[split.vertex as usize]).into_iter().chain([255]);
            let bytes = verts.iter().flat_map(rgba);
            attributes["COLOR_0"] =
                self.accessor(json!({ "normalized": true }), (UNSIGNED_BYTE, "VEC4", count), bytes);
        }
        if verts.iter().any(|split| split.uv != NO_UV) {
            // glTF counts v from the top of an image.
            let flipped = |split: &SplitVertex| {
                parts.uvs.get(split.uv as usize).map_or([0.0, 1.0], |&[u, v]| [u, 1.0 - v])
            };
            let bytes = verts.iter().flat_map(flipped).flat_map(f32::to_le_bytes);
            attributes["TEXCOORD_0"] = self.accessor(json!({}), (FLOAT, "VEC2", count), bytes);
        }

        if faces.is_empty() {
            return json!({ "attributes": attributes, "mode": POINTS });
        }
        let bytes = faces.as_flattened().iter().flat_map(|index| index.to_le_bytes());
        let indices = self.accessor(json!({}), (UNSIGNED_INT, "SCALAR", 3 * faces.len()), bytes);
        json!({ "attributes": attributes, "indices": indices })
    }

    /// Stores a material whose base colour is `map`, and returns its index.
    fn material(&mut self, Parts { maps, .. }: &Parts, map: u32) -> io::Result<usize> {
        let mut surface = json!({ "metallicFactor": 0 });
        if maps.is_image(map) {
            let view = self.view(maps.to_png(map)?);
            let wrap = match maps.list[map as usize].padding {
                PaddingMode::Repeat => REPEAT,
                PaddingMode::Reflection => MIRRORED_REPEAT,
                PaddingMode::Border | PaddingMode::Zeros => CLAMP_TO_EDGE,
            };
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
