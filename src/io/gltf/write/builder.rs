//! Collects the top-level lists of the JSON, such as `accessors`, and the one buffer that they refer to.

use std::collections::BTreeMap;

use glam::Vec3;
use serde_json::{Value, json};

use crate::io::gltf::schema::{FLOAT, UNSIGNED_INT};

// The kinds of buffer that OpenGL binds a view as.
const ARRAY_BUFFER: u32 = 34962;
const ELEMENT_ARRAY_BUFFER: u32 = 34963;

#[derive(Default)]
pub(super) struct Builder {
    pub(super) lists: BTreeMap<&'static str, Vec<Value>>,
    pub(super) buffer: Vec<u8>,
}

impl Builder {
    /// Appends an object to one of the lists, and returns its index there.
    pub(super) fn push(&mut self, list: &'static str, value: Value) -> usize {
        let list = self.lists.entry(list).or_default();
        list.push(value);
        list.len() - 1
    }

    /// Appends bytes to the buffer, padded to a multiple of four, and returns the index of their buffer view.
    pub(super) fn view(&mut self, bytes: impl IntoIterator<Item = u8>, target: Option<u32>) -> usize {
        let start = self.buffer.len();
        self.buffer.extend(bytes);
        let mut view = json!({ "buffer": 0, "byteOffset": start, "byteLength": self.buffer.len() - start });
        if let Some(target) = target {
            view["target"] = target.into();
        }
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        self.push("bufferViews", view)
    }

    /// Stores an attribute of `W` floats for each vertex, and returns the index of its accessor.
    pub(super) fn attribute<const W: usize>(
        &mut self,
        rows: impl ExactSizeIterator<Item = [f32; W]>,
    ) -> usize {
        let accessor = self.float_accessor(rows);
        self.push("accessors", accessor)
    }

    /// As [`Self::attribute`], with the bounds that glTF requires of positions.
    pub(super) fn positions(&mut self, rows: impl ExactSizeIterator<Item = [f32; 3]> + Clone) -> usize {
        let bound =
            |pick: fn(Vec3, Vec3) -> Vec3| rows.clone().map(Vec3::from).reduce(pick).map(<[f32; 3]>::from);
        let mut accessor = self.float_accessor(rows.clone());
        accessor["min"] = json!(bound(Vec3::min));
        accessor["max"] = json!(bound(Vec3::max));
        self.push("accessors", accessor)
    }

    /// Stores the indices of triangles, and returns the index of their accessor.
    pub(super) fn indices(&mut self, faces: &[[u32; 3]]) -> usize {
        let bytes = faces.as_flattened().iter().flat_map(|index| index.to_le_bytes());
        let view = self.view(bytes, Some(ELEMENT_ARRAY_BUFFER));
        let count = 3 * faces.len();
        self.push(
            "accessors",
            json!({ "bufferView": view, "componentType": UNSIGNED_INT, "type": "SCALAR", "count": count }),
        )
    }

    fn float_accessor<const W: usize>(&mut self, rows: impl ExactSizeIterator<Item = [f32; W]>) -> Value {
        let count = rows.len();
        let view = self.view(rows.flatten().flat_map(f32::to_le_bytes), Some(ARRAY_BUFFER));
        json!({ "bufferView": view, "componentType": FLOAT, "type": format!("VEC{W}"), "count": count })
    }
}
