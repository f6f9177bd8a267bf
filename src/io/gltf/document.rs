//! A glTF file's JSON, and the bytes of its buffer views.

use std::cell::{Cell, OnceCell};

use serde_json::Value;

use super::buffers::Buffers;
use super::schema::{Meshopt, Root, get};
use super::{extensions, glb, meshopt};
use crate::io::context::{MAX_BYTES_PER_VERTEX, ReadContext};
use crate::io::{Parsed, problems, text};

pub(super) struct Document<'a> {
    pub(super) root: Root,
    buffers: Buffers<'a>,
    /// The contents of each compressed buffer view, from its first use on.
    decompressed: Vec<OnceCell<Vec<u32>>>,
    /// How many more bytes the limits allow views to decompress to.
    room: Cell<usize>,
}

impl<'a> Document<'a> {
    pub(super) fn parse(file: &'a [u8], context: &ReadContext<'_>) -> Parsed<Self> {
        let (json, chunk) = if file.starts_with(glb::SIGNATURE) { glb::split(file)? } else { (file, None) };
        let mut root = parse_json(&text::without_bom(json))?;
        let buffers = Buffers::read(&mut root.buffers, chunk, context);
        let decompressed = vec![OnceCell::new(); root.buffer_views.len()];

        let for_vertices = context.options.max_vertices.saturating_mul(MAX_BYTES_PER_VERTEX);
        let for_faces = context.options.max_faces.saturating_mul(size_of::<[u32; 3]>());
        Ok(Self { root, buffers, decompressed, room: for_vertices.saturating_add(for_faces).into() })
    }

    /// The number of bytes in all buffers, as they are stored.
    pub(super) fn stored_size(&self) -> usize {
        self.buffers.size()
    }

    /// The length of a buffer view, after checking that the file can hold it. Nothing is decompressed.
    pub(super) fn view_len(&self, index: usize) -> Parsed<usize> {
        let (stored, compression) = self.stored(index)?;
        match compression {
            Some(compression) => meshopt::decoded_len(compression).map_err(in_view(index)),
            None => Ok(stored.len()),
        }
    }

    /// The bytes of a buffer view, decompressed if need be.
    pub(super) fn view(&self, index: usize) -> Parsed<&[u8]> {
        let (stored, compression) = self.stored(index)?;
        let Some(compression) = compression else { return Ok(stored) };

        let len = self.view_len(index)?;
        let words = match self.decompressed[index].get() {
            Some(words) => words,
            None => {
                self.spend(len).map_err(in_view(index))?;
                let words = meshopt::decode(compression, stored).map_err(in_view(index))?;
                self.decompressed[index].get_or_init(|| words)
            }
        };
        Ok(&bytemuck::cast_slice(words)[..len])
    }

    /// The bytes that the file has for a buffer view, and how they are compressed.
    fn stored(&self, index: usize) -> Parsed<(&[u8], Option<&Meshopt>)> {
        let view = get(&self.root.buffer_views, "buffer view", index)?;
        let compression = view.extensions.meshopt.as_ref();
        let (buffer, start, len) = match compression {
            Some(compressed) => (compressed.buffer, compressed.byte_offset, compressed.byte_length),
            None => (view.buffer, view.byte_offset, view.byte_length),
        };
        match self.buffers.get(buffer)?.get(start..).and_then(|rest| rest.get(..len)) {
            Some(bytes) => Ok((bytes, compression)),
            None => Err(format!("buffer view {index} is outside its buffer, so the file may be truncated")),
        }
    }

    fn spend(&self, bytes: usize) -> Parsed<()> {
        let left = self.room.get().checked_sub(bytes).ok_or_else(|| {
            format!(
                "it decompresses to {bytes} bytes, which is more than max_vertices and max_faces allow for"
            )
        })?;
        self.room.set(left);
        Ok(())
    }
}

/// For `map_err`: puts a buffer view's index in front of a problem.
fn in_view(index: usize) -> impl Fn(String) -> String {
    move |problem| format!("buffer view {index}: {problem}")
}

fn parse_json(json: &[u8]) -> Parsed<Root> {
    // Some exporters write names in a code page, and some pad the JSON of a GLB file with zeros.
    let json = String::from_utf8_lossy(json);
    let mut root: Value = serde_json::from_str(json.trim_end_matches('\0'))
        .map_err(|error| if error.is_eof() { problems::truncated() } else { format!("bad glTF: {error}") })?;

    // This comes first because another version, or an extension, can change the types of fields.
    extensions::ensure_supported(&root)?;
    normalize(&mut root);
    serde_path_to_error::deserialize(root).map_err(|error| format!("bad glTF: {error}").replace('\n', " "))
}

/// Turns whole numbers such as `4.0` and `1e3` into integers, as glTF lets them be, and removes fields that are null.
fn normalize(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|&float| f64::from(float as u32) == float) {
                *value = (whole as u32).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(normalize);
        }
        _ => {}
    }
}
