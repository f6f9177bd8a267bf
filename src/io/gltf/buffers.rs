//! The bytes behind a glTF file: its binary chunk, data URIs and side files.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

use base64::Engine;
use gltf::json;

use crate::io::context::ReadContext;
use crate::io::{Parsed, text};

/// What a URI names.
pub(super) enum Target {
    Data(Vec<u8>),
    File(String),
}

pub(super) fn resolve(uri: &str) -> Parsed<Target> {
    if let Some(data) = uri.strip_prefix("data:") {
        let encoded = data.split_once(";base64,").ok_or("a data URI is not base64")?.1.trim_end_matches('=');
        let bytes = base64::prelude::BASE64_STANDARD_NO_PAD.decode(encoded);
        return bytes.map(Target::Data).map_err(|error| format!("in a data URI: {error}"));
    }
    if uri.contains("://") {
        return Err(format!("{} is not a local file, and nothing is fetched", text::quote(uri.as_bytes())));
    }
    Ok(Target::File(percent_encoding::percent_decode_str(uri).decode_utf8_lossy().into_owned()))
}

pub(super) struct Buffers<'a> {
    /// A file is here once, however many buffers name it.
    stores: Vec<Cow<'a, [u8]>>,
    /// The store of each buffer. An error counts only if something needs that buffer.
    places: Vec<Parsed<usize>>,
}

impl<'a> Buffers<'a> {
    /// Takes the URIs, which may be most of the file.
    pub(super) fn read(
        buffers: &mut [json::Buffer],
        mut chunk: Option<Cow<'a, [u8]>>,
        context: &ReadContext<'_>,
    ) -> Self {
        let (mut stores, mut files) = (Vec::new(), HashMap::new());
        let longest = buffers.iter().map(|buffer| buffer.byte_length.0).max().unwrap_or(0);
        let place = |buffer: &mut json::Buffer| {
            stores.push(match buffer.uri.take().as_deref().map(resolve).transpose()? {
                None => chunk.take().ok_or("it has no URI and no binary chunk")?,
                Some(Target::Data(bytes)) => bytes.into(),
                Some(Target::File(name)) => {
                    let path = context.find(name.as_bytes(), None).and_then(|path| path.canonicalize().ok());
                    let (path, mut bytes) =
                        (path.ok_or_else(|| format!("{name:?} was not found"))?, Vec::new());
                    if let Some(&place) = files.get(&path) {
                        return Ok(place);
                    }
                    let read = std::fs::File::open(&path)
                        .and_then(|file| file.take(longest).read_to_end(&mut bytes));
                    read.map_err(|error| format!("{name:?}: {error}"))?;
                    files.insert(path, stores.len());
                    bytes.into()
                }
            });
            Ok(stores.len() - 1)
        };
        let places = buffers.iter_mut().map(place).collect();
        Self { stores, places }
    }

    pub(super) fn get(&self, index: usize) -> Parsed<&[u8]> {
        let place = self.places[index].as_ref().map_err(|problem| format!("buffer {index}: {problem}"))?;
        Ok(&self.stores[*place])
    }

    /// The bytes in all.
    pub(super) fn size(&self) -> usize {
        self.stores.iter().map(|store| store.len()).sum()
    }
}
